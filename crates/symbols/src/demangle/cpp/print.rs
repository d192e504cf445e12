//! Prints names. A template parameter is looked up only now, as one node can stand in several
//! functions and mean something else in each.

use rustc_hash::FxHashMap;

use super::DEEPEST;
use super::tree::{Id, Node};
use crate::demangle::LONGEST;

/// A position in `Printer::scopes`.
pub(super) type Scope = Option<usize>;

pub(super) struct Printer<'a> {
    pub nodes: &'a [Node<'a>],
    text: String,
    /// The last character that was written, even if it has been taken back since.
    pub last: char,
    /// The arguments of each function template that was entered, and the scope around it.
    scopes: Vec<(&'a [Id], Scope)>,
    pub scope: Scope,
    /// Where a reference to a parameter was first printed, which fixes its meaning.
    pub first_scopes: FxHashMap<Id, Scope>,
    /// Which element of a pack is being printed.
    pack_index: usize,
    /// There the parameters are `auto`.
    pub is_in_lambda: bool,
    /// The arguments that the type of a conversion operator refers to.
    own_arguments: Option<&'a [Id]>,
    depth: u32,
    steps: usize,
}

impl<'a> Printer<'a> {
    pub fn new(nodes: &'a [Node<'a>]) -> Self {
        Self {
            nodes,
            text: String::new(),
            last: ' ',
            scopes: Vec::new(),
            scope: None,
            first_scopes: FxHashMap::default(),
            pack_index: 0,
            is_in_lambda: false,
            own_arguments: None,
            depth: 0,
            steps: 0,
        }
    }

    pub fn whole(mut self, root: Id) -> Option<String> {
        self.print(root)?;
        Some(self.text)
    }

    pub fn put(&mut self, text: &str) -> &mut Self {
        self.text.push_str(text);
        self.last = text.chars().next_back().unwrap_or(self.last);
        self
    }

    /// Runs in `scope`, within the limits of depth, time and length.
    pub fn within<T>(
        &mut self,
        scope: Scope,
        run: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        self.steps += 1;
        if self.depth > 2 * DEEPEST || self.steps > 4 * LONGEST || self.text.len() > LONGEST {
            return None;
        }
        let outer = std::mem::replace(&mut self.scope, scope);
        self.depth += 1;
        let result = run(self);
        self.depth -= 1;
        self.scope = outer;
        result
    }

    fn enter(&mut self, arguments: Option<&'a [Id]>) -> Scope {
        let Some(arguments) = arguments else { return self.scope };
        self.scopes.push((arguments, self.scope));
        Some(self.scopes.len() - 1)
    }

    /// What a template parameter stands for, and the scope in which that is to be read.
    pub fn argument(&self, index: usize, scope: Scope) -> Option<(Id, Scope)> {
        let (arguments, outer) = self.scopes[scope?];
        let argument = *arguments.get(index)?;
        match &self.nodes[argument] {
            Node::Pack(pack) => Some((*pack.get(self.pack_index)?, outer)),
            _ => Some((argument, outer)),
        }
    }

    pub fn print(&mut self, id: Id) -> Option<&mut Self> {
        self.before_name(id)?;
        self.after_name(id, false)?;
        Some(self)
    }

    /// Empty packs at the end take their commas with them.
    pub fn list(&mut self, items: &[Id]) -> Option<&mut Self> {
        let mut end = self.text.len();
        for (index, item) in items.iter().enumerate() {
            let start = self.put(if index > 0 { ", " } else { "" }).text.len();
            if self.print(*item)?.text.len() > start {
                end = self.text.len();
            }
        }
        self.text.truncate(end);
        Some(self)
    }

    /// Anything but the types that wrap around a name.
    pub fn plain(&mut self, id: Id) -> Option<&mut Self> {
        let nodes = self.nodes;
        Some(match nodes[id] {
            Node::Name(name) | Node::Builtin(name) => self.put(name),
            Node::Between(before, inner, after) => self.put(before).print(inner)?.put(after),
            Node::Pair(first, between, second, after) => {
                self.print(first)?.put(between).print(second)?.put(after)
            }
            Node::Numbered(prefix, number) => self.put(prefix).put(&number.to_string()).put("}"),
            Node::Scoped(scope, name) | Node::Local(scope, name) => {
                self.print(scope)?.put("::").print(name)?
            }
            Node::Structor(prefix, class) => self.put(prefix).put(class),
            Node::Operator(spelling) => {
                let is_word = spelling.starts_with(char::is_alphabetic);
                self.put(if is_word { "operator " } else { "operator" }).put(spelling.trim_end())
            }
            Node::Conversion(to) => {
                let scope = self.enter(self.own_arguments);
                self.within(scope, |this| this.put("operator ").print(to).map(drop))?;
                self
            }
            Node::Template(name, ref arguments) => {
                let outer = self.own_arguments.replace(arguments);
                self.print(name)?.own_arguments = outer;
                self.put(if self.last == '<' { " <" } else { "<" }).list(arguments)?;
                self.put(if self.last == '>' { " >" } else { ">" })
            }
            Node::Lambda(ref parameters, number) => {
                let outer = std::mem::replace(&mut self.is_in_lambda, true);
                self.put("{lambda(").list(parameters)?.is_in_lambda = outer;
                self.put(")#").put(&number.to_string()).put("}")
            }
            Node::Parameter(index) => self.put("auto:").put(&(index + 1).to_string()),
            Node::Function(name, signature) => self.function(name, signature)?,
            Node::Pack(ref items) => self.list(items)?,
            Node::Expansion(pattern) => self.expansion(pattern)?,
            _ => self.expression(id)?,
        })
    }

    fn function(&mut self, name: Id, signature: Id) -> Option<&mut Self> {
        let nodes = self.nodes;
        let own = if let Node::Local(_, entity) = nodes[name] { entity } else { name };
        let arguments = if let Node::Template(_, it) = &nodes[own] { Some(&it[..]) } else { None };
        let scope = self.enter(arguments);
        self.within(scope, |this| this.before_name(signature))?;
        self.print(name)?.within(scope, |this| this.after_name(signature, false))?;
        Some(self)
    }

    fn expansion(&mut self, pattern: Id) -> Option<&mut Self> {
        let Some(len) = self.pack_len(pattern) else {
            return Some(self.operand(pattern)?.put("..."));
        };
        let outer = self.pack_index;
        for index in 0..len {
            self.pack_index = index;
            self.put(if index > 0 { ", " } else { "" }).print(pattern)?;
        }
        self.pack_index = outer;
        Some(self)
    }

    /// Of the first pack that a pattern mentions.
    pub fn pack_len(&mut self, pattern: Id) -> Option<usize> {
        let nodes = self.nodes;
        let (first, second, rest): (_, _, &[Id]) = match nodes[pattern] {
            Node::Parameter(index) if !self.is_in_lambda => {
                let Node::Pack(pack) = &nodes[*self.scopes[self.scope?].0.get(index)?] else {
                    return None;
                };
                return Some(pack.len());
            }
            Node::Between(_, one, _)
            | Node::Qualified(one, _)
            | Node::Pointer(one)
            | Node::Reference { to: one, .. }
            | Node::Literal { of: one, .. }
            | Node::Prefix(_, one)
            | Node::Postfix(one, _) => (Some(one), None, &[]),
            Node::Pair(one, _, other, _)
            | Node::Scoped(one, other)
            | Node::MemberPointer { class: one, member: other }
            | Node::Binary(one, _, other)
            | Node::Cast(one, other)
            | Node::NamedCast(_, one, other) => (Some(one), Some(other), &[]),
            Node::Array(of, length) => (length, Some(of), &[]),
            Node::Template(one, ref rest) | Node::Call(one, ref rest) => (Some(one), None, rest),
            Node::Signature { returns: one, parameters: ref rest, .. }
            | Node::Braces(one, ref rest) => (one, None, rest),
            Node::Pack(ref rest) => (None, None, rest),
            Node::Conditional(ref rest) => (None, None, rest),
            _ => return None,
        };
        let mut parts = first.iter().chain(&second).chain(rest);
        self.within(self.scope, |this| parts.find_map(|part| this.pack_len(*part)))
    }
}
