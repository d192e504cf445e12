//! From the syntax tree to [`Node`]s, by C's rules for types and conversions.
//!
//! Compiling never fails. What cannot be known becomes [`Node::Unknown`], which carries its causes
//! and spoils only what is computed from it.

mod call;
mod expression;
mod field_set;
mod naming;
mod place;
mod resolve;
mod statement;

use std::cell::OnceCell;

use field_set::FieldSet;
use rustc_hash::FxHashMap;
use tracemill_model::{Field, IntType, Piece};

use crate::node::{Node, Slot, Space, Value};
use crate::printf::{Conversion, Directive, Spec, Split, Step, Template};
use crate::raw::RawMark;
use crate::syntax::tree::{Designator, Expr, Tag};
use crate::types::Type;
use crate::{Abi, Cause, FieldDecl, Format, Kernel, SyntaxError};

/// How many expressions and look-ups one format may take. The largest known takes some 20,000.
const MAX_WORK: usize = 1_000_000;

pub(crate) struct Compiler<'a> {
    kernel: &'a Kernel,
    abi: Abi,
    format: &'a Format,
    /// The format's strings, each followed by a NUL.
    pub literals: Vec<u8>,
    /// The variables in scope, the innermost last.
    locals: Vec<Local<'a>>,
    slot_count: usize,
    /// Structs and unions that the format itself defines.
    records: FxHashMap<(Tag, &'a str), Type>,
    /// The fields that the current argument has used, to show if it is unknown.
    used_fields: FieldSet,
    /// Those that were looked up in a table of names.
    named_fields: FieldSet,
    /// Typing a field searches the whole print format, so it is done once.
    typed_fields: Vec<OnceCell<Field>>,
    work_left: usize,
}

struct Local<'a> {
    name: &'a str,
    binding: Binding<'a>,
    /// The fields that its value came from.
    fields: FieldSet,
}

#[derive(Clone)]
enum Binding<'a> {
    Slots(Slot, Type),
    /// A constant, or a variable of an unknown type.
    Value(Typed),
    /// An array of `struct trace_print_flags`.
    Table(&'a [(Option<Designator>, Expr)]),
}

/// A compiled expression and its C type.
#[derive(Clone, Debug)]
struct Typed {
    node: Node,
    ty: Type,
}

impl Typed {
    fn int(node: Node, int: IntType) -> Self {
        Self { node, ty: Type::Int(int) }
    }

    fn unknown(cause: Cause) -> Self {
        Self { node: Node::unknown(cause.clone()), ty: Type::Unknown(cause) }
    }

    fn unsupported(what: &str) -> Self {
        Self::unknown(Cause::unsupported(what))
    }

    /// The result of operating on `operands`, one of which is unknown or of the wrong type.
    fn spoilt<const N: usize>(operands: [&Self; N], otherwise: &str) -> Self {
        let node = Node::spoilt(operands.map(|operand| &operand.node));
        match &node {
            Node::Unknown(causes) if let Some(first) = causes.first() => {
                Self { ty: Type::Unknown(first.clone()), node }
            }
            _ => Self::unsupported(otherwise),
        }
    }
}

impl<'a> Compiler<'a> {
    pub fn new(kernel: &'a Kernel, format: &'a Format) -> Self {
        Self {
            kernel,
            abi: kernel.abi,
            format,
            literals: Vec::new(),
            locals: Vec::new(),
            slot_count: 0,
            records: FxHashMap::default(),
            used_fields: FieldSet::default(),
            named_fields: FieldSet::default(),
            typed_fields: vec![OnceCell::new(); format.fields.len()],
            work_left: MAX_WORK,
        }
    }

    /// Gives each conversion its arguments, in order.
    pub fn template(
        &mut self,
        split: Split,
        mut arguments: impl Iterator<Item = Result<&'a Expr, &'a SyntaxError>>,
    ) -> Template {
        let mut steps = Vec::new();
        for mut directive in split.directives {
            let outer = std::mem::take(&mut self.used_fields);
            let mut next = |compiler: &mut Self| match arguments.next() {
                Some(Ok(argument)) => compiler.expression(argument),
                Some(Err(error)) => {
                    Typed::unsupported(&format!("cannot parse an argument: {error}"))
                }
                None => Typed::unsupported("the template has more conversions than arguments"),
            };
            let counts = directive.counts.iter().map(|_| next(self).node).collect();
            let value = next(self);
            let value = self.physical_address(&mut directive, value);
            let value = match directive.conversion {
                Conversion::Number { int, .. } => self.convert(value, Type::Int(int)).node,
                _ => value.node,
            };
            let fields = self.fields_to_show();
            steps.push(Step::new(directive, counts, value, self.kernel, |why| {
                RawMark::new(fields, why)
            }));
            self.used_fields.add(outer);
        }
        Template { steps, tail: Piece::new(split.tail) }
    }

    fn fields_to_show(&mut self) -> Vec<Field> {
        let used = (self.format.fields.iter().zip(&self.typed_fields).enumerate())
            .filter(|(position, _)| self.used_fields.contains(*position));
        let fields: Vec<_> = (used.take(self.work_left))
            .map(|(_, (field, typed))| typed.get_or_init(|| self.format.typed(field, self.abi)))
            .cloned()
            .collect();
        self.spend(fields.len());
        fields
    }

    /// Makes a number of `%pa`. Its width is a configuration option, which only the type gives away.
    fn physical_address(&self, directive: &mut Directive, pointer: Typed) -> Typed {
        if let (Conversion::Pointer(extension), Type::Pointer(target)) =
            (&directive.conversion, &pointer.ty)
            && extension.starts_with(b"a")
            && let Type::Int(int) = **target
            && int.size() >= self.abi.word.size()
        {
            let (int, width) = (int.with_sign(false), Some(2 + 2 * usize::from(int.size())));
            directive.spec = Spec { alternate: true, zero: true, width, ..Spec::default() };
            directive.conversion = Conversion::Number { int, radix: 16, upper: false };
            return self.read(self.dereference(pointer));
        }
        pointer
    }

    /// Counts one unit of work; false once there has been too much.
    fn works(&mut self) -> bool {
        self.spend(1);
        self.work_left > 0
    }

    fn spend(&mut self, work: usize) {
        self.work_left = self.work_left.saturating_sub(work);
    }

    /// A `__data_loc` field may share its name with another, so `fits` says which is meant.
    fn field(&mut self, name: &str, fits: fn(&FieldDecl) -> bool) -> Option<&'a FieldDecl> {
        let mut fields = self.format.fields.iter().chain(&self.format.common_fields).enumerate();
        let (position, field) = fields.find(|(_, field)| field.name == name && fits(field))?;
        self.used_fields.insert(position);
        Some(field)
    }

    fn literal(&mut self, text: &[u8]) -> Node {
        let start = self.literals.len();
        self.spend(text.len() / 4);
        self.literals.extend(text);
        self.literals.push(0);
        Node::Const(Value::at(Space::Literals, start))
    }

    /// The string that `node` points to, if it is one of the format's own.
    fn literal_text(&mut self, node: &Node) -> Option<Vec<u8>> {
        let Node::Const(Value { bits, space: Space::Literals }) = node else { return None };
        let rest = self.literals.get(usize::try_from(*bits).ok()?..)?;
        let text = tracemill_model::until_nul(rest).to_vec();
        self.spend(text.len() / 4);
        Some(text)
    }

    fn new_slots(&mut self, len: usize) -> Slot {
        self.slot_count += len;
        Slot { first: self.slot_count - len, len, index: None }
    }
}
