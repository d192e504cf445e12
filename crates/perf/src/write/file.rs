//! The layout of a file: header, ids, attributes, records, and feature sections after their table.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use tracemill_model::ByteOrder;

use super::Outline;
use super::encode::{self, Encoder};
use crate::feature;
use crate::header::{MAGIC, PLACE_SIZE};

const HEADER_SIZE: u64 = 104;
/// Where the header has the size of the data.
pub(super) const DATA_SIZE_OFFSET: u64 = 48;

/// All that comes before the records, but for the `room` that is left between them and it.
pub(super) fn start(outline: &Outline, room: u64, data_size: u64, features: &[u64]) -> Vec<u8> {
    let Outline { order, attrs, .. } = outline;
    let size = encode::attr_size(attrs);
    let (mut ids, mut table) = (Encoder::new(*order), Encoder::new(*order));
    for attr in attrs {
        let place = [HEADER_SIZE + ids.bytes.len() as u64, 8 * attr.ids.len() as u64];
        (ids, table) = (ids.u64s(&attr.ids), table.attr(attr, size).u64s(&place));
    }
    let (table_start, table_size) =
        (HEADER_SIZE + ids.bytes.len() as u64, table.bytes.len() as u64);
    let bits = [0, 1, 2, 3].map(|word| {
        let numbers = features.iter().filter(|number| *number / 64 == word);
        numbers.fold(0, |bits, number| bits | 1 << (number % 64))
    });
    let header = Encoder::new(*order)
        .u64s(&[MAGIC, HEADER_SIZE, size as u64 + PLACE_SIZE])
        .u64s(&[table_start, table_size, table_start + table_size + room, data_size, 0, 0])
        .u64s(&bits);
    header.raw(&ids.bytes).raw(&table.bytes).bytes
}

/// For sections that follow each other from `offset` on.
pub(super) fn feature_table(
    features: &BTreeMap<u64, Vec<u8>>,
    mut offset: u64,
    order: ByteOrder,
) -> Vec<u8> {
    let mut table = Encoder::new(order);
    for section in features.values() {
        table = table.u64s(&[offset, section.len() as u64]);
        offset += section.len() as u64;
    }
    table.bytes
}

/// The header comes last, so that it never points to what is not there.
pub(super) fn finish(
    mut file: &File,
    mut outline: Outline,
    data: Range<u64>,
    hardware_trace: &[[u64; 2]],
) -> io::Result<()> {
    let (order, mut features) = (outline.order, std::mem::take(&mut outline.features));
    if !outline.build_ids.is_empty() {
        features.insert(feature::BUILD_ID, encode::build_ids(&outline.build_ids, 0, order));
    }
    if !hardware_trace.is_empty() {
        let index = Encoder::new(order).u64s(&[hardware_trace.len() as u64]);
        features.insert(feature::AUXTRACE, index.u64s(hardware_trace.as_flattened()).bytes);
    }
    // Readers tell the size of a `long` from where the bit of the host's name is.
    if order == ByteOrder::Big {
        features.entry(feature::HOSTNAME).or_insert_with(|| Encoder::new(order).string("").bytes);
    }
    features.retain(|number, _| *number < 256);
    let sections_start = data.end + PLACE_SIZE * features.len() as u64;
    file.write_all(&feature_table(&features, sections_start, order))?;
    features.values().try_for_each(|section| file.write_all(section))?;
    let numbers: Vec<_> = features.into_keys().collect();
    file.write_all_at(&start(&outline, 0, data.end - data.start, &numbers), 0)
}
