//! What pairing finds.

use std::sync::Arc;

use tracemill_engine::TaskName;
use tracemill_model::TypeId;

use super::{Loss, Outer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Custom,
    Scope,
    Marker,
    Function,
    Syscall,
    Kvm,
    Block,
    Wakeup,
    Irq,
    Softirq,
}

impl Kind {
    pub const BUILT_IN: [Self; 9] = [
        Self::Scope,
        Self::Marker,
        Self::Function,
        Self::Syscall,
        Self::Kvm,
        Self::Block,
        Self::Wakeup,
        Self::Irq,
        Self::Softirq,
    ];

    pub fn built_in(name: &str) -> Option<Self> {
        Self::BUILT_IN.into_iter().find(|kind| kind.name() == name)
    }

    /// Whether its spans show a program's structure, as calls do.
    pub fn nests(self) -> bool {
        matches!(self, Self::Custom | Self::Scope | Self::Marker | Self::Function)
    }

    /// The kind that stands for those which nest with this one.
    pub fn outermost(self) -> Self {
        if self == Self::Softirq { Self::Irq } else { self }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Custom => "custom",
            Self::Scope => "scope",
            Self::Marker => "marker",
            Self::Function => "function",
            Self::Syscall => "syscall",
            Self::Kvm => "kvm",
            Self::Block => "block",
            Self::Wakeup => "wakeup",
            Self::Irq => "irq",
            Self::Softirq => "softirq",
        }
    }
}

/// That a span is complete, or why its begin or end has no partner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Complete,
    /// No loss explains it.
    Missing,
    Gap,
    Uncovered,
    /// The recording leaves out such partners, or some of them.
    Unrecorded,
    /// The event, or one that may be its partner, does not say which task it is from.
    NoTask,
    /// Nothing is lost, but more than one pairing fits.
    Ambiguous,
    BeforeStart,
    OpenAtEnd,
    /// The task starts inside the span, as the child of a `fork` does.
    NewTask,
    /// The task ends inside the span, or the call is one that does not return.
    NoReturn,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Complete => "complete",
            Self::Missing => "missing",
            Self::Gap => "gap",
            Self::Uncovered => "uncovered",
            Self::Unrecorded => "unrecorded",
            Self::NoTask => "no_task",
            Self::Ambiguous => "ambiguous",
            Self::BeforeStart => "before_start",
            Self::OpenAtEnd => "open_at_end",
            Self::NewTask => "new_task",
            Self::NoReturn => "no_return",
        }
    }
}

/// The event at one end of a span.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub time: u64,
    pub stream: usize,
    pub type_id: TypeId,
    pub cpu: Option<u32>,
}

/// A complete span has both marks. Any other has only one.
#[derive(Clone, Debug)]
pub struct Span {
    pub kind: Kind,
    pub status: Status,
    /// Where the partner may lie, or what else casts doubt.
    pub loss: Option<Arc<Loss>>,
    pub begin: Option<Mark>,
    pub end: Option<Mark>,
    /// The task at the first mark, or for a wake-up the one that is woken.
    pub tid: i32,
    pub comm: TaskName,
    pub depth: u64,
    /// In [`super::Plan::unit`]. A call's exit tells its duration even if it has no entry.
    pub duration: Option<u64>,
    /// The duration less that of the spans directly inside, if all of those are complete.
    pub self_time: Option<u64>,
}

impl Span {
    /// The stream of its first mark.
    pub fn stream(&self) -> usize {
        self.begin.or(self.end).map_or(0, |mark| mark.stream)
    }
}

/// A span with the payloads of its begin and its end. That of an absent mark is empty.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub span: &'a Span,
    pub payloads: [&'a [u8]; 2],
    /// Only for a complete span, and only as pairing gives it.
    pub outer: Outer<'a>,
}

impl<'a> Found<'a> {
    #[inline(always)]
    pub fn new(span: &'a Span, payloads: [&'a [u8]; 2]) -> Self {
        Self { span, payloads, outer: Outer::default() }
    }
}

pub type Sink<'a> = dyn FnMut(Found<'_>) + 'a;

/// A [`Found`] that owns its parts.
pub struct Kept {
    span: Span,
    payloads: [Box<[u8]>; 2],
}

impl Kept {
    pub fn new(found: Found<'_>) -> Self {
        Self { span: found.span.clone(), payloads: found.payloads.map(Box::from) }
    }

    pub fn get(&self) -> Found<'_> {
        Found::new(&self.span, self.payloads.each_ref().map(|payload| &**payload))
    }
}
