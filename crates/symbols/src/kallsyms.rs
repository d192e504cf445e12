//! The kernel's symbol table, from the text of `/proc/kallsyms`.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A trace asks for the same few thousand addresses again and again.
const RECENT_SLOTS: usize = 1 << 14;

/// The table does not say where the last symbol of a module ends. No function is longer than this.
const LONGEST_OPEN_SYMBOL: u64 = 1 << 16;
const SHORT_FUNCTION: u64 = 512;
const PAGE: u64 = 4096;

#[derive(Default)]
pub struct Kallsyms {
    text: Arc<Vec<u8>>,
    /// By address; symbols at one address stay in the file's order.
    entries: Arc<Vec<Entry>>,
    /// The index of the last answer for each hash of an address. Any value is safe, as it is checked.
    recent: Box<[AtomicU32]>,
}

#[derive(Clone, Copy)]
struct Entry {
    address: u64,
    name_start: u32,
    name_len: u16,
    /// Of `\t[module]` after the name.
    module_len: u8,
    /// The letter that `nm` would print.
    kind: u8,
}

impl Entry {
    fn is_code(self) -> bool {
        matches!(self.kind, b't' | b'T' | b'w' | b'W')
    }
}

/// One line of the table.
#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    table: &'a Kallsyms,
    entry: Entry,
    index: usize,
}

impl Kallsyms {
    /// Lines that are not symbols are skipped, and so are symbols that name no place in memory:
    /// absolute ones, Arm's `$x` markers, and those whose address `kptr_restrict` has hidden.
    pub fn parse(text: Vec<u8>) -> Self {
        let mut entries = Vec::with_capacity(text.len() / 36);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &text).chain([text.len()]) {
            entries.extend(parse_line(&text[start..end], start));
            start = end + 1;
        }
        // The kernel's own symbols are in order already; only the modules after them are not.
        let sorted =
            1 + entries.windows(2).take_while(|two| two[0].address <= two[1].address).count();
        let lowest_later = entries.iter().skip(sorted).map(|entry| entry.address).min();
        if let Some(lowest) = lowest_later {
            let settled = entries[..sorted].partition_point(|entry| entry.address <= lowest);
            entries[settled..].sort_by_key(|entry| entry.address);
        }
        Self::new(Arc::new(text), Arc::new(entries))
    }

    fn new(text: Arc<Vec<u8>>, entries: Arc<Vec<Entry>>) -> Self {
        Self { text, entries, recent: (0..RECENT_SLOTS).map(|_| AtomicU32::new(0)).collect() }
    }

    /// A copy that shares the text, with the kernel moved by `shift`. Modules move by other
    /// amounts, so they are left out unless that is zero.
    pub(crate) fn shifted(&self, shift: u64) -> Self {
        let mut entries = self.entries.clone();
        if shift != 0 {
            let entries = Arc::make_mut(&mut entries);
            entries.retain(|entry| entry.module_len == 0);
            entries.iter_mut().for_each(|it| it.address = it.address.wrapping_add(shift));
            entries.sort_by_key(|entry| entry.address);
        }
        Self::new(self.text.clone(), entries)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The symbol at a position in the order of addresses.
    #[inline]
    pub fn get(&self, index: usize) -> Option<Symbol<'_>> {
        Some(Symbol { table: self, entry: *self.entries.get(index)?, index })
    }

    pub fn iter(&self) -> impl Iterator<Item = Symbol<'_>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    /// The nearest symbol at or below `address`, however far; of several, the first in the file.
    #[inline]
    pub fn at_or_below(&self, address: u64) -> Option<Symbol<'_>> {
        let hash = address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_SLOTS.ilog2());
        let slot = self.recent.get(usize::try_from(hash).ok()?)?;
        let mut after = slot.load(Relaxed) as usize;
        let is_right = match self.entries.get(after.wrapping_sub(1)..after + 1) {
            Some([below, above]) => (below.address..above.address).contains(&address),
            _ => false,
        };
        if !is_right {
            after = self.entries.partition_point(|entry| entry.address <= address);
            slot.store(u32::try_from(after).unwrap_or(0), Relaxed);
        }
        let last = self.get(after.checked_sub(1)?)?;
        match self.entries.get(after.wrapping_sub(2)) {
            Some(alias) if alias.address == last.address() => self.get(last.aliases().start),
            _ => Some(last),
        }
    }

    /// The symbol that `address` lies in, as the kernel would find it.
    #[inline]
    pub fn containing(&self, address: u64) -> Option<Symbol<'_>> {
        let symbol = self.at_or_below(address)?;
        let offset = address - symbol.address();
        // Past the kernel's own last symbol lies the heap. A module's code ends with a page, and
        // the next one may have held another module, or code that was freed after its start.
        let is_near = offset < SHORT_FUNCTION || address / PAGE == symbol.address() / PAGE;
        let inside =
            offset == 0 || is_near && symbol.entry.module_len > 0 || symbol.size().is_some();
        inside.then_some(symbol)
    }

    /// The addresses from the first symbol of this name to the next symbol.
    pub fn range_of(&self, name: &str) -> Option<Range<u64>> {
        let symbol = self.iter().find(|symbol| symbol.name() == name.as_bytes())?;
        let size =
            symbol.size().or_else(|| Some(symbol.distance_to_next()?.min(LONGEST_OPEN_SYMBOL)));
        Some(symbol.address()..symbol.address().saturating_add(size.unwrap_or(LONGEST_OPEN_SYMBOL)))
    }
}

impl<'a> Symbol<'a> {
    #[inline]
    pub fn address(self) -> u64 {
        self.entry.address
    }

    #[inline]
    pub fn name(self) -> &'a [u8] {
        let (text, len) = self.name_and_beyond();
        &text[..len]
    }

    pub(crate) fn kind(self) -> u8 {
        self.entry.kind
    }

    pub(crate) fn is_code(self) -> bool {
        self.entry.is_code()
    }

    /// The text from the name on, and the name's length: enough to copy it in one stride.
    #[inline]
    pub fn name_and_beyond(self) -> (&'a [u8], usize) {
        (&self.table.text[self.entry.name_start as usize..], self.entry.name_len.into())
    }

    #[inline]
    pub fn module(self) -> Option<&'a [u8]> {
        let (text, name_len) = self.name_and_beyond();
        let len = usize::from(self.entry.module_len).checked_sub(1)?;
        text.get(name_len + 2..name_len + len)
    }

    /// The positions of all symbols at this address.
    #[inline]
    pub fn aliases(self) -> Range<usize> {
        let (before, rest) = self.table.entries.split_at(self.index);
        let same = |entry: &&Entry| entry.address == self.address();
        let bounded = |count: usize| (count < 8).then_some(count);
        let earlier = bounded(before.iter().rev().take(8).take_while(same).count());
        let later = bounded(rest.iter().take(8).take_while(same).count());
        match (earlier, later) {
            (Some(earlier), Some(later)) => self.index - earlier..self.index + later,
            _ => {
                before.partition_point(|entry| entry.address < self.address())
                    ..self.index + rest.partition_point(|entry| entry.address == self.address())
            }
        }
    }

    #[inline]
    fn next(self) -> Option<Self> {
        self.table.get(self.aliases().end)
    }

    #[inline]
    pub fn distance_to_next(self) -> Option<u64> {
        Some(self.next()?.address() - self.address())
    }

    /// The distance to the next symbol, if that one is in the same piece of memory.
    #[inline]
    pub fn size(self) -> Option<u64> {
        // No object in a kernel is this large; per-CPU offsets lie that far below its code.
        const LARGEST: u64 = 1 << 28;
        let next = self.next()?;
        let size = next.address() - self.address();
        let adjacent = match self.module() {
            None => next.entry.module_len == 0 && size < LARGEST,
            module => {
                next.module() == module
                    && next.is_code() == self.is_code()
                    && size < LONGEST_OPEN_SYMBOL
            }
        };
        adjacent.then_some(size)
    }
}

/// Parses `ADDRESS KIND NAME[\t[MODULE]]`, which starts at `start` in the file.
#[inline]
fn parse_line(line: &[u8], start: usize) -> Option<Entry> {
    let line = line.trim_ascii_end();
    let (address, digits) = parse_address(line)?;
    let [b' ', kind, b' ', rest @ ..] = line.get(digits..)? else { return None };
    if address == 0 || matches!(kind, b'a' | b'A') || matches!(rest, [] | [b'$', ..]) {
        return None;
    }
    let name_len = match rest.last() {
        Some(b']') => rest.iter().rposition(u8::is_ascii_whitespace).unwrap_or(rest.len()),
        _ => rest.len(),
    };
    Some(Entry {
        address,
        name_start: u32::try_from(start + digits + 3).ok()?,
        name_len: u16::try_from(name_len).ok()?,
        module_len: u8::try_from(rest.len() - name_len).ok()?,
        kind: *kind,
    })
}

/// Returns the address and its number of digits.
#[inline]
fn parse_address(line: &[u8]) -> Option<(u64, usize)> {
    let digits = if line.get(16) == Some(&b' ') && line[8] != b' ' { 16 } else { 8 };
    // Eight digits at a time: this loop is most of the time that a short trace takes to print.
    let mut address = 0;
    for text in line.get(..digits)?.as_chunks::<8>().0 {
        if !text.iter().fold(true, |all, byte| all & byte.is_ascii_hexdigit()) {
            return None;
        }
        let word = u64::from_be_bytes(*text);
        let nibbles = (word & 0x0f0f_0f0f_0f0f_0f0f) + (word >> 6 & 0x0101_0101_0101_0101) * 9;
        let bytes = (nibbles | nibbles >> 4) & 0x00ff_00ff_00ff_00ff;
        let halves = (bytes | bytes >> 8) & 0x0000_ffff_0000_ffff;
        address = address << 32 | (halves | halves >> 16) & 0xffff_ffff;
    }
    Some((address, digits))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TABLE: &str = "0000000000001000 A per_cpu_thing\n\
        ffffffff81000000 T _stext\r\n\
        ffffffff81000000 T startup\n\
        \n\
        ffffffff81000040 t schedule\n\
        ffffffff81000100 B _end\n\
        ffffffffc0000080 t vcpu_run\t[kvm]\n\
        ffffffffc0000000 t vcpu_load\t[kvm]\n\
        ffffffffc0100000 t other\t[dummy]";

    fn describe(table: &Kallsyms, address: u64) -> Option<String> {
        let symbol = table.containing(address)?;
        let module = symbol.module().unwrap_or_default().escape_ascii();
        Some(format!("{} {:?} {module}", symbol.name().escape_ascii(), symbol.size()))
    }

    #[test]
    fn finds_what_the_kernel_would() {
        let table = Kallsyms::parse(TABLE.into());
        for _ in ["searched", "remembered"] {
            let find = |address| describe(&table, address);
            assert_eq!(find(0xffff_ffff_8100_0010).unwrap(), "_stext Some(64) ");
            assert_eq!(find(0xffff_ffff_8100_0040).unwrap(), "schedule Some(192) ");
            assert_eq!(find(0xffff_ffff_c000_0001).unwrap(), "vcpu_load Some(128) kvm");
            assert_eq!(find(0xffff_ffff_c000_0090).unwrap(), "vcpu_run None kvm");
            assert_eq!(find(0xffff_ffff_9000_0000), None);
            assert_eq!(find(0xffff_ffff_c000_2010), None);
            assert_eq!(find(0x1000), None);
        }
        assert_eq!(table.range_of("schedule"), Some(0xffff_ffff_8100_0040..0xffff_ffff_8100_0100));
    }

    #[test]
    fn reads_32_bit_tables_and_ignores_hidden_addresses() {
        let table =
            Kallsyms::parse("c0008000 T stext\t[m]\nC00080aF t b\n00000000 T hidden\n".into());
        let addresses: Vec<_> = table.iter().map(Symbol::address).collect();
        assert_eq!(addresses, [0xc000_8000, 0xc000_80af]);
    }

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(500))]

        #[test]
        fn agrees_with_a_linear_search(
            addresses in prop::collection::vec(1..12u64, 0..40),
            queries in prop::collection::vec(0..14u64, 30),
        ) {
            let lines = addresses.iter().enumerate().map(|(n, address)| format!("{address:016x} t {n}\n"));
            let table = Kallsyms::parse(lines.collect::<String>().into());
            for query in queries {
                let nearest = addresses.iter().filter(|address| **address <= query).max();
                let expected = addresses.iter().position(|address| Some(address) == nearest);
                let found = table.at_or_below(query).map(|symbol| symbol.name().to_vec());
                prop_assert_eq!(found, expected.map(|n| n.to_string().into_bytes()));
            }
        }

        #[test]
        fn takes_any_text(text in "([0-9a-f]{0,16} ?[tA]? ?[a-c\\[\\]\t ]{0,8}\n){0,8}") {
            let table = Kallsyms::parse(text.into());
            for symbol in table.iter() {
                prop_assert!(describe(&table, symbol.address()).is_some());
            }
        }
    }
}
