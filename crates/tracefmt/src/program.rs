//! A compiled print format.

use tracemill_model::{Scratch, Text};

use crate::compile::Compiler;
use crate::machine::Machine;
use crate::printf::{Template, split};
use crate::syntax::{Escapes, PrintFormat};
use crate::{Abi, Cause, Format, Kernel, Spelling, SyntaxError};

pub struct Program {
    template: Template,
    literals: Vec<u8>,
}

/// One conversion of a print format, as it is written.
pub struct Placeholder {
    /// The literal text before it.
    pub before: Vec<u8>,
    /// Such as `%08lx`.
    pub conversion: String,
    /// The field that it prints, if its argument is that and casts alone.
    pub field: Option<String>,
}

impl Program {
    /// Compiles the format's own print format.
    pub fn new(format: &Format, kernel: &Kernel) -> Result<Self, SyntaxError> {
        Self::compile(&format.parse_print_format()?, format, kernel)
    }

    /// Compiles another print format, written as in C, for the same fields.
    pub fn with_text(text: &str, format: &Format, kernel: &Kernel) -> Result<Self, SyntaxError> {
        Self::compile(&PrintFormat::parse(text.as_bytes(), Escapes::C)?, format, kernel)
    }

    pub(crate) fn compile(
        parsed: &PrintFormat,
        format: &Format,
        kernel: &Kernel,
    ) -> Result<Self, SyntaxError> {
        let split = split(&parsed.template, kernel.abi);
        if let Some(conversion) = &split.invalid {
            return Err(SyntaxError(format!("`{conversion}` is not a conversion")));
        }
        let mut compiler = Compiler::new(kernel, format);
        let template = compiler.template(split, parsed.arguments.iter().map(Result::as_ref));
        Ok(Self::of(template, compiler.literals))
    }

    /// Compiles the part of the print format that names a field's values. Also gives its inputs.
    pub(crate) fn naming(
        field: &str,
        format: &Format,
        kernel: &Kernel,
    ) -> Option<(Self, Vec<String>)> {
        let parsed = format.parse_print_format().ok()?;
        let mut compiler = Compiler::new(kernel, format);
        let (template, inputs) = compiler.naming(field, &parsed)?;
        Some((Self::of(template, compiler.literals), inputs))
    }

    fn of(template: Template, mut literals: Vec<u8>) -> Self {
        // Room for short strings to be read in one stride.
        literals.extend([0; 32]);
        Self { template, literals }
    }

    /// Text is remembered in `scratch`, so one program must keep to one kernel and spelling.
    #[inline]
    pub fn write(
        &self,
        kernel: &Kernel,
        spelling: &dyn Spelling,
        payload: &[u8],
        scratch: &mut Scratch,
        out: &mut Text,
    ) {
        self.template
            .write(&mut Machine::new(kernel, spelling, &self.literals, payload, scratch), out);
    }

    /// Why some arguments may be shown raw. Empty if the format is fully understood.
    pub fn causes(&self) -> Vec<Cause> {
        let mut causes = Vec::new();
        self.template.collect_causes(&mut causes);
        causes.sort();
        causes.dedup();
        causes
    }
}

impl Format {
    /// The conversions of the print format, and the literal text after the last.
    pub fn placeholders(&self, abi: Abi) -> Result<(Vec<Placeholder>, Vec<u8>), SyntaxError> {
        let parsed = self.parse_print_format()?;
        let split = split(&parsed.template, abi);
        let mut arguments = parsed.arguments.iter();
        let placeholders = split.directives.into_iter().map(|directive| {
            let argument =
                arguments.nth(directive.counts.len()).and_then(|parsed| parsed.as_ref().ok());
            let field = argument.and_then(|argument| argument.without_casts().as_field());
            Placeholder {
                before: directive.before,
                conversion: directive.text,
                field: field.map(str::to_owned),
            }
        });
        Ok((placeholders.collect(), split.tail))
    }
}
