//! Writes chosen records of a recording to a sound file, in order of time.
//!
//! The recorder's own records have no time, and all come first.

mod mend;
mod packer;

use std::fs::File;
use std::io;

use rustc_hash::FxHashMap;
use tracemill_model::{Block, Cursor, Omissions, Stub, TypeId};

use self::packer::Packer;
use crate::cursor::{RecordCursor, cookie};
use crate::inject::{copy_record, outline};
use crate::overwrite::WRITE_BACKWARD;
use crate::record::{self, HEADER_SIZE, Record};
use crate::write::{Destination, Encoder, Outline, Writer};
use crate::{Attr, PerfData, SampleId, StoredSample, attr_flag, feature, sample_bit};

/// The type of a stub whose payload is the record that the events and gaps before it came from.
pub const RECORD: TypeId = TypeId(u32::MAX - 1);

#[cold]
pub(crate) fn push_record(record: &Record<'_>, block: &mut Block) {
    let [offset, len] =
        [block.bytes.len(), record.bytes.len()].map(|size| u32::try_from(size).unwrap_or(u32::MAX));
    block.bytes.extend_from_slice(record.bytes);
    block.stubs.push(Stub { time: 0, offset, len, type_id: RECORD, tid: Stub::NO_TID });
}

impl PerfData {
    /// Gives [`RECORD`]s too, but not the gaps of the recording's [`Omissions`].
    pub fn cursor_with_records(&self, from: u64) -> impl Cursor {
        RecordCursor::new(self, from).with_records()
    }
}

pub struct NewRecording<'a> {
    trace: &'a PerfData,
    packer: Packer<'a>,
    /// By a counter's id and, if each task has its own, the task: its last value in the input, and
    /// the sum of the distances that were kept.
    counters: FxHashMap<(u64, i32), (u64, u64)>,
    /// The cookie of the user stack that a task's samples wait for.
    awaited: FxHashMap<i32, u64>,
    seen: mend::Seen,
    pub has_hardware_trace: bool,
}

impl<'a> NewRecording<'a> {
    /// Reads the whole recording, for the recorder's records. `None` packs it if it is packed.
    pub fn create(
        trace: &'a PerfData,
        file: &'a File,
        is_packed: Option<bool>,
        progress: &dyn Fn(u64),
    ) -> io::Result<Self> {
        let outline = outline::of(trace, trace.description().build_ids.clone());
        let mut writer = Writer::new(Destination::File(file), outline)?;
        let (mut was_packed, mut has_hardware_trace) = (false, false);
        trace.for_each_run(progress, |input, run| {
            // The cursor tells of faults.
            let Ok(run) = run else { return Ok(()) };
            was_packed |= run.is_unpacked;
            run.records().try_for_each(|(_, record)| match record.kind {
                ..=record::CALLCHAIN_DEFERRED | record::FINISHED_ROUND => Ok(()),
                kind => {
                    has_hardware_trace |= kind == record::AUXTRACE;
                    copy_record(input, &run, &record, &mut writer)
                }
            })
        })?;
        Ok(Self {
            trace,
            packer: Packer::new(writer, is_packed.unwrap_or(was_packed))?,
            counters: FxHashMap::default(),
            awaited: FxHashMap::default(),
            seen: mend::Seen::new(trace.description().attrs.len()),
            has_hardware_trace,
        })
    }

    /// Must be given every sample, with the types of those of its events that are kept.
    pub fn sample(&mut self, record: &Record<'_>, kept: &[TypeId]) -> io::Result<()> {
        let attrs = &self.trace.description().attrs;
        let Some(index) = attrs.index_of(record) else { return Ok(()) };
        let attr = &attrs[index];
        if kept.is_empty() && !attr.has(sample_bit::READ) {
            return Ok(());
        }
        let Some(sample) = StoredSample::parse(attr, record) else { return Ok(()) };
        let start = self.packer.records.len();
        if sample.hides_records(attr) {
            let body = &record.bytes[HEADER_SIZE..record.bytes.len() - sample.tail.rest.len()];
            let body = Encoder::new(record.order).raw(body).aligned();
            self.packer
                .records
                .extend(body.into_record(record.kind, record.misc).unwrap_or_default());
        } else {
            self.packer.records.extend_from_slice(record.bytes);
        }
        if attr.has(sample_bit::READ) {
            self.recount(attr, record, &sample, kept, start);
        }
        if kept.is_empty() {
            self.packer.records.truncate(start);
            return Ok(());
        }
        self.awaited.extend(cookie(&sample).map(|cookie| (sample.id.tid, cookie)));
        self.seen.sample(index, &sample);
        self.packer.make_room()
    }

    /// Readers show how far each counter has moved, so it must stand still for what is left out.
    fn recount(
        &mut self,
        attr: &Attr,
        record: &Record<'_>,
        sample: &StoredSample<'_>,
        kept: &[TypeId],
        start: usize,
    ) {
        let is_per_task = attr.is(attr_flag::INHERIT) && attr.has(sample_bit::TID);
        let task = if is_per_task { sample.id.tid } else { -1 };
        for ((id, value), place) in sample.counters(attr).zip(sample.counter_places(attr, record)) {
            let (last, sum) = self.counters.entry((id, task)).or_default();
            let distance = value.checked_sub(std::mem::replace(last, value)).unwrap_or(value);
            let member = self.trace.description().attrs.index_of_id(id);
            if kept.iter().any(|kept| Some(kept.index()) == member) {
                *sum = sum.wrapping_add(distance);
            }
            let sum = Encoder::new(record.order).u64s(&[*sum]).bytes;
            self.packer.records[start + place..][..sum.len()].copy_from_slice(&sum);
        }
    }

    /// Takes one of the kernel's other records. A deferred stack stays only if its samples have.
    pub fn side_band(&mut self, record: &Record<'_>) -> io::Result<()> {
        let id = self.id_of(record);
        if record.kind == record::CALLCHAIN_DEFERRED {
            if self.awaited.get(&id.tid).copied() != record.body().u64() {
                return Ok(());
            }
            self.awaited.remove(&id.tid);
        }
        self.seen.cpu(id.cpu);
        self.packer.records.extend_from_slice(record.bytes);
        self.packer.make_room()
    }

    pub fn id_of(&self, record: &Record<'_>) -> SampleId {
        let attrs = &self.trace.description().attrs;
        let attr = attrs.index_of(record).map(|index| &attrs[index]);
        attr.and_then(|attr| SampleId::parse(attr, record)).unwrap_or(SampleId::NONE)
    }

    /// Returns what the user should know of the description.
    pub fn finish(self, omissions: &Omissions) -> io::Result<Vec<String>> {
        let mut writer = self.packer.finish()?;
        let warnings = mend::outline(self.trace, &self.seen, &mut writer.outline);
        let Outline { attrs, features, .. } = &mut writer.outline;
        // Even an empty note keeps readers from seeking buffers that wrapped in these new rounds.
        if omissions.is_empty() && !attrs.iter().any(|attr| attr.is(WRITE_BACKWARD)) {
            features.remove(&feature::OMISSIONS);
        } else {
            features.insert(feature::OMISSIONS, omissions.to_text().into_bytes());
        }
        writer.finish().map(|()| warnings)
    }
}
