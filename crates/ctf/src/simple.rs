//! A short way through the events that large traces are made of.
//!
//! Such an event is small and starts on a byte. Its header has a few little-endian numbers, and its
//! fields can be copied as they are stored. All offsets then fit in a `u8`, so that one check of the
//! length covers them, and every copy has a fixed size. Any other event is left to the machine.

use std::ops::RangeInclusive;

use tracemill_model::TypeId;

use crate::catalog::{Catalog, EventKind, StreamKind};
use crate::program::{BitField, Op, Program, Register};

/// The size of a copy.
const STRIDE: usize = 32;
/// So many bytes must follow the start of an event, and of its record.
pub(crate) const REACH: usize = 256 + STRIDE;

pub(crate) type Near = [u8; REACH];
/// What a record starts with: room for the clock, and its packet's context.
pub(crate) type Prefix = [u8; STRIDE];

/// A number of a header. The default is always 0.
#[derive(Clone, Copy, Default)]
struct Number {
    byte: u8,
    shift: u8,
    mask: u64,
}

impl Number {
    fn new(field: &BitField, at: usize) -> Option<Self> {
        let is_plain = !(field.is_big_endian || field.is_reversed || field.is_signed);
        (is_plain && at % 8 + field.bits <= 64).then_some(())?;
        let (byte, shift) = (u8::try_from(at / 8).ok()?, u8::try_from(at % 8).ok()?);
        Some(Self { byte, shift, mask: u64::MAX >> (64 - field.bits) })
    }

    #[inline(always)]
    fn read(self, event: &Near) -> u64 {
        let word = event[self.byte.into()..].first_chunk().map_or(0, |it| u64::from_le_bytes(*it));
        word >> self.shift & self.mask
    }
}

/// One of the layouts that a header can have, such as LTTng's compact one.
#[derive(Clone, Default)]
struct Form {
    /// The header has this form if this number has one of these values.
    selector: Option<(Number, RangeInclusive<u64>)>,
    id: Option<Number>,
    stamp: Option<Number>,
    bits: usize,
    saved: Vec<(Register, Number)>,
}

impl Form {
    /// Adds each form that follows from this one by the ops from `next` on.
    fn complete(mut self, ops: &[Op], mut next: usize, forms: &mut Vec<Self>) -> Option<()> {
        while let Some(op) = ops.get(next) {
            next += 1;
            match op {
                Op::Align(mask @ ..8) => {
                    self.bits = self.bits.next_multiple_of(usize::try_from(mask + 1).ok()?);
                }
                Op::Copy { len, .. } => self.bits = self.bits.checked_add(len.checked_mul(8)?)?,
                Op::Integer(field, target) => {
                    let number = Number::new(field, self.bits)?;
                    self.bits += field.bits;
                    self.saved.extend(target.registers.map(|register| (register, number)));
                    if target.registers.contains(&Register::EVENT_CLASS_ID) {
                        self.id = Some(number);
                    }
                    if target.moves_clock && self.stamp.replace(number).is_some() {
                        return None;
                    }
                }
                Op::Jump(target) => next = *target,
                Op::Choose(choose) if self.selector.is_none() && choose.bias == 0 => {
                    let (_, number) = *self.saved.iter().rfind(|it| it.0 == choose.selector)?;
                    return choose.branches.iter().try_for_each(|branch| {
                        let selector = Some((number, branch.values.clone()));
                        Self { selector, ..self.clone() }.complete(ops, branch.start, forms)
                    });
                }
                _ => return None,
            }
        }
        forms.push(self);
        Some(())
    }
}

struct HeaderForm {
    selector: Number,
    values: RangeInclusive<u64>,
    id: Number,
    /// For a form with no id.
    default_id: u64,
    stamp: Number,
    size: u8,
}

pub(crate) struct SimpleHeader {
    forms: Vec<HeaderForm>,
}

impl SimpleHeader {
    pub fn new(header: &Program, packet_context: &Program, default_id: u64) -> Option<Self> {
        let mut forms = Vec::new();
        Form::default().complete(&header.ops, 0, &mut forms)?;
        let forms = forms.into_iter().map(|form| {
            let (selector, values) = form.selector.unwrap_or((Number::default(), 0..=0));
            Some(HeaderForm {
                selector,
                values,
                id: form.id.unwrap_or_default(),
                default_id: if form.id.is_some() { 0 } else { default_id },
                stamp: form.stamp?,
                size: u8::try_from(form.bits / 8).ok().filter(|_| form.bits.is_multiple_of(8))?,
            })
        });
        let fits = packet_context.descriptors.is_empty() && packet_context.frame_size <= STRIDE;
        Some(Self { forms: forms.collect::<Option<_>>().filter(|_| fits)? })
    }
}

/// Fields that are stored next to each other.
#[derive(Clone, Copy, Default)]
struct Run {
    len: u8,
    to: u8,
}

pub(crate) struct SimpleFields {
    first: Run,
    /// Where each string's extent goes, and the fields after it.
    strings: Vec<(u8, Run)>,
    frame_size: u8,
}

impl SimpleFields {
    pub fn new(program: &Program) -> Option<Self> {
        let frame_size = u8::try_from(program.frame_size).ok()?;
        let first = Run { len: 0, to: frame_size };
        let mut fields = Self { first, strings: Vec::new(), frame_size };
        for op in &program.ops {
            let last = fields.strings.last_mut().map_or(&mut fields.first, |(_, run)| run);
            match *op {
                Op::Align(..8) => {}
                Op::Copy { len, to } if last.len == 0 => {
                    *last = Run { len: len.try_into().ok()?, to: to.try_into().ok()? };
                }
                Op::Terminated { to } => fields.strings.push((to.try_into().ok()?, Run::default())),
                _ => return None,
            }
        }
        Some(fields)
    }

    /// Returns where the event ends, and where its record does.
    #[inline(always)]
    fn copy(&self, event: &Near, start: u8, record: &mut Near) -> Option<(u8, u8)> {
        let mut at = copy_beyond(event, start, self.first, record)?;
        let mut end = self.frame_size;
        for &(extent, after) in &self.strings {
            let text = Run { len: string_len(event, at)?, to: end };
            at = copy_beyond(event, at, text, record)?.checked_add(1)?;
            end = end.checked_add(text.len)?;
            let span = u64::from(text.to) | u64::from(text.len) << 32;
            record[extent.into()..][..8].copy_from_slice(&span.to_le_bytes());
            // The strings lie right after these, so no more than they may be written.
            let (from, to) = (usize::from(at), usize::from(after.to));
            at = at.checked_add(after.len)?;
            match usize::from(after.len) {
                0 => {}
                8 => record[to..][..8].copy_from_slice(&event[from..][..8]),
                len => record[to..][..len].copy_from_slice(&event[from..][..len]),
            }
        }
        Some((at, end))
    }
}

/// Copies whole strides, and so more than the run. Returns where that ends in the event.
#[inline(always)]
fn copy_beyond(event: &Near, from: u8, run: Run, record: &mut Near) -> Option<u8> {
    let end = from.checked_add(run.len)?;
    let mut done = 0u8;
    loop {
        let (from, to) = (usize::from(from.wrapping_add(done)), run.to.checked_add(done)?);
        record[to.into()..][..STRIDE].copy_from_slice(&event[from..][..STRIDE]);
        done = done.checked_add(STRIDE.try_into().ok()?)?;
        if done >= run.len {
            return Some(end);
        }
    }
}

#[inline(always)]
fn string_len(event: &Near, start: u8) -> Option<u8> {
    const ONES: u128 = u128::MAX / 255;
    let rest = &event[start.into()..];
    let first = u128::from_le_bytes(*rest.first_chunk()?);
    match first.wrapping_sub(ONES) & !first & ONES << 7 {
        0 => memchr::memchr(0, rest)?.try_into().ok(),
        zeros => (zeros.trailing_zeros() / 8).try_into().ok(),
    }
}

pub(crate) struct SimpleEvent<'a> {
    pub type_id: TypeId,
    pub kind: &'a EventKind,
    pub clock: u64,
    /// In bytes, as it is stored and as a record.
    pub size: usize,
    pub record_size: u32,
}

impl SimpleHeader {
    /// `None` for an event that is not simple, may not be sound, or has a timestamp of zero.
    #[inline(always)]
    pub fn decode<'a>(
        &self,
        (catalog, stream): (&'a Catalog, &StreamKind),
        event: &Near,
        clock: u64,
        prefix: &Prefix,
        record: &mut Near,
    ) -> Option<SimpleEvent<'a>> {
        let form = self.forms.iter().find(|form| {
            (*form.values.start()..=*form.values.end()).contains(&form.selector.read(event))
        })?;
        let stamp = Some(form.stamp.read(event)).filter(|stamp| *stamp != 0)?;
        let clock = clock.wrapping_add(stamp.wrapping_sub(clock) & form.stamp.mask);
        let type_id = stream.type_of(form.id.read(event) | form.default_id)?;
        let kind = catalog.event(type_id);
        record[..STRIDE].copy_from_slice(prefix);
        record[..8].copy_from_slice(&clock.to_le_bytes());
        let (size, end) = kind.simple.as_ref()?.copy(event, form.size, record)?;
        // The model reads eight bytes at a time, also from the last field.
        Some(SimpleEvent {
            type_id,
            kind,
            clock,
            size: size.into(),
            record_size: u32::from(end) + 8,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::cursor::decode_event;
    use crate::machine::{Bits, Machine, Records, State};

    const HEADERS: [&str; 3] = [
        "enum : u5 { a = 0 ... 30, b = 31 } id; variant <id> { struct { t27 timestamp; } a; struct { u8 id; t64 timestamp; } b; } v;",
        "u8 unused; t64 timestamp; u8 id;",
        "t64 timestamp;",
    ];
    const FIELDS: [&str; 5] = ["u8 #;", "u8 #[8];", "u8 #[45];", "string #;", "u5 #;"];

    fn catalog(header: &str, fields: &[&str]) -> Catalog {
        let fields: String =
            fields.iter().enumerate().map(|(at, it)| it.replace('#', &format!("f{at}"))).collect();
        let metadata = format!(
            "/* CTF 1.8 */ trace {{ major = 1; minor = 8; byte_order = le; }}; clock {{ name = c; }};
            typealias integer {{ size = 5; align = 1; }} := u5;
            typealias integer {{ size = 8; align = 8; }} := u8;
            typealias integer {{ size = 27; align = 1; map = clock.c.value; }} := t27;
            typealias integer {{ size = 64; align = 8; map = clock.c.value; }} := t64;
            stream {{ packet.context := struct {{ u8 cpu_id; }}; event.header := struct {{ {header} }} align(8); }};
            event {{ name = e; id = 1; fields := struct {{ {fields} }}; }};"
        );
        Catalog::new(
            tracemill_ctf_metadata::parse(metadata.as_bytes()).class.unwrap().into(),
            false,
        )
    }

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(1000))]

        #[test]
        fn the_short_way_reads_what_the_machine_does(
            header in prop::sample::select(&HEADERS[..]),
            fields in prop::collection::vec(prop::sample::select(&FIELDS[..]), 0..7),
            stored in prop::collection::vec(prop_oneof![1 => Just(0), 8 => Just(1), 3 => Just(31), 4 => any::<u8>()], REACH),
            clock in any::<u64>(),
        ) {
            let (catalog, prefix, mut record) = (catalog(header, &fields), [7; STRIDE], [0; REACH]);
            let stream = &catalog.streams[0];
            let short = stream.simple.as_ref().unwrap().decode((&catalog, stream), stored[..].try_into().unwrap(), clock, &prefix, &mut record);

            let (mut bytes, mut state) = (Vec::new(), State { clock, ..State::default() });
            let input = Bits { data: &stored, before: 0, at: 0, end: 8 * REACH };
            let mut machine = Machine::new(input, Records { bytes: &mut bytes, len: 0, start: 0 }, &mut state);
            let long = decode_event(&mut machine, &catalog, stream, &prefix[..9], 0).ok();
            let (bits, stamp) = (machine.input.at, machine.state.stamp.value);
            if let Some(short) = short {
                let (long, len) = (long.unwrap(), short.record_size as usize - 8);
                prop_assert_eq!((short.type_id, short.record_size, 8 * short.size), (long.type_id, long.len, bits));
                prop_assert_eq!((short.clock, &record[..len]), (state.clock, &bytes[..len]));
            } else {
                let is_small = |len| len < 200 && bits < 8 * 200;
                prop_assert!(fields.contains(&FIELDS[4]) || stamp == 0 || !long.is_some_and(|long| is_small(long.len)));
            }
        }
    }
}
