//! What each type of event means for spans, and which streams each track is from.

use rustc_hash::FxHashMap;
use tracemill_engine::{Event, PerType, Run, Scope, Selector, Timeline};
use tracemill_model::{
    CallEntry, CallExit, Context, Extent, FieldKind, IntField, Role, Scratch, Text, TimeUnit,
    TypeId,
};

use super::block::{self, Stage};
use super::custom::Chosen;
use super::kernel::{self, Known};
use super::lane::Side;
use super::name::{Name, marker_side, read_text, value_of};
use super::scope;
use super::syscall::Syscall;
use super::wakeup::Subject;
use super::{Custom, Found, Kind, Span};

/// Stands for a name.
type Label = (TypeId, [u64; 2]);

#[derive(PartialEq, Eq)]
pub enum Request {
    BuiltIn(Vec<Kind>),
    Custom(Custom),
}

impl Default for Request {
    fn default() -> Self {
        Self::BuiltIn(Kind::BUILT_IN.into())
    }
}

/// The kinds that nest in one another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    Custom,
    Scope,
    Marker,
    Function,
    Syscall,
    Kvm,
    Block,
    Wakeup,
    Interrupt,
}

impl Family {
    const COUNT: usize = Self::Interrupt as usize + 1;

    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Custom => Self::Custom,
            Kind::Scope => Self::Scope,
            Kind::Marker => Self::Marker,
            Kind::Function => Self::Function,
            Kind::Syscall => Self::Syscall,
            Kind::Kvm => Self::Kvm,
            Kind::Block => Self::Block,
            Kind::Wakeup => Self::Wakeup,
            Kind::Irq | Kind::Softirq => Self::Interrupt,
        }
    }
}

/// What a begin and its end have in common.
pub(super) enum Identity<'a> {
    Fixed(u64),
    Number(IntField),
    /// Its numbers are apart from those of interrupts.
    Softirq(IntField),
    Field(&'a FieldKind),
}

impl Identity<'_> {
    #[inline(always)]
    pub fn read(&self, payload: &[u8]) -> Option<u64> {
        match self {
            Self::Fixed(identity) => Some(*identity),
            Self::Number(number) => number.read(payload),
            Self::Softirq(number) => number.read(payload).map(|number| !number),
            Self::Field(field) => value_of(field, payload),
        }
    }
}

pub(super) enum Action<'a> {
    Nest {
        side: Side,
        identity: Option<Identity<'a>>,
        keys: Vec<&'a FieldKind>,
    },
    /// With the digest of its name.
    Scope(scope::Part, u64),
    Marker(Extent),
    Enter(&'a CallEntry),
    Exit(&'a CallExit),
    Syscall(Syscall),
    Alternate(Side),
    Interrupt(Side, Identity<'a>),
    Block(Stage, block::Request),
    Wake {
        task: Subject,
        is_queued: bool,
        /// The trace may have a `sched_waking` before each such event.
        follows_waking: bool,
    },
    Switch {
        previous: IntField,
        state: Option<IntField>,
        next: Subject,
    },
}

impl Action<'_> {
    /// Whether a task can do it twice in a row.
    pub fn may_repeat(&self) -> bool {
        !matches!(self, Self::Syscall(_) | Self::Switch { .. })
    }
}

pub(super) struct Meaning<'a> {
    pub kind: Kind,
    pub family: Family,
    pub action: Action<'a>,
    pub name: Name<'a>,
}

/// Each field is a task's id.
#[derive(Clone, Copy)]
pub(super) enum TaskChange {
    Switch(IntField),
    Start(IntField),
    Exit(IntField),
    /// The id before, and after.
    Exec([IntField; 2]),
}

pub(super) struct Rule<'a> {
    pub meaning: Option<Meaning<'a>>,
    pub change: Option<TaskChange>,
    pub context: &'a Context,
    /// For how many events a sample stands.
    pub period: Option<IntField>,
    pub is_needed: bool,
    /// Whether pairing or naming reads a begin's payload later.
    pub needs_payload: bool,
    /// Interrupts nest with softirqs, so both are paired if either is wanted.
    pub is_wanted: bool,
}

/// Where a stream's events are from, and where they go.
pub(super) struct Route {
    pub buffer: usize,
    pub cpu: Option<u32>,
    pub unit: TimeUnit,
    /// By family. They are the same for all streams of a buffer.
    tracks: [Option<usize>; Family::COUNT],
}

impl Route {
    #[inline(always)]
    pub fn track(&self, family: Family) -> Option<usize> {
        self.tracks[family as usize]
    }

    pub fn tracks(&self) -> impl Iterator<Item = usize> {
        self.tracks.iter().flatten().copied()
    }
}

pub struct Plan<'a> {
    pub selector: &'a Selector<'a>,
    pub timeline: &'a Timeline,
    pub(super) chosen: Option<Chosen>,
    /// Those that are wanted.
    pub(super) kinds: Vec<Kind>,
    rules: PerType<Rule<'a>>,
    /// The streams of each instance of each source. Two may well record the same events, so they
    /// are paired apart.
    pub(super) buffers: Vec<Vec<usize>>,
    /// For each stream.
    pub(super) routes: Vec<Route>,
    has_one_unit: bool,
    /// A system call may be recorded by its number and by its name, of which pairing keeps the
    /// named entry and the first exit. If that would lose the selection, the named events (true) or
    /// the others are left out.
    ignored_calls: Option<bool>,
    pub(super) tracks: Vec<Family>,
}

impl<'a> Plan<'a> {
    /// The error names the flag that is wrong.
    pub fn new(selector: &'a Selector<'a>, request: &Request) -> Result<Self, String> {
        let timeline = selector.timeline;
        let (chosen, kinds) = match request {
            Request::BuiltIn(kinds) => (None, kinds.clone()),
            Request::Custom(custom) => (Some(Chosen::new(selector, custom)?), vec![Kind::Custom]),
        };
        let (mut buffers, mut indexes) = (Vec::new(), FxHashMap::default());
        let routes = timeline.streams().enumerate().map(|(index, stream)| {
            let place = (timeline.source_index(index), &stream.instance);
            let buffer = *indexes.entry(place).or_insert(buffers.len());
            if buffer == buffers.len() {
                buffers.push(Vec::new());
            }
            buffers[buffer].push(index);
            Route { buffer, cpu: stream.cpu, unit: stream.clock.unit, tracks: Default::default() }
        });
        let (routes, rules) = (Vec::from_iter(routes), PerType::new(timeline));
        let (tracks, has_one_unit) =
            (Vec::new(), routes.iter().all(|it| it.unit == routes[0].unit));
        let selected = timeline.type_ids().filter(|id| selector.has_type(*id));
        let calls: Vec<_> =
            selected.filter_map(|id| Known::of(timeline.event_name(id))?.call()).collect();
        let is_only = |test: fn(&(Side, bool)) -> bool| !calls.is_empty() && calls.iter().all(test);
        let ignored_calls = (is_only(|(_, is_named)| !is_named).then_some(true))
            .or(is_only(|call| *call == (Side::End, true)).then_some(false));
        let mut plan = Self {
            selector,
            timeline,
            chosen,
            kinds,
            rules,
            buffers,
            routes,
            has_one_unit,
            ignored_calls,
            tracks,
        };
        plan.lay_tracks()?;
        Ok(plan)
    }

    /// A buffer gets a track for each family of which its source has both begins and ends. With
    /// keys, the buffers of a source share one. No span leads from one source to another.
    fn lay_tracks(&mut self) -> Result<(), String> {
        let timeline = self.timeline;
        let mut sides = vec![[[false; 2]; Family::COUNT]; timeline.sources().len()];
        for id in timeline.type_ids() {
            let found = match &self.chosen {
                Some(chosen) => chosen.sides[id.index()]
                    .map(|side| (Kind::Custom, [side == Side::Begin, side == Side::End])),
                None if scope::part(timeline, id).is_some() => Some((Kind::Scope, [true; 2])),
                None => Known::of(timeline.event_name(id)).map(Known::kind),
            };
            if let Some((kind, [begins, ends])) = found {
                let has = &mut sides[timeline.origin(id).0][Family::of(kind) as usize];
                *has = [has[0] | begins, has[1] | ends];
            }
        }
        if self.chosen.is_some() && !sides.iter().any(|it| it[Family::Custom as usize] == [true; 2])
        {
            return Err(
                "--begin and --end name events of different traces, and a span lies within one"
                    .to_owned(),
            );
        }
        let (has_keys, mut indexes) = (self.has_keys(), FxHashMap::default());
        for (stream, route) in self.routes.iter_mut().enumerate() {
            let source = timeline.source_index(stream);
            for family in self.kinds.iter().map(|kind| Family::of(*kind)) {
                let [begins, ends] = sides[source][family as usize];
                if begins && ends || family == Family::Custom && (begins || ends) {
                    let place = (source, (!has_keys).then_some(route.buffer), family as usize);
                    route.tracks[family as usize] =
                        Some(*indexes.entry(place).or_insert_with(|| {
                            self.tracks.push(family);
                            self.tracks.len() - 1
                        }));
                }
            }
        }
        Ok(())
    }

    /// Whether the trace has events of any span that is wanted.
    pub fn can_pair(&self) -> bool {
        !self.tracks.is_empty()
    }

    /// Spans of different buffers are paired apart, and need not nest.
    pub fn buffer(&self, stream: usize) -> usize {
        self.routes[stream].buffer
    }

    /// Whether an event is given as a span's begin or end, and has no other meaning.
    pub fn is_only_an_edge(&self, event: Event<'_>) -> bool {
        let Some(meaning) = &self.rule(event.type_id).meaning else { return false };
        let route = &self.routes[event.stream];
        let is_edge = match meaning.action {
            Action::Block(..) | Action::Wake { .. } | Action::Switch { .. } => false,
            Action::Marker(text) => marker_side(read_text(text, event.payload)).is_some(),
            _ => true,
        };
        is_edge
            && route.unit != TimeUnit::Untimed
            && self.kinds.contains(&meaning.kind)
            && route.track(meaning.family).is_some()
    }

    /// Whether spans are paired by fields, and not by task.
    pub fn has_keys(&self) -> bool {
        self.chosen.as_ref().is_some_and(|chosen| !chosen.custom.keys.is_empty())
    }

    #[inline(always)]
    pub(super) fn rule(&self, id: TypeId) -> &Rule<'a> {
        self.rules.get(id, || {
            let timeline = self.timeline;
            let (name, event_type) = (timeline.event_name(id), timeline.event_type(id));
            let is_wanted = |known: &Known<'_>| {
                self.kinds.iter().any(|kind| Family::of(*kind) == Family::of(known.kind().0))
                    && known.call().is_none_or(|(_, is_named)| self.ignored_calls != Some(is_named))
            };
            let meaning = match &self.chosen {
                Some(chosen) => chosen.meaning(timeline, id),
                None if scope::part(timeline, id).is_some() => {
                    scope::meaning(timeline, id).filter(|_| self.kinds.contains(&Kind::Scope))
                }
                None => Known::of(name).filter(is_wanted).and_then(|known| {
                    known.meaning(event_type, &*timeline.sources()[timeline.origin(id).0])
                }),
            };
            let change = kernel::task_change(name, event_type);
            let period = event_type.context.fields.iter().find(|field| field.name == "period");
            Rule {
                is_needed: meaning.is_some()
                    || change.is_some()
                    || matches!(event_type.role, Role::NamesTasks(_))
                    || self.selector.borrows_tasks(),
                needs_payload: !meaning.as_ref().is_some_and(|it| {
                    matches!((it.kind, &it.name), (Kind::Syscall, Name::Fixed(_)) | (_, Name::Task))
                }),
                is_wanted: meaning.as_ref().is_some_and(|it| self.kinds.contains(&it.kind)),
                meaning,
                change,
                context: &event_type.context,
                period: period.and_then(|field| field.kind.as_int()),
            }
        })
    }

    /// Whether an event bears on any span. The selection has no say: what it leaves out still pairs.
    pub(super) fn is_needed(&self, event: Event<'_>) -> bool {
        self.rule(event.type_id).is_needed
    }

    /// What pairing has to read.
    pub(super) fn scope<'s>(&self, is_needed: &'s (dyn Fn(Event<'_>) -> bool + Sync)) -> Scope<'s> {
        Scope { is_needed: Some(is_needed), ..self.selector.scope(None) }
    }

    /// Gives `job` a run like `run`, over what pairing needs.
    pub fn with_run<T>(&self, run: &Run<'_>, job: impl FnOnce(Run<'_>) -> T) -> T {
        let is_needed = |event: Event<'_>| self.is_needed(event);
        let scope = self.scope(&is_needed);
        job(Run { timeline: self.timeline, scope, threads: run.threads, progress: run.progress })
    }

    /// Of a span's duration. The kernel times calls in nanoseconds, whatever the trace's clock.
    #[inline(always)]
    pub fn unit(&self, span: &Span) -> TimeUnit {
        match span.kind {
            Kind::Function => TimeUnit::Nanoseconds,
            _ => self.routes[span.stream()].unit,
        }
    }

    /// The first mark that says what the span is called.
    #[inline(always)]
    fn naming<'p>(&self, found: Found<'p>) -> Option<(TypeId, &Name<'a>, &'p [u8])> {
        let of = |mark: Option<super::Mark>, payload| {
            let name = &self.rule(mark?.type_id).meaning.as_ref()?.name;
            (!matches!(name, Name::Unknown)).then_some((mark?.type_id, name, payload))
        };
        of(found.span.begin, found.payloads[0]).or_else(|| of(found.span.end, found.payloads[1]))
    }

    /// Is quick, and equal for two spans only if their names are.
    #[inline(always)]
    pub(super) fn label(&self, found: Found<'_>) -> Option<Label> {
        let (id, name, payload) = self.naming(found)?;
        Some((id, name.label(payload, &found.span.comm)))
    }

    /// What names all spans that a type begins, if they have one unit.
    pub(super) fn name_of_all(&self, id: TypeId) -> Option<&Name<'a>> {
        Some(&self.rule(id).meaning.as_ref()?.name).filter(|_| self.has_one_unit)
    }

    /// Writes nothing, and returns `None`, if the span's events do not say.
    #[inline(always)]
    pub fn write_name(
        &self,
        found: Found<'_>,
        scratch: &mut Scratch,
        out: &mut Text,
    ) -> Option<()> {
        let (_, name, payload) = self.naming(found)?;
        name.write(payload, &found.span.comm, scratch, out)
    }
}
