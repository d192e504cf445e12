//! The gaps that a source tells of only when they are over, as perf does.
//!
//! By then, spans that lie across them have been given out. So they are gathered in an earlier pass.

use tracemill_engine::Timeline;
use tracemill_model::Gap;

/// Beyond this, neighbours on one CPU are joined, which puts the time between them in doubt too.
const MOST_GAPS: usize = 1 << 17;

/// Each gap with its stream.
#[derive(Default)]
pub struct LateGaps(pub(super) Vec<(usize, Gap)>);

impl LateGaps {
    /// Reads all of each stream that may have some.
    pub fn read(timeline: &Timeline) -> Self {
        let mut gaps = Self::default();
        for stream in 0..timeline.streams().len() {
            if timeline.source_of(stream).tells_of_gaps_late() {
                timeline.all_gaps(stream, |gap| gaps.add(stream, *gap));
            }
        }
        gaps
    }

    pub(super) fn add(&mut self, stream: usize, gap: Gap) {
        if self.0.len() >= MOST_GAPS {
            self.halve();
        }
        self.0.push((stream, gap));
    }

    fn halve(&mut self) {
        self.0.sort_by_key(|(stream, gap)| (*stream, gap.cpu, gap.begin));
        let mut is_second = true;
        self.0.dedup_by(|(stream, next), (kept_stream, kept)| {
            is_second = !is_second && stream == kept_stream;
            if is_second {
                *kept = Gap {
                    begin: kept.begin.min(next.begin),
                    end: kept.end.zip(next.end).map(|(kept, next)| kept.max(next)),
                    count: kept.count.zip(next.count).map(|(a, b)| a.saturating_add(b)),
                    cpu: kept.cpu.filter(|_| kept.cpu == next.cpu),
                    ..*kept
                };
            }
            is_second
        });
    }
}

#[cfg(test)]
mod tests {
    use tracemill_model::GapCause;

    use super::*;

    #[test]
    fn joined_gaps_still_hold_every_lost_time() {
        let (mut gaps, count) = (LateGaps::default(), 3 * MOST_GAPS as u64);
        for index in 0..count {
            let gap = Gap::new(GapCause::Dropped, Some(10 * index), Some(10 * index + 1));
            gaps.add(0, Gap { count: Some(1), cpu: Some(0), ..gap });
        }
        assert!(gaps.0.len() <= MOST_GAPS);
        let mut next = 0;
        for (_, gap) in gaps.0 {
            assert_eq!(gap.begin, Some(10 * next));
            next += gap.count.unwrap();
            assert_eq!(gap.end, Some(10 * next - 9));
        }
        assert_eq!(next, count);
    }
}
