//! `trace-cmd report`, as trace-cmd 3.3 prints it with its plugins.

mod describe;
mod filter;
mod flags;
mod line;
mod messages;
mod plugins;
mod posix_regex;
mod raw_fields;
mod report;
mod sequence;
mod spelling;
mod wakeups;

pub use flags::ReportFlags;
pub(crate) use messages::Message;
pub use report::{ReportError, report};

pub use crate::Console;
