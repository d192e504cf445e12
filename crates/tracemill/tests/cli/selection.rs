//! The flags that all native commands share, and the library's queries.

use std::ops::ControlFlow;

use tracemill::{Item, Query, Time, Trace, Value};
use tracemill_testkit::dat::{Event, Instance, Recording, Shape, Workload};

use crate::run::{Folder, ticks};

const SECOND: u64 = 1_000_000_000;

/// Tick `n` is at `n` seconds.
fn sample() -> Folder {
    let tick = |serial, tid, state, label: &str| {
        Event::Tick { serial, state, label: label.into() }.at(serial * SECOND, tid)
    };
    Folder::of_cpus([
        vec![tick(1, 1, 0, "alpha"), tick(3, 2, -1, "beta")],
        vec![tick(2, 2, 1, "alps"), Event::Step(0).at(2 * SECOND, 1), tick(4, 3, 3, "")],
    ])
}

#[test]
fn each_flag_selects_what_it_says() {
    let folder = sample();
    let cases: [(&str, &[u64]); 18] = [
        ("--event 'test:t*'", &[1, 2, 3, 4]),
        ("--event test/tick --cpu 1", &[2, 4]),
        ("--event ftrace", &[]),
        ("--cpu 0,5-9", &[1, 3]),
        ("--tid 1,3", &[1, 4]),
        ("--comm 't*'", &[2, 3, 4]),
        ("--from 2 --to 3.0", &[2, 3]),
        ("--from +1500ms", &[3, 4]),
        ("--from -1s", &[3, 4]),
        ("--to +0", &[1]),
        ("--where 'state < 0'", &[3]),
        ("--where 'label.ustring == \"beta\"'", &[3]),
        ("--where 'state & 2 && serial != 3'", &[4]),
        ("--where 'label ~ \"al*\" && comm ~ \"tw?\"'", &[2]),
        ("--where '!(serial == 1 || label == \"\")'", &[2, 3]),
        ("--where 'common_pid == 2 && CPU == 0'", &[3]),
        ("--where 'serial > 0x1' --where 'serial <= 2'", &[2]),
        ("--tid 2 --cpu 1 --to 9", &[2]),
    ];
    for (flags, expected) in cases {
        assert_eq!(folder.serials(flags), expected, "{flags}");
    }
}

#[test]
fn a_mistake_is_refused_with_advice() {
    let folder = sample();
    for (flags, advice) in [
        ("--event tikc", "Did you mean `tick`?"),
        ("--event test:tock", "Did you mean `test:tick`?"),
        ("--where 'lable == \"x\"'", "Did you mean `label`?"),
        ("--where 'serial =='", "--where"),
        ("--from 3 --to 2", "before --from"),
        ("--from noon", "add a unit"),
        ("--cpu 3-1", "--cpu"),
    ] {
        assert_eq!(folder.run(&format!("tracemill print trace.dat {flags}")).fails(2, advice), "");
    }
}

#[test]
fn seeking_to_a_time_finds_what_reading_from_the_start_does() {
    let recording = Workload { cpus: 2, events_per_cpu: 60_000 }.recording();
    for shape in Shape::CONTAINERS {
        let folder = Folder::of_bytes(&recording.to_bytes(shape));
        let all = folder.json("--event tick");
        for range in [0..3, 9000..9400, 30_001..30_002, all.len() - 2..all.len()] {
            let [from, to] =
                [range.start, range.end - 1].map(|index| all[index]["time"].as_u64().unwrap());
            let expected =
                all.iter().filter(|line| (from..=to).contains(&line["time"].as_u64().unwrap()));
            let found = folder.json(&format!("--event tick --from {from}ns --to {to}ns"));
            assert!(found.iter().eq(expected), "{shape:?} {range:?}");
        }
    }
}

#[test]
fn the_library_selects_as_the_command_does_and_stops_when_told() {
    let trace = Trace::open(sample().join("trace.dat")).unwrap();
    let query = Query::new()
        .event("tick")
        .comm("two")
        .since(Time::Nanoseconds(3 * SECOND))
        .condition("state != 0");
    let mut messages = Vec::new();
    let faults = trace.read(&query, |item| {
        if let Item::Event(event) = item {
            assert_eq!(
                (event.time(), event.cpu(), event.tid()),
                (Some(Time::Nanoseconds(3 * SECOND)), Some(0), Some(2))
            );
            assert_eq!(event.field("state"), Some(Value::Int(-1)));
            assert_eq!(event.fields().last(), Some(("label", Value::Text(b"beta"))));
            messages.push(event.message());
        }
        ControlFlow::Continue(())
    });
    assert!(faults.unwrap().is_empty());
    assert_eq!(messages, ["serial=3 state=failed label=beta"]);

    let mut visits = 0;
    let stop = |_: Item<'_>| {
        visits += 1;
        ControlFlow::Break(())
    };
    trace.read(&Query::new(), stop).unwrap();
    assert_eq!(visits, 1);
}

#[test]
fn no_range_is_taken_across_clocks_of_both_kinds() {
    let mut recording = Recording::new([ticks([1])]);
    recording.instances.push(Instance::new("other", [ticks([2])]));
    recording.instances[1].clock = "counter".into();
    Folder::of(&recording).run("tracemill print trace.dat --to +1s").fails(2, "others count ticks");
}
