//! Looks into pages as a recorder takes them from the kernel.

use tracemill_model::{Account, ByteOrder, Stub, TypeId};

use crate::page::{MISSED_EVENTS, MISSED_STORED, PageFormat, TypeTable};

const DESCRIBED: TypeId = TypeId(0);
const UNDESCRIBED: TypeId = TypeId(1);

/// For the pages of one CPU, in order.
pub struct Inspector {
    format: PageFormat,
    types: TypeTable,
    stubs: Vec<Stub>,
    account: Option<Account>,
    /// Of the last event or page.
    time: u64,
}

impl Inspector {
    /// `word` is the size of the kernel's `long`. `ids` are those of the events that have formats.
    pub fn new(order: ByteOrder, word: u8, page_size: usize, ids: &[u16]) -> Self {
        let mut by_id = vec![UNDESCRIBED; ids.iter().max().map_or(0, |id| usize::from(*id) + 1)];
        ids.iter().for_each(|id| by_id[usize::from(*id)] = DESCRIBED);
        Self {
            format: PageFormat { order, word: word.into(), size: page_size },
            types: TypeTable { by_id, undescribed: UNDESCRIBED },
            stubs: Vec::new(),
            account: Some(Account::default()),
            time: 0,
        }
    }

    /// Of all pages that were tidied. `None` if a reader may find anything amiss in them.
    pub fn account(&self) -> Option<Account> {
        self.account
    }

    pub fn page_size(&self) -> usize {
        self.format.size
    }

    /// Whether less than a quarter of the page is used.
    pub fn is_sparse(&self, page: &[u8]) -> bool {
        self.format.header(page).is_ok_and(|header| header.end < self.format.size / 4)
    }

    /// Zeroes what earlier uses have left after the page's events. Gives the page's mark of a loss,
    /// with the count if it has one, and its events, whose types say only whether they have a format.
    pub fn tidy(&mut self, page: &mut [u8]) -> (Option<Option<u64>>, &[Stub]) {
        self.stubs.clear();
        let account = self.account.take();
        // A page that makes no sense is the reader's to report.
        let Ok(header) = self.format.header(page) else { return (None, &[]) };
        let count_size = if header.missed.flatten().is_some() { self.format.word } else { 0 };
        page[header.end + count_size..].fill(0);
        let scanned = self.format.scan(&page[..header.end], 0, &self.types, &mut self.stubs);
        let mut goes_on = |time| std::mem::replace(&mut self.time, time) <= time;
        let is_sound = scanned.is_ok()
            && header.missed.is_none()
            && goes_on(header.time)
            && self.stubs.iter().all(|event| goes_on(event.time) && event.type_id == DESCRIBED);
        self.account = account.filter(|_| is_sound).map(|it| extended(it, &self.stubs));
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

fn extended(account: Account, events: &[Stub]) -> Account {
    let Some((earliest, latest)) = events.first().zip(events.last()) else { return account };
    Account {
        events: account.events + events.len() as u64,
        first: if account.events == 0 { earliest.time } else { account.first },
        last: latest.time,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each event is 5 later than the page, or than the one before.
    fn page(time: u64, ids: &[u32], flags: u64) -> Vec<u8> {
        let mut page = [time, flags | (12 * ids.len() as u64)].map(u64::to_le_bytes).concat();
        page.extend(ids.iter().flat_map(|id| [2 | 5 << 5, *id, 1]).flat_map(u32::to_le_bytes));
        page.resize(256, 0);
        page
    }

    fn account_with(second: Vec<u8>) -> Option<Account> {
        let mut inspector = Inspector::new(ByteOrder::Little, 8, 256, &[3, 7]);
        for mut page in [page(100, &[3, 7], 0), second, page(200, &[7], 0)] {
            inspector.tidy(&mut page);
        }
        inspector.account()
    }

    #[test]
    fn sound_pages_have_an_account() {
        for (ids, events) in [(&[3][..], 4), (&[], 3)] {
            let account = account_with(page(110, ids, 0));
            assert_eq!(account, Some(Account { events, first: 105, last: 205 }));
        }
    }

    #[test]
    fn one_flaw_in_any_page_leaves_no_account() {
        let flawed = [
            ("a loss", page(150, &[3], MISSED_EVENTS)),
            ("no format", page(150, &[5], 0)),
            ("no format, past the last", page(150, &[8], 0)),
            ("a step back", page(100, &[3], 0)),
            ("a step ahead", page(300, &[], 0)),
            ("a record that is cut", page(150, &[3], 2)),
            ("a blank page", vec![0; 256]),
        ];
        for (flaw, page) in flawed {
            assert_eq!(account_with(page), None, "{flaw}");
        }
    }
}
