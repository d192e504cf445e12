//! The function and function_graph tracers.

use std::sync::{Arc, OnceLock};

use tracemill_model::{
    CallEntry, CallExit, Extent, IntField, IntList, IntType, LeafMessage, Memo, Memoised, Message,
    Role, Text,
};

use super::{from_fn, write_function};
use crate::btf::{Parameter, ParameterKind};
use crate::{AsKernel, Format, Kernel, Spelling};

/// How many argument registers the kernel saves.
const SAVED_ARGUMENTS: usize = 6;

pub(super) fn role(format: &Format, kernel: &Arc<Kernel>) -> Option<Role> {
    let int = |name| format.int(name, kernel.abi);
    match (format.system.as_str(), format.name.as_str()) {
        ("ftrace", "funcgraph_entry" | "fgraph_retaddr_entry") => {
            Some(Role::CallEntry(CallEntry {
                function: int("func")?,
                symbol: symbols(kernel),
                depth: int("depth")?,
                leaf: Box::new(GraphEntry::new(format, kernel)?),
            }))
        }
        ("ftrace", "funcgraph_exit") => Some(Role::CallExit(CallExit {
            function: int("func")?,
            symbol: symbols(kernel),
            depth: int("depth")?,
            call_time: int("calltime")?,
            return_time: int("rettime")?,
            return_value: int("retval"),
        })),
        _ => None,
    }
}

pub(super) fn message(format: &Format, kernel: &Arc<Kernel>) -> Option<Box<dyn Message>> {
    let int = |name| format.int(name, kernel.abi);
    let kernel = kernel.clone();
    Some(match format.name.as_str() {
        "function" | "func_repeats" => {
            let (function, parent, arguments) =
                (int("ip")?, int("parent_ip")?, Arguments::new(format, &kernel));
            let repeats = int("count").zip(int("top_delta_ts").zip(int("bottom_delta_ts")));
            let name = function_names(&kernel);
            from_fn(move |payload, scratch, out| {
                let function = function.read(payload)?;
                name.write(function, &mut scratch.memo, out);
                arguments.write(&kernel, function, payload, out);
                if let parent @ 1.. = parent.read(payload)? {
                    out.extend(b" <-");
                    name.write(parent, &mut scratch.memo, out);
                }
                if let Some((count, (high, low))) = repeats {
                    let ago = high.read(payload)? << 32 | low.read(payload)?;
                    write!(out, " (repeats: {}, delta: -{ago})", count.read(payload)?);
                }
                Some(())
            })
        }
        "funcgraph_entry" | "fgraph_retaddr_entry" => {
            let entry = GraphEntry::new(format, &kernel)?;
            from_fn(move |payload, scratch, out| {
                entry.write_call(payload, &mut scratch.memo, out)?;
                out.extend(b" {");
                entry.write_comment(payload, None, out);
                Some(())
            })
        }
        "funcgraph_exit" => {
            let (function, value) = (int("func")?, format.int("retval", kernel.abi));
            let symbol = symbols(&kernel);
            from_fn(move |payload, scratch, out| {
                out.extend(b"} /* ");
                symbol.write(function.read(payload)?, &mut scratch.memo, out);
                if let Some(value) = value {
                    write_return_value(value.read(payload)?, out);
                }
                out.extend(b" */");
                Some(())
            })
        }
        _ => return None,
    })
}

fn symbols(kernel: &Arc<Kernel>) -> Memoised {
    let kernel = kernel.clone();
    Memoised::new(move |address, out| AsKernel.symbol(&kernel, address, false, out))
}

fn function_names(kernel: &Arc<Kernel>) -> Memoised {
    let kernel = kernel.clone();
    Memoised::new(move |address, out| write_function(&kernel, address, out))
}

/// Error numbers are shown in decimal, also when the function returns an `int`.
fn write_return_value(value: u64, out: &mut Text) {
    let signed = if value >> 32 == 0 { IntType::I32.wrap(value) } else { value }.cast_signed();
    out.extend(b" ret=");
    if (-4095..0).contains(&signed) { out.signed(signed) } else { out.prefixed_hex(value) }
}

struct GraphEntry {
    kernel: Arc<Kernel>,
    function: IntField,
    symbol: Memoised,
    caller: Option<IntField>,
    arguments: Arguments,
}

impl GraphEntry {
    fn new(format: &Format, kernel: &Arc<Kernel>) -> Option<Self> {
        Some(Self {
            kernel: kernel.clone(),
            function: format.int("func", kernel.abi)?,
            symbol: symbols(kernel),
            caller: format.int("retaddr", kernel.abi),
            arguments: Arguments::new(format, kernel),
        })
    }

    #[inline]
    fn write_call(&self, payload: &[u8], memo: &mut Memo, out: &mut Text) -> Option<()> {
        let function = self.function.read(payload)?;
        self.symbol.write(function, memo, out);
        if self.arguments.write(&self.kernel, function, payload, out).is_none() {
            out.extend(b"()");
        }
        Some(())
    }

    #[inline]
    fn write_comment(&self, payload: &[u8], return_value: Option<u64>, out: &mut Text) {
        let caller = self.caller.and_then(|caller| caller.read(payload));
        if caller.is_none() && return_value.is_none() {
            return;
        }
        out.extend(b" /*");
        if let Some(caller) = caller {
            out.extend(b" <-");
            AsKernel.symbol(&self.kernel, caller, true, out);
        }
        if let Some(value) = return_value {
            write_return_value(value, out);
        }
        out.extend(b" */");
    }
}

impl LeafMessage for GraphEntry {
    fn write_leaf(&self, entry: &[u8], return_value: Option<u64>, memo: &mut Memo, out: &mut Text) {
        self.write_call(entry, memo, out);
        out.push(b';');
        self.write_comment(entry, return_value, out);
    }
}

/// A function's parameters, looked up when it is first called; `None` if BTF lacks them.
type Prototype = OnceLock<Option<Vec<Parameter>>>;

/// The saved argument registers of a call, named by BTF.
struct Arguments {
    registers: Option<Extent>,
    /// One for each symbol.
    parameters: OnceLock<Box<[Prototype]>>,
}

impl Arguments {
    fn new(format: &Format, kernel: &Kernel) -> Self {
        Self {
            registers: format.field("args").map(|field| field.extent(kernel.abi)),
            parameters: OnceLock::new(),
        }
    }

    /// Writes `(name=value, ...)`, or nothing and returns `None` if no registers were saved.
    #[inline]
    fn write(&self, kernel: &Kernel, function: u64, payload: &[u8], out: &mut Text) -> Option<()> {
        let (word, order) = (kernel.abi.word, kernel.abi.order);
        let bytes = self
            .registers
            .as_ref()?
            .read(payload)?
            .get(..SAVED_ARGUMENTS * usize::from(word.size()))?;
        self.write_registers(kernel, function, IntList { bytes, int: word, order }, out);
        Some(())
    }

    #[inline(never)]
    fn write_registers(
        &self,
        kernel: &Kernel,
        function: u64,
        registers: IntList<'_>,
        out: &mut Text,
    ) {
        out.push(b'(');
        match self.parameters(kernel, function) {
            Some(parameters) => write_named(parameters, registers, out),
            // Not even their number is known, so all registers are shown.
            None => {
                out.extend(b"<raw:");
                for (index, register) in registers.iter().enumerate() {
                    out.put_prefix(b",", index.min(1));
                    out.prefixed_hex(register);
                }
                out.push(b'>');
            }
        }
        out.push(b')');
    }

    fn parameters(&self, kernel: &Kernel, function: u64) -> Option<&[Parameter]> {
        let (btf, symbol) = (kernel.btf.as_ref()?, kernel.symbols.containing(function)?);
        let table = self
            .parameters
            .get_or_init(|| (0..kernel.symbols.len()).map(|_| OnceLock::new()).collect());
        table.get(symbol.aliases().start)?.get_or_init(|| btf.parameters(symbol.name())).as_deref()
    }
}

fn write_named(parameters: &[Parameter], registers: IntList<'_>, out: &mut Text) {
    let (word, mut registers) = (registers.int, registers.iter());
    for (index, parameter) in parameters.iter().enumerate() {
        out.put_prefix(b", ", 2 * index.min(1));
        let Some(value) = registers.next() else { return out.extend(b"...") };
        let signed = word.with_sign(true).wrap(value);
        out.extend(&parameter.name);
        out.push(b'=');
        match &parameter.kind {
            ParameterKind::Signed => out.signed(signed.cast_signed()),
            ParameterKind::Hex => out.prefixed_hex(value),
            ParameterKind::Rest => write!(out, "?{value:#x}"),
            ParameterKind::Enum(names) => {
                out.signed(signed.cast_signed());
                if let Some((name, _)) =
                    names.iter().find(|(_, named)| IntType::I32.wrap(*named) == signed)
                {
                    write!(out, " [{}]", name.escape_ascii());
                }
            }
            ParameterKind::Aggregate { kind, size } => {
                write!(out, "({kind})[{value:#x}");
                for _ in 1..size.div_ceil(word.size().into()) {
                    let Some(more) = registers.next() else { return out.extend(b":...]") };
                    write!(out, ":{more:#x}");
                }
                out.push(b']');
            }
        }
    }
}
