//! Sorts the records of one run by the time at which they can go.
//!
//! The recorder empties one CPU's buffer after another, and marks the end of each round. No record
//! after a round should be earlier than the latest of the round before it, so all up to that time can go.

use tracemill_model::ByteOrder;

use crate::record::{self, Record};
use crate::{Attrs, Bytes};

/// A round is merged with at most this many tokens before it. What that leaves is sorted at the end.
const MOST_OVERLAP: usize = 64;

/// What a record is sorted by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// Those with no time go first.
    Time,
    /// Those with no time stay behind the record before them.
    TimeOfSamples,
    File,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Token {
    pub time: u64,
    pub at: usize,
}

/// What the records so far tell of time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    pub last_time: u64,
    pub earliest_time: Option<u64>,
    pub latest_time: u64,
    end_of_last_round: u64,
    /// Records up to this time can go.
    pub limit: Option<u64>,
}

impl Progress {
    pub fn new(order: Order) -> Self {
        Self { limit: (order == Order::File).then_some(u64::MAX), ..Self::default() }
    }

    /// The time before which no record can still come, as far as is known.
    pub fn whole_until(&self) -> Option<u64> {
        self.limit.filter(|limit| (1..u64::MAX).contains(limit)).or(self.earliest_time)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Tokeniser<'a> {
    pub attrs: &'a Attrs,
    pub byte_order: ByteOrder,
    pub order: Order,
    /// In a folder, each thread of the recorder had rounds of its own.
    pub heeds_rounds: bool,
    /// A record that comes too late stays behind those that the marks before it have let go.
    pub keeps_late_records_late: bool,
}

impl Tokeniser<'_> {
    /// Makes a token of each of the kernel's records, and gives the others to `other`.
    pub fn tokenise(
        &self,
        bytes: &[u8],
        progress: &mut Progress,
        tokens: &mut Vec<Token>,
        other: impl FnMut(&Record<'_>),
    ) {
        match self.byte_order {
            ByteOrder::Little => self.walk(bytes, ByteOrder::Little, progress, tokens, other),
            ByteOrder::Big => self.walk(bytes, ByteOrder::Big, progress, tokens, other),
        }
        tokens.sort_by_key(|token| token.time);
    }

    #[inline(always)]
    fn walk(
        &self,
        bytes: &[u8],
        byte_order: ByteOrder,
        progress: &mut Progress,
        tokens: &mut Vec<Token>,
        mut other: impl FnMut(&Record<'_>),
    ) {
        let time_offset = self.attrs.time_offset().filter(|_| self.order != Order::File);
        let (mut time, mut start, mut is_sorted) = (progress.last_time, 0, true);
        let mut floor = 0;
        // Another core may have read them last. To take its lines over one by one takes far longer.
        tokens.fill(Token::default());
        tokens.clear();
        for (at, record) in Record::all(bytes, byte_order) {
            record::prefetch_followers(bytes, at);
            let before = time;
            if record.kind == record::SAMPLE
                && let Some(bytes) = time_offset.and_then(|offset| record.bytes.get(offset..))
                && let Some(own) = Bytes::new(bytes, byte_order).u64()
                && !matches!(own, 0 | u64::MAX)
            {
                time = own;
            } else if record.kind <= record::CALLCHAIN_DEFERRED {
                time = self.time_of(&record, time);
            } else {
                other(&record);
                if record.kind == record::FINISHED_ROUND && self.heeds_rounds {
                    settle(tokens, start, is_sorted, floor, progress);
                    progress.limit = progress.limit.max(Some(progress.end_of_last_round));
                    progress.end_of_last_round = progress.latest_time;
                    (start, is_sorted) = (tokens.len(), true);
                    if self.keeps_late_records_late && self.order != Order::File {
                        floor = progress.limit.unwrap_or(0);
                    }
                }
                continue;
            }
            is_sorted &= before <= time;
            tokens.push(Token { time, at });
        }
        progress.last_time = time;
        settle(tokens, start, is_sorted, floor, progress);
    }

    #[inline(never)]
    fn time_of(&self, record: &Record<'_>, before: u64) -> u64 {
        match self.order {
            Order::Time => self.attrs.time_of(record).unwrap_or(0),
            Order::TimeOfSamples => self.attrs.time_of(record).unwrap_or(before),
            Order::File => 0,
        }
    }
}

/// Sorts the round that begins at `start`, and merges it into the end of those before.
#[inline(always)]
fn settle(
    tokens: &mut [Token],
    start: usize,
    is_sorted: bool,
    floor: u64,
    progress: &mut Progress,
) {
    let (before, round) = tokens.split_at_mut(start);
    if !is_sorted {
        round.sort_by_key(|token| token.time);
    }
    let Some(last) = round.last() else { return };
    progress.latest_time = progress.latest_time.max(last.time);
    if let Some(earliest) = round.iter().map(|token| token.time).find(|time| *time != 0) {
        progress.earliest_time = Some(progress.earliest_time.unwrap_or(u64::MAX).min(earliest));
    }
    round.iter_mut().take_while(|token| token.time < floor).for_each(|token| token.time = floor);
    let later =
        before.iter().rev().take(MOST_OVERLAP).take_while(|token| token.time > round[0].time);
    if let overlap @ 1.. = later.count() {
        tokens[start - overlap..].sort_by_key(|token| token.time);
    }
}
