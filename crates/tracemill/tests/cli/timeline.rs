//! Several traces on one timeline.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};
use tracemill_testkit::dat::{Record, Recording, Shape};

use crate::run::{Folder, json_lines, recorded, ticks};

const DATE: u16 = 1;
const UNAME: u16 = 5;
const TRACEID: u16 = 11;
const TIME_SHIFT: u16 = 12;

/// One run of a program whose threads change CPU, as three tools recorded it.
fn together() -> Folder {
    let folder = Folder::empty();
    folder.run(&format!("cp -r '{}'/* .", recorded("together").display())).ok();
    folder
}

fn on_clock(clock: &str, times: &[u64]) -> Recording {
    let mut recording = Recording::new([ticks(times.iter().copied())]);
    recording.instances[0].clock = clock.to_owned();
    recording
}

/// They are called `a`, `b` and so on.
fn holding(recordings: &[Recording]) -> Folder {
    let folder = Folder::empty();
    for (name, recording) in ('a'..).zip(recordings) {
        fs::write(folder.join(&name.to_string()), recording.to_bytes(Shape::ZSTD)).unwrap();
    }
    folder
}

/// Each event as its trace and its time.
fn outline(out: &str) -> String {
    let event = |line: &Value| {
        let time = line["time"].as_u64().or(line["ticks"].as_u64())?;
        Some(format!("{}{time}", line["stream"].as_str()?.split(':').next()?))
    };
    json_lines(out).iter().filter_map(event).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn merged(folder: &Folder, arguments: &str) -> String {
    outline(&folder.run(&format!("tracemill print --format json {arguments}")).whole())
}

#[test]
fn three_tools_agree_on_the_order_within_each_thread() {
    let folder = together();
    for traces in ["trace.dat perf.data lttng", "lttng perf.data trace.dat"] {
        let out = folder.run(&format!("tracemill print --format json {traces}")).whole();
        let (lines, mut threads) = (json_lines(&out), BTreeMap::<_, String>::new());
        for line in &lines {
            let step = match line["event"].as_str().unwrap() {
                "app:begin" => '(',
                "app:end" => ')',
                "syscalls:sys_enter_sched_setaffinity" => '<',
                "syscalls:sys_exit_sched_setaffinity" => '>',
                other => unreachable!("{other}"),
            };
            threads.entry(line["tid"].as_i64()).or_default().push(step);
        }
        let expected = ("((()<>))".to_owned() + &"((()))".repeat(4)).repeat(3);
        assert_eq!(threads.into_values().collect::<Vec<_>>(), [&*expected; 2]);
        assert!(lines.is_sorted_by_key(|line| line["time"].as_u64()));
    }
}

#[test]
fn the_times_are_those_of_the_first_trace() {
    let folder = together();
    let times = |arguments: &str| -> Vec<_> {
        let out = folder.run(&format!("tracemill print --format json {arguments}")).whole();
        json_lines(&out).iter().map(|line| line["time"].as_u64().unwrap()).collect()
    };
    assert_eq!(times("lttng trace.dat -e app"), times("lttng"));
    assert_eq!(times("trace.dat lttng -e syscalls"), times("trace.dat"));
    let all = times("trace.dat lttng perf.data");
    let range = format!("--from {}ns --to {}ns", all[50], all[120]);
    assert_eq!(times(&format!("trace.dat lttng perf.data {range}")), all[50..=120]);
}

#[test]
fn every_reading_command_takes_them() {
    let folder = together();
    let document = |command: &str| -> Value {
        let line = format!("tracemill {command} --json trace.dat perf.data lttng");
        serde_json::from_str(&folder.run(&line).out).unwrap()
    };
    let info = document("info");
    assert_eq!((&info["events"], &document("check")["events"]), (&json!(192), &json!(192)));
    let ties = info["traces"].as_array().unwrap().iter().map(|trace| trace["placed_by"].clone());
    assert_eq!(ties.collect::<Value>(), json!(["first", "clock", "clock"]));
    let formats = folder.run("tracemill formats --all trace.dat perf.data lttng").ok();
    for name in ["sys_enter_sched_setaffinity", "sys_exit_sched_setaffinity", "app:begin"] {
        assert_eq!(formats.matches(name).count(), 1, "{formats}");
    }
}

#[test]
fn clocks_that_differ_are_named_with_what_to_do() {
    let outcome = together().run("tracemill print trace.dat default-clock.data");
    for part in ["`mono`", "`perf`", "--offset default-clock.data=", "perf record -k mono"] {
        assert!(outcome.errors.contains(part), "{}", outcome.errors);
    }
    assert_eq!(outcome.fails(2, "nothing in them says how these relate"), "");
    let folder = holding(&[on_clock("local", &[1]), on_clock("counter", &[2])]);
    folder.run("tracemill print a b --offset 1").fails(2, "the clock `counter` of b counts ticks");
}

#[test]
fn an_offset_moves_a_trace_and_those_that_only_it_ties_in() {
    let clocks = [("mono", [10, 30]), ("mono", [20, 40]), ("boot", [1, 2]), ("boot", [3, 4])];
    let folder = holding(&clocks.map(|(clock, times)| on_clock(clock, &times)));
    assert_eq!(merged(&folder, "a b"), "a10 b20 a30 b40");
    assert_eq!(merged(&folder, "a b --offset -15ns"), "b5 a10 b25 a30");
    assert_eq!(merged(&folder, "a b --offset ./a=+15ns"), "b20 a25 b40 a45");
    assert_eq!(merged(&folder, "a --offset 1us"), "a1010 a1030");
    assert_eq!(merged(&folder, "a c d --offset d=20ns"), "a10 c21 c22 d23 d24 a30");
    assert_eq!(merged(&folder, "a c --offset a=-9ns"), "a1 c1 c2 a21");
    assert_eq!(merged(&folder, "a c --offset 20ns --from 22ns"), "c22 a30");
    folder
        .run("tracemill print a b --offset -21ns")
        .fails(2, "b: its events would have times below");
    folder.run("tracemill print a b --offset c=1").fails(2, "c is not one of the traces");
    folder.run("tracemill print a b --offset 1 --offset b=2").fails(2, "b has two");
    folder.run("tracemill print a ./a").fails(2, "it is the same trace as a");
}

#[test]
fn gaps_move_with_their_trace() {
    let records = [ticks([10]), vec![Record::Lost(Some(3))], ticks([20])].concat();
    let out =
        holding(&[Recording::new([records])]).run("tracemill print --format json a --offset 5ns");
    let gap = &json_lines(&out.whole())[1]["gap"];
    assert_eq!((&gap["begin"], &gap["end"]), (&json!(15), &json!(25)));
}

#[test]
fn two_machines_meet_only_by_the_time_of_day() {
    let on = |host: &str, times| {
        on_clock("mono", times).with_text_option(UNAME, &format!("Linux {host} 6.1 x86_64"))
    };
    let plain = holding(&[on("one", &[10]), on("two", &[20])]);
    plain.run("tracemill print a b").fails(2, "one boot of one machine, pass --offset b=0ns");
    let dated = |host, times, date| on(host, times).with_text_option(DATE, date);
    let folder =
        holding(&[dated("one", &[10], "2"), dated("two", &[20], "1"), dated("one", &[30], "1")]);
    let outcome = folder.run("tracemill print --format json a b");
    assert_eq!(outline(&outcome.fails(0, "b is placed by the time of day")), "b1020 a2010");
    assert_eq!(merged(&folder, "a c"), "a2010 c2030");
}

#[test]
fn a_guest_follows_the_host_that_measured_its_clock() {
    let mut host = on_clock("x86-tsc", &[100, 300]);
    host.options.push((TRACEID, 7u64.to_le_bytes().into()));
    let guest = |peer: u64| {
        let mut guest = on_clock("x86-tsc", &[50]);
        let counts = [0u32, 1, 1].map(u32::to_le_bytes).concat();
        let sample = [0u64, 150, 1].map(u64::to_le_bytes).concat();
        guest.options.push((TIME_SHIFT, [&peer.to_le_bytes()[..], &counts, &sample].concat()));
        guest
    };
    let folder = holding(&[host, guest(7), guest(8)]);
    assert_eq!(merged(&folder, "a b"), "a100 b200 a300");
    folder.run("tracemill print a c").fails(2, "nothing in them says how these relate");
}
