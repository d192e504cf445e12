//! Splits a template into literal text and conversions.

use tracemill_model::{IntType, Text};

use crate::Abi;

/// The kernel cannot print a line longer than this, so no real field is wider.
const MAX_PADDING: usize = 8192;
/// A real format has at most a few dozen conversions.
const MAX_CONVERSIONS: usize = 1024;

/// The flags, width and precision of one conversion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spec {
    pub left: bool,
    pub plus: bool,
    pub space: bool,
    pub alternate: bool,
    pub zero: bool,
    pub width: Option<usize>,
    pub precision: Option<usize>,
}

impl Spec {
    pub(crate) fn padded_width(&self) -> usize {
        self.width.unwrap_or(0).min(MAX_PADDING)
    }

    pub(crate) fn least_digits(&self) -> usize {
        self.precision.unwrap_or(0).min(MAX_PADDING)
    }

    /// Takes the `int` that was passed for a `*`.
    pub(crate) fn set(&mut self, count: Count, value: u64) {
        let value = IntType::I32.wrap(value).cast_signed();
        match count {
            Count::Width => {
                self.left |= value < 0;
                self.width = usize::try_from(value.unsigned_abs()).ok();
            }
            Count::Precision => self.precision = Some(usize::try_from(value).unwrap_or(0)),
        }
    }

    /// Cuts and pads what was written since `start`, as for `%s`.
    #[inline]
    pub(crate) fn fit(&self, start: usize, out: &mut Text) {
        if let Some(precision) = self.precision {
            out.truncate(start.saturating_add(precision));
        }
        match self.width {
            None => {}
            Some(_) if self.left => out.align_left(start, self.padded_width()),
            Some(_) => out.align_right(start, self.padded_width()),
        }
    }
}

/// What a `*` stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Count {
    Width,
    Precision,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Conversion {
    Number {
        int: IntType,
        radix: u8,
        upper: bool,
    },
    Char,
    String,
    /// With the letters and digits after `%p`, all of which the kernel takes as part of it.
    Pointer(Box<[u8]>),
}

#[derive(Clone, Debug)]
pub(crate) struct Directive {
    pub before: Vec<u8>,
    /// As it was written.
    pub text: String,
    pub spec: Spec,
    pub counts: Vec<Count>,
    pub conversion: Conversion,
}

pub(crate) struct Split {
    pub directives: Vec<Directive>,
    pub tail: Vec<u8>,
    /// A conversion that the kernel does not know; it prints nothing from there on.
    pub invalid: Option<String>,
}

pub(crate) fn split(mut template: &[u8], abi: Abi) -> Split {
    let mut split = Split { directives: Vec::new(), tail: Vec::new(), invalid: None };
    while let Some(percent) = memchr::memchr(b'%', template) {
        split.tail.extend(&template[..percent]);
        let mut rest = &template[percent + 1..];
        if eat(&mut rest, b'%') {
            split.tail.push(b'%');
        } else {
            let parsed = parse(&mut rest, abi).filter(|_| split.directives.len() < MAX_CONVERSIONS);
            let text = &template[percent..template.len() - rest.len()];
            let text = String::from_utf8_lossy(text).into_owned();
            let Some((spec, counts, conversion)) = parsed else {
                split.invalid = Some(text);
                return split;
            };
            let before = std::mem::take(&mut split.tail);
            split.directives.push(Directive { before, text, spec, counts, conversion });
        }
        template = rest;
    }
    split.tail.extend(template);
    split
}

fn eat(text: &mut &[u8], byte: u8) -> bool {
    text.strip_prefix(&[byte]).map(|rest| *text = rest).is_some()
}

fn take_while<'a>(text: &mut &'a [u8], keep: impl Fn(&u8) -> bool) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|byte| keep(byte)).count());
    *text = rest;
    taken
}

fn parse(text: &mut &[u8], abi: Abi) -> Option<(Spec, Vec<Count>, Conversion)> {
    let flags = take_while(text, |byte| b"-+ #0".contains(byte));
    let mut counts = Vec::new();
    let mut count = |text: &mut &[u8], meaning| {
        if eat(text, b'*') {
            counts.push(meaning);
        }
        str::from_utf8(take_while(text, u8::is_ascii_digit)).ok()?.parse().ok()
    };
    let spec = Spec {
        left: flags.contains(&b'-'),
        plus: flags.contains(&b'+'),
        space: flags.contains(&b' '),
        alternate: flags.contains(&b'#'),
        zero: flags.contains(&b'0'),
        width: count(text, Count::Width),
        precision: eat(text, b'.').then(|| count(text, Count::Precision)).flatten(),
    };
    let int = match take_while(text, |byte| b"hlLzZt".contains(byte)) {
        b"" => IntType::U32,
        b"hh" => IntType::U8,
        b"h" => IntType::U16,
        b"l" | b"z" | b"Z" | b"t" => abi.word,
        b"ll" | b"L" => IntType::U64,
        _ => return None,
    };
    let number =
        |signed, radix, upper| Conversion::Number { int: int.with_sign(signed), radix, upper };
    let conversion = match text.split_off_first()? {
        b'd' | b'i' => number(true, 10, false),
        b'u' => number(false, 10, false),
        b'x' => number(false, 16, false),
        b'X' => number(false, 16, true),
        b'o' => number(false, 8, false),
        b'c' => Conversion::Char,
        b's' => Conversion::String,
        b'p' => Conversion::Pointer(take_while(text, u8::is_ascii_alphanumeric).into()),
        _ => return None,
    };
    Some((spec, counts, conversion))
}
