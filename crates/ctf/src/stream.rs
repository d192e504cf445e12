//! The packets of one stream, in the order in which they were written.
//!
//! A stream may be spread over many files. Rotated ones follow each other, but snapshots overlap, so
//! the files are merged by their packets' times, and a packet that several hold is given once.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::path::PathBuf;

use tracemill_ctf_metadata::Role;
use tracemill_input::Input;
use tracemill_model::{Fault, FaultKind};

use crate::catalog::Catalog;
use crate::clock::Counter;
use crate::packet::{Packet, Rank, ends_in_zeros};
use crate::window::{Place, Window};

pub(crate) struct StreamFile {
    pub path: PathBuf,
    pub input: Input,
    /// Its first sound packet.
    pub first: Option<Packet>,
}

impl StreamFile {
    /// An oddity that a file starts with is its tracer's habit, and is told once. Any other is damage.
    pub fn blame(&self, packet: &Packet) -> Option<Fault> {
        let (cause, first) = (packet.oddity.as_ref()?, self.first.as_ref()?);
        Some(match first.oddity == packet.oddity {
            true => self.input.fault(FaultKind::Mismatched, first.place.offset, cause),
            false => self.input.damaged(packet.place.offset, cause),
        })
    }
}

/// Where in its file a packet starts and its content ends, and its sequence number.
#[derive(Clone, Copy)]
struct Outline {
    start: u64,
    content_end: u64,
    number: Option<Counter>,
}

impl Outline {
    fn of(packet: &Packet) -> Self {
        Self {
            start: packet.place.offset,
            content_end: packet.offset_of(packet.events.end.max(1)),
            number: packet.note(Role::SequenceNumber),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Packets<'a> {
    pub catalog: &'a Catalog,
    pub files: &'a [StreamFile],
    /// The next packet of each file but the current one.
    waiting: BinaryHeap<Reverse<(Rank, Place)>>,
    next: Option<Place>,
    /// The packet whose size gave `next`.
    before: Option<Outline>,
    last: Option<(Rank, std::ops::Range<u64>, usize)>,
}

impl<'a> Packets<'a> {
    /// Each file is read from one of `starts` on.
    pub fn new(
        catalog: &'a Catalog,
        files: &'a [StreamFile],
        starts: impl Iterator<Item = (Rank, Place)>,
    ) -> Self {
        Self {
            catalog,
            files,
            waiting: starts.map(Reverse).collect(),
            next: None,
            before: None,
            last: None,
        }
    }

    pub fn from_start(catalog: &'a Catalog, files: &'a [StreamFile]) -> Self {
        let starts = files.iter().enumerate().map(|(index, file)| {
            (
                file.first.as_ref().map(Packet::rank).unwrap_or_default(),
                Place { file: index, offset: 0 },
            )
        });
        Self::new(catalog, files, starts)
    }

    /// An error stands for the bytes up to the next sound packet. `size` is how much to read at once.
    pub fn next(&mut self, window: &mut Window, size: usize) -> Option<Result<Packet, Fault>> {
        loop {
            let (place, goes_on) = match self.next.take() {
                Some(place) => (place, true),
                None => (self.waiting.pop()?.0.1, false),
            };
            let input = &self.files[place.file].input;
            let before = self.before.take().filter(|_| goes_on);
            let packet = match place.offset.cmp(&input.size()) {
                Ordering::Equal if input.size() == 0 && !self.catalog.has_notes => {
                    let cause = "its index lists packets, but the file is empty or not here";
                    return Some(Err(input.fault(FaultKind::CutOff, 0, cause)));
                }
                Ordering::Equal => Ok(None),
                Ordering::Greater => Err(input.cut_off("a packet")),
                Ordering::Less => Packet::read(self.catalog, input, place, window, size).map(Some),
            };
            let packet = match packet {
                Ok(packet) => packet,
                Err(fault) => return Some(Err(self.recover(place, before, fault, window))),
            };
            if let Some(hidden) =
                before.and_then(|before| self.hidden(before, place, packet.as_ref()))
            {
                self.next = Some(hidden);
                return Some(Err(overlap(input, hidden)));
            }
            let Some(mut packet) = packet else { continue };
            let rank = packet.rank();
            if goes_on && self.waiting.peek().is_some_and(|other| other.0.0 < rank) {
                self.waiting.push(Reverse((rank, place)));
                continue;
            }
            self.next = Some(Place { offset: packet.next_offset, ..place });
            self.before = Some(Outline::of(&packet));
            // A tracer may have gone on filling a numbered packet after it was copied.
            let is_copy = self.last.as_ref().is_some_and(|(last, events, file)| {
                (last.0, last.1) == (rank.0, rank.1)
                    && (rank.1.is_some() || *events == packet.events)
                    && *file != place.file
            });
            if !is_copy {
                self.last = Some((rank, packet.events.clone(), place.file));
                self.end_at_next_header(&mut packet);
                return Some(Ok(packet));
            }
            self.next = self.next.filter(|next| next.offset <= input.size());
        }
    }

    fn search(&self, start: Place, end: u64, window: &mut Window) -> Option<Packet> {
        Packet::search(self.catalog, &self.files[start.file].input, start, end, window)
    }

    /// The sizes of the packet before may be what is wrong, so the search starts within it.
    fn recover(
        &mut self,
        place: Place,
        before: Option<Outline>,
        fault: Fault,
        window: &mut Window,
    ) -> Fault {
        let input = &self.files[place.file].input;
        let offset = before.map_or(place.offset, |before| before.start) + 1;
        self.next =
            self.search(Place { offset, ..place }, input.size(), window).map(|packet| packet.place);
        match self.next {
            Some(next) if next.offset < place.offset => overlap(input, next),
            Some(_) => fault,
            None => ends_in_zeros(input, place.offset).unwrap_or(fault),
        }
    }

    /// A wrong size may lead right to a later packet, or to the file's end. The packet with the
    /// next number then lies in what seems to be padding.
    fn hidden(&self, before: Outline, place: Place, found: Option<&Packet>) -> Option<Place> {
        let number = before.number?;
        let is_next = |packet: &Packet| {
            packet.note(Role::SequenceNumber).and_then(|next| next.since(number)) == Some(1)
        };
        if found.is_some_and(is_next) {
            return None;
        }
        let padding = Place { offset: before.content_end, ..place };
        let hidden = self.search(padding, place.offset, &mut Window::default());
        hidden.filter(is_next).map(|packet| packet.place)
    }

    /// Content that is said to reach past the file's end is not cut, if another packet follows.
    fn end_at_next_header(&self, packet: &mut Packet) {
        let start = Place { offset: packet.offset_of(packet.events.start.max(1)), ..packet.place };
        if packet.is_cut
            && let Some(next) = self.search(start, u64::MAX, &mut Window::default())
        {
            (packet.events.end, packet.is_cut) =
                (8 * (next.place.offset - packet.place.offset), false);
        }
    }

    /// Goes on with the other files, as nothing more of this one can be read.
    pub fn leave_file(&mut self) {
        self.next = None;
    }
}

fn overlap(input: &Input, place: Place) -> Fault {
    input.damaged(place.offset, "a packet starts here, before the stated end of the one before it")
}
