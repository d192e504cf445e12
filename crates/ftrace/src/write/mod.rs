//! Writes trace.dat.
//!
//! All metadata goes first, and each instance's table of CPUs right after its events, so that a copy
//! which is cut short keeps as much as it can. Nothing is held in memory but one chunk.

pub(crate) mod bytes;
pub(crate) mod head;
mod kernel;
mod load;
mod metadata;
mod packer;
mod pager;
#[cfg(test)]
mod tests;
mod writer;

pub use head::Encoding;
pub(crate) use load::Outline;
pub use metadata::{BufferInfo, EventSystem, FileOption, Metadata};
pub use packer::Packer;
pub use pager::Pager;
pub use writer::Writer;

fn invalid(cause: impl Into<String>) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidInput, cause.into())
}
