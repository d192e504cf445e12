//! Large traces, many CPUs, and any number of threads.

use std::fs::{self, File};

use tracemill_testkit::dat::{Event, Record, Recording, Shape, Workload};

use crate::run::{Folder, ticks};

#[test]
fn the_number_of_threads_changes_nothing() {
    let folder = Folder::of(&Workload { cpus: 5, events_per_cpu: 20_000 }.recording());
    for command in
        ["print", "print --format json", "print --cpu 3", "trace-cmd report --ts-diff", "info"]
    {
        let [one, two, many] = [1, 2, 9]
            .map(|jobs| folder.run(&format!("tracemill -j {jobs} {command} trace.dat")).ok());
        assert!(!one.is_empty() && one == two && one == many, "{command}");
    }
}

#[test]
fn a_thousand_cpus_are_merged_in_order() {
    let recording = Workload { cpus: 1024, events_per_cpu: 16 }.recording();
    for shape in [Shape::V6, Shape::ZSTD] {
        let lines = Folder::of_bytes(&recording.to_bytes(shape)).json("");
        assert_eq!(lines.len(), 1024 * 16);
        assert!(lines.is_sorted_by_key(|line| (line["time"].as_u64(), line["cpu"].as_u64())));
        assert_eq!(lines.iter().filter(|line| line["cpu"] == 1023).count(), 16);
    }
}

#[test]
fn one_cpu_may_have_more_than_4_gib() {
    // The file is sparse: each page holds one event.
    let pages = 4100;
    let first = (1..=pages).flat_map(|page| [Record::Flush, Event::tick(page).at(page, 1)]);
    let recording = Recording::new([first.collect(), vec![Event::tick(0).at(pages + 1, 1)]]);
    for shape in [Shape::V6, Shape::V7] {
        let folder = Folder::empty();
        let mut file = File::create(folder.join("trace.dat")).unwrap();
        recording.write(Shape { page_size: 1 << 20, ..shape }, &mut file).unwrap();
        assert!(file.metadata().unwrap().len() > 1 << 32);
        assert!(folder.serials("").into_iter().eq((1..=pages).chain([0])));
        assert_eq!(folder.serials("--from 4099ns"), [4099, 4100, 0]);
    }
}

#[test]
fn chunks_too_large_to_keep_for_every_cpu_give_the_same_events() {
    let recording = Workload { cpus: 2, events_per_cpu: 150_000 }.recording();
    let [usual, large] = [4096, 1 << 19].map(|page_size| {
        let folder = Folder::of_bytes(&recording.to_bytes(Shape { page_size, ..Shape::ZSTD }));
        folder.run("tracemill print trace.dat | cksum").ok()
    });
    assert_eq!(usual, large);
}

#[test]
fn a_killed_recorder_may_leave_more_files_than_can_be_open() {
    let whole = Recording::new([ticks([1])]).to_bytes(Shape::V6);
    let cpu_count = whole.windows(7).position(|bytes| bytes == b"options").unwrap() - 4;
    let folder = Folder::of_bytes(&whole[..cpu_count]);
    for cpu in 0..100 {
        fs::write(folder.join(&format!("trace.dat.cpu{cpu}")), &whole[whole.len() - 4096..])
            .unwrap();
    }
    let outcome = folder.run("ulimit -n 30; tracemill print trace.dat");
    assert_eq!(outcome.fails(1, "did not finish").matches("test:tick").count(), 100);
}
