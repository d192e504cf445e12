//! Which of a stream's packets are written, and with what times.
//!
//! A packet with no selected event is left out, unless it bounds the stream or one of its gaps.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io;

use tracemill_ctf_metadata::Role;
use tracemill_model::{Block, Cursor, Gap, GapCause, Stub};

use super::encode::LongHeader;
use super::file::NewStream;
use super::{Step, StoredEvent, TraceCopy};
use crate::CtfTrace;
use crate::notes::{self, Task, WithTasks};
use crate::packet::Packet;

const BLOCK_SIZE: usize = 16 << 10;
/// Of one stream. Beyond that, its clock is left to step back.
const MOST_FILES: usize = 64;

pub struct Plan<'a> {
    /// Where reading starts.
    pub seek: u64,
    /// The first time that is kept, and the last.
    pub times: (u64, u64),
    pub is_everything: bool,
    /// Whether a gap is kept, in a stream of this CPU.
    pub has_gap: &'a dyn Fn(Option<u32>, &Gap) -> bool,
    /// How many further files were made, of all streams.
    pub splits: Cell<u64>,
}

#[derive(Default)]
pub struct Copied {
    /// The key of each file, and the gaps for the times that the others hold.
    pub files: Vec<(String, Vec<Gap>)>,
    /// The events that were skipped, but had to be written for the times of later ones.
    pub bridges: u64,
}

/// The packet that is being read.
struct Current {
    packet: Packet,
    /// Those that are kept, and not yet written.
    gaps: [Option<Gap>; 2],
    /// Its end is that of a gap.
    is_lossy: bool,
    begin: u64,
    end: Option<u64>,
    /// At the last event that was read.
    clock: u64,
    /// That event, if it was skipped.
    skipped: Option<(StoredEvent, Task)>,
}

/// Reads a stream, and is told for each event whether to copy it.
pub struct StreamCopy<'a> {
    trace: &'a CtfTrace,
    stream: usize,
    plan: &'a Plan<'a>,
    cursor: Option<WithTasks<'a>>,
    pub block: Block,
    stubs: std::ops::Range<usize>,
    steps: VecDeque<Step>,
    current: Option<Current>,
    file: NewStream<'a>,
    long_header: Option<LongHeader>,
    /// Nothing earlier can follow in the file.
    floor: u64,
    is_past_range: bool,
    copied: Copied,
}

impl<'a> StreamCopy<'a> {
    /// Of a stream that is left out, only one empty packet is written.
    pub fn create(
        copy: &TraceCopy<'a>,
        stream: usize,
        plan: &'a Plan<'a>,
        is_left_out: bool,
    ) -> io::Result<Self> {
        let (trace, identity) = (copy.trace, copy.trace.identity(stream));
        let path = copy.folder.join(identity.first_file.file_name().unwrap_or_default());
        let mut cursor = trace.cursor_with_tasks(stream, plan.seek);
        cursor.0.steps = (!is_left_out).then(VecDeque::new);
        let first = match is_left_out {
            true => trace.files[stream][0].first.clone(),
            false => cursor.0.previous.take(),
        };
        let file = NewStream::create(&trace.catalog, &path, identity.id.unwrap_or(0))?;
        Ok(Self {
            trace,
            stream,
            plan,
            cursor: Some(cursor),
            block: Block::default(),
            stubs: 0..0,
            steps: first.map(|it| Step::Packet(Box::new((it, [None; 2])))).into_iter().collect(),
            current: None,
            copied: Copied { files: vec![(notes::key(file.path()), Vec::new())], bridges: 0 },
            file,
            long_header: None,
            floor: 0,
            is_past_range: false,
        })
    }

    /// Of the file that is being written, for its gaps.
    pub fn key(&self) -> String {
        notes::key(self.file.path())
    }

    /// The next stub of [`Self::block`]. Each that is not a gap must be given to [`Self::take`].
    pub fn next_stub(&mut self, mut on_block: impl FnMut(&mut Block)) -> io::Result<Option<Stub>> {
        loop {
            if let Some(index) = self.stubs.next() {
                return Ok(Some(self.block.stubs[index]));
            }
            self.enter_packets(self.cursor.is_some())?;
            let Some(cursor) = &mut self.cursor else { return Ok(None) };
            self.block.clear();
            let has_more = cursor.read(&mut self.block, BLOCK_SIZE);
            cursor.0.steps.iter_mut().for_each(|steps| self.steps.append(steps));
            self.cursor.take_if(|_| !has_more);
            self.stubs = 0..self.block.stubs.len();
            on_block(&mut self.block);
        }
    }

    pub fn take(&mut self, is_kept: bool, task: Task) -> io::Result<()> {
        self.enter_packets(true)?;
        let Some(Step::Event(event)) = self.steps.pop_front() else { return Ok(()) };
        if self.long_header.is_none() && !event.can_follow(self.clock_before(&event)) {
            self.bridge()?;
        }
        if is_kept {
            self.put(&event, task)?;
        }
        if let Some(current) = &mut self.current {
            (current.clock, current.skipped) = (event.clock, (!is_kept).then_some((event, task)));
        }
        Ok(())
    }

    /// What is not read yet is left out.
    pub fn finish(mut self) -> io::Result<Copied> {
        self.enter_packets(false)?;
        self.close(None)?;
        self.file.finish().map(|()| self.copied)
    }

    /// Goes on to the packet of the next event.
    fn enter_packets(&mut self, may_go_on: bool) -> io::Result<()> {
        while let Some(Step::Packet(step)) =
            self.steps.pop_front_if(|step| matches!(step, Step::Packet(_)))
        {
            let (packet, gaps) = *step;
            let (cpu, mut begin) = (self.trace.streams[self.stream].cpu, packet.state.clock);
            let event = match self.steps.front() {
                Some(Step::Event(event)) => Some(event),
                _ => None,
            };
            let end = packet.end(begin);
            if packet.absolute_begin().is_some() {
                begin = event.map_or(begin, |event| event.clock.min(begin));
            } else if match (packet.note(Role::Timestamp), event) {
                (Some(short), _) => short.after(self.file.clock) != begin,
                (_, Some(event)) => {
                    self.long_header.is_none() && !event.can_follow(self.file.clock)
                }
                _ => may_go_on && self.long_header.is_none(),
            } {
                self.bridge()?;
            }
            let gaps = gaps.map(|gap| gap.filter(|gap| (self.plan.has_gap)(cpu, gap)));
            let is_lossy = gaps.iter().flatten().any(|gap| gap.cause == GapCause::Dropped);
            let next = Current { packet, gaps, is_lossy, begin, end, clock: begin, skipped: None };
            self.close(Some(&next))?;
            self.long_header = LongHeader::of(self.trace.catalog.stream_class(next.packet.class));
            self.current = Some(next);
        }
        Ok(())
    }

    /// A short timestamp may wrap only once, so the event before it must stay if it would do so twice.
    fn bridge(&mut self) -> io::Result<()> {
        let skipped = self.current.as_mut().and_then(|current| current.skipped.take());
        let Some((event, task)) = skipped else { return Ok(()) };
        self.copied.bridges += 1;
        self.put(&event, task)
    }

    /// What a reader's clock would be, if the event were written next.
    fn clock_before(&self, event: &StoredEvent) -> u64 {
        match &self.current {
            Some(current) if !self.file.is_open() => self.begin_of(current, event.clock),
            _ => self.file.clock,
        }
    }

    /// The first time that is kept of a packet, which must be no later than `latest`.
    fn begin_of(&self, current: &Current, latest: u64) -> u64 {
        let (time, from) = (self.timer(current), self.plan.times.0);
        match current.packet.note(Role::Timestamp) {
            Some(begin) if begin.bits == 64 => {
                first_where(current.begin.max(self.floor), latest, |clock| time(clock) >= from)
            }
            Some(_) => current.begin,
            None => self.file.clock,
        }
    }

    fn timer(&self, current: &Current) -> impl Fn(u64) -> u64 + use<'a> {
        let to_time = self.trace.clocks[current.packet.class].as_ref();
        move |clock| to_time.map_or(0, |to_time| to_time(clock))
    }

    fn put(&mut self, event: &StoredEvent, task: Task) -> io::Result<()> {
        let Some(mut current) = self.current.take() else { return Ok(()) };
        if event.clock < self.floor && self.copied.files.len() < MOST_FILES {
            self.split(&current, event.clock)?;
        }
        if !self.file.is_open() {
            self.open(&mut current, event.clock)?;
        }
        let long_header = self.long_header.as_ref().filter(|_| !event.can_follow(self.file.clock));
        let input = &self.trace.files[self.stream][current.packet.place.file].input;
        self.file.put((input, &mut current.packet), event, long_header, task)?;
        (self.current, self.floor) = (Some(current), event.clock);
        Ok(())
    }

    fn open(&mut self, current: &mut Current, latest: u64) -> io::Result<()> {
        if self.file.last_is_sized == Some(false) {
            self.split(current, current.begin)?;
        }
        let (begin, gaps) = (self.begin_of(current, latest), std::mem::take(&mut current.gaps));
        let input = &self.trace.files[self.stream][current.packet.place.file].input;
        self.file.open((input, &current.packet), begin, gaps)
    }

    /// Begins another stream, as other readers refuse a clock that steps back, and nothing can follow
    /// a packet with no size.
    fn split(&mut self, current: &Current, clock: u64) -> io::Result<()> {
        self.file.close(&current.packet, self.floor)?;
        self.file.finish()?;
        // Tracers count their streams from 0.
        let most = current.packet.note(Role::StreamId).map_or(0, |id| id.mask().min(1 << 30));
        let id = most.wrapping_sub(self.plan.splits.replace(self.plan.splits.get() + 1));
        let path = self.file.path().with_file_name(&self.copied.files[0].0);
        self.file = NewStream::create(&self.trace.catalog, &path, id)?;
        let (time, gap) =
            (self.timer(current), |begin, end| Gap::new(GapCause::Damaged, begin, end));
        if let Some((_, gaps)) = self.copied.files.last_mut() {
            gaps.push(gap(Some(time(self.floor)), None));
        }
        self.copied.files.push((self.key(), vec![gap(None, Some(time(clock)))]));
        self.floor = 0;
        Ok(())
    }

    fn close(&mut self, next: Option<&Current>) -> io::Result<()> {
        let Some(mut current) = self.current.take() else { return Ok(()) };
        let (time, (from, to)) = (self.timer(&current), self.plan.times);
        let is_absolute = current.packet.absolute_begin().is_some();
        let has_gaps = |packet: &Current| packet.gaps.iter().any(Option::is_some);
        let bounds_gap = current.is_lossy || next.is_some_and(has_gaps);
        let stated = current.end.filter(|_| bounds_gap || !current.packet.is_cut);
        let most = next.filter(|_| is_absolute).map_or(u64::MAX, |next| next.begin);
        let mut end = stated.map_or(0, |end| end.min(most)).max(current.clock);
        let is_first = self.file.last_is_sized.is_none()
            && (time(end) >= from || next.is_some_and(|next| time(next.begin) > from));
        let is_last = !self.is_past_range && (time(end) > to || next.is_none());
        let is_needed = has_gaps(&current) || bounds_gap || is_first || is_last;
        self.is_past_range |= is_last;
        if !self.file.is_open() {
            if is_absolute && !is_needed && !self.plan.is_everything {
                return Ok(());
            }
            let latest = if time(end) < from { current.begin } else { end };
            self.open(&mut current, latest.max(self.floor))?;
        }
        if time(end) > to && !current.is_lossy {
            end = first_where(self.file.clock, end, |clock| time(clock) > to).saturating_sub(1);
        }
        end = end.max(self.file.clock);
        if is_absolute && current.packet.note(Role::EndTimestamp).is_some() {
            self.floor = end;
        }
        self.file.close(&current.packet, end)
    }
}

/// The least of `low..high` for which `holds` is true, as it is for all after that; or else `high`.
fn first_where(mut low: u64, mut high: u64, holds: impl Fn(u64) -> bool) -> u64 {
    if low < high && holds(low) {
        return low;
    }
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if holds(middle) { (low, middle) } else { (middle + 1, high) };
    }
    high
}
