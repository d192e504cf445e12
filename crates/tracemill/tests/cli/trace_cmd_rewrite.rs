//! `trace-cmd convert`, `restore` and `split`.

use std::fs;

use serde_json::json;
use tracemill_testkit::dat::{Instance, Record, Recording, Workload};

use crate::dat_rewrite::{assert_are_the_remains, remains, serials};
use crate::run::{Folder, ticks};

/// The ticks of each file that `split` writes.
fn pieces(folder: &Folder, flags: &str) -> Vec<Vec<u64>> {
    let names = folder
        .run(&format!("rm -f out*; tracemill trace-cmd split -o out {flags} && ls out*"))
        .ok();
    names.lines().map(|name| serials(&folder.printed(name))).collect()
}

#[test]
fn convert_packs_unless_told_otherwise() {
    let folder = Folder::of(&Workload { cpus: 2, events_per_cpu: 40_000 }.recording());
    for (flags, version, compression) in [
        ("-o out", 7, "zstd"),
        ("--file-version 6 out", 6, "none"),
        ("--compression zlib -i trace.dat -o out", 7, "zlib"),
        ("--compression none -o out", 7, "none"),
    ] {
        assert_eq!(folder.run(&format!("tracemill trace-cmd convert {flags}")).ok(), "");
        let info = folder.run("tracemill info --json out | tr -d ' \n'").ok();
        assert!(
            info.contains(&format!(r#""version":{version},"compression":"{compression}""#)),
            "{info}"
        );
        assert!(folder.report("out") == folder.report(""));
    }
    folder.run("tracemill trace-cmd convert -o trace.dat").fails(2, "never changed");
}

#[test]
fn split_cuts_by_time_events_and_cpu() {
    let folder = Folder::of_cpus([ticks([1000, 2000, 2000, 5000]), ticks([1500, 4000])]);
    assert_eq!(pieces(&folder, "-e 2"), [[1000, 1500]]);
    assert_eq!(pieces(&folder, "-r -e 3"), [[1000, 1500, 2000], [2000, 4000, 5000]]);
    assert_eq!(pieces(&folder, "-r -c -e 3"), [&[1000, 1500, 2000, 2000, 4000][..], &[5000]]);
    assert_eq!(pieces(&folder, "-r -u 1"), [&[1000, 1500, 2000, 2000][..], &[4000, 5000]]);
    assert_eq!(pieces(&folder, "-r -e 1 0.0000021 0.0000049"), [[4000]]);
    assert_eq!(pieces(&folder, "-C 1"), [[1500, 4000]]);
    assert_eq!(folder.printed("out").left_out, [json!([null, null, 0])]);
    folder.run("tracemill trace-cmd split -e 1 && ls trace.dat.1").ok();
    folder.run("tracemill trace-cmd split -e 1 -s 1").fails(2, "cannot be used with");
    folder.run("tracemill trace-cmd split 2 1").fails(2, "before the start");
}

#[test]
fn the_pieces_hold_each_event_once() {
    let folder = Folder::of(&Workload { cpus: 3, events_per_cpu: 800 }.recording());
    let mut all = serials(&folder.printed("trace.dat"));
    all.sort();
    for flags in ["-r -p 3", "-r -e 500", "-r -c -u 200"] {
        let pieces = pieces(&folder, flags);
        let mut joined = pieces.concat();
        joined.sort();
        assert!(pieces.len() > 2 && joined == all, "{flags}");
    }
}

#[test]
fn a_gap_is_in_every_piece_that_it_touches() {
    let lossy = [ticks([10]), vec![Record::Lost(Some(5))], ticks([50, 60, 70])].concat();
    let folder = Folder::of_cpus([lossy, ticks([20, 30, 40])]);
    assert_eq!(pieces(&folder, "-r -e 2").len(), 4);
    let losses = folder.printed("trace.dat").losses;
    for (piece, expected) in [(1, &losses[..]), (2, &losses), (3, &losses), (4, &[])] {
        assert_eq!(folder.printed(&format!("out.000{piece}")).losses, expected);
    }
    assert!(folder.printed("out.0002").left_out.contains(&json!([null, 30, 1])));
    assert!(folder.printed("out.0002").left_out.contains(&json!([40, null, 1])));
}

#[test]
fn split_picks_and_renames_instances() {
    let mut recording = Recording::new([ticks([1])]);
    recording
        .instances
        .extend([Instance::new("a", [ticks([2])]), Instance::new("b", [ticks([3])])]);
    let folder = Folder::of(&recording);
    let instances = |flags: &str| {
        folder.run(&format!("tracemill trace-cmd split -o out {flags}")).ok();
        let events = folder.printed("out").events;
        json!(events.iter().map(|it| json!([it["time"], it["instance"]])).collect::<Vec<_>>())
    };
    assert_eq!(instances("--top"), json!([[1, null]]));
    assert!(!folder.is_whole("out"));
    assert_eq!(instances("-B b"), json!([[3, "b"]]));
    assert_eq!(instances("--top -b old -B a -t -B b"), json!([[1, "old"], [2, null], [3, "b"]]));
    folder.run("tracemill trace-cmd split -B c").fails(2, r#"no instance "c""#);
    folder.run("tracemill trace-cmd split --top -B a -t").fails(2, "the top one");
    folder.run("tracemill trace-cmd split -t").fails(2, "must follow");
}

#[test]
fn restore_goes_by_the_numbers_in_the_names_or_else_by_order() {
    let folder = remains();
    folder.run("tracemill trace-cmd restore -i head.dat trace.dat.*").ok();
    assert_are_the_remains(&folder.printed("trace.dat"));
    folder
        .run("cp trace.dat.cpu5 x; tracemill trace-cmd restore -i head.dat -o out x trace.dat.cpu9")
        .ok();
    let cpus: Vec<_> = folder.printed("out").events.iter().map(|it| it["cpu"].clone()).collect();
    assert_eq!((cpus, serials(&folder.printed("out"))), (vec![json!(0), json!(1)], vec![6, 10]));
    folder
        .run("tracemill trace-cmd restore -i head.dat -o out trace.dat*")
        .fails(2, "not a CPU's pages");
}

#[test]
fn restore_saves_a_header_from_a_copy_of_tracefs() {
    let folder = remains();
    folder.run("mkdir -p t/events/test/tick; touch t/events/header_event symbols").ok();
    let head = String::from_utf8_lossy(&fs::read(folder.join("head.dat")).unwrap()).into_owned();
    let text = |start: &str, last_line: &str| {
        let rest = &head[head.find(start).unwrap()..];
        let last = rest.find(last_line).unwrap();
        rest[..=last + rest[last..].find('\n').unwrap()].to_owned()
    };
    fs::write(folder.join("t/events/header_page"), text("\tfield: u64 timestamp", "char data"))
        .unwrap();
    fs::write(folder.join("t/events/test/tick/format"), text("name: tick", "print fmt")).unwrap();
    folder.run("rm head.dat; tracemill trace-cmd restore -c -t t -k symbols").ok();
    folder.run("tracemill trace-cmd restore -i trace-partial.dat -o out trace.dat.*").ok();
    assert_are_the_remains(&folder.printed("out"));
    folder.run("tracemill trace-cmd restore -c -t . -k symbols").fails(2, "header_page");
}
