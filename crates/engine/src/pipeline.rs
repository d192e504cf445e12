//! Scan, order, render, write.
//!
//! Workers are equals: each takes the step nearest to the output that is ready. Scanning and
//! rendering run side by side; ordering and writing pass from one worker to the next. What is
//! written does not depend on the number of workers.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::{io, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tracemill_model::{Block, Memo, Scratch, Source, Text};

use crate::merge::{Merge, Stop};
use crate::timeline::Scanner;
use crate::{Batch, Faults, Item, Queue, Scope, Timeline};

/// Beyond this, the serial steps leave further workers nothing to do.
const MOST_WORKERS: usize = 32;
/// How many batches, and at least how many blocks, may be under way for each worker.
const AHEAD_PER_WORKER: usize = 2;
/// A worker with nothing else to do scans this far ahead, as one stream can be scanned by only one.
const SCANNED_BYTES: usize = 14 << 20;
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
            spare: Spare { blocks: Vec::new(), batches: Vec::new(), texts: Vec::new() },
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
            sources: self.timeline.sources(),
        };
        thread::scope(|scope| {
            for _ in 1..workers {
                // If the system refuses a thread, the others do its share.
                _ = thread::Builder::new()
                    .stack_size(8 << 20)
                    .spawn_scoped(scope, || pipeline.work());
            }
            pipeline.work();
        });
        let State { outcome, faults, .. } = pipeline.state.into_inner();
        outcome.unwrap_or(Ok(()))?;
        Ok(faults.with_those_of(self.timeline))
    }

    /// Runs a sequencer that keeps its results to itself.
    pub fn feed(&self, sequencer: &mut impl Sequencer) -> Faults {
        struct Nothing;

        impl<Note> Renderer<Note> for Nothing {
            fn render(&self, _: &Batch<Note>, _: &mut Scratch, _: &mut Text) {}
        }

        self.write(sequencer, &Nothing, &mut io::sink()).unwrap_or_default()
    }
}

struct Pipeline<'a, S: Sequencer> {
    state: Mutex<State<'a, S>>,
    changed: Condvar,
    renderer: &'a dyn Renderer<S::Note>,
    progress: &'a (dyn Fn(u64) + Sync),
    /// The most batches that wait for the writer. With [`SCANNED_BYTES`], this bounds memory.
    ahead: usize,
    has_few_streams: bool,
    sources: &'a [Arc<dyn Source>],
}

/// Whatever is `None` here is in a worker's hands.
struct State<'a, S: Sequencer> {
    scanners: Vec<Option<Scanner<'a>>>,
    /// Lanes by the time up to which they are scanned: the order in which the merge will need them.
    to_scan: BinaryHeap<Reverse<(Option<u64>, usize)>>,
    /// For each lane its blocks, and whether more may follow each.
    scanned: Vec<VecDeque<(Block, bool)>>,
    blocks_ahead: usize,
    bytes_ahead: usize,
    idle_workers: usize,
    /// The lane that the merge waits for.
    starved: Option<usize>,
    orderer: Option<Box<Orderer<'a, S>>>,
    is_ordered: bool,
    to_render: VecDeque<(usize, Batch<S::Note>)>,
    rendered: BTreeMap<usize, Text>,
    batches: usize,
    written: usize,
    out: Option<&'a mut (dyn io::Write + Send)>,
    spare: Spare<S::Note>,
    faults: Faults,
    outcome: Option<io::Result<()>>,
}

struct Spare<Note> {
    blocks: Vec<Block>,
    batches: Vec<Batch<Note>>,
    texts: Vec<Text>,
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
        merge.drain(|item| {
            sequencer.take(item, queue);
            queue.ready.is_empty()
        })
    }
}

type Guard<'g, 'a, S> = MutexGuard<'g, State<'a, S>>;

impl<'a, S: Sequencer> Pipeline<'a, S> {
    fn work(&self) {
        /// Ends the other workers too, also if this one unwinds.
        struct Leave<'p, 'a, S: Sequencer>(&'p Pipeline<'a, S>);

        impl<S: Sequencer> Drop for Leave<'_, '_, S> {
            fn drop(&mut self) {
                self.0.state.lock().outcome.get_or_insert(Ok(()));
                self.0.changed.notify_all();
            }
        }

        let (_leave, mut scratch, mut yields) = (Leave(self), Scratch::default(), 0);
        scratch.memo = Memo::with_room();
        let state = &mut self.state.lock();
        while state.outcome.is_none() && !(state.is_ordered && state.written == state.batches) {
            // A batch is best rendered from the cache of the core that ordered it. But ordering is
            // serial, so it goes on at once if another worker is free to render.
            let step = Self::write(state)
                .or_else(|| self.is_short_of_blocks(state).then(|| self.scan(state)).flatten())
                .or_else(|| (state.idle_workers > 0).then(|| self.order(state)).flatten())
                .or_else(|| self.render(state, &mut scratch))
                .or_else(|| self.order(state))
                .or_else(|| self.scan(state));
            match step {
                Some(()) => {
                    yields = 0;
                    self.changed.notify_one();
                }
                None => self.wait(state, &mut yields),
            }
        }
    }

    /// With fewer streams than workers, scanning is serial too, and must not pause.
    fn is_short_of_blocks(&self, state: &State<'a, S>) -> bool {
        self.has_few_streams && state.blocks_ahead < self.ahead
    }

    /// A serial step takes less time than a thread takes to wake, so one worker stays up for it.
    fn wait(&self, state: &mut Guard<'_, 'a, S>, yields: &mut u32) {
        state.idle_workers += 1;
        if state.idle_workers == 1
            && (state.orderer.is_none() || self.has_few_streams)
            && *yields < MOST_YIELDS
        {
            *yields += 1;
            let assists = |source: &Arc<dyn Source>| source.assist();
            MutexGuard::unlocked(state, || {
                if !(self.has_few_streams && self.sources.iter().any(assists)) {
                    thread::yield_now();
                }
            });
        } else {
            self.changed.wait(state);
        }
        state.idle_workers -= 1;
    }

    // Each step returns `None` if it is not ready to be taken.

    fn write(state: &mut Guard<'_, 'a, S>) -> Option<()> {
        let next = state.written;
        let text = state.rendered.remove(&next)?;
        let out = state.out.take()?;
        if let Err(error) = MutexGuard::unlocked(state, || text.write_to(out)) {
            state.outcome = Some(Err(error));
        }
        state.out = Some(out);
        state.written += 1;
        state.spare.texts.push(text);
        Some(())
    }

    fn order(&self, guard: &mut Guard<'_, 'a, S>) -> Option<()> {
        let state = &mut **guard;
        let lacks_block = state.starved.is_some_and(|lane| state.scanned[lane].is_empty());
        if lacks_block || state.batches - state.written >= self.ahead {
            return None;
        }
        let mut orderer = state.orderer.take()?;
        if let Some((mut block, has_more)) =
            state.starved.take().and_then(|lane| state.scanned[lane].pop_front())
        {
            state.blocks_ahead -= 1;
            state.bytes_ahead -= block.bytes.len();
            state.faults.extend(block.faults.drain(..));
            state.spare.blocks.push(orderer.merge.supply(block, has_more));
            orderer.blocks += 1;
            if orderer.blocks % HURRY_AFTER_BLOCKS == 0 {
                orderer.queue.hurry();
            }
        }
        orderer.queue.spare.append(&mut state.spare.batches);
        match MutexGuard::unlocked(guard, || orderer.run()) {
            Some(Stop::Starved(lane)) => guard.starved = Some(lane),
            Some(Stop::Ended) => {
                orderer.queue.finish();
                guard.is_ordered = true;
            }
            None => {}
        }
        for batch in orderer.queue.ready.drain(..) {
            let number = guard.batches;
            guard.to_render.push_back((number, batch));
            guard.batches += 1;
        }
        guard.orderer = Some(orderer).filter(|_| !guard.is_ordered);
        Some(())
    }

    fn render(&self, state: &mut Guard<'_, 'a, S>, scratch: &mut Scratch) -> Option<()> {
        // The end of a hold frees many batches at once, and their text is larger than they are.
        // The first batch loads the symbols, which a second would only wait for.
        let last = if state.written == 0 { 0 } else { state.written + self.ahead };
        let (number, batch) = state.to_render.pop_front_if(|(number, _)| *number <= last)?;
        let mut text = state.spare.texts.pop().unwrap_or_default();
        text.clear();
        MutexGuard::unlocked(state, || self.renderer.render(&batch, scratch, &mut text));
        state.rendered.insert(number, text);
        state.spare.batches.push(batch);
        Some(())
    }

    fn scan(&self, state: &mut Guard<'_, 'a, S>) -> Option<()> {
        let &Reverse((mut horizon, mut lane)) = state.to_scan.peek()?;
        if state.blocks_ahead < self.ahead || state.bytes_ahead < SCANNED_BYTES {
            state.to_scan.pop();
        } else {
            // Time that runs backwards can make the forecast wrong, and the merge must not wait for good.
            lane = state.starved.filter(|lane| {
                state.scanned[*lane].is_empty() && state.scanners[*lane].is_some()
            })?;
            state.to_scan.retain(|entry| entry.0.1 != lane);
        }
        let mut scanner = state.scanners[lane].take()?;
        let mut block = state.spare.blocks.pop().unwrap_or_default();
        state.blocks_ahead += 1;
        let has_more = MutexGuard::unlocked(state, || {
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
        state.scanned[lane].push_back((block, has_more));
        Some(())
    }
}
