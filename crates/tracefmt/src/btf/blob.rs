//! One BTF file, as `Documentation/bpf/btf.rst` describes it.

use std::ops::Range;

use tracemill_model::{ByteOrder, until_nul};

use super::BtfError;

pub(super) mod kind {
    pub const INT: u32 = 1;
    pub const PTR: u32 = 2;
    pub const ARRAY: u32 = 3;
    pub const STRUCT: u32 = 4;
    pub const UNION: u32 = 5;
    pub const ENUM: u32 = 6;
    pub const FWD: u32 = 7;
    pub const TYPEDEF: u32 = 8;
    pub const VOLATILE: u32 = 9;
    pub const CONST: u32 = 10;
    pub const RESTRICT: u32 = 11;
    pub const FUNC: u32 = 12;
    pub const FUNC_PROTO: u32 = 13;
    pub const VAR: u32 = 14;
    pub const DATASEC: u32 = 15;
    pub const FLOAT: u32 = 16;
    pub const DECL_TAG: u32 = 17;
    pub const TYPE_TAG: u32 = 18;
    pub const ENUM64: u32 = 19;
}

pub(super) struct Blob {
    /// The file's name, which is the module's.
    pub name: String,
    bytes: Vec<u8>,
    order: ByteOrder,
    strings: Range<usize>,
    /// Where each type starts in `bytes`.
    types: Vec<u32>,
}

/// A `struct btf_type` and what follows it.
#[derive(Clone, Copy)]
pub(super) struct RawType<'a> {
    bytes: &'a [u8],
    order: ByteOrder,
}

impl Blob {
    pub fn parse(name: &str, bytes: Vec<u8>) -> Result<Self, BtfError> {
        let invalid = |offset, cause| BtfError::Invalid { file: name.to_owned(), offset, cause };
        let order = match bytes.first_chunk() {
            Some([0x9f, 0xeb]) => ByteOrder::Little,
            Some([0xeb, 0x9f]) => ByteOrder::Big,
            _ => return Err(invalid(0, "it does not start with BTF's magic number")),
        };
        let header = RawType { bytes: &bytes, order };
        let section = |word: usize| {
            let start = header.word(1) as usize + header.word(word) as usize;
            let range = start..start + header.word(word + 1) as usize;
            let fits = bytes.len() >= 24 && range.end <= bytes.len();
            fits.then_some(range).ok_or_else(|| invalid(bytes.len(), "the file is cut off"))
        };
        let (mut rest, strings) = (section(2)?, section(4)?);
        let mut types = Vec::new();
        while !rest.is_empty() {
            let size = RawType { bytes: &bytes[rest.clone()], order }.byte_size();
            let size = size.ok_or_else(|| invalid(rest.start, "a type is of an unknown kind"))?;
            types.extend(u32::try_from(rest.start));
            rest.start += size;
        }
        Ok(Self { name: name.to_owned(), bytes, order, strings, types })
    }

    /// A module's file goes on where `vmlinux` ends, so it lacks the empty string that comes first.
    pub fn is_split(&self) -> bool {
        self.bytes[self.strings.clone()].first() != Some(&0)
    }

    /// What follows the strings, which come last.
    pub fn trailer(&self) -> &[u8] {
        &self.bytes[self.strings.end..]
    }

    pub fn type_count(&self) -> u32 {
        u32::try_from(self.types.len()).unwrap_or(u32::MAX)
    }

    pub fn strings_len(&self) -> usize {
        self.strings.len()
    }

    pub fn raw(&self, index: u32) -> Option<RawType<'_>> {
        let start = *self.types.get(index as usize)? as usize;
        Some(RawType { bytes: &self.bytes[start..], order: self.order })
    }

    pub fn string(&self, offset: usize) -> &[u8] {
        // The kernel's own limit, without which a table with no NULs would take quadratic time.
        const LONGEST: usize = 512;
        let rest = self.bytes[self.strings.clone()].get(offset..).unwrap_or_default();
        until_nul(rest.get(..LONGEST).unwrap_or(rest))
    }
}

impl RawType<'_> {
    /// The 32-bit word at this index, or 0 past the end.
    pub fn word(self, index: usize) -> u32 {
        self.bytes.as_chunks().0.get(index).map_or(0, |word| self.order.u32(*word))
    }

    pub fn name_offset(self) -> u32 {
        self.word(0)
    }

    pub fn kind(self) -> u32 {
        self.word(1) >> 24 & 0x1f
    }

    pub fn kind_flag(self) -> bool {
        self.word(1) >> 31 == 1
    }

    /// A size for some kinds, and a type id for the others.
    pub fn size_or_type(self) -> u32 {
        self.word(2)
    }

    /// The members, enumerators or parameters, of `N` words each.
    pub fn items<const N: usize>(self) -> impl Iterator<Item = [u32; N]> {
        (0..self.item_count()).map(move |item| std::array::from_fn(|n| self.word(3 + item * N + n)))
    }

    fn item_count(self) -> usize {
        self.word(1) as usize & 0xffff
    }

    fn byte_size(self) -> Option<usize> {
        use kind::*;
        let words = match self.kind() {
            PTR | FWD | TYPEDEF | VOLATILE | CONST | RESTRICT | FUNC | FLOAT | TYPE_TAG => 0,
            INT | VAR | DECL_TAG => 1,
            ARRAY => 3,
            ENUM | FUNC_PROTO => 2 * self.item_count(),
            STRUCT | UNION | DATASEC | ENUM64 => 3 * self.item_count(),
            _ => return None,
        };
        Some(4 * (3 + words))
    }
}
