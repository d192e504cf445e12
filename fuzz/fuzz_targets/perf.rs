//! A perf.data, through the native commands.

#![no_main]

use std::path::Path;
use std::sync::Arc;

use tracemill_engine::{Selection, Timeline};
use tracemill_input::Input;
use tracemill_perf::{PerfData, Settings};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let mut settings = Settings::default();
    // The paths in the input are not to be sought on this machine.
    settings.search.symfs = Some("/dev/null".into());
    if let Ok(trace) = PerfData::new(
        Input::from_bytes("perf.data", file.to_vec()),
        Path::new("perf.data"),
        settings,
    ) {
        tracemill_fuzz::print(&Timeline::new(vec![Arc::new(trace)]), &Selection::default());
    }
});
