//! Questions to BTF, answered in the compiler's terms.
//!
//! Names are not unique across a kernel's source files. Where definitions disagree, the one in the
//! module named like the event's system wins; failing that there is no answer, rather than a guess.

use std::rc::Rc;

use tracemill_model::IntType;

use super::blob::{RawType, kind};
use super::{Btf, TypeRef};
use crate::Cause;
use crate::syntax::tree::Tag;
use crate::types::{Member, Record, Type};

/// How many typedefs and qualifiers may stand before a type.
const MAX_ALIASES: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Parameter {
    pub name: Vec<u8>,
    pub kind: ParameterKind,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ParameterKind {
    Signed,
    /// Unsigned, or a pointer.
    Hex,
    Enum(Vec<(Vec<u8>, u64)>),
    /// Passed by value, in as many registers as its size needs.
    Aggregate {
        kind: &'static str,
        size: u64,
    },
    /// `...`
    Rest,
}

impl Btf {
    pub(crate) fn constant(&self, name: &str, system: &str) -> Option<(u64, IntType)> {
        let values = self.named(name.as_bytes()).filter_map(|(ty, raw)| {
            let (_, value) =
                self.enumerators(ty, raw).find(|(found, _)| *found == name.as_bytes())?;
            // C gives an enumerator the type `int` if it fits one.
            let fits =
                [IntType::I32, enum_type(raw)?].into_iter().find(|int| int.wrap(value) == value);
            Some((ty, (value, fits.unwrap_or(IntType::U64))))
        });
        self.agreed(values, system, PartialEq::eq)
    }

    pub(crate) fn type_named(&self, tag: Tag, name: &str, system: &str) -> Option<Type> {
        let kinds: &[u32] = match tag {
            Tag::Struct => &[kind::STRUCT],
            Tag::Union => &[kind::UNION],
            Tag::Enum => &[kind::ENUM, kind::ENUM64],
            Tag::Typedef => &[kind::TYPEDEF],
        };
        let types = self.named(name.as_bytes()).filter(|(ty, raw)| {
            kinds.contains(&raw.kind()) && self.string(*ty, raw.name_offset()) == name.as_bytes()
        });
        self.agreed(types.map(|(ty, _)| (ty, self.resolve(ty))), system, same_layout)
    }

    pub(crate) fn parameters(&self, function: &[u8]) -> Option<Vec<Parameter>> {
        let functions = self.named(function).filter(|(_, raw)| raw.kind() == kind::FUNC);
        let prototypes = functions.filter_map(|(ty, raw)| {
            let prototype = self.raw(TypeRef { id: raw.size_or_type(), ..ty })?;
            let parameters = prototype.items().map(|[name, id]| Parameter {
                name: self.string(ty, name).to_vec(),
                kind: self.parameter_kind(TypeRef { id, ..ty }),
            });
            Some((ty, parameters.take(16).collect()))
        });
        self.agreed(prototypes, "", PartialEq::eq)
    }

    fn agreed<T>(
        &self,
        definitions: impl Iterator<Item = (TypeRef, T)>,
        system: &str,
        same: fn(&T, &T) -> bool,
    ) -> Option<T> {
        let is_own = |ty: TypeRef| self.blobs_of(ty).is_some_and(|(blob, _)| blob.name == system);
        let (own, others): (Vec<_>, Vec<_>) = definitions.partition(|(ty, _)| is_own(*ty));
        let mut candidates = if own.is_empty() { others } else { own };
        let (_, last) = candidates.pop()?;
        candidates.iter().all(|(_, other)| same(other, &last)).then_some(last)
    }

    /// Reads one level of a type; its members and elements stay [`Type::Btf`].
    pub(crate) fn resolve(&self, ty: TypeRef) -> Type {
        let part = |id| Type::Btf(TypeRef { id, ..ty });
        let resolved = self.without_aliases(ty).and_then(|raw| match raw.kind() {
            kind::INT if raw.word(3) >> 24 & 4 != 0 => Some(Type::Bool),
            kind::INT => IntType::new(raw.size_or_type().into(), is_signed(raw)).map(Type::Int),
            kind::ENUM | kind::ENUM64 => enum_type(raw).map(Type::Int),
            kind::PTR if raw.size_or_type() == 0 => Some(Type::Void.pointer_to()),
            kind::PTR => Some(part(raw.size_or_type()).pointer_to()),
            kind::ARRAY => Some(Type::Array(Rc::new(part(raw.word(3))), Some(raw.word(5).into()))),
            kind::STRUCT | kind::UNION => Some(Type::Record(Rc::new(self.record(ty, raw)))),
            _ => None,
        });
        resolved.unwrap_or_else(|| Type::Unknown(Cause::unsupported("a type in BTF is not usable")))
    }

    fn record(&self, ty: TypeRef, raw: RawType<'_>) -> Record {
        let members = raw.items().map(|[name, id, position]| {
            let member = TypeRef { id, ..ty };
            // Without the flag, a bit-field's width is in its integer type instead.
            let (bit_offset, bit_width) = match self.without_aliases(member) {
                _ if raw.kind_flag() => (position & 0xff_ffff, position >> 24),
                Some(int) if int.kind() == kind::INT => {
                    let (offset, width) = (int.word(3) >> 16 & 0xff, int.word(3) & 0xff);
                    let is_whole = u64::from(width) == u64::from(int.size_or_type()) * 8;
                    (position.saturating_add(offset), if is_whole { 0 } else { width })
                }
                _ => (position, 0),
            };
            Member {
                name: String::from_utf8_lossy(self.string(ty, name)).into_owned(),
                ty: Type::Btf(member),
                bit_offset: bit_offset.into(),
                bit_width: (bit_width > 0).then_some(bit_width.into()),
            }
        });
        let size = u64::from(raw.size_or_type());
        // BTF does not record alignment; this is the most that the size allows.
        Record {
            size,
            align: 1 << size.trailing_zeros().min(3),
            members: members.collect(),
            depth: 1,
        }
    }

    fn without_aliases(&self, mut ty: TypeRef) -> Option<RawType<'_>> {
        use kind::*;
        for _ in 0..MAX_ALIASES {
            let raw = self.raw(ty)?;
            if !matches!(raw.kind(), TYPEDEF | VOLATILE | CONST | RESTRICT | TYPE_TAG) {
                return Some(raw);
            }
            ty.id = raw.size_or_type();
        }
        None
    }

    fn enumerators<'a>(
        &'a self,
        ty: TypeRef,
        raw: RawType<'a>,
    ) -> impl Iterator<Item = (&'a [u8], u64)> {
        let int = IntType::U32.with_sign(raw.kind_flag());
        let narrow = raw.items().take_while(move |_| raw.kind() == kind::ENUM);
        let wide = raw.items().take_while(move |_| raw.kind() == kind::ENUM64);
        let narrow = narrow.map(move |[name, value]| (name, int.wrap(value.into())));
        let wide = wide.map(|[name, low, high]| (name, u64::from(high) << 32 | u64::from(low)));
        narrow.chain(wide).map(move |(name, value)| (self.string(ty, name), value))
    }

    fn parameter_kind(&self, ty: TypeRef) -> ParameterKind {
        let Some(raw) = self.without_aliases(ty) else { return ParameterKind::Rest };
        let aggregate = |kind| ParameterKind::Aggregate { kind, size: raw.size_or_type().into() };
        match raw.kind() {
            kind::INT if is_signed(raw) => ParameterKind::Signed,
            kind::ENUM => ParameterKind::Enum(
                self.enumerators(ty, raw).map(|(name, value)| (name.to_vec(), value)).collect(),
            ),
            kind::STRUCT => aggregate("STRUCT"),
            kind::UNION => aggregate("UNION"),
            kind::ENUM64 => aggregate("ENUM64"),
            _ => ParameterKind::Hex,
        }
    }
}

fn is_signed(int: RawType<'_>) -> bool {
    int.word(3) >> 24 & 1 != 0
}

fn enum_type(raw: RawType<'_>) -> Option<IntType> {
    IntType::new(raw.size_or_type().into(), raw.kind_flag())
}

/// Each module has its own id for what a pointer points to.
fn same_layout(left: &Type, right: &Type) -> bool {
    matches!((left, right), (Type::Pointer(_), Type::Pointer(_))) || left == right
}
