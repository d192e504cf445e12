//! A condition, compiled for one event type.
//!
//! A comparison with a field that the event lacks is false, and so is its negation. That way
//! `!(prev_pid == 0)` selects no events that have nothing to do with `prev_pid`.

use std::ops::Range;

use tracemill_model::{
    EventType, FieldKind, IntField, IntStyle, IntType, Source, Stub, Value, printable,
};

use super::{Comparison, Expression, Operand, Operator, TextGlob};
use crate::suggest::did_you_mean;
use crate::{CpuList, Event, TaskName, Timeline};

/// What every event has, unless it has a field of the same name.
const GENERIC_FIELDS: [&str; 7] =
    ["cpu", "CPU", "common_cpu", "comm", "COMM", "common_comm", "tid"];

pub(crate) struct Facts<'e> {
    pub event: Event<'e>,
    pub cpu: Option<u32>,
    /// `None` while the events are not in order yet.
    pub comm: Option<&'e TaskName>,
}

pub(crate) enum Predicate<'a> {
    All(Vec<Self>),
    Any(Vec<Self>),
    Test { test: Test<'a>, is_negated: bool },
}

pub(crate) enum Test<'a> {
    Number(NumberSource, NumberTest),
    Text(TextSource<'a>, TextTest),
    Float(&'a FieldKind, Operator, f64),
    /// Whether a field's set of CPUs overlaps the list, or equals it.
    CpuSet {
        field: &'a FieldKind,
        cpus: CpuList,
        must_equal: bool,
    },
}

pub(crate) enum NumberSource {
    Field(IntField),
    Cpu,
    Tid,
}

pub(crate) enum NumberTest {
    Compare(Operator, i128),
    InCpus(CpuList),
    InFunction(Range<u64>),
}

pub(crate) enum TextSource<'a> {
    Field(&'a FieldKind),
    Pointer(IntField, &'a dyn Source),
    Labels(IntField, &'a IntStyle),
    Comm,
}

pub(crate) enum TextTest {
    Equals(Vec<u8>),
    Glob(TextGlob),
}

enum Mismatch {
    NoSuchField,
    Unsuitable(String),
}

impl Predicate<'_> {
    pub const NEVER: Self = Self::Any(Vec::new());

    /// `None` if that depends on the task's name, and it is not given.
    pub fn holds(&self, facts: &Facts<'_>) -> Option<bool> {
        let (parts, decisive) = match self {
            Self::All(parts) => (parts, false),
            Self::Any(parts) => (parts, true),
            Self::Test { test: Test::Text(TextSource::Comm, _), .. } if facts.comm.is_none() => {
                return None;
            }
            Self::Test { test, is_negated } => {
                return Some(test.passes(facts) == Some(!is_negated));
            }
        };
        let mut outcome = Some(!decisive);
        for part in parts {
            match part.holds(facts) {
                Some(holds) if holds == decisive => return Some(decisive),
                Some(_) => {}
                None => outcome = None,
            }
        }
        outcome
    }
}

impl Test<'_> {
    /// `None` if the event lacks the value.
    fn passes(&self, facts: &Facts<'_>) -> Option<bool> {
        let payload = facts.event.payload;
        match self {
            Self::Number(source, test) => Some(test.passes(match source {
                NumberSource::Field(field) => field.int_type().widen(field.read(payload)?),
                NumberSource::Cpu => facts.cpu?.into(),
                NumberSource::Tid => {
                    Some(facts.event.tid).filter(|tid| *tid != Stub::NO_TID)?.into()
                }
            })),
            Self::Text(TextSource::Comm, test) => Some(test.passes(facts.comm?.get()?)),
            Self::Text(TextSource::Pointer(field, source), test) => {
                Some(test.passes(source.string_at(field.read(payload)?)?))
            }
            Self::Text(TextSource::Labels(field, style), test) => {
                let mut labels = style.labels_of(field.int_type().widen(field.read(payload)?));
                Some(labels.any(|index| test.passes(style.labels[index].text.as_bytes())))
            }
            Self::Float(field, operator, operand) => match field.read(payload) {
                #[expect(
                    clippy::cast_possible_truncation,
                    reason = "so that it equals what is printed"
                )]
                Value::Single(value) => Some(operator.holds(value, *operand as f32)),
                Value::Double(value) => Some(operator.holds(value, *operand)),
                _ => None,
            },
            Self::Text(TextSource::Field(field), test) => match field.read(payload) {
                Value::Text(text) => Some(test.passes(text)),
                Value::Texts(texts) => Some(texts.iter().any(|text| test.passes(text))),
                _ => None,
            },
            Self::CpuSet { field, cpus, must_equal } => {
                let Value::Cpus(set) = field.read(payload) else { return None };
                let mut listed = set.iter().map(|cpu| cpus.contains(cpu as u64));
                let has_all =
                    || cpus.0.iter().cloned().flatten().all(|cpu| set.contains(cpu as usize));
                Some(if *must_equal {
                    listed.all(|is_listed| is_listed) && has_all()
                } else {
                    listed.any(|is_listed| is_listed)
                })
            }
        }
    }
}

impl Operator {
    /// `!=` counts as `==`, as the test is negated as a whole.
    fn holds<T: PartialOrd>(self, value: T, operand: T) -> bool {
        match self {
            Self::Less => value < operand,
            Self::LessOrEqual => value <= operand,
            Self::Greater => value > operand,
            Self::GreaterOrEqual => value >= operand,
            _ => value == operand,
        }
    }
}

impl NumberTest {
    fn passes(&self, value: i128) -> bool {
        match self {
            Self::Compare(Operator::SharesBits, operand) => value & operand != 0,
            Self::Compare(operator, operand) => operator.holds(value, *operand),
            Self::InCpus(cpus) => u64::try_from(value).is_ok_and(|cpu| cpus.contains(cpu)),
            Self::InFunction(range) => {
                u64::try_from(value).is_ok_and(|address| range.contains(&address))
            }
        }
    }
}

impl TextTest {
    fn passes(&self, text: &[u8]) -> bool {
        match self {
            Self::Equals(wanted) => text == wanted,
            Self::Glob(glob) => glob.matches(text),
        }
    }
}

impl Expression {
    pub fn compile<'a>(&self, event_type: &'a EventType, source: &'a dyn Source) -> Predicate<'a> {
        self.compile_as(false, event_type, source)
    }

    fn compile_as<'a>(
        &self,
        is_negated: bool,
        event_type: &'a EventType,
        source: &'a dyn Source,
    ) -> Predicate<'a> {
        match self {
            Self::All(parts) | Self::Any(parts) => {
                let mut parts: Vec<_> = parts
                    .iter()
                    .map(|part| part.compile_as(is_negated, event_type, source))
                    .collect();
                match parts.len() {
                    1 => parts.remove(0),
                    _ if matches!(self, Self::All(_)) != is_negated => Predicate::All(parts),
                    _ => Predicate::Any(parts),
                }
            }
            Self::Not(inner) => inner.compile_as(!is_negated, event_type, source),
            Self::Compare(comparison) => match comparison.test(event_type, source) {
                Ok(test) => {
                    Predicate::Test { test, is_negated: is_negated != comparison.is_negative() }
                }
                Err(_) => Predicate::NEVER,
            },
        }
    }

    /// Fails if a comparison makes sense for none of the `selected` types.
    pub fn check(&self, timeline: &Timeline, selected: &[bool]) -> Result<(), String> {
        let comparison = match self {
            Self::All(parts) | Self::Any(parts) => {
                return parts.iter().try_for_each(|part| part.check(timeline, selected));
            }
            Self::Not(inner) => return inner.check(timeline, selected),
            Self::Compare(comparison) => comparison,
        };
        let ids = || timeline.type_ids().filter(|id| selected[id.index()]);
        let mut unsuitable = None;
        for id in ids() {
            match comparison
                .test(timeline.event_type(id), &*timeline.sources()[timeline.origin(id).0])
            {
                Ok(_) => return Ok(()),
                Err(Mismatch::Unsuitable(why))
                    if matches!(comparison.operand, Operand::Function(_)) =>
                {
                    return Err(why);
                }
                Err(Mismatch::Unsuitable(why)) => _ = unsuitable.get_or_insert(why),
                Err(Mismatch::NoSuchField) => {}
            }
        }
        Err(unsuitable.unwrap_or_else(|| {
            let fields = ids().map(|id| timeline.event_type(id)).flat_map(EventType::all_fields);
            let names = fields.map(|field| field.name.as_str()).chain(GENERIC_FIELDS);
            let advice = did_you_mean(&comparison.field, names)
                .unwrap_or("`tracemill print --format json` shows each event's fields".to_owned());
            format!("no selected event has a field `{}`. {advice}", comparison.field)
        }))
    }
}

impl Comparison {
    /// With `!=`, or with a glob that starts with `!`, as the kernel allows.
    fn is_negative(&self) -> bool {
        match (&self.operand, self.operator) {
            (Operand::Text(glob), Operator::Matches) => glob.starts_with('!'),
            (_, operator) => operator == Operator::NotEqual,
        }
    }

    fn test<'a>(
        &self,
        event_type: &'a EventType,
        source: &'a dyn Source,
    ) -> Result<Test<'a>, Mismatch> {
        let number = |from| Ok(Test::Number(from, self.number_test(None, source)?));
        let text = |from| Ok(Test::Text(from, self.text_test()?));
        let Some(field) = event_type.field(&self.field) else {
            return match self.field.as_str() {
                "cpu" | "CPU" | "common_cpu" => number(NumberSource::Cpu),
                _ if self.names_comm() => text(TextSource::Comm),
                "tid" => number(NumberSource::Tid),
                _ => Err(Mismatch::NoSuchField),
            };
        };
        match (&field.kind, &self.operand) {
            (FieldKind::StringAddress(int), Operand::Text(_)) => {
                text(TextSource::Pointer(*int, source))
            }
            (FieldKind::Styled(int, style), Operand::Text(_)) if !style.labels.is_empty() => {
                text(TextSource::Labels(*int, style))
            }
            (FieldKind::Float(_), operand) => match (operand, self.operator) {
                (_, Operator::SharesBits | Operator::Matches) => None,
                (Operand::Number(number), _) => Some(*number as f64),
                (Operand::Fraction(number), _) => Some(*number),
                _ => None,
            }
            .map(|number| Test::Float(&field.kind, self.operator, number))
            .ok_or_else(|| {
                self.unsuitable("a real number: compare it with a number, by == != < <= > or >=")
            }),
            (
                FieldKind::Int(int)
                | FieldKind::Bool(int)
                | FieldKind::StringAddress(int)
                | FieldKind::Styled(int, _),
                _,
            ) => Ok(Test::Number(
                NumberSource::Field(*int),
                self.number_test(Some(int.int_type()), source)?,
            )),
            (FieldKind::Text(_) | FieldKind::Texts(_), _) => text(TextSource::Field(&field.kind)),
            (FieldKind::Cpus(..), Operand::Cpus(cpus))
                if self.is_equality() || self.operator == Operator::SharesBits =>
            {
                Ok(Test::CpuSet {
                    field: &field.kind,
                    cpus: cpus.clone(),
                    must_equal: self.is_equality(),
                })
            }
            (FieldKind::Cpus(..), _) => {
                Err(self.unsuitable("a set of CPUs: compare it with CPUS{0,2-3}, by == != or &"))
            }
            (FieldKind::Ints(..) | FieldKind::List(_) | FieldKind::Bytes(_), _) => {
                Err(self.unsuitable("an array, which cannot be compared"))
            }
            (FieldKind::Record(_), _) => {
                Err(self.unsuitable("a structure: compare one of its members, as in outer.inner"))
            }
            (FieldKind::Choice(_) | FieldKind::Wide(_), _) => {
                Err(self
                    .unsuitable("a variant, optional or over 64 bits wide, and cannot be compared"))
            }
        }
    }

    fn is_equality(&self) -> bool {
        matches!(self.operator, Operator::Equal | Operator::NotEqual)
    }

    fn unsuitable(&self, what: &str) -> Mismatch {
        Mismatch::Unsuitable(format!("`{}` is {what}", self.field))
    }

    fn number_test(
        &self,
        int: Option<IntType>,
        source: &dyn Source,
    ) -> Result<NumberTest, Mismatch> {
        match &self.operand {
            Operand::Number(number) if self.operator != Operator::Matches => {
                Ok(NumberTest::Compare(
                    self.operator,
                    int.filter(|_| self.is_equality())
                        .map_or(*number, |int| same_bits(*number, int)),
                ))
            }
            Operand::Cpus(cpus) if self.is_equality() || self.operator == Operator::SharesBits => {
                let is_single = matches!(&cpus.0[..], [only] if only.start() == only.end());
                // One CPU never equals a set of several.
                Ok(NumberTest::InCpus(if is_single || !self.is_equality() {
                    cpus.clone()
                } else {
                    CpuList::default()
                }))
            }
            Operand::Function(name) if self.is_equality() => {
                source.function_range(name).map(NumberTest::InFunction).ok_or_else(|| {
                    Mismatch::Unsuitable(format!(
                        "the trace's symbol table has no function `{}`",
                        printable(name)
                    ))
                })
            }
            _ => Err(self
                .unsuitable("a number: compare it with a whole number, by == != < <= > >= or &")),
        }
    }

    fn text_test(&self) -> Result<TextTest, Mismatch> {
        match &self.operand {
            Operand::Text(text) if self.is_equality() => {
                Ok(TextTest::Equals(text.clone().into_bytes()))
            }
            Operand::Text(glob) if self.operator == Operator::Matches => {
                TextGlob::new(glob.strip_prefix('!').unwrap_or(glob))
                    .map(TextTest::Glob)
                    .map_err(Mismatch::Unsuitable)
            }
            _ => Err(self.unsuitable("text: compare it with a string in quotes, by == != or ~")),
        }
    }
}

/// Lets -1 equal an unsigned 0xffffffff and the other way round, as messages print either.
fn same_bits(number: i128, int: IntType) -> i128 {
    let span = 1 << int.bits();
    match int.signed {
        true if (span / 2..span).contains(&number) => number - span,
        false if (-span / 2..0).contains(&number) => number + span,
        _ => number,
    }
}
