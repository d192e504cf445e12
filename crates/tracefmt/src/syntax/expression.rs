//! Expressions, by precedence climbing.

use super::tree::{Designator, Expr, Number, Operator, Prefix};
use super::{Parser, Result, Token};

/// The operator and its precedence; `&&` and `||` have no operator, as they do not evaluate both sides.
fn infix(mark: &str) -> Option<(Option<Operator>, u8)> {
    use Operator::*;
    let (operator, precedence) = match mark {
        "||" => return Some((None, 1)),
        "&&" => return Some((None, 2)),
        "|" => (Or, 3),
        "^" => (Xor, 4),
        "&" => (And, 5),
        "==" => (Equal, 6),
        "!=" => (NotEqual, 6),
        "<" => (Less, 7),
        "<=" => (LessOrEqual, 7),
        ">" => (Greater, 7),
        ">=" => (GreaterOrEqual, 7),
        "<<" => (ShiftLeft, 8),
        ">>" => (ShiftRight, 8),
        "+" => (Add, 9),
        "-" => (Subtract, 9),
        "*" => (Multiply, 10),
        "/" => (Divide, 10),
        "%" => (Remainder, 10),
        _ => return None,
    };
    Some((Some(operator), precedence))
}

fn step_by_one(mark: &str, target: Expr, yields_old: bool) -> Expr {
    let one = Expr::Number(Number { value: 1, is_unsigned: false, longs: 0, is_decimal: true });
    let operator = Some(if mark == "++" { Operator::Add } else { Operator::Subtract });
    Expr::Assign { operator, sides: Box::new([target, one]), yields_old }
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Expr> {
        let first = self.assignment()?;
        if !self.eat(",") {
            return Ok(first);
        }
        Ok(Expr::Comma(Box::new([first, self.nested(Self::expression)?])))
    }

    pub(super) fn assignment(&mut self) -> Result<Expr> {
        let target = self.conditional()?;
        let operator = match self.text(0).strip_suffix('=') {
            Some("") => None,
            Some(mark) => infix(mark).and_then(|(operator, _)| operator),
            None => return Ok(target),
        };
        self.advance();
        let value = self.nested(Self::assignment)?;
        Ok(Expr::Assign { operator, sides: Box::new([target, value]), yields_old: false })
    }

    pub(super) fn conditional(&mut self) -> Result<Expr> {
        let test = self.binary(1)?;
        if !self.eat("?") {
            return Ok(test);
        }
        self.nested(|parser| {
            let then = (parser.text(0) != ":").then(|| parser.expression()).transpose()?;
            parser.require(":")?;
            let otherwise = Box::new(parser.conditional()?);
            Ok(Expr::Conditional { test: Box::new(test), then: then.map(Box::new), otherwise })
        })
    }

    fn binary(&mut self, least: u8) -> Result<Expr> {
        self.chain(|parser| parser.operators(least))
    }

    fn operators(&mut self, least: u8) -> Result<Expr> {
        let mut left = self.unary()?;
        while let Some((operator, precedence)) = infix(self.text(0)).filter(|(_, p)| *p >= least) {
            self.link()?;
            let sides = Box::new([left, self.nested(|parser| parser.binary(precedence + 1))?]);
            left = match operator {
                Some(operator) => Expr::Binary(operator, sides),
                None if precedence == 1 => Expr::LogicalOr(sides),
                None => Expr::LogicalAnd(sides),
            };
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr> {
        let prefix = match self.text(0) {
            "+" => Prefix::Plus,
            "-" => Prefix::Minus,
            "~" => Prefix::Complement,
            "!" => Prefix::Not,
            "*" => Prefix::Dereference,
            "&" => Prefix::AddressOf,
            "sizeof" => Prefix::SizeOf,
            "__extension__" => {
                self.advance();
                return self.nested(Self::unary);
            }
            mark @ ("++" | "--") => {
                self.advance();
                return Ok(step_by_one(mark, self.nested(Self::unary)?, false));
            }
            "(" if self.is_cast() => return self.nested(Self::cast),
            _ => return self.postfix(),
        };
        self.advance();
        let operand = if prefix == Prefix::SizeOf && self.text(0) == "(" && self.is_type_at(1) {
            self.nested(Self::parenthesised_argument)?
        } else {
            self.nested(Self::unary)?
        };
        Ok(Expr::Prefix(prefix, Box::new(operand)))
    }

    /// Without the kernel's headers, `(name)` is known to be a cast by what follows it.
    fn is_cast(&self) -> bool {
        let starts_operand = match self.peek(3) {
            Some(Token::Mark(mark)) => matches!(*mark, "(" | "~" | "!" | "{"),
            other => other.is_some(),
        };
        self.is_type_at(1)
            || matches!(self.peek(1), Some(Token::Word(_))) && self.text(2) == ")" && starts_operand
    }

    fn cast(&mut self) -> Result<Expr> {
        self.require("(")?;
        let name = Box::new(self.type_name()?);
        self.require(")")?;
        if self.text(0) == "{" {
            let literal = Expr::Cast(name, Box::new(self.initializer()?));
            return self.suffixes(literal);
        }
        Ok(Expr::Cast(name, Box::new(self.unary()?)))
    }

    fn postfix(&mut self) -> Result<Expr> {
        let operand = self.primary()?;
        self.suffixes(operand)
    }

    fn suffixes(&mut self, mut operand: Expr) -> Result<Expr> {
        while let mark @ ("[" | "." | "->" | "++" | "--") = self.text(0) {
            self.link()?;
            operand = match mark {
                "[" => {
                    let index = self.nested(Self::expression)?;
                    self.require("]")?;
                    Expr::Index(Box::new([operand, index]))
                }
                "." => Expr::Member(Box::new(operand), self.member_name()?),
                "->" => {
                    let record = Expr::Prefix(Prefix::Dereference, Box::new(operand));
                    Expr::Member(Box::new(record), self.member_name()?)
                }
                _ => step_by_one(mark, operand, true),
            };
        }
        Ok(operand)
    }

    fn member_name(&mut self) -> Result<String> {
        self.word().map(str::to_owned).ok_or_else(|| self.unexpected("a member's name"))
    }

    fn primary(&mut self) -> Result<Expr> {
        match self.peek(0) {
            Some(Token::Number(number)) => {
                self.advance();
                Ok(Expr::Number(*number))
            }
            Some(Token::String(_)) => {
                let mut joined = Vec::new();
                while let Some(Token::String(part)) = self.peek(0) {
                    joined.extend(part);
                    self.advance();
                }
                Ok(Expr::String(joined))
            }
            Some(Token::Word(name)) => {
                self.advance();
                if !self.eat("(") {
                    return Ok(Expr::Name((*name).to_owned()));
                }
                let arguments = self.nested(|parser| parser.list_until(")", Self::argument))?;
                Ok(Expr::Call((*name).to_owned(), arguments))
            }
            Some(Token::Mark("(")) => {
                self.advance();
                let inner = self.nested(|parser| match parser.text(0) {
                    "{" => parser.block().map(Expr::Block),
                    _ => parser.expression(),
                })?;
                self.require(")")?;
                Ok(inner)
            }
            _ => Err(self.unexpected("an expression")),
        }
    }

    /// What a macro or a compiler built-in may be given.
    fn argument(&mut self) -> Result<Expr> {
        if self.is_type_at(0) && !self.may_be_a_variable() {
            return Ok(Expr::Type(Box::new(self.type_name()?)));
        }
        self.initializer()
    }

    /// Fields such as `delta_t` are passed to macros by their bare names.
    fn may_be_a_variable(&self) -> bool {
        self.text(0).ends_with("_t") && matches!(self.text(1), "," | ")")
    }

    pub(super) fn parenthesised_argument(&mut self) -> Result<Expr> {
        self.require("(")?;
        let argument = match self.is_type_at(0) {
            true => Expr::Type(Box::new(self.type_name()?)),
            false => self.expression()?,
        };
        self.require(")")?;
        Ok(argument)
    }

    pub(super) fn initializer(&mut self) -> Result<Expr> {
        if !self.eat("{") {
            return self.assignment();
        }
        self.nested(|parser| parser.list_until("}", Self::designated)).map(Expr::List)
    }

    fn designated(&mut self) -> Result<(Option<Designator>, Expr)> {
        let designator = if self.eat(".") {
            Designator::Member(self.member_name()?)
        } else if self.eat("[") {
            let index = self.conditional()?;
            self.require("]")?;
            Designator::Index(index)
        } else {
            return Ok((None, self.initializer()?));
        };
        self.require("=")?;
        Ok((Some(designator), self.initializer()?))
    }

    fn list_until<T>(&mut self, close: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            // Macros that expand to nothing leave commas with nothing between them.
            if !self.eat(",") {
                items.push(item(self)?);
                if self.text(0) != close {
                    self.require(",")?;
                }
            }
        }
        Ok(items)
    }
}
