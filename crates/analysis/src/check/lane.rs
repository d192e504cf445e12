//! What is known of one stream, or of one CPU in a stream that has several.

use tracemill_engine::Common;
use tracemill_model::{Account, Gap, GapCause};

use super::holes::Holes;

/// Losses that are closer than this are taken to come of one backlog: a second.
const BURST_PAUSE: u64 = 1_000_000_000;

#[derive(Clone, Debug, Default)]
pub struct Lane {
    pub stream: usize,
    pub cpu: Option<u32>,
    /// Those that are selected.
    pub events: u64,
    pub loss: Loss,
    pub steps: Steps,
    /// The ends at which its record lacks something.
    pub window: Common,
    /// Of the events in the selected time, whether they are selected or not.
    pub(super) seen: u64,
    pub(super) payload_bytes: u64,
    pub(super) first: u64,
    pub(super) last: u64,
    /// What the pages or packets say that the buffer had no room for.
    pub(super) overflow: Loss,
    pub(super) worst_burst: Loss,
    /// It has gaps of other causes than an overflow.
    pub(super) lacks_pages: bool,
    pub(super) holes: Holes,
    /// The time within gaps that have no events in them.
    pub(super) dark: u64,
    last_dark: (u64, u64),
    /// Its events may be missing anywhere.
    has_untimed_gap: bool,
    previous: u64,
    /// An event from this time on is the latest so far, but not the first, and lies in no gap.
    usual_from: u64,
    burst: Loss,
    burst_end: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Loss {
    pub gaps: u64,
    /// The sum of the counts that are known.
    pub events: u64,
    pub packets: u64,
    /// How many gaps' events are not among `events`.
    pub uncounted: u64,
}

impl Loss {
    pub(crate) fn of(gap: &Gap) -> Self {
        Self {
            gaps: 1,
            events: gap.count.unwrap_or(0),
            packets: gap.packets.unwrap_or(0),
            uncounted: gap.count.is_none().into(),
        }
    }

    fn combine(self, other: Self, both: fn(u64, u64) -> u64) -> Self {
        Self {
            gaps: both(self.gaps, other.gaps),
            events: both(self.events, other.events),
            packets: both(self.packets, other.packets),
            uncounted: both(self.uncounted, other.uncounted),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    /// Learns how many events some of its gaps with no count held together.
    pub(super) fn count(&mut self, gaps: u64, events: u64) {
        self.uncounted = self.uncounted.saturating_sub(gaps);
        self.events = self.events.saturating_add(events);
    }
}

/// The places where an event is earlier than the one before it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Steps {
    pub count: u64,
    /// The time before the largest, and the time after it.
    pub largest: (u64, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Whole,
    Partial,
    Absent,
}

impl Lane {
    pub(super) fn new(stream: usize, cpu: Option<u32>) -> Self {
        Self { stream, cpu, first: u64::MAX, usual_from: u64::MAX, ..Self::default() }
    }

    /// Of the first event and the last.
    pub fn times(&self) -> Option<(u64, u64)> {
        (self.seen > 0).then_some((self.first, self.last))
    }

    /// The times within which it has gaps, in no order. Of very many, close ones are joined.
    pub fn holes(&self) -> impl Iterator<Item = (u64, u64)> {
        self.holes.iter().chain(self.has_untimed_gap.then_some((0, u64::MAX)))
    }

    /// What its record has of the time from `first` to `last`.
    pub fn presence(&self, first: u64, last: u64) -> Presence {
        let has_events = self.first <= last && self.last >= first;
        match self.window.times().filter(|(begin, end)| *begin <= last && *end >= first) {
            None if !has_events => Presence::Absent,
            _ if self.has_untimed_gap || self.holes.touch(first, last) => Presence::Partial,
            Some((begin, end)) if begin <= first && end >= last => Presence::Whole,
            _ => Presence::Partial,
        }
    }

    #[inline(always)]
    pub(super) fn event(&mut self, time: u64, payload_len: usize) {
        if time < self.usual_from {
            self.early_event(time);
        } else {
            (self.last, self.previous, self.usual_from) = (time, time, time);
        }
        self.seen += 1;
        self.payload_bytes += payload_len as u64;
    }

    #[cold]
    fn early_event(&mut self, time: u64) {
        if time < self.previous {
            self.steps.count += 1;
            if self.previous - time > self.steps.largest.0 - self.steps.largest.1 {
                self.steps.largest = (self.previous, time);
            }
        } else if self.last_dark.0 < time && time < self.last_dark.1 {
            // Only some events of that time are missing, as when a CTF packet counts its losses.
            let (begin, end) = std::mem::take(&mut self.last_dark);
            self.dark -= end - begin;
        }
        (self.first, self.last, self.previous) = (self.first.min(time), self.last.max(time), time);
        self.usual_from = self.last.max(self.last_dark.1);
    }

    pub(super) fn credit(&mut self, Account { events, first, last }: Account) {
        (self.events, self.seen, self.first, self.last) = (events, events, first, last);
    }

    /// `times` are the first that is selected, and the last.
    pub(super) fn gap(&mut self, gap: &Gap, (from, to): (u64, u64)) {
        let loss = Loss::of(gap);
        self.loss = self.loss.plus(loss);
        self.window.note_gap(self.stream, gap);
        let is_timed = gap.begin.or(gap.end).is_some();
        self.has_untimed_gap |= !is_timed;
        let is_scattered = matches!(gap.cause, GapCause::Dropped | GapCause::Throttled);
        if gap.begin.and(gap.end).is_some() || is_timed && is_scattered {
            self.holes.add(gap.begin.unwrap_or(0), gap.end.unwrap_or(u64::MAX));
        }
        if let Some((begin, end)) = gap.begin.zip(gap.end) {
            let (begin, end) = (begin.max(from).max(self.last).max(self.last_dark.1), end.min(to));
            if begin < end {
                (self.last_dark, self.usual_from) = ((begin, end), self.usual_from.max(end));
                self.dark = self.dark.saturating_add(end - begin);
            }
        }
        if is_overflow(gap.cause) {
            if is_timed {
                self.overflow = self.overflow.plus(loss);
            }
            if gap.begin.is_some_and(|begin| begin.saturating_sub(self.burst_end) > BURST_PAUSE) {
                self.burst = Loss::default();
            }
            self.burst_end = self.burst_end.max(gap.end.unwrap_or(0));
            self.burst = self.burst.plus(loss);
            self.worst_burst = self.worst_burst.combine(self.burst, u64::max);
        } else {
            self.lacks_pages = true;
        }
    }

    /// What a stream lacks on no CPU in particular, it may lack on this one.
    pub(super) fn inherit(&mut self, stream: &Self) {
        self.window = overlap(self.window, &stream.window);
        self.holes.add_all(&stream.holes);
    }
}

/// Whether a larger buffer would have helped.
pub fn is_overflow(cause: GapCause) -> bool {
    matches!(cause, GapCause::Dropped | GapCause::Overwritten)
}

pub(super) fn overlap(one: Common, other: &Common) -> Common {
    Common {
        begin: one.begin.max(other.begin),
        end: one.end.into_iter().chain(other.end).min(),
        lost: one.lost.or(other.lost),
    }
}
