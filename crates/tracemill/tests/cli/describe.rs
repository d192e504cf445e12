//! `info` and `formats`.

use std::fs;

use serde_json::{Value, json};
use tracemill_testkit::dat::{Event, Recording, Shape};

use crate::run::{Folder, ticks};

#[test]
fn info_says_what_is_in_a_trace() {
    let recording = Recording::new([ticks([7, 9]), vec![], vec![Event::Step(1).at(8, 1)]])
        .with_text_option(5, "Linux box 6.6.0 s390x");
    let shape = Shape { is_big_endian: true, ..Shape::ZLIB };
    let info = Folder::of_bytes(&recording.to_bytes(shape)).info();
    let expected = json!({
        "format": "trace.dat", "version": 7, "compression": "zlib", "byte_order": "big",
        "word_size": 8, "page_size": 4096, "host": "box", "kernel": "6.6.0", "machine": "s390x",
        "cpus": 3, "recorder": null, "event_formats": 6, "events": 3, "first": 7, "last": 9,
        "gaps": 0, "lost_events": 0, "event_counts": { "test:tick": 2, "ftrace:bprint": 1 },
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(info.get(key), Some(value), "{key}");
    }
    let last = &info["streams"][1];
    assert_eq!(
        ["stream", "instance", "cpu", "clock", "events"].map(|key| last[key].clone()),
        [json!("trace.dat:cpu2"), json!(null), json!(2), json!("local"), json!(1)]
    );
}

#[test]
fn formats_says_why_a_format_in_a_folder_is_not_understood() {
    let folder = Folder::empty();
    let head =
        "name: NAME\nID: 1\nformat:\n\tfield:int n;\toffset:8;\tsize:4;\tsigned:1;\n\nprint fmt: ";
    for (name, text) in [
        ("plain", format!("{head}\"%d\", REC->n\n")),
        ("crlf", format!("{head}\"%d\", REC->n\n").replace('\n', "\r\n")),
        ("aged", format!("{head}\"%lu\", jiffies - REC->n\n")),
        ("huge", "name: NAME\nID: 2\nFORMAT TOO BIG\n".to_owned()),
    ] {
        fs::create_dir_all(folder.join("events/test").join(name)).unwrap();
        fs::write(folder.join("events/test").join(name).join("format"), text.replace("NAME", name))
            .unwrap();
    }
    let report: Value =
        serde_json::from_str(&folder.run("tracemill formats --json events").ok()).unwrap();
    assert_eq!((&report["total"], &report["full"]), (&json!(4), &json!(2)));
    assert_eq!(report["by_cause"], json!({ "kernel_variable": 1, "no_fields": 1 }));
    let text = folder.run("tracemill formats events").ok();
    assert!(
        text.starts_with("test:aged  partial  `jiffies` is a kernel variable\ntest:huge  bytes"),
        "{text}"
    );
}

#[test]
fn formats_reads_a_trace_too() {
    assert_eq!(
        Folder::of_cpus([ticks([1])]).run("tracemill formats trace.dat").ok(),
        "6 of 6 formats are fully understood\n"
    );
}
