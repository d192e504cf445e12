//! Turns one CPU's pages into stubs, and whatever is missing between them into gaps.

use std::ops::Range;
use std::sync::Arc;

use tracemill_input::room;
use tracemill_model::{Assistant, Block, Cursor, Fault, FaultKind, Gap, GapCause};

use crate::catalog::Catalog;
use crate::feed::Feed;
use crate::page::{BadRecord, PageHeader};
use crate::time::TimeMap;
use crate::trace::CpuData;

/// A time that is this far out of line with its neighbours is damaged: about a second.
pub(crate) const IMPOSSIBLY_FAR: u64 = 1 << 30;

pub(crate) struct PageCursor<'a> {
    data: &'a CpuData,
    times: &'a TimeMap,
    catalog: &'a Catalog,
    feed: Feed<'a>,
    /// Read but not scanned: a page is scanned once the timestamp of the next is known.
    carry: Vec<u8>,
    /// Where in the file the last portion came from.
    last_offset: u64,
    /// How much of the data earlier blocks have accounted for.
    accounted: u64,
    /// The last event's timestamp, as the page has it.
    last_time: Option<u64>,
    is_at_start: bool,
    /// A gap whose end is not known yet, and how many events it has taken.
    open_gap: Option<(GapCause, Option<u64>)>,
    has_met_undescribed: bool,
    /// Losses that the kernel only counted, until they are reported.
    unmarked_losses: u64,
}

impl<'a> PageCursor<'a> {
    pub fn new(data: &'a CpuData, catalog: &'a Catalog, from: u64) -> Self {
        let mut feed = data.feed().shared();
        let start = feed.position();
        if from > 0 {
            feed.seek(|time| data.times.apply(time) < from);
        }
        Self {
            data,
            times: &data.times,
            catalog,
            carry: Vec::new(),
            last_offset: feed.position(),
            accounted: data.range.start,
            last_time: None,
            is_at_start: feed.position() == start,
            open_gap: None,
            has_met_undescribed: false,
            unmarked_losses: data.unmarked_losses,
            feed,
        }
    }

    /// Gives only what the pages hold, with their own times.
    pub fn uncorrected(self) -> Self {
        Self { times: TimeMap::IDENTITY, unmarked_losses: 0, ..self }
    }

    /// Scans the page at `range` of the block, which may be cut short. `offset` is for messages.
    ///
    /// `next_time` is the later timestamp of the next two pages, as one may be damaged.
    fn scan(
        &mut self,
        block: &mut Block,
        range: Range<usize>,
        offset: u64,
        next_time: Option<u64>,
    ) {
        let header = match self.data.format.header(&block.bytes[range.clone()]) {
            Ok(header) => header,
            Err(cause) => return self.lose(block, self.data.input.damaged(offset, cause), None),
        };
        let (marks, is_whole) = (block.stubs.len(), header.end <= range.len());
        let page = &block.bytes[range.clone()][..header.end.min(range.len())];
        let base = u32::try_from(range.start).unwrap_or_default();
        let scanned = self.data.format.scan(page, base, &self.catalog.types, &mut block.stubs);
        // If the next pages are earlier than the last one too, the clock was set back.
        let before = self.last_time.unwrap_or(0);
        let next_time = next_time.filter(|next| *next >= before.max(1));
        let is_late =
            |time: u64| next_time.is_some_and(|next| time.saturating_sub(next) > IMPOSSIBLY_FAR);
        let end_time = block.stubs[marks..].last().map_or(header.time, |stub| stub.time);
        let is_early = next_time.is_some() && before.saturating_sub(end_time) > IMPOSSIBLY_FAR;
        if is_late(header.time) || (is_early && header.time <= end_time) {
            let count = block.stubs.drain(marks..).count() as u64;
            let cause = format!("a page's timestamp, {}, is far from its neighbours'", header.time);
            return self.lose(block, self.data.input.damaged(offset, cause), Some(count));
        }
        // The gaps before the page go before its events.
        let events = block.stubs.len() - marks;
        self.close_gaps(block, &header);
        let first = block.stubs.len() - events;
        block.stubs[marks..].rotate_left(events);
        if is_late(end_time) {
            let sound = block.stubs[first..].iter().take_while(|stub| !is_late(stub.time)).count();
            let count = Some(block.stubs.drain(first + sound..).count() as u64);
            let cause =
                format!("a page's events reach {end_time}, long after the next page starts");
            self.lose(
                block,
                self.data.input.damaged(offset, cause),
                count.filter(|_| scanned.is_ok()),
            );
        } else if let (Err(BadRecord(at)), true) = (scanned, is_whole) {
            // The damage may lie well before the place where it shows.
            let sound =
                block.stubs[first..].iter().take_while(|stub| self.catalog.fits(stub)).count();
            block.stubs.truncate(first + sound);
            let cause = format!("the record at byte {at} of a page does not fit in it");
            self.lose(block, self.data.input.damaged(offset, cause), None);
        } else if !is_whole && self.open_gap.is_none() {
            self.open_gap = Some((GapCause::CutOff, None));
        }
        if self.data.has_time_marks
            && header.end == self.data.format.header_size()
            && header.missed.is_none()
        {
            (self.last_time, self.is_at_start) = (Some(header.time), false);
        }
        self.accept(block, first, offset);
    }

    /// Finishes the stubs from `first` on.
    fn accept(&mut self, block: &mut Block, first: usize, offset: u64) {
        let stubs = &mut block.stubs[first..];
        self.last_time = stubs.last().map(|stub| stub.time).or(self.last_time);
        self.is_at_start &= stubs.is_empty();
        if !self.times.is_identity() {
            stubs.iter_mut().for_each(|stub| stub.time = self.times.apply(stub.time));
        }
        let undescribed = self.catalog.types.undescribed;
        if !self.has_met_undescribed
            && let Some(stub) = stubs.iter().find(|stub| stub.type_id == undescribed)
        {
            let id = self.data.format.order.read(&stub.payload(&block.bytes)[..2]);
            let cause = format!("an event has the id {id}, for which the file has no format");
            block.faults.push(self.data.input.fault(FaultKind::Undescribed, offset, cause));
            self.has_met_undescribed = true;
        }
    }

    fn lose(&mut self, block: &mut Block, fault: Fault, count: Option<u64>) {
        let cause =
            if fault.kind == FaultKind::Damaged { GapCause::Damaged } else { GapCause::CutOff };
        // One message is enough for a run of damage.
        if self.open_gap.is_none_or(|(open, _)| open != GapCause::Damaged || cause != open) {
            block.faults.push(fault);
        }
        self.open_gap = Some((cause, count.filter(|_| self.open_gap.is_none())));
    }

    /// Ends the gaps that lie before a page.
    fn close_gaps(&mut self, block: &mut Block, header: &PageHeader) {
        let is_first = self.is_at_start && self.open_gap.is_none();
        let cause = if is_first { GapCause::Overwritten } else { GapCause::Dropped };
        for (cause, count) in
            [self.open_gap.take(), header.missed.map(|count| (cause, count))].into_iter().flatten()
        {
            let end = Some(self.times.apply(header.time));
            self.push_gap(block, Gap { count, ..Gap::new(cause, self.last_shown_time(), end) });
        }
    }

    fn last_shown_time(&self) -> Option<u64> {
        self.last_time.map(|time| self.times.apply(time))
    }

    /// A gap is shown where it begins.
    fn push_gap(&self, block: &mut Block, gap: Gap) {
        block.push_gap(self.last_shown_time().unwrap_or(0), gap);
    }

    fn finish(&mut self, block: &mut Block) {
        let cut = self.data.is_unfinished.then_some((GapCause::CutOff, None));
        if let Some((cause, count)) = self.open_gap.take().or(cut) {
            self.push_gap(block, Gap { count, ..Gap::new(cause, self.last_shown_time(), None) });
        }
    }
}

impl Cursor for PageCursor<'_> {
    fn assistant<'a>(&self) -> Option<Arc<dyn Assistant + 'a>>
    where
        Self: 'a,
    {
        Some(self.feed.ahead.clone()?)
    }

    fn read(&mut self, block: &mut Block, size: usize) -> bool {
        // No page says when these were lost, so they come first, where no range of time hides them.
        if let count @ 1.. = std::mem::take(&mut self.unmarked_losses) {
            let cause = GapCause::Dropped;
            block.push_gap(0, Gap { count: Some(count), ..Gap::new(cause, None, None) });
        }
        let format = self.data.format;
        let (mut scanned, mut filled) = (0, self.carry.len());
        room(&mut block.bytes, 0, filled).copy_from_slice(&self.carry);
        loop {
            let portion = self.feed.fill(&mut block.bytes, filled, size);
            let (portion_start, is_break) =
                (filled, portion.fault.is_some() || self.feed.is_done());
            filled += portion.len;
            let needed = format.header_size() + if is_break { 0 } else { format.size };
            let mut offset = portion.offset;
            while scanned + needed <= filled {
                offset = match (self.data.compression, scanned < portion_start) {
                    (None, _) => portion.offset + scanned as u64 - portion_start as u64,
                    (Some(_), true) => self.last_offset,
                    (Some(_), false) => portion.offset,
                };
                let end = filled.min(scanned + format.size);
                let time = |at| format.time(block.bytes.get(at..filled)?);
                let next_time = time(end).max(time(end + format.size));
                self.scan(block, scanned..end, offset, next_time);
                scanned = end;
            }
            self.last_offset = portion.offset;
            if is_break {
                let is_in_page =
                    matches!(self.open_gap, Some((GapCause::CutOff, _))) || scanned < filled;
                let short = || {
                    self.data.input.fault(
                        FaultKind::CutOff,
                        offset,
                        "a CPU's data ends inside a page",
                    )
                };
                if let Some(fault) = portion.fault.or_else(|| is_in_page.then(short)) {
                    self.lose(block, fault, None);
                }
                scanned = filled;
            }
            // Stop before the next portion would overfill the block.
            if is_break || (scanned > 0 && filled + portion.len > size) {
                break;
            }
        }
        self.carry.clear();
        self.carry.extend_from_slice(&block.bytes[scanned..filled]);
        block.stored_size = self.feed.position().saturating_sub(self.accounted);
        self.accounted = self.feed.position();
        if self.feed.is_done() {
            self.finish(block);
        }
        !self.feed.is_done()
    }
}
