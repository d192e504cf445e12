//! Prints types, which C++ wraps around a name: `void (*` before it and `)(int)` after.

use super::print::{Printer, Scope};
use super::tree::{Id, Node};

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Plain,
    Function,
    Array,
}

impl Printer<'_> {
    /// Follows template parameters to their arguments.
    fn resolve(&self, mut id: Id, mut scope: Scope) -> Option<(Id, Scope)> {
        while let Node::Parameter(index) = self.nodes[id]
            && !self.is_in_lambda
        {
            (id, scope) = self.argument(index, scope)?;
        }
        Some((id, scope))
    }

    /// What a pointer or reference points to, and its sign. A reference to a reference is one.
    fn pointee(&mut self, id: Id) -> Option<(Id, Scope, &'static str)> {
        let sign = |is_rvalue| if is_rvalue { "&&" } else { "&" };
        match self.nodes[id] {
            Node::Pointer(to) => Some((to, self.scope, "*")),
            Node::MemberPointer { member, .. } => Some((member, self.scope, "::*")),
            Node::Reference { to, is_rvalue } => {
                let mut scope = self.scope;
                if matches!(self.nodes[to], Node::Parameter(_)) && !self.is_in_lambda {
                    scope = *self.first_scopes.entry(to).or_insert(scope);
                }
                let (to, scope) = self.resolve(to, scope)?;
                Some(match self.nodes[to] {
                    Node::Reference { to, is_rvalue: too } => (to, scope, sign(is_rvalue && too)),
                    _ => (to, scope, sign(is_rvalue)),
                })
            }
            _ => None,
        }
    }

    fn shape(&mut self, id: Id, scope: Scope) -> Option<Shape> {
        let (id, scope) = self.resolve(id, scope)?;
        self.within(scope, |this| match this.nodes[id] {
            Node::Signature { .. } => Some(Shape::Function),
            Node::Array(..) => Some(Shape::Array),
            Node::Qualified(inner, _) => this.shape(inner, scope),
            _ => Some(Shape::Plain),
        })
    }

    /// Returns whether it has opened a parenthesis that `after_name` will close.
    pub fn before_name(&mut self, id: Id) -> Option<bool> {
        let (id, scope) = self.resolve(id, self.scope)?;
        self.within(scope, |this| match this.nodes[id] {
            Node::Pointer(_) | Node::Reference { .. } | Node::MemberPointer { .. } => {
                this.before_pointer(id)
            }
            Node::Qualified(inner, qualifier) => {
                let is_open = this.before_name(inner)?;
                // `const T` says no more than `T` if that is constant already.
                let (inner, _) = this.resolve(inner, scope)?;
                let is_repeated =
                    matches!(this.nodes[inner], Node::Qualified(_, it) if it == qualifier);
                this.put(if is_repeated { "" } else { qualifier });
                Some(is_open)
            }
            Node::Array(of, _) => this.before_name(of),
            Node::Signature { returns: None, .. } => Some(false),
            Node::Signature { returns: Some(returns), .. } => {
                let is_open = this.before_name(returns)?;
                this.put(if is_open { "" } else { " " });
                Some(is_open)
            }
            _ => this.plain(id).map(|_| false),
        })
    }

    fn before_pointer(&mut self, id: Id) -> Option<bool> {
        let (to, scope, sign) = self.pointee(id)?;
        let is_open = self.within(scope, |this| this.before_name(to))?;
        let shape = self.shape(to, scope)?;
        let class =
            if let Node::MemberPointer { class, .. } = self.nodes[id] { Some(class) } else { None };
        let is_tight = self.last == ' ' || class.is_none() && matches!(self.last, '(' | '*');
        self.put(match shape {
            Shape::Plain if class.is_some() => " ",
            Shape::Plain => "",
            Shape::Function if is_tight => "(",
            Shape::Function | Shape::Array => " (",
        });
        if let Some(class) = class {
            self.print(class)?;
        }
        self.put(sign);
        Some(is_open || shape != Shape::Plain)
    }

    pub fn after_name(&mut self, id: Id, is_in_array: bool) -> Option<()> {
        let nodes = self.nodes;
        let (id, scope) = self.resolve(id, self.scope)?;
        self.within(scope, |this| match nodes[id] {
            Node::Pointer(_) | Node::Reference { .. } | Node::MemberPointer { .. } => {
                let (to, scope, _) = this.pointee(id)?;
                if this.shape(to, scope)? != Shape::Plain {
                    this.put(")");
                }
                this.within(scope, |this| this.after_name(to, false))
            }
            Node::Qualified(inner, _) => this.after_name(inner, is_in_array),
            Node::Array(of, length) => {
                this.put(if is_in_array { "[" } else { " [" }).list(length.as_slice())?;
                this.put("]").after_name(of, true)
            }
            Node::Signature { returns, ref parameters, ref qualifiers } => {
                this.put("(").list(parameters)?.put(")").put(qualifiers);
                returns.map_or(Some(()), |returns| this.after_name(returns, false))
            }
            _ => Some(()),
        })
    }
}
