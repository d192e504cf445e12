//! The flags, text and habits of other tools, so that no other crate needs to know them.

pub mod babeltrace;
mod console;
mod lacking;
pub mod perf;
pub mod trace_cmd;

pub use console::Console;
