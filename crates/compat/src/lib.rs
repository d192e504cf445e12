//! The flags, text and habits of other tools, so that no other crate needs to know them.

pub mod trace_cmd;
