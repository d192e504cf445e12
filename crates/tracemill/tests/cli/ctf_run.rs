//! Runs the command and the library on the CTF traces in a folder called `trace`.

use std::fs;
use std::ops::ControlFlow;

use serde_json::Value;
use tracemill::{Item, Query, Trace};
use tracemill_testkit::ctf::{Event, Record, Recording};

use crate::run::{Folder, Outcome, json_lines};

/// Ticks of task 1, whose serial numbers are their times. A small packet holds ten.
pub fn ticks(times: impl IntoIterator<Item = u64>) -> Vec<Record> {
    times.into_iter().map(|time| Event::tick(time).at(time, 1)).collect()
}

pub fn serials(lines: &[Value]) -> Vec<u64> {
    lines.iter().filter_map(|line| line["fields"]["serial"].as_u64()).collect()
}

pub fn gaps(lines: &[Value]) -> Vec<Value> {
    lines.iter().filter_map(|line| line.get("gap").cloned()).collect()
}

/// What the library gives.
#[derive(Debug, Default)]
pub struct Reading {
    pub serials: Vec<u64>,
    pub gaps: Vec<&'static str>,
    pub faults: Vec<String>,
}

impl Folder {
    pub fn of_ctf(recording: &Recording) -> Self {
        let folder = Self::empty();
        recording.write(&folder.join("trace")).unwrap();
        folder
    }

    pub fn of_metadata(metadata: &str, stream: &[u8]) -> Self {
        let folder = Self::empty();
        fs::create_dir(folder.join("trace")).unwrap();
        fs::write(folder.join("trace/metadata"), metadata).unwrap();
        fs::write(folder.join("trace/stream"), stream).unwrap();
        folder
    }

    pub fn edit(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(self.join(name)).unwrap();
        change(&mut bytes);
        fs::write(self.join(name), bytes).unwrap();
    }

    pub fn ctf_print(&self, flags: &str) -> Outcome {
        self.run(&format!("tracemill print trace {flags}"))
    }

    #[track_caller]
    pub fn ctf_json(&self, flags: &str) -> Vec<Value> {
        json_lines(&self.ctf_print(&format!("--format json {flags}")).whole())
    }

    /// Of a run that tells of a fault with `message`.
    #[track_caller]
    pub fn damaged_json(&self, message: &str) -> Vec<Value> {
        json_lines(&self.ctf_print("--format json").fails(1, message))
    }

    /// A refusal counts as a fault.
    pub fn read_ctf(&self) -> Reading {
        let mut reading = Reading::default();
        let read = |trace: Trace| {
            trace.read(&Query::new(), |item| {
                match item {
                    Item::Event(event) => {
                        if let Some(tracemill::Value::Int(serial)) = event.field("serial") {
                            reading.serials.push(serial.try_into().unwrap());
                        }
                    }
                    Item::Gap(gap) => reading.gaps.push(gap.cause()),
                    _ => {}
                }
                ControlFlow::Continue(())
            })
        };
        reading.faults = match Trace::open(self.join("trace")).and_then(read) {
            Ok(faults) => faults.iter().map(ToString::to_string).collect(),
            Err(refusal) => vec![refusal.to_string()],
        };
        reading
    }
}
