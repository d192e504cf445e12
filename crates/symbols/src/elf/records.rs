//! Symbols and relocations in one form for both classes and byte orders.

use object::read::elf::{FileHeader, Rel, Rela, Sym};
use object::{Endianness, elf, pod};

use super::{Elf, Header32, Header64, Section};

pub(super) struct RawSymbol {
    pub name: u32,
    pub kind: elf::SymbolType,
    pub binding: elf::SymbolBind,
    pub visibility: elf::SymbolVisibility,
    /// `None` if it is undefined or absolute.
    pub section: Option<usize>,
    pub value: u64,
    pub size: u64,
}

#[derive(Default)]
pub(super) struct RawSymbols {
    pub symbols: Vec<RawSymbol>,
    pub strings: Vec<u8>,
}

pub(super) struct Relocation {
    pub address: u64,
    pub symbol: u32,
    pub addend: u64,
}

impl Elf {
    pub(super) fn linked_to(&self, section: &Section) -> Option<&Section> {
        self.sections.get(section.link as usize)
    }

    pub(super) fn symbols_in(&self, section: &Section) -> Option<RawSymbols> {
        let parse = if self.is_64 { symbols::<Header64> } else { symbols::<Header32> };
        let symbols = parse(&self.read(section)?, self.endian);
        Some(RawSymbols { symbols, strings: self.read(self.linked_to(section)?)? })
    }

    pub(super) fn relocations_in(&self, section: &Section) -> Vec<Relocation> {
        let parse = if self.is_64 { relocations::<Header64> } else { relocations::<Header32> };
        parse(&self.read(section).unwrap_or_default(), section.kind, self.endian)
    }
}

fn whole_records<T: pod::Pod>(bytes: &[u8]) -> &[T] {
    pod::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(&[], |(records, _)| records)
}

fn symbols<H: FileHeader<Endian = Endianness>>(bytes: &[u8], endian: Endianness) -> Vec<RawSymbol> {
    let symbols = whole_records::<H::Sym>(bytes).iter().map(|it| RawSymbol {
        name: it.st_name(endian),
        kind: it.st_type(),
        binding: it.st_bind(),
        visibility: it.st_visibility(),
        section: Some(usize::from(it.st_shndx(endian).0))
            .filter(|index| (1..0xff00).contains(index)),
        value: it.st_value(endian).into(),
        size: it.st_size(endian).into(),
    });
    symbols.collect()
}

fn relocations<H: FileHeader<Endian = Endianness>>(
    bytes: &[u8],
    kind: elf::SectionType,
    endian: Endianness,
) -> Vec<Relocation> {
    let with_addend = |it: &H::Rela| Relocation {
        address: it.r_offset(endian).into(),
        symbol: it.r_sym(endian, false),
        addend: i64::cast_unsigned(it.r_addend(endian).into()),
    };
    let without = |it: &H::Rel| Relocation {
        address: it.r_offset(endian).into(),
        symbol: it.r_sym(endian),
        addend: 0,
    };
    match kind {
        elf::SHT_RELA => whole_records(bytes).iter().map(with_addend).collect(),
        elf::SHT_REL => whole_records(bytes).iter().map(without).collect(),
        _ => Vec::new(),
    }
}
