//! The parser's state: its place in the text, and the names of the types in scope.

use std::collections::HashMap;
use std::rc::Rc;

use super::lexer::{Lexer, Token};
use crate::declared::{Type, too_deep};
use crate::fault::{Fault, Result};
use crate::{MOST_NESTING, MOST_TYPE_NAME};

pub struct Parser<'a> {
    pub lexer: Lexer<'a>,
    /// By their text, from brace to brace.
    pub integers: HashMap<&'a [u8], Rc<Type>>,
    /// After the last closing brace of a block.
    pub last_block_end: usize,
    /// The root scope, and one for each open block. A name is its words with spaces between them,
    /// such as `unsigned long` or `struct page *`.
    scopes: Vec<HashMap<String, Rc<Type>>>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self {
            lexer: Lexer::new(text),
            integers: HashMap::new(),
            last_block_end: 0,
            scopes: vec![HashMap::new()],
        }
    }

    pub fn eat(&mut self, token: Token) -> bool {
        let is_next = self.lexer.token == token;
        if is_next {
            self.lexer.advance();
        }
        is_next
    }

    pub fn is_at(&self, mark: u8) -> bool {
        matches!(self.lexer.token, Token::Mark(next) if next == mark)
    }

    pub fn eat_mark(&mut self, mark: u8) -> bool {
        let is_next = self.is_at(mark);
        if is_next {
            self.lexer.advance();
        }
        is_next
    }

    pub fn expect_mark(&mut self, mark: u8) -> Result<()> {
        if self.eat_mark(mark) {
            Ok(())
        } else {
            Err(self.expected(&Token::Mark(mark).to_string()))
        }
    }

    pub fn eat_word(&mut self) -> Option<&'a str> {
        let Token::Word(word) = self.lexer.token else { return None };
        self.lexer.advance();
        Some(word)
    }

    pub fn expected(&self, what: &str) -> Fault {
        match self.lexer.token {
            Token::Invalid(rule) => Fault::new(self.lexer.at, rule),
            found => Fault::new(self.lexer.at, format!("expected {what}, but found {found}")),
        }
    }

    /// Reads the items in braces, which have their own scope. All recursion goes through here.
    pub fn block(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        // The root and a stream or an event are around the outermost field class.
        if self.scopes.len() >= MOST_NESTING + 2 {
            return Err(Fault::new(self.lexer.at, too_deep()));
        }
        self.expect_mark(b'{')?;
        self.scopes.push(HashMap::new());
        let mut result = Ok(());
        while result.is_ok() && !self.is_at(b'}') {
            if !self.eat_mark(b';') {
                result = item(self).and_then(|()| self.expect_mark(b';'));
            }
        }
        self.scopes.pop();
        self.last_block_end = self.lexer.at + 1;
        result.and_then(|()| self.expect_mark(b'}'))
    }

    pub fn declare(&mut self, name: &str, class: Rc<Type>, at: usize) -> Result<()> {
        let Some(scope) = self.scopes.last_mut() else { return Ok(()) };
        if scope.contains_key(name) {
            return Err(Fault::new(
                at,
                format!("the type `{name}` must not be declared twice in one scope"),
            ));
        }
        scope.insert(name.into(), class);
        Ok(())
    }

    pub fn look_up(&self, name: &str, at: usize) -> Result<Rc<Type>> {
        if name.len() > MOST_TYPE_NAME {
            return Err(Fault::new(
                at,
                format!("a type's name is longer than the limit of {MOST_TYPE_NAME} bytes"),
            ));
        }
        let find = |name: &str| self.scopes.iter().rev().find_map(|scope| scope.get(name).cloned());
        let unqualified = || name.split(' ').filter(|&word| word != "const").collect::<Vec<_>>();
        (find(name).or_else(|| find(&unqualified().join(" ")))).ok_or_else(|| {
            Fault::new(at, format!("the type `{name}` must be declared before it is used"))
        })
    }
}

/// The keywords that start a type or a declaration.
pub fn is_declaring_word(word: &str) -> bool {
    matches!(
        word,
        "enum"
            | "floating_point"
            | "integer"
            | "string"
            | "struct"
            | "typealias"
            | "typedef"
            | "variant"
    )
}

/// The words of C's own types, such as `int`, are let through: they cause no doubt, and are in use.
pub fn check_not_reserved(word: &str, at: usize) -> Result<()> {
    let is_other_keyword =
        matches!(word, "align" | "callsite" | "clock" | "env" | "event" | "stream" | "trace");
    if is_other_keyword || is_declaring_word(word) {
        return Err(Fault::new(at, format!("the keyword `{word}` must not be used as a name")));
    }
    Ok(())
}
