//! Names for values and for bits.

use tracemill_model::Text;

/// The `width` bits of `value` from bit `low` up.
pub(super) fn bits(value: u64, low: u32, width: u32) -> u64 {
    (value >> low) & !(u64::MAX << width)
}

pub(super) fn has(value: u64, bit: u32) -> bool {
    bits(value, bit, 1) != 0
}

/// Looks in names that are numbered from 0, where an empty one is a gap.
pub(super) fn nth(names: &[&'static str], value: u64) -> Option<&'static str> {
    names.get(usize::try_from(value).ok()?).copied().filter(|name| !name.is_empty())
}

pub(super) fn find<T: Copy>(table: &[(u64, T)], value: u64) -> Option<T> {
    table.iter().find(|(key, _)| *key == value).map(|(_, found)| *found)
}

/// Always `Some`, so that a helper can end with it.
pub(super) fn put(text: &str, out: &mut Text) -> Option<()> {
    out.extend(text.as_bytes());
    Some(())
}

/// Writes the name of each bit that is set, and a space after it.
pub(super) fn write_set(names: &[(u32, &str)], value: u64, out: &mut Text) {
    for (_, name) in names.iter().filter(|(bit, _)| has(value, *bit)) {
        write!(out, "{name} ");
    }
}

/// Writes a letter for each bit: a capital if it is set.
pub(super) fn write_letters(letters: &[(u32, u8)], separator: &[u8], value: u64, out: &mut Text) {
    for (index, (bit, letter)) in letters.iter().enumerate() {
        out.extend(if index == 0 { b"" } else { separator });
        out.push(if has(value, *bit) { *letter } else { letter.to_ascii_lowercase() });
    }
}
