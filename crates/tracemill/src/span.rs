//! Begins paired with ends.

use std::fmt;

use tracemill_analysis::spans::{Cause, Custom, Found, Kind, Mark, Plan, Request, Status};
use tracemill_engine::Timeline;
use tracemill_model::{Scratch, Stub, Text, TimeUnit};

use crate::time::time;
use crate::{Gap, Time, Value};

/// Which events begin and end a span, as the flags of `tracemill spans` say it.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Pairing {
    kinds: Vec<String>,
    custom: Custom,
}

impl Pairing {
    /// Every built-in kind that the trace holds.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only this built-in kind, such as `syscall` or `wakeup`, and any others that are given.
    pub fn kind(mut self, kind: &str) -> Self {
        self.kinds.push(kind.to_owned());
        self
    }

    /// Your own events instead, by globs. They are paired by task.
    pub fn between(mut self, begin: &str, end: &str) -> Self {
        self.custom.begin.push(begin.to_owned());
        self.custom.end.push(end.to_owned());
        self
    }

    /// Names each of those spans by a field. If both ends have it, they must agree.
    pub fn named_by(mut self, field: &str) -> Self {
        self.custom.name = Some(field.to_owned());
        self
    }

    /// Pairs them by a field, and any others that are given, and not by task.
    pub fn keyed_by(mut self, field: &str) -> Self {
        self.custom.keys.push(field.to_owned());
        self
    }

    /// No key is used twice for one name, so a pair holds even across a gap.
    pub fn unique_keys(mut self) -> Self {
        self.custom.has_unique_keys = true;
        self
    }

    pub(crate) fn to_request(&self) -> Result<Request, String> {
        let Self { kinds, custom } = self;
        let built_in = |name: &String| {
            let known = || Kind::BUILT_IN.map(Kind::name).join(", ");
            Kind::built_in(name).ok_or_else(|| format!("kind: `{name}` is none of {}", known()))
        };
        match (custom.begin.is_empty(), kinds.is_empty()) {
            _ if custom.has_unique_keys && custom.keys.is_empty() => {
                Err("unique_keys: call keyed_by too".to_owned())
            }
            (true, _) if custom.name.is_some() || !custom.keys.is_empty() => {
                Err("named_by and keyed_by are for your own events. Call between too".to_owned())
            }
            (true, true) => Ok(Request::default()),
            (true, false) => {
                kinds.iter().map(built_in).collect::<Result<_, _>>().map(Request::BuiltIn)
            }
            (false, true) => Ok(Request::Custom(custom.clone())),
            (false, false) => {
                Err("kind chooses among built-in spans, so leave out between".to_owned())
            }
        }
    }
}

/// A begin with its end, or one of the two with the reason why it has no partner.
pub struct Span<'a> {
    timeline: &'a Timeline,
    plan: &'a dyn Naming,
    found: Found<'a>,
    unit: TimeUnit,
}

/// Hides a plan's lifetime, which cannot be shortened.
trait Naming {
    fn name(&self, found: Found<'_>) -> Option<String>;
}

impl Naming for Plan<'_> {
    fn name(&self, found: Found<'_>) -> Option<String> {
        let mut text = Text::default();
        self.write_name(found, &mut Scratch::default(), &mut text)?;
        Some(String::from_utf8_lossy(text.as_bytes()).into_owned())
    }
}

impl<'a> Span<'a> {
    pub(crate) fn new(plan: &'a Plan<'_>, found: Found<'a>) -> Self {
        let found = Found::new(found.span, found.payloads);
        Self { timeline: plan.timeline, plan, found, unit: plan.unit(found.span) }
    }

    /// Such as the function's or the system call's, if its events say.
    pub fn name(&self) -> Option<String> {
        self.plan.name(self.found)
    }

    /// `custom`, or a built-in kind such as `syscall`.
    pub fn kind(&self) -> &'static str {
        self.found.span.kind.name()
    }

    /// Whether it has both ends, and nothing casts doubt on their being a pair.
    pub fn is_complete(&self) -> bool {
        self.found.span.status == Status::Complete
    }

    /// `complete`, or why not, such as `gap`, `uncovered` or `open_at_end`. Later releases may add to these.
    pub fn status(&self) -> &'static str {
        self.found.span.status.name()
    }

    /// The gap in which its partner may lie, if that is why it is not complete.
    pub fn gap(&self) -> Option<Gap<'a>> {
        let loss = self.found.span.loss.as_ref()?;
        let Cause::Gap(gap) = &loss.cause else { return None };
        Some(Gap { stream: self.timeline.stream(loss.stream), gap })
    }

    /// The CPU on which it began.
    pub fn begin_cpu(&self) -> Option<u32> {
        self.found.span.begin?.cpu
    }

    /// The CPU on which it ended.
    pub fn end_cpu(&self) -> Option<u32> {
        self.found.span.end?.cpu
    }

    /// When it began, if its begin is there.
    pub fn begin(&self) -> Option<Time> {
        self.time(self.found.span.begin?)
    }

    /// When it ended, if its end is there.
    pub fn end(&self) -> Option<Time> {
        self.time(self.found.span.end?)
    }

    /// How long it took, if that is known.
    pub fn duration(&self) -> Option<Time> {
        time(self.found.span.duration?, self.unit)
    }

    /// The duration less that of the spans directly inside, if all of those are complete.
    pub fn self_time(&self) -> Option<Time> {
        time(self.found.span.self_time?, self.unit)
    }

    /// How many spans it lies in.
    pub fn depth(&self) -> u64 {
        self.found.span.depth
    }

    /// Its thread, or for a wake-up the one that is woken.
    pub fn tid(&self) -> Option<i32> {
        Some(self.found.span.tid).filter(|tid| *tid != Stub::NO_TID)
    }

    /// That thread's name, if the trace says.
    pub fn comm(&self) -> Option<&'a [u8]> {
        self.found.span.comm.get()
    }

    /// A field of the event that began it.
    pub fn begin_field(&self, name: &str) -> Option<Value<'a>> {
        self.field(self.found.span.begin?, self.found.payloads[0], name)
    }

    /// A field of the event that ended it.
    pub fn end_field(&self, name: &str) -> Option<Value<'a>> {
        self.field(self.found.span.end?, self.found.payloads[1], name)
    }

    fn time(&self, mark: Mark) -> Option<Time> {
        time(mark.time, self.timeline.stream(mark.stream).clock.unit)
    }

    fn field(&self, mark: Mark, payload: &'a [u8], name: &str) -> Option<Value<'a>> {
        let field = self.timeline.event_type(mark.type_id).field(name)?;
        Some(Value::read(&field.kind, payload, self.timeline.source_of(mark.stream)))
    }
}

impl fmt::Debug for Span<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Span")
            .field("name", &self.name())
            .field("status", &self.status())
            .field("begin", &self.begin())
            .field("end", &self.end())
            .field("tid", &self.tid())
            .finish()
    }
}
