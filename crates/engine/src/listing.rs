//! The sequencer of `print`: the selected events, each with its task's name.

use tracemill_model::Role;

use crate::calls::LeafFinder;
use crate::{Common, Item, Leaf, Queue, Selector, Sequencer, Sieve, Sifted, TaskName};

#[derive(Clone, Copy, Debug, Default)]
pub struct Listed {
    pub comm: TaskName,
    /// For the entry of a call whose exit is not listed, because this line stands for both.
    pub leaf: Option<Leaf>,
}

pub struct Listing<'a> {
    sieve: Sieve<'a>,
    leaves: Option<LeafFinder>,
    /// As far as the gaps that were met tell.
    pub common: Common,
    /// Of the first event that was listed, and of the last.
    pub times: Option<(u64, u64)>,
}

impl<'a> Listing<'a> {
    pub fn new(selector: &'a Selector<'a>) -> Self {
        Self {
            sieve: Sieve::new(selector),
            leaves: selector.pairs_calls.then(|| LeafFinder::new(selector.timeline)),
            common: Common::default(),
            times: None,
        }
    }
}

impl Sequencer for Listing<'_> {
    type Note = Listed;

    #[inline(always)]
    fn take(&mut self, item: Item<'_>, queue: &mut Queue<Listed>) {
        let mut event = match item {
            Item::Event(event) => event,
            Item::Gap { stream, gap } => {
                self.leaves.iter_mut().for_each(|leaves| leaves.gap(stream, gap));
                self.common.note_gap(stream, gap);
                if self.sieve.admit_gap(stream, gap) {
                    queue.push_gap(stream, *gap, Listed::default());
                }
                return;
            }
        };
        let to = self.sieve.selector.to;
        let Sifted { comm, is_selected, role } = self.sieve.sift(&mut event);
        if is_selected {
            self.times.get_or_insert((event.time, 0)).1 = event.time;
        }
        let listed = || Listed { comm: *comm, leaf: None };
        let is_part_of_leaf = match (role, &mut self.leaves) {
            (Role::CallEntry(call), Some(leaves)) => {
                return leaves.entry(event, call, is_selected.then(listed), queue);
            }
            // What lies past the range is read only as far as a block happens to go.
            (Role::CallExit(call), Some(leaves)) if event.time <= to => {
                leaves.exit(event, call, queue).is_some()
            }
            _ => false,
        };
        if is_selected && !is_part_of_leaf {
            queue.push(event, listed());
        }
    }
}
