//! The native commands' output: one module for each way of writing results.

mod formats;
mod info;
mod json;
mod table;
mod text;
mod words;

pub use formats::{FormatReport, FormatsView};
pub use info::Info;
pub use json::{JsonLines, json_document};
pub use text::TextLines;
