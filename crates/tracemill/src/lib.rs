//! Reads Linux traces.
//!
//! ```
//! use std::ops::ControlFlow;
//!
//! use tracemill::{Item, Query, Trace, Value};
//!
//! # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).unwrap();
//! let trace = Trace::open("traces/kvm.dat")?;
//! let mut port_exits = 0;
//! let faults = trace.read(&Query::new().event("kvm_exit"), |item| {
//!     match item {
//!         Item::Event(exit) if exit.field("exit_reason") == Some(Value::Int(0x7b)) => port_exits += 1,
//!         Item::Gap(gap) => eprintln!("{}: events are missing ({})", gap.stream(), gap.cause()),
//!         _ => {}
//!     }
//!     ControlFlow::Continue(())
//! })?;
//! assert!(port_exits > 0 && faults.is_empty());
//! # Ok::<(), tracemill::Error>(())
//! ```
//!
//! This crate and the `tracemill` command are the stable interface. The `tracemill-*` crates are
//! their parts, and change freely.

#![warn(missing_docs, missing_debug_implementations)]

mod frame;
mod item;
mod open;
mod query;
mod trace;

pub use frame::Frame;
pub use item::{Event, Gap, Item, Time, Value};
pub use query::Query;
pub use trace::{Error, Fault, Trace};
