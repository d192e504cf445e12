//! Type names to types: the format's own definitions first, then fixed typedefs, then BTF.

use std::rc::Rc;

use tracemill_model::IntType;

use super::Compiler;
use crate::syntax::parse_type;
use crate::syntax::tree::{BaseType, Declaration, Declarator, Expr, Rank, Tag, TypeName};
use crate::types::{MAX_TYPE_DEPTH, Member, Record, Type, integer, kernel_typedef};
use crate::{Cause, FieldDecl};

impl<'a> Compiler<'a> {
    pub(super) fn type_name(&mut self, name: &'a TypeName) -> Type {
        let base = self.base_type(&name.base);
        self.declared(base, &name.declarator)
    }

    pub(super) fn base_type(&mut self, base: &'a BaseType) -> Type {
        match base {
            BaseType::TypeOf(operand) => self.type_of(operand),
            BaseType::Record { tag, name, members } => {
                let record = self.lay_out(*tag, members);
                self.records.extend(name.as_deref().map(|name| ((*tag, name), record.clone())));
                record
            }
            _ => self.simple_type(base),
        }
    }

    fn simple_type(&self, base: &BaseType) -> Type {
        match base {
            BaseType::Void => Type::Void,
            BaseType::Integer { rank, signed } => {
                let default = *rank != Rank::Char || self.kernel.char_is_signed();
                Type::Int(integer(*rank, signed.unwrap_or(default), self.abi))
            }
            BaseType::Named(tag, name) => {
                let own = self.records.get(&(*tag, name));
                let fixed = || kernel_typedef(name, self.abi).filter(|_| *tag == Tag::Typedef);
                own.cloned().or_else(fixed).unwrap_or(Type::Named(*tag, name.clone()))
            }
            _ => Type::Unknown(Cause::unsupported("a type cannot be inferred")),
        }
    }

    /// A field's type as it is declared, or an element's if the field is an array.
    pub(super) fn field_type(&self, field: &FieldDecl) -> Type {
        match parse_type(&field.type_name) {
            Ok(name) => pointers(self.simple_type(&name.base), name.declarator.pointers),
            Err(_) => Type::Unknown(Cause::Type(field.type_name.clone())),
        }
    }

    pub(super) fn declared(&mut self, base: Type, declarator: &'a Declarator) -> Type {
        let mut ty = pointers(base, declarator.pointers);
        for dimension in declarator.dimensions.iter().rev() {
            let len = dimension.as_ref().and_then(|len| self.expression(len).node.as_number());
            ty = Type::Array(Rc::new(ty), len).bounded();
        }
        ty
    }

    /// The type of an operand of `sizeof` or `typeof`, where arrays stay arrays.
    pub(super) fn type_of(&mut self, operand: &'a Expr) -> Type {
        let used = self.used_fields;
        let ty = match operand {
            Expr::Type(name) => self.type_name(name),
            _ => match (self.place(operand).ty().clone(), operand) {
                // The parser cannot tell an unfamiliar typedef from a variable.
                (Type::Unknown(cause), Expr::Name(name)) => {
                    match self.complete(&Type::Named(Tag::Typedef, name.clone())) {
                        Type::Unknown(_) if !name.ends_with("_t") => Type::Unknown(cause),
                        typedef => typedef,
                    }
                }
                (ty, _) => ty,
            },
        };
        self.used_fields = used;
        ty
    }

    /// Looks up a type that is only named. This is the one place where a type needs BTF.
    pub(super) fn complete(&self, ty: &Type) -> Type {
        let btf = || self.kernel.btf.as_ref();
        match ty {
            Type::Named(tag, name) => btf()
                .and_then(|btf| btf.type_named(*tag, name, &self.format.system))
                .unwrap_or_else(|| Type::Unknown(Cause::Type(tag.spell(name)))),
            Type::Btf(reference) => btf().map_or(Type::Void, |btf| btf.resolve(*reference)),
            _ => ty.clone(),
        }
    }

    pub(super) fn size_of(&self, ty: &Type) -> Result<u64, Cause> {
        self.size_and_alignment(ty).map(|(size, _)| size)
    }

    fn size_and_alignment(&self, ty: &Type) -> Result<(u64, u64), Cause> {
        let (mut ty, mut count) = (self.complete(ty), 1u64);
        for _ in 0..MAX_TYPE_DEPTH {
            let (size, align) = match ty {
                Type::Array(element, Some(len)) => {
                    (ty, count) = (self.complete(&element), count.saturating_mul(len));
                    continue;
                }
                Type::Unknown(cause) => return Err(cause),
                Type::Void => (1, 1),
                Type::Record(record) => (record.size, record.align),
                _ => match ty.storage(self.abi) {
                    Some(int) => (int.size().into(), int.size().into()),
                    None => break,
                },
            };
            return Ok((size.saturating_mul(count).min(u32::MAX.into()), align));
        }
        Err(Cause::unsupported("the size of a type is not stated"))
    }

    /// Places the members of a struct or union as GCC does.
    fn lay_out(&mut self, tag: Tag, declarations: &'a [Declaration]) -> Type {
        let (mut members, mut next, mut end, mut record_align) = (Vec::new(), 0u64, 0, 1);
        for declaration in declarations {
            let base = self.base_type(&declaration.base);
            for declarator in &declaration.declarators {
                let ty = self.declared(base.clone(), declarator);
                let (size, align) = match self.size_and_alignment(&ty) {
                    Ok(both) => both,
                    Err(cause) => return Type::Unknown(cause),
                };
                // A width that depends on the unknown comes from `BUILD_BUG_ON_ZERO`, and was 0.
                let width = declarator.bit_width.as_ref().map(|width| self.expression(width).node);
                let bit_width = width.map(|width| width.as_number().unwrap_or(0).min(size * 8));
                let unit = align * 8;
                let bit_offset = match bit_width {
                    _ if tag == Tag::Union => 0,
                    Some(width) if width > 0 && next % unit + width <= size * 8 => next,
                    _ => next.next_multiple_of(unit),
                };
                next = bit_offset + bit_width.unwrap_or(size * 8);
                end = next.max(end);
                let name = declarator.name.clone().unwrap_or_default();
                if !name.is_empty() || bit_width.is_none() {
                    record_align = align.max(record_align);
                    members.push(Member { name, ty, bit_offset, bit_width });
                }
            }
        }
        let size = end.div_ceil(8).next_multiple_of(record_align);
        let depth = 1 + members.iter().map(|member| member.ty.depth()).max().unwrap_or(0);
        Type::Record(Rc::new(Record { size, align: record_align, members, depth })).bounded()
    }

    /// Finds a member, looking into anonymous ones too. Its offset is from the start of `record`.
    pub(super) fn find_member(
        &mut self,
        record: &Record,
        name: &str,
        depth: usize,
    ) -> Option<Member> {
        self.spend(record.members.len() / 16);
        record.members.iter().find_map(|member| {
            if member.name == name {
                return Some(member.clone());
            }
            let is_open = member.name.is_empty() && depth < MAX_TYPE_DEPTH && self.works();
            let Type::Record(inner) = is_open.then(|| self.complete(&member.ty))? else {
                return None;
            };
            let found = self.find_member(&inner, name, depth + 1)?;
            Some(Member { bit_offset: member.bit_offset + found.bit_offset, ..found })
        })
    }

    /// The integer that holds a scalar, or a struct or union that is no larger than one.
    pub(super) fn packed(&self, ty: &Type) -> Option<IntType> {
        match ty {
            Type::Record(record) => IntType::new(record.size.next_power_of_two(), false)
                .filter(|int| u64::from(int.size()) == record.size),
            _ => ty.storage(self.abi),
        }
    }
}

fn pointers(base: Type, count: usize) -> Type {
    (0..count).fold(base, |ty, _| ty.pointer_to())
}
