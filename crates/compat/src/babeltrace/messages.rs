//! One stream's messages, as babeltrace's CTF source gives them and its trimmer cuts them.

use std::collections::VecDeque;

use tracemill_ctf::{PacketFacts, Part, Parts};
use tracemill_model::Stub;

use super::clock::from_origin;
use super::trim::Window;

#[derive(Clone, Copy, Debug)]
pub struct Snapshot {
    pub cycles: u64,
    /// From the clock's origin.
    pub nanoseconds: i64,
}

#[derive(Debug)]
pub enum Message {
    StreamBeginning(Option<Snapshot>),
    StreamEnd(Option<Snapshot>),
    PacketBeginning(Option<Snapshot>, Box<PacketFacts>),
    PacketEnd(Option<Snapshot>),
    /// The stub's type is in its own trace's numbering.
    Event(Option<Snapshot>, Stub),
    Discarded(Box<Discarded>),
}

#[derive(Debug)]
pub struct Discarded {
    pub are_packets: bool,
    pub count: Option<u64>,
    pub times: Option<(Snapshot, Snapshot)>,
}

impl Message {
    pub(super) fn time(&self) -> Option<i64> {
        let snapshot = match self {
            Self::StreamBeginning(at)
            | Self::StreamEnd(at)
            | Self::PacketBeginning(at, _)
            | Self::PacketEnd(at)
            | Self::Event(at, _) => *at,
            Self::Discarded(discarded) => discarded.times.unzip().0,
        };
        snapshot.map(|snapshot| snapshot.nanoseconds)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Before,
    /// Something was left out for being too early.
    Skipping,
    Within,
    Over,
}

pub(super) struct StreamMessages<'a> {
    pub parts: Parts<'a>,
    window: Window,
    /// Only the last can be an event, so that its payload is still there.
    ready: VecDeque<Message>,
    stage: Stage,
    /// The packet that the source is in, with its end if it tells that.
    open: Option<Option<Snapshot>>,
    /// The source's latest time.
    latest: Option<Snapshot>,
    /// A packet that began too early, and may reach into the window.
    skipped: Option<Box<PacketFacts>>,
    /// Losses that began too early, and reach into the window.
    straddling: Vec<Message>,
    owes_packet_end: bool,
}

impl<'a> StreamMessages<'a> {
    pub fn new(parts: Parts<'a>, window: Window) -> Self {
        let (ready, open, latest, skipped, straddling, owes_packet_end) = Default::default();
        Self {
            parts,
            window,
            ready,
            stage: Stage::Before,
            open,
            latest,
            skipped,
            straddling,
            owes_packet_end,
        }
    }

    pub fn peek(&mut self) -> Option<&Message> {
        while self.ready.is_empty() && self.stage != Stage::Over {
            self.read();
        }
        self.ready.front()
    }

    pub fn pop(&mut self) -> Option<(Message, &[u8])> {
        let message = self.ready.pop_front()?;
        let payload =
            if let Message::Event(_, stub) = &message { self.parts.payload(stub) } else { &[] };
        Some((message, payload))
    }

    fn snapshot(&self, cycles: u64) -> Option<Snapshot> {
        Some(Snapshot { cycles, nanoseconds: from_origin(self.window.clock?.time(cycles)) })
    }

    /// At the last whole cycle up to a time.
    fn snapshot_at(&self, time: u64) -> Option<Snapshot> {
        self.snapshot(self.window.clock?.cycles_at(time)?)
    }

    fn read(&mut self) {
        match self.parts.next() {
            Some(Part::Event(stub)) => {
                self.latest = self.snapshot(tracemill_ctf::cycles(self.parts.payload(&stub)));
                self.trim(Message::Event(self.latest, stub));
            }
            Some(Part::Packet(packet)) => {
                let is_first = self.open.is_none();
                self.end_packet();
                let [begin, end] = [packet.begin, packet.end].map(|it| self.snapshot(it?));
                let [events, packets] = packet.gaps;
                let losses = [
                    events.map(|gap| (false, gap.count, end)),
                    packets.map(|gap| (true, gap.packets, begin)),
                ];
                // babeltrace tells only of what is missing between two packets.
                for (are_packets, count, until) in
                    losses.into_iter().flatten().filter(|_| !is_first)
                {
                    let times = self.latest.zip(until);
                    self.trim(Message::Discarded(Discarded { are_packets, count, times }.into()));
                }
                (self.open, self.latest) = (Some(end), begin);
                self.trim(Message::PacketBeginning(begin, packet));
            }
            None => {
                self.end_packet();
                if self.stage == Stage::Within {
                    self.ready.push_back(Message::StreamEnd(None));
                }
                self.stage = Stage::Over;
            }
        }
    }

    fn end_packet(&mut self) {
        if let Some(end) = self.open.take() {
            self.latest = end.or(self.latest);
            self.trim(Message::PacketEnd(self.latest));
        }
    }

    fn trim(&mut self, mut message: Message) {
        let (from, to) = (from_origin(self.window.from), from_origin(self.window.to));
        if let Message::Discarded(discarded) = &mut message
            && let Some((begin, end)) = discarded.times
            && end.nanoseconds >= from
            && begin.nanoseconds <= to
            && (begin.nanoseconds < from || end.nanoseconds > to)
        {
            let is_early = begin.nanoseconds < from;
            let begin = if is_early { self.snapshot_at(self.window.from) } else { Some(begin) };
            let end =
                if end.nanoseconds > to { self.snapshot_at(self.window.to) } else { Some(end) };
            (discarded.count, discarded.times) = (None, begin.zip(end));
            match self.stage {
                Stage::Over => {}
                // What follows it may still be too early.
                Stage::Before | Stage::Skipping => self.straddling.push(message),
                Stage::Within => self.ready.push_back(message),
            }
            return;
        }
        match (self.stage, message.time()) {
            (Stage::Over, _) => {}
            (Stage::Before | Stage::Skipping, Some(time)) if time < from => {
                self.stage = Stage::Skipping;
                match message {
                    Message::PacketBeginning(_, packet) => self.skipped = Some(packet),
                    Message::PacketEnd(_) => self.skipped = None,
                    _ => {}
                }
            }
            (_, Some(time)) if time > to => {
                self.begin();
                let end = self.snapshot_at(self.window.to);
                self.ready.extend(self.owes_packet_end.then_some(Message::PacketEnd(end)));
                self.ready.push_back(Message::StreamEnd(end));
                self.stage = Stage::Over;
            }
            _ => {
                self.begin();
                match message {
                    Message::PacketBeginning(..) => self.owes_packet_end = true,
                    Message::PacketEnd(_) => self.owes_packet_end = false,
                    _ => {}
                }
                self.ready.push_back(message);
            }
        }
    }

    /// A stream or packet that began too early begins with the window.
    #[inline]
    fn begin(&mut self) {
        if self.stage != Stage::Within {
            let at = self.snapshot_at(self.window.from).filter(|_| self.stage == Stage::Skipping);
            self.ready.push_back(Message::StreamBeginning(at));
            self.ready.extend(self.straddling.drain(..));
            self.owes_packet_end = self.skipped.is_some();
            self.ready.extend(self.skipped.take().map(|it| Message::PacketBeginning(at, it)));
            self.stage = Stage::Within;
        }
    }
}
