//! Gaps, and the time that a stream does not cover, as slices in a row for each CPU.

use tracemill_analysis::spans::{Cause, Loss};
use tracemill_engine::Timeline;

use super::arguments::argument;
use super::proto::{TrackEvent, Type, Value};
use super::tracks::{TOP, Tracks, Use};
use super::{Note, Out, Uuid, at};
use crate::spans::describe_loss;

/// Further ones are drawn at once, as far as the trace is known by then.
const MOST_OPEN: usize = 1 << 16;

pub(super) struct Gaps<'a> {
    timeline: &'a Timeline,
    /// The first time that is selected, and the last.
    selected: (u64, u64),
    /// Of the first event or bound of a gap, and of the last.
    times: Option<(u64, u64)>,
    /// Those that reach to the trace's start or end, which are known only when it is over.
    open: Vec<Loss>,
}

impl<'a> Gaps<'a> {
    pub fn new(timeline: &'a Timeline, selected: (u64, u64)) -> Self {
        Self { timeline, selected, times: None, open: Vec::new() }
    }

    #[inline(always)]
    pub fn reach(&mut self, time: u64) {
        let time = time.max(self.selected.0).min(self.selected.1);
        let (first, last) = self.times.unwrap_or((time, time));
        self.times = Some((first.min(time), last.max(time)));
    }

    pub fn take(&mut self, loss: Loss, tracks: &mut Tracks<'_>, out: &mut Out<'_>) {
        if let Some((begin, end)) = loss.begin.zip(loss.end) {
            self.reach(begin);
            self.reach(end);
        } else if self.open.len() < MOST_OPEN {
            return self.open.push(loss);
        }
        self.draw(loss, tracks, out);
    }

    /// The times that streams' headers leave out, where another stream has something.
    pub fn uncovered(&self) -> Vec<Loss> {
        let Some((first, last)) = self.times else { return Vec::new() };
        let mut losses = Vec::new();
        for (stream, described) in self.timeline.streams().enumerate() {
            let (coverage, cpu) =
                (self.timeline.coverage(stream).unwrap_or_default(), described.cpu);
            let loss = Loss { cause: Cause::Uncovered, stream, cpu, begin: None, end: None };
            let is_told = |is_open: fn(&Loss) -> bool| {
                self.open.iter().any(|told| told.stream == stream && is_open(told))
            };
            if coverage.begin > Some(first) && !is_told(|told| told.begin.is_none()) {
                losses.push(Loss { end: coverage.begin, ..loss });
            }
            if coverage.end.is_some_and(|end| end < last) && !is_told(|told| told.end.is_none()) {
                losses.push(Loss { begin: coverage.end, ..loss });
            }
        }
        losses
    }

    pub fn finish(mut self, tracks: &mut Tracks<'_>, out: &mut Out<'_>) {
        for loss in std::mem::take(&mut self.open) {
            self.draw(loss, tracks, out);
        }
    }

    fn draw(&self, loss: Loss, tracks: &mut Tracks<'_>, out: &mut Out<'_>) {
        let only = loss.begin.or(loss.end).unwrap_or(0);
        let (first, last) = self.times.unwrap_or((only, only));
        let begin = loss.begin.unwrap_or(first).max(first).min(last);
        let end = loss.end.unwrap_or(last).min(last).max(begin);
        let stream = &self.timeline.stream(loss.stream).name;
        let name = loss.cpu.map_or_else(|| stream.clone(), |cpu| format!("CPU {cpu}"));
        let group = tracks.child(TOP, "Gaps", Use::Group, out);
        let track = tracks.free(group, name, (begin, end), out);
        out(at(begin), Note::Gap(track, Box::new(loss)));
        out(at(end), Note::End(track));
    }
}

pub(super) fn to_event(track_uuid: Uuid, loss: &Loss, timeline: &Timeline) -> TrackEvent {
    let (cause, count) = match loss.cause {
        Cause::Gap(gap) => (gap.cause.name(), gap.count),
        _ => ("uncovered", None),
    };
    let texts = [
        ("cause", cause.to_owned()),
        ("stream", timeline.stream(loss.stream).name.clone()),
        ("message", describe_loss(loss, timeline)),
    ];
    let texts = texts.into_iter().map(|(name, text)| argument(name, Value::String(text)));
    let numbers = [("count", count), ("cpu", loss.cpu.map(u64::from))].into_iter();
    let numbers = numbers.filter_map(|(name, number)| Some(argument(name, Value::Uint(number?))));
    TrackEvent {
        r#type: Type::SliceBegin.into(),
        track_uuid,
        categories: "gap".to_owned(),
        name: count.map_or(format!("gap: {cause}"), |count| format!("gap: {count} events {cause}")),
        debug_annotations: texts.chain(numbers).collect(),
        counter_value: None,
    }
}
