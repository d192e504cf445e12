//! The native commands' output: one module for each way of writing results.

mod coverage;
mod formats;
mod info;
mod json;
mod json_value;
mod table;
mod text;
mod words;

pub use coverage::{no_common_time, uneven_coverage};
pub use formats::{FormatReport, FormatsView};
pub use info::Info;
pub use json::{JsonLines, json_document};
pub use text::TextLines;
