//! Which of a file's symbols name places, where each ends, and which of several aliases wins.
//! The choices are perf's, so that the same function has the same name in both tools.

use std::borrow::Cow;
use std::cmp::{Ordering, Reverse};
use std::sync::Arc;

use object::elf;

use super::plt::{self, Target};
use super::records::{RawSymbol, RawSymbols};
use super::{Elf, Section, string_at};
use crate::demangle::demangle;
use crate::kernel::is_marker;
use crate::table::{Entry, Name, Table, open_end};

#[derive(Clone, Copy)]
struct Candidate {
    start: u64,
    size: u64,
    name: Name,
    is_typed: bool,
    binding: elf::SymbolBind,
}

struct Builder {
    text: Vec<u8>,
    candidates: Vec<Candidate>,
    demangles: bool,
    skips_markers: bool,
}

/// By offset in `program`. `debug` is the file with its `.symtab`, if that is another one.
pub(crate) fn of_program(program: &Elf, debug: Option<&Elf>, demangles: bool) -> Table {
    let layout = program.layout();
    let offset_of = |_, section: &Section, address: u64| {
        let in_section = || address.wrapping_sub(section.address).wrapping_add(section.offset);
        Some(layout.offset_of(address).unwrap_or_else(in_section))
    };
    let mut builder = Builder::new(demangles);
    builder.add(debug.unwrap_or(program), ".symtab", offset_of);
    builder.add(program, ".dynsym", offset_of);
    let mut entries = builder.entries();
    let own_count = entries.len();
    for stub in plt::stubs(program) {
        let own = &mut entries[..own_count];
        let before = own.partition_point(|entry| entry.start < stub.offset);
        // `_init` has no size, and so would reach across the stubs.
        if let Some(entry) = own[..before].last_mut() {
            entry.size = entry.size.min(stub.offset - entry.start);
        }
        let resolver_at = |address| {
            let index =
                own.binary_search_by_key(&layout.offset_of(address)?, |it| it.start).ok()?;
            Some(own[index].name.within(&builder.text))
        };
        let name = match stub.target {
            Target::Header => b".plt".to_vec(),
            Target::Symbol(name) => [&name[..], b"@plt"].concat(),
            Target::ChosenBy(address) if let Some(name) = resolver_at(address) => {
                [name, b"@plt"].concat()
            }
            _ => format!("offset_{:#x}@plt", stub.offset).into_bytes(),
        };
        entries.push(Entry::new(stub.offset, stub.size, Name::append(&mut builder.text, &name)));
    }
    builder.finish(entries)
}

/// By run-time address, for a kernel that was moved by `shift`.
pub(crate) fn of_kernel(vmlinux: &Elf, shift: u64) -> Table {
    of_kernel_code(vmlinux, |_, _, address| Some(address.wrapping_add(shift)))
}

/// By run-time address. The loader puts the sections of code that stays one after another.
pub(crate) fn of_module(module: &Elf, start: u64) -> Table {
    let mut end = 0u64;
    let place = |section: &Section| {
        let stays =
            section.has(elf::SHF_EXECINSTR) && !module.name_of(section).starts_with(b".init");
        let offset = end.checked_next_multiple_of(section.alignment.max(1)).filter(|_| stays)?;
        end = offset.checked_add(section.size)?;
        start.checked_add(offset)
    };
    let starts: Vec<_> = module.sections.iter().map(place).collect();
    of_kernel_code(module, |index, _, offset| (*starts.get(index)?)?.checked_add(offset))
}

fn of_kernel_code(file: &Elf, place_of: impl Fn(usize, &Section, u64) -> Option<u64>) -> Table {
    let mut builder = Builder::new(false);
    builder.skips_markers = true;
    builder.add(file, ".symtab", place_of);
    let entries = builder.entries();
    builder.finish(entries)
}

pub(crate) fn address_of(file: &Elf, name: &str) -> Option<u64> {
    let RawSymbols { symbols, strings } = file.symbols_in(file.section(".symtab")?)?;
    Some(symbols.iter().find(|it| string_at(&strings, it.name) == name.as_bytes())?.value)
}

impl Builder {
    fn new(demangles: bool) -> Self {
        Self { text: Vec::new(), candidates: Vec::new(), demangles, skips_markers: false }
    }

    /// `place_of` takes a symbol's section, with its index, and its value.
    fn add(
        &mut self,
        file: &Elf,
        table: &str,
        place_of: impl Fn(usize, &Section, u64) -> Option<u64>,
    ) {
        let Some(table) = file.section(table).and_then(|it| file.symbols_in(it)) else { return };
        let candidates = table.symbols.iter().filter_map(|symbol| {
            let index = symbol.section?;
            let section = file.sections.get(index)?;
            let name = string_at(&table.strings, symbol.name);
            if !names_a_place(file, symbol, section, name) || self.skips_markers && is_marker(name)
            {
                return None;
            }
            let is_thumb = file.machine == elf::EM_ARM && symbol.kind == elf::STT_FUNC;
            Some(Candidate {
                start: place_of(index, section, symbol.value & !u64::from(is_thumb))?,
                size: symbol.size,
                name: Name::at(self.text.len().checked_add(symbol.name as usize)?, name.len())?,
                is_typed: symbol.kind != elf::STT_NOTYPE,
                binding: symbol.binding,
            })
        });
        self.candidates.extend(candidates);
        self.text.extend_from_slice(&table.strings);
        self.settle();
    }

    /// Sizes come first, so of several aliases without one only the last gets any, and wins.
    fn settle(&mut self) {
        let mut candidates = std::mem::take(&mut self.candidates);
        candidates.sort_by_key(|it| it.start);
        let mut next = candidates.last().map_or(0, |last| open_end(last.start));
        for candidate in candidates.iter_mut().rev() {
            if candidate.size == 0 {
                candidate.size = next - candidate.start;
            }
            next = candidate.start;
        }
        candidates.dedup_by(|later, kept| {
            let is_alias = later.start == kept.start;
            if is_alias && self.compare(later, kept).is_gt() {
                *kept = *later;
            }
            is_alias
        });
        self.candidates = candidates;
    }

    /// The greater is the better name.
    fn compare(&self, one: &Candidate, other: &Candidate) -> Ordering {
        let standing = |it: &Candidate| {
            (it.size > 0, it.is_typed, it.binding != elf::STB_WEAK, it.binding == elf::STB_GLOBAL)
        };
        let looks = |raw: &[u8]| {
            let demangled = self.demangles.then(|| demangle(raw)).flatten();
            let name = demangled.map_or(Cow::Borrowed(raw), |name| Cow::Owned(name.into()));
            let underscores = name.iter().take_while(|byte| **byte == b'_').count();
            let is_wrapper = name.starts_with(b"SyS") || name.starts_with(b"compat_SyS");
            (Reverse(underscores), name.len(), !is_wrapper)
        };
        standing(one).cmp(&standing(other)).then_with(|| {
            let (one, other) = (one.name.within(&self.text), other.name.within(&self.text));
            if read_alike(one, other) { Ordering::Equal } else { looks(one).cmp(&looks(other)) }
        })
    }

    fn entries(&self) -> Vec<Entry> {
        self.candidates.iter().map(|it| Entry::new(it.start, it.size, it.name)).collect()
    }

    fn finish(self, entries: Vec<Entry>) -> Table {
        Table::new(Arc::new(self.text), entries, self.demangles)
    }
}

/// Spares demangling most aliases in C++, which are the variants `C1` and `C2` of a constructor,
/// or `D1` and `D2` of a destructor.
fn read_alike(one: &[u8], other: &[u8]) -> bool {
    let same = one.iter().zip(other).take_while(|(one, other)| one == other).count();
    match (&one[same.saturating_sub(1)..], &other[same.saturating_sub(1)..]) {
        ([b'C' | b'D', b'1' | b'2', one @ ..], [b'C' | b'D', b'1' | b'2', other @ ..]) => {
            one == other
        }
        (one, other) => one == other,
    }
}

fn names_a_place(file: &Elf, symbol: &RawSymbol, section: &Section, name: &[u8]) -> bool {
    let is_mapping_symbol = match file.machine {
        elf::EM_ARM | elf::EM_AARCH64 => {
            matches!(
                name,
                [b'$', b'a' | b'd' | b't' | b'x'] | [b'$', b'a' | b'd' | b't' | b'x', b'.', ..]
            )
        }
        elf::EM_RISCV => matches!(name, [b'$', b'd' | b'x', ..]),
        _ => false,
    };
    let is_wanted = match symbol.kind {
        elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_OBJECT => true,
        elf::STT_NOTYPE => {
            !matches!(symbol.visibility, elf::STV_HIDDEN | elf::STV_INTERNAL)
                && file.name_of(section).windows(4).any(|word| matches!(word, b"text" | b"data"))
        }
        _ => false,
    };
    is_wanted && !name.is_empty() && !is_mapping_symbol && section.has(elf::SHF_ALLOC)
}
