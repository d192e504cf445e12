//! Call graphs are paired by task.

use tracemill_engine::LOOK_AHEAD;
use tracemill_testkit::dat::{Event, Record};

use crate::run::{Folder, ticks};

const OUTER: usize = 0;
const INNER: usize = 2;

fn entry(function: usize, depth: u64, time: u64, tid: i32) -> Record {
    Event::Entry { function, depth }.at(time, tid)
}

fn exit(function: usize, depth: u64, [called, returned]: [u64; 2], tid: i32) -> Record {
    Event::Exit { function, depth, called, returned }.at(returned, tid)
}

/// Each call's line from its task on.
fn calls(folder: &Folder, flags: &str) -> Vec<String> {
    let lines = folder.print(flags).into_iter().filter(|line| line.contains('|'));
    lines.map(|line| line.split_once("..... ").unwrap().1.to_owned()).collect()
}

#[test]
fn only_a_call_that_makes_no_calls_is_one_line() {
    let folder = Folder::of_cpus([vec![
        entry(OUTER, 0, 1000, 1),
        entry(INNER, 1, 2000, 1),
        exit(INNER, 1, [2000, 2250], 1),
        exit(OUTER, 0, [1000, 9000], 1),
    ]]);
    assert_eq!(
        calls(&folder, ""),
        ["one-1 | outer() {", "one-1 0.250 us | inner();", "one-1 8.000 us | } /* outer */"]
    );
    assert_eq!(folder.json("").len(), 4);
}

#[test]
fn tasks_that_swap_cpus_inside_one_function_keep_their_own_durations() {
    let folder = Folder::of_cpus([
        [vec![entry(INNER, 0, 1000, 1)], ticks([1500]), vec![exit(INNER, 0, [2000, 3000], 2)]]
            .concat(),
        vec![entry(INNER, 0, 2000, 2), exit(INNER, 0, [1000, 8000], 1)],
    ]);
    assert_eq!(calls(&folder, ""), ["one-1 7.000 us | inner();", "two-2 1.000 us | inner();"]);
    assert_eq!(
        calls(&folder, "--cpu 0"),
        ["one-1 7.000 us | inner();", "two-2 1.000 us | } /* inner */"]
    );
    assert_eq!(calls(&folder, "--tid 2"), ["two-2 1.000 us | inner();"]);
}

#[test]
fn each_cpu_has_an_idle_task_of_its_own() {
    let call = |times: [u64; 2]| vec![entry(INNER, 0, times[0], 0), exit(INNER, 0, times, 0)];
    let folder = Folder::of_cpus([call([1000, 3000]), call([2000, 9000])]);
    assert_eq!(
        calls(&folder, ""),
        ["<idle>-0 2.000 us | inner();", "<idle>-0 7.000 us | inner();"]
    );
}

#[test]
fn past_the_look_ahead_a_leaf_is_two_lines_with_the_same_duration() {
    let with_ticks = |count| {
        let call = vec![entry(INNER, 0, 1, 2), exit(INNER, 0, [1, 900_001], 2)];
        calls(&Folder::of_cpus([call, ticks(10..10 + count)]), "")
    };
    assert_eq!(with_ticks(LOOK_AHEAD - 1), ["two-2 900.000 us | inner();"]);
    assert_eq!(with_ticks(LOOK_AHEAD), ["two-2 | inner() {", "two-2 900.000 us | } /* inner */"]);
}

#[test]
fn two_calls_with_a_gap_between_them_are_not_taken_for_one() {
    let folder = Folder::of_cpus([vec![
        entry(INNER, 0, 1000, 1),
        Record::Lost(Some(2)),
        exit(INNER, 0, [80_000, 90_000], 1),
    ]]);
    assert_eq!(calls(&folder, ""), ["one-1 | inner() {", "one-1 10.000 us | } /* inner */"]);
}
