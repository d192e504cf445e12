//! One event's way from its track to its lane.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use tracemill_engine::{Event, RecordedNames};
use tracemill_model::{FieldKind, IntField, Stub, TimeUnit};

use super::block::Stage;
use super::lane::{Base, Edge, Side, Turn};
use super::loss::Reach;
use super::name::{marker_side, read_text, value_of};
use super::plan::{Action, Meaning};
use super::track::{Owner, Running, Track};
use super::wakeup::Subject;
use super::{Cause, Loss, Plan, Sink, Status};

pub(super) struct Step<'t, 's, 'a> {
    pub plan: &'t Plan<'a>,
    pub track: &'t mut Track,
    pub running: &'t Running,
    pub names: &'t mut RecordedNames,
    pub edge: &'t Edge,
    pub event: Event<'t>,
    pub sink: &'t mut Sink<'s>,
}

pub(super) fn read_tid(field: IntField, payload: &[u8]) -> i32 {
    field.read(payload).and_then(|tid| tid.cast_signed().try_into().ok()).unwrap_or(Stub::NO_TID)
}

/// The first field counts in full, and the others by a digest.
fn key(fields: &[&FieldKind], payload: &[u8]) -> Owner {
    let mut values = fields.iter().map(|field| value_of(field, payload));
    let first = values.next().flatten().unwrap_or(u64::MAX);
    Owner::Key([first, values.fold(0, |all, value| FxBuildHasher.hash_one((all, value)))])
}

impl<'s> Step<'_, 's, '_> {
    #[inline(always)]
    pub fn follow(&mut self, meaning: &Meaning<'_>, unit: TimeUnit) -> Option<()> {
        let (edge, payload) = (self.edge, self.event.payload);
        match &meaning.action {
            Action::Nest { side, identity, keys } => {
                let identity = identity.as_ref().and_then(|identity| identity.read(payload));
                if keys.is_empty() {
                    self.of_task(*side)?.nest(*side, edge, payload, identity);
                } else {
                    let owner = key(keys, payload);
                    self.enter(*side, Some(&owner))?.nest(*side, edge, payload, identity);
                    self.track.leave(owner, self.sink);
                }
            }
            Action::Scope(part, name) => {
                let owner = Owner::Stream(u32::try_from(edge.mark.stream).ok()?);
                self.enter(Side::Begin, Some(&owner))?.scope(*part, *name, edge, payload);
            }
            Action::Marker(text) => {
                let side = marker_side(read_text(*text, payload))?;
                self.of_task(side)?.nest(side, edge, payload, None);
            }
            Action::Enter(call) => self.of_task(Side::Begin)?.enter_call(edge, payload, call),
            Action::Exit(call) => {
                let tells_time = unit == TimeUnit::Nanoseconds;
                self.of_task(Side::End)?.exit_call(edge, payload, call, tells_time);
            }
            Action::Syscall(syscall) => {
                if syscall.take(&mut self.of_task(syscall.side)?, edge, payload) {
                    self.track.exit_task(edge.tid, &edge.mark, self.running, self.sink);
                }
            }
            Action::Alternate(side) => self.of_task(*side)?.alternate(*side, edge, payload, None),
            Action::Interrupt(side, identity) => {
                let mut turn = self.enter(*side, edge.mark.cpu.map(Owner::Cpu).as_ref())?;
                turn.interrupt(*side, edge, payload, identity.read(payload));
            }
            Action::Block(stage, request) => {
                self.track.see(if *stage == Stage::Complete { Side::End } else { Side::Begin });
                request.take(*stage, edge, payload, self.track, self.sink);
            }
            Action::Wake { task, is_queued, follows_waking } => {
                let edge = self.about(task)?;
                self.track.see(Side::Begin);
                let needs_waking = self.track.wakings.take(*is_queued, *follows_waking);
                let mut turn = self.of_sleeper(edge.tid);
                if needs_waking && matches!(turn.lane.base, Base::Start | Base::Lost(_)) {
                    turn.miss_waking();
                } else {
                    turn.wake(&edge, payload, *is_queued);
                }
            }
            Action::Switch { previous, state, next } => {
                let (previous, next) = (read_tid(*previous, payload), self.about(next));
                self.check_switch(previous);
                if previous > 0 {
                    let state = state.and_then(|state| state.read(payload));
                    self.of_sleeper(previous).switch_out(state, next.is_none());
                }
                let (next, has_wakeups) = (next?, self.track.has_seen(Side::Begin));
                self.of_sleeper(next.tid).switch_in(&next, payload, previous == 0, has_wakeups);
            }
        }
        Some(())
    }

    /// Each CPU has an idle task of its own, and all have the id 0.
    #[inline(always)]
    fn of_task(&mut self, side: Side) -> Option<Turn<'_, 's>> {
        let owner = match self.edge.tid {
            Stub::NO_TID => None,
            0 => self.edge.mark.cpu.map(Owner::Cpu),
            tid => Some(Owner::Task(tid)),
        };
        self.enter(side, owner.as_ref())
    }

    #[inline(always)]
    fn enter(&mut self, side: Side, owner: Option<&Owner>) -> Option<Turn<'_, 's>> {
        self.track.see(side);
        match owner {
            Some(owner) => Some(self.track.enter(owner, &self.edge.mark, self.running, self.sink)),
            None => {
                give_ownerless(self.track, side, self.edge, self.event.payload, self.sink);
                None
            }
        }
    }

    /// The task is woken from elsewhere, so that its own CPU vouches for nothing.
    #[inline(always)]
    fn of_sleeper(&mut self, tid: i32) -> Turn<'_, 's> {
        self.track.enter(&Owner::Task(tid), &self.edge.mark, &Running::default(), self.sink)
    }

    /// The event as if it had happened in the task that it is about, unless that is the idle one.
    #[inline(always)]
    fn about(&mut self, task: &Subject) -> Option<Edge> {
        let tid = Some(read_tid(task.tid, self.event.payload)).filter(|tid| *tid > 0)?;
        let comm = *self.names.name(tid, task.comm.read(self.event.payload).unwrap_or_default());
        let is_selected = self.plan.selector.selects(Event { tid, ..self.event }, &comm);
        Some(Edge { tid, comm, is_selected, ..*self.edge })
    }

    /// If a CPU loses another task than it was last given, only some tasks' switches are recorded.
    #[inline(always)]
    fn check_switch(&mut self, previous: i32) {
        self.track.see(Side::End);
        if let Some(cpu) = self.edge.mark.cpu
            && let Some((given, since)) = self.running.get(cpu)
            && given != previous
            && self.track.losses.first_since(since, Reach::Only(cpu)).is_none()
        {
            self.track.see_filter();
        }
    }
}

/// A task is often unknown because of a gap, which is then the reason.
#[cold]
fn give_ownerless(track: &mut Track, side: Side, edge: &Edge, payload: &[u8], sink: &mut Sink<'_>) {
    let losses = &mut track.losses;
    let gap = edge.mark.cpu.and_then(|cpu| losses.first_since(edge.mark.time, Reach::Only(cpu)));
    let reason = gap.cloned().map_or(Status::NoTask.into(), Into::into);
    losses.add(&Arc::new(Loss::at(&edge.mark, Cause::NoTask)));
    edge.give_alone(side, payload, reason, 0, None, sink);
}
