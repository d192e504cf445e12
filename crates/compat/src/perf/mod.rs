//! The commands of perf 7.3 that read a recording.

mod evlist;
mod input;
mod names;

use std::io;

use clap::{ArgMatches, Subcommand};
use tracemill_engine::Faults;
use tracemill_perf::OpenError;

use crate::Console;
use crate::lacking::first_lacking;

#[derive(Subcommand, Debug)]
pub enum Command {
    /// List the events of a recording
    Evlist(evlist::Flags),
    #[command(external_subcommand)]
    Lacking(Vec<String>),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Write(#[from] io::Error),
}

impl From<String> for Error {
    fn from(cause: String) -> Self {
        Self::Usage(cause)
    }
}

/// `matches` are those of the subcommand.
pub fn run(
    command: &Command,
    matches: &ArgMatches,
    console: &Console<'_>,
    out: &mut (dyn io::Write + Send),
) -> Result<Faults, Error> {
    if let Some(flag) = first_lacking(matches) {
        return Err(
            format!("tracemill does not have perf's {flag}; use the real perf for it").into()
        );
    }
    match command {
        Command::Evlist(flags) => evlist::run(flags, console, out),
        Command::Lacking(words) => Err(Error::Usage(format!(
            "of perf's commands, tracemill has only `script`, `evlist`, `report`, `buildid-list` and \
            `inject`; use the real perf for `{}`",
            words.first().map_or("", String::as_str)
        ))),
    }
}
