//! Where and in which task an event happened, by the names that LTTng and perf give to fields.

use tracemill_ctf_metadata::EventClass;
use tracemill_model::{Evidence, Extent, Field, FieldKind, IntField, Role, Stub, TaskNaming};

#[derive(Clone, Copy)]
pub(crate) struct TaskFields {
    pub cpu: Option<IntField>,
    pub tid: Option<IntField>,
    pub comm: Option<Extent>,
    /// The task that leaves the CPU, and the one that gets it.
    pub switch: Option<[IntField; 2]>,
}

impl TaskFields {
    pub fn new(event: &EventClass, context: &[Field], payload: &[Field]) -> Self {
        let switch = || Some([tid(payload, "prev_")?, tid(payload, "next_")?]);
        Self {
            cpu: cpu(context),
            tid: int(context, "tid").or(int(context, "vtid")).or(int(payload, "perf_tid")),
            comm: text(context, "procname"),
            switch: is_switch(event).then(switch).flatten(),
        }
    }

    /// Whether output shows a context field in a place of its own.
    pub fn has_column(&self, field: &Field) -> bool {
        match &field.kind {
            FieldKind::Text(extent) => self.comm == Some(*extent),
            kind => kind.as_int().is_some_and(|int| [self.cpu, self.tid].contains(&Some(int))),
        }
    }
}

#[inline(always)]
fn read_tid(field: IntField, record: &[u8]) -> i32 {
    field.read(record).and_then(|tid| i32::try_from(tid.cast_signed()).ok()).unwrap_or(Stub::NO_TID)
}

pub(crate) fn cpu(context: &[Field]) -> Option<IntField> {
    int(context, "cpu_id")
}

pub(crate) fn is_switch(event: &EventClass) -> bool {
    short_name(event) == "sched_switch"
}

fn short_name(event: &EventClass) -> &str {
    let name = event.name.as_deref().unwrap_or_default();
    name.strip_prefix("sched:").unwrap_or(name)
}

fn kind<'a>(fields: &'a [Field], name: &str) -> Option<&'a FieldKind> {
    fields.iter().find(|field| field.name == name).map(|field| &field.kind)
}

fn int(fields: &[Field], name: &str) -> Option<IntField> {
    kind(fields, name)?.as_int()
}

fn text(fields: &[Field], name: &str) -> Option<Extent> {
    kind(fields, name)?.extent()
}

/// perf keeps the kernel's name for a thread's id.
fn tid(fields: &[Field], prefix: &str) -> Option<IntField> {
    int(fields, &format!("{prefix}tid")).or_else(|| int(fields, &format!("{prefix}pid")))
}

pub(crate) fn role(event: &EventClass, payload: &[Field]) -> Role {
    let naming = |prefix, name, evidence| {
        Some(TaskNaming {
            tid: Some(tid(payload, prefix)?),
            name: text(payload, name)?,
            is_path: name == "filename",
            takes_effect_after: false,
            evidence,
            runs_next: prefix == "next_",
        })
    };
    let namings = match short_name(event) {
        "sched_switch" => vec![
            naming("prev_", "prev_comm", Evidence::FirstHand),
            naming("next_", "next_comm", Evidence::FirstHand),
        ],
        "sched_process_exec" => vec![naming("", "filename", Evidence::FirstHand)],
        "sched_process_fork" => vec![naming("child_", "child_comm", Evidence::Inherited)],
        "sched_waking" | "sched_wakeup" | "sched_wakeup_new" => {
            vec![naming("", "comm", Evidence::Hearsay)]
        }
        "lttng_statedump_process_state" => vec![naming("", "name", Evidence::Hearsay)],
        _ => return Role::Plain,
    };
    namings.into_iter().collect::<Option<_>>().map_or(Role::Plain, Role::NamesTasks)
}

/// Follows the task that runs on a stream's CPU, for events that do not name it.
///
/// The switch that ends a stretch says who ran in it, and so does the one that began it. If they
/// disagree, switches were filtered out, and the stretch gets no task. From then on, the word of
/// the first is not enough.
#[derive(Clone)]
pub(crate) struct Running {
    pub tid: i32,
    /// The task that the last switch gave the CPU to.
    named: i32,
    has_disagreed: bool,
    /// The first stub since the last switch, in the block that is being filled.
    pub since: usize,
    /// Whether later blocks were searched for the end of this stretch.
    pub was_sought: bool,
    /// The task that the first switch took off the CPU.
    pub first: Option<i32>,
}

impl Running {
    pub const UNKNOWN: Self = Self {
        tid: Stub::NO_TID,
        named: Stub::NO_TID,
        has_disagreed: false,
        since: 0,
        was_sought: false,
        first: None,
    };

    /// Gives a stub its task, and adds it to those of its block.
    #[inline(always)]
    pub fn push(&mut self, stub: Stub, tasks: &TaskFields, record: &[u8], stubs: &mut Vec<Stub>) {
        stubs.push(Stub { tid: tasks.tid.map_or(self.tid, |tid| read_tid(tid, record)), ..stub });
        if let (None, Some(switch)) = (tasks.tid, &tasks.switch) {
            self.switch(switch.map(|tid| read_tid(tid, record)), stubs);
        }
    }

    /// The last of `stubs` is the switch.
    #[inline(always)]
    fn switch(&mut self, [previous, next]: [i32; 2], stubs: &mut [Stub]) {
        if self.tid != previous {
            self.settle(previous, stubs);
        }
        if let Some(switch) = stubs.last_mut() {
            switch.tid = previous;
        }
        self.begin(previous, next, stubs.len());
    }

    /// Events are missing before the stub `since`.
    pub fn forget(&mut self, since: usize) {
        self.begin(Stub::NO_TID, Stub::NO_TID, since);
    }

    #[inline(always)]
    fn begin(&mut self, previous: i32, next: i32, since: usize) {
        self.tid = if self.has_disagreed { Stub::NO_TID } else { next };
        (self.named, self.since, self.was_sought) = (next, since, false);
        self.first = self.first.or(Some(previous));
    }

    /// Gives the stretch so far its task, by the one that its last switch takes off the CPU.
    pub fn settle(&mut self, previous: i32, stubs: &mut [Stub]) {
        let disagrees = previous != self.named && ![previous, self.named].contains(&Stub::NO_TID);
        let tid = if disagrees { Stub::NO_TID } else { previous };
        let stretch = stubs.iter_mut().skip(self.since);
        stretch
            .filter(|stub| stub.tid == self.tid && !stub.is_gap())
            .for_each(|stub| stub.tid = tid);
        (self.tid, self.has_disagreed) = (tid, self.has_disagreed | disagrees);
    }
}
