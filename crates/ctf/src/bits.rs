//! Numbers and text as CTF stores them.

use tracemill_ctf_metadata::Encoding;

use crate::program::BitField;

impl BitField {
    /// Reads up to 64 bits from the bit `at` on. What lies past `data` counts as zeros.
    #[inline(always)]
    pub fn read(self, data: &[u8], at: usize) -> u64 {
        let (rest, skip, spare) = (data.get(at / 8..).unwrap_or_default(), at % 8, 64 - self.bits);
        let top = match rest.first_chunk() {
            Some(word) if skip <= spare && !self.is_reversed => match self.is_big_endian {
                true => u64::from_be_bytes(*word) << skip,
                false => u64::from_le_bytes(*word) << (spare - skip),
            },
            _ => self.read_slowly(data, at) << spare,
        };
        if self.is_signed { (top.cast_signed() >> spare).cast_unsigned() } else { top >> spare }
    }

    #[cold]
    fn read_slowly(self, data: &[u8], at: usize) -> u64 {
        (0..self.bits).fold(0, |value, rank| value << 1 | u64::from(self.bit(data, at, rank)))
    }

    /// Stores the lowest bits of `value`, up to 64, from the bit `at` on.
    pub fn write(self, data: &mut [u8], at: usize, value: u64) {
        let (skip, len) = (at % 8, (at % 8 + self.bits).div_ceil(8));
        let value = if self.is_reversed { value.reverse_bits() >> (64 - self.bits) } else { value };
        let mask = u64::MAX >> (64 - self.bits);
        let [value, mask] =
            [value & mask, mask].map(u128::from).map(|bits| match self.is_big_endian {
                true => (bits << (128 - skip - self.bits)).to_be_bytes(),
                false => (bits << skip).to_le_bytes(),
            });
        for (index, byte) in data[at / 8..][..len].iter_mut().enumerate() {
            *byte = *byte & !mask[index] | value[index];
        }
    }

    /// The bit that is `rank` places below the highest.
    fn bit(self, data: &[u8], at: usize, rank: usize) -> bool {
        let starts_high = self.is_big_endian != self.is_reversed;
        let at = at + if starts_high { rank } else { self.bits - 1 - rank };
        let shift = if self.is_big_endian { 7 - at % 8 } else { at % 8 };
        data.get(at / 8).is_some_and(|byte| byte >> shift & 1 == 1)
    }

    /// Fills `out`, which has room for the bits and less than a byte more.
    pub fn read_wide(self, data: &[u8], at: usize, out: &mut [u8]) {
        let spare = 8 * out.len() - self.bits;
        out.fill(0);
        for place in 0..spare + self.bits {
            let is_set = match place.checked_sub(spare) {
                Some(rank) => self.bit(data, at, rank),
                None => self.is_signed && self.bit(data, at, 0),
            };
            out[place / 8] |= u8::from(is_set) << (7 - place % 8);
        }
    }

    /// Reads a binary floating-point number of any size, as IEEE 754 lays it out.
    pub fn read_float(self, data: &[u8], at: usize, exponent_bits: usize) -> f64 {
        let number = |ranks: std::ops::Range<usize>| {
            ranks.fold(0u64, |value, rank| value << 1 | u64::from(self.bit(data, at, rank)))
        };
        let (exponent, first) = (number(1..1 + exponent_bits), 1 + exponent_bits);
        let kept = (self.bits - first).min(62);
        // The bits that are left out still decide a tie in rounding.
        let has_more = (first + kept..self.bits).any(|rank| self.bit(data, at, rank));
        let fraction = number(first..first + kept) | u64::from(has_more);
        let magnitude = match exponent {
            _ if exponent != (1 << exponent_bits) - 1 => {
                let significand = u64::from(exponent != 0) << kept | fraction;
                let bias = (1u64 << (exponent_bits - 1)) - 1 + kept as u64;
                let power = exponent.max(1).cast_signed() - bias.cast_signed();
                let power = i32::try_from(power.clamp(-2000, 2000)).unwrap_or_default();
                significand as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2)
            }
            _ if fraction == 0 => f64::INFINITY,
            _ => f64::NAN,
        };
        if self.bit(data, at, 0) { -magnitude } else { magnitude }
    }
}

/// The value of all of `bytes`, if it fits in 64 bits.
pub(crate) fn leb128(bytes: &[u8], is_signed: bool) -> Option<u64> {
    let is_negative = is_signed && bytes.last()? & 0x40 != 0;
    let value = bytes.iter().rev().try_fold(-i128::from(is_negative), |value, byte| {
        Some(value.checked_mul(128)? | i128::from(byte & 0x7f))
    })?;
    if is_signed {
        i64::try_from(value).ok().map(i64::cast_unsigned)
    } else {
        value.try_into().ok()
    }
}

pub(crate) fn code_unit_size(encoding: Encoding) -> usize {
    match encoding {
        Encoding::Utf8 => 1,
        Encoding::Utf16 { .. } => 2,
        Encoding::Utf32 { .. } => 4,
    }
}

/// The text before the first zero. What is not valid becomes U+FFFD.
pub(crate) fn to_utf8(bytes: &[u8], encoding: Encoding) -> String {
    let text: String = match encoding {
        Encoding::Utf8 => String::from_utf8_lossy(bytes).into_owned(),
        Encoding::Utf16 { is_big_endian } => {
            let unit = if is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
            String::from_utf16_lossy(
                &bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>(),
            )
        }
        Encoding::Utf32 { is_big_endian } => {
            let unit = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
            let character =
                |bytes| char::from_u32(unit(bytes)).unwrap_or(char::REPLACEMENT_CHARACTER);
            bytes.as_chunks().0.iter().copied().map(character).collect()
        }
    };
    text.split('\0').next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn field(bits: usize, is_big_endian: bool) -> BitField {
        BitField { bits, is_big_endian, is_reversed: false, is_signed: false }
    }

    #[test]
    fn leb128_has_64_bits_and_any_padding() {
        assert_eq!(leb128(&[0xe5, 0x8e, 0x26], false), Some(624_485));
        assert_eq!(leb128(&[0xc0, 0xbb, 0x78], true), Some((-123_456i64).cast_unsigned()));
        let most = [[0xff; 9].as_slice(), &[0x81], &[0x80; 30], &[0]].concat();
        assert_eq!(leb128(&most, false), Some(u64::MAX));
        assert_eq!(leb128(&most, true), None);
        assert_eq!(leb128(&[[0x80; 9].as_slice(), &[2]].concat(), false), None);
    }

    #[test]
    fn reads_half_and_quadruple_precision() {
        let half = |bits: u16| field(16, true).read_float(&bits.to_be_bytes(), 0, 5);
        assert_eq!([0x3c00, 0xc500, 0x7bff, 1].map(half), [1.0, -5.0, 65504.0, 2f64.powi(-24)]);
        assert!(half(0xfc00) == f64::NEG_INFINITY && half(0x7e00).is_nan());
        let pi = 0x4000_921f_b544_42d1_8469_898c_c517_01b8_u128.to_le_bytes();
        assert_eq!(field(128, false).read_float(&pi, 0, 15), std::f64::consts::PI);
    }

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(3000))]

        #[test]
        fn agrees_with_shifts_of_one_wide_number(
            bytes: [u8; 16], at in 0..64usize, bits in 1..=64usize,
            is_big_endian: bool, is_reversed: bool, is_signed: bool,
        ) {
            let top = match is_big_endian {
                true => u128::from_be_bytes(bytes) >> (128 - at - bits) << (128 - bits),
                false => u128::from_le_bytes(bytes) >> at << (128 - bits),
            };
            let top = if is_reversed { top.reverse_bits() << (128 - bits) } else { top };
            let expected = match is_signed {
                true => top.cast_signed() >> (128 - bits),
                false => (top >> (128 - bits)).cast_signed(),
            }.to_be_bytes();
            let field = BitField { bits, is_big_endian, is_reversed, is_signed };
            for data in [&bytes[..], &bytes[..(at + bits).div_ceil(8)]] {
                prop_assert_eq!(&field.read(data, at).to_be_bytes(), &expected[8..]);
            }
            let mut wide = vec![0; bits.div_ceil(8)];
            field.read_wide(&bytes, at, &mut wide);
            prop_assert!(expected.ends_with(&wide));
        }

        #[test]
        fn writes_its_own_bits_and_no_others(
            bytes: [u8; 16], value: u64, at in 0..64usize, bits in 1..=64usize,
            is_big_endian: bool, is_reversed: bool,
        ) {
            let (field, mut changed) = (BitField { is_reversed, ..field(bits, is_big_endian) }, bytes);
            field.write(&mut changed, at, value);
            prop_assert_eq!(field.read(&changed, at), value & u64::MAX >> (64 - bits));
            field.write(&mut changed, at, field.read(&bytes, at));
            prop_assert_eq!(changed, bytes);
        }

        #[test]
        fn reads_any_single_exactly(bits: u32) {
            let (read, value) = (field(32, false).read_float(&bits.to_le_bytes(), 0, 8), f32::from_bits(bits));
            prop_assert!(read == f64::from(value) || read.is_nan() && value.is_nan());
        }
    }
}
