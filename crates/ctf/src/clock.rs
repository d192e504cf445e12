//! Counters that wrap, and cycles as time.

use tracemill_ctf_metadata::ClockClass;

const SECOND: u64 = 1_000_000_000;

/// Turns a clock's cycles into the time of a stub. It must keep their order.
pub type ToTime = Box<dyn Fn(u64) -> u64 + Send + Sync>;

/// The lowest bits of a number that only grows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counter {
    pub value: u64,
    /// From 1 to 64.
    pub bits: usize,
}

impl Counter {
    #[inline(always)]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// The whole number, given that it has wrapped at most once since it was `before`.
    #[inline(always)]
    pub fn after(self, before: u64) -> u64 {
        before.wrapping_add(self.value.wrapping_sub(before) & self.mask())
    }

    /// How much it has grown; `None` if it more likely went back.
    pub fn since(self, before: Self) -> Option<u64> {
        let step = self.value.wrapping_sub(before.value) & self.mask();
        (self.value >= before.value || step <= self.mask() / 2).then_some(step)
    }
}

/// Exact nanoseconds from the clock's origin, rounded down.
pub(crate) fn nanoseconds(clock: &ClockClass, cycles: u64) -> i128 {
    let cycles = i128::from(cycles) + i128::from(clock.offset_cycles);
    i128::from(clock.offset_seconds) * i128::from(SECOND)
        + cycles * i128::from(SECOND) / i128::from(clock.frequency.max(1))
}

/// The same, but kept within the range of a time.
pub(crate) fn exact(clock: &ClockClass) -> ToTime {
    let clock = clock.clone();
    match u64::try_from(nanoseconds(&clock, 0)) {
        Ok(zero) if clock.frequency == SECOND => {
            Box::new(move |cycles| zero.saturating_add(cycles))
        }
        _ => Box::new(move |cycles| {
            u64::try_from(nanoseconds(&clock, cycles).max(0)).unwrap_or(u64::MAX)
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_counter_wraps_once() {
        let short = |value| Counter { value, bits: 8 };
        assert_eq!(
            [0x34, 0x35, 0x33].map(|low| short(low).after(0x1234)),
            [0x1234, 0x1235, 0x1333]
        );
        assert_eq!(Counter { value: 5, bits: 64 }.after(9), 5);
        assert_eq!([250, 3, 200].map(|now| short(now).since(short(250))), [Some(0), Some(9), None]);
        assert_eq!(short(200).since(short(0)), Some(200));
    }

    #[test]
    fn loses_no_nanosecond_to_a_float() {
        let clock = ClockClass {
            frequency: 3_000_000_000,
            offset_seconds: -2,
            offset_cycles: 1,
            ..ClockClass::default()
        };
        assert_eq!(exact(&clock)((3 << 60) + 2), (1 << 60) + 1 - 2 * SECOND);
    }
}
