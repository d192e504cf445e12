//! The application's side of a recording, from its buffer to its finished trace.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::{fs, io};

use tracemill_probe_buffer::ctf::Summary;
use tracemill_probe_buffer::{Buffer, Mode, Settings, folder, variables};
use tracemill_record::{Companion, Error, Plan, Reason, Status, Warn};

use crate::condition::Conditions;
use crate::output::Output;
use crate::worker::{Shared, Worker};

pub struct Collector {
    shared: Arc<Shared>,
    phase: RefCell<Phase>,
    /// How many of the programs' requests for a snapshot the kernel's side has been told of.
    requests: Cell<u64>,
}

enum Phase {
    Ready(Box<Worker>),
    Running(JoinHandle<Result<Summary, Error>>),
    Done(Result<Summary, Error>),
    /// The buffer is gone, or has events that were not saved.
    Over,
}

pub struct Collected {
    pub summary: Summary,
    /// What the user should know of it.
    pub remarks: Vec<String>,
}

impl Collector {
    /// Finds all that is wrong beforehand. `plan.stop` has the conditions on the application's events.
    pub fn new(
        plan: &Plan,
        settings: Settings,
        path: &Path,
        say: Warn,
        warn: Warn,
    ) -> Result<Self, Error> {
        let conditions = Conditions::new(&plan.stop.on_events, warn)?;
        let output = Output::prepare(path)?;
        let mode = if plan.is_snapshot { Mode::Overwrite } else { Mode::Discard };
        let program = plan.command.first().and_then(|name| Path::new(name).file_name());
        let (program, place) = (program.unwrap_or_default().to_string_lossy(), folder::path());
        folder::prune(&place);
        let buffer = Buffer::create(&place, &program, &Settings { mode, ..settings });
        let shared = Arc::new(Shared::new(buffer.map_err(|error| no_buffer(&place, &error))?));
        let worker = Worker::new(shared.clone(), plan.stop.clone(), conditions, output, say, warn);
        Ok(Self { shared, phase: Phase::Ready(worker.into()).into(), requests: 0.into() })
    }

    /// Stops, if it has not, and removes the buffer once its events are safe.
    pub fn finish(self) -> Result<Collected, Error> {
        self.stop();
        let buffer = &self.shared.buffer;
        let Phase::Done(outcome) = self.phase.replace(Phase::Over) else {
            return Err(Error::new("the command has not run"));
        };
        let summary = outcome.map_err(|error| {
            let kept = buffer.path().display();
            Error::new(format!("{error}. To save what the buffer holds: tracemill snapshot {kept}"))
        })?;
        _ = fs::remove_file(buffer.path());
        let mut remarks = crate::remarks(buffer, &summary, "--app-buffer", "--app-memory");
        if buffer.rings_used() == 0 && summary.strays.count() == 0 {
            remarks.push(format!(
                "no application event came. Check that the command uses tracemill-probe, that the \
                selection takes its events, that it stays in the foreground, and that it keeps its user \
                and the variable {}",
                variables::FILE
            ));
        }
        Ok(Collected { summary, remarks })
    }

    /// Those of the tree that still run.
    pub fn survivors(&self) -> Vec<u32> {
        self.shared.buffer.live_processes()
    }
}

fn no_buffer(place: &Path, error: &io::Error) -> Error {
    let advice = match error.kind() {
        io::ErrorKind::InvalidInput => return Error::new(format!("--app: {error}")),
        io::ErrorKind::StorageFull => "Make room there, or name",
        _ => "Name",
    };
    let (place, variable) = (place.display(), variables::FOLDER);
    Error::new(format!(
        "cannot make a buffer in {place}: {error}. {advice} another folder with {variable}"
    ))
}

impl Companion for Collector {
    fn variables(&self) -> Vec<(OsString, OsString)> {
        let file: PathBuf = self.shared.buffer.path().into();
        vec![(variables::FILE.into(), file.into()), (variables::EVENTS.into(), OsString::new())]
    }

    fn start(&self) {
        let Phase::Ready(worker) = self.phase.replace(Phase::Over) else { return };
        let thread = thread::Builder::new().name("collect".into()).spawn(|| worker.run());
        self.phase.replace(thread.map_or_else(
            |error| {
                _ = self.shared.reason.set(Reason::Failure);
                Phase::Done(Err(Error::system("start a thread", &error)))
            },
            Phase::Running,
        ));
    }

    fn reason(&self) -> Option<Reason> {
        self.shared.reason.get().cloned()
    }

    fn take_save(&self) -> bool {
        let requests = self.shared.buffer.requests();
        self.requests.replace(requests) != requests
    }

    fn save(&self) {
        self.shared.wants_save.store(true, Relaxed);
    }

    fn status(&self) -> Status {
        let Shared { buffer, events, stored, .. } = &*self.shared;
        let (events, stored) = (events.load(Relaxed), stored.load(Relaxed));
        Status { events, lost: buffer.dropped(), stored, ..Status::default() }
    }

    fn stop(&self) {
        self.shared.wants_stop.store(true, Relaxed);
        let phase = match self.phase.replace(Phase::Over) {
            Phase::Running(thread) => {
                thread.thread().unpark();
                Phase::Done(thread.join().unwrap_or(Err(Error::new("the collector has crashed"))))
            }
            other => other,
        };
        self.phase.replace(phase);
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        if matches!(self.phase.get_mut(), Phase::Ready(_)) {
            _ = fs::remove_file(self.shared.buffer.path());
        }
    }
}
