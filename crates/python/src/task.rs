//! Work on another thread, whose results the interpreter waits for.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use pyo3::prelude::*;
use tracemill_engine::{Faults, Selector, Timeline};
use tracemill_output::no_common_time;

use crate::Error;

/// How long Ctrl-C may go unanswered.
const PATIENCE: Duration = Duration::from_millis(50);
/// How many results may wait for the interpreter.
const AHEAD: usize = 2;

/// What a reading has to warn of.
#[derive(Default)]
pub struct Ending {
    /// Those that were not given to the caller.
    pub gaps: u64,
    pub faults: Faults,
    pub doubts: Vec<String>,
}

impl Ending {
    pub fn new(selector: &Selector<'_>, gaps: u64, faults: Faults) -> Self {
        let no_time = selector.common.and_then(|it| no_common_time(selector.timeline, &it));
        let no_cpus = (selector.lacks_cpus())
            .then(|| "cpu selects every event, as the trace does not say where any ran".to_owned());
        Self { gaps, faults, doubts: no_time.into_iter().chain(no_cpus).collect() }
    }

    pub fn warn(mut self, py: Python<'_>) -> PyResult<()> {
        let harmless = self.faults.first.extract_if(.., |fault| fault.kind.is_harmless());
        self.doubts.extend(harmless.map(|fault| fault.to_string()));
        let faults: Vec<_> = self.faults.first.iter().map(ToString::to_string).collect();
        let arguments = (self.gaps, faults, self.faults.omitted, self.doubts);
        py.import("tracemill._errors")?.call_method1("warn_of", arguments).map(drop)
    }
}

enum Report<T> {
    Item(T),
    End(PyResult<Ending>),
}

pub struct Outlet<T>(SyncSender<Report<T>>);

impl<T> Outlet<T> {
    /// Returns whether anybody still listens.
    pub fn send(&self, item: T) -> bool {
        self.0.send(Report::Item(item)).is_ok()
    }
}

/// The work stops soon after this is dropped.
pub struct Task<T> {
    /// `None` after the end.
    reports: Option<Mutex<Receiver<Report<T>>>>,
    timeline: Option<Arc<Timeline>>,
}

impl<T: Send + 'static> Task<T> {
    pub fn start(
        work: impl FnOnce(&Outlet<T>) -> PyResult<Ending> + Send + 'static,
    ) -> PyResult<Self> {
        let (sender, receiver) = sync_channel(AHEAD);
        thread::Builder::new().name("tracemill".into()).stack_size(8 << 20).spawn(move || {
            let outlet = Outlet(sender);
            _ = outlet.0.send(Report::End(work(&outlet)));
        })?;
        Ok(Self { reports: Some(Mutex::new(receiver)), timeline: None })
    }

    pub fn reading(
        timeline: &Timeline,
        work: impl FnOnce(&Timeline, &Outlet<T>) -> PyResult<Ending> + Send + 'static,
    ) -> PyResult<Self> {
        let timeline = Arc::new(timeline.fork());
        let shared = timeline.clone();
        let mut task = Self::start(move |outlet| work(&shared, outlet))?;
        task.timeline = Some(timeline);
        Ok(task)
    }

    /// At the end, gives the warnings. After Ctrl-C it can be called again.
    pub fn next(&mut self, py: Python<'_>) -> PyResult<Option<T>> {
        while let Some(reports) = &self.reports {
            py.check_signals()?;
            let ending = match py.detach(|| reports.lock().recv_timeout(PATIENCE)) {
                Err(RecvTimeoutError::Timeout) => continue,
                Ok(Report::Item(item)) => return Ok(Some(item)),
                Ok(Report::End(ending)) => ending,
                Err(RecvTimeoutError::Disconnected) => Err(lost_reader()),
            };
            self.reports = None;
            ending?.warn(py)?;
        }
        Ok(None)
    }

    pub fn first(&mut self, py: Python<'_>) -> PyResult<T> {
        self.next(py)?.ok_or_else(lost_reader)
    }

    /// For work that has one result.
    pub fn result(mut self, py: Python<'_>) -> PyResult<T> {
        let result = self.first(py)?;
        self.next(py).map(|_| result)
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.timeline.iter().for_each(|timeline| timeline.halt());
    }
}

pub fn lost_reader() -> PyErr {
    Error::new_err("the reading stopped before its end, which is a bug in tracemill")
}
