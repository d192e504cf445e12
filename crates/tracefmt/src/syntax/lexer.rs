//! C's tokens.

use super::tree::Number;
use super::{Result, SyntaxError};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    Mark(&'static str),
    Number(Number),
    /// With its escapes replaced.
    String(Vec<u8>),
}

impl<'a> Token<'a> {
    pub fn text(&self) -> &'a str {
        match self {
            Self::Word(text) | Self::Mark(text) => text,
            _ => "",
        }
    }
}

/// An unknown name is copied to all that it spoils.
const MAX_WORD_LEN: usize = 128;

/// Longer marks come before their prefixes.
const MARKS: [&str; 45] = [
    "(", ")", ",", "{", "}", "<<=", ">>=", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=",
    "&&", "||", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "[", "]", ".", ";", ":", "?", "+",
    "-", "*", "/", "%", "&", "|", "^", "~", "!", "<", ">", "=",
];

pub(super) fn tokenize(mut text: &[u8]) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_ascii_start();
        let Some(&first) = text.first() else { return Ok(tokens) };
        let (token, len) = match first {
            b'"' | b'\'' => quoted(text, first)?,
            _ if is_word_byte(first) => {
                let len = text.iter().take_while(|byte| is_word_byte(**byte)).count();
                if len > MAX_WORD_LEN {
                    return Err(SyntaxError(format!("a name is longer than {MAX_WORD_LEN} bytes")));
                }
                let word = str::from_utf8(&text[..len]).unwrap_or_default();
                (if first.is_ascii_digit() { number(word)? } else { Token::Word(word) }, len)
            }
            _ => match MARKS.iter().find(|mark| text.starts_with(mark.as_bytes())) {
                Some(mark) => (Token::Mark(mark), mark.len()),
                None => return Err(SyntaxError(format!("stray `{}`", first.escape_ascii()))),
            },
        };
        tokens.push(token);
        text = &text[len..];
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn quoted(text: &[u8], quote: u8) -> Result<(Token<'_>, usize)> {
    let mut end = 1;
    while *text.get(end).ok_or_else(|| SyntaxError("a quote is not closed".into()))? != quote {
        end += if text[end] == b'\\' { 2 } else { 1 };
    }
    let bytes = unescape(&text[1..end]);
    let token = if quote == b'"' {
        Token::String(bytes)
    } else {
        let value = bytes.iter().fold(0, |value, byte| value << 8 | u64::from(*byte));
        Token::Number(Number { value, is_unsigned: false, longs: 0, is_decimal: true })
    };
    Ok((token, end + 1))
}

fn number(word: &str) -> Result<Token<'_>> {
    let digits = word.trim_end_matches(['u', 'U', 'l', 'L']);
    let suffix = &word[digits.len()..];
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
        [b'0', b'b' | b'B', ..] => (2, &digits[2..]),
        [b'0', _, ..] => (8, digits),
        _ => (10, digits),
    };
    let value = u64::from_str_radix(digits, radix)
        .map_err(|_| SyntaxError(format!("`{word}` is not a 64-bit integer")))?;
    Ok(Token::Number(Number {
        value,
        is_unsigned: suffix.contains(['u', 'U']),
        longs: suffix.matches(['l', 'L']).count(),
        is_decimal: radix == 10,
    }))
}

/// Replaces C's backslash escapes.
fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    while let Some(backslash) = memchr::memchr(b'\\', text).filter(|at| at + 1 < text.len()) {
        bytes.extend(&text[..backslash]);
        let escape = &text[backslash + 1..];
        let (byte, len) = match escape[0] {
            b'0'..=b'7' => numeric_escape(escape, 8, 3),
            b'x' => {
                let (byte, len) = numeric_escape(&escape[1..], 16, 2);
                (byte, len + 1)
            }
            letter => {
                let known = b"abefnrtv".iter().position(|known| *known == letter);
                (known.map_or(letter, |index| b"\x07\x08\x1b\x0c\n\r\t\x0b"[index]), 1)
            }
        };
        bytes.push(byte);
        text = &escape[len..];
    }
    bytes.extend(text);
    bytes
}

fn numeric_escape(text: &[u8], radix: u32, most: usize) -> (u8, usize) {
    let digits = text.iter().take(most).map_while(|byte| char::from(*byte).to_digit(radix));
    let (value, len) = digits.fold((0, 0), |(value, len), digit| (value * radix + digit, len + 1));
    (value.to_le_bytes()[0], len)
}
