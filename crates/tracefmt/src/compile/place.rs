//! Expressions that designate storage: fields, variables, members and elements.

use std::rc::Rc;

use tracemill_model::{ByteOrder, Extent, IntType};

use super::{Binding, Compiler, Typed};
use crate::node::{Node, Slot, Space, Value};
use crate::syntax::tree::{Expr, Operator, Prefix};
use crate::types::{Member, Type};
use crate::{Cause, FieldDecl, Storage};

#[derive(Clone)]
pub(super) enum Place {
    /// At an address.
    Memory(Node, Type),
    /// In a local variable, or in some bits of one.
    Local(Slot, Type, Option<Bits>),
    /// Nowhere: just a value.
    Value(Typed),
}

/// `width` bits of an integer, the lowest of which is bit `shift`.
#[derive(Clone, Copy)]
pub(super) struct Bits {
    shift: u64,
    width: u64,
}

impl Bits {
    fn extract(self, holder: Node, int: IntType) -> Node {
        let wide = IntType::U64.with_sign(int.signed);
        let raised =
            holder.apply(Operator::ShiftLeft, wide, Node::number(64 - self.shift - self.width));
        raised.apply(Operator::ShiftRight, wide, Node::number(64 - self.width))
    }

    fn insert(self, holder: Node, value: Node) -> Node {
        let (int, mask) = (IntType::U64, u64::MAX >> (64 - self.width) << self.shift);
        let value = value.apply(Operator::ShiftLeft, int, Node::number(self.shift));
        let kept = holder.apply(Operator::And, int, Node::number(!mask));
        kept.apply(Operator::Or, int, value.apply(Operator::And, int, Node::number(mask)))
    }
}

impl Place {
    pub fn ty(&self) -> &Type {
        match self {
            Self::Memory(_, ty) | Self::Local(_, ty, _) | Self::Value(Typed { ty, .. }) => ty,
        }
    }

    fn unsupported(what: &str) -> Self {
        Self::Value(Typed::unsupported(what))
    }
}

/// Constants that need no BTF. Kernels before 4.1 left those of softirqs and timers unresolved.
fn fixed_constant(name: &str) -> Option<u64> {
    let position =
        |names: &[&str], name| (0..).zip(names).find(|(_, known)| **known == name).map(|(n, _)| n);
    let softirqs = [
        "HI",
        "TIMER",
        "NET_TX",
        "NET_RX",
        "BLOCK",
        "BLOCK_IOPOLL",
        "TASKLET",
        "SCHED",
        "HRTIMER",
        "RCU",
    ];
    match name {
        "NULL" | "false" | "DUMP_PREFIX_NONE" | "HRTIMER_NORESTART" => Some(0),
        "true" | "DUMP_PREFIX_ADDRESS" | "HRTIMER_RESTART" => Some(1),
        "DUMP_PREFIX_OFFSET" => Some(2),
        "IRQ_POLL_SOFTIRQ" => Some(5),
        _ => position(&softirqs, name.strip_suffix("_SOFTIRQ")?),
    }
}

/// `REC->ent` is the header, whose members the format lists under other names.
fn header_field(expr: &Expr) -> Option<&'static str> {
    let Expr::Member(header, member) = expr else { return None };
    let names = ["common_type", "common_flags", "common_preempt_count", "common_pid"];
    let name = names.into_iter().find(|name| name.strip_prefix("common_") == Some(member));
    name.filter(|_| header.as_field() == Some("ent"))
}

impl<'a> Compiler<'a> {
    pub(super) fn place(&mut self, expr: &'a Expr) -> Place {
        if let Some(name) = expr.as_field().or_else(|| header_field(expr)) {
            return match self.field(name, |_| true) {
                Some(field) => self.field_place(field),
                None => Place::unsupported(&format!("the event has no field `{name}`")),
            };
        }
        match expr {
            Expr::String(text) => {
                let ty = Type::Array(Rc::new(Type::Int(IntType::U8)), Some(text.len() as u64 + 1));
                Place::Memory(self.literal(text), ty)
            }
            Expr::Name(name) => self.name(name),
            Expr::Prefix(Prefix::Dereference, pointer) => {
                let pointer = self.expression(pointer);
                self.dereference(pointer)
            }
            Expr::Index(sides) => {
                let (array, index) = (self.place(&sides[0]), self.expression(&sides[1]));
                self.element(array, index)
            }
            Expr::Member(record, name) => {
                let record = self.place(record);
                self.member(record, name)
            }
            _ => Place::Value(self.expression(expr)),
        }
    }

    fn field_place(&self, field: &FieldDecl) -> Place {
        let declared = self.field_type(field);
        let extent = Extent::Fixed { offset: field.offset, len: field.size };
        let ty = match (field.storage, field.int(self.abi), &declared) {
            (Storage::Located { .. }, ..) => Type::Int(IntType::U32),
            (Storage::Scalar, Some(_), Type::Pointer(_))
                if field.size == self.abi.word.size().into() =>
            {
                declared
            }
            (Storage::Scalar, Some(_), Type::Bool) if field.size == 1 => declared,
            // The file's size and sign are the truth, whatever a typedef turns out to be.
            (Storage::Scalar, Some(int), _)
                if !field.type_name.starts_with("struct ")
                    && !field.type_name.starts_with("union ") =>
            {
                Type::Int(int.int_type())
            }
            (Storage::Scalar, ..) => declared,
            (Storage::Array(len), ..) => {
                let element = match (field.element(self.abi), &declared) {
                    (_, Type::Pointer(_)) | (None, _) => declared,
                    (Some(int), _) => Type::Int(int),
                };
                let counted = || u64::from(field.size).checked_div(self.size_of(&element).ok()?);
                let len = len.map(u64::from).or_else(|| (field.size > 0).then(counted)?);
                return Place::Memory(
                    Node::Bytes(field.extent(self.abi)),
                    Type::Array(Rc::new(element), len),
                );
            }
        };
        Place::Memory(Node::Bytes(extent), ty)
    }

    fn name(&mut self, name: &str) -> Place {
        if let Some(local) = self.locals.iter().rev().find(|local| local.name == name) {
            self.used_fields.add(local.fields);
            return match &local.binding {
                Binding::Slots(slot, ty) => Place::Local(slot.clone(), ty.clone(), None),
                Binding::Value(Typed { node, ty: ty @ Type::Array(..) }) => {
                    Place::Memory(node.clone(), ty.clone())
                }
                Binding::Value(value) => Place::Value(value.clone()),
                Binding::Table(_) => Place::unsupported("a table of names is used as a value"),
            };
        }
        if name == "p" {
            return Place::Value(Typed { node: seq_start(), ty: Type::Seq.pointer_to() });
        }
        let from_btf = || self.kernel.btf.as_ref()?.constant(name, &self.format.system);
        // The kernel's style keeps capitals for constants.
        let cause =
            if name.contains(char::is_uppercase) { Cause::Constant } else { Cause::Variable };
        Place::Value(
            match fixed_constant(name).map(|value| (value, IntType::I32)).or_else(from_btf) {
                Some((value, int)) => Typed::int(Node::number(value), int),
                None => Typed::unknown(cause(name.to_owned())),
            },
        )
    }

    pub(super) fn dereference(&self, pointer: Typed) -> Place {
        match (&pointer.node, &pointer.ty) {
            (Node::Field(_), Type::Pointer(_)) => Place::Value(Typed::unknown(Cause::KernelMemory)),
            (_, Type::Pointer(target)) => Place::Memory(pointer.node.clone(), (**target).clone()),
            _ => Place::Value(Typed::spoilt([&pointer], "`*` is applied to a number")),
        }
    }

    fn element(&mut self, array: Place, index: Typed) -> Place {
        if let Place::Local(slot, Type::Array(element, _), bits) = &array {
            let Some(bits) = bits else {
                let slot = Slot { index: Some(Box::new(index.node)), ..slot.clone() };
                return Place::Local(slot, (**element).clone(), None);
            };
            // An array inside a union has no slots of its own, only some bits of the union's.
            let part = || {
                let bit_offset =
                    index.node.as_number()?.checked_mul(self.size_of(element).ok()? * 8)?;
                let ty = self.complete(element);
                let member = Member { name: String::new(), ty, bit_offset, bit_width: None };
                self.member_at(array.clone(), bits.width / 8, member)
            };
            return part().unwrap_or_else(|| Place::unsupported("cannot reach an element"));
        }
        let start = self.read(array);
        if let (Node::Field(_), Type::Pointer(_)) = (&start.node, &start.ty) {
            return self.dereference(start);
        }
        let fixed = match (&start.node, &start.ty, index.node.as_number()) {
            (Node::Bytes(_), Type::Pointer(element), Some(index)) => {
                self.size_of(element).ok().and_then(|size| size.checked_mul(index))
            }
            _ => None,
        };
        let pointer = match fixed {
            Some(distance) => Typed { node: self.offset(start.node, distance), ty: start.ty },
            None => self.binary(Operator::Add, start, index),
        };
        self.dereference(pointer)
    }

    /// An address in the event stays a fixed offset, so that reading it is one load.
    fn offset(&self, address: Node, distance: u64) -> Node {
        let moved = |offset: u32| offset.checked_add(distance.try_into().ok()?);
        match address {
            Node::Bytes(Extent::Fixed { offset, .. } | Extent::Rest { offset })
                if let Some(offset) = moved(offset) =>
            {
                Node::Bytes(Extent::Rest { offset })
            }
            _ => address.apply(Operator::Add, self.abi.word, Node::number(distance)),
        }
    }

    pub(super) fn member(&mut self, record: Place, name: &str) -> Place {
        let ty = match (self.complete(record.ty()), name) {
            (Type::Seq, "buffer") => {
                return Place::Value(Typed { node: seq_start(), ty: Type::string() });
            }
            (Type::Seq, "len") => return Place::Value(Typed::int(Node::SeqLen, self.abi.word)),
            // `p->seq` is the buffer inside; and `ktime_t` was once a union around its number.
            (Type::Seq, "seq") | (Type::Int(_), "tv64") => return record,
            (Type::Record(ty), _) => ty,
            (Type::Unknown(cause), _) => {
                let record = self.read(record);
                return Place::Value(Typed::spoilt([&record, &Typed::unknown(cause)], ""));
            }
            _ => return Place::unsupported(&format!("`.{name}` is applied to a number")),
        };
        let Some(member) = self.find_member(&ty, name, 0) else {
            return Place::Value(Typed::unknown(Cause::Type(format!("member {name}"))));
        };
        let member = Member { ty: self.complete(&member.ty), ..member };
        self.member_at(record, ty.size, member)
            .unwrap_or_else(|| Place::unsupported(&format!("cannot reach `.{name}`")))
    }

    fn member_at(&self, record: Place, record_size: u64, member: Member) -> Option<Place> {
        let Member { ty, bit_offset, bit_width, .. } = member;
        let width = bit_width.or_else(|| self.size_of(&ty).ok()?.checked_mul(8));
        // Big-endian machines fill a word from its high end.
        let bits = |holder_bits: u64, offset: u64| {
            let width = width.filter(|width| *width > 0 && holder_bits <= 64)?;
            let after = holder_bits.checked_sub(offset.checked_add(width)?)?;
            Some(Bits {
                shift: if self.abi.order == ByteOrder::Big { after } else { offset },
                width,
            })
        };
        let extracted = |holder: Node, bits: Bits| {
            let int = self.packed(&ty)?;
            Some(Place::Value(Typed {
                node: bits.extract(holder, int),
                ty: self.promoted_bits(&ty, bits),
            }))
        };
        match record {
            Place::Memory(address, _) if bit_width.is_none() => {
                Some(Place::Memory(self.offset(address, bit_offset / 8), ty))
            }
            Place::Memory(address, _) => {
                let unit = self.packed(&ty)?.with_sign(false);
                let start = bit_offset / u64::from(unit.bits()) * u64::from(unit.size());
                let holder = self.load(self.offset(address, start), unit);
                extracted(holder, bits(unit.bits().into(), bit_offset - start * 8)?)
            }
            Place::Local(slot, _, outer) => {
                let bits = bits(record_size * 8, bit_offset)?;
                let shift = bits.shift + outer.map_or(0, |outer| outer.shift);
                (shift + bits.width <= 64).then_some(Place::Local(
                    slot,
                    ty,
                    Some(Bits { shift, ..bits }),
                ))
            }
            Place::Value(value) => extracted(value.node, bits(record_size * 8, bit_offset)?),
        }
    }

    /// A bit-field that is narrower than `int` is computed with as an `int`.
    fn promoted_bits(&self, ty: &Type, bits: Bits) -> Type {
        match ty {
            Type::Int(int) if bits.width < u64::from(int.bits()).min(32) => Type::INT,
            Type::Int(int) if bits.width == 32 => Type::Int(IntType::U32.with_sign(int.signed)),
            _ => ty.clone(),
        }
    }

    fn load(&self, address: Node, int: IntType) -> Node {
        match address {
            Node::Bytes(Extent::Fixed { offset, .. } | Extent::Rest { offset }) => {
                Node::Field(self.abi.field(offset, int))
            }
            Node::Unknown(_) => address,
            _ => Node::Load(int, Box::new(address)),
        }
    }

    /// The value in a place. An array becomes a pointer to its first element.
    pub(super) fn read(&self, place: Place) -> Typed {
        let ty = self.complete(place.ty());
        match (place, self.packed(&ty), &ty) {
            (Place::Value(value), ..) => value,
            (Place::Memory(address, _), _, Type::Array(element, _)) => {
                Typed { node: address, ty: Type::Pointer(element.clone()) }
            }
            (Place::Memory(address, _), Some(int), _) => {
                Typed { node: self.load(address, int), ty }
            }
            (Place::Local(slot, _, Some(bits)), Some(int), _) => Typed {
                node: bits.extract(Node::Local(slot), int),
                ty: self.promoted_bits(&ty, bits),
            },
            (Place::Local(slot, ..), Some(_), _) => Typed { node: Node::Local(slot), ty },
            (Place::Memory(address, _), _, Type::Unknown(cause)) => {
                Typed { node: Node::spoilt([&address, &Node::unknown(cause.clone())]), ty }
            }
            _ => Typed::unsupported("a struct or a local array is used as a value"),
        }
    }

    pub(super) fn address_of(&self, place: Place) -> Typed {
        match place {
            Place::Memory(address, ty) => Typed { node: address, ty: ty.pointer_to() },
            Place::Value(value) => Typed::spoilt([&value], "`&` is applied to a value"),
            Place::Local(_, ty, _) => Typed {
                node: Node::unknown(Cause::unsupported("`&` is applied to a local variable")),
                ty: ty.pointer_to(),
            },
        }
    }

    /// Stores `value`, and yields it as converted.
    pub(super) fn store(&self, place: Place, value: Typed) -> Typed {
        let Place::Local(slot, ty, bits) = place else {
            return Typed::spoilt([&self.read(place)], "only local variables can be assigned to");
        };
        let Typed { node, ty } = self.convert(value, ty);
        let Some(bits) = bits else { return Typed { node: Node::Store(slot, Box::new(node)), ty } };
        let stored = Node::Store(slot.clone(), Box::new(bits.insert(Node::Local(slot), node)));
        Typed { node: bits.extract(stored, self.packed(&ty).unwrap_or(IntType::U64)), ty }
    }

    pub(super) fn assign(
        &mut self,
        operator: Option<Operator>,
        sides: &'a [Expr; 2],
        yields_old: bool,
    ) -> Typed {
        let outer = std::mem::take(&mut self.used_fields);
        let (place, mut value) = (self.place(&sides[0]), self.expression(&sides[1]));
        self.note_source_of(&sides[0]);
        self.used_fields.add(outer);
        let is_copied = operator.is_some() || matches!(place, Place::Local(_, _, Some(_)));
        if is_copied && !is_small(&place) {
            return Typed::unsupported("a computed element is changed in place");
        }
        if let Some(operator) = operator {
            value = self.binary(operator, self.read(place.clone()), value);
        }
        if !yields_old {
            return self.store(place, value);
        }
        let (old, kept) = (self.read(place.clone()), self.new_slots(1));
        let steps = [Node::Store(kept.clone(), Box::new(old.node)), self.store(place, value).node];
        let steps = steps.into_iter().map(|step| Node::Discard(Box::new(step)));
        Typed { node: Node::Sequence(steps.chain([Node::Local(kept)]).collect()), ty: old.ty }
    }

    /// Notes that the variable under `target` now holds something of the fields just used.
    fn note_source_of(&mut self, target: &Expr) {
        match target {
            Expr::Member(outer, _) => self.note_source_of(outer),
            Expr::Index(sides) => self.note_source_of(&sides[0]),
            Expr::Name(name) => {
                if let Some(local) = self.locals.iter_mut().rev().find(|local| local.name == name) {
                    local.fields.add(self.used_fields);
                }
            }
            _ => {}
        }
    }
}

/// Whether copying the place repeats no side effect and no sizeable tree.
fn is_small(place: &Place) -> bool {
    match place {
        Place::Local(Slot { index: Some(index), .. }, ..) => {
            matches!(
                **index,
                Node::Const(_) | Node::Field(_) | Node::Local(Slot { index: None, .. })
            )
        }
        Place::Local(..) => true,
        Place::Memory(node, _) | Place::Value(Typed { node, .. }) => {
            matches!(node, Node::Unknown(_))
        }
    }
}

fn seq_start() -> Node {
    Node::Const(Value::at(Space::Seq, 0))
}
