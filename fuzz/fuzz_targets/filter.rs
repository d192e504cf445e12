//! Any text, as the value of each flag that has a syntax.

#![no_main]

use std::sync::LazyLock;

use tracemill_engine::{Selection, Timeline};
use tracemill_fuzz::{open, print, report};

const TRACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../traces/kvm.dat");
static TIMELINE: LazyLock<Timeline> =
    LazyLock::new(|| open(&std::fs::read(TRACE).unwrap()).unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let selections = [
        Selection { conditions: vec![text.to_owned()], ..Selection::default() },
        Selection { events: vec![text.to_owned()], ..Selection::default() },
        Selection { from: text.parse().ok(), cpus: text.parse().ok(), ..Selection::default() },
    ];
    selections.iter().for_each(|selection| print(&TIMELINE, selection));
    report(["-F", text, TRACE]);
});
