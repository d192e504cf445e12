//! Packs records into compressed ones.
//!
//! perf unpacks each of those by itself, into a buffer of a stated size, and fails if one gives
//! nothing; so each ends where zstd has flushed. Each batch is a frame of its own, so that damage
//! costs no other.

use std::io;

use tracemill_perf::record::{self, Record};
use tracemill_perf::write::Encoder;
use zstd::stream::raw::{self, InBuffer, Operation, OutBuffer};

use super::{ORDER, encoder};

/// Even if zstd makes this much larger, it fits in a record.
const LARGEST_PIECE: usize = 60 << 10;

/// The feature section: its version, zstd, the level, a ratio that is not known yet, and the size
/// that a record may unpack to.
pub(super) fn feature(level: u8) -> Encoder {
    encoder().u32(0).u32(1).u32(level.into()).u32(0).count(LARGEST_PIECE)
}

pub(super) struct Compressor {
    zstd: raw::Encoder<'static>,
    piece: Vec<u8>,
}

impl Compressor {
    pub fn new(level: u8) -> io::Result<Self> {
        Ok(Self { zstd: raw::Encoder::new(level.into())?, piece: vec![0; u16::MAX.into()] })
    }

    pub fn pack(&mut self, mut records: &[u8]) -> io::Result<Vec<u8>> {
        let mut packed = Vec::new();
        while !records.is_empty() {
            // If the file is cut between two pieces, no record is.
            let most = &records[..records.len().min(LARGEST_PIECE)];
            let whole = Record::all(most, ORDER).last().map(|(at, last)| at + last.bytes.len());
            let len = match whole {
                Some(len) => len,
                None => {
                    let rest = Record::first(records, ORDER).ok_or(io::ErrorKind::InvalidData)?;
                    packed.extend(self.piece(most, false)?);
                    records = &records[most.len()..];
                    rest.bytes.len() - most.len()
                }
            };
            packed.extend(self.piece(&records[..len], len == records.len())?);
            records = &records[len..];
        }
        Ok(packed)
    }

    fn piece(&mut self, bytes: &[u8], ends_frame: bool) -> io::Result<Vec<u8>> {
        let (mut input, mut out) =
            (InBuffer::around(bytes), OutBuffer::around(&mut self.piece[..]));
        self.zstd.run(&mut input, &mut out)?;
        let left =
            if ends_frame { self.zstd.finish(&mut out, true) } else { self.zstd.flush(&mut out) }?;
        // The kind that perf 6.12 knows too.
        let record = encoder().raw(out.as_slice()).into_record(record::COMPRESSED, 0);
        let record = record.filter(|_| left == 0 && input.pos() == bytes.len());
        record.ok_or_else(|| io::Error::other("zstd has outgrown its bound"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(20))]

        #[test]
        fn each_piece_unpacks_by_itself_as_perf_needs(
            sizes in prop::collection::vec(prop_oneof![0..40usize, 7600..8191usize], 1..30),
            mut noise: u64,
        ) {
            let mut word = || {
                noise = noise.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                noise ^ noise >> 32
            };
            let records = sizes.into_iter().flat_map(|size| {
                let words: Vec<_> = (0..size).map(|_| word()).collect();
                encoder().u64s(&words).into_record(record::SAMPLE, 0).unwrap()
            });
            let (records, mut compressor) = (records.collect::<Vec<_>>(), Compressor::new(1).unwrap());
            for _ in 0..2 {
                let (mut zstd, mut unpacked) = (raw::Decoder::new().unwrap(), Vec::<u8>::new());
                for (_, piece) in Record::all(&compressor.pack(&records).unwrap(), ORDER) {
                    let mut out = vec![0; LARGEST_PIECE];
                    let status = zstd.run_on_buffers(piece.body().rest, &mut out).unwrap();
                    prop_assert!(status.bytes_written > 0);
                    prop_assert_eq!(status.bytes_read, piece.body().rest.len());
                    unpacked.extend(&out[..status.bytes_written]);
                }
                prop_assert!(unpacked == records);
            }
        }
    }
}
