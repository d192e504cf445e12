//! Declarations: type specifiers, declarators, aliases, structures and variants.

use std::borrow::Cow;
use std::rc::Rc;

use super::attributes::Value;
use super::lexer::Token;
use super::parser::{Parser, check_not_reserved};
use super::scalars;
use crate::Encoding;
use crate::declared::{
    Extent, Field, Fields, Kind, Location, Scope, Start, Type, checked_alignment,
};
use crate::fault::{At, Fault, Result};

const SCOPE_PREFIXES: [(&str, Scope); 6] = [
    ("trace.packet.header.", Scope::PacketHeader),
    ("stream.packet.context.", Scope::PacketContext),
    ("stream.event.header.", Scope::EventHeader),
    ("stream.event.context.", Scope::CommonContext),
    ("event.context.", Scope::SpecificContext),
    ("event.fields.", Scope::Payload),
];

enum Specifier<'a> {
    Type(Rc<Type>),
    /// It is looked up with the declarator, whose pointers are part of the name.
    Name(Cow<'a, str>, usize),
}

impl<'a> Parser<'a> {
    /// An alias, or named types; without the semicolon.
    pub fn type_declaration(&mut self) -> Result<()> {
        if self.eat(Token::Word("typealias")) {
            return self.typealias();
        }
        if self.eat(Token::Word("typedef")) {
            let specifier = self.specifier(true)?;
            return self.typedef(&specifier);
        }
        // As in C, one declaration can have several specifiers.
        loop {
            let specifier = self.specifier(true)?;
            if self.eat(Token::Word("typedef")) {
                return self.typedef(&specifier);
            }
            if !matches!(self.lexer.token, Token::Word("struct" | "variant" | "enum")) {
                return Ok(());
            }
        }
    }

    fn typedef(&mut self, specifier: &Specifier) -> Result<()> {
        loop {
            let at = self.lexer.at;
            let (name, class) = self.declarator(specifier)?;
            self.declare(name, class, at)?;
            if !self.eat_mark(b',') {
                return Ok(());
            }
        }
    }

    fn typealias(&mut self) -> Result<()> {
        let class = self.unnamed_type()?;
        if !self.eat(Token::TypeAssign) {
            return Err(self.expected("`:=`"));
        }
        let at = self.lexer.at;
        let mut words =
            vec![self.eat_word().ok_or_else(|| self.expected("the name of the alias"))?];
        while let Some(word) = self.eat_word().or_else(|| self.eat_mark(b'*').then_some("*")) {
            words.push(word);
        }
        if let [word] = words[..] {
            check_not_reserved(word, at)?;
        }
        let mut lengths = Vec::new();
        self.lengths(&mut lengths)?;
        self.declare(&words.join(" "), arrays(class, lengths).at(at)?, at)
    }

    /// A type that no name follows.
    pub fn unnamed_type(&mut self) -> Result<Rc<Type>> {
        let at = self.lexer.at;
        let specifier = self.specifier(false)?;
        let class = self.with_pointers(&specifier)?;
        let mut lengths = Vec::new();
        self.lengths(&mut lengths)?;
        arrays(class, lengths).at(at)
    }

    fn specifier(&mut self, has_declarator: bool) -> Result<Specifier<'a>> {
        let start = self.lexer;
        while self.eat(Token::Word("const")) {}
        let specifier = match self.eat_word() {
            Some("integer") => Specifier::Type(self.integer_type()?),
            Some("floating_point") => Specifier::Type(scalars::float(&self.attributes()?)?),
            Some("string") => Specifier::Type(self.string_type()?),
            Some(keyword @ ("struct" | "variant" | "enum")) => self.compound(keyword, start.at)?,
            _ => {
                self.lexer = start;
                return self.type_name(has_declarator);
            }
        };
        while self.eat(Token::Word("const")) {}
        Ok(specifier)
    }

    fn type_name(&mut self, has_declarator: bool) -> Result<Specifier<'a>> {
        let at = self.lexer.at;
        let mut name = Cow::Borrowed(self.eat_word().ok_or_else(|| self.expected("a type"))?);
        while let Token::Word(word) = self.lexer.token
            && word != "typedef"
            && (!has_declarator
                || matches!(self.lexer.peek(), Token::Word(_) | Token::Mark(b'*' | b'(')))
        {
            name.to_mut().extend([" ", word]);
            self.lexer.advance();
        }
        Ok(Specifier::Name(name, at))
    }

    /// After `struct`, `variant` or `enum`.
    fn compound(&mut self, keyword: &str, at: usize) -> Result<Specifier<'a>> {
        let name = self.eat_word();
        name.map_or(Ok(()), |name| check_not_reserved(name, at))?;
        let name = name.map(|name| format!("{keyword} {name}"));
        let tag = if keyword == "variant" { self.tag()? } else { None };
        let has_body = self.is_at(b'{') || (keyword == "enum" && self.is_at(b':'));
        if let Some(name) = name.as_ref().filter(|_| !has_body) {
            let Some(tag) = tag else { return Ok(Specifier::Name(name.clone().into(), at)) };
            let Kind::Variant { options, .. } = &self.look_up(name, at)?.kind else {
                return Err(Fault::new(at, format!("`{name}` must be a variant to have a tag")));
            };
            let tagged = Kind::Variant { selector: Some(tag), options: options.clone() };
            return Ok(Specifier::Type(Type::new(tagged).at(at)?));
        }
        let class = match keyword {
            "enum" => self.enumeration()?,
            "variant" => {
                Type::new(Kind::Variant { selector: tag, options: Rc::new(self.fields()?) })
                    .at(at)?
            }
            _ => Type::new(Kind::Structure {
                members: self.fields()?,
                alignment: self.least_alignment()?,
            })
            .at(at)?,
        };
        if let Some(name) = name {
            self.declare(&name, class.clone(), at)?;
        }
        Ok(Specifier::Type(class))
    }

    fn tag(&mut self) -> Result<Option<Location>> {
        if !self.eat_mark(b'<') {
            return Ok(None);
        }
        let at = self.lexer.at;
        let tag = location(&self.path()?, at)?;
        self.expect_mark(b'>')?;
        Ok(Some(tag))
    }

    fn least_alignment(&mut self) -> Result<u64> {
        let at = self.lexer.at;
        if !self.eat(Token::Word("align")) {
            return Ok(1);
        }
        self.expect_mark(b'(')?;
        let bits = self.unsigned("an alignment")?;
        self.expect_mark(b')')?;
        checked_alignment(bits).at(at)
    }

    fn fields(&mut self) -> Result<Fields> {
        let at = self.lexer.at;
        let mut list = Vec::new();
        self.block(|parser| parser.field_declaration(&mut list))?;
        let mut fields = Fields::with_unique_names(list).at(at)?;
        mark_escapes(&mut fields);
        Ok(fields)
    }

    fn field_declaration(&mut self, list: &mut Vec<Field>) -> Result<()> {
        if matches!(self.lexer.token, Token::Word("typealias" | "typedef")) {
            return self.type_declaration();
        }
        let can_stand_alone =
            matches!(self.lexer.token, Token::Word("struct" | "variant" | "enum"));
        let specifier = self.specifier(true)?;
        if self.eat(Token::Word("typedef")) {
            return self.typedef(&specifier);
        }
        if can_stand_alone && self.is_at(b';') {
            return Ok(());
        }
        loop {
            let at = self.lexer.at;
            let (name, mut class) = self.declarator(&specifier)?;
            if self.eat_mark(b':') {
                class = scalars::bit_field(&class, self.unsigned("a bit field's size")?).at(at)?;
            }
            list.push(Field::new(Some(name.into()), class));
            if !self.eat_mark(b',') {
                return Ok(());
            }
        }
    }

    fn declarator(&mut self, specifier: &Specifier) -> Result<(&'a str, Rc<Type>)> {
        let class = self.with_pointers(specifier)?;
        let mut parentheses = 0usize;
        while self.eat_mark(b'(') {
            parentheses += 1;
        }
        let at = self.lexer.at;
        let name = self.eat_word().ok_or_else(|| self.expected("a name"))?;
        check_not_reserved(name, at)?;
        let mut lengths = Vec::new();
        self.lengths(&mut lengths)?;
        for _ in 0..parentheses {
            self.expect_mark(b')')?;
            self.lengths(&mut lengths)?;
        }
        Ok((name, arrays(class, lengths).at(at)?))
    }

    /// A pointer is only a part of an alias's name, and makes an integer hexadecimal.
    fn with_pointers(&mut self, specifier: &Specifier) -> Result<Rc<Type>> {
        let (name, at) = match specifier {
            Specifier::Type(class) => return Ok(class.clone()),
            Specifier::Name(name, at) if !self.is_at(b'*') => return self.look_up(name, *at),
            Specifier::Name(name, at) => (name, *at),
        };
        let mut name = name.to_string();
        while self.eat_mark(b'*') {
            name += if self.eat(Token::Word("const")) { " * const" } else { " *" };
        }
        let class = self.look_up(&name, at)?;
        let is_plain = class.integer().is_some_and(|integer| integer.mappings.is_empty());
        match scalars::changed_integer(&class, |integer, _| integer.base = 16) {
            Some(kind) if is_plain => Type::new(kind).at(at),
            _ => Ok(class),
        }
    }

    fn lengths(&mut self, lengths: &mut Vec<Extent>) -> Result<()> {
        while self.eat_mark(b'[') {
            let at = self.lexer.at;
            let wrong =
                || Fault::new(at, "a length must be an unsigned integer or the name of a field");
            lengths.push(match self.value()? {
                Value::Number(length) => Extent::Static(length.try_into().map_err(|_| wrong())?),
                Value::Path(path) => match path.strip_prefix("env.") {
                    Some(name) => Extent::Environment { name: name.into(), at },
                    None => Extent::Field(location(&path, at)?),
                },
                _ => return Err(wrong()),
            });
            self.expect_mark(b']')?;
        }
        Ok(())
    }
}

/// The first length is that of the outermost array.
fn arrays(element: Rc<Type>, lengths: Vec<Extent>) -> Result<Rc<Type>, String> {
    lengths.into_iter().rev().try_fold(element, |element, length| {
        Type::new(match &element.kind {
            Kind::Fixed(fixed, hints)
                if hints.is_character && (fixed.bits, fixed.alignment) == (8, 8) =>
            {
                Kind::String { length: Some(length), encoding: Encoding::Utf8 }
            }
            _ => Kind::Array { length, element, alignment: 1 },
        })
    })
}

fn location(path: &str, at: usize) -> Result<Location> {
    let absolute = (SCOPE_PREFIXES.iter())
        .find_map(|&(prefix, scope)| Some((Start::Root(scope), path.strip_prefix(prefix)?)));
    let (start, path) = absolute.unwrap_or((Start::Nearest, path));
    if !path.contains('.') {
        check_not_reserved(path, at)?;
    }
    Location::new(at, start, path.split('.').map(String::from).collect()).at(at)
}

/// A leading underscore is not shown, unless two fields would then have one name.
fn mark_escapes(fields: &mut Fields) {
    let mut contested = Vec::new();
    for index in 0..fields.list.len() {
        let bare = fields.list[index].name.as_deref().and_then(|name| name.strip_prefix('_'));
        if let Some(bare) = bare {
            if fields.named(bare).is_some() {
                contested.push((bare.len(), index));
            }
            fields.list[index].is_escaped = true;
        }
    }
    // Shorter names first: whether `_a` is free for `__a` depends on `a`.
    contested.sort_unstable();
    for (_, index) in contested {
        let holder = fields.list[index].shown_name().and_then(|bare| fields.named(bare));
        fields.list[index].is_escaped = holder.is_none_or(|holder| holder.is_escaped);
    }
}
