//! Times and gaps, for people.

use tracemill_model::{Gap, GapCause, Text, TimeUnit};

const SECOND: u64 = 1_000_000_000;

/// Seconds to the nanosecond, or ticks, in at least `width <= 32` columns.
#[inline(always)]
pub(crate) fn write_time(time: u64, unit: TimeUnit, width: usize, out: &mut Text) {
    let mut room = out.room();
    match unit {
        TimeUnit::Nanoseconds => {
            room.decimal_right(time / SECOND, width.saturating_sub(10));
            room.push(b'.');
            room.nine_digits(time % SECOND);
        }
        TimeUnit::Ticks => room.decimal_right(time, width),
        TimeUnit::Untimed => {
            room.spaces(width.saturating_sub(1));
            room.push(b'-');
        }
    }
}

pub(crate) fn time(time: u64, unit: TimeUnit) -> String {
    let mut text = Text::default();
    write_time(time, unit, 0, &mut text);
    String::from_utf8_lossy(text.as_bytes()).into_owned()
}

pub fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// What is missing, when, and why.
pub(crate) fn gap(gap: &Gap, unit: TimeUnit) -> String {
    let events = match (gap.count, gap.packets) {
        (Some(events), _) => count(events, "event"),
        (None, Some(packets)) => format!("{} of events", count(packets, "packet")),
        (None, None) => "an unknown number of events".to_owned(),
    };
    let when = match (gap.begin, gap.end) {
        (Some(begin), Some(end)) => {
            format!("between {} and {}", time(begin, unit), time(end, unit))
        }
        (Some(begin), None) => format!("after {}", time(begin, unit)),
        (None, Some(end)) => format!("before {}", time(end, unit)),
        (None, None) => "at unknown times".to_owned(),
    };
    let why = match gap.cause {
        GapCause::Dropped => "the buffer was full",
        GapCause::Overwritten if gap.packets.is_some() => {
            "the buffer wrapped around, or a file is not here"
        }
        GapCause::Overwritten => "the buffer wrapped around",
        GapCause::Throttled => "the kernel throttled the sampling",
        GapCause::CutOff => "the recording is cut off",
        GapCause::Damaged => "the file is damaged",
        GapCause::Expired => "the recorder's rolling window moved on",
        GapCause::LeftOut => {
            let when = if gap.begin.or(gap.end).is_some() { &when } else { "of this CPU" };
            return format!("all events {when} were left out: the trace is an excerpt");
        }
    };
    format!("{events} lost {when}: {why}")
}
