//! Statement expressions.

use crate::event::{ABIS, BE32, BE64, LE32, LE64};
use crate::expressions::numbers;

#[test]
fn variables() {
    let cases = [
        ("({ u8 a = REC->half, b = 2; a + b; })", 257),
        ("({ s8 a; a = REC->byte; })", -56),
        ("({ u8 a = 250; a += REC->count; a <<= 1; a |= 1; a; })", 9),
        ("({ int a = 1, b = a++, c = ++a; a * 100 + b * 10 + c; })", 313),
        ("({ int a = 1; { int a = 2; a--; } a + ({ int a = 5; a; }); })", 6),
        ("({ __auto_type a = REC->count; a - 11; })", 0xffff_ffff),
        ("({ const s16 *at = REC->list; at++; *at; })", -2),
        ("({ _Static_assert(1, \"so\"); 4; })", 4),
        ("({ static const u8 a[5] = { 1, [3] = 7, 8 }; a[2] + a[REC->count - 6]; })", 8),
        ("({ int a[] = { 1, 2, 3 }; a[1] *= 5; a[1] + sizeof(a); })", 22),
        (
            "({ typeof(REC->count) a = REC->count; typeof(4U) b = 4U;
                (void) (&a == &b); a < b ? a : b; })",
            4,
        ),
    ];
    ABIS.iter().for_each(|abi| numbers(*abi).check_values(&cases));
}

#[test]
fn control_flow() {
    numbers(LE64).check_values(&[
        ("({ int a; if (REC->error < 0) a = 1; else a = 2; a; })", 1),
        ("({ int a = 0; if (REC->yes) if (!REC->count) a = 1; else a = 2; a; })", 2),
        ("({ int a = 0; REC->yes && (a = 3); !REC->yes && (a = 4); a; })", 3),
        ("({ int sum = 0; for (int i = 0; i < 4; i++) sum += REC->list[i]; sum; })", 303),
        ("({ int n = 0; u32 left = REC->count; while (left) { left >>= 1; n++; } n; })", 4),
        ("({ int n = 0; do n++; while (0); n; })", 1),
        (
            "({ int i, sum = 0;
                for (i = 0; ; i++) { if (i & 1) continue; if (i > 6) break; sum += i; } sum; })",
            12,
        ),
    ]);
}

#[test]
fn a_switch_falls_through() {
    for (value, expected) in [("REC->count", 11), ("REC->tiny", 10), ("REC->byte", 100)] {
        let switch = format!(
            "({{ int a = 0; switch ({value}) {{
                case 10: a += 1; case -3: a += 10; break; default: a = 100; }} a; }})"
        );
        numbers(LE64).check_values(&[(&switch, expected)]);
    }
}

#[test]
fn bit_fields_fill_a_word_from_the_end_that_comes_first_in_memory() {
    let union =
        "union { u32 word; u8 bytes[4]; struct { unsigned a:4; int b:4; unsigned :8, c:16; }; }";
    for (rest, little, big) in [
        ("u; u.word = 0x9abc12f3; u.a", 3, 9),
        ("u; u.word = 0x9abc12f3; u.b", -1, -6),
        ("u = { .word = 0x9abc12f3 }; u.c", 0x9abc, 0x12f3),
        ("u = { 0x9abc12f3 }; u.bytes[1]", 0x12, 0xbc),
        ("u = { }; u.a - 1", -1, -1),
        ("u = { }; u.a = REC->half; u.c += 2; u.word", 0x2_000f, 0xf000_0002),
    ] {
        let expression = format!("({{ {union} {rest}; }})");
        [LE64, LE32].iter().for_each(|abi| numbers(*abi).check_values(&[(&expression, little)]));
        [BE64, BE32].iter().for_each(|abi| numbers(*abi).check_values(&[(&expression, big)]));
    }
}

#[test]
fn text_is_put_together_in_the_trace_seq() {
    let cases = [
        (
            r#"({ const char *ret = p->buffer + p->len;
                static const char *names[] = { "r", "w", "x" };
                trace_seq_printf(p, "%s:%03u%c", names[REC->count & 3], REC->count, 0); ret; })"#,
            "x:010",
        ),
        (
            r#"({ const char *ret = trace_seq_buffer_ptr(p);
                for (int i = 0; i < 4; i++) trace_seq_printf(p, "%s%d", i ? "," : "", REC->list[i]);
                trace_seq_puts(p, "!"); trace_seq_putc(p, 0); ret; })"#,
            "1,-2,300,4!",
        ),
        (r#"({ static const char word[] = "abc"; word + 1; })"#, "bc"),
        (r#"({ char *name = "no"; if (REC->yes) name = "yes"; name; })"#, "yes"),
    ];
    ABIS.iter().for_each(|abi| numbers(*abi).check_strings(&cases));
}

#[test]
fn each_argument_has_its_own_part_of_the_trace_seq() {
    let argument = |field| {
        format!(
            r#"({{ const char *ret = p->buffer + p->seq.len;
                trace_seq_printf(p, "%d%c", REC->{field}, 0); ret; }})"#
        )
    };
    let print_format = format!(r#""%s|%5s|", {}, {}"#, argument("byte"), argument("tiny"));
    numbers(LE64).check(&[(&print_format, "200|   -3|")]);
}
