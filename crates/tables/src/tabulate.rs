//! Reads a timeline into groups, prepares those side by side, and delivers them in order.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread::{self, Builder};

use parking_lot::Mutex;
use tracemill_engine::{Faults, Run};

use crate::gather::Gatherer;
use crate::part::Bounds;
use crate::{Catalog, Error, Group, Part};

/// More would only wait for the serial step, and each holds a group.
const MOST_WORKERS: usize = 6;

pub struct Tabulation<'a, 'j> {
    /// There is a table of spans if this has one.
    pub catalog: &'a Catalog<'a>,
    pub has_events: bool,
    pub has_gaps: bool,
    pub part: Part,
    /// The most rows in a group.
    pub group_rows: usize,
    /// Without one, each table keeps up to a group in memory.
    pub spill_folder: Option<&'j Path>,
    pub threads: NonZeroUsize,
    pub progress: &'j (dyn Fn(u64) + Sync),
}

#[derive(Debug, Default)]
pub struct Summary {
    pub events: u64,
    /// Also if there is no table of them.
    pub gaps: u64,
    pub spans: u64,
    pub faults: Faults,
}

impl Tabulation<'_, '_> {
    /// What is delivered does not depend on the number of threads. A failure halts the timeline.
    pub fn run<T: Send>(
        &self,
        prepare: impl Fn(Group) -> Result<T, Error> + Sync,
        mut deliver: impl FnMut(T) -> Result<(), Error> + Send,
    ) -> Result<Summary, Error> {
        let (selector, workers) = (self.catalog.selector, self.threads.get().min(MOST_WORKERS));
        let (groups, waiting) = channel::<(Group, SyncSender<_>)>();
        let waiting = Mutex::new(waiting);
        let next_group = || waiting.lock().recv();
        // Each group has a channel for its result. Those queue up in order, which bounds memory.
        let (turns, in_order) = sync_channel::<Receiver<Result<T, Error>>>(workers);
        thread::scope(|scope| {
            let submit = move |group| {
                let (result, turn) = sync_channel(1);
                // If nobody listens, the deliverer has failed, and says why.
                _ = turns.send(turn).map(|()| groups.send((group, result)));
            };
            for _ in 0..workers {
                Builder::new().stack_size(8 << 20).spawn_scoped(scope, || {
                    while let Ok((group, result)) = next_group() {
                        _ = result.send(prepare(group));
                    }
                })?;
            }
            let deliverer = Builder::new().spawn_scoped(scope, || {
                let delivered = in_order.into_iter().try_for_each(|turn| deliver(turn.recv()??));
                delivered.inspect_err(|_| selector.timeline.halt())
            })?;
            let mut gatherer = Gatherer::new(self, submit);
            let run = Run {
                timeline: selector.timeline,
                scope: Bounds::new(selector, &self.part.times).scope(),
                threads: self.threads,
                progress: self.progress,
            };
            let faults = match self.catalog.spans.as_ref().filter(|_| !self.has_events) {
                Some(spans) => spans.plan.with_run(&run, |run| run.feed(&mut gatherer)),
                None => run.feed(&mut gatherer),
            };
            let summary = gatherer.finish();
            deliverer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            Ok(Summary { faults, ..summary? })
        })
    }
}
