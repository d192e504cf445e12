//! `recover` and `convert` on perf.data.

use std::fs;

use proptest::prelude::*;
use serde_json::{Value, json};
use tracemill_testkit::perf::{Body, Event, Layout, Record, Sample, Shape, bit, to_bytes};

use crate::perf_data::{column, folder, sample};
use crate::run::{Folder, recorded};

const LOST: u32 = 2;
const THROTTLE: u32 = 5;
const UNTHROTTLE: u32 = 6;
const LOST_SAMPLES: u32 = 13;
const CALLCHAIN_DEFERRED: u32 = 22;

/// A group of two counters, and a tracepoint.
fn events() -> [Event; 3] {
    let leader = Event { read_format: 0b1100, ..Event::clock(bit::READ) };
    [leader.clone(), Event { name: "faults".to_owned(), config: 2, ..leader }, Event::tick()]
}

/// Each step is a kind of record, a CPU and a task, and they are 10 ns apart.
fn records(steps: &[(u8, u32, i32)]) -> Vec<Record> {
    let record = |(time, &(kind, cpu, tid)): (u64, &(u8, u32, i32))| {
        let body = match kind {
            0 => Body::Comm(format!("name{}", time % 3)),
            1 => Body::Mmap { start: 0x1000, len: 0x1000, offset: 0, path: format!("/lib{time}") },
            2 => Body::Words(LOST, vec![100, time]),
            3 => Body::Round,
            4..7 => Body::Sample(Sample::tick(2, tid, "text")),
            _ => Body::Sample(Sample {
                read: vec![2, time * time, 100, time / 40, 101],
                ..Sample::at(0x1234)
            }),
        };
        body.at(time, tid).on(cpu)
    };
    (10..).step_by(10).zip(steps).map(record).collect()
}

fn steps() -> impl Strategy<Value = Vec<(u8, u32, i32)>> {
    prop::collection::vec((0..10u8, 0..3u32, 1..4), 20..60)
}

fn shapes() -> impl Strategy<Value = Shape> {
    let killed = Shape { layout: Layout::Killed, ..Shape::FILE };
    prop::sample::select(Shape::all().chain([killed; 3]).collect::<Vec<_>>())
}

/// A loss reaches back to its CPU's last sample, which may have been left out.
fn without_beginnings(losses: &[Value]) -> Vec<String> {
    let mut losses: Vec<_> = losses
        .iter()
        .map(|it| json!([it[0]["cause"], it[0]["count"], it[0]["end"], it[1]]).to_string())
        .collect();
    losses.sort();
    losses
}

proptest! {
    #![proptest_config(tracemill_testkit::seeded(60))]

    #[test]
    fn an_excerpt_shows_what_the_selection_does(
        steps in steps(),
        shape in prop::sample::select(Shape::all().collect::<Vec<_>>()),
        flags in prop::sample::subsequence(
            &["--from 105ns", "--to 330ns", "--cpu 0,2", "--tid 1,2", "--comm name[01]", "-e faults,tick"][..], 0..4),
        compression in prop::sample::select(&["none", "zstd"][..]),
    ) {
        let (folder, flags) = (Folder::of_bytes(&to_bytes(&events(), records(&steps), shape)), flags.join(" "));
        let expected = folder.shown(&format!("trace.dat {flags}")).0;
        let shown = folder.rewritten(&format!("convert trace.dat {flags} --compression {compression}"));
        prop_assert_eq!(shown.events, expected.events);
        prop_assert_eq!(without_beginnings(&shown.losses), without_beginnings(&expected.losses));
        prop_assert_eq!(shown.left_out.contains(&json!([null, 105, null])), flags.contains("--from"));
        prop_assert_eq!(shown.left_out.contains(&json!([330, null, null])), flags.contains("--to"));
        prop_assert_eq!(&serde_json::from_str::<Value>(&folder.run("tracemill info --json out").ok()).unwrap()["compression"], compression);
    }

    #[test]
    fn a_recovered_file_shows_what_the_damaged_one_does(
        steps in steps(), shape in shapes(), place: prop::sample::Index, is_cut: bool, junk: [u8; 8],
    ) {
        let mut bytes = to_bytes(&events(), records(&steps), shape);
        let at = 700 + place.index(bytes.len() - 708);
        if is_cut { bytes.truncate(at) } else { bytes[at..at + 8].copy_from_slice(&junk) }
        let folder = Folder::of_bytes(&bytes);
        let (expected, status) = folder.shown("trace.dat");
        prop_assume!(status != Some(2));
        prop_assert_eq!(folder.rewritten("recover trace.dat"), expected);
    }
}

#[test]
fn a_cpu_that_is_left_out_is_not_idle() {
    let folder = folder(&[Event::clock(0)], [0, 1, 2].map(|cpu| sample(5, 1, 1).on(cpu)));
    let shown = folder.rewritten("convert trace.dat --cpu 1");
    assert_eq!(shown.left_out, [json!([null, null, 0]), json!([null, null, 2])]);
    assert_eq!(folder.shown("out --cpu 1").0.left_out.len(), 0);
}

#[test]
fn gaps_that_cross_the_ends_stay_whole() {
    let throttling = |kind, time| Body::Words(kind, vec![time, 100, 100]).at(time, 1);
    let records = [
        Body::Words(LOST, vec![100, 7]).at(1, 1),
        throttling(THROTTLE, 2),
        throttling(UNTHROTTLE, 12),
        sample(14, 1, 1),
        throttling(THROTTLE, 18),
        throttling(THROTTLE, 25),
        Body::Words(LOST, vec![100, 5]).at(30, 1),
        Body::Words(LOST_SAMPLES, vec![14]).at(0, 0),
    ];
    let folder = folder(&[Event::clock(0)], records);
    let losses = folder.rewritten("convert trace.dat --from 10ns --to 20ns").losses;
    assert_eq!(losses, folder.shown("trace.dat --from 10ns --to 20ns").0.losses);
    assert_eq!(column(&losses, "/0/count"), json!([2, 5, null, null]));
}

#[test]
fn only_the_buffers_that_wrapped_have_wrapped_in_the_copy() {
    // 73 samples fill a page.
    let dump =
        |cpu, times: std::ops::Range<u64>| times.rev().map(move |time| sample(time, 1, 1).on(cpu));
    let event = Event { flags: vec![27], ..Event::clock(0) };
    let folder = folder(&[event], dump(0, 10..100).chain(dump(1, 50..123)));
    let losses = folder.rewritten("convert trace.dat --from 27ns").losses;
    assert_eq!(
        losses,
        [json!([{"cause": "overwritten", "count": null, "begin": null, "end": 50}, 1])]
    );
}

#[test]
fn a_deferred_stack_stays_with_its_sample() {
    const USER_DEFERRED: u64 = -640i64 as u64;
    let event = Event { flags: vec![38], ..Event::clock(bit::CALLCHAIN) };
    let call = |time| {
        let sample = Sample { callchain: vec![USER_DEFERRED, time], ..Sample::at(1) };
        let stack = Body::Words(CALLCHAIN_DEFERRED, vec![time, 2, 0x1000 + time, 0x2000]);
        [Body::Sample(sample).at(time, 1), stack.at(time + 5, 1)]
    };
    let folder = folder(&[event], [10, 20, 30].into_iter().flat_map(call));
    let events = folder.rewritten("convert trace.dat --from 20ns --to 21ns").events;
    assert_eq!(column(&events, "/stack/0/address"), json!([0x1000 + 20]));
    assert!(folder.run("tracemill info --json out").ok().contains("\"side_band_records\": 1,"));
}

#[test]
fn samples_that_do_not_compress_still_fit_in_records() {
    let noise = |seed: u64| {
        (seed * seed).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_mul(seed | 1)
            >> 1
    };
    let sample = |time: u64| {
        let callchain = (8000 * time..8000 * (time + 1)).map(noise).collect();
        Body::Sample(Sample { callchain, ..Sample::at(1) }).at(time, 1)
    };
    let folder = folder(&[Event::clock(bit::CALLCHAIN)], (1..5).map(sample));
    let script = "tracemill convert trace.dat --compression zstd -o packed &&
        tracemill convert packed --compression none -o twice && tracemill convert trace.dat -o once &&
        cmp once twice";
    folder.run(script).ok();
    assert!(folder.join("packed").metadata().unwrap().len() > 200_000);
}

#[test]
fn a_killed_recorder_s_tracepoints_get_formats_for_perf_alone() {
    let ticks = (1..4).map(|time| Body::Sample(Sample::tick(0, 1, "a")).at(time, 1).on(5));
    let shape = Shape { layout: Layout::Killed, ..Shape::FILE };
    let folder = Folder::of_bytes(&to_bytes(&[Event::tick()], ticks, shape));
    folder.run("tracemill recover trace.dat -o out").fails(0, "shown as bytes: 7.");
    let (shown, bytes) = (folder.shown("out").0, fs::read(folder.join("out")).unwrap());
    assert!(String::from_utf8_lossy(&bytes).contains("name: id7\nID: 7\n"));
    assert_eq!(
        (&shown.events[0]["event"], &shown.losses[0][0]["cause"]),
        (&json!("tracepoint:7"), &json!("cut_off"))
    );
    assert_eq!(folder.rewritten("recover trace.dat"), shown);
}

#[test]
fn an_excerpt_that_loses_its_note_does_not_look_whole() {
    let folder = folder(&[Event::clock(0)], [sample(5, 1, 1), sample(9, 1, 1)]);
    folder.run("tracemill convert trace.dat --to 6ns -o cut && truncate -s -5 cut").ok();
    assert_eq!(column(&folder.rewritten("recover cut").losses, "/0/cause"), json!(["damaged"]));
}

#[test]
fn real_recordings_come_through() {
    for name in
        ["perf-callchains.data", "perf-group.data", "perf-pipe-zstd.data", "perf-tracepoints.data"]
    {
        let folder = Folder::empty();
        let input = format!("{} --from +1ms", recorded(name).display());
        let events = folder.rewritten(&format!("convert {input}")).events;
        assert!(!events.is_empty() && events == folder.shown(&input).0.events, "{name}");
    }
}
