//! Makes one trace.dat of a recording's parts.
//!
//! The head grows to the whole file, with holes for the chunks, and a plan says where they go. From
//! then on a chunk may be in the log, in the head or in both. The log is copied from its end, and
//! each stretch is freed once its copy is synced. So there is no progress to keep track of: to
//! resume is to copy what is left. Last, the head takes the signpost's place.

use std::io::ErrorKind;
use std::path::Path;

use tracemill_ftrace::live::{
    Draft, Extent, PLAN, Parts, Place, Plan, RECORD_HEADER_SIZE, RESERVE, Segment, framed,
};
use tracemill_input::as_index;
use tracemill_model::Fault;

use crate::disk::{Change, Disk, Handle};
use crate::{Error, naming, reserve};

/// How much of the log is read at once.
const BATCH: u64 = 4 << 20;
/// How much is copied before it is freed, when the disk has just been found full.
const FIRST_SMALL_STEP: u64 = 128 << 10;

/// Finishes a recording whose recorder was killed or could not finish. Returns its name.
///
/// `path` is its signpost or its folder. A failure does no harm, and a later call goes on from there.
pub fn resume(path: &Path) -> Result<std::path::PathBuf, Error> {
    resume_on(&Disk::real(), path)
}

pub(crate) fn resume_on(disk: &Disk, path: &Path) -> Result<std::path::PathBuf, Error> {
    let cause = "it is not an unfinished recording of tracemill's";
    let place =
        Place::of(path)?.ok_or_else(|| Error::about(path, ErrorKind::InvalidInput, cause))?;
    finish(disk, &place, &naming::lock(&place)?)?;
    Ok(place.name)
}

pub(crate) fn finish(disk: &Disk, place: &Place, head: &Handle) -> Result<(), Error> {
    let has_reserve = place.folder.join(RESERVE).exists();
    let finished = Finisher { disk, place, head, has_reserve, step: u64::MAX }.run();
    finished.map_err(|error| {
        let name = if place.has_signpost() { &place.name } else { &place.folder }.display();
        error.followed_by(format_args!(
            "Nothing is lost by this: tracemill reads {name} as it is, and \
            `tracemill recover {name}` finishes it"
        ))
    })?;
    // The recording is safe, and what may stay behind is small.
    _ = disk.sync_name(&place.name).and_then(|()| disk.remove_folder(&place.folder));
    Ok(())
}

struct Finisher<'a> {
    disk: &'a Disk,
    place: &'a Place,
    head: &'a Handle,
    has_reserve: bool,
    /// The most that is copied before it is freed. Less than a segment only on a full disk, as
    /// cutting a file short takes it from those who are reading it, and deleting it does not.
    step: u64,
}

/// A chunk in the log, and its offset in the head.
type Move = (Extent, u64);

impl Finisher<'_> {
    fn run(&mut self) -> Result<(), Error> {
        self.check_name()?;
        let mut parts = Parts::open(self.place)?;
        let plan = match parts.plan.take() {
            Some(plan) => self.disk.sync_name(&self.head.path).map(|()| plan)?,
            None => match self.prepare(&parts) {
                Err(error) if self.release_reserve(&error) => self.prepare(&parts)?,
                other => other?,
            },
        };
        while let Some(segment) = parts.segments.pop() {
            self.empty(&segment, &plan)?;
            let path = self.place.segment(segment.number);
            drop(segment);
            self.disk.remove(&path)?;
        }
        self.check_name()?;
        naming::keep_displaced(self.disk, self.place)?;
        self.disk.apply(Change::Rename(&self.head.path, &self.place.name))
    }

    fn check_name(&self) -> Result<(), Error> {
        let name = &self.place.name;
        if self.place.has_signpost() || name.symlink_metadata().is_err() {
            return Ok(());
        }
        let cause = "another file has taken the recording's name. Move it away";
        Err(Error::about(name, ErrorKind::AlreadyExists, cause))
    }

    /// Returns whether `error` may be over.
    fn release_reserve(&mut self, error: &Error) -> bool {
        error.is_disk_full()
            && std::mem::take(&mut self.has_reserve)
            && reserve::release(self.disk, self.place)
    }

    fn prepare(&self, parts: &Parts) -> Result<Plan, Error> {
        let (disk, head) = (self.disk, self.head);
        // A killed recorder leaves data that a power cut could still take from under the plan.
        for segment in parts.segments.iter().filter(|it| it.synced_size < it.input.size()) {
            disk.apply(Change::Sync(&Handle::open(&self.place.segment(segment.number))?))?;
        }
        let Draft { plan, pieces } = Draft::new(parts).map_err(Error::of("lay out", &head.path))?;
        parts.segments.iter().try_for_each(check_was_read)?;
        disk.apply(Change::Resize(head, parts.about.head_size))?;
        disk.apply(Change::Resize(head, plan.size))?;
        pieces.iter().try_for_each(|(at, bytes)| disk.apply(Change::Write(head, *at, bytes)))?;
        disk.apply(Change::Sync(head))?;
        disk.sync_name(&head.path)?;
        disk.replace(&self.place.folder.join(PLAN), &framed(&plan))?;
        Ok(plan)
    }

    /// Copies all of a segment to the head, durably.
    fn empty(&mut self, segment: &Segment, plan: &Plan) -> Result<(), Error> {
        let planned = |it: Extent| Some((it, plan.offset_of(it.lane, it.position, it.size)?));
        let moves: Vec<Move> = segment.all_extents().into_iter().filter_map(planned).collect();
        check_was_read(segment)?;
        let mut left = &moves[..];
        while !left.is_empty() {
            let (before, last) = split_last(left, self.step);
            match self.copy(segment, last) {
                Ok(()) if before.is_empty() => break,
                Ok(()) => {
                    self.cut(segment, last, left.len() == moves.len())?;
                    (left, self.step) = (before, self.step.saturating_add(self.step / 4));
                }
                Err(error) if self.release_reserve(&error) => self.step = FIRST_SMALL_STEP,
                Err(error) if error.is_disk_full() && last.len() > 1 => self.step = span(last) / 2,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Frees `copied`, which are the segment's last chunks.
    fn cut(&self, segment: &Segment, copied: &[Move], may_have_index: bool) -> Result<(), Error> {
        let (file, start) =
            (Handle::open(&self.place.segment(segment.number))?, copied[0].0.offset);
        // A power cut can blank what is cut off and leave the size. No index may then vouch for it.
        let index = may_have_index.then(|| start + span(copied));
        for size in index.into_iter().chain([start - RECORD_HEADER_SIZE]) {
            self.disk.apply(Change::Resize(&file, size))?;
            self.disk.apply(Change::Sync(&file))?;
        }
        Ok(())
    }

    fn copy(&self, segment: &Segment, mut moves: &[Move]) -> Result<(), Error> {
        while !moves.is_empty() {
            let (before, batch) = split_last(moves, BATCH);
            self.copy_batch(segment, batch)?;
            moves = before;
        }
        self.disk.apply(Change::Sync(self.head))
    }

    fn copy_batch(&self, Segment { input, .. }: &Segment, batch: &[Move]) -> Result<(), Error> {
        let (start, mut bytes) = (batch[0].0.offset, vec![0; as_index(span(batch))]);
        let unreadable =
            |cause| Error::about(Path::new(input.name()), ErrorKind::InvalidData, cause);
        if input.read_at(start, &mut bytes).map_err(|fault| unreadable(fault.cause))? < bytes.len()
        {
            return Err(unreadable("it was cut short while it was copied".to_owned()));
        }
        let chunk = |(it, _): &Move| &bytes[as_index(it.offset - start)..][..as_index(it.size)];
        let write = |offset, bytes: &[u8]| self.disk.apply(Change::Write(self.head, offset, bytes));
        if !self.has_reserve {
            // If the disk fills up now, it must be with what can be cut off the log.
            return batch.iter().rev().try_for_each(|it| write(it.1, chunk(it)));
        }
        let mut sorted = batch.to_vec();
        sorted.sort_unstable_by_key(|(_, offset)| *offset);
        let mut runs = sorted.chunk_by(|(one, offset), (_, next)| offset + one.size == *next);
        runs.try_for_each(|run| {
            write(run[0].1, &run.iter().map(chunk).collect::<Vec<_>>().concat())
        })
    }
}

/// Chunks that could not be read just now are not to be given up as damaged.
fn check_was_read(Segment { input, .. }: &Segment) -> Result<(), Error> {
    let error = |fault: &Fault| Error::about(input.path(), ErrorKind::Other, &fault.cause);
    input.read_failure().map(error).map_or(Ok(()), Err)
}

/// How much of the log lies from the first chunk's start to the end of the last.
fn span(moves: &[Move]) -> u64 {
    let ends = moves.iter().map(|(extent, _)| extent.offset + extent.size);
    ends.max().map_or(0, |end| end - moves[0].0.offset)
}

/// Splits off the last chunks, at least one, that span up to `size` bytes.
fn split_last(moves: &[Move], size: u64) -> (&[Move], &[Move]) {
    let [before @ .., (last, _)] = moves else { return (moves, moves) };
    let end = last.offset + last.size;
    moves.split_at(before.partition_point(|(extent, _)| end - extent.offset > size))
}
