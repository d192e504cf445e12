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
//! [`Trace::spans`] pairs begins with ends, and [`Trace::check`] says whether the record is whole.
//!
//! The default feature `cli` builds the command. A library's user leaves it out with
//! `default-features = false`.
//!
//! This crate and the `tracemill` command are the stable interface. The `tracemill-*` crates are
//! their parts, and change freely.

#![warn(missing_docs, missing_debug_implementations)]

mod error;
mod frame;
mod item;
mod options;
mod query;
mod span;
mod time;
mod trace;
mod value;
mod verdict;

pub use error::{Error, Fault};
pub use frame::Frame;
pub use item::{Event, Gap, Item};
pub use options::OpenOptions;
pub use query::Query;
pub use span::{Pairing, Span};
pub use time::Time;
pub use trace::Trace;
pub use value::Value;
pub use verdict::Verdict;
