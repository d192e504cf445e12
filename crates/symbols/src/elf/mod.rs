//! An ELF file's headers, and its sections on demand.

mod layout;
mod plt;
mod records;
pub(crate) mod symbols;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{
    CompressionHeader, FileHeader, NoteIterator, ProgramHeader, SectionHeader,
};
use object::{Endianness, pod};

pub(crate) use self::layout::{Layout, Segment};
use crate::{BuildId, Unresolved, files};

/// Packed or unpacked.
const LARGEST_SECTION: u64 = 1 << 31;
const LARGEST_NOTES: u64 = 1 << 16;
const MOST_SECTIONS: u64 = 1 << 20;

type Header32 = FileHeader32<Endianness>;
type Header64 = FileHeader64<Endianness>;

pub(crate) struct Elf {
    contents: Contents,
    is_64: bool,
    pub endian: Endianness,
    pub machine: elf::Machine,
    segments: Vec<Segment>,
    sections: Vec<Section>,
    section_names: Vec<u8>,
}

enum Contents {
    File(File, u64),
    Memory(Vec<u8>),
}

pub(crate) struct Section {
    name: u32,
    kind: elf::SectionType,
    flags: elf::SectionFlags,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    link: u32,
    alignment: u64,
    entry_size: u64,
}

impl Section {
    fn has(&self, flag: elf::SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }
}

impl Contents {
    fn read(&self, offset: u64, size: u64) -> Option<Vec<u8>> {
        let end = offset.checked_add(size).filter(|_| size <= LARGEST_SECTION)?;
        match self {
            Self::File(file, len) => {
                let mut bytes = vec![0; usize::try_from(size).ok().filter(|_| end <= *len)?];
                file.read_exact_at(&mut bytes, offset).ok()?;
                Some(bytes)
            }
            Self::Memory(bytes) => {
                Some(bytes.get(offset.try_into().ok()?..end.try_into().ok()?)?.to_vec())
            }
        }
    }

    fn read_array<T: pod::Pod>(&self, offset: u64, count: u64) -> Option<Vec<T>> {
        let bytes = self.read(offset, count.checked_mul(size_of::<T>() as u64)?)?;
        Some(pod::slice_from_all_bytes(&bytes).ok()?.to_vec())
    }
}

impl Elf {
    pub fn open(path: &Path) -> Result<Self, Unresolved> {
        let (file, len) = files::open(path).ok_or(Unresolved::NoFile)?;
        Self::parse(Contents::File(file, len)).ok_or(Unresolved::NotElf)
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Option<Self> {
        Self::parse(Contents::Memory(bytes))
    }

    fn parse(contents: Contents) -> Option<Self> {
        match contents.read(0, 5)?.as_slice() {
            b"\x7fELF\x01" => Self::parse_as::<Header32>(contents),
            b"\x7fELF\x02" => Self::parse_as::<Header64>(contents),
            _ => None,
        }
    }

    fn parse_as<H: FileHeader<Endian = Endianness>>(contents: Contents) -> Option<Self> {
        let header = contents.read_array::<H>(0, 1)?.pop()?;
        let endian = header.endian().ok().filter(|_| header.is_supported())?;
        let segments = contents
            .read_array::<H::ProgramHeader>(
                header.e_phoff(endian).into(),
                header.e_phnum(endian).into(),
            )?
            .into_iter()
            .map(|it| Segment {
                kind: it.p_type(endian),
                is_code: it.p_flags(endian).0 & elf::PF_X.0 != 0,
                offset: it.p_offset(endian).into(),
                address: it.p_vaddr(endian).into(),
                file_size: it.p_filesz(endian).into(),
                memory_size: it.p_memsz(endian).into(),
                alignment: it.p_align(endian).into(),
            })
            .collect();
        // A program runs without section headers, and can be unwound without them.
        let sections = read_sections(&contents, &header, endian).unwrap_or_default();
        let names = match header.e_shstrndx(endian) {
            elf::SHN_XINDEX => sections.first().and_then(|first| sections.get(first.link as usize)),
            index => sections.get(usize::from(index.0)),
        };
        let section_names = names.and_then(|it| contents.read(it.offset, it.size));
        Some(Self {
            contents,
            is_64: header.is_type_64(),
            endian,
            machine: header.e_machine(endian),
            segments,
            sections,
            section_names: section_names.unwrap_or_default(),
        })
    }

    pub fn address_size(&self) -> u8 {
        if self.is_64 { 8 } else { 4 }
    }

    pub fn dwarf_endian(&self) -> gimli::RunTimeEndian {
        match self.endian {
            Endianness::Little => gimli::RunTimeEndian::Little,
            Endianness::Big => gimli::RunTimeEndian::Big,
        }
    }

    fn name_of(&self, section: &Section) -> &[u8] {
        string_at(&self.section_names, section.name)
    }

    /// Only if it has contents: a debug file keeps the headers of the sections that it lacks.
    pub fn section(&self, name: &str) -> Option<&Section> {
        let mut present = self.sections.iter().filter(|it| it.kind != elf::SHT_NOBITS);
        present.find(|it| self.name_of(it) == name.as_bytes())
    }

    pub fn segment(&self, kind: elf::ProgramType) -> Option<&Segment> {
        self.segments.iter().find(|it| it.kind == kind)
    }

    pub fn has_symtab(&self) -> bool {
        self.section(".symtab").is_some()
    }

    /// False for a debug file.
    pub fn has_code(&self) -> bool {
        !self.sections.iter().any(|it| it.kind == elf::SHT_NOBITS && self.name_of(it) == b".text")
    }

    pub fn has_debug_section(&self, name: &str) -> bool {
        self.section(name).or_else(|| self.section(&old_packed_name(name))).is_some()
    }

    pub fn layout(&self) -> Layout {
        Layout::new(&self.segments)
    }

    pub fn read_range(&self, offset: u64, size: u64) -> Option<Vec<u8>> {
        self.contents.read(offset, size)
    }

    pub fn read(&self, section: &Section) -> Option<Vec<u8>> {
        let bytes = self.contents.read(section.offset, section.size)?;
        match (section.has(elf::SHF_COMPRESSED), self.is_64) {
            (false, _) => Some(bytes),
            (true, false) => unpack_section::<Header32>(&bytes, self.endian),
            (true, true) => unpack_section::<Header64>(&bytes, self.endian),
        }
    }

    pub fn read_named(&self, name: &str) -> Option<Vec<u8>> {
        if let Some(section) = self.section(name) {
            return self.read(section);
        }
        let bytes = self.read(self.section(&old_packed_name(name))?)?;
        let (size, packed) = bytes.strip_prefix(b"ZLIB")?.split_first_chunk()?;
        let size = u64::from_be_bytes(*size).min(LARGEST_SECTION);
        files::read_at_most(flate2::bufread::ZlibDecoder::new(packed), size)
    }

    pub fn build_id(&self) -> Option<BuildId> {
        let sections = self.sections.iter().filter(|it| it.kind == elf::SHT_NOTE);
        let segments = self.segments.iter().filter(|it| it.kind == elf::PT_NOTE);
        sections
            .map(|it| (it.offset, it.size, it.alignment))
            .chain(segments.map(|it| (it.offset, it.file_size, it.alignment)))
            .take(64)
            .find_map(|(offset, size, alignment)| {
                let notes = self.contents.read(offset, size.min(LARGEST_NOTES))?;
                build_id_in_notes(&notes, self.endian, alignment)
            })
    }

    /// The name of the debug file, and its checksum.
    pub fn debug_link(&self) -> Option<(Vec<u8>, u32)> {
        let link = self.read_named(".gnu_debuglink")?;
        let checksum = match self.endian {
            Endianness::Little => u32::from_le_bytes(*link.last_chunk()?),
            Endianness::Big => u32::from_be_bytes(*link.last_chunk()?),
        };
        Some((string_at(&link, 0).to_vec(), checksum))
    }

    /// The path and build-id of the file into which `dwz` has moved shared debug information.
    pub fn supplement_link(&self) -> Option<(Vec<u8>, BuildId)> {
        let link = self.read_named(".gnu_debugaltlink")?;
        let path = string_at(&link, 0);
        Some((path.to_vec(), BuildId::truncated(link.get(path.len() + 1..)?)?))
    }

    /// The symbols that `.dynsym` lacks, which Fedora and Android keep as a packed ELF file.
    pub fn mini_debug_info(&self) -> Option<Self> {
        Self::from_bytes(files::unpack(&self.read_named(".gnu_debugdata")?)?)
    }

    /// What a debug link holds of this file.
    pub fn checksum(&self) -> Option<u32> {
        const PIECE: u32 = 1 << 20;
        let Contents::File(_, len) = self.contents else { return None };
        let mut checksum = flate2::Crc::new();
        for offset in (0..len.min(4 * LARGEST_SECTION)).step_by(PIECE as usize) {
            checksum.update(&self.contents.read(offset, (len - offset).min(PIECE.into()))?);
        }
        Some(checksum.sum())
    }
}

fn read_sections<H: FileHeader>(
    contents: &Contents,
    header: &H,
    endian: H::Endian,
) -> Option<Vec<Section>> {
    let offset = Some(header.e_shoff(endian).into()).filter(|offset| *offset != 0)?;
    let read = |count| contents.read_array::<H::SectionHeader>(offset, count);
    let count = match header.e_shnum(endian) {
        0 => read(1)?.first()?.sh_size(endian).into().min(MOST_SECTIONS),
        count => count.into(),
    };
    let sections = read(count)?.into_iter().map(|it| Section {
        name: it.sh_name(endian),
        kind: it.sh_type(endian),
        flags: it.sh_flags(endian),
        address: it.sh_addr(endian).into(),
        offset: it.sh_offset(endian).into(),
        size: it.sh_size(endian).into(),
        link: it.sh_link(endian),
        alignment: it.sh_addralign(endian).into(),
        entry_size: it.sh_entsize(endian).into(),
    });
    Some(sections.collect())
}

fn unpack_section<H: FileHeader>(bytes: &[u8], endian: H::Endian) -> Option<Vec<u8>> {
    let (header, packed) = pod::from_bytes::<H::CompressionHeader>(bytes).ok()?;
    let size = header.ch_size(endian).into().min(LARGEST_SECTION);
    match header.ch_type(endian) {
        elf::ELFCOMPRESS_ZLIB => {
            files::read_at_most(flate2::bufread::ZlibDecoder::new(packed), size)
        }
        elf::ELFCOMPRESS_ZSTD => {
            files::read_at_most(zstd::Decoder::with_buffer(packed).ok()?, size)
        }
        _ => None,
    }
}

fn old_packed_name(name: &str) -> String {
    name.replacen(".debug", ".zdebug", 1)
}

fn string_at(strings: &[u8], offset: u32) -> &[u8] {
    let rest = strings.get(offset as usize..).unwrap_or_default();
    let rest = &rest[..rest.len().min(u16::MAX.into())];
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}

pub(crate) fn build_id_in_notes(
    notes: &[u8],
    endian: Endianness,
    alignment: u64,
) -> Option<BuildId> {
    // Notes have the same form in both classes.
    let mut notes = NoteIterator::<Header64>::new(endian, alignment, notes).ok()?;
    while let Some(note) = notes.next().ok()? {
        if note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID {
            return BuildId::truncated(note.desc());
        }
    }
    None
}
