//! Writes the journal: changes are appended, and now and then folded into a new file.

use std::path::PathBuf;

use tracemill_ftrace::live::{JOURNAL, Journal, Place, framed};

use crate::Error;
use crate::disk::{Change, Disk, Handle};

pub(crate) struct JournalFile {
    disk: Disk,
    path: PathBuf,
    file: Handle,
    /// What the file says.
    known: Journal,
    pub size: u64,
    /// It is folded once it is this much over twice its size after the last time.
    slack: u64,
    folded_size: u64,
}

impl JournalFile {
    pub fn create(disk: &Disk, place: &Place, known: Journal, slack: u64) -> Result<Self, Error> {
        let (path, frame) = (place.folder.join(JOURNAL), framed(&known));
        let (file, size) = (disk.create_with(&path, &frame)?, frame.len() as u64);
        Ok(Self { disk: disk.clone(), path, file, known, size, slack, folded_size: size })
    }

    /// Returns once `changes` are durable. After an error, only [`fold`](Self::fold) may follow.
    pub fn append(&mut self, mut changes: Journal) -> Result<(), Error> {
        let known = &self.known;
        changes.task_names.retain(|pid, name| known.task_names.get(pid) != Some(name));
        changes.stats.retain(|lane, text| known.stats.get(lane) != Some(text));
        if changes == Journal::default() {
            return Ok(());
        }
        if self.size > 2 * self.folded_size + self.slack {
            return self.fold(&changes);
        }
        let frame = framed(&changes);
        self.disk.apply(Change::Write(&self.file, self.size, &frame))?;
        self.disk.apply(Change::Sync(&self.file))?;
        self.size += frame.len() as u64;
        self.known.replay(&frame);
        Ok(())
    }

    pub fn fold(&mut self, changes: &Journal) -> Result<(), Error> {
        let mut folded = self.known.clone();
        folded.replay(&framed(changes));
        let frame = framed(&folded);
        self.disk.replace(&self.path, &frame)?;
        (self.known, self.size, self.folded_size) =
            (folded, frame.len() as u64, frame.len() as u64);
        self.file = Handle::open(&self.path)?;
        Ok(())
    }
}
