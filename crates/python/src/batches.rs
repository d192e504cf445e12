//! A reading that gives record batches.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tracemill_analysis::spans::Request;
use tracemill_engine::Timeline;
use tracemill_model::{FaultKind, printable};
use tracemill_tables::{self as tables, Catalog, Group, Part, Tabulation};

use crate::Error;
use crate::request::{Chosen, refusal};
use crate::table::{Table, stream};
use crate::task::{Ending, Task};

/// Of the names that an error lists.
const MOST_NAMES: usize = 8;

pub enum Wanted {
    /// The table that the selection names, or a part of it.
    One(Part),
    All,
    Spans(Request),
}

#[pyclass(module = "tracemill._native")]
pub struct Batches {
    /// `None` once it is given away.
    task: Option<Task<RecordBatch>>,
    schema: SchemaRef,
}

impl Batches {
    pub fn start(
        py: Python<'_>,
        timeline: &Timeline,
        chosen: Chosen,
        wanted: Wanted,
        rows: NonZeroUsize,
        threads: NonZeroUsize,
    ) -> PyResult<Self> {
        let mut task = Task::reading(timeline, move |timeline, outlet| {
            let selector = chosen.selector(timeline)?;
            let request = if let Wanted::Spans(request) = &wanted { Some(request) } else { None };
            let catalog = &Catalog::new(&selector, request).map_err(refusal)?;
            let has_events = request.is_none();
            let (only, part) = match wanted {
                Wanted::One(part) => (Some(named_table(catalog, chosen.events())?), part),
                Wanted::All => (None, Part::whole()),
                Wanted::Spans(_) => (Some(tables::Table::Spans), Part::whole()),
            };
            let is_partial = part.times != Part::whole().times;
            // An empty batch says that the request is sound, and what the columns are.
            outlet
                .send(RecordBatch::new_empty(catalog.schema(only.unwrap_or(tables::Table::Gaps))));
            let job = Tabulation {
                catalog,
                has_events,
                has_gaps: false,
                part,
                group_rows: rows.get(),
                spill_folder: None,
                threads,
                progress: &|_| {},
            };
            let prepare = |group: Group| match only.is_none_or(|only| only == group.table()) {
                true => group.into_batches(catalog, rows.get()),
                false => Ok(Vec::new()),
            };
            let deliver = |batches: Vec<RecordBatch>| {
                let is_heard = batches.into_iter().all(|batch| outlet.send(batch));
                if is_heard { Ok(()) } else { Err("nobody reads on".into()) }
            };
            let summary = job.run(prepare, deliver).map_err(|it| Error::new_err(it.to_string()))?;
            let mut faults = summary.faults.first.iter().filter(|_| is_partial);
            if let Some(fault) = faults.find(|fault| fault.kind == FaultKind::ClockStepsBack) {
                return Err(refusal(format!(
                    "blocksize: the clock steps back in {}, so it cannot be cut by time. Choose \
                     one that is larger than the trace",
                    printable(&fault.file)
                )));
            }
            Ok(Ending::new(&selector, summary.gaps, summary.faults))
        })?;
        Ok(Self { schema: task.first(py)?.schema(), task: Some(task) })
    }
}

/// A whole name counts before the others that it matches.
fn named_table(catalog: &Catalog<'_>, globs: &[String]) -> PyResult<tables::Table> {
    let selector = catalog.selector;
    let selected = selector.timeline.type_ids().filter(|id| selector.has_type(*id));
    let tables: BTreeMap<_, _> =
        selected.map(|id| catalog.table_of(id)).map(|table| (catalog.name(table), table)).collect();
    let exact = globs.first().filter(|_| globs.len() == 1).and_then(|it| tables.get(it.as_str()));
    exact.or(tables.values().next().filter(|_| tables.len() == 1)).copied().ok_or_else(|| {
        let names: Vec<_> = tables.keys().take(MOST_NAMES).map(|name| printable(name).to_string()).collect();
        refusal(format!(
            "event: a table is of one event, and this names {}, such as {}. Name one, or call tables()",
            tables.len(),
            names.join(", ")
        ))
    })
}

#[pymethods]
impl Batches {
    /// A table with its columns and no rows.
    fn empty(&self) -> Table {
        Table { schema: self.schema.clone(), batches: Vec::new() }
    }

    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__(&mut self, py: Python<'_>) -> PyResult<Option<Table>> {
        let batch = self.task.as_mut().map(|task| task.next(py)).transpose()?.flatten();
        Ok(batch.map(|batch| Table { schema: batch.schema(), batches: vec![batch] }))
    }

    /// Reads to the end. Gives a table for each name that has rows.
    fn collect(&mut self, py: Python<'_>) -> PyResult<Vec<Table>> {
        // An exception must stop the reading, though its traceback keeps this object.
        let (mut reading, mut tables) =
            (Self { task: self.task.take(), schema: self.schema.clone() }, BTreeMap::new());
        while let Some(next) = reading.__next__(py)? {
            let empty = || Table { schema: next.schema.clone(), batches: Vec::new() };
            let table: &mut Table =
                tables.entry(next.name().map(str::to_owned)).or_insert_with(empty);
            table.batches.extend(next.batches);
        }
        Ok(tables.into_values().collect())
    }

    /// Gives the rest away, to be read on any thread.
    fn stream<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let mut task = self.task.take();
        let mut next = move |py: Python<'_>| {
            let next = task.as_mut()?.next(py).transpose()?;
            Some(next.map_err(|error| across_c(py, &error)))
        };
        stream(py, self.schema.clone(), std::iter::from_fn(move || Python::try_attach(&mut next)?))
    }
}

/// Only text crosses the C interface, so Ctrl-C is raised again for when the caller is back.
fn across_c(py: Python<'_>, error: &PyErr) -> ArrowError {
    let text = error.to_string().replace('\0', "");
    if error.is_instance_of::<PyKeyboardInterrupt>(py) {
        _ = py.import("_thread").and_then(|thread| thread.call_method0("interrupt_main"));
    }
    ArrowError::ExternalError(text.into())
}
