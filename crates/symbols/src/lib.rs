//! Addresses to names.

mod kallsyms;

pub use kallsyms::{Kallsyms, Symbol};
