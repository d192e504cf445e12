//! A format as the model sees it.

use std::sync::{Arc, OnceLock};

use tracemill_model::{
    Context, EventType, Extent, Field, FieldKind, IntType, Message, Naming, Role, Scratch,
    Shortfall, Text,
};

use crate::builtin::{self, FieldList};
use crate::{AsKernel, Cause, Format, Kernel, Program, Spelling};

/// Every event starts with its type, flags, preemption count and pid.
const HEADER_SIZE: u32 = 8;

/// How well an event can be printed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Understanding {
    Full,
    /// Some arguments are shown raw, for these reasons.
    Partial(Vec<Cause>),
    /// The print format is not usable, for this reason; the fields are shown.
    FieldsOnly(String),
    /// Not even the fields are known, for this reason; the bytes are shown.
    BytesOnly(String),
}

pub fn event_type(format: Format, kernel: &Arc<Kernel>) -> EventType {
    let common_fields = format.common_fields.iter().map(|field| format.typed(field, kernel.abi));
    EventType {
        fields: fields(&format, kernel),
        common_fields: common_fields.collect(),
        context: Context { stack: builtin::stack(&format, kernel), ..Context::default() },
        role: builtin::role(&format, kernel),
        message: Box::new(Deferred { kernel: kernel.clone(), format, message: OnceLock::new() }),
    }
}

/// The type of events whose id has no format.
pub fn undescribed_event_type(kernel: &Kernel) -> EventType {
    let id =
        Field { name: "id".to_owned(), kind: FieldKind::Int(kernel.abi.field(0, IntType::U16)) };
    let fields = vec![id, bytes_field(kernel)];
    let message = undescribed_message(fields.clone());
    EventType {
        fields,
        common_fields: Vec::new(),
        context: Context::default(),
        role: Role::Plain,
        message,
    }
}

/// A message of `name=value` for each field.
pub fn field_list(fields: Vec<Field>) -> Box<dyn Message> {
    Box::new(FieldList(fields))
}

/// The same, for events whose format is missing.
pub fn undescribed_message(fields: Vec<Field>) -> Box<dyn Message> {
    struct Undescribed(FieldList);

    impl Message for Undescribed {
        fn write(&self, payload: &[u8], scratch: &mut Scratch, out: &mut Text) {
            self.0.write(payload, scratch, out);
        }

        fn shortfall(&self) -> Option<Shortfall> {
            Some(Shortfall::NoFormat)
        }
    }

    Box::new(Undescribed(FieldList(fields)))
}

fn bytes_field(kernel: &Kernel) -> Field {
    let kind = FieldKind::Ints(Extent::Rest { offset: HEADER_SIZE }, IntType::U8, kernel.abi.order);
    Field { name: "bytes".to_owned(), kind }
}

fn fields(format: &Format, kernel: &Kernel) -> Vec<Field> {
    let mut fields: Vec<_> =
        format.fields.iter().map(|field| format.typed(field, kernel.abi)).collect();
    builtin::correct_fields(format, kernel.abi, &mut fields);
    fields.extend(format.defect.is_some().then(|| bytes_field(kernel)));
    fields
}

/// Compiles what prints the event as the kernel does, but for `spelling`.
pub fn message(
    format: &Format,
    kernel: &Arc<Kernel>,
    spelling: &'static dyn Spelling,
) -> Box<dyn Message> {
    builtin::message(format, kernel, spelling).unwrap_or_else(|| match program(format, kernel) {
        Ok(program) => Box::new(Compiled { program, kernel: kernel.clone(), spelling }),
        Err(_) => Box::new(FieldList(fields(format, kernel))),
    })
}

fn program(format: &Format, kernel: &Kernel) -> Result<Program, String> {
    if let Some(defect) = format.defect.as_ref().filter(|_| format.print_format.is_none()) {
        return Err(defect.clone());
    }
    Program::new(format, kernel).map_err(|error| format!("print format: {error}"))
}

pub fn understanding(format: &Format, kernel: &Arc<Kernel>) -> Understanding {
    if builtin::message(format, kernel, &AsKernel).is_some() {
        return Understanding::Full;
    }
    match program(format, kernel).map(|program| program.causes()) {
        Ok(causes) if causes.is_empty() => Understanding::Full,
        Ok(causes) => Understanding::Partial(causes),
        Err(why) if format.defect.is_some() && format.fields.is_empty() => {
            Understanding::BytesOnly(why)
        }
        Err(why) => Understanding::FieldsOnly(why),
    }
}

/// Compiles when the first event is printed, so that types which are not in a trace cost nothing.
struct Deferred {
    kernel: Arc<Kernel>,
    format: Format,
    message: OnceLock<Box<dyn Message>>,
}

impl Message for Deferred {
    fn write(&self, payload: &[u8], scratch: &mut Scratch, out: &mut Text) {
        let compiled = self.message.get_or_init(|| message(&self.format, &self.kernel, &AsKernel));
        compiled.write(payload, scratch, out);
    }

    fn naming(&self, field: &str) -> Option<Naming> {
        let (program, inputs) = Program::naming(field, &self.format, &self.kernel)?;
        let compiled = Compiled { program, kernel: self.kernel.clone(), spelling: &AsKernel };
        Some(Naming { inputs, message: Box::new(compiled) })
    }

    fn shortfall(&self) -> Option<Shortfall> {
        let needs_btf = |cause: &&Cause| matches!(cause, Cause::Constant(_) | Cause::Type(_));
        match understanding(&self.format, &self.kernel) {
            Understanding::Full => None,
            Understanding::Partial(causes) => Some(match causes.iter().find(needs_btf) {
                Some(cause) => Shortfall::NoBtf(cause.to_string()),
                None => Shortfall::Other(causes.first()?.to_string()),
            }),
            Understanding::FieldsOnly(why) | Understanding::BytesOnly(why) => {
                Some(Shortfall::Other(why))
            }
        }
    }
}

pub(crate) struct Compiled {
    pub program: Program,
    pub kernel: Arc<Kernel>,
    pub spelling: &'static dyn Spelling,
}

impl Message for Compiled {
    fn write(&self, payload: &[u8], scratch: &mut Scratch, out: &mut Text) {
        let start = out.len();
        self.program.write(&self.kernel, self.spelling, payload, scratch, out);
        out.trim_newline(start);
    }
}
