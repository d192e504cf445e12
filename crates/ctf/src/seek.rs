//! Finds a time in a stream, by its index files or its packets' headers.

use std::cmp::Reverse;

use crate::catalog::Catalog;
use crate::index::{self, Entry};
use crate::packet::{HEADER_SIZE, Packet};
use crate::stream::{Packets, StreamFile};
use crate::window::{Place, Window};

/// The packets from the last on that has events and begins before the time, and the one before that.
///
/// `None` if the stream must be read from its start.
pub(crate) fn seek<'a>(
    catalog: &'a Catalog,
    files: &'a [StreamFile],
    is_early: &dyn Fn(u64) -> bool,
) -> Option<(Packets<'a>, Option<Packet>)> {
    let seeker = Seeker { catalog, files };
    let begin = |file: &StreamFile| file.first.as_ref()?.absolute_begin();
    let mut start = None;
    // Files are sorted by their first packets. One that overlaps a later one only makes the start early.
    for (index, file) in files.iter().enumerate().rev() {
        if is_early(begin(file)?) && start.is_none() {
            start = seeker.last_before(index, is_early).0;
        }
    }
    let start = start?.absolute_begin()?;
    let (mut starts, mut previous) = (Vec::new(), None::<Packet>);
    for (index, file) in files.iter().enumerate() {
        let last = seeker.last_before(index, &|begin| begin < start).1;
        let place = Place { file: index, offset: last.as_ref().map_or(0, |last| last.next_offset) };
        if place.offset < file.input.size() {
            starts.push((
                seeker
                    .read(place)
                    .map_or((Some(start), None, false, Reverse(0)), |next| next.rank()),
                place,
            ));
        }
        previous = previous.into_iter().chain(last).max_by_key(Packet::rank);
    }
    Some((Packets::new(catalog, files, starts.into_iter()), previous))
}

struct Seeker<'a> {
    catalog: &'a Catalog,
    files: &'a [StreamFile],
}

impl Seeker<'_> {
    fn read(&self, place: Place) -> Option<Packet> {
        let input = &self.files[place.file].input;
        Packet::read(self.catalog, input, place, &mut Window::default(), HEADER_SIZE).ok()
    }

    /// Of a file's first packets whose beginnings are early, the last with events, and the last.
    fn last_before(
        &self,
        file: usize,
        is_early: &dyn Fn(u64) -> bool,
    ) -> (Option<Packet>, Option<Packet>) {
        let (mut with_events, mut last) = (None, None::<Packet>);
        let mut offset = self.indexed_start(file, is_early).unwrap_or(0);
        while let Some(packet) = self.read(Place { file, offset })
            && let Some(begin) = packet.absolute_begin()
            && is_early(begin)
            && last.as_ref().is_none_or(|last| last.absolute_begin() <= Some(begin))
        {
            offset = packet.next_offset;
            if !packet.events.is_empty() {
                with_events = Some(packet.clone());
            }
            last = Some(packet);
        }
        (with_events, last)
    }

    /// Where the index has the last early packet with events, if the packet itself agrees.
    fn indexed_start(&self, file: usize, is_early: &dyn Fn(u64) -> bool) -> Option<u64> {
        let first = self.files[file]
            .first
            .as_ref()
            .filter(|first| first.absolute_begin().is_some_and(is_early))?;
        let entries = index::read(&self.files[file])?;
        let early = &entries[..entries.partition_point(|entry| is_early(entry.begin))];
        let entry = *early.iter().rfind(|entry| entry.content_bits > first.events.start)?;
        let packet = self.read(Place { file, offset: entry.offset })?;
        let found = Entry {
            offset: entry.offset,
            next_offset: packet.next_offset,
            content_bits: packet.events.end,
            begin: packet.absolute_begin()?,
        };
        (found == entry).then_some(entry.offset)
    }
}
