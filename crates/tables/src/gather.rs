//! The serial step: sorts what is selected by table, and passes on each group that is full.

use std::cmp::Reverse;
use std::io;
use std::mem::take;

use tracemill_analysis::spans::{Found, LateGaps, Pairing};
use tracemill_engine::{Event, Item, Queue, Sequencer, Sieve, TaskName};
use tracemill_model::{Role, TypeId};

use crate::gaps::GapRow;
use crate::group::{Group, Rows};
use crate::part::Bounds;
use crate::spans::SpanRows;
use crate::spill::{Piece, Spill};
use crate::{Summary, Tabulation, rows};

/// A group is full when it is this large, as bytes and as columns together.
const GROUP_BYTES: usize = 16 << 20;
/// What all tables may hold before the largest go to disk. Their vectors take up to twice that.
const HELD_BYTES: usize = 64 << 20;

#[derive(Default)]
struct Waiting {
    pieces: Vec<Piece>,
    bytes: Vec<u8>,
    rows: usize,
    size: usize,
}

/// All that an event needs of its type, in one place, as thousands of types fit in no cache.
#[derive(Clone, Copy)]
struct Route {
    /// The sieve has to see its events.
    matters: bool,
    table: usize,
    slot: u32,
    /// Of its table's rows, as columns.
    width: usize,
}

pub(crate) struct Gatherer<'a, 'j, F> {
    job: &'j Tabulation<'a, 'j>,
    bounds: Bounds<'a>,
    sieve: Sieve<'a>,
    /// For each type that has come.
    routes: Vec<Option<Route>>,
    pairing: Option<Pairing<'a>>,
    seq: u64,
    events: Vec<Waiting>,
    held: usize,
    spill: Option<Spill<'j>>,
    gaps: Vec<GapRow>,
    spans: SpanRows,
    summary: Summary,
    failure: Option<io::Error>,
    pass_on: F,
}

impl<'a, 'j, F: FnMut(Group)> Gatherer<'a, 'j, F> {
    pub fn new(job: &'j Tabulation<'a, 'j>, pass_on: F) -> Self {
        let (selector, spans) = (job.catalog.selector, job.catalog.spans.as_ref());
        let (bounds, mut sieve) = (Bounds::new(selector, &job.part.times), Sieve::new(selector));
        sieve.take_over(&job.part.handover);
        let late_gaps = || Some(LateGaps::read(selector.timeline));
        Self {
            job,
            bounds,
            sieve,
            routes: selector.timeline.type_ids().map(|_| None).collect(),
            pairing: spans
                .filter(|spans| spans.plan.can_pair())
                .map(|spans| Pairing::new(&spans.plan, late_gaps())),
            seq: job.part.first_seq,
            events: (0..job.catalog.names()).map(|_| Waiting::default()).collect(),
            held: 0,
            spill: job.spill_folder.map(Spill::new),
            gaps: Vec::new(),
            spans: SpanRows::default(),
            summary: Summary::default(),
            failure: None,
            pass_on,
        }
    }

    #[inline(always)]
    fn route(&mut self, id: TypeId) -> Route {
        let (selector, catalog) = (self.sieve.selector, self.job.catalog);
        *self.routes[id.index()].get_or_insert_with(|| {
            let (is_selected, (table, slot)) = (selector.has_type(id), catalog.places[id.index()]);
            let matters = is_selected
                || selector.borrows_tasks()
                || matches!(selector.timeline.event_type(id).role, Role::NamesTasks(_));
            let width = if is_selected { catalog.events(table).width } else { 0 };
            Route { matters, table, slot, width }
        })
    }

    #[inline(always)]
    fn push(&mut self, event: Event<'_>, comm: &TaskName, route: Route) {
        let Route { table, slot, width, .. } = route;
        let waiting = &self.events[table];
        if waiting.rows >= self.job.group_rows || waiting.size >= GROUP_BYTES {
            self.pass_events(table, false);
        }
        let waiting = &mut self.events[table];
        let start = waiting.bytes.len();
        rows::push(self.seq, event, slot, comm, &mut waiting.bytes);
        let len = waiting.bytes.len() - start;
        waiting.rows += 1;
        waiting.size += len + width;
        self.held += len;
        if self.held > HELD_BYTES
            && let Err(failure) = self.make_room()
        {
            (self.failure, self.spill) = (Some(failure), None);
            self.job.catalog.selector.timeline.halt();
        }
    }

    #[cold]
    fn pass_events(&mut self, table: usize, is_last: bool) {
        let Waiting { pieces, bytes, rows, .. } = take(&mut self.events[table]);
        self.held -= bytes.len();
        self.summary.events += rows as u64;
        if !is_last && pieces.is_empty() {
            self.events[table].bytes.reserve(bytes.len() + bytes.len() / 16);
        }
        (self.pass_on)(Group { rows: Rows::Events(table, pieces, bytes), is_last });
    }

    #[cold]
    fn make_room(&mut self) -> io::Result<()> {
        let Some(spill) = &mut self.spill else { return Ok(()) };
        let mut largest: Vec<_> = self.events.iter_mut().collect();
        largest.sort_unstable_by_key(|waiting| Reverse(waiting.bytes.len()));
        for waiting in largest {
            if self.held > HELD_BYTES / 2 {
                self.held -= waiting.bytes.len();
                waiting.pieces.push(spill.put(&take(&mut waiting.bytes))?);
            }
            waiting.bytes.shrink_to(2 * waiting.bytes.len());
        }
        Ok(())
    }

    #[inline(always)]
    fn pair(&mut self, item: Option<Item<'_>>) {
        let Self { pairing, spans, summary, pass_on, job, .. } = self;
        let sink = &mut |found: Found<'_>| {
            if spans.len() >= job.group_rows || spans.size() >= GROUP_BYTES {
                pass_on(Group { rows: Rows::Spans(take(spans)), is_last: false });
            }
            spans.push(found);
            summary.spans += 1;
        };
        match item {
            Some(item) => pairing.iter_mut().for_each(|pairing| pairing.take(item, sink)),
            None => _ = pairing.take().map(|pairing| pairing.finish(sink)),
        }
    }

    pub fn finish(mut self) -> io::Result<Summary> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        self.pair(None);
        for table in 0..self.events.len() {
            if self.events[table].rows > 0 {
                self.pass_events(table, true);
            }
        }
        let gaps = self.job.has_gaps.then_some(Rows::Gaps(self.gaps));
        let spans = self.job.catalog.spans.is_some().then_some(Rows::Spans(self.spans));
        gaps.into_iter()
            .chain(spans)
            .for_each(|rows| (self.pass_on)(Group { rows, is_last: true }));
        Ok(self.summary)
    }
}

impl<F: FnMut(Group) + Send> Sequencer for Gatherer<'_, '_, F> {
    type Note = ();

    #[inline(always)]
    fn take(&mut self, item: Item<'_>, _: &mut Queue<()>) {
        if !self.bounds.hold(item) {
            return;
        }
        if self.pairing.is_some() {
            self.pair(Some(item));
        }
        match item {
            Item::Event(mut event) if self.job.has_events => {
                event.prefetch_followers();
                let route = self.route(event.type_id);
                if route.matters
                    && let Some(&comm) = self.sieve.admit(&mut event)
                {
                    self.push(event, &comm, route);
                }
                self.seq += u64::from(self.bounds.numbers(item));
            }
            Item::Gap { stream, gap } if self.sieve.admit_gap(stream, gap) => {
                self.summary.gaps += 1;
                if self.gaps.len() >= self.job.group_rows {
                    let rows = Rows::Gaps(take(&mut self.gaps));
                    (self.pass_on)(Group { rows, is_last: false });
                }
                if self.job.has_gaps {
                    self.gaps.push(GapRow { seq: self.seq, stream, gap: *gap });
                }
            }
            _ => {}
        }
    }
}
