//! These run on the 2 MiB stack of a test's thread. Quadratic time would make them take minutes.

use tracemill_ctf_metadata::{MOST_ALIGNMENT, MOST_BITS, MOST_NESTING, MOST_TYPE_NAME};

use crate::{assert_refused, json_event, json_structure, sound, tsdl, tsdl_event};

const MANY: usize = 50_000;

fn each(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

#[test]
fn nesting_is_allowed_up_to_the_limit() {
    // The payload and the integer are two of the levels.
    let in_tsdl = |depth: usize| {
        tsdl_event(
            &("struct {".repeat(depth - 2)
                + "integer { size = 1; } a;"
                + &"} s;".repeat(depth - 2)),
        )
    };
    let in_json = |depth: usize| {
        let leaf = "{'type': 'variable-length-signed-integer', 'mappings': {'m': [[0, 0]]}}";
        json_event(&[(
            "s",
            &(2..depth).fold(leaf.into(), |inner: String, _| json_structure(&[("s", &inner)])),
        )])
    };
    let in_aliases = |depth: usize| {
        let aliases = each(depth - 2, |level| format!("typedef t{level} t{}[1];", level + 1));
        tsdl_event(&format!("typedef u8 t0; {aliases} t{} a;", depth - 2))
    };
    for file in [in_tsdl, in_json, in_aliases] {
        sound(file(MOST_NESTING));
        assert_refused(file(MOST_NESTING + 1), "nested deeper");
    }
}

#[test]
fn no_repeated_opening_overflows_the_stack() {
    for opening in ["struct {", "variant <a> {", "enum : struct {", "integer { a := "] {
        assert_refused(tsdl_event(&opening.repeat(MANY)), "nested deeper");
    }
    assert_refused(tsdl_event(&"enum : const ".repeat(MANY)), "must be an integer");
    assert_refused(tsdl_event(&format!("u8 a{};", "[1]".repeat(MANY))), "nested deeper");
    assert_refused(json_event(&[("a", &"[".repeat(MANY))]), "nested deeper");
    let (open, close) = ("(".repeat(MANY), ")".repeat(MANY));
    sound(tsdl_event(&format!("u8 {open}a{close}[{open}1{close}];")));
}

#[test]
fn an_alias_bomb_is_refused_before_it_is_expanded() {
    let doubling = |first: &str, levels| {
        let aliases =
            each(levels, |level| format!("typedef struct {{ t{level} a, b; }} t{};", level + 1));
        tsdl(&format!("typedef struct {{ {first} }} t0; {aliases}"))
    };
    assert_refused(doubling("", 60), "more field classes");
    assert_refused(doubling(&format!("u8 {};", "n".repeat(MANY)), 15), "more field classes");
    let events = each(100, |id| format!("event {{ id = {id}; fields := t19; }};"));
    assert_refused(doubling("", 19) + &events, "more field classes");
}

#[test]
fn sizes_are_limited() {
    let integer = |bits, alignment| {
        tsdl_event(&format!("integer {{ size = {bits}; align = {alignment}; }} a;"))
    };
    sound(integer(MOST_BITS, MOST_ALIGNMENT));
    assert_refused(integer(MOST_BITS + 1, 1), "above the limit");
    assert_refused(integer(1, 2 * MOST_ALIGNMENT), "above the limit");
    assert_refused(
        tsdl_event(&format!("{} a;", "t".repeat(MOST_TYPE_NAME + 1))),
        "longer than the limit",
    );
}

#[test]
fn many_members_labels_options_and_events_are_read() {
    let labels = each(MANY, |index| format!("o{index},"));
    let options = each(MANY, |index| format!("struct {{ u8 n; }} o{index};"));
    let members = each(MANY, |index| format!("u8 _n{index}, _a{index}[_n{index}][v.n];"));
    sound(tsdl_event(&format!(
        "enum : u32 {{ {labels} }} t; variant <t> {{ {options} }} v; {members}"
    )));

    let events = each(MANY, |id| {
        format!("struct s{id} {{ }}; event {{ id = {id}; fields := struct s{id}; }};")
    });
    assert_eq!(sound(tsdl(&events)).streams[&0].events.len(), MANY);
}
