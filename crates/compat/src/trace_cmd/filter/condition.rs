//! A filter's condition for one event type. Numbers keep their sign.

use tracemill_model::{EventType, FieldKind, IntField, Value};
use tracemill_tracefmt::Kernel;

use super::parse::{Expression, Pattern};
use crate::trace_cmd::spelling::find_symbol;

pub(crate) struct Facts<'a> {
    pub payload: &'a [u8],
    pub cpu: Option<u32>,
    pub comm: &'a [u8],
}

pub(crate) enum Condition<'a> {
    Number(i128),
    Field(IntField),
    Cpu,
    /// A field that the event lacks. Any comparison with it is false.
    Missing,
    Not(Box<Self>),
    Chain(Box<Self>, Vec<(&'static str, Self)>),
    Text {
        source: TextSource<'a>,
        pattern: Pattern,
        is_negated: bool,
    },
}

pub(crate) enum TextSource<'a> {
    Comm,
    Field(&'a FieldKind),
    /// A number stands for its symbol, or for itself in hexadecimal.
    Address(IntField, &'a Kernel),
}

impl<'a> Condition<'a> {
    pub(super) fn new(
        expression: &Expression,
        event_type: &'a EventType,
        kernel: &'a Kernel,
    ) -> Self {
        let compile = |inner| Self::new(inner, event_type, kernel);
        match expression {
            Expression::Number(number) => Self::Number(*number),
            Expression::Field(name) => match event_type.field(name) {
                None if name == "CPU" => Self::Cpu,
                field => {
                    field.and_then(|field| field.kind.as_int()).map_or(Self::Missing, Self::Field)
                }
            },
            Expression::Not(inner) => Self::Not(Box::new(compile(inner))),
            Expression::Chain(first, rest) => Self::Chain(
                Box::new(compile(first)),
                rest.iter().map(|(operator, next)| (*operator, compile(next))).collect(),
            ),
            Expression::Text { field, pattern, is_negated } => {
                let source =
                    match event_type.field(field).map(|field| (&field.kind, field.kind.as_int())) {
                        Some((_, Some(int))) => TextSource::Address(int, kernel),
                        Some((kind, None)) => TextSource::Field(kind),
                        None if field == "COMM" => TextSource::Comm,
                        None => return Self::Missing,
                    };
                Self::Text { source, pattern: pattern.clone(), is_negated: *is_negated }
            }
        }
    }

    pub fn holds(&self, facts: &Facts<'_>) -> bool {
        is_true(self.value(facts))
    }

    fn value(&self, facts: &Facts<'_>) -> Option<i128> {
        Some(match self {
            Self::Number(number) => *number,
            Self::Field(field) => field.int_type().widen(field.read(facts.payload)?),
            Self::Cpu => facts.cpu?.into(),
            Self::Missing => return None,
            Self::Not(inner) => (!inner.holds(facts)).into(),
            Self::Chain(first, rest) => {
                rest.iter().fold(first.value(facts), |left, (operator, right)| match *operator {
                    "||" => Some((is_true(left) || right.holds(facts)).into()),
                    "&&" => Some((is_true(left) && right.holds(facts)).into()),
                    _ => apply(left?, operator, right.value(facts)?),
                })?
            }
            Self::Text { source, pattern, is_negated } => {
                (source.matches(pattern, facts)? != *is_negated).into()
            }
        })
    }
}

fn is_true(value: Option<i128>) -> bool {
    value.is_some_and(|value| value != 0)
}

fn apply(left: i128, operator: &str, right: i128) -> Option<i128> {
    // A negative value also equals its 64 bits written as an unsigned number.
    let is_equal = (left ^ right) << 64 == 0;
    Some(match operator {
        "==" => is_equal.into(),
        "!=" => (!is_equal).into(),
        "<" => (left < right).into(),
        "<=" => (left <= right).into(),
        ">" => (left > right).into(),
        ">=" => (left >= right).into(),
        "|" => left | right,
        "^" => left ^ right,
        "&" => left & right,
        "<<" => left.checked_shl(right.try_into().ok()?)?,
        ">>" => left.checked_shr(right.try_into().ok()?)?,
        "+" => left.checked_add(right)?,
        "-" => left.checked_sub(right)?,
        "*" => left.checked_mul(right)?,
        "/" => left.checked_div(right)?,
        _ => left.checked_rem(right)?,
    })
}

impl TextSource<'_> {
    fn matches(&self, pattern: &Pattern, facts: &Facts<'_>) -> Option<bool> {
        let matches = |text: &[u8]| match pattern {
            Pattern::Exact(wanted) => text == wanted,
            Pattern::Regex(regex) => regex.is_match(text),
        };
        Some(match self {
            Self::Comm => matches(facts.comm),
            Self::Field(kind) => match kind.read(facts.payload) {
                Value::Text(text) => matches(text),
                _ => return None,
            },
            Self::Address(field, kernel) => {
                let address = field.read(facts.payload)?;
                find_symbol(kernel, address).map_or_else(
                    || matches(format!("{address:#x}").as_bytes()),
                    |symbol| matches(symbol.name()),
                )
            }
        })
    }
}
