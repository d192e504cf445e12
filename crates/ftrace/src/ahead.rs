//! Chunks that idle threads unpack before their turn, for when one CPU has most of the events.

use std::collections::VecDeque;
use std::ops::Range;
use std::thread;

use parking_lot::Mutex;
use tracemill_model::Assistant;

use crate::feed::Feed;

pub(crate) struct Ahead<'a> {
    feed: Feed<'a>,
    shelf: Mutex<Shelf>,
}

#[derive(Default)]
struct Shelf {
    /// By their offsets. One with no bytes is being unpacked.
    chunks: VecDeque<(u64, Option<Vec<u8>>)>,
    /// The offset of the first chunk that nobody has taken, unless it is not known or not sound.
    next: Option<u64>,
    /// How many more may be taken.
    room: usize,
    largest: usize,
}

impl<'a> Ahead<'a> {
    pub fn new(feed: Feed<'a>) -> Self {
        Self { feed, shelf: Mutex::default() }
    }

    /// Fills `out` with the chunk that is stored at `place`, unless that is left to the caller. About
    /// `most_bytes` may be unpacked after it.
    pub fn take(&self, place: Range<u64>, out: &mut [u8], most_bytes: usize) -> bool {
        loop {
            let mut shelf = self.shelf.lock();
            (shelf.room, shelf.largest) = (most_bytes / out.len().max(1), out.len());
            match shelf.chunks.front() {
                Some((offset, None)) if *offset == place.start => drop(shelf),
                Some((offset, Some(bytes)))
                    if *offset == place.start && bytes.len() == out.len() =>
                {
                    let bytes = shelf.chunks.pop_front().and_then(|(_, bytes)| bytes);
                    drop(shelf);
                    return bytes.map(|bytes| out.copy_from_slice(&bytes)).is_some();
                }
                _ => {
                    shelf.chunks.clear();
                    shelf.next = Some(place.end);
                    return false;
                }
            }
            if !self.assist() {
                thread::yield_now();
            }
        }
    }
}

impl Assistant for Ahead<'_> {
    fn assist(&self) -> bool {
        let mut shelf = self.shelf.lock();
        let has_room = shelf.chunks.len() < shelf.room;
        let Some(offset) = shelf.next.take_if(|_| has_room) else { return false };
        let chunk = self.feed.chunk_at(offset).ok().filter(|chunk| chunk.size <= shelf.largest);
        let Some(chunk) = chunk else { return false };
        shelf.next = Some(chunk.end());
        shelf.chunks.push_back((offset, None));
        drop(shelf);

        let bytes = self.feed.unpacked(chunk);
        let mut shelf = self.shelf.lock();
        match (shelf.chunks.iter().position(|(own, _)| *own == offset), bytes) {
            (Some(index), Some(bytes)) => shelf.chunks[index].1 = Some(bytes),
            // The cursor is to find the fault for itself.
            (Some(index), None) => {
                shelf.chunks.truncate(index);
                shelf.next = None;
            }
            (None, _) => {}
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tracemill_input::Input;
    use tracemill_model::ByteOrder;

    use super::*;
    use crate::Compression;
    use crate::page::PageFormat;

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(300))]

        #[test]
        fn help_at_any_moment_changes_nothing(
            pages in prop::collection::vec(1..4usize, 1..12),
            helpings in prop::collection::vec(0..5u8, 24),
            damaged in prop::option::of(any::<prop::sample::Index>()),
        ) {
            let mut file = vec![0; 4];
            for (fill, pages) in (0..).zip(pages) {
                let packed = zstd::bulk::compress(&vec![fill; 64 * pages], 1).unwrap();
                file.extend([packed.len(), 64 * pages].map(|it| u32::try_from(it).unwrap().to_le_bytes()).concat());
                file.extend(packed);
            }
            damaged.inspect(|at| *at.get_mut(&mut file) ^= 0x41);
            let (input, format) = (Input::from_bytes("file", file), PageFormat { order: ByteOrder::Little, word: 8, size: 64 });
            let mut alone = Feed::new(&input, format, Some(Compression::Zstd), 0..input.size());
            let mut helped = alone.clone().shared();
            let step = |feed: &mut Feed<'_>| {
                let mut bytes = Vec::new();
                let portion = feed.fill(&mut bytes, 0, 512);
                (portion.offset, bytes[..portion.len].to_vec(), portion.fault)
            };
            for count in helpings {
                prop_assert_eq!(step(&mut helped), step(&mut alone));
                (0..count).for_each(|_| _ = helped.ahead.as_ref().unwrap().assist());
            }
            prop_assert!(helped.is_done());
        }
    }
}
