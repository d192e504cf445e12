//! Reads and writes trace.dat, trace-cmd's file, in versions 6 and 7.
//!
//! Opening finds where everything is (`layout`); a `cursor` then turns one CPU's ring-buffer pages
//! into the model's stubs. Names are those of the `trace-cmd.dat.v7` manual page.

mod ahead;
mod catalog;
mod compression;
mod cursor;
mod error;
mod events_folder;
mod feed;
mod inspector;
mod layout;
pub mod live;
mod page;
mod recording;
mod remarks;
mod text_cursor;
mod time;
mod trace;
mod unfinished;
pub mod write;

pub use compression::Compression;
pub use error::OpenError;
pub use events_folder::EventsFolder;
pub use inspector::Inspector;
pub use layout::{Header, MAGIC, Notes};
pub use recording::Recording;
pub use remarks::stream_key;
pub use time::{Timing, is_time_clock};
pub use trace::{Placement, Settings, TraceDat};
