//! One ring's records as packets.
//!
//! Each packet begins when the one before it ends, unless packets are missing between them. Dropped
//! events are counted by an empty packet, so that readers give their gap just its own time.

use super::{Metadata, Summary};
use crate::reader::LATEST;
use crate::{Buffer, Event, Identity, Item, Kind, Part, State, Strays, Value};

const MAGIC: u32 = 0xc1fc_1fc1;
/// Where a packet has its end, which its two sizes follow.
const END_OFFSET: usize = 40;

#[derive(Default)]
pub struct Stream {
    /// `None` for the events that reached no ring.
    ring: Option<usize>,
    next_packet: u64,
    thread: Identity,
    discarded: u64,
    /// Up to which the packets tell. `None` at the start, and after missing packets.
    time: Option<u64>,
    has_missing_packets: bool,
    /// Where the open packet starts in the output.
    packet: Option<usize>,
}

impl Stream {
    pub fn new(ring: usize) -> Self {
        Self { ring: Some(ring), ..Self::default() }
    }

    pub(super) fn of_strays(
        buffer: &Buffer,
        strays: &Strays,
        now: Option<u64>,
        metadata: &Metadata,
        out: &mut Vec<u8>,
    ) -> Self {
        let last = strays.last_time.min(LATEST);
        let first = strays.first_time.min(last);
        let mut stream = Self { time: Some(buffer.origin().created.min(first)), ..Self::default() };
        stream.empty_packet(first, metadata, out);
        stream.discarded = strays.count();
        stream.empty_packet(last, metadata, out);
        stream.end(now, strays.count(), metadata, out);
        stream
    }

    pub(super) fn file_name(&self) -> String {
        self.ring.map_or("no_ring".to_owned(), |ring| format!("ring_{ring}"))
    }

    pub(super) fn thread(&self) -> &Identity {
        &self.thread
    }

    #[inline]
    pub(super) fn push(
        &mut self,
        item: Item<'_>,
        metadata: &mut Metadata,
        out: &mut Vec<u8>,
        summary: &mut Summary,
    ) {
        match item {
            Item::Event(event) => {
                summary.events += 1;
                summary.cut += u64::from(event.part == Part::Cut);
                self.event(&event, metadata, out);
            }
            Item::State(state) => {
                summary.threads += u64::from(state.thread.tid != self.thread.tid);
                self.state(&state, metadata, out);
            }
            Item::Skipped(packets) => {
                self.close_packet(out);
                self.next_packet += packets;
                self.has_missing_packets = true;
            }
        }
    }

    fn state(&mut self, state: &State<'_>, metadata: &mut Metadata, out: &mut Vec<u8>) {
        let follows_on = self.time.is_some() && !std::mem::take(&mut self.has_missing_packets);
        let follows_drops = state.dropped > self.discarded;
        if !follows_on || !follows_drops {
            self.time = Some(state.time);
        }
        self.close_packet(out);
        self.discarded = self.discarded.max(state.dropped);
        if follows_on && follows_drops {
            self.empty_packet(state.time, metadata, out);
        }
        (self.thread, self.has_missing_packets) = (state.thread, false);
        self.open_packet(metadata, out);
        self.time = Some(state.time);
        if !follows_on || follows_drops {
            state.scopes.iter().for_each(|scope| self.event(scope, metadata, out));
        }
    }

    #[inline]
    fn event(&mut self, event: &Event<'_>, metadata: &mut Metadata, out: &mut Vec<u8>) {
        if self.packet.is_none() {
            self.open_packet(metadata, out);
        }
        self.time = Some(event.time);
        out.extend_from_slice(&metadata.class_of(event).to_ne_bytes());
        out.extend_from_slice(&event.time.to_ne_bytes());
        out.extend_from_slice(&event.cpu.to_ne_bytes());
        if event.event_type.is_scope {
            out.extend_from_slice(&event.depth.to_ne_bytes());
        }
        if event.part != Part::Whole {
            out.extend_from_slice(&event.amount.to_ne_bytes());
        }
        event.values().for_each(|(kind, value)| push_value(kind, value, out));
    }

    /// `dropped` is the ring's count at `end`.
    pub(super) fn end(
        &mut self,
        end: Option<u64>,
        dropped: u64,
        metadata: &Metadata,
        out: &mut Vec<u8>,
    ) {
        let Some(time) = self.time.or(end).filter(|_| self.next_packet > 0) else { return };
        let end = end.unwrap_or(time).max(time);
        if self.has_missing_packets {
            self.time = Some(end);
        }
        self.discarded = self.discarded.max(dropped);
        self.empty_packet(end, metadata, out);
    }

    fn empty_packet(&mut self, end: u64, metadata: &Metadata, out: &mut Vec<u8>) {
        self.open_packet(metadata, out);
        self.time = Some(end);
        self.close_packet(out);
    }

    fn open_packet(&mut self, metadata: &Metadata, out: &mut Vec<u8>) {
        self.packet = Some(out.len());
        out.extend(MAGIC.to_ne_bytes());
        out.extend(metadata.uuid);
        out.extend(0_u32.to_ne_bytes());
        let id = self.ring.map_or(u32::MAX.into(), |ring| ring as u64);
        let words = [id, self.time.unwrap_or(0), 0, 0, 0, self.next_packet, self.discarded];
        out.extend(words.into_iter().flat_map(u64::to_ne_bytes));
        out.extend([self.thread.pid, self.thread.tid].into_iter().flat_map(u32::to_ne_bytes));
        out.extend(self.thread.name);
        self.next_packet += 1;
    }

    pub(super) fn close_packet(&mut self, out: &mut [u8]) {
        let Some(start) = self.packet.take() else { return };
        let bits = 8 * (out.len() - start) as u64;
        let words = [self.time.unwrap_or(0), bits, bits].map(u64::to_ne_bytes);
        out[start + END_OFFSET..][..24].copy_from_slice(words.as_flattened());
    }
}

#[inline]
fn push_value(kind: Kind, value: Value<'_>, out: &mut Vec<u8>) {
    match value {
        Value::Word(word) => {
            let unused = 8 - kind.width();
            let word = if cfg!(target_endian = "big") { word << (8 * unused) } else { word };
            out.extend_from_slice(&word.to_ne_bytes());
            out.truncate(out.len() - unused);
        }
        Value::Bytes(text) if kind == Kind::STRING => {
            // A NUL would end the string, and hide the rest.
            for (index, piece) in text.split(|byte| *byte == 0).enumerate() {
                if index > 0 {
                    out.extend_from_slice("\u{fffd}".as_bytes());
                }
                out.extend_from_slice(piece);
            }
            out.push(0);
        }
        Value::Bytes(bytes) => {
            let count = u32::try_from(bytes.len() / kind.width()).unwrap_or(u32::MAX);
            out.extend_from_slice(&count.to_ne_bytes());
            out.extend_from_slice(bytes);
        }
    }
}
