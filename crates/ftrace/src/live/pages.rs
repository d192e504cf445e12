//! The little that a writer must know of a buffer's pages.

use tracemill_model::{Stub, TypeId};
use tracemill_tracefmt::Format;

use crate::feed::{could_pack_to, largest_chunk};
use crate::page::{PageFormat, TypeTable};
use crate::write::Metadata;
use crate::write::bytes::Bytes;

#[derive(Clone, Copy, Debug)]
pub struct Pages(PageFormat);

impl Pages {
    /// One for each buffer.
    pub fn of(metadata: &Metadata) -> Vec<Self> {
        let header = Format::parse("", &metadata.header_page);
        let word = header.field("commit").and_then(|commit| u8::try_from(commit.size).ok());
        let word = word.filter(|word| matches!(word, 4 | 8)).unwrap_or(metadata.word).into();
        let format = |size: u32| PageFormat { order: metadata.order, word, size: size as usize };
        metadata.buffers.iter().map(|buffer| Self(format(buffer.page_size))).collect()
    }

    pub fn size(self) -> usize {
        self.0.size
    }

    /// Whether `size` bytes are whole pages.
    pub fn are_whole(self, size: usize) -> bool {
        size.checked_rem(self.0.size) == Some(0)
    }

    /// The time of the last event that can be read, or 0.
    pub fn last_time(self, pages: &[u8]) -> u64 {
        let last_of = |page| {
            let (time, events) = self.scan(page)?;
            Some(events.last().map_or(time, |stub| stub.time))
        };
        pages.rchunks_exact(self.0.size.max(1)).find_map(last_of).unwrap_or(0)
    }

    /// How many events of a page can be read.
    pub fn event_count(self, page: &[u8]) -> usize {
        self.scan(page).map_or(0, |(_, events)| events.len())
    }

    /// The page's own time, and its events.
    fn scan(self, page: &[u8]) -> Option<(u64, Vec<Stub>)> {
        let is_possible = page.len() == self.0.size && self.0.size > self.0.header_size();
        let header = is_possible.then(|| self.0.header(page).ok())??;
        let types = TypeTable { by_id: Vec::new(), undescribed: TypeId(0) };
        let mut events = Vec::new();
        // The events before a bad record still count.
        _ = self.0.scan(&page[..header.end], 0, &types, &mut events);
        Some((header.time, events))
    }

    /// The chunk as a trace.dat has it; `None` if no reader would take it.
    pub fn chunk(self, packed: &[u8], size: u32) -> Option<Vec<u8>> {
        let is_sound = self.are_whole(size as usize)
            && (1..=largest_chunk(self.0.size as u64)).contains(&size.into())
            && could_pack_to(size.into(), packed.len() as u64);
        let mut chunk = Bytes::new(self.0.order);
        chunk.number(4, packed.len() as u64).ok()?.number(4, size.into()).ok()?.raw(packed);
        is_sound.then_some(chunk.bytes)
    }
}
