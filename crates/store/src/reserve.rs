//! Space that is set aside, so that a recording which has filled the disk can still be finished.

use tracemill_ftrace::live::{Place, RESERVE};

use crate::Error;
use crate::disk::{Change, Disk, Handle};

/// For the plan, and one chunk on its way.
const BASE: u64 = 192 << 10;
/// For the partly filled blocks at both ends of a lane's copy, and for its options.
const FOR_EACH_LANE: u64 = 12 << 10;
const MOST_FOR_LANES: u64 = 32 << 20;
const STEP: usize = 64 << 10;

pub(crate) struct Reserve {
    file: Handle,
    for_lanes: u64,
    pub size: u64,
}

impl Reserve {
    pub fn create(disk: &Disk, place: &Place, lanes: usize) -> Result<Self, Error> {
        let for_lanes = (lanes as u64 * FOR_EACH_LANE).min(MOST_FOR_LANES);
        Ok(Self { file: disk.create(&place.folder.join(RESERVE))?, for_lanes, size: 0 })
    }

    /// Finishing writes what the journal holds twice: to the journal, and to the trace.dat.
    pub fn grow(&mut self, disk: &Disk, journal_size: u64) -> Result<(), Error> {
        let (before, needed) = (self.size, BASE + self.for_lanes + 2 * journal_size);
        while self.size < needed {
            // Zeros would take no space where the file system compresses.
            let mut noise = vec![0; STEP];
            fastrand::fill(&mut noise);
            disk.apply(Change::Write(&self.file, self.size, &noise))?;
            self.size += STEP as u64;
        }
        if self.size > before { disk.apply(Change::Sync(&self.file)) } else { Ok(()) }
    }
}

/// Returns whether there was one. No process may have it open.
pub(crate) fn release(disk: &Disk, place: &Place) -> bool {
    disk.remove(&place.folder.join(RESERVE)).unwrap_or(false)
}
