//! Writes records in rounds, plain or compressed.
//!
//! Each compressed record is a whole zstd frame. perf reads those as one stream, and damage to one
//! does not cost the others.

use std::io::{self, Write};

use zstd::bulk::Compressor;

use crate::write::{Encoder, Writer};
use crate::{feature, record};

const ROUND_SIZE: usize = 128 << 10;
/// perf unpacks each record into this much, and old ones need twice what it holds.
const UNPACKED_ROOM: u32 = 512 << 10;
const LEVEL: u8 = 3;
/// Its number in the feature section.
const ZSTD: u32 = 1;
const SKIPPABLE_FRAME: u32 = 0x184d_2a50;

pub(super) struct Packer<'a> {
    writer: Writer<'a>,
    compressor: Option<Compressor<'static>>,
    /// Of the open round.
    pub records: Vec<u8>,
    unpacked_size: u64,
    packed_size: u64,
}

impl<'a> Packer<'a> {
    pub fn new(writer: Writer<'a>, is_packed: bool) -> io::Result<Self> {
        let compressor = is_packed.then(|| Compressor::new(LEVEL.into())).transpose()?;
        Ok(Self { writer, compressor, records: Vec::new(), unpacked_size: 0, packed_size: 0 })
    }

    pub fn make_room(&mut self) -> io::Result<()> {
        if self.records.len() < ROUND_SIZE { Ok(()) } else { self.end_round() }
    }

    fn end_round(&mut self) -> io::Result<()> {
        let mut records = std::mem::take(&mut self.records);
        self.write(&records)?;
        records.clear();
        self.records = records;
        let round = Encoder::new(self.writer.outline.order).into_record(record::FINISHED_ROUND, 0);
        self.writer.write_all(&round.unwrap_or_default())
    }

    fn write(&mut self, records: &[u8]) -> io::Result<()> {
        let Some(compressor) = self.compressor.as_mut().filter(|_| !records.is_empty()) else {
            return self.writer.write_all(records);
        };
        let mut frames = compressor.compress(records)?;
        // The kind of record that every perf reads has no size for its data, so zstd must do the padding.
        if let padding @ 1.. = frames.len().wrapping_neg() % 8 {
            frames.extend(SKIPPABLE_FRAME.to_le_bytes());
            frames.extend(&padding.to_le_bytes()[..4]);
            frames.resize(frames.len() + padding, 0);
        }
        let packed = Encoder::new(self.writer.outline.order).raw(&frames);
        let Some(packed) = packed.into_record(record::COMPRESSED, 0) else {
            let (first, second) = records.split_at(records.len() / 2);
            return self.write(first).and_then(|()| self.write(second));
        };
        self.unpacked_size += records.len() as u64;
        self.packed_size += packed.len() as u64;
        self.writer.write_all(&packed)
    }

    pub fn finish(mut self) -> io::Result<Writer<'a>> {
        self.end_round()?;
        if self.compressor.is_some() {
            let ratio = self.unpacked_size.checked_div(self.packed_size).unwrap_or(0);
            let ratio = ratio.try_into().unwrap_or(u32::MAX);
            let numbers = [0, ZSTD, LEVEL.into(), ratio, UNPACKED_ROOM];
            let section =
                numbers.into_iter().fold(Encoder::new(self.writer.outline.order), Encoder::u32);
            self.writer.outline.features.insert(feature::COMPRESSED, section.bytes);
        }
        Ok(self.writer)
    }
}
