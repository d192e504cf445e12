//! `perf evlist`.

use std::io;

use tracemill_engine::Faults;
use tracemill_model::{Source, Text};
use tracemill_perf::{Attr, PerfData, attr_flag};
use tracemill_symbols::Search;

use super::header::{Group, groups};
use super::input::InputFlags;
use super::names::event_names;
use super::{Error, attr_text};
use crate::Console;

#[derive(clap::Args, Debug)]
#[command(args_override_self = true, infer_long_args = true)]
pub struct Flags {
    #[command(flatten)]
    input: InputFlags,
    /// Show how often each event is sampled
    #[arg(short = 'F', long)]
    freq: bool,
    /// Show all of each event's attributes
    #[arg(short, long)]
    verbose: bool,
    /// Show the events of a group on one line
    #[arg(short, long, conflicts_with_all = ["freq", "verbose"])]
    group: bool,
    /// Show the names of each tracepoint's fields
    #[arg(long)]
    trace_fields: bool,
}

pub(super) fn run(
    flags: &Flags,
    console: &Console<'_>,
    out: &mut (dyn io::Write + Send),
) -> Result<Faults, Error> {
    let trace = flags.input.open(Search::default())?;
    let (names, mut groups) = (event_names(&trace), groups(&trace));
    groups.retain(|group| group.members.len() > 1);
    let mut text = Text::default();
    if flags.group {
        write_groups(&names, &groups, &mut text);
    } else {
        for (index, name) in names.iter().enumerate() {
            let details = details(flags, &trace, index).join(", ");
            writeln!(text, "{name}{}{details}", if details.is_empty() { "" } else { ": " });
        }
    }
    let attrs = &trace.description().attrs;
    if !flags.trace_fields && attrs.iter().any(|attr| attr.kind == Attr::TRACEPOINT) {
        text.extend(
            b"# Tip: use 'perf evlist --trace-fields' to show fields for tracepoint events\n",
        );
    }
    if !flags.group && !groups.is_empty() {
        text.extend(b"# Tip: use 'perf evlist -g' to show group information\n");
    }
    if console.is_terminal {
        text.make_printable(0, b"\n");
    }
    text.write_to(out)?;
    let mut faults = Faults::default();
    faults.extend(trace.faults());
    Ok(faults)
}

fn write_groups(names: &[String], groups: &[Group], out: &mut Text) {
    let mut next = 0;
    for Group { name, members } in groups {
        names[next..members.start].iter().for_each(|name| writeln!(out, "{name}"));
        let name = name.as_deref().unwrap_or_default();
        writeln!(out, "{name}{{{}}}", names[members.clone()].join(","));
        next = members.end;
    }
    names[next..].iter().for_each(|name| writeln!(out, "{name}"));
}

fn details(flags: &Flags, trace: &PerfData, index: usize) -> Vec<String> {
    let description = trace.description();
    let (attr, mut details) = (&description.attrs[index], Vec::new());
    if flags.verbose {
        let fields = attr_text::fields(attr, description.header.order);
        details.extend(fields.iter().map(|(name, value)| format!("{name}: {value}")));
    } else if flags.freq {
        let unit = if attr.is(attr_flag::FREQ) { "freq" } else { "period" };
        details.push(format!("sample_{unit}={}", attr.sample_period));
    }
    if flags.trace_fields {
        let fields = trace.format(index).map(|format| format.fields).unwrap_or_default();
        let names: Vec<_> = fields.into_iter().map(|field| field.name).collect();
        details.push(match attr.kind {
            Attr::TRACEPOINT if names.is_empty() => "(no trace field)".to_owned(),
            Attr::TRACEPOINT => format!("trace_fields: {}", names.join(",")),
            _ => "(not a tracepoint)".to_owned(),
        });
    }
    details
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_keeps_its_place_among_single_events() {
        let names = ["a", "b", "c", "d", "e", "f"].map(str::to_owned);
        let groups =
            [Group { name: None, members: 1..3 }, Group { name: Some("g".into()), members: 3..5 }];
        let mut out = Text::default();
        write_groups(&names, &groups, &mut out);
        assert_eq!(out.as_bytes(), b"a\n{b,c}\ng{d,e}\nf\n");
    }
}
