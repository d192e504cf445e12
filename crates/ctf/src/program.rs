//! What a field class is compiled to.
//!
//! A record is a *frame*, with each field at a fixed offset, and then a heap with what varies in
//! size. For such a field the frame holds an [`Extent::Spanned`](tracemill_model::Extent). Each
//! element of a list is a frame of its own.

use std::ops::RangeInclusive;

use tracemill_ctf_metadata::{Encoding, Role, Slot};

/// The most that an event or a packet's header may take, in its file and as a record.
pub(crate) const LARGEST_RECORD: usize = 64 << 20;
/// A record starts with the clock's value.
pub(crate) const CYCLES_SIZE: usize = 8;

/// The clock's value at an event, in cycles.
#[inline(always)]
pub fn cycles(payload: &[u8]) -> u64 {
    payload.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

#[derive(Debug, Default)]
pub(crate) struct Program {
    pub ops: Vec<Op>,
    pub frame_size: usize,
    /// Where in the frame the extents of the heap's parts are.
    pub descriptors: Vec<usize>,
    pub registers: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Register(pub usize);

impl Register {
    /// Takes what nothing reads.
    pub const WASTE: Self = Self(0);
    pub const EVENT_CLASS_ID: Self = Self(1);
    pub const FIXED: usize = 2;
}

impl From<Slot> for Register {
    fn from(slot: Slot) -> Self {
        match slot {
            Slot::Shared(number) => Self(Self::FIXED + 2 * number as usize),
            Slot::Own(number) => Self(Self::FIXED + 2 * number as usize + 1),
        }
    }
}

/// Each `to` is an offset in the frame.
#[derive(Debug)]
#[repr(u8)]
pub(crate) enum Op {
    /// The alignment in bits, less one.
    Align(u64),
    /// Fields that the model can read as they are stored.
    Copy {
        len: usize,
        to: usize,
    },
    Integer(BitField, Target),
    Leb128 {
        is_signed: bool,
        target: Target,
    },
    /// Keeps the last integer in one more register.
    Save(Register),
    /// The same, but as 1 if it is not 0.
    SaveTruth(Register),
    /// Keeps the last integer as a fact about the packet.
    Note(Role),
    Uuid,
    /// Stores the bytes of any number of bits, the highest first.
    Wide {
        field: BitField,
        to: usize,
    },
    /// Stores the nearest `f64`.
    Float {
        field: BitField,
        exponent_bits: usize,
        to: usize,
    },
    /// UTF-8 up to a zero byte.
    Terminated {
        to: usize,
    },
    /// Text to convert. With no `size`, it ends with a zero code unit.
    Recode {
        size: Option<Count>,
        encoding: Encoding,
        to: usize,
    },
    /// Elements that the model can read as they are stored.
    Bytes {
        count: Count,
        unit: usize,
        to: usize,
    },
    Repeat(Box<Repeat>),
    Choose(Box<Choose>),
    Jump(usize),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct BitField {
    pub bits: usize,
    pub is_big_endian: bool,
    pub is_reversed: bool,
    pub is_signed: bool,
}

/// What becomes of an integer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub to: usize,
    /// How many of its bytes are stored, the lowest first: 0, 1, 2, 4 or 8.
    pub size: u8,
    pub moves_clock: bool,
    pub registers: [Register; 2],
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Count {
    Constant(u64),
    In(Register),
}

#[derive(Debug)]
pub(crate) struct Repeat {
    pub count: Count,
    pub element: Vec<Op>,
    /// The element's alignment, less one.
    pub mask: u64,
    /// What an element takes in the file at least.
    pub least_bits: u64,
    pub stride: usize,
    pub to: usize,
}

/// Stores the index of the branch that is taken, in four bytes, and jumps to it.
#[derive(Debug)]
pub(crate) struct Choose {
    pub selector: Register,
    /// Is added to the selector, so that signed values keep their order.
    pub bias: u64,
    pub branches: Vec<Branch>,
    /// What only some branches set, and must not keep its value from an earlier event.
    pub unsets: Vec<Register>,
    pub to: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct Branch {
    pub values: RangeInclusive<u64>,
    pub index: u32,
    pub start: usize,
}
