//! An event as words: `name=value` for each field, as the kernel's own events have it.

use tracemill_model::{Field, FieldKind, IntField, IntStyle, Message, Piece, Scratch, Text, Value};

pub(crate) struct FieldMessage {
    /// Each with all that stands before its value.
    fields: Vec<(Piece, FieldKind)>,
    end: Piece,
}

impl FieldMessage {
    /// The context follows the payload, in braces.
    pub fn new<'a>(payload: &[Field], context: impl Iterator<Item = &'a Field>) -> Self {
        let mut fields = Vec::new();
        let mut add = |field: &Field, brace| {
            let space = if fields.is_empty() { "" } else { " " };
            fields.push((Piece::new(format!("{space}{brace}{}=", field.name)), field.kind.clone()));
        };
        payload.iter().for_each(|field| add(field, ""));
        context
            .enumerate()
            .for_each(|(index, field)| add(field, if index == 0 { "{" } else { "" }));
        Self { end: Piece::new(if fields.len() > payload.len() { "}" } else { "" }), fields }
    }
}

impl Message for FieldMessage {
    fn write(&self, payload: &[u8], _: &mut Scratch, out: &mut Text) {
        for (label, kind) in &self.fields {
            match kind {
                FieldKind::Int(field) if let Some(value) = field.read(payload) => {
                    let mut room = out.room_after(label);
                    match field.int_type().signed {
                        true => room.signed(value.cast_signed()),
                        false => room.decimal(value),
                    }
                }
                _ => {
                    out.put(label);
                    write_value(kind, payload, out);
                }
            }
        }
        out.put(&self.end);
    }
}

fn write_value(kind: &FieldKind, payload: &[u8], out: &mut Text) {
    match kind {
        FieldKind::Styled(field, style) => write_styled(*field, style, payload, out),
        FieldKind::Record(members) => write_members(members, payload, out),
        FieldKind::List(list) => {
            out.push(b'[');
            for (index, element) in list.elements(payload).enumerate() {
                out.put_prefix(b",", index.min(1));
                write_value(&list.element, element, out);
            }
            out.push(b']');
        }
        FieldKind::Choice(choice) => match choice.chosen(payload) {
            Some(option) if option.name.is_empty() => write_value(&option.kind, payload, out),
            Some(option) => write_members(std::slice::from_ref(option), payload, out),
            None => out.extend(b"(none)"),
        },
        _ => match kind.read(payload) {
            Value::Signed(value) => out.signed(value),
            Value::Unsigned(value) => out.decimal(value),
            Value::Bool(value) => out.extend(if value { b"true" } else { b"false" }),
            Value::Text(text) => out.extend(text),
            Value::Single(value) => out.extend(zmij::Buffer::new().format(value).as_bytes()),
            Value::Double(value) => out.extend(zmij::Buffer::new().format(value).as_bytes()),
            Value::Bytes(bytes) => out.hex_bytes(bytes, b""),
            Value::Wide(bytes) => {
                out.extend(b"0x");
                out.hex_bytes(bytes, b"");
            }
            _ => out.push(b'?'),
        },
    }
}

fn write_members(members: &[Field], payload: &[u8], out: &mut Text) {
    out.push(b'{');
    for (index, member) in members.iter().enumerate() {
        out.put_prefix(b" ", index.min(1));
        out.extend(member.name.as_bytes());
        out.push(b'=');
        write_value(&member.kind, payload, out);
    }
    out.push(b'}');
}

/// `LABEL|LABEL(number)`, or the number alone.
fn write_styled(field: IntField, style: &IntStyle, payload: &[u8], out: &mut Text) {
    let value = field.read(payload).unwrap_or_default();
    let mut labels = 0;
    for index in style.labels_of(field.int_type().widen(value)) {
        out.put_prefix(b"|", labels);
        out.extend(style.labels[index].text.as_bytes());
        labels = 1;
    }
    out.put_prefix(b"(", labels);
    let bits = value & u64::MAX >> (64 - style.bits);
    match style.base {
        16 => out.prefixed_hex(bits),
        8 => write!(out, "{bits:#o}"),
        2 => write!(out, "{bits:#b}"),
        _ if field.int_type().signed => out.signed(value.cast_signed()),
        _ => out.decimal(value),
    }
    out.put_prefix(b")", labels);
}
