//! Puts the parts together for each subcommand.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::{fs, thread};

use clap::{ArgMatches, ColorChoice, CommandFactory};
use tracemill_compat::trace_cmd::{self, ReportError, ReportFlags};
use tracemill_engine::{Census, Faults, Listing, Run, Selector, Timeline};
use tracemill_ftrace::{EventsFolder, Settings};
use tracemill_model::{EventName, FaultKind, Source};
use tracemill_output::{
    FormatReport, FormatsView, Info, JsonLines, TextLines, json_document, no_common_time,
    uneven_coverage,
};
use tracemill_tracefmt::{Btf, Kernel, Understanding, understanding};

use crate::console::{self, Failure, Progress, failure, output, with_console};
use crate::flags::{BtfFlag, Command, Flags, Format, TraceCmd, TraceFlags};

#[path = "../../open.rs"]
mod open;

use open::Opened;

type Outcome = Result<Faults, Failure>;

pub fn run(flags: &Flags, matches: &ArgMatches) -> Outcome {
    let threads = flags.jobs.or(thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN);
    let innermost = std::iter::successors(Some(matches), |outer| Some(outer.subcommand()?.1))
        .last()
        .unwrap_or(matches);
    match &flags.command {
        Command::Info { json, headers_only, input } => info(input, *json, *headers_only, threads),
        Command::Print { format, color, input } => print(input, *format, *color, threads),
        Command::Formats { path, btf, all, json } => formats(path, btf, *all, *json),
        Command::Babeltrace2(flags) => crate::babeltrace::run(flags, innermost, threads),
        Command::Perf(command) => crate::perf::run(command, innermost, threads),
        Command::TraceCmd(TraceCmd::Report(flags)) => report(flags, innermost, threads),
        Command::TraceCmd(TraceCmd::Lacking(words)) => Err(failure(format!(
            "of trace-cmd's commands, tracemill has only `report`; use the real trace-cmd for `{}`",
            words.join(" ")
        ))),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Flags::command(), "tracemill", &mut script);
            output()?.write_all(&script)?;
            Ok(Faults::default())
        }
        Command::Manual { folder } => {
            let written = fs::create_dir_all(folder)
                .and_then(|()| clap_mangen::generate_to(Flags::command(), folder));
            written
                .map(|()| Faults::default())
                .map_err(|error| failure(format!("{}: {error}", folder.display())))
        }
    }
}

fn settings(btf: &BtfFlag) -> Result<Settings, Failure> {
    Ok(Settings {
        btf: btf.path.as_deref().map(Btf::load).transpose().map_err(failure)?,
        ..Settings::default()
    })
}

fn open(input: &TraceFlags) -> Result<Timeline, Failure> {
    let settings =
        open::Settings { btf: settings(&input.btf)?.btf, search: input.symbols.to_search()? };
    Ok(open::open(&input.path, settings).map_err(failure)?.into_timeline())
}

fn select<'a>(timeline: &'a Timeline, input: &TraceFlags) -> Result<Selector<'a>, Failure> {
    let selector = Selector::new(timeline, &input.selection.to_selection()).map_err(failure)?;
    if let Some(warning) = selector.common.and_then(|common| no_common_time(timeline, &common)) {
        console::warn(&warning);
    }
    if selector.lacks_cpus() {
        console::warn(
            "--cpu selects every event, as the trace does not say where any ran. perf records that with --sample-cpu",
        );
    }
    Ok(selector)
}

/// Gives `job` a run over what `selector` needs.
fn with_run<T>(
    selector: &Selector<'_>,
    threads: NonZeroUsize,
    progress: &Progress,
    job: impl FnOnce(Run<'_>) -> T,
) -> T {
    let (timeline, is_needed) =
        (selector.timeline, |event: tracemill_engine::Event<'_>| selector.is_needed(event));
    let scope = selector.scope(Some(&is_needed));
    progress.start(timeline.streams().map(|stream| stream.size).sum());
    job(Run { timeline, scope, threads, progress: &|more| progress.advance(more) })
}

fn info(input: &TraceFlags, json: bool, headers_only: bool, threads: NonZeroUsize) -> Outcome {
    let timeline = open(input)?;
    let selector = select(&timeline, input)?;
    let mut census = (!headers_only).then(|| Census::new(&selector));
    let faults = match &mut census {
        Some(census) => {
            with_run(&selector, threads, &Progress::before_output(), |run| run.feed(census))
        }
        None => Faults::default().with_those_of(&timeline),
    };
    let info = Info { timeline: &timeline, census: census.as_ref() };
    output()?.write_all(
        if json { json_document(&info.to_json()) } else { info.to_string() }.as_bytes(),
    )?;
    Ok(faults)
}

fn print(input: &TraceFlags, format: Format, color: ColorChoice, threads: NonZeroUsize) -> Outcome {
    let timeline = open(input)?;
    let mut selector = select(&timeline, input)?;
    if format == Format::Text {
        selector.pair_calls();
    }
    let has_colour = match color {
        ColorChoice::Auto => {
            anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
        }
        choice => choice == ColorChoice::Always,
    };
    let (listing, out) = (&mut Listing::new(&selector), &mut output()?);
    let faults = with_run(&selector, threads, &Progress::beside_output(), |run| match format {
        Format::Text => run.write(listing, &TextLines::new(&timeline, has_colour), out),
        Format::Json => run.write(listing, &JsonLines::new(&timeline), out),
    })?;
    if let Some(times) = listing.times.filter(|_| selector.common.is_none())
        && let Some(warning) =
            uneven_coverage(&timeline, &listing.common.with_headers_of(&timeline), times)
    {
        console::warn(&warning);
    }
    Ok(faults)
}

fn formats(path: &Path, btf: &BtfFlag, lists_all: bool, json: bool) -> Outcome {
    let (settings, mut faults) = (settings(btf)?, Faults::default());
    let folder = EventsFolder::open(path, &settings).map_err(failure)?;
    let mut reports = match folder {
        Some(folder) => format_reports(folder.formats.into_iter(), &folder.kernel),
        None => {
            let settings = open::Settings { btf: settings.btf, ..Default::default() };
            let opened = open::open(path, settings).map_err(failure)?;
            let reports = match &opened {
                Opened::Ftrace(trace) => format_reports(
                    trace.format_files().filter_map(|(id, _)| trace.format(id)),
                    trace.kernel(),
                ),
                Opened::Perf(trace) => format_reports(
                    (0..trace.description().attrs.len()).filter_map(|index| trace.format(index)),
                    trace.kernel(),
                ),
                // A class that is not sound is left out, with a fault.
                Opened::Ctf(traces) => {
                    let names: BTreeSet<_> =
                        traces.iter().flat_map(|trace| trace.event_names()).cloned().collect();
                    names
                        .into_iter()
                        .map(|name| FormatReport { name, understanding: Understanding::Full })
                        .collect()
                }
            };
            faults = faults.with_those_of(&opened.into_timeline());
            reports
        }
    };
    reports.sort_by(|a, b| a.name.cmp(&b.name));
    let view = FormatsView { reports: &reports, lists_all };
    output()?.write_all(
        if json { json_document(&view.to_json()) } else { view.to_string() }.as_bytes(),
    )?;
    Ok(faults)
}

fn format_reports(
    formats: impl Iterator<Item = tracemill_tracefmt::Format>,
    kernel: &Arc<Kernel>,
) -> Vec<FormatReport> {
    let report = |format: tracemill_tracefmt::Format| FormatReport {
        understanding: understanding(&format, kernel),
        name: EventName { system: format.system, name: format.name },
    };
    formats.map(report).collect()
}

fn report(flags: &ReportFlags, matches: &ArgMatches, threads: NonZeroUsize) -> Outcome {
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
