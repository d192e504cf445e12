//! The lanes of one family of spans, and the check that nothing is missing from one.

use std::collections::VecDeque;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::lane::{Base, Lane, Note, Side, Spare, Turn};
use super::loss::{Losses, Reach};
use super::plan::Family;
use super::wakeup::Wakings;
use super::{Loss, Mark, Sink, Status};

/// A task still makes calls after the event that tells of its exit. So many wait for those.
const EXITING_TASKS: usize = 1024;
const LEAST_SWEPT: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    Task(i32),
    /// A CPU's interrupts, or its idle task.
    Cpu(u32),
    Key([u64; 2]),
    /// The ring of one thread at a time.
    Stream(u32),
}

impl Owner {
    /// As `==`, but with no call where the variant is known.
    #[inline(always)]
    fn is(&self, other: &Self) -> bool {
        match self {
            Self::Task(tid) => matches!(other, Self::Task(other) if other == tid),
            Self::Cpu(cpu) => matches!(other, Self::Cpu(other) if other == cpu),
            _ => self == other,
        }
    }

    #[inline(always)]
    fn last_byte(&self) -> usize {
        usize::from(match self {
            Self::Task(tid) => tid.to_le_bytes()[0],
            Self::Cpu(place) | Self::Stream(place) => place.to_le_bytes()[0],
            Self::Key([first, _]) => first.to_le_bytes()[0],
        })
    }
}

/// For each CPU, the task that the last switch gave it to, and when.
#[derive(Default)]
pub(super) struct Running(Vec<Option<(i32, u64)>>);

impl Running {
    #[inline(always)]
    pub fn get(&self, cpu: u32) -> Option<(i32, u64)> {
        *self.0.get(cpu as usize)?
    }

    #[inline(always)]
    pub fn set(&mut self, cpu: u32, tid: i32, since: u64) {
        if let Ok(cpu) = u16::try_from(cpu).map(usize::from) {
            if cpu >= self.0.len() {
                self.0.resize(cpu + 1, None);
            }
            self.0[cpu] = Some((tid, since));
        }
    }
}

pub(super) struct Track {
    pub family: Family,
    /// A span may still be shown to be complete after a loss.
    can_prove: bool,
    lanes: IndexMap<Owner, Lane, FxBuildHasher>,
    /// Where lanes were last found, by their owners' last bytes.
    hints: [u32; 256],
    spare: Spare,
    pub losses: Losses,
    /// A bit for each side of which there has been an event.
    seen: u32,
    /// Some events are known to be left out, though not lost.
    is_filtered: bool,
    /// The reason when no loss explains it.
    absent: Status,
    pub wakings: Wakings,
    exiting: VecDeque<i32>,
    swept_at: usize,
}

impl Track {
    pub fn new(family: Family, can_prove: bool) -> Self {
        Self {
            family,
            can_prove,
            lanes: IndexMap::default(),
            hints: [0; 256],
            spare: Spare::new(),
            losses: Losses::new(family == Family::Scope),
            seen: 0,
            is_filtered: false,
            absent: Status::Unrecorded,
            wakings: Wakings::default(),
            exiting: VecDeque::new(),
            swept_at: LEAST_SWEPT,
        }
    }

    #[inline(always)]
    pub fn see(&mut self, side: Side) {
        if !self.has_seen(side) {
            std::hint::cold_path();
            self.seen |= 1 << side as u32;
            if self.has_seen(Side::Begin) && self.has_seen(Side::End) && !self.is_filtered {
                self.absent = Status::Missing;
            }
        }
    }

    pub fn see_filter(&mut self) {
        (self.is_filtered, self.absent) = (true, Status::Unrecorded);
    }

    #[inline(always)]
    pub fn has_seen(&self, side: Side) -> bool {
        self.seen & 1 << side as u32 != 0
    }

    /// Brings a lane up to an event of its own.
    #[inline(always)]
    pub fn enter<'t, 's>(
        &'t mut self,
        owner: &Owner,
        mark: &Mark,
        running: &Running,
        sink: &'t mut Sink<'s>,
    ) -> Turn<'t, 's> {
        let hint = self.hints[owner.last_byte()] as usize;
        let (index, is_new) = match self.lanes.get_index(hint) {
            Some((found, _)) if owner.is(found) => (hint, false),
            _ => self.find(owner, mark),
        };
        let (absent, losses) = (self.absent, &self.losses);
        let lane = &mut self.lanes[index];
        if losses.any_since(lane.time)
            && !is_new
            && let Some(loss) = loss_since_last(losses, owner, lane, mark, running)
        {
            let turn = &mut Turn { lane, spare: &mut self.spare, sink, absent };
            interrupt(turn, loss, self.can_prove);
        }
        (lane.time, lane.cpu) = (mark.time, mark.cpu);
        Turn { lane, spare: &mut self.spare, sink, absent }
    }

    /// Returns the lane's index, and whether it is new.
    #[inline(never)]
    fn find(&mut self, &owner: &Owner, mark: &Mark) -> (usize, bool) {
        let (count, entry) = (self.lanes.len(), self.lanes.entry(owner));
        let index = entry.index();
        entry.or_insert_with(|| {
            let loss = self.losses.last(reach(owner, mark.cpu));
            Lane::new(loss.cloned().map_or(Base::Start, Base::Lost), mark.time)
        });
        self.hints[owner.last_byte()] = index.try_into().unwrap_or(0);
        (index, index == count)
    }

    /// A key is forgotten once nothing is open under it.
    pub fn leave(&mut self, owner: Owner, sink: &mut Sink<'_>) {
        if self.lanes.get(&owner).is_some_and(|lane| lane.frames().is_empty()) {
            self.lanes.swap_remove(&owner);
        } else if self.lanes.len() >= self.swept_at && !self.can_prove {
            // A key whose end was lost never comes again.
            self.catch_up(sink);
            self.lanes.retain(|_, lane| !lane.frames().is_empty());
            self.swept_at = LEAST_SWEPT.max(2 * self.lanes.len());
        }
    }

    /// Puts in doubt each lane that has had no event since a loss.
    fn catch_up(&mut self, sink: &mut Sink<'_>) {
        let absent = self.absent;
        for (owner, lane) in self.lanes.iter_mut().filter(|(_, lane)| !lane.has_exited) {
            if let Some(loss) = self.losses.first_since(lane.time, reach(*owner, lane.cpu)) {
                let turn = &mut Turn { lane, spare: &mut self.spare, sink, absent };
                interrupt(turn, loss, self.can_prove);
            }
        }
    }

    pub fn start_task(&mut self, tid: i32, mark: &Mark, sink: &mut Sink<'_>) {
        self.retire(tid, sink);
        self.lanes.insert(Owner::Task(tid), Lane::new(Base::NewTask, mark.time));
    }

    pub fn exit_task(&mut self, tid: i32, mark: &Mark, running: &Running, sink: &mut Sink<'_>) {
        let lane = self.enter(&Owner::Task(tid), mark, running, sink).lane;
        if !std::mem::replace(&mut lane.has_exited, true) {
            self.exiting.push_back(tid);
        }
        if self.exiting.len() > EXITING_TASKS
            && let Some(oldest) = self.exiting.pop_front()
            && self.lanes.get(&Owner::Task(oldest)).is_some_and(|lane| lane.has_exited)
        {
            self.retire(oldest, sink);
        }
    }

    /// A thread that calls `exec` takes the id of its process.
    pub fn renumber_task(&mut self, old: i32, new: i32, sink: &mut Sink<'_>) {
        if let Some(lane) = self.lanes.swap_remove(&Owner::Task(old)) {
            self.retire(new, sink);
            self.lanes.insert(Owner::Task(new), lane);
        }
    }

    fn retire(&mut self, tid: i32, sink: &mut Sink<'_>) {
        let (Some(mut lane), absent) = (self.lanes.swap_remove(&Owner::Task(tid)), self.absent)
        else {
            return;
        };
        let (status, loss) = match lane.has_exited {
            true => (self.status_at_exit(), None),
            false => (absent, self.losses.first_since(lane.time, Reach::Any(lane.cpu))),
        };
        let mut turn = Turn { lane: &mut lane, spare: &mut self.spare, sink, absent };
        loss.into_iter().for_each(|loss| turn.doubt(loss.clone()));
        turn.abandon(0, status);
    }

    /// A program should end its own spans before it exits.
    fn status_at_exit(&self) -> Status {
        match self.family {
            Family::Custom | Family::Marker => self.absent,
            _ => Status::NoReturn,
        }
    }

    pub fn finish(&mut self, sink: &mut Sink<'_>) {
        self.catch_up(sink);
        let (absent, at_exit) = (self.absent, self.status_at_exit());
        for lane in self.lanes.values_mut() {
            let status = if lane.has_exited { at_exit } else { Status::OpenAtEnd };
            let mut turn = Turn { lane, spare: &mut self.spare, sink, absent };
            if matches!(turn.lane.note, Note::Sleeper(sleeper) if sleeper.is_running()) {
                turn.cancel();
            }
            turn.abandon(0, status);
        }
    }
}

fn reach(owner: Owner, cpu: Option<u32>) -> Reach {
    match owner {
        Owner::Cpu(place) | Owner::Stream(place) => Reach::Only(place),
        _ => Reach::Any(cpu),
    }
}

/// A task may have run on any CPU, unless the switches show that it has kept its own.
#[inline(never)]
fn loss_since_last<'a>(
    losses: &'a Losses,
    &owner: &Owner,
    lane: &Lane,
    mark: &Mark,
    running: &Running,
) -> Option<&'a Arc<Loss>> {
    if let Some(cpu) = mark.cpu.filter(|_| mark.cpu == lane.cpu)
        && let Some((tid, since)) = running.get(cpu)
        && owner == Owner::Task(tid)
        && since <= lane.time
        && losses.first_since(lane.time, Reach::Only(cpu)).is_none()
    {
        return None;
    }
    losses.first_since(lane.time, reach(owner, lane.cpu))
}

#[inline(never)]
fn interrupt(turn: &mut Turn<'_, '_>, loss: &Arc<Loss>, can_prove: bool) {
    turn.doubt(loss.clone());
    if !can_prove {
        turn.abandon(0, turn.absent);
    }
}
