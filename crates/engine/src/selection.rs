//! Which events a command is about. Every native command shares this.

use globset::{GlobBuilder, GlobMatcher};
use tracemill_model::{
    Context, EventName, Extent, Gap, GapCause, Role, TaskNaming, TimeUnit, TypeId, printable,
};

use crate::filter::{Expression, Facts, Predicate, TextGlob};
use crate::lending::Lending;
use crate::moment::common_unit;
use crate::suggest::did_you_mean;
use crate::tasks::{RecordedNames, Tasks};
use crate::{Common, CpuList, Event, Handover, Moment, PerType, Scope, TaskName, Timeline};

/// An event is selected if it meets every condition that is given, and of a list any one.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Globs for `system:name`, or for either part alone.
    pub events: Vec<String>,
    pub cpus: Option<CpuList>,
    pub tids: Vec<i32>,
    /// Globs for the name that the running task has at the event.
    pub comms: Vec<String>,
    pub from: Option<Moment>,
    pub to: Option<Moment>,
    /// In the kernel's filter syntax.
    pub conditions: Vec<String>,
    /// Only the time that all streams cover.
    pub intersects: bool,
}

impl Selection {
    /// Checks its syntax alone, for when the events are not known yet.
    pub fn check_condition(text: &str) -> Result<(), String> {
        Expression::parse(text).map(drop)
    }

    /// The flags that select by other things than time and CPU, for a shell.
    pub fn filter_flags(&self) -> Option<String> {
        let tids: Vec<_> = self.tids.iter().map(i32::to_string).collect();
        let flags = [
            ("--event", &self.events),
            ("--tid", &tids),
            ("--comm", &self.comms),
            ("--where", &self.conditions),
        ];
        let words = flags.into_iter().flat_map(|(flag, values)| {
            values.iter().map(move |value| format!("{flag} '{}'", value.replace('\'', r"'\''")))
        });
        Some(words.collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{flag}: {cause}")]
pub struct SelectionError {
    flag: &'static str,
    cause: String,
}

fn blame<E: ToString>(flag: &'static str) -> impl Fn(E) -> SelectionError {
    move |cause| SelectionError { flag, cause: cause.to_string() }
}

/// A selection, made ready for one timeline.
pub struct Selector<'a> {
    pub timeline: &'a Timeline,
    pub(crate) pairs_calls: bool,
    from: u64,
    pub(crate) to: u64,
    /// The time that all streams cover, if the selection keeps to it.
    pub common: Option<Common>,
    borrows_tasks: bool,
    cpus: Option<CpuList>,
    /// For each stream its CPU, and whether that is selected.
    streams: Vec<(Option<u32>, bool)>,
    types: Vec<bool>,
    tids: Vec<i32>,
    comms: Vec<TextGlob>,
    conditions: Vec<Expression>,
    rules: PerType<Rule<'a>>,
    selects_all: bool,
}

struct Rule<'a> {
    predicate: Predicate<'a>,
    role: &'a Role,
    context: &'a Context,
    /// From those two, one load nearer: the branches on them are hard to predict.
    namings: &'a [TaskNaming],
    comm: Option<Extent>,
    is_side_band: bool,
}

impl<'a> Selector<'a> {
    pub fn new(timeline: &'a Timeline, selection: &Selection) -> Result<Self, SelectionError> {
        let types = select_types(timeline, &selection.events).map_err(blame("--event"))?;
        let parse = |text: &String| {
            let expression = Expression::parse(text)?;
            expression.check(timeline, &types).map(|()| expression)
        };
        let conditions: Vec<_> = selection
            .conditions
            .iter()
            .map(parse)
            .collect::<Result<_, _>>()
            .map_err(blame("--where"))?;
        let comms: Vec<_> = selection
            .comms
            .iter()
            .map(|glob| TextGlob::new(glob))
            .collect::<Result<_, _>>()
            .map_err(blame("--comm"))?;
        let resolve =
            |moment: Option<Moment>| moment.map(|moment| moment.resolve(timeline)).transpose();
        let from = resolve(selection.from).map_err(blame("--from"))?.unwrap_or(0);
        let to = resolve(selection.to).map_err(blame("--to"))?.unwrap_or(u64::MAX);
        if to < from {
            return Err(blame("--to")(
                "it is before --from. With +, both count from the first event",
            ));
        }
        let common = selection.intersects.then(|| intersect(timeline)).transpose()?;
        let (from, to) = match common.map(|common| common.times()) {
            Some(Some((begin, end))) => (from.max(begin), to.min(end)),
            Some(None) => (u64::MAX, 0),
            None => (from, to),
        };
        // A stream whose CPU is not known may be any of them.
        let has_cpu = |cpu: Option<u32>| {
            selection.cpus.as_ref().zip(cpu).is_none_or(|(cpus, cpu)| cpus.contains(cpu.into()))
        };
        let streams: Vec<_> =
            timeline.streams().map(|stream| (stream.cpu, has_cpu(stream.cpu))).collect();
        let selects_all = (from, to) == (0, u64::MAX)
            && selection.cpus.is_none()
            && [selection.events.len(), selection.tids.len(), comms.len(), conditions.len()]
                == [0; 4];
        let (tids, rules) = (selection.tids.clone(), PerType::new(timeline));
        Ok(Self {
            timeline,
            pairs_calls: false,
            from,
            to,
            common,
            borrows_tasks: (0..streams.len()).any(|stream| timeline.borrows_tasks(stream)),
            cpus: selection.cpus.clone(),
            streams,
            types,
            tids,
            comms,
            conditions,
            rules,
            selects_all,
        })
    }

    /// The first time that is selected, and the last.
    pub fn times(&self) -> (u64, u64) {
        (self.from, self.to)
    }

    /// Whether events of a type are selected, if they meet the other conditions.
    pub fn has_type(&self, id: TypeId) -> bool {
        self.types[id.index()]
    }

    /// A CPU that is not known may be any.
    pub fn has_cpu(&self, cpu: Option<u32>) -> bool {
        self.cpus.as_ref().zip(cpu).is_none_or(|(cpus, cpu)| cpus.contains(cpu.into()))
    }

    /// Whether it selects by CPU, and no event says its own.
    pub fn lacks_cpus(&self) -> bool {
        let has_cpu = |id| self.timeline.event_type(id).context.cpu.is_some();
        self.cpus.is_some()
            && !self.streams.is_empty()
            && self.streams.iter().all(|(cpu, _)| cpu.is_none())
            && !self.timeline.type_ids().any(has_cpu)
    }

    /// Makes a listing show a leaf call as one line.
    pub fn pair_calls(&mut self) {
        self.pairs_calls = true;
    }

    /// What has to be read. `is_needed` is [`Selector::is_needed`], or `None` to scan everything.
    ///
    /// A task may be named, and a call may return, on any CPU, so all are read. A selection by name
    /// also needs all that came before.
    pub fn scope<'s>(
        &self,
        is_needed: Option<&'s (dyn Fn(Event<'_>) -> bool + Sync)>,
    ) -> Scope<'s> {
        let is_by_name =
            !self.comms.is_empty() || self.conditions.iter().any(Expression::uses_comm);
        // With borrowed tasks, any event may be the one that says who runs on its CPU.
        Scope {
            from: if is_by_name || self.borrows_tasks { 0 } else { self.from },
            to: self.to,
            is_needed: is_needed.filter(|_| !self.selects_all && !self.borrows_tasks),
        }
    }

    /// Whether an event may be selected, or may bear on one that is.
    pub fn is_needed(&self, event: Event<'_>) -> bool {
        let rule = self.rule(event.type_id);
        match rule.role {
            Role::NamesTasks(_) => true,
            Role::CallEntry(_) | Role::CallExit(_) if self.pairs_calls => true,
            _ => self.judge(event, rule, None) != Some(false),
        }
    }

    /// Whether an event would be selected if it had happened in a task of this name.
    pub fn selects(&self, event: Event<'_>, comm: &TaskName) -> bool {
        self.selects_all || self.judge(event, self.rule(event.type_id), Some(comm)) == Some(true)
    }

    /// For each event type, whether one of the globs names it, as for [`Selection::events`].
    pub fn types_named(&self, globs: &[String]) -> Result<Vec<bool>, String> {
        select_types(self.timeline, globs)
    }

    /// Whether some events get their task from any event before them on their CPU.
    pub fn borrows_tasks(&self) -> bool {
        self.borrows_tasks
    }

    /// No condition on events hides a gap, as nobody knows what it held.
    fn shows_gap(&self, stream: usize, gap: &Gap) -> bool {
        let bounds_common_time = self.common.is_some()
            && !matches!(gap.cause, GapCause::Dropped | GapCause::Throttled)
            && gap.begin.zip(gap.end).is_none();
        self.streams[stream].1
            && self.has_cpu(gap.cpu)
            && !bounds_common_time
            && gap.begin.is_none_or(|begin| begin <= self.to)
            && gap.end.is_none_or(|end| end >= self.from)
    }

    #[inline(always)]
    fn rule(&self, id: TypeId) -> &Rule<'a> {
        self.rules.get(id, || {
            let event_type = self.timeline.event_type(id);
            let source = &*self.timeline.sources()[self.timeline.origin(id).0];
            let parts =
                self.conditions.iter().map(|condition| condition.compile(event_type, source));
            let predicate = if self.types[id.index()] {
                Predicate::All(parts.collect())
            } else {
                Predicate::NEVER
            };
            Rule {
                predicate,
                role: &event_type.role,
                context: &event_type.context,
                namings: if let Role::NamesTasks(all) = &event_type.role { all } else { &[] },
                comm: event_type.context.comm,
                is_side_band: self.timeline.is_side_band(id),
            }
        })
    }

    /// `None` if it depends on the task's name, and that is not given.
    fn judge(&self, event: Event<'_>, rule: &Rule<'_>, comm: Option<&TaskName>) -> Option<bool> {
        let (mut cpu, mut is_selected) = self.streams[event.stream];
        if rule.context.cpu.is_some() {
            cpu = rule.context.cpu(event.payload, cpu);
            is_selected = self.has_cpu(cpu);
        }
        if !is_selected
            || !(self.from..=self.to).contains(&event.time)
            || !(self.tids.is_empty() || self.tids.contains(&event.tid))
            || !rule.predicate.holds(&Facts { event, cpu, comm })?
        {
            return Some(false);
        }
        Some(
            self.comms.is_empty()
                || comm?.get().is_some_and(|name| self.comms.iter().any(|glob| glob.matches(name))),
        )
    }
}

/// A selector together with what it must remember of the events so far.
pub struct Sieve<'a> {
    pub selector: &'a Selector<'a>,
    tasks: Vec<Tasks>,
    recorded: RecordedNames,
    lending: Option<Lending>,
    /// For each type that has been met, its role if its events need no more than their task's name.
    plain: Box<[Option<&'a Role>]>,
}

impl<'a> Sieve<'a> {
    pub fn new(selector: &'a Selector<'a>) -> Self {
        Self {
            selector,
            tasks: selector.timeline.sources().iter().map(|source| Tasks::new(&**source)).collect(),
            recorded: RecordedNames::default(),
            lending: Lending::new(selector.timeline),
            plain: selector.timeline.type_ids().map(|_| None).collect(),
        }
    }

    /// Goes on from where the reading of an earlier time ended.
    pub fn take_over(&mut self, handover: &Handover) {
        for ((source, tid, evidence), name) in &handover.names {
            if let Some((tasks, name)) = self.tasks.get_mut(*source).zip(name.get()) {
                tasks.accept(*tid, name, *evidence);
            }
        }
        for (cpu, tid) in &handover.running {
            if let Some(running) = self.lending.as_mut().and_then(|it| it.running.get_mut(*cpu)) {
                *running = *tid;
            }
        }
    }

    /// Must see the gaps in order with the events. Returns whether the gap is shown.
    pub fn admit_gap(&mut self, stream: usize, gap: &Gap) -> bool {
        self.lending.iter_mut().for_each(|lending| lending.gap(stream, gap));
        self.selector.shows_gap(stream, gap)
    }

    /// Must see the events in order, and gives one its task if only that order can tell. Returns the
    /// task's name if the event is selected.
    #[inline(always)]
    pub fn admit(&mut self, event: &mut Event<'_>) -> Option<&TaskName> {
        let Sifted { comm, is_selected, .. } = self.sift(event);
        is_selected.then_some(comm)
    }

    /// As [`Sieve::admit`], for a job that also follows the events that are not selected.
    #[inline(always)]
    pub fn sift(&mut self, event: &mut Event<'_>) -> Sifted<'_, 'a> {
        let selector = self.selector;
        let source =
            if self.tasks.len() == 1 { 0 } else { selector.timeline.source_index(event.stream) };
        let tasks = &mut self.tasks[source];
        if let Some(role) = self.plain[event.type_id.index()] {
            return Sifted { comm: tasks.name(event.tid), is_selected: true, role };
        }
        let rule = selector.rule(event.type_id);
        let is_always_selected = selector.selects_all && !rule.is_side_band;
        if let Some(lending) = &mut self.lending {
            event.tid = lending.follow(*event, rule.role);
        }
        let event = *event;
        let comm = match (rule.comm, rule.namings) {
            (Some(extent), namings) => {
                if !namings.is_empty() {
                    tasks.learn(event, namings);
                }
                self.recorded.name(event.tid, extent.read(event.payload).unwrap_or_default())
            }
            (None, []) => {
                self.plain[event.type_id.index()] =
                    (is_always_selected && self.lending.is_none()).then_some(rule.role);
                tasks.name(event.tid)
            }
            (None, namings) => tasks.learn(event, namings),
        };
        let is_selected =
            is_always_selected || selector.judge(event, rule, Some(comm)) == Some(true);
        Sifted { comm, is_selected, role: rule.role }
    }
}

pub struct Sifted<'s, 'a> {
    /// By reference, as to move it from place to place stalls the processor.
    pub comm: &'s TaskName,
    pub is_selected: bool,
    pub role: &'a Role,
}

/// Streams with no clock cover no time of their own, and so narrow nothing.
fn intersect(timeline: &Timeline) -> Result<Common, SelectionError> {
    if timeline.streams().any(|stream| stream.clock.unit != TimeUnit::Untimed) {
        common_unit(timeline).map_err(blame("--intersect"))?;
    }
    Ok(Common::of(timeline))
}

fn select_types(timeline: &Timeline, patterns: &[String]) -> Result<Vec<bool>, String> {
    let names: Vec<_> = timeline.type_ids().map(|id| timeline.event_name(id)).collect();
    let mut selected: Vec<_> =
        timeline.type_ids().map(|id| patterns.is_empty() && !timeline.is_side_band(id)).collect();
    for pattern in patterns {
        // tracefs and trace-cmd also write `system/name`. In CTF, a name may hold any character.
        let is_a_name = names.iter().any(|name| name.to_string() == *pattern);
        let glob =
            if is_a_name { globset::escape(pattern) } else { pattern.trim().replace('/', ":") };
        let glob = GlobBuilder::new(&glob).build().map_err(|error| error.to_string())?;
        let (matcher, mut is_used) = (glob.compile_matcher(), false);
        for (is_selected, _) in
            selected.iter_mut().zip(&names).filter(|(_, name)| matches(&matcher, name))
        {
            (*is_selected, is_used) = (true, true);
        }
        if !is_used {
            let spellings =
                names.iter().flat_map(|name| spellings(pattern.contains([':', '/']), name));
            let advice = did_you_mean(pattern, spellings)
                .unwrap_or("`tracemill info` lists those that it holds".to_owned());
            return Err(format!("the trace has no event `{}`. {advice}", printable(pattern)));
        }
    }
    Ok(selected)
}

fn matches(matcher: &GlobMatcher, name: &EventName) -> bool {
    spellings(matcher.glob().glob().contains(':'), name)
        .iter()
        .any(|spelling| matcher.is_match(spelling))
}

fn spellings(is_qualified: bool, name: &EventName) -> Vec<String> {
    // perf's counters have their modifiers after a colon.
    let bare = name.name.split(':').next().unwrap_or_default();
    if is_qualified { vec![name.to_string()] } else { vec![bare.to_owned(), name.system.clone()] }
}
