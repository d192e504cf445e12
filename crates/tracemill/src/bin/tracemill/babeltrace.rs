//! Puts the parts together for `babeltrace2`.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;

use clap::ArgMatches;
use tracemill_compat::Console;
use tracemill_compat::babeltrace::{ConvertError, Flags, StandardError, convert};
use tracemill_engine::Faults;

use crate::console::{self, Failure, Progress, failure, output};

pub fn run(flags: &Flags, matches: &ArgMatches, threads: NonZeroUsize) -> Result<Faults, Failure> {
    // The bar goes at the first warning, which it would garble.
    let bar = Mutex::new(Some(Progress::beside_output()));
    let with_bar = |act: &dyn Fn(&Progress)| _ = bar.lock().map(|bar| bar.as_ref().map(act));
    let console = Console {
        threads,
        is_terminal: io::stdout().is_terminal(),
        warn: &console::warn,
        start: &|total| with_bar(&|bar| bar.start(total)),
        progress: &|more| with_bar(&|bar| bar.advance(more)),
    };
    let standard_error = StandardError {
        write: &|lines| {
            _ = bar.lock().map(|mut bar| bar.take());
            // There is nowhere else to report that standard error fails.
            _ = io::stderr().write_all(lines);
        },
        is_terminal: io::stderr().is_terminal(),
        is_output: file_id(io::stderr()).is_some_and(|id| file_id(io::stdout()) == Some(id)),
    };
    convert(flags, matches, &console, standard_error, &mut output()?).map_err(|error| match error {
        ConvertError::Write(error) => Failure::Write(error),
        other => failure(other),
    })
}

fn file_id(stream: impl AsFd) -> Option<(u64, u64)> {
    let metadata = File::from(stream.as_fd().try_clone_to_owned().ok()?).metadata().ok()?;
    Some((metadata.dev(), metadata.ino()))
}
