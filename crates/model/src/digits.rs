//! Numbers to text, by tables of three decimal and two hexadecimal digits.
//!
//! Most of a trace's text is numbers. No conversion here has a loop over digits.

use crate::{Room, Text};

const THOUSAND: u64 = 1000;
const MILLION: u64 = 1_000_000;
const BILLION: u64 = 1_000_000_000;

/// Each number below 1000 with zeros in front, and without them. The last byte is the length.
static PADDED: [[u8; 4]; 1024] = decimal_table(true);
static BARE: [[u8; 4]; 1024] = decimal_table(false);
static HEX_PAIRS: [[u8; 2]; 256] = {
    let (mut table, mut byte) = ([[0; 2]; 256], 0);
    while byte < 256 {
        table[byte] = [DIGITS[byte / 16], DIGITS[byte % 16]];
        byte += 1;
    }
    table
};
const DIGITS: &[u8; 16] = b"0123456789abcdef";

const fn decimal_table(is_padded: bool) -> [[u8; 4]; 1024] {
    let (mut table, mut value) = ([[0; 4]; 1024], 0);
    while value < 1000 {
        let (hundreds, tens, ones) =
            (DIGITS[value / 100], DIGITS[value / 10 % 10], DIGITS[value % 10]);
        table[value] = match value {
            0..10 if !is_padded => [ones, 0, 0, 1],
            10..100 if !is_padded => [tens, ones, 0, 2],
            _ => [hundreds, tens, ones, 3],
        };
        value += 1;
    }
    table
}

/// The table is longer than needed, so that a mask can stand for a check of the index.
#[inline(always)]
fn look_up(table: &[[u8; 4]; 1024], value: u64) -> &[u8; 4] {
    &table[usize::try_from(value & 1023).unwrap_or_default()]
}

/// The two divisions do not wait for each other.
#[inline(always)]
fn three_groups(value: u64) -> [u64; 3] {
    let (millions, thousands) = (value / MILLION, value / THOUSAND);
    [millions, thousands - millions * THOUSAND, value - thousands * THOUSAND]
}

#[inline(always)]
fn decimal_len(value: u64) -> usize {
    value.checked_ilog10().unwrap_or(0) as usize + 1
}

impl Room<'_> {
    /// Writes numbers below 1000, each with three digits.
    #[inline(always)]
    fn groups<const N: usize>(&mut self, groups: [u64; N]) {
        let digits = self.ahead::<16>();
        for (index, group) in groups.into_iter().enumerate() {
            digits[3 * index..][..4].copy_from_slice(look_up(&PADDED, group));
        }
        self.advance(3 * N);
    }

    /// Writes `value < 10^3` with zeros in front.
    #[inline(always)]
    pub fn three_digits(&mut self, value: u64) {
        self.groups([value]);
    }

    /// Writes `value < 10^6` with zeros in front.
    #[inline(always)]
    pub fn six_digits(&mut self, value: u64) {
        self.groups([value / THOUSAND, value % THOUSAND]);
    }

    /// Writes `value < 10^9` with zeros in front.
    #[inline(always)]
    pub fn nine_digits(&mut self, value: u64) {
        self.groups(three_groups(value));
    }

    #[inline(always)]
    fn first_digits(&mut self, value: u64) {
        let digits = look_up(&BARE, value);
        self.put_prefix(digits, digits[3].into());
    }

    #[inline(always)]
    pub fn decimal(&mut self, value: u64) {
        if value < THOUSAND {
            self.first_digits(value);
        } else if value < MILLION {
            self.first_digits(value / THOUSAND);
            self.three_digits(value % THOUSAND);
        } else {
            self.out_of_line(value, |room, value| room.long_decimal(value));
        }
    }

    #[inline(always)]
    fn long_decimal(&mut self, value: u64) {
        let (top, billions) = (value / (BILLION * BILLION), value / BILLION);
        let lowest = value - billions * BILLION;
        if top > 0 {
            self.first_digits(top);
            self.nine_digits(billions - top * BILLION);
        } else {
            match three_groups(if billions > 0 { billions } else { lowest }) {
                [0, 0, first] => self.first_digits(first),
                [0, first, second] => {
                    self.first_digits(first);
                    self.groups([second]);
                }
                [first, rest @ ..] => {
                    self.first_digits(first);
                    self.groups(rest);
                }
            }
        }
        if billions > 0 {
            self.nine_digits(lowest);
        }
    }

    #[inline(always)]
    pub fn signed(&mut self, value: i64) {
        self.put_prefix(b"-", usize::from(value < 0));
        self.decimal(value.unsigned_abs());
    }

    /// Writes a number at the right end of `width <= 32` bytes.
    #[inline(always)]
    pub fn decimal_right(&mut self, value: u64, width: usize) {
        if value < THOUSAND {
            self.spaces(width.saturating_sub(look_up(&BARE, value)[3].into()));
        } else {
            self.spaces(width.saturating_sub(decimal_len(value)));
        }
        self.decimal(value);
    }

    /// Writes at least `1 <= least <= 16` lower-case digits, with zeros in front.
    #[inline(always)]
    pub fn hex(&mut self, value: u64, least: usize) {
        let digits = ((value | 1).ilog2() as usize / 4 + 1).max(least);
        let bytes = (value << (64 - 4 * digits)).to_be_bytes();
        let pairs = self.ahead::<16>().as_chunks_mut::<2>().0;
        let mut convert = |indexes: std::ops::Range<usize>| {
            indexes.for_each(|index| pairs[index] = HEX_PAIRS[usize::from(bytes[index])]);
        };
        convert(0..2);
        if digits > 4 {
            convert(2..8);
        }
        self.advance(digits);
    }

    /// Writes `0x` and the digits.
    #[inline(always)]
    pub fn prefixed_hex(&mut self, value: u64) {
        self.put(b"0x");
        self.hex(value, 1);
    }
}

/// Remembers what stands before the last nine digits of recent numbers. Times and addresses are
/// long, but few differ there.
#[derive(Default)]
pub struct Billions([(u64, [u8; 16]); 32]);

impl Billions {
    #[inline(always)]
    pub fn decimal(&mut self, value: u64, room: &mut Room<'_>) {
        if value < BILLION {
            return room.decimal(value);
        }
        let billions = value / BILLION;
        let slot = &mut self.0[(billions % 32) as usize];
        if slot.0 != billions {
            *slot = Self::convert(billions);
        }
        room.put_prefix(&slot.1, slot.1[15].into());
        room.nine_digits(value - billions * BILLION);
    }

    /// The last byte of the text is its length.
    #[inline(never)]
    fn convert(billions: u64) -> (u64, [u8; 16]) {
        let (mut text, mut rest, len) = ([0; 16], billions, decimal_len(billions));
        for digit in text[..len].iter_mut().rev() {
            (*digit, rest) = (DIGITS[(rest % 10) as usize], rest / 10);
        }
        text[15] = len.to_le_bytes()[0];
        (billions, text)
    }
}

impl Text {
    #[inline(always)]
    pub fn decimal(&mut self, value: u64) {
        self.room().decimal(value);
    }

    #[inline(always)]
    pub fn signed(&mut self, value: i64) {
        self.room().signed(value);
    }

    /// Writes at least `least` digits, with zeros in front.
    #[inline]
    pub fn decimal_padded(&mut self, value: u64, least: usize) {
        self.repeat(b'0', least.saturating_sub(decimal_len(value)));
        self.decimal(value);
    }

    #[inline(always)]
    pub fn hex(&mut self, value: u64) {
        self.room().hex(value, 1);
    }

    /// Writes at least `least` lower-case digits, with zeros in front.
    #[inline(always)]
    pub fn hex_padded(&mut self, value: u64, least: usize) {
        if least > 16 {
            self.repeat(b'0', least - 16);
        }
        self.room().hex(value, least.clamp(1, 16));
    }

    #[inline(always)]
    pub fn prefixed_hex(&mut self, value: u64) {
        self.room().prefixed_hex(value);
    }

    /// Writes two digits for each byte, with `separator` between bytes.
    pub fn hex_bytes(&mut self, bytes: &[u8], separator: &[u8]) {
        for (index, byte) in bytes.iter().enumerate() {
            if index > 0 {
                self.extend(separator);
            }
            self.extend(&HEX_PAIRS[usize::from(*byte)]);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn check(value: u64, least: usize) {
        let mut text = Text::default();
        text.decimal(value);
        text.signed(value.cast_signed());
        text.decimal_padded(value, least);
        text.room().decimal_right(value, least);
        text.hex_padded(value, least);
        let (mut billions, near) = (Billions::default(), value ^ 1 << least << least);
        for value in [value, near, value] {
            billions.decimal(value, &mut text.room());
        }
        let signed = value.cast_signed();
        let expected = format!("{value}{signed}{value:0least$}{value:least$}{value:0least$x}");
        let expected = format!("{expected}{value}{near}{value}");
        assert_eq!(str::from_utf8(text.as_bytes()), Ok(expected.as_str()));
    }

    #[test]
    fn agrees_with_the_standard_library_at_every_boundary() {
        let powers = (0..20).map(|n| 10u64.pow(n)).chain((0..64).map(|n| 1 << n));
        for value in powers.flat_map(|power| [power - 1, power]).chain([u64::MAX]) {
            (0..30).for_each(|least| check(value, least));
        }
        (0..10_000).for_each(|lane| check(lane * 10_001, 0));
    }

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(5000))]

        #[test]
        fn agrees_with_the_standard_library(value: u64, shift in 0..64, least in 0..30usize) {
            check(value >> shift, least);
        }
    }
}
