//! Splits TSDL into tokens.

use std::fmt;

const LONGEST_LOOK_AHEAD: usize = 256;

/// A backslash is part of a universal character name, which is kept as it is written.
const IS_IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'\\');
        byte += 1;
    }
    table
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// An identifier or a keyword.
    Word(&'a str),
    Number(u64),
    /// What is between the quotes, with its escapes.
    String(&'a [u8]),
    Character(&'a [u8]),
    /// One character of punctuation. `->` is a `.`.
    Mark(u8),
    TypeAssign,
    Ellipsis,
    /// With the rule that it breaks.
    Invalid(&'static str),
    End,
}

/// A copy looks ahead, or goes back.
#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    pub token: Token<'a>,
    /// Where `token` starts.
    pub at: usize,
    end: usize,
    text: &'a [u8],
    /// `text` if it is UTF-8, so that words need not be checked one by one.
    valid: &'a str,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let text = text.trim_ascii_end();
        let valid = str::from_utf8(text).unwrap_or_default();
        let mut lexer = Self { token: Token::End, at: 0, end: 0, text, valid };
        lexer.advance();
        lexer
    }

    pub fn advance(&mut self) {
        loop {
            let rest = self.text[self.end..].trim_ascii_start();
            self.at = self.text.len() - rest.len();
            let (token, length) = scan(rest, || self.word());
            self.end = self.at + length;
            if let Some(token) = token {
                self.token = token;
                return;
            }
        }
    }

    /// The text from the token up to and with the next `}`, if that is near; otherwise nothing.
    pub fn up_to_closing_brace(&self) -> &'a [u8] {
        let rest = &self.text[self.at..];
        let brace = memchr::memchr(b'}', &rest[..rest.len().min(LONGEST_LOOK_AHEAD)]);
        &rest[..brace.map_or(0, |brace| brace + 1)]
    }

    /// Goes on `length` bytes after the start of the token.
    pub fn skip(&mut self, length: usize) {
        self.end = (self.at + length).min(self.text.len());
        self.advance();
    }

    pub fn peek(mut self) -> Token<'a> {
        self.advance();
        self.token
    }

    /// The one at `self.at`.
    fn word(&self) -> &'a str {
        let rest = &self.text[self.at..];
        let length =
            rest.iter().position(|&byte| !IS_IN_WORD[usize::from(byte)]).unwrap_or(rest.len());
        let checked = self.valid.get(self.at..self.at + length);
        checked.or_else(|| str::from_utf8(&rest[..length]).ok()).unwrap_or_default()
    }

    /// Whether the token may be only the start of what was written.
    pub fn is_near_end(&self) -> bool {
        self.text[self.end..].trim_ascii_start().len() < "..".len()
    }
}

/// The first token, or `None` for a comment, and its length.
fn scan<'a>(text: &'a [u8], word: impl Fn() -> &'a str) -> (Option<Token<'a>>, usize) {
    let (token, length) = match text {
        [] => (Token::End, 0),
        [b'"' | b'\'', ..] => quoted(text, 0),
        [b'L', b'"' | b'\'', ..] => quoted(text, 1),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] | [b'\\', b'u' | b'U', ..] => {
            let word = word();
            (Token::Word(word), word.len())
        }
        [b'0'..=b'9', ..] => {
            let word = word();
            (number(word), word.len())
        }
        [b'/', b'*', rest @ ..] => match rest.windows(2).position(|pair| pair == b"*/") {
            Some(inside) => return (None, inside + "/**/".len()),
            None => (Token::Invalid("a comment must be closed"), text.len()),
        },
        [b'/', b'/', ..] => return (None, text.iter().take_while(|&&byte| byte != b'\n').count()),
        [b'\x0b', ..] => return (None, 1),
        [b':', b'=', ..] => (Token::TypeAssign, 2),
        [b'.', b'.', b'.', ..] => (Token::Ellipsis, 3),
        [b'-', b'>', ..] => (Token::Mark(b'.'), 2),
        [mark, ..] if mark.is_ascii_punctuation() => (Token::Mark(*mark), 1),
        _ => (Token::Invalid("only printable ASCII is allowed outside strings and comments"), 1),
    };
    (Some(token), length)
}

fn number(word: &str) -> Token<'_> {
    let digits = word.trim_end_matches(['u', 'U', 'l', 'L']);
    let value = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16),
        [b'0', b'b' | b'B', ..] => u64::from_str_radix(&digits[2..], 2),
        [b'0', ..] => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    value.map_or(
        Token::Invalid("a number must be a C integer constant of at most 64 bits"),
        Token::Number,
    )
}

fn quoted(text: &[u8], opening: usize) -> (Token<'_>, usize) {
    let quote = text[opening];
    let mut end = opening + 1;
    while let Some(&byte) = text.get(end) {
        if byte == quote {
            let inside = &text[opening + 1..end];
            let token =
                if quote == b'"' { Token::String(inside) } else { Token::Character(inside) };
            return (token, end + 1);
        }
        end += if byte == b'\\' { 2 } else { 1 };
    }
    (Token::Invalid("a quote must be closed"), text.len())
}

/// The bytes that a literal stands for. An unknown escape stands for itself.
pub fn unescape(mut literal: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(literal.len());
    loop {
        literal = match literal {
            [] => return bytes,
            [b'\\', escape @ ..] if let Some(rest) = unescape_one(escape, &mut bytes) => rest,
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
        };
    }
}

/// Returns what follows the escape.
fn unescape_one<'a>(escape: &'a [u8], bytes: &mut Vec<u8>) -> Option<&'a [u8]> {
    let (&letter, rest) = escape.split_first()?;
    let (value, rest) = match letter {
        b'a' => (0x07, rest),
        b'b' => (0x08, rest),
        b'f' => (0x0c, rest),
        b'n' => (0x0a, rest),
        b'r' => (0x0d, rest),
        b't' => (0x09, rest),
        b'v' => (0x0b, rest),
        b'\\' | b'\'' | b'"' | b'?' => (letter.into(), rest),
        b'0'..=b'7' => digits(escape, 8, 3)?,
        // As many as in octal, not as many as there are: the CTF test suite expects that.
        b'x' | b'X' => digits(rest, 16, 3)?,
        b'u' | b'U' => {
            let (code, rest) = digits(rest, 16, if letter == b'u' { 4 } else { 8 })?;
            bytes.extend_from_slice(char::from_u32(code)?.encode_utf8(&mut [0; 4]).as_bytes());
            return Some(rest);
        }
        _ => return None,
    };
    bytes.push(value.to_le_bytes()[0]);
    Some(rest)
}

fn digits(text: &[u8], radix: u32, most: usize) -> Option<(u32, &[u8])> {
    let digits = text.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let (value, count) =
        digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1));
    (count > 0).then(|| (value, &text[count..]))
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Word(word) => write!(formatter, "`{word}`"),
            Self::Number(number) => write!(formatter, "`{number}`"),
            Self::String(_) => formatter.write_str("a string"),
            Self::Character(_) => formatter.write_str("a character"),
            Self::Mark(mark) => write!(formatter, "`{}`", char::from(*mark)),
            Self::TypeAssign => formatter.write_str("`:=`"),
            Self::Ellipsis => formatter.write_str("`...`"),
            Self::Invalid(rule) => formatter.write_str(rule),
            Self::End => formatter.write_str("the end"),
        }
    }
}
