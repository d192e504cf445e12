//! `perf report --stdio`, as a flat profile.

mod flags;
mod profile;
mod spot;
mod stats;
mod table;
mod weight;

use std::io;
use std::ops::Range;

pub use flags::Flags;
use tracemill_engine::Faults;
use tracemill_model::{Source, Text};
use tracemill_perf::{Attr, PerfData, feature, sample_bit};
use tracemill_symbols::Search;

use self::flags::SortKey;
use self::profile::{Profile, Table};
use self::stats::Stats;
use self::table::Printer;
use super::Error;
use super::header::{self, Group};
use super::names::event_names;
use crate::Console;

/// What the flags mean for one recording.
struct Plan<'a> {
    flags: &'a Flags,
    keys: Vec<SortKey>,
    has_children: bool,
    /// perf adds a column for instructions per cycle if `symbol` is spelt in full.
    has_idle_column: bool,
}

impl<'a> Plan<'a> {
    /// perf chooses its defaults before it reads any record, so for a pipe it knows of no event.
    fn new(flags: &'a Flags, trace: &PerfData) -> Result<Self, String> {
        let description = trace.description();
        let is_file = !description.header.is_pipe;
        let is_of_tracepoints = description.attrs.iter().all(|it| it.kind == Attr::TRACEPOINT);
        let default = if is_file && is_of_tracepoints { "trace" } else { "comm,dso,symbol" };
        Ok(Self {
            flags,
            keys: SortKey::parse_list(flags.sort.as_deref().unwrap_or(default), default)?,
            has_children: (flags.children || is_file && !flags.no_children)
                && any_has(trace, sample_bit::CALLCHAIN),
            has_idle_column: flags.sort.as_ref().is_some_and(|list| list.contains("symbol")),
        })
    }

    /// The label and the value of a key that a filter leaves one value for.
    fn only_value(&self, key: SortKey) -> Option<(&'static str, &str)> {
        match key {
            SortKey::Comm => Some(("comm", self.flags.comms.as_ref()?.only()?)),
            SortKey::Binary => Some(("dso", self.flags.dsos.as_ref()?.only()?)),
            SortKey::Symbol => Some(("symbol", self.flags.symbols.as_ref()?.only()?)),
            _ => None,
        }
    }
}

pub(super) fn run(
    flags: &Flags,
    console: &Console<'_>,
    out: &mut (dyn io::Write + Send),
) -> Result<Faults, Error> {
    if let Some(style) = flags.call_graph.as_ref().filter(|it| it.split(',').all(|it| it != "none"))
    {
        return Err(Error::Usage(format!(
            "tracemill does not have perf's --call-graph {style}, only `none`; use the real perf for it"
        )));
    }
    let trace = flags
        .input
        .open(Search { keeps_mangled: flags.no_demangle, ..flags.search.to_search()? })?;
    let (plan, mut text, mut faults) =
        (Plan::new(flags, &trace)?, Text::default(), Faults::default());
    faults.extend(trace.faults());
    if flags.header_only || flags.header && !flags.quiet {
        header::write(&trace, flags.input.path(), &mut text);
    } else if !flags.quiet && !flags.stats {
        text.extend(b"# To display the perf.data header info, please use --header/--header-only options.\n#\n");
    }
    if flags.header_only {
        flush(&mut text, console, out)?;
        return Ok(faults);
    }
    let groups = if flags.no_group { Vec::new() } else { header::groups(&trace) };
    let mut stats = Stats::new(&trace);
    let mut profile = (!flags.stats).then(|| Profile::new(&trace, &plan, tables(&trace, &groups)));
    (console.start)(trace.streams().iter().map(|stream| stream.size).sum());
    trace.for_each_event(console.progress, &mut |fault| faults.extend([fault]), |stub, sample| {
        stats.add(stub, sample);
        profile.iter_mut().for_each(|profile| profile.add(stub, sample));
    });
    let Some(profile) = profile else {
        stats.write(&mut text);
        flush(&mut text, console, out)?;
        return Ok(faults);
    };
    omissions(flags, &trace).for_each(console.warn);
    for (label, value) in plan.keys.iter().filter_map(|key| plan.only_value(*key)) {
        writeln!(text, "# {label}: {value}");
    }
    if trace.tally().is_none_or(|tally| tally.samples == 0) {
        (console.warn)("the recording has no samples");
    } else if !flags.quiet {
        writeln!(text, "#\n# Total Lost Samples: {}\n#", stats.lost_samples());
    }
    let names = event_names(&trace);
    for table in profile.tables.iter().filter(|it| it.totals.iter().any(|total| total.samples > 0))
    {
        if !flags.quiet {
            write_title(table, &names, &groups, &mut text);
        }
        flush(&mut text, console, out)?;
        Printer { plan: &plan, profile: &profile, table, is_terminal: console.is_terminal }
            .write(out)?;
    }
    flush(&mut text, console, out)?;
    Ok(faults)
}

fn flush(text: &mut Text, console: &Console<'_>, out: &mut dyn io::Write) -> io::Result<()> {
    if console.is_terminal {
        text.make_printable(0, b"\n");
    }
    text.write_to(out).map(|()| text.clear())
}

fn any_has(trace: &PerfData, sample_bits: u64) -> bool {
    trace.description().attrs.iter().any(|attr| attr.has(sample_bits))
}

/// The events of each table: a group, or one that is in none.
fn tables(trace: &PerfData, groups: &[Group]) -> Vec<Range<usize>> {
    let (mut tables, mut next) = (Vec::new(), 0);
    let alone = |events: Range<usize>| events.map(|event| event..event + 1);
    for Group { members, .. } in groups {
        tables.extend(alone(next..members.start).chain([members.clone()]));
        next = members.end;
    }
    tables.extend(alone(next..trace.description().attrs.len()));
    tables
}

/// What perf would show, and this profile does not.
fn omissions(flags: &Flags, trace: &PerfData) -> impl Iterator<Item = &'static str> {
    let omissions = [
        (
            flags.call_graph.is_none() && any_has(trace, sample_bit::CALLCHAIN),
            "call graphs are left out, as with `-g none`; `perf script` shows each sample's stack",
        ),
        (
            !flags.no_branch_stack
                && trace.description().features.contains_key(&feature::BRANCH_STACK)
                && !any_has(trace, sample_bit::STACK_USER),
            "samples are counted, and not their branches, as with `--no-branch-stack`",
        ),
        (
            trace.tally().is_some_and(|tally| tally.hardware_trace_bytes > 0),
            "hardware trace data is left out; the real perf can decode it",
        ),
    ];
    omissions.into_iter().filter_map(|(applies, message)| applies.then_some(message))
}

fn write_title(table: &Table<'_>, names: &[String], groups: &[Group], out: &mut Text) {
    let members = names.iter().skip(table.events.start).zip(&table.totals);
    let members = members.filter(|(_, total)| total.samples > 0).map(|(name, _)| name.as_str());
    let members = members.collect::<Vec<_>>().join(", ");
    let (mut samples, mut unit) =
        (table.totals.iter().map(|it| it.samples).sum::<u64>() as f64, ' ');
    for larger in ['K', 'M', 'G'] {
        if samples > 1000.0 {
            (samples, unit) = (samples / 1000.0, larger);
        }
    }
    write!(out, "# Samples: {}{unit} of ", samples.trunc());
    match groups.iter().find(|group| group.members == table.events && group.members.len() > 1) {
        Some(Group { name, .. }) => {
            writeln!(out, "events '{} {{ {members} }}'", name.as_deref().unwrap_or("anon group"));
        }
        None => writeln!(out, "event '{members}'"),
    }
    let period = table.totals.iter().fold(0, |sum, total| total.own.period.wrapping_add(sum));
    writeln!(out, "# Event count (approx.): {period}\n#");
}
