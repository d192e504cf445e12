//! Estimates the buffer that would have held what was lost.
//!
//! A buffer overflows by what its recorder is behind. So it would have sufficed with room for the
//! worst burst of losses on top of what it had. Few traces record what it had.

use std::collections::BTreeMap;

use tracemill_model::{Buffer, Fact, GapCause, Source};

use super::{Lane, Loss, Survey, is_overflow};

const KIB: u64 = 1024;

/// Whose settings a recording had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tracer {
    TraceCmd,
    Tracemill,
    Perf,
    LttngKernel,
    LttngUser,
    Probe,
    OtherCtf,
}

fn fact(source: &dyn Source, name: &str) -> String {
    let value =
        |fact| if let Fact::Text(key, value) = fact { value.filter(|_| key == name) } else { None };
    source.facts().into_iter().find_map(value).unwrap_or_default()
}

impl Tracer {
    pub fn of(source: &dyn Source) -> Self {
        match (&*fact(source, "format"), fact(source, "recorder").split(' ').next()) {
            ("perf.data", _) => Self::Perf,
            ("CTF", Some("lttng-modules")) => Self::LttngKernel,
            ("CTF", Some("lttng-ust")) => Self::LttngUser,
            ("CTF", Some("tracemill-probe")) => Self::Probe,
            ("CTF", _) => Self::OtherCtf,
            (_, Some("tracemill")) => Self::Tracemill,
            _ => Self::TraceCmd,
        }
    }
}

/// The size that a CPU's buffer is taken to have had, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Recorded(u64),
    /// The tracer's own.
    Default(u64),
    /// All that the CPU's record holds.
    AtMost(u64),
}

impl Base {
    pub fn bytes(self) -> u64 {
        let (Self::Recorded(bytes) | Self::Default(bytes) | Self::AtMost(bytes)) = self;
        bytes
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sizing<'a> {
    pub tracer: Tracer,
    /// The one that needs most.
    pub lane: &'a Lane,
    pub base: Base,
    /// The bytes of the worst burst; `None` if the trace counts none of them.
    pub more: Option<u64>,
    /// Some of its losses have no count.
    pub is_lower_bound: bool,
}

impl Sizing<'_> {
    pub fn bytes(&self) -> Option<u64> {
        Some(self.base.bytes().saturating_add(self.more?))
    }
}

impl Survey<'_> {
    /// For each tracer whose buffers overflowed.
    pub fn sizings(&self) -> Vec<Sizing<'_>> {
        // The events of each stream, and their payloads' bytes.
        let mut totals = vec![(0, 0); self.timeline.streams().len()];
        for lane in &self.lanes {
            let total = &mut totals[lane.stream];
            *total = (total.0 + lane.seen, total.1 + lane.payload_bytes);
        }
        let mut largest = BTreeMap::<_, Sizing<'_>>::new();
        for lane in self.lanes.iter().filter(|lane| lane.worst_burst.gaps > 0) {
            let sizing = self.sizing(lane, totals[lane.stream]);
            let known = largest.entry(sizing.tracer).or_insert(sizing);
            if (sizing.more, sizing.bytes()) > (known.more, known.bytes()) {
                *known = sizing;
            }
        }
        largest.into_values().collect()
    }

    fn sizing<'a>(&self, lane: &'a Lane, (events, payload_bytes): (u64, u64)) -> Sizing<'a> {
        let source = self.timeline.source_of(lane.stream);
        let (tracer, is_all_read) = (Tracer::of(source), self.selected == (0, u64::MAX));
        let is_compressed = !matches!(&*fact(source, "compression"), "" | "none");
        let event_size = match tracer {
            // A record's header, and its share of the page's header and unused end.
            Tracer::TraceCmd | Tracer::Tracemill => {
                lane.payload_bytes.checked_div(lane.seen).map(|size| size + 4 + size / 32)
            }
            _ if is_all_read && !is_compressed => {
                self.timeline.stream(lane.stream).size.checked_div(events)
            }
            _ => payload_bytes.checked_div(events),
        };
        let Buffer { size, packet_size, .. } = self.timeline.buffer(lane.stream);
        let default = match tracer {
            Tracer::TraceCmd | Tracer::Tracemill => 1408 * KIB,
            Tracer::Perf => 512 * KIB,
            Tracer::LttngKernel | Tracer::Probe => 4096 * KIB,
            Tracer::LttngUser | Tracer::OtherCtf => 2048 * KIB,
        };
        let has = |is_of: fn(GapCause) -> bool| {
            self.losses.iter().any(|all| is_of(all.cause) && all.streams.contains(&lane.stream))
        };
        let kept = event_size.unwrap_or(0).saturating_mul(lane.seen);
        let is_all_kept = is_all_read && kept > 0 && !has(|cause| !is_overflow(cause));
        // A buffer that only wrapped was not emptied on the way, and so had to hold it all.
        let is_flight_recorder =
            !has(|cause| cause == GapCause::Dropped) && lane.overflow.gaps == 1;
        let base = match size {
            Some(size) => Base::Recorded(size),
            None if is_all_kept && (kept < default || is_flight_recorder) => Base::AtMost(kept),
            None => Base::Default(default),
        };
        let Loss { events, packets, uncounted, .. } = lane.worst_burst;
        let [of_events, of_packets] = [(events, event_size), (packets, packet_size)]
            .map(|(count, size)| count.saturating_mul(size.unwrap_or(0)));
        let more = Some(of_events.saturating_add(of_packets)).filter(|bytes| *bytes > 0);
        Sizing { tracer, lane, base, more, is_lower_bound: uncounted > 0 && packets == 0 }
    }
}
