//! Runs a [`Program`] on stored bits.

use std::ops::Range;

use tracemill_ctf_metadata::{Encoding, Role, Uuid};
use tracemill_model::ByteOrder;

use crate::bits::{code_unit_size, leb128, to_utf8};
use crate::clock::Counter;
use crate::program::{
    BitField, Choose, Count, LARGEST_RECORD, Op, Program, Register, Repeat, Target,
};

/// List elements that may take no bits are not bounded by the file's size, but by this for each event.
const MOST_EMPTY_ELEMENTS: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    /// A field reaches past the bits that were given.
    Short,
    NoOption,
    Unset,
    LongInteger,
    TooLarge,
    TooManyElements,
}

impl Stop {
    /// Completes a sentence that starts with what was being decoded.
    pub fn cause(self) -> String {
        match self {
            Self::Short => "reaches past the end of its packet's content".to_owned(),
            Self::NoOption => "has a variant with no option for its selector's value".to_owned(),
            Self::Unset => {
                "has a length or selector that lies in an option which was not taken".to_owned()
            }
            Self::LongInteger => {
                "has a variable-length integer over the limit of 64 bits".to_owned()
            }
            Self::TooLarge => format!("is larger than the limit of {} MiB", LARGEST_RECORD >> 20),
            Self::TooManyElements => {
                format!("has more empty array elements than the limit of {MOST_EMPTY_ELEMENTS}")
            }
        }
    }
}

/// What decoding remembers from one scope to the next.
#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    pub registers: Vec<Option<u64>>,
    pub clock: u64,
    /// The last timestamp as it was stored.
    pub stamp: Counter,
    pub notes: Vec<(Role, Counter)>,
    pub uuid: Option<Uuid>,
}

impl State {
    pub fn note(&self, role: Role) -> Option<Counter> {
        self.notes.iter().rfind(|(noted, _)| *noted == role).map(|(_, value)| *value)
    }

    #[inline(always)]
    pub fn get(&self, register: Register) -> Result<u64, Stop> {
        self.registers.get(register.0).copied().flatten().ok_or(Stop::Unset)
    }

    #[inline(always)]
    pub fn set(&mut self, register: Register, value: u64) {
        if let Some(register) = self.registers.get_mut(register.0) {
            *register = Some(value);
        }
    }
}

/// A part of a packet.
#[derive(Clone, Copy)]
pub(crate) struct Bits<'a> {
    pub data: &'a [u8],
    /// How many bits of the packet come before `data`.
    pub before: u64,
    /// In bits from the start of `data`, as is `end`.
    pub at: usize,
    pub end: usize,
}

impl<'a> Bits<'a> {
    /// Returns where the bits that it passes begin.
    #[inline(always)]
    fn pass(&mut self, bits: usize) -> Result<usize, Stop> {
        let at = self.at;
        self.at = at.checked_add(bits).filter(|after| *after <= self.end).ok_or(Stop::Short)?;
        Ok(at)
    }

    #[inline(always)]
    fn align(&mut self, mask: u64) -> Result<(), Stop> {
        let padding = self.position().wrapping_neg() & mask;
        self.pass(usize::try_from(padding).map_err(|_| Stop::Short)?).map(drop)
    }

    /// In bits from the start of the packet.
    #[inline(always)]
    pub fn position(&self) -> u64 {
        self.before + self.at as u64
    }

    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        self.data.get(self.at / 8..self.end / 8).unwrap_or_default()
    }

    #[inline(always)]
    fn bytes(&mut self, len: usize) -> Result<&'a [u8], Stop> {
        let bytes = self.rest().get(..len).ok_or(Stop::Short)?;
        self.at += 8 * len;
        Ok(bytes)
    }
}

/// Records, one after another. `bytes` keeps its length from one use to the next.
pub(crate) struct Records<'a> {
    pub bytes: &'a mut Vec<u8>,
    pub len: usize,
    /// Where the last record begins.
    pub start: usize,
}

impl Records<'_> {
    /// Adds `size` bytes of any value to the last record, and returns where they begin.
    #[inline(always)]
    pub fn add(&mut self, size: usize) -> Result<usize, Stop> {
        let at = self.len;
        if size > LARGEST_RECORD - (at - self.start) {
            return Err(Stop::TooLarge);
        }
        self.len += size;
        if self.len > self.bytes.len() {
            self.grow();
        }
        Ok(at)
    }

    #[cold]
    fn grow(&mut self) {
        self.bytes.resize(self.len + self.len / 8 + 1024, 0);
    }

    #[inline(always)]
    pub fn put(&mut self, at: usize, bytes: &[u8]) {
        self.bytes[at..at + bytes.len()].copy_from_slice(bytes);
    }

    /// Gives the record that was begun the fields that `program` has decoded into `shared`.
    #[inline(always)]
    pub fn share(&mut self, shared: &[u8], program: &Program) -> Result<(), Stop> {
        let (frame, heap) = shared.split_at(program.frame_size);
        self.put(self.start, frame);
        if !program.descriptors.is_empty() {
            let at = self.add(heap.len())?;
            self.put(at, heap);
            let distance = (at - self.start - frame.len()) as u64;
            for to in &program.descriptors {
                let descriptor = ByteOrder::Little.read(&frame[*to..][..8]);
                self.put(self.start + to, &descriptor.wrapping_add(distance).to_le_bytes());
            }
        }
        Ok(())
    }

    /// Adds room to the heap, and its extent to the frame.
    #[inline(always)]
    fn allot(&mut self, size: usize, frame: usize, to: usize) -> Result<usize, Stop> {
        let at = self.add(size)?;
        self.put(frame + to, &((at - frame) as u64 | (size as u64) << 32).to_le_bytes());
        Ok(at)
    }

    #[inline(always)]
    fn append(&mut self, bytes: &[u8], frame: usize, to: usize) -> Result<(), Stop> {
        self.allot(bytes.len(), frame, to).map(|at| self.put(at, bytes))
    }
}

/// Stored bits that a writer cannot treat as mere bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Part {
    /// With the alignment, less one.
    Padding(u64),
    Field(BitField),
    Leb128,
    Uuid,
    /// Takes no bits, and is that of the number before it.
    Role(Role),
}

/// Is told where in its packet each part lies.
pub(crate) trait Watcher {
    #[inline(always)]
    fn see(&mut self, _part: Part, _bits: Range<u64>) {}
}

impl Watcher for () {}

pub(crate) struct Machine<'a, W = ()> {
    pub input: Bits<'a>,
    pub out: Records<'a>,
    pub state: &'a mut State,
    watcher: W,
    empty_elements: u64,
}

impl<'a> Machine<'a> {
    #[inline(always)]
    pub fn new(input: Bits<'a>, out: Records<'a>, state: &'a mut State) -> Self {
        Self::watched(input, out, state, ())
    }
}

impl<'a, W: Watcher> Machine<'a, W> {
    #[inline(always)]
    pub fn watched(input: Bits<'a>, out: Records<'a>, state: &'a mut State, watcher: W) -> Self {
        Self { input, out, state, watcher, empty_elements: 0 }
    }

    /// The part ends at the position.
    #[inline(always)]
    fn show(&mut self, part: Part, start: usize) {
        self.watcher.see(part, self.input.before + start as u64..self.input.position());
    }

    #[inline(always)]
    fn align(&mut self, mask: u64) -> Result<(), Stop> {
        let start = self.input.at;
        self.input.align(mask).map(|()| self.show(Part::Padding(mask), start))
    }

    /// Returns where the field begins.
    #[inline(always)]
    fn pass(&mut self, field: &BitField) -> Result<usize, Stop> {
        self.input.pass(field.bits).inspect(|start| self.show(Part::Field(*field), *start))
    }

    /// Starts a record at `start`, in place of what is there, with room for the program's frame.
    #[inline(always)]
    pub fn begin(&mut self, program: &Program, start: usize) -> Result<(), Stop> {
        if self.state.registers.len() < program.registers {
            self.state.registers.resize(program.registers, None);
        }
        (self.out.start, self.out.len, self.empty_elements) = (start, start, 0);
        self.out.add(program.frame_size).map(drop)
    }

    /// Fills the record that was begun.
    #[inline(always)]
    pub fn fill(&mut self, program: &Program) -> Result<(), Stop> {
        self.run(&program.ops, self.out.start)
    }

    #[inline(always)]
    fn run(&mut self, ops: &[Op], frame: usize) -> Result<(), Stop> {
        let (mut next, mut last) = (0, Counter::default());
        while let Some(op) = ops.get(next) {
            next += 1;
            match op {
                Op::Align(mask) => self.align(*mask)?,
                Op::Copy { len, to } => self.out.put(frame + to, self.input.bytes(*len)?),
                Op::Integer(field, target) => {
                    let value = field.read(self.input.data, self.pass(field)?);
                    last = Counter { value, bits: field.bits };
                    self.deliver(last, target, frame);
                }
                Op::Terminated { to } => {
                    let len = memchr::memchr(0, self.input.rest()).ok_or(Stop::Short)?;
                    self.out.append(&self.input.bytes(len + 1)?[..len], frame, *to)?;
                }
                Op::Choose(choose) => next = self.choose(choose, frame)?,
                Op::Jump(target) => next = *target,
                _ => self.run_rare(op, frame, &mut last)?,
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn run_rare(&mut self, op: &Op, frame: usize, last: &mut Counter) -> Result<(), Stop> {
        let Bits { data, at: start, .. } = self.input;
        match op {
            Op::Leb128 { is_signed, target } => {
                let len =
                    self.input.rest().iter().position(|byte| *byte < 0x80).ok_or(Stop::Short)? + 1;
                let value = leb128(self.input.bytes(len)?, *is_signed).ok_or(Stop::LongInteger)?;
                self.show(Part::Leb128, start);
                *last = Counter { value, bits: (7 * len).min(64) };
                self.deliver(*last, target, frame);
            }
            Op::Save(register) => self.state.set(*register, last.value),
            Op::SaveTruth(register) => self.state.set(*register, last.value.min(1)),
            Op::Note(role) => {
                self.state.notes.retain(|(noted, _)| noted != role);
                self.state.notes.push((*role, *last));
                self.show(Part::Role(*role), start);
            }
            Op::Uuid => {
                self.state.uuid = self.input.bytes(16)?.try_into().ok();
                self.show(Part::Uuid, start);
            }
            Op::Wide { field, to } => {
                let at = self.pass(field)?;
                field.read_wide(
                    data,
                    at,
                    &mut self.out.bytes[frame + to..][..field.bits.div_ceil(8)],
                );
            }
            Op::Float { field, exponent_bits, to } => {
                let value = field.read_float(data, self.pass(field)?, *exponent_bits);
                self.out.put(frame + to, &value.to_le_bytes());
            }
            Op::Recode { size, encoding, to } => {
                let bytes = self.text(*size, *encoding)?;
                self.out.append(to_utf8(bytes, *encoding).as_bytes(), frame, *to)?;
            }
            Op::Bytes { count, unit, to } => {
                let bytes = self.input.bytes(self.size(*count, *unit)?)?;
                self.out.append(bytes, frame, *to)?;
            }
            Op::Repeat(repeat) => self.repeat(repeat, frame)?,
            Op::Align(_)
            | Op::Copy { .. }
            | Op::Integer(..)
            | Op::Terminated { .. }
            | Op::Choose(_)
            | Op::Jump(_) => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn deliver(&mut self, integer: Counter, target: &Target, frame: usize) {
        let bytes = integer.value.to_le_bytes();
        match target.size {
            0 => {}
            1 => self.out.put(frame + target.to, &bytes[..1]),
            2 => self.out.put(frame + target.to, &bytes[..2]),
            4 => self.out.put(frame + target.to, &bytes[..4]),
            _ => self.out.put(frame + target.to, &bytes),
        }
        for register in target.registers {
            self.state.set(register, integer.value);
        }
        if target.moves_clock {
            (self.state.clock, self.state.stamp) = (integer.after(self.state.clock), integer);
        }
    }

    #[inline(always)]
    fn choose(&mut self, choose: &Choose, frame: usize) -> Result<usize, Stop> {
        let value = self.state.get(choose.selector)?.wrapping_add(choose.bias);
        for register in &choose.unsets {
            self.state.registers[register.0] = None;
        }
        let branch = choose.branches.iter().find(|branch| branch.values.contains(&value));
        let branch = branch.ok_or(Stop::NoOption)?;
        if let Some(to) = choose.to {
            self.out.put(frame + to, &branch.index.to_le_bytes());
        }
        Ok(branch.start)
    }

    fn count(&self, count: Count) -> Result<u64, Stop> {
        match count {
            Count::Constant(count) => Ok(count),
            Count::In(register) => self.state.get(register),
        }
    }

    fn size(&self, count: Count, unit: usize) -> Result<usize, Stop> {
        let size =
            usize::try_from(self.count(count)?).ok().and_then(|count| count.checked_mul(unit));
        size.filter(|size| *size <= LARGEST_RECORD).ok_or(Stop::TooLarge)
    }

    fn text(&mut self, size: Option<Count>, encoding: Encoding) -> Result<&'a [u8], Stop> {
        let unit = code_unit_size(encoding);
        let is_zero = |unit: &[u8]| unit.iter().all(|byte| *byte == 0);
        let size = match size {
            Some(size) => self.size(size, 1)?,
            None => {
                unit * (self
                    .input
                    .rest()
                    .chunks_exact(unit)
                    .position(is_zero)
                    .ok_or(Stop::Short)?
                    + 1)
            }
        };
        self.input.bytes(size)
    }

    fn repeat(&mut self, repeat: &Repeat, frame: usize) -> Result<(), Stop> {
        let (count, size) = (self.count(repeat.count)?, self.size(repeat.count, repeat.stride)?);
        if count.saturating_mul(repeat.least_bits) > (self.input.end - self.input.at) as u64 {
            return Err(Stop::Short);
        }
        let start = self.out.allot(size, frame, repeat.to)?;
        for frame in (start..start + size).step_by(repeat.stride) {
            let at = self.input.at;
            self.align(repeat.mask)?;
            self.run(&repeat.element, frame)?;
            self.empty_elements += u64::from(self.input.at == at);
            if self.empty_elements > MOST_EMPTY_ELEMENTS {
                return Err(Stop::TooManyElements);
            }
        }
        Ok(())
    }
}
