//! Which task an event of a CTF trace happened in.

use tracemill_testkit::ctf::{Channel, Event, Record, Recording, Shape, task_name};

use crate::ctf_run::{serials, ticks};
use crate::run::Folder;

fn switch(time: u64, previous: i32, next: i32) -> Vec<Record> {
    vec![Event::Switch([previous, next]).at(time, previous)]
}

/// For each tick its tid, or `-`, and a `?` if the task has no name.
#[track_caller]
fn tasks(recording: &Recording, flags: &str) -> Vec<String> {
    let lines = Folder::of_ctf(recording).ctf_json(&format!("--event test:tick {flags}"));
    let task = |line: &serde_json::Value| match (line["tid"].as_i64(), line["comm"].as_str()) {
        (Some(tid), Some(comm)) => {
            assert_eq!(comm, task_name(tid.try_into().unwrap()));
            tid.to_string()
        }
        (Some(tid), None) => format!("{tid}?"),
        (None, comm) => comm.unwrap_or("-").to_owned(),
    };
    lines.iter().filter(|line| line.get("gap").is_none()).map(task).collect()
}

fn one_cpu<const N: usize>(parts: [Vec<Record>; N]) -> Recording {
    Recording::new([parts.concat()])
}

/// The scheduler is in one channel, and ticks on the first CPU are in another.
fn two_channels(scheduler: Vec<Record>, times: &[u64]) -> Recording {
    let other_cpu = [switch(1, 8, 9), switch(99, 9, 8)].concat();
    Recording::of_channels(vec![
        Channel::new("sched", [scheduler, other_cpu]),
        Channel::new("rest", [ticks(times.iter().copied())]),
    ])
}

#[test]
fn contexts_name_the_task_whatever_the_switches_say() {
    let recording =
        one_cpu([switch(1, 5, 6), vec![Event::tick(2).at(2, 7), Event::tick(3).at(3, 8)]])
            .shaped(Shape { has_contexts: true, ..Shape::SMALL });
    assert_eq!(tasks(&recording, ""), ["7", "8"]);
    assert_eq!(tasks(&recording, "--comm task8"), ["8"]);
    assert_eq!(tasks(&recording, "--where 'procname == task7'"), ["7"]);
}

#[test]
fn a_switch_tells_who_ran_before_it_and_who_runs_after() {
    let records = [ticks([1]), switch(2, 5, 6), ticks([3]), switch(4, 6, 7), ticks([5])];
    assert_eq!(tasks(&one_cpu(records), ""), ["5?", "6", "7"]);
}

#[test]
fn the_state_dump_names_a_task_before_its_first_switch() {
    let dump = vec![Event::ProcessState(5).at(1, 9)];
    let recording = Recording::new([[ticks([2]), switch(3, 5, 6)].concat(), dump]);
    assert_eq!(tasks(&recording, ""), ["5"]);
}

#[test]
fn a_long_turn_is_known_from_its_start_and_after_a_seek() {
    let recording = one_cpu([ticks(1..12_000), switch(12_000, 5, 6), ticks(12_001..13_000)]);
    let folder = Folder::of_ctf(&recording);
    assert!(serials(&folder.ctf_json("--tid 5")).into_iter().eq(1..12_000));
    assert_eq!(tasks(&recording, "--from 12998ns --tid 6"), ["6"; 2]);
}

#[test]
fn nobody_is_known_to_run_between_two_gaps() {
    let missing = || vec![Record::Missing(1)];
    let records = [
        switch(1, 5, 6),
        ticks([2]),
        missing(),
        ticks([10]),
        missing(),
        ticks([20]),
        switch(21, 5, 7),
    ];
    assert_eq!(tasks(&one_cpu(records), ""), ["6", "-", "5"]);
    let records = [switch(1, 5, 6), ticks([2]), vec![Record::Discarded(9)], ticks([10])];
    assert_eq!(tasks(&one_cpu(records), ""), ["6", "-"]);
}

#[test]
fn nobody_is_known_to_run_between_switches_that_disagree() {
    let records = [switch(1, 5, 6), ticks([2]), switch(3, 7, 5), ticks([4]), switch(5, 5, 6)];
    assert_eq!(tasks(&one_cpu(records), ""), ["-", "5"]);
}

#[test]
fn once_switches_have_disagreed_even_a_long_turn_needs_both() {
    let filtered = [switch(1, 5, 6), switch(2, 7, 5), switch(3, 5, 6)].concat();
    let records = [
        filtered,
        ticks(10..12_000),
        switch(12_000, 7, 5),
        ticks([12_001]),
        switch(12_002, 5, 6),
        ticks([12_003]),
    ];
    assert_eq!(tasks(&one_cpu(records), "--where 'tid >= 0'"), ["5"]);
}

#[test]
fn a_channel_borrows_tasks_from_the_switches_of_its_cpu() {
    let recording = two_channels([switch(10, 5, 6), switch(20, 6, 7)].concat(), &[5, 15, 25]);
    assert_eq!(tasks(&recording, ""), ["-", "6", "7"]);
    assert_eq!(tasks(&recording, "--from 22ns --tid 7"), ["7"]);
}

#[test]
fn no_task_is_borrowed_while_the_packets_with_switches_are_missing() {
    let scheduler = [switch(10, 5, 6), vec![Record::Missing(1)], switch(30, 7, 5)].concat();
    assert_eq!(tasks(&two_channels(scheduler, &[20, 35]), ""), ["-", "5"]);
}

#[test]
fn no_task_is_borrowed_while_switches_are_discarded() {
    let scheduler = [
        switch(5, 4, 5),
        vec![Record::Flush],
        switch(10, 5, 6),
        vec![Record::Discarded(9)],
        switch(30, 7, 5),
    ];
    assert_eq!(tasks(&two_channels(scheduler.concat(), &[20, 35]), ""), ["-", "5"]);
}
