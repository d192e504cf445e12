//! Puts records in order of time, in bounded memory.
//!
//! Records stay in the chunk that they were read in, which sorts its own tokens; a heap merges the
//! chunks, as far as the `rounds` allow. When rounds are huge or not marked, later chunks are dropped
//! but for their earliest time, and are read again when the merge gets there. Only those that overlap
//! in time are then in memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::os::unix::fs::FileExt;

use prefetch_index::prefetch_index;
use tracemill_input::{Input, room};
use tracemill_model::Fault;

use crate::record::Record;
use crate::rounds::{Progress, Token, Tokeniser};
use crate::simple::REACH;
use crate::{Feed, Run};

const MOST_RESIDENT: usize = 96 << 20;
/// To touch fresh memory takes longer than to read a chunk twice. So beyond this much, memory grows
/// only by a share of what has gone through, in a recording that is long enough to use it again.
const LEAST_RESIDENT: usize = 2 << 20;
const RESIDENT_SHARE: usize = 8;
/// A chunk that has waited is no longer in the cache.
const PREFETCH_DISTANCE: usize = 1024;

/// Where a record or a chunk was read from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Origin {
    pub file: usize,
    pub offset: u64,
    is_unpacked: bool,
}

impl Origin {
    /// Of the record that is `at` bytes into this chunk.
    pub fn advanced(self, at: usize) -> Self {
        Self { offset: self.offset + if self.is_unpacked { 0 } else { at as u64 }, ..self }
    }
}

#[derive(Default)]
struct Chunk {
    origin: Origin,
    len: usize,
    /// As it was before the chunk's first record.
    progress: Progress,
    /// Where unpacked bytes were put to be read again.
    spooled_at: Option<u64>,
    content: Option<Content>,
}

#[derive(Default)]
pub(crate) struct Content {
    /// The records, and at least [`REACH`] bytes that mean nothing.
    bytes: Vec<u8>,
    tokens: Vec<Token>,
    next: usize,
}

impl Content {
    fn size(&self) -> usize {
        self.bytes.capacity() + self.tokens.capacity() * size_of::<Token>()
    }

    fn room(&mut self, len: usize) -> &mut [u8] {
        self.next = 0;
        &mut room(&mut self.bytes, 0, len + REACH)[..len]
    }
}

/// A copy of a run, with its tokens in order.
pub(crate) struct SortedRun(Chunk);

impl SortedRun {
    /// Takes the kernel's records, and gives the others to `other`. A run that fills its feed's
    /// window is not copied, and needs [`Self::take_window`].
    pub fn new(
        file: usize,
        run: &Run<'_>,
        tokeniser: &Tokeniser<'_>,
        progress: &mut Progress,
        mut content: Content,
        other: impl FnMut(&Record<'_>),
    ) -> Self {
        let origin = Origin { file, offset: run.offset, is_unpacked: run.is_unpacked };
        let (len, before) = (run.bytes.len(), *progress);
        tokeniser.tokenise(run.bytes, progress, &mut content.tokens, other);
        if !run.fills_window {
            content.room(len).copy_from_slice(run.bytes);
        }
        Self(Chunk { origin, len, progress: before, spooled_at: None, content: Some(content) })
    }

    pub fn take_window(&mut self, feed: &mut Feed<'_>) {
        if let Chunk { len, content: Some(content), .. } = &mut self.0 {
            feed.trade_window(&mut content.bytes);
            content.room(*len);
        }
    }
}

/// A chunk's earliest time, its number in the order of reading, and its index.
type Head = (u64, u64, usize);

pub(crate) struct Sorter<'a> {
    inputs: &'a [Input],
    tokeniser: Tokeniser<'a>,
    /// Records up to this time can go.
    pub limit: Option<u64>,
    chunks: Vec<Chunk>,
    free: Vec<usize>,
    /// The chunk that is being taken from. The heap has its rivals.
    current: Option<Head>,
    heads: BinaryHeap<Reverse<Head>>,
    count: u64,
    pub spare: Vec<Content>,
    waiting: usize,
    resident: usize,
    /// For chunks that the file has as they are.
    allowance: usize,
    most_resident: usize,
    spool: Option<(File, u64)>,
}

impl<'a> Sorter<'a> {
    /// The caller lets at least `slack` bytes wait.
    pub fn new(inputs: &'a [Input], tokeniser: Tokeniser<'a>, slack: usize) -> Self {
        Self {
            inputs,
            tokeniser,
            limit: None,
            chunks: Vec::new(),
            free: Vec::new(),
            current: None,
            heads: BinaryHeap::new(),
            count: 0,
            spare: Vec::new(),
            waiting: 0,
            resident: 0,
            allowance: 2 * slack + LEAST_RESIDENT,
            most_resident: MOST_RESIDENT,
            spool: None,
        }
    }

    /// How many bytes of records it holds, in memory or not.
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    pub fn add(&mut self, SortedRun(mut chunk): SortedRun) {
        let Some(content) = chunk.content.take() else { return };
        let Some(&Token { time: first, .. }) = content.tokens.first() else {
            return self.spare.push(content);
        };
        if chunk.origin.is_unpacked && self.resident > self.most_resident {
            chunk.spooled_at = self.spool(&content.bytes[..chunk.len]);
        }
        // If the disk takes no more, memory must.
        let is_dropped = match chunk.origin.is_unpacked {
            true => chunk.spooled_at.is_some(),
            false => self.resident > self.allowance.min(self.most_resident),
        };
        if is_dropped {
            self.spare.push(content);
        } else {
            self.resident += content.size();
            chunk.content = Some(content);
        }
        self.waiting += chunk.len;
        let index = self.free.pop().unwrap_or(self.chunks.len());
        match self.chunks.get_mut(index) {
            Some(free) => *free = chunk,
            None => self.chunks.push(chunk),
        }
        self.heads.push(Reverse((first, self.count, index)));
        self.count += 1;
    }

    fn spool(&mut self, bytes: &[u8]) -> Option<u64> {
        let (file, len) = match &mut self.spool {
            Some(spool) => spool,
            none => none.insert((tempfile::tempfile().ok()?, 0)),
        };
        file.write_all_at(bytes, *len).ok()?;
        Some(std::mem::replace(len, *len + bytes.len() as u64))
    }

    /// Gives the earliest records to `take`, while they are of one chunk and it returns true. It gets
    /// the chunk's bytes, the record's place in them, and the chunk's origin. `Ok(false)` if none can go yet.
    #[inline(always)]
    pub fn next(
        &mut self,
        mut take: impl FnMut(&[u8], usize, &Origin) -> bool,
    ) -> Result<bool, Fault> {
        match (&mut self.current, self.heads.peek_mut()) {
            (Some(current), Some(mut rival)) if rival.0 < *current => {
                std::mem::swap(current, &mut rival.0);
            }
            (none @ None, Some(first)) => *none = Some(PeekMut::pop(first).0),
            _ => {}
        }
        let Some(((_, number, index), limit)) =
            self.current.zip(self.limit).filter(|((time, ..), limit)| time <= limit)
        else {
            return Ok(false);
        };
        let until = self.heads.peek().map_or(limit, |Reverse((time, rival, _))| {
            limit.min(time.saturating_sub((*rival < number).into()))
        });
        if self.chunks[index].content.is_none() {
            self.reload(index).inspect_err(|_| self.remove(index))?;
        }
        let Chunk { origin, content: Some(content), .. } = &mut self.chunks[index] else {
            return Ok(false);
        };
        let mut tokens = &content.tokens[content.next..];
        while let [token, rest @ ..] = tokens {
            tokens = rest;
            prefetch_index(tokens, 16);
            for line in 0..4 {
                prefetch_index(&content.bytes, token.at + PREFETCH_DISTANCE + 64 * line);
            }
            if !take(&content.bytes, token.at, origin)
                || rest.first().is_some_and(|next| next.time > until)
            {
                break;
            }
        }
        content.next = content.tokens.len() - tokens.len();
        match tokens.first() {
            Some(token) => self.current = Some((token.time, number, index)),
            None => self.remove(index),
        }
        Ok(true)
    }

    fn remove(&mut self, current: usize) {
        let Chunk { len, content, .. } = std::mem::take(&mut self.chunks[current]);
        self.waiting -= len;
        self.resident -= content.as_ref().map_or(0, Content::size);
        self.allowance = self.allowance.saturating_add(len / RESIDENT_SHARE);
        self.spare.extend(content);
        self.free.push(current);
        self.current = None;
    }

    #[cold]
    fn reload(&mut self, index: usize) -> Result<(), Fault> {
        let Chunk { origin, len, mut progress, spooled_at, .. } = self.chunks[index];
        let (input, mut content) =
            (&self.inputs[origin.file], self.spare.pop().unwrap_or_default());
        let is_read = match spooled_at.zip(self.spool.as_ref()) {
            Some((at, (spool, _))) => spool.read_exact_at(content.room(len), at).is_ok(),
            None => input.read_at(origin.offset, content.room(len)) == Ok(len),
        };
        if !is_read {
            return Err(
                input.damaged(origin.offset, "records that were read once cannot be read again")
            );
        }
        self.tokeniser.tokenise(&content.bytes[..len], &mut progress, &mut content.tokens, |_| {});
        self.resident += content.size();
        self.chunks[index].content = Some(content);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::rounds::Order;
    use crate::{Attr, Attrs, sample_bit};
    use tracemill_model::ByteOrder;

    /// A sample with a time, and then its serial number as the address.
    fn sample(time: u64, serial: usize) -> Vec<u8> {
        [9 | 24 << 48, time, serial as u64].into_iter().flat_map(u64::to_le_bytes).collect()
    }

    fn timed() -> Attrs {
        let blank = Attr::parse(&[], ByteOrder::Little, Vec::new());
        Attrs::new(vec![Attr { sample_type: sample_bit::TIME, ..blank }])
    }

    fn tokeniser(attrs: &Attrs) -> Tokeniser<'_> {
        let (byte_order, order) = (ByteOrder::Little, Order::Time);
        Tokeniser { attrs, byte_order, order, heeds_rounds: true, keeps_late_records_late: true }
    }

    fn add(sorter: &mut Sorter<'_>, progress: &mut Progress, run: &Run<'_>) {
        let content = sorter.spare.pop().unwrap_or_default();
        sorter.add(SortedRun::new(0, run, &{ sorter.tokeniser }, progress, content, |_| {}));
        sorter.limit = progress.limit;
    }

    fn drain(sorter: &mut Sorter<'_>) -> Vec<Vec<u8>> {
        let mut sorted = Vec::new();
        let mut take = |bytes: &[u8], at, _: &Origin| {
            sorted.push(bytes[at..at + 24].to_vec());
            sorted.len() % 5 != 0
        };
        while sorter.next(&mut take).unwrap() {}
        sorted
    }

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(300))]

        #[test]
        fn any_memory_gives_a_stable_sort(
            runs in prop::collection::vec((prop::collection::vec(1..40u64, 1..9), any::<bool>()), 0..12),
            most_resident in 0..2000usize,
        ) {
            let (attrs, times) = (timed(), runs.iter().flat_map(|(times, _)| times.clone()));
            let mut expected: Vec<_> = times.enumerate().map(|(serial, time)| sample(time, serial)).collect();
            let file = expected.concat();
            let inputs = [Input::from_bytes("file", file.clone())];
            let mut sorter = Sorter { most_resident, ..Sorter::new(&inputs, tokeniser(&attrs), 0) };
            let mut progress = Progress::default();
            let mut at = 0;
            for (times, is_unpacked) in &runs {
                let bytes = &file[at..at + 24 * times.len()];
                let offset = if *is_unpacked { 0 } else { at as u64 };
                add(&mut sorter, &mut progress, &Run { bytes, order: ByteOrder::Little, offset, is_unpacked: *is_unpacked, fills_window: false, trailer: 0..0 });
                at += bytes.len();
            }
            prop_assert_eq!(sorter.next(|_, _, _| true), Ok(false));
            sorter.limit = Some(u64::MAX);
            let sorted = drain(&mut sorter);
            expected.sort_by_key(|sample| sample[8]);
            prop_assert_eq!((sorted, sorter.resident, sorter.waiting()), (expected, 0, 0));
        }

        #[test]
        fn joined_rounds_go_as_they_would_one_by_one(
            runs in prop::collection::vec(prop::collection::vec(prop::collection::vec(0..9u64, 0..90), 1..5), 0..6),
            most_resident in 0..20_000usize,
        ) {
            let (mut file, mut ends, mut expected) = (Vec::new(), Vec::new(), Vec::new());
            let (mut waiting, mut limit, mut latest, mut base) = (Vec::new(), 0, 0, 0);
            for rounds in &runs {
                for round in rounds {
                    base += 1;
                    for time in round.iter().map(|delta| base + delta) {
                        waiting.push(sample(time, file.len()));
                        file.extend(sample(time, file.len()));
                        latest = latest.max(time);
                    }
                    file.extend((68u64 | 8 << 48).to_le_bytes());
                    waiting.sort_by_key(|sample| sample[8]);
                    expected.extend(waiting.extract_if(.., |sample| u64::from(sample[8]) <= limit));
                    limit = latest;
                }
                ends.push(file.len());
            }
            expected.append(&mut waiting);
            let (attrs, inputs) = (timed(), [Input::from_bytes("file", file.clone())]);
            let mut sorter = Sorter { most_resident, ..Sorter::new(&inputs, tokeniser(&attrs), 0) };
            let mut progress = Progress::default();
            let (mut sorted, mut at) = (Vec::new(), 0);
            for end in ends {
                add(&mut sorter, &mut progress, &Run { bytes: &file[at..end], order: ByteOrder::Little, offset: at as u64, is_unpacked: false, fills_window: false, trailer: 0..0 });
                sorted.extend(drain(&mut sorter));
                at = end;
            }
            sorter.limit = Some(u64::MAX);
            sorted.extend(drain(&mut sorter));
            prop_assert_eq!(sorted, expected);
        }
    }
}
