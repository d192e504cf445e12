//! One stream's events and gaps, one at a time, with times as its pages have them.

use tracemill_engine::Faults;
use tracemill_ftrace::TraceDat;
use tracemill_model::{Block, Cursor, Gap};

pub(super) enum Item<'a> {
    Event { time: u64, payload: &'a [u8] },
    Gap(Gap),
}

pub(super) struct Items<'a> {
    trace: &'a TraceDat,
    stream: usize,
    /// `None` once it has given all that is wanted.
    cursor: Option<Box<dyn Cursor + 'a>>,
    to: u64,
    block: Block,
    block_size: usize,
    given: usize,
    progress: &'a (dyn Fn(u64) + Sync),
    pub faults: Faults,
}

impl<'a> Items<'a> {
    /// Reads from shortly before the shown time `from` until shortly after `to`.
    pub fn new(
        trace: &'a TraceDat,
        stream: usize,
        from: u64,
        to: u64,
        block_size: usize,
        progress: &'a (dyn Fn(u64) + Sync),
    ) -> Self {
        let cursor = Some(trace.stored_cursor(stream, from));
        let (block, faults) = Default::default();
        Self { trace, stream, cursor, to, block, block_size, given: 0, progress, faults }
    }

    /// The shown time of the next item, and whether that is a gap.
    pub fn peek(&mut self) -> Option<(u64, bool)> {
        self.fill()?;
        let stub = &self.block.stubs[self.given];
        Some((self.trace.shown_time(self.stream)(stub.time), stub.is_gap()))
    }

    /// The next item, which stays the next.
    #[inline]
    pub fn look(&mut self) -> Option<Item<'_>> {
        self.fill()?;
        Some(self.item(self.given))
    }

    #[inline]
    pub fn next(&mut self) -> Option<Item<'_>> {
        self.fill()?;
        self.given += 1;
        Some(self.item(self.given - 1))
    }

    #[inline]
    fn item(&self, index: usize) -> Item<'_> {
        let stub = &self.block.stubs[index];
        match self.block.gap(stub) {
            Some(gap) => Item::Gap(*gap),
            None => Item::Event { time: stub.time, payload: stub.payload(&self.block.bytes) },
        }
    }

    #[inline]
    fn fill(&mut self) -> Option<()> {
        while self.given == self.block.stubs.len() {
            let cursor = self.cursor.as_mut()?;
            self.block.clear();
            self.given = 0;
            let has_more = cursor.read(&mut self.block, self.block_size);
            let shown = self.trace.shown_time(self.stream);
            if !has_more || self.block.stubs.last().is_some_and(|last| shown(last.time) > self.to) {
                self.cursor = None;
            }
            self.faults.extend(self.block.faults.drain(..));
            (self.progress)(self.block.stored_size);
        }
        Some(())
    }
}
