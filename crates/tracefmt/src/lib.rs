//! A compiler for the kernel's event formats.
//!
//! A `format` file says where an event's fields are, and holds the C that the kernel prints it
//! with. [`Format`] parses the file; [`Program`] compiles that C once and then runs it for each
//! event; [`event_type`] gives the model's view, including the events that the kernel prints by
//! code of its own.

mod btf;
mod builtin;
mod cause;
mod compile;
mod context;
mod event_type;
mod format;
mod helpers;
mod kernel;
mod machine;
mod node;
mod printf;
mod printk;
mod program;
mod raw;
mod spelling;
mod syntax;
mod types;

pub use btf::{Btf, BtfError, Host, MAX_BTF_SIZE};
pub use cause::Cause;
pub use context::ContextColumn;
pub use event_type::{
    Understanding, event_type, field_list, message, understanding, undescribed_event_type,
    undescribed_message,
};
pub use format::{FieldDecl, Format, MAX_FORMAT_SIZE, Storage, name_and_id};
pub use kernel::{Abi, Kernel, Lazy, Release, lazy};
pub use printf::{Spec, write_bit_list};
pub use printk::{PrintkFormats, write_printk};
pub use program::{Placeholder, Program};
pub use spelling::{AsKernel, Spelling};
pub use syntax::SyntaxError;
