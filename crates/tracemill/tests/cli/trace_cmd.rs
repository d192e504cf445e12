//! `trace-cmd report`.
