//! The kernel functions that print formats call, written again from what they print.

mod generic;
mod names;
mod subsystems;

pub(crate) use names::Names;
use tracemill_model::{IntType, Text, until_nul};

use crate::{Kernel, Spelling};

pub(crate) const MAX_ARGUMENTS: usize = 12;

#[derive(Debug)]
pub(crate) struct Helper {
    pub name: &'static str,
    pub output: Output,
}

/// A helper returns `None` if it cannot be sure what the kernel would give, and the argument that
/// called it is then shown raw.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Output {
    /// Writes the string that the function returns.
    Text(fn(&Call<'_>, &mut Text) -> Option<()>),
    Int(IntType, fn(&Call<'_>) -> Option<u64>),
}

impl Helper {
    const fn text(name: &'static str, write: fn(&Call<'_>, &mut Text) -> Option<()>) -> Self {
        Self { name, output: Output::Text(write) }
    }

    const fn int(name: &'static str, int: IntType, compute: fn(&Call<'_>) -> Option<u64>) -> Self {
        Self { name, output: Output::Int(int, compute) }
    }

    pub fn find(name: &str) -> Option<&'static Self> {
        let tables = subsystems::HELPERS.iter().copied().chain([generic::HELPERS]);
        tables.flatten().find(|helper| helper.name == name)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Argument<'a> {
    /// Sign-extended if its C type is signed.
    Number(u64),
    /// The bytes from a pointer on, as far as we have them.
    Memory(&'a [u8]),
    Unknown,
}

/// A call's arguments as the format wrote them, less a leading `p`, the scratch `trace_seq`.
pub(crate) struct Call<'a> {
    pub name: &'static str,
    pub arguments: &'a [Argument<'a>],
    pub kernel: &'a Kernel,
    pub spelling: &'a dyn Spelling,
}

impl<'a> Call<'a> {
    fn number(&self, index: usize) -> Option<u64> {
        if let Argument::Number(number) = self.arguments.get(index)? { Some(*number) } else { None }
    }

    /// A length, where a negative one counts as none.
    fn len(&self, index: usize) -> Option<usize> {
        usize::try_from(self.number(index)?.cast_signed().max(0)).ok()
    }

    fn memory(&self, index: usize) -> Option<&'a [u8]> {
        if let Argument::Memory(bytes) = self.arguments.get(index)? { Some(bytes) } else { None }
    }

    /// The memory at argument `index`, as long as the argument after it says.
    fn buffer(&self, index: usize) -> Option<&'a [u8]> {
        self.memory(index)?.get(..self.len(index + 1)?)
    }

    fn string(&self, index: usize) -> Option<&'a [u8]> {
        self.memory(index).map(until_nul)
    }
}
