//! The commands of perf 7.3 that make or read a recording.

mod attr_text;
mod build_ids;
mod evlist;
mod header;
mod inject;
mod input;
mod names;
mod record;
mod report;
mod script;

use std::io;

use clap::{ArgMatches, Subcommand};
use tracemill_engine::Faults;
use tracemill_perf::OpenError;

use crate::Console;
use crate::lacking::first_lacking;

#[derive(Subcommand, Debug)]
pub enum Command {
    /// Record samples, to a file that no crash can spoil
    Record(Box<record::Flags>),
    /// Print each sample of a recording
    Script(Box<script::Flags>),
    /// List the events of a recording
    Evlist(evlist::Flags),
    /// Show where the samples were taken, as a flat profile
    Report(Box<report::Flags>),
    /// List the build-ids of a recording's binaries
    BuildidList(build_ids::Flags),
    /// Write a recording again, with build-ids
    Inject(inject::Flags),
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
    /// The recording is whole, and this is the exit status of what was recorded.
    #[error("the command ended with status {0}")]
    CommandFailed(u8),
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
        Command::Record(flags) => record::run(flags, matches, console, out),
        Command::Script(flags) => script::run(flags, console, out),
        Command::Evlist(flags) => evlist::run(flags, console, out),
        Command::Report(flags) => report::run(flags, console, out),
        Command::BuildidList(flags) => build_ids::run(flags, console, out),
        Command::Inject(flags) => inject::run(flags, console, out),
        Command::Lacking(words) => Err(Error::Usage(format!(
            "of perf's commands, tracemill has only `record`, `script`, `evlist`, `report`, \
            `buildid-list` and `inject`; use the real perf for `{}`",
            words.first().map_or("", String::as_str)
        ))),
    }
}
