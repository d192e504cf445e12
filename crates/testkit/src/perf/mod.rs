//! Writes perf.data.

mod file;
mod records;
mod workload;

pub use file::{Compression, Layout, Shape, to_bytes, write};
pub use records::{Body, Event, Record, Sample, bit};
pub use workload::Workload;
