//! A point in a trace as people write it: `12.5`, `+200ms`, `-1s`.

use std::str::FromStr;

use tracemill_model::TimeUnit;

use crate::Timeline;

const UNITS: [(&str, u128); 7] = [
    ("ns", 1),
    ("us", 1000),
    ("µs", 1000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
];
const SECOND: u128 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    anchor: Anchor,
    nanoseconds: Option<u64>,
    /// What it means on a clock that does not tell time: a whole number with no unit.
    ticks: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Anchor {
    Zero,
    AfterStart,
    BeforeEnd,
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (anchor, text) = match text.split_at_checked(1) {
            Some(("+", rest)) => (Anchor::AfterStart, rest),
            Some(("-", rest)) => (Anchor::BeforeEnd, rest),
            _ => (Anchor::Zero, text),
        };
        let (number, unit) = UNITS
            .iter()
            .find_map(|(name, unit)| Some((text.strip_suffix(name)?.trim_end(), *unit)))
            .unwrap_or((text, SECOND));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let nanoseconds = || {
            let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
            let divisor = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
            u64::try_from(digits.checked_mul(unit)? / divisor).ok()
        };
        match (nanoseconds(), text.parse().ok()) {
            (None, None) => Err("write seconds as they are printed (12.345678), or add a unit (ns, us, ms, s, m, h); \
                with + it counts from the first event, and with - back from the last"
                .to_owned()),
            (nanoseconds, ticks) => Ok(Self { anchor, nanoseconds, ticks }),
        }
    }
}

/// How far to move a trace: `1.5s`, `-200us`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offset(Moment);

impl FromStr for Offset {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse()
            .map(Self)
            .map_err(|_| "write seconds (-1.5), or add a unit (ns, us, ms, s, m, h)")
    }
}

impl Offset {
    pub(crate) fn amount(self, unit: TimeUnit) -> Result<i128, &'static str> {
        let amount = i128::from(self.0.amount(unit)?);
        Ok(if self.0.anchor == Anchor::BeforeEnd { -amount } else { amount })
    }
}

/// The unit of all streams' times.
pub(crate) fn common_unit(timeline: &Timeline) -> Result<TimeUnit, &'static str> {
    let has = |unit| timeline.streams().any(|stream| stream.clock.unit == unit);
    match [TimeUnit::Untimed, TimeUnit::Ticks, TimeUnit::Nanoseconds].map(has) {
        [true, ..] => Err(
            "this trace has events with no time, so no range fits all; `tracemill info` lists the streams' clocks",
        ),
        [_, true, true] => Err(
            "some of this trace's clocks tell time and others count ticks, so no range fits all; `tracemill info` lists them",
        ),
        [_, true, false] => Ok(TimeUnit::Ticks),
        _ => Ok(TimeUnit::Nanoseconds),
    }
}

impl Moment {
    /// A time as events have it, for a clock of either kind.
    pub fn exactly(nanoseconds: Option<u64>, ticks: Option<u64>) -> Self {
        Self { anchor: Anchor::Zero, nanoseconds, ticks }
    }

    fn amount(self, unit: TimeUnit) -> Result<u64, &'static str> {
        if unit == TimeUnit::Nanoseconds {
            self.nanoseconds
                .ok_or("this trace's clock tells time; if these are nanoseconds, add ns")
        } else {
            self.ticks.ok_or(
                "this trace's clock counts ticks, not time; give a whole number with no unit",
            )
        }
    }

    pub(crate) fn resolve(self, timeline: &Timeline) -> Result<u64, &'static str> {
        let streams = 0..timeline.streams().len();
        let amount = self.amount(common_unit(timeline)?)?;
        Ok(match self.anchor {
            Anchor::Zero => amount,
            Anchor::AfterStart => streams
                .filter_map(|stream| timeline.first_time(stream))
                .min()
                .unwrap_or(0)
                .saturating_add(amount),
            Anchor::BeforeEnd => streams
                .filter_map(|stream| timeline.last_time(stream))
                .max()
                .unwrap_or(0)
                .saturating_sub(amount),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_exact_to_the_nanosecond() {
        let nanoseconds =
            |text: &str| text.parse::<Moment>().ok().and_then(|moment| moment.nanoseconds);
        assert_eq!(nanoseconds("1798000000.123456789"), Some(1_798_000_000_123_456_789));
        assert_eq!(nanoseconds("+1.5ms"), Some(1_500_000));
        assert_eq!(nanoseconds("-.25 h"), Some(900_000_000_000));
        assert_eq!(nanoseconds("7ns"), Some(7));
        for bad in ["", "s", "1..2", "1e3", "1x", "99999999999999999999"] {
            assert_eq!(nanoseconds(bad), None, "{bad}");
        }
    }
}
