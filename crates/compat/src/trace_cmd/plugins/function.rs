//! The function tracer, and stack traces.

use tracemill_model::{IntList, Text};
use tracemill_tracefmt::Kernel;

use super::{PluginOptions, Subject};
use crate::trace_cmd::messages::{Detail, Writer, writer};
use crate::trace_cmd::spelling::{find_symbol, write_name};

pub(super) fn call(subject: Subject<'_>, options: PluginOptions) -> Option<Writer> {
    let (function, parent) = (subject.int("ip")?, subject.int("parent_ip")?);
    let repeats =
        subject.int("count").zip(subject.int("top_delta_ts").zip(subject.int("bottom_delta_ts")));
    let name =
        subject.memoised(move |kernel, address, out| write_function(kernel, address, options, out));
    Some(writer(move |line, scratch, out| {
        if let Detail::Indent(callers) = line.detail {
            out.repeat(b' ', 3 * callers);
        }
        name.write(function.read(line.payload)?, &mut scratch.memo, out);
        if options.parent {
            out.extend(b" <-- ");
            name.write(parent.read(line.payload)?, &mut scratch.memo, out);
        }
        if let Some((count, (high, low))) = repeats {
            write!(out, " (count: {}  last_ts: ", count.read(line.payload)?);
            let ago = high.read(line.payload)? << 32 | low.read(line.payload)?;
            line.time_layout.write(line.time.saturating_sub(ago), &mut out.room());
            out.push(b')');
        }
        Some(())
    }))
}

#[inline(always)]
fn write_function(kernel: &Kernel, address: u64, options: PluginOptions, out: &mut Text) {
    match write_name(kernel, address, out) {
        Some(symbol) if options.offset => {
            out.push(b'+');
            out.prefixed_hex(address - symbol.address());
            out.push(b' ');
        }
        Some(_) => {}
        None => out.prefixed_hex(address),
    }
}

pub(super) fn stack(subject: Subject<'_>, options: PluginOptions) -> Option<Writer> {
    const END: u64 = 0xffff_ffff;
    let (callers, kernel) = (subject.rest("caller")?, subject.kernel.clone());
    Some(writer(move |line, _, out| {
        out.extend(b"<stack trace >\n");
        let callers = IntList {
            bytes: callers.read(line.payload)?,
            int: kernel.abi.word,
            order: kernel.abi.order,
        };
        for caller in callers.iter().take_while(|caller| caller & END != END) {
            out.extend(b"=> ");
            if find_symbol(&kernel, caller).is_some() {
                write_function(&kernel, caller, options, out);
                out.extend(b" (");
                out.hex(caller);
                out.push(b')');
            } else {
                out.hex(caller);
            }
            out.push(b'\n');
        }
        Some(())
    }))
}
