use tracemill_ctf_metadata::EnvironmentValue;

use crate::{assert_refused, payload, sound, tsdl, tsdl_event};

#[track_caller]
fn check(members: &str, expected: &str) {
    assert_eq!(payload(tsdl_event(members)), expected);
}

#[test]
fn scalars_have_defaults_and_attributes() {
    check("integer { size = 3; } a; integer { size = 16; novel = 1; } b;", "a: u3@1, b: u16");
    check(
        "integer { size = 0x40; align = 040; signed = TRUE; base = x; byte_order = network; } a;",
        "a: i64be@32/16",
    );
    check("floating_point { exp_dig = 11; mant_dig = 53; } a; string b;", "a: f64 e11, b: Utf8");
    check("u32 low:5, high:27;", "low: u5@1, high: u27@1");
}

#[test]
fn integers_that_start_alike_are_not_confused() {
    check("integer { /* } */ size = 8; } a; integer { /* } */ size = 16; } b;", "a: u8, b: u16");
}

#[test]
fn the_native_order_is_that_of_a_late_trace_block() {
    let file = "event { fields := struct {
        integer { size = 16; } a; integer { size = 16; byte_order = le; } b; }; };
        trace { byte_order = be; };";
    assert_eq!(payload(file), "a: u16be, b: u16");
}

#[test]
fn alignment_comes_from_members_but_not_from_options() {
    check(
        "typealias integer { size = 8; align = 64; } := wide; enum : u8 { x } tag;
         struct { wide a[1]; } align(16) s; struct { variant <tag> { wide x; } v; } align(2) t;",
        "tag: u8>Own(0) x=0, s: {a: [1]@64 u8@64}@64, t: {v: Own(0)<x=0: u8@64>}@2",
    );
}

#[test]
fn aliases_are_scoped() {
    check("struct { typedef u32 u8; u8 a; } s; u8 b;", "s: {a: u32}, b: u8");
    check("struct pair { u8 a, b; }; struct pair p;", "p: {a: u8, b: u8}");
    check(
        "typealias u32 := unsigned long; typealias u32 := struct page *; typealias u8 := const char *;
         unsigned long a; struct page *b; const char *c; const u8 d;",
        "a: u32, b: u32/16, c: u8/16, d: u8",
    );
    assert_refused(tsdl_event("struct { typedef u8 t; } s; t a;"), "`t` must be declared");
}

#[test]
fn the_first_dimension_is_the_outermost() {
    check("typedef u8 row[3]; u8 n; row a[2][n];", "n: u8>Own(0), a: [2] [Own(0)] [3] u8");
    check("u8 (a[2])[3];", "a: [2] [3] u8");
}

#[test]
fn only_aligned_bytes_with_an_encoding_are_text() {
    check(
        "typealias integer { size = 8; encoding = UTF8; } := char; u8 n; char a[2][n]; char b;
         integer { size = 8; align = 1; encoding = ASCII; } c[4];",
        "n: u8>Own(0), a: [2] Utf8[Own(0)], b: u8, c: [4]@1 u8@1",
    );
}

#[test]
fn labels_count_on_and_merge() {
    check(
        r#"typealias integer { size = 8; signed = 1; } := int;
           enum { a = -2, b, "c d" = 5 ... 7, a, e = 'A', } x;"#,
        "x: i8 a=-2+8 b=-1 c d=5..7 e=65",
    );
}

/// As babeltrace 2.1.1 prints them, before and after its table grows.
#[test]
fn overlapping_labels_are_in_the_order_of_babeltrace() {
    let order = |labels: &str| {
        let declared = labels.replace(' ', " = 1, ");
        payload(tsdl_event(&format!("enum : u8 {{ {declared} = 1 }} x;"))).replace("=1", "")
    };
    assert_eq!(order("zebra apple mango kiwi b a"), "x: u8 a b kiwi mango apple zebra");
    assert_eq!(
        order("a b c d e f g h i j k l m n a_longer_label"),
        "x: u8 a_longer_label a b h n d k c i f g e j l m"
    );
}

#[test]
fn options_take_the_ranges_of_their_labels() {
    check(
        "variant choice { u8 _a; string b; u32 c; }; enum : u8 { a = 1 ... 3, b, a = 9 } _tag;
         variant choice <tag> v;",
        "tag: u8>Own(0) a=1..3+9 b=4, v: Own(0)<a=1..3+9: u8 | b=4: Utf8 | c=: u32>",
    );
}

#[test]
fn one_underscore_is_dropped_unless_names_would_clash() {
    check("u8 _a, __a, _event;", "a: u8, _a: u8, event: u8");
    check("u8 __a, _a, a;", "__a: u8, _a: u8, a: u8");
}

#[test]
fn a_length_is_the_nearest_earlier_suitable_field() {
    check("u8 n; struct { u32 n; u8 a[n]; } s;", "n: u8, s: {n: u32>Own(0), a: [Own(0)] u8}");
    check("u8 n; struct { u8 a[n]; u32 n; } s;", "n: u8>Own(0), s: {a: [Own(0)] u8, n: u32}");
    check(
        "u8 n; typedef u8 list[n]; struct { string n; list a; } s;",
        "n: u8>Own(0), s: {n: Utf8, a: [Own(0)] u8}",
    );
    check(
        "struct { u8 n; } s; u8 a[s.n], b[event.fields.s.n];",
        "s: {n: u8>Own(0)}, a: [Own(0)] u8, b: [Own(0)] u8",
    );
}

#[test]
fn each_use_of_an_alias_has_its_own_slots() {
    check(
        "struct list { u8 n; u8 a[n]; } x, y;",
        "x: {n: u8>Own(0), a: [Own(0)] u8}, y: {n: u8>Own(1), a: [Own(1)] u8}",
    );
}

#[test]
fn a_path_goes_through_all_options_or_a_named_one() {
    check(
        "enum : u8 { x, y } t; variant <t> { struct { u8 n; } x; struct { u32 n; } y; } v;
         u8 a[v.n], b[v.y.n];",
        "t: u8>Own(0) x=0 y=1, v: Own(0)<x=0: {n: u8>Own(1)} | y=1: {n: u32>Own(1)>Own(2)}>, \
         a: [Own(1)] u8, b: [Own(2)] u8",
    );
}

#[test]
fn a_length_can_be_in_the_environment() {
    assert_eq!(payload(tsdl_event("u8 a[env.cpus];") + "env { cpus = 4; };"), "a: [4] u8");
}

#[test]
fn literals_are_those_of_c() {
    let class = sound(tsdl(
        r#"env { a = -(0x10UL); b = L"\x41\102\t\"\u00e9\0lost"; c = 18446744073709551615; }; // end"#,
    ));
    assert_eq!(class.environment["a"], EnvironmentValue::Integer(-16));
    assert_eq!(class.environment["b"], EnvironmentValue::Text("AB\t\"é".into()));
    assert_eq!(class.environment["c"], EnvironmentValue::Integer(u64::MAX.into()));
}

#[test]
fn a_refusal_names_the_rule() {
    for (members, rule) in [
        ("integer { align = 8; } a;", "`size` must be set"),
        ("integer { size = 0; } a;", "at least one bit"),
        ("integer { size = 8; size = 8; } a;", "set twice"),
        ("integer { size = 8; align = 3; } a;", "power of two"),
        ("integer { size = 08; } a;", "integer constant"),
        ("u8 a; u8 a;", "`a` is repeated"),
        ("u8 stream;", "keyword `stream`"),
        ("typedef u8 t; typedef u8 t;", "declared twice"),
        ("struct s { struct s inner; } a;", "`struct s` must be declared"),
        ("enum : struct { } { a } e;", "must be an integer"),
        ("enum : u8 { a = -1 } e;", "must not be negative"),
        ("enum : u8 { a = 2 ... 1 } e;", "must not end before"),
        ("u8 a[-1];", "unsigned integer"),
        ("u8 a[n];", "must name a field"),
        ("u8 a[n]; u8 n;", "must come before"),
        ("string n; u8 a[n];", "must be an unsigned integer"),
        ("integer { size = 65; } n; u8 a[n];", "limit of 64 bits"),
        ("struct { u8 n; } s[2]; u8 a[s.n];", "must not be in an array"),
        ("u8 t; variant <t> { u8 a; } v;", "must be an enumeration"),
        ("variant { u8 a; } v;", "must have a tag"),
        ("enum : u8 { b } t; variant <t> { u8 a; } v;", "can select"),
    ] {
        assert_refused(tsdl_event(members), rule);
    }
}
