//! The `ftrace` system's stacks, `trace_printk`s, markers and latency reports.

use std::sync::Arc;

use tracemill_model::{Extent, Field, FieldKind, IntList, Message, Text, until_nul};

use super::{from_fn, write_function};
use crate::event_type::Compiled;
use crate::{Abi, Format, Kernel, Program, Spelling, raw, write_printk};

/// A kernel stack is as deep as its `size` says, though its format declares eight entries.
pub(super) fn kernel_stack(format: &Format, abi: Abi) -> Option<Extent> {
    let offset = format.field("caller")?.offset;
    Some(match format.int("size", abi) {
        Some(count) => Extent::Counted { offset, count, unit: abi.word.size() },
        None => Extent::Rest { offset },
    })
}

pub(crate) fn correct_fields(format: &Format, abi: Abi, fields: &mut [Field]) {
    if (format.system.as_str(), format.name.as_str()) == ("ftrace", "kernel_stack")
        && let Some(field) = fields.iter_mut().find(|field| field.name == "caller")
        && let Some(extent) = kernel_stack(format, abi)
    {
        field.kind = FieldKind::Ints(extent, abi.word, abi.order);
    }
}

pub(super) fn message(
    format: &Format,
    kernel: &Arc<Kernel>,
    spelling: &'static dyn Spelling,
) -> Option<Box<dyn Message>> {
    let (kernel, abi) = (kernel.clone(), kernel.abi);
    let int = |name| format.int(name, abi);
    let extent = |name| format.field(name).map(|field| field.extent(abi));
    let words = move |bytes| IntList { bytes, int: abi.word, order: abi.order };
    Some(match format.name.as_str() {
        "print" => {
            let (caller, text) = (int("ip"), extent("buf")?);
            from_fn(move |payload, _, out| {
                if let Some(caller) = caller {
                    write_caller(&kernel, caller.read(payload)?, out);
                }
                out.extend(until_nul(text.read(payload)?));
                Some(())
            })
        }
        "bputs" => {
            let (caller, string) = (int("ip")?, int("str")?);
            from_fn(move |payload, _, out| {
                write_caller(&kernel, caller.read(payload)?, out);
                let address = string.read(payload)?;
                match kernel.printk.string(address) {
                    Some(text) => out.extend(text),
                    None => raw::write_value(address, out),
                }
                Some(())
            })
        }
        "bprint" => {
            let (caller, template, arguments) = (int("ip")?, int("fmt")?, extent("buf")?);
            from_fn(move |payload, _, out| {
                write_caller(&kernel, caller.read(payload)?, out);
                let (template, arguments) = (template.read(payload)?, arguments.read(payload)?);
                if write_printk(&kernel, spelling, template, arguments, out).is_none() {
                    write!(out, "<raw:fmt={template:#x},buf=");
                    out.hex_bytes(arguments, b"");
                    out.push(b'>');
                }
                Some(())
            })
        }
        "raw_data" => {
            let (id, bytes) = (int("id")?, extent("buf")?);
            from_fn(move |payload, _, out| {
                write!(out, "# {:x} buf:", id.read(payload)?);
                let bytes = bytes.read(payload)?;
                out.put_prefix(b" ", bytes.len().min(1));
                out.hex_bytes(bytes, b" ");
                Some(())
            })
        }
        "kernel_stack" => {
            const TRAMPOLINE: u64 = 0x7fff_ffff;
            let callers = kernel_stack(format, abi)?;
            from_fn(move |payload, _, out| {
                out.extend(b"<stack trace>");
                let callers = IntList { bytes: callers.read(payload)?, ..words(&[]) };
                for caller in callers.iter().take_while(|caller| *caller != abi.word.wrap(u64::MAX))
                {
                    out.extend(b"\n => ");
                    match caller {
                        TRAMPOLINE => out.extend(b"[FTRACE TRAMPOLINE]"),
                        _ => write_function(&kernel, caller, out),
                    }
                }
                Some(())
            })
        }
        "user_stack" => {
            let callers = extent("caller")?;
            from_fn(move |payload, _, out| {
                out.extend(b"<user stack trace>");
                let callers = IntList { bytes: callers.read(payload)?, ..words(&[]) };
                for caller in callers.iter().take_while(|caller| *caller != 0) {
                    out.extend(b"\n =>  <");
                    out.hex_padded(caller, 2 * usize::from(abi.word.size()));
                    out.push(b'>');
                }
                Some(())
            })
        }
        name => {
            let program = Program::with_text(latency_report(name)?, format, &kernel).ok()?;
            program.causes().is_empty().then(|| Box::new(Compiled { program, kernel, spelling }))?
        }
    })
}

fn write_caller(kernel: &Kernel, address: u64, out: &mut Text) {
    write_function(kernel, address, out);
    out.extend(b": ");
}

/// What the kernel's code prints for the latency tracers, as a print format.
fn latency_report(name: &str) -> Option<&'static str> {
    Some(match name {
        "timerlat" => {
            r##""#%-5u context %6s timer_latency %9llu ns", REC->seqnum,
            __print_symbolic(REC->context, { 0, "irq" }, { 1, "thread" }, { 2, "user-ret" }),
            REC->timer_latency"##
        }
        "osnoise" => {
            r#""%llu %10llu %3llu.%05llu %7llu %6u %6u %6u %6u %6u", REC->runtime, REC->noise,
            (REC->runtime - REC->noise) * 10000000 / REC->runtime / 100000,
            (REC->runtime - REC->noise) * 10000000 / REC->runtime % 100000, REC->max_sample,
            REC->hw_count, REC->nmi_count, REC->irq_count, REC->softirq_count, REC->thread_count"#
        }
        "hwlat" => {
            r##""#%-5u inner/outer(us): %4llu/%-5llu ts:%lld.%09ld count:%d%s", REC->seqnum,
            REC->duration, REC->outer_duration, REC->tv_sec, REC->tv_nsec, REC->count,
            ({
                const char *nmis = trace_seq_buffer_ptr(p);
                if (REC->nmi_count)
                    trace_seq_printf(p, " nmi-total:%llu nmi-count:%u", REC->nmi_total_ts, REC->nmi_count);
                nmis;
            })"##
        }
        _ => return None,
    })
}
