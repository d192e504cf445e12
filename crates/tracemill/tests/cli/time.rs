//! Clocks, and the options that correct them.

use serde_json::{Value, json};
use tracemill_testkit::dat::{Recording, Shape};

use crate::run::{Folder, ticks};

const DATE: u16 = 1;
const OFFSET: u16 = 7;
const TIME_SHIFT: u16 = 12;
const TSC2NSEC: u16 = 14;

fn on_clock(clock: &str, times: &[u64]) -> Recording {
    let mut recording = Recording::new([ticks(times.iter().copied())]);
    recording.instances[0].clock = clock.to_owned();
    recording
}

#[track_caller]
fn check_times(recording: &Recording, key: &str, expected: &[u64]) {
    for shape in Shape::CONTAINERS {
        let lines = Folder::of_bytes(&recording.to_bytes(shape)).json("");
        assert_eq!(
            lines.iter().map(|line| line[key].clone()).collect::<Value>(),
            json!(expected),
            "{shape:?}"
        );
    }
}

#[test]
fn times_are_exact_across_long_pauses_and_small_steps_back() {
    let start = 1_798_000_000_123_456_789;
    let times = [start, start + (1 << 27), start + (1 << 45), start + (1 << 45) - 3];
    check_times(&on_clock("tai", &times), "time", &times);
}

#[test]
fn a_clock_that_is_not_time_gives_ticks() {
    for clock in ["counter", "uptime", "x86-tsc", "ppc-tb", "not-invented-yet"] {
        check_times(&on_clock(clock, &[5, 6]), "ticks", &[5, 6]);
    }
    let folder = Folder::of(&on_clock("counter", &[5, 6]));
    assert!(folder.json("")[0]["time"].is_null());
    assert!(folder.print("")[0].starts_with("5 [000]"));
    assert_eq!(folder.serials("--from 6"), [6]);
    folder.run("tracemill print trace.dat --from +1ms").fails(2, "counts ticks");
}

#[test]
fn the_date_and_the_offset_are_added() {
    let recording =
        on_clock("local", &[1000]).with_text_option(DATE, "0x10").with_text_option(OFFSET, "-1");
    check_times(&recording, "time", &[16_999]);
    assert_eq!(Folder::of(&recording).serials("--from 16999ns --to 16999ns"), [1000]);
}

#[test]
fn a_counter_with_a_rate_gives_time() {
    let mut recording = on_clock("x86-tsc", &[1 << 60]);
    recording.options.push((TSC2NSEC, Shape::V7.numbers(&[(4, 3 << 20), (4, 22), (8, 0)])));
    check_times(&recording, "time", &[3 << 58]);
}

#[test]
fn a_guests_time_is_moved_to_its_hosts() {
    let mut recording = on_clock("local", &[1000, 1500]);
    let head = [(8, 0xabc), (4, 1), (4, 1), (4, 2)];
    let (times, offsets, scalings) = ([(8, 1000), (8, 2000)], [(8, 10), (8, 30)], [(8, 1), (8, 1)]);
    recording
        .options
        .push((TIME_SHIFT, Shape::V7.numbers(&[&head[..], &times, &offsets, &scalings].concat())));
    check_times(&recording, "time", &[1010, 1520]);
}
