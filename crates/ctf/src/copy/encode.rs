//! Puts a stored event in another place, and new numbers into a packet's header.
//!
//! Padding depends on the place, so an event that moves is decoded once more, to learn where it has any.

use std::io;
use std::ops::Range;

use tracemill_ctf_metadata::{FieldClass, Fixed, Meaning, Role, StreamClass, Uuid};
use tracemill_input::{Input, as_index};

use super::StoredEvent;
use super::output::Output;
use crate::catalog::Catalog;
use crate::machine::{Bits, Machine, Part, Records, State, Watcher};
use crate::packet::Packet;
use crate::program::{BitField, Program};
use crate::window::{Place, Window};

const READ_SIZE: usize = 32 << 10;

type Parts = Vec<(Part, Range<u64>)>;

impl Watcher for &mut Parts {
    fn see(&mut self, part: Part, bits: Range<u64>) {
        self.push((part, bits));
    }
}

#[derive(Default)]
pub(super) struct Encoder {
    window: Window,
    parts: Parts,
    records: Vec<u8>,
}

/// Where a packet's header and context have their numbers.
pub(super) struct Header(Parts);

impl Encoder {
    /// Starts a packet with the header and the context of `packet`.
    pub fn header(
        &mut self,
        catalog: &Catalog,
        input: &Input,
        packet: &Packet,
        out: &mut Output,
    ) -> io::Result<Header> {
        let bits = load(&mut self.window, input, packet, 0..packet.events.start)?;
        let (mut parts, state) = (Parts::new(), &mut State::default());
        let programs = [&catalog.packet_header, &catalog.streams[packet.class].packet_context];
        watch(bits, &programs, state, &mut self.records, &mut parts)
            .ok_or_else(|| changed(input))?;
        out.begin_packet();
        out.put_bytes(&bits.data[..bits.end.div_ceil(8)], packet.events.start);
        Ok(Header(parts))
    }

    /// With a `long_header`, that takes the place of the event's own.
    pub fn event(
        &mut self,
        catalog: &Catalog,
        (input, packet): (&Input, &mut Packet),
        event: &StoredEvent,
        long_header: Option<&LongHeader>,
        out: &mut Output,
    ) -> io::Result<()> {
        let Range { start, end } = event.bits;
        let mut bits = load(&mut self.window, input, packet, start..end)?;
        if long_header.is_none() && out.position == start && (start | end).is_multiple_of(8) {
            out.put_bytes(&bits.data[..bits.end / 8], end - start);
            return Ok(());
        }
        let Self { parts, records, .. } = self;
        let mut walk = |bits, program, parts: &mut Parts| {
            watch(bits, &[program], &mut packet.state, records, parts).ok_or_else(|| changed(input))
        };
        parts.clear();
        let body = walk(bits, &catalog.streams[packet.class].event_header, parts)?;
        if let Some(header) = long_header {
            header.put(catalog.event_class(event.type_id).1.id, event.clock, out);
            bits = body;
            parts.clear();
        }
        walk(body, &catalog.event(event.type_id).program, parts)?;
        // What lies between the parts is whole bytes, which the padding before them has aligned.
        let (index, mut done) = (|bit: u64| as_index(bit - bits.before), bits.position());
        for (part, range) in parts.iter().chain([&(Part::Padding(0), end..end)]) {
            if done < range.start {
                out.put_bytes(
                    &bits.data[index(done) / 8..index(range.start) / 8],
                    range.start - done,
                );
            }
            done = range.end;
            match part {
                Part::Padding(mask) => out.align(*mask),
                Part::Field(field) => out.copy(*field, bits.data, index(range.start)),
                Part::Leb128 | Part::Uuid | Part::Role(_) => done = range.start,
            }
        }
        Ok(())
    }
}

fn load<'w>(
    window: &'w mut Window,
    input: &Input,
    packet: &Packet,
    bits: Range<u64>,
) -> io::Result<Bits<'w>> {
    let place = Place { offset: packet.place.offset + bits.start / 8, ..packet.place };
    let size = as_index(bits.end.div_ceil(8) - bits.start / 8);
    if window.at(place).len() < size {
        let loaded = window.load(input, place, size.max(READ_SIZE));
        loaded.ok().filter(|_| window.at(place).len() >= size).ok_or_else(|| changed(input))?;
    }
    Ok(window.bits(packet.place, bits.start, bits.end))
}

/// Returns the bits that are left.
fn watch<'w>(
    bits: Bits<'w>,
    programs: &[&Program],
    state: &mut State,
    records: &mut Vec<u8>,
    parts: &mut Parts,
) -> Option<Bits<'w>> {
    let out = Records { bytes: records, len: 0, start: 0 };
    let mut machine = Machine::watched(bits, out, state, parts);
    for program in programs {
        machine.begin(program, 0).and_then(|()| machine.fill(program)).ok()?;
    }
    Some(Bits { at: machine.input.at, ..bits })
}

fn changed(input: &Input) -> io::Error {
    io::Error::other(format!("{} has changed while it was read", input.name()))
}

impl Header {
    /// A number keeps as many of its lowest bits as its field has.
    pub fn set(&self, role: Role, value: u64, bytes: &mut [u8]) {
        let mut number = None;
        for (part, bits) in &self.0 {
            match (part, number) {
                (Part::Role(own), _) if *own != role => {}
                (Part::Role(_), Some((Part::Field(field), start, _))) => {
                    field.write(bytes, start, value)
                }
                (Part::Role(_), Some((_, start, end))) => {
                    let mut rest = value;
                    for byte in &mut bytes[start / 8..end / 8] {
                        *byte = *byte & 0x80 | rest.to_le_bytes()[0] & 0x7f;
                        rest >>= 7;
                    }
                }
                _ => number = Some((*part, as_index(bits.start), as_index(bits.end))),
            }
        }
    }

    pub fn set_uuid(&self, uuid: Uuid, bytes: &mut [u8]) {
        for (_, bits) in self.0.iter().filter(|(part, _)| matches!(part, Part::Uuid)) {
            bytes[as_index(bits.start / 8)..][..uuid.len()].copy_from_slice(&uuid);
        }
    }
}

/// LTTng's event headers have a second form, with the whole time: a tag, and then an id and a time.
pub(super) struct LongHeader {
    tag: u64,
    /// Each with its alignment.
    fields: [(u64, BitField); 3],
}

impl LongHeader {
    pub fn of(class: &StreamClass) -> Option<Self> {
        let header = class.event_header.as_ref()?;
        let [tag, variant] = &header.members[..] else { return None };
        let FieldClass::Variant { options, .. } = &variant.class else { return None };
        let field = |class: &FieldClass, role, least_alignment: u64| {
            let FieldClass::Fixed(fixed) = class else { return None };
            let Fixed { bits, alignment, is_big_endian, is_reversed, .. } = *fixed;
            let field =
                BitField { bits: as_index(bits), is_big_endian, is_reversed, is_signed: false };
            matches!(&fixed.meaning, Meaning::Integer(integer) if integer.roles == [role])
                .then_some((alignment.max(least_alignment), field))
        };
        options.iter().find_map(|option| {
            let FieldClass::Structure(long) = &option.class else { return None };
            let [id, time] = &long.members[..] else { return None };
            let fields = [
                field(&tag.class, Role::EventClassId, header.alignment)?,
                field(&id.class, Role::EventClassId, long.alignment)?,
                field(&time.class, Role::Timestamp, 1).filter(|(_, time)| time.bits == 64)?,
            ];
            Some(Self { tag: (*option.ranges.first()?.start()).try_into().ok()?, fields })
        })
    }

    fn put(&self, id: u64, clock: u64, out: &mut Output) {
        for ((alignment, field), value) in self.fields.into_iter().zip([self.tag, id, clock]) {
            out.align(alignment - 1);
            out.put(field, value);
        }
    }
}
