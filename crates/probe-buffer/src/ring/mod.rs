//! The ring's protocol: one thread writes, with its signal handlers, and any process reads.
//!
//! A position counts words and never wraps. The **head** is the position up to which records are
//! whole. The writer marks it, writes past it, and moves it on in one step, so that it can die at
//! any instruction. It never waits for a reader: a reader copies, looks at the head again, and lets
//! go of each sub-buffer that the writer may have entered meanwhile. What is left is one stretch.

mod pen;
#[cfg(test)]
mod tests;
mod word;

use std::sync::atomic::Ordering::{Acquire, Release};

pub use pen::{Pen, Preamble};
pub use word::Word;

use crate::Mode;

/// The head's flag for a record that is being written at its position.
const WRITING: u64 = 1;
/// Its flag for a sub-buffer that has the preamble of the present writer.
const INTRODUCED: u64 = 2;
const FLAG_BITS: u32 = 2;

pub struct Ring<'a, W> {
    pub head: &'a W,
    /// How far the collector has read.
    pub tail: &'a W,
    /// How many events found the ring full.
    pub dropped: &'a W,
    /// Its length is a power of two.
    pub words: &'a [W],
    /// A smaller power of two.
    pub sub_buffer: usize,
    pub mode: Mode,
}

/// A copy of whole records.
#[derive(Clone, Debug, Default)]
pub struct Stretch {
    pub start: u64,
    pub words: Vec<u64>,
    /// Those that no preamble among `words` counts were dropped after its last record.
    pub dropped: u64,
    /// Whether one more record was being written.
    pub is_writing: bool,
    /// How many words were overwritten while they were copied.
    pub overtaken: usize,
}

impl<W: Word> Ring<'_, W> {
    pub fn position(&self) -> u64 {
        self.head.get() >> FLAG_BITS
    }

    /// How many words the collector has yet to read.
    pub fn backlog(&self) -> u64 {
        self.position().saturating_sub(self.tail.get())
    }

    /// Copies all that is still there from the position `from` on.
    pub fn copy(&self, from: u64, stretch: &mut Stretch) {
        stretch.dropped = self.dropped.get();
        W::fence(Acquire);
        let head = self.head.get();
        W::fence(Acquire);
        let end = head >> FLAG_BITS;
        let start = from.max(self.oldest(end));
        let (earlier, later) = self.words.split_at(self.index(start));
        let len = usize::try_from(end.saturating_sub(start)).unwrap_or(0);
        stretch.words.clear();
        for part in [later, earlier] {
            let len = part.len().min(len - stretch.words.len());
            stretch.words.extend(part[..len].iter().map(W::get));
        }
        W::fence(Acquire);
        stretch.start = start.max(self.oldest(self.position()));
        stretch.overtaken = usize::try_from(stretch.start - start).map_or(len, |it| it.min(len));
        stretch.words.drain(..stretch.overtaken);
        stretch.is_writing = head & WRITING != 0;
    }

    /// Lets the writer use again what lies before `position`.
    pub fn release(&self, position: u64) {
        W::fence(Release);
        self.tail.set(position);
    }

    /// The start of the oldest sub-buffer that a writer at `position` cannot have touched.
    fn oldest(&self, position: u64) -> u64 {
        let (size, sub_buffer) = (self.words.len() as u64, self.sub_buffer as u64);
        let current = position & !(sub_buffer - 1);
        let behind_writer = (current + sub_buffer).saturating_sub(size);
        match self.mode {
            Mode::Overwrite => behind_writer,
            Mode::Discard => {
                let unread = self.tail.get() & !(sub_buffer - 1);
                let at_most = position.next_multiple_of(sub_buffer).saturating_sub(size);
                unread.clamp(at_most, behind_writer)
            }
        }
    }

    #[expect(clippy::cast_possible_truncation, reason = "only the low bits count")]
    #[inline(always)]
    fn index(&self, position: u64) -> usize {
        position as usize & (self.words.len() - 1)
    }
}
