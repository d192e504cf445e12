//! A file that is a whole perf.data at every moment of a recording.
//!
//! The table of feature sections must follow the data, but the sections may be anywhere. So they go
//! before the data, and a *checkpoint* is appended from time to time: a record that readers skip,
//! whose body is that table. Once it is synced, the header's size of the data is moved up to the
//! start of that body. Nothing else is ever overwritten.
//!
//! ```text
//! header, ids, attributes │ sections │ checkpoint ║ records … checkpoint … records … checkpoint │ …
//!                                                 ╚══════ the data, by the header ═══════╝
//! ```
//!
//! Finishing appends the table and the sections once more, where perf would have put them.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use tracemill_input::{Input, Reader};
use tracemill_model::ByteOrder;

use super::file::{self, DATA_SIZE_OFFSET};
use super::{Encoder, Outline};
use crate::Header;
use crate::header::PLACE_SIZE;
use crate::record::{self, HEADER_SIZE, Record};

/// perf gave this type up long ago, and passes over it in silence.
const CHECKPOINT: u32 = record::HEADER_EVENT_TYPE;

/// What a [`LiveFile`] is written to.
pub trait Disk {
    /// May write a part, and then fail.
    fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    fn size(&self) -> io::Result<u64>;
    fn cut(&self, size: u64) -> io::Result<()>;
}

impl Disk for File {
    fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn cut(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }
}

pub struct LiveFile<'a, D = File> {
    disk: &'a D,
    outline: Outline,
    /// The record, which is the same each time.
    checkpoint: Vec<u8>,
    data_start: u64,
    end: u64,
}

/// A size of the data that the header can be given.
#[must_use]
pub struct Checkpoint(Vec<u8>);

impl Checkpoint {
    /// Waits for the disk. It may be called on any thread, but not after a later one was published.
    pub fn publish(self, disk: &impl Disk) -> io::Result<()> {
        disk.sync()?;
        disk.write(&self.0, DATA_SIZE_OFFSET)?;
        disk.sync()
    }
}

impl<'a, D: Disk> LiveFile<'a, D> {
    /// The disk must be empty, and can be read once a checkpoint is published. `outline.build_ids`
    /// are not written. perf can read past the data's end only if that starts after its first page.
    pub fn new(disk: &'a D, outline: Outline, page_size: u64) -> io::Result<Self> {
        let Outline { order, features, .. } = &outline;
        let numbers: Vec<_> = features.keys().copied().collect();
        let sections_start = file::start(&outline, 0, 0, &numbers).len() as u64;
        let table =
            Encoder::new(*order).raw(&file::feature_table(features, sections_start, *order));
        let checkpoint = table.into_record(CHECKPOINT, 0).ok_or(io::ErrorKind::InvalidInput)?;
        let sections = features.values().flatten().copied().collect::<Vec<_>>();
        let least_room = (sections.len() + checkpoint.len()) as u64;
        let data_start = (sections_start + least_room).next_multiple_of(page_size);
        disk.write(&file::start(&outline, data_start - sections_start, 0, &numbers), 0)?;
        disk.write(&sections, sections_start)?;
        disk.write(&checkpoint, data_start - checkpoint.len() as u64)?;
        Ok(Self { disk, outline, checkpoint, data_start, end: data_start })
    }

    pub fn size(&self) -> u64 {
        self.end
    }

    /// Takes whole records. If that fails, it keeps those that leave room for a checkpoint.
    pub fn append(&mut self, records: &[u8]) -> io::Result<()> {
        let Err(error) = self.disk.write(records, self.end) else {
            self.end += records.len() as u64;
            return Ok(());
        };
        let room = self.disk.size()?.saturating_sub(self.end + self.checkpoint.len() as u64);
        let ends = Record::all(records, self.outline.order).map(|(at, it)| at + it.bytes.len());
        self.end += ends.map(|end| end as u64).take_while(|end| *end <= room).last().unwrap_or(0);
        self.disk.cut(self.end)?;
        Err(error)
    }

    pub fn checkpoint(&mut self) -> io::Result<Checkpoint> {
        let table_start = self.end + HEADER_SIZE as u64;
        self.append(&self.checkpoint.clone())?;
        Ok(self.ending_at(table_start))
    }

    fn ending_at(&self, data_end: u64) -> Checkpoint {
        Checkpoint(Encoder::new(self.outline.order).u64s(&[data_end - self.data_start]).bytes)
    }

    /// If this fails, the file stays as that of a recorder that was killed.
    pub fn finish(self) -> io::Result<()> {
        let Outline { order, features, .. } = &self.outline;
        let sections_start = self.end + PLACE_SIZE * features.len() as u64;
        let mut ending = file::feature_table(features, sections_start, *order);
        ending.extend(features.values().flatten());
        self.disk.write(&ending, self.end).inspect_err(|_| _ = self.disk.cut(self.end))?;
        self.ending_at(self.end).publish(self.disk)
    }
}

/// Adds to a header what only a file of this kind tells. The first checkpoint serves a copy that is
/// cut, and one at the end of the data says that more may follow.
pub(crate) fn amend(header: &mut Header, input: &Input) -> Option<()> {
    let (order, table_size) = (header.order, PLACE_SIZE * header.features.len() as u64);
    let is_in_checkpoint = |table: &u64| {
        let found = table.checked_sub(HEADER_SIZE as u64).and_then(|at| {
            record::header(Reader::new(input, order, at, "").peek(HEADER_SIZE).ok()?, order)
        });
        found.is_some_and(|(kind, _, size)| {
            kind == CHECKPOINT && size as u64 == HEADER_SIZE as u64 + table_size
        })
    };
    header.feature_table = header.data.start.checked_sub(table_size).filter(is_in_checkpoint)?;
    let published = Some(header.data.end).filter(is_in_checkpoint)? - HEADER_SIZE as u64;
    (header.is_unfinished, header.data.end) = (true, end_of_records(input, order, published));
    Some(())
}

/// Of those from `start` on, which may not have been synced. A power cut can leave zeros in place of
/// a record's end, so one counts only if the next has begun.
fn end_of_records(input: &Input, order: ByteOrder, start: u64) -> u64 {
    let (mut reader, mut end) = (Reader::new(input, order, start, ""), start);
    while let Ok(bytes) = reader.peek(HEADER_SIZE)
        && let Some((kind, _, size @ HEADER_SIZE..)) = record::header(bytes, order)
        && record::is_known(kind)
    {
        end = reader.position;
        reader.position += size as u64;
    }
    end
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::path::Path;

    use proptest::prelude::*;
    use tracemill_input::as_index;
    use tracemill_model::{FaultKind, Source};

    use super::*;
    use crate::{Attr, PerfData, Settings, feature};

    const ORDER: ByteOrder = ByteOrder::Little;

    /// Holds `capacity` bytes, and remembers each of its states.
    #[derive(Default)]
    struct Model {
        capacity: usize,
        /// What is in memory, and what of it is synced.
        now: RefCell<[Vec<u8>; 2]>,
        past: RefCell<Vec<[Vec<u8>; 2]>>,
    }

    impl Model {
        fn change(&self, change: impl FnOnce(&mut [Vec<u8>; 2])) -> io::Result<()> {
            change(&mut self.now.borrow_mut());
            self.past.borrow_mut().push(self.now.borrow().clone());
            Ok(())
        }
    }

    impl Disk for Model {
        fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
            let (start, end) =
                (as_index(offset), self.capacity.min(as_index(offset) + bytes.len()));
            self.change(|[memory, _]| {
                memory.resize(memory.len().max(end), 0);
                memory[start..end].copy_from_slice(&bytes[..end - start]);
            })?;
            (end - start == bytes.len()).then_some(()).ok_or(io::ErrorKind::StorageFull.into())
        }

        fn sync(&self) -> io::Result<()> {
            self.change(|[memory, synced]| synced.clone_from(memory))
        }

        fn size(&self) -> io::Result<u64> {
            Ok(self.now.borrow()[0].len() as u64)
        }

        fn cut(&self, size: u64) -> io::Result<()> {
            self.change(|[memory, _]| memory.truncate(as_index(size)))
        }
    }

    /// Records rounds of ten numbered samples, and returns how many are in those that were published.
    fn record(disk: &Model, rounds: u64) -> (u64, io::Result<()>) {
        let bytes = Encoder::new(ORDER).padded(&[1], 64).bytes;
        let attrs = vec![Attr::parse(&bytes, ORDER, vec![1])];
        let features = [(feature::HOSTNAME, Encoder::new(ORDER).string("host").bytes)].into();
        let outline = Outline { order: ORDER, attrs, features, build_ids: Vec::new() };
        let mut file = LiveFile::new(disk, outline, 512).unwrap();
        file.checkpoint().unwrap().publish(disk).unwrap();
        disk.past.borrow_mut().clear();
        let sample = |number| {
            Encoder::new(ORDER).u64s(&[number; 12]).into_record(record::SAMPLE, 1).unwrap()
        };
        for round in 0..rounds {
            let samples: Vec<_> = (10 * round + 1..=10 * round + 10).flat_map(sample).collect();
            let appended = file.append(&samples);
            if let Err(error) = appended.and(file.checkpoint().and_then(|it| it.publish(disk))) {
                return (10 * round, Err(error));
            }
        }
        (10 * rounds, file.finish())
    }

    /// The number of samples, which must all be right, and the kinds of the faults.
    fn read(bytes: Vec<u8>) -> (u64, Vec<FaultKind>) {
        let input = Input::from_bytes("file", bytes);
        let trace = PerfData::new(input, Path::new("file"), Settings::default()).unwrap();
        assert_eq!(trace.description().text(feature::HOSTNAME).unwrap(), "host");
        let (mut count, mut faults, mut feed) = (0, trace.faults(), trace.feed(0).unwrap());
        while let Some(run) = feed.next_run() {
            let Ok(run) = run.map_err(|fault| faults.push(fault)) else { continue };
            for (_, sample) in run.records().filter(|(_, it)| it.kind == record::SAMPLE) {
                count += 1;
                assert!(sample.body().u64s().all(|number| number == count));
            }
        }
        (count, faults.iter().map(|fault| fault.kind).collect())
    }

    #[test]
    fn a_cut_copy_keeps_its_description() {
        let disk = Model { capacity: usize::MAX, ..Model::default() };
        record(&disk, 3).1.unwrap();
        let [whole, _] = disk.now.take();
        assert_eq!(read(whole[..1000].to_vec()), (4, vec![FaultKind::CutOff]));
        assert_eq!(read(whole), (30, vec![]));
    }

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(100))]

        #[test]
        fn a_power_cut_keeps_all_that_was_synced(reached: u16, has_size: bool) {
            let disk = Model { capacity: usize::MAX, ..Model::default() };
            record(&disk, 3).1.unwrap();
            for [memory, synced] in disk.past.take() {
                // The sectors that reach the disk are any, and the file's size may have done so or not.
                let mut left = synced.clone();
                left.resize(if has_size { memory.len() } else { synced.len() }, 0);
                for (index, (old, new)) in left.chunks_mut(512).zip(memory.chunks(512)).enumerate() {
                    if reached >> index & 1 == 1 {
                        old.copy_from_slice(&new[..old.len()]);
                    }
                }
                let (count, faults) = read(left);
                prop_assert!(count >= read(synced).0);
                prop_assert!(faults == [FaultKind::Unfinished] || faults.is_empty() && count == 30);
            }
        }

        #[test]
        fn a_full_disk_keeps_what_fits(capacity in 540..3780usize) {
            let disk = Model { capacity, ..Model::default() };
            let (published, outcome) = record(&disk, 3);
            prop_assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::StorageFull);
            let [memory, _] = disk.now.take();
            prop_assert!(capacity - memory.len() < 104 + 24);
            let (count, faults) = read(memory);
            prop_assert!(count >= published);
            prop_assert_eq!(faults, [FaultKind::Unfinished]);
        }
    }
}
