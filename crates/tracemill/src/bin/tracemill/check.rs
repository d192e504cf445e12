//! Puts the parts together for `check`.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use clap::Subcommand;
use tracemill_analysis::check::Verdict;
use tracemill_engine::Faults;
use tracemill_output::check::CheckView;
use tracemill_output::json_document;

use crate::console::{Failure, Progress, output};
use crate::flags::TraceFlags;
use crate::input::{open, select, with_run};

#[derive(Subcommand)]
pub enum Command {
    /// Say whether a trace is whole, what it lacks, and what to do about it
    #[command(after_help = "\
Examples:
  tracemill check trace.dat
  tracemill check --intersect ~/lttng-traces/my-snapshot
  tracemill check --json perf.data | jq .lost

Exit status:
  0  the record is whole
  1  it is not: it has gaps, damage, events with no format, or a clock that steps back
  2  it cannot be read")]
    Check {
        /// Write one JSON object
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        input: TraceFlags,
    },
}

pub fn run(command: &Command, threads: NonZeroUsize) -> Result<Faults, Failure> {
    let Command::Check { json, input } = command;
    let timeline = open(input)?;
    let selector = select(&timeline, input)?;
    let verdict = with_run(&selector, threads, &Progress::before_output(), |run| {
        Verdict::of_run(&timeline, &selector, run)
    });
    let view = CheckView {
        verdict: &verdict,
        paths: &input.paths,
        has_colour: anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never,
    };
    let report = if *json { json_document(&view.to_json()) } else { view.to_string() };
    // The report has the faults, and the verdict stands even if nobody reads all of it.
    match output()?.write_all(report.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ if verdict.is_whole() => Ok(Faults::default()),
        _ => Err(Failure::Status(1)),
    }
}
