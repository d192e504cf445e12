//! Prints expressions, with parentheses around every operand but the simplest.

use super::print::Printer;
use super::tree::{Id, Node};

impl Printer<'_> {
    pub fn operand(&mut self, id: Id) -> Option<&mut Self> {
        match self.nodes[id] {
            Node::Name(_) | Node::Scoped(..) | Node::Braces(..) | Node::FunctionParameter(_) => {
                self.print(id)
            }
            _ => Some(self.put("(").print(id)?.put(")")),
        }
    }

    pub fn expression(&mut self, id: Id) -> Option<&mut Self> {
        let nodes = self.nodes;
        Some(match nodes[id] {
            Node::Literal { of, is_negative, digits } => {
                self.literal(of, if is_negative { "-" } else { "" }, digits)?
            }
            Node::FunctionParameter(number) => self.put("{parm#").put(&number.to_string()).put("}"),
            Node::Prefix("&", of) if let Some(name) = self.plain_member_function(of) => {
                self.put("&").print(name)?
            }
            Node::Prefix(sign, of) => self.put(sign).operand(of)?,
            Node::Postfix(of, sign) => self.operand(of)?.put(sign),
            Node::Binary(left, "[]", right) => self.operand(left)?.put("[").print(right)?.put("]"),
            Node::Binary(left, ">", right) => {
                self.put("(").operand(left)?.put(">").operand(right)?.put(")")
            }
            Node::Binary(left, sign, right) => self.operand(left)?.put(sign).operand(right)?,
            Node::Conditional([test, yes, no]) => {
                self.operand(test)?.put("?").operand(yes)?.put(" : ").operand(no)?
            }
            Node::Call(callee, ref arguments) => {
                let name = if let Node::Function(name, _) = nodes[callee] { name } else { callee };
                self.operand(name)?.put("(").list(arguments)?.put(")")
            }
            Node::Cast(to, of) => self.put("(").print(to)?.put(")").operand(of)?,
            Node::NamedCast(cast, to, of) => {
                self.put(cast).print(to)?.put(">(").print(of)?.put(")")
            }
            Node::Braces(of, ref items) => self.list(of.as_slice())?.put("{").list(items)?.put("}"),
            Node::New { placement, of, initializer } => {
                self.put("new ");
                if !matches!(&nodes[placement], Node::Pack(items) if items.is_empty()) {
                    self.operand(placement)?.put(" ");
                }
                self.print(of)?;
                if let Some(initializer) = initializer { self.operand(initializer)? } else { self }
            }
            Node::PackSize(of) => {
                let len = self.pack_len(of).unwrap_or(0);
                self.put(&len.to_string())
            }
            _ => return None,
        })
    }

    /// The name of a function in a scope that has no qualifiers, whose address needs no more.
    fn plain_member_function(&self, id: Id) -> Option<Id> {
        let Node::Function(name, signature) = self.nodes[id] else { return None };
        let is_plain = matches!(&self.nodes[signature], Node::Signature { qualifiers, .. } if qualifiers.is_empty());
        (is_plain && matches!(self.nodes[name], Node::Scoped(..))).then_some(name)
    }

    fn literal(&mut self, of: Id, sign: &str, digits: &str) -> Option<&mut Self> {
        let builtin = if let Node::Builtin(name) = self.nodes[of] { name } else { "" };
        let suffix = match (builtin, sign, digits) {
            ("bool", "", "0") => return Some(self.put("false")),
            ("bool", "", "1") => return Some(self.put("true")),
            ("int", ..) => "",
            ("unsigned int", ..) => "u",
            ("long", ..) => "l",
            ("unsigned long", ..) => "ul",
            ("long long", ..) => "ll",
            ("unsigned long long", ..) => "ull",
            ("float" | "double" | "long double", ..) => {
                return Some(
                    self.put("(").print(of)?.put(")").put(sign).put("[").put(digits).put("]"),
                );
            }
            _ => return Some(self.put("(").print(of)?.put(")").put(sign).put(digits)),
        };
        Some(self.put(sign).put(digits).put(suffix))
    }
}
