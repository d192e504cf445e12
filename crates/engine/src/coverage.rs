//! The time in which every stream's record is whole at both ends.
//!
//! It comes from headers and gaps, not from first and last events: an idle CPU is covered.

use tracemill_model::{Coverage, Gap, GapCause};

use crate::Timeline;

/// One end of the common time, and the stream that sets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bound {
    pub time: u64,
    pub stream: usize,
    /// If the stream has several.
    pub cpu: Option<u32>,
}

/// An end is `None` if no stream lacks anything there.
#[derive(Clone, Copy, Debug, Default)]
pub struct Common {
    pub begin: Option<Bound>,
    pub end: Option<Bound>,
    /// A stream of which nothing can be read, so that no time is common.
    pub lost: Option<usize>,
}

impl Common {
    /// Reads both ends of each stream.
    pub fn of(timeline: &Timeline) -> Self {
        let mut common = Self::default().with_headers_of(timeline);
        for stream in 0..timeline.streams().len() {
            timeline.leading_gaps(stream, |gap| common.note_gap(stream, gap));
            timeline.read_blocks(stream, u64::MAX, |block| {
                // After a seek, a gap with no beginning need not be the stream's first.
                let trailing = block.gaps.iter().filter(|gap| gap.begin.is_some());
                trailing.for_each(|gap| common.note_gap(stream, gap));
                true
            });
        }
        common
    }

    pub fn with_headers_of(mut self, timeline: &Timeline) -> Self {
        for stream in 0..timeline.streams().len() {
            self.narrow(stream, None, timeline.coverage(stream).unwrap_or_default());
        }
        self
    }

    pub fn note_gap(&mut self, stream: usize, gap: &Gap) {
        match (gap.begin, gap.end) {
            // Such events are missing here and there, not all of them.
            (None, _) if gap.cause == GapCause::Dropped => {}
            _ if gap.cause == GapCause::Throttled => {}
            (None, None) if gap.cause != GapCause::Overwritten => {
                self.lost = self.lost.or(Some(stream))
            }
            (None, begin) => self.narrow(stream, gap.cpu, Coverage { begin, end: None }),
            (end, None) => self.narrow(stream, gap.cpu, Coverage { begin: None, end }),
            _ => {}
        }
    }

    pub fn narrow(&mut self, stream: usize, cpu: Option<u32>, coverage: Coverage) {
        let [begin, end] =
            [coverage.begin, coverage.end].map(|time| time.map(|time| Bound { time, stream, cpu }));
        self.begin = self.begin.max(begin);
        self.end = self.end.into_iter().chain(end).min();
    }

    /// The first time and the last; `None` if the streams have none in common.
    pub fn times(&self) -> Option<(u64, u64)> {
        let times =
            (self.begin.map_or(0, |begin| begin.time), self.end.map_or(u64::MAX, |end| end.time));
        (self.lost.is_none() && times.0 <= times.1).then_some(times)
    }
}

impl Timeline {
    /// The gaps before a stream's first event. The merge may give them only when they end.
    pub fn leading_gaps(&self, stream: usize, mut take: impl FnMut(&Gap)) {
        self.read_blocks(stream, 0, |block| {
            block.gaps.iter().for_each(&mut take);
            block.stubs.iter().all(|stub| stub.is_gap())
        });
    }

    /// Reads all of a stream for its gaps.
    pub fn all_gaps(&self, stream: usize, mut take: impl FnMut(&Gap)) {
        self.read_blocks(stream, 0, |block| {
            block.gaps.iter().for_each(&mut take);
            true
        });
    }
}
