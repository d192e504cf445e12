//! A flight recorder for applications. Each thread has a ring of its own in shared memory, so what a
//! snapshot holds of a thread is one unbroken stretch.
//!
//! ```
//! use tracemill_probe::{event, scope};
//!
//! fn serve(id: u64, path: &str) {
//!     let _request = scope!("app:request", id, path);
//!     event!(Debug, "app:cache_miss", tries = 3, load = 0.5);
//! }
//! # serve(1, "/");
//! ```
//!
//! Nothing is recorded unless the program runs under `tracemill record --app`, or with the variable
//! `TRACEMILL_PROBE` set to `1` or to globs. `tracemill snapshot` then saves its history, also after a crash.

mod field;
#[cfg(feature = "tracing")]
mod layer;
mod macros;
mod recording;
mod site;
mod start;

use std::io;
use std::path::Path;

pub use field::{Bytes, Field, Hex};
#[cfg(feature = "tracing")]
pub use layer::layer;
pub use site::Scope;
pub use tracemill_probe_buffer::Level;

/// For the macros and the C library. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::field::RawField;
    pub use crate::site::{RawScope, Site};
}

/// Whether this program is being recorded. That is settled when it starts.
pub fn is_recording() -> bool {
    start::recording().is_some()
}

/// Saves the history of all threads, and of the processes that share the recording, as CTF.
///
/// They all go on meanwhile. `folder` must be new or empty, and appears whole or not at all.
/// The error is [`io::ErrorKind::NotConnected`] if the program is not being recorded.
pub fn snapshot(folder: impl AsRef<Path>) -> io::Result<()> {
    let off = || io::Error::new(io::ErrorKind::NotConnected, "the program is not being recorded");
    let buffer = &start::recording().ok_or_else(off)?.buffer;
    // An allocation that fails later would abort the program. This is a ring's copy, and its packets.
    let most = usize::try_from(buffer.ring_size().saturating_mul(4)).unwrap_or(usize::MAX);
    let mut room = Vec::<u8>::new();
    room.try_reserve_exact(most).map_err(|_| io::ErrorKind::OutOfMemory)?;
    drop(std::hint::black_box(room));
    tracemill_probe_buffer::snapshot::save(buffer, folder.as_ref()).map(drop)
}

/// Asks `tracemill record --app --snapshot` to save a snapshot, and does not wait for it.
///
/// A signal handler may call this. With no such recorder it does nothing.
pub fn request_snapshot() {
    start::recording().inspect(|recording| recording.buffer.request_snapshot());
}
