//! An address in words: its symbol, its binary and its source line.

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustc_hash::FxHashSet;
use tracemill_model::Text;
use tracemill_perf::record::misc;
use tracemill_perf::{Location, PerfData};
use tracemill_symbols::{Binaries, Binary, BinaryId, Frame, Kind, Unresolved};

use super::Flags;
use super::fields::{self as field, Fields};
use super::hidden_modules::module_for_kernel;

const UNKNOWN: &[u8] = b"[unknown]";
/// perf finds no debug information below this address, which is all of a small program or library.
const LOWEST_WITH_SOURCE: u64 = 0x10000;

pub(super) struct Places<'a> {
    binaries: &'a Binaries,
    flags: &'a Flags,
    vmlinux: Option<PathBuf>,
    /// The paths that have a build-id in the recording's list.
    listed: FxHashSet<&'a [u8]>,
    module_for_kernel: Option<BinaryId>,
}

/// What perf knows of a location, if it has forgotten the process's mappings.
#[inline(always)]
pub(super) fn as_known(location: Location, has_forgotten: bool) -> Location {
    if has_forgotten && location.mode == misc::USER {
        Location { place: location.address, binary: None, is_mapped: false, ..location }
    } else {
        location
    }
}

/// From the start of a file or a module. The kernel goes by its addresses.
fn offset(binary: &Binary, location: Location) -> u64 {
    match binary.origin().kind {
        Kind::Module { start } => location.place.wrapping_sub(start),
        _ => location.place,
    }
}

fn linked_address(binary: &Binary, location: Location) -> u64 {
    binary.linked_address(location.place).unwrap_or_else(|| offset(binary, location))
}

fn base_name(path: &[u8]) -> &[u8] {
    path.rsplit(|byte| *byte == b'/').next().unwrap_or(path)
}

/// The file's name, or `[name]` for a module.
pub(super) fn short_name(binary: &Binary) -> Cow<'_, [u8]> {
    let origin = binary.origin();
    match origin.kind {
        Kind::Module { .. } => module_name(base_name(&origin.path)),
        Kind::Kernel { .. } if origin.path.windows(7).any(|part| part == b"vmlinux") => {
            b"[kernel.vmlinux]".into()
        }
        _ => base_name(&origin.path).into(),
    }
}

fn module_name(file: &[u8]) -> Cow<'_, [u8]> {
    let packed = [b".gz", b".xz"].into_iter().find_map(|ending| file.strip_suffix(ending));
    match packed.unwrap_or(file).strip_suffix(b".ko") {
        Some(name) => {
            let name = name.iter().map(|byte| if *byte == b'-' { b'_' } else { *byte });
            b"[".iter().copied().chain(name).chain(*b"]").collect()
        }
        None => file.into(),
    }
}

impl<'a> Places<'a> {
    pub fn new(trace: &'a PerfData, flags: &'a Flags, vmlinux: Option<PathBuf>) -> Self {
        // In a pipe, a build-id comes after the mapping that has named the module.
        let description = trace.description();
        let entries = description.build_ids.iter().filter(|_| !description.header.is_pipe);
        let listed = entries.map(|entry| &*entry.path).collect();
        Self {
            binaries: trace.binaries(),
            flags,
            vmlinux,
            listed,
            module_for_kernel: module_for_kernel(trace),
        }
    }

    /// Past the end of its mapping, the kernel reaches as far as its symbols do.
    pub fn binary(&self, location: Location) -> Option<&'a Binary> {
        let binary = self.binaries.get(location.binary?)?;
        let has_symbol = || binary.symbol(location.place).is_ok();
        match (self.module_for_kernel, &binary.origin().kind) {
            (Some(module), Kind::Kernel { .. }) if !has_symbol() => self.binaries.get(module),
            _ => (location.is_mapped || has_symbol()).then_some(binary),
        }
    }

    pub fn long_name<'b>(&'b self, binary: &'b Binary) -> &'b [u8] {
        match (&binary.origin().kind, &self.vmlinux) {
            (Kind::Kernel { .. }, Some(path)) => path.as_os_str().as_bytes(),
            _ => &binary.origin().path,
        }
    }

    /// From the start of the binary, even if that is the kernel.
    pub fn offset_in_binary(&self, location: Location) -> u64 {
        self.binary(location).map_or(location.address, |binary| match &binary.origin().kind {
            Kind::Kernel { reference: Some((_, start)) } => location.place.wrapping_sub(*start),
            _ => offset(binary, location),
        })
    }

    /// The symbol's name, with the offset in it if `has_offset`.
    pub fn write_symbol(&self, location: Location, has_offset: bool, out: &mut Text) {
        match self.binary(location).and_then(|binary| binary.symbol(location.place).ok()) {
            Some(symbol) => write_name(symbol.name, has_offset.then_some(symbol.offset), out),
            None => out.extend(UNKNOWN),
        }
    }

    /// The binary in parentheses, if `fields` have it.
    pub fn write_binary(&self, location: Location, fields: Fields, out: &mut Text) {
        if !fields.has(field::DSO) {
            return;
        }
        out.extend(b" (");
        match self.binary(location) {
            Some(binary) => {
                let origin = binary.origin();
                let has_offset = fields.has(field::DSOFF) && self.is_file(binary, location);
                match origin.kind {
                    _ if self.flags.show_kernel_path || has_offset => {
                        out.extend(self.long_name(binary))
                    }
                    Kind::Module { .. } if !self.listed.contains(&*origin.path) => {
                        out.extend(&short_name(binary));
                    }
                    _ => out.extend(&origin.path),
                }
                if has_offset {
                    out.push(b'+');
                    out.prefixed_hex(offset(binary, location));
                }
            }
            None => out.extend(UNKNOWN),
        }
        out.push(b')');
    }

    /// perf takes a binary for a file until it has found its symbols in a list.
    fn is_file(&self, binary: &Binary, location: Location) -> bool {
        let lacks_list =
            || binary.symbol(location.place).is_err_and(|why| why != Unresolved::NoSymbolThere);
        match binary.origin().kind {
            Kind::File | Kind::Vdso | Kind::Anonymous | Kind::Module { .. } => true,
            Kind::Kernel { .. } => self.vmlinux.is_some() || lacks_list(),
            Kind::Jit => lacks_list(),
            Kind::Function { .. } => false,
        }
    }

    /// The symbol and the binary, as `fields` have them.
    pub fn write_names(&self, location: Location, fields: Fields, out: &mut Text) {
        if fields.has(field::SYM) {
            out.push(b' ');
            self.write_symbol(location, fields.has(field::SYMOFF), out);
        }
        self.write_binary(location, fields, out);
    }

    /// On a line of its own, if `fields` have it.
    pub fn write_source(&self, location: Location, fields: Fields, out: &mut Text) {
        let Some(binary) = self.binary(location).filter(|_| fields.has(field::SRCLINE)) else {
            return;
        };
        match binary.source(location.place).first() {
            Some(frame) => self.write_line(frame, out),
            None => {
                out.extend(b"\n  ");
                out.extend(&short_name(binary));
                out.push(b'[');
                out.hex(linked_address(binary, location));
                out.push(b']');
            }
        }
    }

    fn write_line(&self, frame: &Frame, out: &mut Text) {
        out.extend(b"\n  ");
        out.extend(match &*frame.file {
            [] => b"??",
            file if self.flags.full_source_path => file,
            file => base_name(file),
        });
        out.push(b':');
        out.decimal(frame.line.into());
    }

    fn shows_inlined(&self, binary: &Binary, location: Location) -> bool {
        !self.flags.no_inline
            && (self.flags.inline || linked_address(binary, location) >= LOWEST_WITH_SOURCE)
    }

    /// Writes the lines of a call chain's frame, and calls `start_line` before each. Returns whether
    /// the chain stops here.
    pub fn write_frame(
        &self,
        location: Location,
        fields: Fields,
        out: &mut Text,
        mut start_line: impl FnMut(&mut Text),
    ) -> bool {
        let stops_at = |name| self.flags.stop_bt.as_ref().is_some_and(|list| list.has(name));
        let found =
            self.binary(location).and_then(|it| Some((it, it.symbol(location.place).ok()?)));
        let sources = match found {
            Some((binary, _)) if self.shows_inlined(binary, location) => {
                binary.source(location.place)
            }
            _ => &[],
        };
        let (real, inlined) = sources.split_last().unzip();
        let offset = found.filter(|_| fields.has(field::SYMOFF)).map(|(_, symbol)| symbol.offset);
        for frame in inlined.unwrap_or_default() {
            start_line(out);
            // perf knows the outermost frame by its name, which a part inlined in it may have too.
            let passes_for_real = found.is_some_and(|(_, symbol)| *symbol.name == *frame.name);
            if passes_for_real {
                self.write_names(location, fields, out);
            } else if fields.has(field::SYM) {
                out.push(b' ');
                write_name(&frame.name, offset, out);
            }
            if fields.has(field::SRCLINE) {
                self.write_line(frame, out);
            }
            out.extend(if passes_for_real { b"\n" } else { b" (inlined)\n" });
            if stops_at(&frame.name) {
                return true;
            }
        }
        start_line(out);
        self.write_names(location, fields, out);
        match real {
            Some(frame) if fields.has(field::SRCLINE) => self.write_line(frame, out),
            _ => self.write_source(location, fields, out),
        }
        out.push(b'\n');
        found.is_some_and(|(_, symbol)| stops_at(symbol.name))
    }
}

fn write_name(name: &[u8], offset: Option<u64>, out: &mut Text) {
    out.extend(name);
    if let Some(offset) = offset {
        out.push(b'+');
        out.prefixed_hex(offset);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_goes_by_the_kernels_name_for_it() {
        assert_eq!(*module_name(b"kvm-intel.ko.xz"), *b"[kvm_intel]");
        assert_eq!(*module_name(b"xfs.ko"), *b"[xfs]");
        assert_eq!(*module_name(b"[xfs]"), *b"[xfs]");
    }
}
