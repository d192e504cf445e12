//! The library, held against the command.

use std::ops::ControlFlow;

use serde_json::{Value as Json, json};
use tracemill::{Event, Item, OpenOptions, Pairing, Query, Time, Trace, Value};

use crate::run::{Folder, json_lines, recorded};

fn nanoseconds(time: Option<Time>) -> Option<u64> {
    time?.nanoseconds()
}

fn events<T>(trace: &Trace, query: &Query, mut describe: impl FnMut(Event<'_>) -> T) -> Vec<T> {
    let mut all = Vec::new();
    let faults = trace.read(query, |item| {
        if let Item::Event(event) = item {
            all.push(describe(event));
        }
        ControlFlow::Continue(())
    });
    assert!(faults.unwrap().is_empty());
    all
}

#[test]
fn fields_and_contexts_are_those_of_the_command() {
    let path = recorded("lttng-discarded");
    let query = Query::new().event("app:begin").condition("id < 30").cpu(1);
    let found = events(&Trace::open(&path).unwrap(), &query, |event| {
        let plain = |(name, value): (&str, Value<'_>)| {
            (name.to_owned(), value.as_int().map_or(json!(value.as_str()), |int| json!(int)))
        };
        let fields = Json::Object(event.fields().map(plain).collect());
        let context = Json::Object(event.context().map(plain).collect());
        json!([nanoseconds(event.time()), fields, context])
    });
    let flags = "--event app:begin --where 'id < 30' --cpu 1 --format json";
    let text = Folder::empty().run(&format!("tracemill print '{}' {flags}", path.display())).out;
    let lines = json_lines(&text).into_iter().filter(|line| line["gap"].is_null());
    let printed = lines.map(|line| json!([line["time"], line["fields"], line["context"]]));
    assert_eq!(found, printed.collect::<Vec<_>>());
    assert!(!found.is_empty());
}

#[test]
fn options_name_the_kernels_functions() {
    let has_kernel_symbol = |options: OpenOptions| {
        let trace = options.open(recorded("perf-callchains.data")).unwrap();
        let frames = events(&trace, &Query::new(), |event| event.stack()).concat();
        frames.iter().any(|frame| frame.address() >> 63 == 1 && frame.symbol().is_some())
    };
    assert!(has_kernel_symbol(OpenOptions::new().kallsyms(recorded("perf-kallsyms"))));
    assert!(!has_kernel_symbol(OpenOptions::new()));
    let missing = OpenOptions::new().symfs("nowhere").open(recorded("perf-callchains.data"));
    assert!(missing.unwrap_err().to_string().starts_with("nowhere: "));
}

#[test]
fn a_refusal_names_the_method_and_no_flag() {
    let trace = Trace::open(recorded("builtin-6.12.dat")).unwrap();
    for (query, start) in [
        (Query::new().event("sched_swich"), "event: "),
        (Query::new().condition("nope == 1"), "condition: "),
        (Query::new().since(Time::Nanoseconds(2)).until(Time::Nanoseconds(1)), "until: "),
    ] {
        let refusal = format!("{:?}", trace.check(&query).unwrap_err());
        let has_flag =
            ["--event", "--where", "--from", "--to"].iter().any(|it| refusal.contains(it));
        assert!(refusal.starts_with(start) && !has_flag, "{refusal}");
    }
}

#[test]
fn the_spans_are_those_of_the_command() {
    let (path, mut spans) = (recorded("lttng-snapshot"), Vec::new());
    let pairing = Pairing::new().between("app:begin", "app:end").named_by("name").keyed_by("id");
    let faults = Trace::open(&path).unwrap().spans(&Query::new(), &pairing.unique_keys(), |span| {
        let id = |value: Option<Value<'_>>| value?.as_int();
        let times = [span.begin(), span.end(), span.duration(), span.self_time()].map(nanoseconds);
        let ids = [span.begin_field("id"), span.end_field("id")].map(id);
        let places = json!([span.begin_cpu(), span.end_cpu(), span.gap().map(|gap| gap.cause())]);
        spans.push(json!([span.name(), span.status(), span.tid(), times, ids, places]));
        ControlFlow::Continue(())
    });
    let flags = "--begin app:begin --end app:end --name name --key id --unique-keys --format json";
    let text = Folder::empty().run(&format!("tracemill spans '{}' {flags}", path.display())).ok();
    let of_line = |line: &Json| {
        let times = ["begin", "end", "duration", "self_time"].map(|key| &line[key]);
        let ids = ["begin_fields", "end_fields"].map(|key| &line[key]["id"]);
        let cause = Some(&line["gap"]["cause"]).filter(|cause| *cause != "uncovered");
        let places = json!([line["begin_cpu"], line["end_cpu"], cause]);
        json!([line["name"], line["status"], line["tid"], times, ids, places])
    };
    assert_eq!(spans, json_lines(&text).iter().map(of_line).collect::<Vec<_>>());
    assert!(spans.len() > 200 && faults.unwrap().is_empty());
}

#[test]
fn a_pairing_that_makes_no_sense_is_refused() {
    let trace = Trace::open(recorded("builtin-6.12.dat")).unwrap();
    for (pairing, cause) in [
        (Pairing::new().kind("syscal"), "`syscal` is none of"),
        (Pairing::new().keyed_by("id"), "Call between"),
        (Pairing::new().between("sched_wakeup", "nope"), "no event `nope`"),
    ] {
        let refusal = trace.spans(&Query::new(), &pairing, |_| ControlFlow::Break(())).unwrap_err();
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }
}

#[test]
fn the_verdict_counts_loss_only_if_every_gap_does() {
    for (name, is_counted) in [("lttng-discarded", true), ("lttng-snapshot", false)] {
        let verdict = Trace::open(recorded(name)).unwrap().check(&Query::new()).unwrap();
        let line = format!("tracemill check --json '{}'", recorded(name).display());
        let facts: Json = serde_json::from_str(&Folder::empty().run(&line).out).unwrap();
        assert_eq!(verdict.lost(), facts["lost"].as_u64().filter(|_| is_counted));
        assert_eq!(Some(verdict.events()), facts["events"].as_u64());
        assert_eq!(nanoseconds(verdict.common().unzip().0), facts["common"]["begin"].as_u64());
        assert!(!verdict.is_whole() && verdict.to_string().starts_with("Not whole"));
    }
}
