//! A stream as it is stored: packets, and the events in each.

use std::collections::VecDeque;

use tracemill_ctf_metadata::Role;
use tracemill_model::{Block, Cursor, Fault, Field, Gap, Stub};

use crate::copy::Step;
use crate::cursor::EventCursor;
use crate::{CtfTrace, packet};

const BLOCK_SIZE: usize = 16 << 10;

pub enum Part {
    Packet(Box<PacketFacts>),
    /// Its payload is [`Parts::payload`].
    Event(Stub),
}

#[derive(Clone, Debug, Default)]
pub struct PacketFacts {
    /// In cycles.
    pub begin: Option<u64>,
    pub end: Option<u64>,
    /// The payload of [`CtfTrace::packet_fields`].
    pub context: Vec<u8>,
    /// The values of the context's other fields.
    pub counters: Vec<(Role, u64)>,
    /// The events that were discarded since the packet before, and the packets that are missing.
    pub gaps: [Option<Gap>; 2],
}

pub struct Parts<'a> {
    cursor: EventCursor<'a>,
    block: Block,
    next_stub: usize,
    has_more: bool,
    /// Those met so far, for the caller to take.
    pub faults: Vec<Fault>,
}

impl CtfTrace {
    pub fn parts(&self, stream: usize) -> Parts<'_> {
        let mut cursor = self.event_cursor(stream, 0);
        cursor.steps = Some(VecDeque::new());
        Parts { cursor, block: Block::default(), next_stub: 0, has_more: true, faults: Vec::new() }
    }

    /// Those of a stream's packet contexts that have no role.
    pub fn packet_fields(&self, stream: usize) -> Option<&[Field]> {
        let first = self.files[stream][0].first.as_ref()?;
        self.catalog.streams[first.class].packet_fields.as_deref()
    }
}

impl Parts<'_> {
    /// Of the event that was given last.
    pub fn payload(&self, stub: &Stub) -> &[u8] {
        stub.payload(&self.block.bytes)
    }
}

impl Iterator for Parts<'_> {
    type Item = Part;

    fn next(&mut self) -> Option<Part> {
        loop {
            match self.cursor.steps.as_mut()?.pop_front() {
                Some(Step::Packet(packet)) => return Some(Part::Packet(facts(*packet).into())),
                Some(Step::Event(_)) => {
                    let left = &self.block.stubs[self.next_stub..];
                    let skipped = left.iter().position(|stub| !stub.is_gap())?;
                    self.next_stub += skipped + 1;
                    return Some(Part::Event(left[skipped]));
                }
                None if self.has_more => {
                    self.block.clear();
                    self.next_stub = 0;
                    self.has_more = self.cursor.read(&mut self.block, BLOCK_SIZE);
                    self.faults.append(&mut self.block.faults);
                }
                None => return None,
            }
        }
    }
}

fn facts((packet, gaps): (packet::Packet, [Option<Gap>; 2])) -> PacketFacts {
    let roles =
        [Role::ContentLength, Role::TotalLength, Role::SequenceNumber, Role::DiscardedEvents];
    let counters = roles.into_iter().filter_map(|role| Some((role, packet.value(role)?)));
    PacketFacts {
        begin: packet.note(Role::Timestamp).map(|_| packet.state.clock),
        end: packet.end(packet.state.clock),
        counters: counters.collect(),
        // The model reads eight bytes at a time.
        context: [&packet.context[..], &[0; 8]].concat(),
        gaps,
    }
}
