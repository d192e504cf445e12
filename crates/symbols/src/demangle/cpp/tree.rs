//! A parsed name. Nodes refer to earlier ones by position, and may be shared.

pub(super) type Id = usize;

pub(super) enum Node<'a> {
    Name(&'a str),
    Builtin(&'static str),
    /// Text around another node, as in `vtable for A` and `decltype (x)`.
    Between(&'static str, Id, &'static str),
    /// Two nodes with text between and after, as in `f[abi:cxx11]`.
    Pair(Id, &'static str, Id, &'static str),
    /// As in `{unnamed type#1}`.
    Numbered(&'static str, usize),
    Scoped(Id, Id),
    /// An entity inside a function.
    Local(Id, Id),
    Template(Id, Vec<Id>),
    /// A constructor or destructor, with `~` for the latter, and the name of its class.
    Structor(&'static str, &'a str),
    Operator(&'static str),
    Conversion(Id),
    Lambda(Vec<Id>, usize),
    /// A function's name and its `Signature`.
    Function(Id, Id),

    Signature {
        returns: Option<Id>,
        parameters: Vec<Id>,
        qualifiers: String,
    },
    /// A type and ` const`, or the like.
    Qualified(Id, &'static str),
    Pointer(Id),
    Reference {
        to: Id,
        is_rvalue: bool,
    },
    MemberPointer {
        class: Id,
        member: Id,
    },
    Array(Id, Option<Id>),
    Parameter(usize),
    Pack(Vec<Id>),
    Expansion(Id),

    Literal {
        of: Id,
        is_negative: bool,
        digits: &'a str,
    },
    FunctionParameter(usize),
    Prefix(&'static str, Id),
    Postfix(Id, &'static str),
    Binary(Id, &'static str, Id),
    Conditional([Id; 3]),
    Call(Id, Vec<Id>),
    Cast(Id, Id),
    NamedCast(&'static str, Id, Id),
    Braces(Option<Id>, Vec<Id>),
    New {
        placement: Id,
        of: Id,
        initializer: Option<Id>,
    },
    PackSize(Id),
}
