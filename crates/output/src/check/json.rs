//! `check --json`.

use serde_json::{Value as Json, json};
use tracemill_analysis::check::{Flood, Lane, Survey, Verdict};
use tracemill_model::{Gap, Shortfall, TimeUnit};

use super::CheckView;
use super::findings::Finding;
use crate::json::put_time;

fn with_times(
    mut object: Json,
    keys: [&str; 2],
    times: Option<(u64, u64)>,
    unit: TimeUnit,
) -> Json {
    put_time(&mut object, keys[0], times.map(|times| times.0), unit);
    put_time(&mut object, keys[1], times.map(|times| times.1), unit);
    object
}

fn lane(survey: &Survey<'_>, lane: &Lane) -> Json {
    let (stream, unit) = (survey.timeline.stream(lane.stream), survey.unit_of(lane.stream));
    let object = json!({
        "stream": stream.name,
        "cpu": lane.cpu,
        "events": lane.events,
        "lost": lane.loss.events,
        "gaps": lane.loss.gaps,
        "clock_steps": lane.steps.count,
    });
    let covered = survey.times_of(&lane.window).filter(|_| unit == survey.unit);
    with_times(object, ["begin", "end"], covered, unit)
}

fn gap(survey: &Survey<'_>, (stream, gap): &(usize, Gap)) -> Json {
    let stream = survey.timeline.stream(*stream);
    let mut object = json!({
        "stream": stream.name,
        "cpu": gap.cpu.or(stream.cpu),
        "cause": gap.cause.name(),
        "count": gap.count,
        "packets": gap.packets,
    });
    put_time(&mut object, "begin", gap.begin, stream.clock.unit);
    put_time(&mut object, "end", gap.end, stream.clock.unit);
    object
}

fn flood(flood: &Flood<'_>) -> Json {
    let types = flood
        .types
        .iter()
        .map(|(name, events)| json!({ "event": name.to_string(), "events": events }));
    let tasks = flood.tasks.iter().map(|task| {
        let comm = task.comm.get().map(String::from_utf8_lossy);
        json!({ "comm": comm, "tid": task.tid, "threads": task.threads, "events": task.events })
    });
    json!({
        "begin": flood.begin,
        "end": flood.end,
        "events": flood.events,
        "rate": flood.rate,
        "usual_rate": flood.usual_rate,
        "by_event": types.collect::<Json>(),
        "by_task": tasks.collect::<Json>(),
    })
}

fn finding(finding: &Finding) -> Json {
    let commands = finding.advice.iter().filter_map(|(_, command)| command.as_deref());
    let advice: Vec<_> = finding.advice.iter().map(|(text, _)| &**text).collect();
    json!({
        "kind": finding.kind,
        "message": finding.message,
        "advice": advice.join(" "),
        "commands": commands.collect::<Json>(),
    })
}

pub(super) fn cause(shortfall: &Shortfall) -> &str {
    match shortfall {
        Shortfall::NoFormat => "the trace has no format for it",
        Shortfall::NoBtf(cause) | Shortfall::Other(cause) => cause,
    }
}

impl CheckView<'_> {
    pub fn to_json(&self) -> Json {
        let Verdict { survey, faults, undecoded, floods, .. } = self.verdict;
        let mut gaps: Vec<_> = survey.losses.iter().flat_map(|losses| &losses.gaps).collect();
        gaps.sort_by_key(|(stream, gap)| (gap.begin, gap.end, *stream));
        let undecoded = undecoded.iter().map(|all| {
            json!({ "event": all.name.to_string(), "events": all.events, "cause": cause(&all.shortfall) })
        });
        let listed_faults = faults.first.iter().map(
            |fault| json!({ "file": fault.file, "offset": fault.offset, "cause": fault.cause }),
        );
        let loss = survey.loss();
        json!({
            "whole": self.verdict.is_whole(),
            "events": survey.events(),
            "lost": loss.events,
            "uncounted_gaps": loss.uncounted,
            "common": with_times(json!({}), ["begin", "end"], survey.common(), survey.unit),
            "findings": self.findings().iter().map(finding).collect::<Json>(),
            "streams": survey.lanes.iter().map(|each| lane(survey, each)).collect::<Json>(),
            "gaps": gaps.iter().map(|each| gap(survey, each)).collect::<Json>(),
            "gaps_omitted": loss.gaps - gaps.len() as u64,
            "floods": floods.iter().map(flood).collect::<Json>(),
            "undecoded": undecoded.collect::<Json>(),
            "faults": listed_faults.collect::<Json>(),
            "faults_omitted": faults.omitted,
        })
    }
}
