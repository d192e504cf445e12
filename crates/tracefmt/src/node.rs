//! What a print format is compiled to: a tree with all names, types and offsets resolved.

use tracemill_model::{Extent, IntField, IntType};

use crate::Cause;
use crate::helpers::{Helper, Names};
use crate::printf::Template;
use crate::syntax::tree::Operator;

/// What a value's bits mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    /// An integer, or an address in the kernel's memory.
    Number,
    /// Offsets in memory that we have: the event, the format's strings, the scratch `trace_seq`.
    Payload,
    Literals,
    Seq,
    /// Spoils whatever is computed from it.
    Unknown,
    /// The results of the statements that end a block early.
    Break,
    Continue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Value {
    pub bits: u64,
    pub space: Space,
}

impl Value {
    pub const UNKNOWN: Self = Self::at(Space::Unknown, 0);
    pub const ZERO: Self = Self::number(0);

    pub const fn number(bits: u64) -> Self {
        Self { bits, space: Space::Number }
    }

    pub const fn at(space: Space, offset: usize) -> Self {
        Self { bits: offset as u64, space }
    }

    #[inline(always)]
    pub fn as_number(self) -> Option<u64> {
        (self.space == Space::Number).then_some(self.bits)
    }

    pub fn is_pointer(self) -> bool {
        matches!(self.space, Space::Payload | Space::Literals | Space::Seq)
    }

    #[inline(always)]
    pub fn truth(self) -> Option<bool> {
        self.as_number().map(|bits| bits != 0).or(self.is_pointer().then_some(true))
    }

    #[inline(always)]
    pub fn cast(self, to: IntType) -> Self {
        Self { bits: to.wrap(self.bits), ..self }
    }

    /// Applies an operator to values of the type `int`.
    #[inline(always)]
    pub fn apply(self, operator: Operator, int: IntType, other: Self) -> Self {
        if (self.space, other.space) != (Space::Number, Space::Number) {
            return self.apply_to_pointers(operator, int, other);
        }
        arithmetic(operator, int, self.bits, other.bits).map_or(Self::UNKNOWN, Self::number)
    }

    fn apply_to_pointers(self, operator: Operator, int: IntType, other: Self) -> Self {
        let space = match (operator, self.is_pointer(), other.is_pointer()) {
            (Operator::Add | Operator::Subtract, true, _) if other.space == Space::Number => {
                self.space
            }
            (Operator::Add, _, true) if self.space == Space::Number => other.space,
            (Operator::Equal | Operator::NotEqual, left, right)
                if left && other == Self::ZERO || right && self == Self::ZERO =>
            {
                return Self::number((operator == Operator::NotEqual).into());
            }
            (_, true, true)
                if self.space == other.space
                    && (operator == Operator::Subtract || operator.compares()) =>
            {
                Space::Number
            }
            _ => Space::Unknown,
        };
        let bits = arithmetic(operator, int, self.bits, other.bits);
        bits.map_or(Self::UNKNOWN, |bits| Self { bits, space })
    }
}

/// `None` for a division by zero.
#[inline(always)]
fn arithmetic(operator: Operator, int: IntType, left: u64, right: u64) -> Option<u64> {
    use Operator::*;
    let (signed_left, signed_right) = (left.cast_signed(), right.cast_signed());
    let order = || if int.signed { signed_left.cmp(&signed_right) } else { left.cmp(&right) };
    // C leaves larger counts undefined; processors take them modulo the width.
    let count = right & u64::from(int.bits() - 1);
    Some(match operator {
        And => left & right,
        Or => left | right,
        Xor => left ^ right,
        Add => int.wrap(left.wrapping_add(right)),
        Subtract => int.wrap(left.wrapping_sub(right)),
        Multiply => int.wrap(left.wrapping_mul(right)),
        Divide | Remainder if right == 0 => return None,
        Divide if int.signed => int.wrap(signed_left.wrapping_div(signed_right).cast_unsigned()),
        Divide => left / right,
        Remainder if int.signed => signed_left.wrapping_rem(signed_right).cast_unsigned(),
        Remainder => left % right,
        ShiftLeft => int.wrap(left << count),
        ShiftRight if int.signed => (signed_left >> count).cast_unsigned(),
        ShiftRight => left >> count,
        Equal => (left == right).into(),
        NotEqual => (left != right).into(),
        Less => order().is_lt().into(),
        LessOrEqual => order().is_le().into(),
        Greater => order().is_gt().into(),
        GreaterOrEqual => order().is_ge().into(),
    })
}

#[derive(Clone, Debug)]
pub(crate) enum Node {
    Const(Value),
    Field(IntField),
    /// A pointer to an array in the event.
    Bytes(Extent),
    Unknown(Vec<Cause>),
    Load(IntType, Box<Node>),
    Cast(IntType, Box<Node>),
    Binary(Operator, IntType, Box<[Node; 2]>),
    /// A test, and the values for true and false.
    Choose(Box<[Node; 3]>),
    Names(Box<Names>, Box<Node>),
    Call(&'static Helper, Vec<Node>),
    Local(Slot),
    Store(Slot, Box<Node>),
    /// Statements, then a value. A statement that yields anything but a number ends it early.
    Sequence(Vec<Node>),
    /// Evaluates for the effects alone, so that a value which nobody uses spoils nothing.
    Discard(Box<Node>),
    /// A test, a body and a step.
    Loop {
        parts: Box<[Node; 3]>,
        tests_first: bool,
        /// About how many nodes one round evaluates.
        cost: usize,
    },
    /// Each label has its value (`None` for `default`) and the index of its statement.
    Switch {
        value: Box<Node>,
        labels: Vec<(Option<u64>, usize)>,
        body: Vec<Node>,
    },
    /// How much has been written to the scratch `trace_seq`.
    SeqLen,
    /// Appends to the scratch `trace_seq`.
    Printf(Box<Template>),
}

/// A local variable, or an element of a local array of `len`.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub first: usize,
    pub len: usize,
    pub index: Option<Box<Node>>,
}

/// Constructors that fold constants.
impl Node {
    pub const fn number(bits: u64) -> Self {
        Self::Const(Value::number(bits))
    }

    pub fn unknown(cause: Cause) -> Self {
        Self::Unknown(vec![cause])
    }

    pub fn as_number(&self) -> Option<u64> {
        if let Self::Const(value) = self { value.as_number() } else { None }
    }

    pub fn cast(self, to: IntType) -> Self {
        match self {
            _ if to.size() == 8 => self,
            Self::Unknown(_) | Self::Bytes(_) => self,
            Self::Const(value) => Self::Const(value.cast(to)),
            Self::Field(field) => {
                field.cast(to).map_or(Self::Cast(to, Box::new(self)), Self::Field)
            }
            _ => Self::Cast(to, Box::new(self)),
        }
    }

    pub fn apply(self, operator: Operator, int: IntType, right: Self) -> Self {
        match (self, right) {
            (Self::Const(left), Self::Const(right)) => {
                Self::Const(left.apply(operator, int, right))
            }
            (left @ Self::Unknown(_), right) | (left, right @ Self::Unknown(_)) => {
                Self::spoilt([&left, &right])
            }
            (left, right) => Self::Binary(operator, int, Box::new([left, right])),
        }
    }

    pub fn choose(self, then: Self, otherwise: Self) -> Self {
        match &self {
            Self::Unknown(_) => self,
            Self::Const(test) if test.truth() == Some(true) => then,
            Self::Const(test) if test.truth() == Some(false) => otherwise,
            _ => Self::Choose(Box::new([self, then, otherwise])),
        }
    }

    /// An unknown value, for all the reasons that `parts` have.
    pub fn spoilt<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut causes = Vec::new();
        parts.into_iter().for_each(|part| part.collect_causes(&mut causes));
        causes.sort();
        causes.dedup();
        Self::Unknown(causes)
    }

    /// The field that this node's value depends on, if it depends on one and on nothing else.
    pub fn sole_input(&self) -> Option<IntField> {
        let mut input = None;
        self.reads_only(&mut input).then_some(input)?
    }

    fn reads_only(&self, input: &mut Option<IntField>) -> bool {
        let children: &[Self] = match self {
            Self::Const(value) => return matches!(value.space, Space::Number | Space::Literals),
            Self::Field(field) => return input.get_or_insert(*field) == field,
            Self::Cast(_, child) | Self::Names(_, child) => std::slice::from_ref(child),
            Self::Binary(_, _, sides) => &**sides,
            Self::Choose(parts) => &**parts,
            _ => return false,
        };
        children.iter().all(|child| child.reads_only(input))
    }

    /// Adds why any part of this node may be unknown.
    pub fn collect_causes(&self, causes: &mut Vec<Cause>) {
        let children: &[Self] = match self {
            Self::Const(_) | Self::Field(_) | Self::Bytes(_) | Self::SeqLen => &[],
            Self::Unknown(own) => return causes.extend_from_slice(own),
            Self::Printf(template) => return template.collect_causes(causes),
            Self::Local(slot) => slot.index.as_deref().map_or(&[], std::slice::from_ref),
            Self::Load(_, child)
            | Self::Cast(_, child)
            | Self::Store(_, child)
            | Self::Discard(child) => std::slice::from_ref(child),
            Self::Names(names, value) => {
                causes.extend_from_slice(&names.unresolved);
                std::slice::from_ref(value)
            }
            Self::Binary(_, _, sides) => &**sides,
            Self::Choose(parts) | Self::Loop { parts, .. } => &**parts,
            Self::Call(_, nodes) | Self::Sequence(nodes) => nodes,
            Self::Switch { value, body, .. } => {
                value.collect_causes(causes);
                body
            }
        };
        children.iter().for_each(|child| child.collect_causes(causes));
    }
}
