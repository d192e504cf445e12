//! A CTF trace, through the native commands: each of `FILES` in turn, with `SEPARATOR` between them.

#![no_main]

use std::fs;
use std::sync::Arc;

use tracemill_engine::{Selection, Timeline};
use tracemill_fuzz::print;
use tracemill_model::Source;

const SEPARATOR: &[u8] = b"\n--\n";
const FILES: [&str; 4] = ["metadata", "a", "b", "index/a.idx"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let mut rest = input;
    for name in FILES {
        let len = memchr::memmem::find(rest, SEPARATOR).unwrap_or(rest.len());
        if len > 0 {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, &rest[..len]).unwrap();
        }
        rest = rest.get(len + SEPARATOR.len()..).unwrap_or_default();
    }
    if let Ok(traces) = tracemill_ctf::open(&[folder.path().to_owned()], &Default::default()) {
        let sources = traces.into_iter().map(|trace| Arc::new(trace) as Arc<dyn Source>);
        // A start makes the reader seek.
        let from = [None, "+2us".parse().ok(), "-2us".parse().ok()][input.len() % 3];
        let selection =
            Selection { from, intersects: input.len() % 2 == 1, ..Selection::default() };
        print(&Timeline::new(sources.collect()), &selection);
    }
});
