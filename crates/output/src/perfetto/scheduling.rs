//! Which task each CPU runs, as the ftrace events from which Perfetto draws its CPU tracks.
//!
//! Perfetto lets a task run until its CPU's next switch. So where switches are lost or left out, the
//! CPU is given to a task that stands for the unknown.

use rustc_hash::FxHashMap;
use tracemill_engine::{Event, Selector, TaskName};
use tracemill_model::{EventName, EventType, Extent, IntField, until_nul};

use super::proto::{FtraceEvent, SchedSwitchFtraceEvent, SchedWakingFtraceEvent};
use super::{Note, Out, at, task_text};

/// Perfetto refuses a trace with more.
const MOST_CPUS: u32 = 1024;
/// No kernel has such a state, so Perfetto shows none.
const UNKNOWN_STATE: i64 = 0x8000;
const ASLEEP: i64 = 1;

#[derive(Clone, Copy)]
pub(super) struct Task {
    tid: i32,
    priority: i32,
    comm: TaskName,
}

pub(super) enum Change {
    Switch { previous: Task, state: i64, next: Task, is_at_gap: bool },
    Waking { waker: i32, task: Task, cpu: Option<i32> },
}

struct TaskFields {
    tid: IntField,
    priority: IntField,
    /// LTTng takes this off each priority.
    offset: i32,
    comm: Extent,
}

/// An event that Perfetto knows, of ftrace, perf or LTTng.
pub(super) struct Known(Fields);

enum Fields {
    Switch([TaskFields; 2], IntField),
    Waking(TaskFields, Option<IntField>),
}

fn read(field: IntField, payload: &[u8]) -> Option<i32> {
    field.read(payload)?.cast_signed().try_into().ok()
}

impl TaskFields {
    fn read(&self, payload: &[u8]) -> Option<Task> {
        Some(Task {
            tid: read(self.tid, payload).filter(|tid| *tid >= 0)?,
            priority: read(self.priority, payload)?.saturating_add(self.offset),
            comm: TaskName::new(until_nul(self.comm.read(payload)?)),
        })
    }
}

impl Known {
    pub fn of(name: &EventName, event_type: &EventType) -> Option<Self> {
        let field = |name: &str| Some(&event_type.fields.iter().find(|it| it.name == name)?.kind);
        let task = |prefix: &str| {
            let field = |name| field(&format!("{prefix}{name}"));
            let (tid, offset) = field("tid").map_or((field("pid"), 0), |tid| (Some(tid), 100));
            let (priority, comm) = (field("prio")?.as_int()?, field("comm")?.extent()?);
            Some(TaskFields { tid: tid?.as_int()?, priority, offset, comm })
        };
        Some(Self(match name.to_string().trim_start_matches("sched:") {
            "sched_switch" => {
                Fields::Switch([task("prev_")?, task("next_")?], field("prev_state")?.as_int()?)
            }
            "sched_waking" => {
                Fields::Waking(task("")?, field("target_cpu").and_then(|cpu| cpu.as_int()))
            }
            _ => return None,
        }))
    }
}

struct Cpu {
    /// Only one stream can tell of it. The switches of others are plain events.
    stream: usize,
    /// If that is known.
    running: Option<Task>,
    since: u64,
}

#[derive(Default)]
pub(super) struct Scheduling(FxHashMap<u32, Cpu>);

/// One for each CPU, as no task runs on two.
fn unknown(cpu: u32) -> Task {
    Task { tid: i32::MAX - cpu.cast_signed(), priority: 120, comm: TaskName::new(b"[unknown]") }
}

impl Cpu {
    fn lose_track(&mut self, cpu: u32, time: u64, is_at_gap: bool, out: &mut Out<'_>) {
        if let Some(previous) = self.running.take() {
            self.since = self.since.max(time);
            let (state, next) = (UNKNOWN_STATE, unknown(cpu));
            let change = Change::Switch { previous, state, next, is_at_gap };
            out(at(self.since), Note::Scheduling(cpu, change));
        }
    }
}

impl Scheduling {
    /// An event is also shown if the selection has the task that it is about. `None` if it is not.
    pub fn take(
        &mut self,
        Known(fields): &Known,
        (event, is_selected): (Event<'_>, bool),
        cpu: Option<u32>,
        selector: &Selector<'_>,
        out: &mut Out<'_>,
    ) -> Option<()> {
        let (cpu, payload) = (cpu.filter(|cpu| *cpu < MOST_CPUS)?, event.payload);
        if self.0.get(&cpu).is_some_and(|known| known.stream != event.stream) {
            return None;
        }
        let is_shown = |task: &Task| {
            is_selected || selector.selects(Event { tid: task.tid, ..event }, &task.comm)
        };
        let mut give = |change| out(at(event.time), Note::Scheduling(cpu, change));
        let ([previous, next], state) = match fields {
            Fields::Switch(tasks, state) => (tasks, state.read(payload)?.cast_signed()),
            Fields::Waking(task, target) => {
                let (waker, task) = (event.tid.max(0), task.read(payload).filter(is_shown)?);
                give(Change::Waking { waker, task, cpu: target.and_then(|it| read(it, payload)) });
                return Some(());
            }
        };
        let (previous, next) = (previous.read(payload)?, next.read(payload)?);
        let first = Cpu { stream: event.stream, running: Some(previous), since: event.time };
        if !is_shown(&next) {
            let known = self.0.get_mut(&cpu).filter(|_| event.time <= selector.times().1)?;
            let is_seen_out = known.running.is_some_and(|task| task.tid == previous.tid);
            known.lose_track(cpu, if is_seen_out { event.time } else { 0 }, false, out);
            return None;
        }
        let known = self.0.entry(cpu).or_insert(first);
        let switch = |previous, state, next| {
            Note::Scheduling(cpu, Change::Switch { previous, state, next, is_at_gap: false })
        };
        // Perfetto will sort them by time, and so must be given them in that order.
        let time = event.time.max(known.since);
        if known.running.is_none_or(|task| task.tid != previous.tid) {
            known.lose_track(cpu, 0, false, out);
            out(at(time), switch(unknown(cpu), ASLEEP, previous));
        }
        out(at(time), switch(previous, state, next));
        (known.running, known.since) = (Some(next), time);
        Some(())
    }

    /// A stream's record stops at `time`, on one CPU or on all of its own.
    pub fn interrupt(&mut self, stream: usize, cpu: Option<u32>, time: u64, out: &mut Out<'_>) {
        let is_hit = |(own, known): &(&u32, &mut Cpu)| {
            known.stream == stream && cpu.is_none_or(|cpu| cpu == **own)
        };
        for (cpu, known) in self.0.iter_mut().filter(is_hit) {
            known.lose_track(*cpu, time, true, out);
        }
    }
}

impl Change {
    pub fn to_event(&self, timestamp: u64) -> FtraceEvent {
        let (pid, sched_switch, sched_waking) = match *self {
            Self::Switch { previous, state, next, .. } => {
                let switch = SchedSwitchFtraceEvent {
                    prev_comm: task_text(&previous.comm),
                    prev_pid: previous.tid,
                    prev_prio: previous.priority,
                    prev_state: state,
                    next_comm: task_text(&next.comm),
                    next_pid: next.tid,
                    next_prio: next.priority,
                };
                (previous.tid, Some(switch), None)
            }
            Self::Waking { waker, task: Task { tid: pid, priority: prio, comm }, cpu } => {
                let comm = task_text(&comm);
                (waker, None, Some(SchedWakingFtraceEvent { comm, pid, prio, target_cpu: cpu }))
            }
        };
        FtraceEvent { timestamp, pid: pid.cast_unsigned(), sched_switch, sched_waking }
    }
}
