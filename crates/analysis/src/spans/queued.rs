//! Spans on their way through the pipeline, to be written on any thread.

use tracemill_engine::{Batch, Event, Item, Queue, Sequencer};
use tracemill_model::TypeId;

use super::{Found, Pairing, Span};

/// A span's two payloads travel as those of one event.
pub struct Queued {
    span: Span,
    begin_len: usize,
}

impl Queued {
    #[inline(always)]
    pub fn spans(batch: &Batch<Self>) -> impl Iterator<Item = Found<'_>> {
        batch.items().filter_map(|(item, Self { span, begin_len })| match item {
            Item::Event(event) => {
                Some(Found::new(span, event.payload.split_at_checked(*begin_len)?.into()))
            }
            Item::Gap { .. } => None,
        })
    }
}

/// What is open when the run ends is left for [`Pairing::finish`].
pub struct Queueing<'a> {
    pub pairing: Pairing<'a>,
    pub has_spans: bool,
    payloads: Vec<u8>,
}

impl<'a> Queueing<'a> {
    pub fn new(pairing: Pairing<'a>) -> Self {
        Self { pairing, has_spans: false, payloads: Vec::new() }
    }
}

impl Sequencer for Queueing<'_> {
    type Note = Queued;

    #[inline(always)]
    fn take(&mut self, item: Item<'_>, queue: &mut Queue<Queued>) {
        self.pairing.take(item, &mut |Found { span, payloads: [begin, end], .. }| {
            self.has_spans = true;
            self.payloads.clear();
            self.payloads.extend_from_slice(begin);
            self.payloads.extend_from_slice(end);
            let payload = &self.payloads;
            let event = Event { time: 0, stream: 0, type_id: TypeId(0), tid: span.tid, payload };
            queue.push(event, Queued { span: span.clone(), begin_len: begin.len() });
        });
    }
}
