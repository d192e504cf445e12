//! Integers, floats, strings and enumerations.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::attributes::Attributes;
use super::lexer::Token;
use super::parser::Parser;
use crate::declared::{Hints, Kind, Type, checked_alignment, checked_bits};
use crate::fault::{At, Fault, Result};
use crate::{Encoding, Fixed, Integer, Mapping, Meaning, label_order};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ByteOrder {
    Native,
    Little,
    Big,
}

fn integer(attributes: &Attributes) -> Result<Rc<Type>> {
    let bits = attributes.required("size", attributes.unsigned("size")?)?;
    let is_signed = attributes.boolean("signed")?.unwrap_or(false);
    let base = attributes.get("base", "2, 8, 10, 16 or a name of one of them", |value| {
        match (value.number(), value.text()) {
            (Some(2), _) | (_, Some("binary" | "bin" | "b")) => Some(2),
            (Some(8), _) | (_, Some("octal" | "oct" | "o")) => Some(8),
            (Some(10), _) | (_, Some("decimal" | "dec" | "d" | "i" | "u")) => Some(10),
            (Some(16), _) | (_, Some("hexadecimal" | "hex" | "x" | "X" | "p")) => Some(16),
            _ => None,
        }
    })?;
    let clock = attributes.get("map", "`clock.NAME.value`", |value| {
        value.text()?.strip_prefix("clock.")?.strip_suffix(".value").map(Rc::from)
    })?;
    let integer = Integer {
        is_signed,
        base: base.unwrap_or(10),
        mappings: Arc::default(),
        roles: Vec::new(),
        saves: Vec::new(),
    };
    let hints = Hints { is_character: has_encoding(attributes)?, clock, ..Hints::default() };
    fixed(attributes, bits, Meaning::Integer(integer), hints)
}

pub fn float(attributes: &Attributes) -> Result<Rc<Type>> {
    let exponent_bits = attributes.required("exp_dig", attributes.unsigned("exp_dig")?)?;
    // It counts the implicit leading bit, which makes up for the sign.
    let mantissa_bits = attributes.required("mant_dig", attributes.unsigned("mant_dig")?)?;
    if !(2..=32).contains(&exponent_bits) || mantissa_bits < 2 {
        return Err(Fault::new(
            attributes.at,
            "`exp_dig` must be from 2 to 32, and `mant_dig` at least 2",
        ));
    }
    let bits = exponent_bits.saturating_add(mantissa_bits);
    fixed(attributes, bits, Meaning::Float { exponent_bits }, Hints::default())
}

fn fixed(
    attributes: &Attributes,
    bits: u64,
    meaning: Meaning,
    mut hints: Hints,
) -> Result<Rc<Type>> {
    let natural = if bits.is_multiple_of(8) { 8 } else { 1 };
    let order = byte_order(attributes)?.unwrap_or(ByteOrder::Native);
    hints.has_native_order = order == ByteOrder::Native;
    let fixed = Fixed {
        bits: checked_bits(bits).at(attributes.at)?,
        alignment: checked_alignment(attributes.unsigned("align")?.unwrap_or(natural))
            .at(attributes.at)?,
        is_big_endian: order == ByteOrder::Big,
        is_reversed: false,
        meaning,
    };
    Type::new(Kind::Fixed(fixed, hints)).at(attributes.at)
}

pub fn byte_order(attributes: &Attributes) -> Result<Option<ByteOrder>> {
    attributes.get("byte_order", "`le`, `be`, `network` or `native`", |value| {
        match value.text()? {
            "le" => Some(ByteOrder::Little),
            "be" | "network" => Some(ByteOrder::Big),
            "native" => Some(ByteOrder::Native),
            _ => None,
        }
    })
}

fn has_encoding(attributes: &Attributes) -> Result<bool> {
    let is_text = attributes.get("encoding", "`none`, `UTF8` or `ASCII`", |value| {
        let name = value.text()?;
        let is_text =
            ["utf8", "utf-8", "ascii"].iter().any(|known| name.eq_ignore_ascii_case(known));
        (is_text || name.eq_ignore_ascii_case("none")).then_some(is_text)
    });
    Ok(is_text?.unwrap_or(false))
}

/// A copy of an integer's type with a change, or `None` if `class` is not an integer.
pub fn changed_integer(
    class: &Type,
    change: impl FnOnce(&mut Integer, &mut Hints),
) -> Option<Kind> {
    let Kind::Fixed(fixed, hints) = &class.kind else { return None };
    let (mut fixed, mut hints) = (fixed.clone(), hints.clone());
    let Meaning::Integer(integer) = &mut fixed.meaning else { return None };
    change(integer, &mut hints);
    Some(Kind::Fixed(fixed, hints))
}

pub fn bit_field(class: &Type, bits: u64) -> Result<Rc<Type>, String> {
    match &class.kind {
        Kind::Fixed(fixed, hints) if class.integer().is_some() && bits <= fixed.bits => {
            let fixed = Fixed { bits: checked_bits(bits)?, alignment: 1, ..fixed.clone() };
            Type::new(Kind::Fixed(fixed, hints.clone()))
        }
        _ => Err("a bit field must be of an integer type that is at least as wide".into()),
    }
}

impl Parser<'_> {
    /// After the keyword. Tracers spell out the same few integers for most fields, so each is read once.
    pub fn integer_type(&mut self) -> Result<Rc<Type>> {
        let source = self.lexer.up_to_closing_brace();
        if let Some(class) = self.integers.get(source) {
            self.lexer.skip(source.len());
            return Ok(class.clone());
        }
        let start = self.lexer.at;
        let class = integer(&self.attributes()?)?;
        // The brace can also be that of an inner block, or be in a comment or a string.
        if self.last_block_end == start + source.len() {
            self.integers.insert(source, class.clone());
        }
        Ok(class)
    }

    /// After the keyword.
    pub fn string_type(&mut self) -> Result<Rc<Type>> {
        if self.is_at(b'{') {
            has_encoding(&self.attributes()?)?;
        }
        Type::new(Kind::String { length: None, encoding: Encoding::Utf8 }).at(self.lexer.at)
    }

    /// From the colon or the opening brace.
    pub fn enumeration(&mut self) -> Result<Rc<Type>> {
        let at = self.lexer.at;
        let not_integer = || Fault::new(at, "an enumeration's container must be an integer");
        let container = match self.eat_mark(b':') {
            false => self.look_up("int", at)?,
            // This would be recursion with no block, and so with no limit.
            true if self.is_at_enumeration() => return Err(not_integer()),
            true => self.unnamed_type()?,
        };
        let integer = container.integer().filter(|integer| integer.mappings.is_empty());
        let mappings = self.enumerators(integer.ok_or_else(not_integer)?.is_signed)?;
        let mut by_label: Vec<usize> = (0..mappings.len()).collect();
        by_label.sort_unstable_by_key(|&index| &mappings[index].label);
        let kind = changed_integer(&container, |integer, hints| {
            integer.mappings = mappings.into();
            hints.by_label = by_label.into();
        });
        Type::new(kind.ok_or_else(not_integer)?).at(at)
    }

    fn is_at_enumeration(&self) -> bool {
        let mut ahead = self.lexer;
        while ahead.token == Token::Word("const") {
            ahead.advance();
        }
        ahead.token == Token::Word("enum")
    }

    fn enumerators(&mut self, is_signed: bool) -> Result<Vec<Mapping>> {
        self.expect_mark(b'{')?;
        let (mut mappings, mut indexes) = (Vec::new(), BTreeMap::new());
        let mut next = 0;
        loop {
            let at = self.lexer.at;
            let label = match self.lexer.token {
                Token::String(literal) => self.string(literal),
                _ => self.eat_word().ok_or_else(|| self.expected("a label"))?.into(),
            };
            let (mut low, mut high) = (next, next);
            if self.eat_mark(b'=') {
                low = self.number("a label's value")?;
                high =
                    if self.eat(Token::Ellipsis) { self.number("a label's value")? } else { low };
            }
            if low > high {
                return Err(Fault::new(
                    at,
                    format!("the range of `{label}` must not end before it starts"),
                ));
            }
            if low < 0 && !is_signed {
                return Err(Fault::new(
                    at,
                    format!("`{label}` must not be negative in an unsigned enumeration"),
                ));
            }
            next = high + 1;
            let index = *indexes.entry(label).or_insert_with_key(|label| {
                mappings.push(Mapping { label: label.clone(), ranges: Vec::new() });
                mappings.len() - 1
            });
            mappings[index].ranges.push(low..=high);
            if !self.eat_mark(b',') || self.is_at(b'}') {
                self.expect_mark(b'}')?;
                return Ok(label_order::arrange(mappings, 1));
            }
        }
    }
}
