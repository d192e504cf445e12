//! The two algorithms that sections and CPU data may be compressed with.

use std::cell::RefCell;
use std::io::{self, Read};

use flate2::{FlushDecompress, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Zlib,
    Zstd,
}

thread_local! {
    // One for each thread, not for each of a thousand CPUs.
    static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
    static ZLIB: RefCell<flate2::Decompress> = RefCell::new(flate2::Decompress::new(true));
}

impl Compression {
    pub fn name(self) -> &'static str {
        match self {
            Self::Zlib => "zlib",
            Self::Zstd => "zstd",
        }
    }

    /// What compressed data starts with.
    pub(crate) fn magic(self) -> &'static [u8] {
        match self {
            Self::Zlib => b"\x78",
            Self::Zstd => b"\x28\xb5\x2f\xfd",
        }
    }

    /// Fails unless `packed` fills `out` exactly.
    pub fn unpack(self, packed: &[u8], out: &mut [u8]) -> io::Result<()> {
        let len = match self {
            Self::Zstd => {
                ZSTD.with_borrow_mut(|zstd| zstd.decompress_to_buffer(packed, out))? as u64
            }
            Self::Zlib => ZLIB.with_borrow_mut(|zlib| {
                zlib.reset(true);
                match zlib.decompress(packed, out, FlushDecompress::Finish)? {
                    Status::StreamEnd => Ok(zlib.total_out()),
                    _ => Err(io::Error::other("the data does not end where its header says")),
                }
            })?,
        };
        if len != out.len() as u64 {
            return Err(io::Error::other(format!("it holds {len} bytes, not {}", out.len())));
        }
        Ok(())
    }

    /// Appends up to `limit` bytes to `out`. What comes before an error is kept.
    pub(crate) fn unpack_prefix(
        self,
        packed: &[u8],
        limit: u64,
        out: &mut Vec<u8>,
    ) -> io::Result<usize> {
        match self {
            Self::Zstd => zstd::Decoder::with_buffer(packed)?.take(limit).read_to_end(out),
            Self::Zlib => flate2::bufread::ZlibDecoder::new(packed).take(limit).read_to_end(out),
        }
    }
}
