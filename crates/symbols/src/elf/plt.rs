//! The stubs through which a program calls other libraries, which have no symbols of their own.

use object::elf;
use rustc_hash::FxHashMap;

use super::records::{RawSymbols, Relocation};
use super::{Elf, Section, string_at};

/// A name can be 64 KiB long, and is copied for each stub.
const LARGEST_NAMES: usize = 1 << 26;
const MOST_STUBS: usize = 1 << 20;

pub(super) struct Stub {
    pub offset: u64,
    pub size: u64,
    pub target: Target,
}

pub(super) enum Target {
    /// The part that calls the dynamic linker.
    Header,
    Symbol(Vec<u8>),
    /// The address of the resolver of an indirect function.
    ChosenBy(u64),
    Unknown,
}

pub(super) fn stubs(file: &Elf) -> Vec<Stub> {
    if file.machine == elf::EM_X86_64 {
        by_decoding(file)
    } else {
        by_position(file).unwrap_or_default()
    }
}

struct Targets {
    symbols: RawSymbols,
    room: usize,
}

impl Targets {
    fn new(file: &Elf) -> Self {
        let symbols = file.section(".dynsym").and_then(|it| file.symbols_in(it));
        Self { symbols: symbols.unwrap_or_default(), room: LARGEST_NAMES }
    }

    fn of(&mut self, relocation: &Relocation) -> Target {
        let symbol = self.symbols.symbols.get(relocation.symbol as usize);
        let name = symbol.map_or(&[][..], |it| string_at(&self.symbols.strings, it.name));
        self.room = self.room.saturating_sub(name.len());
        match name {
            [] if relocation.addend != 0 => Target::ChosenBy(relocation.addend),
            [_, ..] if self.room > 0 => Target::Symbol(name.to_vec()),
            _ => Target::Unknown,
        }
    }
}

/// Linkers differ in headers and order, but each stub jumps through a slot that has a relocation.
fn by_decoding(file: &Elf) -> Vec<Stub> {
    let mut slots = FxHashMap::default();
    for section in [".rela.dyn", ".rela.iplt", ".rela.plt"].iter().filter_map(|it| file.section(it))
    {
        slots.extend(file.relocations_in(section).into_iter().map(|it| (it.address, it)));
    }
    let mut targets = Targets::new(file);
    let mut stubs: Vec<Stub> = Vec::new();
    for name in [".plt", ".plt.got", ".plt.sec", ".iplt"] {
        let Some(section) = file.section(name) else { continue };
        let code = file.read(section).unwrap_or_default();
        let size = x86_stub_size(section);
        let mut is_in_header = name == ".plt";
        for (stub, index) in code.chunks_exact(size.into()).take(MOST_STUBS).zip(0u64..) {
            let (size, start) = (u64::from(size), index * u64::from(size));
            let slot =
                jump_slots(stub, section.address.wrapping_add(start)).find_map(|it| slots.get(&it));
            is_in_header &= slot.is_none();
            let target = match (slot, stubs.last_mut()) {
                (Some(relocation), _) => targets.of(relocation),
                (None, Some(header)) if is_in_header => {
                    header.size += size;
                    continue;
                }
                (None, None) if is_in_header => Target::Header,
                (None, _) => Target::Unknown,
            };
            stubs.push(Stub { offset: section.offset.wrapping_add(start), size, target });
        }
    }
    stubs
}

fn x86_stub_size(section: &Section) -> u8 {
    match (section.entry_size, section.alignment) {
        (16, _) => 16,
        (8, _) | (_, 8) => 8,
        _ => 16,
    }
}

/// The slot of everything in a stub that looks like `jmp *slot(%rip)`.
fn jump_slots(stub: &[u8], address: u64) -> impl Iterator<Item = u64> {
    stub.array_windows().zip(6..).filter_map(move |(instruction, end)| {
        let [0xff, 0x25, distance @ ..]: [u8; 6] = *instruction else { return None };
        Some(address.wrapping_add(end).wrapping_add_signed(i32::from_le_bytes(distance).into()))
    })
}

/// Stubs of one size follow a header, in the order of their relocations.
fn by_position(file: &Elf) -> Option<Vec<Stub>> {
    let plt = file.section(".plt")?;
    let mut relocations =
        file.relocations_in(file.section(".rela.plt").or_else(|| file.section(".rel.plt"))?);
    relocations.truncate(MOST_STUBS);
    let count = relocations.len() as u64;
    let (mut header, size) = match file.machine {
        elf::EM_ARM => (20, 12),
        // Branch protection makes each stub two instructions longer.
        elf::EM_AARCH64 if plt.size == 32 + count * 24 => (32, 24),
        elf::EM_AARCH64 | elf::EM_RISCV | elf::EM_LOONGARCH => (32, 16),
        elf::EM_386 => {
            relocations.sort_by_key(|it| it.address);
            (x86_stub_size(plt).into(), x86_stub_size(plt).into())
        }
        _ => (plt.entry_size, Some(plt.entry_size).filter(|size| (1..=256).contains(size))?),
    };
    let second = file.section(".plt.sec");
    if second.is_some() {
        header = plt.size;
    } else if plt.size == count * size {
        header = 0;
    }
    let first = second.map_or(plt.offset.wrapping_add(header), |it| it.offset);
    let mut targets = Targets::new(file);
    let header =
        (header > 0).then_some(Stub { offset: plt.offset, size: header, target: Target::Header });
    let stubs = relocations.iter().zip(0u64..).map(|(relocation, index)| Stub {
        offset: first.wrapping_add(index * size),
        size,
        target: targets.of(relocation),
    });
    Some(header.into_iter().chain(stubs).collect())
}
