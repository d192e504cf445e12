//! Traces as the Python bindings see them: one sequence of messages.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::PathBuf;

use tracemill_ctf::CtfTrace;
use tracemill_engine::{Faults, Timeline};
use tracemill_model::TimeUnit;

use super::ConvertError;
use super::clock::{from_origin, time_at};
use super::messages::{Message, StreamMessages};
use super::traces::Traces;
use super::trim::{self, Window};

pub struct Collection {
    traces: Traces,
    windows: Vec<Window>,
}

/// Times are in nanoseconds from the clocks' origin.
#[derive(Clone, Copy, Default)]
pub struct Trimming {
    pub intersects: bool,
    pub begin: Option<i128>,
    pub end: Option<i128>,
}

impl Collection {
    /// `shift` is in nanoseconds, for all clocks.
    pub fn open(roots: &[PathBuf], shift: i128, trimming: Trimming) -> Result<Self, ConvertError> {
        let (traces, Trimming { intersects, begin, end }) = (Traces::open(roots, shift)?, trimming);
        let mut windows = trim::whole(&traces);
        let untimed = traces.timeline.streams().find(|it| it.clock.unit == TimeUnit::Untimed);
        if let Some(stream) = untimed.filter(|_| intersects || begin.or(end).is_some()) {
            let cause = "has no clock, so it cannot be cut by time or intersected";
            return Err(format!("the stream {} {cause}", stream.name).into());
        }
        if intersects {
            trim::intersect(&traces, &mut windows)?;
        }
        let (from, to) = (begin.map_or(0, time_at), end.map_or(u64::MAX, time_at));
        windows.iter_mut().for_each(|window| window.narrow(from, to));
        Ok(Self { traces, windows })
    }

    /// Its times are not nanoseconds; [`Collection::span`]'s and the messages' are.
    pub fn timeline(&self) -> &Timeline {
        &self.traces.timeline
    }

    /// One of the timeline's sources, and its name.
    pub fn trace(&self, source: usize) -> (&CtfTrace, &str) {
        let trace = &self.traces.list[source];
        (&trace.source, &trace.name)
    }

    /// The trace that a stream is from, and the stream's index there.
    pub fn of_stream(&self, stream: usize) -> (&CtfTrace, usize) {
        let (trace, index) = self.traces.of_stream(stream);
        (&trace.source, index)
    }

    /// From the beginning of a stream's first packet to the end of its last.
    pub fn span(&self, stream: usize) -> Option<(i64, i64)> {
        let span = trim::span(&self.traces, stream)?;
        Some((from_origin(*span.start()), from_origin(*span.end())))
    }

    /// Gives `take` each message with its stream and, for an event, its payload, while it returns true.
    pub fn read(&self, mut take: impl FnMut(usize, Message, &[u8]) -> bool) -> Faults {
        let lane = |(stream, window): (usize, &Window)| {
            let (trace, index) = self.of_stream(stream);
            StreamMessages::new(trace.parts(index), *window)
        };
        let mut lanes: Vec<_> = self.windows.iter().enumerate().map(lane).collect();
        let mut faults = Faults::default();
        // A message with no time goes before any that has one.
        let mut heads: BinaryHeap<_> = (lanes.iter_mut().enumerate())
            .filter_map(|(stream, lane)| Some(Reverse((lane.peek()?.time(), stream))))
            .collect();
        while let Some(Reverse((_, stream))) = heads.pop() {
            let lane = &mut lanes[stream];
            if lane.pop().is_some_and(|(message, payload)| !take(stream, message, payload)) {
                break;
            }
            heads.extend(lane.peek().map(|next| Reverse((next.time(), stream))));
            faults.extend(lane.parts.faults.drain(..));
        }
        faults.extend(lanes.into_iter().flat_map(|lane| lane.parts.faults));
        faults.with_those_of(self.timeline())
    }
}
