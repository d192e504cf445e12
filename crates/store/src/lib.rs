//! Keeps an ftrace recording readable while it grows.
//!
//! All CPUs' chunks go to one `log`, so that one sync makes them all durable, and a rolling window
//! is the deleting of its oldest files. The `journal` then says how far that is. To `finish` is to
//! sort the log by CPU into a trace.dat. `tracemill_ftrace::live` defines the layout and reads it.

mod disk;
mod error;
mod finish;
mod gatherer;
mod journal;
mod log;
mod naming;
mod packer;
mod reserve;
mod sink;
mod store;
#[cfg(test)]
mod tests;
mod ticker;
mod writer;

pub use error::Error;
pub use finish::resume;
pub use gatherer::{Gatherer, MOST_WAITING, USUAL_CHUNK};
pub use naming::Existing;
pub use packer::{Chunk, Packer};
pub use sink::{Counters, Ending, Lane, Sink, Update};
pub use store::{STORED, Settings, Store};
