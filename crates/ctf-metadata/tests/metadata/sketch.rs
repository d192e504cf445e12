//! A short notation for field classes. `u8be@32>Own(0)!Magic` is a big-endian unsigned byte that is
//! aligned to 32 bits, is saved, and has a role. Alignments of 8 are left out.

use tracemill_ctf_metadata::{FieldClass, Integer, Length, Meaning, Ranges, Structure};

pub fn scope(scope: &Option<Structure>) -> String {
    members(scope.as_ref().unwrap())
}

fn members(structure: &Structure) -> String {
    joined(&structure.members, ", ", |member| format!("{}: {}", member.name, class(&member.class)))
}

fn class(field: &FieldClass) -> String {
    let alignment = match field.alignment() {
        8 => String::new(),
        bits => format!("@{bits}"),
    };
    match field {
        FieldClass::Fixed(fixed) => {
            let (kind, details) = match &fixed.meaning {
                Meaning::Integer(integer) => (sign(integer), details(integer)),
                Meaning::Boolean { saves } => {
                    ("bool", joined(saves, "", |slot| format!(">{slot:?}")))
                }
                Meaning::BitMap { flags } => (
                    "bits",
                    joined(flags, "", |flag| format!(" {}={}", flag.label, ranges(&flag.ranges))),
                ),
                Meaning::Float { exponent_bits } => ("f", format!(" e{exponent_bits}")),
            };
            let order = if fixed.is_big_endian { "be" } else { "" };
            let reversal = if fixed.is_reversed { "~" } else { "" };
            format!("{kind}{}{order}{reversal}{alignment}{details}", fixed.bits)
        }
        FieldClass::VariableInteger(integer) => format!("{}leb{}", sign(integer), details(integer)),
        FieldClass::String { length: size, encoding, .. } => {
            format!("{encoding:?}{}", size.map(length).unwrap_or_default())
        }
        FieldClass::Blob { length: size, is_metadata_uuid, .. } => {
            format!("{}{}", if *is_metadata_uuid { "uuid" } else { "blob" }, length(*size))
        }
        FieldClass::Structure(structure) => format!("{{{}}}{alignment}", members(structure)),
        FieldClass::Array { length: size, element, .. } => {
            format!("{}{alignment} {}", length(*size), class(element))
        }
        FieldClass::Optional { selector, ranges: enabling, content } => {
            format!("if {:?}={} {}", selector.slot, ranges(enabling), class(content))
        }
        FieldClass::Variant { selector, options } => {
            let options = joined(options, " | ", |option| {
                let name = option.name.as_deref().unwrap_or_default();
                format!("{name}={}: {}", ranges(&option.ranges), class(&option.class))
            });
            format!(
                "{}{:?}<{options}>",
                if selector.is_signed { "signed " } else { "" },
                selector.slot
            )
        }
    }
}

fn sign(integer: &Integer) -> &'static str {
    if integer.is_signed { "i" } else { "u" }
}

fn details(integer: &Integer) -> String {
    let base = if integer.base == 10 { String::new() } else { format!("/{}", integer.base) };
    base + &joined(&integer.saves, "", |slot| format!(">{slot:?}"))
        + &joined(&integer.roles, "", |role| format!("!{role:?}"))
        + &joined(&integer.mappings, "", |mapping| {
            format!(" {}={}", mapping.label, ranges(&mapping.ranges))
        })
}

fn length(length: Length) -> String {
    match length {
        Length::Static(count) => format!("[{count}]"),
        Length::Dynamic(slot) => format!("[{slot:?}]"),
    }
}

fn ranges(ranges: &Ranges) -> String {
    joined(ranges, "+", |range| match (range.start(), range.end()) {
        (low, high) if low == high => low.to_string(),
        (low, high) => format!("{low}..{high}"),
    })
}

fn joined<T>(items: &[T], separator: &str, show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(separator)
}
