//! `check`: whether a record is whole, and if not, what it lacks.

mod flood;
mod holes;
mod lane;
mod sizing;
mod survey;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;

pub use flood::{Flood, Task};
pub use lane::{Lane, Loss, Presence, Steps, is_overflow};
pub use sizing::{Base, Sizing, Tracer};
pub(crate) use survey::Surveyor;
pub use survey::{Losses, Survey};
use tracemill_engine::{
    Faults, Item, Queue, Run, Selection, SelectionError, Selector, Sequencer, Timeline,
};
use tracemill_model::{Account, EventName, Shortfall, Stream, TimeUnit};

pub struct Verdict<'a> {
    pub survey: Survey<'a>,
    pub faults: Faults,
    /// The most frequent first.
    pub undecoded: Vec<Undecoded<'a>>,
    /// In order of time.
    pub floods: Vec<Flood<'a>>,
    /// How many events of each type are selected.
    pub by_type: Vec<u64>,
}

/// The events of a type that may not be shown as their producer would show them.
pub struct Undecoded<'a> {
    pub name: &'a EventName,
    pub events: u64,
    pub shortfall: Shortfall,
}

impl<'a> Verdict<'a> {
    /// Reads all of a timeline.
    pub fn of(timeline: &'a Timeline, threads: NonZeroUsize) -> Result<Self, SelectionError> {
        let selector = Selector::new(timeline, &Selection::default())?;
        let run = Run { timeline, scope: timeline.everything(), threads, progress: &|_| {} };
        Ok(Self::of_run(timeline, &selector, run))
    }

    /// `timeline` is the selector's, which may live longer.
    pub fn of_run<'s>(
        timeline: &'a Timeline,
        selector: &'s Selector<'s>,
        mut run: Run<'_>,
    ) -> Self {
        let mut checker = Checker {
            surveyor: Surveyor::new(selector),
            detector: flood::Detector::default(),
            by_type: timeline.type_ids().map(|_| 0).collect(),
        };
        // Events that are not selected still show how long the recording is.
        run.scope.is_needed = None;
        let faults = run.feed(&mut checker);
        let survey = checker.surveyor.finish(timeline);
        let tells_time = survey.is_on_one_axis() && survey.unit == TimeUnit::Nanoseconds;
        Self {
            floods: if tells_time { checker.detector.finish(timeline) } else { Vec::new() },
            undecoded: undecoded(timeline, &checker.by_type),
            by_type: checker.by_type,
            survey,
            faults,
        }
    }

    /// Takes a recorder's word for the events, and reads only what the files say beside them. It
    /// knows no floods and no types. `None` unless each stream has an account and the record is whole.
    pub fn of_accounts(
        timeline: &'a Timeline,
        account_of: impl Fn(&Stream) -> Option<Account>,
    ) -> Option<Self> {
        let selector = Selector::new(timeline, &Selection::default()).ok()?;
        let mut surveyor = Surveyor::new(&selector);
        for (index, stream) in timeline.streams().enumerate() {
            surveyor.credit(index, account_of(stream)?);
        }
        let verdict = Self {
            survey: surveyor.finish(timeline),
            faults: Faults::default().with_those_of(timeline),
            undecoded: Vec::new(),
            floods: Vec::new(),
            by_type: Vec::new(),
        };
        let mut omissions = timeline.sources().iter().filter_map(|source| source.omissions());
        (verdict.is_whole() && omissions.all(|all| all.is_empty())).then_some(verdict)
    }

    /// A flood is no flaw of the record, nor is an argument that only the running kernel knows.
    pub fn is_whole(&self) -> bool {
        self.survey.losses.is_empty()
            && self.survey.lanes.iter().all(|lane| lane.steps.count == 0)
            && self.faults.omitted == 0
            && self.faults.first.iter().all(|fault| fault.kind.is_harmless())
            && self.undecoded.iter().all(|events| events.shortfall != Shortfall::NoFormat)
            && self.survey.filters().next().is_none()
    }
}

struct Checker<'a> {
    surveyor: Surveyor<'a>,
    detector: flood::Detector,
    by_type: Vec<u64>,
}

impl Sequencer for Checker<'_> {
    type Note = ();

    #[inline(always)]
    fn take(&mut self, item: Item<'_>, _: &mut Queue<()>) {
        match item {
            Item::Event(mut event) => {
                if let Some((_, comm)) = self.surveyor.admit(&mut event) {
                    self.by_type[event.type_id.index()] += 1;
                    self.detector.event(event, comm, self.surveyor.latest_start);
                }
            }
            Item::Gap { stream, gap } => {
                if self.surveyor.admit_gap(stream, gap) {
                    self.detector.gap(gap);
                }
            }
        }
    }
}

fn undecoded<'a>(timeline: &'a Timeline, by_type: &[u64]) -> Vec<Undecoded<'a>> {
    let mut by_name = BTreeMap::new();
    for (id, events) in timeline.type_ids().zip(by_type).filter(|(_, events)| **events > 0) {
        if let Some(shortfall) = timeline.event_type(id).message.shortfall() {
            let name = timeline.event_name(id);
            let key = (name, shortfall == Shortfall::NoFormat);
            by_name.entry(key).or_insert(Undecoded { name, events: 0, shortfall }).events += events;
        }
    }
    let mut undecoded: Vec<_> = by_name.into_values().collect();
    undecoded.sort_by_key(|undecoded| Reverse(undecoded.events));
    undecoded
}
