//! Probes of all kinds: the probed place as a symbol, then the fetched arguments.

use std::sync::Arc;

use tracemill_model::Message;

use super::{from_fn, write_function};
use crate::event_type::Compiled;
use crate::syntax::tree::Expr;
use crate::{Format, Kernel, Program, Spelling};

pub(super) fn message(
    format: &Format,
    kernel: &Arc<Kernel>,
    spelling: &'static dyn Spelling,
) -> Option<Box<dyn Message>> {
    let int = |name| format.int(name, kernel.abi);
    let (place, returns_to) = match int("__probe_ip") {
        Some(place) => (place, None),
        None if int("__probe_func").is_none() => return event_probe(format, kernel, spelling),
        None => (int("__probe_func")?, Some(int("__probe_ret_ip")?)),
    };
    let arguments = arguments(format, kernel, if returns_to.is_some() { 2 } else { 1 })?;
    let kernel = kernel.clone();
    Some(from_fn(move |payload, scratch, out| {
        let place = place.read(payload)?;
        out.push(b'(');
        // A uprobe's addresses are no kernel symbols, so they come out as numbers, as in the kernel.
        match returns_to {
            None => spelling.symbol(&kernel, place, true, out),
            Some(returns_to) => {
                spelling.symbol(&kernel, returns_to.read(payload)?, true, out);
                out.extend(b" <- ");
                match kernel.symbols.containing(place) {
                    Some(_) => write_function(&kernel, place, out),
                    None => out.prefixed_hex(place),
                }
            }
        }
        out.push(b')');
        arguments.write(&kernel, spelling, payload, scratch, out);
        Some(())
    }))
}

/// An event probe's format is its arguments alone, and does not name the probed event.
fn event_probe(
    format: &Format,
    kernel: &Arc<Kernel>,
    spelling: &'static dyn Spelling,
) -> Option<Box<dyn Message>> {
    let start = format!("\" {}=", format.fields.first()?.name);
    format.print_format.as_ref().filter(|text| text.starts_with(start.as_bytes()))?;
    let program = arguments(format, kernel, 0).filter(|program| program.causes().is_empty())?;
    Some(Box::new(Compiled { program, kernel: kernel.clone(), spelling }))
}

/// The print format without its `(%lx)` and their `address_count` arguments.
fn arguments(format: &Format, kernel: &Kernel, address_count: usize) -> Option<Program> {
    let mut parsed = format.parse_print_format().ok()?;
    let after = if address_count == 0 { 0 } else { memchr::memchr(b')', &parsed.template)? + 1 };
    // A string has no quotes if fetching it faulted, so they move into a helper.
    let template = String::from_utf8_lossy(&parsed.template[after..]).replace("\"%s\"", "%s");
    parsed.template = template.into_bytes();
    parsed.arguments.drain(..address_count.min(parsed.arguments.len()));
    for argument in parsed.arguments.iter_mut().flatten() {
        if let Expr::Call(name, _) = argument
            && name == "__get_str"
        {
            "__get_probe_str".clone_into(name);
        }
    }
    Program::compile(&parsed, format, kernel).ok()
}
