//! The iterator of messages.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tracemill_compat::babeltrace::{Discarded, Message, Snapshot};
use tracemill_ctf::PacketFacts;
use tracemill_engine::{Item, Sieve, TaskName, Timeline, visit};
use tracemill_model::{Stub, TimeUnit, TypeId};

use super::collection::Opened;
use super::event::{EventClass, Lane};
use super::{ClockSnapshot, Event, EventMessage, dress};
use crate::chunk::Chunk;
use crate::form::{Form, text};
use crate::request::Chosen;
use crate::task::{Ending, Outlet, Task};

struct Entry {
    stream: usize,
    message: Message,
    /// For an event that is not CTF's.
    comm: TaskName,
}

#[pyclass(module = "tracemill._native")]
pub struct Messages {
    opened: Opened,
    host: Py<PyAny>,
    task: Task<Chunk<Entry>>,
    chunk: Chunk<Entry>,
    lanes: Vec<Arc<Lane>>,
    /// For each stream, once it has had a packet.
    packet_forms: Vec<Option<Form>>,
    /// For each source, the id of its first type.
    first_types: Vec<u32>,
    classes: Vec<Option<Arc<EventClass>>>,
}

impl Messages {
    pub fn start(opened: Opened, host: Bound<'_, PyAny>) -> PyResult<Self> {
        let (py, timeline) = (host.py(), opened.timeline());
        let mut task = match opened.clone() {
            Opened::Ctf(collection) => Task::start(move |outlet| {
                let mut chunk = Chunk::default();
                outlet.send(Chunk::default());
                let faults = collection.read(|stream, message, payload| {
                    chunk.push(
                        Entry { stream, message, comm: TaskName::default() },
                        payload,
                        outlet,
                    )
                });
                outlet.send(chunk);
                Ok(Ending { faults, ..Ending::default() })
            }),
            Opened::Other(_, chosen) => Task::reading(timeline, move |timeline, outlet| {
                read_other(timeline, &chosen, outlet)
            }),
        }?;
        let lane = |stream| {
            let (stream, clock_class) = host.call_method1("lane", (stream,))?.extract()?;
            Ok(Arc::new(Lane { stream, clock_class, packet: py.None(), packet_context: py.None() }))
        };
        let first_types = timeline.sources().iter().scan(0, |next: &mut u32, source| {
            let count = u32::try_from(source.event_names().len()).unwrap_or(u32::MAX);
            Some(std::mem::replace(next, next.saturating_add(count)))
        });
        Ok(Self {
            chunk: task.first(py)?,
            task,
            lanes: (0..timeline.streams().len()).map(lane).collect::<PyResult<_>>()?,
            packet_forms: timeline.streams().map(|_| None).collect(),
            first_types: first_types.collect(),
            classes: timeline.type_ids().map(|_| None).collect(),
            host: host.unbind(),
            opened: opened.clone(),
        })
    }

    fn snapshot(&self, stream: usize, at: Option<Snapshot>) -> Option<ClockSnapshot> {
        at.map(|at| ClockSnapshot { lane: self.lanes[stream].clone(), at })
    }

    fn begin_packet(&mut self, py: Python<'_>, stream: usize, facts: &PacketFacts) -> PyResult<()> {
        let (host, lane) = (self.host.bind(py), &self.lanes[stream]);
        let mut packet_context = py.None();
        if let Some((trace, index)) = self.opened.ctf_stream(stream)
            && let Some(fields) = trace.packet_fields(index).filter(|fields| !fields.is_empty())
        {
            let class = trace.identity(index).class.and_then(|it| it.packet_context.as_ref());
            let form = match &mut self.packet_forms[stream] {
                Some(form) => form,
                new => new.insert(dress::scope(host, fields, class)?),
            };
            packet_context = form.read(py, &facts.context, trace)?.unbind();
        }
        let counters = PyDict::new(py);
        counters.set_item("Timestamp", facts.begin)?;
        counters.set_item("EndTimestamp", facts.end)?;
        for (role, value) in &facts.counters {
            counters.set_item(format!("{role:?}"), value)?;
        }
        let packet =
            host.call_method1("packet", (&lane.stream, &packet_context, counters))?.unbind();
        let [stream_object, clock_class] =
            [&lane.stream, &lane.clock_class].map(|it| it.clone_ref(py));
        self.lanes[stream] =
            Lane { stream: stream_object, clock_class, packet, packet_context }.into();
        Ok(())
    }

    /// Of a message that is not an event.
    fn rare<'py>(
        &mut self,
        py: Python<'py>,
        stream: usize,
        message: Message,
    ) -> PyResult<Bound<'py, PyAny>> {
        if let Message::PacketBeginning(_, facts) = &message {
            self.begin_packet(py, stream, facts)?;
        }
        let (host, lane) = (self.host.bind(py), &self.lanes[stream]);
        let (name, subject, at) = match message {
            Message::StreamBeginning(at) => ("stream_beginning", &lane.stream, at),
            Message::StreamEnd(at) => ("stream_end", &lane.stream, at),
            Message::PacketBeginning(at, _) => ("packet_beginning", &lane.packet, at),
            Message::PacketEnd(at) | Message::Event(at, _) => ("packet_end", &lane.packet, at),
            Message::Discarded(discarded) => {
                let Discarded { are_packets, count, times } = *discarded;
                let [begin, end] =
                    <[_; 2]>::from(times.unzip()).map(|at| self.snapshot(stream, at));
                return host
                    .call_method1("discarded", (&lane.stream, are_packets, count, begin, end));
            }
        };
        host.call_method1("message", (name, subject, self.snapshot(stream, at)))
    }
}

#[pymethods]
impl Messages {
    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Some((Entry { stream, message, comm }, payload)) =
            self.chunk.pop(py, &mut self.task)?
        else {
            return Ok(None);
        };
        let Message::Event(at, stub) = message else {
            return self.rare(py, stream, message).map(Some);
        };
        let (host, timeline) = (self.host.bind(py), self.opened.timeline());
        let id = TypeId(self.first_types[timeline.source_index(stream)] + stub.type_id.0);
        let class = match &mut self.classes[id.index()] {
            Some(class) => class,
            new => new.insert(EventClass::new(host, &self.opened, id)?.into()),
        };
        let event = Event::new(class.clone(), self.lanes[stream].clone(), payload);
        if let Opened::Other(..) = self.opened {
            let cpu = timeline.event_type(id).context.cpu(payload, timeline.stream(stream).cpu);
            let tid = Some(stub.tid).filter(|tid| *tid != Stub::NO_TID);
            let task = (cpu, tid, comm.get().map(|name| text(py, name)));
            event.set_common_context(host.call_method1("task", task)?.unbind());
        }
        EventMessage { event: Py::new(py, event)?, at }.into_bound_py_any(py).map(Some)
    }
}

/// Every gap becomes a message of discarded events.
fn read_other(
    timeline: &Timeline,
    chosen: &Chosen,
    outlet: &Outlet<Chunk<Entry>>,
) -> PyResult<Ending> {
    let selector = chosen.selector(timeline)?;
    outlet.send(Chunk::default());
    let (mut sieve, mut chunk, nameless) =
        (Sieve::new(&selector), Chunk::default(), TaskName::default());
    let mut give = |stream, message, comm, payload: &[u8]| {
        chunk.push(Entry { stream, message, comm }, payload, outlet)
    };
    let at = |stream, cycles: u64| {
        let tells_time = timeline.stream(stream).clock.unit == TimeUnit::Nanoseconds;
        Some(Snapshot { cycles, nanoseconds: cycles.try_into().ok().filter(|_| tells_time)? })
    };
    let streams = 0..timeline.streams().len();
    streams
        .clone()
        .for_each(|stream| _ = give(stream, Message::StreamBeginning(None), nameless, &[]));
    let faults = visit(timeline, &selector.scope(None), |item| match item {
        Item::Event(mut event) => sieve.admit(&mut event).is_none_or(|&comm| {
            let type_id = timeline.origin(event.type_id).1;
            let stub = Stub { time: event.time, offset: 0, len: 0, type_id, tid: event.tid };
            give(
                event.stream,
                Message::Event(at(event.stream, event.time), stub),
                comm,
                event.payload,
            )
        }),
        Item::Gap { stream, gap } if sieve.admit_gap(stream, gap) => {
            // A message has both times or none, so an open end is put at the other.
            let [begin, end] =
                [gap.begin.or(gap.end), gap.end.or(gap.begin)].map(|it| at(stream, it?));
            let discarded =
                Discarded { are_packets: false, count: gap.count, times: begin.zip(end) };
            give(stream, Message::Discarded(discarded.into()), nameless, &[])
        }
        Item::Gap { .. } => true,
    });
    streams.for_each(|stream| _ = give(stream, Message::StreamEnd(None), nameless, &[]));
    outlet.send(chunk);
    Ok(Ending::new(&selector, 0, faults))
}
