//! `babeltrace2 convert` on CTF traces, as Babeltrace 2.1 prints it, and the messages of its
//! Python bindings.

mod bound;
mod clock;
mod collection;
mod convert;
mod escape;
mod flags;
mod float;
mod head;
mod integer;
mod line;
mod messages;
mod metadata;
mod output_file;
mod program;
mod sequence;
mod style;
mod traces;
mod trim;
mod wall_clock;
mod warnings;

pub use collection::{Collection, Trimming};
pub use convert::{ConvertError, StandardError, convert};
pub use flags::Flags;
pub use messages::{Discarded, Message, Snapshot};
