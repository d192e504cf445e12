//! Nanoseconds and ticks, which are never taken for each other.

use tracemill_model::TimeUnit;

/// A reading of the trace's clock, or the distance between two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Time {
    /// Of a clock that tells time.
    Nanoseconds(u64),
    /// Of a counter whose rate the trace does not state.
    Ticks(u64),
}

impl Time {
    /// `None` for ticks.
    pub fn nanoseconds(self) -> Option<u64> {
        match self {
            Self::Nanoseconds(nanoseconds) => Some(nanoseconds),
            Self::Ticks(_) => None,
        }
    }
}

pub(crate) fn time(reading: u64, unit: TimeUnit) -> Option<Time> {
    match unit {
        TimeUnit::Nanoseconds => Some(Time::Nanoseconds(reading)),
        TimeUnit::Ticks => Some(Time::Ticks(reading)),
        TimeUnit::Untimed => None,
    }
}
