//! The bytes of one CPU's data, from a plain stretch of the file or from compressed chunks.
//!
//! Compressed data is a count and then chunks, each with its packed and its unpacked size. There is
//! no index, so seeking, like going on after damage, looks for something that unpacks.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use tracemill_input::{Input, as_index, room};
use tracemill_model::Fault;

use crate::ahead::Ahead;
use crate::compression::Compression;
use crate::page::PageFormat;

pub(crate) const CHUNK_COUNT_SIZE: u64 = 4;
pub(crate) const CHUNK_HEADER_SIZE: u64 = 8;
/// trace-cmd puts ten pages in a chunk.
const MAX_CHUNK_SIZE: u64 = 8 << 20;
const MAX_PAGES_IN_LARGER_CHUNK: u64 = 16;
/// Seeking stops this far before its target, so that the events before it can name the tasks.
const LEAD_IN: u64 = 64 << 10;
/// A chunk is given in slices if it is this many times larger than was asked for. It is unpacked anew
/// for each, as a thousand CPUs cannot each keep a large one.
const OVERSIZE: usize = 8;
const MOST_SLICES: usize = 16;

thread_local! {
    /// A chunk as it is in the file.
    static PACKED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    /// One that is given in slices, or only looked at.
    static UNPACKED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone)]
pub(crate) struct Feed<'a> {
    input: &'a Input,
    format: PageFormat,
    compression: Option<Compression>,
    /// What is left to read, by the file's own account.
    rest: Range<u64>,
    /// How much of the chunk at the start of `rest` has been given.
    given: usize,
    /// How many more bytes may be read for chunks that do not unpack. False headers can overlap.
    patience: u64,
    pub ahead: Option<Arc<Ahead<'a>>>,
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
        let patience = rest.end.min(input.size()).saturating_sub(rest.start).saturating_mul(8);
        Self { input, format, compression, rest, given: 0, patience, ahead: None }
    }

    /// Lets other threads unpack its chunks.
    pub fn shared(self) -> Self {
        Self { ahead: self.compression.map(|_| Arc::new(Ahead::new(self.clone()))), ..self }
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
            Some(compression) => self.fill_unpacked(compression, bytes, at, size),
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
        size: usize,
    ) -> (usize, Option<Fault>) {
        let offset = self.rest.start;
        match self.give_chunk(compression, bytes, at, size) {
            Ok(len) => (len, None),
            Err(Unusable::CutOff { size }) => {
                bytes.truncate(at);
                // The error is the cut, which is reported anyway.
                _ = PACKED.with_borrow(|packed| compression.unpack_prefix(packed, size, bytes));
                (bytes.len() - at, Some(self.cut_off()))
            }
            Err(Unusable::Damaged(cause)) => {
                let next = self.find_chunk(compression, offset + 1..self.rest.end);
                (self.rest.start, self.given) = (next.map_or(self.rest.end, |(next, _)| next), 0);
                let cause = format!("a compressed chunk of events is unusable: {cause}");
                (0, Some(self.input.damaged(offset, cause)))
            }
        }
    }

    /// Stores the next chunk, or the next slice of it, and returns how many bytes that is.
    fn give_chunk(
        &mut self,
        compression: Compression,
        bytes: &mut Vec<u8>,
        at: usize,
        size: usize,
    ) -> Result<usize, Unusable> {
        let chunk = self.chunk_at(self.rest.start)?;
        let part = if self.given == 0 && chunk.size / OVERSIZE <= size {
            let (place, out) = (self.rest.start..chunk.end(), room(bytes, at, chunk.size));
            if !self.ahead.as_ref().is_some_and(|ahead| ahead.take(place, out, size)) {
                self.unpack(compression, chunk, out)?;
            }
            0..chunk.size
        } else {
            let slice = size.saturating_mul(OVERSIZE / 2).max(chunk.size / MOST_SLICES);
            let end = self.given + slice.next_multiple_of(self.format.size);
            let part = self.given.min(chunk.size)..end.min(chunk.size);
            self.unpack_aside(compression, chunk)?;
            let out = room(bytes, at, part.len());
            UNPACKED.with_borrow(|whole| out.copy_from_slice(&whole[part.clone()]));
            part
        };
        self.given = part.end;
        if part.end == chunk.size {
            (self.rest.start, self.given) = (chunk.end(), 0);
        }
        Ok(part.len())
    }

    pub fn chunk_at(&self, offset: u64) -> Result<Chunk, Unusable> {
        let mut header = [0; 8];
        if self.input.read_at(offset, &mut header)? < header.len() {
            return Err(Unusable::CutOff { size: 0 });
        }
        let (packed_size, size) =
            (self.format.order.read(&header[..4]), self.format.order.read(&header[4..]));
        let limit = largest_chunk(self.format.size as u64);
        let offset = offset + CHUNK_HEADER_SIZE;
        // Some releases left the count out of the data's size.
        let is_inside = offset + packed_size <= self.rest.end.saturating_add(CHUNK_COUNT_SIZE);
        if size > limit || !could_pack_to(size, packed_size) || !is_inside {
            let cause =
                format!("its sizes are {packed_size} and {size} bytes, with a limit of {limit}");
            return Err(Unusable::Damaged(cause));
        }
        Ok(Chunk { offset, packed_size, size: as_index(size) })
    }

    fn unpack(
        &mut self,
        compression: Compression,
        chunk: Chunk,
        out: &mut [u8],
    ) -> Result<(), Unusable> {
        let present = chunk.packed_size.min(self.input.size().saturating_sub(chunk.offset));
        if present > self.patience {
            return Err(Unusable::Damaged("it lies among too many false ones".to_owned()));
        }
        let unpacked = PACKED.with_borrow_mut(|packed| {
            packed.resize(as_index(present), 0);
            let len = self.input.read_at(chunk.offset, packed)?;
            if (len as u64) < chunk.packed_size {
                packed.truncate(len);
                return Err(Unusable::CutOff { size: chunk.size as u64 });
            }
            compression.unpack(packed, out).map_err(|error| Unusable::Damaged(error.to_string()))
        });
        unpacked.inspect_err(|_| self.patience -= present)
    }

    pub fn unpacked(&self, chunk: Chunk) -> Option<Vec<u8>> {
        let mut bytes = vec![0; chunk.size];
        self.clone().unpack(self.compression?, chunk, &mut bytes).ok().map(|()| bytes)
    }

    /// Leaves the chunk in [`UNPACKED`].
    fn unpack_aside(&mut self, compression: Compression, chunk: Chunk) -> Result<(), Unusable> {
        UNPACKED
            .with_borrow_mut(|whole| self.unpack(compression, chunk, room(whole, 0, chunk.size)))
    }

    /// The same for what may be a chunk at `offset`. Returns its size.
    fn try_chunk(&mut self, compression: Compression, offset: u64) -> Option<usize> {
        let chunk = self.chunk_at(offset).ok()?;
        self.unpack_aside(compression, chunk).ok().map(|()| chunk.size)
    }

    /// The first chunk that starts in `range` and unpacks.
    fn find_chunk(&mut self, compression: Compression, range: Range<u64>) -> Option<(u64, usize)> {
        let mut start = range.start;
        loop {
            let after_header = start.saturating_add(CHUNK_HEADER_SIZE);
            let offset =
                self.input.find(compression.magic(), after_header, range.end)? - CHUNK_HEADER_SIZE;
            if let Some(size @ 1..) = self.try_chunk(compression, offset) {
                return Some((offset, size));
            }
            start = offset + 1;
        }
    }

    /// Skips pages whose timestamps, and those of the pages soon after them, are `too_early`.
    ///
    /// Stopping too soon only costs time, so a timestamp that is out of order counts as late.
    pub fn seek(&mut self, too_early: impl Fn(u64) -> bool) {
        let mut start = self.rest.start;
        // If pages straddle chunks, only counting from the start tells where they begin.
        if let Some(compression) = self.compression
            && self.try_chunk(compression, start).is_none_or(|size| size % self.format.size != 0)
        {
            return;
        }
        let (mut early, mut late) = (start, self.rest.end.min(self.input.size()));
        let mut early_time = self.page_in(early..late).map_or(0, |(_, time)| time);
        while late.saturating_sub(early) > LEAD_IN {
            let middle = early + (late - early) / 2;
            match self.page_in(middle..late) {
                Some((offset, time)) if time >= early_time && too_early(time) => {
                    (early, early_time) = (offset, time);
                }
                _ => late = middle,
            }
        }
        let lead_in = early.saturating_sub(LEAD_IN).max(start)..early + 1;
        if lead_in.start > start {
            start = self.page_in(lead_in).map_or(early, |(offset, _)| offset);
        }
        self.rest.start = start;
    }

    /// The offset of the first page or chunk that starts in `range`, and the later timestamp of two
    /// pages there, as one may be damaged.
    fn page_in(&mut self, range: Range<u64>) -> Option<(u64, u64)> {
        let format = self.format;
        let (offset, times) = match self.compression {
            Some(compression) => {
                let (offset, size) = self.find_chunk(compression, range)?;
                let time = |at| UNPACKED.with_borrow(|whole| format.time(whole.get(at..size)?));
                (offset, [0, format.size].map(time))
            }
            None => {
                let skipped = (range.start - self.rest.start).next_multiple_of(format.size as u64);
                let offset =
                    Some(self.rest.start + skipped).filter(|offset| range.contains(offset))?;
                let time = |at| {
                    let mut stamp = [0; 8];
                    let len = self.input.read_at(at, &mut stamp).ok()?;
                    format.time(&stamp[..len]).filter(|_| at < self.rest.end)
                };
                (offset, [offset, offset + format.size as u64].map(time))
            }
        };
        Some((offset, times.into_iter().max()??))
    }
}

pub(crate) fn largest_chunk(page_size: u64) -> u64 {
    MAX_CHUNK_SIZE.max(MAX_PAGES_IN_LARGER_CHUNK * page_size)
}

/// Packing may add a little.
pub(crate) fn could_pack_to(size: u64, packed_size: u64) -> bool {
    (1..=size + size / 8 + 1024).contains(&packed_size)
}

#[derive(Clone, Copy)]
pub(crate) struct Chunk {
    /// After its header.
    offset: u64,
    packed_size: u64,
    pub size: usize,
}

impl Chunk {
    pub fn end(self) -> u64 {
        self.offset + self.packed_size
    }
}

pub(crate) enum Unusable {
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
