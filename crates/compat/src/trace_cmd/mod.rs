//! `trace-cmd report`, as trace-cmd 3.3 prints it with its plugins.

mod describe;
mod filter;
mod flags;
mod line;
mod listen;
mod messages;
mod plugins;
mod posix_regex;
mod raw_fields;
pub mod recording;
mod report;
mod rewrite;
mod sequence;
mod spelling;
mod wakeups;

pub use flags::ReportFlags;
pub use listen::ListenFlags;
pub(crate) use messages::Message;
pub use report::{ReportError, report};
pub use rewrite::{ConvertFlags, RestoreFlags, SplitFlags};

pub use crate::Console;
