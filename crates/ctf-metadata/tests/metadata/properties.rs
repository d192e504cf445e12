use proptest::prelude::*;
use proptest::sample::Index;
use tracemill_ctf_metadata::{MOST_ERRORS, parse};
use tracemill_testkit::seeded;

use crate::packets::packets;
use crate::{json, json_structure, sound, tsdl};

fn samples() -> [Vec<u8>; 4] {
    let in_tsdl = tsdl(
        r#"env { name = "a\x41\n"; n = -(2); }; clock { name = c; freq = 1000; offset = -5; };
        typealias integer { size = 27; align = 1; map = clock.c.value; } := unsigned long; // time
        struct header { enum : u8 { near = 0 ... 30, far } id;
            variant <id> { struct { unsigned long t; } near; struct { u32 id; } far; } v; } align(8);
        stream { id = 0; event.header := struct header; event.context := struct { u8 n; }; };
        event { name = "one"; id = 1; fields := struct { typedef string list[stream.event.context.n];
            list _a[2]; floating_point { exp_dig = 8; mant_dig = 24; } f; }; };
        event { name = two; id = 2; fields := struct { u8 n:3; u8 a[n]; }; };"#,
    );
    let members = json_structure(&[
        ("n", "'u8'"),
        (
            "o",
            "{'type': 'optional', 'selector-field-location': {'path': ['n']},
                'selector-field-ranges': [[1, 20]], 'field-class': 'u8'}",
        ),
        ("s", "{'type': 'dynamic-length-string', 'length-field-location': {'path': ['o']}}"),
    ]);
    let event = |id| {
        format!("{{'type': 'event-record-class', 'id': {id}, 'payload-field-class': {members}}}")
    };
    let in_json = json(&[
        "{'type': 'clock-class', 'id': 'c', 'frequency': 10, 'offset-from-origin': {'seconds': -1}}",
        "{'type': 'data-stream-class', 'default-clock-class-id': 'c'}",
        &event(1),
        &event(2),
    ]);
    [
        packets(&in_tsdl, 90, 1, u32::to_le_bytes),
        packets(&in_json, 90, 2, u32::to_be_bytes),
        in_tsdl.into(),
        in_json.into(),
    ]
}

#[test]
fn a_cut_anywhere_is_no_other_error_and_changes_no_event() {
    for file in samples() {
        let whole = sound(&file);
        for length in 0..file.len() {
            let parsed = parse(&file[..length]);
            assert!(parsed.errors.iter().all(|error| error.is_cut_off), "{length}: {parsed:?}");
            assert!(parsed.class.is_some() || !parsed.errors.is_empty());
            for stream in parsed.class.iter().flat_map(|class| class.streams.values()) {
                assert!(
                    stream.events.iter().all(|(id, event)| *event == whole.streams[&0].events[id])
                );
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(4000))]

    /// Each edit sets a byte, and copies a piece of the file to another place.
    #[test]
    fn damage_is_reported_within_the_file(
        sample in 0..4usize,
        edits in prop::collection::vec((any::<[Index; 2]>(), 0..12usize, any::<Option<u8>>()), 1..4),
    ) {
        let mut file = samples()[sample].clone();
        for (places, length, byte) in edits {
            let [from, to] = places.map(|place| place.index(file.len() - length));
            file.copy_within(from..from + length, to);
            file[from] = byte.unwrap_or(file[from]);
        }
        let parsed = parse(&file);
        prop_assert!(parsed.class.is_some() || !parsed.errors.is_empty());
        prop_assert!(parsed.errors.len() <= MOST_ERRORS);
        prop_assert!(parsed.errors.iter().all(|error| error.offset <= file.len() as u64));
    }
}
