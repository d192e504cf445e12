//! `-w`: the time from each task's wake-up to the switch to it.

use rustc_hash::FxHashMap;
use tracemill_model::Text;

/// Priorities up to this are real-time ones.
const LOWEST_REAL_TIME: u64 = 99;

#[derive(Default)]
pub(super) struct Wakeups {
    woken_at: FxHashMap<u64, u64>,
    all: Option<Latencies>,
    real_time: Option<Latencies>,
}

#[derive(Clone, Copy)]
struct Latencies {
    total: u128,
    count: u128,
    /// Each with the time at which it ended.
    longest: (u64, u64),
    shortest: (u64, u64),
}

impl Wakeups {
    pub fn wake(&mut self, pid: u64, time: u64) {
        self.woken_at.insert(pid, time);
    }

    /// Returns the latency, if the task's wake-up was seen.
    pub fn switch_to(&mut self, pid: u64, priority: u64, time: u64) -> Option<u64> {
        let latency = time.checked_sub(self.woken_at.remove(&pid)?)?;
        let sample = (latency, time);
        for latencies in
            [Some(&mut self.all), (priority <= LOWEST_REAL_TIME).then_some(&mut self.real_time)]
                .into_iter()
                .flatten()
        {
            let so_far = latencies.get_or_insert(Latencies {
                total: 0,
                count: 0,
                longest: sample,
                shortest: sample,
            });
            so_far.total += u128::from(latency);
            so_far.count += 1;
            if latency > so_far.longest.0 {
                so_far.longest = sample;
            }
            so_far.shortest = so_far.shortest.min(sample);
        }
        Some(latency)
    }

    pub fn write_summary(&self, out: &mut Text) {
        for (title, latencies) in [("", self.all), ("RT task timings:\n", self.real_time)] {
            let Some(Latencies { total, count, longest, shortest }) = latencies else { continue };
            write!(out, "{title}\nAverage wakeup latency: ");
            write_latency(u64::try_from(total / count).unwrap_or(u64::MAX), out);
            for (name, (latency, time)) in [("Maximum", longest), ("Minimum", shortest)] {
                write!(out, "\n{name} Latency: ");
                write_latency(latency, out);
                let microseconds = time.saturating_add(500) / 1000;
                write!(
                    out,
                    " at timestamp: {}.{:06}",
                    microseconds / 1_000_000,
                    microseconds % 1_000_000
                );
            }
            out.extend(b"\n\n");
        }
    }
}

pub(super) fn write_latency(nanoseconds: u64, out: &mut Text) {
    out.decimal(nanoseconds / 1000);
    out.push(b'.');
    out.decimal_padded(nanoseconds % 1000, 3);
    out.extend(b" usecs");
}
