//! A short way through the samples that large recordings are made of.
//!
//! Such a sample is little-endian, and has an address, a task and a time. Other numbers, a call chain and
//! raw data may follow. Its numbers are at fixed offsets, which one check of the length covers.

use std::num::NonZeroU8;

use tracemill_model::ByteOrder;

use crate::record::{self, HEADER_SIZE};
use crate::sample_bit::{CALLCHAIN, CPU, ID, IDENTIFIER, IP, PERIOD, RAW, TID, TIME};
use crate::{Attr, Attrs, Bytes, SampleId, StoredSample};

/// This many bytes must follow the start of a record: any `u8` then is the offset of a number.
pub(crate) const REACH: usize = 256 + 8;
/// The kernel counts ids up, so those of one recording are close together.
const MOST_IDS: u64 = 1 << 20;

/// Offsets from the start of the record.
#[derive(Clone, Copy)]
struct Shape {
    ip: u8,
    cpu: Option<NonZeroU8>,
    period: Option<NonZeroU8>,
    end: u8,
    has_chain: bool,
    has_raw: bool,
    fixed_period: u64,
}

impl Shape {
    fn of(attr: &Attr) -> Option<Self> {
        const NEEDED: u64 = IP | TID | TIME;
        const BEFORE_CPU: u64 = IDENTIFIER | NEEDED | ID;
        const NUMBERS: u64 = BEFORE_CPU | CPU | PERIOD;
        let after = |bits: u64| u8::try_from(8 + 8 * (attr.sample_type & bits).count_ones()).ok();
        let place = |bit, before| NonZeroU8::new(after(before)?).filter(|_| attr.has(bit));
        // The raw data of a software event may stand for the sample's other parts.
        let is_simple = attr.sample_type & !(NUMBERS | CALLCHAIN | RAW) == 0
            && attr.sample_type & NEEDED == NEEDED
            && !(attr.kind == Attr::SOFTWARE && attr.has(RAW));
        is_simple.then_some(Self {
            ip: after(IDENTIFIER)?,
            cpu: place(CPU, BEFORE_CPU),
            period: place(PERIOD, BEFORE_CPU | CPU),
            end: after(NUMBERS)?,
            has_chain: attr.has(CALLCHAIN),
            has_raw: attr.has(RAW),
            fixed_period: attr.sample_period,
        })
    }
}

#[derive(Default)]
pub(crate) struct SimpleSamples {
    /// For each attribute.
    shapes: Vec<Option<Shape>>,
    id_offset: Option<u8>,
    first_id: u64,
    /// The attribute of each id from the first on. Empty if there is only one.
    indexes: Vec<Option<u16>>,
}

pub(crate) struct SimpleSample<'a> {
    pub attr_index: usize,
    pub sample: StoredSample<'a>,
    /// The raw data, and whatever follows it in memory.
    pub raw_onwards: &'a [u8],
}

impl SimpleSamples {
    pub fn new(attrs: &Attrs, order: ByteOrder) -> Self {
        let ids = || attrs.iter().flat_map(|attr| attr.ids.iter().copied());
        let id_offset = attrs.id_offset().and_then(|offset| u8::try_from(offset).ok());
        let (first_id, last_id) = (ids().min().unwrap_or(0), ids().max().unwrap_or(0));
        let needs_ids = attrs.len() > 1;
        if order == ByteOrder::Big
            || needs_ids && (id_offset.is_none() || last_id - first_id >= MOST_IDS)
        {
            return Self::default();
        }
        let index = |id| u16::try_from(attrs.index_of_id(id)?).ok();
        Self {
            shapes: attrs.iter().map(Shape::of).collect(),
            id_offset,
            first_id,
            indexes: (first_id..=last_id).take_while(|_| needs_ids).map(index).collect(),
        }
    }

    /// `None` for a record that is not such a sample, or is not sound.
    #[inline(always)]
    pub fn parse<'a>(&self, onwards: &'a [u8]) -> Option<SimpleSample<'a>> {
        let near: &[u8; REACH] = onwards.first_chunk()?;
        let word = |offset: u8| {
            near[offset.into()..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
        };
        let halves = |word: u64| [word, word >> 32].map(low_half);
        let (kind, misc, size) = record::header(&near[..HEADER_SIZE], ByteOrder::Little)?;
        if kind != record::SAMPLE {
            return None;
        }
        let id = self.id_offset.map_or(0, word);
        let attr_index = match &self.indexes[..] {
            [] => 0,
            indexes => {
                (*indexes.get(usize::try_from(id.wrapping_sub(self.first_id)).ok()?)?)?.into()
            }
        };
        let shape = self.shapes.get(attr_index)?.as_ref()?;
        let mut rest = Bytes::new(onwards.get(shape.end.into()..)?, ByteOrder::Little);
        let depth = if shape.has_chain { rest.u64()? } else { 0 };
        let callchain = rest.words(depth)?;
        let raw_size = if shape.has_raw { rest.u32()? } else { 0 };
        let (raw_onwards, raw) = (rest.rest, rest.take(raw_size.into())?);
        let [pid, tid] = halves(word(shape.ip.wrapping_add(8)));
        let id = SampleId {
            pid,
            tid,
            cpu: shape.cpu.map_or(-1, |offset| halves(word(offset.get()))[0]),
            time: word(shape.ip.wrapping_add(16)),
            id,
            stream_id: 0,
        };
        let (ip, nothing) = (word(shape.ip), Bytes::new(&[], ByteOrder::Little));
        let period = shape.period.map_or(shape.fixed_period, |offset| word(offset.get()));
        let (address, read, tail) = (0, nothing, nothing);
        let sample = StoredSample { id, misc, ip, address, period, callchain, raw, read, tail };
        (onwards.len() - rest.rest.len() == size).then_some(SimpleSample {
            attr_index,
            sample,
            raw_onwards,
        })
    }
}

#[inline(always)]
fn low_half(word: u64) -> i32 {
    let [a, b, c, d, ..] = word.to_le_bytes();
    i32::from_le_bytes([a, b, c, d])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::record::Record;

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(2000))]

        #[test]
        fn the_short_way_reads_what_the_long_way_does(
            optional in any::<u64>(),
            words in prop::collection::vec(prop_oneof![0..5u64, Just(4 | 7 << 32), any::<u64>()], 3..12),
            events in 1..3u64,
        ) {
            let sample_type = IP | TID | TIME | optional & (IDENTIFIER | ID | CPU | PERIOD | CALLCHAIN | RAW);
            let attr = |id| Attr { sample_type, sample_period: 9, ..Attr::parse(&[], ByteOrder::Little, vec![id + 1, id + 3]) };
            let attrs = Attrs::new((0..events).map(attr).collect());
            let simple = SimpleSamples::new(&attrs, ByteOrder::Little);
            for count in 0..=words.len() {
                let header = 9 | 2 << 32 | (8 + 8 * count as u64) << 48;
                let mut bytes: Vec<_> = [header].iter().chain(&words).flat_map(|word| word.to_le_bytes()).collect();
                bytes.resize(REACH, 0);
                let record = Record::first(&bytes, ByteOrder::Little).unwrap();
                let parts = |index, sample: StoredSample<'_>| {
                    let StoredSample { id: SampleId { pid, tid, cpu, time, .. }, misc, ip, period, callchain, raw, .. } = sample;
                    (index, pid, tid, cpu, time, misc, ip, period, callchain.rest.to_vec(), raw.to_vec())
                };
                let long = attrs.index_of(&record).and_then(|index| {
                    let sample = StoredSample::parse(&attrs[index], &record)?;
                    sample.tail.rest.is_empty().then(|| parts(index, sample))
                });
                let short = simple.parse(&bytes).map(|found| parts(found.attr_index, found.sample));
                if short.is_some() || events == 1 {
                    prop_assert_eq!(short, long);
                }
            }
        }
    }
}
