//! Records perf events, on 64-bit Linux. Elsewhere it only refuses to, so that the rest builds.

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod linux;
mod plan;

pub use plan::{CallGraph, Clock, Event, Modifiers, Output, Plan, Rate, Source, Summary, Tasks};
pub use tracemill_record::Error;

/// Tells the user of something that does not stop the recording.
type Warn<'a> = &'a (dyn Fn(&str) + Sync);

cfg_select! {
    all(target_os = "linux", target_pointer_width = "64") => {
        pub use linux::record;
    }
    _ => {
        pub fn record(_: &Plan, _: Output<'_>, _: Warn<'_>) -> Result<Summary, Error> {
            Err(Error::new("tracemill records perf events only on 64-bit Linux"))
        }
    }
}
