//! Pages go in, and what a reader then sees is held against them.

mod crashes;
mod files;
mod fixtures;
mod round_trip;
mod simulated;
mod window;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tracemill_ftrace::TraceDat;
use tracemill_ftrace::live::Pages;
use tracemill_ftrace::write::Metadata;
use tracemill_input::{Input, as_index};
use tracemill_model::{Block, Fault, Gap, GapCause, Source};
use tracemill_testkit::dat::{Recording, Shape, Workload};

use crate::disk::Disk;
use crate::writer::Sizes;
use crate::{Lane, Settings, Store};

const SMALL_PAGES: Shape = Shape { page_size: 1024, ..Shape::V7 };
const SMALL: Sizes = Sizes { chunk: 2048, least_segment: 6000, journal_slack: 200 };

type Event = (u64, Vec<u8>);

/// What a reader gives.
#[derive(Debug, Default, PartialEq)]
struct Seen {
    /// By instance and CPU.
    streams: BTreeMap<(String, u32), Stream>,
    faults: Vec<Fault>,
    task_names: BTreeMap<i32, Box<[u8]>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Stream {
    events: Vec<Event>,
    gaps: Vec<Gap>,
}

impl Seen {
    fn at(path: &Path) -> Self {
        Self::of(&open(path), 0)
    }

    fn of(trace: &TraceDat, from: u64) -> Self {
        let task_names = trace.saved_task_names().iter().cloned().collect();
        let mut seen = Self { task_names, ..Self::default() };
        for (index, stream) in trace.streams().iter().enumerate() {
            let key = (stream.instance.clone().unwrap_or_default(), stream.cpu.unwrap());
            let Stream { events, gaps } = seen.streams.entry(key).or_default();
            let (mut cursor, mut has_more) = (trace.cursor(index, from), true);
            while has_more {
                let mut block = Block::default();
                has_more = cursor.read(&mut block, 1 << 16);
                let stubs = block.stubs.iter().filter(|stub| !stub.is_gap());
                events.extend(stubs.map(|stub| (stub.time, stub.payload(&block.bytes).to_vec())));
                gaps.extend(block.gaps);
                seen.faults.extend(block.faults);
            }
        }
        seen.faults.extend(trace.faults());
        seen
    }

    fn cpu(&self, cpu: u32) -> Stream {
        self.streams.get(&(String::new(), cpu)).cloned().unwrap_or_default()
    }

    fn has_gap(&self, cause: GapCause) -> bool {
        self.streams.values().flat_map(|stream| &stream.gaps).any(|gap| gap.cause == cause)
    }
}

fn open(path: &Path) -> TraceDat {
    TraceDat::open(path, &Default::default()).unwrap()
}

/// What a kernel would give.
struct Kernel {
    metadata: Metadata,
    /// Each with the time of its last event, and in order of that.
    pages: Vec<(u64, Lane, Vec<u8>)>,
    all: Seen,
}

impl Kernel {
    fn new(cpus: u32, events_per_cpu: u64) -> Self {
        Self::of(&Workload { cpus, events_per_cpu }.recording(), SMALL_PAGES)
    }

    fn of(recording: &Recording, shape: Shape) -> Self {
        let file = recording.to_bytes(shape);
        let input = Input::from_bytes("kernel", file.clone());
        let trace = TraceDat::from_input(input, &Default::default()).unwrap();
        let (metadata, mut pages) = (trace.metadata(), Vec::new());
        for (index, stream) in trace.streams().iter().enumerate() {
            let name = stream.instance.as_deref().unwrap_or_default();
            let buffer = metadata.buffers.iter().position(|it| it.name == name).unwrap();
            let (lane, format) =
                (Lane { buffer, cpu: stream.cpu.unwrap() }, Pages::of(&metadata)[buffer]);
            let bytes = &file[as_index(trace.placement(index).offset)..][..as_index(stream.size)];
            pages.extend(
                bytes.chunks(format.size()).map(|it| (format.last_time(it), lane, it.to_vec())),
            );
        }
        pages.sort_by_key(|(time, ..)| *time);
        Self { metadata, pages, all: Seen::of(&trace, 0) }
    }

    /// One with small parts, that syncs only when it is told to.
    fn store(&self, path: &Path, settings: Settings) -> Store {
        Store::create_on(&Disk::real(), path, &self.metadata, settings, SMALL).unwrap()
    }

    fn append_all(&self, store: &impl crate::Sink) {
        self.pages.iter().for_each(|(_, lane, page)| store.append(*lane, page).unwrap());
    }
}

/// A folder that lasts as long as the first value, and a name in it.
fn scratch() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().canonicalize().unwrap().join("trace.dat");
    (folder, path)
}

fn names_beside(path: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(path.parent().unwrap()).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
