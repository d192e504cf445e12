//! What cannot be known spoils its own argument and nothing else.

use tracemill_tracefmt::{Cause, Understanding};

use crate::event::{Event, LE64, render};
use crate::expressions::numbers;

/// Prints the argument between two good ones, and returns what stands for it.
fn between_others(conversion: &str, argument: &str) -> (String, Understanding) {
    let print_format = format!(r#""%u {conversion} %d", REC->count, {argument}, REC->error"#);
    let event = numbers(LE64);
    let text = event.print(&print_format);
    let middle = text.strip_prefix("10 ").and_then(|text| text.strip_suffix(" -11"));
    (middle.expect(&text).to_owned(), event.understanding(&print_format))
}

#[test]
fn the_unknown_is_marked_and_has_a_cause() {
    let variable = || Cause::Variable("jiffies".into());
    let constant = || Cause::Constant("BUSY".into());
    for (conversion, argument, expected, cause) in [
        ("%lu", "jiffies", "<raw:jiffies=?>", variable()),
        ("%20lu", "jiffies - REC->byte * REC->tiny", "<raw:byte=0xc8,tiny=0xfd>", variable()),
        ("%d", "({ int a = REC->byte; a += jiffies; a; })", "<raw:byte=0xc8>", variable()),
        ("%s", r#"REC->byte == BUSY ? "a" : "b""#, "<raw:byte=0xc8>", constant()),
        ("%s", r#"__print_symbolic(REC->byte, { BUSY, "a" })"#, "<raw:0xc8>", constant()),
        (
            "%.2s",
            "decode(REC->list)",
            "<raw:list=0100feff2c010400>",
            Cause::Function("decode".into()),
        ),
        ("%d", "(odd_t)REC->byte", "<raw:byte=0xc8>", Cause::Type("odd_t".into())),
        ("%zu", "sizeof(struct page)", "<raw:page=?>", Cause::Type("struct page".into())),
        (
            "%d",
            "({ union role role; role.word = REC->half; role.level; })",
            "<raw:half=0xffff>",
            Cause::Type("union role".into()),
        ),
        ("%u", "REC->pointer[1]", "<raw:pointer=0x1000>", Cause::KernelMemory),
        ("%pI4", "REC->pointer", "<raw:pointer=0x1000>", Cause::KernelMemory),
    ] {
        let understanding = Understanding::Partial(vec![cause]);
        assert_eq!(between_others(conversion, argument), (expected.to_owned(), understanding));
    }
}

#[test]
fn unsupported_c_is_marked() {
    for (conversion, argument, expected) in [
        ("%d", "REC->byte + * ?", "<raw:?>"),
        ("%d", r#"f(?, "|", 1)"#, "<raw:?>"),
        ("%d", "REC->absent", "<raw:?>"),
        ("%pGg", "&REC->byte", "<raw:byte=0xc8>"),
        ("%p4ch", "&REC->half", "<raw:half=0xffff>"),
    ] {
        let (text, understanding) = between_others(conversion, argument);
        assert_eq!(text, expected);
        let Understanding::Partial(causes) = understanding else { panic!("{argument}") };
        assert!(matches!(causes[..], [Cause::Unsupported(_)]), "{argument}: {causes:?}");
    }
}

#[test]
fn what_is_not_needed_spoils_nothing() {
    for (conversion, argument, expected) in [
        ("%d", "REC->yes ? 1 : jiffies", "1"),
        ("%d", "REC->yes || jiffies", "1"),
        ("%d", "({ long unused = jiffies; 2; })", "2"),
        ("%p", "(struct page *)REC->pointer", "0000000000001000"),
        ("%s", r#"__print_symbolic(REC->count, { BUSY, "a" }, { 10, "b" })"#, "b"),
        ("%s", r#"__print_flags(REC->count, "|", { BUSY, "a" }, { 2, "b" })"#, "b|<raw:0x8>"),
    ] {
        assert_eq!(between_others(conversion, argument).0, expected, "{argument}");
    }
}

#[test]
fn a_value_is_never_guessed() {
    for argument in [
        "REC->byte / (REC->count - 10)",
        "REC->list[REC->byte]",
        "({ int never_set; never_set; })",
        "({ int a[] = { 1, 2 }; a[REC->count]; })",
        "({ int a = 1; change(&a); a; })",
        "({ int a = 1; if (jiffies) a = 2; a; })",
        "({ int a = 1; long b = jiffies; b && (a = 2); a; })",
        "({ int a = 1; ({ if (jiffies) a = 2; }); a; })",
        "({ int a[] = { 1, 2 }; a[jiffies & 1] = 3; a[0]; })",
        "({ int a = 0; for (; a < 3; change(&a)) a++; a; })",
    ] {
        let (text, _) = between_others("%d", argument);
        assert!(text.starts_with("<raw:") && !text.contains(' '), "{argument}: {text}");
    }
    assert_eq!(between_others("%s", "REC->pointer").0, "<raw:pointer=0x1000>");
    assert_eq!(numbers(LE64).print(r#""%u %u", REC->count"#), "10 <raw:?>");
}

#[test]
fn a_short_event_shows_what_it_has() {
    let event = Event::new(LE64).unsigned("u32 a", 4, 1).located("__data_loc char[] s", b"hi\0");
    let message = event.event_type(r#""%u %s", REC->a, __get_str(s)"#).message;
    for (len, expected) in
        [(19, "1 hi"), (17, "1 <raw:s=?>"), (12, "1 <raw:s=?>"), (0, "<raw:a=?> <raw:s=?>")]
    {
        assert_eq!(render(&*message, &event.payload()[..len]), expected);
    }
}
