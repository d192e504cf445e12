//! `stats`: counts and rates, by whatever tells events apart.
//!
//! Putting a value into words is slow: it runs a print format, or looks a symbol up. So an event
//! only gives the raw words that its labels depend on, and those are put into words once.

mod key;
mod plan;

use std::cmp::Reverse;

pub use key::{Key, Label, UnknownField};
pub use plan::Spell;
use plan::{Plan, Workspace};
use rustc_hash::FxHashMap;
use tracemill_engine::{Event, Faults, Item, Queue, Run, Selector, Sequencer, TaskName, Timeline};

use crate::check::{Survey, Surveyor};

/// About how many bytes the rows may take, and the raw words that are remembered.
const ROW_BYTES: usize = 64 << 20;
const MEMO_BYTES: usize = 16 << 20;
/// Beyond this many counts of a row in a lane, further ones are not kept apart by lane.
const MOST_CELLS: usize = 1 << 20;
/// For so many lanes, a type that has one row is counted with no look-up.
const MOST_DENSE_LANES: usize = 256;
/// The row of the values for which there is no room.
const OTHERS: u32 = u32::MAX;
const ANY_LANE: u32 = u32::MAX;

pub struct Stats<'a> {
    pub survey: Survey<'a>,
    pub faults: Faults,
    pub keys: &'a [Key],
    /// The heaviest first.
    pub rows: Vec<Row>,
    /// The events whose values came when there was no room for more rows.
    pub others: u64,
    /// The selected events that lack a field or a sampled place, and so are in no row.
    pub skipped: u64,
}

#[derive(Default)]
pub struct Row {
    /// One for each key.
    pub labels: Box<[Label]>,
    pub count: u64,
    /// The sum of the samples' periods if the rows are symbols, and otherwise the count.
    pub weight: u64,
    /// Events a second: the sum over the lanes, each by the time that it covers.
    pub rate: Option<f64>,
}

impl<'a> Stats<'a> {
    pub fn of_run(
        selector: &'a Selector<'a>,
        mut run: Run<'_>,
        keys: &'a [Key],
        spell: Spell,
    ) -> Result<Self, UnknownField> {
        let timeline = selector.timeline;
        keys.iter().try_for_each(|key| key.check(timeline))?;
        let mut counter = Counter {
            timeline,
            surveyor: Surveyor::new(selector),
            keys,
            plans: timeline.type_ids().map(|_| None).collect(),
            workspace: Workspace::new(spell),
            table: Table::default(),
            cells: FxHashMap::default(),
            skipped: 0,
        };
        // Events that are not selected still show how long the recording is.
        run.scope.is_needed = None;
        let faults = run.feed(&mut counter);
        let Counter { surveyor, table, mut cells, plans, skipped, .. } = counter;
        for treatment in plans.into_iter().flatten() {
            let Treatment::Fixed(row, counts) = *treatment else { continue };
            for (lane, count) in (0..).zip(counts).filter(|(_, count)| *count > 0) {
                cells.entry((row, lane)).or_default().add(count, count);
            }
        }
        let place = |lane| (lane != ANY_LANE).then(|| surveyor.place(lane as usize));
        let mut cells: Vec<_> =
            cells.into_iter().map(|((row, lane), cell)| (row, place(lane), cell)).collect();
        cells.sort_unstable_by_key(|(row, place, _)| (*row, *place));
        let survey = surveyor.finish(timeline);
        let others = cells.iter().filter(|cell| cell.0 == OTHERS).map(|cell| cell.2.count).sum();
        let rows = rows(&survey, table, &cells);
        Ok(Self { survey, faults, keys, rows, others, skipped })
    }
}

/// A stream and a CPU.
type Place = (usize, Option<u32>);

fn rows(survey: &Survey<'_>, table: Table, cells: &[(u32, Option<Place>, Cell)]) -> Vec<Row> {
    let covered = survey.lanes.iter().filter_map(|lane| {
        Some((Some((lane.stream, lane.cpu)), survey.covered(lane).filter(|time| *time > 0)? as f64))
    });
    let mut covered: FxHashMap<_, _> = covered.collect();
    let mean = covered.values().sum::<f64>() / covered.len() as f64;
    covered.extend(mean.is_finite().then_some((None, mean)));
    let mut rows: Vec<_> = table.rows.into_iter().collect();
    rows.sort_unstable_by_key(|(_, index)| *index);
    let rows =
        rows.into_iter().map(|(labels, _)| Row { labels, rate: Some(0.0), ..Row::default() });
    let mut rows: Vec<_> = rows.collect();
    for (index, place, cell) in cells {
        if let Some(row) = rows.get_mut(*index as usize) {
            row.count += cell.count;
            row.weight = row.weight.saturating_add(cell.weight);
            let rate = covered.get(place).map(|time| cell.count as f64 * 1e9 / time);
            row.rate = row.rate.zip(rate).map(|(sum, rate)| sum + rate);
        }
    }
    rows.sort_unstable_by(|a, b| {
        (Reverse(a.weight), &a.labels).cmp(&(Reverse(b.weight), &b.labels))
    });
    rows
}

#[derive(Default)]
struct Cell {
    count: u64,
    weight: u64,
}

impl Cell {
    fn add(&mut self, count: u64, weight: u64) {
        (self.count, self.weight) = (self.count + count, self.weight.saturating_add(weight));
    }
}

#[derive(Default)]
struct Table {
    rows: FxHashMap<Box<[Label]>, u32>,
    row_bytes: usize,
    /// The row for each recent run of raw words.
    memo: FxHashMap<Box<[u64]>, u32>,
    memo_bytes: usize,
}

impl Table {
    /// What an entry of a map takes beside its key's contents.
    const ENTRY_BYTES: usize = 64;

    #[inline(never)]
    fn remember(&mut self, words: &[u64], labels: Box<[Label]>) -> u32 {
        let row = match self.rows.get(&labels) {
            Some(row) => *row,
            None if self.row_bytes > ROW_BYTES => OTHERS,
            None => {
                let row = u32::try_from(self.rows.len()).unwrap_or(OTHERS);
                self.row_bytes +=
                    2 * Self::ENTRY_BYTES + labels.iter().map(Label::size).sum::<usize>();
                self.rows.insert(labels, row);
                row
            }
        };
        if self.memo_bytes > MEMO_BYTES {
            self.memo.clear();
            self.memo_bytes = 0;
        }
        self.memo_bytes += Self::ENTRY_BYTES + size_of_val(words);
        self.memo.insert(words.into(), row);
        row
    }
}

enum Treatment<'a> {
    Skip,
    /// All events of the type are in one row. With their count in each lane.
    Fixed(u32, Vec<u64>),
    Varying(Plan<'a>),
}

struct Counter<'a> {
    timeline: &'a Timeline,
    surveyor: Surveyor<'a>,
    keys: &'a [Key],
    plans: Vec<Option<Box<Treatment<'a>>>>,
    workspace: Workspace,
    table: Table,
    /// By row and lane.
    cells: FxHashMap<(u32, u32), Cell>,
    skipped: u64,
}

impl Counter<'_> {
    #[cold]
    fn plan(&mut self, event: Event<'_>) {
        let treatment = match Plan::new(self.timeline, event.type_id, self.keys) {
            None => Treatment::Skip,
            Some(plan) if self.keys == [Key::Event] => {
                let labels = plan.labels(event, &TaskName::default(), &mut self.workspace);
                Treatment::Fixed(self.table.remember(&[], labels), Vec::new())
            }
            Some(plan) => Treatment::Varying(plan),
        };
        self.plans[event.type_id.index()] = Some(Box::new(treatment));
    }

    #[inline(always)]
    fn count(&mut self, event: Event<'_>, lane: usize, comm: &TaskName) {
        if self.plans[event.type_id.index()].is_none() {
            self.plan(event);
        }
        let (row, weight) = match self.plans[event.type_id.index()].as_deref_mut() {
            Some(Treatment::Fixed(_, counts)) if lane < MOST_DENSE_LANES => {
                if counts.len() <= lane {
                    counts.resize(lane + 1, 0);
                }
                return counts[lane] += 1;
            }
            Some(Treatment::Fixed(row, _)) => (*row, 1),
            Some(Treatment::Varying(plan)) => {
                plan.gather(event, comm, &mut self.workspace);
                let known = self.table.memo.get(&self.workspace.words[..]).copied();
                let row = known.unwrap_or_else(|| {
                    let labels = plan.labels(event, comm, &mut self.workspace);
                    self.table.remember(&self.workspace.words, labels)
                });
                (row, plan.weight(event.payload))
            }
            _ => return self.skipped += 1,
        };
        let mut key = (row, u32::try_from(lane).unwrap_or(ANY_LANE));
        if self.cells.len() >= MOST_CELLS && !self.cells.contains_key(&key) {
            key.1 = ANY_LANE;
        }
        self.cells.entry(key).or_default().add(1, weight);
    }
}

impl Sequencer for Counter<'_> {
    type Note = ();

    #[inline(always)]
    fn take(&mut self, item: Item<'_>, _: &mut Queue<()>) {
        match item {
            Item::Event(mut event) => {
                if let Some((lane, comm)) = self.surveyor.admit(&mut event) {
                    self.count(event, lane, &comm);
                }
            }
            Item::Gap { stream, gap } => _ = self.surveyor.admit_gap(stream, gap),
        }
    }
}
