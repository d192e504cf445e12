//! `convert` and `recover` of a trace.dat: the output prints as the input does.

use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};
use tracemill_testkit::dat::{Event, Instance, Record, Recording, Shape, Workload};

use crate::rewrite::Shown;
use crate::run::{Folder, ticks};

const SECOND: u64 = 1_000_000_000;
const DATE: u16 = 1;
const CPUSTAT: u16 = 2;
const TSC2NSEC: u16 = 14;

impl Folder {
    pub fn printed(&self, arguments: &str) -> Shown {
        self.shown(arguments).0
    }

    pub fn is_whole(&self, file: &str) -> bool {
        self.run(&format!("tracemill check {file}")).status == Some(0)
    }
}

pub fn serials(printed: &Shown) -> Vec<u64> {
    printed.events.iter().filter_map(|line| line["fields"]["serial"].as_u64()).collect()
}

fn cpu() -> impl Strategy<Value = Vec<Record>> {
    let delta =
        prop_oneof![Just(0), 1..2000u64, 1..2000u64, (1u64 << 27) - 1..(1 << 27) + 2, Just(SECOND)];
    vec((delta, 0..24u8, 1..6i32, 0..700usize), 0..60).prop_map(|steps| {
        let (mut time, mut records) = (10 * SECOND, Vec::new());
        for (delta, kind, tid, len) in steps {
            time += delta;
            let task = |tid| (tid, format!("task{tid}"));
            let tick = |len| Event::Tick { serial: time, state: tid, label: "x".repeat(len) };
            match kind {
                0 => records.push(Record::Lost(Some(len as u64).filter(|count| count % 3 > 0))),
                1 => records.push(Record::Flush),
                _ => {}
            }
            let event = match kind {
                2..8 if tid > 3 => Event::Switch([task(tid), task(9 - tid)]),
                8..12 => tick(len),
                _ => tick(len % 100),
            };
            records.push(event.at(time, tid));
        }
        records
    })
}

/// With a second instance, and maybe a correction of its times.
fn file() -> impl Strategy<Value = Vec<u8>> {
    (vec(cpu(), 1..4), vec(cpu(), 0..3), select(Shape::all()), 0..4u8).prop_map(
        |(top, side, shape, time)| {
            let mut recording = Recording::new(top);
            recording.instances.push(Instance::new("side", side));
            match time {
                0 => recording.options.push((TSC2NSEC, shape.numbers(&[(4, 3), (4, 2), (8, 0)]))),
                1 => recording = recording.with_text_option(DATE, "0x1e8480"),
                _ => {}
            }
            recording.to_bytes(shape)
        },
    )
}

fn selection() -> impl Strategy<Value = String> {
    let flags = [
        &["--from 12", "--from 10.134218", "--from 9"][..],
        &["--to 16", "--to 13.0000015"],
        &["--cpu 0", "--cpu 1-2"],
        &["-e tick", "--tid 2", "--comm task4", "--where 'state == 3'"],
    ];
    let maybe = |flags: &[&'static str]| prop_oneof![Just(""), select(flags.to_vec())];
    flags.map(maybe).prop_map(|flags| flags.join(" "))
}

fn encoding() -> impl Strategy<Value = &'static str> {
    select(
        &[
            "",
            "--file-version 6",
            "--compression zlib",
            "--compression zstd -j 1",
            "--compression none",
        ][..],
    )
}

proptest! {
    #![proptest_config(tracemill_testkit::seeded(120))]

    #[test]
    fn an_excerpt_prints_as_its_selection_does(file in file().no_shrink(), flags in selection(), encoding in encoding()) {
        let folder = Folder::of_bytes(&file);
        folder.run(&format!("tracemill convert trace.dat -o out.dat {flags} {encoding}")).ok();
        let (input, mut output) = (folder.printed(&format!("trace.dat {flags}")), folder.printed("out.dat"));
        // A name that the input learns late may be known from the start.
        for (old, new) in input.events.iter().zip(&mut output.events) {
            if old["comm"].is_null() {
                new["comm"].take();
            }
        }
        prop_assert_eq!(&output.events, &input.events);
        prop_assert_eq!(&output.losses, &input.losses);
        let raw = |file| folder.run(&format!("tracemill trace-cmd report --raw-ts -t {file}")).out;
        let all = raw("trace.dat");
        let time = |line: &str| Some(line.split_once(": tick:")?.0.rsplit(' ').next()?.to_owned());
        prop_assert!(raw("out.dat").lines().filter_map(time).all(|time| all.contains(&time)));
    }

    #[test]
    fn recovering_keeps_every_event_and_every_gap(
        mut file in file().no_shrink(),
        cut in proptest::option::of(any::<Index>()),
        changes in vec((any::<Index>(), any::<u8>()), 0..40),
        encoding in encoding(),
    ) {
        let len = file.len();
        match cut {
            Some(cut) => file.truncate(cut.index(len)),
            None => changes.into_iter().for_each(|(at, byte)| file[len / 4 + at.index(len - len / 4)] = byte),
        }
        let folder = Folder::of_bytes(&file);
        let status = folder.run(&format!("tracemill recover trace.dat -o out.dat {encoding}")).status;
        let input = folder.printed("trace.dat");
        if status != Some(0) {
            prop_assert!(input.events.is_empty() && !folder.join("out.dat").exists());
            return Ok(());
        }
        prop_assert_eq!(&folder.printed("out.dat"), &input);
        prop_assert_eq!(folder.is_whole("out.dat"), folder.is_whole("trace.dat"));
        let errors = folder.run("tracemill print out.dat").errors;
        let is_sound = |line: &str| !line.contains("at offset") || line.contains("its original") || line.contains("has no format") || line.contains("clock");
        prop_assert!(errors.lines().all(is_sound), "{errors}");
    }
}

#[test]
fn what_is_left_out_is_uncovered_and_stays_so() {
    let folder = Folder::of_cpus([ticks([10, 20, 30, 40]), ticks([25])]);
    folder.run("tracemill convert trace.dat --cpu 0 --from 15ns --to 35ns -o a.dat").ok();
    folder
        .run("tracemill convert a.dat --to 25ns -o b.dat && tracemill recover b.dat -o c.dat")
        .ok();
    let ends = |to| vec![json!([null, 15, 0]), json!([null, null, 1]), json!([to, null, 0])];
    for (file, kept, to) in
        [("a.dat", &[20, 30][..], 35), ("b.dat", &[20], 25), ("c.dat", &[20], 25)]
    {
        let printed = folder.printed(file);
        assert_eq!((&*serials(&printed), printed.left_out), (kept, ends(to)));
        assert!(!folder.is_whole(file));
    }
}

#[test]
fn a_selection_of_events_is_told_of() {
    let folder = Folder::of(&Workload { cpus: 2, events_per_cpu: 60_000 }.recording());
    folder.run("tracemill convert trace.dat --comm worker/1001 -o a.dat").ok();
    folder.run("tracemill convert a.dat -e tick -o b.dat").ok();
    let expected = folder.printed("trace.dat --comm worker/1001 -e tick");
    assert!(expected.events.len() > 5000 && folder.printed("b.dat") == expected);
    for command in ["info", "check"] {
        let out = folder.run(&format!("tracemill {command} b.dat")).out;
        assert!(out.contains("--comm 'worker/1001'") && out.contains("--event 'tick'"), "{out}");
    }
}

#[test]
fn statistics_and_unknown_options_are_kept() {
    let recording = Recording::new([ticks([1, 2])])
        .with_text_option(CPUSTAT, "CPU: 0\ndropped events: 7\nread events: 2\n")
        .with_text_option(999, "from a later trace-cmd");
    let folder = Folder::of(&recording);
    folder.run("tracemill convert trace.dat --file-version 6 -o out.dat").ok();
    assert_eq!(folder.printed("out.dat"), folder.printed("trace.dat"));
    assert_eq!(folder.printed("out.dat").losses.len(), 1);
    assert_eq!(folder.run("grep -ca 'from a later trace-cmd' out.dat").ok(), "1\n");
}

#[test]
fn more_gaps_than_usual_all_find_room() {
    let page = |serial| [Record::Flush, Event::tick(serial).at(serial, 1)];
    let mut bytes = Recording::new([(1..=200).flat_map(page).collect()]).to_bytes(Shape::V6);
    bytes.rchunks_mut(4096).take(200).step_by(2).for_each(|page| page.fill(0));
    let folder = Folder::of_bytes(&bytes);
    assert_eq!(folder.run("tracemill recover trace.dat -o out.dat").status, Some(0));
    assert_eq!(folder.printed("out.dat").losses.len(), 100);
    assert_eq!(folder.printed("out.dat"), folder.printed("trace.dat"));
}

#[test]
fn a_clock_that_was_set_back_loses_no_event() {
    let pages = [100, 101, 102, 5, 6, 7]
        .map(|time| [Record::Flush, Event::tick(time).at(time * SECOND, 1)]);
    let folder = Folder::of_cpus([pages.concat()]);
    folder.run("tracemill convert trace.dat -o out.dat").ok();
    assert_eq!(serials(&folder.printed("out.dat")), [100, 101, 102, 5, 6, 7]);
}

#[test]
fn a_latency_tracers_text_is_recovered_but_not_selected_from() {
    let mut recording = Recording::new([]);
    recording.instances[0].text = Some((0..9000).map(|line| format!("line {line}\n")).collect());
    let bytes = recording.to_bytes(Shape::V6);
    let folder = Folder::of_bytes(&bytes);
    folder.run("tracemill convert trace.dat --compression zstd -o out.dat").ok();
    assert_eq!(folder.report("out.dat"), folder.report("trace.dat"));
    folder.run("tracemill convert trace.dat --tid 1 -o out.dat").fails(2, "latency tracer");
}

#[test]
fn version_6_refuses_compression_and_leaves_no_file() {
    let folder = Folder::of_cpus([ticks([1])]);
    folder
        .run("tracemill convert trace.dat --file-version 6 --compression zlib -o out.dat")
        .fails(2, "Use version 7");
    assert_eq!(folder.run("ls").ok(), "trace.dat\n");
}

/// A header, and `trace.dat.cpuN` with the tick `N + 1` for 12 CPUs, and one such file of an instance.
pub fn remains() -> Folder {
    let folder = Folder::empty();
    let file = |serial| Recording::new([ticks([serial])]).to_bytes(Shape::V6);
    let page = |serial| file(serial).rchunks(4096).next().unwrap().to_vec();
    (0..12).for_each(|cpu| {
        fs::write(folder.join(&format!("trace.dat.cpu{cpu}")), page(cpu + 1)).unwrap()
    });
    fs::write(folder.join("trace.dat.side.cpu0"), page(13)).unwrap();
    let whole = file(1);
    let options = whole.windows(9).position(|window| window == b"options  ").unwrap();
    fs::write(folder.join("head.dat"), &whole[..options - 4]).unwrap();
    folder
}

#[track_caller]
pub fn assert_are_the_remains(printed: &Shown) {
    let places: Vec<_> =
        printed.events.iter().map(|line| json!([line["cpu"], line["instance"]])).collect();
    let expected = (0..12).map(|cpu| json!([cpu, null])).chain([json!([0, "side"])]);
    assert_eq!((places, serials(printed)), (expected.collect(), (1..=13).collect()));
    assert_eq!(printed.losses.len(), 13);
    assert!(printed.losses.iter().all(|loss| loss[0]["cause"] == "cut_off"));
}

#[test]
fn remains_are_read_and_recovered_however_they_are_named() {
    let folder = remains();
    folder.run("mkdir out elsewhere").ok();
    let check = |inputs: &str| {
        assert_are_the_remains(&folder.printed(inputs));
        assert_eq!(folder.run(&format!("tracemill recover {inputs} -o out/x")).status, Some(0));
        assert_are_the_remains(&folder.printed("out/x"));
        assert_eq!(folder.run("tracemill print out/x").status, Some(0));
        assert!(!folder.is_whole("out/x"));
    };
    for inputs in
        [".", "trace.dat", "head.dat", "trace.dat.*", "*.dat*", "$(ls -r ./trace*) head.dat"]
    {
        check(inputs);
    }
    folder.run("touch trace.dat").ok();
    check("trace.dat*");
    folder.run("mv head.dat elsewhere").ok();
    check("elsewhere/head.dat trace.dat*");
    folder.run("mv elsewhere/head.dat trace.dat").ok();
    check("trace.dat*");
}

#[test]
fn a_missing_cpu_file_is_a_gap() {
    let folder = remains();
    folder.run("rm trace.dat.cpu3").ok();
    let lost =
        |loss: &Value| loss[1] == 3 && loss[0]["begin"].is_null() && loss[0]["end"].is_null();
    assert!(folder.printed(".").losses.iter().any(lost));
}

#[test]
fn no_part_of_the_remains_is_overwritten_and_no_other_trace_joins_them() {
    let folder = remains();
    for output in ["head.dat", "trace.dat.cpu7"] {
        folder.run(&format!("tracemill recover trace.dat -o {output}")).fails(2, "never changed");
    }
    fs::write(folder.join("other.dat"), Recording::new([ticks([1])]).to_bytes(Shape::V7)).unwrap();
    folder
        .run("tracemill recover other.dat trace.dat.* -o x")
        .fails(2, "not parts of one recording");
}
