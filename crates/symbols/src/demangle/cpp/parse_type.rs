//! The grammar of types.

use super::parser::Parser;
use super::tree::{Id, Node};

#[rustfmt::skip]
const BUILTINS: [(&str, &str); 38] = [
    ("v", "void"), ("b", "bool"), ("c", "char"), ("a", "signed char"), ("h", "unsigned char"),
    ("s", "short"), ("t", "unsigned short"), ("i", "int"), ("j", "unsigned int"),
    ("l", "long"), ("m", "unsigned long"), ("x", "long long"), ("y", "unsigned long long"),
    ("n", "__int128"), ("o", "unsigned __int128"), ("w", "wchar_t"), ("z", "..."),
    ("f", "float"), ("d", "double"), ("e", "long double"), ("g", "__float128"),
    ("Du", "char8_t"), ("Ds", "char16_t"), ("Di", "char32_t"), ("Dh", "half"),
    ("Da", "auto"), ("Dc", "decltype(auto)"), ("Dn", "decltype(nullptr)"),
    ("Df", "decimal32"), ("Dd", "decimal64"), ("De", "decimal128"),
    ("DF16_", "_Float16"), ("DF32_", "_Float32"), ("DF64_", "_Float64"), ("DF128_", "_Float128"),
    ("DF32x", "_Float32x"), ("DF64x", "_Float64x"), ("DF16b", "std::bfloat16_t"),
];

impl<'a> Parser<'a> {
    pub fn any_type(&mut self) -> Option<Id> {
        if let [b'a'..=b'z' | b'D', _] = self.peek()
            && let Some((_, name)) = BUILTINS.iter().find(|(code, _)| self.eat(code))
        {
            return Some(self.add(Node::Builtin(name)));
        }
        let id = self.deeper(|this| match this.peek() {
            [b'S', next] if next != b't' => {
                let known = this.substitution()?;
                let id = this.with_arguments(known)?;
                Some((id, id != known))
            }
            _ => Some((this.new_type()?, true)),
        });
        let (id, is_new) = id?;
        self.substitutions.extend(is_new.then_some(id));
        Some(id)
    }

    fn new_type(&mut self) -> Option<Id> {
        match self.peek() {
            [b'r' | b'V' | b'K' | b'F', _] | [b'D', b'o'] => self.qualified_type(),
            [b'T', _] => {
                let parameter = self.template_parameter()?;
                if self.peek()[0] != b'I' || self.is_in_conversion {
                    return Some(parameter);
                }
                self.substitutions.push(parameter);
                self.with_arguments(parameter)
            }
            [b'P' | b'R' | b'O' | b'C' | b'G' | b'A' | b'M' | b'D' | b'u' | b'U', _] => {
                let node = self.compound_type()?;
                Some(self.add(node))
            }
            _ => Some(self.name()?.0),
        }
    }

    fn compound_type(&mut self) -> Option<Node<'a>> {
        Some(match self.take(1)? {
            "P" => Node::Pointer(self.any_type()?),
            "R" => Node::Reference { to: self.any_type()?, is_rvalue: false },
            "O" => Node::Reference { to: self.any_type()?, is_rvalue: true },
            "C" => Node::Qualified(self.any_type()?, " _Complex"),
            "G" => Node::Qualified(self.any_type()?, " _Imaginary"),
            "M" => Node::MemberPointer { class: self.any_type()?, member: self.any_type()? },
            "A" => {
                let length = if self.eat("_") { None } else { Some(self.dimension()?) };
                Node::Array(self.any_type()?, length)
            }
            "u" => Node::Between("", self.source_name()?, ""),
            "U" => {
                let qualifier = self.source_name()?;
                let qualifier = self.with_arguments(qualifier)?;
                Node::Pair(self.any_type()?, " ", qualifier, "")
            }
            _ if self.eat("p") => Node::Expansion(self.any_type()?),
            _ if self.eat("v") => {
                self.eat("_");
                let length = self.dimension()?;
                Node::Pair(self.any_type()?, " __vector(", length, ")")
            }
            _ if self.eat("t") || self.eat("T") => {
                Node::Between("decltype (", self.expression().filter(|_| self.eat("E"))?, ")")
            }
            _ => return None,
        })
    }

    fn dimension(&mut self) -> Option<Id> {
        let length = match self.take_while(u8::is_ascii_digit)? {
            "" => self.expression()?,
            digits => self.add(Node::Name(digits)),
        };
        self.eat("_").then_some(length)
    }

    /// Also a function type, whose qualifiers are those of `this`.
    fn qualified_type(&mut self) -> Option<Id> {
        let qualifiers = self.qualifiers();
        let exceptions = if self.eat("Do") { " noexcept" } else { "" };
        if !self.eat("F") {
            let plain = self.any_type()?;
            return Some(qualifiers.iter().fold(plain, |id, it| self.add(Node::Qualified(id, it))));
        }
        self.eat("Y");
        let (returns, parameters) = (Some(self.any_type()?), self.parameters()?);
        let qualifiers = [exceptions, &qualifiers.concat(), self.reference_qualifier()].concat();
        self.expect("E")?;
        Some(self.add(Node::Signature { returns, parameters, qualifiers }))
    }

    pub fn qualifiers(&mut self) -> Vec<&'static str> {
        let all = [("r", " restrict"), ("V", " volatile"), ("K", " const")];
        let mut found: Vec<_> = all.iter().filter(|it| self.eat(it.0)).map(|it| it.1).collect();
        found.reverse();
        found
    }

    pub fn reference_qualifier(&mut self) -> &'static str {
        [("R", " &"), ("O", " &&")].iter().find(|it| self.eat(it.0)).map_or("", |it| it.1)
    }

    pub fn parameters(&mut self) -> Option<Vec<Id>> {
        let mut parameters = Vec::new();
        while !matches!(self.peek(), [0 | b'E' | b'.', _] | [b'R' | b'O', b'E']) {
            parameters.push(self.any_type()?);
        }
        match parameters[..] {
            [] => None,
            [only] if matches!(self.nodes[only], Node::Builtin("void")) => Some(Vec::new()),
            _ => Some(parameters),
        }
    }

    pub fn template_parameter(&mut self) -> Option<Id> {
        self.expect("T")?;
        let index = self.index(10)?;
        Some(self.add(Node::Parameter(index)))
    }
}
