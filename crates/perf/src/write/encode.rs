//! Numbers, strings and records as bytes, in either order.

use tracemill_model::ByteOrder;

use crate::record::{HEADER_SIZE, misc};
use crate::{Attr, RecordedBuildId};

/// With its NUL. perf refuses a table of build-ids that has a longer one.
const LONGEST_PATH: usize = 4088;
/// All grow to the size of the largest, which a damaged one must not make huge. Linux 7.3 has 144.
const LARGEST_ATTR: usize = 1024;

pub struct Encoder {
    pub bytes: Vec<u8>,
    order: ByteOrder,
}

impl Encoder {
    pub fn new(order: ByteOrder) -> Self {
        Self { bytes: Vec::new(), order }
    }

    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    fn little_endian<const N: usize>(self, mut bytes: [u8; N]) -> Self {
        if self.order == ByteOrder::Big {
            bytes.reverse();
        }
        self.raw(&bytes)
    }

    pub fn u16(self, number: u16) -> Self {
        self.little_endian(number.to_le_bytes())
    }

    pub fn u32(self, number: u32) -> Self {
        self.little_endian(number.to_le_bytes())
    }

    /// A count or a size, in four bytes.
    pub fn count(self, count: usize) -> Self {
        self.u32(count.try_into().unwrap_or(u32::MAX))
    }

    pub fn u64s(self, numbers: &[u64]) -> Self {
        numbers.iter().fold(self, |out, number| out.little_endian(number.to_le_bytes()))
    }

    /// With zeros after it, up to `size`.
    pub fn padded(mut self, bytes: &[u8], size: usize) -> Self {
        self.bytes.extend(bytes.iter().chain(std::iter::repeat(&0)).take(size));
        self
    }

    /// Adds zeros up to a multiple of eight bytes.
    pub fn aligned(mut self) -> Self {
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        self
    }

    /// As feature sections have it: see [`crate::Bytes::string`].
    pub fn string(self, text: &str) -> Self {
        let size = (text.len() + 1).next_multiple_of(64);
        self.count(size).padded(text.as_bytes(), size)
    }

    /// The structure, grown to `size` bytes.
    pub fn attr(self, attr: &Attr, size: usize) -> Self {
        let rest = attr.bytes.get(8..).unwrap_or_default();
        self.u32(attr.kind).count(size).padded(rest, size.saturating_sub(8))
    }

    /// Puts a header before the bytes. `None` if they are too many for a record.
    pub fn into_record(self, kind: u32, misc: u16) -> Option<Vec<u8>> {
        let size = u16::try_from(HEADER_SIZE + self.bytes.len()).ok()?;
        Some(Self::new(self.order).u32(kind).u16(misc).u16(size).raw(&self.bytes).bytes)
    }
}

/// A size that all the structures fit in.
pub(super) fn attr_size(attrs: &[Attr]) -> usize {
    attrs
        .iter()
        .map(|attr| attr.bytes.len().next_multiple_of(8))
        .max()
        .unwrap_or(0)
        .min(LARGEST_ATTR)
}

/// A record for each. A file's table has them too, but with 0 for their `kind`.
pub(super) fn build_ids(entries: &[RecordedBuildId], kind: u32, order: ByteOrder) -> Vec<u8> {
    let record = |entry: &RecordedBuildId| {
        let id = entry.id.as_bytes();
        let body = Encoder::new(order).u32(entry.pid.cast_unsigned()).padded(id, 20);
        let body = body.padded(&[id.len().try_into().ok()?], 4).raw(&entry.path).raw(&[0]);
        body.aligned().into_record(kind, entry.mode | misc::BUILD_ID_SIZE)
    };
    let entries = entries.iter().filter(|entry| entry.path.len() < LONGEST_PATH);
    entries.filter_map(record).flatten().collect()
}

/// The feature section that names the events.
pub fn event_descriptions(attrs: &[Attr], order: ByteOrder) -> Vec<u8> {
    let size = attr_size(attrs);
    let describe = |out: Encoder, attr: &Attr| {
        let name = attr.name.as_deref().unwrap_or("unknown");
        out.attr(attr, size).count(attr.ids.len()).string(name).u64s(&attr.ids)
    };
    attrs.iter().fold(Encoder::new(order).count(attrs.len()).count(size), describe).bytes
}
