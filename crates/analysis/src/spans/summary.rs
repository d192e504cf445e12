//! The figures of all spans, by name. Only complete ones enter them.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use tracemill_engine::{Faults, Item, Queue, Run, Sequencer};
use tracemill_model::TimeUnit;

use super::ledger::Ledger;
use super::tally::{Chore, Chores, Tally};
use super::{Durations, Found, Kept, Kind, Loss, Pairing, Plan, Span, Status};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RowName {
    Text(Box<[u8]>),
    Unknown,
    Others,
}

pub struct Row {
    pub kind: Kind,
    pub unit: TimeUnit,
    pub name: RowName,
    pub durations: Durations,
    pub self_time: u64,
    /// Some spans add nothing to `self_time`, as what happened inside them is not known.
    pub lacks_self_time: bool,
    pub unpaired: u64,
    /// The longest first.
    pub slowest: Vec<Span>,
}

/// The begins and ends that have one reason.
#[derive(Default)]
pub struct Unpaired {
    pub count: u64,
    /// What the first of them blames.
    pub loss: Option<Arc<Loss>>,
}

#[derive(Default)]
pub struct Summary {
    /// By kind, and then the largest total first.
    pub rows: Vec<Row>,
    pub unpaired: BTreeMap<Status, Unpaired>,
    /// The longest first.
    pub slowest: Vec<Kept>,
}

/// How many of the longest complete spans are to be kept.
#[derive(Clone, Copy, Default)]
pub struct Slowest {
    /// With their fields.
    pub of_all: usize,
    pub of_each_name: usize,
}

impl Summary {
    /// A trace that tells of a gap too late is read twice.
    pub fn of<'a>(plan: &'a Plan<'a>, run: &Run<'_>, slowest: Slowest) -> (Self, Faults) {
        let mut late_gaps = None;
        loop {
            let ledger = &Ledger::default();
            let (tally, chores) = (Tally::new(plan, ledger, slowest), Chores { plan, ledger });
            let mut job = Job { pairing: Pairing::new(plan, late_gaps), tally };
            job.pairing.gives_fields = slowest.of_all > 0;
            let faults = plan.with_run(run, |run| run.write(&mut job, &chores, &mut io::sink()));
            late_gaps = job.pairing.finish(&mut |found| job.tally.add(found, &mut drop));
            if late_gaps.is_none() {
                return (job.tally.finish(), faults.unwrap_or_default());
            }
        }
    }
}

struct Job<'a, 'l> {
    pairing: Pairing<'a>,
    tally: Tally<'a, 'l>,
}

impl Sequencer for Job<'_, '_> {
    type Note = Chore;

    #[inline(always)]
    fn take(&mut self, item: Item<'_>, queue: &mut Queue<Chore>) {
        let sink = &mut |found: Found<'_>| self.tally.add(found, &mut |it| queue.push_note(it));
        self.pairing.take(item, sink);
    }
}
