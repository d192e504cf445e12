//! Which events to read.

use tracemill_engine::{CpuList, Moment, Selection};

use crate::Time;

/// Selects events as the flags of `tracemill print` do. An event must meet each kind of condition;
/// of several events, CPUs, tids or names, any one will do.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Query(pub(crate) Selection);

impl Query {
    /// Selects every event.
    pub fn new() -> Self {
        Self::default()
    }

    /// A glob for `system:name`, or for either part.
    pub fn event(mut self, glob: &str) -> Self {
        self.0.events.push(glob.to_owned());
        self
    }

    /// The events of one CPU.
    pub fn cpu(mut self, cpu: u32) -> Self {
        self.0.cpus.get_or_insert_with(CpuList::default).0.push(cpu..=cpu);
        self
    }

    /// The events of one thread.
    pub fn tid(mut self, tid: i32) -> Self {
        self.0.tids.push(tid);
        self
    }

    /// A glob for the name that the running task has at the event.
    pub fn comm(mut self, glob: &str) -> Self {
        self.0.comms.push(glob.to_owned());
        self
    }

    /// The events at this time and later.
    pub fn since(mut self, time: Time) -> Self {
        self.0.from = Some(moment(time));
        self
    }

    /// The events up to and at this time.
    pub fn until(mut self, time: Time) -> Self {
        self.0.to = Some(moment(time));
        self
    }

    /// A condition in the syntax of the kernel's event filters. All conditions must hold.
    pub fn condition(mut self, condition: &str) -> Self {
        self.0.conditions.push(condition.to_owned());
        self
    }

    /// Only the time in which every stream's record is whole at both ends.
    pub fn intersect(mut self) -> Self {
        self.0.intersects = true;
        self
    }
}

fn moment(time: Time) -> Moment {
    match time {
        Time::Nanoseconds(nanoseconds) => Moment::exactly(Some(nanoseconds), None),
        Time::Ticks(ticks) => Moment::exactly(None, Some(ticks)),
    }
}
