//! The kernel's events that begin and end spans, by the names that ftrace, perf and LTTng give them.

use tracemill_model::{EventName, EventType, Role, Source};

use super::Kind;
use super::block::{Request, Stage};
use super::lane::Side::{self, Begin, End};
use super::name::{Name, digest, int, text};
use super::plan::{Action, Family, Identity, Meaning, TaskChange};
use super::syscall::{Syscall, Table};
use super::wakeup::Subject;

/// What an event's name alone tells.
#[derive(Clone, Copy)]
pub(super) enum Known<'a> {
    Call(Side),
    /// With no name, the call is given by its number.
    Syscall(Side, Option<&'a str>),
    Irq(Side),
    Softirq(Side),
    /// An interrupt that has events of its own.
    Vector(Side, &'a str),
    Kvm(Side),
    Wake {
        is_queued: bool,
        is_new: bool,
    },
    Switch,
    Block(Stage),
    Marker,
}

/// perf's converter keeps the system in the name.
fn split(name: &EventName) -> (&str, &str) {
    let bare = name.name.split_once(':').filter(|_| name.system.is_empty());
    bare.unwrap_or((&name.system, &name.name))
}

impl<'a> Known<'a> {
    pub fn of(name: &'a EventName) -> Option<Self> {
        let (system, name) = split(name);
        let call = |side, name| Self::Syscall(side, Some(name).filter(|name| *name != "unknown"));
        let vector = |name: &'a str| match name.rsplit_once('_')? {
            (vector, "entry") => Some(Self::Vector(Begin, vector)),
            (vector, "exit") => Some(Self::Vector(End, vector)),
            _ => None,
        };
        Some(match (system, name.strip_prefix("compat_").unwrap_or(name)) {
            ("ftrace", "funcgraph_entry" | "fgraph_retaddr_entry") => Self::Call(Begin),
            ("ftrace", "funcgraph_exit") => Self::Call(End),
            ("ftrace", "print") => Self::Marker,
            ("raw_syscalls" | "", "sys_enter") => Self::Syscall(Begin, None),
            ("raw_syscalls" | "", "sys_exit") => Self::Syscall(End, None),
            ("syscalls", name) if let Some(it) = name.strip_prefix("sys_enter_") => call(Begin, it),
            ("syscalls", name) if let Some(it) = name.strip_prefix("sys_exit_") => call(End, it),
            ("", name) if let Some(it) = name.strip_prefix("syscall_entry_") => call(Begin, it),
            ("", name) if let Some(it) = name.strip_prefix("syscall_exit_") => call(End, it),
            ("irq" | "", "irq_handler_entry") => Self::Irq(Begin),
            ("irq" | "", "irq_handler_exit") => Self::Irq(End),
            ("irq" | "", "softirq_entry" | "irq_softirq_entry") => Self::Softirq(Begin),
            ("irq" | "", "softirq_exit" | "irq_softirq_exit") => Self::Softirq(End),
            ("irq_vectors" | "ipi", name) => vector(name)?,
            ("", name) if let Some(it) = name.strip_prefix("x86_irq_vectors_") => vector(it)?,
            ("kvm" | "", "kvm_exit" | "kvm_x86_exit") => Self::Kvm(Begin),
            ("kvm" | "", "kvm_entry" | "kvm_x86_entry") => Self::Kvm(End),
            ("sched" | "", "sched_waking") => Self::Wake { is_queued: false, is_new: false },
            ("sched" | "", "sched_wakeup") => Self::Wake { is_queued: true, is_new: false },
            ("sched" | "", "sched_wakeup_new") => Self::Wake { is_queued: true, is_new: true },
            ("sched" | "", "sched_switch") => Self::Switch,
            ("block" | "", "block_rq_issue") => Self::Block(Stage::Issue),
            ("block" | "", "block_rq_requeue") => Self::Block(Stage::Requeue),
            ("block" | "", "block_rq_complete") => Self::Block(Stage::Complete),
            _ => return None,
        })
    }

    /// For a system call's event, its side, and whether its own name is that of the call.
    pub fn call(self) -> Option<(Side, bool)> {
        if let Self::Syscall(side, name) = self { Some((side, name.is_some())) } else { None }
    }

    /// Also whether the event can be a begin, and an end.
    pub fn kind(self) -> (Kind, [bool; 2]) {
        let (kind, side) = match self {
            Self::Call(side) => (Kind::Function, side),
            Self::Syscall(side, _) => (Kind::Syscall, side),
            Self::Irq(side) | Self::Vector(side, _) => (Kind::Irq, side),
            Self::Softirq(side) => (Kind::Softirq, side),
            Self::Kvm(side) => (Kind::Kvm, side),
            Self::Wake { .. } => (Kind::Wakeup, Begin),
            Self::Switch => (Kind::Wakeup, End),
            Self::Block(Stage::Complete) => (Kind::Block, End),
            Self::Block(_) => (Kind::Block, Begin),
            Self::Marker => return (Kind::Marker, [true; 2]),
        };
        (kind, [side == Begin, side == End])
    }

    /// `None` if the event lacks a field that it should have.
    pub fn meaning(self, event_type: &'a EventType, source: &'a dyn Source) -> Option<Meaning<'a>> {
        let int = |name| int(event_type, &[name]);
        let field = |name| Name::of_field(name, event_type, source);
        let (action, name) = match self {
            Self::Call(_) => match &event_type.role {
                Role::CallEntry(it) => (Action::Enter(it), Name::Function(it.function, &it.symbol)),
                Role::CallExit(it) => (Action::Exit(it), Name::Function(it.function, &it.symbol)),
                _ => return None,
            },
            Self::Syscall(side, Some(name)) => (
                Action::Syscall(Syscall::named(side, name, event_type)),
                Name::Fixed(name.to_owned()),
            ),
            Self::Syscall(side, None) => {
                let (number, table) = (int("id")?, Table::of(source));
                let syscall = Syscall::numbered(side, number, table, event_type);
                (Action::Syscall(syscall), Name::Syscall(number, table))
            }
            Self::Irq(side) => (
                Action::Interrupt(side, Identity::Number(int("irq")?)),
                Name::Irq(int("irq")?, text(event_type, "name")),
            ),
            Self::Softirq(side) => (
                Action::Interrupt(side, Identity::Softirq(int("vec")?)),
                Name::Softirq(int("vec")?),
            ),
            Self::Vector(side, vector) => (
                Action::Interrupt(side, Identity::Fixed(digest(vector.as_bytes()))),
                field("reason").unwrap_or(Name::Fixed(vector.to_owned())),
            ),
            Self::Kvm(Begin) => {
                let reason = ["exit_reason", "esr_ec", "hsr_ec", "scause", "reason", "exit_nr"];
                let name = reason.into_iter().find_map(field);
                (Action::Alternate(Begin), name.unwrap_or(Name::Unknown))
            }
            Self::Kvm(End) => (Action::Alternate(End), Name::Unknown),
            Self::Wake { is_queued, is_new } => {
                let is_waking = |name: &EventName| split(name).1 == "sched_waking";
                let follows_waking =
                    is_queued && !is_new && source.event_names().iter().any(is_waking);
                let task = subject(event_type, "")?;
                (Action::Wake { task, is_queued, follows_waking }, Name::Task)
            }
            Self::Switch => {
                let (previous, next) = (tid(event_type, "prev_")?, subject(event_type, "next_")?);
                (Action::Switch { previous, state: int("prev_state"), next }, Name::Task)
            }
            Self::Block(stage) => {
                let request = Request::new(event_type)?;
                (Action::Block(stage, request.clone()), Name::Block(request))
            }
            Self::Marker => {
                let text = text(event_type, "buf")?;
                (Action::Marker(text), Name::Marker(text))
            }
        };
        let kind = self.kind().0;
        Some(Meaning { kind, family: Family::of(kind), action, name })
    }
}

/// LTTng calls a thread's id `tid`, and the kernel `pid`.
fn tid(event_type: &EventType, prefix: &str) -> Option<tracemill_model::IntField> {
    let own = |name: String| event_type.fields.iter().find(|field| field.name == name);
    own(format!("{prefix}tid")).or(own(format!("{prefix}pid")))?.kind.as_int()
}

fn subject(event_type: &EventType, prefix: &str) -> Option<Subject> {
    Some(Subject {
        tid: tid(event_type, prefix)?,
        comm: text(event_type, &format!("{prefix}comm"))?,
    })
}

pub(super) fn task_change(name: &EventName, event_type: &EventType) -> Option<TaskChange> {
    let tid = |prefix| tid(event_type, prefix);
    Some(match split(name) {
        ("sched" | "", "sched_switch") => TaskChange::Switch(tid("next_")?),
        ("sched" | "", "sched_process_fork") => TaskChange::Start(tid("child_")?),
        ("sched" | "", "sched_process_exit") => TaskChange::Exit(tid("")?),
        ("sched" | "", "sched_process_exec") => TaskChange::Exec([tid("old_")?, tid("")?]),
        _ => return None,
    })
}
