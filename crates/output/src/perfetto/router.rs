//! What each item becomes.

use tracemill_analysis::profile::Callers;
use tracemill_analysis::spans::{Cause, LateGaps, Loss, Pairing, Plan};
use tracemill_engine::{Event, Item, PerType, Queue, Sequencer, Sieve};
use tracemill_model::{Context, Gap, IntField};

use super::counters::{Counts, Gauge};
use super::gaps::Gaps;
use super::scheduling::{Known, Scheduling};
use super::slices::Slices;
use super::tracks::{Tracks, Use};
use super::{Note, Out};

struct Rule<'a> {
    context: &'a Context,
    pid: Option<IntField>,
    scheduling: Option<Known>,
    gauges: Vec<Gauge<'a>>,
    callers: Option<Callers<'a>>,
    /// It is there for its stack.
    is_sample: bool,
    /// A sample of an access to memory has details that a stack cannot show.
    has_extras: bool,
}

impl<'a> Rule<'a> {
    fn new(plan: &'a Plan<'a>, event: Event<'_>) -> Self {
        let (timeline, id) = (plan.timeline, event.type_id);
        let (name, event_type) = (timeline.event_name(id), timeline.event_type(id));
        let context = &event_type.context;
        let of_context = |name| context.fields.iter().find(|field| field.name == name);
        // LTTng's ids with a `v` are those inside a namespace.
        let pid = if of_context("tid").is_none() { of_context("vpid") } else { None };
        Self {
            context,
            pid: pid.or(of_context("pid")).and_then(|field| field.kind.as_int()),
            scheduling: Known::of(name, event_type),
            gauges: Gauge::all(name, event_type),
            callers: Callers::of(event_type),
            is_sample: context.stack.is_some() && matches!(&*name.system, "" | "ftrace"),
            has_extras: ["weight", "addr", "data_src"]
                .iter()
                .any(|it| event_type.field(it).is_some()),
        }
    }
}

pub(super) struct Router<'a> {
    plan: &'a Plan<'a>,
    sieve: Sieve<'a>,
    pairing: Pairing<'a>,
    rules: PerType<Rule<'a>>,
    tracks: Tracks<'a>,
    slices: Slices<'a>,
    scheduling: Scheduling,
    gaps: Gaps<'a>,
    counts: Counts,
    /// Of the last event that is selected.
    now: u64,
}

impl<'a> Router<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Self {
        Self {
            plan,
            sieve: Sieve::new(plan.selector),
            pairing: Pairing::new(plan, Some(LateGaps::read(plan.timeline))),
            rules: PerType::new(plan.timeline),
            tracks: Tracks::default(),
            slices: Slices::new(plan),
            scheduling: Scheduling::default(),
            gaps: Gaps::new(plan.timeline, plan.selector.times()),
            counts: Counts::default(),
            now: 0,
        }
    }

    fn take_event(&mut self, mut event: Event<'_>, out: &mut Out<'_>) {
        let (plan, comm) = (self.plan, self.sieve.admit(&mut event).copied());
        let rule = self.rules.get(event.type_id, || Rule::new(plan, event));
        let (tracks, payload) = (&mut self.tracks, event.payload);
        let cpu = rule.context.cpu(payload, plan.timeline.stream(event.stream).cpu);
        let mut is_shown = rule.scheduling.as_ref().is_some_and(|known| {
            self.scheduling.take(known, (event, comm.is_some()), cpu, plan.selector, out).is_some()
        });
        let Some(comm) = comm else { return };
        self.now = event.time;
        self.gaps.reach(event.time);
        self.counts.event(event.time, tracks, out);
        let pid = rule.pid.and_then(|pid| i32::try_from(pid.read(payload)?).ok());
        let thread = (event.tid > 0).then(|| tracks.meet(event.tid, pid, comm, out));
        for gauge in &rule.gauges {
            let homes = [tracks.cpu(cpu, out), tracks.home(event.tid, comm, cpu, out)];
            is_shown |= gauge.take(event, homes, tracks, out) == Some(true);
        }
        if let Some(callers) = &rule.callers {
            out(event, Note::Sample { pid: thread.map_or(0, |thread| thread.pid), cpu });
            if let Some(period) = callers.period(payload).filter(|_| rule.is_sample) {
                let name = plan.timeline.event_name(event.type_id);
                self.counts.sample((event, name), cpu, period, tracks, out);
            }
        }
        if !is_shown && (!rule.is_sample || rule.has_extras) && !plan.is_only_an_edge(event) {
            let home = tracks.home(event.tid, comm, cpu, out);
            let track = tracks.child(home, "events", Use::Group, out);
            out(event, Note::Instant(track));
        }
    }

    fn take_gap(&mut self, stream: usize, gap: &Gap, out: &mut Out<'_>) {
        if self.sieve.admit_gap(stream, gap) {
            let cpu = gap.cpu.or(self.plan.timeline.stream(stream).cpu);
            let (cause, begin, end) = (Cause::Gap(*gap), gap.begin, gap.end);
            self.take_loss(Loss { cause, stream, cpu, begin, end }, out);
        }
    }

    fn take_loss(&mut self, loss: Loss, out: &mut Out<'_>) {
        if let Some(begin) = loss.begin {
            self.scheduling.interrupt(loss.stream, loss.cpu, begin, out);
        }
        self.gaps.take(loss, &mut self.tracks, out);
    }

    pub fn finish(mut self, out: &mut Out<'_>) {
        for loss in self.gaps.uncovered() {
            if self.plan.selector.has_cpu(loss.cpu) {
                self.take_loss(loss, out);
            }
        }
        let Self { pairing, mut slices, mut counts, gaps, ref mut tracks, .. } = self;
        pairing.finish(&mut |found| slices.take(found, tracks, out));
        slices.finish(out);
        counts.close_window(self.now, tracks, out);
        gaps.finish(tracks, out);
        tracks.forget_threads(out);
    }
}

impl Sequencer for Router<'_> {
    type Note = Note;

    fn take(&mut self, item: Item<'_>, queue: &mut Queue<Note>) {
        let out: &mut Out<'_> = &mut |event, note| queue.push(event, note);
        match item {
            Item::Event(event) => self.take_event(event, out),
            Item::Gap { stream, gap } => self.take_gap(stream, gap, out),
        }
        self.pairing.take(item, &mut |found| self.slices.take(found, &mut self.tracks, out));
    }
}
