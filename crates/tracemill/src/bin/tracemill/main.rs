//! The `tracemill` command.

mod commands;
mod console;
mod flags;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use flags::Flags;

fn main() -> ExitCode {
    let matches = Flags::command().get_matches_from(arguments());
    let flags = Flags::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    console::conclude(commands::run(&flags, &matches))
}

/// Called through a link named `trace-cmd`, the program is that subcommand.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if arguments
        .first()
        .and_then(|program| Path::new(program).file_name())
        .is_some_and(|name| name == "trace-cmd")
    {
        arguments.splice(..1, ["tracemill".into(), "trace-cmd".into()]);
    }
    arguments
}
