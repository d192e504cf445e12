//! Fields that hold other fields, and integers that come with a way to show them.

use std::ops::RangeInclusive;

use crate::{Extent, Field, FieldKind, IntField};

/// Elements of any kind, whose fixed parts lie side by side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct List {
    pub extent: Extent,
    /// The size of one element's fixed part; not zero.
    pub stride: u32,
    pub element: FieldKind,
}

impl List {
    /// For each element, the payload to read [`List::element`] from.
    #[inline(always)]
    pub fn elements<'a>(&self, payload: &'a [u8]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let range = self.extent.read(payload).map_or(0..0, |bytes| {
            let start = bytes.as_ptr().addr() - payload.as_ptr().addr();
            start..start + bytes.len()
        });
        range.step_by(self.stride.max(1) as usize).map(move |start| &payload[start..])
    }
}

/// One of several fields, or for an optional field one or none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// Holds an index into `options`.
    pub index: IntField,
    /// A name may be empty.
    pub options: Vec<Field>,
    pub is_optional: bool,
}

impl Choice {
    #[inline(always)]
    pub fn chosen(&self, payload: &[u8]) -> Option<&Field> {
        self.options.get(usize::try_from(self.index.read(payload)?).ok()?)
    }
}

/// How the producer wants an integer shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IntStyle {
    /// 2, 8, 10 or 16.
    pub base: u8,
    /// As it was recorded: from 1 to 64.
    pub bits: u8,
    /// The labels' ranges are of bit indexes, not of values.
    pub is_bit_map: bool,
    pub labels: Vec<Label>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub text: String,
    pub ranges: Vec<RangeInclusive<i128>>,
}

impl IntStyle {
    /// The indexes of the labels that a value has.
    #[inline]
    pub fn labels_of(&self, value: i128) -> impl Iterator<Item = usize> {
        let matches = move |range: &RangeInclusive<i128>| {
            if !self.is_bit_map {
                return range.contains(&value);
            }
            let [low, high] = [*range.start(), range.end().saturating_add(1)]
                .map(|bit| 1i128 << bit.clamp(0, 64));
            high > low && value & (high - low) != 0
        };
        (0..self.labels.len()).filter(move |index| self.labels[*index].ranges.iter().any(matches))
    }
}
