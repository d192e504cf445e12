//! What Android's simpleperf writes in its own way.

use std::ops::RangeInclusive;

use prost::Message;
use tracemill_symbols::RecordedSymbols;

use crate::bytes::text;
use crate::machine::KERNEL_NAME;
use crate::{Attr, Bytes, Description};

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
const FILES_AS_PROTOBUF: u64 = 132;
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

/// One entry of [`FILES_AS_PROTOBUF`].
#[derive(Message)]
struct File {
    #[prost(bytes = "vec", tag = "1")]
    path: Vec<u8>,
    #[prost(uint64, tag = "3")]
    lowest_address: u64,
    #[prost(message, repeated, tag = "4")]
    symbols: Vec<Symbol>,
    #[prost(message, optional, tag = "6")]
    elf: Option<Elf>,
}

#[derive(Message)]
struct Symbol {
    #[prost(uint64, tag = "1")]
    address: u64,
    #[prost(uint64, tag = "2")]
    size: u64,
    #[prost(bytes = "vec", tag = "3")]
    name: Vec<u8>,
}

#[derive(Message)]
struct Elf {
    /// Of the lowest address.
    #[prost(uint64, tag = "1")]
    offset: u64,
}

impl File {
    /// From an entry of [`FILES`].
    fn parse(mut entry: Bytes<'_>) -> Option<Self> {
        const ELF_FILE: u32 = 2;
        let (path, kind, lowest_address, count) =
            (entry.terminated()?.to_vec(), entry.u32()?, entry.u64()?, entry.u32()?);
        let mut symbol = || {
            Some(Symbol {
                address: entry.u64()?,
                size: entry.u32()?.into(),
                name: entry.terminated()?.to_vec(),
            })
        };
        let symbols = (0..count).map_while(|_| symbol()).collect();
        let elf = entry.u64().filter(|_| kind == ELF_FILE).map(|offset| Elf { offset });
        Some(Self { path, lowest_address, symbols, elf })
    }
}

/// The symbols of the kernel, and of each ELF file whose place in its file is recorded, by path.
pub(crate) fn symbols(
    description: &Description,
) -> impl Iterator<Item = (Vec<u8>, RecordedSymbols)> {
    let entries = |number| {
        let mut section = description.feature(number);
        std::iter::from_fn(move || {
            let section = section.as_mut()?;
            let size = section.u32()?;
            Some(Bytes::new(section.take(size.into())?, section.order))
        })
    };
    let newer = entries(FILES_AS_PROTOBUF).filter_map(|entry| File::decode(entry.rest).ok());
    entries(FILES).filter_map(File::parse).chain(newer).filter_map(|file| {
        let file_offset = file.elf.map(|elf| elf.offset).filter(|offset| *offset != u64::MAX);
        let symbols = file
            .symbols
            .into_iter()
            .map(|symbol| (symbol.address, symbol.size, symbol.name.into()))
            .collect();
        (file_offset.is_some() || file.path == KERNEL_NAME).then_some((
            file.path,
            RecordedSymbols { file_offset, lowest_address: file.lowest_address, symbols },
        ))
    })
}
