//! Which mappings and binaries a recording's samples refer to.

use rustc_hash::FxHashSet;
use tracemill_model::ByteOrder;
use tracemill_symbols::BinaryId;

use crate::payload::MAPPING_SIZE;
use crate::{Bytes, Location, PerfData, Sample, Slot, Subject};

#[derive(Default)]
pub(super) struct Hits {
    binaries: FxHashSet<BinaryId>,
    /// A mapping is known by its binary and by how far that is moved, which a child inherits.
    mappings: FxHashSet<(BinaryId, u64)>,
    /// Those that an unwinder may need any part of.
    unwound: FxHashSet<BinaryId>,
    /// Then only a decoder could tell what was not hit.
    has_hardware_trace: bool,
}

impl Hits {
    /// Reads the whole recording, and tells `progress` how many more of its bytes that has taken.
    pub fn find(trace: &PerfData, progress: &dyn Fn(u64)) -> Self {
        let mut hits = Self::default();
        trace.for_each_event(progress, &mut drop, |stub, sample| {
            if let Subject::Samples(_) = trace.subject(stub.type_id) {
                hits.add(sample);
            }
        });
        hits.has_hardware_trace = trace.tally().is_some_and(|it| it.hardware_trace_bytes > 0);
        hits.binaries.extend(hits.mappings.iter().map(|(binary, _)| binary).chain(&hits.unwound));
        hits
    }

    fn add(&mut self, sample: Sample<'_>) {
        let branches = sample.branches().flat_map(|branch| [branch.from, branch.to]);
        let own = [sample.ip()].into_iter().chain(sample.address());
        self.mappings.extend(own.chain(sample.frames()).chain(branches).filter_map(mapping_of));
        for mapping in sample.list(Slot::Mappings).rest.as_chunks::<MAPPING_SIZE>().0 {
            self.unwound.extend(Bytes::new(&mapping[24..], ByteOrder::Little).u32().map(BinaryId));
        }
    }

    pub fn has_binary(&self, binary: BinaryId) -> bool {
        self.has_hardware_trace || self.binaries.contains(&binary)
    }

    /// Whether the mapping that `location` is in was hit.
    pub fn has_mapping(&self, location: Location) -> bool {
        let is_hit = |key: (_, _)| self.unwound.contains(&key.0) || self.mappings.contains(&key);
        self.has_hardware_trace || mapping_of(location).is_some_and(is_hit)
    }
}

fn mapping_of(location: Location) -> Option<(BinaryId, u64)> {
    Some((location.binary?, location.place.wrapping_sub(location.address)))
}
