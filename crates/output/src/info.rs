//! `info`: what is in a trace.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde_json::{Map, Value as Json, json};
use tracemill_engine::{Census, Placement, StreamCensus, Tie, Timeline};
use tracemill_model::{EventName, Fact, Source, Stream, TimeUnit};

use crate::json::put_time;
use crate::table::write_table;
use crate::words;

pub struct Info<'a> {
    pub timeline: &'a Timeline,
    /// `None` if the events were not read.
    pub census: Option<&'a Census<'a>>,
}

impl Info<'_> {
    /// Those of each trace.
    fn each_facts(&self) -> Vec<Map<String, Json>> {
        let entry = |fact| match fact {
            Fact::Text(key, value) => (key.to_owned(), json!(value)),
            Fact::Number(key, value) => (key.to_owned(), json!(value)),
        };
        let facts = |(index, source): (usize, &Arc<dyn Source>)| {
            let placement = self.timeline.placements().get(index).into_iter().flat_map(placement);
            let filters = source.omissions().map(|omissions| omissions.filters.join("; then "));
            let selection = Fact::Text("selection", filters.filter(|text| !text.is_empty()));
            placement.chain(source.facts().into_iter().chain([selection]).map(entry)).collect()
        };
        self.timeline.sources().iter().enumerate().map(facts).collect()
    }

    fn streams(&self) -> impl Iterator<Item = (&Stream, Option<StreamCensus>)> {
        let count = |index: usize| self.census.map(|census| census.by_stream[index]);
        self.timeline.streams().enumerate().map(move |(index, stream)| (stream, count(index)))
    }

    /// Times are compared only among the streams that count in the first clock's unit.
    fn total(&self) -> Option<(StreamCensus, TimeUnit)> {
        let units = self.timeline.streams().map(|stream| stream.clock.unit);
        let unit =
            units.min_by_key(|unit| *unit == TimeUnit::Untimed).unwrap_or(TimeUnit::Nanoseconds);
        let mut total = StreamCensus::default();
        for (stream, count) in self.timeline.streams().zip(&self.census?.by_stream) {
            total.events += count.events;
            total.gaps += count.gaps;
            total.uncounted_gaps += count.uncounted_gaps;
            total.counted_losses = total.counted_losses.saturating_add(count.counted_losses);
            let times =
                total.times.into_iter().chain(count.times.filter(|_| stream.clock.unit == unit));
            total.times = times.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        }
        Some((total, unit))
    }

    /// The most frequent first.
    fn event_counts(&self) -> Option<Vec<(&EventName, u64)>> {
        let counts =
            self.timeline.type_ids().zip(&self.census?.by_type).filter(|(_, count)| **count > 0);
        let mut by_name = BTreeMap::new();
        counts.for_each(|(id, count)| {
            *by_name.entry(self.timeline.event_name(id)).or_default() += count
        });
        let mut counts: Vec<_> = by_name.into_iter().collect();
        counts.sort_by_key(|(name, count)| (Reverse(*count), *name));
        Some(counts)
    }

    pub fn to_json(&self) -> Json {
        let traces = self.each_facts();
        let mut info = Json::Object(shared(&traces));
        let (total, unit) = self.total().unzip();
        put_counts(&mut info, total, unit.unwrap_or(TimeUnit::Nanoseconds));
        let streams = self.streams().map(|(stream, count)| {
            let mut object = json!({
                "stream": stream.name,
                "instance": stream.instance,
                "cpu": stream.cpu,
                "clock": stream.clock.name,
                "bytes": stream.size,
            });
            put_counts(&mut object, count, stream.clock.unit);
            object
        });
        info["streams"] = streams.collect();
        let counts = self
            .event_counts()
            .map(|counts| counts.iter().map(|(name, count)| (name.to_string(), *count)).collect());
        info["event_counts"] = counts.unwrap_or_default();
        info["traces"] = traces.into();
        info
    }
}

fn placement(Placement { name, tie, shift }: &Placement) -> [(String, Json); 3] {
    let tie = match tie {
        Tie::First => "first",
        Tie::Clock => "clock",
        Tie::Guest => "guest",
        Tie::TimeOfDay => "time_of_day",
        Tie::Folder => "folder",
        Tie::Offset => "offset",
    };
    let shift = i64::try_from(*shift).ok();
    [("path", json!(name)), ("placed_by", json!(tie)), ("shift", json!(shift))]
        .map(|(key, value)| (key.to_owned(), value))
}

/// A fact on which the traces differ is null.
fn shared(traces: &[Map<String, Json>]) -> Map<String, Json> {
    let mut facts = traces.first().cloned().unwrap_or_default();
    for (key, value) in &mut facts {
        if traces.iter().any(|trace| trace.get(key) != Some(value)) {
            *value = Json::Null;
        }
    }
    facts
}

fn known(facts: &Map<String, Json>) -> impl Iterator<Item = (&str, String)> {
    let known = facts.iter().filter(|(_, value)| !value.is_null());
    known
        .map(|(key, value)| (key.as_str(), value.as_str().map_or(value.to_string(), str::to_owned)))
}

fn put_counts(object: &mut Json, count: Option<StreamCensus>, unit: TimeUnit) {
    object["events"] = json!(count.map(|count| count.events));
    let (first, last) = count.and_then(|count| count.times).unzip();
    put_time(object, "first", first, unit);
    put_time(object, "last", last, unit);
    object["gaps"] = json!(count.map(|count| count.gaps));
    object["lost_events"] =
        json!(count.filter(|count| count.uncounted_gaps == 0).map(|count| count.counted_losses));
}

fn losses(count: &StreamCensus) -> String {
    let gaps = words::count(count.gaps, "gap");
    match (count.gaps, count.counted_losses, count.uncounted_gaps) {
        (0, ..) => "none".to_owned(),
        (_, lost, 0) => format!("{} in {gaps}", words::count(lost, "event")),
        (_, 0, _) => format!("an unknown number in {gaps}"),
        (_, lost, _) => format!("more than {} in {gaps}", words::count(lost, "event")),
    }
}

impl fmt::Display for Info<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |key: &str, value: String| vec![key.replace('_', " "), value];
        let traces = self.each_facts();
        let shared = shared(&traces);
        let mut facts: Vec<_> = known(&shared).map(|(key, value)| row(key, value)).collect();
        for trace in traces.iter().filter(|_| traces.len() > 1) {
            let own = known(trace).filter(|(key, _)| shared.get(*key).is_none_or(Json::is_null));
            let own: Vec<_> = own.map(|(key, value)| row(key, value).join(" ")).collect();
            facts.push(row("trace", own.join(", ")));
        }
        if let Some((total, unit)) = self.total() {
            facts.push(row("events", total.events.to_string()));
            facts.extend(total.times.filter(|_| unit != TimeUnit::Untimed).map(|(first, last)| {
                let [first, last, span] =
                    [first, last, last - first].map(|time| words::time(time, unit));
                row(
                    "time",
                    format!(
                        "{first} to {last} ({span} {})",
                        if unit == TimeUnit::Ticks { "ticks" } else { "s" }
                    ),
                )
            }));
            facts.push(row("lost", losses(&total)));
        }
        write_table(f, "ll", &facts)?;

        let titles = ["stream", "clock", "bytes", "events", "first", "last", "lost"];
        let mut streams = vec![
            titles[..if self.census.is_some() { 7 } else { 3 }]
                .iter()
                .map(|title| title.to_uppercase())
                .collect(),
        ];
        for (stream, count) in self.streams() {
            let mut row = vec![
                stream.name.clone(),
                stream.clock.name.clone().unwrap_or("-".to_owned()),
                stream.size.to_string(),
            ];
            if let Some(count) = count {
                let time = |time: Option<u64>| {
                    time.map_or("-".to_owned(), |time| words::time(time, stream.clock.unit))
                };
                let (first, last) = count.times.unzip();
                row.extend([count.events.to_string(), time(first), time(last), losses(&count)]);
            }
            streams.push(row);
        }
        writeln!(f)?;
        write_table(f, "llrrrrl", &streams)?;

        let Some(counts) = self.event_counts().filter(|counts| !counts.is_empty()) else {
            return Ok(());
        };
        let rows = counts.iter().map(|(name, count)| vec![count.to_string(), name.to_string()]);
        writeln!(f)?;
        write_table(
            f,
            "rl",
            &[vec!["COUNT".to_owned(), "EVENT".to_owned()]]
                .into_iter()
                .chain(rows)
                .collect::<Vec<_>>(),
        )
    }
}
