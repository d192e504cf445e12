//! Each kind of CTF field, in text, in JSON, in the library and in conditions.

use std::ops::ControlFlow;

use serde_json::{Value as Json, json};
use tracemill::{Item, Query, Trace, Value};

use crate::run::Folder;

/// A trace in CTF 1.8, whose one class of event has these fields.
pub fn tsdl(fields: &str, stream: &[u8]) -> Folder {
    let metadata = format!(
        "/* CTF 1.8 */
typealias integer {{ size = 8; }} := u8;
typealias integer {{ size = 8; encoding = UTF8; }} := text;
typealias floating_point {{ exp_dig = 8; mant_dig = 24; align = 8; }} := f32;
trace {{ major = 1; minor = 8; byte_order = le; }};
event {{ name = \"test:event\"; fields := struct {{ {fields} }}; }};"
    );
    Folder::of_metadata(&metadata, stream)
}

/// The same in CTF 2, with the aliases `u8` and `bool`.
pub fn ctf2(members: Json, stream: &[u8]) -> Folder {
    let alias = |name, kind| json!({ "type": "field-class-alias", "name": name, "field-class": fixed(kind, 8, json!({})) });
    let fragments = [
        json!({ "type": "preamble", "version": 2 }),
        alias("u8", "unsigned-integer"),
        alias("bool", "boolean"),
        json!({ "type": "data-stream-class" }),
        json!({ "type": "event-record-class", "name": "test:event", "payload-field-class": structure(members) }),
    ];
    Folder::of_metadata(&fragments.map(|fragment| format!("\x1e{fragment}\n")).concat(), stream)
}

fn structure(members: Json) -> Json {
    let member = |(name, class)| json!({ "name": name, "field-class": class });
    let members: Vec<_> = members.as_object().unwrap().iter().map(member).collect();
    json!({ "type": "structure", "member-classes": members })
}

fn fixed(kind: &str, bits: u32, more: Json) -> Json {
    let mut class = json!({
        "type": format!("fixed-length-{kind}"), "length": bits, "byte-order": "little-endian",
    });
    class.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    class
}

fn record<'a, const N: usize>(members: [(&'a str, Value<'a>); N]) -> Value<'a> {
    Value::Record(members.into())
}

fn ints<const N: usize>(numbers: [i128; N]) -> Value<'static> {
    Value::List(numbers.map(Value::Int).into())
}

/// The trace has one event.
#[track_caller]
fn check(folder: &Folder, text: &str, fields: Json, values: &[Value<'_>]) {
    let printed = folder.ctf_print("").ok();
    assert_eq!(printed.split_once("test:event: ").unwrap().1, format!("{text}\n"));
    assert_eq!(folder.ctf_json("")[0]["fields"], fields);
    let mut events = 0;
    let visit = |item: Item<'_>| {
        if let Item::Event(event) = item {
            assert_eq!(event.fields().map(|(_, value)| value).collect::<Vec<_>>(), values);
            events += 1;
        }
        ControlFlow::Continue(())
    };
    Trace::open(folder.join("trace")).unwrap().read(&Query::new(), visit).unwrap();
    assert_eq!(events, 1);
}

#[test]
fn integers_are_packed_in_either_byte_order() {
    let fields = "integer { size = 3; } a; integer { size = 13; signed = true; } b;
        integer { size = 3; byte_order = be; } c; integer { size = 13; signed = true; byte_order = be; } d;
        integer { size = 64; base = 16; } e; integer { size = 8; base = 8; } f;
        integer { size = 8; base = 2; align = 64; } g;";
    let stream = [&[0xf5, 0xff, 0xa1, 0x02][..], &[0xff; 8], &[8, 9, 9, 9, 5]].concat();
    check(
        &tsdl(fields, &stream),
        "a=5 b=-2 c=5 d=258 e=0xffffffffffffffff f=0o10 g=0b101",
        json!({ "a": 5, "b": -2, "c": 5, "d": 258, "e": u64::MAX, "f": 8, "g": 5 }),
        &[5, -2, 5, 258, u64::MAX.into(), 8, 5].map(Value::Int),
    );
}

#[test]
fn floats_have_their_shortest_text() {
    let fields = "f32 a; floating_point { exp_dig = 11; mant_dig = 53; align = 8; byte_order = be; } b; f32 c;";
    let stream =
        [&0.1f32.to_le_bytes()[..], &(-2.5f64).to_be_bytes(), &f32::INFINITY.to_le_bytes()]
            .concat();
    check(
        &tsdl(fields, &stream),
        "a=0.1 b=-2.5 c=inf",
        json!({ "a": 0.1, "b": -2.5, "c": "inf" }),
        &[0.1f32.into(), -2.5, f64::INFINITY].map(Value::Float),
    );
}

#[test]
fn an_enumeration_has_any_number_of_labels() {
    let fields = "enum level : u8 { LOW = 0 ... 9, NINE = 9 } a; enum level b; enum level c;";
    check(
        &tsdl(fields, &[1, 9, 10]),
        "a=LOW(1) b=NINE|LOW(9) c=10",
        json!({ "a": 1, "b": 9, "c": 10 }),
        &[1, 9, 10].map(Value::Int),
    );
}

#[test]
fn text_ends_with_a_zero_or_its_length() {
    check(
        &tsdl("string a; text b[4]; u8 _len; text c[_len];", b"\xc3\xa9\0ab\0x\x02yz"),
        "a=é b=ab len=2 c=yz",
        json!({ "a": "é", "b": "ab", "len": 2, "c": "yz" }),
        &[Value::Text("é".as_bytes()), Value::Text(b"ab"), Value::Int(2), Value::Text(b"yz")],
    );
}

#[test]
fn arrays_sequences_structures_and_variants_nest() {
    let fields = "u8 grid[2][2]; u8 len; struct { enum : u8 { n, s } tag; variant <tag> { u8 n; string s; } v; } list[len];";
    let element = |tag, option| record([("tag", Value::Int(tag)), ("v", record([option]))]);
    check(
        &tsdl(fields, b"\x01\x02\x03\x04\x02\x01hi\0\x00\x07"),
        "grid=[[1,2],[3,4]] len=2 list=[{tag=s(1) v={s=hi}},{tag=n(0) v={n=7}}]",
        json!({
            "grid": [[1, 2], [3, 4]], "len": 2,
            "list": [{ "tag": 1, "v": { "s": "hi" } }, { "tag": 0, "v": { "n": 7 } }],
        }),
        &[
            Value::List(vec![ints([1, 2]), ints([3, 4])]),
            Value::Int(2),
            Value::List(vec![
                element(1, ("s", Value::Text(b"hi"))),
                element(0, ("n", Value::Int(7))),
            ]),
        ],
    );
}

#[test]
fn ctf_2_has_more_kinds_of_number() {
    let members = json!({
        "truth": "bool",
        "bits": fixed("bit-array", 8, json!({})),
        "map": fixed("bit-map", 8, json!({ "flags": { "A": [[0, 0]], "B": [[1, 2]], "C": [[7, 7]] } })),
        "reversed": fixed("unsigned-integer", 8, json!({ "bit-order": "last-to-first" })),
        "half": fixed("floating-point-number", 16, json!({})),
        "short": { "type": "variable-length-unsigned-integer", "mappings": { "BIG": [[300, 400]] } },
        "signed": { "type": "variable-length-signed-integer" },
        "wide": fixed("unsigned-integer", 72, json!({})),
    });
    check(
        &ctf2(members, &[2, 0xab, 5, 1, 0, 0xc5, 0xac, 2, 0x7e, 9, 8, 7, 6, 5, 4, 3, 2, 1]),
        "truth=true bits=0xab map=A|B(0x5) reversed=128 half=-5.0 short=BIG(300) signed=-2 wide=0x010203040506070809",
        json!({
            "truth": true, "bits": 0xab, "map": 5, "reversed": 128, "half": -5.0, "short": 300,
            "signed": -2, "wide": "0x010203040506070809",
        }),
        &[
            Value::Bool(true),
            Value::Int(0xab),
            Value::Int(5),
            Value::Int(128),
            Value::Float(-5.0),
            Value::Int(300),
            Value::Int(-2),
            Value::Bytes(&[1, 2, 3, 4, 5, 6, 7, 8, 9]),
        ],
    );
}

#[test]
fn ctf_2_has_blobs_and_more_encodings() {
    let len = json!({ "path": ["len"] });
    let members = json!({
        "len": "u8",
        "a": { "type": "null-terminated-string", "encoding": "utf-16le" },
        "b": { "type": "static-length-string", "length": 8, "encoding": "utf-32be" },
        "c": { "type": "dynamic-length-string", "length-field-location": len, "encoding": "utf-16be" },
        "d": { "type": "static-length-blob", "length": 1 },
        "e": { "type": "dynamic-length-blob", "length-field-location": len },
    });
    let text = |text: &'static str| Value::Text(text.as_bytes());
    check(
        &ctf2(members, b"\x02\x3d\xd8\x00\xde\0\0\0\0\0\xe9\0\0\0\0\x20\xac\xff\x00\x01"),
        "len=2 a=😀 b=é c=€ d=ff e=0001",
        json!({ "len": 2, "a": "😀", "b": "é", "c": "€", "d": [255], "e": [0, 1] }),
        &[
            Value::Int(2),
            text("😀"),
            text("é"),
            text("€"),
            Value::Bytes(&[255]),
            Value::Bytes(&[0, 1]),
        ],
    );
}

#[test]
fn ctf_2_finds_selectors_and_lengths_by_their_locations() {
    let (has, count) = (
        json!({ "origin": "event-record-payload", "path": ["head", "has"] }),
        json!({ "path": ["head", "count"] }),
    );
    let option =
        |class, value| json!({ "field-class": class, "selector-field-ranges": [[value, value]] });
    let members = json!({
        "head": structure(json!({ "has": "bool", "count": "u8" })),
        "some": { "type": "optional", "selector-field-location": has, "field-class": "u8" },
        "none": {
            "type": "optional", "selector-field-location": count, "selector-field-ranges": [[5, 9]],
            "field-class": "u8",
        },
        "either": {
            "type": "variant", "selector-field-location": count,
            "options": [option("u8", 1), option("bool", 2)],
        },
        "list": { "type": "dynamic-length-array", "length-field-location": count, "element-field-class": "u8" },
    });
    check(
        &ctf2(members, &[1, 2, 7, 0, 8, 9]),
        "head={has=true count=2} some=7 none=(none) either=false list=[8,9]",
        json!({ "head": { "has": true, "count": 2 }, "some": 7, "none": null, "either": false, "list": [8, 9] }),
        &[
            record([("has", Value::Bool(true)), ("count", Value::Int(2))]),
            Value::Int(7),
            Value::Missing,
            Value::Bool(false),
            ints([8, 9]),
        ],
    );
}

#[test]
fn conditions_take_labels_floats_and_members() {
    let fields = "u8 serial; enum : u8 { IDLE, BUSY = 1 ... 5 } state; f32 load; struct { struct { u8 c; } b; string s; } a;";
    let event = |serial: u8, load: f32, text: u8| {
        [&[serial, serial - 1][..], &load.to_le_bytes(), &[10 * serial, text, 0]].concat()
    };
    let folder =
        tsdl(fields, &[event(1, 0.1, b'x'), event(2, 0.5, b'y'), event(3, 2.0, b'x')].concat());
    for (condition, expected) in [
        ("state == BUSY", &[2, 3][..]),
        ("state != \"BUSY\"", &[1]),
        ("state ~ \"ID*\"", &[1]),
        ("state == 2", &[3]),
        ("load == 0.1", &[1]),
        ("load > 0.25 && load < 2", &[2]),
        ("a.b.c >= 20", &[2, 3]),
        ("a.s == x", &[1, 3]),
    ] {
        let lines = folder.ctf_json(&format!("--where '{condition}'"));
        assert_eq!(crate::ctf_run::serials(&lines), expected, "{condition}");
    }
    folder.ctf_print("--where 'a.d == 1'").fails(2, "a.d");
}

#[test]
fn contexts_are_shown_and_can_be_tested() {
    let metadata = "/* CTF 1.8 */
typealias integer { size = 8; } := u8;
trace { major = 1; minor = 8; byte_order = le; };
stream { packet.context := struct { u8 cpu_id; string board; }; event.context := struct { u8 vtid; u8 prio; }; };
event { name = tick; context := struct { u8 prio; }; fields := struct { u8 serial; }; };";
    let folder = Folder::of_metadata(metadata, b"\x03arm\0\x07\x14\x15\x01\x08\x1e\x1f\x02");
    let first = &folder.ctf_json("")[0];
    assert_eq!((&first["cpu"], &first["tid"]), (&json!(3), &json!(7)));
    assert_eq!(first["message"], "serial=1 {board=arm stream.prio=20 prio=21}");
    assert_eq!(
        first["context"],
        json!({ "cpu_id": 3, "board": "arm", "vtid": 7, "stream.prio": 20, "prio": 21 })
    );
    let selected = |flags| crate::ctf_run::serials(&folder.ctf_json(flags));
    assert_eq!(selected("--where 'prio == 31 && board == arm'"), [2]);
    assert_eq!(selected("--where 'stream.prio == 20' --cpu 3"), [1]);
    assert_eq!(selected("--tid 8"), [2]);
}

#[test]
fn text_from_a_trace_stays_text() {
    let evil = "\x1b[2J\r\n\"\u{9b}";
    let members = json!({
        evil: structure(json!({ evil: { "type": "null-terminated-string" } })),
        "label": fixed("unsigned-integer", 8, json!({ "mappings": { evil: [[0, 0]] } })),
    });
    let folder = ctf2(members, format!("{evil}\0\0").as_bytes());
    folder.edit("trace/metadata", |bytes| {
        let name = json!(format!("{evil}:{evil}")).to_string();
        *bytes = String::from_utf8_lossy(bytes).replace("\"test:event\"", &name).into_bytes();
    });
    assert_eq!(folder.ctf_json("")[0]["fields"], json!({ evil: { evil: evil }, "label": 0 }));
    // This file is cut, so that a gap and a fault name it.
    std::fs::write(folder.join(&format!("trace/{evil}")), "x").unwrap();
    for command in
        ["print", "print --format json", "info", "info --json", "print --where 'lable == 1'"]
    {
        let outcome = folder.run(&format!("tracemill {command} trace"));
        let text = outcome.out + &outcome.errors;
        assert!(
            !text.contains(['\x1b', '\r', '\u{9b}']) && !text.contains("\n\""),
            "{command}: {text:?}"
        );
    }
}
