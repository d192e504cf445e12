//! The `syscalls` system: `sys_read(fd: 3, buf: 0x7ffd10, count: 0x340)` and `sys_read -> 0x340`.

use std::sync::Arc;

use tracemill_model::{Extent, IntField, Message, Piece, Text, until_nul};

use super::from_fn;
use crate::event_type::Compiled;
use crate::{AsKernel, Format, Kernel, Program, Storage};

struct Argument {
    label: Piece,
    value: IntField,
    /// What the pointer points to, which Linux copies into the event since 6.19.
    copy: Option<Copy>,
}

enum Copy {
    String(Extent),
    /// With the argument that says how many bytes the caller passed.
    Bytes(Extent, Option<IntField>),
}

pub(super) fn message(format: &Format, kernel: &Arc<Kernel>) -> Option<Box<dyn Message>> {
    if let Some(name) = format.name.strip_prefix("sys_exit_") {
        let (head, value) =
            (Piece::new(format!("sys_{name} -> ")), format.int("ret", kernel.abi)?.unsigned());
        return Some(from_fn(move |payload, _, out| {
            out.put(&head);
            out.prefixed_hex(value.read(payload)?);
            Some(())
        }));
    }
    let name = format.name.strip_prefix("sys_enter_")?;
    if let Some(program) = openat(format, kernel).filter(|_| name == "openat") {
        return Some(Box::new(Compiled { program, kernel: kernel.clone(), spelling: &AsKernel }));
    }
    let (head, arguments) = (Piece::new(format!("sys_{name}(")), arguments(format, kernel)?);
    // Linux 6.18 added the `0x`.
    let has_prefix = kernel
        .is_at_least(6, 18)
        .unwrap_or(arguments.iter().any(|argument| argument.copy.is_some()));
    Some(from_fn(move |payload, _, out| {
        out.put(&head);
        for argument in &arguments {
            let value = argument.value.read(payload)?;
            out.put(&argument.label);
            out.put_prefix(b"0x", if has_prefix && value >= 10 { 2 } else { 0 });
            out.hex(value);
            if let Some(copy) = &argument.copy {
                copy.write(payload, out)?;
            }
        }
        out.push(b')');
        Some(())
    }))
}

fn arguments(format: &Format, kernel: &Kernel) -> Option<Vec<Argument>> {
    // The first field is the call's number.
    let fields: Vec<_> =
        format.fields.iter().skip(1).filter(|field| field.storage == Storage::Scalar).collect();
    let value = |index: usize| Some(fields.get(index)?.int(kernel.abi)?.unsigned());
    let argument = |index: usize| {
        let name = &fields[index].name;
        let copy = format.field(&format!("__{name}_val")).map(|field| {
            let extent = field.extent(kernel.abi);
            match format.mentions(&format!("__get_str({})", field.name)) {
                true => Copy::String(extent),
                // In each call whose buffer is copied, its size is the next argument.
                false => Copy::Bytes(extent, value(index + 1)),
            }
        });
        let label = Piece::new(format!("{}{name}: ", if index > 0 { ", " } else { "" }));
        Some(Argument { label, value: value(index)?, copy })
    };
    (0..fields.len()).map(argument).collect()
}

impl Copy {
    fn write(&self, payload: &[u8], out: &mut Text) -> Option<()> {
        let (bytes, size) = match self {
            Self::String(extent) => {
                let string = until_nul(extent.read(payload)?);
                [b" \"", string, b"\""].iter().for_each(|part| out.extend(part));
                return Some(());
            }
            Self::Bytes(extent, size) => {
                (extent.read(payload)?, size.and_then(|size| size.read(payload)))
            }
        };
        let is_cut = size.is_some_and(|size| size > bytes.len() as u64);
        out.extend(b" (");
        out.hex_bytes(bytes, b":");
        out.extend(if is_cut { b", ...)" } else { b")" });
        let is_printable = |byte: &u8| (b' '..=b'~').contains(byte);
        if bytes.iter().any(is_printable) {
            out.extend(b" \"");
            bytes.iter().for_each(|byte| out.push(if is_printable(byte) { *byte } else { b'.' }));
            out.extend(if is_cut { b"\"..." } else { b"\"" });
        }
        Some(())
    }
}

/// Kernels that name `openat`'s flags print it differently. The flags' values depend on the
/// architecture, so their table is taken from the print format.
fn openat(format: &Format, kernel: &Kernel) -> Option<Program> {
    let text = str::from_utf8(format.print_format.as_ref()?).ok()?;
    let table = text.split_once("__print_flags(REC->flags, \"|\",")?.1.split_once(')')?.0;
    let value_of = |name: &str| table.split_once(&format!(", \"{name}\""))?.0.rsplit('{').next();
    // All architectures but Alpha, PA-RISC and SPARC have this `__O_TMPFILE`.
    let (tmpfile, create) =
        (format!("(0x400000 | {})", value_of("O_DIRECTORY")?), value_of("O_CREAT")?);
    let text = format!(
        r#""sys_openat(dfd: %lu, filename: %lu \"%s\", flags: %s%s%s)", REC->dfd, REC->filename,
        __get_str(__filename_val), REC->flags & 3 ? "" : (int)REC->flags ? "O_RDONLY|" : "O_RDONLY",
        __print_flags((int)REC->flags, "|", {{ {tmpfile}, "O_TMPFILE" }}, {table}),
        ({{
            const char *mode = trace_seq_buffer_ptr(p);
            if (REC->flags & ({create} | {tmpfile}))
                trace_seq_printf(p, ", mode: 0%03o", REC->mode);
            mode;
        }})"#
    );
    Program::with_text(&text, format, kernel).ok().filter(|program| program.causes().is_empty())
}
