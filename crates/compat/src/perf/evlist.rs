//! `perf evlist`.

use std::io;

use tracemill_engine::Faults;
use tracemill_model::{Source, Text};
use tracemill_symbols::Search;

use super::Error;
use super::input::InputFlags;
use super::names::event_names;
use crate::Console;

#[derive(clap::Args, Debug)]
#[command(args_override_self = true)]
pub struct Flags {
    #[command(flatten)]
    input: InputFlags,
}

pub(super) fn run(
    flags: &Flags,
    console: &Console<'_>,
    out: &mut (dyn io::Write + Send),
) -> Result<Faults, Error> {
    let trace = flags.input.open(Search::default())?;
    let mut text = Text::default();
    for name in event_names(&trace) {
        writeln!(text, "{name}");
    }
    if console.is_terminal {
        text.make_printable(0, b"\n");
    }
    text.write_to(out)?;
    let mut faults = Faults::default();
    faults.extend(trace.faults());
    Ok(faults)
}
