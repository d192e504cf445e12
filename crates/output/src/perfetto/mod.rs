//! Perfetto's protobuf trace.
//!
//! The [`Router`] sees the items in order, and decides what each becomes and on which track. It
//! queues a [`Note`] for each packet, from which the [`Encoder`] makes it on any thread. Perfetto
//! sorts packets by time, and keeps the order of the file only among those of one time.

mod arguments;
mod counters;
mod encoder;
mod gaps;
mod proto;
mod router;
mod samples;
mod scheduling;
mod slices;
mod tracks;

use std::io::{self, Write};

use encoder::Encoder;
use router::Router;
use tracemill_analysis::spans::{Loss, Plan, Span};
use tracemill_engine::{Event, Faults, Renderer, Run, TaskName};
use tracemill_model::{Scratch, Stub, Text, TypeId};

/// A track's id.
type Uuid = u64;

/// With the event that it is queued beside.
enum Note {
    Track(Box<proto::TrackDescriptor>),
    Instant(Uuid),
    /// The event has both payloads, of which the begin's has this size.
    Span(Uuid, proto::Type, Span, usize),
    Gap(Uuid, Box<Loss>),
    End(Uuid),
    Count(Uuid, proto::CounterValue),
    Sample {
        pid: i32,
        cpu: Option<u32>,
    },
    Scheduling(u32, scheduling::Change),
}

type Out<'a> = dyn FnMut(Event<'_>, Note) + 'a;

/// For a note that needs only a time.
fn at(time: u64) -> Event<'static> {
    Event { time, stream: 0, type_id: TypeId(0), tid: Stub::NO_TID, payload: &[] }
}

/// Protobuf's strings are UTF-8.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn task_text(comm: &TaskName) -> String {
    text(comm.get().unwrap_or_default())
}

/// Writes the selected events, spans and gaps. Only writing can fail.
pub fn write<'a>(
    plan: &'a Plan<'a>,
    mut run: Run<'_>,
    out: &mut (dyn Write + Send),
) -> io::Result<Faults> {
    let (encoder, mut router) = (Encoder::new(plan), Router::new(plan));
    encoder.head().write_to(out)?;
    // What is not selected still pairs, and still shows where a CPU's switches are left out.
    run.scope.is_needed = None;
    let faults = run.write(&mut router, &encoder as &dyn Renderer<Note>, out)?;
    let (mut rest, scratch) = (Text::default(), &mut Scratch::default());
    router.finish(&mut |event, note| encoder.encode([(event, &note)], scratch, &mut rest));
    rest.write_to(out)?;
    Ok(faults)
}
