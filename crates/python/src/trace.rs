//! An open trace.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use tracemill_analysis::check::Verdict;
use tracemill_engine::{Event, Faults, Run, Tie, Timeline};
use tracemill_model::TimeUnit;
use tracemill_open::{Moved, Settings, open_all};
use tracemill_output::check::CheckView;
use tracemill_symbols::Search;
use tracemill_tables::{Part, survey};
use tracemill_tracefmt::Btf;

use crate::OpenError;
use crate::batches::{Batches, Wanted};
use crate::events::Events;
use crate::request::{Chosen, Learnt, Pairing, to_learnt, to_part};
use crate::task::{Ending, Task};

#[pyclass(frozen, module = "tracemill._native")]
pub struct Trace {
    pub timeline: Arc<Timeline>,
    paths: Vec<PathBuf>,
    threads: NonZeroUsize,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Opening {
    paths: Vec<PathBuf>,
    btf: Option<PathBuf>,
    symfs: Option<PathBuf>,
    kallsyms: Option<PathBuf>,
    offsets: Vec<(PathBuf, String)>,
    threads: Option<NonZeroUsize>,
}

impl Opening {
    fn open(self) -> Result<Trace, tracemill_open::Error> {
        let Self { paths, btf, symfs, kallsyms, offsets, threads } = self;
        let settings = Settings {
            btf: btf.as_deref().map(Btf::load).transpose()?,
            search: Search { symfs, kallsyms, ..Search::default() },
        };
        let moved = |(path, offset): (PathBuf, String)| match offset.parse() {
            Ok(offset) => Ok(Moved { path: Some(path), offset }),
            Err(cause) => Err(format!("offsets: {cause}")),
        };
        let moves = offsets.into_iter().map(moved).collect::<Result<Vec<_>, _>>()?;
        Ok(Trace {
            timeline: open_all(&paths, &moves, &settings)?.into(),
            paths,
            threads: threads.map_or_else(std::thread::available_parallelism, Ok)?,
        })
    }
}

#[pymethods]
impl Trace {
    #[new]
    fn new(py: Python<'_>, opening: Opening) -> PyResult<Self> {
        let task = Task::start(|outlet| {
            let trace = opening.open().map_err(|cause| OpenError::new_err(cause.to_string()))?;
            let placed = trace.timeline.placements().iter().find(|it| it.tie == Tie::TimeOfDay);
            let doubt = placed.map(|placed| {
                format!(
                    "{} is placed by the time of day, which is only as exact as the recorders' clocks \
                    were set. `offsets` corrects it",
                    placed.name
                )
            });
            outlet.send(trace);
            Ok(Ending { doubts: doubt.into_iter().collect(), ..Ending::default() })
        });
        task?.result(py)
    }

    /// In bytes, as it is stored.
    #[getter]
    fn size(&self) -> u64 {
        self.timeline.streams().map(|stream| stream.size).sum()
    }

    fn events(
        &self,
        py: Python<'_>,
        chosen: Chosen,
        has_events: bool,
        make_gap: Option<Py<PyAny>>,
    ) -> PyResult<Events> {
        Events::start(py, &self.timeline, chosen, has_events, make_gap)
    }

    /// Of the one table that the selection names.
    fn batches(
        &self,
        py: Python<'_>,
        chosen: Chosen,
        rows: NonZeroUsize,
        part: Option<(u64, u64, u64, Learnt)>,
    ) -> PyResult<Batches> {
        let wanted = Wanted::One(part.map_or_else(Part::whole, to_part));
        Batches::start(py, &self.timeline, chosen, wanted, rows, self.threads)
    }

    fn all_batches(&self, py: Python<'_>, chosen: Chosen, rows: NonZeroUsize) -> PyResult<Batches> {
        Batches::start(py, &self.timeline, chosen, Wanted::All, rows, self.threads)
    }

    fn spans(
        &self,
        py: Python<'_>,
        chosen: Chosen,
        pairing: Pairing,
        rows: NonZeroUsize,
    ) -> PyResult<Batches> {
        let wanted = Wanted::Spans(pairing.into_request()?);
        Batches::start(py, &self.timeline, chosen, wanted, rows, self.threads)
    }

    /// The report as JSON, and as text.
    fn check(&self, py: Python<'_>, chosen: Chosen) -> PyResult<(String, String)> {
        let (paths, threads) = (self.paths.clone(), self.threads);
        let task = Task::reading(&self.timeline, move |timeline, outlet| {
            let selector = chosen.selector(timeline)?;
            let is_needed = |event: Event<'_>| selector.is_needed(event);
            let scope = selector.scope(Some(&is_needed));
            let run = Run { timeline, scope, threads, progress: &|_| {} };
            let verdict = &Verdict::of_run(timeline, &selector, run);
            let view = CheckView { verdict, paths: &paths, has_colour: false };
            outlet.send((view.to_json().to_string(), view.to_string()));
            Ok(Ending::new(&selector, 0, Faults::default()))
        });
        task?.result(py)
    }

    /// The first time that may be selected and the last, if all streams have times of one kind.
    fn extent(&self, py: Python<'_>, chosen: Chosen) -> PyResult<Option<(u64, u64)>> {
        let task = Task::reading(&self.timeline, move |timeline, outlet| {
            let (from, to) = chosen.selector(timeline)?.times();
            let are_all = |unit| timeline.streams().all(|stream| stream.clock.unit == unit);
            let streams = (0..timeline.streams().len())
                .filter(|_| are_all(TimeUnit::Nanoseconds) || are_all(TimeUnit::Ticks));
            let first = streams.clone().filter_map(|stream| timeline.first_time(stream)).min();
            let last = streams.filter_map(|stream| timeline.last_time(stream)).max();
            let extent = first.zip(last).map(|(first, last)| (first.max(from), last.min(to)));
            outlet.send(extent.filter(|(first, last)| first <= last));
            Ok(Ending::default())
        });
        task?.result(py)
    }

    /// How many events a part numbers, and what it teaches about tasks.
    fn survey(
        &self,
        py: Python<'_>,
        chosen: Chosen,
        first: u64,
        last: u64,
    ) -> PyResult<(u64, Learnt)> {
        let task = Task::reading(&self.timeline, move |timeline, outlet| {
            let (count, handover) = survey(&chosen.selector(timeline)?, &(first..=last));
            outlet.send((count, to_learnt(handover)));
            Ok(Ending::default())
        });
        task?.result(py)
    }
}
