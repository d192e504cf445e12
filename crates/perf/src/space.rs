//! What is mapped where, in a process or in the kernel.

use std::collections::BTreeMap;
use std::sync::Arc;

use tracemill_symbols::BinaryId;

/// Of layers, each of which a look-up may have to search.
const DEEPEST: u8 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mapping {
    pub start: u64,
    pub end: u64,
    /// Is added to an address to give its place in the binary.
    pub shift: u64,
    pub binary: BinaryId,
    pub is_executable: bool,
}

impl Mapping {
    #[inline(always)]
    pub fn contains(&self, address: u64) -> bool {
        (self.start..self.end).contains(&address)
    }
}

/// The kernel does not record unmapping, so a mapping lasts until another takes its place.
#[derive(Clone, Debug, Default)]
pub(crate) struct Space {
    own: BTreeMap<u64, Mapping>,
    /// What lies under those, and is shared with other processes.
    base: Option<Arc<Self>>,
    depth: u8,
}

impl Space {
    /// For one of the processes that share it, to change.
    pub fn unshared(space: &mut Arc<Self>) -> &mut Self {
        if Arc::get_mut(space).is_none() && space.depth < DEEPEST {
            *space = Arc::new(Self {
                own: BTreeMap::new(),
                depth: space.depth + 1,
                base: Some(space.clone()),
            });
        } else if Arc::get_mut(space).is_none() {
            _ = Self::flatten(space);
        }
        Arc::make_mut(space)
    }

    /// Returns all its mappings, in order.
    pub fn flatten(space: &mut Arc<Self>) -> impl Iterator<Item = &Mapping> {
        if space.base.is_some() {
            let layers: Vec<_> =
                std::iter::successors(Some(&**space), |layer| layer.base.as_deref()).collect();
            let mut flat = Self::default();
            layers
                .iter()
                .rev()
                .flat_map(|layer| layer.own.values())
                .for_each(|mapping| flat.insert(*mapping));
            *space = Arc::new(flat);
        }
        space.own.values()
    }

    pub fn insert(&mut self, new: Mapping) {
        if new.start >= new.end {
            return;
        }
        while let Some((_, &old)) =
            self.own.range(..new.end).next_back().filter(|(_, old)| old.end > new.start)
        {
            self.own.remove(&old.start);
            let parts = [Mapping { end: new.start, ..old }, Mapping { start: new.end, ..old }];
            self.own.extend(
                parts
                    .into_iter()
                    .filter(|part| part.start < part.end)
                    .map(|part| (part.start, part)),
            );
        }
        self.own.insert(new.start, new);
    }

    pub fn remove(&mut self, start: u64) {
        self.own.remove(&start);
    }

    /// As much of the mapping as no later one covers.
    pub fn find(&self, address: u64) -> Option<Mapping> {
        let below = self.own.range(..=address).next_back().map(|(_, mapping)| *mapping);
        if below.is_some_and(|mapping| address < mapping.end) {
            return below;
        }
        let under = self.base.as_ref()?.find(address)?;
        let above = self.own.range(address..).next().map_or(u64::MAX, |(start, _)| *start);
        Some(Mapping {
            start: under.start.max(below.map_or(0, |below| below.end)),
            end: under.end.min(above),
            ..under
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(500))]

        #[test]
        fn an_address_is_in_the_last_mapping_that_covered_it(ranges in prop::collection::vec((0..40u64, 0..20u64), 0..16)) {
            let mapping = |(number, (start, len)): (u32, &(u64, u64))| {
                Mapping { start: *start, end: start + len, shift: 7 * u64::from(number), binary: BinaryId(number), is_executable: true }
            };
            let (mut space, mappings): (_, Vec<_>) = (Arc::default(), (0..).zip(&ranges).map(mapping).collect());
            let mut children = Vec::new();
            for mapping in &mappings {
                children.extend((mapping.end % 4 != 0).then(|| Arc::clone(&space)));
                Space::unshared(&mut space).insert(*mapping);
            }
            let flat: Vec<_> = Space::flatten(&mut space.clone()).copied().collect();
            for address in 0..64 {
                prop_assert_eq!(space.find(address), flat.iter().find(|mapping| mapping.contains(address)).copied());
                let expected = mappings.iter().rfind(|mapping| mapping.contains(address));
                prop_assert_eq!(space.find(address).map(|found| (found.binary, found.shift)), expected.map(|last| (last.binary, last.shift)));
            }
        }
    }
}
