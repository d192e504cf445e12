//! `--stop-when` on the application's events, by the same filters that select events when reading.
//!
//! Their types are known only once they come. Each then becomes a source of its own with no events,
//! which is all that a selector needs.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracemill_engine::{Selection, Selector, TaskName, Timeline};
use tracemill_model::{
    Block, ByteOrder, Clock, Context, Cursor, EventName, EventType, Extent, Fact, Fault, Field,
    FieldKind, IntField, IntType, Message, Role, Scratch, Source, Stream, Text, TimeBase, TimeUnit,
    TypeId, printable, until_nul,
};
use tracemill_probe_buffer::{Event, Identity, Kind, Part, Value};
use tracemill_record::events::Catalog;
use tracemill_record::{Error, EventChoice, Warn};

pub struct Conditions {
    /// Each with what there is to say of it, until an event comes that it can be tested on.
    choices: Vec<(EventChoice, Option<String>)>,
    tests: FxHashMap<(u16, Part), (EventName, Vec<Selector<'static>>)>,
    payload: Vec<u8>,
    met: Option<EventName>,
    warn: Warn,
}

impl Conditions {
    pub fn new(choices: &[EventChoice], warn: Warn) -> Result<Self, Error> {
        for choice in choices {
            Catalog { events: Vec::new() }.find(&choice.pattern)?;
            let checked = choice.filters.iter().try_for_each(|it| Selection::check_condition(it));
            checked.map_err(|cause| Error::new(format!("--stop-when: {cause}")))?;
        }
        let unused = "no such event came. A scope's events end in _begin and _end";
        let choices = choices.iter().map(|it| (it.clone(), Some(unused.to_owned()))).collect();
        Ok(Self { choices, tests: FxHashMap::default(), payload: Vec::new(), met: None, warn })
    }

    pub fn is_empty(&self) -> bool {
        self.choices.is_empty()
    }

    pub fn met(&self) -> Option<&EventName> {
        self.met.as_ref()
    }

    #[inline]
    pub fn see(&mut self, event: &Event<'_>, thread: &Identity) {
        if self.choices.is_empty() || self.met.is_some() {
            return;
        }
        let tests = self.tests.entry((event.type_id, event.part));
        let (name, selectors) = tests.or_insert_with(|| compile(event, &mut self.choices));
        if !selectors.is_empty() {
            write_payload(event, thread, &mut self.payload);
            let (tid, payload) = (thread.tid.cast_signed(), &self.payload[..]);
            let seen = tracemill_engine::Event {
                time: event.time,
                stream: 0,
                type_id: TypeId(0),
                tid,
                payload,
            };
            let comm = TaskName::new(until_nul(&thread.name));
            self.met = selectors.iter().any(|it| it.selects(seen, &comm)).then(|| name.clone());
        }
    }

    /// A misspelt name shows only now.
    pub fn warn_of_unused(&self) {
        for (choice, complaint) in self.choices.iter().filter(|_| self.met.is_none()) {
            if let Some(complaint) = complaint {
                (self.warn)(&format!("--stop-when {}: {complaint}", printable(&choice.pattern)));
            }
        }
    }
}

fn compile(
    event: &Event<'_>,
    choices: &mut [(EventChoice, Option<String>)],
) -> (EventName, Vec<Selector<'static>>) {
    let whole = event.event_type.name_of(event.part);
    let (system, name) = whole.split_once(':').unwrap_or(("", &whole));
    let name = EventName { system: system.to_owned(), name: name.to_owned() };
    let (catalog, mut selectors) = (Catalog { events: vec![name.clone()] }, Vec::new());
    for (choice, complaint) in choices {
        if catalog.find(&choice.pattern).is_ok_and(|found| !found.is_empty()) {
            // It is needed until the recorder ends.
            let timeline =
                Box::leak(Box::new(Timeline::new(vec![Arc::new(OneType::new(&name, event))])));
            let selection =
                Selection { conditions: choice.filters.clone(), ..Selection::default() };
            match Selector::new(timeline, &selection) {
                Ok(selector) => {
                    selectors.push(selector);
                    *complaint = None;
                }
                Err(error) => complaint
                    .iter_mut()
                    .for_each(|it| *it = error.to_string().replacen("--where: ", "", 1)),
            }
        }
    }
    (name, selectors)
}

/// The payload has a word for each of these and for each field, and then the arrays.
const CONTEXT: [&str; 3] = ["cpu_id", "vpid", "scope_depth"];

fn write_payload(event: &Event<'_>, thread: &Identity, out: &mut Vec<u8>) {
    let context = [event.cpu.into(), thread.pid.into(), event.depth.into(), event.amount];
    out.clear();
    out.extend(context.into_iter().flat_map(u64::to_le_bytes));
    let mut end = (out.len() + 8 * event.event_type.fields.len()) as u64;
    for (_, value) in event.values() {
        out.extend(u64::to_le_bytes(match value {
            Value::Word(word) => word,
            Value::Bytes(bytes) => {
                end += bytes.len() as u64;
                (bytes.len() as u64) << 32 | (end - bytes.len() as u64)
            }
        }));
    }
    for (_, value) in event.values() {
        if let Value::Bytes(bytes) = value {
            out.extend_from_slice(bytes);
        }
    }
}

struct OneType {
    name: [EventName; 1],
    stream: [Stream; 1],
    event_type: EventType,
}

impl OneType {
    fn new(name: &EventName, event: &Event<'_>) -> Self {
        let word = |index: u32, int| IntField::new(8 * index, int, ByteOrder::Little);
        let numbers = CONTEXT.into_iter().chain([event.part.amount_name().unwrap_or("cut_bytes")]);
        let own = event.event_type.fields.iter().filter(|_| event.part.has_fields());
        let all =
            numbers.map(|name| (name, Kind::U64)).chain(own.map(|(name, kind)| (&**name, *kind)));
        let field = |(index, (name, kind)): (u32, (&str, Kind))| {
            let kind = match kind {
                Kind::STRING => FieldKind::Text(Extent::Spanned(word(index, IntType::U64))),
                _ if kind.is_array() => {
                    FieldKind::Bytes(Extent::Spanned(word(index, IntType::U64)))
                }
                Kind::F32 => FieldKind::Float(word(index, IntType::U32)),
                Kind::F64 => FieldKind::Float(word(index, IntType::U64)),
                _ => FieldKind::Int(word(index, IntType::U64.with_sign(kind.is_signed()))),
            };
            Field { name: name.to_owned(), kind }
        };
        let mut context: Vec<_> = (0..).zip(all).map(field).collect();
        let fields = context.split_off(CONTEXT.len() + 1);
        let context =
            Context { fields: context, cpu: Some(word(0, IntType::U64)), ..Context::default() };
        let (common_fields, role, message) = (Vec::new(), Role::Plain, Box::new(Nothing));
        let clock = Clock { name: None, unit: TimeUnit::Nanoseconds };
        Self {
            name: [name.clone()],
            stream: [Stream { name: String::new(), instance: None, cpu: None, clock, size: 0 }],
            event_type: EventType { fields, common_fields, context, role, message },
        }
    }
}

impl Source for OneType {
    fn streams(&self) -> &[Stream] {
        &self.stream
    }

    fn cursor(&self, _: usize, _: u64) -> Box<dyn Cursor + '_> {
        Box::new(Nothing)
    }

    fn time_base(&self) -> TimeBase {
        TimeBase::default()
    }

    fn event_names(&self) -> &[EventName] {
        &self.name
    }

    fn event_type(&self, _: TypeId) -> &EventType {
        &self.event_type
    }

    fn facts(&self) -> Vec<Fact> {
        Vec::new()
    }

    fn faults(&self) -> Vec<Fault> {
        Vec::new()
    }
}

struct Nothing;

impl Cursor for Nothing {
    fn read(&mut self, _: &mut Block, _: usize) -> bool {
        false
    }
}

impl Message for Nothing {
    fn write(&self, _: &[u8], _: &mut Scratch, _: &mut Text) {}
}
