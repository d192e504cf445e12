//! Values, and blocks of `name = value;` and `name := type;`.

use std::borrow::Cow;
use std::rc::Rc;

use super::lexer::{Token, unescape};
use super::parser::{Parser, is_declaring_word};
use crate::Uuid;
use crate::declared::Type;
use crate::fault::{Fault, Result};

pub enum Value<'a> {
    Number(i128),
    String(String),
    /// Words with dots between them.
    Path(Cow<'a, str>),
    Type(Rc<Type>),
}

pub struct Attribute<'a> {
    pub name: Cow<'a, str>,
    pub value: Value<'a>,
    pub at: usize,
}

pub struct Attributes<'a> {
    pub list: Vec<Attribute<'a>>,
    pub at: usize,
}

impl<'a> Parser<'a> {
    pub fn attributes(&mut self) -> Result<Attributes<'a>> {
        let mut attributes = Attributes { list: Vec::with_capacity(8), at: self.lexer.at };
        self.block(|parser| {
            if matches!(parser.lexer.token, Token::Word(word) if is_declaring_word(word))
                && parser.lexer.peek() != Token::Mark(b'=')
            {
                return parser.type_declaration();
            }
            let at = parser.lexer.at;
            let name = parser.path()?;
            let value = if parser.eat_mark(b'=') {
                parser.value()?
            } else if parser.eat(Token::TypeAssign) {
                Value::Type(parser.unnamed_type()?)
            } else {
                return Err(parser.expected("`=` or `:=`"));
            };
            attributes.list.push(Attribute { name, value, at });
            Ok(())
        })?;
        Ok(attributes)
    }

    pub fn value(&mut self) -> Result<Value<'a>> {
        let (mut parentheses, mut sign) = (0usize, None);
        loop {
            match self.lexer.token {
                Token::Mark(b'(') => parentheses += 1,
                Token::Mark(b'+') => sign = sign.or(Some(1)),
                Token::Mark(b'-') => sign = Some(-sign.unwrap_or(1)),
                _ => break,
            }
            self.lexer.advance();
        }
        let value = match (self.lexer.token, sign) {
            (Token::Word(_), None) => Value::Path(self.path()?),
            (Token::String(literal), None) => Value::String(self.string(literal)),
            _ => Value::Number(i128::from(self.constant()?) * sign.unwrap_or(1)),
        };
        (0..parentheses).try_for_each(|_| self.expect_mark(b')'))?;
        Ok(value)
    }

    pub fn number(&mut self, what: &str) -> Result<i128> {
        let at = self.lexer.at;
        match self.value()? {
            Value::Number(number) => Ok(number),
            _ => Err(Fault::new(at, format!("{what} must be an integer"))),
        }
    }

    pub fn unsigned(&mut self, what: &str) -> Result<u64> {
        let at = self.lexer.at;
        u64::try_from(self.number(what)?)
            .map_err(|_| Fault::new(at, format!("{what} must not be negative")))
    }

    /// Takes the string token, whose text is `literal`. As in C, a zero ends it.
    pub fn string(&mut self, literal: &[u8]) -> String {
        let bytes = unescape(literal);
        self.lexer.advance();
        String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
    }

    fn constant(&mut self) -> Result<u64> {
        let number = match self.lexer.token {
            Token::Number(number) => number,
            Token::Character(literal) => match unescape(literal)[..] {
                [byte] => byte.into(),
                _ => {
                    return Err(Fault::new(self.lexer.at, "a character constant must be one byte"));
                }
            },
            _ => return Err(self.expected("a value")),
        };
        self.lexer.advance();
        Ok(number)
    }

    pub fn path(&mut self) -> Result<Cow<'a, str>> {
        let mut path = Cow::Borrowed(self.eat_word().ok_or_else(|| self.expected("a name"))?);
        while self.eat_mark(b'.') {
            let word = self.eat_word().ok_or_else(|| self.expected("a name"))?;
            path.to_mut().extend([".", word]);
        }
        Ok(path)
    }
}

impl<'a> Attributes<'a> {
    /// `None` if it is not there. If `read` cannot take it, the fault says that it must be `kind`.
    pub fn get<'b, T>(
        &'b self,
        name: &str,
        kind: &str,
        read: impl FnOnce(&'b Value<'a>) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut all = self.list.iter().filter(|attribute| attribute.name == name);
        let Some(attribute) = all.next() else { return Ok(None) };
        if let Some(again) = all.next() {
            return Err(Fault::new(again.at, format!("`{name}` must not be set twice")));
        }
        read(&attribute.value)
            .map(Some)
            .ok_or_else(|| Fault::new(attribute.at, format!("`{name}` must be {kind}")))
    }

    pub fn required<T>(&self, name: &str, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| Fault::new(self.at, format!("`{name}` must be set")))
    }

    pub fn number(&self, name: &str) -> Result<Option<i128>> {
        self.get(name, "an integer", Value::number)
    }

    pub fn unsigned(&self, name: &str) -> Result<Option<u64>> {
        self.get(name, "an unsigned integer", |value| value.number()?.try_into().ok())
    }

    pub fn text(&self, name: &str) -> Result<Option<&str>> {
        self.get(name, "a string or a name", Value::text)
    }

    pub fn boolean(&self, name: &str) -> Result<Option<bool>> {
        self.get(name, "true or false", |value| match (value.number(), value.text()) {
            (Some(0), _) | (_, Some("false" | "FALSE")) => Some(false),
            (Some(1), _) | (_, Some("true" | "TRUE")) => Some(true),
            _ => None,
        })
    }

    pub fn class(&self, name: &str) -> Result<Option<Rc<Type>>> {
        self.get(name, "a type, given with `:=`", |value| match value {
            Value::Type(class) => Some(class.clone()),
            _ => None,
        })
    }

    pub fn uuid(&self) -> Result<Option<Uuid>> {
        self.get("uuid", "hexadecimal digits in groups of 8, 4, 4, 4 and 12", |value| {
            let text = value.text()?;
            let is_grouped = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
            let mut digits = text.chars().filter(|&character| character != '-');
            let number = digits.try_fold(0u128, |number, digit| {
                Some(number << 4 | u128::from(digit.to_digit(16)?))
            });
            number.filter(|_| is_grouped).map(u128::to_be_bytes)
        })
    }
}

impl Value<'_> {
    pub fn number(&self) -> Option<i128> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            Self::Path(text) => Some(text),
            _ => None,
        }
    }
}
