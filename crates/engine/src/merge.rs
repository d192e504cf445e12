//! Merges the streams' blocks by time. There is no I/O here: the merge says which block it lacks.
//!
//! The heads of the streams are the leaves of a tournament tree. The winner gives events for as long
//! as they are earlier than all its rivals; then the path from its leaf to the root is replayed,
//! with no branch that depends on the times.

use std::hint::select_unpredictable;

use prefetch_index::prefetch_index;
use tracemill_model::Block;

use crate::{Event, Faults, Item, Scope, Timeline};

/// The time of a lane's head. The lane's index settles ties.
#[derive(Clone, Copy)]
struct Key {
    time: u64,
    lane: usize,
}

const ENDED: Key = Key { time: u64::MAX, lane: usize::MAX };

/// One stream's place in the merge.
struct Lane {
    block: Block,
    next: usize,
    has_more: bool,
}

impl Lane {
    /// `None` if the block is used up and another follows.
    #[inline(always)]
    fn key(&self, index: usize) -> Option<Key> {
        match self.block.stubs.get(self.next) {
            Some(stub) => Some(Key { time: stub.time, lane: index }),
            None => (!self.has_more).then_some(ENDED),
        }
    }
}

pub(crate) struct Merge {
    lanes: Vec<Lane>,
    /// Pair `n` holds the nodes `2n` and `2n + 1`, and node `n` the lesser of them. The second half
    /// of the nodes are the lanes' heads.
    tree: Vec<[Key; 2]>,
    least: Key,
    /// The lanes whose next time is not known. Nothing is merged until there are none.
    starved: Vec<usize>,
}

/// Why the merge cannot go on.
pub(crate) enum Stop {
    Starved(usize),
    Ended,
}

impl Merge {
    pub fn new(streams: usize) -> Self {
        let lane = |_| Lane { block: Block::default(), next: 0, has_more: true };
        Self {
            lanes: (0..streams).map(lane).collect(),
            tree: vec![[ENDED; 2]; streams],
            least: ENDED,
            starved: (0..streams).rev().collect(),
        }
    }

    /// Gives the starved lane its next block, and returns the one that it is done with.
    pub fn supply(&mut self, block: Block, has_more: bool) -> Block {
        let Some(index) = self.starved.pop() else { return block };
        let lane = &mut self.lanes[index];
        (lane.next, lane.has_more) = (0, has_more);
        let used = std::mem::replace(&mut lane.block, block);
        match lane.key(index) {
            Some(key) => self.least = replay(&mut self.tree, index, key),
            None => self.starved.push(index),
        }
        used
    }

    /// Gives items to `take` until it returns false, and then returns `None`, or until it cannot.
    #[inline(always)]
    pub fn drain(&mut self, mut take: impl FnMut(Item<'_>) -> bool) -> Option<Stop> {
        if let Some(lane) = self.starved.last() {
            return Some(Stop::Starved(*lane));
        }
        loop {
            let index = self.least.lane;
            let Some(lane) = self.lanes.get_mut(index) else { return Some(Stop::Ended) };
            let (rival, block) = (earliest_rival(&self.tree, index), &lane.block);
            let mut stubs = &block.stubs[lane.next..];
            let mut goes_on = true;
            while let [stub, rest @ ..] = stubs {
                goes_on = take(match stub.is_gap().then(|| block.gap(stub)).flatten() {
                    Some(gap) => Item::Gap { stream: index, gap },
                    None => Item::Event(Event::new(index, stub, &block.bytes)),
                });
                stubs = rest;
                if !goes_on || rest.first().is_some_and(|next| next.time >= rival) {
                    break;
                }
            }
            // The processor follows a few streams by itself, but not those of 128 CPUs.
            prefetch_index(stubs, 3);
            if let Some(next) = stubs.first() {
                prefetch_index(&block.bytes, next.offset as usize + 16);
                prefetch_index(&block.bytes, next.offset as usize + 80);
            }
            lane.next = block.stubs.len() - stubs.len();
            let Some(key) = lane.key(index) else {
                self.starved.push(index);
                return goes_on.then_some(Stop::Starved(index));
            };
            self.least = replay(&mut self.tree, index, key);
            if !goes_on {
                return None;
            }
        }
    }
}

/// The earliest time among the heads of the other lanes.
#[inline(always)]
fn earliest_rival(tree: &[[Key; 2]], lane: usize) -> u64 {
    let (mut node, mut earliest) = (tree.len() + lane, u64::MAX);
    while node > 1 {
        let time = tree[node / 2][1 - node % 2].time;
        earliest = select_unpredictable(time < earliest, time, earliest);
        node /= 2;
    }
    earliest
}

/// Changes a lane's head, and returns the least of all heads.
#[inline(always)]
fn replay(tree: &mut [[Key; 2]], lane: usize, mut key: Key) -> Key {
    let mut node = tree.len() + lane;
    while node > 1 {
        let pair = &mut tree[node / 2];
        pair[node % 2] = key;
        // An index, as the compiler makes a branch of any other way to choose.
        let [left, right] = pair.map(|key| u128::from(key.time) << 64 | key.lane as u128);
        key = pair[usize::from(right < left)];
        node /= 2;
    }
    key
}

/// Gives a scope's events and gaps to `take` in order, on the caller's thread, while it returns true.
pub fn visit(
    timeline: &Timeline,
    scope: &Scope<'_>,
    mut take: impl FnMut(Item<'_>) -> bool,
) -> Faults {
    let mut scanners: Vec<_> = timeline.scanners(scope).collect();
    let (mut merge, mut block, mut faults) =
        (Merge::new(scanners.len()), Block::default(), Faults::default());
    while let Some(Stop::Starved(lane)) = merge.drain(&mut take) {
        let has_more = scanners[lane].scan(&mut block);
        faults.extend(block.faults.drain(..));
        block = merge.supply(block, has_more);
    }
    faults.with_those_of(timeline)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use tracemill_model::{Stub, TypeId};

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
            let (mut merge, mut merged) = (Merge::new(lanes.len()), Vec::new());
            loop {
                let stop = merge.drain(|item| {
                    let Item::Event(event) = item else { unreachable!() };
                    merged.push((event.time, event.stream));
                    merged.len() % 3 != 0
                });
                match stop {
                    None => {}
                    Some(Stop::Starved(lane)) => _ = merge.supply(blocks[lane].next().unwrap(), blocks[lane].len() > 0),
                    Some(Stop::Ended) => break,
                }
            }
            prop_assert_eq!(merged, expected);
        }
    }
}
