//! What the bytes of an event mean.

use std::fmt;

use crate::{Extent, Field, FieldKind, IntField, Memo, Memoised, Stack, Text};

/// An index into [`crate::Source::event_names`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId(pub u32);

impl TypeId {
    /// Marks the stub of a gap.
    pub const GAP: Self = Self(u32::MAX);

    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The ids of a table of `count` types.
    pub fn all(count: usize) -> impl Iterator<Item = Self> {
        (0..u32::MAX).take(count).map(Self)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventName {
    /// Empty if the producer does not group its events.
    pub system: String,
    pub name: String,
}

impl fmt::Display for EventName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.system.is_empty() { "" } else { ":" };
        write!(f, "{}{colon}{}", self.system, self.name)
    }
}

pub struct EventType {
    pub fields: Vec<Field>,
    /// Fields that every event of the trace has. Filters see them; output does not list them.
    pub common_fields: Vec<Field>,
    pub context: Context,
    pub role: Role,
    pub message: Box<dyn Message>,
}

/// What a tracer records beside an event's own fields.
#[derive(Default)]
pub struct Context {
    pub fields: Vec<Field>,
    /// Counts before the stream's CPU.
    pub cpu: Option<IntField>,
    /// The running task's name, which counts before any other.
    pub comm: Option<Extent>,
    pub stack: Option<Box<dyn Stack>>,
}

impl Context {
    #[inline(always)]
    pub fn cpu(&self, payload: &[u8], of_stream: Option<u32>) -> Option<u32> {
        self.cpu.map_or(of_stream, |cpu| u32::try_from(cpu.read(payload)?).ok())
    }
}

impl EventType {
    pub fn all_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().chain(&self.common_fields).chain(&self.context.fields)
    }

    /// `outer.inner` names a member of a record.
    pub fn field(&self, name: &str) -> Option<&Field> {
        find(&mut self.all_fields(), name)
    }
}

fn find<'a>(fields: &mut dyn Iterator<Item = &'a Field>, name: &str) -> Option<&'a Field> {
    Iterator::find_map(&mut &mut *fields, |field| {
        match (name.strip_prefix(&field.name)?, &field.kind) {
            ("", _) => Some(field),
            (rest, FieldKind::Record(members)) => {
                find(&mut members.iter(), rest.strip_prefix('.')?)
            }
            _ => None,
        }
    })
}

/// Writes an event as its producer would, with no newline at the end.
pub trait Message: Send + Sync {
    fn write(&self, payload: &[u8], scratch: &mut Scratch, out: &mut Text);

    /// The part of the message that gives a field's values names, if it has one. This is slow.
    fn naming(&self, _field: &str) -> Option<Naming> {
        None
    }

    /// Why the message may not be the producer's own. This is slow.
    fn shortfall(&self) -> Option<Shortfall> {
        None
    }
}

/// Writes the name of one field's value, as `io` for KVM's `exit_reason`.
pub struct Naming {
    /// The fields that the name depends on.
    pub inputs: Vec<String>,
    pub message: Box<dyn Message>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shortfall {
    /// The trace does not describe the event, so it is shown as bytes.
    NoFormat,
    /// The kernel's types would give some names.
    NoBtf(String),
    /// Nothing that the reader could be given would help.
    Other(String),
}

/// Working memory that a [`Message`] may use as it likes, owned by the caller so that it is reused.
#[derive(Default)]
pub struct Scratch {
    pub text: Text,
    pub spare_text: Text,
    pub words: Vec<[u64; 2]>,
    pub memo: Memo,
}

/// What an event means to the events around it.
pub enum Role {
    Plain,
    NamesTasks(Vec<TaskNaming>),
    CallEntry(CallEntry),
    CallExit(CallExit),
}

/// An event's statement of what a task is called.
pub struct TaskNaming {
    /// `None` is the task that is running.
    pub tid: Option<IntField>,
    pub name: Extent,
    /// The name is a program's path, whose last part the task is called from now on.
    pub is_path: bool,
    /// The name is still the old one at this event.
    pub takes_effect_after: bool,
    pub evidence: Evidence,
    /// The CPU goes on with this task.
    pub runs_next: bool,
}

/// How a task's name came to be known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Evidence {
    /// The recorder saved it at the end.
    Saved,
    /// A new task has its parent's name. It may soon take another with no event to show it, so this
    /// does not replace a saved name.
    Inherited,
    /// The event is about a task on another CPU, so this does not replace a first-hand name.
    Hearsay,
    FirstHand,
}

pub struct CallEntry {
    pub function: IntField,
    /// Writes the name of a function.
    pub symbol: Memoised,
    pub depth: IntField,
    pub leaf: Box<dyn LeafMessage>,
}

/// Writes a call that made no calls, as one line.
pub trait LeafMessage: Send + Sync {
    fn write_leaf(&self, entry: &[u8], return_value: Option<u64>, memo: &mut Memo, out: &mut Text);
}

pub struct CallExit {
    pub function: IntField,
    pub symbol: Memoised,
    pub depth: IntField,
    pub call_time: IntField,
    pub return_time: IntField,
    pub return_value: Option<IntField>,
}

impl CallExit {
    /// Nanoseconds by the exit's own record; `None` if its two clock readings contradict each other.
    #[inline(always)]
    pub fn duration(&self, payload: &[u8]) -> Option<u64> {
        self.return_time.read(payload)?.checked_sub(self.call_time.read(payload)?)
    }
}
