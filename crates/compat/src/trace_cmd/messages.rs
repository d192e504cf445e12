//! Chooses how each event type is written, and what it means to the events around it.

use std::sync::Arc;

use regex::bytes::Regex;
use tracemill_engine::Leaf;
use tracemill_model::{EventName, Scratch, Text};
use tracemill_tracefmt::{
    AsKernel, FieldDecl, Format, Kernel, Program, Spelling, Storage, Understanding, message,
    understanding, write_printk,
};

use super::line::TimeLayout;
use super::plugins::{self, PluginOptions};
use super::posix_regex::matches_either_part;
use super::raw_fields::raw_fields;
use super::spelling::USUAL;

/// An event, with what the events around it add to its message.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub payload: &'a [u8],
    pub time: u64,
    pub time_layout: TimeLayout,
    pub detail: &'a Detail,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Detail {
    #[default]
    None,
    Leaf(Leaf),
    /// How many callers of a function are known.
    Indent(usize),
    /// How long the task that is switched to has waited.
    Latency(u64),
}

/// Returns `None` if the event is too short.
pub(super) type Writer =
    Box<dyn Fn(&Line<'_>, &mut Scratch, &mut Text) -> Option<()> + Send + Sync>;

pub(super) fn writer(
    write: impl Fn(&Line<'_>, &mut Scratch, &mut Text) -> Option<()> + Send + Sync + 'static,
) -> Writer {
    Box::new(write)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wording {
    RawFields,
    PrintFormat,
    Plugins,
}

pub(super) struct Wordings {
    pub default: Wording,
    pub raw_events: Vec<Regex>,
    pub plain_events: Vec<Regex>,
    pub options: PluginOptions,
}

impl Wordings {
    pub fn of(&self, name: &EventName) -> Wording {
        let is_in = |list: &[Regex]| list.iter().any(|regex| matches_either_part(regex, name));
        match self.default {
            _ if is_in(&self.raw_events) => Wording::RawFields,
            Wording::Plugins if is_in(&self.plain_events) => Wording::PrintFormat,
            default => default,
        }
    }

    pub fn writer(&self, name: &EventName, format: &Format, kernel: &Arc<Kernel>) -> Writer {
        let reworded = match self.of(name) {
            Wording::RawFields => Some(raw_fields(format, kernel)),
            Wording::PrintFormat => None,
            Wording::Plugins => plugins::plugin(format, kernel, self.options),
        };
        reworded.unwrap_or_else(|| by_print_format(format, kernel))
    }
}

/// An event by itself, as libtraceevent and its plugins word it for any tool.
pub(crate) struct Message(Writer);

impl Message {
    pub fn new(format: &Format, kernel: &Arc<Kernel>) -> Self {
        let reworded = plugins::plugin(format, kernel, PluginOptions::default());
        Self(reworded.unwrap_or_else(|| by_print_format(format, kernel)))
    }

    pub fn without_plugins(format: &Format, kernel: &Arc<Kernel>) -> Self {
        Self(by_print_format(format, kernel))
    }

    /// Returns `None` if the event is too short.
    #[inline(always)]
    pub fn write(&self, payload: &[u8], scratch: &mut Scratch, out: &mut Text) -> Option<()> {
        let time_layout = TimeLayout::Microseconds;
        self.0(&Line { payload, time: 0, time_layout, detail: &Detail::None }, scratch, out)
    }
}

/// trace-cmd goes by the print format also where the kernel has code of its own. Where that format
/// is of no use, the kernel's text is written.
pub(super) fn by_print_format(format: &Format, kernel: &Arc<Kernel>) -> Writer {
    let kernel = kernel.clone();
    if let Some(writer) = binary_printk(format, &kernel) {
        return writer;
    }
    let is_probe = format.field("__probe_ip").or(format.field("__probe_func")).is_some();
    let has_own_code = is_probe || matches!(format.system.as_str(), "ftrace" | "syscalls");
    let is_usable = |program: &Program| !has_own_code || program.causes().is_empty();
    let as_kernel = |spelling: &'static dyn Spelling| {
        let message = message(format, &kernel, spelling);
        writer(move |line, scratch, out| {
            message.write(line.payload, scratch, out);
            Some(())
        })
    };
    // trace-cmd misreads a probe's arrays, except of bytes, so it has no spelling for them.
    let is_misread = |field: &FieldDecl| {
        matches!(field.storage, Storage::Array(_))
            && !matches!(&*field.type_name, "u8" | "s8" | "char")
    };
    if is_probe && format.fields.iter().any(is_misread) {
        return as_kernel(&AsKernel);
    }
    match Program::new(format, &kernel).ok().filter(is_usable) {
        Some(program) => writer(move |line, scratch, out| {
            program.write(&kernel, USUAL, line.payload, scratch, out);
            Some(())
        }),
        None if matches!(understanding(format, &kernel), Understanding::FieldsOnly(_)) => {
            raw_fields(format, &kernel)
        }
        None => as_kernel(USUAL),
    }
}

fn binary_printk(format: &Format, kernel: &Arc<Kernel>) -> Option<Writer> {
    (format.system == "ftrace" && format.name == "bprint").then_some(())?;
    let (caller, template) = (format.int("ip", kernel.abi)?, format.int("fmt", kernel.abi)?);
    let (arguments, kernel) = (format.field("buf")?.extent(kernel.abi), kernel.clone());
    Some(writer(move |line, _, out| {
        USUAL.symbol(&kernel, caller.read(line.payload)?, false, out);
        out.extend(b": ");
        let (start, template) = (out.len(), template.read(line.payload)?);
        match write_printk(&kernel, USUAL, template, arguments.read(line.payload)?, out) {
            Some(()) => out.trim_newline(start),
            None => write!(out, "(NO FORMAT FOUND at {template:x})"),
        }
        Some(())
    }))
}
