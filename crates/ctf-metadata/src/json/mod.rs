//! Reads the JSON text sequence of CTF 2, one fragment at a time. The spellings of the drafts
//! (CTF2-SPECRC-7.0) are read too, as none of them means something else now.

mod fields;
mod object;
mod syntax;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use fields::FieldReader;
use object::{Object, Result};
use serde_json::Value;

use crate::declared::{self, Event, Stream, Trace, Type};
use crate::fault::{At, Fault, Faults};
use crate::{ClockClass, EnvironmentValue, EventClass};

pub const RECORD_SEPARATOR: u8 = 0x1e;

/// Those under which an event class has its log level and its URI. The first is preferred.
const ATTRIBUTE_NAMESPACES: [&str; 2] = ["babeltrace.org,2020", "lttng.org,2009"];
const LOG_LEVELS: [&str; 15] = [
    "emergency",
    "alert",
    "critical",
    "error",
    "warning",
    "notice",
    "info",
    "debug:system",
    "debug:program",
    "debug:process",
    "debug:module",
    "debug:unit",
    "debug:function",
    "debug:line",
    "debug",
];

#[derive(Default)]
struct Fragments {
    trace: Trace,
    has_preamble: bool,
    has_trace_class: bool,
    aliases: HashMap<String, Rc<Type>>,
}

pub fn parse(text: &[u8], faults: &mut Faults) -> Option<Trace> {
    let mut fragments = Fragments::default();
    let mut next = 0;
    for piece in text.split(|&byte| byte == RECORD_SEPARATOR) {
        let end = next + piece.len();
        next = end + 1;
        let piece = piece.trim_ascii_start();
        if piece.is_empty() {
            if end == text.len() {
                faults.push(Fault::cut_off(end, "the metadata ends where a fragment should start"));
            }
            continue;
        }
        let at = end - piece.len();
        let value = syntax::parse(piece, at, end == text.len());
        let kind =
            value.as_ref().ok().and_then(|value| value.get("type")?.as_str()).map(String::from);
        let added = value.and_then(|value| fragments.add(&value, at).at(at));
        faults.declarations.insert(at, added.is_ok());
        let Err(fault) = added else { continue };
        // The packet header may be in it, and nothing can be decoded without that.
        let may_be_trace_class = match kind.as_deref() {
            Some(kind) => kind == "trace-class",
            None => fragments.trace.streams.is_empty(),
        };
        faults.push(fault);
        if !fragments.has_preamble || (may_be_trace_class && !fragments.has_trace_class) {
            return None;
        }
        fragments.trace.lost_streams +=
            usize::from(kind.is_none_or(|kind| kind == "data-stream-class"));
    }
    fragments.has_preamble.then_some(fragments.trace)
}

impl Fragments {
    fn add(&mut self, value: &Value, at: usize) -> Result<()> {
        let fragment = Object::new(value, "a fragment")?;
        let kind = fragment.required("type", Object::text)?;
        if self.has_preamble == (kind == "preamble") {
            return Err("the first fragment, and no other, must be a preamble".into());
        }
        let added = match kind {
            "preamble" => self.add_preamble(fragment),
            "field-class-alias" => self.add_alias(fragment, at),
            "trace-class" => self.add_trace_class(fragment, at),
            "clock-class" => self.add_clock(fragment),
            "data-stream-class" => self.add_stream(fragment, at),
            "event-record-class" => self.add_event(fragment, at),
            _ => return Err(format!("`{kind}` is not a type of fragment")),
        };
        added.map_err(|cause| match fragment.text("name") {
            Ok(Some(name)) => format!("{kind} `{name}`: {cause}"),
            _ => format!("{kind}: {cause}"),
        })
    }

    fn reader(&self, at: usize) -> FieldReader<'_> {
        FieldReader { aliases: &self.aliases, at }
    }

    fn add_preamble(&mut self, fragment: Object) -> Result<()> {
        let version = fragment.required("version", Object::unsigned)?;
        if version != 2 {
            return Err(format!("the version must be 2, not {version}"));
        }
        self.trace.class.major_version = 2;
        self.trace.class.uuid = fragment.uuid("uuid")?;
        self.has_preamble = true;
        Ok(())
    }

    fn add_alias(&mut self, fragment: Object, at: usize) -> Result<()> {
        let name = fragment.required("name", Object::string)?;
        if self.aliases.contains_key(&name) {
            return Err("the names of aliases must be unique".into());
        }
        let class = self.reader(at).child(fragment, "field-class")?;
        self.aliases.insert(name, class);
        Ok(())
    }

    fn add_trace_class(&mut self, fragment: Object, at: usize) -> Result<()> {
        if self.has_trace_class {
            return Err("there must be only one".into());
        }
        self.trace.at = at;
        self.trace.packet_header = self.reader(at).scope(fragment, "packet-header-field-class")?;
        let class = &mut self.trace.class;
        class.namespace = fragment.string("namespace")?;
        class.name = fragment.string("name")?;
        class.uid = fragment.string("uid")?;
        for (name, value) in fragment.object("environment")?.iter().flat_map(|all| all.0) {
            let text = || Some(EnvironmentValue::Text(value.as_str()?.into()));
            let value = object::integer(value).map(EnvironmentValue::Integer).or_else(text);
            let value = value.ok_or_else(|| {
                format!("`{name}` in the environment must be a string or an integer")
            })?;
            class.environment.insert(name.clone(), value);
        }
        self.has_trace_class = true;
        Ok(())
    }

    fn add_clock(&mut self, fragment: Object) -> Result<()> {
        // In the drafts, a clock is known by its name, and its origin is the epoch by default.
        let is_draft = !fragment.0.contains_key("id");
        let id =
            fragment.string(if is_draft { "name" } else { "id" })?.ok_or("`id` must be set")?;
        let origin = fragment.get("origin", "`unix-epoch` or an object", |origin| {
            (origin == "unix-epoch" || origin.is_object()).then(|| origin.is_string())
        })?;
        let draft_origin = fragment.get("origin-is-unix-epoch", "a boolean", Value::as_bool)?;
        let offset =
            fragment.object("offset-from-origin")?.or(fragment.object("offset").unwrap_or(None));
        let part = |name| {
            offset.map_or(Ok(None), |offset| offset.integer(name)).map(Option::unwrap_or_default)
        };
        let frequency = fragment.required("frequency", Object::unsigned)?;
        let clock = ClockClass {
            namespace: fragment.string("namespace")?,
            name: fragment.string("name")?,
            uid: fragment.string("uid")?,
            origin_is_unix_epoch: origin.or(draft_origin).unwrap_or(is_draft),
            ..declared::clock(frequency, part("seconds")?, part("cycles")?)?
        };
        if self.trace.clocks.contains_key(&id) {
            return Err(format!("clock ids must be unique, but `{id}` is repeated"));
        }
        self.trace.clocks.insert(id, Arc::new(clock));
        Ok(())
    }

    fn add_stream(&mut self, fragment: Object, at: usize) -> Result<()> {
        let reader = self.reader(at);
        let clock =
            fragment.text("default-clock-class-id")?.or(fragment.text("default-clock-class-name")?);
        let stream = Stream {
            at,
            id: fragment.unsigned("id")?.unwrap_or(0),
            clock: clock.map(Rc::from),
            packet_context: reader.scope(fragment, "packet-context-field-class")?,
            event_header: reader.scope(fragment, "event-record-header-field-class")?,
            common_context: reader.scope(fragment, "event-record-common-context-field-class")?,
        };
        self.trace.streams.push(stream);
        Ok(())
    }

    fn add_event(&mut self, fragment: Object, at: usize) -> Result<()> {
        let reader = self.reader(at);
        let level =
            |name| (0..).zip(LOG_LEVELS).find(|&(_, known)| known == name).map(|(level, _)| level);
        let class = EventClass {
            id: fragment.unsigned("id")?.unwrap_or(0),
            name: fragment.string("name")?,
            log_level: attribute(fragment, "log-level").and_then(level),
            emf_uri: attribute(fragment, "emf-uri").map(String::from),
            ..EventClass::default()
        };
        let event = Event {
            class,
            at,
            stream_id: Some(fragment.unsigned("data-stream-class-id")?.unwrap_or(0)),
            specific_context: reader.scope(fragment, "specific-context-field-class")?,
            payload: reader.scope(fragment, "payload-field-class")?,
        };
        self.trace.events.push(event);
        Ok(())
    }
}

fn attribute<'a>(fragment: Object<'a>, name: &str) -> Option<&'a str> {
    let attributes = fragment.0.get("attributes").or_else(|| fragment.0.get("user-attributes"))?;
    ATTRIBUTE_NAMESPACES.iter().find_map(|namespace| attributes.get(namespace)?.get(name)?.as_str())
}
