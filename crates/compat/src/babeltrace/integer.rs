//! Integers in the bases other than ten, and their labels.

use tracemill_model::{IntStyle, Room, Text};

use super::style::Style;

const ONES: u64 = u64::MAX / 0xff;

/// What is shown of a value of `bits` bits: its sign fills the first digit, and no more.
pub(super) fn shown_bits(bits: u8, bits_per_digit: u32) -> u64 {
    let shown = u32::from(bits).next_multiple_of(bits_per_digit).clamp(1, 64);
    u64::MAX >> (64 - shown)
}

#[inline(always)]
pub(super) fn write_upper_hex(value: u64, room: &mut Room<'_>) {
    let digits = (value | 1).ilog2() as usize / 4 + 1;
    let top = value << (64 - 4 * digits);
    let text = u128::from(eight_digits(top >> 32)) << 64 | u128::from(eight_digits(top));
    room.put_prefix(&text.to_be_bytes(), digits);
}

/// Gives each digit of the low half a byte of its own.
#[inline(always)]
fn eight_digits(value: u64) -> u64 {
    let halves = value & 0xffff | (value & 0xffff_0000) << 16;
    let pairs = (halves | halves << 8) & 0x00ff_00ff_00ff_00ff;
    let digits = (pairs | pairs << 4) & (15 * ONES);
    let letters = (digits + 6 * ONES) >> 4 & ONES;
    digits + u64::from(b'0') * ONES + letters * u64::from(b'A' - b'9' - 1)
}

pub(super) fn write_octal(value: u64, room: &mut Room<'_>) {
    for digit in (0..=(value | 1).ilog2() / 3).rev() {
        room.push(b'0' + (value >> (3 * digit) & 7) as u8);
    }
}

pub(super) fn write_binary(value: u64, bits: u8, room: &mut Room<'_>) {
    for bit in (0..bits.min(64)).rev() {
        room.push(b'0' + (value >> bit & 1) as u8);
    }
}

/// Writes an integer of any size, given with its highest byte first.
pub(super) fn write_wide_hex(bytes: &[u8], out: &mut Text) {
    let start = out.len();
    let mut rest = bytes.iter().skip_while(|byte| **byte == 0);
    out.hex(rest.next().map_or(0, |byte| u64::from(*byte)));
    rest.for_each(|byte| out.hex_padded((*byte).into(), 2));
    out.make_uppercase(start);
}

/// An enumeration's labels have braces if there are several; a bit map's always.
pub(super) fn write_labels(int: &IntStyle, value: i128, style: &Style, out: &mut Text) {
    let [open, close] = match (int.labels_of(value).take(2).count(), int.is_bit_map) {
        (0, true) => return,
        (0, false) => return style.painted(style.palette.unknown, "<unknown>", out),
        (_, true) => [" { ", " }"],
        (1, false) => ["", ""],
        (_, false) => ["{ ", " }"],
    };
    for (count, index) in int.labels_of(value).enumerate() {
        out.extend(if count == 0 { open } else { ", " }.as_bytes());
        style.quoted(&int.labels[index].text, out);
    }
    out.extend(close.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_library() {
        let patterns = [0, u64::MAX, 0xfedc_ba98_7654_3210, 0x89ab_cdef_0123_4567];
        for value in (0..64).flat_map(|shift| patterns.map(|pattern| pattern >> shift)) {
            let mut text = Text::default();
            write_upper_hex(value, &mut text.room());
            write_octal(value, &mut text.room());
            write_binary(value, 64, &mut text.room());
            write_wide_hex(&value.to_be_bytes(), &mut text);
            let expected = format!("{value:X}{value:o}{value:064b}{value:X}");
            assert_eq!(text.as_bytes(), expected.as_bytes());
        }
    }

    #[test]
    fn a_sign_reaches_to_the_end_of_a_digit() {
        assert_eq!([5, 8, 61, 64].map(|bits| shown_bits(bits, 4)), [0xff, 0xff, !0, !0]);
        assert_eq!([8, 63, 64].map(|bits| shown_bits(bits, 3)), [0o777, !0 >> 1, !0]);
    }
}
