//! Packs events into sub-buffers, as the kernel does.

use tracemill_model::{ByteOrder, Gap, GapCause};

use crate::cursor::IMPOSSIBLY_FAR;
use crate::page::{
    DELTA_BITS, LONG_RECORD, MISSED_EVENTS, MISSED_STORED, PADDING, PageFormat, STAMP_BITS,
    TIME_EXTEND,
};

/// Its pages may be empty, to mark a time. Those count only in a file that has
/// [omissions](super::FileOption::omissions), be they none.
pub struct Pager {
    format: PageFormat,
    /// Whole pages, and then the open one.
    bytes: Vec<u8>,
    open: Option<OpenPage>,
    /// What a reader will take for the last time that was recorded.
    last_time: Option<u64>,
    /// Nothing has been written but marks of loss.
    is_at_start: bool,
}

struct OpenPage {
    start: usize,
    /// Where its records must end.
    limit: usize,
    /// What the next record counts from.
    time: u64,
    missed: Option<Option<u64>>,
}

impl Pager {
    pub(crate) fn new(format: PageFormat) -> Self {
        Self { format, bytes: Vec::new(), open: None, last_time: None, is_at_start: true }
    }

    /// Whether an event would be the first of a page.
    pub fn needs_page(&self, time: u64, len: usize) -> bool {
        self.open.as_ref().is_none_or(|page| {
            let Some(delta) = time.checked_sub(page.time).filter(|it| it >> STAMP_BITS == 0) else {
                return true;
            };
            let extension = if delta >> DELTA_BITS == 0 { 0 } else { 8 };
            self.bytes.len() + extension + if is_short(len) { 4 } else { 8 } + len > page.limit
        })
    }

    /// `payload` is from a page of this format, so it fits in one and is a multiple of four bytes.
    pub fn event(&mut self, time: u64, payload: &[u8]) {
        if self.needs_page(time, payload.len()) {
            self.prepare_step_to(time);
            self.open_page(time, None);
        }
        let before =
            self.open.as_mut().map_or(time, |page| std::mem::replace(&mut page.time, time));
        let mut delta = time - before;
        if delta >> DELTA_BITS != 0 {
            self.record_header(TIME_EXTEND, delta & ((1 << DELTA_BITS) - 1));
            self.put(4, delta >> DELTA_BITS);
            delta = 0;
        }
        match u32::try_from(payload.len() / 4) {
            Ok(words) if is_short(payload.len()) => self.record_header(words, delta),
            _ => {
                self.record_header(LONG_RECORD, delta);
                self.put(4, payload.len() as u64 + 4);
            }
        }
        self.bytes.extend_from_slice(payload);
        (self.last_time, self.is_at_start) = (Some(time), false);
    }

    /// Marks a loss as the kernel does, if a reader would then find this very gap. Says whether.
    pub fn gap(&mut self, gap: &Gap) -> bool {
        let Some(end) = gap.end.filter(|_| gap.packets.is_none() && gap.cpu.is_none()) else {
            return false;
        };
        if self.format.word == 4 && gap.count > Some(u32::MAX.into()) {
            return false;
        }
        match (gap.cause, gap.begin) {
            (GapCause::Overwritten, None) if self.is_at_start => {}
            (GapCause::Dropped, Some(_)) if gap.begin == self.last_time => {}
            (GapCause::Dropped, Some(begin @ 1..)) => {
                self.prepare_step_to(begin);
                self.mark_time(begin);
            }
            _ => return false,
        }
        if self.last_time > Some(end) {
            return false;
        }
        self.open_page(end, Some(gap.count));
        true
    }

    /// Ends the open page, so that the next event starts one.
    pub fn end_page(&mut self) {
        let Some(OpenPage { start, missed, .. }) = self.open.take() else { return };
        let (word, header_size) = (self.format.word, self.format.header_size());
        let mut commit = (self.bytes.len() - start - header_size) as u64;
        if let Some(count) = missed {
            commit |= MISSED_EVENTS | count.map_or(0, |_| MISSED_STORED);
            count.into_iter().for_each(|count| self.put(word, count));
        }
        let end = self.bytes.len();
        self.put(word, commit);
        self.bytes.copy_within(end.., start + header_size - word);
        self.bytes.truncate(end);
        self.bytes.resize(start + self.format.size, 0);
    }

    /// The size of the pages that have ended and are not yet taken.
    pub fn ready(&self) -> usize {
        self.open.as_ref().map_or(self.bytes.len(), |page| page.start)
    }

    pub fn take(&mut self) -> Vec<u8> {
        let (ready, mut rest) = (self.ready(), Vec::with_capacity(self.bytes.capacity()));
        rest.extend(self.bytes.drain(ready..));
        if let Some(page) = &mut self.open {
            (page.start, page.limit) = (0, page.limit - ready);
        }
        std::mem::replace(&mut self.bytes, rest)
    }

    /// A reader takes a page for damaged if the two after it are far earlier, or if it is far earlier
    /// than those on both sides. With these marks, it sees a clock that was set back.
    fn prepare_step_to(&mut self, time: u64) {
        if let Some(last) = self.last_time.filter(|it| it.saturating_sub(time) > IMPOSSIBLY_FAR) {
            [last, time.max(1), time.max(1)].into_iter().for_each(|time| self.mark_time(time));
        }
    }

    /// With 0, the page would be blank.
    fn mark_time(&mut self, time: u64) {
        self.open_page(time, None);
        self.end_page();
        (self.last_time, self.is_at_start) = (Some(time), false);
    }

    fn open_page(&mut self, time: u64, missed: Option<Option<u64>>) {
        self.end_page();
        let (start, word) = (self.bytes.len(), self.format.word);
        let limit = start + self.format.size - missed.flatten().map_or(0, |_| word);
        self.put(8, time);
        self.put(word, 0);
        self.open = Some(OpenPage { start, limit, time, missed });
    }

    #[inline(always)]
    fn record_header(&mut self, kind: u32, delta: u64) {
        // C fills bit-fields from the other end on a big-endian machine.
        match self.format.order {
            ByteOrder::Little => self.put(4, delta << 5 | u64::from(kind)),
            ByteOrder::Big => self.put(4, u64::from(kind) << DELTA_BITS | delta),
        }
    }

    #[inline(always)]
    fn put(&mut self, size: usize, value: u64) {
        match self.format.order {
            ByteOrder::Little => self.bytes.extend_from_slice(&value.to_le_bytes()[..size]),
            ByteOrder::Big => self.bytes.extend_from_slice(&value.to_be_bytes()[8 - size..]),
        }
    }
}

/// Whether a record's first word can hold the length.
fn is_short(len: usize) -> bool {
    (1..PADDING as usize).contains(&(len / 4))
}
