//! The text of a condition. Unlike in C, all arithmetic binds tighter than a comparison.

use regex::bytes::Regex;
use tracemill_model::printable;

use crate::trace_cmd::posix_regex;

const MAX_DEPTH: usize = 100;

/// From the loosest to the tightest.
const LEVELS: [&[&str]; 9] = [
    &["||"],
    &["&&"],
    &["==", "!=", "<=", ">=", "=~", "!~", "<", ">"],
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

#[derive(Debug)]
pub(super) enum Expression {
    Number(i128),
    Field(String),
    Not(Box<Expression>),
    /// Operators of one level, applied from the left.
    Chain(Box<Expression>, Vec<(&'static str, Expression)>),
    Text {
        field: String,
        pattern: Pattern,
        is_negated: bool,
    },
}

#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    Exact(Vec<u8>),
    Regex(Regex),
}

pub(super) fn parse(text: &str) -> Result<Expression, String> {
    let mut parser = Parser { rest: text, depth: 0 };
    let expression = parser.level(0)?;
    if parser.rest.is_empty() { Ok(expression) } else { Err(parser.expected("an operator")) }
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> String {
        match self.rest {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{:.40}`", printable(rest)),
        }
    }

    fn take(&mut self, len: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest.trim_start();
        taken
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.starts_with(token) && !self.take(token.len()).is_empty()
    }

    fn operator(&mut self, level: usize) -> Option<&'static str> {
        let candidates =
            LEVELS.iter().copied().flatten().filter(|token| self.rest.starts_with(**token));
        let longest = candidates
            .max_by_key(|token| token.len())
            .filter(|token| LEVELS[level].contains(token))?;
        self.take(longest.len());
        Some(longest)
    }

    fn level(&mut self, level: usize) -> Result<Expression, String> {
        if level == LEVELS.len() {
            return self.operand();
        }
        let (first, mut rest) = (self.level(level + 1)?, Vec::new());
        while let Some(operator) = self.operator(level) {
            match (&first, operator) {
                (Expression::Field(field), "==" | "!=" | "=~" | "!~")
                    if rest.is_empty() && self.rest.starts_with(['"', '\'']) =>
                {
                    return self.text_test(field.clone(), operator);
                }
                (_, "=~" | "!~") => {
                    return Err(
                        self.expected("a string in quotes, and a field before the operator,")
                    );
                }
                _ => rest.push((operator, self.level(level + 1)?)),
            }
        }
        Ok(if rest.is_empty() { first } else { Expression::Chain(Box::new(first), rest) })
    }

    fn text_test(&mut self, field: String, operator: &str) -> Result<Expression, String> {
        let len = self.rest[1..]
            .find(&self.rest[..1])
            .ok_or_else(|| self.expected("a string with a closing quote"))?;
        let text = &self.take(len + 2)[1..=len];
        let pattern = if operator.ends_with('~') {
            Pattern::Regex(posix_regex::compile(text)?)
        } else {
            Pattern::Exact(text.into())
        };
        Ok(Expression::Text { field, pattern, is_negated: operator.starts_with('!') })
    }

    fn operand(&mut self) -> Result<Expression, String> {
        self.depth += 1;
        let operand = if self.depth > MAX_DEPTH {
            return Err(self.expected(&format!("at most {MAX_DEPTH} levels of nesting")));
        } else if self.eat("!") {
            Expression::Not(Box::new(self.operand()?))
        } else if self.eat("-") {
            Expression::Chain(Box::new(Expression::Number(0)), vec![("-", self.operand()?)])
        } else if self.eat("(") {
            Some(self.level(0)?).filter(|_| self.eat(")")).ok_or_else(|| self.expected("`)`"))?
        } else {
            self.word()?
        };
        self.depth -= 1;
        Ok(operand)
    }

    fn word(&mut self) -> Result<Expression, String> {
        let len = self
            .rest
            .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .unwrap_or(self.rest.len());
        let word = &self.rest[..len];
        let number = |digits, radix| {
            u64::from_str_radix(digits, radix).ok().map(|number| Expression::Number(number.into()))
        };
        let parsed = match word.as_bytes() {
            [] => None,
            [b'0', b'x' | b'X', ..] => number(&word[2..], 16),
            [b'0', ..] => number(word, 8),
            [b'1'..=b'9', ..] => number(word, 10),
            _ => Some(Expression::Field(word.to_owned())),
        };
        let parsed = parsed.ok_or_else(|| self.expected("a field or a number"))?;
        self.take(len);
        Ok(parsed)
    }
}
