//! Adds up samples, into one row for each value of the sort keys.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tracemill_model::{Scratch, Source, Stub, Text};
use tracemill_perf::record::{self, misc};
use tracemill_perf::{Attr, PerfData, Sample, Subject};
use tracemill_symbols::BinaryId;

use super::Plan;
use super::flags::SortKey;
use super::spot::{Spot, short_name};
use super::weight::{Parallelism, Weight};
use crate::trace_cmd::Message;

/// The number of a text in [`Texts`].
pub(super) type TextId = usize;

#[derive(Default)]
pub(super) struct Texts {
    list: Vec<Rc<[u8]>>,
    ids: FxHashMap<Rc<[u8]>, TextId>,
}

impl Texts {
    fn intern(&mut self, text: &[u8]) -> TextId {
        self.ids.get(text).copied().unwrap_or_else(|| {
            let text = Rc::<[u8]>::from(text);
            self.ids.insert(text.clone(), self.list.len());
            self.list.push(text);
            self.list.len() - 1
        })
    }

    pub fn get(&self, id: TextId) -> &[u8] {
        self.list.get(id).map_or(&[], |text| text)
    }
}

/// A row's value for one sort key.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub(super) enum Value<'a> {
    Number(i32),
    Text(TextId),
    Function { binary: Option<TextId>, start: u64, inlined: Option<&'a [u8]> },
    Address(u64),
    Unknown,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sums {
    pub samples: u64,
    pub own: Weight,
    /// With the samples of the functions that it called.
    pub inclusive: Weight,
}

pub(super) struct Row<'a> {
    /// Of the first sample.
    pub spot: Spot<'a>,
    pub tid: i32,
    /// For each event of the table.
    pub sums: Vec<Sums>,
    /// A function that recurses must count once.
    last_sample: u64,
}

pub(super) struct Table<'a> {
    /// The indices of their attributes.
    pub events: Range<usize>,
    pub rows: FxHashMap<Vec<Value<'a>>, Row<'a>>,
    /// What each event's shares are of.
    pub totals: Vec<Sums>,
}

pub(super) struct Profile<'a> {
    trace: &'a PerfData,
    plan: &'a Plan<'a>,
    pub tables: Vec<Table<'a>>,
    pub texts: Texts,
    pub parallelism: Parallelism,
    /// The last name of each task.
    pub names: FxHashMap<i32, TextId>,
    binary_names: FxHashMap<BinaryId, TextId>,
    /// By the index of a tracepoint's attribute.
    messages: FxHashMap<usize, Option<Message>>,
    sample_count: u64,
    values: Vec<Value<'a>>,
    callers: Vec<Spot<'a>>,
    text: Text,
    scratch: Scratch,
}

impl<'a> Profile<'a> {
    /// `tables` are the events of each, in order, and must leave none out.
    pub fn new(trace: &'a PerfData, plan: &'a Plan<'a>, tables: Vec<Range<usize>>) -> Self {
        let table = |events: Range<usize>| Table {
            totals: vec![Sums::default(); events.len()],
            rows: FxHashMap::default(),
            events,
        };
        let (texts, names, binary_names, messages, values, callers, text, scratch) =
            Default::default();
        let tables = tables.into_iter().map(table).collect();
        let sample_count = 0;
        Self {
            trace,
            plan,
            tables,
            texts,
            parallelism: Parallelism::new(trace),
            names,
            binary_names,
            messages,
            sample_count,
            values,
            callers,
            text,
            scratch,
        }
    }

    pub fn add(&mut self, stub: &Stub, sample: Sample<'_>) {
        match self.trace.subject(stub.type_id) {
            Subject::Samples(event) => _ = self.add_sample(event, stub, sample),
            Subject::SideBand(record::COMM | record::FORK) => _ = self.name(stub.tid, sample),
            Subject::SideBand(kind) => self.parallelism.follow(kind, sample.misc()),
        }
    }

    fn name(&mut self, tid: i32, sample: Sample<'_>) -> TextId {
        let name = match sample.comm() {
            Some(name) => self.texts.intern(name),
            None => self.texts.intern(format!(":{tid}").as_bytes()),
        };
        self.names.insert(tid, name);
        name
    }

    fn add_sample(&mut self, event: usize, stub: &Stub, sample: Sample<'_>) -> Option<()> {
        let index = self.tables.partition_point(|table| table.events.end <= event);
        let spot = Spot::new(self.trace, sample.ip());
        let name = self.name(sample.tid(), sample);
        let is_kept = self.is_kept(sample, name, &spot);
        let weight = self.parallelism.weigh(sample.period());
        let table = self.tables.get_mut(index)?;
        let member = event - table.events.start;
        if is_kept || self.plan.flags.percentage == "absolute" {
            table.totals[member].add(weight);
        }
        if !is_kept {
            return None;
        }
        self.sample_count += 1;
        let mut spots = std::mem::take(&mut self.callers);
        spots.clear();
        spots.push(spot);
        if self.plan.has_children {
            self.add_callers(sample, &mut spots);
        }
        for (depth, spot) in spots.iter().enumerate() {
            self.values.clear();
            for key in &self.plan.keys {
                let value = self.value(*key, stub, sample, name, spot);
                self.values.push(value);
            }
            let Table { rows, events, .. } = &mut self.tables[index];
            let row = match rows.get_mut(&self.values) {
                Some(row) => row,
                None => rows.entry(self.values.clone()).or_insert(Row {
                    spot: *spot,
                    tid: sample.tid(),
                    sums: vec![Sums::default(); events.len()],
                    last_sample: 0,
                }),
            };
            let sums = &mut row.sums[member];
            if depth == 0 {
                sums.add(weight);
            }
            if std::mem::replace(&mut row.last_sample, self.sample_count) != self.sample_count {
                sums.inclusive += weight;
            }
        }
        self.callers = spots;
        Some(())
    }

    fn add_callers(&self, sample: Sample<'_>, spots: &mut Vec<Spot<'a>>) {
        let Plan { flags, keys, .. } = self.plan;
        let has_inlined = !flags.no_inline
            && keys.iter().any(|key| matches!(key, SortKey::Symbol | SortKey::SourceLine));
        let mut add = |location| {
            Spot::new(self.trace, location).as_caller(has_inlined, |spot| spots.push(spot));
        };
        let frames = || sample.frames().take(flags.max_stack);
        // perf drops a chain that strays into a context that it does not know.
        if frames().all(|frame| matches!(frame.mode, misc::KERNEL..=misc::HYPERVISOR)) {
            frames().for_each(&mut add);
        }
        self.trace.unwind(sample, flags.max_stack, &mut add);
    }

    /// Filters look only at where a sample was taken. A guest's samples have no row.
    fn is_kept(&mut self, sample: Sample<'_>, name: TextId, spot: &Spot<'_>) -> bool {
        let flags = self.plan.flags;
        let has = |list: &[i32], id| list.is_empty() || list.contains(&id);
        !sample.is_of_guest()
            && has(&flags.pid, sample.pid())
            && has(&flags.tid, sample.tid())
            && flags.comms.as_ref().is_none_or(|names| names.contains(self.texts.get(name)))
            && (flags.symbols.as_ref())
                .is_none_or(|names| spot.symbol.is_some_and(|it| names.contains(it.name)))
            && flags.dsos.as_ref().is_none_or(|names| {
                self.binary_name(spot).is_some_and(|name| names.contains(self.texts.get(name)))
                    || spot.binary.is_some_and(|binary| names.contains(&binary.origin().path))
            })
    }

    fn binary_name(&mut self, spot: &Spot<'_>) -> Option<TextId> {
        let (id, binary) = spot.location.binary.zip(spot.binary)?;
        let name = || self.texts.intern(&short_name(binary.origin()));
        Some(*self.binary_names.entry(id).or_insert_with(name))
    }

    fn value(
        &mut self,
        key: SortKey,
        stub: &Stub,
        sample: Sample<'_>,
        name: TextId,
        spot: &Spot<'a>,
    ) -> Value<'a> {
        self.text.clear();
        match key {
            SortKey::Thread => return Value::Number(sample.tid()),
            SortKey::Process => return Value::Number(sample.pid()),
            SortKey::Cpu => return Value::Number(sample.cpu()),
            SortKey::Comm => return Value::Text(name),
            SortKey::Binary => return self.binary_name(spot).map_or(Value::Unknown, Value::Text),
            SortKey::Symbol => {
                return spot.symbol.map_or(Value::Address(spot.number), |symbol| Value::Function {
                    binary: self.binary_name(spot),
                    start: spot.location.place.wrapping_sub(symbol.offset),
                    inlined: spot.inlined,
                });
            }
            SortKey::SourceLine => spot.write_source_line(&mut self.text),
            SortKey::Trace => self.write_message(stub, sample),
        }
        Value::Text(self.texts.intern(self.text.as_bytes()))
    }

    fn write_message(&mut self, stub: &Stub, sample: Sample<'_>) {
        let (trace, event) = (self.trace, sample.attr_index());
        if trace.description().attrs.get(event).is_none_or(|attr| attr.kind != Attr::TRACEPOINT) {
            return self.text.extend(b"N/A");
        }
        let new = || trace.format(event).map(|format| Message::new(&format, trace.kernel()));
        let message = self.messages.entry(event).or_insert_with(new).as_ref();
        if message
            .and_then(|it| it.write(sample.data(), &mut self.scratch, &mut self.text))
            .is_none()
        {
            self.text.clear();
            let native = &trace.event_type(stub.type_id).message;
            native.write(sample.payload, &mut self.scratch, &mut self.text);
        }
    }
}

impl Sums {
    fn add(&mut self, weight: Weight) {
        self.samples += 1;
        self.own += weight;
    }
}
