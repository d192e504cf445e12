//! Looks into pages as a recorder takes them from the kernel.

use tracemill_model::{ByteOrder, Stub, TypeId};

use crate::page::{MISSED_EVENTS, MISSED_STORED, PageFormat, TypeTable};

pub struct Inspector {
    format: PageFormat,
    types: TypeTable,
    stubs: Vec<Stub>,
}

impl Inspector {
    /// `word` is the size of the kernel's `long`.
    pub fn new(order: ByteOrder, word: u8, page_size: usize) -> Self {
        Self {
            format: PageFormat { order, word: word.into(), size: page_size },
            types: TypeTable { by_id: Vec::new(), undescribed: TypeId(0) },
            stubs: Vec::new(),
        }
    }

    pub fn page_size(&self) -> usize {
        self.format.size
    }

    /// Whether less than a quarter of the page is used.
    pub fn is_sparse(&self, page: &[u8]) -> bool {
        self.format.header(page).is_ok_and(|header| header.end < self.format.size / 4)
    }

    /// Zeroes what earlier uses have left after the page's events. Gives the page's mark of a loss,
    /// with the count if it has one, and its events, whose types are not looked up.
    pub fn tidy(&mut self, page: &mut [u8]) -> (Option<Option<u64>>, &[Stub]) {
        self.stubs.clear();
        // A page that makes no sense is the reader's to report.
        let Ok(header) = self.format.header(page) else { return (None, &[]) };
        let count_size = if header.missed.flatten().is_some() { self.format.word } else { 0 };
        page[header.end + count_size..].fill(0);
        _ = self.format.scan(&page[..header.end], 0, &self.types, &mut self.stubs);
        (header.missed, &self.stubs)
    }

    /// Makes two pages of one that has no room for the count of the events lost before it. The
    /// first takes the count, and an event if that fits, as trace-cmd skips a page with none.
    pub fn with_count(&mut self, page: &[u8], count: u64) -> Vec<u8> {
        let PageFormat { word, size, .. } = self.format;
        let Ok(header) = self.format.header(page) else { return page.to_vec() };
        self.stubs.clear();
        _ = self.format.scan(&page[..header.end], 0, &self.types, &mut self.stubs);
        let start = self.format.header_size();
        let first = self.stubs.first().map(|stub| (stub.time, (stub.offset + stub.len) as usize));
        let (time, split) =
            first.filter(|(_, end)| end + word <= size).unwrap_or((header.time, start));

        let mut pages = Vec::with_capacity(2 * size);
        self.put(&mut pages, 8, header.time);
        self.put(&mut pages, word, (split - start) as u64 | MISSED_EVENTS | MISSED_STORED);
        pages.extend(&page[start..split]);
        self.put(&mut pages, word, count);
        pages.resize(size, 0);
        self.put(&mut pages, 8, time);
        self.put(&mut pages, word, (header.end - split) as u64);
        pages.extend(&page[split..header.end]);
        pages.resize(2 * size, 0);
        pages
    }

    fn put(&self, out: &mut Vec<u8>, size: usize, value: u64) {
        match self.format.order {
            ByteOrder::Little => out.extend(&value.to_le_bytes()[..size]),
            ByteOrder::Big => out.extend(&value.to_be_bytes()[8 - size..]),
        }
    }
}
