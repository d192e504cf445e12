//! The times that `--begin`, `--end` and `--timerange` take.

use std::str::FromStr;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use regex::Regex;

use super::clock::BILLION;

const FORMS: &str =
    "write [-]SECONDS[.NANO], HH:MM[:SS[.NANO]], YYYY-MM-DD, or a date, a space and a time";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bound {
    /// Nanoseconds from the clock's origin.
    FromOrigin(i128),
    /// With no date, it is on the day on which the traces begin.
    Civil { date: Option<Date>, seconds: i64, nanoseconds: i64 },
}

impl FromStr for Bound {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        from_origin(text).or_else(|| civil(text)).ok_or(FORMS)
    }
}

impl Bound {
    /// Parses `BEGIN,END`, with or without square brackets.
    pub fn pair(text: &str) -> Result<[Self; 2], &'static str> {
        let text = text.strip_prefix('[').unwrap_or(text);
        let (begin, end) = (text.strip_suffix(']').unwrap_or(text).split_once(','))
            .ok_or("write BEGIN,END or [BEGIN,END]")?;
        Ok([begin.parse()?, end.parse()?])
    }

    /// Nanoseconds from the origin, which `first` is given in too. `None` beyond the calendar.
    pub fn resolve(self, zone: &TimeZone, first: impl FnOnce() -> i64) -> Option<i128> {
        let (date, seconds, nanoseconds) = match self {
            Self::FromOrigin(nanoseconds) => return Some(nanoseconds),
            Self::Civil { date, seconds, nanoseconds } => (date, seconds, nanoseconds),
        };
        let date = match date {
            Some(date) => date,
            None => zone.to_datetime(Timestamp::from_nanosecond(first().into()).ok()?).date(),
        };
        let time = date.at(0, 0, 0, 0).checked_add(Span::new().try_seconds(seconds).ok()?).ok()?;
        Some(zone.to_timestamp(time).ok()?.as_nanosecond() + i128::from(nanoseconds))
    }
}

/// The text of each group, which is empty if the group took no part.
fn groups<'a, const N: usize>(pattern: &str, text: &'a str) -> Option<[&'a str; N]> {
    let found = Regex::new(pattern).ok()?.captures(text)?;
    Some(std::array::from_fn(|index| found.get(index + 1).map_or("", |group| group.as_str())))
}

fn nanoseconds(fraction: &str) -> Option<i64> {
    format!("{fraction:0<9}").parse().ok()
}

fn from_origin(text: &str) -> Option<Bound> {
    let [sign, seconds, fraction] = groups(r"^(-?)([0-9]+)(?:\.([0-9]{1,9}))?$", text)?;
    let size = i128::from(seconds.parse::<u64>().ok()?) * i128::from(BILLION)
        + i128::from(nanoseconds(fraction)?);
    Some(Bound::FromOrigin(if sign.is_empty() { size } else { -size }))
}

fn civil(text: &str) -> Option<Bound> {
    let (date, time) = match text.split_once(' ') {
        Some((day, time)) => (Some(date(day)?), time),
        None => date(text).map_or((None, text), |date| (Some(date), "00:00")),
    };
    let [hours, minutes, seconds, fraction] =
        groups(r"^([0-9]{2}):([0-9]{2})(?::([0-9]{2})(?:\.([0-9]{1,9}))?)?$", time)?;
    let seconds = [hours, minutes, seconds]
        .iter()
        .fold(0, |sum, part| sum * 60 + part.parse::<i64>().unwrap_or(0));
    Some(Bound::Civil { date, seconds, nanoseconds: nanoseconds(fraction)? })
}

/// As in C, a part that is too large carries into the next.
fn date(text: &str) -> Option<Date> {
    let [year, month, day] =
        groups("^([0-9]{4})-([0-9]{2})-([0-9]{2})$", text)?.map(|part| part.parse::<i16>().ok());
    let in_month = Date::new(year?, 1, 1).ok()?.checked_add(Span::new().months(month? - 1)).ok()?;
    in_month.checked_add(Span::new().days(day? - 1)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2024-03-10 03:00 UTC, which in New York is the evening before clocks go forward.
    const FIRST: i64 = 1_710_039_600_000_000_000;

    fn resolve(text: &str, zone: &str) -> i128 {
        let zone = TimeZone::posix(zone).unwrap();
        text.parse::<Bound>().unwrap().resolve(&zone, || FIRST).unwrap()
    }

    #[test]
    fn reads_every_spelling() {
        for (text, expected) in [
            ("12", 12_000_000_000),
            ("-0.25", -250_000_000),
            ("1.000000001", 1_000_000_001),
            ("1970-01-02", 86_400_000_000_000),
            ("1970-01-01 01:02", 3_720_000_000_000),
            ("1970-01-01 00:00:03.04", 3_040_000_000),
            ("1969-13-00 24:00", 0),
            ("03:00:01.5", i128::from(FIRST) + 1_500_000_000),
        ] {
            assert_eq!(resolve(text, "UTC0"), expected, "{text}");
        }
    }

    #[test]
    fn local_times_follow_daylight_saving() {
        let seconds = |text| resolve(text, "EST5EDT,M3.2.0,M11.1.0") / 1_000_000_000;
        assert_eq!(seconds("22:00"), 1_710_039_600);
        assert_eq!(seconds("2024-03-10 01:00"), 1_710_050_400);
        assert_eq!(seconds("2024-03-10 03:00"), 1_710_054_000);
    }

    #[test]
    fn refuses_other_spellings() {
        for text in ["", "1.", "+1", "1.0123456789", "1:00", "2024-1-1", "2024-01-01T00:00", "1 2"]
        {
            assert!(text.parse::<Bound>().is_err(), "{text}");
        }
        let pair = Ok([Bound::FromOrigin(-1_000_000_000), Bound::FromOrigin(2_000_000_000)]);
        assert_eq!((Bound::pair("[-1,2]"), Bound::pair("-1,2")), (pair, pair));
        assert!(Bound::pair("1").is_err());
    }
}
