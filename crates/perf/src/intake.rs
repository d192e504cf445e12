//! Reads a recording's runs and sorts each, ahead of the cursor.
//!
//! This is half of the work, and needs nothing that the cursor learns. So an idle thread can do it.

use std::collections::VecDeque;
use std::thread;

use parking_lot::Mutex;
use tracemill_model::{Assistant, Fault, FaultKind, Gap, GapCause};

use crate::rounds::{Progress, Tokeniser};
use crate::sorter::{Content, SortedRun};
use crate::{Feed, PerfData, Tally, record};

const MOST_AHEAD: usize = 16;
/// A run is read sooner than a thread wakes. After this many tries it must be waiting for a disk.
const MOST_YIELDS: u32 = 500;

/// What one step through the files has found.
#[derive(Default)]
pub(crate) struct Arrival {
    pub run: Option<SortedRun>,
    /// After the run.
    pub progress: Progress,
    pub stored_size: u64,
    pub fault: Option<Fault>,
    /// For damage whose end is now known.
    pub gap: Option<Gap>,
    pub end: Option<End>,
}

pub(crate) struct End {
    /// The recorder's own records.
    pub tally: Tally,
    /// Of a recording that is cut.
    pub gap: Option<Gap>,
}

pub(crate) struct Intake<'a> {
    reader: Mutex<Reader<'a>>,
    shelf: Mutex<Shelf>,
}

/// Idle threads take its lock all the time, so it has its lines of the cache to itself.
#[derive(Default)]
#[repr(align(128))]
struct Shelf {
    ready: VecDeque<Arrival>,
    spare: Vec<Content>,
}

struct Reader<'a> {
    trace: &'a PerfData,
    tokeniser: Tokeniser<'a>,
    progress: Progress,
    /// The file that is being read, and its records.
    feed: Option<(usize, Feed<'a>)>,
    damage: Option<Damage>,
    tally: Tally,
    cut: Option<Gap>,
}

/// The gap for bytes that were skipped. Their records are no later than the end of the next round.
struct Damage {
    begin: Option<u64>,
    /// Of the records before them.
    latest_time: u64,
    rounds_left: u8,
}

impl<'a> Intake<'a> {
    pub fn new(trace: &'a PerfData, tokeniser: Tokeniser<'a>) -> Self {
        let reader = Reader {
            trace,
            tokeniser,
            progress: Progress::new(tokeniser.order),
            feed: trace.feed(0).map(|feed| (0, feed)),
            damage: None,
            tally: Tally::default(),
            cut: trace.lacks_files.then_some(Gap::new(GapCause::CutOff, None, None)),
        };
        Self { reader: Mutex::new(reader), shelf: Mutex::default() }
    }

    /// Takes one of `spare` in return.
    pub fn next(&self, spare: &mut Vec<Content>) -> Arrival {
        let mut yields = 0;
        loop {
            let mut shelf = self.shelf.lock();
            if shelf.spare.is_empty() || !shelf.ready.is_empty() && shelf.spare.len() < MOST_AHEAD {
                shelf.spare.extend(spare.pop());
            }
            if let Some(arrival) = shelf.ready.pop_front() {
                return arrival;
            }
            drop(shelf);
            match self
                .reader
                .try_lock()
                .or_else(|| (yields > MOST_YIELDS).then(|| self.reader.lock()))
            {
                Some(mut reader) => self.shelve(&mut reader),
                None => thread::yield_now(),
            }
            yields += 1;
        }
    }

    fn shelve(&self, reader: &mut Reader<'_>) {
        let mut spare = self.shelf.lock().spare.pop();
        let arrival = reader.read(&mut spare);
        let mut shelf = self.shelf.lock();
        shelf.ready.push_back(arrival);
        shelf.spare.extend(spare);
    }
}

impl Assistant for Intake<'_> {
    fn assist(&self) -> bool {
        let has_room = self.shelf.lock().ready.len() < MOST_AHEAD;
        let reader = has_room.then(|| self.reader.try_lock()).flatten();
        reader
            .filter(|reader| reader.feed.is_some())
            .map(|mut reader| self.shelve(&mut reader))
            .is_some()
    }
}

impl Reader<'_> {
    fn read(&mut self, spare: &mut Option<Content>) -> Arrival {
        let mut arrival = Arrival::default();
        self.advance(spare, &mut arrival);
        if self.feed.is_none() {
            self.progress.limit = Some(u64::MAX);
            arrival.gap = self.end_damage();
            arrival.end = Some(End { tally: std::mem::take(&mut self.tally), gap: self.cut });
        }
        Arrival { progress: self.progress, ..arrival }
    }

    fn advance(&mut self, spare: &mut Option<Content>, arrival: &mut Arrival) {
        let Self { trace, feed: Some((file, feed)), tally, progress, .. } = self else { return };
        let (position, mut ends_round) = (feed.position(), false);
        feed.joins_rounds &= self.damage.is_none();
        match feed.next_run() {
            Some(Ok(run)) => {
                let content = spare.take().unwrap_or_default();
                let mut sorted =
                    SortedRun::new(*file, &run, &self.tokeniser, progress, content, |record| {
                        tally.count(record.kind, 1);
                        ends_round |= record.kind == record::FINISHED_ROUND;
                        if record.kind == record::AUXTRACE {
                            tally.hardware_trace_bytes += run.trailer.end - run.trailer.start;
                        }
                    });
                if run.fills_window {
                    sorted.take_window(feed);
                }
                (arrival.run, arrival.stored_size) = (Some(sorted), feed.position() - position);
                feed.joins_rounds = ends_round;
                if ends_round
                    && trace.inputs().len() == 1
                    && let Some(damage) = &mut self.damage
                {
                    damage.rounds_left = damage.rounds_left.saturating_sub(1);
                    arrival.gap = self.end_damage();
                }
            }
            Some(Err(fault)) => {
                if fault.kind == FaultKind::CutOff {
                    self.note_cut();
                } else if !fault.kind.is_harmless() {
                    let begin =
                        self.damage.take().map_or(progress.whole_until(), |open| open.begin);
                    self.damage =
                        Some(Damage { begin, latest_time: progress.latest_time, rounds_left: 2 });
                    arrival.stored_size = (feed.position() - position).max(4096);
                }
                arrival.fault = Some(fault);
            }
            None => {
                tally.count(record::COMPRESSED, feed.compressed[0]);
                tally.count(record::COMPRESSED2, feed.compressed[1]);
                self.feed = trace.feed(*file + 1).map(|feed| (*file + 1, feed));
                if self.trace.description().header.is_unfinished {
                    self.note_cut();
                }
            }
        }
    }

    /// The other CPUs' records of the open rounds are cut off too. A thread's file has only its own.
    fn note_cut(&mut self) {
        let begin = match self.trace.inputs().len() {
            1 => self.progress.whole_until(),
            _ => Some(self.progress.last_time).filter(|time| *time != 0),
        };
        let gap = self.cut.get_or_insert(Gap::new(GapCause::CutOff, begin, None));
        gap.begin = gap.begin.into_iter().chain(begin).min().filter(|_| !self.trace.lacks_files);
    }

    fn end_damage(&mut self) -> Option<Gap> {
        let (latest, is_at_end) = (self.progress.latest_time, self.feed.is_none());
        let is_over = |damage: &mut Damage| {
            is_at_end || damage.rounds_left == 0 && latest > damage.latest_time
        };
        let Damage { begin, latest_time, .. } = self.damage.take_if(is_over)?;
        Some(Gap::new(GapCause::Damaged, begin, Some(latest).filter(|end| *end > latest_time)))
    }
}
