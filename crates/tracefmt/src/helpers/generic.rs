//! Helpers that any event may use.

use tracemill_model::{ByteOrder, CpuSet, IntList, IntType, Text, until_nul};

use super::{Call, Helper};
use crate::printf::write_bitmap;

const U16: IntType = IntType::U16;
const U32: IntType = IntType::U32;
const U64: IntType = IntType::U64;
const INT: IntType = IntType::I32;

pub(super) const HELPERS: &[Helper] = &[
    Helper::text("__print_hex", hex),
    Helper::text("__print_hex_str", hex),
    Helper::text("trace_print_hex_seq", hex),
    Helper::text("__print_array", array),
    Helper::text("trace_print_array_seq", array),
    Helper::text("__print_hex_dump", hex_dump),
    Helper::text("trace_print_hex_dump_seq", hex_dump),
    // The compiler passes these the array and its length, for the field that the format names.
    Helper::text("trace_print_bitmask_seq", bitmask),
    Helper::text("__get_bitmask", bitmask),
    Helper::text("__get_cpumask", cpumask),
    Helper::text("__get_stacktrace", stack),
    Helper::text("__get_probe_str", probe_string),
    Helper::text("str_yes_no", either),
    Helper::text("str_on_off", either),
    Helper::text("str_true_false", either),
    Helper::text("str_read_write", either),
    Helper::text("str_enable_disable", either),
    Helper::text("str_enabled_disabled", either),
    Helper::int("__fswab16", U16, |call| swapped(call, U16)),
    Helper::int("__fswab32", U32, |call| swapped(call, U32)),
    Helper::int("__fswab64", U64, |call| swapped(call, U64)),
    Helper::int("__builtin_bswap16", U16, |call| swapped(call, U16)),
    Helper::int("__builtin_bswap32", U32, |call| swapped(call, U32)),
    Helper::int("__builtin_bswap64", U64, |call| swapped(call, U64)),
    Helper::int("__le16_to_cpup", U16, |call| load(call, 2, ByteOrder::Little)),
    Helper::int("__le32_to_cpup", U32, |call| load(call, 4, ByteOrder::Little)),
    Helper::int("__le64_to_cpup", U64, |call| load(call, 8, ByteOrder::Little)),
    Helper::int("__be16_to_cpup", U16, |call| load(call, 2, ByteOrder::Big)),
    Helper::int("__be32_to_cpup", U32, |call| load(call, 4, ByteOrder::Big)),
    Helper::int("__be64_to_cpup", U64, |call| load(call, 8, ByteOrder::Big)),
    Helper::int("get_unaligned_le16", U16, |call| load(call, 2, ByteOrder::Little)),
    Helper::int("get_unaligned_le32", U32, |call| load(call, 4, ByteOrder::Little)),
    Helper::int("get_unaligned_le64", U64, |call| load(call, 8, ByteOrder::Little)),
    Helper::int("get_unaligned_be16", U16, |call| load(call, 2, ByteOrder::Big)),
    Helper::int("get_unaligned_be32", U32, |call| load(call, 4, ByteOrder::Big)),
    Helper::int("get_unaligned_be64", U64, |call| load(call, 8, ByteOrder::Big)),
    Helper::int("fls", INT, |call| Some(highest_bit(U32.wrap(call.number(0)?)))),
    Helper::int("fls64", INT, |call| Some(highest_bit(call.number(0)?))),
    Helper::int("__ilog2_u32", INT, |call| {
        Some(highest_bit(U32.wrap(call.number(0)?)).wrapping_sub(1))
    }),
    Helper::int("__ilog2_u64", INT, |call| Some(highest_bit(call.number(0)?).wrapping_sub(1))),
    Helper::int("__order_base_2", INT, |call| Some(highest_bit(call.number(0)?.saturating_sub(1)))),
    Helper::int("__builtin_clz", INT, |call| Some(32 - highest_bit(U32.wrap(call.number(0)?)))),
    Helper::int("__builtin_clzll", INT, |call| Some(64 - highest_bit(call.number(0)?))),
    Helper::int("__builtin_ctz", INT, |call| Some(call.number(0)?.trailing_zeros().into())),
    Helper::int("__builtin_ctzl", INT, |call| Some(call.number(0)?.trailing_zeros().into())),
    Helper::int("__builtin_ctzll", INT, |call| Some(call.number(0)?.trailing_zeros().into())),
    Helper::int("__builtin_ffs", INT, lowest_bit),
    Helper::int("__builtin_ffsl", INT, lowest_bit),
    Helper::int("__builtin_ffsll", INT, lowest_bit),
    Helper::int("strlen", U32, |call| Some(call.string(0)?.len() as u64)),
    Helper::int("ktime_to_ns", U64.with_sign(true), |call| call.number(0)),
    Helper::int("ktime_to_us", U64.with_sign(true), |call| divided(call, 1_000)),
    Helper::int("ktime_to_ms", U64.with_sign(true), |call| divided(call, 1_000_000)),
    Helper::int("div_u64", U64, |call| call.number(0)?.checked_div(U32.wrap(call.number(1)?))),
    Helper::int("div64_u64", U64, |call| call.number(0)?.checked_div(call.number(1)?)),
    Helper::int("__print_ns_to_secs", U64, |call| Some(call.number(0)? / 1_000_000_000)),
    Helper::int("__print_ns_without_secs", U32, |call| Some(call.number(0)? % 1_000_000_000)),
];

fn swapped(call: &Call<'_>, int: IntType) -> Option<u64> {
    Some(call.number(0)?.swap_bytes() >> (64 - int.bits()))
}

fn load(call: &Call<'_>, size: usize, order: ByteOrder) -> Option<u64> {
    Some(order.read(call.memory(0)?.get(..size)?))
}

fn divided(call: &Call<'_>, divisor: i64) -> Option<u64> {
    Some((call.number(0)?.cast_signed() / divisor).cast_unsigned())
}

/// Counted from 1, and 0 if no bit is set.
fn highest_bit(value: u64) -> u64 {
    (64 - value.leading_zeros()).into()
}

fn lowest_bit(call: &Call<'_>) -> Option<u64> {
    call.number(0).map(|value| highest_bit(value & value.wrapping_neg()))
}

/// `str_yes_no` and its like have their two words in their names.
fn either(call: &Call<'_>, out: &mut Text) -> Option<()> {
    let position = if call.number(0)? != 0 { 1 } else { 2 };
    out.extend(call.name.split('_').nth(position)?.as_bytes());
    Some(())
}

fn hex(call: &Call<'_>, out: &mut Text) -> Option<()> {
    let is_joined = call.name == "__print_hex_str" || call.number(2).is_some_and(|flag| flag != 0);
    out.hex_bytes(call.buffer(0)?, if is_joined { b"" } else { b" " });
    Some(())
}

fn words<'a>(call: &Call<'a>, bytes: &'a [u8], int: IntType) -> IntList<'a> {
    IntList { bytes, int, order: call.kernel.abi.order }
}

fn array(call: &Call<'_>, out: &mut Text) -> Option<()> {
    let int = IntType::new(call.number(2)?, false)?;
    let bytes = call.memory(0)?.get(..call.len(1)?.checked_mul(int.size().into())?)?;
    out.push(b'{');
    for (index, element) in words(call, bytes, int).iter().enumerate() {
        out.put_prefix(b",", index.min(1));
        out.prefixed_hex(element);
    }
    out.push(b'}');
    Some(())
}

fn bitmask(call: &Call<'_>, out: &mut Text) -> Option<()> {
    let bytes = call.buffer(0)?;
    write_bitmap(CpuSet(words(call, bytes, call.kernel.abi.word)), bytes.len() * 8, out);
    Some(())
}

fn cpumask(call: &Call<'_>, out: &mut Text) -> Option<()> {
    call.spelling.cpus(CpuSet(words(call, call.buffer(0)?, call.kernel.abi.word)), out);
    Some(())
}

/// A synthetic event's stack, whose first word is its depth.
fn stack(call: &Call<'_>, out: &mut Text) -> Option<()> {
    out.extend(b"STACK:\n");
    for address in words(call, call.buffer(0)?, call.kernel.abi.word).iter().skip(1) {
        out.extend(b"=> ");
        call.spelling.symbol(call.kernel, address, true, out);
        out.push(b'\n');
    }
    Some(())
}

/// A string that a probe fetched. Its length is 0, not even 1 for the NUL, if the fetch faulted.
fn probe_string(call: &Call<'_>, out: &mut Text) -> Option<()> {
    match call.buffer(0)? {
        [] => out.extend(b"(fault)"),
        bytes => [b"\"", until_nul(bytes), b"\""].iter().for_each(|part| out.extend(part)),
    }
    Some(())
}

/// Takes a prefix, the kind of label, the row and group sizes, a buffer, and whether to add ASCII.
fn hex_dump(call: &Call<'_>, out: &mut Text) -> Option<()> {
    const LABEL_ADDRESS: u64 = 1;
    const LABEL_OFFSET: u64 = 2;
    let row_size = if call.number(2)? == 32 { 32 } else { 16 };
    out.push(b'\n');
    for (index, row) in call.buffer(4)?.chunks(row_size).enumerate() {
        out.extend(call.string(0)?);
        match call.number(1)? {
            // That would be the address of the event in the kernel's ring buffer.
            LABEL_ADDRESS => return None,
            LABEL_OFFSET => write!(out, "{:08x}: ", index * row_size),
            _ => {}
        }
        let group = IntType::new(call.number(3)?, false)
            .filter(|group| row.len() % usize::from(group.size()) == 0)
            .unwrap_or(IntType::U8);
        let (start, size) = (out.len(), usize::from(group.size()));
        for (index, word) in words(call, row, group).iter().enumerate() {
            out.put_prefix(b" ", index.min(1));
            out.hex_padded(word, 2 * size);
        }
        if call.number(6)? != 0 {
            out.align_left(start, 2 * row_size + row_size / size + 1);
            row.iter()
                .for_each(|byte| out.push(if (b' '..=b'~').contains(byte) { *byte } else { b'.' }));
        }
        out.push(b'\n');
    }
    Some(())
}
