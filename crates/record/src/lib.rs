//! Records ftrace events.
//!
//! A [`Plan`] says what to trace. `setup` puts that into the kernel, through a `journal` that undoes
//! it. `describe` gathers the metadata, `drain` moves pages to the `output`, and the `supervisor`
//! decides when to stop. The public modules also serve the recorder of perf events.

mod choice;
mod companion;
pub mod control;
mod describe;
mod drain;
mod error;
pub mod events;
mod extract;
pub mod filter;
pub mod host;
mod journal;
mod names;
mod output;
mod plan;
mod reader;
mod run;
mod settings;
mod setup;
pub mod signals;
mod stats;
mod stop;
mod supervisor;
pub mod tracefs;
pub mod workload;

pub use companion::Companion;
pub use error::Error;
pub use extract::{Extraction, extract};
pub use output::{Destination, Saved};
pub use plan::{BufferPlan, EventChoice, Place, Plan, Stop, Tasks};
pub use run::{Accounts, Observer, Outcome, Status, record};
pub use stop::{Rate, Reason};

/// Tells the user of something that does not end the run.
pub type Warn = fn(&str);
