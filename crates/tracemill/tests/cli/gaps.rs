//! What the kernel or the recorder lost is shown where it is missing.

use std::fs;

use serde_json::{Value, json};
use tracemill_testkit::dat::{Record, Recording, Shape};

use crate::run::{Folder, json_lines, ticks};

fn lossy() -> Folder {
    let lost = |count| vec![Record::Lost(count)];
    Folder::of_cpus([
        [lost(None), ticks([10]), lost(Some(84)), ticks([30])].concat(),
        ticks([5, 20]),
    ])
}

fn gaps(lines: &[Value]) -> Vec<Value> {
    lines.iter().filter_map(|line| line.get("gap").cloned()).collect()
}

#[test]
fn a_gap_has_its_place_cause_times_and_count() {
    assert_eq!(
        gaps(&lossy().json("")),
        [
            json!({ "cause": "overwritten", "count": null, "begin": null, "end": 10 }),
            json!({ "cause": "dropped", "count": 84, "begin": 10, "end": 30 }),
        ]
    );
    let lines = lossy().print("");
    assert_eq!(
        lines[0],
        "- [000] GAP: an unknown number of events lost before 0.000000010: the buffer wrapped around"
    );
    assert_eq!(
        lines[3],
        "0.000000010 [000] GAP: 84 events lost between 0.000000010 and 0.000000030: the buffer was full"
    );
}

#[test]
fn only_another_time_or_cpu_hides_a_gap() {
    let count = |flags| gaps(&lossy().json(flags)).len();
    assert_eq!(["--tid 99", "--event sched_switch", "--where 'serial == 0'"].map(count), [2; 3]);
    assert_eq!(["--from 15ns --to 16ns", "--from 31ns", "--cpu 1"].map(count), [1, 0, 0]);
}

#[test]
fn a_total_is_not_given_while_a_count_is_unknown() {
    let info = lossy().info();
    assert_eq!((&info["gaps"], &info["lost_events"]), (&json!(2), &json!(null)));
    assert!(lossy().run("tracemill info trace.dat").ok().contains("more than 84 events in 2 gaps"));
}

#[test]
fn losses_that_only_the_counters_know_are_a_gap_too() {
    let stats =
        "CPU: 0\nentries: 0\noverrun: 0\ncommit overrun: 1\ndropped events: 6\nread events: 1\n";
    let folder = Folder::of(&Recording::new([ticks([1])]).with_text_option(2, stats));
    assert_eq!(
        gaps(&folder.json("")),
        [json!({ "cause": "dropped", "count": 7, "begin": null, "end": null })]
    );
    folder.run("tracemill trace-cmd report").fails(0, "no line for 1 of the places");
}

#[test]
fn what_a_killed_recorder_left_is_read_by_any_of_its_names() {
    let whole = Recording::new([ticks([1, 3]), ticks([2])]).to_bytes(Shape::V6);
    let folder = Folder::empty();
    for (cpu, page) in whole[whole.len() - 8192..].chunks(4096).enumerate() {
        fs::write(folder.join(&format!("trace.dat.cpu{cpu}")), page).unwrap();
    }
    folder.run("tracemill print trace.dat").fails(2, "trace-cmd restore -c");

    let cpu_count = whole.windows(7).position(|bytes| bytes == b"options").unwrap() - 4;
    fs::write(folder.join("head.dat"), &whole[..cpu_count]).unwrap();
    for name in ["trace.dat", "head.dat", "trace.dat.cpu1", "."] {
        let outcome = folder.run(&format!("tracemill print --format json {name}"));
        let lines = json_lines(&outcome.fails(1, "the recorder did not finish"));
        assert_eq!(
            lines.iter().filter_map(|line| line["time"].as_u64()).collect::<Vec<_>>(),
            [1, 2, 3]
        );
        let cut = |begin| json!({ "cause": "cut_off", "count": null, "begin": begin, "end": null });
        assert_eq!(gaps(&lines), [cut(2), cut(3)]);
    }
}
