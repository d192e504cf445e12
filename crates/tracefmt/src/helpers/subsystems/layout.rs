//! Commands that print as a list of `label=value`.

use std::ops::Range;

use tracemill_model::{ByteOrder, Text};

use super::table::find;

pub(super) struct Field {
    label: &'static str,
    bytes: Range<usize>,
    /// Picks the value out of those bytes.
    value: fn(u64) -> u64,
    style: Style,
}

enum Style {
    Decimal,
    PrefixedHex,
    HexByte,
    /// The number, a colon, and its name or `reserved`.
    Named(&'static [(u64, &'static str)]),
}

pub(super) const fn field(label: &'static str, bytes: Range<usize>) -> Field {
    Field { label, bytes, value: |value| value, style: Style::Decimal }
}

impl Field {
    pub const fn map(self, value: fn(u64) -> u64) -> Self {
        Self { value, ..self }
    }

    pub const fn hex(self) -> Self {
        Self { style: Style::PrefixedHex, ..self }
    }

    pub const fn hex_byte(self) -> Self {
        Self { style: Style::HexByte, ..self }
    }

    pub const fn named(self, names: &'static [(u64, &'static str)]) -> Self {
        Self { style: Style::Named(names), ..self }
    }
}

/// `None` if the command is too short for a field.
pub(super) fn write_fields(
    fields: &[Field],
    separator: &str,
    command: &[u8],
    order: ByteOrder,
    out: &mut Text,
) -> Option<()> {
    for (index, field) in fields.iter().enumerate() {
        let value = (field.value)(order.read(command.get(field.bytes.clone())?));
        write!(out, "{}{}=", if index == 0 { "" } else { separator }, field.label);
        match field.style {
            Style::Decimal => write!(out, "{value}"),
            Style::PrefixedHex => out.prefixed_hex(value),
            Style::HexByte => out.hex_padded(value, 2),
            Style::Named(names) => {
                write!(out, "{value}:{}", find(names, value).unwrap_or("reserved"));
            }
        }
    }
    Some(())
}
