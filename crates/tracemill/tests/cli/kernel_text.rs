//! Real recordings, held against the text that their kernels printed for them.

use std::collections::BTreeSet;

use regex::Regex;

use crate::run::{Folder, recorded_text};

const KERNELS: [&str; 3] = ["6.1", "6.12", "7.3"];

#[test]
fn syscalls_markers_probes_functions_and_stacks_are_the_kernels_own_text() {
    let head = Regex::new(r"(?m)^ *.*-(\d+) +\[(\d+)\] (\S+) +(\d+)\.(\d+): ").unwrap();
    for kernel in KERNELS {
        let text = recorded_text(&format!("builtin-{kernel}.txt.zst"));
        let folder = Folder::of_recorded(&format!("builtin-{kernel}.dat"));
        let events = folder.json("");
        let lines = folder.run("tracemill print trace.dat").ok();
        let contexts =
            lines.lines().filter_map(|line| line.get(23..28).filter(|_| line.starts_with(' ')));
        assert_eq!(head.find_iter(&text).count(), events.len());

        let (mut names, theirs) =
            (BTreeSet::new(), head.captures_iter(&text).zip(head.split(&text).skip(1)));
        for ((event, context), (columns, message)) in events.iter().zip(contexts).zip(theirs) {
            let [tid, cpu, flags, seconds, microseconds] = columns.extract().1;
            let number = |text: &str| text.parse::<u64>().unwrap();
            let time = (event["time"].as_u64().unwrap() + 500) / 1000;
            assert_eq!(
                (time, context),
                (number(seconds) * 1_000_000 + number(microseconds), flags)
            );
            assert!(event["tid"] == number(tid) && event["cpu"] == number(cpu), "{event}");

            let (system, name) = event["event"].as_str().unwrap().split_once(':').unwrap();
            let label = if matches!(system, "syscalls" | "ftrace") {
                String::new()
            } else {
                format!("{name}: ")
            };
            assert_eq!(
                label + event["message"].as_str().unwrap(),
                message.trim_end_matches('\n'),
                "{kernel}"
            );
            names.insert(name);
        }
        let wanted = [
            "sys_enter_openat",
            "sys_exit_write",
            "print",
            "raw_data",
            "open",
            "opened",
            "start",
            "function",
            "kernel_stack",
        ];
        assert!(names.is_superset(&wanted.into()), "{kernel}: {names:?}");
    }
}

#[test]
fn calls_that_change_cpu_have_the_kernels_durations() {
    let timed = Regex::new(r"(\d+)\.(\d*) us +\| +(?:\} /\* )?([\w.]+)").unwrap();
    // The kernel drops decimals from long durations.
    let durations = |text: &str| {
        let calls = timed.captures_iter(text).map(|call| call.extract().1);
        let calls = calls.map(|[whole, part, name]| {
            (name.to_owned(), format!("{:.8}", format!("{whole}.{part}")))
        });
        calls.collect::<BTreeSet<_>>()
    };
    for kernel in KERNELS {
        let ours = Folder::of_recorded(&format!("graph-{kernel}.dat")).print("").join("\n");
        assert_eq!(durations(&ours), durations(&recorded_text(&format!("graph-{kernel}.txt.zst"))));
        assert_eq!(ours.matches("| sched_setaffinity(").count(), 3, "{kernel}");
        assert!(!ours.contains("/* sched_setaffinity"), "{kernel}");
    }
}

#[test]
fn the_bundled_kvm_trace_is_the_kernels_own_text() {
    let out = Folder::empty()
        .run(&format!("tracemill print '{}/../../traces/kvm.dat'", env!("CARGO_MANIFEST_DIR")))
        .ok();
    let messages = |text: &str| -> Vec<String> {
        let event = Regex::new(r"[: ](kvm_\w+: .*)").unwrap();
        event.captures_iter(text).map(|found| found[1].to_owned()).collect()
    };
    let theirs = messages(&recorded_text("kvm-7.3.txt.zst"));
    assert!(theirs.len() > 100);
    assert_eq!(messages(&out), theirs);
}
