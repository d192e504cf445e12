//! Puts the parts together for `export`.

mod tables;
mod target;
mod views;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum, ValueHint};
use target::{Target, TargetParser};
use tracemill_analysis::spans::{Plan, Request};
use tracemill_engine::{Faults, Selection, Selector};
use tracemill_table_files::{Arrow, Parquet};

use crate::console::{Failure, failure};
use crate::flags::TraceFlags;
use crate::input::{open, select_as};
use crate::spans::PairingFlags;

#[derive(Subcommand)]
pub enum Command {
    /// Write a trace in a format for other tools
    #[command(
        mut_arg("to", |to| to.long("until").help("The latest time, written as for --from. A second --to does the same")),
        after_help = "\
Examples:
  tracemill export trace.dat --to parquet -o tables
  tracemill export perf.data --to arrow -o tables --event 'sched:*' --from +1s --to +2s
  tracemill export trace.dat --to html -o trace.html
  tracemill export my-session --to perfetto -o trace.pftrace --begin app:begin --end app:end --name name
  tracemill export perf.data --to flamegraph -o flame.svg --comm my-server
  tracemill export trace.dat --to folded -o - --event sched_switch"
    )]
    Export(Box<ExportFlags>),
}

#[derive(Args)]
pub struct ExportFlags {
    /// The format to write
    #[arg(long = "to", value_name = "FORMAT", required = true, allow_hyphen_values = true, value_parser = TargetParser)]
    targets: Vec<Target>,
    /// The file to write, or - for standard output. For tables, a new folder
    #[arg(short, long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    output: PathBuf,
    #[command(flatten)]
    input: TraceFlags,
    #[command(flatten)]
    pairing: PairingFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// A folder with a Parquet table for each event type, one of gaps and one of spans
    Parquet,
    /// The same, as Arrow files
    Arrow,
    /// A trace for ui.perfetto.dev
    Perfetto,
    /// A line for each stack, with its weight
    Folded,
    /// A flame graph in SVG
    Flamegraph,
    /// One web page with the verdict, coverage, event rates, spans and flame graph
    Html,
}

/// What every format is given.
struct Job<'a> {
    selector: &'a Selector<'a>,
    selection: &'a Selection,
    /// Which spans to pair.
    request: &'a Request,
    /// The traces, as they were named.
    inputs: &'a [PathBuf],
    output: &'a Path,
    threads: NonZeroUsize,
}

pub fn run(Command::Export(flags): &Command, threads: NonZeroUsize) -> Result<Faults, Failure> {
    let mut selection = flags.input.selection.to_selection();
    let format;
    (format, selection.to) = target::split(&flags.targets, selection.to)?;
    let timeline = open(&flags.input)?;
    let selector = &select_as(&timeline, &selection)?;
    let request = &flags.pairing.to_request();
    let job = &Job {
        selector,
        selection: &selection,
        request,
        inputs: &flags.input.paths,
        output: &flags.output,
        threads,
    };
    let plan = || Plan::new(selector, request).map_err(failure);
    match format {
        Format::Parquet => tables::run::<Parquet>(job, &tables::catalog(job)?),
        Format::Arrow => tables::run::<Arrow>(job, &tables::catalog(job)?),
        Format::Perfetto => views::perfetto(job, &plan()?),
        Format::Folded => views::flame(job, &plan()?, |flame, out| flame.write_folded(out)),
        Format::Flamegraph => views::flame(job, &plan()?, |flame, out| flame.write_svg(out)),
        Format::Html => views::html(job, &plan()?),
    }
}
