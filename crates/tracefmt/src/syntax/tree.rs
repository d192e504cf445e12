//! The syntax tree. `a->b` is stored as `(*a).b`.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Number {
    pub value: u64,
    pub is_unsigned: bool,
    /// How many `L`s follow it.
    pub longs: usize,
    pub is_decimal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Operator {
    pub fn compares(self) -> bool {
        use Operator::*;
        matches!(self, Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prefix {
    Plus,
    Minus,
    Complement,
    Not,
    Dereference,
    AddressOf,
    SizeOf,
}

#[derive(Debug)]
pub(crate) enum Expr {
    Number(Number),
    String(Vec<u8>),
    Name(String),
    Prefix(Prefix, Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    LogicalAnd(Box<[Expr; 2]>),
    LogicalOr(Box<[Expr; 2]>),
    Comma(Box<[Expr; 2]>),
    Index(Box<[Expr; 2]>),
    /// `then` is absent in `a ?: b`.
    Conditional {
        test: Box<Expr>,
        then: Option<Box<Expr>>,
        otherwise: Box<Expr>,
    },
    /// `++a` is `a += 1`, and `a++` is the same with `yields_old`.
    Assign {
        operator: Option<Operator>,
        sides: Box<[Expr; 2]>,
        yields_old: bool,
    },
    /// Of a [`Expr::List`], this is a compound literal.
    Cast(Box<TypeName>, Box<Expr>),
    Member(Box<Expr>, String),
    Call(String, Vec<Expr>),
    /// `{ a, .name = b, [2] = c }`
    List(Vec<(Option<Designator>, Expr)>),
    /// A type where `sizeof` or a compiler built-in takes one.
    Type(Box<TypeName>),
    /// `({ ... })`
    Block(Vec<Statement>),
}

impl Expr {
    /// The `name` of `REC->name`.
    pub fn as_field(&self) -> Option<&str> {
        let Self::Member(record, name) = self else { return None };
        let Self::Prefix(Prefix::Dereference, pointer) = &**record else { return None };
        matches!(&**pointer, Self::Name(pointer) if pointer == "REC").then_some(name)
    }

    pub fn may_have_effects(&self) -> bool {
        match self {
            Self::Number(_) | Self::String(_) | Self::Name(_) | Self::Type(_) => false,
            Self::Prefix(Prefix::SizeOf, _) => false,
            Self::Prefix(_, operand) | Self::Cast(_, operand) | Self::Member(operand, _) => {
                operand.may_have_effects()
            }
            Self::Binary(_, sides) => sides.iter().any(Self::may_have_effects),
            _ => true,
        }
    }

    pub fn without_casts(&self) -> &Self {
        match self {
            Self::Cast(_, operand) => operand.without_casts(),
            other => other,
        }
    }
}

#[derive(Debug)]
pub(crate) enum Designator {
    Member(String),
    Index(Expr),
}

#[derive(Debug)]
pub(crate) enum Statement {
    Expr(Expr),
    Declare(Declaration),
    Block(Vec<Statement>),
    If {
        test: Expr,
        then: Box<Statement>,
        otherwise: Option<Box<Statement>>,
    },
    Loop {
        test: Option<Expr>,
        step: Option<Expr>,
        body: Box<Statement>,
        tests_first: bool,
    },
    Switch(Expr, Vec<Statement>),
    /// `None` is `default`.
    Case(Option<Expr>),
    Break,
    Continue,
}

#[derive(Debug)]
pub(crate) struct TypeName {
    pub base: BaseType,
    pub declarator: Declarator,
}

#[derive(Debug)]
pub(crate) struct Declaration {
    pub base: BaseType,
    pub declarators: Vec<Declarator>,
}

#[derive(Debug, Default)]
pub(crate) struct Declarator {
    pub name: Option<String>,
    pub pointers: usize,
    pub dimensions: Vec<Option<Expr>>,
    pub bit_width: Option<Expr>,
    pub initial: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tag {
    Struct,
    Union,
    Enum,
    Typedef,
}

impl Tag {
    /// The name as C spells it.
    pub fn spell(self, name: &str) -> String {
        let keyword = ["struct ", "union ", "enum ", ""][self as usize];
        format!("{keyword}{name}")
    }
}

#[derive(Debug)]
pub(crate) enum BaseType {
    Void,
    /// `signed` is `None` if neither `signed` nor `unsigned` was written.
    Integer {
        rank: Rank,
        signed: Option<bool>,
    },
    Named(Tag, String),
    Record {
        tag: Tag,
        name: Option<String>,
        members: Vec<Declaration>,
    },
    TypeOf(Box<Expr>),
    /// `__auto_type`
    Inferred,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rank {
    Char,
    Short,
    Int,
    Long,
    LongLong,
}
