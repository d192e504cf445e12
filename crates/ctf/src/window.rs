//! The part of a file that is in memory.

use tracemill_input::{Input, as_index};
use tracemill_model::Fault;

use crate::machine::Bits;

#[derive(Clone, Default)]
pub(crate) struct Window {
    /// Which of a stream's files it is from.
    file: usize,
    offset: u64,
    bytes: Vec<u8>,
}

/// A place in one of a stream's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub file: usize,
    pub offset: u64,
}

impl Window {
    /// What it holds from `place` on.
    pub fn at(&self, place: Place) -> &[u8] {
        let skip = place.offset.checked_sub(self.offset).filter(|_| place.file == self.file);
        skip.and_then(|skip| self.bytes.get(as_index(skip)..)).unwrap_or_default()
    }

    /// Reads up to `size` bytes. Returns whether it now holds more from `place` on than before.
    pub fn load(&mut self, input: &Input, place: Place, size: usize) -> Result<bool, Fault> {
        let before = self.at(place).len();
        let size = size.min(as_index(input.size().saturating_sub(place.offset)));
        if size <= before {
            return Ok(false);
        }
        (self.file, self.offset) = (place.file, place.offset);
        self.bytes.resize(size, 0);
        self.bytes.shrink_to(2 * size);
        let len =
            input.read_at(place.offset, &mut self.bytes).inspect_err(|_| self.bytes.clear())?;
        self.bytes.truncate(len);
        Ok(len > before)
    }

    /// What it holds of the bits `at..end` of the packet at `packet`.
    pub fn bits(&self, packet: Place, at: u64, end: u64) -> Bits<'_> {
        let (data, before) =
            (self.at(Place { offset: packet.offset + at / 8, ..packet }), at / 8 * 8);
        let at = as_index(at - before);
        let end = as_index(end.saturating_sub(before)).min(data.len().saturating_mul(8));
        Bits { data, before, at, end: end.max(at) }
    }
}

/// Whether a file has nothing but zeros from `start` up to `end`, or to its own end.
pub(crate) fn is_zeros(input: &Input, mut start: u64, end: u64) -> bool {
    let mut buffer = vec![0; as_index(end.saturating_sub(start)).min(1 << 16)];
    while start < end {
        let want = as_index(end - start).min(buffer.len());
        match input.read_at(start, &mut buffer[..want]) {
            Ok(0) => break,
            Ok(len) if buffer[..len].iter().all(|byte| *byte == 0) => start += len as u64,
            _ => return false,
        }
    }
    true
}
