//! C's `%g`: six digits, rounded from the exact value, with a tie going to the even one.
//!
//! The value is scaled so that the six digits are its whole part. That product is off by far less
//! than [`DOUBT`], so it settles the rounding unless its fraction is that near to a half.

use std::cmp::Ordering;
use std::io::Write;

use tracemill_model::Room;

const DOUBT: f64 = 1e-7;
/// Those that a double holds exactly.
const POWERS_OF_TEN: [f64; 23] = {
    let (mut powers, mut exponent) = ([1.0; 23], 1);
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10.0;
        exponent += 1;
    }
    powers
};
const ZEROS: u64 = u64::from_le_bytes(*b"00000000");

pub(super) fn write_general(value: f64, room: &mut Room<'_>) {
    room.put_prefix(b"-", usize::from(value.is_sign_negative()));
    if value == 0.0 {
        return room.push(b'0');
    } else if !value.is_finite() {
        return room.put(if value.is_nan() { b"nan" } else { b"inf" });
    }
    let (number, exponent) = round(value.abs());
    let digits = digit_bytes(number);
    let significant = 8 - digits.leading_zeros() as usize / 8;
    let mut write_with_point = |whole: usize| {
        room.put_prefix(&(digits | ZEROS).to_le_bytes(), whole);
        room.put_prefix(b".", usize::from(significant > whole));
        let fraction = digits >> (8 * whole) | ZEROS;
        room.put_prefix(&fraction.to_le_bytes(), significant.saturating_sub(whole));
    };
    let distance = exponent.unsigned_abs();
    match exponent {
        0..6 => write_with_point(distance as usize + 1),
        -4..0 => {
            room.put_prefix(b"0.000", distance as usize + 1);
            room.put_prefix(&(digits | ZEROS).to_le_bytes(), significant);
        }
        _ => {
            write_with_point(1);
            room.put_prefix(
                if exponent < 0 { b"e-0" } else { b"e+0" },
                2 + usize::from(distance < 10),
            );
            room.decimal(distance.into());
        }
    }
}

/// The six digits, a byte for each, with the first in the lowest.
fn digit_bytes(number: u32) -> u64 {
    let [first, second, third] = [number / 10_000, number / 100 % 100, number % 100].map(u64::from);
    let pairs = first | second << 16 | third << 32;
    let tens = (pairs * 103) >> 10 & 0x000f_000f_000f;
    tens | (pairs - tens * 10) << 8
}

/// The six digits of a positive number, and the power of ten of the first.
#[expect(clippy::cast_possible_truncation, reason = "the whole part has six digits")]
fn round(value: f64) -> (u32, i32) {
    // The fraction is log10(2), and the estimate is right or one too low.
    let mut exponent = (binary_exponent(value) * 78_913) >> 18;
    let mut scaled = scale(value, 5 - exponent);
    if scaled >= 1e6 {
        exponent += 1;
        scaled = scale(value, 5 - exponent);
    }
    let whole = scaled as u32;
    let half = f64::from(whole) + 0.5;
    let rounds_up = if (scaled - half).abs() > DOUBT {
        scaled > half
    } else {
        match compare_exactly(value, 5 - exponent, half) {
            Some(Ordering::Equal) => whole % 2 == 1,
            Some(order) => order.is_gt(),
            None => leaves_last_digit(value, whole % 10),
        }
    };
    match whole + u32::from(rounds_up) {
        1_000_000 => (100_000, exponent + 1),
        number => (number, exponent),
    }
}

fn binary_exponent(value: f64) -> i32 {
    match value.to_bits() >> 52 {
        0 => (value.to_bits() | 1).ilog2().cast_signed() - 1074,
        biased => i32::try_from(biased).unwrap_or_default() - 1023,
    }
}

/// `value * 10^exponent`, with one rounding for every 22 powers.
fn scale(mut value: f64, exponent: i32) -> f64 {
    let mut rest = exponent.unsigned_abs() as usize;
    loop {
        let step = rest.min(POWERS_OF_TEN.len() - 1);
        value =
            if exponent < 0 { value / POWERS_OF_TEN[step] } else { value * POWERS_OF_TEN[step] };
        rest -= step;
        if rest == 0 {
            return value;
        }
    }
}

/// Compares `value * 10^exponent` to `half`. A fused product and sum has the sign of the exact one.
#[cold]
fn compare_exactly(value: f64, exponent: i32, half: f64) -> Option<Ordering> {
    let power = *POWERS_OF_TEN.get(exponent.unsigned_abs() as usize)?;
    let excess =
        if exponent < 0 { half.mul_add(-power, value) } else { value.mul_add(power, -half) };
    excess.partial_cmp(&0.0)
}

/// Whether the six digits of `value` end in another than `last`, by long arithmetic.
#[cold]
fn leaves_last_digit(value: f64, last: u32) -> bool {
    let mut text = [0; 16];
    // `d.ddddde-308` always fits.
    _ = write!(&mut text[..], "{value:.5e}");
    u32::from(text[6] & 15) != last
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tracemill_model::Text;

    use super::*;

    fn general(value: f64) -> String {
        let mut text = Text::default();
        write_general(value, &mut text.room());
        String::from_utf8(text.as_bytes().to_vec()).unwrap()
    }

    #[test]
    fn writes_what_c_writes() {
        for (value, expected) in [
            (0.0, "0"),
            (-0.0, "-0"),
            (1.0, "1"),
            (-511.0, "-511"),
            (0.1, "0.1"),
            (100_000.0, "100000"),
            (120.5, "120.5"),
            (999_999.4, "999999"),
            (999_999.5, "1e+06"),
            (100_000.5, "100000"),
            (100_001.5, "100002"),
            (1_234_565.0, "1.23456e+06"),
            (1_234_575.0, "1.23458e+06"),
            (1.000_005, "1.00001"),
            (0.000_357_7, "0.0003577"),
            (0.000_1, "0.0001"),
            (0.000_099_999_99, "0.0001"),
            (0.000_012_5, "1.25e-05"),
            (f64::from(0.3f32), "0.3"),
            (1e100, "1e+100"),
            (f64::MAX, "1.79769e+308"),
            (f64::MIN_POSITIVE, "2.22507e-308"),
            (5e-324, "4.94066e-324"),
            (f64::NEG_INFINITY, "-inf"),
            (f64::NAN.copysign(1.0), "nan"),
            (f64::NAN.copysign(-1.0), "-nan"),
        ] {
            assert_eq!(general(value), expected);
        }
    }

    fn check(value: f64) {
        if value.is_finite() && value > 0.0 {
            let (number, exponent) = round(value);
            let ours = format!("{}.{:05}e{exponent}", number / 100_000, number % 100_000);
            assert_eq!(ours, format!("{value:.5e}"), "{value:e}");
            assert_eq!(general(value).parse::<f64>(), ours.parse());
        }
    }

    #[test]
    fn is_exact_at_every_power_of_ten() {
        for exponent in -324..=308 {
            for digits in ["1", "9.999995"] {
                let value: f64 = format!("{digits}e{exponent}").parse().unwrap();
                [value.next_down(), value, value.next_up()].into_iter().for_each(check);
            }
        }
    }

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(20_000))]

        #[test]
        fn is_exact_anywhere(bits: u64) {
            check(f64::from_bits(bits >> 1));
        }

        #[test]
        fn is_exact_next_to_a_tie(
            digits in 100_000..1_000_000,
            exponent in prop_oneof![-25..25, -330..303],
        ) {
            let value: f64 = format!("{digits}.5e{exponent}").parse().unwrap();
            [value.next_down(), value, value.next_up()].into_iter().for_each(check);
        }
    }
}
