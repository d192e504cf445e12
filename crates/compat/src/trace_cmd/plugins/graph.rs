//! trace-cmd's layout of call graphs.

use tracemill_model::{IntField, Text};
use tracemill_tracefmt::Kernel;

use super::{PluginOptions, Subject};
use crate::trace_cmd::messages::{Detail, Writer, writer};
use crate::trace_cmd::spelling::{find_symbol, write_name};

/// The kernel follows calls to a depth of 50.
const DEEPEST_INDENT: usize = 128;

pub(super) fn entry(subject: Subject<'_>, options: PluginOptions) -> Option<Writer> {
    let (function, depth, kernel) =
        (subject.int("func")?, subject.int("depth")?, subject.kernel.clone());
    Some(writer(move |line, _, out| {
        let leaf = if let Detail::Leaf(leaf) = line.detail { Some(leaf) } else { None };
        match leaf {
            Some(leaf) => write_duration(leaf.duration, out),
            None => out.extend(b"             |  "),
        }
        let depth = write_indent(depth, line.payload, out)?;
        write_function(&kernel, function.read(line.payload)?, out);
        if leaf.is_some() {
            out.extend(b"();")
        } else {
            out.extend(b"() {")
        }
        write_tail(depth, leaf.and_then(|leaf| leaf.return_value), options, out);
        Some(())
    }))
}

pub(super) fn exit(subject: Subject<'_>, options: PluginOptions) -> Option<Writer> {
    let (function, depth, kernel) =
        (subject.int("func")?, subject.int("depth")?, subject.kernel.clone());
    let (call_time, return_time, value) =
        (subject.int("calltime")?, subject.int("rettime")?, subject.int("retval"));
    Some(writer(move |line, _, out| {
        write_duration(
            return_time.read(line.payload)?.wrapping_sub(call_time.read(line.payload)?),
            out,
        );
        let depth = write_indent(depth, line.payload, out)?;
        out.push(b'}');
        if options.tail_print
            && let Some(symbol) = find_symbol(&kernel, function.read(line.payload)?)
        {
            out.extend(b" /* ");
            out.extend(symbol.name());
            out.extend(b" */");
        }
        write_tail(depth, value.and_then(|value| value.read(line.payload)), options, out);
        Some(())
    }))
}

#[inline(always)]
fn write_function(kernel: &Kernel, address: u64, out: &mut Text) {
    if write_name(kernel, address, out).is_none() {
        out.hex(address);
    }
}

#[inline(always)]
fn write_duration(duration: u64, out: &mut Text) {
    let above =
        [10_000, 100_000, 1_000_000, 1_000_000_000].map(|limit| usize::from(duration > limit));
    out.extend(&[b" +!#$"[above.iter().sum::<usize>()], b' ']);
    let start = out.len();
    out.decimal(duration / 1000);
    if duration < 1_000_000_000 {
        out.push(b'.');
        out.decimal_padded(duration % 1000, 3);
    }
    out.extend(b" us ");
    out.align_left(start, 11);
    out.extend(b"|  ");
}

/// Returns the depth.
#[inline(always)]
fn write_indent(depth: IntField, payload: &[u8], out: &mut Text) -> Option<u64> {
    let depth = depth.read(payload)?;
    out.repeat(
        b' ',
        2 * usize::try_from(depth).ok().filter(|depth| *depth <= DEEPEST_INDENT).unwrap_or(0),
    );
    Some(depth)
}

#[inline(always)]
fn write_tail(depth: u64, return_value: Option<u64>, options: PluginOptions, out: &mut Text) {
    if options.depth {
        out.extend(b" (");
        out.decimal(depth);
        out.push(b')');
    }
    if let Some(value) = return_value.filter(|_| !options.skip_return) {
        let is_error = (-4095..0).contains(&value.cast_signed());
        out.extend(b" (ret=");
        if options.decimal_return || (is_error && !options.hex_return) {
            out.signed(value.cast_signed())
        } else {
            out.prefixed_hex(value)
        }
        out.push(b')');
    }
}
