//! Symbols in order, for look-up by place.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::Resolved;
use crate::demangle::demangle;
use crate::kallsyms_part::Part;

const MOST_RECENT_SLOTS: usize = 1 << 15;
const NO_OUTER: u32 = u32::MAX;

/// Where a name is in a table's text.
#[derive(Clone, Copy, Default)]
pub(crate) struct Name {
    pub start: u32,
    pub len: u16,
}

impl Name {
    /// A name that is too long is cut.
    pub fn at(start: usize, len: usize) -> Option<Self> {
        Some(Self { start: start.try_into().ok()?, len: len.try_into().unwrap_or(u16::MAX) })
    }

    pub fn append(text: &mut Vec<u8>, name: &[u8]) -> Self {
        let appended = Self::at(text.len(), name.len());
        text.extend_from_slice(name);
        appended.unwrap_or_default()
    }

    #[inline]
    pub fn within(self, text: &[u8]) -> &[u8] {
        let start = self.start as usize;
        text.get(start..start.saturating_add(self.len.into())).unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub start: u64,
    pub size: u64,
    pub name: Name,
    /// An earlier entry that reaches beyond this one.
    outer: u32,
}

impl Entry {
    pub fn new(start: u64, size: u64, name: Name) -> Self {
        Self { start, size, name, outer: NO_OUTER }
    }

    /// An empty symbol still names its own place.
    #[inline]
    pub fn end(&self) -> u64 {
        self.start.saturating_add(self.size.max(1))
    }
}

/// Where the last symbol ends if it has no size: perf gives it a page, and the rest of its own.
pub(crate) fn open_end(start: u64) -> u64 {
    const PAGE: u64 = 4096;
    start.saturating_add(PAGE).checked_next_multiple_of(PAGE).unwrap_or(u64::MAX)
}

/// `None` for a name that is not mangled.
type Demangled = OnceLock<Option<Box<[u8]>>>;

/// All that names the places of one binary.
pub(crate) enum Symbols {
    Table(Table),
    /// To make a table of so many would take a tenth of a short run.
    Kallsyms(Part),
}

impl From<Table> for Symbols {
    fn from(table: Table) -> Self {
        Self::Table(table)
    }
}

impl Symbols {
    #[inline]
    pub fn find(&self, place: u64) -> Option<Resolved<'_>> {
        match self {
            Self::Table(table) => table.find(place),
            Self::Kallsyms(part) => part.find(place),
        }
    }
}

pub(crate) struct Table {
    text: Arc<Vec<u8>>,
    entries: Vec<Entry>,
    /// One for each entry, or none if names stay as they are.
    demangled: Box<[Demangled]>,
    /// The last answer for each hash of a place. Any value is safe, as it is checked.
    recent: Box<[AtomicU32]>,
}

impl Table {
    /// Where entries overlap, the one that starts later wins, and then the one that comes later.
    pub fn new(text: Arc<Vec<u8>>, mut entries: Vec<Entry>, demangles: bool) -> Self {
        if !entries.is_sorted_by_key(|entry| entry.start) {
            entries.sort_by_key(|entry| entry.start);
        }
        let mut open: Vec<(u32, u64)> = Vec::new();
        for (index, entry) in (0..NO_OUTER).zip(&mut entries) {
            while open.pop_if(|(_, end)| *end <= entry.end()).is_some() {}
            entry.outer = open.last().map_or(NO_OUTER, |(outer, _)| *outer);
            open.push((index, entry.end()));
        }
        let slots = (entries.len() * 8).next_power_of_two().min(MOST_RECENT_SLOTS);
        Self {
            text,
            demangled: entries.iter().filter(|_| demangles).map(|_| OnceLock::new()).collect(),
            entries,
            recent: (0..slots).map(|_| AtomicU32::new(0)).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn find(&self, place: u64) -> Option<Resolved<'_>> {
        let mut index = self.last_at_or_below(place)?;
        let mut entry = self.entries.get(index)?;
        while place >= entry.end() {
            index = entry.outer as usize;
            entry = self.entries.get(index)?;
        }
        let raw = entry.name.within(&self.text);
        let demangled = self.demangled.get(index);
        let name = demangled.and_then(|it| it.get_or_init(|| demangle(raw)).as_deref());
        Some(Resolved { name: name.unwrap_or(raw), offset: place - entry.start, size: entry.size })
    }

    #[inline]
    fn last_at_or_below(&self, place: u64) -> Option<usize> {
        let hash = ((place >> 4).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as usize;
        let slot = self.recent.get(hash & (self.recent.len() - 1))?;
        let guess = slot.load(Relaxed) as usize;
        if self.entries.get(guess)?.start <= place
            && self.entries.get(guess + 1).is_none_or(|next| place < next.start)
        {
            return Some(guess);
        }
        let index = self.entries.partition_point(|entry| entry.start <= place).checked_sub(1)?;
        slot.store(u32::try_from(index).unwrap_or(0), Relaxed);
        Some(index)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(300))]

        #[test]
        fn agrees_with_a_linear_search(spans in prop::collection::vec((0..60u64, 0..30u64), 0..20)) {
            let mut text = Vec::new();
            let entries: Vec<_> = (0u8..)
                .zip(&spans)
                .map(|(n, (start, size))| Entry::new(*start, *size, Name::append(&mut text, &[n])))
                .collect();
            let table = Table::new(Arc::new(text), entries.clone(), false);
            for place in (0..100).chain((0..100).rev()) {
                let covering = (0u8..).zip(&entries).filter(|(_, it)| (it.start..it.end()).contains(&place));
                let expected = covering.max_by_key(|(_, it)| it.start).map(|(n, it)| (n, place - it.start));
                prop_assert_eq!(table.find(place).map(|it| (it.name[0], it.offset)), expected);
            }
        }
    }
}
