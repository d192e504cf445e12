//! `print`'s JSON Lines.
//!
//! The constant parts of a line are made once, by `serde_json`, and so is any string that needs an
//! escape. Numbers and plain strings are put between them directly.

use serde_json::{Value as Json, json};
use tracemill_engine::{Batch, Event, Item, Listed, PerType, Renderer, TaskName, Timeline};
use tracemill_model::{
    Billions, EventType, Field, FieldKind, Gap, Piece, Scratch, Source, Stub, Text, TimeUnit,
    acts_on_terminal,
};

use crate::json_value::{escape_since, write_sign, write_stack, write_string, write_value};
use crate::words;

pub struct JsonLines<'a> {
    timeline: &'a Timeline,
    streams: Vec<StreamParts<'a>>,
    types: PerType<TypeParts<'a>>,
}

struct StreamParts<'a> {
    before_time: Piece,
    is_timed: bool,
    cpu: Option<u32>,
    before_tid: Piece,
    after_message: Piece<64>,
    source: &'a dyn Source,
}

struct TypeParts<'a> {
    /// The event's name, and the start of `fields`.
    head: Piece<64>,
    /// The event's own and then its context's, each with all that stands before its value.
    fields: Vec<(Piece, FieldKind)>,
    event_type: &'a EventType,
}

impl<'a> JsonLines<'a> {
    pub fn new(timeline: &'a Timeline) -> Self {
        let streams = timeline.streams().enumerate().map(|(index, stream)| StreamParts {
            before_time: Piece::new(match stream.clock.unit {
                TimeUnit::Nanoseconds => r#"{"time":"#,
                TimeUnit::Ticks => r#"{"time":null,"ticks":"#,
                TimeUnit::Untimed => r#"{"time":null"#,
            }),
            is_timed: stream.clock.unit != TimeUnit::Untimed,
            cpu: stream.cpu,
            before_tid: before_tid(stream.cpu),
            after_message: Piece::sized(format!("\",\"stream\":{}}}\n", inert(json!(stream.name)))),
            source: timeline.source_of(index),
        });
        Self { timeline, streams: streams.collect(), types: PerType::new(timeline) }
    }

    fn type_parts(&self, event: Event<'_>) -> TypeParts<'a> {
        let (name, event_type) =
            (self.timeline.event_name(event.type_id), self.timeline.event_type(event.type_id));
        let keyed = |fields: &'a [Field], opening: &'static str| {
            fields.iter().enumerate().map(move |(index, field)| {
                let before = if index == 0 { opening } else { "," };
                (Piece::new(format!("{before}{}:", inert(json!(field.name)))), field.kind.clone())
            })
        };
        let fields = keyed(&event_type.fields, "")
            .chain(keyed(&event_type.context.fields, r#"},"context":{"#));
        TypeParts {
            head: Piece::sized(format!(
                r#","event":{},"fields":{{"#,
                inert(json!(name.to_string()))
            )),
            fields: fields.collect(),
            event_type,
        }
    }

    #[inline(always)]
    fn write_event(
        &self,
        event: Event<'_>,
        listed: &Listed,
        billions: &mut Billions,
        scratch: &mut Scratch,
        out: &mut Text,
    ) {
        let (stream, parts) =
            (&self.streams[event.stream], self.types.get(event.type_id, || self.type_parts(event)));
        let mut room = out.room_after(&stream.before_time);
        if stream.is_timed {
            billions.decimal(event.time, &mut room);
        }
        drop(room);
        match parts.event_type.context.cpu(event.payload, stream.cpu) {
            Some(cpu) if Some(cpu) != stream.cpu => {
                let mut room = out.room();
                room.put(br#","cpu":"#);
                room.decimal(cpu.into());
                room.put(br#","tid":"#);
            }
            None if stream.cpu.is_some() => out.put(&before_tid(None)),
            _ => out.put(&stream.before_tid),
        }
        write_task(event.tid, &listed.comm, out);
        out.put(&parts.head);
        for (key, kind) in &parts.fields {
            if let FieldKind::Int(field) | FieldKind::Styled(field, _) = kind
                && let Some(value) = field.read(event.payload)
            {
                let room = &mut out.room_after(key);
                billions.decimal(write_sign(value, field.int_type().signed, room), room);
            } else {
                out.put(key);
                write_value(kind, event.payload, stream.source, out);
            }
        }
        match &parts.event_type.context.stack {
            Some(stack) => {
                out.extend(br#"},"stack":"#);
                write_stack(&**stack, event.payload, out);
                out.extend(br#","message":""#);
            }
            None => out.extend(br#"},"message":""#),
        }
        let start = out.len();
        parts.event_type.message.write(event.payload, scratch, out);
        escape_since(start, out);
        out.put(&stream.after_message);
    }

    #[cold]
    fn write_gap(&self, stream: usize, gap: &Gap, out: &mut Text) {
        let stream = self.timeline.stream(stream);
        let unit = stream.clock.unit;
        let mut line = json!({
            "gap": { "cause": gap.cause.name(), "count": gap.count },
            "cpu": gap.cpu.or(stream.cpu),
            "message": words::gap(gap, unit),
            "stream": stream.name,
        });
        for (key, time) in [("begin", gap.begin), ("end", gap.end)] {
            put_time(&mut line["gap"], key, time, unit);
        }
        if let Some(packets) = gap.packets {
            line["gap"]["packets"] = packets.into();
        }
        writeln!(out, "{}", inert(line));
    }
}

#[cold]
fn before_tid(cpu: Option<u32>) -> Piece {
    Piece::new(format!(r#","cpu":{},"tid":"#, json!(cpu)))
}

/// A value over several lines, for a command whose whole output it is.
pub fn json_document(value: &Json) -> String {
    inert(format_args!("{value:#}\n"))
}

/// JSON's own rules leave some characters in strings that a terminal would obey.
pub(crate) fn inert(json: impl ToString) -> String {
    let mut text = String::new();
    for character in json.to_string().chars() {
        if character != '\n' && acts_on_terminal(character) {
            text += &format!("\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    text
}

/// Nanoseconds under `key`; or null there, and ticks under `key_ticks`.
pub(crate) fn put_time(object: &mut Json, key: &str, time: Option<u64>, unit: TimeUnit) {
    object[key] = json!(time.filter(|_| unit == TimeUnit::Nanoseconds));
    if unit == TimeUnit::Ticks {
        object[format!("{key}_ticks")] = json!(time);
    }
}

#[inline(always)]
pub(crate) fn write_task(tid: i32, comm: &TaskName, out: &mut Text) {
    let mut room = out.room();
    if tid == Stub::NO_TID {
        room.put(b"null")
    } else {
        room.signed(tid.into())
    }
    room.put(br#","comm":"#);
    match comm.padded() {
        Some((name, len)) if comm.is_plain() => {
            room.push(b'"');
            room.put_prefix(name, len);
            room.push(b'"');
        }
        Some((name, len)) => {
            drop(room);
            write_string(&name[..len], out);
        }
        None => room.put(b"null"),
    }
}

impl Renderer<Listed> for JsonLines<'_> {
    fn render(&self, batch: &Batch<Listed>, scratch: &mut Scratch, out: &mut Text) {
        let billions = &mut Billions::default();
        for (item, listed) in batch.items() {
            match item {
                Item::Event(event) => self.write_event(event, listed, billions, scratch, out),
                Item::Gap { stream, gap } => self.write_gap(stream, gap, out),
            }
        }
    }
}
