//! `record --app`.

use serde_json::{Value, json};

use crate::run::Folder;

fn recorded(flags: &str, subject: &str) -> Folder {
    let folder = Folder::with_subject();
    folder.probe(&format!("tracemill record -q --app {flags} -- ./subject {subject}")).ok();
    assert_eq!(folder.buffers(), 0);
    folder
}

fn names_and_fields(folder: &Folder) -> Vec<Value> {
    folder.items("trace.ctf").iter().map(|it| json!([it["event"], it["fields"]])).collect()
}

fn lost(items: &[Value]) -> u64 {
    items.iter().filter_map(|item| item["gap"]["count"].as_u64()).sum()
}

#[test]
fn every_kind_of_field_comes_back() {
    let folder = recorded("", "fields");
    let expected = json!([
        ["test:empty", {}],
        ["test:integers", {"a": 255, "b": -128, "c": 65535, "d": -2, "e": u32::MAX, "f": -3, "g": u64::MAX, "h": i64::MIN}],
        ["test:others", {"single": 0.1, "double": -2.5e300, "yes": 1, "mask": 255, "struct": "keyword"}],
        ["test:texts", {"empty": "", "owned": "\"日本語\"\n", "nul": "a\u{fffd}b", "path": "/tmp"}],
        ["test:arrays", {"_bytes_length": 2, "bytes": [0, 255], "_shorts_length": 3, "shorts": [1, -2, 3], "_none_length": 0, "none": []}],
        ["test:generic", {"value": 1}],
        ["test:generic", {"value": "one"}],
        ["test:generic", {"value": 1}],
        ["test:generic", {"value": "one"}],
    ]);
    assert_eq!(json!(names_and_fields(&folder)), expected);
    let first = &folder.items("trace.ctf")[0];
    assert!(first["cpu"].is_u64() && first["tid"].is_u64() && first["context"]["vpid"].is_u64());
    folder.run("tracemill check trace.ctf").ok();
}

#[test]
fn only_what_is_selected_is_evaluated() {
    let folder = recorded("'*,!db:*' --app-level info", "levels");
    assert_eq!(json!(names_and_fields(&folder)), json!([["app:error", {}], ["app:info", {}]]));
    folder.probe("./subject levels && TRACEMILL_PROBE=0 ./subject levels").ok();
    assert_eq!((folder.join("evaluated").exists(), folder.buffers()), (false, 0));
}

#[test]
fn the_layer_records_events_and_spans() {
    let mut events = names_and_fields(&recorded("--app-level info", "tracing"));
    events.iter_mut().for_each(|it| _ = it[1].as_object_mut().unwrap().remove("duration"));
    let slow = |message| json!(["db:slow", {"message": message, "rows": "[1, 2]", "db_load": 0.5}]);
    let expected = json!([
        ["app.http:request_begin", {"id": 0}], slow("query 0"), ["app.http:request_end", {}],
        ["app.http:request_begin", {"id": 1, "user": "guest"}], slow("query 1"), ["app.http:request_end", {}],
    ]);
    assert_eq!(json!(events), expected);
}

#[test]
fn an_oversized_event_is_cut_and_says_so() {
    let folder = Folder::with_subject();
    folder.probe("tracemill record -q --app -b 64K -- ./subject oversized").fails(0, "cut_bytes");
    assert_eq!(folder.numbers("trace.ctf"), [0, 1, 2]);
    let large = &folder.items("trace.ctf")[1];
    let kept = large["fields"]["long"].as_str().unwrap().len() as u64;
    assert!(kept > 4000 && large["fields"]["short"] == "kept");
    assert_eq!(large["context"]["cut_bytes"], (10 << 20) - kept);
}

#[test]
fn every_drop_is_counted_in_its_place_and_scopes_outlast_it() {
    let folder = Folder::with_subject();
    folder
        .probe("tracemill record -q --app --app-buffer 64K -- ./subject flood")
        .fails(0, "Raise --app-buffer");
    let items = folder.items("trace.ctf");
    // Two of the scopes' six events are among the lost.
    let (mut next, mut explained) = (0, 0);
    for item in &items {
        explained += item["gap"]["count"].as_u64().unwrap_or(0);
        if let Some(number) = item["fields"]["number"].as_u64() {
            assert!((number - next..=number - next + 2).contains(&explained), "before {number}");
            (next, explained) = (number + 1, 0);
        }
    }
    assert_eq!(folder.numbers("trace.ctf").len() as u64 + lost(&items), 50_200 + 2);
    let spans: Vec<_> = folder
        .spans("trace.ctf")
        .iter()
        .map(|it| json!([it["name"], it["status"], it["depth"]]))
        .collect();
    let expected = json!([
        ["test:ends_in_gap", "gap", 1],
        ["test:begins_in_gap", "complete", 1],
        ["test:outer", "complete", 0]
    ]);
    assert_eq!(json!(spans), expected);
    let verdict = folder.run("tracemill check trace.ctf").fails(1, "");
    assert!(verdict.contains("It had 64 KiB, so") && verdict.contains("--app-buffer"), "{verdict}");
}

#[test]
fn scopes_may_end_out_of_order() {
    let spans = recorded("", "overlap").spans("trace.ctf");
    let spans: Vec<_> =
        spans.iter().map(|it| json!([it["name"], it["kind"], it["status"]])).collect();
    assert_eq!(
        spans,
        ["first", "third", "second"].map(|it| json!([format!("test:{it}"), "scope", "complete"]))
    );
}

#[test]
fn thousands_of_threads_share_a_few_rings() {
    let folder = recorded("--app-buffer 1M --app-memory 8M", "short-threads");
    assert_eq!(folder.numbers("trace.ctf"), (0..3000).collect::<Vec<_>>());
    assert!(folder.join("trace.ctf").read_dir().unwrap().count() <= 9);
}

#[test]
fn threads_past_the_memory_limit_are_counted() {
    let folder = Folder::with_subject();
    folder
        .probe("tracemill record -q --app -b 64K --app-memory 256K -- ./subject crowd")
        .fails(0, "Raise --app-memory");
    assert_eq!((folder.numbers("trace.ctf").len(), lost(&folder.items("trace.ctf"))), (40, 20));
}

#[test]
fn a_whole_process_tree_is_recorded() {
    let folder = Folder::with_subject();
    let tree = "touch go; ./subject waits & (./subject waits); wait; exit 7";
    folder
        .probe(&format!("tracemill record --app -- sh -c '{tree}'"))
        .fails(7, "10 events recorded, 0 lost");
    folder.probe("tracemill record -q --app -- ./subject levels").ok();
    assert_eq!((folder.numbers("trace.ctf.old").len(), folder.numbers("trace.ctf").len()), (10, 0));
}

#[test]
fn a_condition_on_an_event_stops_the_recording() {
    for flags in [
        "--stop-when 'app:request_end: duration >= 200000000'",
        "--snapshot --stop-when 'request_begin: path ~ \"*slow\" && number > 1' --after 50ms",
    ] {
        let folder = Folder::with_subject();
        folder
            .probe(&format!("tracemill record --app {flags} -- ./subject slow-request"))
            .fails(0, "Stopped, as app:request_");
        let numbers = folder.numbers("trace.ctf");
        assert!(numbers.starts_with(&[0]) && numbers.len() < 1000, "{numbers:?}");
    }
}

#[test]
fn time_rate_and_loss_stop_it_too() {
    let stopped = |line, why| {
        Folder::with_subject().probe(&format!("tracemill record --app {line}")).fails(0, why)
    };
    stopped("--duration 100ms -- ./subject slow-request", "the time was up");
    stopped("--snapshot --stop-on-rate 2 -- ./subject slow-request", "events came within a second");
    stopped(
        "-b 64K --app-memory 64K --stop-on-loss -- sh -c './subject crowd; exec sleep 60'",
        "events were lost",
    );
    stopped("--stop-when 'app:info: nope == 1' -- ./subject levels", "has a field `nope`");
    stopped("--stop-when app:nope -- ./subject levels", "no such event came");
}

#[test]
fn a_program_or_a_signal_asks_the_recorder_for_a_snapshot() {
    let folder = recorded("--snapshot", "asks");
    let lengths = ["own", "trace.ctf.1", "trace.ctf"].map(|trace| folder.numbers(trace).len());
    assert_eq!(lengths, [3, 5, 6]);
    let signal = "await ready-; kill -USR1 $!; await trace.ctf.2; touch go; wait $!";
    folder.probe(&format!("\"$0\" record -q --app --snapshot -- ./subject waits & {signal}")).ok();
    assert_eq!(["trace.ctf.2", "trace.ctf"].map(|trace| folder.numbers(trace).len()), [3, 5]);
}

#[test]
fn a_program_outlives_its_collector() {
    let folder = Folder::with_subject();
    let start = "\"$0\" record -q --app -- sh -c './subject waits; touch done' & await ready-";
    let line = format!(
        "{start}; await trace.ctf/ring_0; kill -9 $!; touch go; await done; tracemill snapshot"
    );
    folder.probe(&line).fails(0, "5 events");
    assert_eq!(folder.numbers("snapshot-1"), [0, 1, 2, 3, 4]);
    folder.run("tracemill print trace.ctf").fails(1, "the recorder did not finish");
}

#[test]
fn what_is_wrong_is_found_before_the_command_runs() {
    let folder = Folder::with_subject();
    folder
        .probe("tracemill record -q --app -- ./subject levels; mkdir mine; touch mine/notes")
        .ok();
    for (flags, message) in [
        ("-o mine", "mine exists"),
        ("-o no/such", "cannot create it"),
        ("'a[bc]'", "these globs know only"),
        ("--app-buffer 2M --app-memory 1M", "no room for one thread"),
        ("--stop-when 'a:b: x =='", "--stop-when"),
        ("--pid 1", "--pid is for the kernel's events"),
    ] {
        folder.probe(&format!("tracemill record --app {flags} -- touch ran")).fails(2, message);
    }
    folder.probe("tracemill record --app -- ./no-such-program").fails(2, "cannot run");
    assert_eq!(
        folder.run("ls -A . buffers").ok(),
        ".:\nbuffers\nevaluated\nmine\nscript\nsubject\ntrace.ctf\n\nbuffers:\n"
    );
    folder.probe("tracemill record --app -- true").fails(0, "no application event came");
}
