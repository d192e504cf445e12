//! A binary's unwind tables, `.eh_frame` and `.debug_frame`, from which rules are taken.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EndianSlice, LittleEndian,
    RegisterRule, UnwindContext, UnwindExpression, UnwindSection, Vendor,
};
use object::{Endianness, elf};

use super::Architecture;
use super::rule::{FrameAddress, Program, Rule, Saved};
use crate::elf::{Elf, Layout};
use crate::search::Candidates;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

pub(crate) struct CallFrames {
    pub(super) architecture: Architecture,
    layout: Layout,
    eh_frame: Entries,
    /// Read only once `.eh_frame` lacks a place, as it may be in a debug file.
    debug_frame: OnceLock<Entries>,
    candidates: Candidates,
    /// Addresses of stubs, for which only GNU's linkers write rules, and whether they bind lazily.
    stubs: Vec<(Range<u64>, bool)>,
}

#[derive(Default)]
struct Entries {
    bytes: Vec<u8>,
    bases: BaseAddresses,
    /// Each function's address and the offset of its entry, in order. `.eh_frame_hdr` has such a
    /// table too, but not in every program.
    index: Vec<(u64, usize)>,
}

impl CallFrames {
    pub fn load(candidates: Candidates) -> Option<Self> {
        let file = candidates.program().ok()?;
        let architecture = match (file.machine, file.address_size(), file.endian) {
            (elf::EM_X86_64, 8, Endianness::Little) => Architecture::X86_64,
            (elf::EM_AARCH64, 8, Endianness::Little) => Architecture::Aarch64,
            _ => return None,
        };
        let layout = file.layout();
        let (address, bytes) = read_eh_frame(&file, &layout).unwrap_or_default();
        let bases = BaseAddresses::default().set_eh_frame(address);
        let index = index(&eh_frame(&bytes, architecture), &bases);
        let is_lazy = |name| name == ".plt" && file.section(".plt.sec").is_none();
        let stubs = [".plt", ".plt.sec", ".plt.got", ".iplt"].into_iter().filter_map(|name| {
            let section = file.section(name)?;
            Some((section.address..section.address.checked_add(section.size)?, is_lazy(name)))
        });
        Some(Self {
            architecture,
            layout,
            eh_frame: Entries { bytes, bases, index },
            debug_frame: OnceLock::new(),
            candidates,
            stubs: stubs.collect(),
        })
    }

    pub(super) fn rule(&self, place: u64, context: &mut UnwindContext<usize>) -> Option<Rule> {
        let address = self.layout.address_of(place)?;
        let entries = &self.eh_frame;
        if let Some(rule) =
            entries.rule(&eh_frame(&entries.bytes, self.architecture), address, context)
        {
            return Some(rule);
        }
        let entries = self.debug_frame.get_or_init(|| self.read_debug_frame().unwrap_or_default());
        let section = debug_frame(&entries.bytes, self.architecture);
        entries.rule(&section, address, context).or_else(|| self.stub_rule(address))
    }

    fn read_debug_frame(&self) -> Option<Entries> {
        let (file, _) = self.candidates.find(|it| it.has_debug_section(".debug_frame"))?;
        let (bytes, bases) = (file.read_named(".debug_frame")?, BaseAddresses::default());
        let index = index(&debug_frame(&bytes, self.architecture), &bases);
        Some(Entries { bytes, bases, index })
    }

    fn stub_rule(&self, address: u64) -> Option<Rule> {
        let (stubs, is_lazy) = self.stubs.iter().find(|(stubs, _)| stubs.contains(&address))?;
        // A lazy stub pushes its number in its second instruction, and the header one word more.
        let pushed = match (self.architecture, address - stubs.start) {
            (Architecture::Aarch64, _) => 0,
            (Architecture::X86_64, offset) if *is_lazy && offset % 16 == 11 => 16,
            (Architecture::X86_64, 6) if *is_lazy => 24,
            (Architecture::X86_64, _) => 8,
        };
        Some(Rule::frameless(self.architecture.abi(), pushed))
    }
}

/// Its address and contents. Without section headers, a segment points to it.
fn read_eh_frame(file: &Elf, layout: &Layout) -> Option<(u64, Vec<u8>)> {
    if let Some(section) = file.section(".eh_frame") {
        return Some((section.address, file.read(section)?));
    }
    let segment = file.segment(elf::PT_GNU_EH_FRAME).filter(|_| file.has_code())?;
    let header = file.read_range(segment.offset, segment.file_size)?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(segment.address);
    let header = EhFrameHdr::new(&header, LittleEndian).parse(&bases, 8).ok()?;
    let address = header.eh_frame_ptr().direct().ok()?;
    let around = layout.segment_at(address)?;
    let size = around.file_size.checked_sub(address.wrapping_sub(around.address))?;
    Some((address, file.read_range(layout.offset_of(address)?, size)?))
}

fn vendor(architecture: Architecture) -> Vendor {
    if architecture == Architecture::Aarch64 { Vendor::AArch64 } else { Vendor::Default }
}

fn eh_frame(bytes: &[u8], architecture: Architecture) -> EhFrame<Bytes<'_>> {
    let mut section = EhFrame::new(bytes, LittleEndian);
    section.set_address_size(8);
    section.set_vendor(vendor(architecture));
    section
}

fn debug_frame(bytes: &[u8], architecture: Architecture) -> DebugFrame<Bytes<'_>> {
    let mut section = DebugFrame::new(bytes, LittleEndian);
    section.set_address_size(8);
    section.set_vendor(vendor(architecture));
    section
}

fn index<'a, S: UnwindSection<Bytes<'a>>>(section: &S, bases: &BaseAddresses) -> Vec<(u64, usize)> {
    let mut index = Vec::new();
    let mut entries = section.entries(bases);
    while let Ok(Some(entry)) = entries.next() {
        // The entries of functions that the linker dropped remain, at address zero.
        if let CieOrFde::Fde(partial) = entry
            && let Ok(function) = partial.parse(S::cie_from_offset)
            && function.initial_address() != 0
            && function.len() != 0
        {
            index.push((function.initial_address(), function.offset()));
        }
    }
    index.sort_unstable();
    index
}

impl Entries {
    fn rule<'a, S: UnwindSection<Bytes<'a>>>(
        &self,
        section: &S,
        address: u64,
        context: &mut UnwindContext<usize>,
    ) -> Option<Rule> {
        let after = self.index.partition_point(|(start, _)| *start <= address);
        let (_, offset) = *self.index.get(after.checked_sub(1)?)?;
        let function =
            section.fde_from_offset(&self.bases, offset.into(), S::cie_from_offset).ok()?;
        if !function.contains(address) {
            return None;
        }
        let row = function.unwind_info_for_address(section, &self.bases, context, address).ok()?;
        let program = |expression: &UnwindExpression<usize>| {
            let code = expression.get(section).ok()?.0.slice();
            (code.len() <= 256).then(|| Program(code.into()))
        };
        let frame = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                FrameAddress::Relative { register: register.0, offset: *offset }
            }
            CfaRule::Expression(expression) => FrameAddress::Computed(program(expression)?),
        };
        let saved =
            row.registers().filter(|(register, _)| register.0 < 32).map(|(register, rule)| {
                let saved = match rule {
                    RegisterRule::SameValue => Saved::InRegister(register.0),
                    RegisterRule::Register(other) => Saved::InRegister(other.0),
                    RegisterRule::Offset(offset) => Saved::AtOffset(*offset),
                    RegisterRule::ValOffset(offset) => Saved::IsOffset(*offset),
                    RegisterRule::Expression(it) => {
                        program(it).map_or(Saved::Lost, Saved::AtComputed)
                    }
                    RegisterRule::ValExpression(it) => {
                        program(it).map_or(Saved::Lost, Saved::IsComputed)
                    }
                    _ => Saved::Lost,
                };
                (register.0, saved)
            });
        Some(Rule {
            frame,
            saved: saved.collect(),
            return_address: function.cie().return_address_register().0,
            is_signal: function.is_signal_trampoline(),
            is_signed: row.register(gimli::AArch64::RA_SIGN_STATE)
                == Some(RegisterRule::Constant(1)),
        })
    }
}
