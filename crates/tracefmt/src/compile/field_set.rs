//! Which of an event's fields a value came from.

use crate::format::MAX_FIELDS;

/// A bit for each position in [`crate::Format::fields`].
#[derive(Clone, Copy, Default)]
pub(super) struct FieldSet([u64; MAX_FIELDS / 64]);

impl FieldSet {
    pub fn insert(&mut self, position: usize) {
        if let Some(word) = self.0.get_mut(position / 64) {
            *word |= 1 << (position % 64);
        }
    }

    pub fn add(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word |= other);
    }

    pub fn contains(&self, position: usize) -> bool {
        self.0.get(position / 64).is_some_and(|word| word >> (position % 64) & 1 == 1)
    }
}
