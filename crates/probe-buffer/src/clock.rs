//! One thread's reading of the monotonic clock.
//!
//! To read the kernel's is three quarters of an event's cost. So within a burst of events it is read
//! only every [`REACH`] ticks of the processor's counter, and the times between follow that counter.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, compiler_fence};

use crate::ring::Word;
use crate::system;

/// About 20 µs.
const REACH: u64 = 1 << 16;
/// In nanoseconds. No time is further ahead of the kernel's, as a tick takes less than 256 ns.
pub(crate) const LONGEST_LEAD: u64 = REACH << 8;
/// In nanoseconds. Events that are further apart are no burst.
const BURST_PAUSE: u64 = 2000;
/// In ticks. A reading that takes longer was interrupted.
const LONGEST_READING: u64 = 500;
/// The counter's rate is measured over at least so many nanoseconds.
const BASELINE: u64 = 1_000_000;

#[derive(Default)]
pub(crate) struct Clock {
    /// The counter at the last reading, or 0 if it is not to be followed; and the time then.
    anchor: [AtomicU64; 2],
    /// Nanoseconds for each 2³² ticks.
    rate: AtomicU64,
    /// Whether that agrees with the rate before. It does not across a suspend.
    is_steady: AtomicU64,
    /// The anchor from which the next rate is measured.
    base: [AtomicU64; 2],
    /// Tells a signal handler to leave those alone.
    is_changing: AtomicU64,
    last: AtomicU64,
}

impl Clock {
    /// Never less than the time before.
    #[inline(always)]
    pub fn now(&self) -> u64 {
        let last = self.last.get();
        let time = self.by_counter().unwrap_or_else(|| self.by_kernel()).max(last);
        // It fails if a signal handler has put a later time there.
        self.last.replace(last, time);
        time
    }

    #[inline(always)]
    fn by_counter(&self) -> Option<u64> {
        let start = Some(self.anchor[0].get()).filter(|start| *start != 0)?;
        compiler_fence(SeqCst);
        let (time, rate) = (self.anchor[1].get(), self.rate.get());
        let ticks = system::ticks().wrapping_sub(start);
        compiler_fence(SeqCst);
        (ticks < REACH && self.anchor[0].get() == start).then(|| time + ((ticks * rate) >> 32))
    }

    #[inline(never)]
    fn by_kernel(&self) -> u64 {
        let time = system::now();
        if self.is_changing.get() == 0 {
            self.is_changing.set(1);
            compiler_fence(SeqCst);
            self.anchor[0].set(0);
            if time.saturating_sub(self.last.get()) < BURST_PAUSE && system::has_steady_ticks() {
                self.set_anchor();
            }
            compiler_fence(SeqCst);
            self.is_changing.set(0);
        }
        time
    }

    fn set_anchor(&self) {
        let (before, time, ticks) = (system::ticks(), system::now(), system::ticks());
        if ticks.wrapping_sub(before) > LONGEST_READING {
            return;
        }
        let elapsed = time.saturating_sub(self.base[1].get());
        if elapsed >= BASELINE {
            let counted = u128::from(ticks.wrapping_sub(self.base[0].get()).max(1));
            // No counter is so slow that a tick takes 256 ns.
            let rate = u64::try_from((u128::from(elapsed) << 32) / counted).unwrap_or(0);
            let is_steady = rate.abs_diff(self.rate.get()) < rate / 1000 && rate < 1 << 40;
            self.is_steady.set(is_steady.into());
            self.rate.set(rate);
            self.base[0].set(ticks);
            self.base[1].set(time);
        }
        self.anchor[1].set(time);
        compiler_fence(SeqCst);
        self.anchor[0].set(ticks * self.is_steady.get());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_lies_between_the_kernels_readings_around_it() {
        system::examine_ticks();
        let (clock, start, mut last) = (Clock::default(), system::now(), 0);
        while last < start + 20 * BASELINE {
            let (before, time, after) = (system::now(), clock.now(), system::now());
            // A clock that is being slewed may change its rate by a tenth.
            assert!((before - 5000..after + 5000).contains(&time) && time >= last);
            last = time;
        }
    }
}
