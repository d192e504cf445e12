//! trace-cmd's layout of call graphs.

use tracemill_model::{Room, Text};

use super::{PluginOptions, Subject};
use crate::trace_cmd::messages::{Detail, Writer, writer};
use crate::trace_cmd::spelling::{find_symbol, write_name};

/// The kernel follows calls to a depth of 50.
const DEEPEST_INDENT: usize = 128;

pub(super) fn entry(subject: Subject<'_>, options: PluginOptions) -> Option<Writer> {
    let (function, depth) = (subject.int("func")?, subject.int("depth")?);
    let name = subject.memoised(|kernel, address, out| {
        if write_name(kernel, address, out).is_none() {
            out.hex(address);
        }
    });
    Some(writer(move |line, scratch, out| {
        let leaf = if let Detail::Leaf(leaf) = line.detail { Some(leaf) } else { None };
        let (function, depth) = (function.read(line.payload)?, depth.read(line.payload)?);
        write_columns(leaf.map(|leaf| leaf.duration), depth, out);
        name.write(function, &mut scratch.memo, out);
        let (end, len) = if leaf.is_some() { (b"(); ", 3) } else { (b"() {", 4) };
        out.put_prefix(end, len);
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
        let duration = return_time.read(line.payload)?.wrapping_sub(call_time.read(line.payload)?);
        let depth = depth.read(line.payload)?;
        write_columns(Some(duration), depth, out);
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

/// The duration, a bar, and the call's indent.
#[inline(always)]
fn write_columns(duration: Option<u64>, depth: u64, out: &mut Text) {
    match duration {
        Some(duration) => write_duration(duration, &mut out.room()),
        None => out.extend(b"             |  "),
    }
    let depth = usize::try_from(depth).ok().filter(|depth| *depth <= DEEPEST_INDENT);
    out.repeat(b' ', 2 * depth.unwrap_or(0));
}

#[inline(always)]
fn write_duration(duration: u64, room: &mut Room<'_>) {
    let above =
        [10_000, 100_000, 1_000_000, 1_000_000_000].map(|limit| usize::from(duration > limit));
    room.put(&[b" +!#$"[above.iter().sum::<usize>()], b' ']);
    let start = room.position();
    room.decimal(duration / 1000);
    if duration < 1_000_000_000 {
        room.push(b'.');
        room.three_digits(duration % 1000);
    }
    room.put(b" us ");
    room.align_left(start, 11);
    room.put(b"|  ");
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
