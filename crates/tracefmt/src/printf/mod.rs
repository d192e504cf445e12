//! The kernel's `printf`, which differs from libc's in details and has many `%p` extensions.

mod binary;
mod network;
mod number;
mod pointer;
mod spec;
mod template;

pub(crate) use binary::write_binary;
pub use pointer::write_bit_list;
pub(crate) use pointer::{write_bitmap, write_pointer};
pub use spec::Spec;
pub(crate) use spec::{Conversion, Count, Directive, Split, split};
pub(crate) use template::{Step, Template};
