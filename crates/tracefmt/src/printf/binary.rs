//! `trace_printk`, whose arguments the kernel packs into the event for printing later.

use tracemill_model::{IntType, Text, until_nul};

use super::number::write_number;
use super::pointer::{dereferences, write_address};
use super::{Conversion, Directive, Spec, Split};
use crate::{Kernel, Spelling, raw};

struct Arguments<'a> {
    kernel: &'a Kernel,
    bytes: &'a [u8],
    offset: usize,
}

impl<'a> Arguments<'a> {
    /// Numbers are aligned to their size, but to no more than four bytes.
    fn number(&mut self, int: IntType) -> Option<u64> {
        let size = usize::from(int.size());
        let start = self.offset.next_multiple_of(size.min(4));
        self.offset = start + size;
        Some(int.wrap(self.kernel.abi.order.read(self.bytes.get(start..self.offset)?)))
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let string = until_nul(self.bytes.get(self.offset..).filter(|rest| !rest.is_empty())?);
        self.offset += string.len() + 1;
        Some(string)
    }

    /// Since Linux 4.16 what a `%p` extension points to is printed at once, and stored as a string.
    fn is_stored_as_string(&self, extension: &[u8]) -> bool {
        let is_kept_as_pointer =
            matches!(extension, [] | [b'S' | b's' | b'F' | b'x' | b'K' | b'e', ..])
                || extension[0] == b'f' && !dereferences(extension, self.kernel);
        let looks_like_text = || {
            let text = until_nul(self.bytes.get(self.offset..).unwrap_or_default());
            !text.is_empty() && text.iter().all(|byte| (b' '..=b'~').contains(byte))
        };
        !is_kept_as_pointer && self.kernel.is_at_least(4, 16).unwrap_or_else(looks_like_text)
    }

    fn convert(
        &mut self,
        directive: &Directive,
        spelling: &dyn Spelling,
        out: &mut Text,
    ) -> Option<()> {
        let (mut spec, start) = (directive.spec, out.len());
        for count in &directive.counts {
            spec.set(*count, self.number(IntType::I32)?);
        }
        match &directive.conversion {
            Conversion::Number { int, radix, upper } => {
                let value = self.number(*int)?;
                spelling.adjust_number(&mut spec, value);
                write_number(value, int.signed, *radix, *upper, &spec, out);
            }
            Conversion::Char => {
                out.push(self.number(IntType::U8)?.to_le_bytes()[0]);
                Spec { precision: None, ..spec }.fit(start, out);
            }
            Conversion::String => {
                out.extend(self.string()?);
                spec.fit(start, out);
            }
            Conversion::Pointer(extension) if self.is_stored_as_string(extension) => {
                out.extend(self.string()?);
            }
            Conversion::Pointer(extension) => match self.number(self.kernel.abi.word)? {
                address if dereferences(extension, self.kernel) => raw::write_value(address, out),
                address => write_address(extension, address, &spec, (self.kernel, spelling), out),
            },
        }
        Some(())
    }
}

pub(crate) fn write_binary(
    template: &Split,
    bytes: &[u8],
    (kernel, spelling): (&Kernel, &dyn Spelling),
    out: &mut Text,
) {
    let mut arguments = Arguments { kernel, bytes, offset: 0 };
    for directive in &template.directives {
        out.extend(&directive.before);
        if arguments.convert(directive, spelling, out).is_none() {
            raw::write_absent(out);
        }
    }
    out.extend(&template.tail);
}
