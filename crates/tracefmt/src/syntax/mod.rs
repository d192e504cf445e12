//! The part of GNU C that print formats are written in, from text to a tree.

mod declaration;
mod expression;
mod lexer;
mod print_format;
mod statement;
pub(crate) mod tree;

pub(crate) use print_format::{Escapes, PrintFormat};

use lexer::Token;

/// How deep expressions may nest. The deepest known, `ilog2` inside `pfn_to_page`, needs about 110.
pub(crate) const MAX_DEPTH: usize = 300;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SyntaxError(pub(crate) String);

type Result<T> = std::result::Result<T, SyntaxError>;

struct Parser<'a> {
    tokens: &'a [Token<'a>],
    depth: usize,
    /// The depth of the deepest part of the current chain of operators.
    reach: usize,
}

impl<'a> Parser<'a> {
    /// Runs `parse`, which must use up all `tokens`.
    fn whole<T>(tokens: &'a [Token<'a>], parse: fn(&mut Self) -> Result<T>) -> Result<T> {
        let mut parser = Self { tokens, depth: 0, reach: 0 };
        let parsed = parse(&mut parser)?;
        if parser.tokens.is_empty() { Ok(parsed) } else { Err(parser.unexpected("the end")) }
    }

    fn peek(&self, ahead: usize) -> Option<&'a Token<'a>> {
        self.tokens.get(ahead)
    }

    fn advance(&mut self) {
        self.tokens = self.tokens.get(1..).unwrap_or_default();
    }

    /// The punctuation or word that is `ahead` tokens away, or "".
    fn text(&self, ahead: usize) -> &'a str {
        self.peek(ahead).map_or("", Token::text)
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.text(0) == text;
        if found {
            self.advance();
        }
        found
    }

    fn require(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    fn word(&mut self) -> Option<&'a str> {
        let Token::Word(word) = self.peek(0)? else { return None };
        self.advance();
        Some(word)
    }

    fn unexpected(&self, wanted: &str) -> SyntaxError {
        SyntaxError(match self.peek(0) {
            None => format!("expected {wanted} but found the end"),
            Some(Token::Word(text) | Token::Mark(text)) => {
                format!("expected {wanted} but found `{text}`")
            }
            Some(_) => format!("expected {wanted} but found a literal"),
        })
    }

    /// Counts one more level of the tree, which later passes walk by recursion.
    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        self.reach_down_to(self.depth)
    }

    fn reach_down_to(&mut self, depth: usize) -> Result<()> {
        self.reach = self.reach.max(depth);
        if depth > MAX_DEPTH {
            return Err(SyntaxError(format!("nested more than {MAX_DEPTH} deep")));
        }
        Ok(())
    }

    /// Runs `parse` for a chain such as `a + b + c`, which calls [`Self::link`] for each operator.
    fn chain<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.reach, self.depth);
        let parsed = parse(self);
        self.reach = self.reach.max(outer);
        parsed
    }

    /// An operator puts all of the chain before it one level down.
    fn link(&mut self) -> Result<()> {
        self.advance();
        self.reach_down_to(self.reach + 1)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        self.descend()?;
        let parsed = parse(self);
        self.depth = depth;
        parsed
    }

    /// Skips a parenthesised group, whatever is in it.
    fn skip_group(&mut self) -> Result<()> {
        self.require("(")?;
        let mut open = 1usize;
        while open > 0 {
            match self.peek(0).map(Token::text) {
                None => return Err(self.unexpected("`)`")),
                Some("(") => open += 1,
                Some(")") => open -= 1,
                Some(_) => {}
            }
            self.advance();
        }
        Ok(())
    }
}

/// Parses the type of a field, such as `const char *`.
pub(crate) fn parse_type(text: &str) -> Result<tree::TypeName> {
    Parser::whole(&lexer::tokenize(text.as_bytes())?, Parser::type_name)
}
