//! The packets of one stream, in the order in which they were written.
//!
//! A stream may be spread over many files. Rotated ones follow each other, but snapshots overlap, so
//! the files are merged by their packets' times, and a packet that several hold is given once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::PathBuf;

use tracemill_input::Input;
use tracemill_model::{Fault, FaultKind};

use crate::catalog::Catalog;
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

#[derive(Clone)]
pub(crate) struct Packets<'a> {
    pub catalog: &'a Catalog,
    pub files: &'a [StreamFile],
    /// The next packet of each file but the current one.
    waiting: BinaryHeap<Reverse<(Rank, Place)>>,
    next: Option<Place>,
    /// The current file is known to be sound up to this offset.
    pub sound_until: u64,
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
            sound_until: 0,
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
            if !goes_on {
                self.sound_until = place.offset;
            }
            let packet = match place.offset.cmp(&input.size()) {
                std::cmp::Ordering::Equal => continue,
                std::cmp::Ordering::Greater => Err(input.cut_off("a packet")),
                std::cmp::Ordering::Less => Packet::read(self.catalog, input, place, window, size),
            };
            let packet = match packet {
                Ok(packet) => packet,
                Err(fault) => return Some(Err(self.recover(place, fault, window))),
            };
            let rank = packet.rank();
            if goes_on && self.waiting.peek().is_some_and(|other| other.0.0 < rank) {
                self.waiting.push(Reverse((rank, place)));
                continue;
            }
            self.next = Some(Place { offset: packet.next_offset, ..place });
            self.sound_until = place.offset + packet.events.start.div_ceil(8).max(1);
            let is_copy = self.last.as_ref().is_some_and(|(last, events, file)| {
                (last.0, last.1, events) == (rank.0, rank.1, &packet.events) && *file != place.file
            });
            if !is_copy {
                self.last = Some((rank, packet.events.clone(), place.file));
                return Some(Ok(packet));
            }
            self.next = self.next.filter(|next| next.offset <= input.size());
        }
    }

    /// The size of the packet before may be what is wrong, so the search starts within it.
    fn recover(&mut self, place: Place, fault: Fault, window: &mut Window) -> Fault {
        let input = &self.files[place.file].input;
        let start = Place { offset: self.sound_until.min(place.offset.saturating_add(1)), ..place };
        self.next = Packet::search(self.catalog, input, start, window).map(|packet| packet.place);
        match self.next {
            Some(next) if next.offset < place.offset => input.damaged(
                next.offset,
                "a packet starts here, before the stated end of the one before it",
            ),
            Some(_) => fault,
            None => ends_in_zeros(input, place.offset).unwrap_or(fault),
        }
    }

    /// Goes on with the other files, as nothing more of this one can be read.
    pub fn leave_file(&mut self) {
        self.next = None;
    }
}
