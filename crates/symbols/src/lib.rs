//! Addresses to names, source lines and call stacks.
//!
//! [`Binaries`] holds every program, library and kernel that a trace mentions. Each loads its
//! symbols, its debug information and its unwind tables separately, when they are first needed,
//! and keeps no file open afterwards.

mod binaries;
mod binary;
mod build_id;
mod demangle;
mod elf;
mod files;
mod jit;
mod kallsyms;
mod kallsyms_part;
mod kernel;
mod origin;
mod search;
mod source;
mod table;
mod unwind;

pub use binaries::{Binaries, BinaryId};
pub use binary::{Binary, Resolved, Unresolved};
pub use build_id::BuildId;
pub use kallsyms::{Kallsyms, Symbol};
pub use origin::{Kind, Origin, RecordedSymbols, Search};
pub use source::Frame;
pub use unwind::{Architecture, Unwinder};
