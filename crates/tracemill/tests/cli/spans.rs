//! The rules of pairing, each on a few events with LTTng's names, and how the result is shown.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};
use tracemill_testkit::dat::{self, Instance, Recording, Shape};

use crate::run::{Folder, json_lines};

const APP: &str = "--begin b --end e --name name";
const METADATA: &str = "/* CTF 1.8 */
typealias integer { size = 64; align = 8; signed = false; } := u64;
trace { major = 1; minor = 8; byte_order = le; };
clock { name = c; freq = 1000000000; };
typealias integer { size = 64; align = 8; map = clock.c.value; } := time;
stream {
  packet.context := struct {
    time timestamp_begin; time timestamp_end; u64 packet_size; u64 events_discarded; u64 cpu_id;
  };
  event.header := struct { u64 id; time timestamp; };
  event.context := struct { u64 tid; };
};
";

/// Each line is `TIME CPU TID EVENT FIELD=VALUE…`, or `TIME CPU END lost`. A tid of `?` is not known.
pub fn trace(script: &str) -> Folder {
    let (mut metadata, mut ids) = (METADATA.to_owned(), BTreeMap::new());
    // Each packet's beginning, its count of discarded events, and its events.
    let mut cpus = BTreeMap::<u64, Vec<(u64, u64, Vec<u8>)>>::new();
    for line in script.lines().filter(|line| !line.trim().is_empty()) {
        let words: Vec<_> = line.split_whitespace().collect();
        let [time, cpu, tid] = [0, 1, 2].map(|at| words[at].parse().unwrap_or(1u64 << 40));
        let packets = cpus.entry(cpu).or_insert(vec![(0, 0, Vec::new())]);
        let (_, lost, bytes) = packets.last_mut().unwrap();
        if words[3] == "lost" {
            let lost = *lost + 1;
            packets.extend([(time, lost, Vec::new()), (tid, lost, Vec::new())]);
            continue;
        }
        let (count, mut fields) = (ids.len() as u64, String::new());
        let id = *ids.entry(words[3]).or_insert(count);
        bytes.extend([id, time, tid].into_iter().flat_map(u64::to_le_bytes));
        for (name, value) in words[4..].iter().map(|word| word.split_once('=').unwrap()) {
            let number = value.parse::<u64>().map(|number| number.to_le_bytes().to_vec());
            fields += &format!("{} _{name}; ", if number.is_ok() { "u64" } else { "string" });
            bytes.extend(number.unwrap_or(format!("{value}\0").into_bytes()));
        }
        if id == count {
            let name = words[3];
            metadata += &format!(
                "event {{ name = \"{name}\"; id = {id}; fields := struct {{ {fields} }}; }};\n"
            );
        }
    }
    let folder = Folder::of_metadata(&metadata, b"");
    for (cpu, packets) in cpus {
        let ends = packets.iter().skip(1).map(|packet| packet.0).chain([u64::MAX / 2]);
        let file = packets.iter().zip(ends).flat_map(|((begin, lost, events), end)| {
            let head = [*begin, end, 8 * (40 + events.len() as u64), *lost, cpu];
            head.into_iter().flat_map(u64::to_le_bytes).chain(events.iter().copied())
        });
        fs::write(folder.join(&format!("trace/cpu{cpu}")), file.collect::<Vec<_>>()).unwrap();
    }
    folder
}

fn json(folder: &Folder, flags: &str) -> Vec<Value> {
    json_lines(&folder.run(&format!("tracemill spans --format json trace* {flags}")).ok())
}

/// Each as `NAME BEGIN..END STATUS`.
fn brief(folder: &Folder, flags: &str) -> Vec<String> {
    let brief = |span: &Value| {
        let [begin, end] = ["begin", "end"].map(|it| span[it].to_string().replace("null", ""));
        let [name, status] = ["name", "status"].map(|key| span[key].as_str().unwrap_or("?"));
        format!("{name} {begin}..{end} {status}")
    };
    json(folder, flags).iter().map(brief).collect()
}

#[track_caller]
fn check(script: &str, flags: &str, expected: &[&str]) {
    assert_eq!(brief(&trace(script), flags), expected);
}

const NESTED: &str = "
    1000 0 1 b name=outer id=1
    2000 0 1 b name=inner id=2
    2500 1 2 b name=inner id=3
    5000 1 1 e name=inner id=2
    9000 1 1 e name=outer id=1";

#[test]
fn a_span_follows_its_task_from_cpu_to_cpu() {
    let spans = json(&trace(NESTED), APP);
    let outer = json!({
        "name": "outer", "kind": "custom", "tid": 1, "comm": null, "begin": 1000, "end": 9000,
        "duration": 8000, "self_time": 5000, "begin_cpu": 0, "end_cpu": 1, "depth": 0,
        "status": "complete", "begin_fields": {"name": "outer", "id": 1},
        "end_fields": {"name": "outer", "id": 1},
    });
    assert_eq!((&spans[0]["depth"], &spans[1]), (&json!(1), &outer));
    let open = ["end", "duration", "end_cpu", "end_fields"].map(|key| spans[2].get(key));
    assert_eq!((open, &spans[2]["status"]), ([Some(&Value::Null); 4], &json!("open_at_end")));
}

#[test]
fn the_table_has_figures_reasons_histograms_and_times_for_print() {
    let folder = trace(NESTED);
    let expected = "\
NAME   COUNT    TOTAL     SELF      P50      P99      MAX  UNPAIRED
outer      1  8.00 us  5.00 us  8.00 us  8.00 us  8.00 us         0
inner      1  3.00 us  3.00 us  3.00 us  3.00 us  3.00 us         1

UNPAIRED  REASON
       1  open_at_end  still open at the end

outer
     FROM      BELOW       COUNT
  4.10 us    8.19 us           1  ########################################

inner
     FROM      BELOW       COUNT
  2.05 us    4.10 us           1  ########################################

SLOWEST  KIND    NAME   TASK     CPU  TIME
8.00 us  custom  outer  <...>-1  0>1  --from 0.000001000 --to 0.000009000
";
    let line = format!("tracemill spans trace {APP} --histogram --slowest 1");
    assert_eq!(folder.run(&line).ok(), expected);
    assert_eq!(folder.ctf_json("--from 0.000001000 --to 0.000009000").len(), 5);
    assert_eq!(brief(&folder, &format!("{APP} --slowest 1")), ["outer 1000..9000 complete"]);
}

#[test]
fn a_selection_makes_nothing_missing() {
    let (inner, outer) = ("inner 2000..5000 complete", "outer 1000..9000 complete");
    for (flags, expected) in [
        ("--cpu 0", &[inner, outer][..]),
        ("--where 'id == 1'", &[outer]),
        ("--event e", &[inner, outer]),
        ("--tid 2", &["inner 2500.. open_at_end"]),
        ("--tid 1 --from 1500ns", &[inner, "outer ..9000 before_start"]),
        ("--tid 1 --to 6000ns", &[inner, "outer 1000.. open_at_end"]),
    ] {
        check(NESTED, &format!("{APP} {flags}"), expected);
    }
}

#[test]
fn names_show_what_the_program_left_out() {
    let no_end = "1 0 1 b name=a\n2 0 1 b name=x\n3 0 1 e name=a";
    check(no_end, APP, &["x 2.. missing", "a 1..3 complete"]);
    assert_eq!(json(&trace(no_end), APP)[1]["self_time"], Value::Null);
    let no_begin = "1 0 1 b name=a\n2 0 1 e name=x\n3 0 1 e name=a";
    check(no_begin, APP, &["x ..2 missing", "a 1..3 complete"]);
    check("1 0 1 b name=a\n2 0 1 e name=x", APP, &["a 1.. open_at_end", "x ..2 ambiguous"]);
    let exit = "1 0 1 e name=z\n2 0 1 b name=a\n3 0 1 sched_process_exit tid=1";
    check(exit, APP, &["z ..1 before_start", "a 2.. missing"]);
}

#[test]
fn a_gap_casts_doubt_unless_the_task_kept_its_cpu() {
    let script = "10 0 1 b name=a\n20 1 30 lost\n40 0 1 e name=a";
    check(script, APP, &["a 10.. gap", "a ..40 gap"]);
    assert_eq!(
        json(&trace(script), APP)[0]["gap"],
        json!({"cause": "dropped", "count": 1, "begin": 20, "end": 30, "cpu": 1, "stream": "cpu1"})
    );
    let switch = |time, previous, next| {
        format!("\n{time} 0 {previous} sched_switch prev_tid={previous} next_tid={next}\n")
    };
    check(&(switch(5, 0, 1) + script), APP, &["a 10..40 complete"]);
    let (start, end) = script.split_at(15);
    let away = [&switch(5, 0, 1), start, &switch(15, 1, 0), &switch(35, 0, 1), end].concat();
    check(&away, APP, &["a 10.. gap", "a ..40 gap"]);
}

#[test]
fn no_span_is_complete_across_a_step_back_of_the_clock() {
    let folder = trace("5000 0 1 b name=a\n4000 0 1 e name=a");
    let out = folder.run(&format!("tracemill spans --format json trace {APP}")).fails(1, "clock");
    let statuses: Vec<_> = json_lines(&out).iter().map(|span| span["status"].clone()).collect();
    assert_eq!(statuses, ["ambiguous"; 2]);
}

#[test]
fn a_stream_file_that_its_index_misses_is_a_gap() {
    let folder = trace("1 0 1 b name=a\n2 1 1 e name=a\n3 1 1 b name=a\n4 0 1 e name=a");
    let file = folder.join("trace/cpu1");
    fs::create_dir(folder.join("trace/index")).unwrap();
    for cpu in 0..2 {
        fs::write(folder.join(&format!("trace/index/cpu{cpu}.idx")), [0; 88]).unwrap();
    }
    for lose in [|file| fs::write(file, ""), fs::remove_file] {
        lose(&file).unwrap();
        let line = format!("tracemill spans --format json trace {APP}");
        let spans = json_lines(&folder.run(&line).fails(1, "its index lists packets"));
        assert_eq!(Vec::from_iter(spans.iter().map(|span| &span["status"])), ["gap"; 2]);
    }
}

#[test]
fn a_key_stands_in_for_the_task() {
    let script = "
        1 0 1 b name=job id=7
        2 0 1 b name=job id=8
        3 1 2 b name=step id=7
        4 1 3 e name=step id=7
        5 1 3 e name=job id=7
        6 0 8 lost
        9 1 2 e name=job id=8";
    let sound = ["step 3..4 complete", "job 1..5 complete"];
    check(
        script,
        &format!("{APP} --key id"),
        &[&sound[..], &["job 2.. gap", "job ..9 gap"]].concat(),
    );
    check(
        script,
        &format!("{APP} --key id --unique-keys"),
        &[&sound[..], &["job 2..9 complete"]].concat(),
    );
}

#[test]
fn an_event_with_no_task_may_be_any_tasks() {
    let script = "1 0 1 b name=a\n2 1 ? e name=a\n3 1 ? b name=a\n4 0 1 e name=a";
    check(script, APP, &["a ..2 no_task", "a 3.. no_task", "a 1.. no_task", "a ..4 no_task"]);
}

#[test]
fn some_system_calls_have_only_one_end() {
    let script = "
        1 0 1 syscall_entry_clone
        2 0 1 syscall_exit_clone ret=2
        3 1 2 syscall_exit_clone ret=0
        4 1 2 syscall_entry_rt_sigreturn
        5 1 2 syscall_entry_execve
        6 1 1 sched_process_exec tid=1 old_tid=2
        7 1 1 syscall_exit_execve ret=0
        8 1 1 syscall_entry_exit_group";
    let expected = [
        "clone 1..2 complete",
        "clone ..3 new_task",
        "rt_sigreturn 4.. no_return",
        "execve 5..7 complete",
        "exit_group 8.. no_return",
    ];
    check(script, "", &expected);
}

#[test]
fn interrupts_belong_to_their_cpu() {
    let script = "
        1 0 0 irq_softirq_entry vec=3
        2 1 0 irq_softirq_entry vec=3
        3 0 0 irq_handler_entry irq=3 name=eth0
        4 1 9 lost
        5 0 0 irq_handler_exit irq=3
        8 0 0 irq_softirq_exit vec=3
        9 1 0 irq_softirq_exit vec=3";
    let softirqs = ["NET_RX 1..8 complete", "NET_RX 2.. gap", "NET_RX ..9 gap"];
    check(script, "--kind irq", &["irq 3 eth0 3..5 complete"]);
    check(script, "--kind softirq", &softirqs);
    assert_eq!(json(&trace(script), "--kind softirq")[0]["self_time"], 5);
}

#[test]
fn only_a_task_that_has_slept_has_a_wake_up_latency() {
    let switch = |time, [previous, next]: [u8; 2], state| {
        let previous = format!("{previous} sched_switch prev_tid={previous} prev_state={state}");
        format!("{time} 0 {previous} next_tid={next} next_comm=task{next}\n")
    };
    let wake = |time| {
        format!(
            "{time}0 1 9 sched_waking tid=1 comm=task1\n{time}1 1 9 sched_wakeup tid=1 comm=task1\n"
        )
    };
    let script = [
        wake(1),
        switch(20, [0, 1], 0),
        wake(3),
        switch(40, [1, 2], 256),
        switch(50, [2, 1], 1),
        switch(60, [1, 0], 1),
        wake(7),
        switch(80, [0, 1], 0),
    ];
    let expected = ["task1 10..20 complete", "task1 70..80 complete"];
    check(&script.concat(), "", &expected);
    check(&script.concat(), "--tid 1 --comm task1", &expected);
    check(&script.concat(), "--from 11ns", &["task1 ..20 before_start", expected[1]]);
    let twice = [&script[..5], &script[4..]].concat().concat();
    check(&twice, "", &expected);
    let folder = trace(&script.concat().replace("1 9 sched_waking", "1 8 sched_waking"));
    folder.run("tracemill convert trace --tid 0 --tid 9 -o part").fails(0, "");
    let part = json_lines(&folder.run("tracemill spans --format json part").ok());
    assert!(!part.is_empty() && part.iter().all(|span| span["status"] == "unrecorded"));
    // Only the switches away from task 9 are recorded, so task 1 may have run in between.
    let filtered = [switch(5, [9, 2], 1), wake(1), switch(20, [9, 1], 1)];
    check(&filtered.concat(), "", &["task1 10.. unrecorded"]);
}

#[test]
fn a_block_request_may_be_requeued_split_or_mistaken() {
    let event = |(time, (stage, sector, sectors)): (u8, (&str, u8, u8))| {
        format!(
            "{time} 0 1 block_rq_{stage} dev=8388609 sector={sector} nr_sector={sectors} rwbs=4\n"
        )
    };
    let script = |steps: &[_]| (1..).zip(steps.iter().copied()).map(event).collect::<String>();
    let (issue, complete) = (("issue", 0, 8), ("complete", 0, 8));
    check(&script(&[issue, ("requeue", 0, 8), issue, complete]), "", &["read 8:1 1..4 complete"]);
    check(
        &script(&[issue, ("complete", 0, 2), ("complete", 2, 6)]),
        "",
        &["read 8:1 1..3 complete"],
    );
    let overlapping =
        json(&trace(&script(&[issue, issue, complete, complete, issue, complete])), "");
    let statuses: Vec<_> = overlapping.iter().map(|span| &span["status"]).collect();
    assert_eq!(statuses, ["ambiguous", "ambiguous", "ambiguous", "ambiguous", "complete"]);
}

#[test]
fn a_kvm_exit_lasts_until_the_next_entry() {
    let script = "1 0 1 kvm_x86_entry\n2 0 1 kvm_x86_exit exit_reason=48\n5 1 1 kvm_x86_entry";
    check(script, "", &["? ..1 before_start", "48 2..5 complete"]);
}

fn call(times: [u64; 2], tid: i32) -> Vec<dat::Record> {
    let (function, depth, [called, returned]) = (0, 0, times);
    let exit = dat::Event::Exit { function, depth, called, returned };
    vec![dat::Event::Entry { function, depth }.at(called, tid), exit.at(returned, tid)]
}

#[test]
fn idle_tasks_and_instances_are_paired_apart() {
    let mut recording = Recording::new([call([1, 5], 0), call([2, 6], 0), call([3, 8], 1)]);
    recording.instances.push(Instance::new("other", [call([4, 9], 1)]));
    let expected =
        [[1, 5], [2, 6], [3, 8], [4, 9]].map(|[a, b]| format!("outer {a}..{b} complete"));
    assert_eq!(brief(&Folder::of(&recording), ""), expected);
}

#[test]
fn several_traces_are_paired_apart() {
    let folder = Folder::of(&Recording::new([call([1, 5], 1)]));
    fs::write(folder.join("trace2.dat"), Recording::new([call([2, 9], 1)]).to_bytes(Shape::V7))
        .unwrap();
    let named = "--begin funcgraph_entry --end funcgraph_exit --key func";
    for flags in ["", named] {
        let spans = json(&folder, &format!("--offset 0 {flags}"));
        assert_eq!(spans.iter().map(|span| &span["duration"]).collect::<Vec<_>>(), [4, 7]);
    }
    let (begins, ends) = (trace("1 0 1 b"), trace("2 0 1 e"));
    let line = format!(
        "tracemill spans trace '{}' --offset 0 --begin b --end e",
        ends.join("trace").display()
    );
    begins.run(&line).fails(2, "events of different traces");
}

/// `tracing_thresh` records only exits.
#[test]
fn only_an_outer_call_can_have_begun_before_the_start() {
    let exit = |(returned, depth)| {
        dat::Event::Exit { function: 0, depth, called: returned - 1, returned }.at(returned, 1)
    };
    let exits = [(2, 1), (4, 1), (6, 0), (8, 1)].map(exit);
    let spans = json(&Folder::of(&Recording::new([exits.into()])), "");
    let statuses: Vec<_> = spans.iter().map(|span| &span["status"]).collect();
    assert_eq!(statuses, ["before_start", "unrecorded", "before_start", "unrecorded"]);
    assert!(spans.iter().all(|span| span["duration"] == 1));
}

#[test]
fn ticks_are_not_given_as_nanoseconds() {
    let mut recording = Recording::new([call([1, 5], 1)]);
    recording.instances[0].clock = "counter".to_owned();
    let (folder, flags) = (Folder::of(&recording), "--begin funcgraph_entry --end funcgraph_exit");
    let span = &json(&folder, flags)[0];
    let times =
        ["begin", "duration", "begin_ticks", "duration_ticks"].map(|key| span[key].as_u64());
    assert_eq!(times, [None, None, Some(1), Some(4)]);
    assert!(folder.run(&format!("tracemill spans trace.dat {flags}")).ok().contains(" 4 ticks "));
}

#[test]
fn a_wrong_flag_is_named() {
    let folder = trace(NESTED);
    for (flags, status, message) in [
        ("--begin nothing --end e", 2, "--begin: the trace has no event `nothing`"),
        ("--begin b --end '*'", 2, "both name `b`"),
        (
            "--begin b --end e --name nmae",
            2,
            "--name: `b` has no field `nmae`. Did you mean `name`?",
        ),
        ("--begin b --end e --key request", 2, "It has: name, id"),
        ("--begin b", 2, "--end"),
        ("--histogram --format json", 2, "--histogram is for text"),
        ("", 0, "no spans of a built-in kind"),
    ] {
        assert_eq!(
            folder.run(&format!("tracemill spans trace {flags}")).fails(status, message),
            ""
        );
    }
}

#[test]
fn a_call_that_is_recorded_twice_is_selected_by_either_event() {
    let script = "
        1 0 1 raw_syscalls:sys_enter id=0
        2 0 1 syscalls:sys_enter_read __syscall_nr=0
        3 0 1 syscalls:sys_exit_read __syscall_nr=0
        4 0 1 raw_syscalls:sys_exit id=0";
    check(script, "", &["read 2..3 complete"]);
    check(script, "--event '*_read'", &["read 2..3 complete"]);
    let entry_only = script.replace("3 0 1 syscalls:sys_exit_read __syscall_nr=0", "");
    check(&entry_only, "--event '*_read'", &["read 2..4 complete"]);
    check(script, "--event 'raw_*'", &["syscall 0 1..4 complete"]);
}
