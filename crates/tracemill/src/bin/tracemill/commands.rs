//! Puts the parts together for each subcommand.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, thread};

use clap::{ArgMatches, ColorChoice, CommandFactory};
use tracemill_engine::{Census, Faults, Listing};
use tracemill_ftrace::{EventsFolder, Settings};
use tracemill_model::{EventName, Source};
use tracemill_open::Opened;
use tracemill_output::{
    FormatReport, FormatsView, Info, JsonLines, TextLines, json_document, uneven_coverage,
};
use tracemill_tracefmt::{Kernel, Understanding, understanding};

use crate::console::{self, Failure, Progress, failure, output};
use crate::flags::{BtfFlag, Command, Flags, Format, TraceFlags};
use crate::input::{open, select, with_run};

type Outcome = Result<Faults, Failure>;

pub fn run(flags: &Flags, matches: &ArgMatches) -> Outcome {
    let threads =
        flags.top.jobs.or(thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN);
    let innermost = std::iter::successors(Some(matches), |outer| Some(outer.subcommand()?.1))
        .last()
        .unwrap_or(matches);
    match &flags.command {
        Command::Info { json, headers_only, input } => info(input, *json, *headers_only, threads),
        Command::Print { format, color, input } => print(input, *format, *color, threads),
        Command::Formats { paths, btf, all, json } => formats(paths, btf, *all, *json),
        Command::Babeltrace2(flags) => crate::babeltrace::run(flags, innermost, threads),
        Command::Perf(command) => crate::perf::run(command, innermost, threads),
        Command::TraceCmd(command) => crate::trace_cmd::run(command, innermost, threads),
        Command::Check(command) => crate::check::run(command, threads),
        Command::Spans(command) => crate::spans::run(command, threads),
        Command::Stats(command) => crate::stats::run(command, threads),
        Command::Export(command) => crate::export::run(command, threads),
        Command::Rewrite(command) => crate::rewrite::run(command, threads),
        Command::Record(command) => crate::record::run(command, threads),
        Command::Snapshot(flags) => crate::snapshot::run(flags),
        Command::Listen(command) => crate::listen::run(command, threads),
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

fn formats(paths: &[PathBuf], btf: &BtfFlag, lists_all: bool, json: bool) -> Outcome {
    let (btf, mut faults, mut reports) = (btf.load()?, Faults::default(), Vec::new());
    for path in paths {
        let settings = Settings { btf: btf.clone(), ..Settings::default() };
        reports.extend(formats_of(path, settings, &mut faults)?);
    }
    reports.sort_by(|a, b| a.name.cmp(&b.name));
    if paths.len() > 1 {
        reports.dedup_by(|a, b| (&a.name, &a.understanding) == (&b.name, &b.understanding));
    }
    let view = FormatsView { reports: &reports, lists_all };
    output()?.write_all(
        if json { json_document(&view.to_json()) } else { view.to_string() }.as_bytes(),
    )?;
    Ok(faults)
}

fn formats_of(
    path: &Path,
    settings: Settings,
    faults: &mut Faults,
) -> Result<Vec<FormatReport>, Failure> {
    let folder = EventsFolder::open(path, &settings).map_err(failure)?;
    Ok(match folder {
        Some(folder) => format_reports(folder.formats.into_iter(), &folder.kernel),
        None => {
            let settings = tracemill_open::Settings { btf: settings.btf, ..Default::default() };
            let opened = tracemill_open::open(path, settings).map_err(failure)?;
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
            *faults = std::mem::take(faults).with_those_of(&opened.into_timeline());
            reports
        }
    })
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
