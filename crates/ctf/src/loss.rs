//! What the packets of a stream say is missing between them.

use tracemill_ctf_metadata::Role;
use tracemill_model::{Gap, GapCause};

use crate::clock::Counter;
use crate::packet::Packet;

/// A packet's counters, and its times as stubs have them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub begin: Option<u64>,
    pub end: Option<u64>,
    sequence: Option<Counter>,
    discarded: Option<Counter>,
}

impl Tally {
    /// `clock` is the stream's clock at the packet's start.
    pub fn new(packet: &Packet, clock: u64, to_time: impl Fn(u64) -> u64) -> Self {
        let end = packet.end(clock);
        // A tracer fills in the count when it fills in the end.
        let is_open = end.is_none() && packet.note(Role::EndTimestamp).is_some();
        Self {
            begin: packet.note(Role::Timestamp).map(|_| to_time(clock)),
            end: end.map(to_time),
            sequence: packet.note(Role::SequenceNumber),
            discarded: packet.note(Role::DiscardedEvents).filter(|_| !is_open),
        }
    }

    /// The gaps of a stream's first packet. Its count of discarded events includes those of any
    /// packets before it.
    pub fn leading_gap(&self, counts_from_zero: bool) -> Option<Gap> {
        match (self.sequence.map(|number| number.value), self.discarded.map(|count| count.value)) {
            (packets @ Some(1..), _) if counts_from_zero => {
                Some(Gap { packets, ..Gap::new(GapCause::Overwritten, None, self.begin) })
            }
            (None | Some(0), count @ Some(1..)) => {
                Some(Gap { count, ..Gap::new(GapCause::Dropped, None, self.end) })
            }
            _ => None,
        }
    }

    /// A count is taken at its packet's end, so its events were discarded at any time since the
    /// end of the packet before.
    pub fn discarded_since(&self, before: &Self) -> Option<Gap> {
        let count = self.discarded?.since(before.discarded?).filter(|count| *count > 0)?;
        Some(Gap {
            count: Some(count),
            ..Gap::new(GapCause::Dropped, before.end.or(before.begin), self.end)
        })
    }

    pub fn missing_since(&self, before: &Self) -> Option<Gap> {
        let packets =
            self.sequence?.since(before.sequence?)?.checked_sub(1).filter(|count| *count > 0)?;
        Some(Gap {
            packets: Some(packets),
            ..Gap::new(GapCause::Overwritten, before.end.or(before.begin), self.begin)
        })
    }

    /// Keeps the count of `before` if this packet has none.
    pub fn following(self, before: Option<Self>) -> Self {
        Self { discarded: self.discarded.or(before.and_then(|before| before.discarded)), ..self }
    }
}
