//! Operators and conversions.

use tracemill_model::IntType;

use super::{Compiler, Typed};
use crate::node::Node;
use crate::syntax::tree::{Expr, Number, Operator, Prefix, Rank, TypeName};
use crate::types::{Type, common, integer, promoted};

impl<'a> Compiler<'a> {
    pub(super) fn expression(&mut self, expr: &'a Expr) -> Typed {
        if !self.works() {
            return Typed::unsupported("the format is too complex");
        }
        match expr {
            Expr::Number(number) => self.number(*number),
            Expr::String(_)
            | Expr::Name(_)
            | Expr::Member(..)
            | Expr::Index(_)
            | Expr::Prefix(Prefix::Dereference, _) => {
                let place = self.place(expr);
                self.read(place)
            }
            Expr::Prefix(prefix, operand) => self.prefix(*prefix, operand),
            Expr::Binary(operator, sides) => {
                let (left, right) = (self.expression(&sides[0]), self.expression(&sides[1]));
                self.binary(*operator, left, right)
            }
            Expr::LogicalAnd(sides) | Expr::LogicalOr(sides) => {
                let (left, right) = (self.expression(&sides[0]).node, self.expression(&sides[1]));
                let right = self.convert(right, Type::Bool).node;
                let node = match expr {
                    Expr::LogicalAnd(_) => left.choose(right, Node::number(0)),
                    _ => left.choose(Node::number(1), right),
                };
                Typed::int(node, IntType::I32)
            }
            Expr::Comma(sides) => {
                let (first, last) = (self.effect(&sides[0]), self.expression(&sides[1]));
                Typed { node: Node::Sequence(vec![first, last.node]), ty: last.ty }
            }
            Expr::Conditional { test, then, otherwise } => {
                self.conditional(test, then.as_deref(), otherwise)
            }
            Expr::Assign { operator, sides, yields_old } => {
                self.assign(*operator, sides, *yields_old)
            }
            Expr::Cast(name, operand) => self.cast(name, operand),
            Expr::Call(name, arguments) => self.call(name, arguments),
            Expr::Block(statements) => self.statement_expression(statements),
            Expr::List(_) | Expr::Type(_) => {
                Typed::unsupported("a list or a type is used as a value")
            }
        }
    }

    /// A literal has the first type that holds it; a decimal one stays signed if it can.
    fn number(&self, Number { value, is_unsigned, longs, is_decimal }: Number) -> Typed {
        let ranks = [Rank::Int, Rank::Long, Rank::LongLong].into_iter().skip(longs);
        let mut candidates =
            ranks.flat_map(|rank| [true, false].map(|sign| integer(rank, sign, self.abi)));
        let int = candidates.find(|int| {
            let is_allowed = if int.signed { !is_unsigned } else { is_unsigned || !is_decimal };
            is_allowed && value <= u64::MAX >> (64 - int.bits() + u8::from(int.signed))
        });
        Typed::int(Node::number(value), int.unwrap_or(IntType::U64))
    }

    fn prefix(&mut self, prefix: Prefix, operand: &'a Expr) -> Typed {
        let constant = |value: i64| Typed::int(Node::number(value.cast_unsigned()), IntType::I32);
        match prefix {
            Prefix::SizeOf => {
                let ty = self.type_of(operand);
                Typed::int(
                    self.size_of(&ty).map_or_else(Node::unknown, Node::number),
                    self.abi.word,
                )
            }
            Prefix::AddressOf => {
                let place = self.place(operand);
                self.address_of(place)
            }
            _ => {
                let operand = self.expression(operand);
                match prefix {
                    Prefix::Minus => self.binary(Operator::Subtract, constant(0), operand),
                    Prefix::Complement => self.binary(Operator::Xor, operand, constant(-1)),
                    Prefix::Not => self.binary(Operator::Equal, operand, constant(0)),
                    _ => self.binary(Operator::Add, operand, constant(0)),
                }
            }
        }
    }

    pub(super) fn binary(&mut self, operator: Operator, left: Typed, right: Typed) -> Typed {
        use Operator::*;
        let (Some(left_int), Some(right_int)) =
            (left.ty.storage(self.abi), right.ty.storage(self.abi))
        else {
            return Typed::spoilt([&left, &right], "an operand is not a number");
        };
        match (operator, &left.ty, &right.ty) {
            (Subtract, Type::Pointer(target), Type::Pointer(_)) => {
                let long = self.abi.word.with_sign(true);
                let size = self.size_of(target).map_or_else(Node::unknown, Node::number);
                Typed::int(
                    left.node.apply(Subtract, long, right.node).apply(Divide, long, size),
                    long,
                )
            }
            (Add | Subtract, Type::Pointer(target), _) => {
                let word = self.abi.word;
                let distance = match self.size_of(target) {
                    Ok(1) => right.node,
                    size => right.node.apply(
                        Multiply,
                        word,
                        size.map_or_else(Node::unknown, Node::number),
                    ),
                };
                Typed { node: left.node.apply(operator, word, distance), ty: left.ty }
            }
            (Add, _, Type::Pointer(_)) => self.binary(Add, right, left),
            (ShiftLeft | ShiftRight, ..) => {
                let int = promoted(left_int);
                Typed::int(left.node.apply(operator, int, right.node), int)
            }
            _ => {
                let int = common(left_int, right_int);
                let (left, right) =
                    (self.convert(left, Type::Int(int)), self.convert(right, Type::Int(int)));
                let node = left.node.apply(operator, int, right.node);
                Typed::int(node, if operator.compares() { IntType::I32 } else { int })
            }
        }
    }

    fn conditional(
        &mut self,
        test: &'a Expr,
        then: Option<&'a Expr>,
        otherwise: &'a Expr,
    ) -> Typed {
        let mut test = self.expression(test);
        let then = match then {
            Some(then) => self.expression(then),
            None if matches!(test.node, Node::Const(_) | Node::Field(_)) => test.clone(),
            None => {
                let slot = self.new_slots(1);
                test.node = Node::Store(slot.clone(), Box::new(test.node));
                Typed { node: Node::Local(slot), ty: test.ty.clone() }
            }
        };
        let otherwise = self.expression(otherwise);
        let ty = match (&then.ty, &otherwise.ty) {
            (pointer @ Type::Pointer(_), _) | (_, pointer @ Type::Pointer(_)) => pointer.clone(),
            (Type::Unknown(_), other) | (other, Type::Unknown(_)) => other.clone(),
            (left, right) => match (left.storage(self.abi), right.storage(self.abi)) {
                (Some(left), Some(right)) => Type::Int(common(left, right)),
                _ => left.clone(),
            },
        };
        let [then, otherwise] = [then, otherwise].map(|arm| match ty {
            Type::Int(_) => self.convert(arm, ty.clone()).node,
            _ => arm.node,
        });
        Typed { node: test.node.choose(then, otherwise), ty }
    }

    fn cast(&mut self, name: &'a TypeName, operand: &'a Expr) -> Typed {
        let ty = self.type_name(name);
        match operand {
            Expr::List(_) => self.compound_literal(&ty, operand),
            _ => {
                let operand = self.expression(operand);
                self.convert(operand, ty)
            }
        }
    }

    /// Converts as a cast or an assignment does.
    pub(super) fn convert(&self, value: Typed, to: Type) -> Typed {
        let to = self.complete(&to);
        let node = match (&to, value.ty.storage(self.abi), to.storage(self.abi)) {
            (Type::Void, ..) => value.node,
            (Type::Unknown(cause), ..) => {
                Node::spoilt([&value.node, &Node::unknown(cause.clone())])
            }
            (Type::Bool, Some(from), _) if value.ty != Type::Bool => {
                value.node.apply(Operator::NotEqual, from, Node::number(0))
            }
            (_, Some(from), Some(to)) => {
                let keeps_value =
                    from == to || from.size() < to.size() && (to.signed || !from.signed);
                if keeps_value { value.node } else { value.node.cast(to) }
            }
            // A small struct is passed to `printf` as the integer that holds it.
            _ if self.packed(&value.ty).is_some() && self.packed(&to).is_some() => value.node,
            _ => Typed::spoilt([&value], "a value cannot be converted").node,
        };
        Typed { node, ty: to }
    }
}
