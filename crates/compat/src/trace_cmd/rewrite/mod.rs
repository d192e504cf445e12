//! `trace-cmd convert`, `restore` and `split`.

mod convert;
mod restore;
mod split;

use std::path::Path;

pub(super) use convert::Algorithm;
pub use convert::ConvertFlags;
pub use restore::RestoreFlags;
pub use split::SplitFlags;
use tracemill_ftrace::{OpenError, Settings, TraceDat};
use tracemill_rewrite::{Error, Options};

use crate::Console;

fn open(path: &Path) -> Result<TraceDat, Error> {
    TraceDat::open(path, &Settings::default()).map_err(unopened)
}

fn unopened(refusal: OpenError) -> Error {
    Error::Open(refusal.into())
}

/// With the input's version and compression.
fn options<'a>(output: &'a Path, console: &Console<'a>) -> Options<'a> {
    let Console { threads, start, progress, .. } = *console;
    Options { output, compression: None, file_version: None, threads, start, progress }
}
