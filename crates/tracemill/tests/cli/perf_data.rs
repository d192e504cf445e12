//! perf.data in its layouts, and what its samples hold.

use std::fs;
use std::ops::ControlFlow;

use serde_json::{Value, json};
use tracemill::{Item, Query, Trace};
use tracemill_testkit::perf::{Body, Event, Record, Sample, Shape, bit, to_bytes};

use crate::run::{Folder, json_lines, recorded};

pub const KERNEL: u64 = 0xffff_ffff_8100_0000;
const IN_KERNEL: u64 = 128u64.wrapping_neg();
const IN_USER: u64 = 512u64.wrapping_neg();

pub fn folder(events: &[Event], records: impl IntoIterator<Item = Record>) -> Folder {
    Folder::of_bytes(&to_bytes(events, records, Shape::FILE))
}

pub fn sample(time: u64, pid: i32, ip: u64) -> Record {
    Body::Sample(Sample::at(ip)).at(time, pid)
}

pub fn column(lines: &[Value], pointer: &str) -> Value {
    lines.iter().map(|line| line.pointer(pointer).cloned().unwrap_or_default()).collect()
}

fn mmap(start: u64, len: u64, path: &str) -> Body {
    Body::Mmap { start, len, offset: 0, path: path.to_owned() }
}

#[test]
fn every_layout_gives_the_same_events() {
    let events = [Event::clock(0), Event::tick()];
    let records = [
        Body::Comm("app".to_owned()).at(0, 5),
        Body::Sample(Sample::tick(1, -3, "late")).at(30, 5).on(1),
        sample(10, 5, 0x1234),
        Record::ROUND,
        Body::Sample(Sample::tick(1, 4, "")).at(20, 6).on(2),
    ];
    let expected = [
        "0.000000010 [000] app-5 cpu-clock: period=1000 0x1234 (nothing is known to be mapped there)",
        "0.000000020 [002] <...>-6 test:tick: #4",
        "0.000000030 [001] app-5 test:tick: #-3 late",
    ];
    for shape in Shape::all() {
        let folder = Folder::of_bytes(&to_bytes(&events, records.clone(), shape));
        assert_eq!(folder.print(""), expected, "{shape:?}");
        let piped = json_lines(
            &folder
                .run("cat trace.dat | tracemill print - --format json --where 'serial < 0'")
                .ok(),
        );
        assert_eq!(column(&piped, "/fields"), json!([{"serial": -3, "text": "late"}]), "{shape:?}");
        assert_eq!(folder.info()["host"], "testhost", "{shape:?}");
    }
}

#[test]
fn the_files_of_a_recorders_threads_are_merged() {
    let events = [Event::clock(0)];
    let start = to_bytes(&events, [], Shape::PIPE).len();
    let thread = |times: [u64; 2]| {
        to_bytes(&events, times.map(|time| sample(time, 5, 1)), Shape::PIPE).split_off(start)
    };
    let killed = Shape { layout: tracemill_testkit::perf::Layout::Killed, ..Shape::FILE };
    let folder = Folder::empty();
    fs::create_dir(folder.join("run")).unwrap();
    fs::write(
        folder.join("run/data"),
        to_bytes(&events, [Body::Comm("app".to_owned()).at(0, 5)], killed),
    )
    .unwrap();
    fs::write(folder.join("run/data.0"), thread([2, 3])).unwrap();
    fs::write(folder.join("run/data.1"), thread([1, 4])).unwrap();
    let lines =
        json_lines(&folder.run("tracemill print --format json run").fails(1, "did not finish"));
    assert_eq!(column(&lines, "/time"), json!([1, 2, 3, 4, null]));
    assert_eq!(
        (&lines[0]["comm"], &lines[0]["stream"], &lines[4]["gap"]["cause"]),
        (&json!("app"), &json!("run"), &json!("cut_off"))
    );
    folder.run("rm run/data.0; tracemill info run").fails(1, "data.0 is not there");
}

#[test]
fn samples_come_in_order_of_time_whatever_the_rounds_say() {
    // A buffer that was written backwards, and a sample that comes two rounds late.
    let times = [vec![9, 8, 7], vec![12], vec![14], vec![13, 5]];
    let records = times
        .iter()
        .flat_map(|round| round.iter().map(|time| sample(*time, 1, 1)).chain([Record::ROUND]));
    let folder = folder(&[Event::clock(0)], records);
    assert_eq!(column(&folder.json(""), "/time"), json!([5, 7, 8, 9, 12, 13, 14]));
    assert_eq!(column(&folder.json("--from +3ns --to -2ns"), "/time"), json!([8, 9, 12]));
}

#[test]
fn names_and_mappings_follow_fork_and_exec() {
    let thread = |record| Record { tid: 3, ..record };
    let records = [
        Body::Comm("shell".to_owned()).at(1, 1),
        mmap(0x1000, 0x3000, "/no/shell").at(2, 1),
        Body::Fork(1, 1).at(3, 2),
        sample(4, 2, 0x2000),
        Body::Comm("child".to_owned()).at(5, 2),
        mmap(0x2000, 0x1000, "/no/child").at(6, 2),
        thread(Body::Fork(2, 2).at(7, 2)),
        sample(8, 1, 0x2000),
        thread(sample(9, 2, 0x2000)),
        sample(10, 2, 0x3000),
        Body::Exit.at(11, 2),
        sample(12, 2, 0x2000),
        // The pid is used again.
        Body::Fork(9, 9).at(13, 2),
        sample(14, 2, 0x2000),
    ];
    let folder = folder(&[Event::clock(0)], records.into_iter().rev());
    let lines = folder.json("");
    assert_eq!(column(&lines, "/comm"), json!(["shell", "shell", "child", "child", "child", null]));
    let binaries = json!(["/no/shell", "/no/shell", "/no/child", "/no/shell", "/no/child", null]);
    assert_eq!(column(&lines, "/stack/0/binary"), binaries);
    assert!(lines.iter().all(|line| line["stack"][0]["unresolved"].is_string()));
    assert_eq!(column(&folder.json("--tid 3"), "/context/pid"), json!([2]));
    assert_eq!(column(&folder.json("--comm 'sh*' --from 5ns"), "/time"), json!([8]));
    assert_eq!(
        column(&folder.json("-e perf:mmap"), "/fields/filename"),
        json!(["/no/shell", "/no/child"])
    );
}

fn with_kernel(event: Event, samples: impl IntoIterator<Item = Record>) -> Folder {
    let kernel = Body::Mmap {
        start: KERNEL,
        len: 0x1000,
        offset: KERNEL,
        path: "[kernel.kallsyms]_text".to_owned(),
    };
    let maps = [kernel.at(0, -1), mmap(0x1000, 0x1000, "/no/\x1bapp").at(0, 1)];
    let folder = folder(&[event], maps.into_iter().chain(samples));
    fs::write(folder.join("symbols"), "ffffffff81000000 T _text\nffffffff81000100 T outer\nffffffff81000200 T inner\nffffffff81000300 T _etext\n").unwrap();
    folder
}

#[test]
fn a_stack_has_the_kernels_frames_and_the_programs() {
    let callchain = vec![IN_KERNEL, KERNEL + 0x204, KERNEL + 0x110, IN_USER, 0x1010];
    let folder = with_kernel(
        Event::clock(bit::CALLCHAIN),
        [Body::Sample(Sample { callchain, ..Sample::at(KERNEL + 0x204) }).at(5, 1)],
    );
    let stack = &folder.json("--kallsyms symbols")[0]["stack"];
    assert_eq!(
        stack[0],
        json!({"address": KERNEL + 0x204, "symbol": "inner", "offset": 4, "binary": "[kernel.kallsyms]"})
    );
    assert_eq!(column(stack.as_array().unwrap(), "/symbol"), json!(["inner", "outer", null]));
    let text = folder.print("--kallsyms symbols");
    assert_eq!(text[2], "=> outer+0x10 ([kernel.kallsyms])");
    assert!(text[3].starts_with("=> 0x1010 (/no/\\x1bapp: "), "{text:?}");
    folder.run("tracemill print trace.dat --kallsyms nowhere").fails(2, "nowhere: No such file");
}

#[test]
fn a_user_stack_that_comes_later_is_joined_to_its_samples() {
    let early = |time, cookie| {
        let callchain = vec![IN_KERNEL, KERNEL, 640u64.wrapping_neg(), cookie];
        Body::Sample(Sample { callchain, ..Sample::at(KERNEL) }).at(time, 1)
    };
    let later = Body::Words(22, vec![77, 2, 0x1010, 0x1020]).at(8, 1);
    let event = Event { flags: vec![38], ..Event::clock(bit::CALLCHAIN) };
    let lines =
        with_kernel(event, [early(5, 77), sample(6, 2, 1), early(7, 77), later, early(9, 78)])
            .json("");
    assert_eq!(column(&lines, "/time"), json!([5, 6, 7, 9]));
    assert_eq!(column(&lines, "/stack/2/address"), json!([0x1020, null, 0x1020, null]));
}

#[test]
fn each_counter_of_a_group_has_its_own_samples() {
    const GROUP_WITH_IDS: u64 = 0b1100;
    let leader = Event { read_format: GROUP_WITH_IDS, ..Event::clock(bit::READ) };
    let member = Event { name: "faults:u".to_owned(), config: 2, ..leader.clone() };
    let read = |time, clock, faults| {
        Body::Sample(Sample { read: vec![2, clock, 100, faults, 101], ..Sample::at(1) }).at(time, 1)
    };
    let folder =
        folder(&[leader, member], [read(1, 10, 3), read(2, 25, 3), read(3, 26, 9), read(4, 2, 9)]);
    assert_eq!(column(&folder.json("-e cpu-clock"), "/fields/period"), json!([10, 15, 1, 2]));
    assert_eq!(column(&folder.json("-e faults"), "/fields/period"), json!([3, 6]));
}

#[test]
fn every_part_of_a_sample_is_a_field() {
    let after_raw = [11, 12, 13, 15, 17, 18, 19, 20, 21, 22, 23, 24]
        .iter()
        .map(|number| 1 << number)
        .sum::<u64>();
    let event = Event {
        branch_sample_type: 1 << 17 | 1 << 19,
        user_registers: 0b101,
        ..Event::clock(bit::ADDR | after_raw)
    };
    let parts: [&[u64]; 6] = [
        &[1, 99, 0xa, 0xb, 2, 99],
        &[2, 31, 32],
        &[8, 99, 8],
        &[7 << 48 | 6 << 32 | 5, 41, 42],
        &[0],
        &[43, 44, 45, 46, 8, 99],
    ];
    let sample =
        Body::Sample(Sample { address: 9, tail: parts.concat(), ..Sample::at(1) }).at(1, 1);
    let expected = json!({
        "ip": 1, "period": 1000, "weight": 5, "weight2": 6, "weight3": 7, "addr": 9, "data_src": 41, "transaction": 42,
        "phys_addr": 43, "cgroup": 44, "data_page_size": 45, "code_page_size": 46, "user_regs": [31, 32], "intr_regs": [],
        "branches": [{"from": 0xa, "to": 0xb, "flags": 2}],
    });
    let folder = folder(&[event], [sample]);
    assert_eq!(folder.json("")[0]["fields"], expected);
    assert_eq!(folder.info()["hardware_trace_bytes"], 8);
}

#[test]
fn a_tracepoint_with_no_format_shows_its_bytes() {
    let event = Event { format: None, name: String::new(), ..Event::tick() };
    let lines = folder(&[event], [Body::Sample(Sample::tick(0, 9, "")).at(1, 2)]).json("");
    assert_eq!(
        (&lines[0]["event"], &lines[0]["fields"]["bytes"][8]),
        (&json!("tracepoint:7"), &json!(9))
    );
}

#[test]
fn formats_lists_the_tracepoints_and_the_classes_of_ctf() {
    let count = |name| {
        let line = format!("tracemill formats --json '{}'", recorded(name).display());
        serde_json::from_str::<Value>(&Folder::empty().run(&line).ok()).unwrap()["total"].clone()
    };
    assert_eq!(["perf-tracepoints.data", "lttng-snapshot"].map(count), [3, 3]);
}

#[test]
fn a_task_is_switched_out_and_in_by_turns() {
    let folder = Folder::of_recorded("perf-tracepoints.data");
    let tid = folder.json("--comm sleep")[0]["tid"].clone();
    let switches = folder.json(&format!("-e perf:switch --tid {tid} --comm sleep"));
    let outs: Vec<_> =
        switches.iter().map(|line| line["fields"]["out"].as_bool().unwrap()).collect();
    assert!(outs.len() >= 2 && outs.chunks_exact(2).all(|pair| pair == [true, false]), "{outs:?}");
}

#[test]
fn selecting_by_a_cpu_that_was_not_recorded_gets_a_warning() {
    Folder::of_recorded("perf-callchains.data")
        .run("tracemill print --cpu 1 trace.dat")
        .fails(0, "--cpu selects every event");
}

#[test]
fn unknown_records_are_counted() {
    let records =
        [Body::Words(40, vec![1]).at(1, 1), sample(2, 1, 1), Body::Words(200, vec![1, 2]).at(0, 0)];
    let info = folder(&[Event::clock(0)], records).info();
    assert_eq!((&info["unknown_records"], &info["events"]), (&json!(2), &json!(1)));
}

#[test]
fn the_library_gives_stacks() {
    let (trace, mut deepest) = (Trace::open(recorded("perf-callchains.data")).unwrap(), Vec::new());
    let faults = trace.read(&Query::new().comm("spin*"), |item| {
        if let Item::Event(event) = item {
            deepest = std::cmp::max_by_key(std::mem::take(&mut deepest), event.stack(), Vec::len);
        }
        ControlFlow::Continue(())
    });
    assert!(faults.unwrap().is_empty());
    assert!(
        deepest.len() > 3
            && deepest.iter().all(|frame| frame.symbol().is_some() != frame.unresolved().is_some())
    );
}

#[test]
fn ftraces_stack_events_have_frames_too() {
    let lines = Folder::of_recorded("builtin-6.12.dat").json("-e kernel_stack");
    let names = column(lines[0]["stack"].as_array().unwrap(), "/symbol");
    let names: Vec<_> =
        names.as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect();
    let message = lines[0]["message"].as_str().unwrap();
    assert_eq!(names, message.split("\n => ").skip(1).collect::<Vec<_>>());
}
