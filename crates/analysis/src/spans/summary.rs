//! The figures of all spans, by name. Only complete ones enter them.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use tracemill_engine::{Faults, Item, Queue, Run, Sequencer};
use tracemill_model::TimeUnit;

use super::tally::{Chore, Chores, Tally};
use super::{Durations, Kept, Kind, Loss, Pairing, Plan, Span, Status};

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
    /// A few, the longest first.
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

impl Summary {
    /// Keeps the `slowest` complete spans too. A trace that tells of a gap too late is read twice.
    pub fn of<'a>(plan: &'a Plan<'a>, run: &Run<'_>, slowest: usize) -> (Self, Faults) {
        let mut late_gaps = None;
        loop {
            let (tally, chores) = (Tally::new(plan, slowest), Chores::new(plan));
            let mut job = Job { pairing: Pairing::new(plan, late_gaps), tally };
            job.pairing.gives_fields = slowest > 0;
            let faults = plan.with_run(run, |run| run.write(&mut job, &chores, &mut io::sink()));
            let do_at_once = &mut |chore| chores.carry_out(&chore);
            late_gaps = job.pairing.finish(&mut |found| job.tally.add(found, do_at_once));
            if late_gaps.is_none() {
                return (job.tally.finish(chores), faults.unwrap_or_default());
            }
        }
    }
}

struct Job<'a> {
    pairing: Pairing<'a>,
    tally: Tally<'a>,
}

impl Sequencer for Job<'_> {
    type Note = Chore;

    #[inline(always)]
    fn take(&mut self, item: Item<'_>, queue: &mut Queue<Chore>) {
        let pass_on = &mut |chore| queue.push_note(chore);
        self.pairing.take(item, &mut |found| self.tally.add(found, pass_on));
    }
}
