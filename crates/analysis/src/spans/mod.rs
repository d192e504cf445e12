//! Pairs begins with ends, and gives each that has no partner a reason.
//!
//! A [`Plan`] says what each type of event means. A [`Pairing`] follows it through a timeline's
//! items, and gives each [`Span`] to a sink. [`visit`] does that for a whole timeline, and
//! [`Summary`] and [`Queueing`] do it in the pipeline.
//!
//! Spans of one family, from one buffer, form a *track*. Within it each task, CPU or key has a
//! *lane*, which is a stack of open spans. Every event first asks whether something may be missing
//! from its lane since the event before. If so, all that is open there is in doubt, and only proof
//! can still make it complete. So a complete span has had every stretch of its time vouched for.

mod block;
mod custom;
mod durations;
mod each;
mod kernel;
mod lane;
mod late;
mod ledger;
mod loss;
mod name;
mod nesting;
mod outer;
mod pairing;
mod plan;
mod queued;
mod scope;
mod span;
mod step;
mod summary;
mod syscall;
mod tally;
mod track;
mod wakeup;

pub use custom::Custom;
pub use durations::Durations;
pub use each::visit;
pub use late::LateGaps;
pub use loss::{Cause, Loss};
pub use outer::{Enclosing, Outer};
pub use pairing::Pairing;
pub use plan::{Plan, Request};
pub use queued::{Queued, Queueing};
pub use span::{Found, Kept, Kind, Mark, Sink, Span, Status};
pub use summary::{Row, RowName, Slowest, Summary, Unpaired};
