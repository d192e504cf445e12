//! What a trace is made of.

use std::fmt;

use tracemill_engine::{self as engine, TaskName, Timeline};
use tracemill_model::{self as model, Field, FieldKind, Scratch, Stream, Stub, Text, TimeUnit};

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

fn time(reading: u64, stream: &Stream) -> Time {
    match stream.clock.unit {
        TimeUnit::Nanoseconds => Time::Nanoseconds(reading),
        TimeUnit::Ticks => Time::Ticks(reading),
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
    /// The event ends before the field does.
    Missing,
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
        Some(time(self.event.time, self.timeline.stream(self.event.stream)))
    }

    /// Where it happened, if the trace says.
    pub fn cpu(&self) -> Option<u32> {
        self.timeline.stream(self.event.stream).cpu
    }

    /// The thread that was running, if the trace says.
    pub fn tid(&self) -> Option<i32> {
        Some(self.event.tid).filter(|tid| *tid != Stub::NO_TID)
    }

    /// That thread's name at the time, if the trace says.
    pub fn comm(&self) -> Option<&[u8]> {
        self.comm.get()
    }

    /// Such as `sched`.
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

    /// `None` if events of this type have no such field.
    pub fn field(&self, name: &str) -> Option<Value<'a>> {
        self.timeline.event_type(self.event.type_id).field(name).map(|field| self.value(field))
    }

    /// The names and values of the event's own fields.
    pub fn fields(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        self.timeline
            .event_type(self.event.type_id)
            .fields
            .iter()
            .map(|field| (&*field.name, self.value(field)))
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

    fn value(&self, field: &Field) -> Value<'a> {
        let string_at = |address| match field.kind {
            FieldKind::StringAddress(_) => {
                self.timeline.source_of(self.event.stream).string_at(address)
            }
            _ => None,
        };
        match field.kind.read(self.event.payload) {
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
    /// `dropped`, `overwritten`, `cut_off` or `damaged`. Later releases may add to these.
    pub fn cause(&self) -> &'static str {
        self.gap.cause.name()
    }

    /// The last time known to be recorded before the gap; `None` if it may reach back to the start.
    pub fn begin(&self) -> Option<Time> {
        self.gap.begin.map(|begin| time(begin, self.stream))
    }

    /// The first time known to be recorded after the gap; `None` if it may reach to the end.
    pub fn end(&self) -> Option<Time> {
        self.gap.end.map(|end| time(end, self.stream))
    }

    /// How many events are missing, if the trace says.
    pub fn count(&self) -> Option<u64> {
        self.gap.count
    }

    /// The CPU whose events are missing, if the trace says.
    pub fn cpu(&self) -> Option<u32> {
        self.stream.cpu
    }

    /// Names the file, the instance and the CPU.
    pub fn stream(&self) -> &'a str {
        &self.stream.name
    }
}
