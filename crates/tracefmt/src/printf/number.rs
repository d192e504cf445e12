//! `%d`, `%u`, `%x` and `%o` with any flags.

use tracemill_model::Text;

use super::Spec;

/// Unlike libc, the kernel writes `0x` before a zero, a `0` for a precision of zero, and pads with
/// zeros even when there is a precision.
pub(crate) fn write_number(
    value: u64,
    signed: bool,
    radix: u8,
    upper: bool,
    spec: &Spec,
    out: &mut Text,
) {
    let negative = signed && value.cast_signed() < 0;
    let magnitude = if negative { value.wrapping_neg() } else { value };
    let start = out.len();
    match radix {
        _ if negative => out.push(b'-'),
        _ if signed && spec.plus => out.push(b'+'),
        _ if signed && spec.space => out.push(b' '),
        16 if spec.alternate => out.extend(b"0x"),
        8 if spec.alternate && value != 0 => out.push(b'0'),
        _ => {}
    }
    let zero_filled = if spec.zero && !spec.left { spec.padded_width() } else { 0 };
    let least = zero_filled.saturating_sub(out.len() - start).max(spec.least_digits());
    match radix {
        16 => out.hex_padded(magnitude, least),
        8 => write!(out, "{magnitude:0least$o}"),
        _ => out.decimal_padded(magnitude, least),
    }
    if upper {
        out.make_uppercase(start);
    }
    Spec { precision: None, ..*spec }.fit(start, out);
}
