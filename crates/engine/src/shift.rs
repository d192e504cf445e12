//! Moves a source's times onto a timeline's.

use std::sync::Arc;

use tracemill_model::{Assistant, Block, Coverage, Cursor};

/// What is added to each time.
#[derive(Clone, Copy)]
pub(crate) struct Shift(pub i128);

impl Shift {
    #[inline(always)]
    fn apply(self, time: u64) -> u64 {
        u64::try_from((i128::from(time) + self.0).max(0)).unwrap_or(u64::MAX)
    }

    pub fn coverage(self, Coverage { begin, end }: Coverage) -> Coverage {
        let [begin, end] = [begin, end].map(|time| time.map(|time| self.apply(time)));
        Coverage { begin, end }
    }

    /// `open` gets the source's own time for `from`.
    pub fn cursor<'a>(
        self,
        from: u64,
        open: impl FnOnce(u64) -> Box<dyn Cursor + 'a>,
    ) -> Box<dyn Cursor + 'a> {
        let from = if matches!(from, 0 | u64::MAX) { from } else { Self(-self.0).apply(from) };
        Box::new(Shifted { inner: open(from), shift: self })
    }
}

struct Shifted<'a> {
    inner: Box<dyn Cursor + 'a>,
    shift: Shift,
}

impl Cursor for Shifted<'_> {
    fn assistant<'a>(&self) -> Option<Arc<dyn Assistant + 'a>>
    where
        Self: 'a,
    {
        self.inner.assistant()
    }

    fn read(&mut self, block: &mut Block, size: usize) -> bool {
        let has_more = self.inner.read(block, size);
        let of_gaps =
            block.gaps.iter_mut().flat_map(|gap| gap.begin.iter_mut().chain(&mut gap.end));
        let times = block.stubs.iter_mut().map(|stub| &mut stub.time).chain(of_gaps);
        times.for_each(|time| *time = self.shift.apply(*time));
        has_more
    }
}
