//! Programs that use `tracemill-probe`, recorded by the command. The programs are this one, run again.

#![expect(clippy::unwrap_used, clippy::panic)]

mod recording;
#[expect(dead_code, reason = "the other tests use the rest")]
#[path = "../cli/run.rs"]
mod run;
mod snapshots;
mod stress;
mod subjects;

use run::{Folder, Outcome, json_lines};
use serde_json::Value;

/// The arguments that make this program run `subjects::main`.
const AS_SUBJECT: [&str; 4] = ["subjects::main", "--exact", "--ignored", "--nocapture"];

impl Folder {
    /// With a folder `buffers`, and a program `./subject NAME`.
    fn with_subject() -> Self {
        let folder = Self::empty();
        let (program, arguments) = (std::env::current_exe().unwrap(), AS_SUBJECT.join(" "));
        let script =
            format!("#!/bin/sh\nSUBJECT=$1 exec '{}' {arguments} >/dev/null\n", program.display());
        std::fs::write(folder.join("script"), script).unwrap();
        // A file that this process had open to write could be busy in another test's child.
        folder.run("install script subject && mkdir buffers").ok();
        folder
    }

    fn probe(&self, line: &str) -> Outcome {
        let wait = "await() { for _ in {1..6000}; do test -e \"$1\" && return; sleep 0.01; done; exit 9; }";
        self.run(&format!("export TRACEMILL_PROBE_FOLDER=$PWD/buffers; {wait}; {line}"))
    }

    #[track_caller]
    fn items(&self, trace: &str) -> Vec<Value> {
        json_lines(&self.run(&format!("tracemill print --format json {trace}")).whole())
    }

    #[track_caller]
    fn spans(&self, trace: &str) -> Vec<Value> {
        json_lines(&self.run(&format!("tracemill spans --format json {trace}")).whole())
    }

    /// The `number` of each event that has one.
    #[track_caller]
    fn numbers(&self, trace: &str) -> Vec<u64> {
        self.items(trace).iter().filter_map(|item| item["fields"]["number"].as_u64()).collect()
    }

    fn buffers(&self) -> usize {
        self.join("buffers").read_dir().unwrap().count()
    }
}
