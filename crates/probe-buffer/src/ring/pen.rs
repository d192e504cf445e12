//! The writing end of a ring.
//!
//! A signal handler may want to write while its thread is within a record, and may never return.
//! So it does not wait, and drops nothing: it makes that record void and writes its own after it.
//! If the interrupted write goes on, it fills words that no reader heeds, fails to move the head, and
//! starts again. Until then its words are *held*: should the ring come round, it steps over them.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize, compiler_fence};

use super::{FLAG_BITS, INTRODUCED, Ring, WRITING, Word};
use crate::Mode;
use crate::record::{Header, Tag};

/// The record that comes before a writer's others in each sub-buffer.
pub trait Preamble<W> {
    fn size(&self) -> usize;

    fn fill(&self, words: &[W]);
}

pub struct Pen<'a, W> {
    pub ring: Ring<'a, W>,
    /// The [`Plot`] that the head's mark stands for.
    attempt: AtomicU64,
    /// Plots of interrupted writes, or 0. After a `longjmp` one stays until another needs its place.
    held: [AtomicU64; 4],
    evictions: AtomicUsize,
}

/// The words of one record, by their place in memory.
#[derive(Clone, Copy)]
struct Plot {
    index: usize,
    size: usize,
    is_padding: bool,
}

impl Plot {
    #[inline(always)]
    fn pack(self) -> u64 {
        (self.index as u64) << 32 | (self.size as u64) << 1 | u64::from(self.is_padding)
    }

    fn unpack(bits: u64) -> Self {
        let size = (bits >> 1 & 0xffff) as usize;
        Self { index: (bits >> 32) as usize, size, is_padding: bits & 1 == 1 }
    }
}

impl<'a, W: Word> Pen<'a, W> {
    /// Goes on after the last whole record. Any earlier writer must be dead.
    pub fn new(ring: Ring<'a, W>) -> Self {
        let head = ring.head.get();
        ring.head.replace(head, head & !(WRITING | INTRODUCED));
        let (attempt, held, evictions) = Default::default();
        Self { ring, attempt, held, evictions }
    }

    /// Writes a record of at most half a sub-buffer, or counts it as dropped and returns false.
    ///
    /// `fill` may be called again. It must begin the record with a [`Header`] of that size.
    pub fn write(
        &self,
        size: usize,
        preamble: &dyn Preamble<W>,
        mut fill: impl FnMut(&[W]),
    ) -> bool {
        while let Some(head) = self.make_room(size, preamble) {
            if self.try_write(head, size, false, head + ((size as u64) << FLAG_BITS), &mut fill) {
                return true;
            }
        }
        self.ring.dropped.increment();
        false
    }

    /// The same where nothing is in the way, as nearly always. Otherwise it only returns false.
    #[inline(always)]
    pub fn write_quickly(&self, size: usize, mut fill: impl FnMut(&[W])) -> bool {
        let head = self.head();
        head & (WRITING | INTRODUCED) == INTRODUCED
            && size < self.left_in_sub_buffer(head)
            && self.held.iter().fold(0, |any, plot| any | plot.load(Relaxed)) == 0
            && self.try_write(head, size, false, head + ((size as u64) << FLAG_BITS), &mut fill)
    }

    /// Whatever is decided after this holds if the head is then still the same.
    #[inline(always)]
    fn head(&self) -> u64 {
        let head = self.ring.head.get();
        compiler_fence(SeqCst);
        head
    }

    #[inline(always)]
    fn left_in_sub_buffer(&self, head: u64) -> usize {
        self.ring.sub_buffer - (self.ring.index(head >> FLAG_BITS) & (self.ring.sub_buffer - 1))
    }

    /// Fails if a signal handler has written since the head was `head`.
    #[inline(always)]
    fn try_write(
        &self,
        head: u64,
        size: usize,
        is_padding: bool,
        next_head: u64,
        fill: &mut impl FnMut(&[W]),
    ) -> bool {
        let plot = Plot { index: self.ring.index(head >> FLAG_BITS), size, is_padding };
        self.attempt.store(plot.pack(), Relaxed);
        if !self.ring.head.replace(head, head | WRITING) {
            return false;
        }
        // Whoever sees one of these words must also see a head in their sub-buffer.
        W::fence(Release);
        (*fill)(&self.ring.words[plot.index..][..size]);
        let is_written = self.ring.head.replace(head | WRITING, next_head);
        if !is_written {
            self.let_go(plot);
        }
        is_written
    }

    /// Returns a head at which a record fits, with a word to spare for making it void.
    #[cold]
    fn make_room(&self, size: usize, preamble: &dyn Preamble<W>) -> Option<u64> {
        loop {
            let head = self.head();
            if head & WRITING != 0 {
                self.interrupt(head);
                continue;
            }
            let (index, left) = (self.ring.index(head >> FLAG_BITS), self.left_in_sub_buffer(head));
            if left == self.ring.sub_buffer && self.is_full(head) {
                return None;
            }
            let held = self.held.iter().map(|plot| Plot::unpack(plot.load(Relaxed)));
            let ahead = held.filter(|it| it.size > 0 && (index..index + left).contains(&it.index));
            let room = match ahead.min_by_key(|plot| plot.index) {
                Some(plot) if plot.index == index => {
                    self.step_over(head, plot);
                    continue;
                }
                Some(plot) => plot.index - index,
                None => left,
            };
            let is_introduced = head & INTRODUCED != 0;
            let size = if is_introduced { size } else { preamble.size() };
            if size >= room {
                let pad = &mut |words: &[W]| words[0].set(Header::new(Tag::Padding, room).0);
                self.try_write(head, room, true, self.advanced(head, room), pad);
            } else if is_introduced {
                return Some(head);
            } else {
                let next_head = self.advanced(head, size) | INTRODUCED;
                self.try_write(head, size, false, next_head, &mut |words| preamble.fill(words));
            }
        }
    }

    /// Whether the sub-buffer that starts at the head has words that the collector has not read.
    fn is_full(&self, head: u64) -> bool {
        let Ring { words, sub_buffer, mode, tail, .. } = self.ring;
        let end = (head >> FLAG_BITS) + sub_buffer as u64;
        let is_full = mode == Mode::Discard && end.saturating_sub(tail.get()) > words.len() as u64;
        W::fence(Acquire);
        is_full
    }

    fn advanced(&self, head: u64, size: usize) -> u64 {
        let stays = if size < self.left_in_sub_buffer(head) { head & INTRODUCED } else { 0 };
        ((head >> FLAG_BITS) + size as u64) << FLAG_BITS | stays
    }

    /// Makes void the record that is being written at `head`.
    fn interrupt(&self, head: u64) {
        let plot = Plot::unpack(self.attempt.load(Relaxed));
        compiler_fence(SeqCst);
        if self.head() != head {
            return;
        }
        let is_sound = plot.index == self.ring.index(head >> FLAG_BITS)
            && (1..=self.left_in_sub_buffer(head)).contains(&plot.size);
        if is_sound {
            self.hold(plot);
            self.step_over(head, plot);
        } else {
            // A handler jumped out of its write, and the one that it had interrupted went on.
            self.ring.head.replace(head, head & !WRITING);
        }
    }

    /// The plot's own writer may yet replace its first word, but with one of the same size.
    fn step_over(&self, head: u64, plot: Plot) {
        W::fence(Release);
        self.ring.words[plot.index].set(Header::new(Tag::Padding, plot.size).0);
        if !plot.is_padding {
            self.ring.words[plot.index + plot.size].set(Header::new(Tag::Void, 1).0);
        }
        let size = plot.size + usize::from(!plot.is_padding);
        self.ring.head.replace(head, self.advanced(head, size));
    }

    fn hold(&self, plot: Plot) {
        let takes = |place: &AtomicU64| {
            let found = place.compare_exchange(0, plot.pack(), Relaxed, Relaxed);
            found.is_ok() || found == Err(plot.pack())
        };
        if !self.held.iter().any(takes) {
            let place = self.evictions.fetch_add(1, Relaxed) % self.held.len();
            self.held[place].store(plot.pack(), Relaxed);
        }
    }

    #[cold]
    #[inline(never)]
    fn let_go(&self, plot: Plot) {
        for place in &self.held {
            _ = place.compare_exchange(plot.pack(), 0, Relaxed, Relaxed);
        }
    }
}
