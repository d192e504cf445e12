//! Calls: the tracing macros, the compiler's built-ins, and kernel functions.

use tracemill_model::{Extent, IntType};

use super::{Binding, Compiler, Typed};
use crate::helpers::{Helper, MAX_ARGUMENTS, Names, Output};
use crate::node::{Node, Space, Value};
use crate::printf::split;
use crate::syntax::tree::{Expr, Operator, Tag};
use crate::types::Type;
use crate::{Cause, Storage};

type Entries<'a> = Box<dyn Iterator<Item = &'a Expr> + 'a>;

/// The name in `{ 1 << CONSTANT, "name" }`.
fn name_of_enumerated_bit(entry: &Expr) -> Option<&[u8]> {
    let Expr::List(pair) = entry else { return None };
    let [(_, value), (_, Expr::String(name))] = &pair[..] else { return None };
    let Expr::Binary(Operator::ShiftLeft, sides) = value.without_casts() else { return None };
    matches!(sides.each_ref().map(Expr::without_casts), [Expr::Number(one), Expr::Name(_)] if one.value == 1)
        .then_some(name)
}

fn string(node: Node) -> Typed {
    Typed { node, ty: Type::string() }
}

impl<'a> Compiler<'a> {
    pub(super) fn call(&mut self, called: &str, arguments: &'a [Expr]) -> Typed {
        // `ftrace_print_*_seq` lost its `f` in Linux 4.2, and the field says if it is relative.
        let name =
            called.replacen("ftrace_print_", "trace_print_", 1).replacen("__get_rel_", "__get_", 1);
        let arguments = match arguments {
            [Expr::Name(first), rest @ ..]
                if first == "p" && !name.starts_with("__get_") && !self.is_local(first) =>
            {
                rest
            }
            _ => arguments,
        };
        let compiled = self
            .names_call(&name, arguments)
            .or_else(|| self.located_call(&name, arguments))
            .or_else(|| self.seq_call(&name, arguments))
            .or_else(|| self.builtin_call(&name, arguments));
        compiled.unwrap_or_else(|| {
            let nodes = arguments.iter().map(|argument| self.expression(argument).node).collect();
            self.helper_call(&name, nodes)
        })
    }

    fn is_local(&self, name: &str) -> bool {
        self.locals.iter().any(|local| local.name == name)
    }

    fn helper_call(&self, name: &str, arguments: Vec<Node>) -> Typed {
        match Helper::find(name).filter(|_| arguments.len() <= MAX_ARGUMENTS) {
            Some(helper @ Helper { output: Output::Int(int, _), .. }) => {
                Typed::int(Node::Call(helper, arguments), *int)
            }
            Some(helper) => string(Node::Call(helper, arguments)),
            None if name == "dev_name" => Typed::unknown(Cause::KernelMemory),
            None => Typed::unknown(Cause::Function(name.to_owned())),
        }
    }

    /// `__print_symbolic`, `__print_flags` and the functions that they once expanded to.
    fn names_call(&mut self, name: &str, arguments: &'a [Expr]) -> Option<Typed> {
        let (name, int) =
            name.strip_suffix("_u64").map_or((name, self.abi.word), |name| (name, IntType::U64));
        let (value, separator, entries): (_, _, Entries<'a>) = match (name, arguments) {
            ("__print_symbolic", [value, entries @ ..]) => (value, None, Box::new(entries.iter())),
            ("__print_flags", [value, separator, entries @ ..]) => {
                (value, Some(separator), Box::new(entries.iter()))
            }
            ("trace_print_symbols_seq", [value, table, ..]) => (value, None, self.table(table)?),
            ("trace_print_flags_seq", [separator, value, table, ..]) => {
                (value, Some(separator), self.table(table)?)
            }
            _ => return None,
        };
        let outer = std::mem::take(&mut self.used_fields);
        let value = self.expression(value);
        self.named_fields.add(self.used_fields);
        self.used_fields.add(outer);
        let value = self.convert(value, Type::Int(int)).node;
        let entries: Vec<_> = entries.collect();
        let likely_first = entries.first().and_then(|entry| name_of_enumerated_bit(entry));
        let (entries, unresolved) = self.entries(&entries, int);
        let names = match separator.map(|separator| self.expression(separator).node) {
            None => Names::symbols(entries, unresolved),
            Some(separator) => Names::flags(
                entries,
                &self.literal_text(&separator).unwrap_or_default(),
                likely_first,
                unresolved,
            ),
        };
        Some(string(Node::Names(Box::new(names), Box::new(value))))
    }

    fn table(&self, name: &Expr) -> Option<Entries<'a>> {
        let Expr::Name(name) = name else { return None };
        match self.locals.iter().rev().find(|local| local.name == name)?.binding {
            Binding::Table(entries) => Some(Box::new(entries.iter().map(|(_, entry)| entry))),
            _ => None,
        }
    }

    /// The `{ value, "name" }` pairs up to one without a name, and why some are left out.
    fn entries(&mut self, entries: &[&'a Expr], int: IntType) -> (Vec<(u64, Vec<u8>)>, Vec<Cause>) {
        let (mut resolved, mut unresolved) = (Vec::new(), Vec::new());
        let literals_len = self.literals.len();
        for &entry in entries {
            if !self.works() {
                unresolved.push(Cause::unsupported("the format is too complex"));
                break;
            }
            let (value, name) = match entry {
                Expr::List(pair) if let [(_, value), (_, name)] = &pair[..] => {
                    (self.expression(value), self.expression(name))
                }
                Expr::List(_) => break,
                // A macro that was not defined where the format was written.
                other => (self.expression(other), Typed::unsupported("a table has no names")),
            };
            match (value.node.as_number(), self.literal_text(&name.node)) {
                _ if name.node.as_number() == Some(0) => break,
                (Some(value), Some(name)) => resolved.push((int.wrap(value), name)),
                (Some(_), None) => Typed::spoilt([&name], "a name is not constant")
                    .node
                    .collect_causes(&mut unresolved),
                (None, _) => Typed::spoilt([&value], "a value is not constant")
                    .node
                    .collect_causes(&mut unresolved),
            }
        }
        self.literals.truncate(literals_len);
        // Only a constant can stand in a table, whatever its name looks like.
        let as_constant =
            |cause| if let Cause::Variable(name) = cause { Cause::Constant(name) } else { cause };
        (resolved, unresolved.into_iter().map(as_constant).collect())
    }

    /// The macros that take the bare name of a `__data_loc` or `__rel_loc` field.
    fn located_call(&mut self, name: &str, arguments: &'a [Expr]) -> Option<Typed> {
        if !name.starts_with("__get_") && name != "__print_dynamic_array" {
            return None;
        }
        let extent = self.located(arguments.first()?)?;
        let (bytes, len) = (
            Node::Bytes(extent),
            match extent {
                Extent::Located { descriptor, .. } => Node::Field(descriptor).apply(
                    Operator::ShiftRight,
                    IntType::U32,
                    Node::number(16),
                ),
                Extent::Fixed { len, .. } => Node::number(len.into()),
                _ => Node::unknown(Cause::unsupported("the length of an array is not stated")),
            },
        );
        Some(match (name, arguments) {
            ("__get_str", _) => string(bytes),
            ("__get_dynamic_array", _) => Typed { node: bytes, ty: Type::Void.pointer_to() },
            ("__get_sockaddr", _) => Typed {
                node: bytes,
                ty: Type::Named(Tag::Struct, "sockaddr".to_owned()).pointer_to(),
            },
            ("__get_dynamic_array_len", _) => Typed::int(len, IntType::U32),
            ("__print_dynamic_array", [_, size]) => {
                let size = self.expression(size).node;
                let count = len.apply(Operator::Divide, IntType::U64, size.clone());
                size.as_number()?;
                self.helper_call("__print_array", vec![bytes, count, size])
            }
            _ => self.helper_call(name, vec![bytes, len]),
        })
    }

    fn located(&mut self, argument: &'a Expr) -> Option<Extent> {
        let (name, index) = match argument {
            Expr::Index(sides) if let [Expr::Name(name), Expr::Number(index)] = &**sides => {
                (name, index.value)
            }
            Expr::Name(name) => (name, 0),
            _ => return None,
        };
        let field = self.field(name, |field| field.storage != Storage::Scalar)?;
        match field.storage {
            Storage::Located { .. } => field.located(index.try_into().ok()?, self.abi),
            _ => Some(field.extent(self.abi)),
        }
    }

    /// The functions of `struct trace_seq`.
    fn seq_call(&mut self, name: &str, arguments: &'a [Expr]) -> Option<Typed> {
        let (template, arguments) = match (name, arguments) {
            // `__get_buf` is room for a function to write its result to, which our helpers do not need.
            ("trace_seq_buffer_ptr" | "trace_seq_acquire" | "__get_buf", _) => {
                let start = Node::Const(Value::at(Space::Seq, 0));
                return Some(string(start.apply(Operator::Add, self.abi.word, Node::SeqLen)));
            }
            ("trace_seq_printf", [template, rest @ ..]) => {
                let template = self.expression(template).node;
                (self.literal_text(&template)?, rest)
            }
            ("trace_seq_puts", _) => (b"%s".to_vec(), arguments),
            ("trace_seq_putc", _) => (b"%c".to_vec(), arguments),
            _ => return None,
        };
        let template = self.template(split(&template, self.abi), arguments.iter().map(Ok));
        Some(Typed { node: Node::Printf(Box::new(template)), ty: Type::Void })
    }

    fn builtin_call(&mut self, name: &str, arguments: &'a [Expr]) -> Option<Typed> {
        let truth = |value: bool| Typed::int(Node::number(value.into()), IntType::I32);
        Some(match (name, arguments) {
            ("__builtin_expect", [value, _]) => {
                let value = self.expression(value);
                self.convert(value, Type::Int(self.abi.word.with_sign(true)))
            }
            // Both arms of a test of this give the same value, so for the unknown either will do.
            ("__builtin_constant_p", [value]) => {
                truth(matches!(self.expression(value).node, Node::Const(_)))
            }
            ("__builtin_choose_expr", [test, then, otherwise]) => {
                let test = self.expression(test);
                match test.node.as_number() {
                    Some(number) => self.expression(if number != 0 { then } else { otherwise }),
                    None => {
                        Typed::spoilt([&test], "`__builtin_choose_expr` is not given a constant")
                    }
                }
            }
            ("__builtin_types_compatible_p", [left, right]) => {
                match (self.type_of(left), self.type_of(right)) {
                    (Type::Unknown(cause), _) | (_, Type::Unknown(cause)) => {
                        Typed::int(Node::unknown(cause), IntType::I32)
                    }
                    (left, right) => truth(left == right),
                }
            }
            _ => return None,
        })
    }
}
