//! Field declarations, and events without a usable print format.

use tracemill_model::Value;
use tracemill_tracefmt::{
    Format, Storage, Understanding, event_type, name_and_id, understanding, undescribed_event_type,
};

use crate::event::{ABIS, Event, LE64, encode, render, words};
use crate::expressions::numbers;

#[test]
fn declarations() {
    let located = |relative| Storage::Located { relative };
    for (declaration, type_name, storage) in [
        ("unsigned long x", "unsigned long", Storage::Scalar),
        ("const char * x", "const char *", Storage::Scalar),
        ("struct page *x", "struct page *", Storage::Scalar),
        ("char x[4]", "char", Storage::Array(Some(4))),
        ("__u8 x[sizeof(struct in_addr)]", "__u8", Storage::Array(None)),
        ("__data_loc char[] x", "char", located(false)),
        ("__data_loc char[][1] x", "char", located(false)),
        ("__data_loc cpumask_t x", "cpumask_t", located(false)),
        ("__rel_loc u64[] x", "u64", located(true)),
    ] {
        let format = Event::new(LE64).unsigned(declaration, 4, 0).format("");
        let field = format.field("x").expect(declaration);
        assert_eq!((&*field.type_name, field.storage, field.offset), (type_name, storage, 8));
        assert_eq!((format.common_fields.len(), format.fields.len()), (4, 1));
    }
}

#[test]
fn a_file_starts_with_its_name_and_id() {
    assert_eq!(name_and_id(Event::new(LE64).file("").as_bytes()), (Some("sample"), Some(7)));
    assert_eq!(name_and_id(b"name: cut"), (Some("cut"), None));
    assert_eq!(name_and_id(b"FORMAT TOO BIG\n"), (None, None));
}

fn describe(value: Value<'_>) -> String {
    match value {
        Value::Text(text) => format!("Text({})", text.escape_ascii()),
        Value::Texts(texts) => format!("Texts({})", texts.join(&b'|').escape_ascii()),
        Value::Ints(list) => {
            format!("Ints{:?}", list.iter().map(u64::cast_signed).collect::<Vec<_>>())
        }
        Value::Cpus(cpus) => format!("Cpus{:?}", cpus.iter().collect::<Vec<_>>()),
        scalar => format!("{scalar:?}"),
    }
}

#[test]
fn fields_are_typed() {
    for abi in ABIS {
        let event = numbers(abi)
            .bytes("char comm[8]", b"sh\0junk\0")
            .bytes("char binary[2]", &[0, 200])
            .located("__data_loc char[] path", b"/bin\0")
            .located("__rel_loc u16[] ports", &encode(abi, 2, &[80, 443]))
            .located("__data_loc cpumask_t cpus", &words(abi, &[0b101]))
            .descriptors("__data_loc char[][2] argv", 8, &[b"ls\0", b"-l\0"])
            .descriptors("__data_loc char[] padded", 8, &[b"one\0"]);
        let event_type = event.event_type(r#""%s", __print_hex(REC->binary, 2)"#);
        for (name, expected) in [
            ("common_pid", "Signed(1234)"),
            ("tiny", "Signed(-3)"),
            ("half", "Unsigned(65535)"),
            ("yes", "Bool(true)"),
            ("pointer", "Unsigned(4096)"),
            ("list", "Ints[1, -2, 300, 4]"),
            ("comm", "Text(sh)"),
            ("binary", "Ints[0, 200]"),
            ("path", "Text(/bin)"),
            ("ports", "Ints[80, 443]"),
            ("cpus", "Cpus[0, 2]"),
            ("argv", "Texts(ls|-l)"),
            ("padded", "Text(one)"),
        ] {
            let kind = &event_type.field(name).unwrap().kind;
            assert_eq!(describe(kind.read(&event.payload())), expected, "{name} on {abi:?}");
        }
    }
}

#[test]
fn an_array_that_is_full_needs_no_nul() {
    let event = Event::new(LE64).bytes("char a[2]", b"ab").bytes("char b[16]", b"0123456789abcdef");
    event.check(&[(r#""%s %s", REC->a, REC->b"#, "ab 0123456789abcdef")]);
}

#[test]
fn an_unusable_print_format_shows_the_fields() {
    let event = Event::new(LE64)
        .signed("int a", 4, -1)
        .bytes("char b[4]", b"hi\0\0")
        .bytes("u8 c[2]", &[1, 255])
        .array("u16 d[2]", 2, &[1, 255]);
    for (print_format, why) in [
        ("", "no template"),
        (r#""%d, REC->a"#, "the template's quote is not closed"),
        (r#""%f", REC->a"#, "`%f` is not a conversion"),
        (r#""%d", REC->a @"#, "stray `@`"),
    ] {
        assert_eq!(event.print(print_format), "a=-1 b=hi c=01ff d={0x1,0xff}");
        let why = format!("print format: {why}");
        assert_eq!(event.understanding(print_format), Understanding::FieldsOnly(why));
    }
}

#[test]
fn a_format_that_was_too_big_shows_the_bytes() {
    let event = Event::new(LE64).bytes("u8 data[3]", &[1, 2, 0xff]);
    for text in ["FORMAT TOO BIG\n", "name: big\nID: 7\nformat:\nFORMAT TOO BIG\n"] {
        let format = Format::parse("demo", text.as_bytes());
        let why = "the kernel wrote only \"FORMAT TOO BIG\"".to_owned();
        assert_eq!(understanding(&format, &event.kernel), Understanding::BytesOnly(why));
        let message = event_type(format, &event.kernel).message;
        assert_eq!(render(&*message, &event.payload()), "bytes=0102ff");
    }
}

#[test]
fn an_event_without_a_format_shows_its_id_and_bytes() {
    for abi in ABIS {
        let event = Event::new(abi).bytes("u8 data[2]", &[1, 2]);
        let message = undescribed_event_type(&event.kernel).message;
        assert_eq!(render(&*message, &event.payload()), "id=7 bytes=0102");
    }
}

#[test]
fn placeholders_name_the_fields_that_they_print() {
    let format = numbers(LE64).format(r#""a=%*d b=%#lx.", 3, (int)REC->tiny, REC->wide + 1"#);
    let (placeholders, tail) = format.placeholders(LE64).unwrap();
    let found: Vec<_> = placeholders
        .iter()
        .map(|found| (&*found.before, &*found.conversion, found.field.as_deref()))
        .collect();
    assert_eq!(found, [(&b"a="[..], "%*d", Some("tiny")), (b" b=", "%#lx", None)]);
    assert_eq!(tail, b".");
}
