//! `export` to folded stacks, flame graphs, Perfetto and a page. `.ci/views` decodes and draws them.

use std::collections::BTreeMap;
use std::fs;

use tracemill_testkit::dat::{Event, FUNCTIONS, Record};

use crate::run::{Folder, Outcome, json_lines, recorded};
use crate::spans::trace;

const FORMATS: [&str; 4] = ["perfetto", "folded", "flamegraph", "html"];
const APP: &str = "--begin b --end e --name name";

fn fold(folder: &Folder, flags: &str) -> Outcome {
    folder.run(&format!("tracemill export trace* --to folded -o - {flags}"))
}

fn weights(folded: &str) -> BTreeMap<String, u64> {
    let lines = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
    lines.map(|(stack, weight)| (stack.to_owned(), weight.parse().unwrap())).collect()
}

fn entry(function: usize, depth: u64, time: u64) -> Record {
    Event::Entry { function, depth }.at(time, 1)
}

fn exit(function: usize, depth: u64, [called, returned]: [u64; 2]) -> Record {
    Event::Exit { function, depth, called, returned }.at(returned, 1)
}

/// Each without its task, and with `a` and `b` for the first two functions.
fn calls(folded: &str) -> Vec<String> {
    let short = |line: &str| line.replace(FUNCTIONS[0], "a").replace(FUNCTIONS[1], "b");
    folded.lines().map(|line| short(line.split_once(';').unwrap().1)).collect()
}

#[test]
fn samples_fold_to_the_stacks_that_print_shows() {
    let folder = Folder::of_recorded("perf-callchains.data");
    let flags = format!("--kallsyms '{}'", recorded("perf-kallsyms").display());
    let mut expected = BTreeMap::<_, u64>::new();
    for sample in folder.json(&flags) {
        let frames = sample["stack"].as_array().unwrap().iter().rev().map(|frame| {
            match (frame["symbol"].as_str(), frame["binary"].as_str()) {
                (Some(symbol), _) => symbol.to_owned(),
                (_, Some(path)) => {
                    format!("[{}]", path.rsplit('/').next().unwrap().trim_matches(['[', ']']))
                }
                _ => format!("{:#x}", frame["address"].as_u64().unwrap()),
            }
        });
        let task = sample["comm"].as_str().unwrap().replace(' ', "_");
        let stack = frames.fold(task, |stack, frame| format!("{stack};{frame}"));
        *expected.entry(stack).or_default() += sample["fields"]["period"].as_u64().unwrap();
    }
    assert!(expected.len() > 3);
    assert_eq!(weights(&fold(&folder, &flags).ok()), expected);
}

#[test]
fn the_samples_of_different_events_are_not_added_up() {
    let folder = Folder::of_recorded("perf-group.data");
    let periods = |event| {
        let samples = folder.json(&format!("-e {event}"));
        samples.iter().map(|it| it["fields"]["period"].as_u64().unwrap()).sum::<u64>()
    };
    let first = fold(&folder, "").fails(0, "--event chooses others: task-clock, page-faults");
    assert_eq!(weights(&first).values().sum::<u64>(), periods("cpu-clock"));
    let faults = fold(&folder, "-e page-faults").ok();
    assert_eq!(weights(&faults).values().sum::<u64>(), periods("page-faults"));
}

#[test]
fn a_stack_event_is_selected_with_the_event_before_it() {
    let folder = Folder::of_recorded("builtin-6.12.dat");
    let (mut last, mut stacks) = (BTreeMap::new(), BTreeMap::<String, u64>::new());
    for line in json_lines(&folder.run("tracemill print --format json trace.dat").out) {
        let (cpu, event) = (line["cpu"].to_string(), line["event"].as_str().unwrap().to_owned());
        if event == "ftrace:kernel_stack" {
            *stacks.entry(String::clone(&last[&cpu])).or_default() += 1;
        }
        last.insert(cpu, event);
    }
    let count =
        |event: &str| weights(&fold(&folder, &format!("-e {event}")).out).values().sum::<u64>();
    assert!(!stacks.is_empty());
    for (event, expected) in &stacks {
        assert_eq!(*expected, count(event), "{event}");
    }
    assert_eq!(stacks.values().sum::<u64>(), count("kernel_stack"));
    fold(&folder, "-e sys_exit_close").fails(2, "no samples, stack events or call graphs");
}

#[test]
fn a_call_graph_folds_to_each_calls_own_time_across_cpus() {
    let first = vec![entry(0, 0, 100), entry(1, 1, 110), exit(1, 1, [110, 130]), entry(1, 1, 140)];
    let second = vec![exit(1, 1, [140, 145]), exit(0, 0, [100, 200])];
    assert_eq!(calls(&fold(&Folder::of_cpus([first, second]), "").ok()), ["a 75", "a;b 25"]);
}

#[test]
fn no_caller_is_believed_across_a_gap() {
    let records = vec![
        entry(0, 0, 100),
        entry(1, 1, 110),
        exit(1, 1, [110, 130]),
        Record::Lost(Some(2)),
        entry(1, 1, 50_000),
        exit(1, 1, [50_000, 50_007]),
        exit(0, 0, [40_000, 60_000]),
    ];
    let message = "lacks 2 events in 1 gap. Left out for want of a begin or an end: 2 spans";
    let folder = Folder::of_cpus([records]);
    assert_eq!(calls(&fold(&folder, "").fails(0, message)), ["[unknown];b 7", "a;b 20"]);
    assert!(folder.run("tracemill export trace.dat --to flamegraph -o -").out.contains(message));
}

#[test]
fn a_users_spans_fold_and_their_names_stay_text() {
    let name = "</script><b>;&";
    let script =
        format!("1 0 1 b name=a\n3 0 1 b name={name}\n6 1 1 e name={name}\n9 1 1 e name=a");
    let folder = trace(&script);
    assert_eq!(fold(&folder, APP).ok(), "[unknown];a 5\n[unknown];a;</script><b>:& 3\n");
    for format in ["flamegraph", "html"] {
        let text = folder.run(&format!("tracemill export trace --to {format} -o - {APP}")).ok();
        assert!(text.contains("/script") && !text.contains("</script><b>"));
    }
}

#[test]
fn no_view_depends_on_the_number_of_threads() {
    for name in ["builtin-6.12.dat", "perf-callchains.data"] {
        let folder = Folder::of_recorded(name);
        for format in FORMATS {
            let [one, four] = [1, 4].map(|threads| {
                let line = format!("tracemill -j {threads} export trace.dat --to {format} -o out");
                assert_eq!(folder.run(&line).status, Some(0));
                fs::read(folder.join("out")).unwrap()
            });
            assert!(!one.is_empty() && one == four, "{name} {format}");
        }
    }
}

#[test]
fn a_failing_export_changes_no_file() {
    let folder = Folder::of_cpus([crate::run::ticks([1, 2])]);
    let input = fs::read(folder.join("trace.dat")).unwrap();
    fs::write(folder.join("out"), "old").unwrap();
    for format in FORMATS {
        let export =
            |flags| folder.run(&format!("tracemill export trace.dat --to {format} {flags}"));
        export("-o trace.dat").fails(2, "trace.dat");
        export("-o out --begin no --end such").fails(2, "--begin");
    }
    folder.run("tracemill export trace.dat --to folded -o out").fails(2, "perf record -g");
    assert_eq!(fs::read(folder.join("trace.dat")).unwrap(), input);
    assert_eq!(folder.run("ls -A; cat out").ok(), "out\ntrace.dat\nold");
}

#[test]
fn a_cut_trace_is_exported_as_far_as_it_goes() {
    let whole = fs::read(recorded("perf-callchains.data")).unwrap();
    let folder = Folder::of_bytes(&whole[..whole.len() / 3]);
    for format in FORMATS {
        let line = format!("tracemill export trace.dat --to {format} -o {format}");
        folder.run(&line).fails(1, "at offset");
        assert!(fs::metadata(folder.join(format)).unwrap().len() > 0);
    }
}
