//! `print`'s JSON Lines.
//!
//! The constant parts of a line are made once, by `serde_json`, and so is any string that needs an
//! escape. Numbers and plain strings are put between them directly.

use serde_json::{Value as Json, json};
use tracemill_engine::{Batch, Event, Item, Listed, PerType, Renderer, TaskName, Timeline};
use tracemill_model::{
    Billions, FieldKind, Gap, Message, Piece, Room, Scratch, Source, Stub, Text, TimeUnit, Value,
    acts_on_terminal,
};

use crate::words;

pub struct JsonLines<'a> {
    timeline: &'a Timeline,
    streams: Vec<StreamParts<'a>>,
    types: PerType<TypeParts<'a>>,
}

struct StreamParts<'a> {
    before_time: Piece,
    before_tid: Piece,
    after_message: Piece<64>,
    source: &'a dyn Source,
}

struct TypeParts<'a> {
    /// The event's name, and the start of `fields`.
    head: Piece<64>,
    /// Each with its key, and before that a comma if it needs one.
    fields: Vec<(Piece, FieldKind)>,
    message: &'a dyn Message,
}

impl<'a> JsonLines<'a> {
    pub fn new(timeline: &'a Timeline) -> Self {
        let streams = timeline.streams().enumerate().map(|(index, stream)| StreamParts {
            before_time: Piece::new(match stream.clock.unit {
                TimeUnit::Nanoseconds => r#"{"time":"#,
                TimeUnit::Ticks => r#"{"time":null,"ticks":"#,
            }),
            before_tid: Piece::new(format!(r#","cpu":{},"tid":"#, json!(stream.cpu))),
            after_message: Piece::sized(format!("\",\"stream\":{}}}\n", inert(json!(stream.name)))),
            source: timeline.source_of(index),
        });
        Self { timeline, streams: streams.collect(), types: PerType::new(timeline) }
    }

    fn type_parts(&self, event: Event<'_>) -> TypeParts<'a> {
        let (name, event_type) =
            (self.timeline.event_name(event.type_id), self.timeline.event_type(event.type_id));
        let fields = event_type.fields.iter().enumerate().map(|(index, field)| {
            let comma = if index == 0 { "" } else { "," };
            (Piece::new(format!("{comma}{}:", inert(json!(field.name)))), field.kind.clone())
        });
        TypeParts {
            head: Piece::sized(format!(
                r#","event":{},"fields":{{"#,
                inert(json!(name.to_string()))
            )),
            fields: fields.collect(),
            message: &*event_type.message,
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
        billions.decimal(event.time, &mut out.room_after(&stream.before_time));
        write_task(&stream.before_tid, event.tid, &listed.comm, out);
        out.put(&parts.head);
        for (key, kind) in &parts.fields {
            if let FieldKind::Int(field) = kind
                && let Some(value) = field.read(event.payload)
            {
                let room = &mut out.room_after(key);
                billions.decimal(write_sign(value, field.int_type().signed, room), room);
            } else {
                out.put(key);
                write_value(kind, event.payload, stream.source, out);
            }
        }
        out.extend(br#"},"message":""#);
        let start = out.len();
        parts.message.write(event.payload, scratch, out);
        escape_since(start, out);
        out.put(&stream.after_message);
    }

    #[cold]
    fn write_gap(&self, stream: usize, gap: &Gap, out: &mut Text) {
        let stream = self.timeline.stream(stream);
        let unit = stream.clock.unit;
        let mut line = json!({
            "gap": { "cause": gap.cause.name(), "count": gap.count },
            "cpu": stream.cpu,
            "message": words::gap(gap, unit),
            "stream": stream.name,
        });
        for (key, time) in [("begin", gap.begin), ("end", gap.end)] {
            put_time(&mut line["gap"], key, time, unit);
        }
        writeln!(out, "{}", inert(line));
    }
}

/// A value over several lines, for a command whose whole output it is.
pub fn json_document(value: &Json) -> String {
    inert(format_args!("{value:#}\n"))
}

/// JSON's own rules leave some characters in strings that a terminal would obey.
fn inert(json: impl ToString) -> String {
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
fn write_task(before: &Piece, tid: i32, comm: &TaskName, out: &mut Text) {
    let mut room = out.room_after(before);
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

/// Returns the magnitude.
#[inline(always)]
fn write_sign(value: u64, is_signed: bool, room: &mut Room<'_>) -> u64 {
    let is_negative = is_signed & (value.cast_signed() < 0);
    room.put_prefix(b"-", is_negative.into());
    if is_negative { value.wrapping_neg() } else { value }
}

fn write_value(kind: &FieldKind, payload: &[u8], source: &dyn Source, out: &mut Text) {
    match kind.read(payload) {
        Value::Text(text) => write_string(text, out),
        Value::Signed(value) => out.signed(value),
        Value::Unsigned(value) => {
            match matches!(kind, FieldKind::StringAddress(_)).then(|| source.string_at(value)) {
                Some(Some(text)) => write_string(text, out),
                _ => out.decimal(value),
            }
        }
        Value::Bool(true) => out.extend(b"true"),
        Value::Bool(false) => out.extend(b"false"),
        Value::Texts(texts) => write_list(texts.into_iter(), write_string, out),
        Value::Ints(list) => write_list(
            list.iter(),
            |value, out| {
                let room = &mut out.room();
                let magnitude = write_sign(value, list.int.signed, room);
                room.decimal(magnitude);
            },
            out,
        ),
        Value::Cpus(cpus) => write_list(cpus.iter(), |cpu, out| out.decimal(cpu as u64), out),
        Value::Missing => out.extend(b"null"),
    }
}

#[inline(always)]
fn write_list<T>(elements: impl Iterator<Item = T>, write: impl Fn(T, &mut Text), out: &mut Text) {
    out.push(b'[');
    for (index, element) in elements.enumerate() {
        out.put_prefix(b",", index.min(1));
        write(element, out);
    }
    out.push(b']');
}

#[inline(always)]
fn write_string(text: &[u8], out: &mut Text) {
    out.push(b'"');
    let start = out.len();
    out.extend(text);
    escape_since(start, out);
    out.push(b'"');
}

/// Makes what was written since `start` the inside of a JSON string.
#[inline(always)]
fn escape_since(start: usize, out: &mut Text) {
    #[cold]
    fn escape(start: usize, out: &mut Text) {
        let quoted = inert(Json::from(String::from_utf8_lossy(out.since(start))));
        out.truncate(start);
        out.extend(&quoted.as_bytes()[1..quoted.len() - 1]);
    }

    if out
        .any_since(start, |byte| !(b' '..=b'~').contains(&byte) | (byte == b'"') | (byte == b'\\'))
    {
        escape(start, out);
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
