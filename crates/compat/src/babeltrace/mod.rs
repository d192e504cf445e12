//! `babeltrace2 convert` on CTF traces, as Babeltrace 2.1 prints it.

mod bound;
mod clock;
mod convert;
mod escape;
mod flags;
mod float;
mod head;
mod integer;
mod line;
mod metadata;
mod output_file;
mod program;
mod sequence;
mod style;
mod traces;
mod trim;
mod wall_clock;
mod warnings;

pub use convert::{ConvertError, StandardError, convert};
pub use flags::Flags;
