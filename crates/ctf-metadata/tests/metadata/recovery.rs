use tracemill_ctf_metadata::{MOST_ERRORS, Parsed, parse};

use crate::{json, tsdl};

/// The ids of each stream and its events.
fn ids(parsed: &Parsed) -> Vec<(u64, Vec<u64>)> {
    let streams = parsed.class.as_ref().unwrap().streams.values();
    streams.map(|stream| (stream.id, stream.events.keys().copied().collect())).collect()
}

#[test]
fn blank_metadata_is_cut_off() {
    for file in [&b""[..], b" \n", &[0; 64], b"/* CTF 1.8 */"] {
        let parsed = parse(file);
        assert!(parsed.class.is_none() && parsed.errors[0].is_cut_off, "{parsed:?}");
    }
}

#[test]
fn what_comes_before_a_cut_is_kept() {
    let stream = "{'type': 'data-stream-class'}";
    for file in [
        tsdl("event { id = 4; }; event { id = 5; fields := struct { u3"),
        json(&[stream, "{'type': 'event-record-class', 'id': 4}"]) + "\x1e{\"type\": \"ev",
    ] {
        let parsed = parse(file.as_bytes());
        assert_eq!(ids(&parsed), [(0, vec![4])]);
        let errors = parsed.errors.iter().map(|error| (error.offset, error.is_cut_off));
        assert_eq!(Vec::from_iter(errors), [(file.len() as u64, true)]);
    }
}

#[test]
fn a_stream_that_is_cut_is_not_taken_to_be_implicit() {
    assert!(parse(tsdl("stream { event.header := ").as_bytes()).class.is_none());
    assert!(parse(tsdl("clock { na").as_bytes()).class.is_none());
}

#[test]
fn a_bad_event_is_left_out() {
    let file = tsdl(
        "event { id = 1; fields := struct { struct { u9 a; } s; }; };
event { id = 2; };
event { id = 3; fields := struct { u8 a[n]; }; };
event { id = 2; };",
    );
    let parsed = parse(file.as_bytes());
    assert_eq!(ids(&parsed), [(0, vec![2])]);
    let places = parsed.errors.iter().filter_map(|error| error.line_and_column);
    assert_eq!(Vec::from_iter(places), [(5, 45), (7, 41), (8, 1)]);

    let file =
        json(&["{'type': 'data-stream-class'}", "{'type' 1}", "{'type': 'event-record-class'}"]);
    let parsed = parse(file.as_bytes());
    assert_eq!(ids(&parsed), [(0, vec![0])]);
    assert_eq!(parsed.errors[0].line_and_column, Some((5, 10)));
}

#[test]
fn a_bad_stream_takes_only_its_events_with_it() {
    let file = tsdl(
        "stream { id = 1; event.header := struct { u9 a; }; }; stream { id = 2; };
         event { id = 5; stream_id = 1; }; event { id = 6; stream_id = 2; }; event { id = 7; };",
    );
    let parsed = parse(file.as_bytes());
    assert_eq!((ids(&parsed), parsed.errors.len()), (vec![(2, vec![6])], 1));
}

#[test]
fn nothing_is_kept_without_the_packet_header() {
    let file = json(&[
        "{'type': 'trace-class', 'packet-header-field-class': 1}",
        "{'type': 'data-stream-class'}",
    ]);
    assert!(parse(file.as_bytes()).class.is_none());
}

#[test]
fn the_cut_is_among_the_errors_however_many_there_are() {
    let errors = parse(tsdl(&("nonsense x;".repeat(50) + "event {")).as_bytes()).errors;
    assert_eq!(errors.len(), MOST_ERRORS);
    assert!(errors[MOST_ERRORS - 1].is_cut_off);
}
