//! Damage that leaves a file well-formed, but at odds with itself.

use std::fs;

use serde_json::Value;
use tracemill_testkit::dat::{Event, Instance, Record, Recording, Shape};

use crate::run::{Folder, json_lines, ticks};

const SECOND: u64 = 1_000_000_000;
const PAGE: usize = 4096;

/// What `print` gives of a file that it must report for `cause`.
#[track_caller]
fn read(bytes: &[u8], cause: &str) -> Vec<Value> {
    let outcome = Folder::of_bytes(bytes).run("tracemill print --format json trace.dat");
    json_lines(&outcome.fails(1, cause))
}

fn serials(lines: &[Value]) -> Vec<u64> {
    lines.iter().filter_map(|line| line["fields"]["serial"].as_u64()).collect()
}

fn last_position(bytes: &[u8], needle: &[u8]) -> usize {
    bytes.windows(needle.len()).rposition(|window| window == needle).unwrap()
}

/// Tick `n` has the `n`th page of the events to itself, at `100 + n` seconds.
fn pages(count: u64) -> (Vec<u8>, usize) {
    let page = |serial| [Record::Flush, Event::tick(serial).at((100 + serial) * SECOND, 1)];
    let bytes = Recording::new([(0..count).flat_map(page).collect()]).to_bytes(Shape::V6);
    let start = bytes.len() - usize::try_from(count).unwrap() * PAGE;
    (bytes, start)
}

#[test]
fn the_page_whose_timestamp_is_out_of_line_is_the_one_that_is_left_out() {
    for (page, seconds) in [(0, 900), (1, 31), (1, 900), (2, 31), (3, 900)] {
        let (mut bytes, start) = pages(5);
        let offset = start + page * PAGE;
        bytes[offset..][..8].copy_from_slice(&(seconds * SECOND).to_le_bytes());
        let lines = read(&bytes, &format!("at offset {offset}: a page's timestamp"));
        assert!(serials(&lines).into_iter().eq((0..5).filter(|serial| *serial != page as u64)));
        assert_eq!(lines[page]["gap"]["count"], 1);
    }
}

#[test]
fn events_that_run_past_the_next_page_are_left_out() {
    let late = Event::tick(0).at(900 * SECOND, 1);
    let records = [ticks([1, 2]), vec![late, Record::Flush], ticks([3])].concat();
    let lines = read(&Recording::new([records]).to_bytes(Shape::V6), "long after the next page");
    assert_eq!((serials(&lines), &lines[2]["gap"]["count"]), (vec![1, 2, 3], &1.into()));
}

#[test]
fn no_bad_timestamp_leads_a_seek_past_its_target() {
    let (whole, start) = pages(100);
    for page in 30..100 {
        let mut bytes = whole.clone();
        bytes[start + page * PAGE..][..8].copy_from_slice(&(101 * SECOND).to_le_bytes());
        let outcome = Folder::of_bytes(&bytes)
            .run("tracemill print --format json --from 105 --to 106 trace.dat");
        assert!(serials(&json_lines(&outcome.out)).starts_with(&[5, 6]), "{page}");
    }
}

#[test]
fn events_that_the_table_of_cpus_misstates_are_kept_with_no_cpu() {
    for shape in [Shape::V7, Shape::ZSTD] {
        let whole = Recording::new([ticks([1]), ticks([2]), ticks([3])]).to_bytes(shape);
        let count = last_position(&whole, b"\0local\0") + 7 + 4;
        for (at, byte, cause, cpus) in [
            (count, 2, "leaves these events out", [Some(0), Some(1), None]),
            (count + 4, 1, "lists one twice", [None, None, Some(2)]),
        ] {
            let mut bytes = whole.clone();
            bytes[at] = byte;
            assert!(read(&bytes, cause).iter().map(|line| line["cpu"].as_u64()).eq(cpus));
        }
    }
}

#[test]
fn after_a_cut_and_a_bad_chunk_no_event_gets_the_wrong_cpu() {
    let stats = |cpu| format!("CPU: {cpu}\nread events: 1\n");
    let recording = Recording::new([ticks([1]), ticks([2])]);
    let recording = recording.with_text_option(2, &stats(0)).with_text_option(2, &stats(1));
    let mut bytes = recording.to_bytes(Shape::ZSTD);
    let second_cpu = bytes.len() / PAGE * PAGE;
    bytes[second_cpu - PAGE + 4 + 2] = 1;
    let lines = read(&bytes[..bytes.len() - 30], "the file ends");
    let tick = lines.iter().find(|line| line["time"] == 2).unwrap();
    assert_eq!(tick["cpu"], Value::Null);
}

#[test]
fn an_instance_whose_clock_is_cut_off_tells_time_only_if_its_counters_do() {
    for (reading, key) in [("77", "ticks"), ("0.000077", "time")] {
        let mut recording = Recording::new([ticks([1])])
            .with_text_option(2, "\nBuffer: other\n\n")
            .with_text_option(2, &format!("CPU: 0\nnow ts: {reading}\nread events: 1\n"));
        recording.instances.push(Instance::new("other", [ticks([2])]));
        let bytes = recording.to_bytes(Shape::ZSTD);
        assert_eq!(read(&bytes[..bytes.len() - 30], "the file ends")[1][key], 2);
    }
}

#[test]
fn a_bad_size_costs_only_its_own_format() {
    for shape in [Shape::V6, Shape::V7] {
        for (name, bit) in
            [("funcgraph_entry", 1), ("sched_switch", 0x40), ("sched_process_fork", 2)]
        {
            let mut bytes =
                Recording::new([vec![Event::Step(1).at(1, 1), Event::tick(2).at(2, 1)]])
                    .to_bytes(shape);
            let size = last_position(&bytes, format!("name: {name}").as_bytes()) - 8;
            bytes[size] ^= bit;
            let lines = json_lines(
                &Folder::of_bytes(&bytes).run("tracemill print --format json trace.dat").out,
            );
            assert_eq!([&lines[0]["event"], &lines[1]["event"]], ["ftrace:bprint", "test:tick"]);
            if name != "sched_process_fork" {
                assert_eq!(lines[1]["comm"], "one", "{shape:?} {name}");
            }
        }
    }
}

#[test]
fn cpu_files_take_the_place_of_a_cut_file_only_if_it_was_made_from_them() {
    let whole = Recording::new([ticks(1..=200)]).to_bytes(Shape::V6);
    let (other, start) = pages(1);
    for (cpu_file, count) in [(&whole[whole.len() - 2 * PAGE..], 200), (&other[start..], 127)] {
        let folder = Folder::of_bytes(&whole[..whole.len() - PAGE]);
        fs::write(folder.join("trace.dat.cpu0"), cpu_file).unwrap();
        let out = folder.run("tracemill print --format json trace.dat").fails(1, "at offset");
        assert_eq!(serials(&json_lines(&out)), Vec::from_iter(1..=count));
    }
}

#[test]
fn a_clock_that_the_counters_show_to_be_misnamed_gives_ticks() {
    let folder =
        Folder::of(&Recording::new([ticks([7])]).with_text_option(2, "CPU: 0\nnow ts: 9\n"));
    assert_eq!(folder.json("")[0]["ticks"], 7);
}

#[test]
fn cpu_files_may_have_larger_sub_buffers_than_their_header_says() {
    const LARGE: usize = 4 * PAGE;
    let large = Recording::new([ticks(1..=1000), ticks([1001])])
        .to_bytes(Shape { page_size: LARGE, ..Shape::V6 });
    let (head, _) = pages(1);
    let folder = Folder::of_bytes(&head[..last_position(&head, b"options") - 4]);
    fs::write(folder.join("trace.dat.cpu0"), &large[LARGE..3 * LARGE]).unwrap();
    fs::write(folder.join("trace.dat.cpu1"), &large[3 * LARGE..]).unwrap();
    let out = folder.run("tracemill print --format json trace.dat").fails(1, "did not finish");
    assert_eq!(serials(&json_lines(&out)), Vec::from_iter(1..=1001));
    assert!(!out.contains("damaged"));
}
