//! Times as text: the time of day, or seconds.

use std::env;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tracemill_model::Text;

use super::clock::{BILLION, ORIGIN, from_origin};

/// As the C library finds it: a `TZ` such as `CET-1CEST` gets the rules of the United States, and
/// one that makes no sense is UTC.
pub(super) fn local_zone() -> TimeZone {
    let with_rules = || TimeZone::posix(&(env::var("TZ").ok()? + ",M3.2.0,M11.1.0")).ok();
    TimeZone::try_system().ok().or_else(with_rules).unwrap_or(TimeZone::UTC)
}

pub(super) struct WallClock {
    pub zone: TimeZone,
    pub shows_seconds: bool,
    pub shows_date: bool,
}

impl WallClock {
    pub fn write(&self, time: u64, out: &mut Text) {
        let nanoseconds = self.write_second(time, out);
        out.room().nine_digits(nanoseconds);
    }

    /// Writes up to the decimal point, and returns what belongs after it.
    pub fn write_second(&self, time: u64, out: &mut Text) -> u64 {
        let distance = from_origin(time).unsigned_abs();
        let second = distance / BILLION;
        let timestamp = Timestamp::from_second(second.cast_signed()).ok();
        match timestamp.filter(|_| !self.shows_seconds && time >= ORIGIN) {
            Some(timestamp) => self.write_civil(timestamp, out),
            None => {
                out.put_prefix(b"-", usize::from(time < ORIGIN));
                out.decimal(second);
                out.push(b'.');
            }
        }
        distance % BILLION
    }

    fn write_civil(&self, timestamp: Timestamp, out: &mut Text) {
        let civil = self.zone.to_datetime(timestamp);
        let parts = [
            (civil.year(), b'-'),
            (civil.month().into(), b'-'),
            (civil.day().into(), b' '),
            (civil.hour().into(), b':'),
            (civil.minute().into(), b':'),
            (civil.second().into(), b'.'),
        ];
        for (number, after) in &parts[if self.shows_date { 0 } else { 3 }..] {
            out.decimal_padded(number.unsigned_abs().into(), 2);
            out.push(*after);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::clock::time_at;
    use super::*;

    fn written(nanoseconds: i128, shows_seconds: bool, shows_date: bool) -> String {
        let zone = TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap();
        let mut text = Text::default();
        WallClock { zone, shows_seconds, shows_date }.write(time_at(nanoseconds), &mut text);
        String::from_utf8(text.as_bytes().to_vec()).unwrap()
    }

    #[test]
    fn writes_local_time_on_both_sides_of_a_change() {
        let change = 1_710_054_000_000_000_000;
        assert_eq!(written(change - 1, false, false), "01:59:59.999999999");
        assert_eq!(written(change, false, true), "2024-03-10 03:00:00.000000000");
        assert_eq!(written(change + 5, true, true), "1710054000.000000005");
    }

    #[test]
    fn times_before_the_origin_are_seconds() {
        assert_eq!(written(-1, false, true), "-0.000000001");
        assert_eq!(written(-2_500_000_000, true, false), "-2.500000000");
    }
}
