//! A collector to test with, and pages to send to it.

use std::io::{BufRead, BufReader, Lines, Read};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tracemill_ftrace::TraceDat;
use tracemill_ftrace::write::Metadata;
use tracemill_input::Input;
use tracemill_model::Source;
use tracemill_net::{Client, Options, Tolerance};
use tracemill_store::{Error, Lane, Settings, Sink};
use tracemill_testkit::dat::{Recording, Shape};

use crate::run::{Folder, PROGRAM, json_lines, ticks};

pub const PAGE: usize = 4096;
/// A busy machine must not make a client give up.
pub const PATIENT: Tolerance = Tolerance { delay: Duration::from_secs(300), backlog: 64 << 20 };

/// A recording as a recorder meets it.
pub struct Pages {
    pub metadata: Metadata,
    pub lanes: Vec<(Lane, Vec<u8>)>,
}

impl Pages {
    pub fn of(recording: &Recording) -> Self {
        let input = Input::from_bytes("trace.dat", recording.to_bytes(Shape::V6));
        let trace = TraceDat::from_input(input, &Default::default()).unwrap();
        let metadata = trace.metadata();
        let lanes = trace.streams().iter().enumerate().map(|(index, stream)| {
            let name = stream.instance.as_deref().unwrap_or_default();
            let buffer = metadata.buffers.iter().position(|it| it.name == name).unwrap();
            (Lane { buffer, cpu: stream.cpu.unwrap() }, trace.pages(index).flatten().collect())
        });
        Self { lanes: lanes.collect(), metadata }
    }

    /// The ticks from 1 to `count`, which two CPUs take in turn.
    pub fn of_ticks(count: u64) -> Self {
        Self::of(&Recording::new([1, 2].map(|first| ticks((first..=count).step_by(2)))))
    }

    /// Sends the next `count` pages of each lane, or all that are left.
    pub fn send(&mut self, count: usize, sink: &impl Sink) {
        for (lane, pages) in &mut self.lanes {
            let taken = pages.drain(..count.saturating_mul(PAGE).min(pages.len()));
            sink.append(*lane, taken.as_slice()).unwrap();
        }
    }
}

/// What a recorder's machine is left with.
pub struct Recorder {
    pub folder: Folder,
    warnings: Arc<Mutex<String>>,
}

impl Recorder {
    pub fn new() -> Self {
        Self { folder: Folder::empty(), warnings: Arc::default() }
    }

    pub fn options(&self) -> Options {
        let warnings = Arc::clone(&self.warnings);
        Options {
            fallback: self.folder.join("trace.dat"),
            settings: Settings::default(),
            encoding: None,
            warn: Box::new(move |text| warnings.lock().unwrap().push_str(text)),
        }
    }

    pub fn connect(&self, address: &str, pages: &Pages) -> Result<Client, Error> {
        Client::connect_with(address, &pages.metadata, self.options(), PATIENT)
    }

    pub fn warnings(&self) -> String {
        self.warnings.lock().unwrap().clone()
    }
}

pub struct Listener {
    pub folder: Folder,
    /// The first that it listens on.
    pub address: String,
    process: Child,
    said: Lines<BufReader<Box<dyn Read>>>,
}

impl Listener {
    pub fn start(flags: &str) -> Self {
        Self::of_script(&format!("exec \"$0\" listen -p 0 {flags}"))
    }

    /// `$0` is the program.
    pub fn of_script(script: &str) -> Self {
        let folder = Folder::empty();
        let mut command = Command::new("bash");
        command.args(["-c", &format!("exec 2>&1; {script}"), PROGRAM]).current_dir(folder.join(""));
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let out: Box<dyn Read> = Box::new(process.stdout.take().unwrap());
        let said = BufReader::new(out).lines();
        let mut listener = Self { folder, address: String::new(), process, said };
        listener.address = listener.says("listening on").split(' ').nth(2).unwrap().to_owned();
        listener
    }

    /// Waits for a line with these words.
    #[track_caller]
    pub fn says(&mut self, words: &str) -> String {
        let mut passed = Vec::new();
        for line in self.said.by_ref().map(Result::unwrap) {
            if line.contains(words) {
                return line;
            }
            // It would be a long wait.
            assert!(!line.contains("nothing was recorded"), "not `{words}`, but: {line}");
            assert!(!line.contains(": finished "), "`{words}` is not in: {passed:?}");
            passed.push(line);
        }
        unreachable!("`{words}` is not in: {passed:?}")
    }

    /// Waits for a line with these words, which ends with a file's name.
    #[track_caller]
    pub fn file(&mut self, words: &str) -> String {
        self.says(words).rsplit(' ').next().unwrap().to_owned()
    }

    pub fn signal(&self, name: &str) {
        self.folder.run(&format!("kill -{name} {}", self.process.id())).ok();
    }

    #[cfg(target_os = "linux")]
    pub fn limit_file_size(&self, size: u64) {
        use rustix::process::{Pid, Resource, Rlimit, prlimit};
        let limit = Rlimit { current: Some(size), maximum: Some(size) };
        prlimit(Some(Pid::from_child(&self.process)), Resource::Fsize, limit).unwrap();
    }

    pub fn exit_status(&mut self) -> Option<i32> {
        self.process.wait().unwrap().code()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// The serial numbers of a file's ticks, and the causes of its gaps.
#[track_caller]
pub fn contents(folder: &Folder, file: &str) -> (Vec<u64>, Vec<String>) {
    let outcome = folder.run(&format!("tracemill print --format json {file}"));
    assert_ne!(outcome.status, Some(2), "{}", outcome.errors);
    let lines = json_lines(&outcome.out);
    let serials = lines.iter().filter_map(|line| line["fields"]["serial"].as_u64());
    let causes = lines.iter().filter_map(|line| line["gap"]["cause"].as_str());
    (serials.collect(), causes.map(str::to_owned).collect())
}

/// The contents of a file with all the ticks and no gap.
pub fn whole(count: u64) -> (Vec<u64>, Vec<String>) {
    ((1..=count).collect(), Vec::new())
}
