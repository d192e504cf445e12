use tracemill_ctf_metadata::{ClockClass, EnvironmentValue};

use crate::sketch::scope;
use crate::{assert_refused, json, json_event, json_structure, payload, sound};

fn fixed(kind: &str, rest: &str) -> String {
    format!("{{'type': 'fixed-length-{kind}', 'byte-order': 'big-endian', 'alignment': 8, {rest}}}")
}

fn blob(location: &str) -> String {
    format!("{{'type': 'dynamic-length-blob', 'length-field-location': {location}}}")
}

fn array_of(element: &str) -> String {
    format!(
        "{{'type': 'static-length-array', 'length': 2, 'minimum-alignment': 8, 'element-field-class': {element}}}"
    )
}

fn variant(selector: &str, first: &str, second: &str) -> String {
    format!(
        "{{'type': 'variant', 'selector-field-location': {{'path': ['{selector}']}}, 'options': [
            {{'name': 'x', 'selector-field-ranges': [[0, 0]], 'field-class': {first}}},
            {{'selector-field-ranges': [[1, 9]], 'field-class': {second}}}]}}"
    )
}

#[test]
fn each_leaf_is_read() {
    for (class, expected) in [
        (fixed("bit-array", "'length': 100, 'bit-order': 'first-to-last'"), "bits100be~"),
        (
            fixed("bit-map", "'length': 8, 'flags': {'z': [[0, 1]], 'a': [[7, 7]]}"),
            "bits8be a=7 z=0..1",
        ),
        (fixed("boolean", "'length': 1, 'bit-order': 'last-to-first'"), "bool1be"),
        (
            fixed(
                "signed-integer",
                "'length': 5, 'preferred-display-base': 2, 'mappings': {'m': [[-3, 3]]}",
            ),
            "i5be/2 m=-3..3",
        ),
        (fixed("floating-point-number", "'length': 16"), "f16be e5"),
        (fixed("floating-point-number", "'length': 128"), "f128be e15"),
        (fixed("floating-point-number", "'length': 160"), "f160be e16"),
        (fixed("floating-point-number", "'length': 256"), "f256be e19"),
        ("{'type': 'variable-length-signed-integer', 'novel': [1, 2,],}".into(), "ileb"),
        (
            "{'type': 'null-terminated-string', 'encoding': 'utf-16be'}".into(),
            "Utf16 { is_big_endian: true }",
        ),
        ("{'type': 'static-length-string', 'length': 4}".into(), "Utf8[4]"),
        ("{'type': 'static-length-blob', 'length': 0}".into(), "blob[0]"),
    ] {
        assert_eq!(payload(json_event(&[("_a,]", &class)])), format!("_a,]: {expected}"));
    }
}

#[test]
fn overlapping_labels_are_in_the_order_of_babeltrace() {
    let labels = "a b c d e f g h i j k l m n a_longer_label".split(' ');
    let mappings = Vec::from_iter(labels.map(|label| format!("'{label}': [[1, 1]]"))).join(",");
    let class = fixed("unsigned-integer", &format!("'length': 8, 'mappings': {{{mappings}}}"));
    assert_eq!(
        payload(json_event(&[("x", &class)])).replace("=1", ""),
        "x: u8be m l a_longer_label a b h d k n i c f g e j"
    );
}

#[test]
fn a_null_goes_up_one_structure() {
    let inner = json_structure(&[
        ("n", "'u8'"),
        ("near", &blob("{'path': ['n']}")),
        ("far", &array_of(&blob("{'path': [null, 'other', null, 'n']}"))),
    ]);
    assert_eq!(
        payload(json_event(&[("n", "'u8'"), ("s", &inner)])),
        "n: u8@1>Own(1), s: {n: u8@1>Own(0), near: blob[Own(0)], far: [2] blob[Own(1)]}"
    );
}

#[test]
fn a_location_enters_the_array_and_the_option_that_it_is_in() {
    let location = "{'origin': 'event-record-payload', 'path': ['a', 'n']}";
    let option = json_structure(&[("n", "'u8'"), ("b", &blob(location))]);
    assert_eq!(
        payload(json_event(&[("t", "'u8'"), ("a", &array_of(&variant("t", &option, &option)))])),
        "t: u8@1>Own(0), a: [2] Own(0)<x=0: {n: u8@1>Own(1), b: blob[Own(1)]} | =1..9: {n: u8@1>Own(2), b: blob[Own(2)]}>"
    );
}

#[test]
fn the_fields_in_options_and_optionals_share_a_slot() {
    let optional =
        "{'type': 'optional', 'selector-field-location': {'path': ['on']}, 'field-class': 'u8'}";
    let members = [
        ("on", &*fixed("boolean", "'length': 8")),
        ("t", "{'type': 'variable-length-signed-integer'}"),
        ("v", &variant("t", "'u8'", optional)),
        ("b", &blob("{'path': ['v']}")),
    ];
    assert_eq!(
        payload(json_event(&members)),
        "on: bool8be>Own(1), t: ileb>Own(0), \
         v: signed Own(0)<x=0: u8@1>Own(2) | =1..9: if Own(1)=1 u8@1>Own(2)>, b: blob[Own(2)]"
    );
}

#[test]
fn a_repeated_member_is_numbered() {
    assert_eq!(payload(json_event(&[("a", "'u8'"), ("a", "'u8'")])), "a: u8@1, a#2: u8@1");
}

#[test]
fn fragments_make_a_trace() {
    let uuid = json_structure(&[(
        "u",
        "{'type': 'static-length-blob', 'length': 16, 'roles': ['metadata-stream-uuid']}",
    )]);
    let header = json_structure(&[(
        "t",
        "{'type': 'variable-length-unsigned-integer', 'roles': ['default-clock-timestamp']}",
    )]);
    let class = sound(json(&[
        &format!(
            "{{'type': 'trace-class', 'name': 'n', 'environment': {{'a': -1}}, 'packet-header-field-class': {uuid}}}"
        ),
        "{'type': 'clock-class', 'id': 'c', 'uid': 'u', 'frequency': 10, 'origin': 'unix-epoch',
          'offset-from-origin': {'seconds': -4, 'cycles': 25}}",
        &format!(
            "{{'type': 'data-stream-class', 'id': 2, 'default-clock-class-id': 'c', 'event-record-header-field-class': {header}}}"
        ),
        "{'type': 'event-record-class', 'id': 7, 'data-stream-class-id': 2,
          'attributes': {'lttng.org,2009': {'log-level': 'debug:line', 'emf-uri': 'x://y'}}}",
    ]));
    assert_eq!((class.major_version, class.name.as_deref()), (2, Some("n")));
    assert_eq!(class.environment["a"], EnvironmentValue::Integer(-1));
    assert_eq!(scope(&class.packet_header), "u: uuid[16]");
    let stream = &class.streams[&2];
    let clock = ClockClass {
        uid: Some("u".into()),
        frequency: 10,
        offset_seconds: -2,
        offset_cycles: 5,
        origin_is_unix_epoch: true,
        ..ClockClass::default()
    };
    assert_eq!(stream.clock.as_deref(), Some(&clock));
    assert_eq!(scope(&stream.event_header), "t: uleb!Timestamp");
    assert_eq!(
        (stream.events[&7].log_level, stream.events[&7].emf_uri.as_deref()),
        (Some(13), Some("x://y"))
    );
}

#[test]
fn the_spellings_of_the_drafts_are_read() {
    let length = fixed("unsigned-enumeration", "'length': 8, 'mappings': {'m': [[1, 1]]}");
    let members = [("n", &*length), ("b", &blob("['event-record-payload', 'n']"))];
    assert_eq!(payload(json_event(&members)), "n: u8be>Own(0) m=1, b: blob[Own(0)]");

    let class = sound(json(&[
        "{'type': 'clock-class', 'name': 'c', 'frequency': 1, 'offset': {'seconds': 9}}",
        "{'type': 'data-stream-class', 'default-clock-class-name': 'c'}",
    ]));
    assert_eq!(class.streams[&0].clock.as_ref().unwrap().offset_seconds, 9);
}

#[test]
fn a_refusal_names_the_rule() {
    for (class, rule) in [
        ("'u9'".into(), "alias `u9` must be declared"),
        ("{'type': 'union'}".into(), "`union` is not a type"),
        (fixed("boolean", "'length': -1"), "`length` must be an unsigned integer"),
        (fixed("floating-point-number", "'length': 96"), "not 96"),
        (fixed("bit-map", "'length': 8, 'flags': {'a': [[8, 8]]}"), "only bits that it has"),
        (
            fixed("unsigned-integer", "'length': 8, 'roles': ['data-stream-id']"),
            "not allowed in the payload",
        ),
        (blob("{'path': [null, 'a']}"), "must name a field"),
        (blob("{'path': ['a']}"), "must come before"),
        (blob("{'path': ['a', null]}"), "must end with a name"),
    ] {
        assert_refused(json_event(&[("a", &class)]), rule);
    }
    let header = json_structure(&[(
        "t",
        &fixed("unsigned-integer", "'length': 8, 'roles': ['default-clock-timestamp']"),
    )]);
    let stream =
        format!("{{'type': 'data-stream-class', 'event-record-header-field-class': {header}}}");
    assert_refused(json(&[&stream]), "`default-clock-class-id`");
    assert_refused("\x1e{\"type\": \"trace-class\"}", "must be a preamble");
    assert_refused(
        r#"{"type": "preamble", "version": 2, "extensions": {"example.org": {"zip": {}}}}"#,
        "extension `zip` of `example.org`",
    );
}
