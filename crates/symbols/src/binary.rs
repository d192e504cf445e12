//! One binary, and the questions that it answers.

use std::sync::{Arc, OnceLock};

use crate::binaries::Shared;
use crate::elf::{Elf, Layout, symbols};
use crate::files::{self, path_of};
use crate::kernel::{self, Vmlinux};
use crate::search::Candidates;
use crate::source::{Placement, Sources};
use crate::table::{Entry, Name, Symbols, Table};
use crate::unwind::CallFrames;
use crate::{Frame, Kind, Origin, jit};

pub struct Binary {
    origin: Origin,
    shared: Arc<Shared>,
    table: OnceLock<Result<Symbols, Unresolved>>,
    sources: OnceLock<Option<Box<Sources>>>,
    call_frames: OnceLock<Option<Box<CallFrames>>>,
    layout: OnceLock<Option<Layout>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resolved<'a> {
    pub name: &'a [u8],
    /// From the start of the symbol.
    pub offset: u64,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Unresolved {
    Anonymous,
    NoFile,
    NotElf,
    BuildIdDiffers,
    NoSymbolTable,
    NoSymbolThere,
    NoKallsyms,
    NoReference,
}

impl Unresolved {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Anonymous => "anonymous memory",
            Self::NoFile => "no file",
            Self::NotElf => "not a readable ELF file",
            Self::BuildIdDiffers => "build-id differs",
            Self::NoSymbolTable => "no symbol table",
            Self::NoSymbolThere => "no symbol there",
            Self::NoKallsyms => "no kallsyms",
            Self::NoReference => "the table lacks the symbol that places the kernel",
        }
    }
}

impl Binary {
    pub(crate) fn new(origin: Origin, shared: Arc<Shared>) -> Self {
        let (table, sources, call_frames, layout) = Default::default();
        Self { origin, shared, table, sources, call_frames, layout }
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    #[inline]
    pub fn symbol(&self, place: u64) -> Result<Resolved<'_>, Unresolved> {
        let table = self.table.get_or_init(|| self.load_table()).as_ref().map_err(|why| *why)?;
        table.find(place).ok_or(Unresolved::NoSymbolThere)
    }

    /// The functions that are inlined at a place, innermost first, and then the real one.
    /// Empty if there is no debug information for it.
    #[inline]
    pub fn source(&self, place: u64) -> &[Frame] {
        match self.sources.get_or_init(|| self.load_sources().map(Box::new)) {
            Some(sources) => sources.at(place, || Some(self.symbol(place).ok()?.name)),
            None => &[],
        }
    }

    /// The address that the linker gave a place in a program or library, as `objdump` shows it.
    pub fn linked_address(&self, place: u64) -> Option<u64> {
        let load = || {
            let is_mapped_file = matches!(self.origin.kind, Kind::File | Kind::Vdso);
            Some(is_mapped_file.then(|| self.candidates())?.program().ok()?.layout())
        };
        self.layout.get_or_init(load).as_ref()?.address_of(place)
    }

    /// `None` if there is no file.
    pub(crate) fn call_frames(&self) -> Option<&CallFrames> {
        let load = || {
            let is_mapped_file = matches!(self.origin.kind, Kind::File | Kind::Vdso);
            CallFrames::load(is_mapped_file.then(|| self.candidates())?).map(Box::new)
        };
        self.call_frames.get_or_init(load).as_deref()
    }

    fn candidates(&self) -> Candidates {
        Candidates::new(&self.shared.search, &self.origin, self.shared.kernel().as_ref())
    }

    fn load_table(&self) -> Result<Symbols, Unresolved> {
        let (shared, origin) = (&*self.shared, &self.origin);
        let recorded = || self.recorded_table().map(Symbols::from);
        let symbols = match origin.kind {
            Kind::File | Kind::Vdso => {
                recorded().map_or_else(|| self.program_table().map(Symbols::from), Ok)
            }
            Kind::Jit => recorded().map_or_else(|| self.jit_table().map(Symbols::from), Ok),
            Kind::Anonymous => recorded().ok_or(Unresolved::Anonymous),
            Kind::Kernel { .. } => {
                kernel::kernel_table(shared, origin).or_else(|why| recorded().ok_or(why))
            }
            Kind::Module { start } => {
                kernel::module_table(shared, origin, start).or_else(|why| recorded().ok_or(why))
            }
            Kind::Function { start } => {
                // The mapping knows where it ends.
                let mut text = Vec::new();
                let entry =
                    Entry::new(start, u64::MAX - start, Name::append(&mut text, &origin.path));
                Ok(Table::new(Arc::new(text), vec![entry], false).into())
            }
        }?;
        match symbols {
            Symbols::Table(table) if table.is_empty() => Err(Unresolved::NoSymbolTable),
            symbols => Ok(symbols),
        }
    }

    fn program_table(&self) -> Result<Table, Unresolved> {
        let candidates = self.candidates();
        let program = candidates.program()?;
        let debug = candidates.find(Elf::has_symtab).map(|(file, _)| file);
        let debug = debug.or_else(|| program.mini_debug_info());
        Ok(symbols::of_program(&program, debug.as_ref(), !self.shared.search.keeps_mangled))
    }

    /// Perf looks for the map on this machine even with a symfs.
    fn jit_table(&self) -> Result<Table, Unresolved> {
        let path = path_of(&self.origin.path);
        let text = files::read(&self.shared.search.rooted(path)).or_else(|| files::read(path));
        text.map(jit::parse).ok_or(Unresolved::NoFile)
    }

    fn recorded_table(&self) -> Option<Table> {
        let recorded = self.shared.recorded_symbols.lock().get(&self.origin.path)?.clone();
        let base = if let Kind::Module { start } = self.origin.kind { start } else { 0 };
        let shift = recorded
            .file_offset
            .map_or(0, |offset| base.wrapping_add(offset).wrapping_sub(recorded.lowest_address));
        let mut text = Vec::new();
        let entries = recorded.symbols.iter().map(|(address, size, name)| {
            Entry::new(address.wrapping_add(shift), *size, Name::append(&mut text, name))
        });
        let entries = entries.collect();
        let table = Table::new(Arc::new(text), entries, !self.shared.search.keeps_mangled);
        (!table.is_empty()).then_some(table)
    }

    fn load_sources(&self) -> Option<Sources> {
        let search = &self.shared.search;
        match self.origin.kind {
            Kind::File | Kind::Vdso => {
                let candidates = self.candidates();
                let (debug, path) = candidates.find(|it| it.has_debug_section(".debug_info"))?;
                let layout = candidates.program().ok()?.layout();
                Sources::load(search, &debug, path, Placement::Offsets(layout))
            }
            Kind::Kernel { .. } => {
                let Vmlinux { file, path, shift } = Vmlinux::find(search, &self.origin).ok()?;
                Sources::load(search, &file, &path, Placement::Shifted(shift))
            }
            _ => None,
        }
    }
}
