//! Formats that would take too much stack, time or memory.

use tracemill_tracefmt::{MAX_FORMAT_SIZE, Understanding};

use crate::event::{Event, LE64};

fn event() -> Event {
    Event::new(LE64).unsigned("u32 n", 4, 1)
}

/// The argument is given up for `reason`, and the one after it is still printed.
#[track_caller]
fn check_refused(argument: &str, reason: &str) {
    let print_format = format!(r#""%d %u", {argument}, REC->n"#);
    let text = event().print(&print_format);
    assert!(text.starts_with("<raw:") && text.ends_with("> 1"), "{text}");
    let understanding = format!("{:?}", event().understanding(&print_format));
    assert!(understanding.contains(reason), "{understanding}");
}

#[test]
fn expressions_nest_300_deep() {
    let nest = |open: &str, close: &str, depth| {
        format!("{}REC->n{}", open.repeat(depth), close.repeat(depth))
    };
    event().check_values(&[(&nest("(", ")", 290), 1), (&nest("", "+ REC->n", 290), 291)]);
    for (open, close, levels_each) in [
        ("(", ")", 1),
        ("- - ", "", 2),
        ("(int)", "", 1),
        ("", "* REC->n", 1),
        ("(", "* REC->n ? REC->n : 0, REC->n)", 2),
        ("!REC->n ? 0 : ", "", 1),
        ("fls(", ")", 1),
        ("({ int a = ", "; a; })", 2),
        ("({ u8 a[] = { 0, 1 }; a[", "]; })", 4),
    ] {
        event().check_values(&[(&nest(open, close, 290 / levels_each), 1)]);
        check_refused(&nest(open, close, 301), "nested more than 300 deep");
        check_refused(&nest(open, close, 20_000), "nested more than 300 deep");
    }
}

#[test]
fn chains_inside_chains_count_towards_the_depth() {
    let chain = format!("{})", "+ REC->n".repeat(100));
    check_refused(&format!("{}1{}", "(".repeat(150), chain.repeat(150)), "nested more than 300");
}

#[test]
fn types_cannot_be_nested_by_naming_them() {
    let size_after = |redefinitions| {
        let types = "struct a { struct a x; };".repeat(redefinitions);
        format!("({{ struct a {{ int x; }}; {types} sizeof(struct a); }})")
    };
    event().check_values(&[(&size_after(15), 4)]);
    check_refused(&size_after(16), "a type is nested too deep");
    check_refused(&size_after(30_000), "a type is nested too deep");
    check_refused(&format!("sizeof(int {})", "*".repeat(17)), "a type is nested too deep");
}

#[test]
fn a_format_may_take_1_mib() {
    let room = usize::try_from(MAX_FORMAT_SIZE).unwrap() - event().file(r#""""#).len();
    let of_len = |len| format!(r#""{}""#, "x".repeat(len));
    assert_eq!(event().print(&of_len(room)).len(), room);
    assert_eq!(event().print(&of_len(room + 1)), "bytes=01000000");
    let why = "it is larger than 1048576 bytes".to_owned();
    assert_eq!(event().understanding(&of_len(room + 1)), Understanding::BytesOnly(why));
}

#[test]
fn loops_are_bounded() {
    event().check_values(&[("({ int i; for (i = 0; i < 16384; i++); i; })", 16384)]);
    let long_body = format!("while (REC->n) {{ int a = 0{}; }}", ", a = REC->n + 1".repeat(200));
    for endless in [
        "for (;;);",
        "do continue; while (REC->n);",
        "for (;;) for (;;) break;",
        r#"for (;;) trace_seq_printf(p, "%8000d", 1);"#,
        &long_body,
    ] {
        let print_format = format!(r#""%d %u", ({{ {endless} 0; }}), 1"#);
        let text = event().print(&print_format);
        assert!(matches!(&*text, "<raw:?> 1" | "<raw:n=0x1> 1"), "{endless}: {text}");
    }
}

#[test]
fn variables_are_bounded() {
    check_refused("({ int a[1 << 30] = { 1 }; a[0]; })", "Unsupported");
    check_refused("({ int a[] = { [~0ULL] = 1 }; a[0]; })", "Unsupported");
    check_refused(&format!("({{ {} a; }})", "int a = 1;".repeat(50_000)), "too many local");
}

#[test]
fn a_long_string_cannot_be_copied_without_end() {
    let (string, uses) = ("x".repeat(400_000), "{ 1, s },".repeat(50_000));
    let print_format =
        format!(r#""%s", ({{ char s[] = "{string}"; __print_symbolic(2, {uses}); }})"#);
    assert_eq!(event().print(&print_format), "<raw:0x2>");
}

#[test]
fn output_is_bounded() {
    for print_format in
        [r#""%2000000000d", 1"#, r#""%.*x", 2000000000, 1"#, r#""%*s", 1 << 31, """#]
    {
        assert_eq!(event().print(print_format).len(), 8192, "{print_format}");
    }
    let wide = event().print(&format!(r#""{}"{}"#, "%8000d".repeat(1000), ", 1".repeat(1000)));
    assert!(wide.len() < 1 << 20 && wide.ends_with("<too-long>"));
}
