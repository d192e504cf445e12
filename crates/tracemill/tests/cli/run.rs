//! Runs the command on a trace in a folder of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use tracemill_testkit::dat::{Event, Record, Recording, Shape};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_tracemill");

/// A file in `tests/traces`.
pub fn recorded(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/traces").join(name)
}

pub fn recorded_text(name: &str) -> String {
    String::from_utf8_lossy(&zstd::decode_all(fs::File::open(recorded(name)).unwrap()).unwrap())
        .into_owned()
}

/// Ticks of task 1, whose serial numbers are their times.
pub fn ticks(times: impl IntoIterator<Item = u64>) -> Vec<Record> {
    times.into_iter().map(|time| Event::tick(time).at(time, 1)).collect()
}

/// Holds a `trace.dat`, or CTF traces.
pub struct Folder(TempDir);

impl Folder {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        let folder = Self::empty();
        fs::write(folder.join("trace.dat"), bytes).unwrap();
        folder
    }

    pub fn of(recording: &Recording) -> Self {
        Self::of_bytes(&recording.to_bytes(Shape::ZSTD))
    }

    pub fn of_cpus(cpus: impl IntoIterator<Item = Vec<Record>>) -> Self {
        Self::of(&Recording::new(cpus))
    }

    pub fn of_recorded(name: &str) -> Self {
        Self::of_bytes(&fs::read(recorded(name)).unwrap())
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs a line of shell, in which `tracemill` is the program.
    pub fn run(&self, line: &str) -> Outcome {
        let script = format!("set -o pipefail; tracemill() {{ \"$0\" \"$@\"; }}; {line}");
        let output = Command::new("bash")
            .args(["-c", &script, PROGRAM])
            .current_dir(&self.0)
            .output()
            .unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Outcome {
            status: output.status.code(),
            out: text(&output.stdout),
            errors: text(&output.stderr),
        }
    }

    /// The lines of `print`, with each run of spaces made one.
    #[track_caller]
    pub fn print(&self, flags: &str) -> Vec<String> {
        let out = self.run(&format!("tracemill print trace.dat {flags}")).whole();
        out.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    #[track_caller]
    pub fn json(&self, flags: &str) -> Vec<Value> {
        json_lines(&self.run(&format!("tracemill print --format json trace.dat {flags}")).whole())
    }

    /// The serial numbers of the ticks that the flags select.
    #[track_caller]
    pub fn serials(&self, flags: &str) -> Vec<u64> {
        self.json(flags).iter().filter_map(|line| line["fields"]["serial"].as_u64()).collect()
    }

    #[track_caller]
    pub fn info(&self) -> Value {
        serde_json::from_str(&self.run("tracemill info --json trace.dat").ok()).unwrap()
    }

    #[track_caller]
    pub fn report(&self, flags: &str) -> String {
        self.run(&format!("tracemill trace-cmd report {flags}")).ok()
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub struct Outcome {
    pub status: Option<i32>,
    pub out: String,
    pub errors: String,
}

impl Outcome {
    /// The output of a run that had nothing to complain of.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!((self.status, &*self.errors), (Some(0), ""));
        self.out
    }

    /// The same, but the streams may cover different times.
    #[track_caller]
    pub fn whole(mut self) -> String {
        if self.errors.lines().count() == 1 && self.errors.contains("streams cover different times")
        {
            self.errors.clear();
        }
        self.ok()
    }

    /// The output of a run that ended with `status` and said `message`.
    #[track_caller]
    pub fn fails(self, status: i32, message: &str) -> String {
        assert!(self.errors.contains(message), "`{message}` is not in: {}", self.errors);
        assert_eq!(self.status, Some(status));
        self.out
    }
}
