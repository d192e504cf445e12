//! What `tracemill.bt2` and `tracemill.babeltrace` stand on.
//!
//! Only what is made for each event is native. For all else a *host* is called, which is an object
//! of the package, and decides what the classes and the fields look like.

mod collection;
mod dress;
mod event;
mod messages;

pub use collection::Collection;
pub use event::{ClockSnapshot, Event, EventMessage};
pub use messages::Messages;
