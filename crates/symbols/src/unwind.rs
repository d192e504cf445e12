//! Call stacks from registers and a copy of the stack.

use crate::{Binaries, BinaryId};

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    Aarch64,
}

impl Architecture {
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "x86_64" => Some(Self::X86_64),
            "aarch64" | "arm64" => Some(Self::Aarch64),
            _ => None,
        }
    }
}

/// Holds caches, so each thread has its own, and uses it with one [`Binaries`].
#[derive(Default)]
pub struct Unwinder {}

impl Unwinder {
    /// Appends at most `most` addresses: the instruction pointer, then each return address less one.
    #[expect(clippy::too_many_arguments)]
    pub fn unwind(
        &mut self,
        _binaries: &Binaries,
        architecture: Architecture,
        register: &dyn Fn(u32) -> Option<u64>,
        _stack: &[u8],
        _locate: &dyn Fn(u64) -> Option<(BinaryId, u64)>,
        most: usize,
        out: &mut Vec<u64>,
    ) {
        let ip = register(if architecture == Architecture::X86_64 { 8 } else { 32 });
        out.extend(ip.filter(|_| most > 0));
    }
}
