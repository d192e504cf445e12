//! The `tracemill` command.

mod babeltrace;
mod check;
mod commands;
mod console;
mod export;
mod flags;
mod input;
mod listen;
mod perf;
mod record;
mod rewrite;
mod snapshot;
mod spans;
mod stats;
mod trace_cmd;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::FromArgMatches;
use flags::Flags;

fn main() -> ExitCode {
    let arguments = arguments();
    let first_word = arguments.get(1).and_then(|word| word.to_str()).unwrap_or_default();
    let matches = Flags::command_for(first_word).get_matches_from(arguments);
    let flags = Flags::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    console::conclude(commands::run(&flags, &matches))
}

/// Called through a link with the name of another tool, the program is that subcommand.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let name = arguments.first().and_then(|program| Path::new(program).file_name()?.to_str());
    let subcommand = match name {
        Some("trace-cmd") => "trace-cmd",
        Some("perf") => "perf",
        Some("babeltrace2" | "babeltrace") => "babeltrace2",
        _ => return arguments,
    };
    arguments.splice(..1, ["tracemill".into(), subcommand.into()]);
    arguments
}
