//! `list`.

use std::io::{BufWriter, Write};

use clap::Args;
use tracemill_record::events::{Catalog, functions};
use tracemill_record::tracefs::{Tracefs, event_file};
use tracemill_tracefmt::{Format, Storage};

use crate::console::{Failure, failure, output};

#[derive(Args)]
pub struct ListFlags {
    /// Only the events that fit a glob for SYSTEM:NAME, or for either part
    #[arg(value_name = "GLOB")]
    globs: Vec<String>,
    /// Show each event's fields, which filters can use
    #[arg(long, group = "kind")]
    fields: bool,
    /// List the functions that can be traced, not events
    #[arg(long, group = "kind")]
    functions: bool,
    /// List the tracers
    #[arg(long, group = "kind", conflicts_with = "globs")]
    tracers: bool,
    /// List the clocks
    #[arg(long, group = "kind", conflicts_with = "globs")]
    clocks: bool,
}

pub fn run(flags: &ListFlags) -> Result<(), Failure> {
    let top = Tracefs::find().map_err(failure)?;
    let lines = match flags {
        ListFlags { tracers: true, .. } => top.choices("available_tracers"),
        ListFlags { clocks: true, .. } => top.choices("trace_clock"),
        ListFlags { functions: true, .. } => functions(&top, &flags.globs),
        _ => events(&top, flags),
    };
    let mut out = BufWriter::new(output()?);
    lines.map_err(failure)?.iter().try_for_each(|line| writeln!(out, "{line}"))?;
    Ok(out.flush()?)
}

fn events(top: &Tracefs, flags: &ListFlags) -> Result<Vec<String>, tracemill_record::Error> {
    let catalog = Catalog::read(top)?;
    let found = flags.globs.iter().map(|glob| catalog.matching(glob));
    let mut events = found.collect::<Result<Vec<_>, _>>()?.concat();
    if flags.globs.is_empty() {
        events = catalog.events;
    }
    events.sort();
    events.dedup();
    let mut lines = Vec::new();
    for event in events {
        lines.push(event.to_string());
        if flags.fields {
            let format = Format::parse(&event.system, &top.read(&event_file(&event, "format"))?);
            lines.extend(format.fields.iter().map(|field| {
                let brackets = if field.storage == Storage::Scalar { "" } else { "[]" };
                format!("    {} {}{brackets}", field.type_name, field.name)
            }));
        }
    }
    Ok(lines)
}
