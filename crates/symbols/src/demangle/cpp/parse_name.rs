//! The grammar of names.

use super::operators::operator;
use super::parser::Parser;
use super::tree::{Id, Node};

/// Each code, what it stands for, that in full, and the name of its constructors.
const ABBREVIATIONS: [(&str, &str, &str, &str); 6] = [
    ("a", "std::allocator", "std::allocator", "allocator"),
    ("b", "std::basic_string", "std::basic_string", "basic_string"),
    (
        "s",
        "std::string",
        "std::basic_string<char, std::char_traits<char>, std::allocator<char> >",
        "basic_string",
    ),
    ("i", "std::istream", "std::basic_istream<char, std::char_traits<char> >", "basic_istream"),
    ("o", "std::ostream", "std::basic_ostream<char, std::char_traits<char> >", "basic_ostream"),
    ("d", "std::iostream", "std::basic_iostream<char, std::char_traits<char> >", "basic_iostream"),
];

impl<'a> Parser<'a> {
    /// A function, a variable, or something that the compiler made for one.
    pub fn encoding(&mut self, shows_return_type: bool) -> Option<Id> {
        self.deeper(|this| {
            if let [b'T' | b'G', _] = this.peek() {
                return this.special_name();
            }
            let (name, qualifiers) = this.name()?;
            if let [0 | b'E' | b'.', _] = this.peek() {
                return Some(name);
            }
            let returns = if this.has_return_type(name) { Some(this.any_type()?) } else { None };
            let is_hidden = this.is_nested() && matches!(this.nodes[name], Node::Local(..));
            let returns = returns.filter(|_| shows_return_type && !is_hidden);
            let parameters = this.parameters()?;
            let signature = this.add(Node::Signature { returns, parameters, qualifiers });
            Some(this.add(Node::Function(name, signature)))
        })
    }

    fn has_return_type(&self, mut name: Id) -> bool {
        let mut is_template = false;
        loop {
            name = match self.nodes[name] {
                Node::Local(_, inner) | Node::Scoped(_, inner) => inner,
                Node::Template(inner, _) => {
                    is_template = true;
                    inner
                }
                Node::Structor(..) | Node::Conversion(_) => return false,
                _ => return is_template,
            };
        }
    }

    fn special_name(&mut self) -> Option<Id> {
        let name = |this: &mut Self| Some(this.name()?.0);
        let (prefix, of) = match self.take(2)? {
            "TV" => ("vtable for ", self.any_type()?),
            "TT" => ("VTT for ", self.any_type()?),
            "TI" => ("typeinfo for ", self.any_type()?),
            "TS" => ("typeinfo name for ", self.any_type()?),
            "TH" => ("TLS init function for ", name(self)?),
            "TW" => ("TLS wrapper function for ", name(self)?),
            "TA" => ("template parameter object for ", self.template_argument()?),
            "GV" => ("guard variable for ", name(self)?),
            "GR" => {
                let of = name(self)?;
                self.eat("_");
                ("reference temporary #0 for ", of)
            }
            "GA" => ("hidden alias for ", self.encoding(true)?),
            "GT" if self.eat("n") => ("non-transaction clone for ", self.encoding(true)?),
            "GT" if self.eat("t") => ("transaction clone for ", self.encoding(true)?),
            "Th" => ("non-virtual thunk to ", self.skip_offsets(1)?.encoding(true)?),
            "Tv" => ("virtual thunk to ", self.skip_offsets(2)?.encoding(true)?),
            "Tc" => {
                for _ in ["this", "result"] {
                    let count = if self.take(1)? == "v" { 2 } else { 1 };
                    self.skip_offsets(count)?;
                }
                ("covariant return thunk to ", self.encoding(true)?)
            }
            "TC" => {
                let derived = self.any_type()?;
                let base = self.skip_offsets(1)?.any_type()?;
                ("construction vtable for ", self.add(Node::Pair(base, "-in-", derived, "")))
            }
            _ => return None,
        };
        Some(self.add(Node::Between(prefix, of, "")))
    }

    fn skip_offsets(&mut self, count: u8) -> Option<&mut Self> {
        for _ in 0..count {
            self.eat("n");
            self.number()?;
            self.expect("_")?;
        }
        Some(self)
    }

    /// With the qualifiers that it has as a member function.
    pub fn name(&mut self) -> Option<(Id, String)> {
        if self.eat("N") {
            let qualifiers = self.qualifiers().concat() + self.reference_qualifier();
            return Some((self.path(true)?, qualifiers));
        }
        if self.eat("Z") {
            return self.deeper(Self::local_name);
        }
        let is_known = matches!(self.peek(), [b'S', next] if next != b't');
        let name = if is_known {
            self.substitution()?
        } else {
            let scope = self.eat("St").then(|| self.add(Node::Name("std")));
            self.name_in(scope)?
        };
        if self.peek()[0] == b'I' && !is_known {
            self.substitutions.push(name);
        }
        Some((self.with_arguments(name)?, String::new()))
    }

    /// `A::B<C>::d`, up to and with its `E`.
    pub fn path(&mut self, is_substitutable: bool) -> Option<Id> {
        let mut path = None;
        loop {
            let longer = match (self.peek(), path) {
                ([b'S', _], None) => {
                    path = Some(self.substitution()?);
                    continue;
                }
                // Marks a member whose initializer holds a lambda.
                ([b'M', _], Some(_)) => {
                    self.take(1)?;
                    continue;
                }
                ([b'I', _], Some(template)) => self.with_arguments(template)?,
                ([b'T', _], None) => self.template_parameter()?,
                ([b'D', b't' | b'T'], None) => self.any_type()?,
                _ => self.name_in(path)?,
            };
            if self.eat("E") {
                return Some(longer);
            }
            self.substitutions.extend(is_substitutable.then_some(longer));
            path = Some(longer);
        }
    }

    fn local_name(&mut self) -> Option<(Id, String)> {
        let mut function = self.encoding(false)?;
        self.expect("E")?;
        if self.eat("d") {
            let number = self.index(10)? + 1;
            let argument = self.add(Node::Numbered("{default arg#", number));
            function = self.add(Node::Scoped(function, argument));
        }
        let (entity, qualifiers) = if self.eat("s") {
            (self.add(Node::Name("string literal")), String::new())
        } else {
            self.name()?
        };
        self.skip_discriminator();
        Some((self.add(Node::Local(function, entity)), qualifiers))
    }

    fn skip_discriminator(&mut self) {
        if self.eat("__") {
            self.number();
            self.eat("_");
        } else if self.eat("_") {
            self.number();
        }
    }

    pub fn name_in(&mut self, scope: Option<Id>) -> Option<Id> {
        let mut name = self.unqualified_name()?;
        let last_name = self.last_name;
        while self.eat("B") {
            let tag = self.source_name()?;
            name = self.add(Node::Pair(name, "[abi:", tag, "]"));
        }
        self.last_name = last_name;
        Some(scope.map_or(name, |scope| self.add(Node::Scoped(scope, name))))
    }

    fn unqualified_name(&mut self) -> Option<Id> {
        if self.peek()[0].is_ascii_digit() {
            return self.source_name();
        }
        if self.eat("L") {
            let name = self.source_name();
            self.skip_discriminator();
            return name;
        }
        self.eat("on");
        let node = match self.take(2)? {
            "C1" | "C2" | "C3" | "C4" | "C5" => Node::Structor("", self.last_name),
            "D0" | "D1" | "D2" | "D4" | "D5" => Node::Structor("~", self.last_name),
            "CI" => {
                self.take(1)?;
                self.any_type()?;
                Node::Structor("", self.last_name)
            }
            "Ut" => {
                let number = self.index(10)? + 1;
                self.substitutions.push(self.nodes.len());
                Node::Numbered("{unnamed type#", number)
            }
            "Ul" => {
                let parameters = self.parameters()?;
                self.expect("E")?;
                Node::Lambda(parameters, self.index(10)? + 1)
            }
            "cv" => {
                let outer = std::mem::replace(&mut self.is_in_conversion, true);
                let to = self.any_type()?;
                self.is_in_conversion = outer;
                Node::Conversion(to)
            }
            "li" => Node::Between("operator\"\" ", self.source_name()?, ""),
            code => Node::Operator(operator(code)?.0),
        };
        Some(self.add(node))
    }

    pub fn source_name(&mut self) -> Option<Id> {
        let len = self.number()?;
        let name: &'a str = self.take(len)?;
        self.last_name =
            if name.starts_with("_GLOBAL__N") { "(anonymous namespace)" } else { name };
        Some(self.add(Node::Name(self.last_name)))
    }

    pub fn substitution(&mut self) -> Option<Id> {
        self.expect("S")?;
        if self.eat("t") {
            return Some(self.add(Node::Name("std")));
        }
        let Some((_, short, full, class)) = ABBREVIATIONS.into_iter().find(|it| self.eat(it.0))
        else {
            let index = self.index(36)?;
            return self.substitutions.get(index).copied();
        };
        self.last_name = class;
        let is_before_structor = matches!(self.peek(), [b'C' | b'D', b'0'..=b'9']);
        Some(self.add(Node::Name(if is_before_structor { full } else { short })))
    }

    /// Takes template arguments, if any follow.
    pub fn with_arguments(&mut self, name: Id) -> Option<Id> {
        if !self.eat("I") {
            return Some(name);
        }
        let outer = (self.last_name, std::mem::take(&mut self.is_in_conversion));
        let arguments = self.until("E", Self::template_argument)?;
        (self.last_name, self.is_in_conversion) = outer;
        Some(self.add(Node::Template(name, arguments)))
    }

    fn template_argument(&mut self) -> Option<Id> {
        self.deeper(|this| match this.peek() {
            [b'L', _] => this.expression(),
            [b'X', _] => {
                this.take(1)?;
                this.expression().filter(|_| this.eat("E"))
            }
            [b'I' | b'J', _] => {
                this.take(1)?;
                let pack = this.until("E", Self::template_argument)?;
                Some(this.add(Node::Pack(pack)))
            }
            _ => this.any_type(),
        })
    }
}
