//! Cycles to nanoseconds, with babeltrace's rounding.

use tracemill_ctf::metadata::ClockClass;

pub(super) const BILLION: u64 = 1_000_000_000;
/// The time of a clock's origin. Earlier times then keep their order too.
pub(super) const ORIGIN: u64 = 1 << 63;

/// The time that is so many nanoseconds from the origin, or the nearest that there is.
pub(super) fn time_at(nanoseconds: i128) -> u64 {
    u64::try_from((nanoseconds + i128::from(ORIGIN)).max(0)).unwrap_or(u64::MAX)
}

pub(super) fn from_origin(time: u64) -> i64 {
    (time ^ ORIGIN).cast_signed()
}

#[derive(Clone, Copy)]
pub(super) struct Clock {
    frequency: u64,
    /// The time of cycle 0.
    zero: u64,
}

impl Clock {
    /// `shift` is in nanoseconds. Its part of a second is cut to whole cycles.
    pub fn new(class: &ClockClass, shift: i128) -> Self {
        let (frequency, billion) = (class.frequency.max(1), i128::from(BILLION));
        let part = u64::try_from(shift.rem_euclid(billion)).unwrap_or_default();
        let cycles = i128::from(class.offset_cycles) + i128::from(scale(part, frequency, BILLION));
        let seconds = i128::from(class.offset_seconds)
            + shift.div_euclid(billion)
            + cycles / i128::from(frequency);
        let cycles = u64::try_from(cycles % i128::from(frequency)).unwrap_or_default();
        let zero = time_at(seconds * billion + i128::from(scale(cycles, BILLION, frequency)));
        Self { frequency, zero }
    }

    #[inline]
    pub fn time(self, cycles: u64) -> u64 {
        self.zero.saturating_add(scale(cycles, BILLION, self.frequency))
    }

    /// The time of the last whole cycle up to `time`.
    pub fn round_down(self, time: u64) -> u64 {
        self.cycles_at(time).map_or(time, |cycles| self.time(cycles))
    }

    pub fn cycles_at(self, time: u64) -> Option<u64> {
        let elapsed = u128::from(time.saturating_sub(self.zero));
        (elapsed * u128::from(self.frequency) / u128::from(BILLION)).try_into().ok()
    }
}

#[inline]
#[expect(clippy::cast_possible_truncation, reason = "babeltrace drops the fraction too")]
fn scale(value: u64, times: u64, over: u64) -> u64 {
    if times == over { value } else { (value as f64 * times as f64 / over as f64) as u64 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clock(frequency: u64, offset_seconds: i64, offset_cycles: u64, shift: i128) -> Clock {
        let class = ClockClass { frequency, offset_seconds, offset_cycles, ..Default::default() };
        Clock::new(&class, shift)
    }

    #[test]
    fn only_a_gigahertz_clock_is_exact() {
        let cycles = (1 << 60) + 1;
        assert_eq!(from_origin(clock(BILLION, 0, 0, 0).time(cycles)), (1 << 60) + 1);
        assert_eq!(from_origin(clock(2 * BILLION, 0, 0, 0).time(cycles + 2)), 1 << 59);
    }

    #[test]
    fn a_shift_is_cut_to_whole_cycles() {
        assert_eq!(from_origin(clock(1000, 5, 999, 2_900_000).time(1)), 6_002_000_000);
        assert_eq!(from_origin(clock(1000, 0, 0, -1).time(0)), -1_000_000);
        assert_eq!(clock(1000, 0, 0, 0).round_down(time_at(1_999_999)), time_at(1_000_000));
    }

    #[test]
    fn times_out_of_range_keep_their_order() {
        assert_eq!(clock(1, i64::MIN, 0, 0).time(0), 0);
        assert_eq!(clock(1, 0, 0, 0).time(u64::MAX), u64::MAX);
    }
}
