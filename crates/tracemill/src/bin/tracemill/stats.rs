//! Puts the parts together for `stats`.

use std::io::{BufWriter, Write};
use std::num::NonZeroUsize;

use clap::Subcommand;
use tracemill_analysis::stats::{Key, Stats};
use tracemill_engine::Faults;
use tracemill_output::stats::{SPELL, StatsView};

use crate::console::{Failure, Progress, failure, output};
use crate::flags::TraceFlags;
use crate::input::{open, select, with_run};

const TEXT_ROWS: usize = 40;

#[derive(Subcommand)]
pub enum Command {
    /// Count events, with their rates: by type, CPU, task, symbol or any field
    #[command(after_help = "\
Examples:
  tracemill stats trace.dat
  tracemill stats trace.dat --event kvm_exit --by exit_reason
  tracemill stats trace.dat --by task,event --from -1s
  tracemill stats perf.data --by symbol
  tracemill stats --json trace.dat --by cpu | jq .rows")]
    Stats {
        /// What to count by: event, cpu, task, tid, comm, symbol, binary or a field's name
        #[arg(long, value_name = "KEY", value_delimiter = ',', default_value = "event")]
        by: Vec<String>,
        /// Give only the N largest rows, or all with 0 [default: 40 in text, all in JSON]
        #[arg(long, value_name = "N")]
        top: Option<usize>,
        /// Write one JSON object
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        input: TraceFlags,
    },
}

pub fn run(command: &Command, threads: NonZeroUsize) -> Result<Faults, Failure> {
    let Command::Stats { by, top, json, input } = command;
    let timeline = open(input)?;
    let selector = select(&timeline, input)?;
    let keys = Key::parse_all(by);
    let stats = with_run(&selector, threads, &Progress::before_output(), |run| {
        Stats::of_run(&selector, run, &keys, SPELL)
    });
    let stats = stats.map_err(failure)?;
    let top = top.or((!json).then_some(TEXT_ROWS)).filter(|top| *top > 0).unwrap_or(usize::MAX);
    let (view, mut out) = (StatsView { stats: &stats, top }, BufWriter::new(output()?));
    if *json { view.write_json(&mut out) } else { write!(out, "{view}") }?;
    out.flush()?;
    Ok(stats.faults)
}
