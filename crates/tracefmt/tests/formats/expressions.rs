//! C's operators, conversions and literals.

use tracemill_tracefmt::{Abi, Kernel};

use crate::event::{ABIS, BE32, BE64, Event, LE32, LE64, release};

pub fn numbers(abi: Abi) -> Event {
    Event::new(abi)
        .unsigned("u8 byte", 1, 200)
        .signed("s8 tiny", 1, -3)
        .unsigned("u16 half", 2, 0xffff)
        .signed("int error", 4, -11)
        .unsigned("u32 count", 4, 10)
        .unsigned("u64 wide", 8, 0x1122_3344_5566_7788)
        .signed("s64 debt", 8, -5_000_000_000)
        .unsigned("bool yes", 1, 1)
        .array("s16 list[4]", 2, &[1, 0xfffe, 300, 4])
        .word("u32 * pointer", 0x1000)
}

fn check_everywhere(cases: &[(&str, i64)]) {
    ABIS.iter().for_each(|abi| numbers(*abi).check_values(cases));
}

#[test]
fn operators_and_their_precedence() {
    check_everywhere(&[
        ("2 + REC->count * 3 - 4", 28),
        ("100 - REC->count - 1", 89),
        ("REC->error / 2", -5),
        ("REC->error % 4", -3),
        ("REC->count / 4 * 4 + REC->count % 4", 10),
        ("1 << REC->count - 8", 4),
        ("REC->count & 6 | 16 ^ 17", 3),
        ("REC->count & 2 == 2", 0),
        ("REC->count > 3 > 1", 0),
        ("(REC->count <= 10) + (REC->count >= 11) + (REC->count != 9)", 2),
        ("REC->count || 0 && 0", 1),
        ("REC->byte && REC->wide", 1),
        ("!REC->count + !!REC->wide", 1),
        ("- -REC->tiny + +1", -2),
        ("(REC->count, 5)", 5),
        ("REC->yes || 1 / 0", 1),
        ("!REC->yes && 1 / 0", 0),
    ]);
}

#[test]
fn promotion_and_sign() {
    check_everywhere(&[
        ("REC->byte + REC->byte", 400),
        ("~REC->byte", -201),
        ("-REC->half", -65535),
        ("REC->byte - 201 < 0", 1),
        ("REC->count - 11", 0xffff_ffff),
        ("-REC->count", 0xffff_fff6),
        ("REC->error < REC->count", 0),
        ("REC->error < REC->byte", 1),
        ("REC->debt < REC->count", 1),
        ("REC->debt < REC->wide", 0),
        ("REC->error / 2U", 0x7fff_fffa),
        ("REC->tiny + 0U", 0xffff_fffd),
        ("REC->error + 1ULL", -10),
        ("REC->count * 0x20000000", 0x4000_0000),
    ]);
}

#[test]
fn a_shift_has_the_type_of_its_left_side() {
    check_everywhere(&[
        ("REC->error >> 1", -6),
        ("REC->error >> 1ULL", -6),
        ("(u32)REC->error >> 28", 15),
        ("REC->byte << 8", 51200),
        ("REC->count << 30", 0x8000_0000),
        ("(u64)REC->count << 30", 0x2_8000_0000),
        ("REC->wide >> 56", 0x11),
        ("REC->debt >> 63", -1),
    ]);
}

#[test]
fn casts() {
    check_everywhere(&[
        ("(s8)REC->byte", -56),
        ("(u8)REC->error", 245),
        ("(unsigned short int)REC->tiny", 65533),
        ("(unsigned)REC->tiny", 0xffff_fffd),
        ("(int)REC->wide", 0x5566_7788),
        ("(signed char)REC->wide", -120),
        ("(u16)(s8)REC->byte", 65480),
        ("(long long unsigned)REC->error", -11),
        ("( __force const __be16)REC->wide", 0x7788),
        ("(bool)(REC->wide & 0x100000000000000)", 1),
        ("(typeof(REC->byte))0x1ff", 255),
        ("(typeof(REC->yes))2", 1),
        ("(u8){ 0x1ff }", 255),
    ]);
}

#[test]
fn conditionals_convert_both_arms() {
    check_everywhere(&[
        ("REC->yes ? REC->error : 0", -11),
        ("REC->yes ? REC->error : 0U", 0xffff_fff5),
        ("REC->yes ? REC->error : 0ULL", -11),
        ("!REC->yes ? 1 : REC->count > 10 ? 2 : 3", 3),
        ("REC->count + 1 ?: 7", 11),
        ("REC->count - 10 ?: 7", 7),
        ("__builtin_expect(REC->count, 0)", 10),
        ("__builtin_constant_p(2 + 2) * 2 + __builtin_constant_p(REC->count)", 2),
        ("__builtin_choose_expr(sizeof(u8) == 1, REC->error, 0U)", -11),
        ("__builtin_types_compatible_p(typeof(REC->count), unsigned int)", 1),
        ("__builtin_types_compatible_p(typeof(REC->list), typeof(&REC->list[0]))", 0),
    ]);
}

#[test]
fn literals_and_sizes() {
    check_everywhere(&[
        ("010 + 0x10 + 0b10", 26),
        (r"'a' + '\n' + '\x01' + '\''", 147),
        ("-2147483648 < 0", 1),
        ("-0x80000000 < 0", 0),
        ("0xffffffff + 1", 0),
        ("4294967295 + 1", 1 << 32),
        ("sizeof(1LL) + sizeof 'a'", 12),
        ("sizeof(REC->byte)", 1),
        ("sizeof(+REC->byte)", 4),
        ("sizeof(REC->list) / sizeof(REC->list[0])", 4),
        (r#"sizeof("four")"#, 5),
        ("sizeof(u16[3])", 6),
        ("sizeof(struct { u8 a; u32 b; u8 c; })", 12),
        ("sizeof(struct { u16 a:9; u16 b:9; })", 4),
        ("sizeof(union { u8 a[5]; u32 b; })", 8),
        ("sizeof(struct { int:(-!!(0)); })", 0),
    ]);
}

#[test]
fn long_is_as_wide_as_the_kernels() {
    for (expression, wide, narrow) in [
        ("sizeof(long) + sizeof(void *) + sizeof(size_t)", 24, 12),
        ("(unsigned long)REC->error", -11, 0xffff_fff5),
        ("(long)REC->wide", 0x1122_3344_5566_7788, 0x5566_7788),
        ("-1L < REC->count", 1, 0),
        ("~0UL >> 31", 0x1_ffff_ffff, 1),
    ] {
        [LE64, BE64].iter().for_each(|abi| numbers(*abi).check_values(&[(expression, wide)]));
        [LE32, BE32].iter().for_each(|abi| numbers(*abi).check_values(&[(expression, narrow)]));
    }
}

#[test]
fn char_was_signed_on_x86_until_6_2() {
    for (machine, version, value) in
        [("x86_64", "6.1.0", -1), ("x86_64", "6.2.0-rc1", 255), ("aarch64", "6.1.0", 255)]
    {
        let kernel = Kernel { machine: Some(machine.into()), ..release(LE64, version) };
        Event::of(kernel).check_values(&[("(char)255", value)]);
    }
}

#[test]
fn arrays_and_pointers() {
    check_everywhere(&[
        ("REC->list[1]", -2),
        ("REC->list[REC->count - 8]", 300),
        ("*REC->list + *(REC->list + 3)", 5),
        ("(&REC->list[3])[REC->tiny]", 1),
        ("((u16 *)REC->list)[1]", 0xfffe),
        ("&REC->list[3] - REC->list", 3),
        ("*&REC->error", -11),
        ("(REC->list != 0) + (0 != REC->list) + !REC->list", 2),
        ("(unsigned long)(REC->pointer + 2)", 0x1008),
        ("(unsigned long)((void *)REC->pointer + 2)", 0x1002),
        (r#""abc"[REC->count & 3]"#, 99),
    ]);
    numbers(LE32).check_values(&[("*(u8 *)&REC->wide", 0x88)]);
    numbers(BE64).check_values(&[("*(u8 *)&REC->wide", 0x11)]);
}

#[test]
fn the_header_has_two_sets_of_names() {
    check_everywhere(&[
        ("REC->common_pid", 1234),
        ("REC->ent.pid", 1234),
        ("REC->ent.preempt_count", 2),
    ]);
}

#[test]
fn strings() {
    numbers(LE64).check_strings(&[
        (r#""APIC_" "ID""#, "APIC_ID"),
        (r#""a\tb\\\"\101\x42, )""#, "a\tb\\\"AB, )"),
        (r#""skipped" + 4"#, "ped"),
        (r#"REC->yes ? "on" : "off""#, "on"),
        (r#"REC->yes ? ((void *)0) : "off""#, "(null)"),
    ]);
}

#[test]
fn a_template_is_pasted_in_without_escapes() {
    numbers(LE64).check(&[
        (r#""plain""#, "plain"),
        (r#""plain", "#, "plain"),
        (r#""n="%u", e="%d"", REC->count, REC->error"#, r#"n="10", e="-11""#),
        (r#""a\b %u%%", REC->count"#, r"a\b 10%"),
        ("\"one\ntwo %u\n\", REC->count", "one\ntwo 10"),
    ]);
}
