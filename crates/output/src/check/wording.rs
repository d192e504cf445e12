//! Losses, shares and lanes, for people.

use std::collections::BTreeSet;

use tracemill_analysis::check::{Loss, Survey};
use tracemill_engine::Timeline;
use tracemill_model::TimeUnit;

use crate::words::{count, time};

/// How much is missing, with no word of the gaps.
fn amount(loss: &Loss) -> String {
    match (loss.events, loss.packets, loss.uncounted) {
        (events, _, 0) => count(events, "event"),
        (0, 0, _) => "an unknown number of events".to_owned(),
        (events, 0, _) => format!("more than {}", count(events, "event")),
        (0, packets, _) => format!("{} of events", count(packets, "packet")),
        (events, packets, _) => {
            format!("{} and {}", count(events, "event"), count(packets, "packet"))
        }
    }
}

pub(crate) fn loss(loss: &Loss) -> String {
    format!("{} in {}", amount(loss), count(loss.gaps, "gap"))
}

/// Only all is 100%, and only nothing is 0%.
pub(crate) fn share(part: u64, whole: u64) -> String {
    let percent = 100.0 * part as f64 / whole.max(1) as f64;
    match part {
        _ if part == whole => "100%".to_owned(),
        1.. if percent < 0.1 => "<0.1%".to_owned(),
        _ => format!("{:.1}%", percent.min(99.9)),
    }
}

/// With at least three digits.
pub(crate) fn rate(rate: f64) -> String {
    let decimals =
        [100.0, 10.0, 1.0, 0.1, 0.01, 0.001].into_iter().filter(|limit| rate < *limit).count();
    format!("{rate:.decimals$}")
}

pub(super) fn duration(length: u64, unit: TimeUnit) -> String {
    format!("{} {}", time(length, unit), if unit == TimeUnit::Ticks { "ticks" } else { "s" })
}

/// How many events, where, and in how much time.
pub(crate) fn extent(survey: &Survey<'_>) -> String {
    let cpus: BTreeSet<_> = survey.lanes.iter().filter_map(|lane| lane.cpu).collect();
    let streams = survey.timeline.streams().len();
    let mut text = count(survey.events(), "event");
    if !cpus.is_empty() {
        text += &format!(" on {}", count(cpus.len() as u64, "CPU"));
    }
    if streams > cpus.len().max(1) && survey.lanes.len() >= streams {
        text += &format!(" in {streams} streams");
    }
    if let Some((first, last)) = survey.span {
        text += &format!(", over {}", duration(last - first, survey.unit));
    }
    text
}

pub(super) fn quoted(path: &str) -> String {
    let path = if path.starts_with('-') && path != "-" { &format!("./{path}") } else { path };
    shlex::try_quote(path).map_or("TRACE".to_owned(), Into::into)
}

/// Names streams and their CPUs, without the file or folder that all are in.
pub(crate) struct Places<'a> {
    timeline: &'a Timeline,
    shared: usize,
    /// The streams whose CPUs have lanes of their own.
    divided: BTreeSet<usize>,
}

impl<'a> Places<'a> {
    pub fn new(Survey { timeline, lanes, .. }: &Survey<'a>) -> Self {
        let mut names = timeline.streams().map(|stream| &*stream.name);
        let first = names.next().unwrap_or_default();
        let mut shared = first.rfind(['/', ':']).map_or(0, |at| at + 1);
        for name in names {
            while !name.starts_with(&first[..shared]) {
                shared = first[..shared - 1].rfind(['/', ':']).map_or(0, |at| at + 1);
            }
        }
        let of_cpus = lanes.iter().filter(|lane| lane.cpu != timeline.stream(lane.stream).cpu);
        Self { timeline, shared, divided: of_cpus.map(|lane| lane.stream).collect() }
    }

    pub fn name(&self, stream: usize, cpu: Option<u32>) -> String {
        let (is_divided, stream) = (self.divided.contains(&stream), self.timeline.stream(stream));
        let name = &stream.name[self.shared..];
        match cpu.filter(|_| stream.cpu.is_none()) {
            Some(cpu) if self.timeline.streams().len() == 1 => format!("cpu{cpu}"),
            Some(cpu) => format!("{name}:cpu{cpu}"),
            None if is_divided && self.timeline.streams().len() == 1 => "any CPU".to_owned(),
            None => name.to_owned(),
        }
    }
}
