//! Opens the traces, and names and orders them as babeltrace does.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use tracemill_ctf::metadata::{ClockClass, EnvironmentValue};
use tracemill_ctf::{CtfTrace, OpenError, Settings, ToTime};
use tracemill_engine::Timeline;
use tracemill_model::{Source, TypeId};

use super::clock::Clock;

pub(super) struct Traces {
    pub list: Vec<Trace>,
    pub timeline: Timeline,
    /// In nanoseconds, for all clocks.
    pub shift: i128,
}

pub(super) struct Trace {
    pub source: Arc<CtfTrace>,
    pub name: String,
    first_stream: usize,
}

impl Traces {
    pub fn open(roots: &[PathBuf], shift: i128) -> Result<Self, OpenError> {
        let timing = move |class: &ClockClass| -> ToTime {
            let clock = Clock::new(class, shift);
            Box::new(move |cycles| clock.time(cycles))
        };
        let mut list: Vec<_> =
            tracemill_ctf::open(roots, &Settings { timing: Some(Arc::new(timing)) })?
                .into_iter()
                .map(|source| Trace {
                    name: name(&source, roots),
                    source: source.into(),
                    first_stream: 0,
                })
                .collect();
        list.sort_by(|a, b| a.rank().cmp(&b.rank()));
        let mut streams = 0;
        for trace in &mut list {
            trace.first_stream = streams;
            streams = trace.streams().end;
        }
        let sources = list.iter().map(|trace| trace.source.clone() as Arc<dyn Source>);
        Ok(Self { timeline: Timeline::new(sources.collect()), list, shift })
    }

    /// The trace that a type is from, and the type's id there.
    pub fn of_type(&self, id: TypeId) -> (&Trace, TypeId) {
        let (trace, id) = self.timeline.origin(id);
        (&self.list[trace], id)
    }

    /// The same for a stream.
    pub fn of_stream(&self, stream: usize) -> (&Trace, usize) {
        let trace = &self.list[self.timeline.source_index(stream)];
        (trace, stream - trace.first_stream)
    }
}

impl Trace {
    /// In the timeline's numbering.
    pub fn streams(&self) -> Range<usize> {
        self.first_stream..self.first_stream + self.source.streams().len()
    }

    /// Of events with equal times, the trace of lower rank gives the first.
    fn rank(&self) -> impl Ord {
        let class = self.source.class();
        let [namespace, uid] = [&class.namespace, &class.uid].map(|part| (part.is_none(), part));
        (namespace, &self.name, uid, self.source.folders())
    }
}

/// The host's name, and if the trace has one folder, the way to it from the path that was given.
fn name(trace: &CtfTrace, roots: &[PathBuf]) -> String {
    let host = match trace.class().environment.get("hostname") {
        Some(EnvironmentValue::Text(host)) => Some(host.into()),
        _ => None,
    };
    let way = match trace.folders() {
        [folder] => roots.iter().find_map(|root| folder.strip_prefix(root).ok()),
        _ => None,
    };
    let way = way.map(|way| way.to_string_lossy()).filter(|way| !way.is_empty());
    host.into_iter().chain(way).collect::<Vec<_>>().join("/")
}
