//! The build-id of each binary that a recording maps: the recording's own, or else this machine's.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};
use tracemill_symbols::{BinaryId, BuildId, Kind, Origin};

use super::hits::Hits;
use crate::record::{self, misc};
use crate::{Description, PerfData, RecordedBuildId, feature};

const HOST: i32 = -1;

pub(super) struct Identities {
    /// The input's table and records of build-ids.
    entries: Vec<RecordedBuildId>,
    found: BTreeMap<BinaryId, BuildId>,
}

impl Identities {
    /// Reads the whole recording, after which all of its binaries are interned.
    pub fn recorded(trace: &PerfData, progress: &dyn Fn(u64)) -> Self {
        let (mut entries, mut machine) = (trace.description().build_ids.clone(), trace.machine());
        let Ok(()) = trace.for_each_run(progress, |_, run| {
            for (_, record) in run.iter().flat_map(|run| run.records()) {
                match record.kind {
                    record::MMAP | record::MMAP2 => _ = machine.start_of(&record),
                    record::HEADER_BUILD_ID => entries.extend(RecordedBuildId::parse(&record)),
                    _ => {}
                }
            }
            Ok::<_, Infallible>(())
        });
        Self { entries, found: BTreeMap::new() }
    }

    /// Of the binaries that were hit, or else of all.
    pub fn look_up(&mut self, trace: &PerfData, hits: Option<&Hits>) {
        let origins = || trace.binaries().iter().map(|(id, binary)| (id, binary.origin()));
        let of_host = self.entries.iter().filter(|it| matches!(it.mode, misc::KERNEL | misc::USER));
        // A file is not asked for its id if the recording has any for its path: it may be newer.
        let recorded: FxHashMap<&[u8], BuildId> = origins()
            .filter_map(|(_, origin)| Some((&*origin.path, origin.build_id?)))
            .chain(of_host.map(|entry| (&*entry.path, entry.id)))
            .collect();
        let wanted = origins().filter(|(id, _)| hits.is_none_or(|hits| hits.has_binary(*id)));
        let found = wanted.filter_map(|(id, origin)| {
            let known = origin.build_id.or_else(|| recorded.get(&*origin.path).copied());
            Some((id, known.or_else(|| on_this_machine(origin, trace.description()))?))
        });
        self.found = found.collect();
    }

    pub fn of(&self, binary: BinaryId) -> Option<BuildId> {
        self.found.get(&binary).copied()
    }

    /// The recording's entries, and then perhaps those that were looked up. None comes twice.
    pub fn table(&self, trace: &PerfData, adds_found: bool) -> Vec<RecordedBuildId> {
        let found = self.found.iter().filter(|_| adds_found).filter_map(|(binary, id)| {
            let origin = trace.binaries().get(*binary)?.origin();
            let is_kernel = matches!(origin.kind, Kind::Kernel { .. } | Kind::Module { .. });
            let mode = if is_kernel { misc::KERNEL } else { misc::USER };
            Some(RecordedBuildId { path: origin.path.to_vec(), id: *id, mode, pid: HOST })
        });
        let mut seen = FxHashSet::default();
        let entries = self.entries.iter().cloned().chain(found);
        entries.filter(|entry| seen.insert((entry.path.clone(), entry.id, entry.pid))).collect()
    }
}

fn on_this_machine(origin: &Origin, description: &Description) -> Option<BuildId> {
    let path = Path::new(OsStr::from_bytes(&origin.path));
    match &origin.kind {
        Kind::File | Kind::Module { .. } if path.is_absolute() => BuildId::of_file(path),
        Kind::Kernel { reference: Some((symbol, address)) } => {
            is_running_kernel(description, symbol, *address)?.then(BuildId::of_running_kernel)?
        }
        _ => None,
    }
}

/// The host and the release must be the same, and the kernel at the same address.
fn is_running_kernel(description: &Description, symbol: &str, address: u64) -> Option<bool> {
    for (number, name) in [(feature::HOSTNAME, "hostname"), (feature::OSRELEASE, "osrelease")] {
        let own = fs::read_to_string(Path::new("/proc/sys/kernel").join(name)).ok()?;
        if description.text(number)? != own.trim_end() {
            return Some(false);
        }
    }
    let mut lines =
        BufReader::new(File::open("/proc/kallsyms").ok()?).lines().map_while(Result::ok);
    let line = lines.find(|line| line.rsplit(' ').next() == Some(symbol))?;
    Some(u64::from_str_radix(line.split(' ').next()?, 16) == Ok(address))
}
