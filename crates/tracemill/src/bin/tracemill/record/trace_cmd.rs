//! Puts the parts together for those of trace-cmd's commands that work on the running kernel.

use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Write};
use std::num::NonZeroUsize;

use clap::{ArgMatches, Subcommand};
use tracemill_compat::trace_cmd::recording::{
    ExtractFlags, ListFlags, RecordFlags, ResetFlags, SnapshotFlags, StartFlags, StopFlags,
    refuse_lacking,
};
use tracemill_engine::Faults;
use tracemill_model::printable;

use crate::console::{Failure, failure, output, warn};

#[derive(Subcommand)]
pub enum Command {
    /// Record the kernel's events, to a trace.dat that can be read at any moment
    #[command(after_help = "\
Examples:
  tracemill trace-cmd record -e sched -v -e '*stat*' make
  tracemill trace-cmd record -p function_graph -g vfs_read -F cat /etc/passwd
  tracemill trace-cmd record -e sched_switch -B timers -e timer -N collector:7777")]
    Record(Box<RecordFlags>),
    /// Start tracing into the kernel's buffers
    #[command(after_help = "\
Examples:
  tracemill trace-cmd start -e kvm -b 20000")]
    Start(Box<StartFlags>),
    /// Stop tracing, and leave the events in the kernel's buffers
    #[command(after_help = "\
Examples:
  tracemill trace-cmd stop -a -t")]
    Stop(StopFlags),
    /// Move the events in the kernel's buffers to a trace.dat
    #[command(after_help = "\
Examples:
  tracemill trace-cmd extract -o trace.dat
  tracemill trace-cmd extract -s -B timers")]
    Extract(ExtractFlags),
    /// End all tracing, and empty the kernel's buffers
    #[command(after_help = "\
Examples:
  tracemill trace-cmd reset
  tracemill trace-cmd reset -t -a -d")]
    Reset(ResetFlags),
    /// Take, show or free the kernel's snapshot of a buffer
    #[command(after_help = "\
Examples:
  tracemill trace-cmd snapshot -s
  tracemill trace-cmd snapshot")]
    Snapshot(SnapshotFlags),
    /// List the kernel's events, tracers, options and functions
    #[command(after_help = "\
Examples:
  tracemill trace-cmd list -e sched_switch -F
  tracemill trace-cmd list -f '^vfs_'")]
    List(ListFlags),
}

pub fn run(
    command: &Command,
    matches: &ArgMatches,
    threads: NonZeroUsize,
) -> Result<Faults, Failure> {
    refuse_lacking(matches).map_err(failure)?;
    match command {
        Command::Record(flags) => {
            let plan = flags.plan().map_err(failure)?;
            let to = flags.destination(&plan).map_err(failure)?;
            super::record(&plan, &to, flags.is_quiet(), threads)?;
        }
        Command::Start(flags) => flags.run(warn).map_err(failure)?,
        Command::Stop(flags) => flags.run().map_err(failure)?,
        Command::Extract(flags) => {
            let to = flags.destination().map_err(failure)?;
            let wish = flags.extraction().map_err(failure)?;
            let outcome = tracemill_record::extract(&wish, &to, threads, warn).map_err(failure)?;
            super::conclude(outcome, &to, flags.is_quiet(), threads)?;
        }
        Command::Reset(flags) => flags.run(warn).map_err(failure)?,
        Command::Snapshot(flags) => {
            if let Some(text) = flags.run().map_err(failure)? {
                show(BufReader::new(text))?;
            }
        }
        Command::List(flags) => output()?.write_all(flags.text().map_err(failure)?.as_bytes())?,
    }
    Ok(Faults::default())
}

/// Tasks choose their own names and markers, which must not steer a terminal.
fn show(text: impl BufRead) -> Result<(), Failure> {
    let (mut out, is_terminal) = (BufWriter::new(output()?), io::stdout().is_terminal());
    for line in text.split(b'\n') {
        let line = line.map_err(|error| failure(format!("cannot read the snapshot: {error}")))?;
        match is_terminal {
            true => write!(out, "{}", printable(&line))?,
            false => out.write_all(&line)?,
        }
        writeln!(out)?;
    }
    Ok(out.flush()?)
}
