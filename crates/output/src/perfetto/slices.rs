//! Spans as slices. One that is unpaired is an instant, as it has no length that is known.
//!
//! A span is given when it ends, so after those inside it. If one of those begins in the same
//! nanosecond, Perfetto would take it for the outer one. Its begin therefore waits for the other's.

use std::collections::BTreeMap;

use tracemill_analysis::spans::{Found, Kind, Plan, Status};
use tracemill_engine::Event;

use super::proto::Type;
use super::tracks::{TOP, Tracks, Use};
use super::{Note, Out, Uuid, at};

/// Those whose outer span is never given are let go once there are so many.
const MOST_WAITING: usize = 1 << 16;

/// A note with its payload.
type Held = (Note, Vec<u8>);

pub(super) struct Slices<'a> {
    plan: &'a Plan<'a>,
    /// By track, time, and the depth of the span that they wait for.
    waiting: BTreeMap<(Uuid, u64, u64), Vec<Held>>,
    waiting_count: usize,
}

fn track_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Custom => "spans",
        Kind::Scope => "scopes",
        Kind::Marker => "markers",
        Kind::Function => "functions",
        Kind::Syscall => "syscalls",
        Kind::Kvm => "KVM exits",
        Kind::Block => "Block I/O",
        Kind::Wakeup => "Wake-up latency",
        Kind::Irq | Kind::Softirq => "interrupts",
    }
}

fn give(time: u64, notes: impl IntoIterator<Item = Held>, out: &mut Out<'_>) {
    for (note, payload) in notes {
        out(Event { payload: &payload, ..at(time) }, note);
    }
}

impl<'a> Slices<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Self {
        Self { plan, waiting: BTreeMap::new(), waiting_count: 0 }
    }

    pub fn take(&mut self, found: Found<'_>, tracks: &mut Tracks<'_>, out: &mut Out<'_>) {
        let span = found.span;
        let Some(first) = span.begin.or(span.end) else { return };
        let (shape, end) = match span.status {
            Status::Complete => (Type::SliceBegin, span.end.map(|end| end.time.max(first.time))),
            // Perfetto draws a slice with no end as one that did not end.
            Status::OpenAtEnd => (Type::SliceBegin, None),
            _ => (Type::Instant, None),
        };
        let name = track_name(span.kind);
        let may_overlap = matches!(span.kind, Kind::Block | Kind::Wakeup) || self.plan.has_keys();
        let track = if may_overlap {
            let last = if shape == Type::Instant { first.time } else { end.unwrap_or(u64::MAX) };
            tracks.free(TOP, name, (first.time, last), out)
        } else {
            let tid = if span.kind.outermost() == Kind::Irq { 0 } else { span.tid };
            let home = tracks.home(tid, span.comm, first.cpu, out);
            tracks.child(home, name, Use::Slices { buffer: self.plan.buffer(first.stream) }, out)
        };
        let note = Note::Span(track, shape, span.clone(), found.payloads[0].len());
        let begin = (note, found.payloads.concat());
        let inner =
            if shape == Type::Instant { None } else { self.inner(track, first.time, span.depth) };
        let is_empty = end == Some(first.time);
        let notes = [begin].into_iter().chain(inner.into_iter().flatten());
        let notes = notes.chain(is_empty.then(|| (Note::End(track), Vec::new())));
        match found.outer.spans().next().filter(|it| it.begin() == first.time && !may_overlap) {
            Some(outer) => {
                let waiting = self.waiting.entry((track, first.time, outer.depth())).or_default();
                self.waiting_count += notes.map(|note| waiting.push(note)).count();
            }
            None => give(first.time, notes, out),
        }
        if let Some(end) = end.filter(|_| !is_empty) {
            out(at(end), Note::End(track));
        }
        if self.waiting_count > MOST_WAITING {
            self.finish(out);
        }
    }

    /// What waits for a span, or for one inside it that was not given.
    fn inner(&mut self, track: Uuid, time: u64, depth: u64) -> Option<Vec<Held>> {
        let keys = (track, time, depth)..=(track, time, u64::MAX);
        let all = self.waiting.extract_if(keys, |_, _| true).map(|(_, notes)| notes);
        let inner = all.reduce(|one, other| one.into_iter().chain(other).collect())?;
        self.waiting_count -= inner.len();
        Some(inner)
    }

    pub fn finish(&mut self, out: &mut Out<'_>) {
        self.waiting_count = 0;
        for ((_, time, _), notes) in std::mem::take(&mut self.waiting) {
            give(time, notes, out);
        }
    }
}
