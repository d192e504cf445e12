//! Addresses to names, source lines and call stacks.

mod binaries;
mod binary;
mod build_id;
mod kallsyms;
mod origin;
mod unwind;

pub use binaries::{Binaries, BinaryId};
pub use binary::{Binary, Frame, Resolved, Unresolved};
pub use build_id::BuildId;
pub use kallsyms::{Kallsyms, Symbol};
pub use origin::{Kind, Origin, RecordedSymbols, Search};
pub use unwind::{Architecture, Unwinder};
