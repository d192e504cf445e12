//! What trace-cmd remembers from one event to the next.

use rustc_hash::FxHashMap;
use tracemill_engine::{Event, Item, Leaf, Queue, Sequencer, TaskName, Ticket};
use tracemill_model::{CallExit, Extent, Gap, GapCause, IntField, Role, TypeId, until_nul};
use tracemill_tracefmt::Kernel;

use super::filter::{Condition, Facts};
use super::line::{TimeLayout, rounded_microseconds};
use super::messages::{Detail, Wording};
use super::report::Report;
use super::spelling::find_symbol;
use super::wakeups::Wakeups;

const HARD_IRQ: u8 = 1 << 3;
const SOFT_IRQ: u8 = 1 << 4;

#[derive(Clone, Copy, Default)]
pub(super) struct Note {
    pub comm: TaskName,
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
    names: Vec<FxHashMap<i32, TaskName>>,
    types: Vec<Option<Box<TypeRule<'a>>>>,
    /// For each CPU, the chain of callers that function events are indented by.
    callers: FxHashMap<Option<u32>, Vec<&'a [u8]>>,
    hidden_contexts: u8,
    last_time: u64,
    last_shown_time: u64,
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
                }
            })
            .collect();
        let names = timeline.sources().iter().map(|source| {
            let saved = source
                .saved_task_names()
                .iter()
                .rev()
                .map(|(pid, name)| (*pid, TaskName::new(name)));
            saved.chain([(0, TaskName::new(b"<idle>"))]).collect()
        });
        Self {
            report,
            streams,
            entries: instances.iter().map(|_| None).collect(),
            names: names.collect(),
            types: timeline.type_ids().map(|_| None).collect(),
            callers: FxHashMap::default(),
            hidden_contexts: u8::from(flags.no_hard_irqs) * HARD_IRQ
                + u8::from(flags.no_soft_irqs) * SOFT_IRQ,
            last_time: 0,
            last_shown_time: 0,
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
        let gap = stream.gap.take();
        if let Some(entry) = self.entries[stream.instance].take() {
            let (is_same_task, note) = (
                (entry.stream, entry.tid) == (event.stream, event.tid),
                queue.release(entry.ticket),
            );
            if let (Kind::Exit(exit), Some(note), true, None) =
                (&rule.kind, note, is_same_task, gap)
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
        let comm = names.get(&event.tid).copied().unwrap_or_else(|| TaskName::new(b"<...>"));
        let is_in_hidden_context =
            event.payload.get(2).is_some_and(|flags| flags & self.hidden_contexts != 0);
        if !rule.passes_filters(event, &comm, stream) || !stream.is_selected || is_in_hidden_context
        {
            self.unshown_gaps += u64::from(gap.is_some() && stream.is_selected);
            return;
        }
        for (pid, name) in &rule.names {
            if let Some(pid) = pid.read(event.payload).and_then(|pid| i32::try_from(pid).ok()) {
                names.entry(pid).or_insert_with(|| {
                    TaskName::new(until_nul(name.read(event.payload).unwrap_or_default()))
                });
            }
        }

        event.time = event.time.saturating_sub(report.origin);
        if event.time < self.last_time && report.flags.ts_check {
            let (cpu, before, now) = (stream.cpu.unwrap_or_default(), self.last_time, event.time);
            report.warn(&format!(
                "time goes back by {} on CPU {cpu}, from {before} to {now}",
                before - now
            ));
        }
        self.last_time = event.time;
        let mut note = Note { comm, follows_gap: gap.is_some(), ..Note::default() };
        if report.flags.ts_diff {
            let time =
                if stream.is_rounded { rounded_microseconds(event.time) } else { event.time };
            let before = std::mem::replace(&mut self.last_shown_time, time);
            note.since_last = (before != 0).then(|| time.wrapping_sub(before).cast_signed());
        }
        if let Some(gap) = gap {
            queue.push_gap(event.stream, gap, note);
        }
        let read = |field: &IntField| field.read(event.payload).unwrap_or_default();
        match &rule.kind {
            Kind::Plain | Kind::Exit(_) => {}
            Kind::Entry { function } => {
                let (ticket, function) =
                    (queue.push_held(event, note), function.read(event.payload));
                self.entries[stream.instance] =
                    Some(Entry { ticket, stream: event.stream, tid: event.tid, function });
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
            (("ftrace", "funcgraph_entry"), _)
                if matches!(wording, Wording::BuiltIn | Wording::Plugins) =>
            {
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

    /// The first stack trace after a selected event is shown with it.
    #[inline(always)]
    fn passes_filters(&self, event: Event<'_>, comm: &TaskName, stream: &mut StreamState) -> bool {
        let cpu = stream.cpu;
        let any_holds = |conditions: &[Condition<'_>]| {
            conditions.iter().any(|condition| {
                condition.holds(&Facts {
                    payload: event.payload,
                    cpu,
                    comm: comm.get().unwrap_or_default(),
                })
            })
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
