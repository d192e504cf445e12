//! The tables of `__print_symbolic` and `__print_flags`.

use tracemill_model::{Piece, Text};

use crate::{Cause, Spelling};

/// Values below this are found by indexing.
const DIRECT: usize = 256;

#[derive(Clone, Debug)]
pub(crate) struct Names {
    values: Vec<u64>,
    names: Vec<Piece>,
    kind: Kind,
    /// Why some entries are missing from the table.
    pub unresolved: Vec<Cause>,
}

#[derive(Clone, Debug)]
enum Kind {
    /// The values are sorted, and `direct` has the index for each small one.
    Symbols { direct: Box<[u16]> },
    Flags {
        separator: Piece,
        /// See [`Spelling::assumes_first_flag`].
        likely_first: Option<Piece>,
    },
}

impl Names {
    pub fn symbols(mut entries: Vec<(u64, Vec<u8>)>, unresolved: Vec<Cause>) -> Self {
        // Of several names for a value the first counts, and an empty one counts as none.
        entries.sort_by_key(|(value, _)| *value);
        entries.dedup_by_key(|(value, _)| *value);
        entries.retain(|(_, name)| !name.is_empty());
        let index = |value| entries.binary_search_by_key(&value, |(value, _)| *value).ok();
        let direct = (0..DIRECT as u64)
            .map(|value| index(value).and_then(|index| index.try_into().ok()).unwrap_or(u16::MAX))
            .collect();
        Self::new(entries, Kind::Symbols { direct }, unresolved)
    }

    pub fn flags(
        entries: Vec<(u64, Vec<u8>)>,
        separator: &[u8],
        likely_first: Option<&[u8]>,
        unresolved: Vec<Cause>,
    ) -> Self {
        let likely_first = likely_first.filter(|_| entries.is_empty()).map(Piece::new);
        Self::new(
            entries,
            Kind::Flags { separator: Piece::new(separator), likely_first },
            unresolved,
        )
    }

    fn new(entries: Vec<(u64, Vec<u8>)>, kind: Kind, unresolved: Vec<Cause>) -> Self {
        let (values, names) =
            entries.into_iter().map(|(value, name)| (value, Piece::new(name))).unzip();
        Self { values, names, kind, unresolved }
    }

    #[inline]
    pub fn write(&self, value: u64, spelling: &dyn Spelling, out: &mut Text) {
        let unnamed = match &self.kind {
            Kind::Symbols { direct } => {
                let index = match usize::try_from(value).ok().and_then(|value| direct.get(value)) {
                    Some(index) => Some(usize::from(*index)).filter(|_| *index != u16::MAX),
                    None => self.values.binary_search(&value).ok(),
                };
                match index.and_then(|index| self.names.get(index)) {
                    Some(name) => return out.put(name),
                    None => value,
                }
            }
            Kind::Flags { separator, likely_first: Some(first) }
                if value & 1 == 1 && spelling.assumes_first_flag() =>
            {
                out.put(first);
                if value == 1 {
                    return;
                }
                out.put(separator);
                value - 1
            }
            Kind::Flags { separator, .. } => match self.write_flags(value, separator, out) {
                0 => return,
                rest => rest,
            },
        };
        if self.unresolved.is_empty() {
            out.prefixed_hex(unnamed)
        } else {
            spelling.unnamed(unnamed, out)
        }
    }

    /// Returns the bits that have no name, after writing the separator that goes before them.
    #[inline]
    fn write_flags(&self, mut bits: u64, separator: &Piece, out: &mut Text) -> u64 {
        if bits == 0 {
            return 0;
        }
        for (mask, name) in self.values.iter().zip(&self.names) {
            if bits & mask == *mask {
                out.put(name);
                bits &= !mask;
                if bits == 0 {
                    break;
                }
                out.put(separator);
            }
        }
        bits
    }
}
