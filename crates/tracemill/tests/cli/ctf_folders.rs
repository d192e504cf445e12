//! CTF traces as people have them: in any layout, in many folders, and with losses.

use std::fs;

use serde_json::json;
use tracemill_testkit::ctf::{Channel, Event, Header, Record, Recording, Shape, Workload, zephyr};

use crate::ctf_run::{gaps, serials, ticks};
use crate::run::{Folder, json_lines};

#[test]
fn short_timestamps_wrap_in_every_layout() {
    let times =
        [5, (1 << 27) - 1, 1 << 27, (1 << 28) - 1, 1 << 30, (1 << 32) - 1, (1 << 32) + 7, 1 << 40];
    let mut records = ticks(times);
    records.push(Event::ReadEntry { fd: 3, count: 9 }.at(1 << 41, 1));
    for header in [Header::Compact, Header::Large] {
        for is_big_endian in [false, true] {
            let recording = Recording { offset: 1000, ..Recording::new([records.clone()]) };
            let lines =
                Folder::of_ctf(&recording.shaped(Shape { header, is_big_endian, ..Shape::SMALL }))
                    .ctf_json("");
            assert_eq!(serials(&lines), times);
            assert!(lines.iter().zip(times).all(|(line, time)| line["time"] == time + 1000));
            assert_eq!(lines[8]["message"], "fd=3 buf=0x7ffc00001000 count=9");
        }
    }
}

#[test]
fn a_stream_needs_no_packets() {
    let (folder, times) = (Folder::empty(), [0, 3 << 30, 5 << 30, 8 << 30]);
    zephyr::write(&folder.join("trace"), &ticks(times)).unwrap();
    let lines = folder.ctf_json("");
    assert_eq!(lines.iter().map(|line| &line["time"]).collect::<Vec<_>>(), times);
    assert!(lines.iter().all(|line| line["cpu"].is_null() && line["tid"].is_null()));
    assert_eq!(serials(&folder.ctf_json("--from 4s --intersect")), times[2..]);
}

#[test]
fn all_traces_below_a_folder_make_one_timeline() {
    let folder = Folder::empty();
    let channels =
        vec![Channel::new("a", [ticks([1, 6]), ticks([3])]), Channel::new("b c", [ticks([4])])];
    Recording::of_channels(channels).write(&folder.join("trace/kernel")).unwrap();
    let application = Recording { uuid: 2, offset: 2, ..Recording::new([ticks([0, 3])]) };
    application.write(&folder.join("trace/ust/pid/app-1")).unwrap();
    fs::write(folder.join("trace/kernel/.DS_Store"), "not a stream").unwrap();
    let place =
        |line: &serde_json::Value| format!("{} {}", line["time"], line["stream"].as_str().unwrap());
    assert_eq!(
        folder.ctf_json("").iter().map(place).collect::<Vec<_>>(),
        [
            "1 kernel/a_0",
            "2 ust/pid/app-1/chan_0",
            "3 kernel/a_1",
            "4 kernel/b c_0",
            "5 ust/pid/app-1/chan_0",
            "6 kernel/a_0"
        ]
    );
}

#[test]
fn discarded_events_and_missing_packets_are_gaps() {
    let records = [
        ticks([10]),
        vec![Record::Flush],
        ticks([20]),
        vec![Record::Discarded(84)],
        ticks([30]),
        vec![Record::Missing(3)],
        ticks([40]),
    ];
    let folder = Folder::of_ctf(&Recording::new([records.concat()]));
    let lines = folder.ctf_json("");
    assert_eq!(serials(&lines), [10, 20, 30, 40]);
    assert_eq!(
        gaps(&lines),
        [
            json!({ "cause": "dropped", "count": 84, "begin": 10, "end": 30 }),
            json!({ "cause": "overwritten", "count": null, "packets": 3, "begin": 30, "end": 40 }),
        ]
    );
    assert!(
        folder
            .ctf_print("")
            .ok()
            .contains("GAP: 84 events lost between 0.000000010 and 0.000000030")
    );
}

#[test]
fn split_files_are_one_stream_whatever_their_names() {
    let shape = Shape { packets_per_file: Some(1), ..Shape::SMALL };
    let folder = Folder::of_ctf(&Recording::new([ticks(100..220)]).shaped(shape));
    fs::rename(folder.join("trace/chan_0_0"), folder.join("trace/z")).unwrap();
    let lines = folder.ctf_json("");
    assert_eq!((serials(&lines), gaps(&lines)), ((100..220).collect(), vec![]));
    assert!(lines.iter().all(|line| line["stream"] == "z"));

    fs::remove_file(folder.join("trace/chan_0_5")).unwrap();
    assert_eq!(
        gaps(&folder.ctf_json("")),
        [json!({ "cause": "overwritten", "count": null, "packets": 1, "begin": 149, "end": 160 })]
    );
}

/// Each range of packets is in a folder of its own.
fn parts(ranges: &[std::ops::Range<u64>]) -> Folder {
    let (folder, recording) = (Folder::empty(), Recording::new([ticks(100..200)]));
    for (index, range) in ranges.iter().enumerate() {
        let part = folder.join(&format!("trace/part-{index}"));
        recording.write_part(&part, |packet| range.contains(&packet.sequence)).unwrap();
    }
    folder
}

#[test]
fn chunks_and_overlapping_snapshots_give_each_event_once() {
    for ranges in [[0..3, 3..4, 4..10], [4..10, 0..6, 2..8], [0..10, 3..5, 0..10]] {
        let folder = parts(&ranges);
        for from in [0, 135, 150, 199] {
            let lines = folder.ctf_json(&format!("--from {from}ns"));
            assert_eq!((serials(&lines), gaps(&lines)), ((from.max(100)..200).collect(), vec![]));
        }
    }
}

#[test]
fn a_snapshot_makes_up_for_the_cut_end_of_another() {
    let folder = parts(&[0..6, 4..10]);
    folder.edit("trace/part-0/chan_0", |bytes| bytes.truncate(5 * 256 + 130));
    let lines = folder.ctf_json("");
    assert_eq!((serials(&lines), gaps(&lines)), ((100..200).collect(), vec![]));
}

#[test]
fn a_copy_of_a_packet_that_was_still_being_filled_gives_no_event_twice() {
    for names in [["trace/a", "trace/b"], ["trace/b", "trace/a"]] {
        let folder = Folder::empty();
        Recording::new([ticks(100..125)]).write(&folder.join(names[0])).unwrap();
        Recording::new([ticks(100..150)]).write(&folder.join(names[1])).unwrap();
        let lines = folder.ctf_json("");
        assert_eq!((serials(&lines), gaps(&lines)), ((100..150).collect(), vec![]));
    }
}

#[test]
fn a_chunk_with_blank_metadata_is_read_with_that_of_another() {
    let folder = parts(&[0..5, 5..10]);
    folder.edit("trace/part-1/metadata", Vec::clear);
    assert!(serials(&folder.damaged_json("part-1/metadata")).into_iter().eq(100..200));
}

#[test]
fn traces_with_one_uuid_but_other_fields_keep_their_own() {
    let folder = Folder::empty();
    Recording::new([ticks([1])]).write(&folder.join("trace/old")).unwrap();
    Recording::new([ticks([2])]).write(&folder.join("trace/new")).unwrap();
    folder.edit("trace/new/metadata", |bytes| {
        *bytes = String::from_utf8_lossy(bytes).replace("u64 _serial", "u32 low; u32 high").into();
    });
    let lines = folder.ctf_json("");
    assert_eq!(
        [&lines[0]["message"], &lines[1]["message"]],
        ["serial=1 label=tick", "low=2 high=0 label=tick"]
    );
}

#[test]
fn there_may_be_more_stream_files_than_can_be_open() {
    for (cpus, events_per_cpu) in [(3000u64, 1u64), (2, 1500)] {
        let alone = |time| [Event::tick(time).at(time, 1), Record::Flush];
        let cpu = |cpu: u64| {
            (0..events_per_cpu).flat_map(|index| alone(1 + index * cpus + cpu)).collect()
        };
        let shape = Shape { has_index: false, packets_per_file: Some(1), ..Shape::SMALL };
        let folder = Folder::of_ctf(&Recording::new((0..cpus).map(cpu)).shaped(shape));
        let out = folder.run("ulimit -n 256; tracemill -j4 print --format json trace").whole();
        assert!(serials(&json_lines(&out)).into_iter().eq(1..=3000));
    }
}

#[test]
fn the_number_of_threads_changes_nothing() {
    for (cpus, events_per_cpu) in [(1, 60_000), (5, 12_000)] {
        let folder = Folder::of_ctf(&Workload { cpus, events_per_cpu }.recording());
        for command in ["print", "print --format json", "print --tid 1001", "babeltrace2", "info"] {
            let [one, four] = [1, 4]
                .map(|jobs| folder.run(&format!("tracemill -j {jobs} {command} trace")).whole());
            assert!(!one.is_empty() && one == four, "{command}");
        }
    }
}
