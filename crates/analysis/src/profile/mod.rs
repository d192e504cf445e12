//! Where time or events are spent, as trees of callers: from recorded stacks, or from nested spans.

mod callers;
mod nested;
mod stacks;
mod tree;

pub use callers::{Callers, write_function};
use tracemill_engine::Faults;
use tracemill_model::TimeUnit;
use tree::{NodeId, Tree};
pub use tree::{Origin, Visit};

use crate::check::Loss;

/// Those of one pass over a timeline.
pub struct Profiles {
    /// Each has some weight. The one to show, if only one can be, is first.
    pub all: Vec<Profile>,
    /// The selected gaps.
    pub loss: Loss,
    pub faults: Faults,
    tree: Tree,
}

/// Stacks whose weights add up: those of one event, or of one kind of span.
pub struct Profile {
    pub name: String,
    pub weight: Weight,
    /// Of samples or spans.
    pub count: u64,
    /// Spans that are unpaired, or whose own time is not known.
    pub left_out: u64,
    root: NodeId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    /// Each stack counts once.
    Stacks,
    /// Each sample counts for the events or nanoseconds since the one before.
    Periods,
    SelfTime(TimeUnit),
}

impl Profiles {
    fn new(mut all: Vec<Profile>, mut tree: Tree, loss: Loss, faults: Faults) -> Self {
        tree.seal();
        all.retain(|profile| tree.total(profile.root) > 0);
        Self { all, loss, faults, tree }
    }

    pub fn total(&self, profile: &Profile) -> u64 {
        self.tree.total(profile.root)
    }

    /// Each frame before its callees, which are in order of their names. Tasks are the outermost.
    /// Only the `most` heaviest frames are given, and the others count for their callers.
    pub fn frames(&self, profile: &Profile, most: usize) -> impl Iterator<Item = Visit<'_>> {
        self.tree.walk(profile.root, most)
    }
}

impl Profile {
    fn new(name: String, weight: Weight, tree: &mut Tree) -> Self {
        Self { name, weight, count: 0, left_out: 0, root: tree.add_root() }
    }
}
