//! Why a value cannot be known.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// A variable of the running kernel, such as `jiffies`.
    Variable(String),
    /// An enum constant that neither the format nor BTF gives a value.
    Constant(String),
    /// A type that BTF does not give.
    Type(String),
    /// A kernel function that we do not implement.
    Function(String),
    /// The event holds a pointer, and not what it points to.
    KernelMemory,
    /// C that we cannot parse or evaluate.
    Unsupported(String),
}

impl Cause {
    /// The name of the kind, in `snake_case`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Variable(_) => "kernel_variable",
            Self::Constant(_) => "constant_without_btf",
            Self::Type(_) => "type_without_btf",
            Self::Function(_) => "unknown_function",
            Self::KernelMemory => "kernel_memory",
            Self::Unsupported(_) => "unsupported",
        }
    }

    /// What is unknown, if it has a name.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Variable(name)
            | Self::Constant(name)
            | Self::Type(name)
            | Self::Function(name) => Some(name),
            Self::KernelMemory | Self::Unsupported(_) => None,
        }
    }

    pub(crate) fn unsupported(what: &str) -> Self {
        Self::Unsupported(what.to_owned())
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => write!(f, "`{name}` is a kernel variable"),
            Self::Constant(name) => write!(f, "no BTF gives the constant `{name}`"),
            Self::Type(name) => write!(f, "no BTF gives the type `{name}`"),
            Self::Function(name) => write!(f, "`{name}` is an unknown function"),
            Self::KernelMemory => write!(f, "it reads kernel memory through a pointer"),
            Self::Unsupported(what) => write!(f, "{what}"),
        }
    }
}
