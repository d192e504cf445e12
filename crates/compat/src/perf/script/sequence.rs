//! What depends on the order of records: relative times, a column that only widens, and cgroups.

use std::sync::{PoisonError, RwLock};

use rustc_hash::FxHashMap;
use tracemill_engine::{Event, Item, Queue, Sequencer, Timeline};
use tracemill_model::{GapCause, Text, until_nul};
use tracemill_perf::record::{self, Record};
use tracemill_perf::{Attr, Layout, Sample, Slot, Subject, attr_flag};

use super::fields::{self as field, Fields};
use super::first_lookups::FirstLookups;
use super::selection::Selection;
use super::{Script, data_source};

#[derive(Clone, Copy, Default)]
pub(super) struct Note {
    /// As it is shown.
    pub time: u64,
    pub data_source_width: u8,
    /// Whether the sample's cgroup has been named by now.
    pub has_cgroup: bool,
    /// See [`FirstLookups`].
    pub skips_plugin: bool,
}

/// Paths by id. The first stays, so that a line does not depend on when it is rendered.
#[derive(Default)]
pub(super) struct Cgroups(RwLock<FxHashMap<u64, Box<[u8]>>>);

impl Cgroups {
    fn add(&self, record: Record<'_>) {
        let mut body = record.body();
        if let Some(id) = body.u64() {
            let mut paths = self.0.write().unwrap_or_else(PoisonError::into_inner);
            paths.entry(id).or_insert_with(|| until_nul(body.rest).into());
        }
    }

    pub fn with_path<T>(&self, sample: Sample<'_>, visit: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let paths = self.0.read().unwrap_or_else(PoisonError::into_inner);
        paths.get(&sample.number(Slot::Cgroup)?).map(|path| visit(path))
    }
}

pub(super) struct Sequence<'a> {
    script: &'a Script<'a>,
    selection: Selection<'a>,
    first_lookups: Option<FirstLookups<'a>>,
    /// For each type of event; for one of samples, with its columns.
    types: Vec<(Subject, &'a Layout, Fields)>,
    /// The time that the next is shown relative to, or zero.
    origin: u64,
    data_source_width: u8,
    scratch: Text,
    pub lost: u64,
}

impl<'a> Sequence<'a> {
    pub fn new(
        script: &'a Script<'a>,
        selection: Selection<'a>,
        first_lookups: Option<FirstLookups<'a>>,
        timeline: &Timeline,
    ) -> Self {
        let trace = script.trace;
        let types = timeline.type_ids().map(|id| {
            let attr = trace.description().attrs.get(id.index());
            let fields = attr.map(|attr| script.request(attr).fields);
            (trace.subject(id), trace.layout(id), fields.unwrap_or_default())
        });
        let (origin, data_source_width, scratch, lost) = Default::default();
        Self {
            script,
            selection,
            first_lookups,
            types: types.collect(),
            origin,
            data_source_width,
            scratch,
            lost,
        }
    }

    #[inline(always)]
    fn shown_time(&mut self, time: u64, fields: Fields) -> u64 {
        let flags = self.script.flags;
        if !(flags.reltime || flags.deltatime) || !fields.has(field::TIME) {
            return time;
        }
        let origin = if self.origin == 0 { time } else { self.origin };
        self.origin = if flags.deltatime { time } else { origin };
        time.wrapping_sub(origin)
    }

    #[inline(never)]
    fn widen_data_source(&mut self, sample: Sample<'_>) {
        self.scratch.clear();
        data_source::write(sample.number(Slot::DataSource).unwrap_or(0), &mut self.scratch);
        let width = self.scratch.len().try_into().unwrap_or(u8::MAX);
        self.data_source_width = self.data_source_width.max(width);
    }

    #[inline(never)]
    fn take_record(&mut self, event: Event<'_>, sample: Sample<'_>, queue: &mut Queue<Note>) {
        let description = self.script.trace.description();
        let Some(record) = Record::first(sample.data(), description.header.order) else { return };
        let attr = &description.attrs[sample.attr_index()];
        if record.kind == record::CGROUP {
            self.script.cgroups.add(record);
        }
        if self.script.flags.shows(record.kind) && self.selection.keeps_cpu(cpu_of(sample, attr)) {
            let time = match record.kind {
                _ if attr.is(attr_flag::SAMPLE_ID_ALL) => event.time,
                record::FORK | record::EXIT => record.body().u64s().nth(2).unwrap_or(0),
                _ => 0,
            };
            let time = self.shown_time(time, self.script.request(attr).fields);
            queue.push(event, Note { time, ..Note::default() });
        }
    }
}

/// Of a record that is not a sample.
pub(super) fn cpu_of(sample: Sample<'_>, attr: &Attr) -> i32 {
    if attr.is(attr_flag::SAMPLE_ID_ALL) { sample.cpu() } else { 0 }
}

impl Sequencer for Sequence<'_> {
    type Note = Note;

    #[inline(always)]
    fn take(&mut self, item: Item<'_>, queue: &mut Queue<Note>) {
        let event = match item {
            Item::Event(event) => event,
            Item::Gap { gap, .. } => {
                let count = gap.count.filter(|_| gap.cause == GapCause::Dropped);
                return self.lost = self.lost.saturating_add(count.unwrap_or(0));
            }
        };
        let (subject, layout, fields) = self.types[event.type_id.index()];
        let sample = Sample { layout, payload: event.payload };
        if let Subject::SideBand(_) = subject {
            self.take_record(event, sample, queue);
        } else if fields != Fields::NONE && self.selection.keeps(sample, event.time) {
            if fields.has(field::DATA_SRC) {
                self.widen_data_source(sample);
            }
            let shows_chain = fields.has(field::IP) && !self.script.flags.hide_call_graph;
            let note = Note {
                time: self.shown_time(event.time, fields),
                data_source_width: self.data_source_width,
                has_cgroup: fields.has(field::CGROUP)
                    && self.script.cgroups.with_path(sample, |_| ()).is_some(),
                skips_plugin: (self.first_lookups.as_mut()).is_some_and(|lookups| {
                    lookups.fails(event.type_id.index(), sample, shows_chain)
                }),
            };
            queue.push(event, note);
        }
    }
}
