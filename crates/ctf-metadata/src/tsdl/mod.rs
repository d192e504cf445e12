//! Reads TSDL, the language of CTF 1.8, one outermost declaration at a time.

mod attributes;
mod lexer;
mod parser;
mod scalars;
mod types;

use std::collections::HashMap;
use std::sync::Arc;

use attributes::{Attributes, Value};
use lexer::{Lexer, Token};
use parser::Parser;
use scalars::ByteOrder;

use crate::assemble::DEFAULT_FREQUENCY;
use crate::declared::{self, Event, Stream, Trace};
use crate::fault::{At, Fault, Faults, Result};
use crate::{ClockClass, EnvironmentValue, EventClass, Uuid};

const LTTNG_NAMESPACE: &str = "lttng.org,2009";
const LEAST_SEVERE_LOG_LEVEL: u8 = 14;

#[derive(Default)]
struct Blocks {
    trace: Trace,
    has_trace: bool,
    clocks: HashMap<String, ClockClass>,
}

pub fn parse(text: &[u8], faults: &mut Faults) -> Option<Trace> {
    if let Err(fault) = check_signature(text) {
        faults.push(fault);
        return None;
    }
    let mut parser = Parser::new(text);
    let mut blocks = Blocks::default();
    while parser.lexer.token != Token::End {
        let start = parser.lexer;
        let declared = blocks.declaration(&mut parser);
        faults.declarations.insert(start.at, declared.is_ok());
        let Err(fault) = declared else { continue };
        let is_near_end = parser.lexer.is_near_end();
        parser.lexer = start;
        let is_whole = skip_declaration(&mut parser.lexer);
        faults.push(match is_near_end && !is_whole {
            true => Fault::cut_off(text.len(), "the metadata ends in the middle of a declaration"),
            false => fault,
        });
        blocks.trace.lost_streams += usize::from(start.token == Token::Word("stream"));
    }
    if !blocks.has_trace {
        if faults.is_empty() {
            faults.push(Fault::cut_off(text.len(), "the metadata ends with no `trace` block"));
        }
        return None;
    }
    Some(blocks.finish(faults.is_empty()))
}

/// The signature is not required, as packets and some tracers leave it out.
fn check_signature(text: &[u8]) -> Result<()> {
    let Some(rest) = text.strip_prefix(b"/* CTF ") else { return Ok(()) };
    let length = rest.iter().take_while(|&&byte| byte.is_ascii_digit() || byte == b'.').count();
    match &rest[..length] {
        b"" | b"1.8" | [b'1', b'.', b'8', b'.', ..] => Ok(()),
        _ if length == rest.len() => Ok(()),
        _ => Err(Fault::new(0, "the version in the signature must be 1.8")),
    }
}

/// Returns whether its semicolon was found.
fn skip_declaration(lexer: &mut Lexer) -> bool {
    let mut depth = 0usize;
    loop {
        let token = lexer.token;
        lexer.advance();
        match token {
            Token::End => return false,
            Token::Mark(b';') if depth == 0 => return true,
            Token::Mark(b'{') => depth += 1,
            Token::Mark(b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
}

impl Blocks {
    fn declaration(&mut self, parser: &mut Parser) -> Result<()> {
        let at = parser.lexer.at;
        let add: fn(&mut Self, &Attributes) -> Result<()> = match parser.lexer.token {
            Token::Word("trace") => Self::add_trace,
            Token::Word("env") => Self::add_environment,
            Token::Word("clock") => Self::add_clock,
            Token::Word("stream") => Self::add_stream,
            Token::Word("event") => Self::add_event,
            Token::Word("callsite") => |_, _| Ok(()),
            Token::Mark(b';') => return parser.expect_mark(b';'),
            _ => return parser.type_declaration().and_then(|()| parser.expect_mark(b';')),
        };
        parser.lexer.advance();
        let attributes = Attributes { at, ..parser.attributes()? };
        parser.expect_mark(b';')?;
        add(self, &attributes)
    }

    fn add_trace(&mut self, attributes: &Attributes) -> Result<()> {
        if self.has_trace {
            return Err(Fault::new(attributes.at, "there must be only one `trace` block"));
        }
        let order = attributes.required("byte_order", scalars::byte_order(attributes)?)?;
        if order == ByteOrder::Native {
            return Err(Fault::new(attributes.at, "the trace's `byte_order` must not be `native`"));
        }
        self.trace.at = attributes.at;
        self.trace.is_big_endian = order == ByteOrder::Big;
        self.trace.class.uuid = attributes.uuid()?;
        self.trace.packet_header = attributes.class("packet.header")?;
        self.has_trace = true;
        Ok(())
    }

    fn add_environment(&mut self, attributes: &Attributes) -> Result<()> {
        for attribute in &attributes.list {
            let value = match &attribute.value {
                Value::Number(number) => EnvironmentValue::Integer(*number),
                Value::String(text) => EnvironmentValue::Text(text.clone()),
                Value::Path(text) => EnvironmentValue::Text(text.to_string()),
                Value::Type(_) => continue,
            };
            self.trace.class.environment.insert(attribute.name.to_string(), value);
        }
        Ok(())
    }

    fn add_clock(&mut self, attributes: &Attributes) -> Result<()> {
        let name = attributes.required("name", attributes.text("name")?)?;
        let frequency = attributes.unsigned("freq")?.unwrap_or(DEFAULT_FREQUENCY);
        let seconds = attributes.number("offset_s")?.unwrap_or(0);
        let cycles = attributes.number("offset")?.unwrap_or(0);
        let clock = ClockClass {
            name: Some(name.into()),
            uid: attributes.uuid()?.map(uuid_text),
            origin_is_unix_epoch: attributes.boolean("absolute")?.unwrap_or(false),
            ..declared::clock(frequency, seconds, cycles).at(attributes.at)?
        };
        if self.clocks.contains_key(name) {
            return Err(Fault::new(
                attributes.at,
                format!("clock names must be unique, but `{name}` is repeated"),
            ));
        }
        self.clocks.insert(name.into(), clock);
        Ok(())
    }

    fn add_stream(&mut self, attributes: &Attributes) -> Result<()> {
        let packet_context = attributes.class("packet.context")?;
        let event_header = attributes.class("event.header")?;
        let clock =
            event_header.iter().chain(&packet_context).find_map(|scope| scope.first_clock.clone());
        self.trace.streams.push(Stream {
            at: attributes.at,
            id: attributes.unsigned("id")?.unwrap_or(0),
            clock,
            packet_context,
            event_header,
            common_context: attributes.class("event.context")?,
        });
        Ok(())
    }

    fn add_event(&mut self, attributes: &Attributes) -> Result<()> {
        let log_level = attributes.number("loglevel")?.and_then(|level| u8::try_from(level).ok());
        let class = EventClass {
            id: attributes.unsigned("id")?.unwrap_or(0),
            name: attributes.text("name")?.map(String::from),
            log_level: log_level.filter(|&level| level <= LEAST_SEVERE_LOG_LEVEL),
            emf_uri: attributes
                .text("model.emf.uri")?
                .filter(|uri| !uri.is_empty())
                .map(String::from),
            ..EventClass::default()
        };
        self.trace.events.push(Event {
            class,
            at: attributes.at,
            stream_id: attributes.unsigned("stream_id")?,
            specific_context: attributes.class("context")?,
            payload: attributes.class("fields")?,
        });
        Ok(())
    }

    fn finish(self, is_sound: bool) -> Trace {
        let Self { mut trace, clocks, .. } = self;
        let tracer = trace.class.environment.get("tracer_name");
        let is_lttng =
            matches!(tracer, Some(EnvironmentValue::Text(name)) if name.starts_with("lttng"));
        trace.class.major_version = 1;
        trace.class.namespace = is_lttng.then(|| LTTNG_NAMESPACE.into());
        trace.class.uid = trace.class.uuid.map(uuid_text);
        for (name, mut clock) in clocks {
            // Its offset is from the epoch, although LTTng does not call it absolute.
            clock.origin_is_unix_epoch |= is_lttng && name == "monotonic";
            trace.clocks.insert(name, Arc::new(clock));
        }
        // With no events, a fault may be where the stream would have been declared.
        if trace.streams.is_empty()
            && trace.lost_streams == 0
            && (is_sound || !trace.events.is_empty())
        {
            let id = trace.events.iter().find_map(|event| event.stream_id).unwrap_or(0);
            trace.streams.push(Stream { id, at: trace.at, ..Stream::default() });
        }
        trace
    }
}

fn uuid_text(uuid: Uuid) -> String {
    let digits = format!("{:032x}", u128::from_be_bytes(uuid));
    [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-")
}
