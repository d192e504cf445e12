//! The recorder.
//!
//! All that can be refused is tried first: `tracepoints` are looked up, `events` opened, and a
//! `buffer` mapped for each CPU. The `description` and what is `existing` are written, and only then
//! does the command start. One thread goes on to `drain` the buffers, one compresses and writes to
//! the `sink`, and one waits for the disk, so that a slow disk does not make the kernel drop samples.

mod attr;
mod buffer;
mod compress;
mod description;
mod drain;
mod events;
mod existing;
mod output;
mod records;
mod refusal;
mod ring;
mod session;
mod sink;
mod sys;
mod target;
mod tracepoints;

pub use session::record;
use tracemill_model::ByteOrder;
use tracemill_perf::write::Encoder;

/// A recording has the byte order of its kernel.
const ORDER: ByteOrder = ByteOrder::NATIVE;

fn encoder() -> Encoder {
    Encoder::new(ORDER)
}

/// One of the numbers in `/proc/sys/kernel`.
fn kernel_setting<T: std::str::FromStr>(name: &str) -> Option<T> {
    std::fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().parse().ok()
}
