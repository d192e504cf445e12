//! What a trace says of a binary, and where to look for it.

use std::path::PathBuf;

use crate::BuildId;

/// Where symbols are looked for.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// A folder that stands for `/` of the machine that was traced.
    pub symfs: Option<PathBuf>,
    pub kallsyms: Option<PathBuf>,
    pub vmlinux: Option<PathBuf>,
    /// `None` for the place where perf has it.
    pub build_id_cache: Option<PathBuf>,
    pub keeps_mangled: bool,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Origin {
    /// As perf names it: `/usr/bin/ls`, `[kernel.kallsyms]`, `/tmp/perf-12.map`, `[vdso]`, `[kvm]`.
    pub path: Box<[u8]>,
    pub build_id: Option<BuildId>,
    pub kind: Kind,
}

/// A *place* is an offset in the file for `File` and `Vdso`, and a run-time address for the rest.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Kind {
    File,
    Vdso,
    /// Code that a `perf-PID.map` describes.
    Jit,
    Anonymous,
    Kernel {
        /// A symbol and its address when recorded, which tell how far KASLR had moved the kernel.
        reference: Option<(String, u64)>,
    },
    Module {
        start: u64,
    },
    /// One symbol, named by the path: a BPF program.
    Function {
        start: u64,
    },
}

/// A symbol table that a trace carries, as Android's simpleperf writes them.
#[derive(Clone, Debug, Default)]
pub struct RecordedSymbols {
    /// Where `lowest_address` is in the file. `None` if places are addresses already.
    pub file_offset: Option<u64>,
    /// The lowest executable address.
    pub lowest_address: u64,
    /// Address, size and name.
    pub symbols: Vec<(u64, u64, Box<[u8]>)>,
}
