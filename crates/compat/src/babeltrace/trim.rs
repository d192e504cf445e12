//! The time that is kept of each stream, by `--stream-intersection`, `--begin` and `--end`.

use std::ops::RangeInclusive;

use jiff::tz::TimeZone;
use tracemill_model::{Gap, TimeUnit};

use super::bound::Bound;
use super::clock::{Clock, ORIGIN, from_origin, time_at};
use super::flags::Flags;
use super::traces::Traces;

/// Both ends belong to it.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub from: u64,
    pub to: u64,
    pub clock: Option<Clock>,
}

impl Window {
    #[inline(always)]
    pub fn contains(&self, time: u64) -> bool {
        (self.from..=self.to).contains(&time)
    }

    /// The part of a gap that is in the window. How much is missing from a part is not known.
    pub fn clip(&self, gap: &Gap) -> Option<Gap> {
        let (Some(begin), Some(end), Some(clock)) = (gap.begin, gap.end, self.clock) else {
            return Some(*gap);
        };
        if end < self.from || begin > self.to || self.from > self.to {
            return None;
        } else if begin >= self.from && end <= self.to {
            return Some(*gap);
        }
        let begin = if begin < self.from { clock.round_down(self.from) } else { begin };
        let end = if end > self.to { clock.round_down(self.to) } else { end };
        Some(Gap::new(gap.cause, Some(begin), Some(end)))
    }

    pub fn narrow(&mut self, from: u64, to: u64) {
        (self.from, self.to) = (self.from.max(from), self.to.min(to));
    }
}

/// One for each stream of the timeline.
pub(super) fn windows(
    traces: &Traces,
    flags: &Flags,
    zone: &TimeZone,
) -> Result<Vec<Window>, String> {
    let mut windows = whole(traces);
    if !flags.stream_intersection && flags.bounds() == [None, None] {
        return Ok(windows);
    }
    if let Some(stream) =
        traces.timeline.streams().find(|stream| stream.clock.unit == TimeUnit::Untimed)
    {
        return Err(format!(
            "the stream {} has no clock, so it cannot be cut by time; leave out --stream-intersection, --begin, --end and --timerange",
            stream.name
        ));
    }
    if flags.stream_intersection {
        intersect(traces, &mut windows)?;
    }
    let [from, to] = resolve(flags.bounds(), zone, || {
        let starts = (0..windows.len())
            .filter_map(|stream| Some(windows[stream].from.max(*span(traces, stream)?.start())));
        starts.min().unwrap_or(ORIGIN)
    })?;
    windows.iter_mut().for_each(|window| window.narrow(from, to));
    Ok(windows)
}

/// One for each stream of the timeline, that keeps all of it.
pub(super) fn whole(traces: &Traces) -> Vec<Window> {
    let whole = |stream| {
        let (trace, index) = traces.of_stream(stream);
        let class = trace.source.identity(index).class.and_then(|class| class.clock.as_deref());
        Window { from: 0, to: u64::MAX, clock: class.map(|class| Clock::new(class, traces.shift)) }
    };
    (0..traces.timeline.streams().len()).map(whole).collect()
}

/// Where packets have no times, those of the events stand in.
pub(super) fn span(traces: &Traces, stream: usize) -> Option<RangeInclusive<u64>> {
    let ((trace, index), timeline) = (traces.of_stream(stream), &traces.timeline);
    let of_events = || Some(timeline.first_time(stream)?..=timeline.last_time(stream)?);
    trace.source.span(index).or_else(of_events)
}

pub(super) fn intersect(traces: &Traces, windows: &mut [Window]) -> Result<(), String> {
    for trace in &traces.list {
        let streams = trace.streams();
        let (from, to) = (streams.clone().filter_map(|stream| span(traces, stream)))
            .fold((0, u64::MAX), |(from, to), span| (from.max(*span.start()), to.min(*span.end())));
        if from > to {
            let folder = trace.source.folders().first().cloned().unwrap_or_default();
            return Err(format!(
                "{}: one stream ends before another begins, so they have no intersection; leave out --stream-intersection",
                folder.display()
            ));
        }
        windows[streams].iter_mut().for_each(|window| window.narrow(from, to));
    }
    Ok(())
}

fn resolve(
    [begin, end]: [Option<Bound>; 2],
    zone: &TimeZone,
    first_time: impl Fn() -> u64,
) -> Result<[u64; 2], String> {
    let time = |bound: Bound| {
        let nanoseconds = bound.resolve(zone, || from_origin(first_time()));
        nanoseconds.map(time_at).ok_or("a time of the range lies beyond the year 9999")
    };
    let (from, to) = (begin.map_or(Ok(0), time)?, end.map_or(Ok(u64::MAX), time)?);
    if from > to {
        return Err("the time range begins after it ends".into());
    }
    Ok([from, to])
}

#[cfg(test)]
mod tests {
    use tracemill_ctf::metadata::ClockClass;
    use tracemill_model::GapCause;

    use super::super::clock::BILLION;
    use super::*;

    #[test]
    fn a_gap_that_is_cut_loses_its_count() {
        let clock = Clock::new(&ClockClass { frequency: BILLION, ..ClockClass::default() }, 0);
        let window = Window { from: time_at(10), to: time_at(20), clock: Some(clock) };
        let clip = |begin, end| {
            let whole = Gap::new(GapCause::Dropped, Some(time_at(begin)), Some(time_at(end)));
            let gap = window.clip(&Gap { count: Some(7), ..whole })?;
            Some((from_origin(gap.begin?), from_origin(gap.end?), gap.count))
        };
        assert_eq!(clip(10, 20), Some((10, 20, Some(7))));
        assert_eq!(clip(5, 10), Some((10, 10, None)));
        assert_eq!(clip(15, 21), Some((15, 20, None)));
        assert_eq!((clip(5, 9), clip(21, 30)), (None, None));
    }
}
