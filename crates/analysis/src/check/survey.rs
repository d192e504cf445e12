//! Follows a timeline lane by lane: the time that each covers, and what it has lost.

use std::collections::BTreeSet;

use tracemill_engine::{Common, Event, Selector, Sieve, Sifted, TaskName, Timeline};
use tracemill_model::{Account, Coverage, Gap, GapCause, IntField, TimeUnit, TypeId};

use super::lane::overlap;
use super::{Lane, Loss, is_overflow};

/// For each cause. Further gaps are only counted.
const MOST_GAPS: usize = 10_000;
/// Linux supports no more. An event on a higher one stays in its stream's own lane.
const MOST_CPUS: u32 = 8192;
/// The events of a page, at their smallest.
const USUAL_SHORTFALL: u64 = 340;

pub struct Survey<'a> {
    pub timeline: &'a Timeline,
    /// By stream and CPU.
    pub lanes: Vec<Lane>,
    /// By cause, as they were first met.
    pub losses: Vec<Losses>,
    /// From the first event or bounded gap to the last, within the selected time.
    pub span: Option<(u64, u64)>,
    /// That of `span`. Lanes whose clocks have another are left out of it.
    pub unit: TimeUnit,
    /// The first time that is selected, and the last.
    pub selected: (u64, u64),
}

/// The gaps of one cause.
pub struct Losses {
    pub cause: GapCause,
    pub total: Loss,
    /// The first ones, each with its stream.
    pub gaps: Vec<(usize, Gap)>,
    /// The streams that have any.
    pub streams: BTreeSet<usize>,
}

impl Survey<'_> {
    pub fn events(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.events).sum()
    }

    /// Whether every event of the selected time and CPUs is selected, so that losses compare with them.
    pub fn has_all_events(&self) -> bool {
        self.lanes.iter().all(|lane| lane.events == lane.seen) && self.filters().next().is_none()
    }

    pub fn loss(&self) -> Loss {
        self.lanes.iter().map(|lane| lane.loss).fold(Loss::default(), Loss::plus)
    }

    pub fn unit_of(&self, stream: usize) -> TimeUnit {
        self.timeline.stream(stream).clock.unit
    }

    pub fn is_on_one_axis(&self) -> bool {
        self.lanes
            .iter()
            .all(|lane| lane.times().is_none() || self.unit_of(lane.stream) == self.unit)
    }

    /// The selections by which excerpts were made.
    pub fn filters(&self) -> impl Iterator<Item = &String> {
        let omissions = self.timeline.sources().iter().filter_map(|source| source.omissions());
        omissions.flat_map(|omissions| &omissions.filters)
    }

    /// The ends at which some lane lacks something.
    pub fn window(&self) -> Common {
        let lanes = self.lanes.iter().filter(|lane| self.unit_of(lane.stream) == self.unit);
        lanes.fold(Common::default(), |common, lane| overlap(common, &lane.window))
    }

    /// A window's times, with those of the span where it has no bound.
    pub fn times_of(&self, window: &Common) -> Option<(u64, u64)> {
        let ((first, last), (from, to)) = (self.span?, self.selected);
        let begin = window.begin.map_or(first, |begin| begin.time.max(from));
        let end = window.end.map_or(last, |end| end.time.min(to));
        (window.lost.is_none() && begin <= end).then_some((begin, end))
    }

    /// The time in which every lane's record is whole at both ends.
    pub fn common(&self) -> Option<(u64, u64)> {
        self.times_of(&self.window()).filter(|_| self.is_on_one_axis())
    }

    /// For how many nanoseconds of the span a lane was recording. `None` if its clock cannot tell.
    pub fn covered(&self, lane: &Lane) -> Option<u64> {
        let (first, last) =
            self.span.filter(|_| self.unit_of(lane.stream) == TimeUnit::Nanoseconds)?;
        let window =
            self.times_of(&lane.window).map(|(begin, end)| (begin.max(first), end.min(last)));
        let times = window.into_iter().chain(lane.times()).reduce(hull);
        Some(times.map_or(0, |(begin, end)| end.saturating_sub(begin).saturating_sub(lane.dark)))
    }

    /// How many events the tracer says that it gave the recorder, and that the file does not hold.
    pub fn unaccounted(&self, lane: &Lane) -> u64 {
        let is_explained = self.selected != (0, u64::MAX)
            || lane.lacks_pages
            || self.timeline.source_of(lane.stream).omissions().is_some_and(|all| !all.is_empty());
        let delivered = self.timeline.buffer(lane.stream).delivered.filter(|_| !is_explained);
        delivered.map_or(0, |delivered| shortfall(delivered, lane.seen))
    }
}

/// trace-cmd itself takes a few events out of the buffer, and leaves a few in it.
fn shortfall(delivered: u64, seen: u64) -> u64 {
    let missing = delivered.saturating_sub(seen);
    if missing > USUAL_SHORTFALL.max(delivered / 100) { missing } else { 0 }
}

fn hull(one: (u64, u64), other: (u64, u64)) -> (u64, u64) {
    (one.0.min(other.0), one.1.max(other.1))
}

#[derive(Clone, Copy)]
struct Kind {
    cpu: Option<IntField>,
    is_side_band: bool,
}

impl Kind {
    #[cold]
    fn of(timeline: &Timeline, id: TypeId) -> Self {
        Self { cpu: timeline.event_type(id).context.cpu, is_side_band: timeline.is_side_band(id) }
    }
}

pub(crate) struct Surveyor<'a> {
    sieve: Sieve<'a>,
    selected: (u64, u64),
    /// Each stream's own, and then those of CPUs within streams.
    lanes: Vec<Lane>,
    /// For each stream the lanes of its CPUs, or 0.
    cpu_lanes: Vec<Vec<usize>>,
    kinds: Vec<Option<Kind>>,
    losses: Vec<Losses>,
    /// For each stream, the selected times that it shows it has lasted through.
    spans: Vec<Option<(u64, u64)>>,
    traces: Vec<usize>,
    /// For each trace.
    has_started: Vec<bool>,
    /// Before this time some trace had not begun, as far as is known yet.
    pub latest_start: u64,
}

impl<'a> Surveyor<'a> {
    pub fn new(selector: &'a Selector<'a>) -> Self {
        let timeline = selector.timeline;
        let lanes = timeline.streams().enumerate().map(|(index, stream)| {
            let mut lane = Lane::new(index, stream.cpu);
            lane.window.narrow(index, None, timeline.coverage(index).unwrap_or_default());
            lane
        });
        let lanes: Vec<_> = lanes.collect();
        let traces = traces(timeline);
        let begins = lanes.iter().filter_map(|lane| lane.window.begin);
        Self {
            sieve: Sieve::new(selector),
            selected: selector.times(),
            cpu_lanes: vec![Vec::new(); lanes.len()],
            kinds: timeline.type_ids().map(|_| None).collect(),
            losses: Vec::new(),
            spans: vec![None; lanes.len()],
            has_started: vec![false; traces.last().map_or(0, |last| last + 1)],
            traces,
            latest_start: begins.map(|begin| begin.time).max().unwrap_or(0),
            lanes,
        }
    }

    /// Returns the lane of an event that is selected, and its task's name.
    #[inline(always)]
    pub fn admit(&mut self, event: &mut Event<'_>) -> Option<(usize, TaskName)> {
        let Sifted { comm: &comm, is_selected, .. } = self.sieve.sift(event);
        let timeline = self.sieve.selector.timeline;
        let kind = self.kinds[event.type_id.index()]
            .get_or_insert_with(|| Kind::of(timeline, event.type_id));
        let is_side_band = kind.is_side_band;
        if is_side_band && !is_selected {
            return None;
        }
        let cpu = kind.cpu.as_ref().and_then(|cpu| {
            event.prefetch_followers();
            u32::try_from(cpu.read(event.payload)?).ok()
        });
        let index = self.lane_of(event.stream, cpu);
        let lane = &mut self.lanes[index];
        lane.events += u64::from(is_selected);
        if is_side_band {
            // The recorder makes some of these up, with no time.
        } else if event.time < self.selected.0 || event.time > self.selected.1 {
            self.reach(event.stream, event.time);
        } else {
            lane.event(event.time, event.payload.len());
            if lane.seen == 1 {
                self.start(event.stream, event.time);
            }
        }
        is_selected.then_some((index, comm))
    }

    /// Takes in the events of a stream that is not read.
    pub fn credit(&mut self, stream: usize, account: Account) {
        self.lanes[stream].credit(account);
    }

    #[cold]
    fn start(&mut self, stream: usize, time: u64) {
        if !std::mem::replace(&mut self.has_started[self.traces[stream]], true) {
            self.latest_start = self.latest_start.max(time);
        }
    }

    fn reach(&mut self, stream: usize, time: u64) {
        let time = time.max(self.selected.0).min(self.selected.1);
        self.spans[stream] = Some(hull(self.spans[stream].unwrap_or((time, time)), (time, time)));
    }

    #[inline(always)]
    fn lane_of(&mut self, stream: usize, cpu: Option<u32>) -> usize {
        match cpu {
            Some(cpu @ ..MOST_CPUS) if self.lanes[stream].cpu.is_none() => {
                match self.cpu_lanes[stream].get(cpu as usize) {
                    Some(lane @ 1..) => *lane,
                    _ => self.add_lane(stream, cpu),
                }
            }
            _ => stream,
        }
    }

    #[cold]
    fn add_lane(&mut self, stream: usize, cpu: u32) -> usize {
        let (lanes, index) = (&mut self.cpu_lanes[stream], self.lanes.len());
        lanes.resize(lanes.len().max(cpu as usize + 1), 0);
        lanes[cpu as usize] = index;
        self.lanes.push(Lane::new(stream, Some(cpu)));
        index
    }

    /// The stream and CPU of a lane that [`Surveyor::admit`] has given.
    pub fn place(&self, lane: usize) -> (usize, Option<u32>) {
        (self.lanes[lane].stream, self.lanes[lane].cpu)
    }

    /// Returns whether the gap is selected.
    #[inline(never)]
    pub fn admit_gap(&mut self, stream: usize, gap: &Gap) -> bool {
        let is_selected = self.sieve.admit_gap(stream, gap);
        if is_selected {
            self.note_gap(stream, gap);
        }
        is_selected
    }

    fn note_gap(&mut self, stream: usize, gap: &Gap) {
        let lane = self.lane_of(stream, gap.cpu);
        self.lanes[lane].gap(gap, self.selected);
        // The bounds of other gaps may be those of damaged headers.
        if let (GapCause::Dropped, Some(_), Some(end)) = (gap.cause, gap.begin, gap.end) {
            self.reach(stream, end);
        }
        let known = self.losses.iter().position(|losses| losses.cause == gap.cause);
        let index = known.unwrap_or_else(|| {
            let (total, gaps, streams) = Default::default();
            self.losses.push(Losses { cause: gap.cause, total, gaps, streams });
            self.losses.len() - 1
        });
        let losses = &mut self.losses[index];
        losses.total = losses.total.plus(Loss::of(gap));
        losses.streams.insert(stream);
        if losses.gaps.len() < MOST_GAPS {
            losses.gaps.push((stream, *gap));
        }
    }

    /// Adds what the tracer's counter knows beyond the gaps. It is believed only if the stream has
    /// the events that the counters speak of, which a split or damaged file does not.
    fn reconcile(&mut self, stream: usize) {
        let (buffer, lane) = (self.sieve.selector.timeline.buffer(stream), &mut self.lanes[stream]);
        let untold = buffer.overwritten.unwrap_or(0).saturating_sub(lane.overflow.events);
        // The marks of loss may have been on pages that are gone.
        let is_all_read = self.selected == (0, u64::MAX)
            && self.sieve.selector.has_cpu(lane.cpu)
            && !lane.lacks_pages;
        let agrees = |delivered| delivered >= lane.seen && shortfall(delivered, lane.seen) == 0;
        if untold == 0 || !buffer.delivered.is_some_and(agrees) || !is_all_read {
            return;
        }
        let gaps = lane.overflow.uncounted;
        if gaps == 0 {
            let gap = Gap { count: Some(untold), ..Gap::new(GapCause::Dropped, None, None) };
            return self.note_gap(stream, &gap);
        }
        lane.loss.count(gaps, untold);
        let in_burst = lane.worst_burst.uncounted;
        lane.worst_burst.count(in_burst, untold.div_ceil(gaps).saturating_mul(in_burst));
        // If they have different causes, nobody knows each one's share.

        for losses in self.losses.iter_mut().filter(|losses| is_overflow(losses.cause)) {
            let uncounted =
                losses.gaps.iter_mut().filter(|(of, gap)| *of == stream && gap.count.is_none());
            let mut uncounted: Vec<_> = uncounted.collect();
            if uncounted.len() as u64 == gaps {
                losses.total.count(gaps, untold);
                if let [(_, only)] = &mut uncounted[..] {
                    only.count = Some(untold);
                }
            }
        }
    }

    /// Beside others, a trace covers no more than the time from its first event to its last.
    fn bound_traces(&mut self) {
        let mut spans = vec![None; self.has_started.len()];
        for (trace, span) in self.traces.iter().zip(&self.spans) {
            spans[*trace] = spans[*trace].iter().chain(span).copied().reduce(hull);
        }
        for (stream, trace) in self.traces.iter().enumerate().filter(|_| spans.len() > 1) {
            let (begin, end) = spans[*trace].unzip();
            self.lanes[stream].window.narrow(stream, None, Coverage { begin, end });
        }
    }

    /// `timeline` is the selector's, for as long as it lives.
    pub fn finish(mut self, timeline: &Timeline) -> Survey<'_> {
        let streams = self.spans.len();
        (0..streams).for_each(|stream| self.reconcile(stream));
        for lane in &self.lanes {
            let span = &mut self.spans[lane.stream];
            *span = span.iter().copied().chain(lane.times()).reduce(hull);
        }
        self.bound_traces();
        let (own, of_cpus) = self.lanes.split_at_mut(streams);
        of_cpus.iter_mut().for_each(|lane| lane.inherit(&own[lane.stream]));

        let spans = timeline.streams().map(|stream| stream.clock.unit).zip(&self.spans);
        let spans: Vec<_> = spans.filter_map(|(unit, span)| Some((unit, (*span)?))).collect();
        let has = |unit: &TimeUnit| spans.iter().any(|(of, _)| of == unit);
        let unit =
            [TimeUnit::Nanoseconds, TimeUnit::Ticks, TimeUnit::Untimed].into_iter().find(has);
        let unit = unit.unwrap_or(TimeUnit::Nanoseconds);
        let on_axis = spans.iter().filter(|(of, _)| *of == unit && unit != TimeUnit::Untimed);
        let span = on_axis.map(|(_, span)| *span).reduce(hull);

        self.lanes.retain(|lane| {
            let is_divided = lane.cpu.is_none() && !self.cpu_lanes[lane.stream].is_empty();
            let is_blank = lane.events == 0 && lane.loss.gaps == 0;
            self.sieve.selector.has_cpu(lane.cpu) && !(is_divided && is_blank)
        });
        self.lanes.sort_by_key(|lane| (lane.stream, lane.cpu.is_none(), lane.cpu));
        let Self { lanes, losses, selected, .. } = self;
        Survey { timeline, lanes, losses, span, unit, selected }
    }
}

/// For each stream, the index of its trace. A folder is one trace, however many sources it has.
fn traces(timeline: &Timeline) -> Vec<usize> {
    let traces = timeline.placements().chunk_by(|one, other| one.name == other.name).enumerate();
    let of_sources: Vec<_> =
        traces.flat_map(|(trace, all)| all.iter().map(move |_| trace)).collect();
    let trace = |stream| of_sources.get(timeline.source_index(stream)).copied().unwrap_or(0);
    (0..timeline.streams().len()).map(trace).collect()
}
