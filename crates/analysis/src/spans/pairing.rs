//! Takes a timeline's items in order, and leads each to its track.

use std::collections::BTreeMap;
use std::sync::Arc;

use tracemill_engine::{Event, Item, RecordedNames, Sieve, Sifted};
use tracemill_model::{Gap, TimeUnit, TypeId};

use super::lane::Edge;
use super::plan::{Family, Route, Rule, TaskChange};
use super::step::{Step, read_tid};
use super::track::{Running, Track};
use super::{Cause, Kept, Kind, LateGaps, Loss, Mark, Plan, Sink};

/// A time range acts as the trace's start and end. Any other selection applies to what has been
/// paired: a span is given if one of its ends is selected.
pub struct Pairing<'a> {
    plan: &'a Plan<'a>,
    sieve: Sieve<'a>,
    times: (u64, u64),
    /// For each type, once it is met. These are nearer than the plan's.
    rules: Box<[Option<&'a Rule<'a>>]>,
    tracks: Vec<Track>,
    /// For each buffer.
    running: Vec<Running>,
    /// Of the tasks that events are about.
    names: RecordedNames,
    /// Without this, a begin's payload may be given only as far as the name needs it.
    pub(super) gives_fields: bool,
    /// The losses that have not begun yet, by when they do and then in the order that they came.
    coming: BTreeMap<(u64, u64), Loss>,
    losses: u64,
    next_due: u64,
    /// For each buffer, the ends of its streams that no event has come after. The earliest is last.
    ends: Vec<Vec<Loss>>,
    first_end: u64,
    now: u64,
    /// The stream, type, task and CPU of the event at that time.
    last: (usize, TypeId, i32, Option<u32>),
    /// If they were not known beforehand, and whether any has come too late.
    late: Option<(LateGaps, bool)>,
}

impl<'a> Pairing<'a> {
    /// Without the late gaps, the spans can be trusted only if [`Pairing::finish`] returns `None`.
    pub fn new(plan: &'a Plan<'a>, late_gaps: Option<LateGaps>) -> Self {
        let has_unique_keys = plan.chosen.as_ref().is_some_and(|it| it.custom.has_unique_keys);
        let track = |family: &Family| {
            Track::new(
                *family,
                matches!(family, Family::Function | Family::Scope) || has_unique_keys,
            )
        };
        let mut pairing = Self {
            plan,
            sieve: Sieve::new(plan.selector),
            times: plan.selector.times(),
            rules: plan.timeline.type_ids().map(|_| None).collect(),
            tracks: plan.tracks.iter().map(track).collect(),
            running: plan.buffers.iter().map(|_| Running::default()).collect(),
            names: RecordedNames::default(),
            gives_fields: true,
            coming: BTreeMap::new(),
            losses: 0,
            next_due: u64::MAX,
            ends: vec![Vec::new(); plan.buffers.len()],
            first_end: u64::MAX,
            now: 0,
            last: (0, TypeId::GAP, 0, None),
            late: late_gaps.is_none().then(Default::default),
        };
        for (stream, gap) in late_gaps.unwrap_or_default().0 {
            pairing.expect_gap(stream, &gap);
        }
        for streams in plan.buffers.iter().filter(|all| plan.routes[all[0]].tracks().count() > 0) {
            pairing.expect_bounds(streams);
            pairing.expect_selection(streams[0]);
        }
        pairing
    }

    /// Notes the time that some of a buffer's streams cover and others do not.
    fn expect_bounds(&mut self, streams: &[usize]) {
        let timeline = self.plan.timeline;
        let mut ends = Vec::new();
        for &stream in streams {
            if !timeline.source_of(stream).tells_of_gaps_late() {
                timeline.leading_gaps(stream, |gap| {
                    if gap.begin.is_none() {
                        self.expect_gap(stream, gap);
                    }
                });
            }
            let (coverage, cpu) =
                (timeline.coverage(stream).unwrap_or_default(), timeline.stream(stream).cpu);
            let uncovered = Loss { cause: Cause::Uncovered, stream, cpu, begin: None, end: None };
            if coverage.begin.is_some() {
                self.expect(Loss { end: coverage.begin, ..uncovered });
            }
            ends.extend(coverage.end.map(|_| Loss { begin: coverage.end, ..uncovered }));
        }
        ends.sort_by_key(|end| end.begin);
        ends.reverse();
        self.first_end =
            ends.last().and_then(|end| end.begin).unwrap_or(u64::MAX).min(self.first_end);
        self.ends[self.plan.buffer(streams[0])] = ends;
    }

    /// A stream's end is a loss once its buffer is seen to go on.
    #[cold]
    fn pass_ends(&mut self, stream: usize, time: u64) {
        let buffer = self.plan.buffer(stream);
        while let Some(loss) = self.ends[buffer].pop_if(|end| end.begin < Some(time)) {
            self.expect(loss);
        }
    }

    /// An excerpt by events has all of a span's kind or none, and so has one by tasks if the span
    /// lies in one task. One by fields may have any.
    fn expect_selection(&mut self, stream: usize) {
        let (omissions, has_keys) =
            (self.plan.timeline.source_of(stream).omissions(), self.plan.has_keys());
        let loss = Loss { cause: Cause::Selected, stream, cpu: None, begin: None, end: None };
        for flags in omissions.iter().flat_map(|omissions| &omissions.filters) {
            self.tracks_of(stream, |track| {
                track.see_filter();
                let changes_task =
                    has_keys || matches!(track.family, Family::Wakeup | Family::Block);
                if flags.contains("--where")
                    || flags.contains("--comm")
                    || flags.contains("--tid") && changes_task
                {
                    track.losses.add(&Arc::new(loss.clone()));
                }
            });
        }
    }

    fn expect_gap(&mut self, stream: usize, gap: &Gap) {
        let cpu = gap.cpu.or(self.plan.routes[stream].cpu);
        self.expect(Loss { cause: Cause::Gap(*gap), stream, cpu, begin: gap.begin, end: gap.end });
    }

    fn expect(&mut self, loss: Loss) {
        if loss.until() > self.times.0 && loss.due() <= self.times.1 {
            self.next_due = self.next_due.min(loss.due());
            self.losses += 1;
            self.coming.insert((loss.due(), self.losses), loss);
        }
    }

    /// Hands the tracks the losses that have begun by `time`.
    #[inline(never)]
    fn advance(&mut self, time: u64) {
        while let Some(first) = self.coming.first_entry().filter(|first| first.key().0 <= time) {
            let loss = Arc::new(first.remove());
            self.tracks_of(loss.stream, |track| track.losses.add(&loss));
        }
        self.next_due = self.coming.first_key_value().map_or(u64::MAX, |((due, _), _)| *due);
    }

    fn tracks_of(&mut self, stream: usize, mut change: impl FnMut(&mut Track)) {
        self.plan.routes[stream].tracks().for_each(|track| change(&mut self.tracks[track]));
    }

    #[inline(always)]
    pub fn take(&mut self, item: Item<'_>, sink: &mut Sink<'_>) {
        match item {
            Item::Event(event) => self.take_event(event, sink),
            Item::Gap { stream, gap } => self.take_gap(stream, gap),
        }
    }

    #[inline(never)]
    fn take_gap(&mut self, stream: usize, gap: &Gap) {
        self.sieve.admit_gap(stream, gap);
        match &mut self.late {
            _ if !self.plan.timeline.source_of(stream).tells_of_gaps_late() => {}
            Some((gaps, is_too_late)) => {
                gaps.add(stream, *gap);
                *is_too_late |=
                    gap.begin < Some(self.now) && gap.end.is_none_or(|end| end >= self.times.0);
            }
            None => return,
        }
        self.expect_gap(stream, gap);
        // The merge has come this far, even if it gives no events.
        self.advance(gap.begin.unwrap_or(0));
    }

    #[inline(always)]
    fn take_event(&mut self, mut event: Event<'_>, sink: &mut Sink<'_>) {
        let plan = self.plan;
        let id = event.type_id;
        let rule = *self.rules[id.index()].get_or_insert_with(|| plan.rule(id));
        if event.time > self.first_end {
            self.pass_ends(event.stream, event.time);
        }
        if !rule.is_needed {
            return;
        }
        event.prefetch_followers();
        let Sifted { comm, is_selected, .. } = self.sieve.sift(&mut event);
        let Event { time, stream, type_id, tid, payload } = event;
        let route @ &Route { buffer, cpu, unit, .. } = &plan.routes[stream];
        if time < self.times.0 || time > self.times.1 || unit == TimeUnit::Untimed {
            return;
        }
        // It is made in place, as to copy a mark that was just stored stalls the processor.
        let mut edge = Edge {
            kind: Kind::Custom,
            mark: Mark { time, stream, type_id, cpu: rule.context.cpu(payload, cpu) },
            tid,
            comm: *comm,
            is_selected,
            keeps_payload: self.gives_fields | rule.needs_payload,
        };
        if time <= self.now && !self.take_untimely(&edge, rule) {
            return;
        }
        (self.now, self.last) = (time, (stream, type_id, tid, edge.mark.cpu));
        if time >= self.next_due {
            self.advance(time);
        }
        if let Some(meaning) = &rule.meaning
            && let Some(index) = route.track(meaning.family)
        {
            let (track, running) = (&mut self.tracks[index], &self.running[buffer]);
            if rule.period.is_some_and(|period| period.read(payload) > Some(1)) {
                let loss = Loss { cpu: None, end: None, ..Loss::at(&edge.mark, Cause::Sampled) };
                track.losses.add(&Arc::new(loss));
            }
            edge.kind = meaning.kind;
            edge.is_selected &= rule.is_wanted;
            let names = &mut self.names;
            Step { plan, track, running, names, edge: &edge, event, sink }.follow(meaning, unit);
        }
        match (&rule.change, edge.mark.cpu) {
            (None, _) | (Some(TaskChange::Switch(_)), None) => {}
            (Some(TaskChange::Switch(next)), Some(cpu)) => {
                self.running[buffer].set(cpu, read_tid(*next, payload), time);
            }
            (Some(change), _) => self.change_task(*change, &edge.mark, payload, sink),
        }
    }

    /// Returns whether the event counts. perf now and then writes a sample twice.
    #[cold]
    fn take_untimely(&mut self, Edge { mark, tid, .. }: &Edge, rule: &Rule<'_>) -> bool {
        if mark.time < self.now {
            self.expect(Loss { end: Some(self.now), ..Loss::at(mark, Cause::ClockStepsBack) });
            return true;
        }
        self.last != (mark.stream, mark.type_id, *tid, mark.cpu)
            || rule.meaning.as_ref().is_none_or(|meaning| meaning.action.may_repeat())
    }

    fn change_task(
        &mut self,
        change: TaskChange,
        mark: &Mark,
        payload: &[u8],
        sink: &mut Sink<'_>,
    ) {
        let (plan, tid) = (self.plan, |field| read_tid(field, payload));
        let route @ &Route { buffer, .. } = &plan.routes[mark.stream];
        for index in route.tracks().filter(|_| !plan.has_keys()) {
            let track = &mut self.tracks[index];
            match (change, track.family) {
                (_, Family::Block | Family::Interrupt | Family::Scope) => {}
                (TaskChange::Start(child), _) => track.start_task(tid(child), mark, sink),
                (TaskChange::Exit(task), _) => {
                    track.exit_task(tid(task), mark, &self.running[buffer], sink)
                }
                (TaskChange::Exec([old, new]), Family::Syscall) if tid(old) != tid(new) => {
                    track.renumber_task(tid(old), tid(new), sink)
                }
                _ => {}
            }
        }
    }

    /// Gives the spans that are still open, earliest first. Returns the late gaps if one of them
    /// came too late for a span, so that pairing must be done again with them.
    pub fn finish(mut self, sink: &mut Sink<'_>) -> Option<LateGaps> {
        self.advance(u64::MAX);
        let mut open = Vec::new();
        for track in &mut self.tracks {
            track.finish(&mut |found| open.push(Kept::new(found)));
        }
        open.sort_by_key(|kept| {
            let span = kept.get().span;
            (span.begin.or(span.end).map(|mark| (mark.time, mark.stream)), span.depth)
        });
        open.iter().for_each(|kept| sink(kept.get()));
        self.late.and_then(|(gaps, is_too_late)| is_too_late.then_some(gaps))
    }
}
