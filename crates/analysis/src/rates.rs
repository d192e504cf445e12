//! How many events there are at each time, by CPU and by type, in a table of bounded size.
//!
//! A column ends when it has its share of the time or of the events, whichever comes first. So a
//! flood has many columns, however short it is.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tracemill_engine::{Item, PerType, Queue, Run, Selector, Sequencer, Sieve};
use tracemill_model::{Context, EventName};

use crate::check::{Lane, Survey, Verdict};

/// More lanes than this share their rows.
const MOST_LANE_ROWS: usize = 256;
/// Rarer types share one row.
const MOST_TYPE_ROWS: usize = 8;
/// Of the columns that end for their events. Half as many again may end for their time.
const CELLS: usize = 200_000;
const MOST_COLUMNS: usize = 8192;

pub struct Rates<'a> {
    /// The first rows.
    pub lanes: Vec<&'a [Lane]>,
    /// The other rows, each with its count. `None` stands for all further types.
    pub types: Vec<(Option<&'a EventName>, u64)>,
    pub columns: Vec<Column>,
}

pub struct Column {
    /// The times of its first event and its last.
    pub first: u64,
    pub last: u64,
    /// For each row.
    pub counts: Vec<u64>,
}

impl<'a> Rates<'a> {
    /// `verdict` is of the same selection. Has no columns if that has no axis of time.
    pub fn of<'s>(verdict: &'a Verdict<'a>, selector: &'s Selector<'s>, run: &Run<'_>) -> Self {
        let (survey, timeline) = (&verdict.survey, selector.timeline);
        let per_row = survey.lanes.len().div_ceil(MOST_LANE_ROWS).max(1);
        let lanes: Vec<_> = survey.lanes.chunks(per_row).collect();
        let types = frequent_types(verdict);
        let Some((first, last)) = survey.span else {
            return Self { lanes, types, columns: Vec::new() };
        };
        let lane_rows = survey.lanes.iter().enumerate();
        let type_row = |id| {
            let is_own = |(name, _): &(_, _)| *name == Some(timeline.event_name(id));
            lanes.len() + types.iter().position(is_own).unwrap_or(MOST_TYPE_ROWS)
        };
        let rows = lanes.len() + MOST_TYPE_ROWS + 1;
        let shares = (CELLS / rows).min(MOST_COLUMNS) as u64;
        let mut counter = Counter {
            survey,
            sieve: Sieve::new(selector),
            contexts: PerType::new(timeline),
            lane_rows: lane_rows.map(|(at, it)| ((it.stream, it.cpu), at / per_row)).collect(),
            type_rows: timeline.type_ids().map(type_row).collect(),
            rows,
            times: (first, last),
            most_events: survey.events().div_ceil(shares),
            longest: (last - first) / (shares / 2),
            events: 0,
            columns: Vec::new(),
        };
        run.feed(&mut counter);
        let mut columns = counter.columns;
        columns.iter_mut().for_each(|column| column.counts.truncate(lanes.len() + types.len()));
        Self { lanes, types, columns }
    }
}

fn frequent_types<'a>(verdict: &Verdict<'a>) -> Vec<(Option<&'a EventName>, u64)> {
    let (timeline, mut by_name) = (verdict.survey.timeline, BTreeMap::<_, u64>::new());
    for (id, events) in timeline.type_ids().zip(&verdict.by_type).filter(|(_, it)| **it > 0) {
        *by_name.entry(Some(timeline.event_name(id))).or_default() += events;
    }
    let mut types: Vec<_> = by_name.into_iter().collect();
    types.sort_by_key(|(_, events)| Reverse(*events));
    if types.len() > MOST_TYPE_ROWS {
        let others = types.drain(MOST_TYPE_ROWS..).map(|(_, events)| events).sum();
        types.push((None, others));
    }
    types
}

struct Counter<'a, 's> {
    survey: &'a Survey<'a>,
    sieve: Sieve<'s>,
    contexts: PerType<&'s Context>,
    /// By stream and CPU.
    lane_rows: FxHashMap<(usize, Option<u32>), usize>,
    type_rows: Vec<usize>,
    rows: usize,
    /// The time so far, which never steps back, and the last.
    times: (u64, u64),
    most_events: u64,
    longest: u64,
    /// In the last column.
    events: u64,
    columns: Vec<Column>,
}

impl Sequencer for Counter<'_, '_> {
    type Note = ();

    #[inline(always)]
    fn take(&mut self, item: Item<'_>, _: &mut Queue<()>) {
        let mut event = match item {
            Item::Event(event) => event,
            Item::Gap { stream, gap } => {
                self.sieve.admit_gap(stream, gap);
                return;
            }
        };
        let timeline = self.sieve.selector.timeline;
        let stream = timeline.stream(event.stream);
        if self.sieve.admit(&mut event).is_none() || stream.clock.unit != self.survey.unit {
            return;
        }
        let now = event.time.clamp(self.times.0, self.times.1);
        self.times.0 = now;
        let column = match self.columns.last_mut() {
            Some(it) if self.events < self.most_events && now - it.first <= self.longest => it,
            _ => {
                self.events = 0;
                self.columns.push_mut(Column { first: now, last: now, counts: vec![0; self.rows] })
            }
        };
        (column.last, self.events) = (now, self.events + 1);
        column.counts[self.type_rows[event.type_id.index()]] += 1;
        let id = event.type_id;
        let context = self.contexts.get(id, || &timeline.event_type(id).context);
        let row = |cpu| self.lane_rows.get(&(event.stream, cpu));
        if let Some(row) = row(context.cpu(event.payload, stream.cpu)).or_else(|| row(stream.cpu)) {
            column.counts[*row] += 1;
        }
    }
}
