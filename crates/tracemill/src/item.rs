//! What a trace is made of.

use std::fmt;

use tracemill_engine::{self as engine, TaskName, Timeline};
use tracemill_model::{self as model, Field, FieldKind, Scratch, Stream, Stub, Text, TimeUnit};

use crate::Frame;

/// One step through a trace.
#[derive(Debug)]
#[non_exhaustive]
pub enum Item<'a> {
    /// Something happened.
    Event(Event<'a>),
    /// Events are missing.
    Gap(Gap<'a>),
}

/// A reading of the trace's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Time {
    /// Of a clock that tells time.
    Nanoseconds(u64),
    /// Of a counter whose rate the trace does not state.
    Ticks(u64),
}

fn time(reading: u64, stream: &Stream) -> Option<Time> {
    match stream.clock.unit {
        TimeUnit::Nanoseconds => Some(Time::Nanoseconds(reading)),
        TimeUnit::Ticks => Some(Time::Ticks(reading)),
        TimeUnit::Untimed => None,
    }
}

/// The value of a field.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// Any integer, with its sign.
    Int(i128),
    /// A truth value.
    Bool(bool),
    /// A string as the trace has it, which need not be UTF-8.
    Text(&'a [u8]),
    /// An array, or the numbers in a set of CPUs.
    List(Vec<Value<'a>>),
    /// The event ends before the field does, or an optional field is left out.
    Missing,
    /// A floating-point number.
    Float(f64),
    /// A blob, or an integer of more than 64 bits with its highest byte first.
    Bytes(&'a [u8]),
    /// A structure's members, or a variant's one option, by name.
    Record(Vec<(&'a str, Value<'a>)>),
}

/// An event. Its fields are decoded when they are asked for.
pub struct Event<'a> {
    pub(crate) timeline: &'a Timeline,
    pub(crate) event: engine::Event<'a>,
    pub(crate) comm: TaskName,
}

impl<'a> Event<'a> {
    /// When it happened, if the trace says. A trace.dat always does.
    pub fn time(&self) -> Option<Time> {
        time(self.event.time, self.timeline.stream(self.event.stream))
    }

    /// Where it happened, if the trace says.
    pub fn cpu(&self) -> Option<u32> {
        let of_stream = self.timeline.stream(self.event.stream).cpu;
        self.timeline.event_type(self.event.type_id).context.cpu(self.event.payload, of_stream)
    }

    /// The thread that was running, if the trace says.
    pub fn tid(&self) -> Option<i32> {
        Some(self.event.tid).filter(|tid| *tid != Stub::NO_TID)
    }

    /// That thread's name at the time, if the trace says.
    pub fn comm(&self) -> Option<&[u8]> {
        self.comm.get()
    }

    /// Such as `sched`; empty if the name in a CTF trace has no colon.
    pub fn system(&self) -> &'a str {
        &self.timeline.event_name(self.event.type_id).system
    }

    /// Such as `sched_switch`.
    pub fn name(&self) -> &'a str {
        &self.timeline.event_name(self.event.type_id).name
    }

    /// Names the file, the instance and the CPU.
    pub fn stream(&self) -> &'a str {
        &self.timeline.stream(self.event.stream).name
    }

    /// One of its own fields, or of its context. `None` if events of this type have no such field.
    pub fn field(&self, name: &str) -> Option<Value<'a>> {
        self.timeline
            .event_type(self.event.type_id)
            .field(name)
            .map(|field| self.value(&field.kind, self.event.payload))
    }

    /// The names and values of the event's own fields.
    pub fn fields(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        self.members(&self.timeline.event_type(self.event.type_id).fields, self.event.payload)
    }

    /// The event as the kernel would print it.
    pub fn message(&self) -> String {
        let mut text = Text::default();
        self.timeline.event_type(self.event.type_id).message.write(
            self.event.payload,
            &mut Scratch::default(),
            &mut text,
        );
        String::from_utf8_lossy(text.as_bytes()).into_owned()
    }

    /// The call stack that was recorded with it, innermost first; empty if there is none.
    pub fn stack(&self) -> Vec<Frame> {
        let mut frames = Vec::new();
        if let Some(stack) = &self.timeline.event_type(self.event.type_id).context.stack {
            stack.frames(self.event.payload, &mut |frame| frames.push(Frame::new(frame)));
        }
        frames
    }

    fn members(
        &self,
        fields: &'a [Field],
        payload: &'a [u8],
    ) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        fields.iter().map(move |field| (&*field.name, self.value(&field.kind, payload)))
    }

    fn compound(&self, kind: &'a FieldKind, payload: &'a [u8]) -> Value<'a> {
        let record = |fields| Value::Record(self.members(fields, payload).collect());
        match kind {
            FieldKind::Record(members) => record(members),
            FieldKind::List(list) => Value::List(
                list.elements(payload).map(|element| self.value(&list.element, element)).collect(),
            ),
            FieldKind::Choice(choice) if let Some(option) = choice.chosen(payload) => {
                match &*option.name {
                    "" => self.value(&option.kind, payload),
                    _ => record(std::slice::from_ref(option)),
                }
            }
            _ => Value::Missing,
        }
    }

    fn value(&self, kind: &'a FieldKind, payload: &'a [u8]) -> Value<'a> {
        let string_at = |address| match kind {
            FieldKind::StringAddress(_) => {
                self.timeline.source_of(self.event.stream).string_at(address)
            }
            _ => None,
        };
        match kind.read(payload) {
            model::Value::Signed(value) => Value::Int(value.into()),
            model::Value::Unsigned(value) => {
                string_at(value).map_or(Value::Int(value.into()), Value::Text)
            }
            model::Value::Bool(value) => Value::Bool(value),
            model::Value::Text(text) => Value::Text(text),
            model::Value::Texts(texts) => Value::List(texts.into_iter().map(Value::Text).collect()),
            model::Value::Ints(list) => {
                Value::List(list.iter().map(|bits| Value::Int(list.int.widen(bits))).collect())
            }
            model::Value::Cpus(cpus) => {
                Value::List(cpus.iter().map(|cpu| Value::Int(cpu as i128)).collect())
            }
            model::Value::Single(value) => Value::Float(value.into()),
            model::Value::Double(value) => Value::Float(value),
            model::Value::Bytes(bytes) | model::Value::Wide(bytes) => Value::Bytes(bytes),
            model::Value::Compound => self.compound(kind, payload),
            model::Value::Missing => Value::Missing,
        }
    }
}

impl fmt::Debug for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("time", &self.time())
            .field("stream", &self.stream())
            .field("tid", &self.tid())
            .field("name", &self.name())
            .field("message", &self.message())
            .finish()
    }
}

/// A stretch of one stream whose events are missing.
#[derive(Debug)]
pub struct Gap<'a> {
    pub(crate) stream: &'a Stream,
    pub(crate) gap: &'a model::Gap,
}

impl<'a> Gap<'a> {
    /// `dropped`, `overwritten`, `cut_off`, `damaged` or `throttled`. Later releases may add to these.
    pub fn cause(&self) -> &'static str {
        self.gap.cause.name()
    }

    /// The last time known to be recorded before the gap; `None` if it may reach back to the start.
    pub fn begin(&self) -> Option<Time> {
        self.gap.begin.and_then(|begin| time(begin, self.stream))
    }

    /// The first time known to be recorded after the gap; `None` if it may reach to the end.
    pub fn end(&self) -> Option<Time> {
        self.gap.end.and_then(|end| time(end, self.stream))
    }

    /// How many events are missing, if the trace says.
    pub fn count(&self) -> Option<u64> {
        self.gap.count
    }

    /// The CPU whose events are missing, if the trace says.
    pub fn cpu(&self) -> Option<u32> {
        self.gap.cpu.or(self.stream.cpu)
    }

    /// Names the file, the instance and the CPU.
    pub fn stream(&self) -> &'a str {
        &self.stream.name
    }
}
