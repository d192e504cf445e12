//! Symbols of the kernel and its modules, from kallsyms or from their ELF files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::binaries::Shared;
use crate::elf::{Elf, symbols};
use crate::files::{self, path_of};
use crate::search::{matching, open_matching};
use crate::table::{Entry, Table, open_end};
use crate::{BuildId, Kallsyms, Kind, Origin, Search, Symbol, Unresolved};

/// Local labels, and the marks of assemblers and of live patching.
pub(crate) fn is_marker(name: &[u8]) -> bool {
    matches!(name, [b'$', ..] | [b'.', b'L', ..] | [b'L', b'0', ..])
        || name.starts_with(b".klp.sym.")
}

pub(crate) struct KernelSymbols {
    pub kallsyms: Arc<Kallsyms>,
    is_running: bool,
    /// From the table's addresses to the recording's; `None` if that cannot be told.
    pub shift: Option<u64>,
}

impl KernelSymbols {
    pub fn load(shared: &Shared, kernel: Option<&Origin>) -> Self {
        let search = &shared.search;
        let id = kernel.and_then(|it| it.build_id);
        let read = |path: &Path| shared.read_kallsyms(path);
        let placed = |kallsyms: Arc<Kallsyms>, is_running| {
            let address_of = |name: &str| {
                Some(kallsyms.iter().find(|it| it.name() == name.as_bytes())?.address())
            };
            Self { shift: shift(kernel, address_of), kallsyms, is_running }
        };
        if let Some(path) = &search.kallsyms {
            return placed(read(path).unwrap_or_default(), false);
        }
        if let Some(kallsyms) = shared.recorded_kallsyms.lock().clone() {
            return Self { kallsyms, is_running: false, shift: Some(0) };
        }
        let is_running =
            search.symfs.is_none() && id.is_some() && id == BuildId::of_running_kernel();
        let running =
            is_running.then(|| Some(placed(read(Path::new("/proc/kallsyms"))?, true))).flatten();
        let cached = || {
            let entry = search.cache()?.join("[kernel.kallsyms]").join(id?.to_string());
            Some(placed(read(&entry.join("kallsyms")).or_else(|| read(&entry))?, false))
        };
        // The copy in the cache may be from the very boot, when modules lay where they were recorded.
        match running {
            Some(running) if running.shift == Some(0) => running,
            _ => cached().or(running).unwrap_or_else(|| placed(Arc::default(), false)),
        }
    }

    /// The symbols of one module, or of the kernel proper. Of aliases the last wins, as in perf.
    fn table(&self, module: Option<&[u8]>, shift: u64) -> Table {
        let counts = |it: &Symbol| {
            matches!(it.kind().to_ascii_uppercase(), b'T' | b'W' | b'D' | b'B')
                && !is_marker(it.name())
        };
        let mut entries =
            Vec::with_capacity(if module.is_none() { self.kallsyms.len() } else { 0 });
        let mut symbols = self.kallsyms.iter().filter(counts).peekable();
        while let Some(symbol) = symbols.next() {
            if symbol.module() != module {
                continue;
            }
            let start = symbol.address();
            let end = match symbols.peek() {
                Some(next) if next.module() == module => next.address(),
                Some(next) => next.address().min(open_end(start)),
                None => open_end(start),
            };
            if end > start {
                entries.push(Entry::new(
                    start.wrapping_add(shift),
                    end - start,
                    symbol.name_in_text(),
                ));
            }
        }
        Table::new(self.kallsyms.text().clone(), entries, false)
    }

    fn module_table(&self, origin: &Origin, start: u64) -> Option<Table> {
        let name = module_name(&origin.path);
        if self.is_running && origin.build_id.is_some() {
            let notes =
                Path::new("/sys/module").join(path_of(&name)).join("notes/.note.gnu.build-id");
            BuildId::of_notes(&notes).filter(|id| Some(*id) == origin.build_id)?;
        }
        let first = self.kallsyms.iter().find(|it| it.is_code() && it.module() == Some(&name))?;
        // In another boot each module lay elsewhere, with its code at the start of a page.
        let shift = if self.shift? == 0 { 0 } else { start.wrapping_sub(first.address() & !0xfff) };
        Some(self.table(Some(&name), shift))
    }
}

/// How far KASLR had moved the kernel from where a table has it. Zero is a hidden address.
fn shift(kernel: Option<&Origin>, address_of: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    match kernel.map(|it| &it.kind) {
        Some(Kind::Kernel { reference: Some((name, recorded @ 1..)) }) if !name.is_empty() => {
            Some(recorded.wrapping_sub(address_of(name)?))
        }
        _ => Some(0),
    }
}

/// As kallsyms spells it, from `[kvm_intel]` or `/lib/modules/…/kvm-intel.ko.xz`.
fn module_name(path: &[u8]) -> Vec<u8> {
    let file = path.rsplit(|byte| *byte == b'/').next().unwrap_or(path);
    let name = match file {
        [b'[', name @ .., b']'] => name,
        _ => &file[..memchr::memmem::rfind(file, b".ko").unwrap_or(file.len())],
    };
    name.iter().map(|byte| if *byte == b'-' { b'_' } else { *byte }).collect()
}

pub(crate) struct Vmlinux {
    pub file: Elf,
    pub path: PathBuf,
    pub shift: u64,
}

impl Vmlinux {
    /// A kallsyms that was asked for comes first. Other files must prove by their id that they fit.
    pub fn find(search: &Search, origin: &Origin) -> Result<Self, Unresolved> {
        let open = |path: PathBuf| {
            let file = open_matching(&path, origin.build_id)?;
            if !file.has_symtab() {
                return Err(Unresolved::NoSymbolTable);
            }
            let shift = shift(Some(origin), |name| symbols::address_of(&file, name));
            Ok(Self { shift: shift.ok_or(Unresolved::NoReference)?, file, path })
        };
        match (&search.kallsyms, &search.vmlinux, origin.build_id) {
            (None, Some(path), _) => open(search.rooted(path)).or_else(|why| match why {
                Unresolved::NoFile => open(path.clone()),
                _ => Err(why),
            }),
            (None, None, Some(id)) => {
                let mut paths = vmlinux_paths(search, origin, id).into_iter();
                paths.find_map(|path| open(path).ok()).ok_or(Unresolved::NoFile)
            }
            _ => Err(Unresolved::NoFile),
        }
    }
}

fn vmlinux_paths(search: &Search, origin: &Origin, id: BuildId) -> Vec<PathBuf> {
    let list = |folder: &str| {
        search.rooted(folder).read_dir().into_iter().flatten().flatten().map(|it| it.path())
    };
    let is_vmlinux = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"vmlinux"))
    };
    let mut paths = search.in_cache(Some(id), &["elf", "debug"]);
    paths.extend([search.rooted("vmlinux"), search.rooted(path_of(&origin.path))]);
    paths.extend(list("/boot").chain(list("/usr/lib/debug/boot")).filter(is_vmlinux));
    paths.extend(list("/lib/modules").map(|release| release.join("build/vmlinux")));
    paths.extend(list("/usr/lib/debug/lib/modules").map(|release| release.join("vmlinux")));
    paths.extend(search.debug_files(Some(id)));
    paths
}

pub(crate) fn kernel_table(shared: &Shared, origin: &Origin) -> Result<Table, Unresolved> {
    let search = &shared.search;
    match Vmlinux::find(search, origin) {
        Ok(vmlinux) => return Ok(symbols::of_kernel(&vmlinux.file, vmlinux.shift)),
        Err(why) if search.vmlinux.is_some() && search.kallsyms.is_none() => return Err(why),
        Err(_) => {}
    }
    let symbols = KernelSymbols::load(shared, Some(origin));
    if symbols.kallsyms.is_empty() {
        return Err(Unresolved::NoKallsyms);
    }
    Ok(symbols.table(None, symbols.shift.ok_or(Unresolved::NoReference)?))
}

pub(crate) fn module_table(
    shared: &Shared,
    origin: &Origin,
    start: u64,
) -> Result<Table, Unresolved> {
    let symbols = KernelSymbols::load(shared, shared.kernel().as_ref());
    if let Some(table) = symbols.module_table(origin, start) {
        return Ok(table);
    }
    let open = |path: &Path| {
        let unpacked = || Elf::from_bytes(files::unpack(&files::read(path)?)?);
        matching(Elf::open(path).or_else(|why| unpacked().ok_or(why))?, origin.build_id)
    };
    let search = &shared.search;
    let mut copies = search.in_cache(origin.build_id, &["elf", "debug"]);
    copies.extend(search.debug_files(origin.build_id));
    let copy = copies.iter().find_map(|path| open(path).ok().filter(Elf::has_symtab));
    match copy.map_or_else(|| open(&search.rooted(path_of(&origin.path))), Ok) {
        Ok(file) => Ok(symbols::of_module(&file, start)),
        Err(Unresolved::NoFile) if symbols.kallsyms.is_empty() => Err(Unresolved::NoKallsyms),
        Err(why) => Err(why),
    }
}
