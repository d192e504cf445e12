//! Events that the kernel prints with code of its own, whatever their print formats say.

mod calls;
mod fields;
mod ftrace;
mod probe;
mod stack;
mod syscall;
mod task_names;

use std::sync::Arc;

pub(crate) use fields::FieldList;
pub(crate) use ftrace::correct_fields;
pub(crate) use stack::stack;
use tracemill_model::{Message, Role, Scratch, Text};

use crate::{Format, Kernel, Spelling, raw};

pub(crate) fn message(
    format: &Format,
    kernel: &Arc<Kernel>,
    spelling: &'static dyn Spelling,
) -> Option<Box<dyn Message>> {
    match format.system.as_str() {
        "ftrace" => {
            calls::message(format, kernel).or_else(|| ftrace::message(format, kernel, spelling))
        }
        "syscalls" => syscall::message(format, kernel),
        _ => probe::message(format, kernel, spelling),
    }
}

pub(crate) fn role(format: &Format, kernel: &Arc<Kernel>) -> Role {
    calls::role(format, kernel)
        .or_else(|| task_names::role(format, kernel.abi))
        .unwrap_or(Role::Plain)
}

/// Makes a message of a function that returns `None` if the event is too short for it.
fn from_fn(
    write: impl Fn(&[u8], &mut Scratch, &mut Text) -> Option<()> + Send + Sync + 'static,
) -> Box<dyn Message> {
    struct FromFn<F>(F);

    impl<F: Fn(&[u8], &mut Scratch, &mut Text) -> Option<()> + Send + Sync> Message for FromFn<F> {
        fn write(&self, payload: &[u8], scratch: &mut Scratch, out: &mut Text) {
            let start = out.len();
            if self.0(payload, scratch, out).is_none() {
                raw::write_absent(out);
            }
            out.trim_newline(start);
        }
    }

    Box::new(FromFn(write))
}

/// A function's bare name, as the tracers print it: with no offset and no module.
#[inline]
fn write_function(kernel: &Kernel, address: u64, out: &mut Text) {
    match kernel.symbols.containing(address) {
        Some(symbol) => {
            let (text, len) = symbol.name_and_beyond();
            out.extend_prefix(text, len);
        }
        None if address == 0 => out.push(b'0'),
        None => {
            out.extend(b"0x");
            out.hex_padded(address, 8);
        }
    }
}
