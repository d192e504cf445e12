//! Numbers to text, eight digits at a time in one machine word.
//!
//! Most of a trace's text is numbers. Each conversion here has no loop over digits, and stores its
//! result with one copy of fixed size.

use crate::Text;

const ASCII_ZEROS: u64 = 0x3030_3030_3030_3030;
const EIGHT_DIGITS: u64 = 100_000_000;

/// The decimal digits of `value < 10^8`, one in each byte, the first digit in the lowest.
#[inline(always)]
fn decimal_digits(value: u64) -> u64 {
    let halves = (value / 10_000) | (value % 10_000) << 32;
    // Multiplying and shifting divides every lane at once: by 100, then by 10.
    let hundreds = ((halves * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = hundreds | (halves - hundreds * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (pairs - tens * 10) << 8
}

/// The hexadecimal text of `value < 2^32`, the first digit in the highest byte.
#[inline(always)]
fn hex_text(value: u64) -> u64 {
    let spread = (value | value << 16) & 0x0000_ffff_0000_ffff;
    let spread = (spread | spread << 8) & 0x00ff_00ff_00ff_00ff;
    let nibbles = (spread | spread << 4) & 0x0f0f_0f0f_0f0f_0f0f;
    let letters = (nibbles + 0x0606_0606_0606_0606) >> 4 & 0x0101_0101_0101_0101;
    nibbles + ASCII_ZEROS + letters * u64::from(b'a' - b'0' - 10)
}

impl Text {
    /// Writes `value < 10^8` with at least `1 <= least <= 8` digits.
    #[inline(always)]
    fn short_decimal(&mut self, value: u64, least: usize) {
        let digits = decimal_digits(value);
        let skipped = (digits.trailing_zeros() as usize / 8).min(8 - least);
        self.put_prefix(&((digits + ASCII_ZEROS) >> (skipped * 8)).to_le_bytes(), 8 - skipped);
    }

    #[inline(always)]
    pub fn decimal(&mut self, value: u64) {
        if value < EIGHT_DIGITS {
            self.short_decimal(value, 1);
        } else {
            self.long_decimal(value, 1);
        }
    }

    /// Writes at least `least` digits, with zeros in front.
    #[inline(always)]
    pub fn decimal_padded(&mut self, value: u64, least: usize) {
        if value < EIGHT_DIGITS && least <= 8 {
            self.short_decimal(value, least.max(1));
        } else {
            self.long_decimal(value, least);
        }
    }

    #[inline(never)]
    fn long_decimal(&mut self, value: u64, least: usize) {
        let (high, low) = (value / EIGHT_DIGITS, value % EIGHT_DIGITS);
        if least > 24 {
            self.repeat(b'0', least - 24);
        }
        if high >= EIGHT_DIGITS || least > 16 {
            self.short_decimal(high / EIGHT_DIGITS, least.clamp(17, 24) - 16);
            self.short_decimal(high % EIGHT_DIGITS, 8);
        } else {
            self.short_decimal(high, least.max(9) - 8);
        }
        self.short_decimal(low, 8);
    }

    #[inline(always)]
    pub fn signed(&mut self, value: i64) {
        self.put_prefix(b"-", usize::from(value < 0));
        self.decimal(value.unsigned_abs());
    }

    /// Writes a number at the right end of `width` bytes.
    #[inline(always)]
    pub fn decimal_right(&mut self, value: u64, width: usize) {
        let digits = value.checked_ilog10().unwrap_or(0) as usize + 1;
        self.repeat(b' ', width.saturating_sub(digits));
        self.decimal(value);
    }

    #[inline(always)]
    pub fn hex(&mut self, value: u64) {
        self.hex_padded(value, 1);
    }

    /// Writes at least `least` lower-case digits, with zeros in front.
    #[inline(always)]
    pub fn hex_padded(&mut self, value: u64, least: usize) {
        if least > 16 {
            self.repeat(b'0', least - 16);
        }
        let digits = (16 - value.leading_zeros() as usize / 4).max(least.clamp(1, 16));
        let value = value << (64 - 4 * digits);
        let first = hex_text(value >> 32);
        if digits <= 8 {
            self.put_prefix(&first.to_be_bytes(), digits);
        } else {
            let text = u128::from(first) << 64 | u128::from(hex_text(value & 0xffff_ffff));
            self.put_prefix(&text.to_be_bytes(), digits);
        }
    }

    /// Writes `0x` and the digits.
    #[inline(always)]
    pub fn prefixed_hex(&mut self, value: u64) {
        self.extend(b"0x");
        self.hex(value);
    }

    /// Writes two digits for each byte, with `separator` between bytes.
    pub fn hex_bytes(&mut self, bytes: &[u8], separator: &[u8]) {
        for (index, byte) in bytes.iter().enumerate() {
            if index > 0 {
                self.extend(separator);
            }
            self.hex_padded((*byte).into(), 2);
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
        text.decimal_right(value, least);
        text.hex_padded(value, least);
        let signed = value.cast_signed();
        let expected = format!("{value}{signed}{value:0least$}{value:least$}{value:0least$x}");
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
