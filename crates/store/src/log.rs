//! Writes the log: all lanes' chunks in the order of their arrival, in numbered segments.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracemill_ftrace::live::{Extent, Journal, Place, RECORD_HEADER_SIZE, Record, index};

use crate::Error;
use crate::disk::{Change, Disk, Handle};

/// A segment is about this part of the log. So much is the step of a rolling window, and the room
/// that finishing takes; and the count of segments grows only with the logarithm of the size.
pub(crate) const SEGMENTS: u32 = 16;
/// Bounds the writer's memory, and the time to open a segment that has no index yet.
const MOST_RECORDS: usize = 1 << 16;

pub(crate) struct Log {
    disk: Disk,
    place: Place,
    cpu_count: u32,
    least_segment_size: u64,
    /// By lane.
    positions: Vec<u64>,
    open: Option<OpenSegment>,
    full: VecDeque<Summary>,
    next_number: u64,
    unsynced: Unsynced,
    /// By buffer.
    window_begins: BTreeMap<u32, u64>,
    /// Of all its files.
    pub size: u64,
    /// The same, with those that were deleted.
    pub written: u64,
    /// The first segment that may not expire.
    held: Option<u64>,
}

struct OpenSegment {
    file: Arc<Handle>,
    records: Vec<Record>,
    summary: Summary,
}

#[derive(Default)]
struct Summary {
    number: u64,
    size: u64,
    /// By lane, the position at its end and the time of its last event.
    ends: BTreeMap<u32, (u64, u64)>,
    /// When it was first seen open, or once it is full, first seen so.
    since: Option<Instant>,
}

impl Summary {
    fn may_expire(&self, held: Option<u64>) -> bool {
        held.is_none_or(|first| self.number < first)
    }

    fn is_older(&self, age: Option<Duration>, now: Instant) -> bool {
        self.since.zip(age).is_some_and(|(since, age)| now.saturating_duration_since(since) >= age)
    }
}

/// What has been written since the last sync.
#[derive(Default)]
pub(crate) struct Unsynced {
    pub files: Vec<Arc<Handle>>,
    pub has_new_files: bool,
    /// What is true once they are synced.
    pub changes: Journal,
    /// To be deleted once the journal says so, and their sizes.
    pub expired: Vec<(PathBuf, u64)>,
}

impl Log {
    pub fn new(
        disk: &Disk,
        place: &Place,
        cpu_count: u32,
        lanes: usize,
        least_segment_size: u64,
    ) -> Self {
        Self {
            disk: disk.clone(),
            place: place.clone(),
            cpu_count,
            least_segment_size,
            positions: vec![0; lanes],
            open: None,
            full: VecDeque::new(),
            next_number: 0,
            unsynced: Unsynced::default(),
            window_begins: BTreeMap::new(),
            size: 0,
            written: 0,
            held: None,
        }
    }

    /// `budget` is the most that the log may take. Returns whether a segment has become full.
    pub fn write(
        &mut self,
        lane: u32,
        chunk: &[u8],
        last_time: u64,
        budget: Option<u64>,
    ) -> Result<bool, Error> {
        let mut open = self.open.take().map_or_else(|| self.begin_segment(), Ok)?;
        let (position, size) = (self.positions[lane as usize], chunk.len() as u64);
        let offset = open.summary.size + RECORD_HEADER_SIZE;
        let record = Record { extent: Extent { lane, position, offset, size }, last_time };
        self.add(&mut open, &[&record.header(chunk), chunk].concat())?;
        self.positions[lane as usize] += size;
        self.unsynced.changes.ends.insert(lane, position + size);
        open.records.push(record);
        open.summary.ends.insert(lane, (position + size, last_time));

        let mut limit = (self.size / u64::from(SEGMENTS)).max(self.least_segment_size);
        limit = budget.map_or(limit, |budget| limit.min(budget / u64::from(SEGMENTS)));
        let is_full = open.summary.size >= limit || open.records.len() >= MOST_RECORDS;
        if is_full {
            self.end_segment(open)?;
        } else {
            self.open = Some(open);
        }
        Ok(is_full)
    }

    fn begin_segment(&mut self) -> Result<OpenSegment, Error> {
        let summary = Summary { number: self.next_number, ..Summary::default() };
        let file = Arc::new(self.disk.create(&self.place.segment(summary.number))?);
        (self.next_number, self.unsynced.has_new_files) = (summary.number + 1, true);
        Ok(OpenSegment { file, records: Vec::new(), summary })
    }

    fn add(
        &mut self,
        OpenSegment { file, summary, .. }: &mut OpenSegment,
        bytes: &[u8],
    ) -> Result<(), Error> {
        self.disk.apply(Change::Write(file, summary.size, bytes))?;
        summary.size += bytes.len() as u64;
        self.size += bytes.len() as u64;
        self.written += bytes.len() as u64;
        let Unsynced { files, changes, .. } = &mut self.unsynced;
        if changes.synced_segment != Some(summary.number) {
            files.push(file.clone());
        }
        (changes.synced_segment, changes.synced_size) = (Some(summary.number), Some(summary.size));
        Ok(())
    }

    fn end_segment(&mut self, mut open: OpenSegment) -> Result<(), Error> {
        let index = index(&mut open.records, open.summary.size);
        self.add(&mut open, &index)?;
        self.full.push_back(Summary { since: None, ..open.summary });
        Ok(())
    }

    pub fn can_shrink(&self) -> bool {
        self.full.front().is_some_and(|oldest| oldest.may_expire(self.held))
    }

    /// Keeps for good the newest segments, up to `size` and as far back as `age`.
    pub fn hold(&mut self, size: Option<u64>, age: Option<Duration>, now: Instant) {
        let open = self.open.as_ref().map(|open| &open.summary);
        let (mut first, mut total) = (self.next_number, 0);
        for summary in open.into_iter().chain(self.full.iter().rev()) {
            (first, total) = (summary.number, total + summary.size);
            if size.is_some_and(|size| total >= size) || summary.is_older(age, now) {
                break;
            }
        }
        self.held.get_or_insert(first);
    }

    /// Lets the oldest segments expire, until the rest is within `size` and none is older than `keep`.
    pub fn roll(
        &mut self,
        size: Option<u64>,
        keep: Option<Duration>,
        now: Instant,
    ) -> Result<(), Error> {
        let step = keep.map(|keep| keep / SEGMENTS);
        self.open.iter_mut().for_each(|open| _ = open.summary.since.get_or_insert(now));
        if let Some(open) = self.open.take_if(|open| open.summary.is_older(step, now)) {
            self.end_segment(open)?;
        }
        self.full.iter_mut().for_each(|summary| _ = summary.since.get_or_insert(now));
        let mut left = self.size;
        while let Some(oldest) = self.full.pop_front_if(|it| {
            it.may_expire(self.held)
                && (size.is_some_and(|size| left > size) || it.is_older(keep, now))
        }) {
            left -= oldest.size;
            self.expire(oldest);
        }
        Ok(())
    }

    fn expire(&mut self, Summary { number, size, ends, .. }: Summary) {
        let Unsynced { changes, expired, .. } = &mut self.unsynced;
        changes.first_segment = Some(number + 1);
        for (lane, (end, last_time)) in ends {
            let buffer = lane / self.cpu_count;
            let begin = self.window_begins.entry(buffer).or_default();
            *begin = last_time.saturating_add(1).max(*begin);
            changes.window_begins.insert(buffer, *begin);
            changes.starts.insert(lane, end);
        }
        expired.push((self.place.segment(number), size));
    }

    pub fn take_unsynced(&mut self) -> Unsynced {
        std::mem::take(&mut self.unsynced)
    }

    /// A file that is open keeps its space.
    pub fn close(&mut self) {
        (self.open, self.unsynced) = Default::default();
    }
}
