//! The objects that are made for each event, under the names that bt2 has for them.

use std::sync::{Arc, OnceLock};

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;
use pyo3::types::{PyDict, PyIterator, PyList};
use tracemill_compat::babeltrace::Snapshot;
use tracemill_model::{Field, Source, TypeId};

use super::collection::Opened;
use super::dress;
use crate::form::{Form, Index};

const PAYLOAD: usize = 0;
const SPECIFIC_CONTEXT: usize = 1;
const COMMON_CONTEXT: usize = 2;

/// What the events of one packet share. All but the stream may be `None`.
pub struct Lane {
    pub stream: Py<PyAny>,
    pub clock_class: Py<PyAny>,
    pub packet: Py<PyAny>,
    pub packet_context: Py<PyAny>,
}

pub struct EventClass {
    source: Arc<dyn Source>,
    /// The host's object for it, and that one's name and id.
    class: Py<PyAny>,
    name: Py<PyAny>,
    id: Py<PyAny>,
    /// In the order in which they are searched.
    scopes: [Option<Form>; 3],
    index: Index,
}

impl EventClass {
    pub fn new(host: &Bound<'_, PyAny>, opened: &Opened, id: TypeId) -> PyResult<Self> {
        let timeline = opened.timeline();
        let scope = |fields: Option<&Vec<Field>>, class| {
            fields.map(|fields| dress::scope(host, fields, class)).transpose()
        };
        let scopes = match opened.ctf_type(id) {
            Some((trace, id)) => {
                let (fields, (stream, event)) = (trace.scopes(id), trace.event_class(id));
                [
                    scope(fields.payload.as_ref(), event.payload.as_ref())?,
                    scope(fields.specific_context.as_ref(), event.specific_context.as_ref())?,
                    scope(fields.common_context.as_ref(), stream.common_context.as_ref())?,
                ]
            }
            None => {
                let event_type = timeline.event_type(id);
                let context = Some(&event_type.context.fields).filter(|fields| !fields.is_empty());
                [scope(Some(&event_type.fields), None)?, scope(context, None)?, None]
            }
        };
        let class = host.call_method1("event_class", (id.0,))?;
        Ok(Self {
            source: timeline.sources()[timeline.origin(id).0].clone(),
            name: class.getattr("name")?.unbind(),
            id: class.getattr("id")?.unbind(),
            class: class.unbind(),
            index: Index::new(host.py(), scopes.iter().flatten().flat_map(|scope| &scope.parts))?,
            scopes,
        })
    }
}

/// An event. `event[name]` searches the payload, the two contexts and the packet's, in that order.
#[pyclass(frozen, mapping, name = "_EventConst", module = "tracemill.bt2")]
pub struct Event {
    class: Arc<EventClass>,
    lane: Arc<Lane>,
    payload: Box<[u8]>,
    /// Those that have been asked for.
    scopes: [OnceLock<Py<PyAny>>; 3],
}

impl Event {
    pub fn new(class: Arc<EventClass>, lane: Arc<Lane>, payload: &[u8]) -> Self {
        Self { class, lane, payload: payload.into(), scopes: Default::default() }
    }

    /// For an event whose payload has none.
    pub fn set_common_context(&self, context: Py<PyAny>) {
        _ = self.scopes[COMMON_CONTEXT].set(context);
    }

    fn scope(&self, py: Python<'_>, which: usize) -> PyResult<Option<&Py<PyAny>>> {
        if let (None, Some(form)) = (self.scopes[which].get(), &self.class.scopes[which]) {
            _ = self.scopes[which].set(form.read(py, &self.payload, &*self.class.source)?.unbind());
        }
        Ok(self.scopes[which].get())
    }

    /// The scopes whose fields the class's index lacks.
    fn outer_scopes<'py>(&self, py: Python<'py>) -> impl Iterator<Item = Bound<'py, PyDict>> {
        let has_own = self.class.scopes[COMMON_CONTEXT].is_some();
        let common = self.scopes[COMMON_CONTEXT].get().filter(|_| !has_own);
        common
            .into_iter()
            .chain([&self.lane.packet_context])
            .filter_map(move |it| it.bind(py).cast().ok().cloned())
    }

    fn find<'py>(&self, name: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let mut forms = self.class.scopes.iter().flatten().flat_map(|scope| &scope.parts);
        match self.class.index.find(name)?.and_then(|place| forms.nth(place)) {
            Some(form) => form.read(name.py(), &self.payload, &*self.class.source).map(Some),
            None => self
                .outer_scopes(name.py())
                .find_map(|it| it.get_item(name).transpose())
                .transpose(),
        }
    }

    fn all<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let all = PyDict::new(py);
        self.keys(py)?.iter().try_for_each(|name| all.set_item(&name, self.find(&name)?))?;
        Ok(all)
    }
}

#[pymethods]
impl Event {
    #[getter]
    fn cls(&self) -> &Py<PyAny> {
        &self.class.class
    }

    #[getter]
    fn name(&self) -> &Py<PyAny> {
        &self.class.name
    }

    #[getter]
    fn id(&self) -> &Py<PyAny> {
        &self.class.id
    }

    #[getter]
    fn stream(&self) -> &Py<PyAny> {
        &self.lane.stream
    }

    #[getter]
    fn packet(&self) -> &Py<PyAny> {
        &self.lane.packet
    }

    #[getter]
    fn payload_field(&self, py: Python<'_>) -> PyResult<Option<&Py<PyAny>>> {
        self.scope(py, PAYLOAD)
    }

    #[getter]
    fn specific_context_field(&self, py: Python<'_>) -> PyResult<Option<&Py<PyAny>>> {
        self.scope(py, SPECIFIC_CONTEXT)
    }

    #[getter]
    fn common_context_field(&self, py: Python<'_>) -> PyResult<Option<&Py<PyAny>>> {
        self.scope(py, COMMON_CONTEXT)
    }

    #[pyo3(signature = (key, default = None))]
    fn get<'py>(
        &self,
        key: &Bound<'py, PyAny>,
        default: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(self.find(key)?.or(default))
    }

    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let names = self.class.index.names(py);
        for (name, _) in self.outer_scopes(py).flat_map(|scope| scope.into_iter()) {
            if self.class.index.find(&name)?.is_none() {
                names.append(name)?;
            }
        }
        Ok(names)
    }

    fn values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        Ok(self.all(py)?.values())
    }

    fn items<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        Ok(self.all(py)?.items())
    }

    fn __getitem__<'py>(&self, key: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.find(key)?.ok_or_else(|| PyKeyError::new_err(key.clone().unbind()))
    }

    fn __contains__(&self, key: &Bound<'_, PyAny>) -> PyResult<bool> {
        Ok(self.class.index.find(key)?.is_some() || self.find(key)?.is_some())
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.keys(py)?.try_iter()
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.keys(py)?.len())
    }
}

/// The message of an event.
#[pyclass(frozen, name = "_EventMessageConst", module = "tracemill.bt2")]
pub struct EventMessage {
    #[pyo3(get)]
    pub event: Py<Event>,
    pub at: Option<Snapshot>,
}

#[pymethods]
impl EventMessage {
    #[getter]
    fn default_clock_snapshot(&self) -> PyResult<ClockSnapshot> {
        let no_clock = || PyValueError::new_err("the event's stream has no clock that tells time");
        Ok(ClockSnapshot { lane: self.event.get().lane.clone(), at: self.at.ok_or_else(no_clock)? })
    }
}

/// A reading of a clock. It compares with integers by its value in cycles.
#[pyclass(frozen, name = "_ClockSnapshotConst", module = "tracemill.bt2")]
pub struct ClockSnapshot {
    pub lane: Arc<Lane>,
    pub at: Snapshot,
}

#[pymethods]
impl ClockSnapshot {
    #[getter]
    fn value(&self) -> u64 {
        self.at.cycles
    }

    #[getter]
    fn ns_from_origin(&self) -> i64 {
        self.at.nanoseconds
    }

    #[getter]
    fn clock_class(&self) -> &Py<PyAny> {
        &self.lane.clock_class
    }

    fn __richcmp__(&self, other: &Bound<'_, PyAny>, op: CompareOp) -> PyResult<Py<PyAny>> {
        match other.extract::<i128>() {
            Ok(cycles) => {
                op.matches(i128::from(self.at.cycles).cmp(&cycles)).into_py_any(other.py())
            }
            Err(_) => Ok(other.py().NotImplemented()),
        }
    }
}
