//! Several sources as one, with one numbering of their streams and event types.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use tracemill_model::{
    Block, Buffer, Coverage, Cursor, EventName, EventType, Source, Stream, Stub, TypeId,
};

use crate::Placement;
use crate::shift::Shift;

/// All streams' blocks together hold about this much.
const WINDOW_BUDGET: usize = 8 << 20;
/// A filter that keeps nearly all costs more than it saves, and rests for so many blocks.
const FILTER_PAUSE: u8 = 16;
/// A block and its stubs should stay in the second-level cache.
const BLOCK_SIZES: (usize, usize) = (4 << 10, 256 << 10);

pub struct Timeline {
    sources: Vec<Arc<dyn Source>>,
    /// For each source, the id of its first type.
    first_types: Vec<u32>,
    /// The source of each stream, and its index there. Equal times go to the earlier stream.
    streams: Vec<(usize, usize)>,
    /// The same for each type.
    types: Vec<(usize, TypeId)>,
    descriptions: Vec<Stream>,
    /// For each source, if there are several traces or one is moved.
    placements: Vec<Placement>,
    is_halted: AtomicBool,
}

/// An event, in a [`Timeline`]'s numbering.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub time: u64,
    pub stream: usize,
    pub type_id: TypeId,
    /// The task that was running, or [`Stub::NO_TID`].
    pub tid: i32,
    pub payload: &'a [u8],
}

impl<'a> Event<'a> {
    #[inline(always)]
    pub(crate) fn new(stream: usize, stub: &Stub, bytes: &'a [u8]) -> Self {
        Self {
            time: stub.time,
            stream,
            type_id: stub.type_id,
            tid: stub.tid,
            payload: stub.payload(bytes),
        }
    }

    /// For a serial step that reads payloads. Those of the next events are still in another core.
    #[inline(always)]
    pub fn prefetch_followers(&self) {
        prefetch_index::prefetch_index(self.payload, 384);
    }
}

/// The part of a timeline that has to be read.
#[derive(Clone)]
pub struct Scope<'a> {
    pub from: u64,
    pub to: u64,
    /// May be asked during the scan, on any thread, and may only refuse what is surely not needed.
    pub is_needed: Option<&'a (dyn Fn(Event<'_>) -> bool + Sync)>,
}

impl Timeline {
    pub fn new(sources: Vec<Arc<dyn Source>>) -> Self {
        let (mut first_types, mut streams, mut types) = (Vec::new(), Vec::new(), Vec::new());
        for (index, source) in sources.iter().enumerate() {
            first_types.push(u32::try_from(types.len()).unwrap_or(u32::MAX));
            streams.extend((0..source.streams().len()).map(|stream| (index, stream)));
            types.extend(TypeId::all(source.event_names().len()).map(|id| (index, id)));
        }
        let descriptions = sources.iter().flat_map(|source| source.streams()).cloned().collect();
        let (placements, is_halted) = Default::default();
        Self { sources, first_types, streams, types, descriptions, placements, is_halted }
    }

    /// The same timeline, which is halted by itself.
    pub fn fork(&self) -> Self {
        Self {
            descriptions: self.descriptions.clone(),
            placements: self.placements.clone(),
            ..Self::new(self.sources.clone())
        }
    }

    /// Makes every stream end after its next block, for good. What then comes of a job is not whole.
    pub fn halt(&self) {
        self.is_halted.store(true, Ordering::Relaxed);
    }

    fn is_halted(&self) -> bool {
        self.is_halted.load(Ordering::Relaxed)
    }

    /// Both lists are by source.
    pub(crate) fn place(&mut self, placements: Vec<Placement>, stream_prefixes: &[String]) {
        self.placements = placements;
        for (stream, (source, _)) in self.descriptions.iter_mut().zip(&self.streams) {
            stream.name.insert_str(0, &stream_prefixes[*source]);
        }
    }

    /// One for each source, or none if there is one trace, with its own times.
    pub fn placements(&self) -> &[Placement] {
        &self.placements
    }

    fn shift(&self, stream: usize) -> Shift {
        Shift(self.placements.get(self.source_index(stream)).map_or(0, |placed| placed.shift))
    }

    /// As [`Source::cursor`], in the timeline's times.
    fn cursor(&self, stream: usize, from: u64) -> Box<dyn Cursor + '_> {
        let (source, index) = (self.source_of(stream), self.streams[stream].1);
        match self.shift(stream) {
            Shift(0) => source.cursor(index, from),
            shift => shift.cursor(from, |from| source.cursor(index, from)),
        }
    }

    pub fn sources(&self) -> &[Arc<dyn Source>] {
        &self.sources
    }

    pub fn streams(&self) -> impl ExactSizeIterator<Item = &Stream> + Clone {
        self.descriptions.iter()
    }

    pub fn stream(&self, index: usize) -> &Stream {
        &self.descriptions[index]
    }

    /// The index of the source that a stream is from.
    #[inline]
    pub fn source_index(&self, stream: usize) -> usize {
        self.streams[stream].0
    }

    #[inline]
    pub fn source_of(&self, stream: usize) -> &dyn Source {
        &*self.sources[self.source_index(stream)]
    }

    pub fn type_ids(&self) -> impl Iterator<Item = TypeId> + use<> {
        TypeId::all(self.types.len())
    }

    /// The index of the source that a type is from, and the type's id there.
    pub fn origin(&self, id: TypeId) -> (usize, TypeId) {
        self.types[id.index()]
    }

    pub fn event_name(&self, id: TypeId) -> &EventName {
        let (source, id) = self.origin(id);
        &self.sources[source].event_names()[id.index()]
    }

    pub fn event_type(&self, id: TypeId) -> &EventType {
        let (source, id) = self.origin(id);
        self.sources[source].event_type(id)
    }

    pub fn is_side_band(&self, id: TypeId) -> bool {
        let (source, id) = self.origin(id);
        self.sources[source].is_side_band(id)
    }

    pub fn everything(&self) -> Scope<'static> {
        Scope { from: 0, to: u64::MAX, is_needed: None }
    }

    pub(crate) fn scanners<'a>(&'a self, scope: &Scope<'a>) -> impl Iterator<Item = Scanner<'a>> {
        let block_size =
            (WINDOW_BUDGET / self.streams.len().max(1)).clamp(BLOCK_SIZES.0, BLOCK_SIZES.1);
        (0..self.streams.len()).map(move |stream| Scanner {
            timeline: self,
            stream,
            cursor: None,
            times: scope.from..scope.to,
            is_needed: scope.is_needed,
            unfiltered: 0,
            block_size,
        })
    }

    pub fn buffer(&self, stream: usize) -> Buffer {
        self.source_of(stream).buffer(self.streams[stream].1)
    }

    pub fn coverage(&self, stream: usize) -> Option<Coverage> {
        let coverage = self.source_of(stream).coverage(self.streams[stream].1)?;
        Some(self.shift(stream).coverage(coverage))
    }

    pub(crate) fn borrows_tasks(&self, stream: usize) -> bool {
        self.source_of(stream).borrows_tasks(self.streams[stream].1)
    }

    /// The time of a stream's first event.
    pub fn first_time(&self, stream: usize) -> Option<u64> {
        let mut first = None;
        self.read_blocks(stream, 0, |block| {
            first = event_times(self.source_of(stream), block).next();
            first.is_none()
        });
        first
    }

    /// The time of a stream's last event. Only the end of the stream is read.
    pub fn last_time(&self, stream: usize) -> Option<u64> {
        [u64::MAX, 0].into_iter().find_map(|from| {
            let mut last = None;
            self.read_blocks(stream, from, |block| {
                last = event_times(self.source_of(stream), block).next_back().or(last);
                true
            });
            last
        })
    }

    /// Gives a stream's blocks from about the time `from` on to `take`, while it returns true.
    pub(crate) fn read_blocks(
        &self,
        stream: usize,
        from: u64,
        mut take: impl FnMut(&Block) -> bool,
    ) {
        let mut cursor = self.cursor(stream, from);
        let (mut block, mut goes_on) = (Block::default(), true);
        while goes_on {
            block.clear();
            goes_on = cursor.read(&mut block, BLOCK_SIZES.0) & take(&block) && !self.is_halted();
        }
    }
}

fn event_times(source: &dyn Source, block: &Block) -> impl DoubleEndedIterator<Item = u64> {
    let events =
        block.stubs.iter().filter(|stub| !stub.is_gap() && !source.is_side_band(stub.type_id));
    events.map(|stub| stub.time)
}

/// Reads one stream of a [`Scope`].
pub(crate) struct Scanner<'a> {
    timeline: &'a Timeline,
    stream: usize,
    /// Made by the first scan, so that streams seek side by side.
    cursor: Option<Box<dyn Cursor + 'a>>,
    times: Range<u64>,
    is_needed: Option<&'a (dyn Fn(Event<'_>) -> bool + Sync)>,
    /// For how many more blocks the filter rests.
    unfiltered: u8,
    block_size: usize,
}

impl<'a> Scanner<'a> {
    pub fn cursor(&mut self) -> &mut (dyn Cursor + 'a) {
        let Self { timeline, stream, times, .. } = self;
        &mut **self.cursor.get_or_insert_with(|| timeline.cursor(*stream, times.start))
    }

    /// Returns whether more may follow.
    pub fn scan(&mut self, block: &mut Block) -> bool {
        let (timeline, stream) = (self.timeline, self.stream);
        let source = timeline.source_index(stream);
        block.clear();
        let size = self.block_size;
        // To grow step by step would touch twice the memory.
        block.bytes.reserve_exact((size + size / 4).saturating_sub(block.bytes.len()));
        block.stubs.reserve_exact(size / 32);
        let has_more = self.cursor().read(block, size) && !timeline.is_halted();
        if let first @ 1.. = timeline.first_types[source] {
            block
                .stubs
                .iter_mut()
                .filter(|stub| !stub.is_gap())
                .for_each(|stub| stub.type_id.0 += first);
        }
        let Some(&last) = block.stubs.last() else { return has_more };
        self.unfiltered = self.unfiltered.saturating_sub(1);
        if let Some(is_needed) = self.is_needed.filter(|_| self.unfiltered == 0) {
            let (bytes, count) = (&block.bytes, block.stubs.len());
            // The last stub stays in any case: it tells the merge how far this stream has come.
            block.stubs.pop();
            block.stubs.retain(|stub| stub.is_gap() || is_needed(Event::new(stream, stub, bytes)));
            block.stubs.push(last);
            if block.stubs.len() > count - count / 8 {
                self.unfiltered = FILTER_PAUSE;
            }
        }
        has_more && (last.time <= self.times.end || timeline.sources[source].tells_of_gaps_late())
    }
}

/// Something for each event type, worked out when the type first occurs.
pub struct PerType<T>(Box<[OnceLock<Box<T>>]>);

impl<T> PerType<T> {
    pub fn new(timeline: &Timeline) -> Self {
        Self(timeline.type_ids().map(|_| OnceLock::new()).collect())
    }

    #[inline(always)]
    pub fn get(&self, id: TypeId, make: impl FnOnce() -> T) -> &T {
        self.0[id.index()].get_or_init(|| Box::new(make()))
    }
}
