//! What a perf.data lacks, and what is left of one that is cut or damaged.

use std::fs;
use std::ops::ControlFlow;

use proptest::prelude::*;
use serde_json::json;
use tracemill::{Item, Query, Time, Trace};
use tracemill_testkit::perf::{Body, Compression, Event, Layout, Record, Sample, Shape, to_bytes};

use crate::perf_data::{column, folder, sample};
use crate::run::{Folder, json_lines, recorded};

const LOST: u32 = 2;
const THROTTLE: u32 = 5;
const UNTHROTTLE: u32 = 6;
const LOST_SAMPLES: u32 = 13;

#[test]
fn a_loss_is_counted_once_and_on_its_cpu() {
    let records = [
        sample(10, 1, 1).on(1),
        sample(20, 1, 1),
        Body::Words(LOST, vec![100, 7]).at(30, 1).on(1),
        // The recorder's sum at the end has those seven, and two more.
        Body::Words(LOST_SAMPLES, vec![9]).at(0, 0),
    ];
    let folder = folder(&[Event::clock(0)], records);
    let lines = folder.json("");
    assert_eq!(
        (&lines[2]["gap"], &lines[2]["cpu"]),
        (&json!({"cause": "dropped", "count": 7, "begin": 10, "end": 30}), &json!(1))
    );
    assert_eq!(folder.info()["lost_events"], 9);
    assert_eq!(column(&folder.json("--cpu 0"), "/gap/count"), json!([null, 2]));
}

#[test]
fn throttling_is_a_gap() {
    let throttling = |kind, time| Body::Words(kind, vec![time, 100, 100]).at(time, 1);
    let records = [
        sample(1, 1, 1),
        throttling(THROTTLE, 2),
        throttling(UNTHROTTLE, 5),
        throttling(THROTTLE, 8),
    ];
    let gap = |begin: u64, end: Option<u64>| json!({"cause": "throttled", "count": null, "begin": begin, "end": end});
    assert_eq!(
        column(&folder(&[Event::clock(0)], records).json(""), "/gap"),
        json!([null, gap(2, Some(5)), gap(8, None)])
    );
}

#[test]
fn a_buffer_that_was_full_in_overwrite_mode_has_wrapped() {
    // 73 samples of 56 bytes fill a page.
    let dump =
        |cpu, times: std::ops::Range<u64>| times.rev().map(move |time| sample(time, 1, 1).on(cpu));
    let event = Event { flags: vec![27], ..Event::clock(0) };
    let folder = folder(&[event], dump(0, 10..70).chain(dump(1, 50..123)));
    let all = json_lines(
        &folder
            .run("tracemill print --format json trace.dat")
            .fails(0, "trace.dat:cpu1 begins 0.000000040 s after"),
    );
    assert_eq!(
        (&all[0]["gap"], &all[0]["cpu"]),
        (&json!({"cause": "overwritten", "count": null, "begin": null, "end": 50}), &json!(1))
    );
    assert_eq!((all.len(), folder.json("--intersect").len()), (1 + 60 + 73, 20 + 73));
}

fn ticks(shape: Shape) -> Vec<u8> {
    let tick = |time: u8| Body::Sample(Sample::tick(0, time.into(), "text")).at(time.into(), 1);
    to_bytes(
        &[Event::tick()],
        (1..=12)
            .flat_map(|time| [Some(tick(time)), (time % 4 == 0).then_some(Record::ROUND)])
            .flatten(),
        shape,
    )
}

/// The samples' times, the number of gaps, and whether there is a fault. `None` if it is refused.
fn read(folder: &Folder, file: &[u8]) -> Option<(Vec<u64>, usize, bool)> {
    fs::write(folder.join("perf.data"), file).unwrap();
    let (mut times, mut gaps) = (Vec::new(), 0);
    let faults = Trace::open(folder.join("perf.data")).ok()?.read(&Query::new(), |item| {
        match item {
            Item::Event(event) => {
                _ = (event.message(), event.fields().count(), event.stack());
                times
                    .extend(event.time().map(|(Time::Nanoseconds(time) | Time::Ticks(time))| time));
            }
            _ => gaps += 1,
        }
        ControlFlow::Continue(())
    });
    Some((times, gaps, !faults.unwrap().is_empty()))
}

/// Where each sample starts. All have one size.
fn offsets(file: &[u8]) -> (Vec<usize>, usize) {
    let offsets: Vec<_> =
        (0..file.len()).filter(|at| file[*at..].starts_with(&[9, 0, 0, 0, 1, 0])).collect();
    let size = usize::from(file[offsets[0] + 6]);
    (offsets, size)
}

#[test]
fn a_file_cut_at_any_byte_gives_every_whole_sample() {
    let folder = Folder::empty();
    for shape in [Shape::FILE, Shape::PIPE, Shape { layout: Layout::Killed, ..Shape::FILE }] {
        let file = ticks(shape);
        let (offsets, size) = offsets(&file);
        for len in 0..file.len() {
            let whole = offsets.iter().filter(|offset| *offset + size <= len).count() as u64;
            let Some((times, gaps, has_fault)) = read(&folder, &file[..len]) else {
                assert!(len < offsets[0], "{shape:?} at {len}");
                continue;
            };
            assert_eq!(times, Vec::from_iter(1..=whole), "{shape:?} at {len}");
            // Nothing shows that a pipe was cut between two records.
            let is_within_sample =
                offsets.iter().any(|offset| (offset + 1..offset + size).contains(&len));
            if shape.layout != Layout::Pipe || is_within_sample {
                assert!(has_fault && (gaps == 1 || whole == 12), "{shape:?} at {len}");
            }
        }
    }
}

#[test]
fn a_killed_recorder_is_named_as_the_cause() {
    let folder = Folder::of_bytes(&ticks(Shape {
        layout: Layout::Killed,
        compression: Compression::Second,
        ..Shape::FILE
    }));
    let lines = json_lines(
        &folder
            .run("tracemill print --format json trace.dat")
            .fails(1, "at offset 48: the size of the data is 0"),
    );
    assert_eq!((lines.len(), &lines[12]["gap"]["begin"]), (13, &json!(8)));
}

#[test]
fn a_damaged_header_costs_one_sample() {
    let (file, folder) = (ticks(Shape::FILE), Folder::empty());
    let offset = offsets(&file).0[5];
    for header in [[0; 8], [0xff; 8], [9, 0, 0, 0, 1, 0, 3, 0], [9, 0, 0, 0, 1, 0, 0xf8, 0xff]] {
        let damaged = [&file[..offset], &header, &file[offset + 8..]].concat();
        assert_eq!(
            read(&folder, &damaged),
            Some((vec![1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 12], 1, true)),
            "{header:?}"
        );
        folder
            .run("tracemill info perf.data")
            .fails(1, &format!("perf.data: at offset {offset}: a record"));
    }
}

#[test]
fn a_huge_size_in_the_description_costs_no_sample() {
    let file = ticks(Shape::FILE);
    let (offsets, size) = offsets(&file);
    let (table, folder) = (offsets[11] + size + 8, Folder::empty());
    for at in (table..table + 5 * 16).step_by(8) {
        let damaged = [&file[..at], &(u64::MAX >> 2).to_le_bytes(), &file[at + 8..]].concat();
        assert_eq!(read(&folder, &damaged), Some((Vec::from_iter(1..=12), 0, true)), "at {at}");
    }
}

#[test]
fn damage_to_a_compressed_stream_invents_no_sample() {
    let (file, folder) = (
        ticks(Shape { compression: Compression::Second, packed_size: 23, ..Shape::FILE }),
        Folder::empty(),
    );
    for at in (0..file.len()).filter(|at| file[*at..].starts_with(&[83, 0, 0, 0, 0, 0])).skip(1) {
        let (times, gaps, has_fault) =
            read(&folder, &[&file[..at], &[0; 4], &file[at + 4..]].concat()).unwrap();
        assert!(
            times.iter().copied().eq(1..=times.len() as u64) && gaps == 1 && has_fault,
            "at {at}: {times:?}"
        );
    }
}

#[test]
fn a_size_that_swallows_the_next_sample_is_damage() {
    let mut file = ticks(Shape::FILE);
    let at = offsets(&file).0[0];
    file[at + 6] *= 2;
    assert_eq!(
        read(&Folder::empty(), &file),
        Some(([1].into_iter().chain(3..=12).collect(), 1, true))
    );
}

#[test]
fn a_range_shows_a_loss_that_is_recorded_long_after_it() {
    let lost = Body::Words(LOST, vec![100, 7]).at(30_000, 1).on(1);
    let records = [sample(1, 1, 1).on(1)]
        .into_iter()
        .chain((2..20_000).map(|time| sample(time, 1, 1)))
        .chain([lost]);
    let lines = folder(&[Event::clock(0)], records).json("--from 5ns --to 6ns");
    assert_eq!(column(&lines, "/gap/count"), json!([null, null, 7]));
}

#[test]
fn the_recorders_words_after_a_pipe_lose_nothing() {
    let folder = Folder::of_bytes(
        &[ticks(Shape::PIPE), b"[ perf record: Woken up 1 times ]\n".to_vec()].concat(),
    );
    assert_eq!(
        folder
            .run("tracemill print trace.dat")
            .fails(0, "text follows the last record")
            .lines()
            .count(),
        12
    );
}

proptest! {
    #![proptest_config(tracemill_testkit::seeded(400))]

    #[test]
    fn damage_never_gives_more_than_the_file_could_hold(
        name in prop::sample::select(vec!["callchains", "group", "pipe-zstd", "tracepoints"]),
        changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..12),
    ) {
        let (mut file, folder) = (fs::read(recorded(&format!("perf-{name}.data"))).unwrap(), Folder::empty());
        let whole = read(&folder, &file).unwrap().0.len();
        for (at, byte) in &changes {
            *at.get_mut(&mut file) = *byte;
        }
        let count = read(&folder, &file).map_or(0, |(times, ..)| times.len());
        // In a group, a counter that did not move has no sample.
        prop_assert!(count <= 3 * whole + changes.len());
    }
}
