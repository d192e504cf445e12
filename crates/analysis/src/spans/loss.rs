//! The times at which a track may lack events.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracemill_model::{Gap, GapCause};

use super::{Mark, Status};

/// For each CPU. Forgetting older ones only makes a later one take the blame.
const REMEMBERED: usize = 256;

/// A stretch of one CPU's time that cannot be vouched for. An end that is `None` is open.
#[derive(Clone, Debug)]
pub struct Loss {
    pub cause: Cause,
    pub stream: usize,
    /// `None` may be any.
    pub cpu: Option<u32>,
    pub begin: Option<u64>,
    pub end: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Cause {
    Gap(Gap),
    /// The stream's headers begin late or end early.
    Uncovered,
    /// The trace is an excerpt that was selected by the events' fields.
    Selected,
    /// Only one of so many events was recorded.
    Sampled,
    /// A begin or an end has no task, and so may be any task's.
    NoTask,
    ClockStepsBack,
    /// Several requests for one sector are under way.
    Overlap,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gap(gap) => gap.cause.name(),
            Self::Uncovered => "uncovered",
            Self::Selected => "selected",
            Self::Sampled => "sampled",
            Self::NoTask => "no_task",
            Self::ClockStepsBack => "clock_steps_back",
            Self::Overlap => "overlap",
        }
    }

    /// How many events are missing, if the trace says.
    pub fn count(self) -> Option<u64> {
        if let Self::Gap(gap) = self { gap.count } else { None }
    }
}

impl Loss {
    pub(super) fn at(mark: &Mark, cause: Cause) -> Self {
        let (stream, cpu, time) = (mark.stream, mark.cpu, Some(mark.time));
        Self { cause, stream, cpu, begin: time, end: time }
    }

    pub fn status(&self) -> Status {
        match self.cause {
            Cause::Gap(gap) => match gap.cause {
                GapCause::LeftOut | GapCause::Expired => Status::Uncovered,
                GapCause::Overwritten if gap.begin.is_none() => Status::Uncovered,
                _ => Status::Gap,
            },
            Cause::Uncovered => Status::Uncovered,
            Cause::Selected | Cause::Sampled => Status::Unrecorded,
            Cause::NoTask => Status::NoTask,
            Cause::ClockStepsBack | Cause::Overlap => Status::Ambiguous,
        }
    }

    /// An event from this time on may come after what is lost.
    pub(super) fn due(&self) -> u64 {
        let next = |begin: u64| begin.saturating_add((!self.includes_its_ends()).into());
        self.begin.map_or(0, |begin| next(begin).min(self.end.unwrap_or(u64::MAX)))
    }

    /// An event before this time may come before what is lost.
    pub(super) fn until(&self) -> u64 {
        let least = self.begin.map_or(0, |begin| begin.saturating_add(1));
        let next = |end: u64| end.saturating_add(self.includes_its_ends().into());
        self.end.map_or(u64::MAX, |end| next(end).max(least))
    }

    fn includes_its_ends(&self) -> bool {
        matches!(self.cause, Cause::ClockStepsBack)
    }
}

/// Where a lane's events may have happened.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    Only(u32),
    /// On any CPU, but most likely on this one.
    Any(Option<u32>),
}

/// Losses of which each ends later than the one before.
#[derive(Default)]
struct Recent(VecDeque<Arc<Loss>>);

impl Recent {
    fn add(&mut self, loss: &Arc<Loss>) {
        if self.0.back().is_none_or(|last| last.until() < loss.until()) {
            if self.0.len() == REMEMBERED {
                self.0.pop_front();
            }
            self.0.push_back(loss.clone());
        }
    }

    fn first_since(&self, time: u64) -> Option<&Arc<Loss>> {
        self.0.get(self.0.partition_point(|loss| loss.until() <= time))
    }
}

/// Those that have begun by now.
#[derive(Default)]
pub(super) struct Losses {
    until: u64,
    all: Recent,
    by_cpu: FxHashMap<Option<u32>, Recent>,
    /// Each lane has a stream to itself, whose number stands in for a CPU's.
    is_by_stream: bool,
}

impl Losses {
    pub fn new(is_by_stream: bool) -> Self {
        Self { is_by_stream, ..Self::default() }
    }

    pub fn add(&mut self, loss: &Arc<Loss>) {
        let place = match loss.cause {
            _ if !self.is_by_stream => loss.cpu,
            // Such a lane ends when its stream does, however long the others go on.
            Cause::Uncovered if loss.end.is_none() => return,
            Cause::Selected => None,
            _ => u32::try_from(loss.stream).ok(),
        };
        self.until = self.until.max(loss.until());
        self.all.add(loss);
        self.by_cpu.entry(place).or_default().add(loss);
    }

    #[inline(always)]
    pub fn any_since(&self, time: u64) -> bool {
        time < self.until
    }

    /// The likeliest to hold what followed an event at `time`.
    pub fn first_since(&self, time: u64, reach: Reach) -> Option<&Arc<Loss>> {
        let of = |cpu| self.by_cpu.get(&cpu)?.first_since(time);
        match reach {
            Reach::Only(cpu) => of(Some(cpu)).or_else(|| of(None)),
            Reach::Any(cpu) => of(cpu).or_else(|| self.all.first_since(time)),
        }
    }

    /// The likeliest to hold what came before an event of now.
    pub fn last(&self, reach: Reach) -> Option<&Arc<Loss>> {
        let of = |cpu| self.by_cpu.get(&cpu)?.0.back();
        match reach {
            Reach::Only(cpu) => of(Some(cpu)).or_else(|| of(None)),
            Reach::Any(_) => self.all.0.back(),
        }
    }
}
