//! What was wrong with the files that were read.

use std::collections::BTreeSet;

use tracemill_model::Fault;

use crate::Timeline;

const MOST_FAULTS: usize = 100;

#[derive(Debug, Default)]
pub struct Faults {
    /// The first in the files, without repeats.
    pub first: BTreeSet<Fault>,
    pub omitted: u64,
}

impl Faults {
    pub fn extend(&mut self, faults: impl IntoIterator<Item = Fault>) {
        for fault in faults {
            self.first.insert(fault);
            if self.first.len() > MOST_FAULTS {
                self.first.pop_last();
                self.omitted += 1;
            }
        }
    }

    /// Adds the faults that lie outside the streams.
    pub fn with_those_of(mut self, timeline: &Timeline) -> Self {
        self.extend(timeline.sources().iter().flat_map(|source| source.faults()));
        self
    }
}
