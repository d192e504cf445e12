//! Metadata of either version as it is written: aliases are shared, and locations are names.

use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use crate::{
    ClockClass, Encoding, EventClass, Fixed, Integer, MOST_ALIGNMENT, MOST_BITS,
    MOST_FIELD_CLASSES, MOST_NESTING, Meaning, Ranges, TraceClass,
};

const NAME_BYTES_IN_A_WEIGHT: usize = 64;

#[derive(Default)]
pub struct Trace {
    /// With no header and no streams yet.
    pub class: TraceClass,
    pub at: usize,
    /// What TSDL calls native.
    pub is_big_endian: bool,
    pub packet_header: Option<Rc<Type>>,
    pub clocks: HashMap<String, Arc<ClockClass>>,
    pub streams: Vec<Stream>,
    /// Those that could not be read, and have been reported.
    pub lost_streams: usize,
    pub events: Vec<Event>,
}

#[derive(Default)]
pub struct Stream {
    pub at: usize,
    pub id: u64,
    /// A key of [`Trace::clocks`].
    pub clock: Option<Rc<str>>,
    pub packet_context: Option<Rc<Type>>,
    pub event_header: Option<Rc<Type>>,
    pub common_context: Option<Rc<Type>>,
}

pub struct Event {
    /// With no scopes yet.
    pub class: EventClass,
    pub at: usize,
    /// `None` stands for the only stream.
    pub stream_id: Option<u64>,
    pub specific_context: Option<Rc<Type>>,
    pub payload: Option<Rc<Type>>,
}

/// In the order of decoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    PacketHeader,
    PacketContext,
    EventHeader,
    CommonContext,
    SpecificContext,
    Payload,
}

pub struct Type {
    pub kind: Kind,
    /// What it counts towards [`MOST_FIELD_CLASSES`]. It is known before anything is expanded, and it
    /// numbers the fields of a scope: a field's descendants have the `weight - 1` numbers after its own.
    pub weight: u64,
    /// The first clock that TSDL maps a field in it to.
    pub first_clock: Option<Rc<str>>,
    depth: usize,
}

pub enum Kind {
    Fixed(Fixed, Hints),
    VariableInteger(Integer),
    String {
        length: Option<Extent>,
        encoding: Encoding,
    },
    Blob {
        length: Extent,
        is_metadata_uuid: bool,
    },
    Structure {
        members: Fields,
        alignment: u64,
    },
    Array {
        length: Extent,
        element: Rc<Type>,
        alignment: u64,
    },
    /// With no ranges, the selector is a boolean.
    Optional {
        selector: Location,
        ranges: Option<Ranges>,
        content: Rc<Type>,
    },
    /// TSDL can give the selector later, where the variant is used.
    Variant {
        selector: Option<Location>,
        options: Rc<Fields>,
    },
}

/// What only TSDL says of a fixed-length field.
#[derive(Clone, Default)]
pub struct Hints {
    pub has_native_order: bool,
    pub is_character: bool,
    pub clock: Option<Rc<str>>,
    /// Indexes of the mappings, sorted by label.
    pub by_label: Rc<[usize]>,
}

#[derive(Clone)]
pub enum Extent {
    Static(u64),
    Field(Location),
    Environment { name: String, at: usize },
}

#[derive(Clone)]
pub struct Location {
    pub at: usize,
    pub start: Start,
    pub path: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum Start {
    Root(Scope),
    /// The structure so many levels above the one that the field is in.
    Above(usize),
    /// The innermost structure in which the path leads to a suitable field.
    Nearest,
}

/// A member or an option.
pub struct Field {
    /// As it is written.
    pub name: Option<String>,
    /// Its first character is not shown.
    pub is_escaped: bool,
    /// Those of a CTF 2 option.
    pub ranges: Ranges,
    pub class: Rc<Type>,
    /// Its number, less its parent's.
    pub offset: u64,
}

pub struct Fields {
    pub list: Vec<Field>,
    by_name: Vec<usize>,
    weight: u64,
    first_clock: Option<Rc<str>>,
    depth: usize,
}

impl Type {
    pub fn new(kind: Kind) -> Result<Rc<Self>, String> {
        let (inner_weight, inner_depth) = match &kind {
            Kind::Fixed(_, hints) => (hints.clock.as_deref().map_or(0, name_weight), 0),
            Kind::VariableInteger(_) | Kind::String { length: None, .. } => (0, 0),
            Kind::String { length: Some(length), .. } | Kind::Blob { length, .. } => {
                (length.weight(), 0)
            }
            Kind::Structure { members, .. } => (members.weight, members.depth),
            Kind::Array { length, element, .. } => {
                (length.weight() + element.weight, element.depth)
            }
            Kind::Optional { selector, ranges, content } => {
                let ranges = ranges.as_ref().map_or(0, Vec::len) as u64;
                (selector.weight() + ranges + content.weight, content.depth)
            }
            Kind::Variant { selector, options } => {
                (selector.as_ref().map_or(0, Location::weight) + options.weight, options.depth)
            }
        };
        if inner_depth >= MOST_NESTING {
            return Err(too_deep());
        }
        if inner_weight >= MOST_FIELD_CLASSES {
            return Err(too_many());
        }
        let mut class =
            Self { kind, weight: inner_weight + 1, first_clock: None, depth: inner_depth + 1 };
        class.first_clock = match &class.kind {
            Kind::Fixed(_, hints) if class.can_have_role() => hints.clock.clone(),
            Kind::Array { element, .. } => element.first_clock.clone(),
            Kind::Structure { members, .. } => members.first_clock.clone(),
            Kind::Variant { options, .. } => options.first_clock.clone(),
            _ => None,
        };
        Ok(Rc::new(class))
    }

    pub fn can_have_role(&self) -> bool {
        self.is_narrow() && self.integer().is_some_and(|integer| !integer.is_signed)
    }

    pub fn integer(&self) -> Option<&Integer> {
        match &self.kind {
            Kind::Fixed(Fixed { meaning: Meaning::Integer(integer), .. }, _)
            | Kind::VariableInteger(integer) => Some(integer),
            _ => None,
        }
    }

    /// Whether a decoder can hold its value in 64 bits.
    pub fn is_narrow(&self) -> bool {
        !matches!(&self.kind, Kind::Fixed(fixed, _) if fixed.bits > 64)
    }

    /// Those of a TSDL enumeration.
    pub fn ranges_of(&self, label: &str) -> Option<&Ranges> {
        let (Kind::Fixed(_, hints), Some(integer)) = (&self.kind, self.integer()) else {
            return None;
        };
        let mapping = |index: &usize| &integer.mappings[*index];
        let found = hints.by_label.binary_search_by_key(&label, |index| &mapping(index).label);
        Some(&mapping(&hints.by_label[found.ok()?]).ranges)
    }
}

impl Field {
    pub fn new(name: Option<String>, class: Rc<Type>) -> Self {
        Self { name, is_escaped: false, ranges: Vec::new(), class, offset: 0 }
    }

    pub fn shown_name(&self) -> Option<&str> {
        self.name.as_deref()?.get(usize::from(self.is_escaped)..)
    }
}

impl Fields {
    pub fn new(mut list: Vec<Field>) -> Self {
        let (mut weight, mut depth) = (0u64, 0);
        for field in &mut list {
            field.offset = weight + 1;
            let copied = field.name.as_deref().map_or(0, name_weight) + field.ranges.len() as u64;
            weight = (weight + field.class.weight + copied).min(MOST_FIELD_CLASSES);
            depth = depth.max(field.class.depth);
        }
        let mut by_name: Vec<usize> = (0..list.len()).collect();
        by_name.sort_unstable_by_key(|&index| &list[index].name);
        let first_clock = list.iter().find_map(|field| field.class.first_clock.clone());
        Self { list, by_name, weight, first_clock, depth }
    }

    pub fn with_unique_names(list: Vec<Field>) -> Result<Self, String> {
        let fields = Self::new(list);
        let names = || fields.by_name.iter().filter_map(|&index| fields.list[index].name.as_ref());
        match names().zip(names().skip(1)).find(|(name, next)| name == next) {
            Some((name, _)) => Err(format!("field names must be unique, but `{name}` is repeated")),
            None => Ok(fields),
        }
    }

    pub fn named(&self, name: &str) -> Option<&Field> {
        let name_at = |index: &usize| self.list[*index].name.as_deref();
        let found = self.by_name.binary_search_by_key(&Some(name), name_at).ok()?;
        Some(&self.list[self.by_name[found]])
    }

    /// The index of the field that is at `offset`, or has the one that is within it.
    pub fn index_around(&self, offset: u64) -> Option<usize> {
        self.list.partition_point(|field| field.offset <= offset).checked_sub(1)
    }
}

impl Extent {
    fn weight(&self) -> u64 {
        match self {
            Self::Static(_) => 0,
            Self::Field(location) => location.weight(),
            Self::Environment { name, .. } => name_weight(name),
        }
    }
}

impl Location {
    pub fn new(at: usize, start: Start, path: Vec<String>) -> Result<Self, String> {
        if path.len() > MOST_NESTING { Err(too_deep()) } else { Ok(Self { at, start, path }) }
    }

    fn weight(&self) -> u64 {
        self.path.iter().map(|name| name_weight(name)).sum()
    }
}

impl Scope {
    pub const ALL: [Self; 6] = [
        Self::PacketHeader,
        Self::PacketContext,
        Self::EventHeader,
        Self::CommonContext,
        Self::SpecificContext,
        Self::Payload,
    ];
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::PacketHeader => "packet header",
            Self::PacketContext => "packet context",
            Self::EventHeader => "event header",
            Self::CommonContext => "common context",
            Self::SpecificContext => "specific context",
            Self::Payload => "payload",
        })
    }
}

fn name_weight(name: &str) -> u64 {
    (name.len() / NAME_BYTES_IN_A_WEIGHT) as u64
}

pub fn too_deep() -> String {
    format!("field classes are nested deeper than the limit of {MOST_NESTING}")
}

pub fn too_many() -> String {
    format!(
        "with aliases expanded, there are more field classes than the limit of {MOST_FIELD_CLASSES}"
    )
}

pub fn checked_alignment(bits: u64) -> Result<u64, String> {
    if !bits.is_power_of_two() {
        Err(format!("an alignment must be a power of two, not {bits}"))
    } else if bits > MOST_ALIGNMENT {
        Err(format!("an alignment of {bits} bits is above the limit of {MOST_ALIGNMENT}"))
    } else {
        Ok(bits)
    }
}

pub fn checked_bits(bits: u64) -> Result<u64, String> {
    match bits {
        0 => Err("a fixed-length field must have at least one bit".into()),
        1..=MOST_BITS => Ok(bits),
        _ => Err(format!("a field of {bits} bits is above the limit of {MOST_BITS}")),
    }
}

/// Moves the whole seconds in an offset's `cycles` to its `seconds`.
pub fn clock(frequency: u64, seconds: i128, cycles: i128) -> Result<ClockClass, String> {
    if frequency == 0 {
        return Err("a clock's frequency must not be zero".into());
    }
    let seconds = i64::try_from(seconds + cycles.div_euclid(frequency.into()));
    match (seconds, u64::try_from(cycles.rem_euclid(frequency.into()))) {
        (Ok(offset_seconds), Ok(offset_cycles)) => {
            Ok(ClockClass { frequency, offset_seconds, offset_cycles, ..ClockClass::default() })
        }
        _ => Err("a clock's offset in seconds must fit in 64 bits".into()),
    }
}
