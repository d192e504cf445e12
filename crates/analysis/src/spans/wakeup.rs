//! From the waking of a task to the switch that gives it a CPU.
//!
//! A task can be woken while it still runs, and one that was preempted gets a CPU with no wake-up.
//! Neither is a span.

use tracemill_model::{Extent, IntField};

use super::Status;
use super::lane::{Base, Edge, Note, Turn};

/// Where an event names a task other than the running one.
#[derive(Clone, Copy)]
pub(super) struct Subject {
    pub tid: IntField,
    pub comm: Extent,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Unknown,
    Running,
    Preempted,
    Asleep,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sleeper {
    state: State,
    /// `sched_wakeup` has followed, so the task is on a run queue.
    is_queued: bool,
    /// It has been seen to switch with the idle task, so a filter by task lets its switches through.
    is_followed: bool,
}

impl Sleeper {
    pub fn is_running(self) -> bool {
        self.state == State::Running
    }
}

/// Tells whether `sched_waking` is recorded. A trace may have its format all the same.
#[derive(Default)]
pub(super) struct Wakings {
    are_seen: bool,
    wakeups: u8,
}

impl Wakings {
    /// So many `sched_wakeup` may come first whose wakings lie before the start.
    const MOST_CUT_OFF: u8 = 3;

    /// Returns whether a waking belongs before this event.
    #[inline(always)]
    pub fn take(&mut self, is_queued: bool, follows_waking: bool) -> bool {
        self.are_seen |= !is_queued;
        self.wakeups = self.wakeups.saturating_add(follows_waking.into());
        follows_waking && (self.are_seen || self.wakeups <= Self::MOST_CUT_OFF)
    }
}

impl Turn<'_, '_> {
    #[inline(always)]
    fn update(&mut self, change: impl FnOnce(&mut Self, &mut Sleeper)) {
        let mut sleeper = match self.lane.note {
            Note::Sleeper(sleeper) => sleeper,
            _ => Sleeper::default(),
        };
        change(self, &mut sleeper);
        (self.lane.note, self.lane.base) = (Note::Sleeper(sleeper), Base::Nothing);
    }

    /// `sched_waking` comes first, if it is recorded, and then `sched_wakeup`, which `is_queued`.
    pub fn wake(&mut self, edge: &Edge, payload: &[u8], is_queued: bool) {
        self.update(|turn, sleeper| {
            if matches!(turn.lane.base, Base::Lost(_)) {
                sleeper.state = State::Unknown;
            }
            let goes_on = is_queued && !sleeper.is_queued && turn.depth() > 0;
            if !goes_on {
                if turn.absent == Status::Unrecorded && !sleeper.is_followed {
                    turn.abandon(0, turn.absent);
                }
                turn.cancel();
                turn.open(edge, payload, None);
            }
            if is_queued && sleeper.is_running() && turn.absent != Status::Unrecorded {
                turn.cancel();
            }
            sleeper.is_queued = is_queued;
        });
    }

    /// The task has been woken, at a time that the trace does not cover.
    pub fn miss_waking(&mut self) {
        self.lane.note = Note::Sleeper(Sleeper { state: State::Asleep, ..Sleeper::default() });
    }

    /// A waking may come just before the switch that puts its task to sleep.
    pub fn switch_out(&mut self, state: Option<u64>, is_to_idle: bool) {
        // The higher bits mark preemption, and differ from kernel to kernel.
        let is_preempted = state.is_some_and(|state| state & 0xff == 0);
        self.update(|turn, sleeper| {
            if is_preempted || sleeper.is_queued {
                turn.cancel();
            }
            sleeper.state = if is_preempted { State::Preempted } else { State::Asleep };
            sleeper.is_followed |= is_to_idle;
        });
    }

    /// `has_wakeups` says whether any have been recorded.
    pub fn switch_in(
        &mut self,
        edge: &Edge,
        payload: &[u8],
        is_from_idle: bool,
        has_wakeups: bool,
    ) {
        self.update(|turn, sleeper| {
            sleeper.is_followed |= is_from_idle;
            if turn.depth() == 0 {
                let is_lost = matches!(turn.lane.base, Base::Start | Base::Lost(_));
                if is_lost && has_wakeups && sleeper.state == State::Asleep {
                    turn.orphan(edge, payload, turn.base_reason());
                }
            } else if turn.absent == Status::Unrecorded && !sleeper.is_followed {
                // It may have run and slept again, unseen.
                turn.abandon(0, turn.absent);
            } else {
                turn.close(edge, payload, None);
            }
            sleeper.state = State::Running;
        });
    }
}
