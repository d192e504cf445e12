//! What each CPU or stream covers, drawn on one axis of time.

use std::collections::BTreeSet;
use std::fmt;

use tracemill_analysis::check::{Lane, Loss, Presence, Survey, Verdict};
use tracemill_model::TimeUnit;

use super::wording::Places;
use crate::table::write_table;
use crate::words;

const WIDTH: u32 = 48;
/// More lanes than this share their bars.
const MOST_BARS: usize = 16;
const LONGEST_CPU_LIST: usize = 24;
const SIGNS: [(Presence, char, &str); 3] = [
    (Presence::Whole, '█', "whole"),
    (Presence::Partial, '▒', "some events missing"),
    (Presence::Absent, '·', "not covered"),
];

/// The first and the last time of each column.
fn columns((first, last): (u64, u64)) -> impl Iterator<Item = (u64, u64)> {
    let at = move |column: u32| {
        let part = u128::from(last - first) * u128::from(column) / u128::from(WIDTH);
        first + u64::try_from(part).unwrap_or(0)
    };
    (0..WIDTH).map(move |column| (at(column), at(column + 1)))
}

/// `None` for lanes that have no place on the axis.
fn bar(survey: &Survey<'_>, lanes: &[&Lane]) -> Option<String> {
    let span = survey
        .span
        .filter(|_| lanes.iter().all(|lane| survey.unit_of(lane.stream) == survey.unit))?;
    let sign = |(first, last)| {
        let all = lanes.iter().map(|lane| lane.presence(first, last));
        let all = all.reduce(|one, other| if one == other { one } else { Presence::Partial });
        SIGNS.iter().find(|(presence, ..)| Some(*presence) == all).map_or(' ', |(_, sign, _)| *sign)
    };
    Some(columns(span).map(sign).collect())
}

/// What a lane's name has before the number of its CPU.
fn family(places: &Places<'_>, lane: &Lane) -> Option<String> {
    let name = places.name(lane.stream, lane.cpu);
    name.strip_suffix(&lane.cpu?.to_string()).map(str::to_owned)
}

/// Lanes that lack nothing go together, so that those which do stand out.
fn groups<'a>(survey: &'a Survey<'_>, places: &Places<'_>) -> Vec<Vec<&'a Lane>> {
    if survey.lanes.len() <= MOST_BARS {
        return survey.lanes.iter().map(|lane| vec![lane]).collect();
    }
    let is_whole = |lane: &&Lane| {
        let covers = |(first, last)| lane.presence(first, last) == Presence::Whole;
        lane.loss.gaps == 0 && survey.span.is_none_or(covers)
    };
    let (whole, lacking): (Vec<_>, Vec<_>) = survey.lanes.iter().partition(is_whole);
    let is_kin = |one: &&Lane, other: &&Lane| family(places, one) == family(places, other);
    let mut groups: Vec<_> = whole.chunk_by(is_kin).map(<[_]>::to_vec).collect();
    if groups.len() > MOST_BARS / 2 {
        groups = vec![whole];
    }
    groups.extend(lacking.chunks(lacking.len().div_ceil(MOST_BARS).max(1)).map(<[_]>::to_vec));
    groups
}

fn label(places: &Places<'_>, lanes: &[&Lane]) -> String {
    let families: BTreeSet<_> = lanes.iter().map(|lane| family(places, lane)).collect();
    let cpus: Vec<_> = lanes.iter().filter_map(|lane| lane.cpu).collect();
    let runs = cpus.chunk_by(|one, next| one.checked_add(1) == Some(*next)).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let list = runs.collect::<Vec<_>>().join(",");
    match (lanes, &Vec::from_iter(families)[..]) {
        ([lane], _) => places.name(lane.stream, lane.cpu),
        (_, [Some(family)]) if list.len() <= LONGEST_CPU_LIST => format!("{family}{list}"),
        (_, [Some(family)]) => format!("{family}{},… ({} CPUs)", cpus[0], cpus.len()),
        _ => format!("{} streams", lanes.len()),
    }
}

fn lost(loss: Loss) -> String {
    let amount = match (loss.events, loss.packets, loss.uncounted) {
        _ if loss.gaps == 0 => return String::new(),
        (events, _, 0) => events.to_string(),
        (0, 0, _) => "?".to_owned(),
        (0, packets, _) => words::count(packets, "packet"),
        (events, ..) => format!(">{events}"),
    };
    format!("{amount} in {}", words::count(loss.gaps, "gap"))
}

pub(super) fn write(f: &mut fmt::Formatter<'_>, verdict: &Verdict<'_>) -> fmt::Result {
    let (survey, places) = (&verdict.survey, &Places::new(&verdict.survey));
    if survey.lanes.is_empty() {
        return Ok(());
    }
    let time = |time| words::time(time, survey.unit);
    let axis = survey.span.map_or(String::new(), |(first, last)| {
        let (first, last) = (time(first), time(last));
        format!("{first}{last:>width$}", width = (WIDTH as usize).saturating_sub(first.len()))
    });
    let lost_title = if survey.losses.is_empty() { "" } else { "LOST" };
    let mut rows = vec![vec![String::new(), axis, "EVENTS".to_owned(), lost_title.to_owned()]];
    for lanes in groups(survey, places) {
        let no_bar = match survey.unit_of(lanes[0].stream) {
            TimeUnit::Untimed => "(no clock)",
            _ if survey.span.is_some() => "(another clock)",
            _ => "",
        };
        rows.push(vec![
            label(places, &lanes),
            bar(survey, &lanes).unwrap_or(no_bar.to_owned()),
            lanes.iter().map(|lane| lane.events).sum::<u64>().to_string(),
            lost(lanes.iter().map(|lane| lane.loss).fold(Loss::default(), Loss::plus)),
        ]);
    }
    let used = SIGNS.iter().filter(|(_, sign, _)| rows.iter().any(|row| row[1].contains(*sign)));
    let legend: Vec<_> = used.map(|(_, sign, meaning)| format!("{sign} {meaning}")).collect();
    let mut mark = |label: &str, sign, times: &[(u64, u64)]| {
        let touches =
            |(first, last)| times.iter().any(|(begin, end)| *begin <= last && *end >= first);
        let marks = survey
            .span
            .into_iter()
            .flat_map(columns)
            .map(|column| if touches(column) { sign } else { ' ' });
        rows.extend((!times.is_empty()).then(|| vec![label.to_owned(), marks.collect()]));
    };
    if survey.lanes.len() > 1 {
        mark("common", '━', survey.common().as_slice());
    }
    mark(
        "flood",
        '▲',
        &Vec::from_iter(verdict.floods.iter().map(|flood| (flood.begin, flood.end))),
    );
    if legend.len() > 1 || !survey.losses.is_empty() && !legend.is_empty() {
        rows.push(vec![String::new(), legend.join("  ")]);
    }
    writeln!(f)?;
    write_table(f, "llrl", &rows)
}
