//! Ranges of time in CTF traces, and the time that all streams of any format cover.

use std::collections::HashMap;

use serde_json::Value;
use tracemill_testkit::ctf::{Packet, Record, Recording, Shape, Workload};
use tracemill_testkit::dat;

use crate::ctf_run::{gaps, serials, ticks};
use crate::run::{self, Folder, json_lines, recorded};

fn is_within(line: &Value, from: u64, to: u64) -> bool {
    let [begin, end] = match line.get("gap") {
        Some(gap) => [&gap["begin"], &gap["end"]],
        None => [&line["time"]; 2],
    };
    begin.as_u64().is_none_or(|begin| begin <= to) && end.as_u64().is_none_or(|end| end >= from)
}

#[track_caller]
fn check_ranges(folder: &Folder, ranges: &[(u64, u64)]) {
    let whole = folder.ctf_json("");
    for &(from, to) in ranges {
        let expected: Vec<_> =
            whole.iter().filter(|line| is_within(line, from, to)).cloned().collect();
        assert_eq!(
            folder.ctf_json(&format!("--from {from}ns --to {to}ns")),
            expected,
            "{from} to {to}"
        );
    }
}

/// Changes the lowest byte of each packet's first time.
fn shift_times(index: &mut [u8], shift: u8) {
    index[16..].chunks_mut(72).for_each(|entry| entry[31] = entry[31].wrapping_add(shift));
}

#[test]
fn a_range_is_a_part_of_the_whole_whatever_the_index_says() {
    let first = [
        ticks(100..135),
        vec![Record::Discarded(5)],
        ticks([140; 25]),
        vec![Record::Missing(2)],
        ticks(160..200),
    ];
    let recording = Recording::new([first.concat(), ticks((90..190).step_by(3))]);
    let changes: [fn(&mut Vec<u8>); 6] = [
        |_| {},
        |index| index.truncate(16 + 72 * 2 + 9),
        |index| index.extend_from_within(16..),
        |index| shift_times(index, 30),
        |index| shift_times(index, 30u8.wrapping_neg()),
        |index| index[16..].reverse(),
    ];
    let ranges = [
        (1, 99),
        (110, 110),
        (109, 131),
        (136, 137),
        (140, 140),
        (150, 175),
        (199, 300),
        (200, 300),
    ];
    for change in changes {
        let folder = Folder::of_ctf(&recording);
        folder.edit("trace/index/chan_0.idx", change);
        check_ranges(&folder, &ranges);
    }
    for packets_per_file in [None, Some(3)] {
        let shape = Shape { has_index: false, packets_per_file, ..Shape::SMALL };
        check_ranges(&Folder::of_ctf(&recording.clone().shaped(shape)), &ranges);
    }
}

#[test]
fn a_range_is_found_without_reading_what_lies_before_it() {
    for has_index in [true, false] {
        let folder = Folder::of_ctf(
            &Recording::new([ticks(100..200)]).shaped(Shape { has_index, ..Shape::SMALL }),
        );
        // The second packet's first event gets an unknown id.
        folder.edit("trace/chan_0", |bytes| bytes[256 + 84] = 29);
        folder.damaged_json("the id 29");
        assert!(serials(&folder.ctf_json("--from 155ns")).into_iter().eq(155..200));
    }
}

#[test]
fn a_range_has_the_tasks_of_the_whole() {
    let recording = Workload { cpus: 2, events_per_cpu: 203 }.recording().shaped(Shape::SMALL);
    let starts = (0..10).map(|step| Workload::START + 2500 + step * 22_000);
    check_ranges(
        &Folder::of_ctf(&recording),
        &starts.map(|from| (from, from + 9000)).collect::<Vec<_>>(),
    );
}

/// The first CPU's buffer has wrapped, and the second's stream ends early.
fn uneven() -> Folder {
    let wrapped = [vec![Record::Missing(4)], ticks([30, 40, 60])].concat();
    Folder::of_ctf(&Recording::new([wrapped, ticks([10, 35, 50])]))
}

#[test]
fn intersect_keeps_the_time_that_all_streams_cover() {
    let lines = json_lines(&uneven().ctf_print("--format json --intersect").ok());
    assert_eq!((serials(&lines), gaps(&lines)), (vec![30, 35, 40, 50], vec![]));
    assert_eq!(serials(&uneven().ctf_json("--intersect --from 36ns --to 70ns")), [40, 50]);
}

#[test]
fn print_says_once_that_streams_cover_different_times() {
    let outcome = uneven().ctf_print("");
    assert_eq!(outcome.errors.lines().count(), 1);
    outcome.fails(
        0,
        "the streams cover different times: chan_0 begins 0.000000020 s after the first event shown, \
        and chan_1 ends 0.000000010 s before the last event shown. --intersect keeps only",
    );
    assert_eq!(uneven().ctf_print("--from 31ns --to 50ns").ok().lines().count(), 3);
}

#[test]
fn a_stream_that_is_whole_from_its_start_may_begin_late() {
    let folder = Folder::of_ctf(&Recording::new([ticks([30, 50]), ticks([10, 50])]));
    assert_eq!(folder.ctf_print("").ok(), folder.ctf_print("--intersect").ok());
}

#[test]
fn streams_with_no_common_time_are_named() {
    let late = [vec![Record::Missing(1)], ticks([30])].concat();
    let folder = Folder::of_ctf(&Recording::new([late, ticks([10])]));
    let message = "chan_1 ends at 0.000000010, before chan_0 begins at 0.000000030";
    assert_eq!(folder.ctf_print("--intersect").fails(0, message), "");
}

#[test]
fn a_cut_stream_ends_the_common_time() {
    let folder = Folder::of_ctf(&Recording::new([ticks(100..130), ticks([100, 111, 112, 140])]));
    folder.edit("trace/chan_0", |bytes| bytes.truncate(256 + 84 + 2 * 17 + 3));
    let out = folder.ctf_print("--format json --intersect --cpu 1").out;
    assert_eq!(serials(&json_lines(&out)), [100, 111]);
}

#[test]
fn intersect_is_for_a_trace_dat_too() {
    let wrapped = [vec![dat::Record::Lost(None)], run::ticks([30, 40])].concat();
    let folder = Folder::of_cpus([wrapped, run::ticks([10, 35, 50])]);
    let out = folder.run("tracemill print --format json --intersect trace.dat").ok();
    assert_eq!(serials(&json_lines(&out)), [30, 35, 40, 50]);
    let outcome = folder.run("tracemill print trace.dat");
    assert_eq!(outcome.errors.lines().count(), 1);
    outcome.fails(0, "begins 0.000000020 s after the first event shown. --intersect keeps only");
}

#[test]
fn the_last_event_is_covered_though_an_old_tracer_ends_its_packet_before_it() {
    let folder = Folder::of_ctf(&Recording::new([ticks([10, 20])]));
    folder.edit("trace/chan_0", |bytes| bytes[Packet::END_AT] = 19);
    folder.edit("trace/metadata", |bytes| {
        *bytes =
            String::from_utf8_lossy(bytes).replace("tracer_minor = 13", "tracer_minor = 8").into();
    });
    for flags in ["", "--intersect"] {
        assert_eq!(folder.ctf_print(flags).ok().lines().count(), 2);
    }
}

#[test]
fn within_the_common_time_of_a_real_snapshot_no_scope_lacks_its_end() {
    let folder = Folder::empty();
    std::os::unix::fs::symlink(recorded("lttng-snapshot"), folder.join("trace")).unwrap();
    let unmatched = |flags| {
        let lines = folder.ctf_json(&format!("--event app:begin --event app:end {flags}"));
        let (mut open, mut unmatched) = (HashMap::<_, Vec<_>>::new(), 0);
        for line in lines.iter().filter(|line| line.get("gap").is_none()) {
            let (scopes, id) = (open.entry(&line["tid"]).or_default(), &line["fields"]["id"]);
            if line["event"] == "app:begin" {
                scopes.push(id);
            } else {
                unmatched += usize::from(scopes.pop().is_some_and(|begun| begun != id));
            }
        }
        unmatched
    };
    assert!(unmatched("") > 0 && unmatched("--intersect") == 0);
}
