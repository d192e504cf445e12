//! From notes to packets. A batch refers to nothing in another but tracks.

use std::collections::BTreeMap;

use prost::Message;
use tracemill_analysis::profile::Callers;
use tracemill_analysis::spans::{Found, Kind, Mark, Plan, Status};
use tracemill_engine::{Batch, Event, Item, PerType, Renderer};
use tracemill_model::{Fact, Field, Scratch, Text, TypeId};

use super::arguments::{argument, arguments, context, dictionary};
use super::proto::{
    self, Data, DebugAnnotation, FtraceEventBundle, PerfSample, PerfSampleDefaults, SystemInfo,
    Timebase, Trace, TracePacket, TracePacketDefaults, TrackEvent, Type, Utsname, Value,
};
use super::samples::Stacks;
use super::scheduling::Change;
use super::{Note, Uuid, gaps, text};
use crate::spans::describe_loss;

/// That of all but samples. Perfetto takes each sequence of those for one profile.
const MAIN_SEQUENCE: u32 = 1;
/// Perfetto reads a task's state by the kernel's release. States have not changed since this one.
const ASSUMED_RELEASE: &str = "4.14.0 (not recorded)";

pub(super) struct Encoder<'a> {
    plan: &'a Plan<'a>,
    types: PerType<(String, Option<Callers<'a>>)>,
}

struct Packets<'o> {
    out: &'o mut Text,
    bytes: Vec<u8>,
}

impl Packets<'_> {
    fn put(&mut self, packet: TracePacket) {
        self.bytes.clear();
        // Only a buffer that cannot grow fails.
        _ = Trace { packet: Some(packet) }.encode(&mut self.bytes);
        self.out.extend(&self.bytes);
    }

    fn put_data(&mut self, timestamp: Option<u64>, data: Data) {
        self.put(packet(MAIN_SEQUENCE, 0, timestamp, data));
    }
}

fn packet(sequence: u32, sequence_flags: u32, timestamp: Option<u64>, data: Data) -> TracePacket {
    TracePacket {
        timestamp,
        trusted_packet_sequence_id: sequence,
        sequence_flags,
        trace_packet_defaults: None,
        data: Some(data),
    }
}

fn bare(track_uuid: Uuid, shape: Type) -> TrackEvent {
    TrackEvent { r#type: shape.into(), track_uuid, ..Default::default() }
}

impl<'a> Encoder<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Self {
        Self { plan, types: PerType::new(plan.timeline) }
    }

    fn of_type(&self, id: TypeId) -> &(String, Option<Callers<'a>>) {
        let timeline = self.plan.timeline;
        self.types
            .get(id, || (timeline.event_name(id).to_string(), Callers::of(timeline.event_type(id))))
    }

    pub fn head(&self) -> Text {
        let mut facts = self.plan.timeline.sources().iter().flat_map(|source| source.facts());
        let release = facts.find_map(|fact| match fact {
            Fact::Text("kernel", release) => release,
            _ => None,
        });
        let release = release.unwrap_or(ASSUMED_RELEASE.to_owned());
        let info = SystemInfo { utsname: Utsname { sysname: "Linux".to_owned(), release } };
        let mut out = Text::default();
        let flags = proto::SEQ_INCREMENTAL_STATE_CLEARED;
        let head = packet(MAIN_SEQUENCE, flags, None, Data::SystemInfo(info));
        Packets { out: &mut out, bytes: Vec::new() }.put(head);
        out
    }

    pub fn encode<'n>(
        &self,
        notes: impl IntoIterator<Item = (Event<'n>, &'n Note)>,
        scratch: &mut Scratch,
        out: &mut Text,
    ) {
        let (mut packets, name) = (Packets { out, bytes: Vec::new() }, &mut Text::default());
        let mut bundles = BTreeMap::new();
        let mut profiles = BTreeMap::<_, (Stacks, Vec<_>)>::new();
        for (event, note) in notes {
            let track_event = match note {
                Note::Instant(track) => self.instant(*track, event, scratch, name),
                Note::Span(track, shape, span, begin_len) => {
                    let found = Found::new(span, event.payload.split_at(*begin_len).into());
                    self.span(bare(*track, *shape), found, scratch, name)
                }
                Note::Gap(track, loss) => gaps::to_event(*track, loss, self.plan.timeline),
                Note::End(track) => bare(*track, Type::SliceEnd),
                Note::Count(track, value) => {
                    TrackEvent { counter_value: Some(*value), ..bare(*track, Type::Counter) }
                }
                Note::Track(track) => {
                    packets.put_data(None, Data::TrackDescriptor((**track).clone()));
                    continue;
                }
                &Note::Sample { pid, cpu } => {
                    let Some(callers) = &self.of_type(event.type_id).1 else { continue };
                    let (stacks, samples) = profiles.entry(event.type_id).or_default();
                    let [pid, tid] = [pid, event.tid].map(|id| id.max(0).cast_unsigned());
                    let callstack_iid = stacks.id(callers, event.payload, name);
                    samples.push((event.time, PerfSample { cpu, pid, tid, callstack_iid }));
                    continue;
                }
                &Note::Scheduling(cpu, ref change) => {
                    let empty = || FtraceEventBundle { cpu, ..Default::default() };
                    let bundle = bundles.entry(cpu).or_insert_with(empty);
                    bundle.lost_events |= matches!(change, Change::Switch { is_at_gap: true, .. });
                    bundle.event.push(change.to_event(event.time));
                    continue;
                }
            };
            packets.put_data(Some(event.time), Data::TrackEvent(track_event));
        }
        bundles.into_values().for_each(|bundle| packets.put_data(None, Data::FtraceEvents(bundle)));
        for (id, (stacks, samples)) in profiles {
            self.put_profile(id, stacks, samples, &mut packets);
        }
    }

    fn put_profile(
        &self,
        id: TypeId,
        stacks: Stacks,
        samples: Vec<(u64, PerfSample)>,
        packets: &mut Packets<'_>,
    ) {
        let (sequence, name) = (id.0.saturating_add(MAIN_SEQUENCE + 1), self.of_type(id).0.clone());
        let perf_sample_defaults = PerfSampleDefaults { timebase: Timebase { name } };
        let (flags, tables) = (proto::SEQ_INCREMENTAL_STATE_CLEARED, stacks.into_data());
        packets.put(TracePacket {
            trace_packet_defaults: Some(Box::new(TracePacketDefaults { perf_sample_defaults })),
            ..packet(sequence, flags, None, Data::Interned(tables))
        });
        for (time, sample) in samples {
            let flags = proto::SEQ_NEEDS_INCREMENTAL_STATE;
            packets.put(packet(sequence, flags, Some(time), Data::PerfSample(sample)));
        }
    }

    fn instant(
        &self,
        track: Uuid,
        event: Event<'_>,
        scratch: &mut Scratch,
        message: &mut Text,
    ) -> TrackEvent {
        let (timeline, payload) = (self.plan.timeline, event.payload);
        let event_type = timeline.event_type(event.type_id);
        let mut all = arguments(&event_type.fields, payload, timeline.source_of(event.stream));
        let cpu = event_type.context.cpu(payload, timeline.stream(event.stream).cpu);
        all.extend(cpu.map(|cpu| argument("common_cpu", Value::Uint(cpu.into()))));
        all.extend(context(event_type, payload, timeline.source_of(event.stream)));
        // Only the kernel's messages say more than the fields do.
        if !event_type.common_fields.is_empty() {
            message.clear();
            event_type.message.write(payload, scratch, message);
            all.push(argument("common_message", Value::String(text(message.as_bytes()))));
        }
        let name = self.of_type(event.type_id).0.clone();
        TrackEvent { name, debug_annotations: all, ..bare(track, Type::Instant) }
    }

    fn span(
        &self,
        bare: TrackEvent,
        found: Found<'_>,
        scratch: &mut Scratch,
        name: &mut Text,
    ) -> TrackEvent {
        let span = found.span;
        name.clear();
        if self.plan.write_name(found, scratch, name).is_none() {
            name.extend(span.kind.name().as_bytes());
        }
        let sides = [("begin", span.begin), ("end", span.end)].into_iter().zip(found.payloads);
        let mut all: Vec<_> = sides
            .filter_map(|((side, mark), payload)| {
                dictionary(side, self.edge(span.kind, mark?, payload))
            })
            .collect();
        let mut add = |name, value: Option<Value>| all.extend(value.map(|it| argument(name, it)));
        add("duration", span.duration.filter(|_| span.kind == Kind::Function).map(Value::Uint));
        if span.status != Status::Complete {
            let lacking = if span.begin.is_some() { "end" } else { "begin" };
            write!(name, " (no {lacking}: {})", span.status.name());
            add("status", Some(Value::String(span.status.name().to_owned())));
            let loss = span.loss.as_ref().map(|loss| describe_loss(loss, self.plan.timeline));
            add("gap", loss.map(Value::String));
        }
        let (name, categories) = (text(name.as_bytes()), span.kind.name().to_owned());
        TrackEvent { name, categories, debug_annotations: all, ..bare }
    }

    /// Leaves out the fields that the slice itself shows.
    fn edge(&self, kind: Kind, mark: Mark, payload: &[u8]) -> Vec<DebugAnnotation> {
        let tells_more = |field: &&Field| match kind {
            Kind::Function => matches!(&*field.name, "args" | "retval"),
            _ => kind != Kind::Marker,
        };
        let timeline = self.plan.timeline;
        let (event_type, source) =
            (timeline.event_type(mark.type_id), timeline.source_of(mark.stream));
        let mut all = arguments(event_type.fields.iter().filter(tells_more), payload, source);
        all.extend(context(event_type, payload, source));
        all.extend(mark.cpu.map(|cpu| argument("common_cpu", Value::Uint(cpu.into()))));
        all
    }
}

impl Renderer<Note> for Encoder<'_> {
    fn render(&self, batch: &Batch<Note>, scratch: &mut Scratch, out: &mut Text) {
        let notes = batch.items().filter_map(|(item, note)| match item {
            Item::Event(event) => Some((event, note)),
            Item::Gap { .. } => None,
        });
        self.encode(notes, scratch, out);
    }
}
