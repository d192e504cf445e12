//! Statement expressions: declarations and control flow.

use std::mem;
use std::rc::Rc;

use super::place::Place;
use super::{Binding, Compiler, Local, Typed};
use crate::node::{Node, Slot, Space, Value};
use crate::syntax::tree::{BaseType, Declaration, Declarator, Designator, Expr, Statement, Tag};
use crate::types::{Type, promoted};

/// How many values the local variables of one format may hold.
const MAX_SLOTS: usize = 1 << 14;

/// How many variables may be in scope; a name is found by searching them.
const MAX_LOCALS: usize = 256;

const NOTHING: Node = Node::number(0);

impl<'a> Compiler<'a> {
    /// `({ ...; value; })`
    pub(super) fn statement_expression(&mut self, statements: &'a [Statement]) -> Typed {
        let (last, before) = match statements.split_last() {
            Some((Statement::Expr(last), before)) => (Some(last), before),
            _ => (None, statements),
        };
        let scope = self.locals.len();
        let mut nodes: Vec<_> = before.iter().map(|statement| self.statement(statement)).collect();
        let last =
            last.map_or(Typed { node: NOTHING, ty: Type::Void }, |last| self.expression(last));
        self.locals.truncate(scope);
        nodes.retain(|node| node.as_number().is_none());
        if nodes.is_empty() {
            return last;
        }
        nodes.push(last.node);
        Typed { node: Node::Sequence(nodes), ty: last.ty }
    }

    /// An expression that is evaluated for its effects. If those are unknown, so is all that follows.
    pub(super) fn effect(&mut self, expr: &'a Expr) -> Node {
        // `min` checks its types with `(void)(&a == &b)`, which we could not evaluate.
        if !expr.may_have_effects() {
            return NOTHING;
        }
        let node = self.expression(expr).node;
        match (expr, &node) {
            (_, Node::Const(_)) => NOTHING,
            // A variable of an unknown type is unknown already.
            (Expr::Assign { .. }, Node::Unknown(causes))
                if causes.iter().all(|cause| cause.name().is_some()) =>
            {
                NOTHING
            }
            (_, Node::Unknown(_) | Node::Printf(_)) => node,
            // The variable remembers that it is unknown.
            (Expr::Assign { .. }, _) => Node::Discard(Box::new(node)),
            _ => node.choose(NOTHING, NOTHING),
        }
    }

    fn statement(&mut self, statement: &'a Statement) -> Node {
        self.spend(1);
        match statement {
            Statement::Expr(expr) => self.effect(expr),
            Statement::Declare(declaration) => self.declaration(declaration),
            Statement::Block(statements) => {
                let scope = self.locals.len();
                let nodes = statements.iter().map(|statement| self.statement(statement)).collect();
                self.locals.truncate(scope);
                Node::Sequence(nodes)
            }
            Statement::If { test, then, otherwise } => {
                let (test, then) = (self.expression(test).node, self.statement(then));
                test.choose(then, otherwise.as_ref().map_or(NOTHING, |other| self.statement(other)))
            }
            Statement::Loop { test, step, body, tests_first } => {
                let work_before = self.work_left;
                let test = test.as_ref().map_or(Node::number(1), |test| self.expression(test).node);
                let body = self.statement(body);
                let step = step.as_ref().map_or(NOTHING, |step| self.effect(step));
                let cost = 1 + work_before - self.work_left;
                Node::Loop { parts: Box::new([test, body, step]), tests_first: *tests_first, cost }
            }
            Statement::Switch(value, statements) => self.switch(value, statements),
            Statement::Case(_) => Typed::unsupported("a `case` is inside another statement").node,
            Statement::Break => Node::Const(Value::at(Space::Break, 0)),
            Statement::Continue => Node::Const(Value::at(Space::Continue, 0)),
        }
    }

    fn switch(&mut self, value: &'a Expr, statements: &'a [Statement]) -> Node {
        let value = self.expression(value);
        let Some(int) = value.ty.storage(self.abi).map(promoted) else {
            return Typed::spoilt([&value], "`switch` is not given a number").node;
        };
        let (mut labels, mut body, scope) = (Vec::new(), Vec::new(), self.locals.len());
        for statement in statements {
            match statement {
                Statement::Case(None) => labels.push((None, body.len())),
                Statement::Case(Some(label)) => {
                    let label = self.expression(label);
                    let Some(number) = label.node.as_number() else {
                        self.locals.truncate(scope);
                        return Typed::spoilt([&label], "a `case` is not constant").node;
                    };
                    labels.push((Some(int.wrap(number)), body.len()));
                }
                _ => body.push(self.statement(statement)),
            }
        }
        self.locals.truncate(scope);
        Node::Switch { value: Box::new(value.node), labels, body }
    }

    fn declaration(&mut self, Declaration { base, declarators }: &'a Declaration) -> Node {
        let base_type = self.base_type(base);
        let mut stores = Vec::new();
        for declarator in declarators {
            let Some(name) = &declarator.name else { continue };
            if self.locals.len() >= MAX_LOCALS {
                return Typed::unsupported("there are too many local variables").node;
            }
            let outer = mem::take(&mut self.used_fields);
            let binding = self.bind(base, base_type.clone(), declarator, &mut stores);
            self.locals.push(Local { name, binding, fields: self.used_fields });
            self.used_fields.add(outer);
        }
        if stores.is_empty() { NOTHING } else { sequence_of_effects(stores) }
    }

    /// Decides where a variable lives, and adds the stores that initialise it.
    fn bind(
        &mut self,
        base: &BaseType,
        base_type: Type,
        declarator: &'a Declarator,
        stores: &mut Vec<Node>,
    ) -> Binding<'a> {
        let ty = self.declared(base_type, declarator);
        match (base, &ty, &declarator.initial) {
            (BaseType::Named(Tag::Struct, name), _, Some(Expr::List(entries)))
                if name.starts_with("trace_print_flags") =>
            {
                Binding::Table(entries)
            }
            (_, Type::Array(element, _), Some(Expr::String(text))) => {
                let ty = Type::Array(element.clone(), Some(text.len() as u64 + 1));
                Binding::Value(Typed { node: self.literal(text), ty })
            }
            (BaseType::Inferred, _, Some(initial)) => {
                let (value, slot) = (self.expression(initial), self.new_slots(1));
                stores.push(Node::Store(slot.clone(), Box::new(value.node)));
                Binding::Slots(slot, value.ty)
            }
            (_, Type::Array(element, len), initial) => {
                self.bind_array(element, *len, initial.as_ref(), stores)
            }
            (.., initial) => {
                let ty = self.complete(&ty);
                if self.packed(&ty).is_none() {
                    // The initialiser still says which fields to show.
                    initial.iter().for_each(|initial| drop(self.expression(initial)));
                    return Binding::Value(self.unusable(ty));
                }
                let slot = self.new_slots(1);
                self.initialise(&slot, &ty, initial.as_ref(), stores);
                Binding::Slots(slot, ty)
            }
        }
    }

    fn unusable(&self, ty: Type) -> Typed {
        match ty {
            Type::Unknown(cause) => Typed::unknown(cause),
            _ => Typed::unsupported("a local variable is larger than eight bytes"),
        }
    }

    fn bind_array(
        &mut self,
        element: &Type,
        len: Option<u64>,
        initial: Option<&'a Expr>,
        stores: &mut Vec<Node>,
    ) -> Binding<'a> {
        let element = self.complete(element);
        let (mut values, mut next) = (Vec::new(), 0u64);
        if let Some(Expr::List(entries)) = initial {
            for (designator, value) in entries {
                if let Some(Designator::Index(index)) = designator {
                    let index = self.expression(index);
                    let Some(number) = index.node.as_number() else {
                        let Typed { ty, .. } = Typed::spoilt([&index], "an index is not constant");
                        return Binding::Value(self.unusable(ty));
                    };
                    next = number;
                }
                values.push((next, value));
                next = next.saturating_add(1);
            }
        }
        let len =
            len.or(values.iter().map(|(index, _)| index.saturating_add(1)).max()).unwrap_or(0);
        let count = usize::try_from(len)
            .ok()
            .filter(|count| *count <= MAX_SLOTS.saturating_sub(self.slot_count));
        let (Some(count), Some(_)) = (count, self.packed(&element)) else {
            return Binding::Value(self.unusable(element));
        };
        let array = self.new_slots(count);
        self.spend(count);
        let values: std::collections::BTreeMap<_, _> = values.into_iter().collect();
        for (index, first) in (0..len).zip(array.first..).filter(|_| initial.is_some()) {
            let slot = Slot { first, len: 1, index: None };
            match values.get(&index) {
                Some(value) => self.initialise(&slot, &element, Some(value), stores),
                None => stores.push(Node::Store(slot, Box::new(NOTHING))),
            }
        }
        Binding::Slots(array, Type::Array(Rc::new(element), Some(len)))
    }

    fn initialise(
        &mut self,
        slot: &Slot,
        ty: &Type,
        initial: Option<&'a Expr>,
        stores: &mut Vec<Node>,
    ) {
        let whole = Place::Local(slot.clone(), ty.clone(), None);
        match (ty, initial) {
            (Type::Record(record), None | Some(Expr::List(_))) => {
                stores.push(Node::Store(slot.clone(), Box::new(NOTHING)));
                let Some(Expr::List(entries)) = initial else { return };
                for ((designator, value), position) in entries.iter().zip(0..) {
                    let name = match designator {
                        Some(Designator::Member(name)) => name,
                        _ => record.members.get(position).map_or("", |member| &member.name),
                    };
                    let (member, value) =
                        (self.member(whole.clone(), name), self.expression(value));
                    stores.push(match self.store(member, value).node {
                        unknown @ Node::Unknown(_) => Node::Store(slot.clone(), Box::new(unknown)),
                        store => store,
                    });
                }
            }
            (_, Some(Expr::List(entries))) => {
                self.initialise(slot, ty, entries.first().map(|entry| &entry.1), stores)
            }
            (_, Some(value)) => {
                let value = self.expression(value);
                stores.push(self.store(whole, value).node);
            }
            (_, None) => {}
        }
    }

    /// `(type){ ... }`
    pub(super) fn compound_literal(&mut self, ty: &Type, list: &'a Expr) -> Typed {
        let ty = self.complete(ty);
        if let (Type::Int(_), Expr::List(entries)) = (&ty, list)
            && let [(_, only)] = &entries[..]
        {
            let value = self.expression(only);
            return self.convert(value, ty);
        } else if self.packed(&ty).is_none() {
            return self.unusable(ty);
        }
        let (slot, mut stores) = (self.new_slots(1), Vec::new());
        self.initialise(&slot, &ty, Some(list), &mut stores);
        Typed { node: Node::Sequence(vec![sequence_of_effects(stores), Node::Local(slot)]), ty }
    }
}

fn sequence_of_effects(nodes: Vec<Node>) -> Node {
    Node::Sequence(nodes.into_iter().map(|node| Node::Discard(Box::new(node))).collect())
}
