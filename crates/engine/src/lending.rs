//! Which task runs on each CPU, for the streams that do not say.
//!
//! LTTng may record the scheduler in one channel and everything else in another.

use rustc_hash::FxHashMap;
use tracemill_model::{Gap, Role, Stub};

use crate::{Event, Timeline};

pub(crate) struct Lending {
    /// For each stream, its CPU's place in `running`, and whether it borrows.
    streams: Vec<Option<(usize, bool)>>,
    pub running: Vec<i32>,
    /// For each CPU, until when its switches may be missing.
    doubtful_until: Vec<u64>,
}

impl Lending {
    /// `None` if no stream borrows.
    pub fn new(timeline: &Timeline) -> Option<Self> {
        let mut cpus = FxHashMap::default();
        let streams = timeline.streams().enumerate().map(|(index, stream)| {
            let count = cpus.len();
            let place = *cpus.entry((timeline.source_index(index), stream.cpu?)).or_insert(count);
            Some((place, timeline.borrows_tasks(index)))
        });
        let streams: Vec<_> = streams.collect();
        let is_needed = streams.iter().flatten().any(|(_, borrows)| *borrows);
        is_needed.then(|| Self {
            streams,
            running: vec![Stub::NO_TID; cpus.len()],
            doubtful_until: vec![0; cpus.len()],
        })
    }

    /// Returns the event's task.
    pub fn follow(&mut self, event: Event<'_>, role: &Role) -> i32 {
        match self.streams[event.stream] {
            Some((cpu, _)) if event.time < self.doubtful_until[cpu] => {}
            Some((cpu, true)) if event.tid == Stub::NO_TID => return self.running[cpu],
            Some((cpu, false)) => self.running[cpu] = next_task(event, role).unwrap_or(event.tid),
            _ => {}
        }
        event.tid
    }

    pub fn gap(&mut self, stream: usize, gap: &Gap) {
        if let Some((cpu, false)) = self.streams[stream] {
            self.running[cpu] = Stub::NO_TID;
            self.doubtful_until[cpu] = self.doubtful_until[cpu].max(gap.end.unwrap_or(0));
        }
    }
}

fn next_task(event: Event<'_>, role: &Role) -> Option<i32> {
    let Role::NamesTasks(namings) = role else { return None };
    let tid = namings.iter().find(|naming| naming.runs_next)?.tid?;
    tid.read(event.payload)?.cast_signed().try_into().ok()
}
