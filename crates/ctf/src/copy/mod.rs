//! Copies what can be read of a trace, or a part of that, to a folder of its own.
//!
//! A stream becomes one file, with no padding and no index. Its packets keep their headers and
//! contexts, and its events their bits.

mod encode;
mod file;
mod output;
mod stream;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

pub use stream::{Copied, Plan, StreamCopy};
use tracemill_ctf_metadata as metadata;
use tracemill_model::{Gap, Omissions, TypeId};

use crate::clock::Counter;
use crate::folder::METADATA;
pub use crate::notes::Task;
use crate::packet::Packet;
use crate::{CtfTrace, notes};

/// What a cursor has read.
#[derive(Clone)]
pub(crate) enum Step {
    /// With the gaps that its counters tell of.
    Packet(Box<(Packet, [Option<Gap>; 2])>),
    Event(StoredEvent),
}

#[derive(Clone)]
pub(crate) struct StoredEvent {
    /// From the start of its packet.
    pub bits: Range<u64>,
    pub clock: u64,
    /// As much of that as its header has.
    pub stamp: Counter,
    pub type_id: TypeId,
}

impl StoredEvent {
    /// Whether it gets its own time from a reader whose clock stands at `before`.
    fn can_follow(&self, before: u64) -> bool {
        self.clock == if self.stamp.bits == 0 { before } else { self.stamp.after(before) }
    }
}

pub struct TraceCopy<'a> {
    trace: &'a CtfTrace,
    folder: PathBuf,
}

impl<'a> TraceCopy<'a> {
    /// Makes the folder, or one beside it if that has a trace already.
    pub fn create(trace: &'a CtfTrace, folder: &Path) -> io::Result<Self> {
        let folder = file::vacant(folder, |folder| folder.join(METADATA).exists());
        fs::create_dir_all(folder.join(notes::FOLDER))?;
        Ok(Self { trace, folder })
    }

    /// Makes a stream with no packets, for a gap that belongs to no other. Returns its key.
    pub fn add_empty_stream(&self, name: &str) -> io::Result<String> {
        let path = file::vacant(&self.folder.join(name), Path::exists);
        fs::File::create_new(&path).map(|_| notes::key(&path))
    }

    /// The metadata comes last, so that a folder which is not finished is no trace.
    pub fn finish(self, omissions: &Omissions) -> io::Result<()> {
        let notes = self.folder.join(notes::FOLDER);
        match omissions.is_empty() {
            true => fs::remove_dir_all(notes)?,
            false => fs::write(notes.join(notes::OMISSIONS), omissions.to_text())?,
        }
        let text = fs::read(&self.trace.metadata)?;
        let is_sound = metadata::parse(&text).errors.is_empty();
        let text = if is_sound { text } else { metadata::sound_part(&text) };
        fs::write(self.folder.join(METADATA), text)
    }
}
