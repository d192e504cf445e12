//! An event's fields as the arguments that Perfetto shows beside a slice.

use tracemill_model::{self as model, EventType, Field, FieldKind, Source, Text};

use super::proto::{DebugAnnotation, Value};
use super::text;

pub(super) fn argument(name: &str, value: Value) -> DebugAnnotation {
    DebugAnnotation { name: name.to_owned(), value: Some(value), ..Default::default() }
}

pub(super) fn dictionary(name: &str, entries: Vec<DebugAnnotation>) -> Option<DebugAnnotation> {
    let named = DebugAnnotation { name: name.to_owned(), ..Default::default() };
    (!entries.is_empty()).then_some(DebugAnnotation { dict_entries: entries, ..named })
}

/// Perfetto has no empty or missing values, so those are left out.
pub(super) fn arguments<'a>(
    fields: impl IntoIterator<Item = &'a Field>,
    payload: &[u8],
    source: &dyn Source,
) -> Vec<DebugAnnotation> {
    let named = |field: &Field| {
        Some(DebugAnnotation { name: field.name.clone(), ..value(&field.kind, payload, source)? })
    };
    fields.into_iter().filter_map(named).collect()
}

/// Leaves out what the tracks and the stack samples show.
pub(super) fn context(
    event_type: &EventType,
    payload: &[u8],
    source: &dyn Source,
) -> Option<DebugAnnotation> {
    let shown = ["pid", "tid", "vpid", "vtid", "procname", "cpu_id", "period", "user_regs"];
    let fields = event_type.context.fields.iter().filter(|field| !shown.contains(&&*field.name));
    dictionary("context", arguments(fields, payload, source))
}

/// Perfetto's tables have signed integers, and would show a large one as negative.
fn unsigned(number: u64) -> Value {
    if number >> 63 == 1 { Value::Pointer(number) } else { Value::Uint(number) }
}

fn list(elements: impl Iterator<Item = DebugAnnotation>) -> Option<DebugAnnotation> {
    let array_values: Vec<_> = elements.collect();
    (!array_values.is_empty()).then(|| DebugAnnotation { array_values, ..Default::default() })
}

fn value(kind: &FieldKind, payload: &[u8], source: &dyn Source) -> Option<DebugAnnotation> {
    let plain = |value| argument("", value);
    Some(plain(match (kind.read(payload), kind) {
        (model::Value::Unsigned(address), FieldKind::StringAddress(_)) => {
            source.string_at(address).map_or(Value::Pointer(address), |it| Value::String(text(it)))
        }
        (model::Value::Unsigned(number), FieldKind::Styled(_, style)) if style.base == 16 => {
            Value::Pointer(number)
        }
        (model::Value::Unsigned(number), _) => unsigned(number),
        (model::Value::Signed(number), _) => Value::Int(number),
        (model::Value::Bool(truth), _) => Value::Bool(truth),
        (model::Value::Text(bytes), _) => Value::String(text(bytes)),
        (model::Value::Single(number), _) => Value::Double(number.into()),
        (model::Value::Double(number), _) => Value::Double(number),
        (model::Value::Bytes(bytes) | model::Value::Wide(bytes), _) => {
            let mut digits = Text::default();
            digits.hex_bytes(bytes, b"");
            Value::String(text(digits.as_bytes()))
        }
        (model::Value::Texts(all), _) => {
            return list(all.into_iter().map(|bytes| plain(Value::String(text(bytes)))));
        }
        (model::Value::Ints(all), _) if all.int.signed => {
            return list(all.iter().map(|number| plain(Value::Int(number.cast_signed()))));
        }
        (model::Value::Ints(all), _) => return list(all.iter().map(unsigned).map(plain)),
        (model::Value::Cpus(all), _) => {
            return list(all.iter().map(|cpu| plain(Value::Uint(cpu as u64))));
        }
        (_, FieldKind::Record(members)) => {
            return dictionary("", arguments(members, payload, source));
        }
        (_, FieldKind::List(all)) => {
            return list(all.elements(payload).filter_map(|it| value(&all.element, it, source)));
        }
        (_, FieldKind::Choice(choice)) => {
            return match choice.chosen(payload)? {
                option if option.name.is_empty() => value(&option.kind, payload, source),
                option => dictionary("", arguments([option], payload, source)),
            };
        }
        (model::Value::Compound | model::Value::Missing, _) => return None,
    }))
}
