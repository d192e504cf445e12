//! Puts events in their streams and gives streams their clocks. A class that is wrong is left out.

use std::collections::{BTreeMap, btree_map::Entry};
use std::rc::Rc;
use std::sync::Arc;

use crate::declared::{Event, Scope, Stream, Trace, Type, too_many};
use crate::expand::Expander;
use crate::fault::{At, Fault, Faults, Result};
use crate::{ClockClass, EventClass, MOST_FIELD_CLASSES, StreamClass, TraceClass};

pub const DEFAULT_FREQUENCY: u64 = 1_000_000_000;

pub fn trace_class(trace: &Trace, faults: &mut Faults) -> Option<TraceClass> {
    let class = assemble(trace, faults).map_err(|fault| faults.push(fault)).ok()?;
    (faults.is_empty() || !class.streams.is_empty()).then_some(class)
}

fn assemble(trace: &Trace, faults: &mut Faults) -> Result<TraceClass> {
    let mut expander = Expander::new(trace, spare_weight(trace)?);
    let header = expander.open(Scope::PacketHeader, trace.packet_header.as_deref(), trace.at)?;
    let mut class = trace.class.clone();
    // Streams and events are sound once they have found their place.
    let places = trace.streams.iter().map(|it| it.at).chain(trace.events.iter().map(|it| it.at));
    faults.declarations.extend(places.map(|at| (at, false)));
    for (id, (stream, events)) in events_by_stream(trace, faults) {
        match stream_class(trace, stream, &events, &mut expander, faults) {
            Ok(stream) => drop(class.streams.insert(id, stream)),
            Err(fault) => faults.push(fault.within(&format!("stream class {id}"))),
        }
    }
    class.packet_header = expander.close(Scope::PacketHeader, header);
    Ok(class)
}

/// Applies the limit before any memory is spent.
fn spare_weight(trace: &Trace) -> Result<u64> {
    let weight = |scope: &Option<Rc<Type>>| scope.as_ref().map_or(0, |root| root.weight);
    let streams = trace.streams.iter().map(|stream| {
        let scopes = [&stream.packet_context, &stream.event_header, &stream.common_context];
        (stream.at, scopes.map(weight).iter().sum())
    });
    let events = (trace.events.iter())
        .map(|event| (event.at, weight(&event.specific_context) + weight(&event.payload)));
    let mut all =
        [(trace.at, weight(&trace.packet_header))].into_iter().chain(streams).chain(events);
    all.try_fold(MOST_FIELD_CLASSES, |spare, (at, weight)| {
        spare.checked_sub(weight).ok_or_else(too_many).at(at)
    })
}

fn events_by_stream<'a>(
    trace: &'a Trace,
    faults: &mut Faults,
) -> BTreeMap<u64, (&'a Stream, Vec<&'a Event>)> {
    let mut streams = BTreeMap::new();
    for stream in &trace.streams {
        match streams.entry(stream.id) {
            Entry::Vacant(entry) => drop(entry.insert((stream, Vec::new()))),
            Entry::Occupied(_) => faults.push(repeated("stream", stream.id, stream.at)),
        }
    }
    for event in &trace.events {
        let id = match (event.stream_id, &trace.streams[..], trace.lost_streams) {
            (Some(id), ..) | (None, &[Stream { id, .. }], 0) => Some(id),
            _ => None,
        };
        if let Some((_, events)) = id.and_then(|id| streams.get_mut(&id)) {
            events.push(event);
        } else if trace.lost_streams == 0 {
            let cause = match id {
                Some(id) => format!("its stream class, {id}, must be declared"),
                None => "it must have a `stream_id`, as there is more than one stream".into(),
            };
            faults.push(Fault::new(event.at, cause).within(&describe(event)));
        }
    }
    streams
}

fn stream_class<'a>(
    trace: &Trace,
    stream: &'a Stream,
    events: &[&'a Event],
    expander: &mut Expander<'a>,
    faults: &mut Faults,
) -> Result<StreamClass> {
    expander.stream_clock = stream.clock.as_deref();
    expander.has_timestamps = false;
    let packet_context =
        expander.open(Scope::PacketContext, stream.packet_context.as_deref(), stream.at)?;
    let event_header =
        expander.open(Scope::EventHeader, stream.event_header.as_deref(), stream.at)?;
    let common_context =
        expander.open(Scope::CommonContext, stream.common_context.as_deref(), stream.at)?;
    let clock = clock(trace, stream, expander.has_timestamps).at(stream.at)?;

    faults.declarations.insert(stream.at, true);
    let mut classes = BTreeMap::new();
    for event in events {
        let id = event.class.id;
        let added = match classes.entry(id) {
            Entry::Vacant(entry) => {
                event_class(event, expander).map(|class| _ = entry.insert(class))
            }
            Entry::Occupied(_) => Err(repeated("event", id, event.at)),
        };
        faults.declarations.insert(event.at, added.is_ok());
        if let Err(fault) = added {
            faults.push(fault.within(&describe(event)));
        }
    }
    Ok(StreamClass {
        id: stream.id,
        clock,
        packet_context: expander.close(Scope::PacketContext, packet_context),
        event_header: expander.close(Scope::EventHeader, event_header),
        common_context: expander.close(Scope::CommonContext, common_context),
        events: classes,
    })
}

fn clock(
    trace: &Trace,
    stream: &Stream,
    has_timestamps: bool,
) -> Result<Option<Arc<ClockClass>>, String> {
    if let Some(name) = &stream.clock {
        let clock = trace
            .clocks
            .get(&**name)
            .ok_or_else(|| format!("its clock, `{name}`, must be declared"))?;
        return Ok(Some(clock.clone()));
    }
    if !has_timestamps {
        return Ok(None);
    }
    if trace.class.major_version != 1 {
        return Err("it has timestamps, so it must have a `default-clock-class-id`".into());
    }
    let only = trace.clocks.values().next().filter(|_| trace.clocks.len() == 1);
    Ok(Some(only.cloned().unwrap_or_else(|| {
        let name = Some("default".into());
        Arc::new(ClockClass { name, frequency: DEFAULT_FREQUENCY, ..ClockClass::default() })
    })))
}

fn event_class<'a>(event: &'a Event, expander: &mut Expander<'a>) -> Result<EventClass> {
    let context =
        expander.open(Scope::SpecificContext, event.specific_context.as_deref(), event.at)?;
    let payload = expander.open(Scope::Payload, event.payload.as_deref(), event.at)?;
    Ok(EventClass {
        specific_context: expander.close(Scope::SpecificContext, context),
        payload: expander.close(Scope::Payload, payload),
        ..event.class.clone()
    })
}

fn repeated(kind: &str, id: u64, at: usize) -> Fault {
    Fault::new(at, format!("{kind} class ids must be unique, but {id} is repeated"))
}

fn describe(event: &Event) -> String {
    match &event.class.name {
        Some(name) => format!("event class `{name}`"),
        None => format!("event class {}", event.class.id),
    }
}
