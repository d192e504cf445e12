//! What Android's simpleperf writes in its own way.

use std::ops::RangeInclusive;

use tracemill_model::ByteOrder;
use tracemill_symbols::RecordedSymbols;

use crate::bytes::text;
use crate::{Attr, Bytes};

/// Their `misc` holds the upper half of their size.
pub(crate) const RECORDS: RangeInclusive<u32> = 32769..=32800;
pub(crate) const KERNEL_SYMBOL: u32 = 32769;
/// A part of a record that was too large for the first kind of header.
pub(crate) const SPLIT: u32 = 32772;
pub(crate) const SPLIT_END: u32 = 32773;
/// The ids of events that were opened late, each after its attribute's index.
pub(crate) const EVENT_ID: u32 = 32774;
pub(crate) const TRACING_DATA: u32 = 32777;

/// The feature section with the symbols of the files that were hit.
pub(crate) const FILES: u64 = 128;
/// The feature section with keys and values, each ended by a NUL.
pub(crate) const META_INFO: u64 = 129;

pub(crate) fn meta_value(section: &[u8], key: &str) -> Option<String> {
    let mut texts = section.split(|byte| *byte == 0);
    std::iter::from_fn(|| texts.next().zip(texts.next()))
        .find(|(found, _)| *found == key.as_bytes())
        .map(|(_, value)| text(value))
}

/// From lines of a name, a type and a config.
pub(crate) fn event_name(event_types: &str, attr: &Attr) -> Option<String> {
    let end = format!(",{},{}", attr.kind, attr.config);
    event_types.lines().find_map(|line| line.strip_suffix(&end)).map(str::to_owned)
}

/// Each file's path, and its symbols at the addresses that it was linked for.
pub(crate) fn files(
    section: &[u8],
    order: ByteOrder,
) -> impl Iterator<Item = (&[u8], RecordedSymbols)> {
    const ELF_FILE: u32 = 2;
    let mut section = Bytes::new(section, order);
    std::iter::from_fn(move || {
        let size = section.u32()?;
        let mut file = Bytes::new(section.take(size.into())?, order);
        let (path, kind, lowest_address, count) =
            (file.terminated()?, file.u32()?, file.u64()?, file.u32()?);
        let symbols = (0..count)
            .map_while(|_| Some((file.u64()?, file.u32()?.into(), file.terminated()?.into())))
            .collect();
        let file_offset = file.u64().filter(|offset| kind == ELF_FILE && *offset != u64::MAX);
        Some((path, RecordedSymbols { file_offset, lowest_address, symbols }))
    })
}
