//! The iterator of events and gaps.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tracemill_engine::{self as engine, Item, Sieve, Timeline, visit};
use tracemill_model::{Gap, TimeUnit};

use crate::chunk::Chunk;
use crate::event::{Event, EventClass, Head};
use crate::request::Chosen;
use crate::task::{Ending, Task};

enum Entry {
    Event(Head),
    Gap(usize, Box<Gap>),
}

#[pyclass(module = "tracemill._native")]
pub struct Events {
    timeline: Arc<Timeline>,
    task: Task<Chunk<Entry>>,
    chunk: Chunk<Entry>,
    /// For each type that has come.
    classes: Vec<Option<Arc<EventClass>>>,
    make_gap: Option<Py<PyAny>>,
}

impl Events {
    /// Gaps are given if there is a way to make them.
    pub fn start(
        py: Python<'_>,
        timeline: &Arc<Timeline>,
        chosen: Chosen,
        has_events: bool,
        make_gap: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let has_gaps = make_gap.is_some();
        let mut task = Task::reading(timeline, move |timeline, outlet| {
            let selector = chosen.selector(timeline)?;
            // An empty chunk says that the selection is sound.
            outlet.send(Chunk::default());
            let (mut sieve, mut chunk, mut gaps) = (Sieve::new(&selector), Chunk::default(), 0);
            let is_needed = |event: engine::Event<'_>| has_events && selector.is_needed(event);
            let faults = visit(timeline, &selector.scope(Some(&is_needed)), |item| match item {
                Item::Event(mut event) if has_events => {
                    sieve.admit(&mut event).is_none_or(|&comm| {
                        chunk.push(Entry::Event(Head::new(event, comm)), event.payload, outlet)
                    })
                }
                Item::Gap { stream, gap } if sieve.admit_gap(stream, gap) => {
                    gaps += u64::from(!has_gaps);
                    !has_gaps || chunk.push(Entry::Gap(stream, Box::new(*gap)), &[], outlet)
                }
                _ => true,
            });
            outlet.send(chunk);
            Ok(Ending::new(&selector, gaps, faults))
        })?;
        let classes = timeline.type_ids().map(|_| None).collect();
        Ok(Self { timeline: timeline.clone(), chunk: task.first(py)?, task, classes, make_gap })
    }

    fn gap<'py>(&self, py: Python<'py>, stream: usize, gap: &Gap) -> PyResult<Bound<'py, PyAny>> {
        let (stream, facts) = (self.timeline.stream(stream), PyDict::new(py));
        facts.set_item("cause", gap.cause.name())?;
        facts.set_item("count", gap.count)?;
        facts.set_item("packets", gap.packets)?;
        facts.set_item("cpu", gap.cpu.or(stream.cpu))?;
        facts.set_item("stream", &stream.name)?;
        for (unit, suffix) in [(TimeUnit::Nanoseconds, ""), (TimeUnit::Ticks, "_ticks")] {
            for (name, time) in [("begin", gap.begin), ("end", gap.end)] {
                facts.set_item(
                    format!("{name}{suffix}"),
                    time.filter(|_| stream.clock.unit == unit),
                )?;
            }
        }
        (&self.make_gap).into_bound_py_any(py)?.call((), Some(&facts))
    }
}

#[pymethods]
impl Events {
    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        match self.chunk.pop(py, &mut self.task)? {
            None => Ok(None),
            Some((Entry::Gap(stream, gap), _)) => self.gap(py, stream, &gap).map(Some),
            Some((Entry::Event(head), payload)) => {
                let class = match &mut self.classes[head.type_id.index()] {
                    Some(class) => class,
                    new => new.insert(EventClass::new(py, &self.timeline, head.type_id)?.into()),
                };
                Event::new(class.clone(), head, payload).into_bound_py_any(py).map(Some)
            }
        }
    }
}
