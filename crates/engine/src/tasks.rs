//! What each task is called at each moment.

use tracemill_model::{Evidence, Source, Stub, TaskNaming, until_nul};

use crate::{Event, PerTask};

/// Linux keeps 15 bytes of a task's name.
const KERNEL_LEN: usize = 15;
const ROOM: usize = 31;
/// Is set in the last byte of a name that is not plain.
const SPECIAL: u8 = 0x80;

/// A name that travels by value, so that rendering needs no table that changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(align(8))]
pub struct TaskName {
    /// The name, zeros, and last its length plus one; or all zeros if it is not known.
    bytes: [u8; ROOM + 1],
}

impl TaskName {
    const UNKNOWN: Self = Self { bytes: [0; ROOM + 1] };

    #[inline(always)]
    pub fn new(name: &[u8]) -> Self {
        let (mut bytes, len) = ([0; ROOM + 1], name.len().min(ROOM));
        bytes[..len].copy_from_slice(&name[..len]);
        let is_special = |byte: u8| {
            (byte != 0) & !(b' '..=b'~').contains(&byte) | (byte == b'"') | (byte == b'\\')
        };
        let has_special = bytes.iter().fold(false, |found, byte| found | is_special(*byte));
        bytes[ROOM] = (len.to_le_bytes()[0] + 1) | (u8::from(has_special) * SPECIAL);
        Self { bytes }
    }

    /// Whether it is printable ASCII with no quote or backslash, which no output needs to escape.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.bytes[ROOM] & SPECIAL == 0
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&[u8]> {
        self.padded().map(|(bytes, len)| &bytes[..len.min(ROOM)])
    }

    /// The name's bytes with more after them, and its length, for a copy of fixed size.
    #[inline(always)]
    pub fn padded(&self) -> Option<(&[u8; ROOM + 1], usize)> {
        Some((&self.bytes, (self.bytes[ROOM] & !SPECIAL).checked_sub(1)?.into()))
    }
}

fn recorded_name(field: &[u8]) -> TaskName {
    Some(until_nul(field)).filter(|name| !name.is_empty()).map(TaskName::new).unwrap_or_default()
}

/// The names that events have lately carried themselves, by the last byte of the tid. Each has its
/// bytes, unless it is too long.
pub struct RecordedNames(Box<[(Option<[u8; 16]>, TaskName); 256]>);

impl Default for RecordedNames {
    fn default() -> Self {
        Self(Box::new([Default::default(); 256]))
    }
}

impl RecordedNames {
    #[inline(always)]
    pub fn name(&mut self, tid: i32, field: &[u8]) -> &TaskName {
        let recent = &mut self.0[usize::from(tid.to_le_bytes()[0])];
        if field.first_chunk().is_none_or(|bytes| recent.0.as_ref() != Some(bytes)) {
            Self::read(field, recent);
        }
        &recent.1
    }

    #[inline(never)]
    fn read(field: &[u8], recent: &mut (Option<[u8; 16]>, TaskName)) {
        let bytes = field.first_chunk().filter(|_| until_nul(field).len() <= KERNEL_LEN);
        *recent = (bytes.copied(), recorded_name(field));
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Task {
    name: TaskName,
    evidence: Evidence,
}

/// The tasks of one source. The names that it saved at the end hold until an event says better.
pub(crate) struct Tasks {
    all: PerTask<Task>,
    /// Of the task that the last event renamed.
    former_name: TaskName,
}

impl Tasks {
    pub fn new(source: &dyn Source) -> Self {
        let saved =
            source.saved_task_names().iter().rev().map(|(tid, name)| (*tid, until_nul(name)));
        let task =
            |(tid, name)| (tid, Task { name: TaskName::new(name), evidence: Evidence::Saved });
        let all = saved.chain([(0, &b"<idle>"[..])]).map(task).collect();
        Self { all, former_name: TaskName::UNKNOWN }
    }

    #[inline(always)]
    pub fn name(&self, tid: i32) -> &TaskName {
        self.all.get(tid).map_or(&TaskName::UNKNOWN, |task| &task.name)
    }

    /// Learns from an event, and returns the name of the task that it happened in.
    #[inline]
    pub fn learn(&mut self, event: Event<'_>, namings: &[TaskNaming]) -> &TaskName {
        let mut is_renamed = false;
        for naming in namings {
            if naming.takes_effect_after && !is_renamed {
                (self.former_name, is_renamed) = (*self.name(event.tid), true);
            }
            if let Some((tid, name)) = statement(event, naming) {
                self.accept(tid, name, naming.evidence);
            }
        }
        if is_renamed { &self.former_name } else { self.name(event.tid) }
    }

    #[inline(always)]
    pub fn accept(&mut self, tid: i32, name: &[u8], evidence: Evidence) {
        let stays = self.all.get(tid).is_some_and(|task| match (task.evidence, evidence) {
            (Evidence::Saved, Evidence::Inherited) | (Evidence::FirstHand, Evidence::Hearsay) => {
                true
            }
            (known, _) => known == evidence && task.name.get() == Some(name),
        });
        if !stays {
            self.all.set(tid, Task { name: TaskName::new(name), evidence });
        }
    }
}

/// The task that an event names, and the name.
#[inline(always)]
pub(crate) fn statement<'a>(event: Event<'a>, naming: &TaskNaming) -> Option<(i32, &'a [u8])> {
    let tid = match naming.tid {
        Some(field) => i32::try_from(field.read(event.payload)?.cast_signed()).ok()?,
        None => event.tid,
    };
    if tid == 0 || tid == Stub::NO_TID {
        return None;
    }
    let mut name = until_nul(naming.name.read(event.payload)?);
    if naming.is_path {
        name = name.rsplit(|byte| *byte == b'/').next()?;
        name = &name[..name.len().min(KERNEL_LEN)];
    }
    Some((tid, name))
}
