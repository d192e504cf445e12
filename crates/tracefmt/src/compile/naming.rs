//! Finds the conversions of a print format that put one field's value into words.

use std::mem;

use tracemill_model::FieldKind;

use super::Compiler;
use crate::printf::{Conversion, Split, Template, split};
use crate::syntax::PrintFormat;

impl<'a> Compiler<'a> {
    /// The first run of such conversions with no text between them, and the fields that they use.
    ///
    /// A field that only chooses among tables, as KVM's `isa` does, is not named by them.
    pub fn naming(
        &mut self,
        name: &str,
        parsed: &'a PrintFormat,
    ) -> Option<(Template, Vec<String>)> {
        let format = self.format;
        let position = format.fields.iter().position(|field| field.name == name)?;
        let kind = format.typed(&format.fields[position], self.abi).kind;
        let mut rest = matches!(kind, FieldKind::Int(_)).then_some(&parsed.arguments[..])?;
        let (mut directives, mut arguments) = (Vec::new(), Vec::new());
        for mut directive in split(&parsed.template, self.abi).directives {
            let own = rest.split_off(..=directive.counts.len())?;
            let before = mem::take(&mut directive.before);
            if !directives.is_empty() && !before.is_empty() {
                break;
            }
            let gives_words = match &directive.conversion {
                Conversion::String => true,
                Conversion::Pointer(extension) => {
                    matches!(**extension, [b's' | b'S' | b'f' | b'F'])
                }
                _ => false,
            };
            (self.used_fields, self.named_fields) = Default::default();
            if gives_words && let Some(Ok(value)) = own.last() {
                self.expression(value);
            }
            let goes_on = !directives.is_empty() && self.used_fields.contains(position);
            if goes_on || self.named_fields.contains(position) || self.used_names().eq([name]) {
                directives.push(directive);
                arguments.extend(own);
            } else if !directives.is_empty() {
                break;
            }
        }
        self.used_fields = Default::default();
        let split = Split { directives, tail: Vec::new(), invalid: None };
        let template = self.template(split, arguments.into_iter().map(Result::as_ref));
        let inputs = self.used_names().map(str::to_owned).collect();
        (!template.steps.is_empty()).then_some((template, inputs))
    }

    fn used_names(&self) -> impl Iterator<Item = &str> {
        let fields = self.format.fields.iter().chain(&self.format.common_fields).enumerate();
        fields.filter(|(at, _)| self.used_fields.contains(*at)).map(|(_, field)| &*field.name)
    }
}
