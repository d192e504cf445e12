//! `spans`: a table by name for people, and JSON Lines.

mod json;
mod report;
mod wording;

pub use json::SpanLines;
pub use report::Report;
pub(crate) use wording::{describe_loss, reason, row_name, span_cpus, span_task, span_times};
