//! The native commands' output: one module for each way of writing results.

// Some of the wording serves only the views.
#![cfg_attr(not(feature = "views"), allow(dead_code, unused_imports))]

pub mod check;
mod coverage;
#[cfg(feature = "views")]
mod flame;
mod formats;
mod info;
mod json;
mod json_value;
#[cfg(feature = "views")]
mod page;
#[cfg(feature = "views")]
pub mod perfetto;
pub mod spans;
pub mod stats;
mod table;
mod text;
mod words;

pub use coverage::{no_common_time, uneven_coverage};
#[cfg(feature = "views")]
pub use flame::Flame;
pub use formats::{FormatReport, FormatsView};
pub use info::Info;
pub use json::{JsonLines, json_document};
#[cfg(feature = "views")]
pub use page::Page;
pub use text::TextLines;
pub use words::count;
