//! `perf script`, with no script: a line for each sample.

mod bpf_output;
mod branches;
mod columns;
mod data_source;
mod fields;
mod first_lookups;
mod flags;
mod frame_cache;
mod head;
mod hidden_modules;
mod line;
mod places;
mod registers;
mod selection;
mod sequence;
mod side_band;
mod time_ranges;

use std::io;
use std::sync::Arc;

pub use flags::Flags;
use tracemill_engine::{Faults, Run, Timeline};
use tracemill_model::{Source, Text};
use tracemill_perf::{Attr, PerfData, Sample, feature};
use tracemill_symbols::Search;

use self::fields::{Class, Request};
use self::first_lookups::FirstLookups;
use self::head::Head;
use self::line::Lines;
use self::places::Places;
use self::selection::Selection;
use self::sequence::{Cgroups, Sequence};
use super::names::event_names;
use super::{Error, header};
use crate::Console;

/// What all parts of one run know.
struct Script<'a> {
    flags: &'a Flags,
    trace: &'a PerfData,
    /// One for each attribute.
    names: Vec<String>,
    requests: [Request; 7],
    places: Places<'a>,
    cgroups: Cgroups,
    /// perf keeps tasks after their exit only for the sake of a hardware trace.
    forgets_tasks: bool,
}

impl Script<'_> {
    #[inline(always)]
    fn request(&self, attr: &Attr) -> &Request {
        &self.requests[Class::of(attr) as usize]
    }

    #[inline(always)]
    fn has_forgotten(&self, sample: Sample<'_>) -> bool {
        self.forgets_tasks && sample.has_exited()
    }

    #[inline(always)]
    fn comm<'s>(&self, sample: Sample<'s>) -> Option<&'s [u8]> {
        sample.comm().filter(|_| !self.has_forgotten(sample))
    }

    /// A thread that perf meets anew shares its leader's mappings. A leader has none.
    #[inline(always)]
    fn has_forgotten_mappings(&self, sample: Sample<'_>) -> bool {
        self.has_forgotten(sample) && sample.pid() == sample.tid()
    }
}

pub(super) fn run(
    flags: &Flags,
    console: &Console<'_>,
    out: &mut (dyn io::Write + Send),
) -> Result<Faults, Error> {
    if let Some(word) = flags.script_words.first() {
        return Err(Error::Usage(format!(
            "tracemill runs no scripts; use the real perf for `{word}`, or -i if that is a recording"
        )));
    }
    let mut requests = fields::requests(&flags.fields)?;
    let search = Search { keeps_mangled: flags.no_demangle, ..flags.symbols.to_search()? };
    let trace = Arc::new(flags.input.open(search.clone())?);
    if flags.header || flags.header_only {
        let mut text = Text::default();
        header::write(&trace, flags.input.path(), &mut text);
        if console.is_terminal {
            text.make_printable(0, b"\n");
        }
        text.write_to(out)?;
    }
    if flags.header_only {
        let mut faults = Faults::default();
        faults.extend(trace.faults());
        return Ok(faults);
    }
    let (names, description) = (event_names(&trace), trace.description());
    columns::fit(&mut requests, description, &names, !flags.hide_call_graph)?;
    let script = Script {
        flags,
        trace: &trace,
        names,
        requests,
        places: Places::new(&trace, flags, search.vmlinux),
        cgroups: Cgroups::default(),
        forgets_tasks: !description.features.contains_key(&feature::AUXTRACE),
    };
    let timeline = Timeline::new(vec![trace.clone()]);
    let first_lookups = FirstLookups::new(&trace, search.symfs.as_deref());
    let mut sequence = Sequence::new(&script, Selection::new(&script)?, first_lookups, &timeline);
    let lines = Lines::new(&script, Head::new(&script)?, &timeline, console.is_terminal);
    let Console { threads, progress, start, warn, .. } = *console;
    start(timeline.streams().map(|stream| stream.size).sum());
    let run = Run { timeline: &timeline, scope: timeline.everything(), threads, progress };
    let faults = run.write(&mut sequence, &lines, out)?;
    if !flags.quiet {
        warnings(&trace, sequence.lost).for_each(|warning| warn(&warning));
    }
    Ok(faults)
}

fn warnings(trace: &PerfData, lost: u64) -> impl Iterator<Item = String> {
    let skipped = trace.tally().map_or(0, |tally| tally.hardware_trace_bytes);
    let lost = (lost > 0)
        .then(|| format!("{lost} events were lost while recording; `tracemill print` shows where"));
    let skipped = (skipped > 0).then(|| {
        format!("{skipped} bytes of hardware trace were skipped; use the real perf to decode them")
    });
    lost.into_iter().chain(skipped)
}
