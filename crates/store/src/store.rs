//! A recording on this machine.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracemill_ftrace::Compression;
use tracemill_ftrace::live::{self, ABOUT, About, HEAD, Journal, framed};
use tracemill_ftrace::write::{Encoding, Metadata};

use crate::disk::{Change, Disk, Handle};
use crate::naming::{self, Existing, Taking};
use crate::ticker::Ticker;
use crate::writer::{Route, Sizes, Writer};
use crate::{Chunk, Counters, Ending, Error, Lane, Packer, Sink, Update, finish};

/// That of a finished recording.
pub const STORED: Encoding = Encoding { version: 7, compression: Some(Compression::Zstd) };

const SYNC_PERIOD: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    /// The most that all its files may take. The oldest time is dropped to keep to it.
    pub max_size: Option<u64>,
    /// Time that is older than this is dropped.
    pub keep: Option<Duration>,
    pub existing: Existing,
}

/// One that is dropped unfinished stays as if its recorder had been killed.
pub struct Store {
    tickers: Mutex<Vec<Ticker>>,
    pub(crate) writer: Arc<Writer>,
    about: About,
    taking: Taking,
    /// With its lock, until the recording is finished.
    head: Mutex<Option<Handle>>,
    hasher: RandomState,
    /// By section, that of its latest text.
    hashes: Mutex<BTreeMap<u16, u64>>,
}

impl Store {
    /// When this returns, the recording opens by its name, also after a power cut.
    pub fn create(path: &Path, metadata: &Metadata, settings: Settings) -> Result<Self, Error> {
        let store = Self::create_on(&Disk::real(), path, metadata, settings, Sizes::USUAL)?;
        match store.start_tickers() {
            Ok(()) => Ok(store),
            Err(error) => store.discard().and(Err(Error::of("start a thread for", path)(error))),
        }
    }

    /// One that syncs only when it is told to.
    pub(crate) fn create_on(
        disk: &Disk,
        path: &Path,
        metadata: &Metadata,
        settings: Settings,
        sizes: Sizes,
    ) -> Result<Self, Error> {
        let place = naming::choose_place(path, settings.existing)?;
        let (head, about) = live::head(metadata).map_err(Error::of("record to", path))?;
        let mut known = Journal::default();
        add_names(&mut known, metadata.cmdlines.split(|byte| *byte == b'\n').filter_map(task));
        disk.apply(Change::MakeFolder(&place.folder))?;
        let mut taking = Taking::default();
        let mut fill = || {
            disk.create_with(&place.folder.join(ABOUT), &framed(&about))?;
            disk.create_with(&place.folder.join(HEAD), &head)?;
            let head = naming::lock(&place)?;
            let contents = (&about, std::mem::take(&mut known), Packer::new(metadata));
            let writer = Writer::create((disk, &place), contents, settings, sizes)?;
            taking.take(disk, &place, settings.existing)?;
            Ok((Mutex::new(Some(head)), Arc::new(writer)))
        };
        let (head, writer) = fill().inspect_err(|_: &Error| _ = taking.undo(disk, &place))?;
        let hasher = RandomState::new();
        let texts =
            [(Journal::KALLSYMS, &metadata.kallsyms), (Journal::PRINTK, &metadata.printk_formats)];
        let hashes = Mutex::new(texts.map(|(id, text)| (id, hasher.hash_one(text))).into());
        Ok(Self { tickers: Mutex::default(), writer, about, taking, head, hasher, hashes })
    }

    /// The writer keeps a failure, and gives it to the next caller.
    fn start_tickers(&self) -> std::io::Result<()> {
        let (one, other) = (self.writer.clone(), self.writer.clone());
        let syncer =
            Ticker::start("store-sync", SYNC_PERIOD, move || _ = one.commit(Instant::now()))?;
        _ = self.writer.hurry.set(Box::new(syncer.hurrier()));
        // A sync can take seconds, and a kill meanwhile must not cost them.
        let flusher = Ticker::start("store-flush", SYNC_PERIOD, move || _ = other.flush())?;
        *self.tickers.lock() = vec![syncer, flusher];
        Ok(())
    }

    /// As [`Sink::append`], for pages that are packed already. They are not unpacked to check them.
    pub fn append_chunk(&self, lane: Lane, chunk: &Chunk) -> Result<(), Error> {
        self.writer.append_chunk(self.route(lane)?, chunk)
    }

    /// Removes the recording and puts back what had its name, for a run that failed to start.
    pub fn discard(self) -> Result<(), Error> {
        let Self { tickers, writer, taking, head, .. } = self;
        let (disk, place) = (writer.disk.clone(), writer.place.clone());
        drop((tickers, writer));
        head.into_inner().map_or(Ok(()), |head| {
            drop(head);
            taking.undo(&disk, &place)
        })
    }

    fn route(&self, Lane { buffer, cpu }: Lane) -> Result<Route, Error> {
        let About { buffers, cpu_count, .. } = &self.about;
        let index = buffer.saturating_add((!buffers[0].is_recorded).into());
        match u32::try_from(index) {
            Ok(number) if index < buffers.len() && cpu < *cpu_count => {
                Ok(Route { buffer, lane: number * cpu_count + cpu })
            }
            _ => {
                let cause = format!("it has no CPU {cpu} in a buffer {buffer}");
                Err(Error::about(&self.writer.place.name, ErrorKind::InvalidInput, cause))
            }
        }
    }

    fn replace_section(&self, id: u16, text: &Vec<u8>) -> Result<(), Error> {
        let (mut hashes, hash) = (self.hashes.lock(), self.hasher.hash_one(text));
        if hashes.get(&id) != Some(&hash) {
            let section = live::packed_text(self.about.order(), id, text);
            let section = section.map_err(Error::of("update", &self.writer.place.name))?;
            self.writer.learnt.lock().sections.insert(id.into(), section);
            hashes.insert(id, hash);
        }
        Ok(())
    }

    pub(crate) fn finish_at(&self, ending: Ending, now: Instant) -> Result<(), Error> {
        let mut locked = self.head.lock();
        let Some(head) = &*locked else { return Ok(()) };
        self.tickers.lock().clear();
        let why = match &ending {
            Ending::Whole => "",
            Ending::CutShort(why) if why.is_empty() => "the recorder did not finish",
            Ending::CutShort(why) => why,
        };
        let closed = self.writer.close(why, now);
        finish::finish(&self.writer.disk, &self.writer.place, head)?;
        *locked = None;
        match closed {
            Err(error) if ending == Ending::Whole => Err(error.followed_by(format_args!(
                "The last events are missing; all before them are in {}",
                self.writer.place.name.display()
            ))),
            _ => Ok(()),
        }
    }
}

/// A line of `saved_cmdlines`.
fn task(line: &[u8]) -> Option<(i32, Vec<u8>)> {
    let (pid, name) = line.split_at(line.iter().position(|byte| *byte == b' ')?);
    Some((str::from_utf8(pid).ok()?.parse().ok()?, name[1..].to_vec()))
}

/// A task may call itself anything, and trace-cmd gives up on a line that has no pid or no name.
fn add_names(journal: &mut Journal, names: impl IntoIterator<Item = (i32, Vec<u8>)>) {
    for (pid, mut name) in names {
        name.iter_mut().filter(|byte| matches!(byte, b'\n' | 0)).for_each(|byte| *byte = b' ');
        if !name.trim_ascii().is_empty() {
            journal.task_names.insert(pid, name);
        }
    }
}

impl Sink for Store {
    fn append(&self, lane: Lane, pages: &[u8]) -> Result<(), Error> {
        self.writer.append(self.route(lane)?, pages)
    }

    /// What comes after a failure is still kept, for finishing to write.
    fn update(&self, update: Update) -> Result<(), Error> {
        let (learnt, number) =
            (|| self.writer.learnt.lock(), |it| self.route(it).map(|it| it.lane));
        match update {
            Update::TaskNames(names) => add_names(&mut learnt(), names),
            Update::Stats(lane, text) => _ = learnt().stats.insert(number(lane)?, text),
            Update::Drained(lane, time) => _ = learnt().drained.insert(number(lane)?, time),
            Update::Lacks(lane, time) => _ = learnt().lacks.insert(number(lane)?, time),
            Update::PrintkFormats(text) => self.replace_section(Journal::PRINTK, &text)?,
            Update::Kallsyms(text) => self.replace_section(Journal::KALLSYMS, &text)?,
            Update::Hold => self.writer.hold(Instant::now()),
            Update::Option(option) => {
                learnt()
                    .add_option(option)
                    .map_err(Error::of("update", &self.writer.place.name))?;
            }
        }
        self.writer.check_open()
    }

    fn sync(&self) -> Result<(), Error> {
        self.writer.check_open()?;
        self.writer.commit(Instant::now())
    }

    fn counters(&self) -> Counters {
        self.writer.counters()
    }

    fn finish(&self, ending: Ending) -> Result<(), Error> {
        self.finish_at(ending, Instant::now())
    }
}
