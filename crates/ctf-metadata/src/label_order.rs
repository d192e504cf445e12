//! The order in which babeltrace 2.1 lists the labels that share a value. It keeps them in a
//! `std::unordered_map`, so this is the order of that table in libstdc++, on a 64-bit
//! little-endian machine.

use std::cmp::Reverse;

use crate::Mapping;

/// The sizes through which the table grows. It does so when it has as many keys as buckets.
const BUCKET_COUNTS: [usize; 15] =
    [13, 29, 59, 127, 257, 541, 1109, 2357, 5087, 10273, 20753, 42043, 85229, 172_933, 351_061];

/// The labels pass through so many `tables`: one from TSDL, and two from JSON. If no value has two
/// labels, their order does not show, and they stay as they are declared.
pub fn arrange(mappings: Vec<Mapping>, tables: usize) -> Vec<Mapping> {
    let mut ranges: Vec<_> = mappings.iter().flat_map(|mapping| &mapping.ranges).collect();
    ranges.sort_unstable_by_key(|range| range.start());
    if ranges.array_windows().all(|[range, next]| range.end() < next.start()) {
        return mappings;
    }
    (0..tables).fold(mappings, |mappings, _| in_table_order(mappings))
}

/// A key goes before the others of its bucket, and a new bucket before all others. To grow, the table
/// inserts all that it has again, in its order.
fn in_table_order(mappings: Vec<Mapping>) -> Vec<Mapping> {
    let mut waiting = mappings.into_iter();
    let mut table = Vec::new();
    for buckets in BUCKET_COUNTS {
        table.extend(waiting.by_ref().take(buckets - table.len()));
        let mut first_in_bucket = vec![None; buckets];
        let mut placed: Vec<_> = (table.into_iter().enumerate())
            .map(|(index, mapping): (_, Mapping)| {
                let bucket = usize::try_from(hash(&mapping.label) % buckets as u64).unwrap_or(0);
                ((*first_in_bucket[bucket].get_or_insert(index), index), mapping)
            })
            .collect();
        placed.sort_unstable_by_key(|&(place, _)| Reverse(place));
        table = placed.into_iter().map(|(_, mapping)| mapping).collect();
        if waiting.len() == 0 {
            break;
        }
    }
    table.extend(waiting);
    table
}

/// MurmurHash64A, with the seed of `std::hash`.
fn hash(label: &str) -> u64 {
    const SEED: u64 = 0xc70f_6907;
    const FACTOR: u64 = 0xc6a4_a793_5bd1_e995;
    let fold = |value: u64| value ^ (value >> 47);
    let (words, tail) = label.as_bytes().as_chunks();
    let mut hash = SEED ^ (label.len() as u64).wrapping_mul(FACTOR);
    for &word in words {
        let mixed = fold(u64::from_le_bytes(word).wrapping_mul(FACTOR)).wrapping_mul(FACTOR);
        hash = (hash ^ mixed).wrapping_mul(FACTOR);
    }
    if !tail.is_empty() {
        let word = tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        hash = (hash ^ word).wrapping_mul(FACTOR);
    }
    fold(fold(hash).wrapping_mul(FACTOR))
}
