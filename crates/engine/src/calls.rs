//! Finds the calls that make no calls, so that each can be shown as one line.
//!
//! An entry is a leaf if the next entry or exit of the same task, on whichever CPU, is its exit.
//! Until that is known the entry is held in the queue.

use rustc_hash::FxHashMap;
use tracemill_model::{CallEntry, CallExit, Gap};

use crate::{Event, LOOK_AHEAD, Listed, Queue, Ticket, Timeline};

/// What the exit of a leaf call says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaf {
    pub duration: u64,
    pub return_value: Option<u64>,
}

struct OpenCall {
    ticket: Ticket,
    function: Option<u64>,
    depth: Option<u64>,
    time: u64,
}

pub(crate) struct LeafFinder {
    /// For each stream, the first stream of its instance. Instances trace a task independently.
    buffers: Vec<usize>,
    /// By buffer and tid, or for the idle tasks, which share a tid, by stream.
    open: FxHashMap<(usize, i32), OpenCall>,
    /// For each buffer, until when events are known to be missing. A task can run on any CPU, so
    /// with a gap anywhere, two calls of one function may look like one.
    missing_until: Vec<u64>,
}

impl LeafFinder {
    pub fn new(timeline: &Timeline) -> Self {
        let mut first = FxHashMap::default();
        let buffers: Vec<_> = (timeline.streams().enumerate())
            .map(|(index, stream)| {
                *first.entry((timeline.source_index(index), &stream.instance)).or_insert(index)
            })
            .collect();
        Self { missing_until: vec![0; buffers.len()], buffers, open: FxHashMap::default() }
    }

    #[inline(always)]
    fn task(&self, event: Event<'_>) -> (usize, i32) {
        (if event.tid == 0 { event.stream } else { self.buffers[event.stream] }, event.tid)
    }

    pub fn gap(&mut self, stream: usize, gap: &Gap) {
        let until = &mut self.missing_until[self.buffers[stream]];
        *until = gap.end.unwrap_or(u64::MAX).max(*until);
    }

    /// `listed` is `None` if the entry is not shown.
    #[inline(always)]
    pub fn entry(
        &mut self,
        event: Event<'_>,
        call: &CallEntry,
        listed: Option<Listed>,
        queue: &mut Queue<Listed>,
    ) {
        let task = self.task(event);
        let outer = match listed {
            Some(listed) => {
                let (function, depth) =
                    (call.function.read(event.payload), call.depth.read(event.payload));
                let ticket = queue.push_held(event, listed);
                self.open.insert(task, OpenCall { ticket, function, depth, time: event.time })
            }
            None => self.open.remove(&task),
        };
        if let Some(outer) = outer {
            queue.release(outer.ticket);
        } else if self.open.len() as u64 > 2 * LOOK_AHEAD {
            self.open.retain(|_, call| queue.is_in_reach(&call.ticket));
        }
    }

    /// Returns whether the exit has been made part of its entry's line.
    #[inline(always)]
    pub fn exit(
        &mut self,
        event: Event<'_>,
        call: &CallExit,
        queue: &mut Queue<Listed>,
    ) -> Option<()> {
        let open = self.open.remove(&self.task(event))?;
        let listed = queue.release(open.ticket)?;
        let duration = call.duration(event.payload)?;
        let is_same = open.function == call.function.read(event.payload)
            && open.depth == call.depth.read(event.payload);
        let is_unbroken = open.time >= self.missing_until[self.buffers[event.stream]];
        (is_same && (is_unbroken || spans(duration, event.time.saturating_sub(open.time)))).then(
            || {
                let return_value = call.return_value.and_then(|field| field.read(event.payload));
                listed.leaf = Some(Leaf { duration, return_value });
            },
        )
    }
}

/// Whether a call that took `duration` began at an entry that lies `elapsed` before its exit. The
/// two are measured a moment apart, but far closer than a task can leave a CPU and come back.
fn spans(duration: u64, elapsed: u64) -> bool {
    duration.abs_diff(elapsed) < 2000
}
