//! The same events give the same output, whatever file they are in.

use serde_json::json;
use tracemill_testkit::dat::{Event, Instance, Record, Recording, Shape, Workload};

use crate::run::{Folder, json_lines, ticks};

#[test]
fn an_event_has_these_keys_and_this_line() {
    let tick = Event::Tick { serial: u64::MAX, state: -1, label: "né".into() };
    let folder = Folder::of_cpus([vec![], vec![tick.at(12_000_000_345, 2)]]);
    let message = "serial=18446744073709551615 state=failed label=né";
    let expected = json!({
        "time": 12_000_000_345u64, "cpu": 1, "tid": 2, "comm": "two", "event": "test:tick",
        "fields": { "serial": u64::MAX, "state": -1, "label": "né" },
        "message": message, "stream": "trace.dat:cpu1",
    });
    assert_eq!(folder.json(""), [expected]);
    assert_eq!(
        folder.run("tracemill print trace.dat").ok(),
        format!("    12.000000345 [001] .....             two-2       test:tick: {message}\n")
    );
}

#[test]
fn every_version_compression_byte_order_word_and_page_size_reads_alike() {
    let mut recording = Workload { cpus: 3, events_per_cpu: 2000 }.recording();
    let long = Event::Tick { serial: 1, state: 1, label: "y".repeat(500) };
    let rare = vec![
        Event::Step(-7).at(5, 1),
        long.at(1 << 40, 9),
        Record::Lost(Some(3)),
        Event::tick(2).at(1 << 41, 0),
    ];
    recording.instances.push(Instance::new("side", [vec![], rare]));
    let read = |shape| {
        let folder = Folder::of_bytes(&recording.to_bytes(shape));
        let mut json = folder.json("");
        // These are strings packed into words, which read as other numbers in the other byte order.
        json[0]["fields"]["buf"].take();
        (folder.print(""), json, folder.report(""))
    };
    let plain = read(Shape::V6);
    assert_eq!(plain.1.len(), 6004);
    assert_eq!(
        plain.0[0],
        "0.000000005 side [001] ..... one-1 ftrace:bprint: outer: step -7 of all"
    );
    for shape in Shape::all() {
        let (text, json, report) = read(shape);
        assert_eq!(
            (text.len(), json.len(), report.len()),
            (plain.0.len(), plain.1.len(), plain.2.len()),
            "{shape:?}"
        );
        assert_eq!(text.iter().zip(&plain.0).find(|(a, b)| a != b), None, "{shape:?}");
        assert_eq!(json.iter().zip(&plain.1).find(|(a, b)| a != b), None, "{shape:?}");
        assert_eq!(report.lines().zip(plain.2.lines()).find(|(a, b)| a != b), None, "{shape:?}");
    }
}

#[test]
fn equal_times_go_to_the_top_instance_and_the_lowest_cpu() {
    let mut recording = Recording::new([ticks([2]), ticks([1, 2])]);
    recording.instances.push(Instance::new("side", [ticks([2])]));
    let streams: Vec<_> =
        Folder::of(&recording).json("").iter().map(|line| line["stream"].clone()).collect();
    assert_eq!(
        streams,
        ["trace.dat:cpu1", "trace.dat:cpu0", "trace.dat:cpu1", "trace.dat:side:cpu0"]
    );
}

#[test]
fn a_trace_is_known_by_its_content_and_may_be_piped() {
    let folder = Folder::of_cpus([ticks(1..100)]);
    let expected = folder.run("tracemill print trace.dat").ok();
    for line in [
        "cp trace.dat 'my notes.txt'; tracemill print 'my notes.txt'",
        "cat trace.dat | tracemill print -",
        "tracemill print <(cat trace.dat)",
        "tracemill print .",
    ] {
        assert_eq!(folder.run(line).ok(), expected, "{line}");
    }
}

#[test]
fn unknown_options_are_skipped() {
    let recording = Recording::new([ticks([1])]).with_text_option(999, "later");
    for shape in Shape::CONTAINERS {
        assert_eq!(Folder::of_bytes(&recording.to_bytes(shape)).serials(""), [1]);
    }
}

#[test]
fn a_latency_tracers_text_is_given_line_by_line() {
    let mut recording = Recording::new([vec![]]);
    recording.instances[0].text =
        Some("# tracer: irqsoff\n  <idle>-0  0d..1  1us: do_idle\n".into());
    for shape in Shape::CONTAINERS {
        let lines = Folder::of_bytes(&recording.to_bytes(shape)).json("");
        let messages: Vec<_> = lines.iter().map(|line| &line["message"]).collect();
        assert_eq!(messages, ["# tracer: irqsoff", "  <idle>-0  0d..1  1us: do_idle"], "{shape:?}");
        assert!(
            lines[0]["time"].is_null() && lines[0]["cpu"].is_null() && lines[0]["tid"].is_null()
        );
    }
}

#[test]
fn an_event_with_no_format_is_shown_as_bytes_and_reported() {
    let folder = Folder::of_cpus([[vec![Event::Undescribed.at(1, 1)], ticks([2])].concat()]);
    let out = folder.run("tracemill print --format json trace.dat").fails(1, "the id 999");
    let events: Vec<_> = json_lines(&out).iter().map(|line| line["event"].clone()).collect();
    assert_eq!(events, ["unknown:unknown", "test:tick"]);
}

#[test]
fn a_task_has_the_name_that_it_had_at_the_time() {
    let switch = Event::Switch([(1, "one".into()), (7, "seven".into())]);
    let records = vec![
        Event::tick(0).at(1, 7),
        switch.at(2, 1),
        Event::tick(0).at(3, 7),
        Event::tick(0).at(4, 0),
    ];
    let names: Vec<_> =
        Folder::of_cpus([records]).json("").iter().map(|line| line["comm"].clone()).collect();
    assert_eq!(names, [json!(null), json!("one"), json!("seven"), json!("<idle>")]);
}
