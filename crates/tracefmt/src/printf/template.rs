//! A template whose conversions have been given their compiled arguments.

use tracemill_model::{IntField, Piece, Text, Topic};

use super::number::write_number;
use super::pointer::{dereferences, is_supported, write_address, write_memory};
use super::{Conversion, Count, Directive, Spec};
use crate::machine::Machine;
use crate::node::Node;
use crate::raw::RawMark;
use crate::{Cause, Kernel};

/// Four times the largest event, written in hexadecimal.
const MAX_MESSAGE_LEN: usize = 1 << 19;

#[derive(Clone, Debug)]
pub(crate) struct Template {
    pub steps: Vec<Step>,
    pub tail: Piece,
}

/// Literal text, then one conversion.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    before: Piece,
    style: Style,
    /// The field that the text depends on, if that is all and the style has a short way for it.
    field: Option<IntField>,
    value: Node,
    general: Box<General>,
}

/// The conversions that make up nearly all output, which need none of [`General`].
#[derive(Clone, Copy, Debug)]
enum Style {
    Signed,
    Unsigned,
    /// With at least so many digits.
    Hex(u8),
    String,
    Pointer,
    /// Names and symbols, which are looked up once for each value of the field.
    Remembered(Topic),
    General,
}

#[derive(Clone, Debug)]
struct General {
    spec: Spec,
    counts: Vec<(Count, Node)>,
    conversion: Conversion,
    /// Whether a `%p` prints the memory that it points to.
    dereferences: bool,
    raw: RawMark,
}

impl Step {
    /// `raw` makes the step's stand-in from the reasons why its value may be unknown.
    pub fn new(
        directive: Directive,
        counts: Vec<Node>,
        mut value: Node,
        kernel: &Kernel,
        raw: impl FnOnce(&[Cause]) -> RawMark,
    ) -> Self {
        let Directive { before, spec, conversion, text, .. } = directive;
        let is_bare = spec == Spec::default();
        let is_zero_padded = spec == Spec { zero: true, width: spec.width, ..Spec::default() };
        let style = match &conversion {
            _ if !counts.is_empty() => Style::General,
            Conversion::Number { int, radix: 10, .. } if is_bare && int.signed => Style::Signed,
            Conversion::Number { radix: 10, .. } if is_bare => Style::Unsigned,
            Conversion::Number { radix: 16, upper: false, .. } if is_bare || is_zero_padded => {
                let digits = u8::try_from(spec.padded_width().max(1)).ok();
                digits.filter(|digits| *digits <= 16).map_or(Style::General, Style::Hex)
            }
            Conversion::String if is_bare => Style::String,
            Conversion::Pointer(extension) if extension.is_empty() => Style::Pointer,
            _ => Style::General,
        };
        let mut needs_memory = false;
        if let Conversion::Pointer(extension) = &conversion {
            needs_memory = dereferences(extension, kernel);
            if needs_memory && matches!(value, Node::Field(_)) {
                value = Node::unknown(Cause::KernelMemory);
            } else if needs_memory && !is_supported(extension) {
                value = Node::unknown(Cause::Unsupported(format!("`{text}` is not implemented")));
            }
        }
        let is_look_up = match conversion {
            Conversion::String => true,
            Conversion::Pointer(_) => !needs_memory && !matches!(style, Style::Pointer),
            _ => false,
        };
        let (style, field) = match (style, &value) {
            _ if is_look_up
                && counts.is_empty()
                && let Some(field) = value.sole_input() =>
            {
                (Style::Remembered(Topic::unique()), Some(field))
            }
            (Style::String | Style::General, _) => (style, None),
            (_, Node::Field(field)) => (style, Some(*field)),
            _ => (style, None),
        };
        let mut causes = Vec::new();
        value.collect_causes(&mut causes);
        let counts = directive.counts.into_iter().zip(counts).collect();
        let general =
            General { spec, counts, conversion, dereferences: needs_memory, raw: raw(&causes) };
        Self { before: Piece::new(before), style, field, value, general: Box::new(general) }
    }

    /// Writes the whole step, or nothing.
    #[inline(always)]
    fn write_field(&self, machine: &mut Machine<'_>, out: &mut Text) -> Option<()> {
        let value = self.field.as_ref()?.read(machine.payload)?;
        match self.style {
            Style::Signed => out.room_after(&self.before).signed(value.cast_signed()),
            Style::Unsigned => out.room_after(&self.before).decimal(value),
            Style::Hex(digits) => out.room_after(&self.before).hex(value, digits.into()),
            Style::Pointer => {
                out.put(&self.before);
                machine.spelling.pointer(machine.kernel, value, &self.general.spec, out);
            }
            Style::Remembered(topic) => {
                machine.memo().recall(topic, value)?.write(&mut out.room_after(&self.before));
            }
            Style::String | Style::General => return None,
        }
        Some(())
    }

    #[inline(never)]
    fn write_any(&self, machine: &mut Machine<'_>, out: &mut Text) {
        out.put(&self.before);
        let start = out.len();
        if self.convert(machine, out).is_none() {
            out.truncate(start);
            self.general.raw.write(machine.payload, out);
        } else if let Style::Remembered(topic) = self.style
            && let Some(value) = self.field.and_then(|field| field.read(machine.payload))
        {
            machine.memo().remember(topic, value, out.since(start));
        }
    }

    #[inline(always)]
    fn convert(&self, machine: &mut Machine<'_>, out: &mut Text) -> Option<()> {
        match self.style {
            Style::Signed => out.signed(machine.number(&self.value)?.cast_signed()),
            Style::Unsigned => out.decimal(machine.number(&self.value)?),
            Style::Hex(digits) => out.hex_padded(machine.number(&self.value)?, digits.into()),
            Style::String => machine.write_string(&self.value, out)?,
            Style::Pointer => {
                let address = machine.number(&self.value)?;
                machine.spelling.pointer(machine.kernel, address, &self.general.spec, out);
            }
            Style::Remembered(_) | Style::General => {
                self.general.convert(&self.value, machine, out)?
            }
        }
        Some(())
    }
}

impl General {
    fn convert(&self, value: &Node, machine: &mut Machine<'_>, out: &mut Text) -> Option<()> {
        let (mut spec, start) = (self.spec, out.len());
        for (count, node) in &self.counts {
            spec.set(*count, machine.number(node)?);
        }
        match &self.conversion {
            Conversion::Number { int, radix, upper } => {
                let value = machine.number(value)?;
                machine.spelling.adjust_number(&mut spec, value);
                write_number(value, int.signed, *radix, *upper, &spec, out);
            }
            Conversion::Char => {
                out.push(machine.number(value)?.to_le_bytes()[0]);
                Spec { precision: None, ..spec }.fit(start, out);
            }
            Conversion::String => {
                machine.write_string(value, out)?;
                spec.fit(start, out);
            }
            Conversion::Pointer(extension) if self.dereferences => {
                let pointer = machine.value(value);
                match machine.memory(pointer) {
                    Some(memory) => {
                        write_memory(extension, memory, &spec, machine.kernel.abi, out)?
                    }
                    None if pointer.as_number()? == 0 => out.extend(b"(null)"),
                    None => return None,
                }
            }
            Conversion::Pointer(extension) => {
                let address = machine.number(value)?;
                write_address(extension, address, &spec, (machine.kernel, machine.spelling), out);
            }
        }
        Some(())
    }
}

impl Template {
    #[inline]
    pub fn write(&self, machine: &mut Machine<'_>, out: &mut Text) {
        let limit = out.len() + MAX_MESSAGE_LEN;
        for step in &self.steps {
            if step.write_field(machine, out).is_none() {
                if out.len() > limit {
                    return out.extend(b"<too-long>");
                }
                step.write_any(machine, out);
            }
        }
        out.put(&self.tail);
    }

    pub fn collect_causes(&self, causes: &mut Vec<Cause>) {
        for step in &self.steps {
            step.general.counts.iter().for_each(|(_, count)| count.collect_causes(causes));
            step.value.collect_causes(causes);
        }
    }
}
