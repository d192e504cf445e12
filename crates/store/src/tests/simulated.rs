//! A disk that can be full, fail, and show what a power cut would leave of it.
//!
//! Changes go to real files, for readers to open, but are never really synced. A model beside them
//! knows what would be durable. Of the rest, a power cut keeps any part, in any combination: names,
//! sizes, whole writes, and single sectors of writes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;
use tracemill_input::as_index;

use crate::disk::{Change, Disk, FileSystem, Real};

const SECTOR: usize = 512;
pub const BLOCK: u64 = 4096;

/// Is called before each change, with the count of those before it.
type Watcher = Box<dyn FnMut(usize, &mut Model) -> io::Result<()> + Send>;

pub struct Simulated(Mutex<(Model, Watcher)>);

#[derive(Default)]
pub struct Model {
    pub changes: usize,
    /// In blocks.
    pub capacity: Option<usize>,
    pub peak: usize,
    /// To an index into `files`; a folder has none.
    names: BTreeMap<PathBuf, Option<usize>>,
    /// Each with whether it is durable.
    namings: Vec<(Naming, bool)>,
    files: Vec<File>,
}

enum Naming {
    Give { from: Option<PathBuf>, to: PathBuf, file: Option<usize> },
    Remove(PathBuf),
}

#[derive(Default)]
struct File {
    durable: Vec<u8>,
    unsynced: Vec<Edit>,
    blocks: BTreeSet<u64>,
}

enum Edit {
    Write(usize, Vec<u8>),
    Resize(usize),
}

impl Simulated {
    pub fn new(
        watcher: impl FnMut(usize, &mut Model) -> io::Result<()> + Send + 'static,
    ) -> Arc<Self> {
        Arc::new(Self(Mutex::new((Model::default(), Box::new(watcher)))))
    }

    pub fn plain() -> Arc<Self> {
        Self::new(|_, _| Ok(()))
    }

    pub fn disk(self: &Arc<Self>) -> Disk {
        Disk(self.clone())
    }

    pub fn with<T>(&self, look: impl FnOnce(&mut Model) -> T) -> T {
        look(&mut self.0.lock().0)
    }

    /// Makes a file that has been there all along.
    pub fn put(&self, path: &Path, bytes: &[u8]) {
        fs::write(path, bytes).unwrap();
        self.with(|model| {
            model.files.push(File { durable: bytes.to_vec(), ..File::default() });
            model.name(Naming::Give {
                from: None,
                to: path.into(),
                file: Some(model.files.len() - 1),
            });
            model.namings.last_mut().unwrap().1 = true;
        });
    }
}

impl FileSystem for Simulated {
    fn apply(&self, change: Change<'_>) -> io::Result<()> {
        let (model, watcher) = &mut *self.0.lock();
        model.changes += 1;
        watcher(model.changes - 1, model)?;
        if let Change::Write(handle, offset, bytes) = change {
            let fitting = model.allocate(&handle.path, offset, bytes);
            Real.apply(Change::Write(handle, offset, fitting))?;
            model.note(Change::Write(handle, offset, fitting));
            return (fitting == bytes).then_some(()).ok_or(ErrorKind::StorageFull.into());
        }
        if !matches!(change, Change::Sync(_) | Change::SyncFolder(_)) {
            Real.apply(change)?;
        }
        model.note(change);
        Ok(())
    }
}

impl Model {
    /// In blocks.
    pub fn used(&self) -> usize {
        self.names.values().flatten().map(|file| self.files[*file].blocks.len()).sum()
    }

    fn file(&mut self, path: &Path) -> &mut File {
        &mut self.files[self.names[path].unwrap()]
    }

    /// Returns as much of `bytes` as there is room for.
    fn allocate<'a>(&mut self, path: &Path, offset: u64, bytes: &'a [u8]) -> &'a [u8] {
        let mut free =
            self.capacity.map_or(usize::MAX, |capacity| capacity.saturating_sub(self.used()));
        let (blocks, mut fitting) = (&mut self.file(path).blocks, bytes);
        for block in offset / BLOCK..(offset + bytes.len() as u64).div_ceil(BLOCK) {
            if free == 0 && !blocks.contains(&block) {
                fitting = &bytes[..as_index((block * BLOCK).saturating_sub(offset))];
                break;
            }
            free -= usize::from(blocks.insert(block));
        }
        self.peak = self.peak.max(self.used());
        fitting
    }

    fn note(&mut self, change: Change<'_>) {
        match change {
            Change::MakeFolder(to) => {
                self.name(Naming::Give { from: None, to: to.into(), file: None })
            }
            Change::MakeFile(to) => {
                self.name(Naming::Give { from: None, to: to.into(), file: Some(self.files.len()) });
                self.files.push(File::default());
            }
            Change::Rename(from, to) => {
                self.name(Naming::Give {
                    from: Some(from.into()),
                    to: to.into(),
                    file: self.names[from],
                });
            }
            Change::RemoveFile(path) | Change::RemoveFolder(path) => {
                self.name(Naming::Remove(path.into()))
            }
            Change::SyncFolder(folder) => {
                for (Naming::Give { to: path, .. } | Naming::Remove(path), is_durable) in
                    &mut self.namings
                {
                    *is_durable |= path.parent() == Some(folder);
                }
            }
            Change::Write(_, _, []) => {}
            Change::Write(to, offset, bytes) => {
                self.file(&to.path).unsynced.push(Edit::Write(as_index(offset), bytes.to_vec()));
            }
            Change::Resize(handle, size) => {
                let file = self.file(&handle.path);
                file.blocks.retain(|block| block * BLOCK < size);
                file.unsynced.push(Edit::Resize(as_index(size)));
            }
            Change::Sync(handle) => {
                let File { durable, unsynced, .. } = self.file(&handle.path);
                unsynced.drain(..).for_each(|edit| edit.apply(durable, || true));
            }
        }
    }

    fn name(&mut self, naming: Naming) {
        naming.apply(&mut self.names);
        self.namings.push((naming, false));
    }

    /// Writes to `copy` what a power cut might leave in `root`. `luck` is the chance of each part.
    pub fn cut_power(&self, root: &Path, copy: &Path, luck: f32, rng: &mut Rng) {
        let (mut names, mut is_kept) = (BTreeMap::new(), || rng.f32() < luck);
        for (naming, _) in self.namings.iter().filter(|(_, is_durable)| *is_durable || is_kept()) {
            naming.apply(&mut names);
        }
        for (path, file) in names {
            let path = copy.join(path.strip_prefix(root).unwrap());
            match file.map(|file| &self.files[file]) {
                None => fs::create_dir(path).unwrap(),
                Some(_) if !path.parent().unwrap().exists() => {}
                Some(File { durable, unsynced, .. }) => {
                    let mut bytes = durable.clone();
                    unsynced.iter().for_each(|edit| edit.apply(&mut bytes, &mut is_kept));
                    fs::write(path, bytes).unwrap();
                }
            }
        }
    }
}

impl Naming {
    fn apply(&self, names: &mut BTreeMap<PathBuf, Option<usize>>) {
        match self {
            Self::Give { from, to, file } => {
                from.as_ref()
                    .filter(|from| names.get(*from) == Some(file))
                    .map(|it| names.remove(it));
                names.insert(to.clone(), *file);
            }
            Self::Remove(path) => _ = names.remove(path),
        }
    }
}

impl Edit {
    fn apply(&self, file: &mut Vec<u8>, mut is_kept: impl FnMut() -> bool) {
        match self {
            Self::Resize(size) if is_kept() => file.resize(*size, 0),
            // The last block's tail is blanked before the new size is committed.
            Self::Resize(size) if is_kept() => {
                let tail = size.next_multiple_of(as_index(BLOCK)) - size;
                file.iter_mut().skip(*size).take(tail).for_each(|byte| *byte = 0);
            }
            Self::Resize(_) => {}
            Self::Write(offset, bytes) => {
                if is_kept() {
                    file.resize(file.len().max(offset + bytes.len()), 0);
                }
                let (first, rest) = bytes.split_at(bytes.len().min(SECTOR - offset % SECTOR));
                let mut at = *offset;
                for sector in [first].into_iter().chain(rest.chunks(SECTOR)) {
                    if is_kept() {
                        file.resize(file.len().max(at + sector.len()), 0);
                        file[at..][..sector.len()].copy_from_slice(sector);
                    }
                    at += sector.len();
                }
            }
        }
    }
}
