//! Records over the network, with version 3 of trace-cmd's protocol.
//!
//! A [`Client`] stands in for a store, and a [`Collector`] fills one for each client. With the real
//! trace-cmd at the other end, pages go unacknowledged, each CPU's to a port of its own: the `plain`
//! modules. Two tracemills agree on an extension, which `docs/network.md` specifies: the `extended` ones.

mod client;
mod collector;
mod greeting;
mod message;
mod socket;
mod terms;

use std::fs::File;
use std::io;
use std::path::Path;

pub use client::{Client, Options, Tolerance};
pub use collector::{Collector, Config, Host, Limits};
use tracemill_ftrace::write::FileOption;

/// For a file whose pages went to or came from the real trace-cmd.
fn unacknowledged() -> FileOption {
    FileOption::text(
        FileOption::CAVEAT,
        "The events came over trace-cmd's network protocol, which has no acknowledgements or final \
        statistics, so loss on the way cannot be known.",
    )
}

/// A nameless file in the folder that `path` is or would be in.
fn temporary_beside(path: &Path) -> io::Result<File> {
    tempfile::tempfile_in(folder_of(path))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}
