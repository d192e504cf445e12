//! The ways in which two files with the same events can differ.

use std::io::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Compression {
    None,
    Zlib,
    Zstd,
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub version: u8,
    pub compression: Compression,
    pub is_big_endian: bool,
    /// The size of a `long`.
    pub word: usize,
    pub page_size: usize,
}

impl Shape {
    pub const V6: Self = Self {
        version: 6,
        compression: Compression::None,
        is_big_endian: false,
        word: 8,
        page_size: 4096,
    };
    pub const V7: Self = Self { version: 7, ..Self::V6 };
    pub const ZLIB: Self = Self { compression: Compression::Zlib, ..Self::V7 };
    pub const ZSTD: Self = Self { compression: Compression::Zstd, ..Self::V7 };
    pub const CONTAINERS: [Self; 4] = [Self::V6, Self::V7, Self::ZLIB, Self::ZSTD];

    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for container in Self::CONTAINERS {
            for (is_big_endian, word) in [(false, 8), (false, 4), (true, 8), (true, 4)] {
                all.extend([1024, 4096, 65536].map(|page_size| Self {
                    is_big_endian,
                    word,
                    page_size,
                    ..container
                }));
            }
        }
        all
    }

    /// Appends the low `size` bytes of a number.
    pub fn put(self, out: &mut Vec<u8>, size: usize, value: u64) {
        if self.is_big_endian {
            out.extend(&value.to_be_bytes()[8 - size..]);
        } else {
            out.extend(&value.to_le_bytes()[..size]);
        }
    }

    /// Numbers, each given as its size and its value.
    pub fn numbers(self, numbers: &[(usize, u64)]) -> Vec<u8> {
        let mut out = Vec::new();
        numbers.iter().for_each(|(size, value)| self.put(&mut out, *size, *value));
        out
    }

    /// `bytes` after their length, which takes `size` bytes.
    pub(super) fn counted(self, size: usize, bytes: impl AsRef<[u8]>) -> Vec<u8> {
        [&self.numbers(&[(size, bytes.as_ref().len() as u64)]), bytes.as_ref()].concat()
    }

    /// With the packed and the unpacked size in front, unless there is no compression.
    pub(super) fn pack(self, bytes: &[u8]) -> Vec<u8> {
        let packed = match self.compression {
            Compression::None => return bytes.to_vec(),
            Compression::Zstd => zstd::bulk::compress(bytes, 3).unwrap(),
            Compression::Zlib => {
                let mut zlib =
                    flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
                zlib.write_all(bytes).unwrap();
                zlib.finish().unwrap()
            }
        };
        [self.numbers(&[(4, packed.len() as u64), (4, bytes.len() as u64)]), packed].concat()
    }
}
