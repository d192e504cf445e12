//! The events that trace-cmd and its plugins word in their own way.
//!
//! Each function here returns `None` if the format lacks a field that it needs, and the event is
//! then written by its print format.

mod function;
mod graph;
mod kvm;
mod others;
mod sched;

use std::sync::Arc;

use tracemill_model::{Extent, IntField, Memoised, Text};
use tracemill_tracefmt::{Format, Kernel};

use super::messages::Writer;

#[derive(Clone, Copy, Default)]
pub(super) struct PluginOptions {
    parent: bool,
    no_indent: bool,
    offset: bool,
    tail_print: bool,
    depth: bool,
    skip_return: bool,
    decimal_return: bool,
    hex_return: bool,
}

impl PluginOptions {
    pub fn indents(self) -> bool {
        !self.no_indent
    }

    /// Takes `[PLUGIN:]NAME[=VALUE]`. With no value, the option becomes the opposite of its default.
    pub fn set(&mut self, text: &str) -> Result<(), String> {
        let (name, value) =
            text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
        let (plugin, name) =
            name.split_once(':').map_or((None, name), |(plugin, name)| (Some(plugin), name));
        let (owner, option) = match name {
            "parent" => ("ftrace", &mut self.parent),
            "indent" => ("ftrace", &mut self.no_indent),
            "offset" => ("ftrace", &mut self.offset),
            "tailprint" => ("fgraph", &mut self.tail_print),
            "depth" => ("fgraph", &mut self.depth),
            "retval-skip" => ("fgraph", &mut self.skip_return),
            "retval-dec" => ("fgraph", &mut self.decimal_return),
            "retval-hex" => ("fgraph", &mut self.hex_return),
            _ => return Err(format!("-O {text}: there is no such option; --help lists them")),
        };
        if plugin.is_some_and(|plugin| plugin != owner) {
            return Err(format!("-O {text}: this option is {owner}:{name}"));
        }
        let default = name == "indent";
        *option = match value {
            None => true,
            Some("1" | "true") => !default,
            Some("0" | "false") => default,
            Some(_) => return Err(format!("-O {text}: the value must be 0, 1, true or false")),
        };
        Ok(())
    }
}

/// A format and its kernel.
#[derive(Clone, Copy)]
struct Subject<'a> {
    format: &'a Format,
    kernel: &'a Arc<Kernel>,
}

impl Subject<'_> {
    /// Plugins read all numbers without their sign.
    fn int(self, name: &str) -> Option<IntField> {
        self.signed(name).map(IntField::unsigned)
    }

    fn signed(self, name: &str) -> Option<IntField> {
        self.format.int(name, self.kernel.abi)
    }

    fn extent(self, name: &str) -> Option<Extent> {
        Some(self.format.field(name)?.extent(self.kernel.abi))
    }

    /// Makes `write`, which looks an address up, do so once for each.
    fn memoised(self, write: impl Fn(&Kernel, u64, &mut Text) + Send + Sync + 'static) -> Memoised {
        let kernel = self.kernel.clone();
        Memoised::new(move |address, out| write(&kernel, address, out))
    }

    /// From a field to the end of the event.
    fn rest(self, name: &str) -> Option<Extent> {
        Some(Extent::Rest { offset: self.format.field(name)?.offset })
    }
}

pub(super) fn plugin(
    format: &Format,
    kernel: &Arc<Kernel>,
    options: PluginOptions,
) -> Option<Writer> {
    let subject = Subject { format, kernel };
    match (format.system.as_str(), format.name.as_str()) {
        ("ftrace", "function" | "func_repeats") => function::call(subject, options),
        ("ftrace", "funcgraph_entry") => graph::entry(subject, options),
        ("ftrace", "funcgraph_exit") => graph::exit(subject, options),
        ("ftrace", "kernel_stack") => function::stack(subject, options),
        ("ftrace", "raw_data") => others::raw_data(subject),
        ("sched", "sched_switch") => sched::switch(subject),
        ("sched", "sched_wakeup" | "sched_wakeup_new") => sched::wakeup(subject),
        ("kvm", "kvm_exit") => kvm::exit(subject),
        ("kvm", "kvm_entry") => kvm::entry(subject),
        ("kvm", "kvm_emulate_insn") => kvm::emulated_instruction(subject),
        ("kvm", "kvm_nested_vmexit" | "kvm_nested_vmexit_inject") => kvm::nested_exit(subject),
        ("timer", "hrtimer_start" | "hrtimer_expire_entry") => others::hrtimer(subject),
        (
            "kmem",
            "kfree"
            | "kmalloc"
            | "kmalloc_node"
            | "kmem_cache_alloc"
            | "kmem_cache_alloc_node"
            | "kmem_cache_free",
        ) => others::call_site(subject),
        ("tlb", "tlb_flush") => others::tlb_flush(subject),
        ("syscalls", "sys_enter_futex") => others::futex(subject),
        _ => None,
    }
}
