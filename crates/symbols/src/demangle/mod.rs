//! Symbol names as their languages spell them.

mod cpp;

use std::fmt::{self, Write};

/// A short name can stand for one that is exponentially longer.
const LONGEST: usize = 1 << 16;

/// `None` if the name is not mangled. One with a symbol version stays as it is, as in perf.
pub(crate) fn demangle(name: &[u8]) -> Option<Box<[u8]>> {
    let (name, suffix) = name.strip_suffix(b"@plt").map_or((name, ""), |name| (name, "@plt"));
    let mut text = match name {
        [b'_', b'Z' | b'R', ..] => {
            let name = str::from_utf8(name).ok()?;
            rust(name).or_else(|| cpp::demangle(name))?.into_bytes()
        }
        [b'c', b'a', b'm', b'l', b'A'..=b'Z', ..] => ocaml(&name[4..]),
        _ => return None,
    };
    text.extend_from_slice(suffix.as_bytes());
    Some(text.into())
}

#[derive(Default)]
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST { Err(fmt::Error) } else { Ok(()) }
    }
}

fn rust(name: &str) -> Option<String> {
    let mut text = Bounded::default();
    write!(text, "{:#}", rustc_demangle::try_demangle(name).ok()?).ok()?;
    Some(text.0)
}

fn ocaml(mut name: &[u8]) -> Vec<u8> {
    let digit = |byte: &u8| u8::try_from(char::from(*byte).to_digit(16)?).ok();
    let mut text = Vec::new();
    loop {
        let byte;
        (byte, name) = match name {
            [b'_', b'_', rest @ ..] => (b'.', rest),
            [b'$', high, low, rest @ ..]
                if let (Some(high), Some(low)) = (digit(high), digit(low)) =>
            {
                (high << 4 | low, rest)
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => return text,
        };
        text.push(byte);
    }
}

#[cfg(test)]
mod tests;
