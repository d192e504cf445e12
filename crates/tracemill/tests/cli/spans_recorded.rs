//! Spans in real recordings, whose events say which of them belong together.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::run::{Folder, json_lines, recorded};

const SCOPES: &str = "--begin app:begin --end app:end";

fn lines(command: &str, trace: &Path, flags: &str) -> Vec<Value> {
    let line = format!("tracemill {command} --format json '{}' {flags}", trace.display());
    json_lines(&Folder::empty().run(&line).whole())
}

/// The two ends of a scope have one `id`. Returns how many pairs are recorded, and how many complete.
fn check_scopes(trace: &Path, selection: &str, flags: &str) -> (usize, usize) {
    let (mut pairs, mut gaps) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for line in lines("print", trace, selection) {
        if let Some(gap) = line.get("gap") {
            gaps.push((gap["begin"].as_u64(), gap["end"].as_u64().unwrap_or(u64::MAX)));
        } else if let Some(id) = line["fields"]["id"].as_u64() {
            pairs.entry(id).or_default().push(line["time"].as_u64().unwrap());
        }
    }
    let (mut complete, mut marks) = (BTreeMap::new(), 0);
    for span in lines("spans", trace, &format!("{SCOPES} {selection} {flags}")) {
        let status = span["status"].as_str().unwrap();
        assert!(["complete", "gap", "uncovered", "before_start", "open_at_end"].contains(&status));
        marks += ["begin", "end"].iter().filter(|key| span[key].is_u64()).count();
        if status == "complete" {
            assert_eq!(span["begin_fields"]["id"], span["end_fields"]["id"]);
            complete.insert(span["end_fields"]["id"].as_u64().unwrap(), span["duration"].as_u64());
        }
    }
    assert_eq!(marks, pairs.values().map(Vec::len).sum::<usize>());
    pairs.retain(|_, times| times.len() == 2);
    for (id, times) in &pairs {
        if !gaps.iter().any(|(begin, end)| *begin < Some(times[1]) && *end > times[0]) {
            assert_eq!(complete.get(id), Some(&Some(times[1] - times[0])), "{id}");
        }
    }
    assert!(!complete.is_empty());
    (pairs.len(), complete.len())
}

fn check_calls(trace: &Path) {
    let spans = lines("spans", trace, "--kind function");
    let exits = lines("print", trace, "-e funcgraph_exit");
    assert_eq!(spans.len(), exits.len());
    for (span, exit) in spans.iter().zip(&exits) {
        let [called, returned] =
            ["calltime", "rettime"].map(|it| exit["fields"][it].as_u64().unwrap());
        assert_eq!(
            (&span["status"], &span["duration"]),
            (&"complete".into(), &(returned - called).into())
        );
        assert_eq!((&span["end"], &span["tid"]), (&exit["time"], &exit["tid"]));
        assert_eq!(span["begin_fields"]["func"], exit["fields"]["func"]);
        assert!((called..=returned).contains(&span["begin"].as_u64().unwrap()));
    }
    let has_moved = |span: &Value| {
        span["name"] == "__x64_sys_sched_setaffinity" && span["begin_cpu"] != span["end_cpu"]
    };
    assert!(spans.iter().any(has_moved));
}

#[test]
fn scopes_are_complete_just_where_nothing_is_lost() {
    let [snapshot, discarded] = ["lttng-snapshot", "lttng-discarded"].map(recorded);
    for trace in [&snapshot, &discarded] {
        for flags in ["", "--name name", "--key id"] {
            let (pairs, complete) = check_scopes(trace, "", flags);
            assert!(complete < pairs, "no pair is in doubt");
        }
        let (pairs, complete) = check_scopes(trace, "", "--key id --unique-keys");
        assert_eq!(complete, pairs);
    }
    let (pairs, complete) = check_scopes(&snapshot, "--intersect", "");
    assert_eq!(complete, pairs);
}

#[test]
fn a_call_that_changes_cpu_has_its_own_duration() {
    for kernel in ["6.1", "6.12", "7.3"] {
        check_calls(&recorded(&format!("graph-{kernel}.dat")));
    }
}

#[test]
fn each_built_in_kind_is_found_in_a_kernels_events() {
    let trace = recorded("spans-6.12.dat");
    let spans = lines("spans", &trace, "");
    let count = |kind: &str, name: &str, status: &str| {
        let fits = |it: &&Value| it["kind"] == kind && it["status"] == status;
        spans.iter().filter(fits).filter(|it| name.is_empty() || it["name"] == name).count()
    };
    let events = |flags| lines("print", &trace, flags).len();
    assert_eq!([count("marker", "all", "complete"), count("marker", "disk", "complete")], [1, 1]);
    assert_eq!(count("block", "write 7:0", "complete"), 2);
    assert_eq!(count("block", "", "complete"), events("-e block_rq_issue"));
    assert_eq!([count("kvm", "io", "complete"), count("kvm", "cpuid", "complete")], [2, 1]);
    assert_eq!(count("kvm", "", "complete"), events("-e kvm_entry") - 1);
    assert_eq!(count("irq", "local_timer", "complete"), events("-e local_timer_exit"));
    assert_eq!(count("softirq", "RCU", "complete"), events("-e softirq_exit --where 'vec == 9'"));
    // Each call is recorded twice, and counts once.
    assert_eq!(count("syscall", "openat", "complete"), events("-e sys_exit_openat"));
    assert_eq!(count("syscall", "exit_group", "no_return"), events("-e sys_enter_exit_group"));
    assert_eq!(count("syscall", "", "new_task"), events("-e sys_enter_clone"));
    assert_eq!(count("syscall", "", "missing") + count("syscall", "", "unrecorded"), 0);
    let wakeups: Vec<_> = spans.iter().filter(|span| span["kind"] == "wakeup").collect();
    assert!(wakeups.len() > events("-e sched_waking") / 2);
    for span in wakeups.iter().filter(|span| span["status"] == "complete") {
        let tids = [&span["begin_fields"]["pid"], &span["end_fields"]["next_pid"]];
        assert_eq!(tids, [&span["tid"]; 2]);
    }
}
