//! The shared memory of `tracemill-probe`: its layout, its rings, and their way to CTF.
//!
//! Traced programs and the `tracemill` command both link this. The layout is a stable format, which
//! docs/probe-layout.md describes; this crate's interface is not.

mod buffer;
mod claim;
mod clock;
pub mod ctf;
mod field;
pub mod folder;
mod layout;
mod reader;
mod record;
mod ring;
mod settings;
pub mod snapshot;
pub mod system;
mod types;
mod writer;

pub use buffer::{Buffer, Origin, Stray, Strays};
pub use claim::{Claimant, Identity};
pub use field::{Kind, Value};
pub use reader::{Event, Item, Part, Reader, State};
pub use settings::{Level, Mode, Selection, Settings, variables};
pub use types::{Description, EventType};
pub use writer::{OpenScope, Payload, ScopeList, Writer};
