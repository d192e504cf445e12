//! What trace-cmd remembers from one event to the next.

use rustc_hash::FxHashMap;
use tracemill_engine::{Event, Item, Leaf, PerTask, Queue, Sequencer, TaskName, Ticket};
use tracemill_model::{
    CallExit, Extent, Gap, GapCause, IntField, Phrase, Role, Text, TypeId, until_nul,
};
use tracemill_tracefmt::Kernel;

use super::filter::{Condition, Facts};
use super::line::{TimeLayout, rounded_microseconds, task_column};
use super::messages::{Detail, Wording};
use super::report::Report;
use super::spelling::find_symbol;
use super::wakeups::Wakeups;

const HARD_IRQ: u8 = 1 << 3;
const SOFT_IRQ: u8 = 1 << 4;

#[derive(Clone, Copy)]
pub(super) struct Note {
    pub task: Phrase,
    pub since_last: Option<i64>,
    pub detail: Detail,
    /// The line about the gap has taken this line's prefix.
    pub follows_gap: bool,
}

pub(super) struct Sequence<'a> {
    report: &'a Report<'a>,
    streams: Vec<StreamState>,
    /// For each instance, the entry whose line waits for the instance's next event.
    entries: Vec<Option<Entry>>,
    /// For each file. The first name for a pid stays.
    names: Vec<PerTask<TaskName>>,
    types: Vec<Option<Box<TypeRule<'a>>>>,
    /// For each CPU, the chain of callers that function events are indented by.
    callers: FxHashMap<Option<u32>, Vec<&'a [u8]>>,
    hidden_contexts: u8,
    /// Whether any flag hides events. Without one, and without `adjusts_time`, lines go a short way.
    is_selective: bool,
    adjusts_time: bool,
    scratch: Text,
    last_line: LastLine,
    pub wakeups: Wakeups,
    /// Gaps for which trace-cmd's text has no line.
    pub unshown_gaps: u64,
}

struct StreamState {
    file: usize,
    instance: usize,
    cpu: Option<u32>,
    is_selected: bool,
    /// `--ts-diff` goes by the rounded times that are shown.
    is_rounded: bool,
    gap: Option<Gap>,
    shows_stack: bool,
    /// The column of the last line's task, and the pid and the number of names that it was made for.
    task: (Phrase, Option<(i32, usize)>),
}

struct Entry {
    ticket: Ticket,
    stream: usize,
    tid: i32,
    function: Option<u64>,
}

struct TypeRule<'a> {
    /// `None` if no filter selects anything.
    shows: Option<Vec<Condition<'a>>>,
    hides: Vec<Condition<'a>>,
    is_stack: bool,
    kind: Kind<'a>,
    /// The tasks that a plugin learns the names of.
    names: Vec<(IntField, Extent)>,
}

#[repr(u8)]
enum Kind<'a> {
    Plain,
    Entry { function: IntField },
    Exit(&'a CallExit),
    Function { function: IntField, parent: IntField, kernel: &'a Kernel },
    Wakeup { pid: IntField, success: Option<IntField> },
    Switch { pid: IntField, priority: IntField },
}

impl<'a> Sequence<'a> {
    pub fn new(report: &'a Report<'a>) -> Self {
        let (timeline, flags, mut instances) =
            (&report.timeline, report.flags, FxHashMap::default());
        let streams: Vec<_> = (timeline.streams().enumerate())
            .map(|(index, stream)| {
                let (file, count) = (timeline.source_index(index), instances.len());
                let has_cpu = |cpu: u32| {
                    flags.cpu.is_empty() || flags.cpu.iter().any(|list| list.contains(cpu.into()))
                };
                StreamState {
                    file,
                    instance: *instances.entry((file, &stream.instance)).or_insert(count),
                    cpu: stream.cpu,
                    is_selected: stream.cpu.is_none_or(has_cpu),
                    is_rounded: report.files[file].trace.notes().names_its_clock
                        && report.time_layout(index) == TimeLayout::Microseconds,
                    gap: None,
                    shows_stack: false,
                    task: (Phrase::EMPTY, None),
                }
            })
            .collect();
        let names = report.files.iter().map(|file| {
            let saved =
                file.trace.cmdlines().iter().rev().map(|(pid, name)| (*pid, TaskName::new(name)));
            saved.chain([(0, TaskName::new(b"<idle>"))]).collect()
        });
        let hidden_contexts =
            u8::from(flags.no_hard_irqs) * HARD_IRQ + u8::from(flags.no_soft_irqs) * SOFT_IRQ;
        Self {
            report,
            is_selective: hidden_contexts != 0
                || streams.iter().any(|stream| !stream.is_selected)
                || report.files.iter().any(|file| !file.filters.is_empty()),
            adjusts_time: report.origin != 0 || flags.ts_check || flags.ts_diff,
            scratch: Text::default(),
            streams,
            entries: instances.iter().map(|_| None).collect(),
            names: names.collect(),
            types: timeline.type_ids().map(|_| None).collect(),
            callers: FxHashMap::default(),
            hidden_contexts,
            last_line: LastLine::default(),
            wakeups: Wakeups::default(),
            unshown_gaps: 0,
        }
    }

    #[inline(always)]
    fn take_event(&mut self, mut event: Event<'_>, queue: &mut Queue<Note>) {
        let report = self.report;
        let rule = &**self.types[event.type_id.index()]
            .get_or_insert_with(|| Box::new(TypeRule::new(report, event.type_id)));
        let stream = &mut self.streams[event.stream];
        let follows_gap = stream.gap.is_some();
        let waiting = &mut self.entries[stream.instance];
        if waiting.is_some()
            && let Some(entry) = waiting.take()
        {
            let (is_same_task, note) = (
                (entry.stream, entry.tid) == (event.stream, event.tid),
                queue.release(entry.ticket),
            );
            if let (Kind::Exit(exit), Some(note), true, false) =
                (&rule.kind, note, is_same_task, follows_gap)
                && exit.function.read(event.payload) == entry.function
                && let Some(duration) = exit.duration(event.payload)
            {
                let return_value =
                    exit.return_value.and_then(|field| field.unsigned().read(event.payload));
                note.detail = Detail::Leaf(Leaf { duration, return_value });
                return;
            }
        }

        let names = &mut self.names[stream.file];
        if self.is_selective && !rule.shows(event, names, self.hidden_contexts, stream) {
            self.unshown_gaps += u64::from(stream.gap.take().is_some() && stream.is_selected);
            return;
        }
        let made_for = Some((event.tid, names.task_count()));
        if stream.task.1 != made_for {
            let (comm, is_narrow) = (comm(names, event.tid), report.flags.latency_layout);
            stream.task = (task_column(comm, event.tid, is_narrow, &mut self.scratch), made_for);
        }
        for (pid, name) in &rule.names {
            if let Some(pid) = pid.read(event.payload).and_then(|pid| i32::try_from(pid).ok())
                && names.get(pid).is_none()
            {
                names.set(
                    pid,
                    TaskName::new(until_nul(name.read(event.payload).unwrap_or_default())),
                );
            }
        }

        let mut note =
            Note { task: stream.task.0, since_last: None, detail: Detail::None, follows_gap };
        if self.adjusts_time {
            event.time = event.time.saturating_sub(report.origin);
            note.since_last = self.last_line.advance(event.time, stream, report);
        }
        if follows_gap && let Some(gap) = stream.gap.take() {
            queue.push_gap(event.stream, gap, note);
        }
        let read = |field: &IntField| field.read(event.payload).unwrap_or_default();
        match &rule.kind {
            Kind::Plain | Kind::Exit(_) => {}
            Kind::Entry { function } => {
                let (ticket, function) =
                    (queue.push_held(event, note), function.read(event.payload));
                *waiting = Some(Entry { ticket, stream: event.stream, tid: event.tid, function });
                return;
            }
            Kind::Function { function, parent, kernel } => {
                let [function, parent] = [function, parent]
                    .map(|field| find_symbol(kernel, read(field)).map(|symbol| symbol.name()));
                if let Some(parent) = parent {
                    note.detail = Detail::Indent(place_call(
                        self.callers.entry(stream.cpu).or_default(),
                        parent,
                        function,
                    ));
                }
            }
            Kind::Wakeup { success: Some(success), .. } if read(success) == 0 => {}
            Kind::Wakeup { pid, .. } => self.wakeups.wake(read(pid), event.time),
            Kind::Switch { pid, priority } => {
                let latency = self.wakeups.switch_to(read(pid), read(priority), event.time);
                note.detail = latency.map_or(Detail::None, Detail::Latency);
            }
        }
        queue.push(event, note);
    }
}

fn comm(names: &PerTask<TaskName>, pid: i32) -> &[u8] {
    names.get(pid).and_then(TaskName::get).unwrap_or(b"<...>")
}

/// The time of the line before, as it is and as it was shown.
#[derive(Default)]
struct LastLine {
    time: u64,
    shown_time: u64,
}

impl LastLine {
    /// Returns what `--ts-diff` shows.
    #[inline(never)]
    fn advance(&mut self, now: u64, stream: &StreamState, report: &Report<'_>) -> Option<i64> {
        let before = std::mem::replace(&mut self.time, now);
        if now < before && report.flags.ts_check {
            let (cpu, step) = (stream.cpu.unwrap_or_default(), before - now);
            report.warn(&format!("time goes back by {step} on CPU {cpu}, from {before} to {now}"));
        }
        let shown = if stream.is_rounded { rounded_microseconds(now) } else { now };
        let before = std::mem::replace(&mut self.shown_time, shown);
        (before != 0).then(|| shown.wrapping_sub(before).cast_signed())
    }
}

/// Puts `function` after its `parent` in the chain, or starts a new one. Returns the parent's place.
fn place_call<'a>(
    chain: &mut Vec<&'a [u8]>,
    parent: &'a [u8],
    function: Option<&'a [u8]>,
) -> usize {
    const LONGEST_CHAIN: usize = 1024;
    let place = chain.iter().take(LONGEST_CHAIN).position(|caller| *caller == parent).unwrap_or(0);
    for (index, name) in (place..).zip([parent].into_iter().chain(function)) {
        match chain.get_mut(index) {
            Some(slot) => *slot = name,
            None => chain.push(name),
        }
    }
    place
}

impl<'a> TypeRule<'a> {
    #[cold]
    fn new(report: &'a Report<'a>, id: TypeId) -> Self {
        let (name, event_type) = (report.timeline.event_name(id), report.timeline.event_type(id));
        let file = &report.files[report.timeline.origin(id).0];
        let kernel = file.trace.kernel();
        let conditions = |hides| {
            let filters = file.filters.iter().filter(|filter| filter.hides == hides);
            filters.filter_map(|filter| filter.compile(name, event_type, kernel)).collect()
        };
        let (wording, key) = (report.wordings.of(name), (name.system.as_str(), name.name.as_str()));
        let int = |name| Some(event_type.field(name)?.kind.as_int()?.unsigned());
        let kind = || match (key, &event_type.role) {
            (_, Role::CallExit(exit)) => Some(Kind::Exit(exit)),
            (("ftrace", "funcgraph_entry"), _) if wording == Wording::Plugins => {
                Some(Kind::Entry { function: int("func")? })
            }
            (("ftrace", "function" | "func_repeats"), _)
                if wording == Wording::Plugins && report.wordings.options.indents() =>
            {
                Some(Kind::Function { function: int("ip")?, parent: int("parent_ip")?, kernel })
            }
            _ if !report.flags.wakeups => None,
            (("sched", "sched_wakeup" | "sched_wakeup_new"), _) => {
                Some(Kind::Wakeup { pid: int("pid")?, success: int("success") })
            }
            (("sched", "sched_switch"), _) => {
                Some(Kind::Switch { pid: int("next_pid")?, priority: int("next_prio")? })
            }
            _ => None,
        };
        let names: &[_] = match key {
            _ if wording != Wording::Plugins => &[],
            ("sched", "sched_switch") => &[("prev_pid", "prev_comm"), ("next_pid", "next_comm")],
            ("sched", "sched_wakeup" | "sched_wakeup_new") => &[("pid", "comm")],
            _ => &[],
        };
        Self {
            shows: file.filters.iter().any(|filter| !filter.hides).then(|| conditions(false)),
            hides: conditions(true),
            is_stack: matches!(key, ("ftrace", "kernel_stack" | "user_stack")),
            kind: kind().unwrap_or(Kind::Plain),
            names: names
                .iter()
                .filter_map(|(pid, comm)| Some((int(pid)?, event_type.field(comm)?.kind.extent()?)))
                .collect(),
        }
    }

    #[inline(never)]
    fn shows(
        &self,
        event: Event<'_>,
        names: &PerTask<TaskName>,
        hidden_contexts: u8,
        stream: &mut StreamState,
    ) -> bool {
        self.passes_filters(event, comm(names, event.tid), stream)
            && stream.is_selected
            && event.payload.get(2).is_none_or(|flags| flags & hidden_contexts == 0)
    }

    /// The first stack trace after a selected event is shown with it.
    fn passes_filters(&self, event: Event<'_>, comm: &[u8], stream: &mut StreamState) -> bool {
        let cpu = stream.cpu;
        let any_holds = |conditions: &[Condition<'_>]| {
            conditions
                .iter()
                .any(|condition| condition.holds(&Facts { payload: event.payload, cpu, comm }))
        };
        let is_selected = self.shows.as_deref().is_none_or(any_holds);
        if !(is_selected || (self.is_stack && stream.shows_stack)) {
            return false;
        }
        let is_hidden = any_holds(&self.hides);
        stream.shows_stack = is_selected && !is_hidden;
        !is_hidden
    }
}

impl Sequencer for Sequence<'_> {
    type Note = Note;

    #[inline(always)]
    fn take(&mut self, item: Item<'_>, queue: &mut Queue<Note>) {
        match item {
            Item::Event(event) => self.take_event(event, queue),
            Item::Gap { stream, gap } => {
                let stream = &mut self.streams[stream];
                // The other causes are faults of the file, and have messages of their own.
                if matches!(gap.cause, GapCause::Dropped | GapCause::Overwritten) {
                    let unshown =
                        if gap.end.is_some() { stream.gap.replace(*gap) } else { Some(*gap) };
                    self.unshown_gaps += u64::from(unshown.is_some() && stream.is_selected);
                }
            }
        }
    }
}
