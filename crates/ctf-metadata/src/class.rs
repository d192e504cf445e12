//! What metadata says, in the terms of CTF 2. Aliases are expanded and field locations are resolved,
//! so a decoder needs no names.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

pub type Uuid = [u8; 16];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TraceClass {
    /// 1 or 2.
    pub major_version: u8,
    /// What packet headers must have in the blob that `is_metadata_uuid`.
    pub uuid: Option<Uuid>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub uid: Option<String>,
    pub environment: BTreeMap<String, EnvironmentValue>,
    pub packet_header: Option<Structure>,
    pub streams: BTreeMap<u64, StreamClass>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EnvironmentValue {
    Integer(i128),
    Text(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClockClass {
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// In CTF 1, the UUID as text.
    pub uid: Option<String>,
    /// Cycles in a second; not zero.
    pub frequency: u64,
    /// From the origin to the clock's zero, with `offset_cycles`.
    pub offset_seconds: i64,
    /// Less than `frequency`.
    pub offset_cycles: u64,
    pub origin_is_unix_epoch: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StreamClass {
    pub id: u64,
    /// The clock that the timestamp roles refer to. If there are any, there is a clock.
    pub clock: Option<Arc<ClockClass>>,
    pub packet_context: Option<Structure>,
    pub event_header: Option<Structure>,
    pub common_context: Option<Structure>,
    pub events: BTreeMap<u64, EventClass>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EventClass {
    pub id: u64,
    pub name: Option<String>,
    /// LTTng's levels: from 0, an emergency, to 14, debugging.
    pub log_level: Option<u8>,
    pub emf_uri: Option<String>,
    pub specific_context: Option<Structure>,
    pub payload: Option<Structure>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FieldClass {
    Fixed(Fixed),
    /// LEB128, at a byte boundary.
    VariableInteger(Integer),
    /// With no `length`, it ends with a zero code unit. Otherwise that is its size in bytes, and
    /// the text ends at the first zero.
    String {
        length: Option<Length>,
        encoding: Encoding,
        alignment: u64,
    },
    Blob {
        length: Length,
        is_metadata_uuid: bool,
        alignment: u64,
    },
    Structure(Structure),
    Array {
        length: Length,
        element: Box<Self>,
        alignment: u64,
    },
    /// A boolean selector counts as 0 or 1.
    Optional {
        selector: Selector,
        ranges: Ranges,
        content: Box<Self>,
    },
    Variant {
        selector: Selector,
        options: Vec<VariantOption>,
    },
}

/// Alignments are in bits, are powers of two, and include what members and elements need. Those of
/// strings and blobs are at least 8.
#[derive(Clone, Debug, PartialEq)]
pub struct Structure {
    pub members: Vec<Member>,
    pub alignment: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// As it is shown, and unique in its structure.
    pub name: String,
    pub class: FieldClass,
}

#[derive(Clone, Debug, PartialEq)]
pub struct VariantOption {
    pub name: Option<String>,
    /// The first option that has the selector's value is taken.
    pub ranges: Ranges,
    pub class: FieldClass,
}

/// A fixed-length bit array, and what its bits stand for.
#[derive(Clone, Debug, PartialEq)]
pub struct Fixed {
    /// From 1 to [`crate::MOST_BITS`]; at most 64 if it is saved or has a role.
    pub bits: u64,
    pub alignment: u64,
    pub is_big_endian: bool,
    /// The bit order is not the one that goes with the byte order.
    pub is_reversed: bool,
    pub meaning: Meaning,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    Integer(Integer),
    Boolean {
        saves: Vec<Slot>,
    },
    /// Each flag has ranges of bit indexes; they are sorted by label. A plain bit array has none.
    BitMap {
        flags: Arc<[Mapping]>,
    },
    /// From the top: a sign, 2 to 32 bits of exponent, and at least one of fraction.
    Float {
        exponent_bits: u64,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Integer {
    pub is_signed: bool,
    /// 2, 8, 10 or 16.
    pub base: u8,
    /// An enumeration's labels, each once. Empty for a plain integer. They are as declared or, if
    /// ranges overlap, in the order in which babeltrace lists them.
    pub mappings: Arc<[Mapping]>,
    pub roles: Vec<Role>,
    /// Where the decoder keeps the value, for the later fields that depend on it.
    pub saves: Vec<Slot>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub label: String,
    pub ranges: Ranges,
}

pub type Ranges = Vec<RangeInclusive<i128>>;

/// A place for the last value of the fields that a location names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    /// Filled in a scope that event classes share. Numbered from 0, in the trace.
    Shared(u32),
    /// Filled in a specific context or a payload. Numbered from 0, in each event class.
    Own(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Static(u64),
    Dynamic(Slot),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Selector {
    pub slot: Slot,
    pub is_signed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16 { is_big_endian: bool },
    Utf32 { is_big_endian: bool },
}

/// What a field tells the decoder. Of several fields with one role, the last that is decoded counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    // In a packet header.
    Magic,
    StreamClassId,
    StreamId,
    /// In a packet context, where it is the packet's beginning, or in an event header.
    Timestamp,
    // In a packet context.
    EndTimestamp,
    TotalLength,
    ContentLength,
    DiscardedEvents,
    SequenceNumber,
    // In an event header.
    EventClassId,
}

impl FieldClass {
    /// In bits.
    pub fn alignment(&self) -> u64 {
        match self {
            Self::Fixed(Fixed { alignment, .. })
            | Self::String { alignment, .. }
            | Self::Blob { alignment, .. }
            | Self::Structure(Structure { alignment, .. })
            | Self::Array { alignment, .. } => *alignment,
            Self::VariableInteger(_) => 8,
            Self::Optional { .. } | Self::Variant { .. } => 1,
        }
    }
}
