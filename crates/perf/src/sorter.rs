//! Puts records in order of time, in bounded memory.
//!
//! The recorder empties one CPU's buffer after another, and marks the end of each round. No record
//! after a round is earlier than the latest of the round before it, so all up to that time can go.
//!
//! Records stay in the chunk that they were read in, which sorts its own tokens; a heap merges the
//! chunks. When rounds are huge or not marked, later chunks are dropped but for their earliest time,
//! and are read again when the merge gets there. Only those that overlap in time are then in memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::os::unix::fs::FileExt;

use tracemill_input::Input;
use tracemill_model::{ByteOrder, Fault};

use crate::record::{self, Record};
use crate::{Attrs, Run};

const MOST_RESIDENT: usize = 96 << 20;

/// What a record is sorted by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// Those with no time go first.
    Time,
    /// Those with no time stay behind the record before them.
    TimeOfSamples,
    File,
}

#[derive(Clone, Copy)]
struct Token {
    time: u64,
    at: usize,
}

/// Where a chunk was read from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Origin {
    pub file: usize,
    pub offset: u64,
    is_unpacked: bool,
}

#[derive(Default)]
struct Chunk {
    origin: Origin,
    len: usize,
    /// The time that its first record has, if that has none.
    time_before: u64,
    /// Where unpacked bytes were put to be read again.
    spooled_at: Option<u64>,
    content: Option<Box<Content>>,
}

#[derive(Default)]
struct Content {
    bytes: Vec<u8>,
    tokens: Vec<Token>,
    next: usize,
}

impl Content {
    fn size(&self) -> usize {
        self.bytes.capacity() + self.tokens.capacity() * size_of::<Token>()
    }
}

/// A chunk's earliest time, its number in the order of reading, and its index.
type Head = Reverse<(u64, u64, usize)>;

pub(crate) struct Sorter<'a> {
    inputs: &'a [Input],
    attrs: &'a Attrs,
    byte_order: ByteOrder,
    order: Order,
    chunks: Vec<Chunk>,
    free: Vec<usize>,
    heads: BinaryHeap<Head>,
    count: u64,
    #[expect(clippy::vec_box, reason = "they move in and out of chunks")]
    spare: Vec<Box<Content>>,
    resident: usize,
    most_resident: usize,
    spool: Option<(File, u64)>,
    last_time: u64,
    earliest_time: Option<u64>,
    latest_time: u64,
    end_of_last_round: u64,
    /// Records up to this time can go.
    limit: Option<u64>,
}

impl<'a> Sorter<'a> {
    pub fn new(inputs: &'a [Input], attrs: &'a Attrs, byte_order: ByteOrder, order: Order) -> Self {
        Self {
            inputs,
            attrs,
            byte_order,
            order,
            chunks: Vec::new(),
            free: Vec::new(),
            heads: BinaryHeap::new(),
            count: 0,
            spare: Vec::new(),
            resident: 0,
            most_resident: MOST_RESIDENT,
            spool: None,
            last_time: 0,
            earliest_time: None,
            latest_time: 0,
            end_of_last_round: 0,
            limit: (order == Order::File).then_some(u64::MAX),
        }
    }

    /// How many bytes wait in memory.
    pub fn resident(&self) -> usize {
        self.resident
    }

    /// Of all records that it has been given.
    pub fn latest_time(&self) -> u64 {
        self.latest_time
    }

    /// The time before which no record can still come, as far as is known.
    pub fn whole_until(&self) -> Option<u64> {
        self.limit.filter(|limit| (1..u64::MAX).contains(limit)).or(self.earliest_time)
    }

    pub fn time_of_last_record(&self) -> Option<u64> {
        Some(self.last_time).filter(|time| *time != 0)
    }

    /// Takes the kernel's records, and gives the others to `other`.
    pub fn add(&mut self, file: usize, run: &Run<'_>, other: impl FnMut(&Record<'_>)) {
        let mut content = self.spare.pop().unwrap_or_default();
        let time_before = self.last_time;
        self.last_time = self.tokenise(run.bytes, time_before, &mut content, other);
        let Some((first, last)) = content.tokens.first().zip(content.tokens.last()) else {
            return self.spare.push(content);
        };
        let (first, origin) =
            (first.time, Origin { file, offset: run.offset, is_unpacked: run.is_unpacked });
        self.latest_time = self.latest_time.max(last.time);
        let earliest = content.tokens.iter().map(|token| token.time).find(|time| *time != 0);
        self.earliest_time = self.earliest_time.into_iter().chain(earliest).min();
        let mut chunk =
            Chunk { origin, len: run.bytes.len(), time_before, spooled_at: None, content: None };
        let is_full = self.resident > self.most_resident;
        if is_full && run.is_unpacked {
            chunk.spooled_at = self.spool(run.bytes);
        }
        // If the disk takes no more, memory must.
        if is_full && (!run.is_unpacked || chunk.spooled_at.is_some()) {
            self.spare.push(content);
        } else {
            content.bytes.clear();
            content.bytes.reserve_exact(run.bytes.len());
            content.bytes.extend_from_slice(run.bytes);
            self.resident += content.size();
            chunk.content = Some(content);
        }
        let index = self.free.pop().unwrap_or(self.chunks.len());
        match self.chunks.get_mut(index) {
            Some(free) => *free = chunk,
            None => self.chunks.push(chunk),
        }
        self.heads.push(Reverse((first, self.count, index)));
        self.count += 1;
    }

    /// Returns the last record's time.
    fn tokenise(
        &self,
        bytes: &[u8],
        mut time: u64,
        content: &mut Content,
        mut other: impl FnMut(&Record<'_>),
    ) -> u64 {
        content.tokens.clear();
        content.next = 0;
        for (at, record) in Record::all(bytes, self.byte_order) {
            if record.kind > record::CALLCHAIN_DEFERRED {
                other(&record);
                continue;
            }
            time = match self.order {
                Order::Time => self.attrs.time_of(&record).unwrap_or(0),
                Order::TimeOfSamples => self.attrs.time_of(&record).unwrap_or(time),
                Order::File => 0,
            };
            content.tokens.push(Token { time, at });
        }
        content.tokens.sort_by_key(|token| token.time);
        time
    }

    fn spool(&mut self, bytes: &[u8]) -> Option<u64> {
        let (file, len) = match &mut self.spool {
            Some(spool) => spool,
            none => none.insert((tempfile::tempfile().ok()?, 0)),
        };
        file.write_all_at(bytes, *len).ok()?;
        Some(std::mem::replace(len, *len + bytes.len() as u64))
    }

    pub fn end_round(&mut self) {
        self.limit = self.limit.max(Some(self.end_of_last_round));
        self.end_of_last_round = self.latest_time;
    }

    pub fn end_input(&mut self) {
        self.limit = Some(u64::MAX);
    }

    /// Gives the earliest record to `take`, with its place in the file. `Ok(false)` if none can go yet.
    #[inline(always)]
    pub fn next(&mut self, take: impl FnOnce(&Record<'_>, Origin)) -> Result<bool, Fault> {
        let Some(&Reverse((_, _, index))) =
            self.heads.peek().filter(|head| Some(head.0.0) <= self.limit)
        else {
            return Ok(false);
        };
        if self.chunks[index].content.is_none() {
            self.reload(index)?;
        }
        let Chunk { origin, content: Some(content), .. } = &mut self.chunks[index] else {
            return Ok(false);
        };
        if let Some(&Token { at, .. }) = content.tokens.get(content.next)
            && let Some(record) = Record::first(&content.bytes[at..], self.byte_order)
        {
            take(
                &record,
                Origin {
                    offset: origin.offset + if origin.is_unpacked { 0 } else { at as u64 },
                    ..*origin
                },
            );
        }
        content.next += 1;
        match (content.tokens.get(content.next), self.heads.peek_mut()) {
            (Some(token), Some(mut head)) => head.0.0 = token.time,
            (_, head) => {
                head.map(PeekMut::pop);
                self.resident -= content.size();
                self.spare.extend(self.chunks[index].content.take());
                self.free.push(index);
            }
        }
        Ok(true)
    }

    #[cold]
    fn reload(&mut self, index: usize) -> Result<(), Fault> {
        let (Chunk { origin, len, time_before, spooled_at, .. }, mut content) =
            (&self.chunks[index], self.spare.pop().unwrap_or_default());
        let (input, mut bytes) = (&self.inputs[origin.file], std::mem::take(&mut content.bytes));
        bytes.resize(*len, 0);
        let read = match spooled_at.zip(self.spool.as_ref()) {
            Some((at, (spool, _))) => spool.read_exact_at(&mut bytes, at).is_ok(),
            None => input.read_at(origin.offset, &mut bytes) == Ok(*len),
        };
        if !read {
            self.heads.pop();
            return Err(
                input.damaged(origin.offset, "records that were read once cannot be read again")
            );
        }
        self.tokenise(&bytes, *time_before, &mut content, |_| {});
        content.bytes = bytes;
        self.resident += content.size();
        self.chunks[index].content = Some(content);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{Attr, sample_bit};

    /// A sample with a time, and then its serial number as the address.
    fn sample(time: u64, serial: usize) -> Vec<u8> {
        [9 | 24 << 48, time, serial as u64].into_iter().flat_map(u64::to_le_bytes).collect()
    }

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(300))]

        #[test]
        fn any_memory_gives_a_stable_sort(
            runs in prop::collection::vec((prop::collection::vec(1..40u64, 1..9), any::<bool>()), 0..12),
            most_resident in 0..2000usize,
        ) {
            let attr = Attr { sample_type: sample_bit::TIME, ..Attr::parse(&[], ByteOrder::Little, Vec::new()) };
            let (attrs, times) = (Attrs::new(vec![attr]), runs.iter().flat_map(|(times, _)| times.clone()));
            let mut expected: Vec<_> = times.enumerate().map(|(serial, time)| sample(time, serial)).collect();
            let file = expected.concat();
            let inputs = [Input::from_bytes("file", file.clone())];
            let mut sorter = Sorter { most_resident, ..Sorter::new(&inputs, &attrs, ByteOrder::Little, Order::Time) };
            let mut at = 0;
            for (times, is_unpacked) in &runs {
                let bytes = &file[at..at + 24 * times.len()];
                let offset = if *is_unpacked { 0 } else { at as u64 };
                sorter.add(0, &Run { bytes, order: ByteOrder::Little, offset, is_unpacked: *is_unpacked, trailer: 0..0 }, |_| {});
                at += bytes.len();
            }
            prop_assert_eq!(sorter.next(|_, _| {}), Ok(false));
            sorter.end_input();
            let mut sorted = Vec::new();
            while sorter.next(|record, _| sorted.push(record.bytes.to_vec())).unwrap() {}
            expected.sort_by_key(|sample| sample[8]);
            prop_assert_eq!((sorted, sorter.resident()), (expected, 0));
        }
    }
}
