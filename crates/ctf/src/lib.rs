//! Reads the Common Trace Format, versions 1.8 and 2.
//!
//! Metadata is compiled to a [`program`] for each scope. Running one turns a stored event, whose
//! layout depends on its values, into a record with every field at a fixed offset: the model's kind
//! of payload.

mod bits;
mod catalog;
mod clock;
mod compile;
pub mod copy;
mod cursor;
mod folder;
mod index;
mod loss;
mod machine;
mod message;
mod notes;
mod packet;
mod parts;
mod producer;
mod program;
mod seek;
mod simple;
mod stream;
mod tasks;
mod trace;
mod window;

pub use catalog::Scopes;
pub use clock::ToTime;
pub use folder::{OpenError, find, open};
pub use parts::{PacketFacts, Part, Parts};
pub use program::cycles;
pub use trace::{CtfTrace, Identity, Settings};
pub use tracemill_ctf_metadata as metadata;
