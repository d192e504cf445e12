use tracemill_ctf_metadata::ClockClass;

use crate::sketch::scope;
use crate::{assert_refused, sound, tsdl};

const MAPPED: &str = "
    typealias integer { size = 64; map = clock.one.value; } := one_t;
    typealias integer { size = 27; map = clock.two.value; } := two_t;
    clock { name = one; }; clock { name = two; };";

fn clock_of(rest: &str) -> ClockClass {
    let file = tsdl(&format!("{rest} stream {{ event.header := struct {{ u32 timestamp; }}; }};"));
    sound(file).streams[&0].clock.as_deref().unwrap().clone()
}

#[test]
fn the_packet_header_has_roles_by_name() {
    let class = sound(
        r#"typealias integer { size = 8; } := u8;
        trace { byte_order = le; uuid = "00010203-0405-0607-0809-0A0B0C0D0E0F";
            packet.header := struct { integer { size = 32; } magic; u8 uuid[16];
                struct { u8 stream_id; } inner; u8 stream_instance_id; }; };"#,
    );
    assert_eq!(
        scope(&class.packet_header),
        "magic: u32!Magic, uuid: uuid[16], inner: {stream_id: u8!StreamClassId}, stream_instance_id: u8!StreamId"
    );
    assert_eq!(class.uuid.unwrap().to_vec(), Vec::from_iter(0..16));
    assert_eq!(class.uid.unwrap(), "00010203-0405-0607-0809-0a0b0c0d0e0f");
}

#[test]
fn stream_scopes_have_roles_by_name_if_the_type_suits() {
    let class = sound(tsdl(
        "stream { packet.context := struct { u32 timestamp_begin, timestamp_end, packet_size,
                events_discarded, packet_seq_num; string content_size; };
            event.header := struct { enum : u8 { big = 255 } id;
                variant <id> { struct { u32 id, timestamp; } big; } v; };
            event.context := struct { u8 id, timestamp; }; };",
    ));
    let stream = &class.streams[&0];
    assert_eq!(
        scope(&stream.packet_context),
        "timestamp_begin: u32!Timestamp, timestamp_end: u32!EndTimestamp, packet_size: u32!TotalLength, \
         events_discarded: u32!DiscardedEvents, packet_seq_num: u32!SequenceNumber, content_size: Utf8"
    );
    assert_eq!(
        scope(&stream.event_header),
        "id: u8>Shared(0)!EventClassId big=255, \
         v: Shared(0)<big=255: {id: u32!EventClassId, timestamp: u32!Timestamp}>"
    );
    assert_eq!(scope(&stream.common_context), "id: u8, timestamp: u8");
}

#[test]
fn an_unmapped_timestamp_has_the_only_clock_or_one_of_nanoseconds() {
    assert_eq!(clock_of("").frequency, 1_000_000_000);
    assert_eq!(clock_of("clock { name = slow; freq = 50; };").frequency, 50);
    assert_eq!(sound(tsdl("clock { name = unused; };")).streams[&0].clock, None);
}

#[test]
fn of_several_clocks_that_of_the_event_header_counts() {
    let class = sound(tsdl(&format!(
        "{MAPPED} stream {{ packet.context := struct {{ one_t timestamp_begin; }};
            event.header := struct {{ two_t a; one_t b; }}; }};"
    )));
    let stream = &class.streams[&0];
    assert_eq!(stream.clock.as_ref().unwrap().name.as_deref(), Some("two"));
    assert_eq!(scope(&stream.packet_context), "timestamp_begin: u64");
    assert_eq!(scope(&stream.event_header), "a: u27@1!Timestamp, b: u64");
}

#[test]
fn whole_seconds_move_out_of_the_cycles() {
    let offset = |cycles: i32| {
        let clock = clock_of(&format!(
            "clock {{ name = c; freq = 100; offset_s = 5; offset = {cycles}; }};"
        ));
        (clock.offset_seconds, clock.offset_cycles)
    };
    assert_eq!([offset(250), offset(-1), offset(-700)], [(7, 50), (4, 99), (-2, 0)]);
}

#[test]
fn the_monotonic_clock_of_lttng_counts_from_the_epoch() {
    let is_epoch = |tracer: &str| {
        clock_of(&format!("clock {{ name = monotonic; }}; env {{ tracer_name = \"{tracer}\"; }};"))
            .origin_is_unix_epoch
    };
    assert!(is_epoch("lttng-ust") && !is_epoch("other"));
}

#[test]
fn slots_are_shared_in_the_trace_and_own_in_each_event() {
    let class = sound(tsdl(
        "stream { id = 3; event.context := struct { u8 n; }; };
         event { context := struct { u8 m; }; fields := struct { u8 a[stream.event.context.n], b[event.context.m]; }; };
         event { id = 1; fields := struct { u8 k; u8 a[k], b[stream.event.context.n]; }; };",
    ));
    let stream = &class.streams[&3];
    assert_eq!(scope(&stream.common_context), "n: u8>Shared(0)");
    assert_eq!(scope(&stream.events[&0].specific_context), "m: u8>Own(0)");
    assert_eq!(scope(&stream.events[&0].payload), "a: [Shared(0)] u8, b: [Own(0)] u8");
    assert_eq!(
        scope(&stream.events[&1].payload),
        "k: u8>Own(0), a: [Own(0)] u8, b: [Shared(0)] u8"
    );
}

#[test]
fn an_event_has_a_name_a_level_and_a_uri() {
    let class = sound(tsdl(
        r#"event { name = "a:b"; loglevel = 13; model.emf.uri = "x://y"; };
           event { name = bare; id = 1; loglevel = 15; };
           callsite { name = "a:b"; line = 3; };"#,
    ));
    let events = class.streams[&0].events.values();
    let found =
        events.map(|event| (event.name.as_deref(), event.log_level, event.emf_uri.as_deref()));
    assert_eq!(
        Vec::from_iter(found),
        [(Some("a:b"), Some(13), Some("x://y")), (Some("bare"), None, None)]
    );
}

#[test]
fn a_refusal_names_the_rule() {
    for (rest, rule) in [
        ("trace { byte_order = le; };", "only one `trace`"),
        ("clock { name = c; freq = 0; };", "must not be zero"),
        ("clock { name = c; uuid = \"1-2-3-4-5\"; };", "groups of 8"),
        ("stream { event.header := u8; };", "must be a structure"),
        (
            "stream { event.header := struct { integer { size = 8; map = clock.c.value; } t; }; };",
            "`c`, must be declared",
        ),
        ("stream { }; stream { id = 0; };", "0 is repeated"),
        ("stream { }; stream { id = 1; }; event { };", "must have a `stream_id`"),
        ("stream { }; event { stream_id = 1; };", "1, must be declared"),
        (
            "event { context := struct { u8 a[event.fields.n]; }; fields := struct { u8 n; }; };",
            "must come before",
        ),
    ] {
        assert_refused(tsdl(rest), rule);
    }
    assert_refused("trace { };", "`byte_order` must be set");
    assert_refused("/* CTF 3.1 */ trace { byte_order = le; };", "must be 1.8");
}
