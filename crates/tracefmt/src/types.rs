//! C's types, as far as print formats need them.

use std::rc::Rc;

use tracemill_model::IntType;

use crate::btf::TypeRef;
use crate::syntax::tree::{Rank, Tag};
use crate::{Abi, Cause};

/// How deep pointers, arrays and members may nest.
pub(crate) const MAX_TYPE_DEPTH: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Void,
    Bool,
    Int(IntType),
    Pointer(Rc<Type>),
    Array(Rc<Type>, Option<u64>),
    Record(Rc<Record>),
    /// Not looked up yet: a pointer to it needs no BTF.
    Named(Tag, String),
    /// Not read from BTF yet.
    Btf(TypeRef),
    /// `struct trace_seq`, which `p` points to.
    Seq,
    Unknown(Cause),
}

#[derive(Debug)]
pub(crate) struct Record {
    pub size: u64,
    pub align: u64,
    pub members: Vec<Member>,
    /// See [`Type::depth`].
    pub depth: usize,
}

/// By layout alone: modules repeat the types that they share, under ids of their own.
impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        fn place(member: &Member) -> (&str, u64, Option<u64>) {
            (&member.name, member.bit_offset, member.bit_width)
        }
        self.size == other.size
            && self.members.iter().map(place).eq(other.members.iter().map(place))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    /// Empty for an anonymous struct or union, whose members count as the outer one's.
    pub name: String,
    pub ty: Type,
    /// In the order of memory, whatever the byte order.
    pub bit_offset: u64,
    pub bit_width: Option<u64>,
}

impl Type {
    pub const INT: Self = Self::Int(IntType::I32);

    pub fn pointer_to(self) -> Self {
        Self::Pointer(Rc::new(self)).bounded()
    }

    /// With `typeof`, each declaration can nest the last one's type further, and dropping recurses.
    pub fn bounded(self) -> Self {
        match self.depth() {
            ..=MAX_TYPE_DEPTH => self,
            _ => Self::Unknown(Cause::unsupported("a type is nested too deep")),
        }
    }

    /// How many pointers, arrays and records lie inside each other.
    pub fn depth(&self) -> usize {
        match self {
            Self::Pointer(inner) | Self::Array(inner, _) => 1 + inner.depth(),
            Self::Record(record) => record.depth,
            _ => 0,
        }
    }

    pub fn string() -> Self {
        Self::Int(IntType::U8).pointer_to()
    }

    /// The integer type that holds a scalar.
    pub fn storage(&self, abi: Abi) -> Option<IntType> {
        match self {
            Self::Bool => Some(IntType::U8),
            Self::Int(int) => Some(*int),
            Self::Pointer(_) => Some(abi.word),
            _ => None,
        }
    }
}

pub(crate) fn integer(rank: Rank, signed: bool, abi: Abi) -> IntType {
    let int = match rank {
        Rank::Char => IntType::U8,
        Rank::Short => IntType::U16,
        Rank::Int => IntType::U32,
        Rank::Long => abi.word,
        Rank::LongLong => IntType::U64,
    };
    int.with_sign(signed)
}

/// The type that C computes `int`-or-narrower values in.
pub(crate) fn promoted(int: IntType) -> IntType {
    if int.size() < 4 { IntType::I32 } else { int }
}

/// C's usual arithmetic conversions.
pub(crate) fn common(left: IntType, right: IntType) -> IntType {
    let (left, right) = (promoted(left), promoted(right));
    match left.size().cmp(&right.size()) {
        std::cmp::Ordering::Less => right,
        std::cmp::Ordering::Greater => left,
        std::cmp::Ordering::Equal => left.with_sign(left.signed && right.signed),
    }
}

/// Typedefs that are the same in every kernel and configuration, so that they need no BTF.
fn fixed_typedef(name: &str) -> Option<(Rank, bool)> {
    use Rank::*;
    Some(match name.strip_prefix("__").unwrap_or(name) {
        "u8" | "uint8_t" | "u_char" | "u_int8_t" => (Char, false),
        "s8" | "int8_t" => (Char, true),
        "u16" | "le16" | "be16" | "sum16" | "uint16_t" | "umode_t" | "ushort" | "u_short" => {
            (Short, false)
        }
        "s16" | "int16_t" => (Short, true),
        "u32" | "le32" | "be32" | "wsum" | "uint32_t" | "uint" | "u_int" | "gfp_t" | "dev_t"
        | "uid_t" | "gid_t" | "fmode_t" | "isolate_mode_t" | "blk_opf_t" => (Int, false),
        "s32" | "int32_t" | "pid_t" | "clockid_t" | "kernel_rwf_t" => (Int, true),
        "size_t" | "ulong" | "u_long" | "uintptr_t" | "pgoff_t" | "vm_flags_t" => (Long, false),
        "ssize_t" | "off_t" | "ptrdiff_t" => (Long, true),
        "u64" | "le64" | "be64" | "uint64_t" => (LongLong, false),
        "s64" | "int64_t" | "loff_t" | "ktime_t" | "time64_t" => (LongLong, true),
        _ => return None,
    })
}

pub(crate) fn is_kernel_typedef(name: &str) -> bool {
    matches!(name, "bool" | "_Bool") || fixed_typedef(name).is_some()
}

pub(crate) fn kernel_typedef(name: &str, abi: Abi) -> Option<Type> {
    match name {
        "bool" | "_Bool" => Some(Type::Bool),
        // A configuration option sets their width, but 64-bit kernels have no choice.
        "phys_addr_t" | "dma_addr_t" | "resource_size_t" | "sector_t" | "blkcnt_t"
            if abi.word == IntType::U64 =>
        {
            Some(Type::Int(IntType::U64))
        }
        _ => fixed_typedef(name).map(|(rank, signed)| Type::Int(integer(rank, signed, abi))),
    }
}
