//! What a span is called. Text is made only when it is wanted; until then a number stands for it.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use tracemill_engine::TaskName;
use tracemill_model::{
    EventType, Extent, FieldKind, IntField, Memoised, Message, Scratch, Source, Text, Value,
    until_nul,
};

use super::block::Request;
use super::lane::Side;
use super::syscall::Table;

const SOFTIRQS: [&str; 10] =
    ["HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU"];

/// The first of these fields that the type has.
pub(super) fn int(event_type: &EventType, names: &[&str]) -> Option<IntField> {
    names.iter().find_map(|name| event_type.field(name)?.kind.as_int())
}

pub(super) fn text(event_type: &EventType, name: &str) -> Option<Extent> {
    event_type.field(name)?.kind.extent()
}

#[inline(always)]
pub(super) fn read_text(extent: Extent, payload: &[u8]) -> &[u8] {
    extent.read(payload).map(until_nul).unwrap_or_default()
}

#[inline(always)]
pub(super) fn digest(bytes: &[u8]) -> u64 {
    FxBuildHasher.hash_one(bytes)
}

/// A number itself, or the digest of anything else.
#[inline(always)]
pub(super) fn value_of(field: &FieldKind, payload: &[u8]) -> Option<u64> {
    match field {
        FieldKind::Text(extent) => Some(digest(until_nul(extent.read(payload)?))),
        FieldKind::Ints(extent, ..) | FieldKind::Bytes(extent) | FieldKind::Wide(extent) => {
            Some(digest(extent.read(payload)?))
        }
        _ => field.as_int()?.read(payload),
    }
}

/// What follows `B|PID|`.
pub(super) fn marker_name(text: &[u8]) -> Option<&[u8]> {
    let name = text.strip_prefix(b"B|")?.splitn(2, |byte| *byte == b'|').nth(1)?;
    Some(name.strip_suffix(b"\n").unwrap_or(name))
}

pub(super) fn marker_side(text: &[u8]) -> Option<Side> {
    match text {
        [b'E'] | [b'E', b'|' | b'\n', ..] => Some(Side::End),
        _ => marker_name(text).map(|_| Side::Begin),
    }
}

pub(super) enum Name<'a> {
    /// The event does not say.
    Unknown,
    Fixed(String),
    Field(FieldName<'a>),
    Function(IntField, &'a Memoised),
    Syscall(IntField, Table),
    /// The number, and at an entry the handler's name.
    Irq(IntField, Option<Extent>),
    Softirq(IntField),
    Block(Request),
    Marker(Extent),
    /// That of the span's task.
    Task,
}

pub(super) struct FieldName<'a> {
    field: &'a FieldKind,
    source: &'a dyn Source,
    /// The print format's words for the field's values, and the other fields that they depend on.
    symbolic: Option<(Box<dyn Message>, Vec<IntField>)>,
}

impl<'a> Name<'a> {
    pub fn of_field(name: &str, event_type: &'a EventType, source: &'a dyn Source) -> Option<Self> {
        let field = &event_type.field(name)?.kind;
        let symbolic = event_type.message.naming(name).map(|naming| {
            let others = naming.inputs.iter().filter(|input| *input != name);
            (naming.message, others.filter_map(|input| int(event_type, &[input])).collect())
        });
        Some(Self::Field(FieldName { field, source, symbolic }))
    }

    /// Is equal for two events of one type only if their names are.
    #[inline(always)]
    pub fn label(&self, payload: &[u8], comm: &TaskName) -> [u64; 2] {
        let read = |field: &IntField| field.read(payload).unwrap_or(u64::MAX);
        match self {
            Self::Unknown | Self::Fixed(_) => [0, 0],
            Self::Field(FieldName { field, symbolic, .. }) => {
                let others = symbolic.iter().flat_map(|(_, others)| others);
                let others =
                    others.fold(0, |all, other| FxBuildHasher.hash_one((all, read(other))));
                [value_of(field, payload).unwrap_or(u64::MAX), others]
            }
            Self::Function(number, _) | Self::Syscall(number, _) | Self::Softirq(number) => {
                [read(number), 0]
            }
            Self::Irq(number, name) => {
                [read(number), name.map_or(0, |name| digest(read_text(name, payload)))]
            }
            Self::Block(request) => [request.label(payload), 0],
            Self::Marker(text) => [marker_name(read_text(*text, payload)).map_or(0, digest), 0],
            Self::Task => [comm.get().map_or(0, digest), 0],
        }
    }

    /// Writes nothing if it returns `None`.
    pub fn write(
        &self,
        payload: &[u8],
        comm: &TaskName,
        scratch: &mut Scratch,
        out: &mut Text,
    ) -> Option<()> {
        let numbered = |name: Option<&str>, prefix: &[u8], number: u64, out: &mut Text| match name {
            Some(name) => out.extend(name.as_bytes()),
            None => {
                out.extend(prefix);
                out.signed(number.cast_signed());
            }
        };
        match self {
            Self::Unknown => return None,
            Self::Fixed(name) => out.extend(name.as_bytes()),
            Self::Field(name) => name.write(payload, scratch, out)?,
            Self::Function(address, symbol) => {
                symbol.write(address.read(payload)?, &mut scratch.memo, out)
            }
            Self::Syscall(number, table) => {
                let number = number.read(payload)?;
                numbered(table.name(number), b"syscall ", number, out);
            }
            Self::Softirq(number) => {
                let number = number.read(payload)?;
                let name = usize::try_from(number).ok().and_then(|index| SOFTIRQS.get(index));
                numbered(name.copied(), b"softirq ", number, out);
            }
            Self::Irq(number, name) => {
                numbered(None, b"irq ", number.read(payload)?, out);
                if let Some(name) = name {
                    out.push(b' ');
                    out.extend(read_text(*name, payload));
                }
            }
            Self::Block(request) => {
                let device = request.device(payload);
                out.extend(request.operation(payload).name().as_bytes());
                out.push(b' ');
                out.decimal(device >> 20);
                out.push(b':');
                out.decimal(device & 0xf_ffff);
            }
            Self::Marker(text) => out.extend(marker_name(read_text(*text, payload))?),
            Self::Task => out.extend(comm.get()?),
        }
        Some(())
    }
}

impl FieldName<'_> {
    fn write(&self, payload: &[u8], scratch: &mut Scratch, out: &mut Text) -> Option<()> {
        let start = out.len();
        match (self.field, &self.symbolic) {
            (_, Some((message, _))) => message.write(payload, scratch, out),
            (FieldKind::StringAddress(address), _) => {
                out.extend(self.source.string_at(address.read(payload)?).unwrap_or_default())
            }
            (FieldKind::Styled(field, style), _) => {
                for label in style.labels_of(field.int_type().widen(field.read(payload)?)) {
                    out.put_prefix(b"|", usize::from(out.len() > start));
                    out.extend(style.labels[label].text.as_bytes());
                }
            }
            _ => {}
        }
        if out.len() == start {
            match self.field.read(payload) {
                Value::Signed(number) => out.signed(number),
                Value::Unsigned(number) => out.decimal(number),
                Value::Bool(truth) => out.extend(if truth { b"true" } else { b"false" }),
                Value::Text(text) => out.extend(text),
                Value::Bytes(bytes) | Value::Wide(bytes) => out.hex_bytes(bytes, b""),
                Value::Ints(list) => out.hex_bytes(list.bytes, b""),
                _ => return None,
            }
        }
        Some(())
    }
}
