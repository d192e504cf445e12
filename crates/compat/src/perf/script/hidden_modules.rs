//! What perf makes of a kernel that has hidden its addresses from the recorder.
//!
//! The kernel and all modules then start at 0, and both the kernel and the last module cover every
//! address. perf names the one that its binary search meets first.

use tracemill_perf::PerfData;
use tracemill_perf::record::{self, Mmap, misc};
use tracemill_symbols::{BinaryId, Kind, Origin};

/// The module that perf names in place of the kernel.
pub(super) fn module_for_kernel(trace: &PerfData) -> Option<BinaryId> {
    let (mut feed, mut count, mut last) = (trace.feed(0)?, 0, None);
    'records: while let Some(Ok(run)) = feed.next_run() {
        for (_, record) in run.records() {
            match (record.kind, record.misc & misc::MODE) {
                (record::SAMPLE, _) => break 'records,
                (record::MMAP | record::MMAP2, misc::KERNEL) => {
                    let mmap = Mmap::parse(&record).filter(|mmap| mmap.start == 0)?;
                    count += 1;
                    last = (mmap.len == u64::MAX).then(|| Box::from(mmap.path));
                }
                _ => {}
            }
        }
    }
    let path = last.filter(|_| count > 1 && meets_last_first(count))?;
    Some(trace.binaries().intern(Origin { path, build_id: None, kind: Kind::Module { start: 0 } }))
}

/// Of `count` sorted mappings, where the last two match.
fn meets_last_first(count: usize) -> bool {
    let mut middle = count / 2;
    while middle + 2 < count {
        middle = usize::midpoint(middle + 1, count);
    }
    middle + 1 == count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_decides() {
        assert_eq!(
            [2, 3, 4, 5, 6, 7].map(meets_last_first),
            [true, false, false, true, true, false]
        );
    }
}
