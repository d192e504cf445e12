//! Fills packets with records, as LTTng's ring buffer does.

use std::ops::Range;

use super::events::{put_name, put_tid};
use super::{Header, Record, Recording, Shape};

#[derive(Clone, Debug)]
pub struct Packet {
    pub bytes: Vec<u8>,
    pub begin: u64,
    pub end: u64,
    pub sequence: u64,
    /// In the whole stream, up to this packet's end.
    pub discarded: u64,
    /// Where each event lies in `bytes`.
    pub events: Vec<Range<usize>>,
}

impl Packet {
    /// Where the numbers of its context lie. Each has eight bytes, and sizes count bits.
    pub const BEGIN_AT: usize = 32;
    pub const END_AT: usize = 40;
    pub const CONTENT_SIZE_AT: usize = 48;
    pub const PACKET_SIZE_AT: usize = 56;
    pub const HEADER_SIZE: usize = 84;

    /// In bytes.
    pub fn content_size(&self) -> usize {
        self.events.last().map_or(Self::HEADER_SIZE, |event| event.end)
    }
}

impl Recording {
    /// A packet begins with its first event, and ends with its last, or when it stops discarding.
    pub fn packets(&self, channel: usize, cpu: usize) -> impl Iterator<Item = Packet> {
        let mut records = self.channels[channel].cpus[cpu]().peekable();
        let (mut sequence, mut discarded) = (0, 0);
        std::iter::from_fn(move || {
            let (mut bytes, mut events) = (vec![0; Packet::HEADER_SIZE], Vec::new());
            let (mut times, mut missing) = (None::<(u64, u64)>, 0);
            while let Some(record) = records.peek() {
                let start = bytes.len();
                if let Record::Event { time, .. } = *record {
                    let (begin, last) = times.unwrap_or((time, time));
                    put_event(record, last, self.shape, &mut bytes);
                    if bytes.len() > self.shape.packet_size {
                        assert!(!events.is_empty(), "an event is larger than a packet");
                        bytes.truncate(start);
                        break;
                    }
                    events.push(start..bytes.len());
                    times = Some((begin, time));
                }
                match (records.next()?, &mut times) {
                    (Record::Event { .. }, _) => continue,
                    (Record::Discarded(count), times) => {
                        discarded += count;
                        if let (Some((_, end)), Some(Record::Event { time, .. })) =
                            (times, records.peek())
                        {
                            *end = *time;
                        }
                    }
                    (Record::Missing(count), None) => sequence += count,
                    (Record::Missing(count), _) => missing = count,
                    (Record::Flush, _) => {}
                }
                if times.is_some() {
                    break;
                }
            }
            let (begin, end) = times?;
            bytes.resize(self.shape.packet_size, 0);
            let mut packet = Packet { bytes, begin, end, sequence, discarded, events };
            self.fill_header(&mut packet, channel as u64, cpu as u64);
            sequence += 1 + missing;
            Some(packet)
        })
    }

    fn fill_header(&self, packet: &mut Packet, channel: u64, cpu: u64) {
        let mut header = Vec::new();
        self.shape.put(0xc1fc_1fc1, 4, &mut header);
        header.extend([self.uuid; 16]);
        self.shape.put(channel, 4, &mut header);
        let [content, total] =
            [packet.content_size(), packet.bytes.len()].map(|len| 8 * len as u64);
        let Packet { begin, end, sequence, discarded, .. } = *packet;
        for number in [cpu, begin, end, content, total, sequence, discarded] {
            self.shape.put(number, 8, &mut header);
        }
        self.shape.put(cpu, 4, &mut header);
        packet.bytes[..Packet::HEADER_SIZE].copy_from_slice(&header);
    }
}

/// `last` is the time that a reader knows before it.
fn put_event(record: &Record, last: u64, shape: Shape, out: &mut Vec<u8>) {
    let Record::Event { time, tid, ref event } = *record else { return };
    let (id, step) = (event.id(), time.wrapping_sub(last));
    match shape.header {
        Header::Compact if id < 31 && step < 1 << 27 => {
            let low = time % (1 << 27);
            shape.put(if shape.is_big_endian { id << 27 | low } else { low << 5 | id }, 4, out);
        }
        Header::Large if step < 1 << 32 => {
            shape.put(id, 2, out);
            shape.put(time, 4, out);
        }
        header => {
            match header {
                Header::Compact => out.push(if shape.is_big_endian { 31 << 3 } else { 31 }),
                Header::Large => out.extend([0xff; 2]),
            }
            shape.put(id, 4, out);
            shape.put(time, 8, out);
        }
    }
    if shape.has_contexts {
        put_tid(tid, shape, out);
        put_name(tid, out);
    }
    event.put_fields(shape, out);
}
