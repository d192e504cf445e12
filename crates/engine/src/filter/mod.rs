//! Conditions in the syntax of the kernel's event filters.

mod glob;
mod parse;
mod predicate;

pub(crate) use glob::TextGlob;
pub(crate) use predicate::{Facts, Predicate};

use crate::CpuList;

#[derive(Debug, PartialEq)]
pub(crate) enum Expression {
    All(Vec<Expression>),
    Any(Vec<Expression>),
    Not(Box<Expression>),
    Compare(Comparison),
}

impl Expression {
    /// Whether it may depend on the running task's name.
    pub fn uses_comm(&self) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().any(Self::uses_comm),
            Self::Not(inner) => inner.uses_comm(),
            Self::Compare(comparison) => comparison.names_comm(),
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Comparison {
    field: String,
    operator: Operator,
    operand: Operand,
}

impl Comparison {
    fn names_comm(&self) -> bool {
        matches!(&*self.field, "comm" | "COMM" | "common_comm")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    SharesBits,
    Matches,
}

#[derive(Debug, PartialEq)]
enum Operand {
    Number(i128),
    Fraction(f64),
    Text(String),
    Cpus(CpuList),
    /// With `field.function`: the field is an address inside this function.
    Function(String),
}
