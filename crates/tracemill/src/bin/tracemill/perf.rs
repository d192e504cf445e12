//! Puts the parts together for `perf`.

use std::num::NonZeroUsize;

use clap::ArgMatches;
use tracemill_compat::perf::{self, Command, Error};
use tracemill_engine::Faults;

use crate::console::{Failure, failure, output, with_console};

pub fn run(
    command: &Command,
    matches: &ArgMatches,
    threads: NonZeroUsize,
) -> Result<Faults, Failure> {
    let out = &mut output()?;
    with_console(threads, |console| perf::run(command, matches, console, out)).map_err(|error| {
        match error {
            Error::Write(error) => Failure::Write(error),
            Error::CommandFailed(status) => Failure::Status(status),
            other => failure(other),
        }
    })
}
