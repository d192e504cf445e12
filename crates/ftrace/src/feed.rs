//! The bytes of one CPU's data, from a plain stretch of the file or from compressed chunks.
//!
//! Compressed data is a count and then chunks, each with its packed and its unpacked size. There is
//! no index, so seeking, like going on after damage, looks for something that unpacks.

use std::ops::Range;

use tracemill_input::{Input, as_index};
use tracemill_model::Fault;

use crate::compression::Compression;
use crate::page::PageFormat;

pub(crate) const CHUNK_COUNT_SIZE: u64 = 4;
pub(crate) const CHUNK_HEADER_SIZE: u64 = 8;
/// trace-cmd puts ten pages in a chunk.
const MAX_CHUNK_SIZE: u64 = 32 << 20;
const MAX_PAGES_IN_LARGER_CHUNK: u64 = 16;
/// Seeking stops this far before its target, so that the events before it can name the tasks.
const LEAD_IN: u64 = 64 << 10;

pub(crate) struct Feed<'a> {
    input: &'a Input,
    format: PageFormat,
    compression: Option<Compression>,
    /// What is left to read, by the file's own account.
    rest: Range<u64>,
    /// Holds a chunk as it is in the file.
    packed: Vec<u8>,
}

/// What one step of a [`Feed`] gave.
pub(crate) struct Portion {
    pub offset: u64,
    pub len: usize,
    /// Why something is missing after these bytes.
    pub fault: Option<Fault>,
}

impl<'a> Feed<'a> {
    pub fn new(
        input: &'a Input,
        format: PageFormat,
        compression: Option<Compression>,
        mut rest: Range<u64>,
    ) -> Self {
        if compression.is_some() && !rest.is_empty() {
            rest.start = rest.start.saturating_add(CHUNK_COUNT_SIZE);
        }
        Self { input, format, compression, rest, packed: Vec::new() }
    }

    pub fn is_done(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn position(&self) -> u64 {
        self.rest.start.min(self.rest.end)
    }

    /// Stores the next chunk, or about `size` plain bytes, in `bytes` from `at` on.
    pub fn fill(&mut self, bytes: &mut Vec<u8>, at: usize, size: usize) -> Portion {
        let offset = self.rest.start;
        let (len, fault) = match self.compression {
            _ if self.is_done() => (0, None),
            None => self.fill_plain(bytes, at, size),
            Some(compression) => self.fill_unpacked(compression, bytes, at),
        };
        Portion { offset, len, fault }
    }

    fn fill_plain(
        &mut self,
        bytes: &mut Vec<u8>,
        at: usize,
        size: usize,
    ) -> (usize, Option<Fault>) {
        let want =
            size.next_multiple_of(self.format.size).min(as_index(self.rest.end - self.rest.start));
        let result = self.input.read_at(self.rest.start, room(bytes, at, want));
        self.rest.start += want as u64;
        match result {
            Ok(len) if len < want => (len, Some(self.cut_off())),
            Ok(len) => (len, None),
            Err(fault) => (0, Some(fault)),
        }
    }

    fn cut_off(&mut self) -> Fault {
        self.rest.start = self.rest.end;
        self.input.cut_off("the events")
    }

    fn fill_unpacked(
        &mut self,
        compression: Compression,
        bytes: &mut Vec<u8>,
        at: usize,
    ) -> (usize, Option<Fault>) {
        let offset = self.rest.start;
        match self.unpack(compression, offset, bytes, at) {
            Ok((len, end)) => {
                self.rest.start = end;
                (len, None)
            }
            Err(Unusable::CutOff { size }) => {
                bytes.truncate(at);
                // The error is the cut, which is reported anyway.
                _ = compression.unpack_prefix(&self.packed, size, bytes);
                (bytes.len() - at, Some(self.cut_off()))
            }
            Err(Unusable::Damaged(cause)) => {
                let next = self.find_chunk(compression, offset + 1..self.rest.end, bytes, at);
                self.rest.start = next.unwrap_or(self.rest.end);
                (
                    0,
                    Some(self.input.damaged(
                        offset,
                        format!("a compressed chunk of events is unusable: {cause}"),
                    )),
                )
            }
        }
    }

    /// Returns the chunk's unpacked size, and where it ends.
    fn unpack(
        &mut self,
        compression: Compression,
        offset: u64,
        bytes: &mut Vec<u8>,
        at: usize,
    ) -> Result<(usize, u64), Unusable> {
        let mut header = [0; 8];
        self.packed.clear();
        if self.input.read_at(offset, &mut header)? < header.len() {
            return Err(Unusable::CutOff { size: 0 });
        }
        let (packed_size, size) =
            (self.format.order.read(&header[..4]), self.format.order.read(&header[4..]));
        let limit = MAX_CHUNK_SIZE.max(MAX_PAGES_IN_LARGER_CHUNK * self.format.size as u64);
        let end = offset + CHUNK_HEADER_SIZE + packed_size;
        // Some releases left the count out of the data's size.
        let is_inside = end <= self.rest.end.saturating_add(CHUNK_COUNT_SIZE);
        if size > limit || !(1..=size + size / 8 + 1024).contains(&packed_size) || !is_inside {
            let cause =
                format!("its sizes are {packed_size} and {size} bytes, with a limit of {limit}");
            return Err(Unusable::Damaged(cause));
        }
        let present = packed_size.min(self.input.size().saturating_sub(offset));
        self.packed.resize(as_index(present), 0);
        let len = self.input.read_at(offset + CHUNK_HEADER_SIZE, &mut self.packed)?;
        if (len as u64) < packed_size {
            self.packed.truncate(len);
            return Err(Unusable::CutOff { size });
        }
        let size = as_index(size);
        match compression.unpack(&self.packed, room(bytes, at, size)) {
            Ok(()) => Ok((size, end)),
            Err(error) => Err(Unusable::Damaged(error.to_string())),
        }
    }

    /// The first chunk that starts in `range` and unpacks, which it leaves in `bytes` from `at` on.
    fn find_chunk(
        &mut self,
        compression: Compression,
        range: Range<u64>,
        bytes: &mut Vec<u8>,
        at: usize,
    ) -> Option<u64> {
        let mut start = range.start;
        loop {
            let after_header = start.saturating_add(CHUNK_HEADER_SIZE);
            let offset =
                self.input.find(compression.magic(), after_header, range.end)? - CHUNK_HEADER_SIZE;
            if self.unpack(compression, offset, bytes, at).is_ok_and(|(len, _)| len > 0) {
                return Some(offset);
            }
            start = offset + 1;
        }
    }

    /// Skips pages whose timestamps, and those of the pages soon after them, are `too_early`.
    pub fn seek(&mut self, too_early: impl Fn(u64) -> bool) {
        let mut bytes = Vec::new();
        if let Some(compression) = self.compression {
            // If pages straddle chunks, only counting from the start tells where they begin.
            let first = self.unpack(compression, self.rest.start, &mut bytes, 0);
            if !first.is_ok_and(|(len, _)| len % self.format.size == 0) {
                return;
            }
        }
        let (mut start, mut early, mut late) =
            (self.rest.start, self.rest.start, self.rest.end.min(self.input.size()));
        while late.saturating_sub(early) > LEAD_IN {
            let middle = early + (late - early) / 2;
            match self.page_in(middle..late, &mut bytes) {
                Some((offset, time)) if too_early(time) => early = offset,
                _ => late = middle,
            }
        }
        let lead_in = early.saturating_sub(LEAD_IN).max(start)..early + 1;
        if lead_in.start > start {
            start = self.page_in(lead_in, &mut bytes).map_or(early, |(offset, _)| offset);
        }
        self.rest.start = start;
    }

    /// The offset and timestamp of the first page or chunk that starts in `range`.
    fn page_in(&mut self, range: Range<u64>, bytes: &mut Vec<u8>) -> Option<(u64, u64)> {
        let offset = match self.compression {
            Some(compression) => self.find_chunk(compression, range, bytes, 0)?,
            None => {
                let skipped =
                    (range.start - self.rest.start).next_multiple_of(self.format.size as u64);
                let offset =
                    Some(self.rest.start + skipped).filter(|offset| range.contains(offset))?;
                self.input.read_at(offset, room(bytes, 0, self.format.header_size())).ok()?;
                offset
            }
        };
        Some((offset, self.format.header(bytes).ok()?.time))
    }
}

enum Unusable {
    /// The chunk would have unpacked to `size` bytes.
    CutOff {
        size: u64,
    },
    Damaged(String),
}

impl From<Fault> for Unusable {
    fn from(fault: Fault) -> Self {
        Self::Damaged(fault.cause)
    }
}

/// `len` bytes from `at` on, with whatever they held before.
pub(crate) fn room(bytes: &mut Vec<u8>, at: usize, len: usize) -> &mut [u8] {
    if bytes.len() < at + len {
        bytes.reserve_exact(at + len - bytes.len());
        bytes.resize(at + len, 0);
    }
    &mut bytes[at..at + len]
}
