//! What stands in for a value that cannot be known: one marked word, `<raw:pfn=0x1f3>`.

use tracemill_model::{Field, Text};

use crate::Cause;

const OPEN: &[u8] = b"<raw:";

/// The fields that an argument is computed from.
#[derive(Clone, Debug, Default)]
pub(crate) struct RawMark {
    fields: Vec<Field>,
    /// What to name when there are no fields.
    missing: String,
}

impl RawMark {
    pub fn new(fields: Vec<Field>, causes: &[Cause]) -> Self {
        let name = causes.iter().find_map(Cause::name).and_then(|name| name.rsplit(' ').next());
        Self { fields, missing: name.map(|name| format!("{name}=")).unwrap_or_default() }
    }

    #[cold]
    pub fn write(&self, payload: &[u8], out: &mut Text) {
        out.extend(OPEN);
        for (index, field) in self.fields.iter().enumerate() {
            out.put_prefix(b",", index.min(1));
            out.extend(field.name.as_bytes());
            out.push(b'=');
            let int = field.kind.as_int().and_then(|int| int.unsigned().read(payload));
            match (int, field.kind.extent().and_then(|extent| extent.read(payload))) {
                (Some(value), _) => out.prefixed_hex(value),
                (_, Some(bytes)) => out.hex_bytes(bytes, b""),
                _ => out.push(b'?'),
            }
        }
        if self.fields.is_empty() {
            out.extend(self.missing.as_bytes());
            out.push(b'?');
        }
        out.push(b'>');
    }
}

pub(crate) fn write_value(value: u64, out: &mut Text) {
    out.extend(OPEN);
    out.prefixed_hex(value);
    out.push(b'>');
}

/// For a value that the event is too short to hold.
pub(crate) fn write_absent(out: &mut Text) {
    out.extend(OPEN);
    out.extend(b"?>");
}
