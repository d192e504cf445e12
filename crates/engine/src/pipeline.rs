//! Scan, order, render, write.
//!
//! Workers are equals: each takes the step nearest to the output that is ready. Scanning and
//! rendering run side by side; ordering and writing pass from one worker to the next. What is
//! written does not depend on the number of workers.
//!
//! Bytes that change core cost more than any step, where cores share no cache. So a buffer goes back
//! to the worker that filled it, and with one stream a worker sees its own block through all steps.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};
use std::{io, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tracemill_model::{Assistant, Block, Memo, Scratch, Text};

use crate::merge::{Merge, Stop};
use crate::timeline::Scanner;
use crate::{Batch, Faults, Item, Queue, Scope, Timeline};

/// Beyond this, the serial steps leave further workers nothing to do.
const MOST_WORKERS: usize = 32;
/// How many batches, and at least how many blocks, may be under way for each worker.
const AHEAD_PER_WORKER: usize = 2;
/// A worker with nothing else to do scans this far ahead, as one stream can be scanned by only one.
const SCANNED_BYTES: usize = 3 << 20;
/// The same, while the first batch loads the symbols.
const SCANNED_AT_FIRST: usize = 12 << 20;
/// A worker keeps this many spare blocks and batches to itself. Others may take the rest.
const KEPT_SPARE: usize = 3;
/// Together about 500 µs.
const MOST_YIELDS: u32 = 1000;
/// After this many blocks, a batch that is not full is rendered anyway.
const HURRY_AFTER_BLOCKS: u64 = 64;

/// The part of a job that needs the events in order. It should take a few nanoseconds for each.
pub trait Sequencer: Send {
    type Note: Send;

    fn take(&mut self, item: Item<'_>, queue: &mut Queue<Self::Note>);
}

/// The part of a job that can run on any thread.
pub trait Renderer<Note>: Sync {
    fn render(&self, batch: &Batch<Note>, scratch: &mut Scratch, out: &mut Text);
}

pub struct Run<'a> {
    pub timeline: &'a Timeline,
    pub scope: Scope<'a>,
    pub threads: NonZeroUsize,
    /// Is told of each further count of bytes that has been read from the files.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

impl Run<'_> {
    /// Only writing can fail.
    pub fn write<S: Sequencer>(
        &self,
        sequencer: &mut S,
        renderer: &dyn Renderer<S::Note>,
        out: &mut (dyn io::Write + Send),
    ) -> io::Result<Faults> {
        self.run(sequencer, Some(renderer), out)
    }

    /// Runs a sequencer that keeps its results to itself.
    pub fn feed(&self, sequencer: &mut impl Sequencer) -> Faults {
        self.run(sequencer, None, &mut io::sink()).unwrap_or_default()
    }

    fn run<S: Sequencer>(
        &self,
        sequencer: &mut S,
        renderer: Option<&dyn Renderer<S::Note>>,
        out: &mut (dyn io::Write + Send),
    ) -> io::Result<Faults> {
        let workers = self.threads.get().min(MOST_WORKERS);
        let lanes = self.timeline.streams().len();
        let state = State {
            scanners: self.timeline.scanners(&self.scope).map(Some).collect(),
            to_scan: (0..lanes).map(|lane| Reverse((None, lane))).collect(),
            scanned: (0..lanes).map(|_| VecDeque::new()).collect(),
            blocks_ahead: 0,
            bytes_ahead: 0,
            idle_workers: 0,
            starved: None,
            orderer: Some(Box::new(Orderer {
                merge: Merge::new(lanes),
                sequencer,
                queue: Queue::default(),
                blocks: 0,
            })),
            is_ordered: false,
            to_render: VecDeque::new(),
            rendered: BTreeMap::new(),
            batches: 0,
            written: 0,
            out: Some(out),
            spare: (0..workers).map(|_| Spare::default()).collect(),
            fillers: vec![0; lanes],
            last_filler: 0,
            faults: Faults::default(),
            outcome: None,
        };
        let pipeline = Pipeline {
            state: Mutex::new(state),
            changed: Condvar::new(),
            renderer,
            progress: self.progress,
            ahead: AHEAD_PER_WORKER * workers,
            has_few_streams: lanes < workers,
            assistants: (0..lanes).map(|_| OnceLock::new()).collect(),
        };
        thread::scope(|scope| {
            let pipeline = &pipeline;
            for worker in 1..workers {
                let work = move || {
                    if worker == lanes && renderer.is_some() {
                        self.timeline.sources().iter().for_each(|source| source.preload());
                    }
                    pipeline.work(worker);
                };
                // If the system refuses a thread, the others do its share.
                _ = thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, work);
            }
            pipeline.work(0);
        });
        let State { outcome, faults, .. } = pipeline.state.into_inner();
        outcome.unwrap_or(Ok(()))?;
        Ok(faults.with_those_of(self.timeline))
    }
}

struct Pipeline<'a, S: Sequencer> {
    state: Mutex<State<'a, S>>,
    changed: Condvar,
    renderer: Option<&'a dyn Renderer<S::Note>>,
    progress: &'a (dyn Fn(u64) + Sync),
    /// The most batches that wait for the writer. With [`SCANNED_BYTES`], this bounds memory.
    ahead: usize,
    has_few_streams: bool,
    /// For each lane.
    assistants: Vec<LaneAssistant<'a>>,
}

/// Known from the lane's first scan on.
type LaneAssistant<'a> = OnceLock<Option<Arc<dyn Assistant + 'a>>>;

/// Its number.
type Worker = usize;

struct Scanned {
    block: Block,
    has_more: bool,
    filler: Worker,
}

struct Ordered<Note> {
    number: usize,
    batch: Batch<Note>,
    filler: Worker,
}

/// Whatever is `None` here is in a worker's hands.
struct State<'a, S: Sequencer> {
    scanners: Vec<Option<Scanner<'a>>>,
    /// Lanes by the time up to which they are scanned: the order in which the merge will need them.
    to_scan: BinaryHeap<Reverse<(Option<u64>, usize)>>,
    /// For each lane.
    scanned: Vec<VecDeque<Scanned>>,
    /// Of each lane's block in the merge, and of the block that went there last.
    fillers: Vec<Worker>,
    last_filler: Worker,
    blocks_ahead: usize,
    bytes_ahead: usize,
    idle_workers: usize,
    /// The lane that the merge waits for.
    starved: Option<usize>,
    orderer: Option<Box<Orderer<'a, S>>>,
    is_ordered: bool,
    to_render: VecDeque<Ordered<S::Note>>,
    rendered: BTreeMap<usize, (Text, Worker)>,
    batches: usize,
    written: usize,
    out: Option<&'a mut (dyn io::Write + Send)>,
    /// For each worker.
    spare: Vec<Spare<S::Note>>,
    faults: Faults,
    outcome: Option<io::Result<()>>,
}

struct Spare<Note> {
    blocks: Vec<Block>,
    batches: Vec<Batch<Note>>,
    texts: Vec<Text>,
}

impl<Note> Default for Spare<Note> {
    fn default() -> Self {
        Self { blocks: Vec::new(), batches: Vec::new(), texts: Vec::new() }
    }
}

struct Orderer<'a, S: Sequencer> {
    merge: Merge,
    sequencer: &'a mut S,
    queue: Queue<S::Note>,
    blocks: u64,
}

impl<S: Sequencer> Orderer<'_, S> {
    /// Goes on until a batch is ready, and then returns `None`, or until the merge cannot.
    fn run(&mut self) -> Option<Stop> {
        Self::feed(&mut self.merge, self.sequencer, &mut self.queue)
    }

    /// As separate arguments, the three are known not to overlap, which keeps them in registers.
    #[inline(never)]
    fn feed(merge: &mut Merge, sequencer: &mut S, queue: &mut Queue<S::Note>) -> Option<Stop> {
        merge.drain(
            #[inline(always)]
            |item| {
                sequencer.take(item, queue);
                queue.ready.is_empty()
            },
        )
    }
}

type Guard<'g, 'a, S> = MutexGuard<'g, State<'a, S>>;

impl<'a, S: Sequencer> Pipeline<'a, S> {
    fn work(&self, me: Worker) {
        /// Ends the other workers too, also if this one unwinds.
        struct Leave<'p, 'a, S: Sequencer>(&'p Pipeline<'a, S>);

        impl<S: Sequencer> Drop for Leave<'_, '_, S> {
            fn drop(&mut self) {
                self.0.state.lock().outcome.get_or_insert(Ok(()));
                self.0.changed.notify_all();
            }
        }

        let (_leave, mut scratch, mut yields) = (Leave(self), Scratch::default(), 0);
        scratch.memo = self.renderer.map(|_| Memo::with_room()).unwrap_or_default();
        let state = &mut self.state.lock();
        while state.outcome.is_none() && !(state.is_ordered && state.written == state.batches) {
            match self.step(state, me, &mut scratch) {
                Some(()) => {
                    yields = 0;
                    self.changed.notify_one();
                }
                None => self.wait(state, &mut yields),
            }
        }
    }

    fn step(&self, state: &mut Guard<'_, 'a, S>, me: Worker, scratch: &mut Scratch) -> Option<()> {
        let preferred = Self::write(state).or_else(|| match self.has_few_streams {
            // Ordering is serial, so it goes on at once if another worker is free to render.
            false => (state.idle_workers > 0).then(|| self.order(state, me))?,
            true => self.step_on_own(state, me, scratch),
        });
        preferred
            .or_else(|| self.render(state, me, scratch, |_| true))
            .or_else(|| self.order(state, me))
            .or_else(|| self.scan(state, me))
    }

    /// With fewer streams than workers, each takes its own block through all steps while another scans
    /// the next. Between cores that share no cache, to hand a block over costs more than to scan it.
    fn step_on_own(
        &self,
        state: &mut Guard<'_, 'a, S>,
        me: Worker,
        scratch: &mut Scratch,
    ) -> Option<()> {
        let filler = match state.starved {
            Some(lane) => state.scanned[lane].front().map(|next| next.filler),
            None => Some(state.last_filler),
        };
        (filler == Some(me))
            .then(|| self.order(state, me))
            .flatten()
            .or_else(|| self.render(state, me, scratch, |filler| filler == me))
            .or_else(|| Self::assist(state, &self.assistants))
            .or_else(|| (state.blocks_ahead < AHEAD_PER_WORKER).then(|| self.scan(state, me))?)
    }

    /// Reading ahead is serial too, and may be the longest step. So it comes before the next scan.
    fn assist(state: &mut Guard<'_, 'a, S>, lanes: &[LaneAssistant<'a>]) -> Option<()> {
        let mut assistants = lanes.iter().filter_map(|lane| lane.get()?.as_ref()).peekable();
        assistants.peek()?;
        let has_helped = MutexGuard::unlocked(state, || assistants.any(|it| it.assist()));
        // The end is told only once.
        (has_helped || state.outcome.is_some()).then_some(())
    }

    /// A serial step takes less time than a thread takes to wake, so one worker stays up for it.
    fn wait(&self, state: &mut Guard<'_, 'a, S>, yields: &mut u32) {
        state.idle_workers += 1;
        if state.idle_workers == 1 && *yields < MOST_YIELDS {
            *yields += 1;
            // With few streams, the step has just tried them all.
            let starved = state.starved.filter(|_| !self.has_few_streams);
            if starved.and_then(|lane| Self::assist(state, &self.assistants[lane..=lane])).is_none()
            {
                MutexGuard::unlocked(state, thread::yield_now);
            }
        } else {
            self.changed.wait(state);
        }
        state.idle_workers -= 1;
    }

    // Each step returns `None` if it is not ready to be taken.

    fn write(state: &mut Guard<'_, 'a, S>) -> Option<()> {
        let next = state.written;
        let (text, filler) = state.rendered.remove(&next)?;
        let out = state.out.take()?;
        if let Err(error) = MutexGuard::unlocked(state, || text.write_to(out)) {
            state.outcome = Some(Err(error));
        }
        state.out = Some(out);
        state.written += 1;
        state.spare[filler].texts.push(text);
        Some(())
    }

    fn order(&self, guard: &mut Guard<'_, 'a, S>, me: Worker) -> Option<()> {
        let state = &mut **guard;
        let lacks_block = state.starved.is_some_and(|lane| state.scanned[lane].is_empty());
        if lacks_block || state.batches - state.written >= self.ahead {
            return None;
        }
        let mut orderer = state.orderer.take()?;
        // These come first: a queue that hurries with no spare makes one more batch each time.
        for (_, other) in (0..).zip(&mut state.spare).filter(|(worker, _)| *worker != me) {
            orderer.queue.spare.extend(other.batches.drain(KEPT_SPARE.min(other.batches.len())..));
        }
        orderer.queue.spare.append(&mut state.spare[me].batches);
        if let Some(lane) = state.starved.take()
            && let Some(Scanned { mut block, has_more, filler }) = state.scanned[lane].pop_front()
        {
            let filler_before = std::mem::replace(&mut state.fillers[lane], filler);
            state.last_filler = filler;
            state.blocks_ahead -= 1;
            state.bytes_ahead -= block.bytes.len();
            state.faults.extend(block.faults.drain(..));
            state.spare[filler_before].blocks.push(orderer.merge.supply(block, has_more));
            orderer.blocks += 1;
            if orderer.blocks % HURRY_AFTER_BLOCKS == 0 {
                orderer.queue.hurry();
            }
        }
        match MutexGuard::unlocked(guard, || orderer.run()) {
            Some(Stop::Starved(lane)) => guard.starved = Some(lane),
            Some(Stop::Ended) => {
                orderer.queue.finish();
                guard.is_ordered = true;
            }
            None => {}
        }
        guard.spare[me].batches.append(&mut orderer.queue.spare);
        for batch in orderer.queue.ready.drain(..) {
            let number = guard.batches;
            guard.to_render.push_back(Ordered { number, batch, filler: me });
            guard.batches += 1;
        }
        guard.orderer = Some(orderer).filter(|_| !guard.is_ordered);
        Some(())
    }

    fn render(
        &self,
        state: &mut Guard<'_, 'a, S>,
        me: Worker,
        scratch: &mut Scratch,
        takes_from: impl Fn(Worker) -> bool,
    ) -> Option<()> {
        // The end of a hold frees many batches at once, and their text is larger than they are.
        // The first batch loads the symbols, which a second would only wait for.
        let last = if state.written == 0 { 0 } else { state.written + self.ahead };
        let mut due = state.to_render.iter().take_while(|ordered| ordered.number <= last);
        let index = due.position(|ordered| takes_from(ordered.filler))?;
        let Ordered { number, batch, filler } = state.to_render.remove(index)?;
        let mut text = state.spare[me].texts.pop().unwrap_or_default();
        text.clear();
        if let Some(renderer) = self.renderer {
            MutexGuard::unlocked(state, || renderer.render(&batch, scratch, &mut text));
        }
        state.rendered.insert(number, (text, me));
        state.spare[filler].batches.push(batch);
        Some(())
    }

    fn scan(&self, state: &mut Guard<'_, 'a, S>, me: Worker) -> Option<()> {
        let &Reverse((mut horizon, mut lane)) = state.to_scan.peek()?;
        let most_bytes = match state.scanned[lane].len() {
            _ if state.batches > 0 && state.written == 0 && self.renderer.is_some() => {
                SCANNED_AT_FIRST
            }
            // Quiet streams are soon scanned far ahead, and must not use up the share of a busy one.
            ..AHEAD_PER_WORKER => 2 * SCANNED_BYTES,
            _ => SCANNED_BYTES,
        };
        if state.blocks_ahead < self.ahead || state.bytes_ahead < most_bytes {
            state.to_scan.pop();
        } else {
            // Time that runs backwards can make the forecast wrong, and the merge must not wait for good.
            lane = state.starved.filter(|lane| {
                state.scanned[*lane].is_empty() && state.scanners[*lane].is_some()
            })?;
            state.to_scan.retain(|entry| entry.0.1 != lane);
        }
        let mut scanner = state.scanners[lane].take()?;
        let own = state.spare[me].blocks.pop();
        let surplus =
            || state.spare.iter_mut().find(|it| it.blocks.len() > KEPT_SPARE)?.blocks.pop();
        let mut block = own.or_else(surplus).unwrap_or_default();
        state.blocks_ahead += 1;
        let has_more = MutexGuard::unlocked(state, || {
            self.assistants[lane].get_or_init(|| scanner.cursor().assistant());
            let has_more = scanner.scan(&mut block);
            (self.progress)(block.stored_size);
            has_more
        });
        if has_more {
            horizon = block.stubs.last().map(|stub| stub.time).or(horizon);
            state.to_scan.push(Reverse((horizon, lane)));
            state.scanners[lane] = Some(scanner);
        }
        state.bytes_ahead += block.bytes.len();
        state.scanned[lane].push_back(Scanned { block, has_more, filler: me });
        Some(())
    }
}
