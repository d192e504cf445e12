//! What events are counted by, and the values that they then have.

use std::fmt;

use tracemill_engine::{Timeline, did_you_mean};
use tracemill_model::printable;

const OWN_NAMES: [&str; 7] = ["event", "cpu", "task", "tid", "comm", "symbol", "binary"];
/// Goes before the name of a field, if that is one of [`OWN_NAMES`].
const FIELD_PREFIX: &str = "fields.";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    Event,
    Cpu,
    Tid,
    Comm,
    Symbol,
    Binary,
    /// As it was written.
    Field(String),
}

#[derive(Debug)]
pub struct UnknownField(String);

impl fmt::Display for UnknownField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--by: {}", self.0)
    }
}

impl Key {
    /// A task is a name and an id. Periods of different events cannot be added, and functions in
    /// different binaries may share a name.
    pub fn parse_all(names: &[String]) -> Vec<Self> {
        let mut keys = Vec::new();
        let all = names.iter().flat_map(|name| match name.trim() {
            "event" => vec![Self::Event],
            "cpu" => vec![Self::Cpu],
            "task" => vec![Self::Comm, Self::Tid],
            "tid" => vec![Self::Tid],
            "comm" => vec![Self::Comm],
            "symbol" => vec![Self::Event, Self::Symbol, Self::Binary],
            "binary" => vec![Self::Event, Self::Binary],
            field => vec![Self::Field(field.to_owned())],
        });
        for key in all {
            keys.extend((!keys.contains(&key)).then_some(key));
        }
        keys
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Event => "event",
            Self::Cpu => "cpu",
            Self::Tid => "tid",
            Self::Comm => "comm",
            Self::Symbol => "symbol",
            Self::Binary => "binary",
            Self::Field(name) => name,
        }
    }

    pub fn is_of_samples(&self) -> bool {
        matches!(self, Self::Symbol | Self::Binary)
    }

    pub(super) fn field(&self) -> Option<&str> {
        let Self::Field(name) = self else { return None };
        Some(name.strip_prefix(FIELD_PREFIX).unwrap_or(name))
    }

    pub(super) fn check(&self, timeline: &Timeline) -> Result<(), UnknownField> {
        let types = || timeline.type_ids().map(|id| timeline.event_type(id));
        match self.field() {
            Some(name) if !types().any(|event_type| event_type.field(name).is_some()) => {
                let fields = types().flat_map(|event_type| event_type.all_fields());
                let names = fields.map(|field| &*field.name).chain(OWN_NAMES);
                let advice = did_you_mean(name, names).unwrap_or(format!(
                    "Count by {}, or by a field that `tracemill print --format json` shows",
                    OWN_NAMES.join(", ")
                ));
                let name = printable(name);
                Err(UnknownField(format!("no event of the trace has a field `{name}`. {advice}")))
            }
            None if self.is_of_samples() && !types().any(|all| all.context.stack.is_some()) => {
                Err(UnknownField(format!(
                    "the trace has no samples or stacks, and so no `{}`. `perf record` takes them. \
                    For ftrace's calls, count by the field `func` or `ip`",
                    self.name()
                )))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Label {
    Number(i128),
    /// A number that is best shown in hexadecimal.
    Bits(u64),
    /// A number, and what its producer calls it.
    Named(i128, Box<str>),
    Text(Box<str>),
    /// Any other value, as JSON.
    Other(Box<str>),
    /// With the reason, if there is one to give.
    Unknown(Option<&'static str>),
}

impl Label {
    pub(super) fn of_text(bytes: Option<&[u8]>) -> Self {
        bytes.map_or(Self::Unknown(None), |bytes| Self::Text(String::from_utf8_lossy(bytes).into()))
    }

    /// The bytes that it takes.
    pub(super) fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Named(_, text) | Self::Text(text) | Self::Other(text) => text.len(),
                _ => 0,
            }
    }
}
