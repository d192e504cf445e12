//! Puts the parts together for `spans`.

use std::io::Write;
use std::num::NonZeroUsize;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand, ValueEnum};
use tracemill_analysis::spans::{
    Custom, Found, Kind, LateGaps, Pairing, Plan, Queueing, Request, Slowest, Summary,
};
use tracemill_engine::Faults;
use tracemill_model::{Billions, Scratch, Text, TimeUnit};
use tracemill_output::spans::{Report, SpanLines};

use crate::console::{self, Failure, Progress, failure, output};
use crate::flags::TraceFlags;
use crate::input::{open, select, with_run};

#[derive(Subcommand)]
pub enum Command {
    /// Say how long things took: pair begins with ends, and explain each that has no partner
    #[command(after_help = "\
--from, --to and --intersect act as the trace's start and end. The other selection flags apply after
pairing, and keep a span if they select its begin or its end.

Examples:
  tracemill spans trace.dat
  tracemill spans trace.dat --kind kvm --comm 'CPU 0/KVM' --histogram
  tracemill spans perf.data --kind wakeup --slowest 10
  tracemill spans ~/lttng-traces/my-session --begin app:begin --end app:end --name name
  tracemill spans trace.dat --begin workqueue_queue_work --end workqueue_execute_start --key work
  tracemill spans --format json trace.dat | jq 'select(.status != \"complete\")'")]
    Spans(Box<SpansFlags>),
}

#[derive(Args)]
pub struct SpansFlags {
    /// Add a histogram of each name's durations
    #[arg(long)]
    histogram: bool,
    /// Add the N longest spans, with their times. In JSON, give only those
    #[arg(long, value_name = "N")]
    slowest: Option<NonZeroUsize>,
    /// How to write the spans
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    input: TraceFlags,
    #[command(flatten)]
    pairing: PairingFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Spans")]
pub struct PairingFlags {
    /// Only spans of these built-in kinds [default: all that the trace holds]
    #[arg(long, value_delimiter = ',', value_parser = kinds(), conflicts_with = "begin")]
    kind: Vec<Kind>,
    /// Pair your own events instead: those that begin a span, by a glob as for --event
    #[arg(long, value_name = "GLOB", value_delimiter = ',', requires = "end")]
    begin: Vec<String>,
    /// The events that end one
    #[arg(long, value_name = "GLOB", value_delimiter = ',', requires = "begin")]
    end: Vec<String>,
    /// Name each span by this field. If both ends have it, they must agree
    #[arg(long, value_name = "FIELD", requires = "begin")]
    name: Option<String>,
    /// Pair by these fields and not by task, for work that changes thread
    #[arg(long, value_name = "FIELD", value_delimiter = ',', requires = "begin")]
    key: Vec<String>,
    /// No key is used twice for one name, so a pair holds even across a gap
    #[arg(long, requires = "key")]
    unique_keys: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// A table by name
    Text,
    /// JSON Lines, one for each span
    Json,
}

fn kinds() -> impl TypedValueParser<Value = Kind> {
    PossibleValuesParser::new(Kind::BUILT_IN.map(Kind::name))
        .try_map(|name| Kind::built_in(&name).ok_or(name))
}

impl PairingFlags {
    pub fn to_request(&self) -> Request {
        let Self { kind, begin, end, name, key, unique_keys } = self;
        match (&begin[..], &kind[..]) {
            ([], []) => Request::default(),
            ([], kinds) => Request::BuiltIn(kinds.into()),
            _ => Request::Custom(Custom {
                begin: begin.clone(),
                end: end.clone(),
                name: name.clone(),
                keys: key.clone(),
                has_unique_keys: *unique_keys,
            }),
        }
    }
}

pub fn run(Command::Spans(flags): &Command, threads: NonZeroUsize) -> Result<Faults, Failure> {
    if flags.histogram && flags.format == Format::Json {
        return Err(failure("--histogram is for text. JSON has each span's `duration`"));
    }
    let timeline = open(&flags.input)?;
    let selector = select(&timeline, &flags.input)?;
    let plan = Plan::new(&selector, &flags.pairing.to_request()).map_err(failure)?;
    let slowest = flags.slowest.map_or(0, NonZeroUsize::get);
    let (faults, has_spans) = if flags.format == Format::Json && slowest == 0 {
        write_all_spans(&plan, threads)?
    } else {
        let (summary, faults) = with_run(&selector, threads, &Progress::before_output(), |run| {
            Summary::of(&plan, &run, Slowest { of_all: slowest, of_each_name: 0 })
        });
        match flags.format {
            Format::Json => write_spans(&plan, |write| {
                summary.slowest.iter().for_each(|kept| write(kept.get()));
            })?,
            Format::Text => {
                let report =
                    Report { plan: &plan, summary: &summary, has_histograms: flags.histogram };
                output()?.write_all(report.to_string().as_bytes())?;
            }
        }
        (faults, !summary.rows.is_empty())
    };
    if !has_spans {
        console::warn(if timeline.streams().any(|stream| stream.clock.unit == TimeUnit::Untimed) {
            "no spans: events with no timestamps have no durations"
        } else if flags.pairing.begin.is_empty() {
            "no spans of a built-in kind are in the trace, or selected. `tracemill info` lists its events, and --begin and --end pair any of them"
        } else {
            "no spans: no such begin or end is in the trace, or selected"
        });
    }
    Ok(faults)
}

/// Also returns whether there were any.
fn write_all_spans<'a>(
    plan: &'a Plan<'a>,
    threads: NonZeroUsize,
) -> Result<(Faults, bool), Failure> {
    let mut job = Queueing::new(Pairing::new(plan, Some(LateGaps::read(plan.timeline))));
    let (lines, out) = (SpanLines::new(plan), &mut output()?);
    let faults = with_run(plan.selector, threads, &Progress::beside_output(), |run| {
        plan.with_run(&run, |run| run.write(&mut job, &lines, out))
    })?;
    let mut has_spans = job.has_spans;
    write_spans(plan, |write| {
        job.pairing.finish(&mut |found| {
            has_spans = true;
            write(found);
        });
    })?;
    Ok((faults, has_spans))
}

/// Writes the spans that `give` has, on this thread.
fn write_spans<'a>(
    plan: &'a Plan<'a>,
    give: impl FnOnce(&mut dyn FnMut(Found<'_>)),
) -> Result<(), Failure> {
    let (lines, mut text) = (SpanLines::new(plan), Text::default());
    let (billions, scratch) = (&mut Billions::default(), &mut Scratch::default());
    give(&mut |found| lines.write(found, billions, scratch, &mut text));
    Ok(text.write_to(&mut output()?)?)
}
