//! A trace's classes, compiled. An event class is compiled when its first event is met.

use std::sync::{Arc, OnceLock};

use tracemill_ctf_metadata::{ClockClass, EventClass, StreamClass, Structure, TraceClass};
use tracemill_model::{Context, EventName, EventType, Field, TypeId};

use crate::compile::{Compiler, Position, Scope};
use crate::message::FieldMessage;
use crate::notes::{NAME, NAME_EXTENT};
use crate::program::{CYCLES_SIZE, Program};
use crate::simple::{SimpleFields, SimpleHeader};
use crate::tasks::{self, TaskFields};

/// The fields of an event's record, by where the trace has them. Those with a role are left out.
#[derive(Clone, Debug, Default)]
pub struct Scopes {
    pub packet_context: Option<Vec<Field>>,
    pub common_context: Option<Vec<Field>>,
    pub specific_context: Option<Vec<Field>>,
    pub payload: Option<Vec<Field>>,
}

pub(crate) struct Catalog {
    pub class: Arc<TraceClass>,
    /// Whether the trace was written again, and has [`crate::notes`].
    pub has_notes: bool,
    pub packet_header: Program,
    /// In the order of their ids.
    pub streams: Vec<StreamKind>,
    pub names: Vec<EventName>,
    events: Vec<Entry>,
}

struct Entry {
    stream: usize,
    id: u64,
    compiled: OnceLock<Box<EventKind>>,
}

/// A stream class, compiled.
pub(crate) struct StreamKind {
    pub id: u64,
    pub packet_context: Program,
    pub packet_fields: Option<Vec<Field>>,
    pub event_header: Program,
    pub simple: Option<SimpleHeader>,
    /// Whether its events say when the CPU changes task.
    pub has_switches: bool,
    is_timed: bool,
    after_header: Position,
    event_ids: Vec<u64>,
    first_type: usize,
}

/// An event class, compiled.
pub(crate) struct EventKind {
    pub program: Program,
    pub simple: Option<SimpleFields>,
    pub tasks: TaskFields,
    pub scopes: Scopes,
    pub event_type: EventType,
}

impl StreamKind {
    /// With no id in its header, an event is of the only class, or of class 0.
    pub fn default_event_id(&self) -> u64 {
        if let [only] = self.event_ids[..] { only } else { 0 }
    }

    #[inline(always)]
    pub fn type_of(&self, id: u64) -> Option<TypeId> {
        // Tracers count their classes from 0.
        let guess =
            usize::try_from(id).ok().filter(|index| self.event_ids.get(*index) == Some(&id));
        let index = guess.or_else(|| self.event_ids.binary_search(&id).ok())?;
        u32::try_from(self.first_type + index).ok().map(TypeId)
    }
}

impl Catalog {
    /// With `has_notes`, each record has room for its task's name.
    pub fn new(class: Arc<TraceClass>, has_notes: bool) -> Self {
        let first_field = if has_notes { NAME.end } else { CYCLES_SIZE };
        let compile = |scope, structure: &Option<Structure>, frame_size| {
            let mut compiler = Compiler::new(scope, Position::UNKNOWN, frame_size);
            let fields = structure.as_ref().map(|structure| compiler.structure(structure));
            (compiler, fields)
        };
        let (mut streams, mut names, mut events) = (Vec::new(), Vec::new(), Vec::new());
        for (index, stream) in class.streams.values().enumerate() {
            let (context, packet_fields) =
                compile(Scope::PacketContext, &stream.packet_context, first_field);
            let (header, _) = compile(Scope::EventHeader, &stream.event_header, 0);
            let kind = streams.push_mut(StreamKind {
                id: stream.id,
                packet_context: context.program,
                packet_fields,
                event_header: header.program,
                simple: None,
                has_switches: stream.events.values().any(tasks::is_switch),
                is_timed: context.moves_clock || header.moves_clock,
                after_header: header.position,
                event_ids: stream.events.keys().copied().collect(),
                first_type: events.len(),
            });
            kind.simple = SimpleHeader::new(
                &kind.event_header,
                &kind.packet_context,
                kind.default_event_id(),
            );
            names.extend(stream.events.values().map(event_name));
            events.extend(stream.events.keys().map(|&id| Entry {
                stream: index,
                id,
                compiled: OnceLock::new(),
            }));
        }
        let packet_header = compile(Scope::PacketHeader, &class.packet_header, 0).0.program;
        Self { class, has_notes, packet_header, streams, names, events }
    }

    /// With no id in its header, a packet is of the only class, or of class 0.
    pub fn stream_index(&self, id: Option<u64>) -> Option<usize> {
        match id {
            None if self.streams.len() == 1 => Some(0),
            id => self.streams.binary_search_by_key(&id.unwrap_or(0), |stream| stream.id).ok(),
        }
    }

    pub fn stream_class(&self, index: usize) -> &StreamClass {
        &self.class.streams[&self.streams[index].id]
    }

    /// `None` also if nothing but the ends of packets ever sets it.
    pub fn clock(&self, index: usize) -> Option<&ClockClass> {
        let kind = self.streams.get(index)?;
        self.stream_class(index).clock.as_deref().filter(|_| kind.is_timed)
    }

    pub fn event_class(&self, id: TypeId) -> (&StreamClass, &EventClass) {
        let entry = &self.events[id.index()];
        let stream = self.stream_class(entry.stream);
        (stream, &stream.events[&entry.id])
    }

    #[inline(always)]
    pub fn event(&self, id: TypeId) -> &EventKind {
        self.events[id.index()].compiled.get_or_init(|| Box::new(self.compile(id)))
    }

    fn compile(&self, id: TypeId) -> EventKind {
        let ((stream, event), kind) =
            (self.event_class(id), &self.streams[self.events[id.index()].stream]);
        let mut compiler =
            Compiler::new(Scope::Event, kind.after_header, kind.packet_context.frame_size);
        let [common_context, specific_context, payload] =
            [&stream.common_context, &event.specific_context, &event.payload]
                .map(|scope| scope.as_ref().map(|structure| compiler.structure(structure)));
        let scopes = Scopes {
            packet_context: kind.packet_fields.clone(),
            common_context,
            specific_context,
            payload,
        };
        let (fields, context) =
            (scopes.payload.clone().unwrap_or_default(), context_fields(&scopes));
        let tasks = TaskFields::new(event, &context, &fields);
        let message =
            FieldMessage::new(&fields, context.iter().filter(|field| !tasks.has_column(field)));
        let comm = tasks.comm.or(self.has_notes.then_some(NAME_EXTENT));
        let event_type = EventType {
            role: tasks::role(event, &fields),
            message: Box::new(message),
            context: Context { fields: context, cpu: tasks.cpu, comm, stack: None },
            fields,
            common_fields: Vec::new(),
        };
        let simple = SimpleFields::new(&compiler.program);
        EventKind { program: compiler.program, simple, tasks, scopes, event_type }
    }
}

/// The three contexts as one. Of fields with the same name, the outer ones get that of their scope too.
fn context_fields(scopes: &Scopes) -> Vec<Field> {
    let inner_first = [
        ("event", &scopes.specific_context),
        ("stream", &scopes.common_context),
        ("packet", &scopes.packet_context),
    ];
    let (mut fields, mut names) = (Vec::new(), rustc_hash::FxHashSet::default());
    for (scope, members) in inner_first {
        for mut field in members.iter().flatten().rev().cloned() {
            while !names.insert(field.name.clone()) {
                field.name = format!("{scope}.{}", field.name);
            }
            fields.push(field);
        }
    }
    fields.reverse();
    fields
}

/// LTTng's applications name their events `provider:name`, and its kernel tracer with one word.
fn event_name(event: &EventClass) -> EventName {
    let name = event.name.clone().unwrap_or_else(|| format!("event_{}", event.id));
    match name.split_once(':') {
        Some((system, name)) if !system.is_empty() => {
            EventName { system: system.to_owned(), name: name.to_owned() }
        }
        _ => EventName { system: String::new(), name },
    }
}
