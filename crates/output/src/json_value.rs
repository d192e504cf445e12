//! A field's value as JSON.

use serde_json::Value as Json;
use tracemill_model::{Field, FieldKind, Room, Source, Stack, Text, Value, acts_on_terminal};

use crate::json::inert;

/// Returns the magnitude.
#[inline(always)]
pub(crate) fn write_sign(value: u64, is_signed: bool, room: &mut Room<'_>) -> u64 {
    let is_negative = is_signed & (value.cast_signed() < 0);
    room.put_prefix(b"-", is_negative.into());
    if is_negative { value.wrapping_neg() } else { value }
}

pub(crate) fn write_value(kind: &FieldKind, payload: &[u8], source: &dyn Source, out: &mut Text) {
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
        Value::Single(value) => {
            write_float(zmij::Buffer::new().format(value), value.is_finite(), out)
        }
        Value::Double(value) => {
            write_float(zmij::Buffer::new().format(value), value.is_finite(), out)
        }
        Value::Bytes(bytes) => {
            write_list(bytes.iter(), |byte, out| out.decimal((*byte).into()), out)
        }
        Value::Wide(bytes) => {
            out.extend(b"\"0x");
            out.hex_bytes(bytes, b"");
            out.push(b'"');
        }
        Value::Compound => write_compound(kind, payload, source, out),
        Value::Missing => out.extend(b"null"),
    }
}

pub(crate) fn write_stack(stack: &dyn Stack, payload: &[u8], out: &mut Text) {
    let text = |key: &[u8], text: Option<&[u8]>, out: &mut Text| {
        out.extend(key);
        match text {
            Some(text) => write_string(text, out),
            None => out.extend(b"null"),
        }
    };
    let mut commas = 0;
    out.push(b'[');
    stack.frames(payload, &mut |frame| {
        out.put_prefix(b",", std::mem::replace(&mut commas, 1));
        out.extend(br#"{"address":"#);
        out.decimal(frame.address);
        text(br#","symbol":"#, frame.symbol.map(|(name, _)| name), out);
        if let Some((_, offset)) = frame.symbol.filter(|_| !frame.is_inlined) {
            out.extend(br#","offset":"#);
            out.decimal(offset);
        }
        text(br#","binary":"#, frame.binary, out);
        if let Some((file, line)) = frame.file.zip(frame.line) {
            text(br#","file":"#, Some(file), out);
            out.extend(br#","line":"#);
            out.decimal(line.into());
        }
        if frame.is_inlined {
            out.extend(br#","inlined":true"#);
        }
        if let Some(reason) = frame.unresolved {
            text(br#","unresolved":"#, Some(reason.as_bytes()), out);
        }
        out.push(b'}');
    });
    out.push(b']');
}

/// JSON has no number for `NaN` or `inf`.
fn write_float(text: &str, is_finite: bool, out: &mut Text) {
    if is_finite { out.extend(text.as_bytes()) } else { write_string(text.as_bytes(), out) }
}

fn write_compound(kind: &FieldKind, payload: &[u8], source: &dyn Source, out: &mut Text) {
    match kind {
        FieldKind::Record(members) => write_object(members, payload, source, out),
        FieldKind::List(list) => {
            let write = |element, out: &mut Text| write_value(&list.element, element, source, out);
            write_list(list.elements(payload), write, out);
        }
        FieldKind::Choice(choice) if let Some(option) = choice.chosen(payload) => {
            match &*option.name {
                "" => write_value(&option.kind, payload, source, out),
                _ => write_object(std::slice::from_ref(option), payload, source, out),
            }
        }
        _ => out.extend(b"null"),
    }
}

fn write_object(members: &[Field], payload: &[u8], source: &dyn Source, out: &mut Text) {
    out.push(b'{');
    for (index, member) in members.iter().enumerate() {
        out.put_prefix(b",", index.min(1));
        write_string(member.name.as_bytes(), out);
        out.push(b':');
        write_value(&member.kind, payload, source, out);
    }
    out.push(b'}');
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
pub(crate) fn write_string(text: &[u8], out: &mut Text) {
    out.push(b'"');
    let start = out.len();
    out.extend(text);
    escape_since(start, out);
    out.push(b'"');
}

/// Makes what was written since `start` the inside of a JSON string.
#[inline(always)]
pub(crate) fn escape_since(start: usize, out: &mut Text) {
    #[cold]
    fn escape(start: usize, out: &mut Text) {
        let mut quoted = Json::from(String::from_utf8_lossy(out.since(start))).to_string();
        if quoted.contains(acts_on_terminal) {
            quoted = inert(quoted);
        }
        out.truncate(start);
        out.extend(&quoted.as_bytes()[1..quoted.len() - 1]);
    }

    if out
        .any_since(start, |byte| !(b' '..=b'~').contains(&byte) | (byte == b'"') | (byte == b'\\'))
    {
        escape(start, out);
    }
}
