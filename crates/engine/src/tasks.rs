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
pub struct TaskName {
    /// The name, zeros, and last its length plus one; or all zeros if it is not known.
    bytes: [u8; ROOM + 1],
}

impl TaskName {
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

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Task {
    name: TaskName,
    evidence: Evidence,
}

/// The tasks of one source. The names that it saved at the end hold until an event says better.
pub(crate) struct Tasks(PerTask<Task>);

impl Tasks {
    pub fn new(source: &dyn Source) -> Self {
        let saved =
            source.saved_task_names().iter().rev().map(|(tid, name)| (*tid, until_nul(name)));
        let task =
            |(tid, name)| (tid, Task { name: TaskName::new(name), evidence: Evidence::Saved });
        Self(saved.chain([(0, &b"<idle>"[..])]).map(task).collect())
    }

    #[inline(always)]
    pub fn name(&self, tid: i32) -> TaskName {
        self.0.get(tid).map(|task| task.name).unwrap_or_default()
    }

    /// Learns from an event, and returns the name of the task that it happened in.
    #[inline]
    pub fn learn(&mut self, event: Event<'_>, namings: &[TaskNaming]) -> TaskName {
        let mut before = None;
        for naming in namings {
            if naming.takes_effect_after {
                before.get_or_insert_with(|| self.name(event.tid));
            }
            self.apply(event, naming);
        }
        before.unwrap_or_else(|| self.name(event.tid))
    }

    #[inline(always)]
    fn apply(&mut self, event: Event<'_>, naming: &TaskNaming) -> Option<()> {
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
        let evidence = naming.evidence;
        let stays = self.0.get(tid).is_some_and(|task| match (task.evidence, evidence) {
            (Evidence::Saved, Evidence::Inherited) | (Evidence::FirstHand, Evidence::Hearsay) => {
                true
            }
            (known, _) => known == evidence && task.name.get() == Some(name),
        });
        if !stays {
            self.0.set(tid, Task { name: TaskName::new(name), evidence });
        }
        Some(())
    }
}
