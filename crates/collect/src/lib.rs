//! Records programs that use `tracemill-probe`.
//!
//! A [`Collector`] makes the buffer that a command's processes write to, and a `worker` thread follows
//! its rings. It runs `alone`, or as the companion of a recording of the kernel. [`found`] serves
//! programs that were started without it.

mod alone;
mod collector;
mod condition;
pub mod found;
mod output;
mod remarks;
mod worker;

pub use alone::record_alone;
pub use collector::{Collected, Collector};
pub use remarks::remarks;
