//! The trait that a trace format implements.

use std::ops::Range;
use std::sync::Arc;

use crate::{Block, EventName, EventType, Fault, Omissions, Text, TimeBase, TypeId};

/// An open trace. Opening reads only what says where the streams are; the rest is read on demand.
pub trait Source: Send + Sync {
    fn streams(&self) -> &[Stream];

    /// Starts reading a stream shortly before the time `from`, or at its start if `from` is 0.
    fn cursor(&self, stream: usize, from: u64) -> Box<dyn Cursor + '_>;

    /// Whether a gap may come long after its beginning, so that a range cannot stop at its end.
    fn tells_of_gaps_late(&self) -> bool {
        false
    }

    /// The time that a stream's headers vouch for, if they say more than its gaps do.
    fn coverage(&self, _stream: usize) -> Option<Coverage> {
        None
    }

    fn time_base(&self) -> TimeBase;

    /// What the tracer tells of the buffer that a stream came through.
    fn buffer(&self, _stream: usize) -> Buffer {
        Buffer::default()
    }

    /// What the trace cannot vouch for, even if it shows no loss. Each is a sentence or two.
    fn caveats(&self) -> Vec<String> {
        Vec::new()
    }

    /// Loads what the events' text is likely to need. A thread calls this that would otherwise wait.
    fn preload(&self) {}

    /// What ended the recording before its time, if its recorder could tell: "the disk was full".
    fn why_cut_short(&self) -> Option<&str> {
        None
    }

    /// What a trace that was written again says that it lacks. The cursors give its gaps.
    fn omissions(&self) -> Option<&Omissions> {
        None
    }

    /// Whether a stream's events with no task ran in the one that their CPU's other streams show.
    fn borrows_tasks(&self, _stream: usize) -> bool {
        false
    }

    /// The names of all event types, indexed by [`TypeId`].
    fn event_names(&self) -> &[EventName];

    /// Parses an event type on first use. `id` must index [`Source::event_names`].
    fn event_type(&self, id: TypeId) -> &EventType;

    /// Whether events of a type only serve to understand others, and are shown only when asked for.
    fn is_side_band(&self, _id: TypeId) -> bool {
        false
    }

    /// Task names that hold for the whole trace, unless its events say otherwise.
    fn saved_task_names(&self) -> &[(i32, Box<[u8]>)] {
        &[]
    }

    /// Writes the CPU's state at an event (interrupts, preemption), in a column of fixed width.
    fn write_context(&self, _payload: &[u8], _out: &mut Text) {}

    /// The addresses that a function covers.
    fn function_range(&self, _name: &str) -> Option<Range<u64>> {
        None
    }

    /// The constant string at an address of the traced system.
    fn string_at(&self, _address: u64) -> Option<&[u8]> {
        None
    }

    /// What the format knows about the recording, for people.
    fn facts(&self) -> Vec<Fact>;

    /// What is wrong outside the streams, as far as it has been read.
    fn faults(&self) -> Vec<Fault>;
}

/// The first and the last time of a stream's record. `None` is an end at which nothing is missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub begin: Option<u64>,
    pub end: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Buffer {
    /// In bytes, if the trace says.
    pub size: Option<u64>,
    /// The bytes of one packet, where gaps count [packets](crate::Gap::packets).
    pub packet_size: Option<u64>,
    /// How many events it had for the recorder, by the tracer's own counter.
    pub delivered: Option<u64>,
    /// How many it overwrote, likewise. Gaps tell of the same events, but may lack their count.
    pub overwritten: Option<u64>,
}

/// A position in one stream.
pub trait Cursor: Send {
    /// Fills the cleared `block` from about `size` bytes of events. Returns whether more may follow.
    ///
    /// Reading never fails: what cannot be read becomes a gap and a fault in the block.
    fn read(&mut self, block: &mut Block, size: usize) -> bool;

    /// Lets other threads take on a part of the reading.
    fn assistant<'a>(&self) -> Option<Arc<dyn Assistant + 'a>>
    where
        Self: 'a,
    {
        None
    }
}

pub trait Assistant: Send + Sync {
    /// Does a little of what a cursor will need, on another thread. Returns whether it did.
    fn assist(&self) -> bool;
}

/// Events in time order, from one CPU or one buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stream {
    /// Names the file, the instance and the CPU.
    pub name: String,
    /// The buffer that the stream belongs to, if it is not the main one.
    pub instance: Option<String>,
    pub cpu: Option<u32>,
    pub clock: Clock,
    /// Bytes in the file.
    pub size: u64,
}

/// A recorder's word that a stream has so many events, in order, each with its format, and no gap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Account {
    pub events: u64,
    /// The times of the first and the last, if there are any.
    pub first: u64,
    pub last: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clock {
    pub name: Option<String>,
    pub unit: TimeUnit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    Nanoseconds,
    /// Counts that give an order, but whose rate the trace does not state.
    Ticks,
    /// There is no clock, and every time is 0.
    Untimed,
}

/// One line of a trace's description, under a key in `snake_case`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact {
    Text(&'static str, Option<String>),
    Number(&'static str, Option<u64>),
}
