//! Where a field lies in a payload, and how to read it.

use std::sync::Arc;

use crate::{Choice, IntStyle, List};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// That of this machine.
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };

    /// Reads up to eight bytes as an unsigned number.
    #[inline]
    pub fn read(self, bytes: &[u8]) -> u64 {
        let append = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        match self {
            Self::Little => bytes.iter().rev().fold(0, append),
            Self::Big => bytes.iter().fold(0, append),
        }
    }

    #[inline(always)]
    pub fn u32(self, bytes: [u8; 4]) -> u32 {
        match self {
            Self::Little => u32::from_le_bytes(bytes),
            Self::Big => u32::from_be_bytes(bytes),
        }
    }
}

/// An integer type of one to eight bytes. Values travel as `u64`, sign-extended if `signed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntType {
    size: u8,
    pub signed: bool,
}

impl IntType {
    pub const U8: Self = Self { size: 1, signed: false };
    pub const U16: Self = Self { size: 2, signed: false };
    pub const U32: Self = Self { size: 4, signed: false };
    pub const U64: Self = Self { size: 8, signed: false };
    pub const I32: Self = Self { size: 4, signed: true };

    pub fn new(size: u64, signed: bool) -> Option<Self> {
        let size = u8::try_from(size).ok().filter(|size| matches!(size, 1 | 2 | 4 | 8))?;
        Some(Self { size, signed })
    }

    pub const fn with_sign(self, signed: bool) -> Self {
        Self { signed, ..self }
    }

    pub const fn size(self) -> u8 {
        self.size
    }

    pub const fn bits(self) -> u8 {
        self.size * 8
    }

    /// The number that a value of this type stands for.
    #[inline(always)]
    pub fn widen(self, value: u64) -> i128 {
        if self.signed { value.cast_signed().into() } else { value.into() }
    }

    /// Converts a value to this type, as a C cast does.
    #[inline(always)]
    pub fn wrap(self, value: u64) -> u64 {
        let spare = 64 - self.bits();
        let top = value << spare;
        if self.signed { (top.cast_signed() >> spare).cast_unsigned() } else { top >> spare }
    }
}

/// An integer at a fixed offset.
///
/// It is read as the eight bytes that end where it ends, and two shifts then drop its neighbours:
/// one load whatever its size, and never past the end of the payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntField {
    window: u32,
    /// Bits above the field in the window.
    above: u8,
    /// Bits below the field, once it is at the top.
    below: u8,
    /// Takes the sign off again, if the field has none.
    mask: u64,
    int: IntType,
    order: ByteOrder,
}

impl IntField {
    pub fn new(offset: u32, int: IntType, order: ByteOrder) -> Self {
        let window = offset.saturating_sub(u32::from(8 - int.size));
        let before = (offset - window).to_le_bytes()[0];
        let above = match order {
            ByteOrder::Little => 8 - before - int.size,
            ByteOrder::Big => before,
        };
        Self::in_window(window, above * 8, int, order)
    }

    fn in_window(window: u32, above: u8, int: IntType, order: ByteOrder) -> Self {
        Self { window, above, below: 64 - int.bits(), mask: int.wrap(u64::MAX), int, order }
    }

    pub fn int_type(self) -> IntType {
        self.int
    }

    /// The field that gives this one's value cast to `to`, if one load can do that.
    pub fn cast(self, to: IntType) -> Option<Self> {
        if to.size <= self.int.size {
            Some(Self::in_window(
                self.window,
                self.above + self.int.bits() - to.bits(),
                to,
                self.order,
            ))
        } else {
            (!self.int.signed || to.signed || to.size == 8).then_some(self)
        }
    }

    fn moved(self, by: u32) -> Self {
        let before = match self.order {
            ByteOrder::Little => 8 - self.int.size - self.above / 8,
            ByteOrder::Big => self.above / 8,
        };
        Self::new(
            self.window.saturating_add(before.into()).saturating_add(by),
            self.int,
            self.order,
        )
    }

    /// One bit of the field, counted from the lowest, as a field that is 0 or 1.
    pub fn bit(self, number: u8) -> Self {
        Self {
            above: self.above + (self.int.bits() - 1).saturating_sub(number),
            below: 63,
            mask: 1,
            ..self
        }
    }

    /// The same bytes, read without a sign.
    pub fn unsigned(self) -> Self {
        Self::in_window(self.window, self.above, self.int.with_sign(false), self.order)
    }

    /// `None` if the payload is too short, or shorter than eight bytes.
    #[inline(always)]
    pub fn read(self, payload: &[u8]) -> Option<u64> {
        let start = self.window as usize;
        let bytes = *payload.get(start..start + 8)?.first_chunk()?;
        let mut window = u64::from_le_bytes(bytes);
        if self.order == ByteOrder::Big {
            std::hint::cold_path();
            window = window.swap_bytes();
        }
        Some(((window << self.above).cast_signed() >> self.below).cast_unsigned() & self.mask)
    }
}

/// A run of bytes in a payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Fixed {
        offset: u32,
        len: u32,
    },
    /// Up to the end of the payload.
    Rest {
        offset: u32,
    },
    /// As many elements of `unit` bytes as another field says, and as the payload holds.
    Counted {
        offset: u32,
        count: IntField,
        unit: u8,
    },
    /// A descriptor has the offset from `base` in its low 16 bits, and the length in the next 16.
    Located {
        descriptor: IntField,
        base: u32,
    },
    /// A descriptor has the offset in its low 32 bits, and the length in the others.
    Spanned(IntField),
    /// Up to the offset that another field holds.
    Until {
        offset: u32,
        end: IntField,
    },
}

impl Extent {
    /// As [`FieldKind::moved`].
    fn moved(self, by: u32, end: IntField) -> Self {
        match self {
            Self::Fixed { offset, len } => Self::Fixed { offset: offset.saturating_add(by), len },
            Self::Rest { offset } => Self::Until { offset: offset.saturating_add(by), end },
            Self::Counted { offset, count, unit } => {
                Self::Counted { offset: offset.saturating_add(by), count: count.moved(by), unit }
            }
            Self::Located { descriptor, base } => {
                Self::Located { descriptor: descriptor.moved(by), base: base.saturating_add(by) }
            }
            Self::Spanned(_) | Self::Until { .. } => self,
        }
    }

    #[inline(always)]
    pub fn read(self, payload: &[u8]) -> Option<&[u8]> {
        match self {
            Self::Fixed { offset, len } => payload.get(offset as usize..)?.get(..len as usize),
            Self::Rest { offset } => payload.get(offset as usize..),
            Self::Counted { offset, count, unit } => {
                let rest = payload.get(offset as usize..)?;
                let len = usize::try_from(count.read(payload)?.saturating_mul(unit.into()));
                Some(len.ok().and_then(|len| rest.get(..len)).unwrap_or(rest))
            }
            Self::Located { descriptor, base } => {
                let descriptor = descriptor.read(payload)?;
                let (offset, len) = (descriptor & 0xffff, descriptor >> 16 & 0xffff);
                let start = base as usize + usize::try_from(offset).ok()?;
                payload.get(start..)?.get(..usize::try_from(len).ok()?)
            }
            Self::Until { offset, end } => {
                payload.get(offset as usize..usize::try_from(end.read(payload)?).ok()?)
            }
            Self::Spanned(descriptor) => {
                let descriptor = descriptor.read(payload)?;
                let [start, len] =
                    [descriptor & 0xffff_ffff, descriptor >> 32].map(usize::try_from);
                payload.get(start.ok()?..)?.get(..len.ok()?)
            }
        }
    }
}

/// The bytes before the first NUL.
#[inline(always)]
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    // Most strings in a trace are task names, for which a call to `memchr` costs more than it saves.
    let Some(name) = bytes.first_chunk::<16>() else {
        return &bytes[..bytes.iter().position(|byte| *byte == 0).unwrap_or(bytes.len())];
    };
    const ONES: u128 = u128::MAX / 0xff;
    let word = u128::from_le_bytes(*name);
    let zeros = word.wrapping_sub(ONES) & !word & ONES << 7;
    if zeros != 0 || bytes.len() == 16 {
        return &bytes[..zeros.trailing_zeros() as usize / 8];
    }
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub kind: FieldKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FieldKind {
    Int(IntField),
    Bool(IntField),
    /// The address of a string, which [`crate::Source::string_at`] may know.
    StringAddress(IntField),
    Text(Extent),
    Texts(Vec<Extent>),
    Ints(Extent, IntType, ByteOrder),
    /// A bit for each CPU, in words of the given type.
    Cpus(Extent, IntType, ByteOrder),
    Styled(IntField, Arc<IntStyle>),
    /// The bits of a number of 4 or 8 bytes.
    Float(IntField),
    Bytes(Extent),
    /// The bits of an integer that has more than 64, the highest first.
    Wide(Extent),
    Record(Vec<Field>),
    List(Box<List>),
    Choice(Box<Choice>),
}

/// A field's value, borrowed from its payload.
#[derive(Clone, Debug)]
pub enum Value<'a> {
    Signed(i64),
    Unsigned(u64),
    Bool(bool),
    Text(&'a [u8]),
    Texts(Vec<&'a [u8]>),
    Ints(IntList<'a>),
    Cpus(CpuSet<'a>),
    Single(f32),
    Double(f64),
    Bytes(&'a [u8]),
    Wide(&'a [u8]),
    /// A record, list or choice, whose parts are read one by one.
    Compound,
    /// The payload ends before the field does.
    Missing,
}

impl Value<'_> {
    #[inline(always)]
    fn int(bits: u64, int: IntType) -> Self {
        if int.signed { Self::Signed(bits.cast_signed()) } else { Self::Unsigned(bits) }
    }
}

impl FieldKind {
    #[inline(always)]
    pub fn read<'a>(&self, payload: &'a [u8]) -> Value<'a> {
        let text = |extent: &Extent| extent.read(payload).map(until_nul);
        let list = |extent: &Extent, int, order| {
            extent.read(payload).map(|bytes| IntList { bytes, int, order })
        };
        match self {
            Self::Int(field) | Self::StringAddress(field) | Self::Styled(field, _) => {
                field.read(payload).map(|bits| Value::int(bits, field.int))
            }
            Self::Bool(field) => field.read(payload).map(|bits| Value::Bool(bits != 0)),
            Self::Text(extent) => text(extent).map(Value::Text),
            Self::Texts(extents) => {
                extents.iter().map(text).collect::<Option<_>>().map(Value::Texts)
            }
            Self::Ints(extent, int, order) => list(extent, *int, *order).map(Value::Ints),
            Self::Cpus(extent, int, order) => {
                list(extent, *int, *order).map(|words| Value::Cpus(CpuSet(words)))
            }
            Self::Float(field) => field.read(payload).map(|bits| match u32::try_from(bits) {
                Ok(bits) if field.int.size == 4 => Value::Single(f32::from_bits(bits)),
                _ => Value::Double(f64::from_bits(bits)),
            }),
            Self::Bytes(extent) => extent.read(payload).map(Value::Bytes),
            Self::Wide(extent) => extent.read(payload).map(Value::Wide),
            Self::Record(_) | Self::List(_) | Self::Choice(_) => Some(Value::Compound),
        }
        .unwrap_or(Value::Missing)
    }

    /// A field of a kernel event, for a payload that has the event `by` bytes in, and up to `end`.
    pub fn moved(self, by: u32, end: IntField) -> Self {
        match self {
            Self::Int(field) => Self::Int(field.moved(by)),
            Self::Bool(field) => Self::Bool(field.moved(by)),
            Self::StringAddress(field) => Self::StringAddress(field.moved(by)),
            Self::Text(extent) => Self::Text(extent.moved(by, end)),
            Self::Texts(extents) => {
                Self::Texts(extents.into_iter().map(|extent| extent.moved(by, end)).collect())
            }
            Self::Ints(extent, int, order) => Self::Ints(extent.moved(by, end), int, order),
            Self::Cpus(extent, int, order) => Self::Cpus(extent.moved(by, end), int, order),
            other => other,
        }
    }

    pub fn as_int(&self) -> Option<IntField> {
        match self {
            Self::Int(field)
            | Self::Bool(field)
            | Self::StringAddress(field)
            | Self::Styled(field, _) => Some(*field),
            _ => None,
        }
    }

    pub fn extent(&self) -> Option<Extent> {
        match self {
            Self::Text(extent) | Self::Ints(extent, ..) | Self::Cpus(extent, ..) => Some(*extent),
            _ => None,
        }
    }
}

/// Integers of one type, side by side.
#[derive(Clone, Copy, Debug)]
pub struct IntList<'a> {
    pub bytes: &'a [u8],
    pub int: IntType,
    pub order: ByteOrder,
}

impl IntList<'_> {
    /// The elements, sign-extended if their type is signed.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = u64> {
        self.bytes.chunks_exact(self.int.size.into()).map(move |bytes| {
            match (bytes.first_chunk(), self.order) {
                (Some(word), ByteOrder::Little) => u64::from_le_bytes(*word),
                _ => self.int.wrap(self.order.read(bytes)),
            }
        })
    }
}

/// A bit map in machine words.
#[derive(Clone, Copy, Debug)]
pub struct CpuSet<'a>(pub IntList<'a>);

impl CpuSet<'_> {
    pub fn contains(self, bit: usize) -> bool {
        let within_word = match self.0.order {
            ByteOrder::Little => 0,
            ByteOrder::Big => usize::from(self.0.int.size) - 1,
        };
        self.0.bytes.get((bit / 8) ^ within_word).is_some_and(|byte| byte >> (bit % 8) & 1 == 1)
    }

    /// The numbers of the bits that are set, in rising order.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..self.0.bytes.len() * 8).filter(move |bit| self.contains(*bit))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn int_type() -> impl Strategy<Value = IntType> {
        (0..4u32, any::<bool>()).prop_map(|(log, signed)| IntType::new(1 << log, signed).unwrap())
    }

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(2000))]

        #[test]
        fn one_load_equals_reading_byte_by_byte(
            payload in prop::collection::vec(any::<u8>(), 8..24),
            offset in 0..24u32,
            int in int_type(),
            to in int_type(),
            order in prop_oneof![Just(ByteOrder::Little), Just(ByteOrder::Big)],
        ) {
            let bytes = payload.get(offset as usize..offset as usize + usize::from(int.size));
            let expected = bytes.map(|bytes| int.wrap(order.read(bytes)));
            let field = IntField::new(offset, int, order);
            prop_assert_eq!(field.read(&payload), expected);
            if let Some(cast) = field.cast(to) {
                prop_assert_eq!(cast.read(&payload), expected.map(|value| to.wrap(value)));
            }
        }

        #[test]
        fn a_string_ends_at_its_first_nul(
            bytes in prop::collection::vec(prop::sample::select(vec![0, 1, 1, 0x80, 0xff, 65]), 15..18),
        ) {
            prop_assert_eq!(Some(until_nul(&bytes)), bytes.split(|byte| *byte == 0).next());
        }
    }

    #[test]
    fn a_big_endian_bit_map_counts_from_the_low_end_of_each_word() {
        let bytes = &[0, 0, 1, 2, 0x80, 0, 0, 0];
        let set = CpuSet(IntList { bytes, int: IntType::U32, order: ByteOrder::Big });
        assert_eq!(set.iter().collect::<Vec<_>>(), [1, 8, 63]);
    }
}
