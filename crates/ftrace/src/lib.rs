//! Reads trace.dat, the file that trace-cmd writes, in versions 6 and 7.
//!
//! Opening finds where everything is (`layout`); a `cursor` then turns one CPU's ring-buffer pages
//! into the model's stubs. Names are those of the `trace-cmd.dat.v7` manual page.

mod catalog;
mod compression;
mod cursor;
mod error;
mod events_folder;
mod feed;
mod layout;
mod page;
mod text_cursor;
mod time;
mod trace;
mod unfinished;

pub use error::OpenError;
pub use events_folder::EventsFolder;
pub use layout::{Header, MAGIC, Notes};
pub use time::{Timing, is_time_clock};
pub use trace::{Placement, Settings, TraceDat};
