//! All that describes a recording: from a file's header and feature sections, or a pipe's records.

use std::collections::BTreeMap;
use std::ops::Range;

use tracemill_input::{Input, Reader, as_index};
use tracemill_model::{Fault, FaultKind, until_nul};
use tracemill_symbols::BuildId;

use crate::attr::{LEAST_SIZE, MOST_ATTRS};
use crate::bytes::text;
use crate::header::section;
use crate::record::{self, Record, misc};
use crate::{Attr, Attrs, Bytes, Feed, Header, OpenError, feature, simpleperf};

/// Of all that is held in memory to describe one recording. The tracing data of every event has a few MiB.
const MOST_BYTES: u64 = 256 << 20;
pub(crate) const NAME_UPDATE: u64 = 2;

pub struct Description {
    pub header: Header,
    /// Not empty.
    pub attrs: Attrs,
    /// By number, as they are stored. A pipe's tracing data is among them.
    pub features: BTreeMap<u64, Vec<u8>>,
    /// The numbers of the feature sections that do not hold what their sizes say.
    pub(crate) unsound: Vec<u64>,
    pub build_ids: Vec<RecordedBuildId>,
    /// The text of `/proc/kallsyms`, if the recorder saved it.
    pub(crate) kallsyms: Vec<u8>,
    pub faults: Vec<Fault>,
}

#[derive(Clone, Debug)]
pub struct RecordedBuildId {
    pub path: Vec<u8>,
    pub id: BuildId,
    /// As in [`misc::MODE`].
    pub mode: u16,
    /// Of the guest, or -1 for the host.
    pub pid: i32,
}

impl RecordedBuildId {
    pub(crate) fn parse(record: &Record<'_>) -> Option<Self> {
        let mut body = record.body();
        let (pid, id) = (body.i32()?, body.take(24)?);
        let size = if record.misc & misc::BUILD_ID_SIZE != 0 { id[20] } else { 20 };
        let id = BuildId::new(id.get(..size.into())?)?;
        Some(Self { path: until_nul(body.rest).to_vec(), id, mode: record.misc & misc::MODE, pid })
    }
}

struct Builder<'a> {
    input: &'a Input,
    description: Description,
    attrs: Vec<Attr>,
    /// Names by the id of an event, and by a config.
    names: BTreeMap<u64, String>,
    old_names: BTreeMap<u64, String>,
    split: Vec<u8>,
    budget: u64,
}

impl Description {
    pub fn read(input: &Input) -> Result<Self, OpenError> {
        let (features, build_ids, kallsyms, faults) = Default::default();
        let description = Self {
            header: Header::read(input)?,
            attrs: Attrs::default(),
            features,
            unsound: Vec::new(),
            build_ids,
            kallsyms,
            faults,
        };
        let (attrs, names, old_names, split) = Default::default();
        let mut builder = Builder {
            input,
            description,
            attrs,
            names,
            old_names,
            split,
            budget: MOST_BYTES.min(input.size().saturating_mul(2)),
        };
        if !builder.description.header.is_pipe {
            builder.read_attrs()?;
            builder.read_features();
        }
        let stop = builder.read_records();
        builder.finish(stop)
    }

    pub fn feature(&self, number: u64) -> Option<Bytes<'_>> {
        self.features.get(&number).map(|bytes| Bytes::new(bytes, self.header.order))
    }

    /// A feature section that is one string.
    pub fn text(&self, number: u64) -> Option<String> {
        self.feature(number)?.string()
    }

    pub fn command_line(&self) -> Option<Vec<String>> {
        let mut section = self.feature(feature::CMDLINE)?;
        (0..section.u32()?).map(|_| section.string()).collect()
    }
}

impl Builder<'_> {
    fn load(&mut self, range: Range<u64>, subject: &str) -> Result<Vec<u8>, Fault> {
        if range.end > self.input.size() {
            return Err(self.input.cut_off(subject));
        }
        self.budget = self.budget.checked_sub(range.end - range.start).ok_or_else(|| {
            self.input.damaged(
                range.start,
                format!(
                    "with {subject}, the description is over the limit of {} MiB, or larger than the file",
                    MOST_BYTES >> 20
                ),
            )
        })?;
        let mut bytes = vec![0; as_index(range.end - range.start)];
        self.input.read_at(range.start, &mut bytes).map(|_| bytes)
    }

    /// Keeps the fault, if there is one.
    fn load_or_note(&mut self, range: Range<u64>, subject: &str) -> Option<Vec<u8>> {
        self.load(range, subject).map_err(|fault| self.description.faults.push(fault)).ok()
    }

    fn read_attrs(&mut self) -> Result<(), Fault> {
        let Header { attr_size, attrs, order, event_types, .. } = self.description.header.clone();
        let count = (attrs.end - attrs.start) / attr_size.max(1);
        if attr_size < LEAST_SIZE + 16 || as_index(count) > MOST_ATTRS {
            let cause = format!(
                "there must be at most {MOST_ATTRS} events of at least 80 bytes, and there are {count} of {attr_size}"
            );
            return Err(self.input.damaged(16, cause));
        }
        for entry in self.load(attrs, "the table of events")?.chunks_exact(as_index(attr_size)) {
            let (bytes, place) = entry.split_at(entry.len() - 16);
            let (offset, size) = (order.read(&place[..8]), order.read(&place[8..]));
            let ids = self
                .load_or_note(offset..offset.saturating_add(size), "an event's ids")
                .unwrap_or_default();
            self.attrs.push(Attr::parse(bytes, order, Bytes::new(&ids, order).u64s().collect()));
        }
        for entry in
            self.load(event_types, "the names of events").unwrap_or_default().chunks_exact(72)
        {
            self.old_names.insert(order.read(&entry[..8]), text(&entry[8..]));
        }
        Ok(())
    }

    fn read_features(&mut self) {
        let Header { feature_table, order, features, is_unfinished, .. } =
            self.description.header.clone();
        if is_unfinished {
            let cause = if features.is_empty() {
                "the size of the data is 0, so the recorder did not finish: its last samples, \
                and the names and formats of the events, are missing"
            } else {
                "the recorder is still running, or could not finish: its last samples are missing"
            };
            self.description.faults.push(self.input.fault(FaultKind::Unfinished, 48, cause));
        }
        // The feed says so if the data is cut.
        let mut table =
            Reader::new(self.input, order, feature_table, "the table of feature sections");
        for number in features.into_iter().filter(|_| feature_table <= self.input.size()) {
            let place = match section(&mut table) {
                Ok(place) => place,
                Err(fault) => return self.description.faults.push(fault),
            };
            if let Some(bytes) =
                self.load_or_note(place.clone(), &format!("feature section {number}"))
            {
                self.add_feature(number, bytes, place.start);
            }
        }
    }

    fn add_feature(&mut self, number: u64, bytes: Vec<u8>, offset: u64) {
        let mut section = Bytes::new(&bytes, self.description.header.order);
        let is_sound = match number {
            feature::BUILD_ID => {
                let records = || Record::all(&bytes, section.order).map(|(_, record)| record);
                self.description
                    .build_ids
                    .extend(records().filter_map(|record| RecordedBuildId::parse(&record)));
                records().map(|record| record.bytes.len()).sum::<usize>() == bytes.len()
            }
            feature::EVENT_DESC => event_names(section).is_some(),
            feature::HOSTNAME..=feature::ARCH => bytes.is_empty() || section.string().is_some(),
            feature::TRACING_DATA => crate::tracing_data::TracingData::parse(&bytes).is_whole,
            _ => true,
        };
        if !is_sound {
            self.description.unsound.push(number);
            let cause = format!("feature section {number} does not hold what its sizes say");
            self.description.faults.push(self.input.damaged(offset, cause));
        }
        self.description.features.insert(number, bytes);
    }

    /// A pipe describes itself anywhere. In a file, only simpleperf adds to the description, and
    /// nearly always before the first sample. Returns the first fault.
    fn read_records(&mut self) -> Option<Fault> {
        let Header { order, data, is_pipe, .. } = self.description.header.clone();
        let (mut feed, mut first_fault) =
            (Feed::new(self.input, order, data).without_unpacking(), None);
        let reads_all = is_pipe || self.description.features.contains_key(&simpleperf::META_INFO);
        while let Some(run) =
            (reads_all || feed.compressed == [0; 2]).then(|| feed.next_run()).flatten()
        {
            let Ok(run) = run.map_err(|fault| first_fault.get_or_insert(fault)) else { continue };
            for (at, record) in run.records() {
                if record.kind >= record::HEADER_ATTR {
                    self.take(&record, run.offset + at as u64, run.trailer.clone());
                } else if record.kind == record::SAMPLE && !reads_all {
                    return None;
                }
            }
        }
        first_fault
    }

    fn take(&mut self, record: &Record<'_>, offset: u64, trailer: Range<u64>) -> Option<()> {
        let mut body = record.body();
        match record.kind {
            record::HEADER_ATTR
                if self.attrs.len() < MOST_ATTRS && self.description.header.is_pipe =>
            {
                let stated = Bytes::new(body.rest.get(4..)?, body.order).u32()?;
                let bytes = body.take(u64::from(stated).max(LEAST_SIZE))?;
                self.attrs.push(Attr::parse(bytes, body.order, body.u64s().collect()));
            }
            record::HEADER_EVENT_TYPE => _ = self.old_names.insert(body.u64()?, text(body.rest)),
            record::HEADER_BUILD_ID => {
                self.description.build_ids.extend(RecordedBuildId::parse(record))
            }
            record::HEADER_FEATURE => self.add_feature(
                body.u64().filter(|number| *number < 256)?,
                body.rest.to_vec(),
                offset,
            ),
            record::EVENT_UPDATE if body.u64()? == NAME_UPDATE => {
                _ = self.names.insert(body.u64()?, text(body.rest))
            }
            record::HEADER_TRACING_DATA if !trailer.is_empty() => {
                let bytes = self.load_or_note(trailer, "the tracing data")?;
                self.add_feature(feature::TRACING_DATA, bytes, offset);
            }
            record::HEADER_TRACING_DATA => self.take_own(record.kind, body, offset)?,
            simpleperf::SPLIT => {
                let part = self.load_or_note(trailer, "a split record")?;
                self.split.extend(part);
            }
            simpleperf::SPLIT_END => {
                let whole = std::mem::take(&mut self.split);
                let (kind, ..) = record::header(&whole, body.order)?;
                self.take_own(kind, Bytes::new(&whole[record::HEADER_SIZE..], body.order), offset)?;
            }
            simpleperf::KERNEL_SYMBOL | simpleperf::EVENT_ID | simpleperf::TRACING_DATA => {
                let bytes = self.load_or_note(trailer, "a record of simpleperf's")?;
                self.take_own(record.kind, Bytes::new(&bytes, body.order), offset)?;
            }
            _ => {}
        }
        Some(())
    }

    /// A record as simpleperf writes it.
    fn take_own(&mut self, kind: u32, mut body: Bytes<'_>, offset: u64) -> Option<()> {
        if kind == simpleperf::EVENT_ID {
            for _ in 0..body.u64()? {
                self.attrs.get_mut(as_index(body.u64()?))?.ids.push(body.u64()?);
            }
            return Some(());
        }
        let size = body.u32()?;
        let bytes = body.take(size.into())?.to_vec();
        match kind {
            simpleperf::KERNEL_SYMBOL => self.description.kallsyms = bytes,
            simpleperf::TRACING_DATA | record::HEADER_TRACING_DATA => {
                self.add_feature(feature::TRACING_DATA, bytes, offset)
            }
            _ => {}
        }
        Some(())
    }

    fn finish(mut self, stop: Option<Fault>) -> Result<Description, OpenError> {
        if self.attrs.is_empty() {
            return Err(stop
                .unwrap_or_else(|| {
                    self.input.damaged(
                        16,
                        "a recording must describe at least one event, and this one has none",
                    )
                })
                .into());
        }
        let described =
            self.description.feature(feature::EVENT_DESC).and_then(event_names).unwrap_or_default();
        let is_in_step = described.len() == self.attrs.len();
        let by_id: BTreeMap<_, _> =
            described.iter().filter_map(|(id, name)| Some(((*id)?, name))).collect();
        for (index, attr) in self.attrs.iter_mut().enumerate() {
            let updated = attr.ids.iter().find_map(|id| self.names.get(id));
            let described = attr
                .ids
                .first()
                .and_then(|id| by_id.get(id).copied())
                .or(is_in_step.then(|| &described[index].1));
            let old = self.old_names.get(&attr.config).filter(|_| attr.kind == Attr::TRACEPOINT);
            attr.name = updated.or(described).or(old).filter(|name| !name.is_empty()).cloned();
        }
        Ok(Description { attrs: Attrs::new(self.attrs), ..self.description })
    }
}

/// Each with its event's first id.
fn event_names(mut section: Bytes<'_>) -> Option<Vec<(Option<u64>, String)>> {
    let (count, attr_size) = (section.u32()?, section.u32()?);
    let mut next = || {
        section.take(attr_size.into())?;
        let (ids, name) = (section.u32()?, section.string()?);
        Some((section.words(ids.into())?.u64(), name))
    };
    (0..count).map(|_| next()).collect()
}
