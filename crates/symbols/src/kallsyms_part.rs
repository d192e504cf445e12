//! The symbols of one module or of the kernel proper, as perf sees them, straight from kallsyms.

use std::sync::Arc;

use crate::kernel::is_marker;
use crate::table::open_end;
use crate::{Kallsyms, Resolved, Symbol};

pub(crate) struct Part {
    pub kallsyms: Arc<Kallsyms>,
    pub module: Option<Vec<u8>>,
    /// From the table's addresses to the recording's.
    pub shift: u64,
}

fn counts(symbol: &Symbol<'_>) -> bool {
    matches!(symbol.kind().to_ascii_uppercase(), b'T' | b'W' | b'D' | b'B')
        && !is_marker(symbol.name())
}

impl Part {
    fn has(&self, symbol: Symbol<'_>) -> bool {
        symbol.module() == self.module.as_deref()
    }

    /// Of aliases the last wins.
    pub fn find(&self, place: u64) -> Option<Resolved<'_>> {
        let (all, address) = (&*self.kallsyms, place.wrapping_sub(self.shift));
        let after = all.at_or_below(address)?.aliases().end;
        let symbol = (0..after).rev().map_while(|at| all.get(at)).find(counts)?;
        let start = symbol.address();
        let end = match (after..).map_while(|at| all.get(at)).find(counts) {
            Some(next) if self.has(next) => next.address(),
            Some(next) => next.address().min(open_end(start)),
            None => open_end(start),
        };
        let found = Resolved { name: symbol.name(), offset: address - start, size: end - start };
        (self.has(symbol) && address < end).then_some(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_reaches_to_the_next_that_counts_in_its_own_part() {
        let text = "00001000 T first\n00001000 t alias\n00001010 r constant\n00001040 T last\n\
            00009000 t inner\t[m]\n";
        let kallsyms = Arc::new(Kallsyms::parse(text.into()));
        let find = |module: Option<&str>, place| {
            let part = Part {
                kallsyms: kallsyms.clone(),
                module: module.map(Vec::from),
                shift: 0x10_0000,
            };
            part.find(place)
                .map(|it| format!("{}+{}/{}", it.name.escape_ascii(), it.offset, it.size))
        };
        assert_eq!(find(None, 0x10_1020).unwrap(), "alias+32/64");
        assert_eq!(find(None, 0x10_2fff).unwrap(), "last+8127/8128");
        assert_eq!([0x10_0fff, 0x10_3000, 0x10_9000].map(|at| find(None, at)), [None, None, None]);
        assert_eq!(find(Some("m"), 0x10_9001).unwrap(), "inner+1/4096");
        assert_eq!(find(Some("m"), 0x10_1000), None);
    }
}
