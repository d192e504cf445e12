//! The grammar of expressions, which appear in template arguments and `decltype`.

use super::operators::operator;
use super::parser::Parser;
use super::tree::{Id, Node};

impl<'a> Parser<'a> {
    pub fn expression(&mut self) -> Option<Id> {
        self.deeper(|this| match this.peek() {
            [b'L', _] => this.literal().filter(|_| this.eat("E")),
            [b'T', _] => this.template_parameter(),
            [b'0'..=b'9', _] | [b'o', b'n'] => this.unresolved_name(None),
            [b's', b'r'] => {
                this.take(2)?;
                let is_path = !this.has_old_scopes && this.peek()[0].is_ascii_digit();
                let scope = if is_path { this.path(false)? } else { this.any_type()? };
                this.unresolved_name(Some(scope))
            }
            _ => {
                let node = this.operation()?;
                Some(this.add(node))
            }
        })
    }

    fn unresolved_name(&mut self, scope: Option<Id>) -> Option<Id> {
        let name = self.name_in(scope)?;
        self.with_arguments(name)
    }

    fn literal(&mut self) -> Option<Id> {
        self.expect("L")?;
        if self.eat("_Z") || self.eat("Z") {
            return self.encoding(true);
        }
        let of = self.any_type()?;
        let is_negative = self.eat("n");
        match self.take_while(|byte| *byte != b'E')? {
            "" => Some(of),
            digits => Some(self.add(Node::Literal { of, is_negative, digits })),
        }
    }

    fn list(&mut self, end: &str) -> Option<Id> {
        let items = self.until(end, Self::expression)?;
        Some(self.add(Node::Pack(items)))
    }

    fn operation(&mut self) -> Option<Node<'a>> {
        Some(match self.take(2)? {
            "fp" if self.eat("T") => Node::Name("this"),
            "fp" => Node::FunctionParameter(self.index(10)? + 1),
            "sp" => Node::Expansion(self.expression()?),
            "sZ" => Node::PackSize(self.expression()?),
            "st" => Node::Between("sizeof (", self.any_type()?, ")"),
            "at" => Node::Between("alignof (", self.any_type()?, ")"),
            "nx" => Node::Between("noexcept(", self.expression()?, ")"),
            "gs" => Node::Between("::", self.expression()?, ""),
            "tr" => Node::Builtin("throw"),
            "il" => Node::Braces(None, self.until("E", Self::expression)?),
            "tl" => Node::Braces(Some(self.any_type()?), self.until("E", Self::expression)?),
            "cl" => Node::Call(self.expression()?, self.until("E", Self::expression)?),
            "cv" => Node::Cast(
                self.any_type()?,
                if self.eat("_") { self.list("E")? } else { self.expression()? },
            ),
            "sc" => Node::NamedCast("static_cast<", self.any_type()?, self.expression()?),
            "dc" => Node::NamedCast("dynamic_cast<", self.any_type()?, self.expression()?),
            "cc" => Node::NamedCast("const_cast<", self.any_type()?, self.expression()?),
            "rc" => Node::NamedCast("reinterpret_cast<", self.any_type()?, self.expression()?),
            "qu" => Node::Conditional([self.expression()?, self.expression()?, self.expression()?]),
            "nw" | "na" => Node::New {
                placement: self.list("_")?,
                of: self.any_type()?,
                initializer: match () {
                    () if self.eat("E") => None,
                    () if self.eat("pi") => Some(self.list("E")?),
                    () => Some(self.expression()?),
                },
            },
            code @ ("pp" | "mm") if !self.eat("_") => {
                Node::Postfix(self.expression()?, operator(code)?.0)
            }
            code => match operator(code)? {
                (spelling, 1) => Node::Prefix(spelling, self.expression()?),
                (spelling, _) => Node::Binary(self.expression()?, spelling, self.expression()?),
            },
        })
    }
}
