//! `-R`: ` name=value` for each field, with the conversion that the print format has for it.

use std::sync::Arc;

use tracemill_model::{Extent, IntField, Piece, Text, until_nul};
use tracemill_tracefmt::{FieldDecl, Format, Kernel, Placeholder, Program, Storage};

use super::messages::{Writer, writer};
use super::spelling::RAW;

enum Shown {
    Converted(Program),
    Hex(IntField),
    /// With its least width.
    Decimal(IntField, usize),
    TextIfPrintable(Extent),
    Bytes(Extent),
}

pub(super) fn raw_fields(format: &Format, kernel: &Arc<Kernel>) -> Writer {
    let (placeholders, tail) = format.placeholders(kernel.abi).unwrap_or_default();
    // The search for a field goes on after the last one found, and around; but if that was the very
    // end of the format, it is over.
    let mut next = Some(0);
    let mut fields = Vec::new();
    for field in &format.fields {
        let mut indexes =
            next.into_iter().flat_map(|next| (next..placeholders.len()).chain(0..next));
        let found = indexes.find(|index| {
            let Placeholder { field: name, conversion, .. } = &placeholders[*index];
            (field.storage == Storage::Scalar || conversion.ends_with('s'))
                && name.as_ref() == Some(&field.name)
        });
        if let Some(index) = found {
            next = Some(index + 1).filter(|next| *next < placeholders.len() || !tail.is_empty());
        }
        let converted =
            found.and_then(|index| convert(&placeholders[index], field, format, kernel));
        fields.push((
            Piece::new(format!(" {}=", field.name)),
            converted.unwrap_or_else(|| by_type(field, kernel)),
        ));
    }
    let kernel = kernel.clone();
    writer(move |line, scratch, out| {
        for (label, shown) in &fields {
            out.put(label);
            match shown {
                Shown::Converted(program) => {
                    program.write(&kernel, RAW, line.payload, scratch, out)
                }
                Shown::Hex(field) => out.prefixed_hex(field.read(line.payload)?),
                Shown::Decimal(field, width) => {
                    let (start, value) = (out.len(), field.read(line.payload)?);
                    if field.int_type().signed {
                        out.signed(value.cast_signed())
                    } else {
                        out.decimal(value)
                    }
                    out.align_right(start, *width);
                }
                Shown::TextIfPrintable(extent) => write_text(extent.read(line.payload)?, out),
                // The last array of a stack trace may be shorter than it is declared.
                Shown::Bytes(Extent::Fixed { offset, len }) => {
                    let rest = line.payload.get(*offset as usize..)?;
                    write_bytes(rest.get(..*len as usize).unwrap_or(rest), out);
                }
                Shown::Bytes(extent) => write_bytes(extent.read(line.payload)?, out),
            }
        }
        Some(())
    })
}

fn convert(
    placeholder: &Placeholder,
    field: &FieldDecl,
    format: &Format,
    kernel: &Kernel,
) -> Option<Shown> {
    let prefix = if placeholder.before.ends_with(b"0x") { "0x" } else { "" };
    let text = format!("\"{prefix}{}\", REC->{}", placeholder.conversion, field.name);
    let program = Program::with_text(&text, format, kernel).ok()?;
    program.causes().is_empty().then_some(Shown::Converted(program))
}

fn by_type(field: &FieldDecl, kernel: &Kernel) -> Shown {
    let has = |word| field.type_name.contains(word);
    match field.int(kernel.abi) {
        Some(int) if field.is_pointer() || (has("long") && (!field.signed || field.size == 4)) => {
            Shown::Hex(int.unsigned())
        }
        Some(int) => Shown::Decimal(int, if field.signed && field.size == 2 { 2 } else { 0 }),
        None if has("char") || has("u8") || has("s8") => {
            Shown::TextIfPrintable(field.extent(kernel.abi))
        }
        None => Shown::Bytes(field.extent(kernel.abi)),
    }
}

fn write_text(bytes: &[u8], out: &mut Text) {
    let text = until_nul(bytes);
    if text.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\t'..=b'\r')) {
        out.extend(text)
    } else {
        write_bytes(bytes, out)
    }
}

fn write_bytes(bytes: &[u8], out: &mut Text) {
    out.extend(b"ARRAY[");
    out.hex_bytes(bytes, b", ");
    out.push(b']');
}
