//! Compresses chunks and sections.

use std::io;

use flate2::{FlushCompress, Status};

use crate::Compression;

/// Keeps its tables from one chunk to the next, so have one for each thread.
pub struct Packer(Algorithm);

enum Algorithm {
    Zlib(flate2::Compress),
    Zstd(zstd::bulk::Compressor<'static>),
}

impl Packer {
    pub fn new(compression: Compression) -> io::Result<Self> {
        Self::with_level(compression, 3)
    }

    /// 1 is fast. zlib goes up to 9, and zstd to 22 and below 0.
    pub fn with_level(compression: Compression, level: i8) -> io::Result<Self> {
        Ok(Self(match compression {
            Compression::Zlib => {
                let level = flate2::Compression::new(level.clamp(1, 9).unsigned_abs().into());
                Algorithm::Zlib(flate2::Compress::new(level, true))
            }
            Compression::Zstd => Algorithm::Zstd(zstd::bulk::Compressor::new(level.into())?),
        }))
    }

    /// Replaces the contents of `packed`.
    pub fn pack(&mut self, bytes: &[u8], packed: &mut Vec<u8>) -> io::Result<()> {
        packed.clear();
        packed.reserve(bytes.len() + bytes.len() / 8 + 1024);
        match &mut self.0 {
            Algorithm::Zstd(zstd) => zstd.compress_to_buffer(bytes, packed).map(drop),
            Algorithm::Zlib(zlib) => {
                zlib.reset();
                match zlib.compress_vec(bytes, packed, FlushCompress::Finish)? {
                    Status::StreamEnd => Ok(()),
                    _ => Err(io::Error::other("zlib needs more room than it ever should")),
                }
            }
        }
    }
}
