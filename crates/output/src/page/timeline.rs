//! The data of the page's heat map: rates, coverage, gaps and floods.
//!
//! A script's numbers have 53 bits, so times count from the first, which is given as a string.

use serde_json::{Value as Json, json};
use tracemill_analysis::check::{Lane, Loss, Survey, Verdict};
use tracemill_analysis::rates::{Column, Rates};
use tracemill_model::TimeUnit;

use super::shown;
use crate::check::{Places, loss};
use crate::words;

/// In all rows together. Beyond this, the closest of a row are joined.
const MOST_HOLES: usize = 1 << 15;
/// Those that can be pointed at for their details.
const MOST_GAPS: usize = 2000;

/// A time on the page's axis, or the nearest to it.
pub(super) fn offset(survey: &Survey<'_>, time: u64) -> u64 {
    survey.span.map_or(0, |(first, last)| time.clamp(first, last) - first)
}

/// `stretches` are in order.
fn join_closest(mut stretches: Vec<(u64, u64)>, most: usize) -> Vec<(u64, u64)> {
    let mut reach = 0;
    loop {
        stretches.dedup_by(|later, earlier| {
            let is_close = later.0.saturating_sub(earlier.1) <= reach;
            earlier.1 = if is_close { earlier.1.max(later.1) } else { earlier.1 };
            is_close
        });
        if stretches.len() <= most {
            return stretches;
        }
        reach = reach.saturating_mul(2).max(1);
    }
}

fn lanes_row(survey: &Survey<'_>, places: &Places<'_>, lanes: &[Lane], most_holes: usize) -> Json {
    let name = |lane: &Lane| shown(places.name(lane.stream, lane.cpu).as_bytes());
    let name = match lanes {
        [first, .., last] => format!("{} to {}", name(first), name(last)),
        _ => lanes.iter().map(name).collect(),
    };
    let on_axis = |(begin, end)| (offset(survey, begin), offset(survey, end));
    let covered = lanes.iter().map(|lane| {
        lane.window.times().filter(|_| survey.unit_of(lane.stream) == survey.unit).map(on_axis)
    });
    let covered = covered.reduce(|one, other| {
        one.zip(other).map(|(one, other)| (one.0.max(other.0), one.1.min(other.1)))
    });
    let mut holes: Vec<_> = lanes.iter().flat_map(Lane::holes).map(on_axis).collect();
    holes.sort_unstable();
    let lost = lanes.iter().map(|lane| lane.loss).fold(Loss::default(), Loss::plus);
    json!({
        "name": name,
        "events": lanes.iter().map(|lane| lane.events).sum::<u64>(),
        "covered": covered.flatten().filter(|(begin, end)| begin <= end),
        "holes": join_closest(holes, most_holes),
        "lost": lost.events,
        "uncounted": lost.uncounted > 0,
        "loss": (lost.gaps > 0).then(|| loss(&lost)),
    })
}

/// Each is its row, its times and its description.
fn gaps(survey: &Survey<'_>, rates: &Rates<'_>) -> Json {
    let gaps = survey.losses.iter().flat_map(|losses| &losses.gaps);
    let placed = gaps.take(MOST_GAPS).filter_map(|(stream, gap)| {
        let place = (*stream, gap.cpu.or(survey.timeline.stream(*stream).cpu));
        let is_own = |lanes: &&[Lane]| lanes.iter().any(|lane| (lane.stream, lane.cpu) == place);
        let times = [gap.begin.unwrap_or(0), gap.end.unwrap_or(u64::MAX)];
        let [begin, end] = times.map(|time| offset(survey, time));
        let text = words::gap(gap, survey.unit_of(*stream));
        Some(json!([rates.lanes.iter().position(is_own)?, begin, end, text]))
    });
    placed.collect()
}

/// Is null if the events have no times.
pub(super) fn to_json(verdict: &Verdict<'_>, rates: &Rates<'_>) -> Json {
    let (survey, places) = (&verdict.survey, &Places::new(&verdict.survey));
    let Some((first, last)) = survey.span else { return Json::Null };
    let most_holes = MOST_HOLES / rates.lanes.len().max(1);
    let lanes = rates.lanes.iter().map(|lanes| lanes_row(survey, places, lanes, most_holes));
    let types = rates.types.iter().map(|(name, events)| {
        let name = name.map_or("all others".to_owned(), |name| shown(name.to_string().as_bytes()));
        json!({ "name": name, "events": events })
    });
    let each = |value: &dyn Fn(&Column) -> u64| rates.columns.iter().map(value).collect::<Json>();
    let counts = (0..rates.lanes.len() + rates.types.len()).map(|row| each(&|it| it.counts[row]));
    let on_axis = |(begin, end)| [begin, end].map(|time| offset(survey, time));
    json!({
        "origin": first.to_string(),
        "length": last - first,
        "ticks": survey.unit == TimeUnit::Ticks,
        "lanes": lanes.collect::<Json>(),
        "types": types.collect::<Json>(),
        "firsts": each(&|column| column.first - first),
        "widths": each(&|column| column.last - column.first),
        "counts": counts.collect::<Json>(),
        "gaps": gaps(survey, rates),
        "common": survey.common().map(on_axis),
        "floods": verdict.floods.iter().map(|it| on_axis((it.begin, it.end))).collect::<Vec<_>>(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joining_gaps_hides_none() {
        let gaps = vec![(0, 5), (3, 4), (10, 11), (12, 13), (100, 101)];
        assert_eq!(join_closest(gaps.clone(), 4), [(0, 5), (10, 11), (12, 13), (100, 101)]);
        assert_eq!(join_closest(gaps, 2), [(0, 13), (100, 101)]);
    }
}
