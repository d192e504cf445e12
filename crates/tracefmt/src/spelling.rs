//! The few things that the kernel and user-space tools write differently for the same value.

use tracemill_model::{CpuSet, Text};

use crate::printf::{Spec, write_bitmap, write_pointer};
use crate::{Kernel, raw};

/// Each method's default is the kernel's way.
pub trait Spelling: Send + Sync {
    /// Changes the flags of a number's conversion before `value` is written.
    fn adjust_number(&self, _spec: &mut Spec, _value: u64) {}

    /// `%p`, never hashed.
    fn pointer(&self, kernel: &Kernel, address: u64, spec: &Spec, out: &mut Text) {
        write_pointer(kernel.abi, address, spec, out);
    }

    /// `%ps`, or `%pS` if `with_offset`.
    fn symbol(&self, kernel: &Kernel, address: u64, with_offset: bool, out: &mut Text) {
        let Some(symbol) = kernel.symbols.containing(address) else {
            return out.prefixed_hex(address);
        };
        let (text, len) = symbol.name_and_beyond();
        out.extend_prefix(text, len);
        if with_offset {
            out.push(b'+');
            out.prefixed_hex(address - symbol.address());
            if let Some(size) = symbol.size() {
                out.push(b'/');
                out.prefixed_hex(size);
            }
        }
        if let Some(module) = symbol.module() {
            out.extend(b" [");
            out.extend(module);
            out.push(b']');
        }
    }

    /// `%s` of an address in the kernel's memory; `None` if the string is not known.
    fn string_at(&self, kernel: &Kernel, address: u64, out: &mut Text) -> Option<()> {
        out.extend(if address == 0 { b"(null)" } else { kernel.printk.string(address)? });
        Some(())
    }

    /// `__get_cpumask`.
    fn cpus(&self, cpus: CpuSet<'_>, out: &mut Text) {
        write_bitmap(cpus, cpus.0.bytes.len() * 8, out);
    }

    /// A value whose name may be among those that a table could not resolve.
    fn unnamed(&self, value: u64, out: &mut Text) {
        raw::write_value(value, out);
    }

    /// Whether a table of flags `1 << NAME`, none of whose names is known, is taken to start at 0.
    fn assumes_first_flag(&self) -> bool {
        false
    }
}

/// Spells everything as the kernel does.
pub struct AsKernel;

impl Spelling for AsKernel {}
