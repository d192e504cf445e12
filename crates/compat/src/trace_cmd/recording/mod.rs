//! trace-cmd's commands that work on the running kernel.

mod buffers;
mod list;
mod ordered;
mod plan;
mod record;
mod snapshot;
#[cfg(test)]
mod tests;

pub use buffers::{ExtractFlags, ResetFlags, StopFlags};
use clap::ArgMatches;
pub use list::ListFlags;
pub use record::{RecordFlags, StartFlags};
pub use snapshot::SnapshotFlags;
use tracemill_record::Error;

use crate::lacking::first_lacking;

pub fn refuse_lacking(matches: &ArgMatches) -> Result<(), Error> {
    first_lacking(matches).map_or(Ok(()), |flag| {
        let advice = "use the real trace-cmd for it";
        Err(Error::new(format!("tracemill does not have trace-cmd's {flag}; {advice}")))
    })
}
