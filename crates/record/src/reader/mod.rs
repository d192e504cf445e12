//! Takes one CPU's pages from the kernel, and sees that each loss in them has its count.
//!
//! The kernel marks the first page after a loss, and puts the count after that page's events, but
//! only if there is room. A missing count is the CPU's `overrun` counter less all the other counts.
//! That holds for a reading of the counter which no further mark follows, and for one missing count
//! at a time. So from then on until it is known, pages are asked for short, which leaves the room.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};

use rustc_hash::FxHashSet;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use tracemill_ftrace::Inspector;

use crate::Error;
use crate::stats::Stats;
use crate::tracefs::{Tracefs, failed};

/// A page may come in parts, of which only the first has the mark: the rest of one that was being
/// written, and then the two parts of one asked for short.
const READS_TO_THE_NEXT_PAGE: usize = 3;
/// Past this many readings of the counter, a count stays unknown rather than hold up the pages.
const PATIENCE: usize = 64;

/// Of so many pages in a row that are nearly empty, one was taken from under the writer: a page
/// that the writer has left holds more than a page together with the next, and only the first may
/// be the rest of one.
const SPARSE_PAGES: usize = 3;

/// The kernel's side.
pub(crate) trait Ring {
    /// Fills `page`, with events in no more than its first `room` bytes. False if there are none.
    fn take(&mut self, page: &mut [u8], room: usize) -> Result<bool, Error>;

    /// `None` if the buffer has no counters.
    fn stats(&self) -> Result<Option<Stats>, Error>;
}

/// What has been seen in the pages since it was last cleared.
#[derive(Default)]
pub(crate) struct Seen {
    pub events: u64,
    pub has_loss: bool,
    pub new_tids: Vec<i32>,
    tids: FxHashSet<i32>,
}

impl Seen {
    pub fn forget_tasks(&mut self) {
        self.tids.clear();
    }
}

pub(crate) struct Reader<R> {
    pub ring: R,
    pub inspector: Inspector,
    /// The sum of all marks so far, if that is known.
    marked: Option<u64>,
}

/// Pages in a buffer that is never cleared, as that would cost as much as reading them.
#[derive(Default)]
pub(crate) struct Pages {
    bytes: Vec<u8>,
    len: usize,
}

impl Pages {
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    fn next(&mut self, size: usize) -> &mut [u8] {
        self.bytes.resize(self.bytes.len().max(self.len + size), 0);
        &mut self.bytes[self.len..][..size]
    }
}

impl<R: Ring> Reader<R> {
    pub fn new(ring: R, inspector: Inspector) -> Result<Self, Error> {
        // An earlier reader may have taken marks with it.
        let marked = ring.stats()?.filter(|stats| stats.read == 0).map(|_| 0);
        Ok(Self { ring, inspector, marked })
    }

    /// Replaces `pages` with about `size` bytes of them. Says whether that has emptied the buffer,
    /// if only for a moment: to follow a busy writer closely would take a page for each event.
    pub fn read(&mut self, pages: &mut Pages, size: usize, seen: &mut Seen) -> Result<bool, Error> {
        pages.len = 0;
        if self.marked.is_none() {
            self.settle(pages, seen, None)?;
        }
        let mut sparse = 0;
        while pages.len < size {
            let (start, marked) = (pages.len, self.marked);
            sparse = match self.take(pages, seen)? {
                None => return Ok(true),
                Some(Some(None)) => {
                    self.settle(pages, seen, marked.map(|sum| (start, sum)))?;
                    0
                }
                Some(_) if self.inspector.is_sparse(&pages.as_bytes()[start..]) => sparse + 1,
                Some(_) => 0,
            };
            if sparse == SPARSE_PAGES {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds a page, and gives its mark: `Some(None)` is a loss with no count.
    fn take(
        &mut self,
        pages: &mut Pages,
        seen: &mut Seen,
    ) -> Result<Option<Option<Option<u64>>>, Error> {
        let size = self.inspector.page_size();
        let page = pages.next(size);
        // An event of the largest size does not come short.
        let is_short = self.marked.is_none() && self.ring.take(page, size - size_of::<u64>())?;
        if !is_short && !self.ring.take(page, size)? {
            return Ok(None);
        }
        let (missed, events) = self.inspector.tidy(page);
        let mut last = 0;
        for tid in events.iter().map(|event| event.tid) {
            if std::mem::replace(&mut last, tid) != tid && seen.tids.insert(tid) {
                seen.new_tids.push(tid);
            }
        }
        seen.events += events.len() as u64;
        seen.has_loss |= missed.is_some();
        if let Some(count) = missed {
            self.marked = self.marked.zip(count).map(|(sum, count)| sum.saturating_add(count));
        }
        pages.len += size;
        Ok(Some(missed))
    }

    /// Reads on until the sum of the marks is known again. `owed` is where the page that lacks its
    /// count is, and the sum of the other marks.
    fn settle(
        &mut self,
        pages: &mut Pages,
        seen: &mut Seen,
        mut owed: Option<(usize, u64)>,
    ) -> Result<(), Error> {
        for _ in 0..PATIENCE {
            let Some(Stats { overrun, .. }) = self.ring.stats()? else { break };
            let mut is_settled = true;
            for _ in 0..READS_TO_THE_NEXT_PAGE {
                let Some(mark) = self.take(pages, seen)? else { break };
                if let Some(count) = mark {
                    owed = owed.zip(count).map(|((at, sum), n)| (at, sum.saturating_add(n)));
                    is_settled = false;
                }
            }
            if is_settled {
                self.marked = Some(overrun);
                if let Some((at, sum)) = owed.filter(|(_, sum)| *sum < overrun) {
                    let range = at..at + self.inspector.page_size();
                    let two = self.inspector.with_count(&pages.bytes[range.clone()], overrun - sum);
                    pages.len += two.len() - range.len();
                    pages.bytes.splice(range, two);
                }
                break;
            }
        }
        Ok(())
    }
}

/// A `trace_pipe_raw` or a `snapshot_raw`.
pub(crate) struct Pipe {
    file: File,
    buffer: Tracefs,
    name: String,
    cpu: u32,
    has_stats: bool,
    /// The CPU has never been online, so it has no buffer to wait on.
    pub is_absent: bool,
}

impl Pipe {
    pub fn open(buffer: &Tracefs, cpu: u32, is_snapshot: bool) -> Result<Self, Error> {
        let name = if is_snapshot { "snapshot_raw" } else { "trace_pipe_raw" };
        let name = format!("per_cpu/cpu{cpu}/{name}");
        let (path, flags) = (buffer.path(&name), OFlags::NONBLOCK | OFlags::CLOEXEC);
        let file = rustix::fs::open(&path, flags, Mode::empty()).map_err(io::Error::from);
        let file = file.map_err(failed("read", &path))?.into();
        Ok(Self {
            file,
            buffer: buffer.clone(),
            name,
            cpu,
            has_stats: !is_snapshot,
            is_absent: false,
        })
    }
}

impl AsFd for Pipe {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Ring for Pipe {
    /// The size of the first read bounds the events. The page is still given whole, over two reads.
    fn take(&mut self, page: &mut [u8], room: usize) -> Result<bool, Error> {
        let first = rustix::io::retry_on_intr(|| rustix::io::read(&self.file, &mut page[..room]));
        self.is_absent = first == Err(Errno::NODEV);
        let rest = match first {
            Ok(0) | Err(Errno::AGAIN | Errno::NODEV) => return Ok(false),
            Ok(len) => self.file.read_exact(&mut page[len..]),
            Err(errno) => Err(errno.into()),
        };
        rest.map(|()| true).map_err(|error| failed("read", &self.buffer.path(&self.name))(error))
    }

    fn stats(&self) -> Result<Option<Stats>, Error> {
        self.has_stats.then(|| Stats::read(&self.buffer, self.cpu)).transpose()
    }
}

#[cfg(test)]
mod tests;
