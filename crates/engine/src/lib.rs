//! Merges the streams of any format by time, selects events, and runs a job on them on all cores.
//!
//! A job has two parts. Its [`Sequencer`] sees every event in order, one thread at a time, and does
//! only what depends on that order. Its [`Renderer`] then gets batches, on any thread.

mod alignment;
mod calls;
mod census;
mod coverage;
mod cpu_list;
mod faults;
mod filter;
mod handover;
mod lending;
mod listing;
mod merge;
mod moment;
mod per_task;
mod pipeline;
mod queue;
mod selection;
mod shift;
mod suggest;
mod tasks;
mod timeline;

pub use alignment::{AlignmentError, NamedTrace, Placement, Tie};
pub use calls::Leaf;
pub use census::{Census, StreamCensus};
pub use coverage::{Bound, Common};
pub use cpu_list::CpuList;
pub use faults::Faults;
pub use handover::{Handover, Witness};
pub use listing::{Listed, Listing};
pub use merge::visit;
pub use moment::{Moment, Offset};
pub use per_task::PerTask;
pub use pipeline::{Renderer, Run, Sequencer};
pub use queue::{Batch, Item, LOOK_AHEAD, Queue, Ticket};
pub use selection::{Selection, SelectionError, Selector, Sieve, Sifted};
pub use suggest::did_you_mean;
pub use tasks::{RecordedNames, TaskName};
pub use timeline::{Event, PerType, Scope, Timeline};
