//! `perf buildid-list`.

use std::io;
use std::path::Path;

use clap::ArgAction;
use tracemill_engine::Faults;
use tracemill_model::{Source, Text};
use tracemill_perf::{Hits, PerfData, feature};
use tracemill_symbols::{BuildId, Search};

use super::Error;
use super::input::InputFlags;
use crate::Console;
use crate::lacking::hidden_flags;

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
        let has_table = trace.description().features.contains_key(&feature::BUILD_ID);
        let hits = (flags.with_hits || !has_table)
            .then(|| Hits::find(&trace, &|_| (), &mut |fault| faults.extend([fault])));
        for (path, id) in list(&trace, hits.as_ref()) {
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

/// By path. Without `hits`, those of the recording's table.
fn list<'a>(trace: &'a PerfData, hits: Option<&Hits>) -> Vec<(&'a [u8], Option<BuildId>)> {
    let mut list: Vec<_> = match hits {
        Some(hits) => (trace.binaries().iter().filter(|(id, _)| hits.has_binary(*id)))
            .map(|(_, binary)| (&*binary.origin().path, binary.origin().build_id))
            .collect(),
        None => trace.description().build_ids.iter().map(|it| (&*it.path, Some(it.id))).collect(),
    };
    list.sort_by_cached_key(|(path, id)| (*path, id.map(|id| id.to_string())));
    list.dedup();
    list
}
