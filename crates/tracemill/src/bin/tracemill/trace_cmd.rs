//! Puts the parts together for `trace-cmd`.

use std::num::NonZeroUsize;

use clap::{ArgMatches, Subcommand};
use tracemill_compat::trace_cmd::{
    self, ConvertFlags, ReportError, ReportFlags, RestoreFlags, SplitFlags,
};
use tracemill_engine::Faults;
use tracemill_model::FaultKind;
use tracemill_rewrite::Summary;

use crate::console::{self, Failure, failure, output, with_console};

#[derive(Subcommand)]
pub enum Command {
    /// Print a trace.dat as trace-cmd 3.3 does
    #[command(after_help = "\
Examples:
  tracemill trace-cmd report
  tracemill trace-cmd report -t -F 'sched_switch: next_pid == 1' -i trace.dat")]
    Report(Box<ReportFlags>),
    /// Change a trace.dat's version or compression
    #[command(after_help = "\
Examples:
  tracemill trace-cmd convert -i trace.dat -o packed.dat
  tracemill trace-cmd convert --file-version 6 -o old.dat")]
    Convert(ConvertFlags),
    /// Join the CPU files that a killed `trace-cmd record` left
    #[command(after_help = "\
Examples:
  tracemill trace-cmd restore -c -o head.dat
  tracemill trace-cmd restore -i head.dat -o trace.dat trace.dat.cpu*")]
    Restore(RestoreFlags),
    /// Cut a trace.dat into smaller ones
    #[command(after_help = "\
Examples:
  tracemill trace-cmd split -o part.dat 1234.5 1240
  tracemill trace-cmd split -r -e 100000
  tracemill trace-cmd split -B timers -t -o timers.dat")]
    Split(Box<SplitFlags>),
    /// Collect recordings over the network
    #[command(after_help = "\
Examples:
  tracemill trace-cmd listen -p 4000
  tracemill trace-cmd listen -D -p 4000 --bind 10.0.0.7 -d /srv/traces -l listen.log")]
    Listen(crate::listen::AsTraceCmd),
    #[command(flatten)]
    Recording(crate::record::trace_cmd::Command),
    /// Any other is refused by name
    #[command(external_subcommand)]
    Lacking(Vec<String>),
}

pub fn run(
    command: &Command,
    matches: &ArgMatches,
    threads: NonZeroUsize,
) -> Result<Faults, Failure> {
    match command {
        Command::Report(flags) => report(flags, matches, threads),
        Command::Convert(flags) => rewritten(with_console(threads, |console| flags.run(console))),
        Command::Restore(flags) => rewritten(with_console(threads, |console| flags.run(console))),
        Command::Split(flags) => {
            rewritten(with_console(threads, |console| flags.run(matches, console)))
        }
        Command::Listen(command) => command.run(matches),
        Command::Recording(command) => crate::record::trace_cmd::run(command, matches, threads),
        Command::Lacking(words) => Err(failure(format!(
            "of trace-cmd's commands, tracemill has only those that `tracemill trace-cmd --help` lists; \
            use the real trace-cmd for `{}`",
            words.join(" ")
        ))),
    }
}

fn rewritten(outcome: Result<Summary, tracemill_rewrite::Error>) -> Result<Faults, Failure> {
    let Summary { warnings, mut faults, .. } = outcome.map_err(failure)?;
    warnings.iter().for_each(|warning| console::warn(warning));
    // trace-cmd succeeds on these, and the output has all that the input had.
    faults
        .first
        .retain(|fault| !matches!(fault.kind, FaultKind::Unfinished | FaultKind::Undescribed));
    Ok(faults)
}

fn report(
    flags: &ReportFlags,
    matches: &ArgMatches,
    threads: NonZeroUsize,
) -> Result<Faults, Failure> {
    let out = &mut output()?;
    let outcome = with_console(threads, |console| trace_cmd::report(flags, matches, console, out));
    let mut faults = outcome.map_err(|error| match error {
        ReportError::Write(error) => Failure::Write(error),
        other => failure(other),
    })?;
    // trace-cmd succeeds on events with no format, and scripts count on that.
    for fault in faults.first.extract_if(.., |fault| fault.kind == FaultKind::Undescribed) {
        console::warn(&fault.to_string());
    }
    Ok(faults)
}
