//! `--time`: ranges in seconds, or as parts of the recording.

use std::ops::RangeInclusive;

pub(super) type Ranges = Vec<RangeInclusive<u64>>;

/// `span` has the times of the first sample and the last, if the recording says them.
pub(super) fn parse(
    text: &str,
    span: Option<[u64; 2]>,
    is_relative: bool,
) -> Result<Ranges, String> {
    let span = || {
        span.filter(|[first, last]| first <= last && *last != 0).ok_or_else(|| {
            format!(
                "--time {text}: the recording does not say when its samples begin and end; record \
                with --timestamp-boundary, or give seconds without --reltime"
            )
        })
    };
    let ranges = if text.contains('%') {
        let span = span()?;
        text.split(',').map(|part| share(part, span)).collect()
    } else {
        let origin = if is_relative { span()?[0] } else { 0 };
        let ranges: Option<Ranges> =
            text.split_whitespace().map(|it| between(it, origin)).collect();
        ranges.filter(|all| !all.is_empty() && all.is_sorted_by(|a, b| a.end() < b.start()))
    };
    ranges.ok_or_else(|| {
        format!(
            "--time {text}: give rising ranges of seconds, as in '1.5,2 7,', or parts, as in 10%/2 \
            or 0%-10%,30%-40%"
        )
    })
}

fn between(text: &str, origin: u64) -> Option<RangeInclusive<u64>> {
    let (start, end) = text.split_once(',')?;
    let end = Some(nanoseconds(end)?).filter(|end| *end != 0).unwrap_or(u64::MAX);
    Some(nanoseconds(start)?.saturating_add(origin)..=end.saturating_add(origin))
        .filter(|range| !range.is_empty())
}

fn nanoseconds(text: &str) -> Option<u64> {
    let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
    format!("0{seconds}{fraction:0<9}").parse().ok().filter(|_| fraction.len() <= 9)
}

fn share(text: &str, [first, last]: [u64; 2]) -> Option<RangeInclusive<u64>> {
    let fraction = |text: &str| Some(text.strip_suffix('%')?.parse::<f64>().ok()? / 100.0);
    let (from, to) = match text.split_once('-') {
        Some((from, to)) => (fraction(from)?, fraction(to)?),
        None => {
            let (size, number) = text.split_once('/').unwrap_or((text, "1"));
            let size = fraction(size).filter(|size| *size > 0.0)?;
            let number = f64::from(number.parse::<u32>().ok()?);
            (size * (number - 1.0), size * number)
        }
    };
    #[expect(clippy::cast_possible_truncation, reason = "it is a part of a span that fits")]
    let time = |fraction: f64| {
        let offset = (fraction * (last - first) as f64).round() as u64;
        (0.0..=1.0).contains(&fraction).then(|| first.saturating_add(offset))
    };
    let (start, end) = (time(from)?, time(to)?);
    // So that a sample on a border belongs to one part only.
    Some(start..=end - u64::from(end > start && end != last))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPAN: Option<[u64; 2]> = Some([1000, 2000]);

    #[test]
    fn seconds_may_leave_an_end_open() {
        assert_eq!(
            parse(",1.5 2,", None, false),
            Ok(vec![0..=1_500_000_000, 2_000_000_000..=u64::MAX])
        );
        assert_eq!(parse("0.0000001,", SPAN, true), Ok(vec![1100..=u64::MAX]));
    }

    #[test]
    fn parts_do_not_overlap() {
        assert_eq!(parse("10%/2,10%/10", SPAN, false), Ok(vec![1100..=1199, 1900..=2000]));
        assert_eq!(parse("0%-25%,50%", SPAN, false), Ok(vec![1000..=1249, 1000..=1499]));
    }

    #[test]
    fn refuses_what_is_no_range() {
        for text in ["", "1", "2,1", "1,3 2,4", "1.0000000001,", "x,", "10%/0", "10%/11", "5%-101%"]
        {
            assert!(parse(text, SPAN, false).is_err(), "{text}");
        }
        assert!(parse("10%", None, false).unwrap_err().contains("--timestamp-boundary"));
    }
}
