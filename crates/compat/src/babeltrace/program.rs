//! An event type's text, compiled into steps: constant text, and then one value.

use std::sync::Arc;

use tracemill_model::{
    Choice, Extent, Field, FieldKind, IntField, IntStyle, List, Memo, Memoised, Piece, Text,
};

use super::escape::write_escaped;
use super::float::write_general;
use super::integer::{
    shown_bits, write_binary, write_labels, write_octal, write_upper_hex, write_wide_hex,
};
use super::style::Style;

/// Every step stores this much, and most need less than half of it.
const STEP_TEXT: usize = 32;

pub(super) struct Program<'a> {
    steps: Box<[Step<'a>]>,
    end: Piece,
}

struct Step<'a> {
    before: Piece<STEP_TEXT>,
    value: Value<'a>,
}

enum Value<'a> {
    /// The constant text is too long for one step, and goes on in the next.
    Nothing,
    Unsigned(IntField),
    Signed(IntField),
    Hex {
        field: IntField,
        mask: u64,
    },
    Text(Extent),
    Other(Box<Other<'a>>),
}

/// The values that are too rare or too large to be worth a place in the inner loop.
enum Other<'a> {
    Octal { field: IntField, mask: u64 },
    Binary { field: IntField, bits: u8 },
    Bool(IntField),
    Float(IntField),
    Labels(IntField, Memoised),
    Bytes(Extent),
    Wide(Extent),
    List { list: &'a List, shows_indexes: bool, element: Program<'a> },
    Choice { choice: &'a Choice, options: Vec<Program<'a>> },
}

impl Program<'_> {
    #[inline(always)]
    pub fn write(&self, payload: &[u8], style: &Style, memo: &mut Memo, out: &mut Text) {
        let read = |field: &IntField| field.read(payload).unwrap_or_default();
        for Step { before, value } in &self.steps {
            match value {
                Value::Nothing => out.put(before),
                Value::Unsigned(field) => out.room_after(before).decimal(read(field)),
                Value::Signed(field) => out.room_after(before).signed(read(field).cast_signed()),
                Value::Hex { field, mask } => {
                    write_upper_hex(read(field) & mask, &mut out.room_after(before));
                }
                Value::Text(extent) => {
                    out.put(before);
                    let start = out.len();
                    write_escaped(extent.read(payload).unwrap_or_default(), out);
                    style.disarm(start, out);
                }
                Value::Other(other) => {
                    out.put(before);
                    other.write(payload, style, memo, out);
                }
            }
        }
        out.put(&self.end);
    }
}

impl Other<'_> {
    #[inline(never)]
    fn write(&self, payload: &[u8], style: &Style, memo: &mut Memo, out: &mut Text) {
        let read = |field: &IntField| field.read(payload).unwrap_or_default();
        let bytes = |extent: &Extent| extent.read(payload).unwrap_or_default();
        match self {
            Self::Octal { field, mask } => write_octal(read(field) & mask, &mut out.room()),
            Self::Binary { field, bits } => write_binary(read(field), *bits, &mut out.room()),
            Self::Bool(field) if read(field) == 0 => out.extend(b"false"),
            Self::Bool(_) => out.extend(b"true"),
            Self::Float(field) => {
                let value = match u32::try_from(read(&field.unsigned())) {
                    Ok(bits) if field.int_type().size() == 4 => f32::from_bits(bits).into(),
                    _ => f64::from_bits(read(field)),
                };
                write_general(value, &mut out.room());
            }
            Self::Labels(field, labels) => labels.write(read(field), memo, out),
            Self::Bytes(extent) => {
                out.hex_bytes(bytes(extent), b" ");
                out.put_prefix(b" ", usize::from(!bytes(extent).is_empty()));
            }
            Self::Wide(extent) => write_wide_hex(bytes(extent), out),
            Self::List { list, shows_indexes, element } => {
                for (index, payload) in (0..).zip(list.elements(payload)) {
                    write_element_start(index, *shows_indexes, out);
                    element.write(payload, style, memo, out);
                }
            }
            Self::Choice { choice, options } => {
                let index = choice.index.read(payload).and_then(|index| index.try_into().ok());
                match index.and_then(|index: usize| options.get(index)) {
                    Some(option) => option.write(payload, style, memo, out),
                    None => out.extend(b"<none>"),
                }
            }
        }
    }
}

#[inline(always)]
fn write_element_start(index: u64, shows_index: bool, out: &mut Text) {
    let mut room = out.room();
    room.put_prefix(b",", usize::from(index > 0));
    room.put_prefix(b" [", 1 + usize::from(shows_index));
    if shows_index {
        room.decimal(index);
        room.put(b"] = ");
    }
}

/// Builds a [`Program`] from left to right.
pub(super) struct Compiler<'a> {
    style: Style,
    steps: Vec<Step<'a>>,
    /// The constant text since the last value.
    pub text: Text,
}

impl<'a> Compiler<'a> {
    pub fn new(style: Style) -> Self {
        Self { style, steps: Vec::new(), text: Text::default() }
    }

    pub fn finish(self) -> Program<'a> {
        Program { steps: self.steps.into(), end: Piece::new(self.text.as_bytes()) }
    }

    pub fn constant(&mut self, text: &str) {
        self.text.extend(text.as_bytes());
    }

    pub fn record(&mut self, fields: &'a [Field], shows_names: bool) {
        self.constant("{");
        for (index, field) in fields.iter().enumerate() {
            self.constant(if index == 0 { " " } else { ", " });
            if shows_names {
                self.style.label(self.style.palette.field_name, &field.name, &mut self.text);
            }
            self.field(&field.kind, shows_names);
        }
        self.constant(" }");
    }

    fn field(&mut self, kind: &'a FieldKind, shows_names: bool) {
        match kind {
            FieldKind::Int(field) => self.bold("", decimal(*field), ""),
            FieldKind::Styled(field, int) => self.styled(*field, int),
            FieldKind::Bool(field) => self.bold("", Other::Bool(*field).into(), ""),
            FieldKind::Float(field) => self.bold("", Other::Float(*field).into(), ""),
            FieldKind::Text(extent) => self.bold("\"", Value::Text(*extent), "\""),
            FieldKind::Wide(extent) => self.bold("0x", Other::Wide(*extent).into(), ""),
            FieldKind::Bytes(extent) => self.between("{ ", Other::Bytes(*extent).into(), "}"),
            FieldKind::Record(fields) => self.record(fields, shows_names),
            FieldKind::List(list) => {
                let element = self.part("", &list.element, "", shows_names);
                let list = Other::List { list, shows_indexes: shows_names, element };
                self.between("[", list.into(), " ]");
            }
            FieldKind::Choice(choice) => {
                let option = |option: &'a Field| self.part("{ ", &option.kind, " }", shows_names);
                let options = choice.options.iter().map(option).collect();
                self.between("", Other::Choice { choice, options }.into(), "");
            }
            // These are ftrace's; no CTF field has them.
            FieldKind::StringAddress(_)
            | FieldKind::Texts(_)
            | FieldKind::Ints(..)
            | FieldKind::Cpus(..) => self.constant("<none>"),
        }
    }

    fn part(&self, open: &str, kind: &'a FieldKind, close: &str, shows_names: bool) -> Program<'a> {
        let mut part = Self::new(self.style);
        part.constant(open);
        part.field(kind, shows_names);
        part.constant(close);
        part.finish()
    }

    fn styled(&mut self, field: IntField, int: &Arc<IntStyle>) {
        if int.is_bit_map {
            self.bold("0x", Value::Hex { field, mask: shown_bits(int.bits, 1) }, "");
            let mut sorted = IntStyle::clone(int);
            sorted.labels.sort_by(|a, b| a.text.cmp(&b.text));
            self.between("", self.labels(field, sorted.into()), "");
        } else if int.labels.is_empty() {
            self.in_base(field, int);
        } else {
            self.between("( ", self.labels(field, int.clone()), " : container = ");
            self.in_base(field, int);
            self.constant(" )");
        }
    }

    fn labels(&self, field: IntField, int: Arc<IntStyle>) -> Value<'a> {
        let style = self.style;
        let write = move |bits, out: &mut Text| {
            write_labels(&int, field.int_type().widen(bits), &style, out);
        };
        Other::Labels(field, Memoised::new(write)).into()
    }

    fn in_base(&mut self, field: IntField, int: &IntStyle) {
        let (prefix, value) = match int.base {
            2 => ("0b", Other::Binary { field, bits: int.bits }.into()),
            8 => ("0", Other::Octal { field, mask: shown_bits(int.bits, 3) }.into()),
            16 => ("0x", Value::Hex { field, mask: shown_bits(int.bits, 4) }),
            _ => ("", decimal(field)),
        };
        self.bold(prefix, value, "");
    }

    fn bold(&mut self, open: &str, value: Value<'a>, close: &str) {
        self.constant(self.style.palette.bold);
        self.between(open, value, close);
        self.constant(self.style.palette.reset);
    }

    fn between(&mut self, open: &str, value: Value<'a>, close: &str) {
        self.constant(open);
        let step = |text, value| Step { before: Piece::sized(text), value };
        let mut parts = self.text.as_bytes().chunks(STEP_TEXT);
        let last = parts.next_back().unwrap_or_default();
        self.steps.extend(parts.map(|part| step(part, Value::Nothing)));
        self.steps.push(step(last, value));
        self.text.clear();
        self.constant(close);
    }
}

fn decimal<'a>(field: IntField) -> Value<'a> {
    if field.int_type().signed { Value::Signed(field) } else { Value::Unsigned(field) }
}

impl<'a> From<Other<'a>> for Value<'a> {
    fn from(other: Other<'a>) -> Self {
        Self::Other(Box::new(other))
    }
}

#[cfg(test)]
mod tests {
    use tracemill_model::{ByteOrder, IntType, Label};

    use super::*;

    const PAYLOAD: &[u8] = b"\xfd\x05\x01\x00a?\0b\0\0\0\0\0\0\0\0";

    fn byte(offset: u32, signed: bool) -> IntField {
        IntField::new(offset, IntType::U8.with_sign(signed), ByteOrder::Little)
    }

    fn written(kind: FieldKind, shows_names: bool) -> String {
        let (fields, style) = ([Field { name: "x".into(), kind }], Style::default());
        let (mut compiler, mut text) = (Compiler::new(style), Text::default());
        compiler.record(&fields, shows_names);
        compiler.finish().write(PAYLOAD, &style, &mut Memo::default(), &mut text);
        String::from_utf8(text.as_bytes().to_vec()).unwrap()
    }

    fn styled(
        field: IntField,
        base: u8,
        is_bit_map: bool,
        labels: &[(&str, i128, i128)],
    ) -> String {
        let label = |(text, low, high): &(&str, _, _)| Label {
            text: (*text).to_owned(),
            ranges: vec![*low..=*high],
        };
        let int =
            IntStyle { base, bits: 5, is_bit_map, labels: labels.iter().map(label).collect() };
        written(FieldKind::Styled(field, int.into()), false)
    }

    #[test]
    fn constant_text_of_any_length_is_kept_whole() {
        for name in (0..100).map(|len| "n".repeat(len)) {
            let field = Field { name: name.clone(), kind: FieldKind::Int(byte(1, false)) };
            let expected = format!("{{ x = {{ {name} = 5 }} }}");
            assert_eq!(written(FieldKind::Record(vec![field]), true), expected);
        }
    }

    #[test]
    fn writes_integers_in_their_base() {
        let negative = [2, 8, 10, 16].map(|base| styled(byte(0, true), base, false, &[]));
        assert_eq!(negative, ["{ 0b11101 }", "{ 075 }", "{ -3 }", "{ 0xFD }"]);
        assert_eq!(styled(byte(3, false), 8, false, &[]), "{ 00 }");
    }

    #[test]
    fn writes_labels() {
        let five = |is_bit_map, labels: &[_]| styled(byte(1, false), 10, is_bit_map, labels);
        assert_eq!(five(false, &[("a", 0, 4)]), "{ ( <unknown> : container = 5 ) }");
        assert_eq!(five(false, &[("a?", 5, 5)]), r#"{ ( "a\?" : container = 5 ) }"#);
        let both = [("b", 0, 9), ("a", 2, 5)];
        assert_eq!(five(false, &both), r#"{ ( { "b", "a" } : container = 5 ) }"#);
        assert_eq!(five(true, &both), r#"{ 0x5 { "a", "b" } }"#);
        assert_eq!(five(true, &[("a", 1, 1)]), "{ 0x5 }");
    }

    #[test]
    fn writes_compound_fields() {
        let run = |offset, len| Extent::Fixed { offset, len };
        let list = |len| {
            let element = FieldKind::Int(byte(0, true));
            FieldKind::List(Box::new(List { extent: run(0, len), stride: 1, element }))
        };
        assert_eq!(written(list(2), true), "{ x = [ [0] = -3, [1] = 5 ] }");
        assert_eq!(written(list(2), false), "{ [ -3, 5 ] }");
        assert_eq!(written(list(0), true), "{ x = [ ] }");
        assert_eq!(written(FieldKind::Record(Vec::new()), true), "{ x = { } }");
        assert_eq!(written(FieldKind::Bytes(run(0, 2)), false), "{ { fd 05 } }");
        assert_eq!(written(FieldKind::Bytes(run(0, 0)), false), "{ { } }");
        let optional = |offset| {
            let options = vec![Field { name: String::new(), kind: FieldKind::Text(run(4, 4)) }];
            let index = byte(offset, false);
            FieldKind::Choice(Box::new(Choice { index, options, is_optional: true }))
        };
        assert_eq!(written(optional(3), true), r#"{ x = { "a\?" } }"#);
        assert_eq!(written(optional(2), true), "{ x = <none> }");
    }
}
