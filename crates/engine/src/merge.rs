//! Merges the streams' blocks by time. There is no I/O here: the merge says which block it lacks.
//!
//! The heads of the streams are the leaves of a tournament tree. After each event only the path from
//! one leaf to the root is replayed, with no branch that depends on the times.

use tracemill_model::{Block, Stub};

use crate::timeline::Scanner;
use crate::{Event, Faults, Item, Scope, Timeline};

/// A time, and below it the index of its lane, which settles ties.
type Key = u128;
const ENDED: Key = Key::MAX;

/// One stream's place in the merge.
struct Lane {
    stream: usize,
    block: Block,
    next: usize,
    has_more: bool,
}

pub(crate) struct Merge {
    lanes: Vec<Lane>,
    /// Node `n` holds the lesser of `2n` and `2n + 1`; the second half are the lanes' heads.
    tree: Vec<Key>,
    /// The lanes whose next time is not known. Nothing is merged until there are none.
    starved: Vec<usize>,
}

pub(crate) enum Step {
    /// The next stub of this lane is the earliest.
    Next(usize, Stub),
    Starved(usize),
    Ended,
}

impl Merge {
    pub fn new(streams: &[usize]) -> Self {
        let lane = |&stream| Lane { stream, block: Block::default(), next: 0, has_more: true };
        Self {
            lanes: streams.iter().map(lane).collect(),
            tree: vec![ENDED; 2 * streams.len().max(1)],
            starved: (0..streams.len()).rev().collect(),
        }
    }

    /// Gives the starved lane its next block, and returns the one that it is done with.
    pub fn supply(&mut self, block: Block, has_more: bool) -> Block {
        let Some(index) = self.starved.pop() else { return block };
        let lane = &mut self.lanes[index];
        (lane.next, lane.has_more) = (0, has_more);
        let used = std::mem::replace(&mut lane.block, block);
        self.enter(index);
        used
    }

    #[inline(always)]
    fn enter(&mut self, index: usize) {
        let lane = &self.lanes[index];
        let mut key = match lane.block.stubs.get(lane.next) {
            Some(stub) => Key::from(stub.time) << 64 | index as Key,
            None if lane.has_more => return self.starved.push(index),
            None => ENDED,
        };
        let mut node = self.tree.len() / 2 + index;
        while node > 1 {
            self.tree[node] = key;
            key = key.min(self.tree[node ^ 1]);
            node /= 2;
        }
        self.tree[1] = key;
    }

    #[inline(always)]
    pub fn step(&mut self) -> Step {
        if let Some(lane) = self.starved.last() {
            return Step::Starved(*lane);
        }
        let index = self.tree[1] as usize;
        let Some(lane) = self.lanes.get_mut(index) else { return Step::Ended };
        let stub = lane.block.stubs[lane.next];
        lane.next += 1;
        self.enter(index);
        Step::Next(index, stub)
    }

    /// What a stub of the last step stands for.
    #[inline(always)]
    pub fn item(&self, lane: usize, stub: &Stub) -> Item<'_> {
        let Lane { stream, block, .. } = &self.lanes[lane];
        match stub.is_gap().then(|| block.gap(stub)).flatten() {
            Some(gap) => Item::Gap { stream: *stream, gap },
            None => Item::Event(Event::new(*stream, stub, &block.bytes)),
        }
    }
}

/// A scope's events and gaps in order, read on the caller's thread as they are asked for.
pub struct Events<'a> {
    merge: Merge,
    scanners: Vec<Scanner<'a>>,
    spare: Block,
    faults: Faults,
}

impl<'a> Events<'a> {
    pub fn new(timeline: &'a Timeline, scope: &Scope<'a>) -> Self {
        let scanners = timeline.scanners(scope).collect();
        Self {
            merge: Merge::new(&scope.streams),
            scanners,
            spare: Block::default(),
            faults: Faults::default(),
        }
    }

    pub fn finish(self, timeline: &Timeline) -> Faults {
        self.faults.with_those_of(timeline)
    }

    pub fn next_item(&mut self) -> Option<Item<'_>> {
        loop {
            match self.merge.step() {
                Step::Next(lane, stub) => return Some(self.merge.item(lane, &stub)),
                Step::Ended => return None,
                Step::Starved(lane) => {
                    let has_more = self.scanners[lane].scan(&mut self.spare);
                    self.faults.extend(self.spare.faults.drain(..));
                    self.spare = self.merge.supply(std::mem::take(&mut self.spare), has_more);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use tracemill_model::TypeId;

    use super::*;

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(500))]

        #[test]
        fn equals_a_stable_sort(lanes in vec(vec(vec(0..3u64, 0..4), 1..4), 0..9), start in prop_oneof![Just(0), Just(u64::MAX - 20)]) {
            let (mut expected, mut blocks) = (Vec::new(), Vec::new());
            for (lane, deltas) in lanes.iter().enumerate() {
                let mut time = start;
                let mut stub = |delta: &u64| {
                    time = time.saturating_add(delta * 2);
                    expected.push((time, lane));
                    Stub { time, offset: 0, len: 0, type_id: TypeId(0), tid: 0 }
                };
                let block = |deltas: &Vec<u64>| Block { stubs: deltas.iter().map(&mut stub).collect(), ..Block::default() };
                blocks.push(deltas.iter().map(block).collect::<Vec<_>>().into_iter());
            }
            expected.sort();
            let (mut merge, mut merged) = (Merge::new(&(0..lanes.len()).collect::<Vec<_>>()), Vec::new());
            loop {
                match merge.step() {
                    Step::Next(lane, stub) => merged.push((stub.time, lane)),
                    Step::Starved(lane) => _ = merge.supply(blocks[lane].next().unwrap(), blocks[lane].len() > 0),
                    Step::Ended => break,
                }
            }
            prop_assert_eq!(merged, expected);
        }
    }
}
