//! How much a sample counts: in CPU time, and in the time that the user waited.

use std::ops::AddAssign;

use tracemill_perf::record::{self, misc};
use tracemill_perf::{PerfData, feature};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Weight {
    pub period: u64,
    /// The period, shared among the tasks that were running at the time.
    pub latency: u64,
}

impl AddAssign for Weight {
    fn add_assign(&mut self, more: Self) {
        self.period = self.period.wrapping_add(more.period);
        self.latency = self.latency.wrapping_add(more.latency);
    }
}

/// How many of the recorded tasks are running, as their switches tell.
pub(super) struct Parallelism {
    running: i64,
    /// 1 if the recording has no switches.
    most: u64,
    samples: u64,
    samples_alone: u64,
}

impl Parallelism {
    pub fn new(trace: &PerfData) -> Self {
        const CONTEXT_SWITCH: u64 = 1 << 26;
        let description = trace.description();
        let has_switches =
            !description.header.is_pipe && description.attrs.iter().any(|it| it.is(CONTEXT_SWITCH));
        let cpus = description.feature(feature::NRCPUS).and_then(|mut section| section.u32());
        let most = if has_switches { cpus.unwrap_or(u32::MAX).max(1).into() } else { 1 };
        // The first task is never switched in.
        Self { running: 1, most, samples: 0, samples_alone: 0 }
    }

    pub fn follow(&mut self, kind: u32, misc: u16) {
        self.running += match kind {
            record::SWITCH | record::SWITCH_CPU_WIDE if misc & misc::SWITCH_OUT == 0 => 1,
            record::SWITCH | record::SWITCH_CPU_WIDE | record::EXIT => -1,
            _ => 0,
        };
    }

    pub fn weigh(&mut self, period: u64) -> Weight {
        let running = u64::try_from(self.running).unwrap_or(0).clamp(1, self.most);
        self.samples += 1;
        self.samples_alone += u64::from(running == 1);
        Weight { period, latency: period.wrapping_mul(1000) / running }
    }

    /// Whether more than one sample in a hundred was taken while other tasks ran.
    pub fn matters(&self) -> bool {
        self.samples_alone * 100 < self.samples * 99
    }
}
