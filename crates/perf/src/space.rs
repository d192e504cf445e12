//! What is mapped where, in a process or in the kernel.

use std::collections::BTreeMap;

use tracemill_symbols::BinaryId;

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
pub(crate) struct Space(BTreeMap<u64, Mapping>);

impl Space {
    pub fn insert(&mut self, new: Mapping) {
        if new.start >= new.end {
            return;
        }
        while let Some((_, &old)) =
            self.0.range(..new.end).next_back().filter(|(_, old)| old.end > new.start)
        {
            self.0.remove(&old.start);
            let parts = [Mapping { end: new.start, ..old }, Mapping { start: new.end, ..old }];
            self.0.extend(
                parts
                    .into_iter()
                    .filter(|part| part.start < part.end)
                    .map(|part| (part.start, part)),
            );
        }
        self.0.insert(new.start, new);
    }

    pub fn remove(&mut self, start: u64) {
        self.0.remove(&start);
    }

    #[inline]
    pub fn find(&self, address: u64) -> Option<Mapping> {
        self.0
            .range(..=address)
            .next_back()
            .map(|(_, mapping)| *mapping)
            .filter(|mapping| address < mapping.end)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Mapping> {
        self.0.values()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(500))]

        #[test]
        fn an_address_is_in_the_last_mapping_that_covered_it(ranges in prop::collection::vec((0..40u64, 0..20u64), 0..12)) {
            let mapping = |(number, (start, len)): (u32, &(u64, u64))| {
                Mapping { start: *start, end: start + len, shift: 7 * u64::from(number), binary: BinaryId(number), is_executable: true }
            };
            let (mut space, mappings): (_, Vec<_>) = (Space::default(), (0..).zip(&ranges).map(mapping).collect());
            mappings.iter().for_each(|mapping| space.insert(*mapping));
            for address in 0..64 {
                let expected = mappings.iter().rfind(|mapping| mapping.contains(address));
                prop_assert_eq!(space.find(address).map(|found| (found.binary, found.shift)), expected.map(|last| (last.binary, last.shift)));
            }
        }
    }
}
