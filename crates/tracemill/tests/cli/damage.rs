//! A cut or damaged file gives all that is readable, and says what is not.

use std::collections::BTreeSet;
use std::fs;
use std::ops::ControlFlow;

use proptest::prelude::*;
use tracemill::{Error, Item, Query, Trace, Value};
use tracemill_testkit::dat::{Recording, Shape};

use crate::run::{Folder, json_lines, recorded, ticks};

const TICKS: u64 = 240;

/// Each CPU has two chunks of small pages, and the counters that trace-cmd saves.
fn sample(shape: Shape) -> Vec<u8> {
    let cpu = |first| ticks((first..=TICKS).step_by(2));
    let stats = |cpu| format!("CPU: {cpu}\nentries: 0\nread events: {}\n", TICKS / 2);
    let recording = Recording::new([cpu(1), cpu(2)])
        .with_text_option(2, &stats(0))
        .with_text_option(2, &stats(1));
    recording.to_bytes(Shape { page_size: 256, ..shape })
}

#[derive(Default)]
struct Reading {
    /// Each tick's serial number and CPU.
    ticks: BTreeSet<(i128, Option<u32>)>,
    gaps: usize,
    faults: usize,
}

fn read(folder: &Folder, bytes: &[u8]) -> Result<Reading, Error> {
    fs::write(folder.join("trace.dat"), bytes).unwrap();
    let mut reading = Reading::default();
    let faults = Trace::open(folder.join("trace.dat"))?.read(&Query::new(), |item| {
        match item {
            Item::Event(event) => {
                _ = (event.message(), event.fields().count());
                if let Some(Value::Int(serial)) = event.field("serial") {
                    reading.ticks.insert((serial, event.cpu()));
                }
            }
            _ => reading.gaps += 1,
        }
        ControlFlow::Continue(())
    })?;
    Ok(Reading { faults: faults.len(), ..reading })
}

#[test]
fn a_cut_at_any_byte_keeps_the_events_before_it_and_is_reported() {
    let folder = Folder::empty();
    for shape in Shape::CONTAINERS {
        let bytes = sample(shape);
        let whole = read(&folder, &bytes).unwrap();
        assert_eq!((whole.ticks.len() as u64, whole.gaps, whole.faults), (TICKS, 0, 0));
        let mut most = 0;
        for len in 0..bytes.len() {
            let Ok(cut) = read(&folder, &bytes[..len]) else {
                assert_eq!(most, 0, "{shape:?} at {len}");
                continue;
            };
            assert!(cut.faults > 0 && cut.ticks.is_subset(&whole.ticks), "{shape:?} at {len}");
            assert!(cut.ticks.len() >= most, "{shape:?} at {len}");
            most = cut.ticks.len();
            assert!(cut.gaps > 0 || most == 0 || most == whole.ticks.len(), "{shape:?} at {len}");
        }
        assert!(most as u64 >= TICKS - 1, "{shape:?}");
    }
}

#[test]
fn a_plain_page_is_read_up_to_its_last_whole_event() {
    let bytes = Recording::new([ticks(1..=9)]).to_bytes(Shape::V6);
    let len = bytes.len() - 4096 + 16 + 5 * 32 + 31;
    let outcome = Folder::of_bytes(&bytes[..len]).run("tracemill print --format json trace.dat");
    let lines =
        json_lines(&outcome.fails(1, &format!("trace.dat: at offset {len}: the file ends")));
    assert_eq!(
        (lines.len(), &lines[4]["time"], &lines[5]["gap"]["cause"]),
        (6, &5.into(), &"cut_off".into())
    );
}

#[test]
fn damage_to_any_byte_of_the_events_costs_at_most_its_chunk() {
    let folder = Folder::empty();
    for shape in Shape::CONTAINERS {
        let bytes = sample(shape);
        let has_events =
            |len: &usize| read(&folder, &bytes[..*len]).is_ok_and(|cut| !cut.ticks.is_empty());
        let first = (0..bytes.len()).find(has_events).unwrap();
        let end = (first..bytes.len())
            .rev()
            .find(|at| bytes[*at..].starts_with(b"\0local\0"))
            .map_or(bytes.len(), |at| at - 30);
        for at in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[at] ^= 0xff;
            let reading = read(&folder, &damaged);
            if (first..end).contains(&at) {
                let kept = reading.unwrap().ticks.len() as u64;
                assert!(kept >= TICKS - 70, "{shape:?} at {at}: {kept}");
            }
        }
    }
}

#[test]
fn a_bad_page_is_a_gap_between_good_ones() {
    let mut bytes = Recording::new([ticks(1..=300)]).to_bytes(Shape::V6);
    let page = bytes.len() - 2 * 4096;
    bytes[page + 10] = 0xff;
    let outcome = Folder::of_bytes(&bytes).run("tracemill print --format json trace.dat");
    let lines = json_lines(&outcome.fails(1, &format!("at offset {page}: a page claims")));
    assert_eq!(
        lines[127]["gap"],
        serde_json::json!({ "cause": "damaged", "count": null, "begin": 127, "end": 255 })
    );
    assert_eq!(lines.len(), 300 - 127 + 1);
}

#[test]
fn a_file_that_cannot_be_opened_names_the_rule_that_it_breaks() {
    let with = |at: usize, byte| {
        let mut bytes = sample(Shape::ZSTD);
        bytes[at] = byte;
        bytes
    };
    for (bytes, rule) in [
        (Vec::new(), "at offset 0: the file is empty"),
        (b"# tracer: nop\n".to_vec(), "does not start as a trace.dat does"),
        (with(10, b'8'), "only 6 and 7 are known"),
        (with(12, 2), "at offset 12: the byte order must be 0 or 1"),
        (with(13, 16), "the size of a long must be 4 or 8"),
        (with(14, 1), "must be a power of two"),
        (with(18, b'l'), "only zlib and zstd are known"),
    ] {
        assert_eq!(Folder::of_bytes(&bytes).run("tracemill print trace.dat").fails(2, rule), "");
    }
    Folder::empty().run("tracemill info gone.dat").fails(2, "gone.dat: No such file");
}

proptest! {
    #![proptest_config(tracemill_testkit::seeded(200))]

    #[test]
    fn damage_to_a_real_trace_never_ends_in_a_panic(changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
        let mut bytes = fs::read(recorded("builtin-7.3.dat")).unwrap();
        for (at, byte) in changes {
            *at.get_mut(&mut bytes) = byte;
        }
        let outcome = Folder::of_bytes(&bytes).run("tracemill print trace.dat");
        prop_assert!(matches!(outcome.status, Some(0..=2)));
        prop_assert_eq!(outcome.status == Some(0), outcome.errors.is_empty());
    }
}
