//! What a sequencer has passed on, on its way to being rendered.
//!
//! Payloads are copied into their batch. That costs less than it would to keep a thousand CPUs'
//! blocks alive for a batch that takes one event from each.

use std::collections::VecDeque;

use tracemill_model::{Gap, Stub, Text, TypeId};

use crate::Event;

/// For how many later lines a held one can still be changed.
pub const LOOK_AHEAD: u64 = 1 << 16;
/// The look-ahead is shorter if its events are larger than this together.
const HELD_BYTES: usize = 32 << 20;
const BATCH_EVENTS: usize = 1024;
/// A batch and its text should stay in the second-level cache.
const BATCH_BYTES: usize = 96 << 10;

#[derive(Clone, Copy, Debug)]
pub enum Item<'a> {
    Event(Event<'a>),
    Gap { stream: usize, gap: &'a Gap },
}

struct Entry<N> {
    stub: Stub,
    stream: usize,
    note: N,
}

/// Consecutive items, each with a note `N` of what only their order could tell.
pub struct Batch<N> {
    entries: Vec<Entry<N>>,
    payloads: Text,
    gaps: Vec<Gap>,
    /// How many items came before this batch.
    start: u64,
    holds: usize,
}

impl<N> Default for Batch<N> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            payloads: Text::default(),
            gaps: Vec::new(),
            start: 0,
            holds: 0,
        }
    }
}

impl<N> Batch<N> {
    #[inline(always)]
    pub fn items(&self) -> impl Iterator<Item = (Item<'_>, &N)> {
        let payloads = self.payloads.as_bytes();
        self.entries.iter().map(move |Entry { stub, stream, note }| {
            let item = if stub.is_gap() {
                Item::Gap { stream: *stream, gap: &self.gaps[stub.offset as usize] }
            } else {
                Item::Event(Event::new(*stream, stub, payloads))
            };
            (item, note)
        })
    }

    fn end(&self) -> u64 {
        self.start + self.entries.len() as u64
    }
}

/// The claim to change a held note.
#[derive(Debug)]
pub struct Ticket(u64);

pub struct Queue<N> {
    open: Batch<N>,
    /// Full, but with a held note in the first.
    waiting: VecDeque<Batch<N>>,
    pub(crate) ready: Vec<Batch<N>>,
    pub(crate) spare: Vec<Batch<N>>,
}

impl<N> Default for Queue<N> {
    fn default() -> Self {
        Self {
            open: Batch::default(),
            waiting: VecDeque::new(),
            ready: Vec::new(),
            spare: Vec::new(),
        }
    }
}

#[expect(clippy::cast_possible_truncation, reason = "a batch is far smaller than 4 GiB")]
impl<N> Queue<N> {
    #[inline(always)]
    pub fn push(&mut self, event: Event<'_>, note: N) {
        self.make_room();
        let Event { time, stream, type_id, tid, payload } = event;
        let (offset, len) = (self.open.payloads.len() as u32, payload.len() as u32);
        event.prefetch_followers();
        self.open.payloads.extend(payload);
        self.open.entries.push(Entry {
            stub: Stub { time, offset, len, type_id, tid },
            stream,
            note,
        });
    }

    /// For work that belongs to no event, and should not wait for a full batch.
    pub fn push_note(&mut self, note: N) {
        self.push(Event { time: 0, stream: 0, type_id: TypeId(0), tid: 0, payload: &[] }, note);
        self.hurry();
    }

    pub fn push_gap(&mut self, stream: usize, gap: Gap, note: N) {
        self.make_room();
        let offset = self.open.gaps.len() as u32;
        let stub = Stub { time: 0, offset, len: 0, type_id: TypeId::GAP, tid: Stub::NO_TID };
        self.open.gaps.push(gap);
        self.open.entries.push(Entry { stub, stream, note });
    }

    /// Pushes an event, and keeps it from being rendered until it is released or left too far behind.
    #[inline(always)]
    pub fn push_held(&mut self, event: Event<'_>, note: N) -> Ticket {
        self.push(event, note);
        self.open.holds += 1;
        Ticket(self.open.end() - 1)
    }

    #[inline(always)]
    pub fn is_in_reach(&self, ticket: &Ticket) -> bool {
        self.open.end() - ticket.0 <= LOOK_AHEAD
    }

    /// Ends a hold. Returns the note for a last change, unless it is too late for that.
    #[inline(always)]
    pub fn release(&mut self, ticket: Ticket) -> Option<&mut N> {
        let (is_in_time, Ticket(position)) = (self.is_in_reach(&ticket), ticket);
        let batch = if position >= self.open.start {
            &mut self.open
        } else {
            let index = self.waiting.partition_point(|batch| batch.end() <= position);
            self.waiting.get_mut(index).filter(|batch| batch.start <= position)?
        };
        batch.holds -= 1;
        is_in_time.then(|| &mut batch.entries[(position - batch.start) as usize].note)
    }

    #[inline(always)]
    fn make_room(&mut self) {
        if self.open.entries.len() >= BATCH_EVENTS || self.open.payloads.len() >= BATCH_BYTES {
            self.seal();
        }
    }

    #[cold]
    fn seal(&mut self) {
        let mut next = self.spare.pop().unwrap_or_default();
        next.entries.clear();
        next.payloads.clear();
        next.gaps.clear();
        (next.start, next.holds) = (self.open.end(), 0);
        self.waiting.push_back(std::mem::replace(&mut self.open, next));
        self.pass_on();
    }

    fn pass_on(&mut self) {
        let mut bytes: usize = self.waiting.iter().map(|batch| batch.payloads.len()).sum();
        let now = self.open.end();
        while let Some(batch) = self.waiting.pop_front_if(|first| {
            first.holds == 0 || now - first.end() >= LOOK_AHEAD || bytes > HELD_BYTES
        }) {
            bytes -= batch.payloads.len();
            self.ready.push(batch);
        }
    }

    /// Passes on what it can without waiting for a full batch, for when few events are selected.
    pub(crate) fn hurry(&mut self) {
        self.pass_on();
        if self.waiting.is_empty() && self.open.holds == 0 && !self.open.entries.is_empty() {
            self.seal();
        }
    }

    pub(crate) fn finish(&mut self) {
        self.seal();
        self.ready.extend(self.waiting.drain(..));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVENT: Event<'_> = Event { time: 0, stream: 0, type_id: TypeId(0), tid: 0, payload: b"" };

    #[test]
    fn a_note_can_be_changed_for_exactly_the_look_ahead() {
        for (between, is_changed) in
            [(0, true), (LOOK_AHEAD - 1, true), (LOOK_AHEAD, false), (3 * LOOK_AHEAD, false)]
        {
            let mut queue = Queue::default();
            queue.push(EVENT, false);
            let ticket = queue.push_held(EVENT, false);
            (0..between).for_each(|_| queue.push(EVENT, false));
            assert_eq!(queue.ready.is_empty(), between <= LOOK_AHEAD);
            queue.release(ticket).into_iter().for_each(|note| *note = true);
            queue.finish();
            let notes: Vec<_> =
                queue.ready.iter().flat_map(Batch::items).map(|(_, note)| *note).collect();
            assert_eq!((notes.len() as u64, notes[1]), (between + 2, is_changed));
        }
    }
}
