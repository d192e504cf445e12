//! Sorts spans into the rows of a [`Summary`]. This runs in the serial step, and leaves what it can
//! to other threads.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::mem::take;

use rustc_hash::FxHashMap;
use tracemill_engine::{Batch, Renderer};
use tracemill_model::{IntField, Scratch, Text, TimeUnit, TypeId};

use super::ledger::{Ledger, PILE, Sums, Timing};
use super::name::Name;
use super::{Durations, Found, Kept, Kind, Plan, Row, RowName, Slowest, Span, Status, Summary};

/// Further names share one row for each kind.
const MOST_NAMES: RowIndex = 1 << 16;
const MOST_LABELS: usize = 4 * MOST_NAMES as usize;
const RECENT_NUMBERS: usize = 4096;

pub(super) enum Chore {
    EnterPiles,
    /// To name one call loads the kernel's symbols, for the names at the end.
    LoadSymbols(Box<Kept>),
}

pub(super) struct Chores<'a, 'l> {
    pub plan: &'a Plan<'a>,
    pub ledger: &'l Ledger,
}

impl Renderer<Chore> for Chores<'_, '_> {
    fn render(&self, batch: &Batch<Chore>, _: &mut Scratch, _: &mut Text) {
        batch.items().for_each(|(_, chore)| match chore {
            Chore::EnterPiles => self.ledger.enter(),
            Chore::LoadSymbols(call) => _ = name(self.plan, call.get()),
        });
    }
}

fn name(plan: &Plan<'_>, found: Found<'_>) -> RowName {
    let mut text = Text::default();
    let written = plan.write_name(found, &mut Scratch::default(), &mut text);
    written.map_or(RowName::Unknown, |()| RowName::Text(text.as_bytes().into()))
}

type RowIndex = u32;

/// A row's kind, and whether its durations are in ticks.
type Section = (Kind, bool);

/// How the spans that a type begins find their row.
#[derive(Clone, Copy)]
enum Way {
    ByLabel,
    One(RowIndex),
    ByNumber(IntField),
}

pub(super) struct Tally<'a, 'l> {
    plan: &'a Plan<'a>,
    summary: Summary,
    ledger: &'l Ledger,
    pile: Vec<Timing>,
    /// For each type.
    ways: Vec<Way>,
    /// Numbers, each with its type and its row, by a hash.
    recent: Box<[(u64, TypeId, RowIndex); RECENT_NUMBERS]>,
    /// A section and a label are packed into whole words, which are quick to compare.
    by_label: FxHashMap<(u64, u64, u64), RowIndex>,
    by_name: FxHashMap<(Section, RowName), RowIndex>,
    /// The rows of functions, each with a call. To name them at once would wait for the symbols.
    unnamed: Vec<(RowIndex, Kept)>,
    wanted: Slowest,
    /// No span that is this short is among the slowest.
    too_short: Option<u64>,
}

impl<'a, 'l> Tally<'a, 'l> {
    pub fn new(plan: &'a Plan<'a>, ledger: &'l Ledger, wanted: Slowest) -> Self {
        Self {
            plan,
            summary: Summary::default(),
            ledger,
            pile: Vec::new(),
            ways: plan.timeline.type_ids().map(|_| Way::ByLabel).collect(),
            recent: Box::new([(0, TypeId::GAP, 0); RECENT_NUMBERS]),
            by_label: FxHashMap::default(),
            by_name: FxHashMap::default(),
            unnamed: Vec::new(),
            wanted,
            too_short: (wanted.of_all == 0).then_some(u64::MAX),
        }
    }

    #[inline(always)]
    pub fn add(&mut self, found: Found<'_>, pass_on: &mut dyn FnMut(Chore)) {
        let span = found.span;
        let row = self.row(found, pass_on);
        let Some(duration) = span.duration.filter(|_| span.status == Status::Complete) else {
            return self.add_unpaired(row, span);
        };
        let (self_time, lacks_self_time) = (span.self_time.unwrap_or(0), span.self_time.is_none());
        self.pile.push(Timing { row, lacks_self_time, duration, self_time });
        if self.pile.len() == PILE && self.ledger.hand_in(&mut self.pile) {
            pass_on(Chore::EnterPiles);
        }
        if let most @ 1.. = self.wanted.of_each_name {
            add_slow(&mut self.summary.rows[row as usize].slowest, span, most);
        }
        if Some(duration) > self.too_short {
            self.summary.slowest.push(Kept::new(found));
            if self.summary.slowest.len() / 2 >= self.wanted.of_all {
                self.keep_slowest();
            }
        }
    }

    #[inline(never)]
    fn add_unpaired(&mut self, row: RowIndex, span: &Span) {
        self.summary.rows[row as usize].unpaired += 1;
        let unpaired = self.summary.unpaired.entry(span.status).or_default();
        unpaired.count += 1;
        if unpaired.loss.is_none() {
            unpaired.loss.clone_from(&span.loss);
        }
    }

    #[inline(always)]
    fn section(&self, span: &Span) -> Section {
        (span.kind, self.plan.unit(span) == TimeUnit::Ticks)
    }

    #[inline(always)]
    fn row(&mut self, found: Found<'_>, pass_on: &mut dyn FnMut(Chore)) -> RowIndex {
        let Some(begin) = &found.span.begin else { return self.row_by_label(found, pass_on) };
        match &self.ways[begin.type_id.index()] {
            Way::One(row) => *row,
            Way::ByNumber(field) if let Some(number) = field.read(found.payloads[0]) => {
                let [.., low, high] = number.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes();
                let place = usize::from(u16::from_le_bytes([low, high])) % RECENT_NUMBERS;
                let (known, id, row) = self.recent[place];
                if (known, id) == (number, begin.type_id) {
                    return row;
                }
                let row = self.row_by_label(found, pass_on);
                self.recent[place] = (number, begin.type_id, row);
                row
            }
            _ => self.row_by_label(found, pass_on),
        }
    }

    #[inline(never)]
    fn row_by_label(&mut self, found: Found<'_>, pass_on: &mut dyn FnMut(Chore)) -> RowIndex {
        let (kind, has_ticks) = self.section(found.span);
        let (id, [first, second]) = self.plan.label(found).unwrap_or((TypeId::GAP, [0; 2]));
        let head = u64::from(id.0) | (kind as u64) << 32 | u64::from(has_ticks) << 40;
        if let Some(row) = self.by_label.get(&(head, first, second)) {
            return *row;
        } else if self.by_label.len() == MOST_LABELS {
            self.by_label.clear();
        }
        let row = self.row_by_name(found, pass_on);
        *self.by_label.entry((head, first, second)).or_insert(row)
    }

    #[inline(never)]
    fn row_by_name(&mut self, found: Found<'_>, pass_on: &mut dyn FnMut(Chore)) -> RowIndex {
        let (span, count) =
            (found.span, self.summary.rows.len().try_into().unwrap_or(RowIndex::MAX));
        let (mut row, mut row_name) = (count, RowName::Unknown);
        if span.kind == Kind::Function && count < MOST_NAMES {
            if self.unnamed.is_empty() {
                pass_on(Chore::LoadSymbols(Kept::new(found).into()));
            }
            self.unnamed.push((row, Kept::new(found)));
        } else {
            let mut key = (self.section(span), name(self.plan, found));
            if count >= MOST_NAMES && !self.by_name.contains_key(&key) {
                key.1 = RowName::Others;
            }
            (row_name, row) = (key.1.clone(), *self.by_name.entry(key).or_insert(count));
        }
        if row == count {
            self.summary.rows.push(Row {
                kind: span.kind,
                unit: self.plan.unit(span),
                name: row_name,
                durations: Durations::default(),
                self_time: 0,
                lacks_self_time: false,
                unpaired: 0,
                slowest: Vec::new(),
            });
        }
        if let Some(begin) = span.begin {
            self.ways[begin.type_id.index()] = match self.plan.name_of_all(begin.type_id) {
                Some(Name::Fixed(_)) => Way::One(row),
                Some(Name::Function(it, _) | Name::Syscall(it, _) | Name::Softirq(it)) => {
                    Way::ByNumber(*it)
                }
                _ => Way::ByLabel,
            };
        }
        row
    }

    fn keep_slowest(&mut self) {
        let slowest = &mut self.summary.slowest;
        slowest.sort_by_key(|kept| Reverse(kept.get().span.duration));
        slowest.truncate(self.wanted.of_all);
        self.too_short = slowest.last().and_then(|kept| kept.get().span.duration);
    }

    pub fn finish(mut self) -> Summary {
        self.keep_slowest();
        self.ledger.hand_in(&mut self.pile);
        for (row, sums) in self.summary.rows.iter_mut().zip(self.ledger.close()) {
            Sums {
                durations: row.durations,
                self_time: row.self_time,
                lacks_self_time: row.lacks_self_time,
            } = sums;
        }
        let mut rows: Vec<_> = take(&mut self.summary.rows).into_iter().map(Some).collect();
        for (index, call) in take(&mut self.unnamed) {
            let Some(mut row) = rows[index as usize].take() else { continue };
            row.name = name(self.plan, call.get());
            match self.by_name.entry((self.section(call.get().span), row.name.clone())) {
                Entry::Vacant(place) => rows[*place.insert(index) as usize] = Some(row),
                Entry::Occupied(first) => {
                    let first = &mut rows[*first.get() as usize];
                    first.iter_mut().for_each(|first| join(first, &row, self.wanted));
                }
            }
        }
        self.summary.rows.extend(rows.into_iter().flatten());
        self.summary.rows.sort_by(|a, b| {
            let rank = |row: &Row| (row.kind, Reverse((row.durations.total, row.unpaired)));
            rank(a).cmp(&rank(b)).then_with(|| a.name.cmp(&b.name))
        });
        self.summary
    }
}

#[inline(never)]
fn add_slow(slowest: &mut Vec<Span>, span: &Span, most: usize) {
    if slowest.len() < most || slowest.last().is_some_and(|last| last.duration < span.duration) {
        let place = slowest.partition_point(|slow| slow.duration >= span.duration);
        slowest.insert(place, span.clone());
        slowest.truncate(most);
    }
}

/// Static functions may share a name, and an exit with no entry has a label of its own.
fn join(row: &mut Row, other: &Row, wanted: Slowest) {
    row.durations.join(&other.durations);
    row.self_time = row.self_time.saturating_add(other.self_time);
    row.lacks_self_time |= other.lacks_self_time;
    row.unpaired += other.unpaired;
    other.slowest.iter().for_each(|span| add_slow(&mut row.slowest, span, wanted.of_each_name));
}
