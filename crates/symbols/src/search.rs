//! Which files hold a binary's code, symbols and debug information. The order is perf's.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::elf::Elf;
use crate::files::{self, path_of};
use crate::{BuildId, Kind, Origin, Search, Unresolved};

const DEBUG: &str = "/usr/lib/debug";

impl Search {
    /// Where a path of the traced machine is on this one.
    pub(crate) fn rooted(&self, path: impl AsRef<Path>) -> PathBuf {
        match &self.symfs {
            Some(root) => under(root, path.as_ref()),
            None => path.as_ref().to_owned(),
        }
    }

    pub(crate) fn cache(&self) -> Option<PathBuf> {
        let root = || self.symfs.clone().or_else(|| Some(std::env::var_os("HOME")?.into()));
        self.build_id_cache.clone().or_else(|| Some(root()?.join(".debug")))
    }

    /// An entry of the cache is a folder of files, or in old ones the binary itself.
    pub(crate) fn in_cache(&self, id: Option<BuildId>, names: &[&str]) -> Vec<PathBuf> {
        let entries = self.cache().map(|cache| by_build_id(&cache, id, "")).unwrap_or_default();
        let files = |entry: PathBuf| {
            let inside: Vec<_> = names.iter().map(|name| entry.join(name)).collect();
            inside.into_iter().chain([entry])
        };
        entries.into_iter().flat_map(files).collect()
    }

    pub(crate) fn debug_files(&self, id: Option<BuildId>) -> Vec<PathBuf> {
        by_build_id(&self.rooted(DEBUG), id, ".debug")
    }

    /// The file that `debug`, found at `path`, shares with others.
    pub(crate) fn supplement(&self, debug: &Elf, path: &Path) -> Option<Elf> {
        let (link, id) = debug.supplement_link()?;
        let link = path_of(&link);
        let linked = if link.is_absolute() {
            self.rooted(link)
        } else {
            path.canonicalize().ok()?.with_file_name(link)
        };
        let mut paths = [linked].into_iter().chain(self.debug_files(Some(id)));
        paths.find_map(|path| open_matching(&path, Some(id)).ok())
    }
}

fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

fn by_build_id(root: &Path, id: Option<BuildId>, suffix: &str) -> Vec<PathBuf> {
    let spellings = id.into_iter().flat_map(BuildId::spellings);
    spellings
        .map(|hex| root.join(format!(".build-id/{}/{}{suffix}", &hex[..2], &hex[2..])))
        .collect()
}

pub(crate) fn open_matching(path: &Path, id: Option<BuildId>) -> Result<Elf, Unresolved> {
    matching(Elf::open(path)?, id)
}

pub(crate) fn matching(file: Elf, id: Option<BuildId>) -> Result<Elf, Unresolved> {
    if id.is_none() || file.build_id() == id { Ok(file) } else { Err(Unresolved::BuildIdDiffers) }
}

/// The files that may belong to a program or library, in the order of preference.
pub(crate) struct Candidates {
    build_id: Option<BuildId>,
    own_path: PathBuf,
    paths: Vec<PathBuf>,
    /// The first so many paths come from the debug link, which has this checksum.
    linked: (usize, u32),
    may_use_own_vdso: bool,
}

impl Candidates {
    pub fn new(search: &Search, origin: &Origin, kernel: Option<&Origin>) -> Self {
        let path = path_of(&origin.path);
        let own_path = search.rooted(path);
        let own = open_matching(&own_path, origin.build_id).ok();
        let build_id = origin.build_id.or_else(|| own.as_ref()?.build_id());
        let folder = path.parent().unwrap_or(path);
        let debug = search.rooted(DEBUG);

        let mut paths = Vec::new();
        let mut linked = (0, 0);
        if let Some((name, checksum)) = own.and_then(|own| own.debug_link()) {
            let beside = search.rooted(folder);
            let folders =
                [PathBuf::new(), beside.clone(), beside.join(".debug"), under(&debug, folder)];
            paths.extend(folders.map(|folder| under(&folder, path_of(&name))));
            linked = (paths.len(), checksum);
        }
        let is_vdso = origin.kind == Kind::Vdso;
        paths
            .extend(search.in_cache(build_id, if is_vdso { &["vdso"] } else { &["elf", "debug"] }));
        paths.push(under(&debug, path).with_added_extension("debug"));
        paths.push(under(&debug, path));
        paths.extend(search.debug_files(build_id));
        paths.push(own_path.clone());
        paths.extend(path.file_name().map(|name| search.rooted(folder).join(".debug").join(name)));
        paths.extend(path.strip_prefix("/usr/lib").map(|rest| debug.join("lib").join(rest)));

        // Without an id of its own, the 64-bit vdso is known by its kernel's.
        let is_known = || {
            let kernel = kernel.and_then(|kernel| kernel.build_id);
            build_id.is_some()
                || *origin.path == *b"[vdso]"
                    && kernel.is_some()
                    && kernel == BuildId::of_running_kernel()
        };
        let may_use_own_vdso = is_vdso && search.symfs.is_none() && is_known();
        Self { build_id, own_path, paths, linked, may_use_own_vdso }
    }

    /// The first file of the right build that `is_wanted`.
    pub fn find(&self, is_wanted: impl Fn(&Elf) -> bool) -> Option<(Elf, &Path)> {
        self.paths.iter().enumerate().find_map(|(index, path)| {
            let file = open_matching(path, self.build_id).ok().filter(&is_wanted)?;
            let (linked, checksum) = self.linked;
            let is_stale =
                index < linked && self.build_id.is_none() && file.checksum() != Some(checksum);
            (!is_stale).then_some((file, path.as_path()))
        })
    }

    /// The file that was mapped; failing that a debug file, which at least describes it.
    pub fn program(&self) -> Result<Elf, Unresolved> {
        open_matching(&self.own_path, self.build_id).or_else(|why| {
            let vdso = || matching(self.may_use_own_vdso.then(own_vdso)??, self.build_id).ok();
            let other = |is_wanted: fn(&Elf) -> bool| Some(self.find(is_wanted)?.0);
            other(Elf::has_code).or_else(vdso).or_else(|| other(|_| true)).ok_or(why)
        })
    }
}

/// The vdso is in no file, but the kernel has mapped it into this process too.
fn own_vdso() -> Option<Elf> {
    let maps = files::read(Path::new("/proc/self/maps"))?;
    let line = maps.split(|byte| *byte == b'\n').find(|line| line.ends_with(b" [vdso]"))?;
    let mut bounds =
        str::from_utf8(line).ok()?.split(['-', ' ']).map(|it| u64::from_str_radix(it, 16));
    let (start, end) = (bounds.next()?.ok()?, bounds.next()?.ok()?);
    let mut image = vec![0; end.checked_sub(start)?.try_into().ok()?];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut image, start).ok()?;
    Elf::from_bytes(image)
}
