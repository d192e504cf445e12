//! Finds the times when the rate of events exploded.
//!
//! Events are looked at in slices of equal count, so that a flood is resolved as finely in nine hours
//! as in a second. A slice that comes [`RISE`] times as fast as the usual rate so far opens a surge.
//! Each event then adds one to a score, from which time takes away at that higher rate; the surge
//! lasts from where the score starts to climb to where it is highest. Most surges are the bursts that
//! every trace has, and go back into the usual rate.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tracemill_engine::{Event, TaskName, Timeline};
use tracemill_model::{EventName, Gap, Stub, TypeId};

const RISE: f64 = 5.0;
/// A flood is this many times the usual rate as a whole.
const FLOOD_RISE: f64 = 10.0;
const LEAST_EVENTS: u64 = 10_000;
/// In events a nanosecond.
const LEAST_RATE: f64 = 5e-6;
/// A rate that lasts this many times as long as all calm before it is the usual one.
const NEW_NORMAL: u64 = 10;
/// A calm that is shorter than this, and than the surge after it, is a command starting up.
const START_UP: u64 = 500_000_000;
/// More floods than this are the workload's habit, unless one has [`FLOOD_RISE`] times their events.
const MOST_FLOODS: usize = 5;
/// The first slices are short, for a trace that begins with few events.
const SLICE: (usize, usize) = (8, 256);
/// Of pairs of a type and a task. Further tasks are not told apart.
const MOST_PAIRS: usize = 1 << 16;
const SHOWN: usize = 3;

pub struct Flood<'a> {
    /// The times of its first event and its last.
    pub begin: u64,
    pub end: u64,
    pub events: u64,
    /// In events a second.
    pub rate: f64,
    pub usual_rate: f64,
    /// The few that have most of its events.
    pub types: Vec<(&'a EventName, u64)>,
    pub tasks: Vec<Task>,
}

/// The tasks of one name.
pub struct Task {
    pub comm: TaskName,
    /// That of the busiest.
    pub tid: i32,
    pub threads: u64,
    pub events: u64,
}

#[derive(Clone, Copy)]
struct Seen {
    time: u64,
    type_id: TypeId,
    tid: i32,
    comm: TaskName,
}

#[derive(Default)]
struct Tally {
    events: u64,
    pairs: FxHashMap<(TypeId, i32), (u64, TaskName)>,
}

impl Tally {
    #[inline(always)]
    fn add(&mut self, type_id: TypeId, tid: i32, comm: TaskName, events: u64) {
        self.events += events;
        let has_room = self.pairs.len() < MOST_PAIRS || self.pairs.contains_key(&(type_id, tid));
        let (tid, comm) = if has_room { (tid, comm) } else { (Stub::NO_TID, TaskName::default()) };
        let pair = self.pairs.entry((type_id, tid)).or_default();
        *pair = (pair.0 + events, comm);
    }

    fn add_all(&mut self, events: &[Seen]) {
        events.iter().for_each(|seen| self.add(seen.type_id, seen.tid, seen.comm, 1));
    }

    fn tasks(&self) -> Vec<Task> {
        let mut by_tid = BTreeMap::<_, (u64, (u64, TaskName))>::new();
        for (&(_, tid), &(events, comm)) in &self.pairs {
            let (sum, busiest) = by_tid.entry(tid).or_default();
            *sum += events;
            *busiest = if events > busiest.0 { (events, comm) } else { *busiest };
        }
        let mut threads: Vec<_> =
            by_tid.into_iter().filter(|(tid, _)| *tid != Stub::NO_TID).collect();
        threads.sort_by_key(|(_, (events, _))| Reverse(*events));
        let mut by_name = FxHashMap::default();
        for (tid, (events, (_, comm))) in threads {
            // One with no name, or with a good share of its own, stands alone.
            let alone = (comm.get().is_none() || events >= self.events / 3).then_some(tid);
            let task =
                by_name.entry((comm, alone)).or_insert(Task { comm, tid, threads: 0, events: 0 });
            (task.threads, task.events) = (task.threads + 1, task.events + events);
        }
        let mut tasks: Vec<_> = by_name.into_values().collect();
        tasks.sort_by_key(|task| (Reverse(task.events), task.tid));
        tasks.truncate(SHOWN);
        tasks
    }

    fn types<'a>(&self, timeline: &'a Timeline) -> Vec<(&'a EventName, u64)> {
        let mut by_name = BTreeMap::<_, u64>::new();
        for ((type_id, _), (events, _)) in &self.pairs {
            *by_name.entry(timeline.event_name(*type_id)).or_default() += events;
        }
        let mut types: Vec<_> = by_name.into_iter().collect();
        types.sort_by_key(|(_, events)| Reverse(*events));
        types.truncate(SHOWN);
        types
    }
}

struct Surge {
    begin: u64,
    /// Where the score was highest, and what it was.
    end: u64,
    peak: f64,
    usual_rate: f64,
    calm_time: u64,
    /// Up to `end`, and after it.
    tally: Tally,
    tail: Tally,
    lost: u64,
}

impl Surge {
    /// Returns how many of the events it takes, which is all unless it is over.
    fn follow(&mut self, events: &[Seen]) -> usize {
        let (mut count, mut risen, mut taken) = (self.tally.events + self.tail.events, 0, 0);
        for seen in events {
            let (age, fall) =
                (seen.time.saturating_sub(self.begin), seen.time.saturating_sub(self.end));
            count += 1;
            let score = count as f64 - RISE * self.usual_rate * age as f64;
            if score > self.peak {
                (self.peak, self.end, risen) = (score, seen.time.max(self.end), taken + 1);
            } else if score <= 0.0 || count > LEAST_EVENTS && fall > age / 2 {
                break;
            }
            taken += 1;
        }
        if risen > 0 {
            for ((type_id, tid), (events, comm)) in std::mem::take(&mut self.tail).pairs {
                self.tally.add(type_id, tid, comm, events);
            }
        }
        self.tally.add_all(&events[..risen]);
        self.tail.add_all(&events[risen..taken]);
        taken
    }

    fn rate(&self) -> f64 {
        self.tally.events as f64 / (self.end - self.begin).max(1) as f64
    }

    fn is_new_normal(&self) -> bool {
        let times = if self.calm_time < START_UP { 1 } else { NEW_NORMAL };
        (self.end - self.begin) / times > self.calm_time
    }

    fn is_flood(&self, usual_rate: f64) -> bool {
        self.tally.events.saturating_add(self.lost) >= LEAST_EVENTS
            && self.tally.events >= LEAST_EVENTS / 10
            && self.rate() >= LEAST_RATE.max(FLOOD_RISE * usual_rate)
            && !self.is_new_normal()
    }
}

#[derive(Default)]
pub(super) struct Detector {
    /// The slice before, in which a surge may have begun, and then the one that is being filled.
    recent: Vec<Seen>,
    judged: usize,
    limit: usize,
    /// During those two.
    lost: [u64; 2],
    /// Of the first event and the last.
    times: Option<(u64, u64)>,
    /// The events before `recent` that are in no surge or flood, the lost ones too.
    calm_events: u64,
    /// The time that says nothing of the usual rate: floods, and gaps with no count.
    set_aside: u64,
    set_aside_until: u64,
    surge: Option<Surge>,
    /// The largest first.
    floods: Vec<Surge>,
}

impl Detector {
    /// Before `latest_start`, not all recordings were running.
    #[inline(always)]
    pub fn event(&mut self, event: Event<'_>, comm: TaskName, latest_start: u64) {
        self.recent.push(Seen { time: event.time, type_id: event.type_id, tid: event.tid, comm });
        if self.recent.len() >= self.limit {
            self.judge(latest_start);
        }
    }

    pub fn gap(&mut self, gap: &Gap) {
        match (gap.count, gap.begin, gap.end) {
            (Some(count), Some(_), _) => self.lost[1] = self.lost[1].saturating_add(count),
            (Some(count), None, Some(_)) => {
                self.calm_events = self.calm_events.saturating_add(count)
            }
            (None, begin, Some(end)) => self.set_aside(begin, end),
            _ => {}
        }
    }

    fn set_aside(&mut self, begin: Option<u64>, end: u64) {
        let until = self.set_aside_until.max(end);
        self.set_aside = match (begin, self.times) {
            (_, None) => 0,
            (None, Some((first, _))) => until.saturating_sub(first),
            (Some(begin), _) => {
                self.set_aside.saturating_add(end.saturating_sub(begin.max(self.set_aside_until)))
            }
        };
        self.set_aside_until = until;
    }

    fn calm_time(&self, now: u64) -> u64 {
        let first = self.times.map_or(now, |(first, _)| first);
        now.max(self.set_aside_until).saturating_sub(first).saturating_sub(self.set_aside)
    }

    /// Up to the recent event with this index, in events a nanosecond.
    fn usual_rate(&self, index: usize) -> Option<f64> {
        let events = self.calm_events.saturating_add(index as u64);
        let time = self.calm_time(self.recent.get(index)?.time);
        (events >= 4 && time > 0).then(|| events as f64 / time as f64)
    }

    #[inline(never)]
    fn judge(&mut self, latest_start: u64) {
        let Some(last) = self.recent.last().map(|seen| seen.time) else { return };
        let before = self.times.replace((self.times.map_or(last, |(first, _)| first), last));
        if before.is_none_or(|(_, previous)| latest_start > previous.min(self.set_aside_until)) {
            self.set_aside(None, latest_start);
        }
        if self.surge.is_none() {
            self.surge = self.open(last);
        }
        if let Some(surge) = &mut self.surge {
            let taken = surge.follow(&self.recent);
            surge.lost =
                std::mem::take(&mut self.lost).into_iter().fold(surge.lost, u64::saturating_add);
            self.recent.drain(..taken);
            if !self.recent.is_empty() || surge.is_new_normal() {
                self.close();
            }
        } else {
            self.calm_down(self.judged);
            self.calm_events = self.calm_events.saturating_add(self.lost[0]);
            self.lost = [self.lost[1], 0];
        }
        self.judged = self.recent.len();
        let calm_events = usize::try_from(self.calm_events).unwrap_or(usize::MAX);
        self.limit = self.judged + calm_events.clamp(SLICE.0, SLICE.1);
    }

    fn calm_down(&mut self, events: usize) {
        self.recent.drain(..events);
        self.calm_events = self.calm_events.saturating_add(events as u64);
    }

    fn open(&mut self, last: u64) -> Option<Surge> {
        let threshold = RISE * self.usual_rate(self.judged)?;
        let score = |index: usize| {
            let time = last.saturating_sub(self.recent[index].time);
            (self.recent.len() - index) as f64 - threshold * time as f64
        };
        if score(self.judged) <= 1.0 {
            return None;
        }
        let onset = (0..self.recent.len()).max_by(|a, b| score(*a).total_cmp(&score(*b)))?;
        let (usual_rate, begin) = (self.usual_rate(onset)?, self.recent[onset].time);
        self.calm_down(onset);
        let (calm_time, [tally, tail]) = (self.calm_time(begin), Default::default());
        Some(Surge { begin, end: begin, peak: 0.0, usual_rate, calm_time, tally, tail, lost: 0 })
    }

    fn close(&mut self) {
        let Some(mut surge) = self.surge.take() else { return };
        let mut calm_events = std::mem::take(&mut surge.tail).events;
        if surge.is_flood(surge.usual_rate) {
            self.set_aside(Some(surge.begin), surge.end);
            self.floods.push(surge);
            self.floods.sort_by_key(|flood| Reverse(flood.tally.events));
            self.floods.truncate(MOST_FLOODS + 1);
        } else {
            calm_events = (calm_events + surge.tally.events).saturating_add(surge.lost);
        }
        self.calm_events = self.calm_events.saturating_add(calm_events);
    }

    pub fn finish(mut self, timeline: &Timeline) -> Vec<Flood<'_>> {
        self.judge(0);
        self.close();
        self.calm_down(self.recent.len());
        let calm_time = self.calm_time(self.times.map_or(0, |(_, last)| last));
        let overall = self.calm_events as f64 / calm_time.max(1) as f64;
        let habit = self.floods.get(MOST_FLOODS).map_or(0, |flood| flood.tally.events);
        self.floods.retain(|flood| {
            flood.is_flood(overall) && flood.tally.events as f64 >= FLOOD_RISE * habit as f64
        });
        self.floods.sort_by_key(|flood| flood.begin);
        let floods = self.floods.iter().map(|surge| Flood {
            begin: surge.begin,
            end: surge.end,
            events: surge.tally.events,
            rate: surge.rate() * 1e9,
            usual_rate: surge.usual_rate * 1e9,
            types: surge.tally.types(timeline),
            tasks: surge.tally.tasks(),
        });
        floods.collect()
    }
}
