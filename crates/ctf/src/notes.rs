//! What a trace that was written again has beside its streams, in a folder that other readers pass over.
//!
//! One file has its [`Omissions`]. The others say which task each event ran in, as the scheduler's
//! events that told it may have been left out.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tracemill_input::Input;
use tracemill_model::{Block, ByteOrder, Cursor, Extent, Fault, FaultKind, Omissions, Stub};

use crate::catalog::Catalog;
use crate::cursor::EventCursor;
use crate::cycles;
use crate::folder::unreadable;

pub(crate) const FOLDER: &str = "tracemill.d";
pub(crate) const OMISSIONS: &str = "omissions";
/// Where a record has its task's name.
pub(crate) const NAME: Range<usize> = 8..24;
pub(crate) const NAME_EXTENT: Extent = Extent::Fixed { offset: 8, len: 16 };
const TURN_SIZE: usize = 32;
const READ_SIZE: usize = 128 * TURN_SIZE;

pub(crate) fn are_in(folder: &Path) -> bool {
    folder.join(FOLDER).is_dir()
}

/// Of a stream file's gaps.
pub(crate) fn key(stream: &Path) -> String {
    stream.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(crate) fn turns_path(stream: &Path) -> PathBuf {
    let mut name = stream.file_name().unwrap_or_default().to_owned();
    name.push(".tasks");
    stream.with_file_name(FOLDER).join(name)
}

pub(crate) fn omissions(folder: &Path, faults: &mut Vec<Fault>) -> Omissions {
    let path = folder.join(FOLDER).join(OMISSIONS);
    let damaged = || Fault {
        file: path.display().to_string(),
        offset: 0,
        kind: FaultKind::Damaged,
        cause: "the note of what this trace lacks cannot be read".to_owned(),
    };
    let text = fs::read(&path).map_err(|cause| unreadable(&path, &cause));
    let omissions = text.and_then(|text| Omissions::from_text(&text).ok_or_else(damaged));
    omissions.map_err(|fault| faults.push(fault)).unwrap_or_default()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    tid: i32,
    /// Zeros if it is not known.
    name: [u8; 16],
}

impl Task {
    pub(crate) const UNKNOWN: Self = Self { tid: Stub::NO_TID, name: [0; 16] };

    pub fn new(tid: i32, name: &[u8]) -> Self {
        Self { tid, name: std::array::from_fn(|at| name.get(at).copied().unwrap_or(0)) }
    }

    /// Takes from `other` what an event does not say itself.
    pub(crate) fn updated(self, other: Self, says_tid: bool, says_name: bool) -> Self {
        Self {
            tid: if says_tid { self.tid } else { other.tid },
            name: if says_name { self.name } else { other.name },
        }
    }
}

/// Tells a stream's events apart: by the clock, and then by how many before had that same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ordinal(u64, u32);

impl Ordinal {
    pub fn after(before: Option<Self>, clock: u64) -> Self {
        let twin = before.filter(|before| before.0 == clock);
        Self(clock, twin.map_or(0, |twin| twin.1.saturating_add(1)))
    }
}

/// From this event on, this task runs.
pub(crate) struct Turn(pub Ordinal, pub Task);

impl Turn {
    pub fn to_bytes(&self) -> Vec<u8> {
        let Self(Ordinal(clock, rank), Task { tid, name }) = self;
        [&clock.to_le_bytes()[..], &rank.to_le_bytes(), &tid.to_le_bytes(), name].concat()
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let (clock, rest) = bytes.split_first_chunk::<8>()?;
        let (rank, rest) = rest.split_first_chunk()?;
        let (tid, rest) = rest.split_first_chunk()?;
        let task = Task { tid: i32::from_le_bytes(*tid), name: *rest.first_chunk()? };
        Some(Self(Ordinal(ByteOrder::Little.read(clock), u32::from_le_bytes(*rank)), task))
    }
}

/// Reads one stream's turns in step with its events.
pub(crate) struct Turns<'a> {
    catalog: &'a Catalog,
    /// `None` if no task is known.
    input: Option<Input>,
    /// Of the next turn.
    offset: u64,
    window: (u64, Vec<u8>),
    last_event: Option<Ordinal>,
    task: Task,
}

impl<'a> Turns<'a> {
    pub fn open(catalog: &'a Catalog, stream: &Path) -> Self {
        let input = Input::open_for_each_read(&turns_path(stream)).ok();
        let window = (0, Vec::new());
        Self { catalog, input, offset: 0, window, last_event: None, task: Task::UNKNOWN }
    }

    pub fn give_tasks(&mut self, block: &mut Block) {
        for stub in block.stubs.iter_mut().filter(|stub| !stub.is_gap()) {
            let event = Ordinal::after(self.last_event, cycles(stub.payload(&block.bytes)));
            if self.last_event.replace(event).is_none() {
                self.seek(event);
            }
            while let Some(Turn(_, task)) = self.at(self.offset).filter(|turn| turn.0 <= event) {
                (self.task, self.offset) = (task, self.offset + TURN_SIZE as u64);
            }
            if self.catalog.event(stub.type_id).tasks.tid.is_none() {
                stub.tid = self.task.tid;
            }
            block.bytes[stub.offset as usize..][NAME].copy_from_slice(&self.task.name);
        }
    }

    /// Goes to the last turn that begins no later than `event`, or to the first.
    fn seek(&mut self, event: Ordinal) {
        let size = self.input.as_ref().map_or(0, Input::size);
        let mut step = size.next_power_of_two() / 2;
        while step >= TURN_SIZE as u64 {
            if self.at(self.offset + step).is_some_and(|turn| turn.0 <= event) {
                self.offset += step;
            }
            step /= 2;
        }
    }

    fn at(&mut self, offset: u64) -> Option<Turn> {
        let input = self.input.as_ref().filter(|input| offset < input.size())?;
        let (start, bytes) = &mut self.window;
        if !(*start..*start + bytes.len() as u64).contains(&offset) {
            bytes.resize(READ_SIZE, 0);
            let len = input.read_at(offset, bytes).unwrap_or(0);
            bytes.truncate(len);
            *start = offset;
        }
        Turn::parse(bytes.get(usize::try_from(offset - *start).ok()?..)?)
    }
}

pub(crate) struct WithTasks<'a>(pub EventCursor<'a>, pub Option<Turns<'a>>);

impl Cursor for WithTasks<'_> {
    fn read(&mut self, block: &mut Block, size: usize) -> bool {
        let has_more = self.0.read(block, size);
        self.1.iter_mut().for_each(|turns| turns.give_tasks(block));
        has_more
    }
}
