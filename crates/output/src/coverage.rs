//! What to tell people whose streams cover different times.

use tracemill_engine::{Bound, Common, Timeline};
use tracemill_model::TimeUnit;

use crate::words;

/// `None` if all that was shown, from the first time to the last, lies in the common time.
pub fn uneven_coverage(
    timeline: &Timeline,
    common: &Common,
    (first, last): (u64, u64),
) -> Option<String> {
    let part = |bound: Bound, verb, distance: u64, relation| {
        let stream = timeline.stream(bound.stream);
        let unit = if stream.clock.unit == TimeUnit::Ticks { "ticks" } else { "s" };
        let distance = words::time(distance, stream.clock.unit);
        format!("{} {verb} {distance} {unit} {relation} event shown", name(timeline, bound))
    };
    let late = common.begin.filter(|begin| begin.time > first);
    let early = common.end.filter(|end| end.time < last);
    let parts: Vec<_> = (late
        .map(|begin| part(begin, "begins", begin.time - first, "after the first"))
        .into_iter())
    .chain(early.map(|end| part(end, "ends", last - end.time, "before the last")))
    .collect();
    let advice = match common.times() {
        Some(_) => "--intersect keeps only the time that all cover",
        None => "No time is common to all, so --intersect would keep nothing",
    };
    (!parts.is_empty())
        .then(|| format!("the streams cover different times: {}. {advice}", parts.join(", and ")))
}

fn name(timeline: &Timeline, bound: Bound) -> String {
    let cpu = bound.cpu.map(|cpu| format!(":cpu{cpu}")).unwrap_or_default();
    format!("{}{cpu}", timeline.stream(bound.stream).name)
}

/// `None` if there is a common time.
pub fn no_common_time(timeline: &Timeline, common: &Common) -> Option<String> {
    let place = |bound: Bound| {
        let stream = timeline.stream(bound.stream);
        (name(timeline, bound), words::time(bound.time, stream.clock.unit))
    };
    let cause = match (common.lost, common.begin.zip(common.end)) {
        (Some(stream), _) => format!("nothing of {} can be read", timeline.stream(stream).name),
        (_, Some((begin, end))) if end.time < begin.time => {
            let ((late, begin), (early, end)) = (place(begin), place(end));
            format!("{early} ends at {end}, before {late} begins at {begin}")
        }
        _ => return None,
    };
    Some(format!("--intersect keeps nothing: {cause}"))
}
