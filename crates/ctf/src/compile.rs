//! Compiles field classes to a [`Program`], and to the fields of the record that it fills.

use std::sync::Arc;

use tracemill_ctf_metadata::{
    Encoding, FieldClass, Fixed, Integer, Length, Mapping, Meaning, Ranges, Role, Selector, Slot,
    Structure,
};
use tracemill_input::as_index;
use tracemill_model::{
    ByteOrder, Choice, Extent, Field, FieldKind, IntField, IntStyle, IntType, Label, List,
};

use crate::program::{BitField, Branch, Choose, Count, Op, Program, Register, Repeat, Target};

/// Longer arrays go to the heap, so that an option which is not taken costs little.
const LONGEST_INLINE: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    PacketHeader,
    PacketContext,
    EventHeader,
    /// An event's contexts and payload.
    Event,
}

/// What is known of the position in the packet: its remainder by a power of two, in bits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    modulus: u64,
    remainder: u64,
}

impl Position {
    pub const UNKNOWN: Self = Self::aligned(1);

    pub const fn aligned(modulus: u64) -> Self {
        Self { modulus, remainder: 0 }
    }

    fn is_aligned(self, alignment: u64) -> bool {
        alignment <= self.modulus && self.remainder.is_multiple_of(alignment)
    }

    /// What holds on either of two ways.
    fn or(self, other: Self) -> Self {
        Self::aligned(if self.is_aligned(8) && other.is_aligned(8) { 8 } else { 1 })
    }
}

pub(crate) struct Compiler {
    pub program: Program,
    pub position: Position,
    pub moves_clock: bool,
    scope: Scope,
    least_bits: u64,
    saved: Vec<Register>,
}

impl Compiler {
    /// The first `frame_size` bytes of the frame are taken.
    pub fn new(scope: Scope, position: Position, frame_size: usize) -> Self {
        let program = Program { frame_size, registers: Register::FIXED, ..Program::default() };
        Self { program, position, moves_clock: false, scope, least_bits: 0, saved: Vec::new() }
    }

    /// Members that only serve the decoder get no field.
    pub fn structure(&mut self, structure: &Structure) -> Vec<Field> {
        self.align(structure.alignment);
        let fields = structure.members.iter().filter_map(|member| {
            Some(Field { kind: self.field(&member.class)?, name: member.name.clone() })
        });
        fields.collect()
    }

    fn field(&mut self, class: &FieldClass) -> Option<FieldKind> {
        self.align(class.alignment());
        Some(match class {
            FieldClass::Fixed(fixed) => self.fixed(fixed)?,
            FieldClass::VariableInteger(integer) => {
                let is_signed = integer.is_signed;
                self.pass_bytes(1);
                let field = self.integer(integer, 64, |target| Op::Leb128 { is_signed, target })?;
                styled(field, 64, integer.base, &integer.mappings, false)
            }
            FieldClass::String { length, encoding, .. } => {
                FieldKind::Text(self.text(*length, *encoding))
            }
            FieldClass::Blob { length: Length::Static(16), is_metadata_uuid: true, .. } => {
                self.emit(Op::Uuid);
                self.pass(128);
                return None;
            }
            FieldClass::Blob { length, .. } => FieldKind::Bytes(self.bytes(*length, 1)),
            FieldClass::Structure(structure) => FieldKind::Record(self.structure(structure)),
            FieldClass::Array { length, element, .. } => self.array(*length, element)?,
            FieldClass::Optional { selector, ranges, content } => {
                self.choice(*selector, [("", ranges, &**content)].into_iter(), true)
            }
            FieldClass::Variant { selector, options } => {
                let options = options.iter().map(|option| {
                    (option.name.as_deref().unwrap_or_default(), &option.ranges, &option.class)
                });
                self.choice(*selector, options, false)
            }
        })
    }

    fn fixed(&mut self, fixed: &Fixed) -> Option<FieldKind> {
        let Fixed { bits, is_big_endian, is_reversed, .. } = *fixed;
        let is_signed = matches!(&fixed.meaning, Meaning::Integer(integer) if integer.is_signed);
        let field = BitField { bits: as_index(bits), is_big_endian, is_reversed, is_signed };
        let plain = Integer {
            is_signed: false,
            base: 16,
            mappings: Arc::new([]),
            roles: Vec::new(),
            saves: Vec::new(),
        };
        let kind = match &fixed.meaning {
            Meaning::Float { exponent_bits }
                if matches!((bits, exponent_bits), (32, 8) | (64, 11)) =>
            {
                self.fixed_integer(field, &plain).map(FieldKind::Float)
            }
            Meaning::Float { exponent_bits } => {
                let to = self.room(8);
                self.emit(Op::Float { field, exponent_bits: as_index(*exponent_bits), to });
                Some(FieldKind::Float(stored(to, IntType::U64)))
            }
            _ if bits > 64 => {
                let len = field.bits.div_ceil(8);
                let to = self.room(len);
                self.emit(Op::Wide { field, to });
                Some(FieldKind::Wide(Extent::Fixed { offset: offset(to), len: offset(len) }))
            }
            Meaning::Boolean { saves } => {
                let int = self.integer(&plain, field.bits, |target| Op::Integer(field, target));
                for slot in saves {
                    let register = self.save(*slot);
                    self.emit(Op::SaveTruth(register));
                }
                int.map(FieldKind::Bool)
            }
            Meaning::BitMap { flags } => {
                self.fixed_integer(field, &plain).map(|int| styled(int, bits, 16, flags, true))
            }
            Meaning::Integer(integer) => (self.fixed_integer(field, integer))
                .map(|int| styled(int, bits, integer.base, &integer.mappings, false)),
        };
        self.pass(bits);
        kind
    }

    fn fixed_integer(&mut self, field: BitField, integer: &Integer) -> Option<IntField> {
        let is_plain = integer.roles.is_empty() && integer.saves.is_empty() && !field.is_reversed;
        let is_whole = self.position.is_aligned(8) && field.bits.is_multiple_of(8);
        match IntType::new(field.bits as u64 / 8, field.is_signed) {
            Some(int) if is_plain && is_whole => {
                let order = if field.is_big_endian { ByteOrder::Big } else { ByteOrder::Little };
                Some(IntField::new(offset(self.copy(int.size().into())), int, order))
            }
            _ => self.integer(integer, field.bits, |target| Op::Integer(field, target)),
        }
    }

    fn integer(
        &mut self,
        integer: &Integer,
        bits: usize,
        op: impl Fn(Target) -> Op,
    ) -> Option<IntField> {
        let has = |role| integer.roles.contains(&role);
        let is_shown = integer.roles.is_empty() && self.scope != Scope::EventHeader;
        let int = IntType::new(bits.div_ceil(8).next_power_of_two() as u64, integer.is_signed);
        let int = int.filter(|_| is_shown);
        let size = int.map_or(0, IntType::size);
        let mut saves: Vec<_> = integer.saves.iter().map(|slot| self.save(*slot)).collect();
        saves.extend(has(Role::EventClassId).then_some(Register::EVENT_CLASS_ID));
        let registers = [(); 2].map(|()| saves.pop().unwrap_or(Register::WASTE));
        let to = self.room(size.into());
        self.moves_clock |= has(Role::Timestamp);
        self.emit(op(Target { to, size, moves_clock: has(Role::Timestamp), registers }));
        saves.into_iter().for_each(|register| self.emit(Op::Save(register)));
        if self.scope != Scope::EventHeader {
            integer.roles.iter().for_each(|role| self.emit(Op::Note(*role)));
        }
        int.map(|int| stored(to, int))
    }

    fn text(&mut self, length: Option<Length>, encoding: Encoding) -> Extent {
        let size = match (length, encoding) {
            (Some(length), Encoding::Utf8) => return self.bytes(length, 1),
            (length, _) => length.map(|length| self.count(length)),
        };
        self.pass_bytes(size.is_none().into());
        self.on_heap(|to| match encoding {
            Encoding::Utf8 => Op::Terminated { to },
            _ => Op::Recode { size, encoding, to },
        })
    }

    fn bytes(&mut self, length: Length, unit: usize) -> Extent {
        match length {
            Length::Static(count) if count.saturating_mul(unit as u64) <= LONGEST_INLINE => {
                let len = as_index(count) * unit;
                self.pass(8 * len as u64);
                Extent::Fixed { offset: offset(self.copy(len)), len: offset(len) }
            }
            _ => {
                let count = self.count(length);
                self.pass_bytes(0);
                self.on_heap(|to| Op::Bytes { count, unit, to })
            }
        }
    }

    fn array(&mut self, length: Length, class: &FieldClass) -> Option<FieldKind> {
        let alignment = class.alignment();
        // Bytes are often declared with no alignment, and are then as aligned as the first.
        let is_bytes = matches!(class, FieldClass::Fixed(fixed) if fixed.bits.is_multiple_of(8));
        let stays_whole = is_bytes && self.position.is_aligned(8);
        let position = Position::aligned(if stays_whole { alignment.max(8) } else { alignment });
        let mut inner = Self::new(self.scope, position, 0);
        let element = inner.field(class);
        let Program { ops, frame_size, registers, .. } = inner.program;
        let stride = frame_size.max(1);
        self.moves_clock |= inner.moves_clock;
        self.program.registers = self.program.registers.max(registers);
        let extent = match ops[..] {
            [Op::Copy { len, .. }]
                if len == stride && (8 * len as u64).is_multiple_of(alignment) =>
            {
                self.bytes(length, stride)
            }
            _ => {
                let (count, least_bits) = (self.count(length), inner.least_bits);
                if let Count::Constant(count) = count {
                    self.least_bits =
                        self.least_bits.saturating_add(count.saturating_mul(least_bits));
                }
                self.position = self.position.or(inner.position);
                let mask = alignment - 1;
                self.on_heap(|to| {
                    Op::Repeat(Box::new(Repeat {
                        count,
                        element: ops,
                        mask,
                        least_bits,
                        stride,
                        to,
                    }))
                })
            }
        };
        Some(FieldKind::List(Box::new(List { extent, stride: offset(stride), element: element? })))
    }

    fn choice<'c>(
        &mut self,
        selector: Selector,
        options: impl Iterator<Item = (&'c str, &'c Ranges, &'c FieldClass)>,
        is_optional: bool,
    ) -> FieldKind {
        let is_shown = self.scope != Scope::EventHeader;
        let (to, head) = (self.room(if is_shown { 4 } else { 0 }), self.program.ops.len());
        self.emit(Op::Jump(0));
        let saved_before = self.saved.len();
        let bias = u64::from(selector.is_signed) << 63;
        let (position, least_bits, frame_start) =
            (self.position, self.least_bits, self.program.frame_size);
        let (mut branches, mut fields, mut exits) = (Vec::new(), Vec::new(), Vec::new());
        let (mut after, mut frame_end) = (is_optional.then_some(position), frame_start);
        for (index, (name, ranges, class)) in (0..).zip(options) {
            let start = self.program.ops.len();
            branches.extend(ranges.iter().filter_map(|range| {
                let [low, high] =
                    [range.start(), range.end()].map(|end| end.saturating_add(bias.into()));
                let values = u64::try_from(low.max(0)).ok()?
                    ..=u64::try_from(high.min(u64::MAX.into())).ok()?;
                Some(Branch { values, index, start })
            }));
            self.position = position;
            // A packet's extents are moved for each event, so nothing else may lie in their place.
            self.program.frame_size =
                if self.scope == Scope::PacketContext { frame_end } else { frame_start };
            let kind = self.field(class).unwrap_or(FieldKind::Record(Vec::new()));
            fields.push(Field { name: name.to_owned(), kind });
            after = Some(after.map_or(self.position, |after| after.or(self.position)));
            frame_end = frame_end.max(self.program.frame_size);
            exits.push(self.program.ops.len());
            self.emit(Op::Jump(0));
        }
        let end = self.program.ops.len();
        exits.into_iter().for_each(|exit| self.program.ops[exit] = Op::Jump(end));
        branches.extend(is_optional.then_some(Branch {
            values: 0..=u64::MAX,
            index: 1,
            start: end,
        }));
        let selector = self.register(selector.slot);
        self.program.ops[head] = Op::Choose(Box::new(Choose {
            selector,
            bias,
            branches,
            unsets: self.saved[saved_before..].to_vec(),
            to: is_shown.then_some(to),
        }));
        (self.position, self.least_bits) = (after.unwrap_or(position), least_bits);
        self.program.frame_size = frame_end;
        FieldKind::Choice(Box::new(Choice {
            index: stored(to, IntType::U32),
            options: fields,
            is_optional,
        }))
    }

    fn emit(&mut self, op: Op) {
        self.program.ops.push(op);
    }

    fn align(&mut self, alignment: u64) {
        if !self.position.is_aligned(alignment) {
            self.emit(Op::Align(alignment - 1));
            let Position { modulus, remainder } = self.position;
            self.position = match alignment <= modulus {
                true => {
                    Position { modulus, remainder: remainder.next_multiple_of(alignment) % modulus }
                }
                false => Position::aligned(alignment),
            };
        }
    }

    fn pass(&mut self, bits: u64) {
        self.position.remainder = (self.position.remainder + bits) % self.position.modulus;
        self.least_bits = self.least_bits.saturating_add(bits);
    }

    /// Passes `least` bytes or more.
    fn pass_bytes(&mut self, least: u64) {
        self.pass(8 * least);
        self.position = Position::aligned(8);
    }

    /// Takes the next bytes of the frame.
    fn room(&mut self, size: usize) -> usize {
        let to = self.program.frame_size;
        self.program.frame_size = to.saturating_add(size);
        to
    }

    /// Neighbours are copied in one step.
    fn copy(&mut self, size: usize) -> usize {
        let at = self.room(size);
        match self.program.ops.last_mut() {
            Some(Op::Copy { len, to }) if *to + *len == at => *len += size,
            _ => self.emit(Op::Copy { len: size, to: at }),
        }
        at
    }

    fn on_heap(&mut self, op: impl FnOnce(usize) -> Op) -> Extent {
        let to = self.room(8);
        self.program.descriptors.push(to);
        self.emit(op(to));
        Extent::Spanned(stored(to, IntType::U64))
    }

    fn register(&mut self, slot: Slot) -> Register {
        let register = Register::from(slot);
        self.program.registers = self.program.registers.max(register.0 + 1);
        register
    }

    fn save(&mut self, slot: Slot) -> Register {
        self.saved.push(slot.into());
        self.register(slot)
    }

    fn count(&mut self, length: Length) -> Count {
        match length {
            Length::Static(count) => Count::Constant(count),
            Length::Dynamic(slot) => Count::In(self.register(slot)),
        }
    }
}

/// A frame too large for this is over the limit of a record, and is never filled.
fn offset(offset: usize) -> u32 {
    u32::try_from(offset).unwrap_or(u32::MAX)
}

/// A number that the machine has worked out, as opposed to copied.
fn stored(to: usize, int: IntType) -> IntField {
    IntField::new(offset(to), int, ByteOrder::Little)
}

fn styled(
    field: IntField,
    bits: u64,
    base: u8,
    mappings: &Arc<[Mapping]>,
    is_bit_map: bool,
) -> FieldKind {
    if base == 10 && mappings.is_empty() {
        return FieldKind::Int(field);
    }
    let label =
        |mapping: &Mapping| Label { text: mapping.label.clone(), ranges: mapping.ranges.clone() };
    let (bits, labels) = (u8::try_from(bits).unwrap_or(64), mappings.iter().map(label).collect());
    FieldKind::Styled(field, Arc::new(IntStyle { base, bits, is_bit_map, labels }))
}
