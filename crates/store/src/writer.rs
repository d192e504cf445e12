//! Takes pages from many threads, and makes them durable in steps.
//!
//! Locks are taken in the order of [`Writer`]'s fields. A sync holds none that appending needs,
//! unless a rolling window has no room until it is over.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;
use tracemill_ftrace::live::{About, Journal, Place, RECORD_HEADER_SIZE, framed};

use crate::disk::{Change, Disk};
use crate::journal::JournalFile;
use crate::log::{Log, SEGMENTS, Unsynced};
use crate::naming::DISPLACED;
use crate::reserve::{self, Reserve};
use crate::{Chunk, Counters, Error, Gatherer, MOST_WAITING, Packer, Settings, USUAL_CHUNK};

/// Tests make these small, to reach every state with few events.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub chunk: u64,
    pub least_segment: u64,
    pub journal_slack: u64,
}

impl Sizes {
    pub const USUAL: Self =
        Self { chunk: USUAL_CHUNK, least_segment: 1 << 20, journal_slack: 64 << 10 };
}

/// A lane's buffer in the metadata, and its number in the layout.
#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub buffer: usize,
    pub lane: u32,
}

pub(crate) struct Writer {
    pub disk: Disk,
    pub place: Place,
    settings: Settings,
    packer: Packer,
    chunk_size: usize,
    head_size: u64,
    /// Held for a whole commit, so that none returns while an earlier one is still under way.
    committing: Mutex<()>,
    /// By lane, with its buffer.
    waiting: Vec<Mutex<(Gatherer, usize)>>,
    books: Mutex<Books>,
    log: Mutex<Log>,
    /// For the next commit.
    pub learnt: Mutex<Journal>,
    /// Nothing is written after it, so that no lane has a hole that nothing tells of.
    failure: OnceLock<Error>,
    is_closed: AtomicBool,
    appended: AtomicU64,
    /// The size of all but the log.
    overhead: AtomicU64,
    /// Asks for a commit soon.
    pub hurry: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

struct Books {
    journal: JournalFile,
    reserve: Option<Reserve>,
    has_events: bool,
}

impl Writer {
    pub fn create(
        (disk, place): (&Disk, &Place),
        (about, known, packer): (&About, Journal, Packer),
        settings: Settings,
        sizes: Sizes,
    ) -> Result<Self, Error> {
        let lanes = about.lane_count();
        let journal = JournalFile::create(disk, place, known, sizes.journal_slack)?;
        let mut reserve = Reserve::create(disk, place, lanes)?;
        reserve.grow(disk, journal.size)?;
        // What waits is newer than the window's end, so it must be little beside the window.
        let waiting = settings.max_size.map_or(MOST_WAITING, |size| MOST_WAITING.min(size / 4));
        Ok(Self {
            disk: disk.clone(),
            place: place.clone(),
            settings,
            packer,
            chunk_size: tracemill_input::as_index(sizes.chunk.min(waiting / lanes as u64)),
            head_size: about.head_size,
            committing: Mutex::new(()),
            waiting: (0..lanes).map(|_| Mutex::default()).collect(),
            overhead: AtomicU64::new(about.head_size + journal.size + reserve.size),
            books: Mutex::new(Books { journal, reserve: Some(reserve), has_events: false }),
            log: Mutex::new(Log::new(disk, place, about.cpu_count, lanes, sizes.least_segment)),
            learnt: Mutex::default(),
            failure: OnceLock::new(),
            is_closed: AtomicBool::new(false),
            appended: AtomicU64::new(0),
            hurry: OnceLock::new(),
        })
    }

    pub fn append(&self, route: Route, pages: &[u8]) -> Result<(), Error> {
        let page_size = self.packer.format_of(route.buffer, pages.len())?.size();
        let (waiting, buffer) = &mut *self.waiting[route.lane as usize].lock();
        self.check_open()?;
        *buffer = route.buffer;
        self.appended.fetch_add(pages.len() as u64, Relaxed);
        waiting.add(pages, (page_size, self.chunk_size), |chunk| self.pack(route, chunk))
    }

    pub fn append_chunk(&self, route: Route, chunk: &Chunk) -> Result<(), Error> {
        let (waiting, _) = &mut *self.waiting[route.lane as usize].lock();
        self.check_open()?;
        waiting.flush(|pages| self.pack(route, pages))?;
        self.appended.fetch_add(chunk.size.into(), Relaxed);
        self.guard(self.write(route, chunk))
    }

    /// Hands all that waits to the kernel, where it is safe from `kill -9`.
    pub fn flush(&self) -> Result<(), Error> {
        for (lane, waiting) in (0..).zip(&self.waiting) {
            let (waiting, buffer) = &mut *waiting.lock();
            waiting.flush(|pages| self.pack(Route { buffer: *buffer, lane }, pages))?;
        }
        Ok(())
    }

    fn pack(&self, route: Route, pages: &[u8]) -> Result<(), Error> {
        self.guard(
            self.packer.pack(route.buffer, pages).and_then(|chunk| self.write(route, &chunk)),
        )
    }

    fn write(&self, route: Route, Chunk { packed, size, last_time }: &Chunk) -> Result<(), Error> {
        let format = self.packer.format_of(route.buffer, *size as usize)?;
        let chunk = format.chunk(packed, *size).ok_or_else(|| {
            let cause =
                format!("it cannot hold a chunk of {size} bytes packed to {}", packed.len());
            Error::about(&self.place.name, std::io::ErrorKind::InvalidInput, cause)
        })?;
        let needed = RECORD_HEADER_SIZE + chunk.len() as u64;
        let mut log = self.log.lock();
        while self.budget().is_some_and(|budget| log.size + needed > budget) && log.can_shrink() {
            drop(log);
            self.settle(&Journal::default(), needed, Instant::now())?;
            log = self.log.lock();
        }
        self.check()?;
        let written = log.write(route.lane, &chunk, *last_time, self.budget());
        if self.guard(written)? && self.settings.max_size.is_some() {
            self.hurry.get().inspect(|hurry| hurry());
        }
        Ok(())
    }

    /// The most that the log may take. However large the rest is, the events get half.
    fn budget(&self) -> Option<u64> {
        let overhead = self.overhead.load(Relaxed);
        self.settings.max_size.map(|size| size.saturating_sub(overhead).max(size / 2))
    }

    pub fn hold(&self, now: Instant) {
        let (size, age) = (self.budget(), self.settings.keep);
        self.log.lock().hold(size.map(|size| size / 2), age.map(|age| age / 2), now);
    }

    /// Makes all that was appended or learnt durable, and moves the window on.
    pub fn commit(&self, now: Instant) -> Result<(), Error> {
        let _turn = self.committing.lock();
        // What it says of the lanes is true only of the pages that came before.
        let learnt = std::mem::take(&mut *self.learnt.lock());
        self.flush().and_then(|()| self.settle(&learnt, 0, now)).inspect_err(|_| {
            // The last word may still be written.
            let mut later = self.learnt.lock();
            *later = merged(learnt, &later);
        })
    }

    /// Syncs the log, tells the journal, and makes room for at least `needed` bytes.
    fn settle(&self, learnt: &Journal, needed: u64, now: Instant) -> Result<(), Error> {
        let mut books = self.books.lock();
        let unsynced = {
            let mut log = self.log.lock();
            self.check()?;
            // Room is made ahead of need, so that appending seldom waits for it.
            let room =
                |budget: u64| budget.saturating_sub(needed.max(budget / u64::from(SEGMENTS)));
            self.guard(log.roll(self.budget().map(room), self.settings.keep, now))?;
            log.take_unsynced()
        };
        self.guard(self.make_durable(&mut books, unsynced, learnt))
    }

    fn make_durable(
        &self,
        books: &mut Books,
        unsynced: Unsynced,
        learnt: &Journal,
    ) -> Result<(), Error> {
        let (disk, Unsynced { files, has_new_files, changes, expired }) = (&self.disk, unsynced);
        files.into_iter().try_for_each(|file| disk.apply(Change::Sync(&file)))?;
        if has_new_files {
            disk.apply(Change::SyncFolder(&self.place.folder))?;
        }
        books.journal.append(merged(changes, learnt))?;
        for (path, size) in expired {
            disk.remove(&path)?;
            self.log.lock().size -= size;
        }
        if has_new_files && !std::mem::replace(&mut books.has_events, true) {
            disk.remove(&self.place.folder.join(DISPLACED))?;
        }
        if let Some(reserve) = &mut books.reserve {
            // If there is no room for that, the log will say so soon enough.
            _ = reserve.grow(disk, books.journal.size);
            self.overhead.store(self.head_size + books.journal.size + reserve.size, Relaxed);
        }
        Ok(())
    }

    /// Takes no more, and writes down why it ended: `why` is empty if it is whole.
    ///
    /// An error means that it is not, whatever `why` says.
    pub fn close(&self, why: &str, now: Instant) -> Result<(), Error> {
        self.is_closed.store(true, Relaxed);
        self.learnt.lock().ending = Some(why.to_owned());
        let committed = self.commit(now);
        let mut books = self.books.lock();
        self.log.lock().close();
        books.reserve = None;
        if let Err(error) = &committed {
            let why = match why {
                _ if error.is_disk_full() => "the disk was full".to_owned(),
                "" => format!("writing failed ({})", error.kind),
                why => why.to_owned(),
            };
            let learnt = std::mem::take(&mut *self.learnt.lock());
            let last = Journal { ending: Some(why), drained: Default::default(), ..learnt };
            // Without this it reads as if it was killed, which is near enough.
            if books.journal.fold(&last).is_err() && reserve::release(&self.disk, &self.place) {
                _ = books.journal.fold(&last);
            }
        }
        committed
    }

    pub fn counters(&self) -> Counters {
        let log = self.log.lock();
        let stored = log.size + self.overhead.load(Relaxed);
        Counters { appended: self.appended.load(Relaxed), stored, packed: log.written }
    }

    fn guard<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        result.map_err(|error| self.failure.get_or_init(|| error).clone())
    }

    fn check(&self) -> Result<(), Error> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub fn check_open(&self) -> Result<(), Error> {
        self.check()?;
        match self.is_closed.load(Relaxed) {
            true => Err(Error::about(&self.place.name, std::io::ErrorKind::Other, "it has ended")),
            false => Ok(()),
        }
    }
}

fn merged(mut earlier: Journal, later: &Journal) -> Journal {
    earlier.replay(&framed(later));
    earlier
}
