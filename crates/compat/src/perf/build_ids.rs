//! `perf buildid-list`.

use std::io;
use std::path::Path;

use clap::ArgAction;
use rustc_hash::FxHashSet;
use tracemill_engine::Faults;
use tracemill_model::{Source, Text};
use tracemill_perf::{Location, PerfData, feature};
use tracemill_symbols::{BuildId, Search};

use super::Error;
use super::input::InputFlags;
use crate::Console;
use crate::lacking::hidden_flags;

/// Of the frames that perf unwinds.
const DEEPEST: usize = 127;

#[derive(clap::Args, Debug)]
#[command(args_override_self = true, args = hidden_flags("m--kernel-maps"))]
pub struct Flags {
    #[command(flatten)]
    input: InputFlags,
    /// Only the binaries that samples refer to
    #[arg(short = 'H', long)]
    with_hits: bool,
    /// Show the running kernel's build-id instead
    #[arg(short, long)]
    kernel: bool,
    /// No effect
    #[arg(short, long, action = ArgAction::Count)]
    verbose: u8,
}

pub(super) fn run(
    flags: &Flags,
    console: &Console<'_>,
    out: &mut (dyn io::Write + Send),
) -> Result<Faults, Error> {
    let (path, mut text, mut faults) = (flags.input.path(), Text::default(), Faults::default());
    if flags.kernel {
        let missing = || "/sys/kernel/notes does not give the kernel's build-id".to_owned();
        writeln!(text, "{}", BuildId::of_running_kernel().ok_or_else(missing)?);
    } else if let Some(id) = (path != Path::new("-")).then(|| BuildId::of_file(path)).flatten() {
        writeln!(text, "{id}");
    } else {
        let trace = flags.input.open(Search::default())?;
        let table = &trace.description().build_ids;
        let has_table = trace.description().features.contains_key(&feature::BUILD_ID);
        let mut list = match has_table && !flags.with_hits {
            true => table.iter().map(|entry| (&*entry.path, Some(entry.id))).collect(),
            false => hit(&trace, &mut faults),
        };
        list.sort_by_cached_key(|(path, id)| (*path, id.map(|id| id.to_string())));
        list.dedup();
        for (path, id) in list {
            write!(text, "{:40} ", id.map(|id| id.to_string()).unwrap_or_default());
            let start = text.as_bytes().len();
            text.extend(path);
            if console.is_terminal {
                text.make_printable(start, b"\\x0a");
            }
            text.push(b'\n');
        }
        faults.extend(trace.faults());
    }
    text.write_to(out)?;
    Ok(faults)
}

/// The binaries of the samples and their callers. A hardware trace may have hit any.
fn hit<'a>(trace: &'a PerfData, faults: &mut Faults) -> Vec<(&'a [u8], Option<BuildId>)> {
    let mut hits = FxHashSet::default();
    trace.for_each_event(&|_| (), &mut |fault| faults.extend([fault]), |_, sample| {
        let mut add = |location: Location| hits.extend(location.binary);
        [sample.ip()].into_iter().chain(sample.frames()).for_each(&mut add);
        trace.unwind(sample, DEEPEST, &mut add);
    });
    let has_hardware_trace = trace.tally().is_some_and(|tally| tally.hardware_trace_bytes > 0);
    let hit = trace.binaries().iter().filter(|(id, _)| has_hardware_trace || hits.contains(id));
    hit.map(|(_, binary)| (&*binary.origin().path, binary.origin().build_id)).collect()
}
