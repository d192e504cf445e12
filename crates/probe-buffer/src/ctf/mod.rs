//! Writes what rings hold as CTF 1.8: a stream for each ring, and a packet for each sub-buffer.

mod metadata;
mod stream;

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use metadata::Metadata;
pub use stream::Stream;

use crate::{Buffer, Event, Identity, Item, Reader, Strays, system};

/// The trace's `tracer_name`.
pub const TRACER: &str = "tracemill-probe";

/// A trace that is being written. It can be read after every call.
pub struct Trace {
    folder: PathBuf,
    metadata: Metadata,
    packets: Vec<u8>,
    summary: Summary,
}

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub events: u64,
    pub bytes: u64,
    /// How many threads have events, counting again one whose ring another had in between.
    pub threads: u64,
    /// Events that had to be shortened.
    pub cut: u64,
    /// Events that found their ring full.
    pub dropped: u64,
    pub strays: Strays,
    /// For each ring that is damaged, the first such offset in the buffer's file.
    pub damage: Vec<u64>,
}

impl Summary {
    pub fn lost(&self) -> u64 {
        self.dropped.saturating_add(self.strays.count())
    }
}

/// Lies in the folder of a trace that a recorder is still adding to.
pub const UNFINISHED: &str = ".unfinished";

/// Whether a [`Trace`] makes files of this name.
pub fn is_own_file(name: &str) -> bool {
    ["metadata", ".metadata", "no_ring", UNFINISHED].contains(&name)
        || name.strip_prefix("ring_").is_some_and(|number| number.parse::<u16>().is_ok())
}

impl Trace {
    /// `folder` must be there, and empty.
    pub fn create(folder: &Path, buffer: &Buffer) -> io::Result<Self> {
        let (folder, metadata) = (folder.to_owned(), Metadata::new(buffer));
        let mut trace = Self { folder, metadata, packets: Vec::new(), summary: Summary::default() };
        trace.write_metadata().map(|()| trace)
    }

    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Appends the reader's last copy to its stream. `watch` sees each event, and its thread.
    pub fn append(
        &mut self,
        buffer: &Buffer,
        reader: &mut Reader,
        stream: &mut Stream,
        mut watch: impl FnMut(&Event<'_>, &Identity),
    ) -> io::Result<()> {
        let Self { metadata, packets, summary, .. } = self;
        reader.read(buffer, |item| {
            if let Item::Event(event) = &item {
                watch(event, stream.thread());
            }
            stream.push(item, metadata, packets, summary);
        });
        stream.close_packet(packets);
        self.flush(stream)
    }

    /// Ends a stream. `time` is from before the reader's last copy: a thread that was idle is covered.
    pub fn end(
        &mut self,
        buffer: &Buffer,
        reader: &Reader,
        stream: &mut Stream,
        time: u64,
    ) -> io::Result<()> {
        let end = reader.is_up_to_date(buffer).then_some(time);
        stream.end(end, reader.dropped(), &self.metadata, &mut self.packets);
        self.summary.dropped = self.summary.dropped.saturating_add(reader.dropped());
        self.summary.damage.extend(reader.damage());
        self.flush(stream)
    }

    /// Adds a stream that counts the events which reached no ring, if there are any.
    pub fn finish(mut self, buffer: &Buffer, time: u64) -> io::Result<Summary> {
        self.summary.strays = buffer.strays();
        if self.summary.strays.count() > 0 {
            let now = buffer.is_of_this_boot().then_some(time);
            let (strays, packets) = (&self.summary.strays, &mut self.packets);
            let stream = Stream::of_strays(buffer, strays, now, &self.metadata, packets);
            self.flush(&stream)?;
        }
        Ok(self.summary)
    }

    fn flush(&mut self, stream: &Stream) -> io::Result<()> {
        let written = self.write_metadata().and_then(|()| self.write_packets(stream));
        self.packets.clear();
        written
    }

    /// No file stays open, as there may be thousands.
    fn write_packets(&mut self, stream: &Stream) -> io::Result<()> {
        if self.packets.is_empty() {
            return Ok(());
        }
        let path = self.folder.join(stream.file_name());
        let mut file = OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
        let size = file.metadata()?.len();
        fits(size + self.packets.len() as u64)?;
        // Half a packet would make babeltrace2 refuse the whole trace.
        file.write_all(&self.packets).inspect_err(|_| _ = file.set_len(size))?;
        self.summary.bytes += self.packets.len() as u64;
        Ok(())
    }

    fn write_metadata(&mut self) -> io::Result<()> {
        let Some(text) = self.metadata.take_if_changed() else { return Ok(()) };
        fits(text.len() as u64)?;
        let draft = self.folder.join(".metadata");
        let mut file =
            OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(text.as_bytes())?;
        fs::rename(draft, self.folder.join("metadata"))
    }
}

/// A traced program may be the writer, and must not get SIGXFSZ.
fn fits(size: u64) -> io::Result<()> {
    match size > system::largest_file() {
        true => Err(io::Error::from_raw_os_error(libc::EFBIG)),
        false => Ok(()),
    }
}

/// Makes a folder and its files last through a power cut.
pub fn sync(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        fs::File::open(entry?.path())?.sync_all()?;
    }
    fs::File::open(folder)?.sync_all()
}
