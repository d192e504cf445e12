//! The helpers that any event may call.

use crate::event::{ABIS, BE32, Event, LE64, words};
use crate::expressions::numbers;

#[test]
fn symbolic() {
    let cases = [
        (r#"__print_symbolic(REC->count, { 9, "a" }, { 5 + 5, "b" "c" }, { 10, "d" })"#, "bc"),
        (r#"__print_symbolic(REC->half, { 0x10000, "a" }, { 0xffff, "b" })"#, "b"),
        (r#"__print_symbolic(REC->error, { -11, "AGAIN" })"#, "AGAIN"),
        (r#"__print_symbolic(REC->byte, { 1, "a" }, )"#, "0xc8"),
        (r#"__print_symbolic(REC->count, { 10, "" })"#, "0xa"),
        (r#"__print_symbolic(REC->count, { -1, ((void *)0) }, { 10, "late" })"#, "0xa"),
        (r#"__print_symbolic_u64(REC->wide, { 0x55667788, "low" })"#, "0x1122334455667788"),
        (r#"__print_symbolic(1, { TIMER_SOFTIRQ, "TIMER" })"#, "TIMER"),
        (r#"REC->yes ? __print_symbolic(REC->count, { 10, "ten" }) : "none""#, "ten"),
        (r#"__print_symbolic(REC->count, { 10, "ten" }) + 1"#, "en"),
    ];
    ABIS.iter().for_each(|abi| numbers(*abi).check_strings(&cases));
    let unnamed = r#"__print_symbolic(REC->error, { 0, "ok" })"#;
    numbers(LE64).check_strings(&[(unnamed, "0xfffffffffffffff5")]);
    numbers(BE32).check_strings(&[(unnamed, "0xfffffff5")]);
}

#[test]
fn flags() {
    let cases = [
        (r#"__print_flags(REC->count, "|", { 8, "A" }, { 4, "B" }, { 2, "C" })"#, "A|C"),
        (r#"__print_flags(REC->count, ", ", { 2, "C" })"#, "C, 0x8"),
        (r#"__print_flags(REC->count, "|", { 10, "BOTH" }, { 8, "A" })"#, "BOTH"),
        (r#"__print_flags(REC->count, "|", { 3, "PART" })"#, "0xa"),
        (r#"__print_flags(REC->count, "", { 0, "Z" }, { 2, "C" }, { 8, "A" }, { 0, "Y" })"#, "ZCA"),
        (r#"__print_flags(0, "|", { 0, "NONE" })"#, ""),
        (r#"__print_flags_u64(1ULL << 40 | 1, "|", { 1ULL << 40, "HIGH" })"#, "HIGH|0x1"),
    ];
    ABIS.iter().for_each(|abi| numbers(*abi).check_strings(&cases));
}

#[test]
fn the_functions_behind_the_macros() {
    let table = r#"static const struct trace_print_flags names[] =
        { { 2, "two" }, { 10, "ten" }, { -1, ((void *)0) } }"#;
    for (call, expected) in [
        ("ftrace_print_symbols_seq(p, REC->count, names)", "ten"),
        ("trace_print_symbols_seq(p, REC->count, names)", "ten"),
        (r#"ftrace_print_flags_seq(p, "+", REC->count, names)"#, "two+0x8"),
        ("ftrace_print_hex_seq(p, REC->list, 2)", "01 00"),
        ("trace_print_hex_seq(p, REC->list, 2, true)", "0100"),
        ("trace_print_array_seq(p, REC->list, 2, 2)", "{0x1,0xfffe}"),
    ] {
        numbers(LE64).check_strings(&[(&format!("({{ {table}; {call}; }})"), expected)]);
    }
}

#[test]
fn hex_and_arrays() {
    for abi in ABIS {
        numbers(abi).bytes("u8 data[18]", b"0123456789abcdef\0\xff").check_strings(&[
            ("__print_hex(REC->data + 15, 3)", "66 00 ff"),
            ("__print_hex(REC->data, REC->error)", ""),
            ("__print_hex_str(REC->data, 3)", "303132"),
            ("__print_array(REC->list, 3, sizeof(s16))", "{0x1,0xfffe,0x12c}"),
            ("__print_array(REC->list, 0, 2)", "{}"),
            (
                r#"__print_hex_dump("> ", DUMP_PREFIX_OFFSET, 16, 1, REC->data, 18, true)"#,
                "\n> 00000000: 30 31 32 33 34 35 36 37 38 39 61 62 63 64 65 66  0123456789abcdef\
                 \n> 00000010: 00 ff                                            ..",
            ),
            (
                r#"__print_hex_dump("", DUMP_PREFIX_NONE, 16, 2, REC->list, 8, false)"#,
                "\n0001 fffe 012c 0004",
            ),
        ]);
    }
}

#[test]
fn located_fields() {
    for abi in ABIS {
        for (storage, get) in [("__data_loc", "__get"), ("__rel_loc", "__get_rel")] {
            let mask: &[u64] = if abi.word.size() == 8 { &[0x1_0000_0005] } else { &[5, 1] };
            let event = Event::new(abi)
                .located(&format!("{storage} char[] name"), b"eth0\0")
                .located(&format!("{storage} unsigned long[] mask"), &words(abi, mask))
                .located(&format!("{storage} u8[] data"), &[1, 2, 3])
                .located(&format!("{storage} u8[] empty"), &[]);
            for (print_format, expected) in [
                (r#""%s %c", GET_str(name), GET_str(name)[1]"#, "eth0 t"),
                (r#""%u %u", GET_dynamic_array_len(data), GET_dynamic_array_len(empty)"#, "3 0"),
                (r#""%d", ((u8 *)GET_dynamic_array(data))[2]"#, "3"),
                (r#""%s", __print_hex(GET_dynamic_array(data), 3)"#, "01 02 03"),
                (r#""[%s]", __print_hex(GET_dynamic_array(empty), 0)"#, "[]"),
                (r#""%s", __print_dynamic_array(data, 1)"#, "{0x1,0x2,0x3}"),
                (r#""%s", GET_bitmask(mask)"#, "00000001,00000005"),
                (r#""%s", GET_cpumask(mask)"#, "00000001,00000005"),
                (r#""%2phC", GET_sockaddr(data)"#, "01:02"),
            ] {
                event.check(&[(&print_format.replace("GET", get), expected)]);
            }
        }
    }
}

#[test]
fn a_located_field_may_share_its_name() {
    let event = Event::new(LE64).unsigned("u32 ids", 4, 9).located("__data_loc u8[] ids", &[7]);
    event.check(&[(r#""%u %ph", REC->ids, __get_dynamic_array(ids)"#, "9 07")]);
}

#[test]
fn one_of_two_words() {
    numbers(LE64).check_strings(&[
        ("str_yes_no(REC->count & 8)", "yes"),
        ("str_enabled_disabled(!REC->yes)", "disabled"),
    ]);
}

#[test]
fn arithmetic() {
    let cases = [
        ("__fswab16(REC->wide)", 0x8877),
        ("__builtin_bswap32(REC->count)", 0x0a00_0000),
        ("__fswab64(REC->wide) >> 48", 0x8877),
        (r#"get_unaligned_be32("\1\2\3\4")"#, 0x0102_0304),
        (r#"__le16_to_cpup("\1\2")"#, 0x0201),
        ("fls(REC->count)", 4),
        ("fls64(REC->wide)", 61),
        ("__ilog2_u32(REC->count)", 3),
        ("__ilog2_u64(0)", -1),
        ("__builtin_clz(REC->count)", 28),
        ("__builtin_ctz(REC->byte)", 3),
        ("__builtin_ffsll(REC->byte)", 4),
        (r#"strlen("four")"#, 4),
        ("ktime_to_ms(REC->debt)", -5000),
        ("div_u64(REC->byte, REC->count)", 20),
        ("__print_ns_to_secs(3000000007)", 3),
        ("__print_ns_without_secs(3000000007)", 7),
    ];
    ABIS.iter().for_each(|abi| numbers(*abi).check_values(&cases));
}
