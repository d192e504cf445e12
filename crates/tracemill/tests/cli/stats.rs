//! `stats`: counts and rates by event, CPU, task, field and symbol.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};
use tracemill_testkit::dat::{Event, Record};
use tracemill_testkit::perf::{Body, Sample};
use tracemill_testkit::{ctf, perf};

use crate::perf_data::{KERNEL, column, folder};
use crate::run::{Folder, ticks};

const SECOND: u64 = 1_000_000_000;

#[track_caller]
fn stats(folder: &Folder, arguments: &str) -> Value {
    serde_json::from_str(&folder.run(&format!("tracemill stats --json {arguments}")).ok()).unwrap()
}

/// The values of the keys, and then a figure, for each row.
#[track_caller]
fn rows(folder: &Folder, arguments: &str, figure: &str) -> Value {
    let cells = |row: &Value| {
        row["by"].as_object().unwrap().values().chain([&row[figure]]).cloned().collect::<Value>()
    };
    stats(folder, arguments)["rows"].as_array().unwrap().iter().map(cells).collect()
}

fn mixed() -> Folder {
    let tick = |state, label: &str| Event::Tick { serial: 0, state, label: label.to_owned() };
    Folder::of_cpus([
        vec![
            tick(1, "a").at(SECOND, 1),
            tick(1, "b\x1b").at(2 * SECOND, 2),
            tick(0, "a").at(3 * SECOND, 2),
        ],
        vec![Event::Step(1).at(5 * SECOND, 2)],
    ])
}

#[test]
fn counts_by_event_cpu_task_and_field() {
    let folder = mixed();
    let by = |keys| rows(&folder, &format!("trace.dat --by {keys}"), "count");
    assert_eq!(by("event"), json!([["test:tick", 3], ["ftrace:bprint", 1]]));
    assert_eq!(by("task"), json!([["two", 2, 3], ["one", 1, 1]]));
    assert_eq!(by("cpu,tid"), json!([[0, 2, 2], [0, 1, 1], [1, 2, 1]]));
    assert_eq!(by("label"), json!([["a", 2], ["b\x1b", 1]]));
    assert_eq!(by("state --tid 2 --top 1"), json!([["idle", 1]]));
    let report = stats(&folder, "trace.dat --by state --top 1");
    assert_eq!(json!([report["skipped"], report["rows_omitted"]]), json!([1, 1]));
    assert_eq!(report["rows"][0]["numbers"], json!({ "state": 1 }));
    folder.run("tracemill stats trace.dat --by stat").fails(2, "Did you mean `state`?");
    folder.run("tracemill stats trace.dat --by symbol").fails(2, "no samples or stacks");
}

#[test]
fn the_table_says_what_is_not_in_it() {
    assert_eq!(
        mixed().run("tracemill stats trace.dat --by state,label --top 2").ok(),
        "SHARE  COUNT  PER SECOND  STATE  LABEL\n\
        33.3%      1       0.250  idle   a\n\
        33.3%      1       0.250  busy   a\n\
        and 1 more row with 33.3%; --top 0 shows all\n\n\
        4 events on 2 CPUs, over 4.000000000 s.\n\
        Not in the table: 1 event with no `state` or `label`.\n"
    );
    assert!(!mixed().run("tracemill stats trace.dat --by label").ok().contains('\x1b'));
}

#[test]
fn a_rate_is_over_the_recording_and_not_between_the_selected_events() {
    assert_eq!(rows(&mixed(), "trace.dat -e tick", "rate"), json!([["test:tick", 0.75]]));
    assert_eq!(
        rows(&mixed(), "trace.dat --from 1.5 --to 3.5", "rate"),
        json!([["test:tick", 1.0]])
    );
}

#[test]
fn a_rate_is_over_the_time_that_each_cpu_covers() {
    let (at, lost) =
        (|seconds: &[u64]| ticks(seconds.iter().map(|second| second * SECOND)), Record::Lost);
    let folder = Folder::of_cpus([
        [vec![lost(None)], at(&[9, 10, 10, 11])].concat(),
        [at(&[1, 2]), vec![lost(Some(50))], at(&[8, 11])].concat(),
    ]);
    assert_eq!(rows(&folder, "trace.dat --by cpu", "rate"), json!([[0, 2.0], [1, 1.0]]));
    assert_eq!(rows(&folder, "trace.dat", "rate"), json!([["test:tick", 3.0]]));
    let text = folder.run("tracemill stats trace.dat").ok();
    assert!(text.contains("the counts lack more than 50 events in 2 gaps"), "{text}");
}

#[test]
fn a_gap_with_events_in_it_is_covered_time() {
    let at = |seconds: std::ops::Range<u64>| {
        crate::ctf_run::ticks(seconds.map(|second| second * SECOND))
    };
    let records =
        [at(1..3), vec![ctf::Record::Flush], at(3..5), vec![ctf::Record::Discarded(9)], at(5..6)];
    let folder = Folder::of_ctf(&ctf::Recording::new([records.concat()]));
    assert_eq!(rows(&folder, "trace", "rate"), json!([["test:tick", 1.25]]));
}

#[test]
fn kvms_exit_reasons_have_the_names_that_are_printed() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../traces/kvm.dat");
    let folder = Folder::of_bytes(&fs::read(path).unwrap());
    let mut printed = BTreeMap::<_, u64>::new();
    for line in folder.print("-e kvm_exit") {
        let reason = line.split(' ').skip_while(|word| *word != "reason").nth(1).unwrap();
        *printed.entry(reason.to_owned()).or_default() += 1;
    }
    let counted = rows(&folder, "trace.dat -e kvm_exit --by exit_reason", "count");
    let counted: Vec<(String, u64)> = serde_json::from_value(counted).unwrap();
    assert!(printed.len() > 2);
    assert_eq!(BTreeMap::from_iter(counted), printed);
    assert_eq!(rows(&folder, "trace.dat -e kvm_exit --by isa", "count")[0][0], 2);
}

#[test]
fn a_name_may_depend_on_another_field() {
    let tick = perf::Event::tick();
    let names = r#""%s%s!", REC->common_pid == 0 ? "never" : "", REC->other ? __print_symbolic(REC->serial, {1, "one"}) : __print_symbolic(REC->serial, {1, "eins"})"#;
    let format = tick.format.as_ref().unwrap().split("\nprint fmt").next().unwrap().to_owned()
        + "\tfield:char other;\toffset:16;\tsize:1;\tsigned:0;\n\nprint fmt: "
        + names;
    let samples = (1..)
        .zip(["x", "", "x"])
        .map(|(time, text)| Body::Sample(Sample::tick(0, 1, text)).at(time, 1));
    let folder = folder(&[perf::Event { format: Some(format), ..tick }], samples);
    assert_eq!(rows(&folder, "trace.dat --by serial", "count"), json!([["one", 2], ["eins", 1]]));
    assert_eq!(rows(&folder, "trace.dat --by other", "count"), json!([[120, 2], [0, 1]]));
}

#[test]
fn ctf_has_labels_and_compound_values() {
    let metadata = "/* CTF 1.8 */ typealias integer { size = 8; } := u8;
        trace { major = 1; minor = 8; byte_order = le; };
        event { name = e; fields := struct { enum : u8 { IDLE, BUSY } phase; u8 cpu[2]; }; };";
    let folder = Folder::of_metadata(metadata, &[1, 5, 6, 1, 5, 6, 7, 0, 0]);
    assert_eq!(rows(&folder, "trace --by phase", "count"), json!([["BUSY", 2], [7, 1]]));
    assert_eq!(rows(&folder, "trace --by fields.cpu", "count"), json!([[[5, 6], 2], [[0, 0], 1]]));
    assert_eq!(rows(&folder, "trace --by cpu", "rate"), json!([[null, null]]));
}

#[test]
fn symbols_are_weighed_by_period_within_each_event() {
    let path = "[kernel.kallsyms]_text".to_owned();
    let kernel = Body::Mmap { start: KERNEL, len: 0x1000, offset: KERNEL, path }.at(0, -1);
    let samples = [(0, 0x104, 10), (0, 0x108, 10), (0, 0x204, 70), (1, 0x104, 5)];
    let samples = (1..).zip(samples).map(|(time, (event, offset, period))| {
        Body::Sample(Sample { event, period, ..Sample::at(KERNEL + offset) }).at(time, 1)
    });
    let faults = perf::Event { name: "page-faults".to_owned(), config: 2, ..perf::Event::clock(0) };
    let folder = folder(&[perf::Event::clock(0), faults], [kernel].into_iter().chain(samples));
    let symbols = [(0, "_text"), (0x100, "outer"), (0x200, "inner"), (0x300, "_etext")];
    let symbols = symbols.map(|(offset, name)| format!("{:x} T {name}\n", KERNEL + offset));
    fs::write(folder.join("symbols"), symbols.concat()).unwrap();

    let report = stats(&folder, "trace.dat --by symbol --kallsyms symbols");
    let each = |pointer| column(report["rows"].as_array().unwrap(), pointer);
    assert_eq!(each("/by/symbol"), json!(["inner", "outer", "outer"]));
    assert_eq!((each("/period"), each("/count")), (json!([70, 20, 5]), json!([1, 2, 1])));
    let text = folder.run("tracemill stats trace.dat --by symbol --kallsyms symbols").ok();
    assert!(text.contains("77.8%      70") && text.contains("page-faults\nSHARE"), "{text}");
}

#[test]
fn values_beyond_the_limit_are_counted_apart() {
    let report = stats(&Folder::of_cpus([ticks(1..=400_000)]), "trace.dat --by serial --top 1");
    let [others, omitted] = ["others", "rows_omitted"].map(|key| report[key].as_u64().unwrap());
    assert!(others > 0 && omitted > 250_000);
    assert_eq!(others + omitted + 1, 400_000);
}
