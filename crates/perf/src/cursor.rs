//! Turns a recording's records into stubs, payloads and gaps.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracemill_model::{Assistant, Block, Cursor, Fault, Gap, GapCause, Stub, TypeId};

use crate::intake::{Arrival, End, Intake};
use crate::loss::Losses;
use crate::machine::Machine;
use crate::payload::{CONTEXT_USER_DEFERRED, Head, Writer};
use crate::record::{self, Record, misc};
use crate::rounds::{Order, Tokeniser};
use crate::simple::{SimpleSample, SimpleSamples};
use crate::sorter::{Origin, Sorter};
use crate::{
    Attr, Bytes, Location, PerfData, SampleId, StoredSample, Tally, attr_flag, overwrite,
    sample_bit, side_band,
};

/// A record can reach the file a round later than the marks promise. This many bytes wait for it.
const SLACK: usize = 8 << 20;
/// Of the records that wait behind a sample whose user stack comes when its system call ends.
const MOST_DEFERRED_BYTES: usize = 32 << 20;
/// Each counter of a group gets a copy of its sample. No real group comes near this.
const LARGEST_BLOCK: usize = 256 << 20;
/// Of the records that have waited, into one block.
const MOST_RELEASED_BYTES: usize = 4 << 20;
const OFF_CPU_NAME: &str = "offcpu-time";

pub(crate) struct RecordCursor<'a> {
    intake: Arc<Intake<'a>>,
    has_input: bool,
    sorter: Sorter<'a>,
    slack: usize,
    simple: SimpleSamples,
    translator: Translator<'a>,
}

struct Translator<'a> {
    trace: &'a PerfData,
    /// Earlier samples are not needed.
    from: u64,
    keeps_records: bool,
    machine: Machine<'a>,
    losses: Losses,
    /// The last value of each counter, by its id and, if each task has its own, the task.
    counters: FxHashMap<(u64, i32), u64>,
    deferred: Deferred,
    tally: Tally,
    last_time: Option<u64>,
    /// Those that are not shown yet.
    overwritten: VecDeque<Gap>,
    /// The gap of a recording that is cut.
    ending: Option<Gap>,
}

/// Records that wait, in order, for the user stacks of the samples among them.
#[derive(Default)]
struct Deferred {
    records: VecDeque<(Vec<u8>, Origin)>,
    bytes: usize,
    /// By task and cookie.
    chains: FxHashMap<(i32, u64), Vec<u8>>,
}

impl<'a> RecordCursor<'a> {
    pub fn new(trace: &'a PerfData, from: u64) -> Self {
        let description = trace.description();
        let order = match description.attrs.has_ids_on_all() {
            _ if !description.attrs.iter().any(|attr| attr.has(sample_bit::TIME)) => Order::File,
            true => Order::Time,
            false if trace.settings.orders_by_rounds_alone => Order::File,
            false => Order::TimeOfSamples,
        };
        let translator = Translator {
            trace,
            from,
            keeps_records: false,
            machine: Machine::new(trace.binaries(), &description.build_ids, &trace.kernel_binary),
            losses: Losses::default(),
            counters: FxHashMap::default(),
            deferred: Deferred::default(),
            tally: Tally::default(),
            last_time: None,
            overwritten: overwrite::gaps(trace),
            ending: None,
        };
        let tokeniser = Tokeniser {
            attrs: &description.attrs,
            byte_order: description.header.order,
            order,
            heeds_rounds: trace.inputs().len() == 1,
            keeps_late_records_late: trace.settings.orders_by_rounds_alone,
        };
        let slack = if trace.settings.orders_by_rounds_alone { 0 } else { SLACK };
        Self {
            intake: Arc::new(Intake::new(trace, tokeniser)),
            has_input: true,
            sorter: Sorter::new(trace.inputs(), tokeniser, slack),
            slack,
            simple: match trace.defers_stacks {
                true => SimpleSamples::default(),
                false => SimpleSamples::new(&description.attrs, description.header.order),
            },
            translator,
        }
    }

    /// Gives each record itself too, after its events and gaps.
    pub fn with_records(mut self) -> Self {
        (self.translator.keeps_records, self.simple) = (true, SimpleSamples::default());
        self
    }

    /// Gives the sorter one more run.
    fn read_run(&mut self, block: &mut Block) {
        let Self { sorter, translator, .. } = self;
        let Arrival { run, progress, stored_size, fault, gap, end } =
            self.intake.next(&mut sorter.spare);
        run.into_iter().for_each(|run| sorter.add(run));
        sorter.limit = progress.limit;
        block.stored_size += stored_size;
        block.faults.extend(fault);
        gap.into_iter().for_each(|gap| block.push_gap(translator.last_time.unwrap_or(0), gap));
        if let Some(End { tally, gap }) = end {
            tally.records.into_iter().for_each(|(kind, count)| translator.tally.count(kind, count));
            translator.tally.hardware_trace_bytes += tally.hardware_trace_bytes;
            (translator.ending, self.has_input) = (gap, false);
        }
    }
}

impl Cursor for RecordCursor<'_> {
    fn assistant<'a>(&self) -> Option<Arc<dyn Assistant + 'a>>
    where
        Self: 'a,
    {
        Some(self.intake.clone())
    }

    fn read(&mut self, block: &mut Block, size: usize) -> bool {
        block.bytes.clear();
        self.translator.show_overwritten(0, block);
        let has_room = |block: &Block| block.bytes.len() < size && block.gaps.len() < size / 64;
        while has_room(block) && block.stored_size < 64 * size as u64 {
            let Self { sorter, simple, translator, .. } = self;
            let outcome = match self.has_input && sorter.waiting() < self.slack {
                true => Ok(false),
                false => sorter.next(|bytes, at, origin| {
                    match simple.parse(&bytes[at..]) {
                        Some(sample) => translator.take_simple(&sample, block),
                        None => translator.take(&bytes[at..], origin.advanced(at), block),
                    }
                    has_room(block)
                }),
            };
            match outcome {
                Ok(true) => {}
                Ok(false) if self.has_input => self.read_run(block),
                Ok(false) => {
                    self.translator.release(0, block);
                    if self.translator.deferred.records.is_empty() {
                        self.translator.finish(block);
                        return false;
                    }
                    return true;
                }
                Err(fault) => self.translator.lose(fault, block),
            }
        }
        true
    }
}

impl Translator<'_> {
    /// Most samples go no further than this, and so stay in registers.
    #[inline(always)]
    fn take_simple(&mut self, simple: &SimpleSample<'_>, block: &mut Block) {
        let SimpleSample { attr_index, sample, raw_onwards } = simple;
        self.note(&sample.id, block);
        if sample.id.time >= self.from {
            let (start, layout) =
                (block.bytes.len(), &self.trace.catalog.stacks[*attr_index].layout);
            let head = self.head(sample, *attr_index);
            let writer =
                Writer::with_prefix(&mut block.bytes, layout, &head, raw_onwards, sample.raw.len());
            writer.complete_with_chain(sample, &mut self.machine);
            self.machine.end_payload(&head.task, &mut block.bytes);
            push_stub(block, start, *attr_index, sample.id.time, sample.id.tid);
        }
    }

    #[inline(never)]
    fn take(&mut self, onwards: &[u8], origin: Origin, block: &mut Block) {
        match Record::first(onwards, self.trace.description().header.order) {
            Some(record) if self.trace.defers_stacks => self.defer(&record, origin, block),
            Some(record) => self.translate(&record, origin, block),
            None => {}
        }
    }

    fn translate(&mut self, record: &Record<'_>, origin: Origin, block: &mut Block) {
        let index = self.trace.description().attrs.index_of(record);
        let is_sound = match (record.kind, index) {
            (record::SAMPLE, Some(index)) => self.sample(record, index, block),
            (record::SAMPLE, None) => None,
            (_, index) => self.side_band(record, index.unwrap_or(0), block),
        };
        if self.keeps_records {
            crate::copy::push_record(record, block);
        }
        if is_sound.is_none() {
            self.blame(record, index.is_some(), origin, block);
        }
    }

    #[cold]
    fn blame(&mut self, record: &Record<'_>, has_attr: bool, origin: Origin, block: &mut Block) {
        let cause = match record.kind {
            record::SAMPLE if has_attr => {
                "a sample's size does not fit what its event records".to_owned()
            }
            record::SAMPLE => "a sample has the id of no event that the file describes".to_owned(),
            kind => format!("a record of type {kind} is too short"),
        };
        self.lose(self.trace.inputs()[origin.file].damaged(origin.offset, cause), block);
    }

    #[inline(always)]
    fn show_overwritten(&mut self, before: u64, block: &mut Block) {
        while let Some(gap) = self.overwritten.pop_front_if(|gap| gap.begin < Some(before)) {
            block.push_gap(gap.begin.unwrap_or(0), gap);
        }
    }

    /// For records that were lost when their turn had come.
    fn lose(&mut self, fault: Fault, block: &mut Block) {
        let (begin, end) = (self.last_time, self.last_time);
        block.push_gap(begin.unwrap_or(0), Gap::new(GapCause::Damaged, begin, end));
        block.faults.push(fault);
    }

    #[inline(always)]
    fn note(&mut self, id: &SampleId, block: &mut Block) {
        self.tally.samples += 1;
        self.show_overwritten(id.time, block);
        self.losses.note_sample(id);
        self.last_time = Some(id.time);
    }

    #[inline(always)]
    fn head<'s>(&mut self, sample: &'s StoredSample<'_>, attr_index: usize) -> Head<'s> {
        let StoredSample { id, misc, period, .. } = sample;
        let ip = self.machine.locate(id.pid, misc & misc::MODE, sample.ip);
        Head {
            task: *self.machine.running_task(id.tid),
            id,
            misc: *misc,
            period: *period,
            ip,
            attr_index,
        }
    }

    fn sample(&mut self, record: &Record<'_>, index: usize, block: &mut Block) -> Option<()> {
        let attrs = &self.trace.description().attrs;
        let attr = &attrs[index];
        let mut sample = StoredSample::parse(attr, record)?;
        self.note(&sample.id, block);
        if attr.kind == Attr::SOFTWARE
            && attr.has(sample_bit::RAW)
            && attr.name.as_deref() == Some(OFF_CPU_NAME)
        {
            sample.take_off_cpu_data()?;
        }
        if !attr.has(sample_bit::READ) {
            return self
                .write_sample(attr, index, &sample, block)
                .filter(|()| !sample.hides_records(attr));
        }
        let task = if attr.is(attr_flag::INHERIT) && attr.has(sample_bit::TID) {
            sample.id.tid
        } else {
            -1
        };
        for (id, value) in sample.counters(attr) {
            // A counter starts anew in a task that has an earlier one's tid.
            let period = value
                .checked_sub(self.counters.insert((id, task), value).unwrap_or(0))
                .unwrap_or(value);
            if block.bytes.len() > LARGEST_BLOCK {
                return None;
            } else if period != 0 {
                (sample.period, sample.id.id) = (period, id);
                // The raw data is that of the event which was sampled.
                let member = attrs.index_of_id(id)?;
                let raw = if member == index { sample.raw } else { &[] };
                self.write_sample(attr, member, &StoredSample { raw, ..sample }, block)?;
            }
        }
        Some(())
    }

    /// `attr` says what the sample holds. In a group, `index` may be that of another member.
    #[inline(always)]
    fn write_sample(
        &mut self,
        attr: &Attr,
        index: usize,
        sample: &StoredSample<'_>,
        block: &mut Block,
    ) -> Option<()> {
        let tail = if StoredSample::has_tail(attr) { Some(sample.tail(attr)?) } else { None };
        self.tally.hardware_trace_bytes +=
            tail.map_or(0, |tail| tail.aux_size.min(u16::MAX.into()));
        let (id, start, layout) =
            (&sample.id, block.bytes.len(), &self.trace.catalog.stacks[index].layout);
        if id.time < self.from {
            return Some(());
        }
        let head = self.head(sample, index);
        let writer = Writer::new(&mut block.bytes, layout, &head, sample.raw);
        if !layout.is_bare() {
            let deferred =
                cookie(sample).and_then(|cookie| self.deferred.chains.get(&(id.tid, cookie)));
            let deferred = Bytes::new(deferred.map_or(&[], |chain| chain), sample.callchain.order);
            writer.complete(attr, sample, tail.as_ref(), deferred, &mut self.machine);
        }
        self.machine.end_payload(&head.task, &mut block.bytes);
        push_stub(block, start, index, id.time, id.tid)
    }

    #[inline(never)]
    fn side_band(&mut self, record: &Record<'_>, index: usize, block: &mut Block) -> Option<()> {
        let attr = &self.trace.description().attrs[index];
        self.tally.count(record.kind, 1);
        // The recorder's own records may lack the ending that the kernel's have.
        let mut id = SampleId::parse(attr, record).unwrap_or(SampleId::NONE);
        let subject = side_band::task_of(record);
        if !attr.is(attr_flag::SAMPLE_ID_ALL) {
            (id.pid, id.tid) = subject.unwrap_or((-1, -1));
        }
        let tid = subject.map_or(id.tid, |(_, tid)| tid);
        let before = self.machine.task(tid);
        self.machine.follow(record)?;
        if let Some(gap) = self.losses.gap_of(record, &id) {
            block.push_gap(id.time, gap);
        }
        let Some(type_index) = self.trace.catalog.side_band_type(record.kind) else {
            return Some(());
        };
        let task = if record.kind == record::EXIT { before } else { self.machine.task(tid) };
        let (start, layout) = (block.bytes.len(), &self.trace.catalog.side_band_layout);
        let head = Head {
            task,
            id: &id,
            misc: record.misc,
            period: 0,
            ip: Location::default(),
            attr_index: index,
        };
        Writer::new(&mut block.bytes, layout, &head, record.bytes);
        self.machine.end_payload(&task, &mut block.bytes);
        push_stub(block, start, type_index, id.time, tid)
    }

    #[inline(never)]
    fn defer(&mut self, record: &Record<'_>, origin: Origin, block: &mut Block) {
        let attrs = &self.trace.description().attrs;
        if record.kind == record::CALLCHAIN_DEFERRED
            && let mut body = record.body()
            && let Some((cookie, count)) = body.u64().zip(body.u64())
            && let Some(chain) = body.words(count)
            && let Some(id) =
                attrs.index_of(record).and_then(|index| SampleId::parse(&attrs[index], record))
        {
            self.deferred.chains.insert((id.tid, cookie), chain.rest.to_vec());
        }
        self.deferred.bytes += record.bytes.len();
        self.deferred.records.push_back((record.bytes.to_vec(), origin));
        self.release(MOST_DEFERRED_BYTES, block);
    }

    /// Translates the records that need not wait, and more until at most `most_bytes` do.
    fn release(&mut self, most_bytes: usize, block: &mut Block) {
        let (attrs, order) =
            (&self.trace.description().attrs, self.trace.description().header.order);
        while block.bytes.len() < MOST_RELEASED_BYTES
            && let Some((bytes, origin)) = self.deferred.records.pop_front()
            && let Some(record) = Record::first(&bytes, order)
        {
            let attr = attrs.index_of(&record).map(|index| &attrs[index]);
            let sample = attr
                .filter(|_| record.kind == record::SAMPLE)
                .and_then(|attr| StoredSample::parse(attr, &record));
            let awaited = sample.and_then(|sample| Some((sample.id.tid, cookie(&sample)?)));
            if awaited.is_some_and(|key| !self.deferred.chains.contains_key(&key))
                && self.deferred.bytes > 0
                && self.deferred.bytes <= most_bytes
            {
                return self.deferred.records.push_front((bytes, origin));
            }
            self.deferred.bytes -= bytes.len();
            self.translate(&record, origin, block);
            if record.kind == record::CALLCHAIN_DEFERRED
                && let Some((id, cookie)) =
                    attr.and_then(|attr| SampleId::parse(attr, &record)).zip(record.body().u64())
            {
                self.deferred.chains.remove(&(id.tid, cookie));
            }
        }
    }

    fn finish(&mut self, block: &mut Block) {
        for gap in self.losses.last_gaps().chain(self.ending) {
            block.push_gap(self.last_time.unwrap_or(0), gap);
        }
        self.trace.keep_tally(std::mem::take(&mut self.tally));
    }
}

/// Of a sample whose user stack comes later.
#[inline(always)]
pub(crate) fn cookie(sample: &StoredSample<'_>) -> Option<u64> {
    let mut end = Bytes::new(sample.callchain.rest.last_chunk::<16>()?, sample.callchain.order);
    (end.u64()? == CONTEXT_USER_DEFERRED).then(|| end.u64())?
}

#[inline(always)]
fn push_stub(
    block: &mut Block,
    start: usize,
    type_index: usize,
    time: u64,
    tid: i32,
) -> Option<()> {
    let [offset, len, type_id] = [start, block.bytes.len() - start, type_index].map(u32::try_from);
    let tid = if tid == -1 { Stub::NO_TID } else { tid };
    block.stubs.push(Stub {
        time,
        offset: offset.ok()?,
        len: len.ok()?,
        type_id: TypeId(type_id.ok()?),
        tid,
    });
    Some(())
}
