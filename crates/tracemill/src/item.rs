//! What a trace is made of.

use std::fmt;

use tracemill_engine::{self as engine, TaskName, Timeline};
use tracemill_model::{self as model, EventType, Scratch, Source, Stream, Stub, Text};

use crate::time::time;
use crate::{Frame, Time, Value};

/// One step through a trace.
#[derive(Debug)]
#[non_exhaustive]
pub enum Item<'a> {
    /// Something happened.
    Event(Event<'a>),
    /// Events are missing.
    Gap(Gap<'a>),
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
        time(self.event.time, self.timeline.stream(self.event.stream).clock.unit)
    }

    /// Where it happened, if the trace says.
    pub fn cpu(&self) -> Option<u32> {
        let of_stream = self.timeline.stream(self.event.stream).cpu;
        self.event_type().context.cpu(self.event.payload, of_stream)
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
        Some(Value::read(&self.event_type().field(name)?.kind, self.event.payload, self.source()))
    }

    /// The names and values of the event's own fields.
    pub fn fields(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        Value::all(&self.event_type().fields, self.event.payload, self.source())
    }

    /// Those that the tracer recorded beside them, such as LTTng's `vtid` or a sample's `period`.
    pub fn context(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        Value::all(&self.event_type().context.fields, self.event.payload, self.source())
    }

    /// The event as its producer would print it.
    pub fn message(&self) -> String {
        let mut text = Text::default();
        self.event_type().message.write(self.event.payload, &mut Scratch::default(), &mut text);
        String::from_utf8_lossy(text.as_bytes()).into_owned()
    }

    /// The call stack that was recorded with it, innermost first; empty if there is none.
    pub fn stack(&self) -> Vec<Frame> {
        let mut frames = Vec::new();
        if let Some(stack) = &self.event_type().context.stack {
            stack.frames(self.event.payload, &mut |frame| frames.push(Frame::new(frame)));
        }
        frames
    }

    fn event_type(&self) -> &'a EventType {
        self.timeline.event_type(self.event.type_id)
    }

    fn source(&self) -> &'a dyn Source {
        self.timeline.source_of(self.event.stream)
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
        self.gap.begin.and_then(|begin| time(begin, self.stream.clock.unit))
    }

    /// The first time known to be recorded after the gap; `None` if it may reach to the end.
    pub fn end(&self) -> Option<Time> {
        self.gap.end.and_then(|end| time(end, self.stream.clock.unit))
    }

    /// How many events are missing, if the trace says.
    pub fn count(&self) -> Option<u64> {
        self.gap.count
    }

    /// How many whole packets are missing, if the trace says that instead.
    pub fn packets(&self) -> Option<u64> {
        self.gap.packets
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
