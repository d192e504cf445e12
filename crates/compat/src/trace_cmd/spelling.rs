//! How trace-cmd writes what the kernel would write otherwise. The values are the same.

use tracemill_model::{CpuSet, Text};
use tracemill_symbols::Symbol;
use tracemill_tracefmt::{Kernel, Spec, Spelling, write_bit_list};

pub(super) struct AsTraceCmd {
    /// Raw output has the address after a symbol.
    adds_address: bool,
}

pub(super) const USUAL: &AsTraceCmd = &AsTraceCmd { adds_address: false };
pub(super) const RAW: &AsTraceCmd = &AsTraceCmd { adds_address: true };

impl Spelling for AsTraceCmd {
    fn adjust_number(&self, spec: &mut Spec, value: u64) {
        // The C library writes no `0x` before a zero.
        spec.alternate &= value != 0;
    }

    fn pointer(&self, _: &Kernel, address: u64, _: &Spec, out: &mut Text) {
        if address == 0 { out.extend(b"(nil)") } else { out.prefixed_hex(address) }
    }

    fn symbol(&self, kernel: &Kernel, address: u64, with_offset: bool, out: &mut Text) {
        let symbol = write_name(kernel, address, out);
        if let Some(symbol) = symbol.filter(|_| with_offset) {
            out.push(b'+');
            out.prefixed_hex(address - symbol.address());
        }
        if self.adds_address {
            out.extend(b" (");
            out.prefixed_hex(address);
            out.push(b')');
        } else if symbol.is_none() {
            out.prefixed_hex(address);
        }
    }

    fn string_at(&self, kernel: &Kernel, address: u64, out: &mut Text) -> Option<()> {
        match listed_string(kernel, address) {
            Some(string) => out.extend(string),
            None => out.hex(address),
        }
        Some(())
    }

    fn cpus(&self, cpus: CpuSet<'_>, out: &mut Text) {
        write_bit_list(cpus.iter(), out);
    }

    fn unnamed(&self, value: u64, out: &mut Text) {
        out.prefixed_hex(value);
    }

    /// trace-cmd takes any unknown name as 0, which is right for the first of an enumeration.
    fn assumes_first_flag(&self) -> bool {
        true
    }
}

/// A constant string with its escapes, but with no newline at its end.
pub(super) fn listed_string(kernel: &Kernel, address: u64) -> Option<&[u8]> {
    kernel.printk.listed(address).map(|string| string.strip_suffix(b"\\n").unwrap_or(string))
}

/// Writes the name of the symbol at `address`, or nothing if there is none.
#[inline(always)]
pub(super) fn write_name<'k>(
    kernel: &'k Kernel,
    address: u64,
    out: &mut Text,
) -> Option<Symbol<'k>> {
    let symbol = find_symbol(kernel, address)?;
    let (name, len) = symbol.name_and_beyond();
    out.extend_prefix(name, len);
    Some(symbol)
}

/// The symbol that trace-cmd gives an address.
///
/// Of several names for one address it takes the one that a binary search meets first, in a table
/// that has them in reverse.
#[inline(always)]
pub(super) fn find_symbol(kernel: &Kernel, address: u64) -> Option<Symbol<'_>> {
    let symbol = kernel.symbols.at_or_below(address)?;
    if symbol.address() != address {
        return symbol.distance_to_next().map(|_| symbol);
    }
    let aliases = symbol.aliases();
    if aliases.len() == 1 {
        return Some(symbol);
    }
    let (mut low, mut high) = (0, kernel.symbols.len());
    loop {
        match usize::midpoint(low, high) {
            middle if middle < aliases.start => low = middle + 1,
            middle if middle >= aliases.end => high = middle,
            middle => return kernel.symbols.get(aliases.end - 1 - (middle - aliases.start)),
        }
    }
}
