//! Any file, through the native commands.

#![no_main]

use tracemill_engine::Selection;
use tracemill_fuzz::{open, print};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if let Some(timeline) = open(file) {
        // A start makes the readers seek.
        let from = [None, "+2us".parse().ok(), "-2us".parse().ok()][file.len() % 3];
        print(&timeline, &Selection { from, ..Selection::default() });
    }
});
