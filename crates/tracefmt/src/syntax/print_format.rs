//! The `print fmt:` line: a template and its arguments.

use super::lexer::{Token, tokenize};
use super::tree::Expr;
use super::{Parser, Result, SyntaxError};

/// How the template's own quotes and backslashes were written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Escapes {
    /// As a C literal: ftrace's own events, probes and system calls.
    C,
    /// Not at all: `TRACE_EVENT` pastes the string's value between two quotes.
    None,
}

pub(crate) struct PrintFormat {
    pub template: Vec<u8>,
    /// Each is parsed alone, so that one which makes no sense spoils no other.
    pub arguments: Vec<Result<Expr>>,
}

impl PrintFormat {
    pub fn parse(text: &[u8], escapes: Escapes) -> Result<Self> {
        let text = text.trim_ascii();
        let body = text.strip_prefix(b"\"").ok_or_else(|| SyntaxError("no template".into()))?;
        let first_quote = memchr::memchr(b'"', body).unwrap_or(0);
        if escapes == Escapes::C || body[..first_quote].ends_with(b"\\") {
            return Self::parse_escaped(text).or_else(|_| Self::parse_pasted(body));
        }
        Self::parse_pasted(body)
    }

    fn parse_escaped(text: &[u8]) -> Result<Self> {
        let tokens = tokenize(text)?;
        let mut arguments = split_arguments(&tokens);
        match (!arguments.is_empty()).then(|| arguments.remove(0)) {
            Some(Ok(Expr::String(template))) => Ok(Self { template, arguments }),
            _ => Err(SyntaxError("the template is not a string".into())),
        }
    }

    /// The template may hold `", ` itself, so it ends at the first quote that leaves good C behind.
    fn parse_pasted(body: &[u8]) -> Result<Self> {
        const MOST_TRIES: usize = 32;
        let ends = memchr::memchr_iter(b'"', body)
            .filter(|end| matches!(body[end + 1..].trim_ascii_start().first(), None | Some(b',')));
        let mut fallback = Err(SyntaxError("the template's quote is not closed".into()));
        let first_field = memchr::memmem::find(body, b"REC->").unwrap_or(body.len());
        for end in ends.take(MOST_TRIES) {
            // One bad argument must not make the good ones before it part of the template.
            if end > first_field && fallback.is_ok() {
                break;
            }
            let parsed = tokenize(&body[end + 1..]).map(|tokens| Self {
                template: body[..end].to_vec(),
                arguments: split_arguments(&tokens),
            });
            match &parsed {
                Ok(format) if format.arguments.iter().all(Result::is_ok) => return parsed,
                _ if fallback.is_err() => fallback = parsed,
                _ => {}
            }
        }
        fallback
    }
}

fn split_arguments(tokens: &[Token<'_>]) -> Vec<Result<Expr>> {
    let mut open = 0usize;
    let is_separator = |token: &Token<'_>| {
        match token.text() {
            "(" | "{" | "[" => open += 1,
            ")" | "}" | "]" => open = open.saturating_sub(1),
            _ => {}
        }
        open == 0 && token.text() == ","
    };
    let arguments = tokens.split(is_separator).filter(|tokens| !tokens.is_empty());
    arguments.map(|tokens| Parser::whole(tokens, Parser::assignment)).collect()
}
