//! Takes numbers and strings from the front of a slice.

use tracemill_input::as_index;
use tracemill_model::{ByteOrder, until_nul};

/// Each method returns `None` if too little is left.
#[derive(Clone, Copy, Debug)]
pub struct Bytes<'a> {
    pub rest: &'a [u8],
    pub order: ByteOrder,
}

impl<'a> Bytes<'a> {
    #[inline(always)]
    pub fn new(rest: &'a [u8], order: ByteOrder) -> Self {
        Self { rest, order }
    }

    #[inline(always)]
    pub fn take(&mut self, len: u64) -> Option<&'a [u8]> {
        self.rest.split_off(..as_index(len))
    }

    /// `count` numbers of eight bytes.
    #[inline(always)]
    pub fn words(&mut self, count: u64) -> Option<Self> {
        Some(Self::new(self.take(count.checked_mul(8)?)?, self.order))
    }

    #[inline(always)]
    fn little_endian<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.rest.split_first_chunk()?;
        let mut bytes: [u8; N] = *first;
        self.rest = rest;
        if self.order == ByteOrder::Big {
            std::hint::cold_path();
            bytes.reverse();
        }
        Some(bytes)
    }

    #[inline(always)]
    pub fn u16(&mut self) -> Option<u16> {
        self.little_endian().map(u16::from_le_bytes)
    }

    #[inline(always)]
    pub fn u32(&mut self) -> Option<u32> {
        self.little_endian().map(u32::from_le_bytes)
    }

    #[inline(always)]
    pub fn i32(&mut self) -> Option<i32> {
        self.little_endian().map(i32::from_le_bytes)
    }

    #[inline(always)]
    pub fn u64(&mut self) -> Option<u64> {
        self.little_endian().map(u64::from_le_bytes)
    }

    /// The rest, as numbers of eight bytes.
    #[inline(always)]
    pub fn u64s(mut self) -> impl Iterator<Item = u64> + Clone + use<'a> {
        std::iter::from_fn(move || self.u64())
    }

    /// Up to a NUL, which is taken too.
    pub fn terminated(&mut self) -> Option<&'a [u8]> {
        let len = memchr::memchr(0, self.rest)?;
        self.take(len as u64 + 1).map(until_nul)
    }

    /// A length of four bytes, and then that many with a NUL among them.
    pub fn string(&mut self) -> Option<String> {
        let len = self.u32()?;
        self.take(len.into()).map(text)
    }
}

/// What comes before the first NUL.
pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(until_nul(bytes)).into_owned()
}
