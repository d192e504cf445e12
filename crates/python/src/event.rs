//! One event. It owns its bytes, so it can be kept, and decodes a field when that is asked for.

use std::sync::Arc;

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator, PyList, PyString};
use tracemill_engine::{self as engine, TaskName, Timeline, did_you_mean};
use tracemill_model::{EventType, Frame, Scratch, Source, Stream, Stub, Text, TimeUnit, TypeId};

use crate::form::{Form, Index, dict, text};
use crate::recent::{Key, Recent};

pub struct Head {
    time: u64,
    stream: usize,
    pub type_id: TypeId,
    tid: i32,
    comm: TaskName,
}

impl Head {
    pub fn new(event: engine::Event<'_>, comm: TaskName) -> Self {
        let engine::Event { time, stream, type_id, tid, .. } = event;
        Self { time, stream, type_id, tid, comm }
    }
}

pub struct EventClass {
    timeline: Arc<Timeline>,
    name: Py<PyString>,
    /// The event's own, its context's, and those that all of a kernel's events have.
    forms: Vec<Form>,
    own: usize,
    context_end: usize,
    index: Index,
    comms: Recent,
}

impl EventClass {
    pub fn new(py: Python<'_>, timeline: &Arc<Timeline>, id: TypeId) -> PyResult<Self> {
        let EventType { fields, context, common_fields, .. } = timeline.event_type(id);
        let all = [fields, &context.fields, common_fields];
        let forms: Vec<_> = all.into_iter().flat_map(|fields| Form::all(py, fields)).collect();
        Ok(Self {
            timeline: timeline.clone(),
            name: PyString::intern(py, &timeline.event_name(id).to_string()).unbind(),
            own: fields.len(),
            context_end: fields.len() + context.fields.len(),
            index: Index::new(py, forms.iter())?,
            forms,
            comms: Recent::default(),
        })
    }
}

/// Something that happened. `event["name"]` is a field of its own or of its context.
///
/// As a mapping it has its own fields. It stays valid after the iterator has moved on.
#[pyclass(frozen, mapping, module = "tracemill")]
pub struct Event {
    class: Arc<EventClass>,
    head: Head,
    payload: Box<[u8]>,
}

impl Event {
    pub fn new(class: Arc<EventClass>, head: Head, payload: &[u8]) -> Self {
        Self { class, head, payload: payload.into() }
    }

    fn of_stream(&self) -> &Stream {
        self.class.timeline.stream(self.head.stream)
    }

    fn event_type(&self) -> &EventType {
        self.class.timeline.event_type(self.head.type_id)
    }

    fn source(&self) -> &dyn Source {
        self.class.timeline.source_of(self.head.stream)
    }

    fn own(&self) -> &[Form] {
        &self.class.forms[..self.class.own]
    }

    fn find<'py>(&self, name: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let read =
            |place: usize| self.class.forms[place].read(name.py(), &self.payload, self.source());
        self.class.index.find(name)?.map(read).transpose()
    }
}

#[pymethods]
impl Event {
    /// Nanoseconds on the trace's clock; None if that does not tell time.
    #[getter]
    fn time(&self) -> Option<u64> {
        (self.of_stream().clock.unit == TimeUnit::Nanoseconds).then_some(self.head.time)
    }

    /// The reading of a clock that only counts; None for any other.
    #[getter]
    fn ticks(&self) -> Option<u64> {
        (self.of_stream().clock.unit == TimeUnit::Ticks).then_some(self.head.time)
    }

    /// Where it happened, if the trace says.
    #[getter]
    fn cpu(&self) -> Option<u32> {
        self.event_type().context.cpu(&self.payload, self.of_stream().cpu)
    }

    /// The thread that was running, if the trace says.
    #[getter]
    fn tid(&self) -> Option<i32> {
        Some(self.head.tid).filter(|tid| *tid != Stub::NO_TID)
    }

    /// That thread's name at the time, if the trace says.
    #[getter]
    fn comm<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let make = |name| Ok(text(py, name).into_any());
        let comm = |name| self.class.comms.get(py, Key::of_text(name), || make(name));
        self.head.comm.get().map(comm).transpose()
    }

    /// Such as "sched:sched_switch".
    #[getter]
    fn name(&self) -> &Py<PyString> {
        &self.class.name
    }

    /// Names the file, the instance and the CPU.
    #[getter]
    fn stream(&self) -> &str {
        &self.of_stream().name
    }

    /// The event as its producer would print it.
    #[getter]
    fn message<'py>(&self, py: Python<'py>) -> Bound<'py, PyString> {
        let mut out = Text::default();
        self.event_type().message.write(&self.payload, &mut Scratch::default(), &mut out);
        text(py, out.as_bytes())
    }

    /// Its own fields, by name.
    #[getter]
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        dict(py, self.own(), &self.payload, self.source())
    }

    /// What the tracer recorded beside those, by name.
    #[getter]
    fn context<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let forms = &self.class.forms[self.class.own..self.class.context_end];
        dict(py, forms, &self.payload, self.source())
    }

    /// The call stack that was recorded with it, innermost first, as the `stack` column has it.
    #[getter]
    fn stack<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let mut frames = Vec::new();
        if let Some(stack) = &self.event_type().context.stack {
            stack.frames(&self.payload, &mut |it| frames.push(frame(py, it)));
        }
        frames.into_iter().collect()
    }

    /// A field of its own or of its context, or `default` if it has none of that name.
    #[pyo3(signature = (name, default = None, /))]
    fn get<'py>(
        &self,
        name: &Bound<'py, PyAny>,
        default: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(self.find(name)?.or(default))
    }

    /// The names of its own fields.
    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, self.own().iter().map(|form| &form.name))
    }

    /// The values of its own fields.
    fn values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        Ok(self.fields(py)?.values())
    }

    /// The names and values of its own fields.
    fn items<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        Ok(self.fields(py)?.items())
    }

    fn __getitem__<'py>(&self, name: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.find(name)?.ok_or_else(|| {
            let names = || self.event_type().all_fields().map(|field| field.name.clone());
            let advice = did_you_mean(&name.to_string(), names())
                .unwrap_or_else(|| format!("It has: {}", names().collect::<Vec<_>>().join(", ")));
            PyKeyError::new_err(format!("{} has no field `{name}`. {advice}", self.class.name))
        })
    }

    fn __contains__(&self, name: &Bound<'_, PyAny>) -> PyResult<bool> {
        Ok(self.class.index.find(name)?.is_some())
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.keys(py)?.try_iter()
    }

    fn __len__(&self) -> usize {
        self.class.own
    }

    fn __bool__(&self) -> bool {
        true
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let (name, fields) = (self.class.name.bind(py).repr()?, self.fields(py)?.repr()?);
        Ok(format!("<Event {name} at {}: {fields}>", self.head.time))
    }
}

fn frame<'py>(py: Python<'py>, frame: Frame<'_>) -> PyResult<Bound<'py, PyDict>> {
    let (dict, text) = (PyDict::new(py), |bytes| text(py, bytes));
    dict.set_item("address", frame.address)?;
    dict.set_item("symbol", frame.symbol.unzip().0.map(text))?;
    dict.set_item("offset", frame.symbol.filter(|_| !frame.is_inlined).unzip().1)?;
    dict.set_item("binary", frame.binary.map(text))?;
    dict.set_item("file", frame.file.map(text))?;
    dict.set_item("line", frame.line)?;
    dict.set_item("inlined", frame.is_inlined)?;
    dict.set_item("unresolved", frame.unresolved)?;
    Ok(dict)
}
