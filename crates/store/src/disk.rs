//! Every change that a recording makes to the disk, so that tests can fill it and cut its power.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Error;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Change<'a> {
    MakeFolder(&'a Path),
    /// Fails if the name is taken.
    MakeFile(&'a Path),
    Write(&'a Handle, u64, &'a [u8]),
    Resize(&'a Handle, u64),
    Sync(&'a Handle),
    /// Makes the names in a folder durable.
    SyncFolder(&'a Path),
    Rename(&'a Path, &'a Path),
    RemoveFile(&'a Path),
    RemoveFolder(&'a Path),
}

#[derive(Debug)]
pub(crate) struct Handle {
    pub path: PathBuf,
    pub file: File,
}

impl Handle {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = File::options().write(true).open(path).map_err(Error::of("open", path))?;
        Ok(Self { path: path.to_owned(), file })
    }
}

pub(crate) trait FileSystem: Send + Sync {
    fn apply(&self, change: Change<'_>) -> io::Result<()>;
}

pub(crate) struct Real;

impl FileSystem for Real {
    fn apply(&self, change: Change<'_>) -> io::Result<()> {
        match change {
            Change::MakeFolder(path) => fs::create_dir(path),
            Change::MakeFile(path) => File::create_new(path).map(drop),
            Change::Write(to, offset, bytes) => to.file.write_all_at(bytes, offset),
            Change::Resize(handle, size) => handle.file.set_len(size),
            Change::Sync(handle) => handle.file.sync_data(),
            Change::SyncFolder(path) => match File::open(path).and_then(|it| it.sync_all()) {
                // Some file systems cannot, and a folder that takes files need not be readable.
                Err(error) if is_refusal(error.kind()) => Ok(()),
                other => other,
            },
            Change::Rename(from, to) => fs::rename(from, to),
            Change::RemoveFile(path) => fs::remove_file(path),
            Change::RemoveFolder(path) => fs::remove_dir(path),
        }
    }
}

fn is_refusal(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::InvalidInput | ErrorKind::Unsupported | ErrorKind::PermissionDenied)
}

#[derive(Clone)]
pub(crate) struct Disk(pub Arc<dyn FileSystem>);

impl Disk {
    pub fn real() -> Self {
        Self(Arc::new(Real))
    }

    pub fn apply(&self, change: Change<'_>) -> Result<(), Error> {
        let (verb, path) = match change {
            Change::MakeFolder(path) | Change::MakeFile(path) => ("create", path),
            Change::Write(to, ..) | Change::Resize(to, _) => ("write", &*to.path),
            Change::Sync(handle) => ("sync", &*handle.path),
            Change::SyncFolder(path) => ("sync", path),
            Change::Rename(from, _) => ("rename", from),
            Change::RemoveFile(path) | Change::RemoveFolder(path) => ("remove", path),
        };
        self.0.apply(change).map_err(Error::of(verb, path))
    }

    pub fn create(&self, path: &Path) -> Result<Handle, Error> {
        self.apply(Change::MakeFile(path))?;
        Handle::open(path)
    }

    /// Its contents are durable; its name is not yet.
    pub fn create_with(&self, path: &Path, bytes: &[u8]) -> Result<Handle, Error> {
        let handle = self.create(path)?;
        self.apply(Change::Write(&handle, 0, bytes))?;
        self.apply(Change::Sync(&handle))?;
        Ok(handle)
    }

    /// Whatever happens, `path` has its old contents or all of the new.
    pub fn replace(&self, path: &Path, bytes: &[u8]) -> Result<(), Error> {
        let new = path.with_extension("new");
        self.remove(&new)?;
        self.create_with(&new, bytes).inspect_err(|_| _ = self.remove(&new))?;
        self.apply(Change::Rename(&new, path))?;
        self.sync_name(path)
    }

    pub fn sync_name(&self, path: &Path) -> Result<(), Error> {
        self.apply(Change::SyncFolder(path.parent().unwrap_or(path)))
    }

    /// Returns whether the file was there.
    pub fn remove(&self, path: &Path) -> Result<bool, Error> {
        match self.apply(Change::RemoveFile(path)) {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(false),
            other => other.map(|()| true),
        }
    }

    pub fn remove_folder(&self, folder: &Path) -> Result<(), Error> {
        let entries = fs::read_dir(folder).map_err(Error::of("list", folder))?;
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        paths.iter().try_for_each(|path| self.remove(path).map(drop))?;
        self.apply(Change::RemoveFolder(folder))
    }
}
