//! `check` finds where the rate of events exploded, and nothing where it did not.

use serde_json::{Value, json};
use tracemill_testkit::dat::{Event, Record};

use crate::run::{Folder, ticks};

const US: u64 = 1000;
const MS: u64 = 1000 * US;
const SECOND: u64 = 1000 * MS;

fn steady(begin: u64, count: u64, step: u64) -> Vec<Record> {
    ticks((0..count).map(|index| begin + index * step))
}

/// Steps of task 2, a microsecond apart.
fn surge(begin: u64, count: u64) -> Vec<Record> {
    (0..count).map(|index| Event::Step(0).at(begin + index * US, 2)).collect()
}

fn floods(cpus: impl IntoIterator<Item = Vec<Record>>) -> Vec<Value> {
    let out = Folder::of_cpus(cpus).run("tracemill check --json trace.dat").out;
    let report: Value = serde_json::from_str(&out).unwrap();
    report["floods"].as_array().unwrap().iter().map(|flood| flood["begin"].clone()).collect()
}

#[test]
fn a_flood_has_its_time_its_makers_and_a_way_to_leave_it_out() {
    let begin = 3 * SECOND + 500 * US;
    let folder = Folder::of_cpus([steady(SECOND, 4000, MS), surge(begin, 20_000)]);
    let (text, report) = folder.check("trace.dat", 0);
    let flood = &report["floods"][0];
    assert_eq!(
        json!([flood["begin"], flood["end"], flood["events"]]),
        json!([begin, begin + 19_999 * US, 20_020])
    );
    assert_eq!(flood["by_event"][0], json!({ "event": "ftrace:bprint", "events": 20_000 }));
    assert_eq!(
        flood["by_task"][0],
        json!({ "comm": "two", "tid": 2, "threads": 1, "events": 20_000 })
    );

    let command = text.lines().find_map(|line| line.trim().strip_prefix("$ ")).unwrap();
    assert_eq!(folder.run(command).ok().lines().count(), 2001);
    assert_eq!(folder.run("tracemill check -j1 trace.dat").ok(), text);
}

#[test]
fn a_flood_is_found_after_any_calm() {
    for (count, step) in [(12, SECOND), (300, 10 * MS), (32_400, SECOND), (50_000, 40 * US)] {
        let begin = (count + 1) * step;
        assert_eq!(floods([steady(step, count, step), surge(begin, 12_000)]), [begin], "{count}");
    }
}

#[test]
fn what_a_flood_itself_lost_does_not_hide_it() {
    let flood = [ticks([2 * SECOND]), vec![Record::Lost(Some(5_000_000))], surge(3 * SECOND, 3000)];
    assert_eq!(floods([steady(MS, 100, 10 * MS), flood.concat()]), [3 * SECOND]);
}

#[test]
fn a_start_a_habit_and_a_short_burst_are_no_floods() {
    let calm = || steady(MS, 900, 10 * MS);
    assert!(floods([steady(MS, 10, MS), surge(12 * MS, 30_000)]).is_empty());
    assert!(floods([calm(), surge(SECOND, 5000)]).is_empty());
    let habit = || (1..8).flat_map(|second| surge(second * SECOND, 10_100)).collect::<Vec<_>>();
    assert!(floods([calm(), habit()]).is_empty());
    let large = surge(8 * SECOND + MS / 2, 120_000);
    assert_eq!(floods([calm(), habit(), large]), [8 * SECOND + MS / 2]);
}

#[test]
fn a_busy_cpu_whose_buffer_wrapped_is_no_flood() {
    for count in [None, Some(9_000_000)] {
        let busy = [vec![Record::Lost(count)], surge(9 * SECOND, 20_000)].concat();
        assert!(floods([steady(MS, 900, 10 * MS), busy]).is_empty());
    }
}
