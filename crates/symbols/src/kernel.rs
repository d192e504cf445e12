//! Symbols of the kernel and its modules, from kallsyms or from their ELF files.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::binaries::Shared;
use crate::elf::{Elf, symbols};
use crate::files::{self, path_of};
use crate::kallsyms_part::Part;
use crate::search::{matching, open_matching};
use crate::table::Symbols;
use crate::{BuildId, Kallsyms, Kind, Origin, Search, Unresolved};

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
    /// For each module, the positions from its first symbol to its last.
    modules: OnceLock<FxHashMap<Box<[u8]>, Range<usize>>>,
}

impl KernelSymbols {
    fn new(kallsyms: Arc<Kallsyms>, is_running: bool, shift: Option<u64>) -> Self {
        Self { kallsyms, is_running, shift, modules: OnceLock::new() }
    }

    pub fn load(shared: &Shared, kernel: Option<&Origin>) -> Self {
        let search = &shared.search;
        let id = kernel.and_then(|it| it.build_id);
        let read = |path: &Path| shared.read_kallsyms(path);
        let placed = |kallsyms: Arc<Kallsyms>, is_running| {
            let address_of = |name: &str| {
                Some(kallsyms.iter().find(|it| it.name() == name.as_bytes())?.address())
            };
            let shift = shift(kernel, address_of);
            Self::new(kallsyms, is_running, shift)
        };
        if let Some(path) = &search.kallsyms {
            return placed(read(path).unwrap_or_default(), false);
        }
        if let Some(kallsyms) = shared.recorded_kallsyms.lock().clone() {
            return Self::new(kallsyms, false, Some(0));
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

    fn positions(&self, module: &[u8]) -> Range<usize> {
        let modules = self.modules.get_or_init(|| {
            let mut modules = FxHashMap::default();
            for (at, name) in
                (0..).zip(self.kallsyms.iter()).filter_map(|(at, it)| Some((at, it.module()?)))
            {
                modules.entry(name).or_insert(at..at).end = at + 1;
            }
            modules.into_iter().map(|(name, range)| (name.into(), range)).collect()
        });
        modules.get(module).cloned().unwrap_or_default()
    }

    fn module_part(&self, origin: &Origin, start: u64) -> Option<Part> {
        let name = module_name(&origin.path);
        if self.is_running && origin.build_id.is_some() {
            let notes =
                Path::new("/sys/module").join(path_of(&name)).join("notes/.note.gnu.build-id");
            BuildId::of_notes(&notes).filter(|id| Some(*id) == origin.build_id)?;
        }
        let mut symbols = self.positions(&name).filter_map(|at| self.kallsyms.get(at));
        let first = symbols.find(|it| it.is_code() && it.module() == Some(&name))?;
        // In another boot each module lay elsewhere, with its code at the start of a page.
        let shift = if self.shift? == 0 { 0 } else { start.wrapping_sub(first.address() & !0xfff) };
        Some(Part { kallsyms: self.kallsyms.clone(), module: Some(name), shift })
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

pub(crate) fn kernel_table(shared: &Shared, origin: &Origin) -> Result<Symbols, Unresolved> {
    let search = &shared.search;
    match Vmlinux::find(search, origin) {
        Ok(vmlinux) => return Ok(symbols::of_kernel(&vmlinux.file, vmlinux.shift).into()),
        Err(why) if search.vmlinux.is_some() && search.kallsyms.is_none() => return Err(why),
        Err(_) => {}
    }
    let symbols = KernelSymbols::load(shared, Some(origin));
    if symbols.kallsyms.is_empty() {
        return Err(Unresolved::NoKallsyms);
    }
    let shift = symbols.shift.ok_or(Unresolved::NoReference)?;
    Ok(Symbols::Kallsyms(Part { kallsyms: symbols.kallsyms, module: None, shift }))
}

pub(crate) fn module_table(
    shared: &Shared,
    origin: &Origin,
    start: u64,
) -> Result<Symbols, Unresolved> {
    let symbols = KernelSymbols::load(shared, shared.kernel().as_ref());
    if let Some(part) = symbols.module_part(origin, start) {
        return Ok(Symbols::Kallsyms(part));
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
        Ok(file) => Ok(symbols::of_module(&file, start).into()),
        Err(Unresolved::NoFile) if symbols.kallsyms.is_empty() => Err(Unresolved::NoKallsyms),
        Err(why) => Err(why),
    }
}
