//! Open traces, and what their metadata says.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tracemill_compat::babeltrace::{self, Trimming};
use tracemill_ctf::CtfTrace;
use tracemill_ctf::metadata::{ClockClass, EnvironmentValue};
use tracemill_engine::Timeline;
use tracemill_model::{TimeUnit, TypeId};

use super::Messages;
use crate::OpenError;
use crate::request::Chosen;
use crate::task::{Ending, Task};
use crate::trace::Trace;

#[derive(Clone)]
pub enum Opened {
    Ctf(Arc<babeltrace::Collection>),
    /// Of a format that babeltrace does not read. It has no packets.
    Other(Arc<Timeline>, Arc<Chosen>),
}

impl Opened {
    pub fn timeline(&self) -> &Timeline {
        match self {
            Self::Ctf(collection) => collection.timeline(),
            Self::Other(timeline, _) => timeline,
        }
    }

    /// The trace that a type is from, and its id there.
    pub fn ctf_type(&self, id: TypeId) -> Option<(&CtfTrace, TypeId)> {
        let (Self::Ctf(collection), (source, id)) = (self, self.timeline().origin(id)) else {
            return None;
        };
        Some((collection.trace(source).0, id))
    }

    pub fn ctf_stream(&self, stream: usize) -> Option<(&CtfTrace, usize)> {
        let Self::Ctf(collection) = self else { return None };
        Some(collection.of_stream(stream))
    }
}

#[pyclass(frozen, module = "tracemill._native")]
pub struct Collection(Opened);

#[derive(IntoPyObject)]
struct TraceFacts<'py> {
    name: Option<String>,
    uid: Option<String>,
    path: Option<PathBuf>,
    environment: Bound<'py, PyDict>,
}

#[derive(IntoPyObject)]
struct StreamFacts {
    trace: usize,
    name: String,
    id: Option<u64>,
    class_id: u64,
    clock: Option<ClockFacts>,
}

#[derive(IntoPyObject)]
struct ClockFacts {
    name: Option<String>,
    uid: Option<String>,
    frequency: u64,
    offset_seconds: i64,
    offset_cycles: u64,
    origin_is_unix_epoch: bool,
}

impl From<ClockClass> for ClockFacts {
    fn from(class: ClockClass) -> Self {
        let ClockClass {
            name,
            uid,
            frequency,
            offset_seconds,
            offset_cycles,
            origin_is_unix_epoch,
            ..
        } = class;
        Self { name, uid, frequency, offset_seconds, offset_cycles, origin_is_unix_epoch }
    }
}

#[derive(IntoPyObject)]
struct EventFacts {
    trace: usize,
    stream_class_id: u64,
    id: u64,
    name: Option<String>,
    log_level: Option<u8>,
    emf_uri: Option<String>,
}

#[pymethods]
impl Collection {
    /// Times are in nanoseconds.
    #[staticmethod]
    fn of_ctf(
        py: Python<'_>,
        paths: Vec<PathBuf>,
        shift: i128,
        intersects: bool,
        begin: Option<i128>,
        end: Option<i128>,
    ) -> PyResult<Self> {
        let task = Task::start(move |outlet| {
            let opened =
                babeltrace::Collection::open(&paths, shift, Trimming { intersects, begin, end });
            let as_argument =
                |cause: String| cause.replace("--stream-intersection", "intersection");
            let opened = opened.map_err(|it| OpenError::new_err(as_argument(it.to_string())))?;
            outlet.send(Self(Opened::Ctf(opened.into())));
            Ok(Ending::default())
        });
        task?.result(py)
    }

    #[staticmethod]
    fn of_trace(trace: &Trace, chosen: Chosen) -> Self {
        Self(Opened::Other(trace.timeline.clone(), chosen.into()))
    }

    /// The folders of the CTF traces in and below a path.
    #[staticmethod]
    fn find(py: Python<'_>, path: PathBuf) -> Vec<PathBuf> {
        py.detach(|| tracemill_ctf::find(&path))
    }

    fn traces<'py>(&self, py: Python<'py>) -> PyResult<Vec<TraceFacts<'py>>> {
        let describe = |source| {
            let environment = PyDict::new(py);
            let Opened::Ctf(collection) = &self.0 else {
                return Ok(TraceFacts { name: None, uid: None, path: None, environment });
            };
            let (trace, name) = collection.trace(source);
            for (key, value) in &trace.class().environment {
                match value {
                    EnvironmentValue::Integer(value) => environment.set_item(key, value)?,
                    EnvironmentValue::Text(value) => environment.set_item(key, value)?,
                }
            }
            let (uid, path) = (trace.class().uid.clone(), trace.folders().first().cloned());
            Ok(TraceFacts { name: Some(name.to_owned()), uid, path, environment })
        };
        (0..self.0.timeline().sources().len()).map(describe).collect()
    }

    fn streams(&self) -> Vec<StreamFacts> {
        let timeline = self.0.timeline();
        let describe = |(index, stream): (usize, &tracemill_model::Stream)| {
            let identity = self.0.ctf_stream(index).map(|(trace, index)| trace.identity(index));
            let class = identity.as_ref().and_then(|identity| identity.class);
            let clock =
                class.and_then(|class| class.clock.as_deref()).cloned().unwrap_or(ClockClass {
                    name: stream.clock.name.clone(),
                    frequency: 1_000_000_000,
                    ..ClockClass::default()
                });
            StreamFacts {
                trace: timeline.source_index(index),
                name: (identity.as_ref())
                    .and_then(|identity| std::path::absolute(identity.first_file).ok())
                    .map_or_else(|| stream.name.clone(), |path| path.display().to_string()),
                id: identity.and_then(|identity| identity.id),
                class_id: class.map_or(0, |class| class.id),
                clock: (stream.clock.unit == TimeUnit::Nanoseconds).then(|| clock.into()),
            }
        };
        timeline.streams().enumerate().map(describe).collect()
    }

    fn event_classes(&self) -> Vec<EventFacts> {
        let timeline = self.0.timeline();
        let describe = |id| {
            let (trace, own_id) = timeline.origin(id);
            let classes = self.0.ctf_type(id).map(|(trace, id)| trace.event_class(id));
            let (stream, event) = classes.unzip();
            EventFacts {
                trace,
                stream_class_id: stream.map_or(0, |class| class.id),
                id: event.map_or(own_id.0.into(), |class| class.id),
                name: event.map_or_else(
                    || Some(timeline.event_name(id).to_string()),
                    |it| it.name.clone(),
                ),
                log_level: event.and_then(|class| class.log_level),
                emf_uri: event.and_then(|class| class.emf_uri.clone()),
            }
        };
        timeline.type_ids().map(describe).collect()
    }

    /// The names of the payload's fields, for one of [`Self::event_classes`].
    fn field_names(&self, index: usize) -> Vec<&str> {
        let timeline = self.0.timeline();
        let fields = timeline.type_ids().nth(index).map(|id| &timeline.event_type(id).fields);
        fields.into_iter().flatten().map(|field| field.name.as_str()).collect()
    }

    /// For each stream that has any, its first time and its last.
    fn spans(&self, py: Python<'_>) -> Vec<(i128, i128)> {
        let timeline = self.0.timeline();
        let span = |stream| match &self.0 {
            Opened::Ctf(collection) => collection.span(stream).map(|(a, b)| (a.into(), b.into())),
            Opened::Other(..) => {
                Some((timeline.first_time(stream)?.into(), timeline.last_time(stream)?.into()))
            }
        };
        py.detach(|| (0..timeline.streams().len()).filter_map(span).collect())
    }

    fn messages(&self, host: Bound<'_, PyAny>) -> PyResult<Messages> {
        Messages::start(self.0.clone(), host)
    }
}
