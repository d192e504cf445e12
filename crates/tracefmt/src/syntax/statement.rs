//! The statements of a statement expression.

use super::tree::{Expr, Statement};
use super::{Parser, Result, Token};

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Result<Vec<Statement>> {
        self.require("{")?;
        let mut statements = Vec::new();
        while !self.eat("}") {
            statements.push(self.statement()?);
        }
        Ok(statements)
    }

    fn statement(&mut self) -> Result<Statement> {
        self.nested(|parser| match parser.text(0) {
            "{" => parser.block().map(Statement::Block),
            keyword @ ("if" | "for" | "while" | "do" | "switch" | "case" | "default" | "break"
            | "continue") => {
                parser.advance();
                parser.after_keyword(keyword)
            }
            _ => parser.simple_statement(),
        })
    }

    fn simple_statement(&mut self) -> Result<Statement> {
        if self.eat(";") || self.skip_assertion()? {
            return Ok(Statement::Block(Vec::new()));
        }
        let is_word = |ahead| matches!(self.peek(ahead), Some(Token::Word(_)));
        let declares_pointer = self.text(1) == "*" && is_word(2) && self.text(3) == "=";
        if self.is_type_at(0) || is_word(0) && (is_word(1) || declares_pointer) {
            return self.declaration().map(Statement::Declare);
        }
        let expression = self.expression()?;
        self.require(";")?;
        Ok(Statement::Expr(expression))
    }

    fn after_keyword(&mut self, keyword: &str) -> Result<Statement> {
        Ok(match keyword {
            "if" => {
                let (test, then) = (self.test()?, self.body()?);
                let otherwise = self.eat("else").then(|| self.body()).transpose()?;
                Statement::If { test, then, otherwise }
            }
            "for" => {
                self.require("(")?;
                let start = self.simple_statement()?;
                let (test, step) = (self.optional_until(";")?, self.optional_until(")")?);
                let body = self.body()?;
                Statement::Block(vec![
                    start,
                    Statement::Loop { test, step, body, tests_first: true },
                ])
            }
            "while" => {
                let test = Some(self.test()?);
                Statement::Loop { test, step: None, body: self.body()?, tests_first: true }
            }
            "do" => {
                let body = self.body()?;
                self.require("while")?;
                let test = Some(self.test()?);
                self.require(";")?;
                Statement::Loop { test, step: None, body, tests_first: false }
            }
            "switch" => Statement::Switch(self.test()?, self.block()?),
            "case" | "default" => Statement::Case(self.optional_until(":")?),
            _ => {
                self.require(";")?;
                if keyword == "break" { Statement::Break } else { Statement::Continue }
            }
        })
    }

    fn test(&mut self) -> Result<Expr> {
        self.require("(")?;
        let test = self.expression()?;
        self.require(")")?;
        Ok(test)
    }

    fn body(&mut self) -> Result<Box<Statement>> {
        self.statement().map(Box::new)
    }

    fn optional_until(&mut self, end: &str) -> Result<Option<Expr>> {
        let expression = (self.text(0) != end).then(|| self.expression()).transpose()?;
        self.require(end)?;
        Ok(expression)
    }
}
