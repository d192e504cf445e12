//! The frames of the `ftrace` system's stack events.

use std::sync::Arc;

use tracemill_model::{Extent, Frame, IntList, Stack};

use super::ftrace::kernel_stack;
use crate::{Format, Kernel};

struct Callers {
    extent: Extent,
    kernel: Arc<Kernel>,
    is_of_kernel: bool,
}

pub(crate) fn stack(format: &Format, kernel: &Arc<Kernel>) -> Option<Box<dyn Stack>> {
    let (extent, is_of_kernel) = match (format.system.as_str(), format.name.as_str()) {
        ("ftrace", "kernel_stack") => (kernel_stack(format, kernel.abi)?, true),
        ("ftrace", "user_stack") => (format.field("caller")?.extent(kernel.abi), false),
        _ => return None,
    };
    Some(Box::new(Callers { extent, kernel: kernel.clone(), is_of_kernel }))
}

impl Stack for Callers {
    fn frames(&self, payload: &[u8], visit: &mut dyn FnMut(Frame<'_>)) {
        let (abi, bytes) = (self.kernel.abi, self.extent.read(payload).unwrap_or_default());
        let end = if self.is_of_kernel { abi.word.wrap(u64::MAX) } else { 0 };
        for address in (IntList { bytes, int: abi.word, order: abi.order })
            .iter()
            .take_while(|address| *address != end)
        {
            let frame = Frame { address, ..Frame::default() };
            visit(match self.is_of_kernel.then(|| self.kernel.symbols.containing(address)) {
                Some(Some(symbol)) => Frame {
                    symbol: Some((symbol.name(), address - symbol.address())),
                    binary: symbol.module().or(Some(b"[kernel.kallsyms]")),
                    ..frame
                },
                Some(None) => Frame {
                    unresolved: Some("the trace's symbol table has nothing there"),
                    ..frame
                },
                None => Frame {
                    unresolved: Some("ftrace does not record what a process has mapped"),
                    ..frame
                },
            });
        }
    }

    fn is_in_message(&self) -> bool {
        true
    }
}
