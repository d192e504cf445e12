//! Columns of times. Ticks get one of their own, so that they are never taken for nanoseconds.

use arrow_array::ArrayRef;
use arrow_array::types::UInt64Type;
use arrow_schema::{DataType, Field as Column};
use tracemill_engine::Timeline;
use tracemill_model::TimeUnit;

use crate::cells::{numbers, signed};

#[derive(Clone, Copy)]
pub struct Times {
    has_ticks: bool,
}

impl Times {
    pub fn of(timeline: &Timeline) -> Self {
        Self { has_ticks: timeline.streams().any(|stream| stream.clock.unit == TimeUnit::Ticks) }
    }

    pub fn describe(self, name: &str) -> impl Iterator<Item = Column> + use<> {
        let ticks = if name == "time" { "ticks".to_owned() } else { format!("{name}_ticks") };
        let ticks = self.has_ticks.then(|| Column::new(ticks, DataType::UInt64, true));
        [Column::new(name, DataType::Int64, true)].into_iter().chain(ticks)
    }

    pub fn arrays(
        self,
        times: impl ExactSizeIterator<Item = (Option<u64>, TimeUnit)> + Clone,
    ) -> impl Iterator<Item = ArrayRef> {
        let only = |wanted| times.clone().map(move |(time, unit)| time.filter(|_| unit == wanted));
        let ticks = self.has_ticks.then(|| numbers::<UInt64Type>(only(TimeUnit::Ticks)));
        [signed(only(TimeUnit::Nanoseconds))].into_iter().chain(ticks)
    }
}
