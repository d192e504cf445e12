//! Turns a stream's packets into stubs, records and gaps.

use std::collections::VecDeque;

use tracemill_ctf_metadata::Role;
use tracemill_input::Input;
use tracemill_model::{Block, Cursor, Fault, FaultKind, Gap, GapCause, Stub};

use crate::catalog::{Catalog, StreamKind};
use crate::clock::{Counter, ToTime};
use crate::copy::{Step, StoredEvent};
use crate::loss::Tally;
use crate::machine::{Bits, Machine, Records, State, Stop};
use crate::packet::{Packet, ends_in_zeros};
use crate::program::{LARGEST_RECORD, Register};
use crate::simple::{Prefix, REACH};
use crate::stream::Packets;
use crate::tasks::Running;
use crate::window::{Place, Window, is_zeros};

/// How far ahead the switch is sought that says which task is running.
const SWITCH_SEARCH: usize = 1 << 20;
/// A crash leaves whole sectors unwritten.
const SECTOR: u64 = 512;
/// An event with a timestamp of zero is taken for unwritten bytes if it starts this many zeros.
const LEAST_ZEROS: u64 = 32;

#[derive(Clone)]
pub(crate) struct EventCursor<'a> {
    packets: Packets<'a>,
    /// For each stream class.
    clocks: &'a [Option<ToTime>],
    counts_from_zero: bool,
    window: Window,
    /// Its `events` are those that are left.
    packet: Option<Packet>,
    tally: Option<Tally>,
    /// The last packet had events discarded, most likely at its end.
    was_lossy: bool,
    clock: u64,
    last_time: Option<u64>,
    /// A gap that ends with the next packet.
    open_gap: Option<Gap>,
    running: Running,
    /// How much of the block is filled.
    len: usize,
    /// Where the packets and events are stored that were read, if they are to be copied.
    pub steps: Option<VecDeque<Step>>,
    /// The packet before the first, if that is not the stream's.
    pub previous: Option<Packet>,
}

/// Why no more events come from the window.
pub(crate) enum Pause {
    BlockIsFull,
    ContentEnds,
    Stop(Stop),
    UnknownId(u64),
    NoBits,
    Zeros,
}

impl<'a> EventCursor<'a> {
    pub fn new(
        packets: Packets<'a>,
        previous: Option<Packet>,
        clocks: &'a [Option<ToTime>],
        counts_from_zero: bool,
    ) -> Self {
        let mut cursor = Self {
            packets,
            clocks,
            counts_from_zero,
            window: Window::default(),
            packet: None,
            tally: None,
            was_lossy: false,
            clock: 0,
            last_time: None,
            open_gap: None,
            running: Running::UNKNOWN,
            len: 0,
            steps: None,
            previous: None,
        };
        cursor.tally = previous.as_ref().map(|packet| cursor.tally_of(packet));
        cursor.previous = previous;
        cursor
    }

    /// Of the last event that was read.
    pub fn last_time(&self) -> Option<u64> {
        self.last_time
    }

    fn input(&self, place: Place) -> &'a Input {
        &self.packets.files[place.file].input
    }

    fn tally_of(&mut self, packet: &Packet) -> Tally {
        self.clock =
            packet.note(Role::Timestamp).map_or(self.clock, |begin| begin.after(self.clock));
        let to_time = &self.clocks[packet.class];
        Tally::new(packet, self.clock, |cycles| {
            to_time.as_ref().map_or(0, |to_time| to_time(cycles))
        })
    }

    /// Returns whether more may follow.
    fn fill(&mut self, block: &mut Block, size: usize) -> bool {
        (self.len, self.running.since) = (0, 0);
        while self.len < size && block.stored_size < 4 * size as u64 {
            match self.packet.take() {
                Some(packet) => self.read_events(packet, block, size),
                None => match self.packets.next(&mut self.window, size) {
                    Some(Ok(packet)) => self.open(packet, block),
                    Some(Err(fault)) => {
                        self.lose(fault, block);
                        block.stored_size += 1;
                    }
                    None => {
                        self.open_gap
                            .take()
                            .into_iter()
                            .for_each(|gap| self.push_gap(gap, None, block));
                        return false;
                    }
                },
            }
        }
        true
    }

    fn open(&mut self, mut packet: Packet, block: &mut Block) {
        block.faults.extend(self.packets.files[packet.place.file].blame(&packet));
        let tally = self.tally_of(&packet);
        let (discarded, missing) = match &self.tally {
            Some(before) => (tally.discarded_since(before), tally.missing_since(before)),
            None => (tally.leading_gap(self.counts_from_zero), None),
        };
        // Packets that could not be read are missing too, and one gap says so.
        let unread = self.open_gap.take().map(|gap| Gap { end: tally.begin, ..gap });
        let discarded = discarded.filter(|gap| unread.is_none() || gap.cause == GapCause::Dropped);
        for gap in discarded.into_iter().chain(unread.or(missing)) {
            self.push_gap(gap, tally.begin, block);
        }
        if std::mem::replace(&mut self.was_lossy, discarded.is_some_and(|gap| gap.count.is_some()))
        {
            self.forget_task(block);
        }
        self.tally = Some(tally.following(self.tally));
        packet.state.clock = self.clock;
        block.stored_size += packet.events.start.div_ceil(8);
        if let Some(steps) = &mut self.steps {
            let gaps = [discarded, missing.filter(|_| unread.is_none())];
            steps.push_back(Step::Packet(Box::new((packet.clone(), gaps))));
        }
        self.packet = Some(packet);
    }

    /// It goes before any event at `next`.
    fn push_gap(&mut self, gap: Gap, next: Option<u64>, block: &mut Block) {
        let time = gap.begin.into_iter().chain(next).min().unwrap_or(0);
        block.push_gap(time.max(self.last_time.unwrap_or(0)), gap);
        self.forget_task(block);
    }

    fn forget_task(&mut self, block: &Block) {
        self.running.forget(block.stubs.len());
    }

    fn lose(&mut self, fault: Fault, block: &mut Block) {
        let cause =
            if fault.kind == FaultKind::CutOff { GapCause::CutOff } else { GapCause::Damaged };
        let begin = self.last_time.max(self.tally.and_then(|tally| tally.begin));
        self.open_gap.get_or_insert(Gap::new(cause, begin, None));
        block.faults.push(fault);
    }

    fn read_events(&mut self, mut packet: Packet, block: &mut Block, size: usize) {
        let start = packet.events.start;
        let pause = self.decode(&mut packet, block, size);
        let (input, left) = (self.input(packet.place), packet.events.end - packet.events.start);
        let place = Place { offset: packet.place.offset + packet.events.start / 8, ..packet.place };
        block.stored_size += packet.events.start / 8 - start / 8;
        self.clock = packet.state.clock;
        let held = self.window.at(place).len();
        let damaged = |cause: String| input.damaged(place.offset, format!("an event {cause}"));
        let fault = match pause {
            Pause::BlockIsFull => return self.packet = Some(packet),
            Pause::ContentEnds => {
                return block.stored_size +=
                    packet.next_offset.min(input.size()).saturating_sub(place.offset);
            }
            Pause::Stop(Stop::Short)
                if (held as u64) < (packet.events.start % 8 + left).div_ceil(8) =>
            {
                match self.window.load(input, place, size.max(2 * held).min(LARGEST_RECORD)) {
                    Ok(true) => return self.packet = Some(packet),
                    Ok(false) if held >= LARGEST_RECORD => damaged(Stop::TooLarge.cause()),
                    Ok(false) => input.cut_off("a packet"),
                    Err(fault) => fault,
                }
            }
            // The last byte of a file is filled up.
            Pause::Stop(Stop::Short) if left < 8 && packet.note(Role::ContentLength).is_none() => {
                return;
            }
            Pause::Stop(Stop::Short) if !packet.is_sized() => input.cut_off("an event"),
            Pause::Stop(stop) => damaged(stop.cause()),
            Pause::NoBits => {
                damaged("must take at least one bit, and this one takes none".to_owned())
            }
            Pause::Zeros => {
                input.damaged(place.offset, "a packet's events stop here, and zeros follow")
            }
            Pause::UnknownId(id) => {
                let class = self.packets.catalog.streams[packet.class].id;
                let cause = format!(
                    "an event has the id {id}, which the metadata lacks in stream class {class}"
                );
                input.fault(FaultKind::UnknownId, place.offset, cause)
            }
        };
        // A cut event may well start with zeros.
        let fault = match fault.kind {
            FaultKind::CutOff => fault,
            _ => ends_in_zeros(input, place.offset).unwrap_or(fault),
        };
        let is_cut = fault.kind == FaultKind::CutOff;
        self.lose(fault, block);
        if is_cut {
            self.packets.leave_file();
        } else if let Some(end) = self.tally.and_then(|tally| tally.end).filter(|_| !packet.is_cut)
            && let Some(gap) = self.open_gap.take()
        {
            self.push_gap(Gap { end: Some(end).max(gap.begin), ..gap }, None, block);
        }
    }

    /// Decodes the events that the window holds.
    fn decode(&mut self, packet: &mut Packet, block: &mut Block, size: usize) -> Pause {
        let (catalog, input) = (self.packets.catalog, self.input(packet.place));
        let (kind, to_time) = (&catalog.streams[packet.class], &self.clocks[packet.class]);
        // The offset of the event before, and the time of the one before that.
        let mut before = None;
        loop {
            if kind.simple.is_some() && self.steps.is_none() {
                before = self.decode_simple(packet, block, size).or(before);
            }
            let Packet { place, events, context, state, .. } = packet;
            if events.start == events.end {
                return Pause::ContentEnds;
            } else if self.len >= size {
                return Pause::BlockIsFull;
            }
            let out = Records { bytes: &mut block.bytes, len: self.len, start: self.len };
            let mut machine =
                Machine::new(self.window.bits(*place, events.start, events.end), out, state);
            let (clock, offset) = (machine.state.clock, place.offset + events.start / 8);
            let decoded = decode_event(&mut machine, catalog, kind, context, self.len);
            if machine.state.stamp.value == 0 && machine.state.stamp.bits >= 16 && clock != 0 {
                let end = (offset + LEAST_ZEROS).max(place.offset + machine.input.position() / 8);
                if is_zeros(input, offset + u64::from(events.start % 8 != 0), end) {
                    let sector = offset / SECTOR * SECTOR;
                    if let Some((start, time)) = before.filter(|(start, _)| *start < sector)
                        && sector < offset
                        && is_zeros(input, sector, offset)
                    {
                        // Its last fields may be zeros only because they were never written.
                        block.stubs.pop();
                        self.steps.as_mut().and_then(VecDeque::pop_back);
                        (events.start, self.last_time) = (8 * (start - place.offset), time);
                    }
                    machine.state.clock = clock;
                    return Pause::Zeros;
                }
            }
            let mut stub = match decoded {
                Ok(_) if machine.input.position() == events.start => return Pause::NoBits,
                Ok(stub) => stub,
                Err(pause) => {
                    machine.state.clock = clock;
                    return pause;
                }
            };
            if let Some(to_time) = to_time {
                stub.time = to_time(machine.state.clock);
                let last_time = self.last_time.unwrap_or(0);
                if stub.time < last_time && block.faults.is_empty() {
                    block.faults.push(step_back(input, offset, last_time - stub.time));
                }
                before = Some((offset, self.last_time));
                self.last_time = Some(stub.time);
            }
            if let Some(steps) = &mut self.steps {
                let (State { clock, stamp, .. }, type_id) = (&*machine.state, stub.type_id);
                let bits = events.start..machine.input.position();
                steps.push_back(Step::Event(StoredEvent {
                    bits,
                    clock: *clock,
                    stamp: *stamp,
                    type_id,
                }));
            }
            (events.start, self.len) = (machine.input.position(), machine.out.len);
            let tasks = &catalog.event(stub.type_id).tasks;
            self.running.push(stub, tasks, stub.payload(&block.bytes), &mut block.stubs);
        }
    }

    /// Goes on while the events are simple. Returns the offset of the last, and the time before it.
    #[inline(never)]
    fn decode_simple(
        &mut self,
        packet: &mut Packet,
        block: &mut Block,
        size: usize,
    ) -> Option<(u64, Option<u64>)> {
        let (catalog, events) = (self.packets.catalog, &mut packet.events);
        let (stream, to_time) =
            (&catalog.streams[packet.class], self.clocks[packet.class].as_ref()?);
        let (header, mut prefix) = (stream.simple.as_ref()?, Prefix::default());
        prefix.get_mut(..packet.context.len())?.copy_from_slice(&packet.context);
        let Bits { data, at: 0, end, .. } =
            self.window.bits(packet.place, events.start, events.end)
        else {
            return None;
        };
        let (mut at, mut len, mut last_size) = (0, self.len, 0);
        let (mut clock, mut times) = (packet.state.clock, [self.last_time?; 2]);
        let (records, stubs) = (&mut block.bytes[..], &mut block.stubs);
        while len < size
            && let Some(stored) = data.get(at..).and_then(<[u8]>::first_chunk)
            && let Some(record) = records.get_mut(len..).and_then(<[u8]>::first_chunk_mut::<REACH>)
            && let Some(event) = header.decode((catalog, stream), stored, clock, &prefix, record)
            && at + event.size <= end / 8
            && let (time, Ok(offset)) = (to_time(event.clock), u32::try_from(len))
            && time >= times[1]
        {
            let type_id = event.type_id;
            let stub = Stub { time, offset, len: event.record_size, type_id, tid: Stub::NO_TID };
            self.running.push(stub, &event.kind.tasks, record, stubs);
            (at, len, last_size) = (at + event.size, len + event.record_size as usize, event.size);
            (clock, times) = (event.clock, [times[1], time]);
        }
        events.start += 8 * at as u64;
        (packet.state.clock, self.len, self.last_time) = (clock, len, Some(times[1]));
        (at > 0)
            .then(|| (packet.place.offset + events.start / 8 - last_size as u64, Some(times[0])))
    }

    /// The task that the next switch takes off the CPU, if one comes soon and before any gap.
    fn seek_switch(&self) -> Option<i32> {
        const STEP: usize = 8 << 10;
        let (mut scout, mut block) = (self.clone(), Block::default());
        (scout.running.first, scout.steps) = (None, None);
        for _ in 0..SWITCH_SEARCH / STEP {
            block.clear();
            if !scout.fill(&mut block, STEP) || scout.running.first.is_some() {
                break;
            }
        }
        scout.running.first
    }
}

/// Returns a stub with no time or task.
#[inline(always)]
pub(crate) fn decode_event(
    machine: &mut Machine<'_>,
    catalog: &Catalog,
    kind: &StreamKind,
    context: &[u8],
    start: usize,
) -> Result<Stub, Pause> {
    machine.begin(&kind.event_header, start).map_err(Pause::Stop)?;
    machine.state.set(Register::EVENT_CLASS_ID, kind.default_event_id());
    machine.state.stamp = Counter::default();
    machine.fill(&kind.event_header).map_err(Pause::Stop)?;
    let id = machine.state.get(Register::EVENT_CLASS_ID).map_err(Pause::Stop)?;
    let type_id = kind.type_of(id).ok_or(Pause::UnknownId(id))?;
    let program = &catalog.event(type_id).program;
    machine.begin(program, start).map_err(Pause::Stop)?;
    machine.out.share(context, &kind.packet_context).map_err(Pause::Stop)?;
    machine.out.put(start, &machine.state.clock.to_le_bytes());
    machine.fill(program).map_err(Pause::Stop)?;
    // The model reads eight bytes at a time, also from a list's last element.
    machine.out.add(8).map_err(Pause::Stop)?;
    let [offset, len] =
        [start, machine.out.len - start].map(|size| u32::try_from(size).unwrap_or(u32::MAX));
    Ok(Stub { time: 0, offset, len, type_id, tid: Stub::NO_TID })
}

#[cold]
fn step_back(input: &Input, offset: u64, nanoseconds: u64) -> Fault {
    let cause = format!("the clock steps back by {nanoseconds} ns from the event before");
    input.fault(FaultKind::ClockStepsBack, offset, cause)
}

impl Cursor for EventCursor<'_> {
    fn read(&mut self, block: &mut Block, size: usize) -> bool {
        let has_more = self.fill(block, size);
        let has_switches =
            |packet: &Packet| self.packets.catalog.streams[packet.class].has_switches;
        if has_more
            && self.running.tid == Stub::NO_TID
            && !self.running.was_sought
            && block.stubs.last().is_some_and(|stub| stub.tid == Stub::NO_TID)
            && self.packets.files[0].first.as_ref().is_some_and(has_switches)
        {
            self.running.settle(self.seek_switch().unwrap_or(Stub::NO_TID), &mut block.stubs);
            self.running.was_sought = true;
        }
        has_more
    }
}
