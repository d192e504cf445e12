//! Puts the parts together for `perf`.

use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;

use clap::ArgMatches;
use tracemill_compat::Console;
use tracemill_compat::perf::{self, Command, Error};
use tracemill_engine::Faults;

use crate::console::{self, Failure, Progress, failure, output};

pub fn run(
    command: &Command,
    matches: &ArgMatches,
    threads: NonZeroUsize,
) -> Result<Faults, Failure> {
    let progress = Progress::beside_output();
    let console = Console {
        threads,
        is_terminal: io::stdout().is_terminal(),
        warn: &console::warn,
        start: &|total| progress.start(total),
        progress: &|more| progress.advance(more),
    };
    perf::run(command, matches, &console, &mut output()?).map_err(|error| match error {
        Error::Write(error) => Failure::Write(error),
        other => failure(other),
    })
}
