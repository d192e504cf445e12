//! What fields hold.

use tracemill_model::{self as model, Field, FieldKind, Source};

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

impl<'a> Value<'a> {
    /// `None` if it is no integer.
    pub fn as_int(&self) -> Option<i128> {
        if let Self::Int(int) = self { Some(*int) } else { None }
    }

    /// `None` if it is no string, or not UTF-8.
    pub fn as_str(&self) -> Option<&'a str> {
        if let Self::Text(text) = self { str::from_utf8(text).ok() } else { None }
    }

    pub(crate) fn all(
        fields: &'a [Field],
        payload: &'a [u8],
        source: &'a dyn Source,
    ) -> impl Iterator<Item = (&'a str, Self)> {
        fields.iter().map(move |field| (&*field.name, Self::read(&field.kind, payload, source)))
    }

    pub(crate) fn read(kind: &'a FieldKind, payload: &'a [u8], source: &'a dyn Source) -> Self {
        match kind.read(payload) {
            model::Value::Signed(value) => Self::Int(value.into()),
            model::Value::Unsigned(value) => match kind {
                FieldKind::StringAddress(_) if let Some(text) = source.string_at(value) => {
                    Self::Text(text)
                }
                _ => Self::Int(value.into()),
            },
            model::Value::Bool(value) => Self::Bool(value),
            model::Value::Text(text) => Self::Text(text),
            model::Value::Texts(texts) => Self::List(texts.into_iter().map(Self::Text).collect()),
            model::Value::Ints(list) => {
                Self::List(list.iter().map(|bits| Self::Int(list.int.widen(bits))).collect())
            }
            model::Value::Cpus(cpus) => {
                Self::List(cpus.iter().map(|cpu| Self::Int(cpu as i128)).collect())
            }
            model::Value::Single(value) => Self::Float(value.into()),
            model::Value::Double(value) => Self::Float(value),
            model::Value::Bytes(bytes) | model::Value::Wide(bytes) => Self::Bytes(bytes),
            model::Value::Compound => Self::compound(kind, payload, source),
            model::Value::Missing => Self::Missing,
        }
    }

    fn compound(kind: &'a FieldKind, payload: &'a [u8], source: &'a dyn Source) -> Self {
        let record = |fields| Self::Record(Self::all(fields, payload, source).collect());
        match kind {
            FieldKind::Record(members) => record(members),
            FieldKind::List(list) => Self::List(
                list.elements(payload).map(|it| Self::read(&list.element, it, source)).collect(),
            ),
            FieldKind::Choice(choice) if let Some(option) = choice.chosen(payload) => {
                match &*option.name {
                    "" => Self::read(&option.kind, payload, source),
                    _ => record(std::slice::from_ref(option)),
                }
            }
            _ => Self::Missing,
        }
    }
}
