//! Output that appears whole or not at all: it is written beside its place, synced and renamed.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile, TempDir, TempPath};

use crate::Error;

/// Is removed if it is dropped before [`NewFile::finish`].
pub struct NewFile {
    partial: NamedTempFile,
    target: Target,
}

impl NewFile {
    /// `inputs` are all the files that are read, or the folders that are read whole.
    pub fn create(path: &Path, inputs: &[impl AsRef<Path>]) -> Result<Self, Error> {
        let target = Target::new(path, inputs)?;
        if target.place.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(refusal(path, "this is not a plain file. Name the file to write"));
        }
        let partial =
            target.builder(0).tempfile_in(&target.folder).map_err(Error::writing(path))?;
        Ok(Self { partial, target })
    }

    /// Is empty at first, and open for reading too.
    pub fn file(&self) -> &File {
        self.partial.as_file()
    }

    /// Replaces any file of its name, and returns its size.
    pub fn finish(self) -> Result<u64, Error> {
        self.close()?.publish()
    }

    /// For one of several that are to appear only when all are written.
    pub fn close(self) -> Result<ClosedFile, Error> {
        let Self { partial, target } = self;
        let synced = partial.as_file().sync_all().and_then(|()| partial.as_file().metadata());
        let size = synced.map_err(Error::writing(&target.given))?.len();
        Ok(ClosedFile { partial: partial.into_temp_path(), target, size })
    }
}

/// Is removed if it is dropped before [`ClosedFile::publish`].
pub struct ClosedFile {
    partial: TempPath,
    target: Target,
    size: u64,
}

impl ClosedFile {
    /// As [`NewFile::finish`].
    pub fn publish(self) -> Result<u64, Error> {
        let Self { partial, target, size } = self;
        let publish = || {
            partial.persist(&target.place)?;
            File::open(&target.folder)?.sync_all().map(|()| size)
        };
        publish().map_err(Error::writing(&target.given))
    }
}

/// Is removed if it is dropped before [`NewFolder::finish`].
pub struct NewFolder {
    partial: TempDir,
    target: Target,
}

impl NewFolder {
    pub fn create(path: &Path, inputs: &[impl AsRef<Path>]) -> Result<Self, Error> {
        let target = Target::new(path, inputs)?;
        if target.place.exists() && !target.place.read_dir().is_ok_and(|mut it| it.next().is_none())
        {
            let cause = "this exists, and the output is a folder, which replaces nothing. \
                Name a new folder or an empty one";
            return Err(refusal(path, cause));
        }
        let partial =
            target.builder(0o111).tempdir_in(&target.folder).map_err(Error::writing(path))?;
        Ok(Self { partial, target })
    }

    pub fn path(&self) -> &Path {
        self.partial.path()
    }

    /// Returns the size of its files.
    pub fn finish(mut self) -> Result<u64, Error> {
        let mut finish = || {
            let size = sync_tree(self.partial.path())?;
            fs::rename(self.partial.path(), &self.target.place)?;
            self.partial.disable_cleanup(true);
            File::open(&self.target.folder)?.sync_all().map(|()| size)
        };
        finish().map_err(Error::writing(&self.target.given))
    }
}

fn sync_tree(path: &Path) -> io::Result<u64> {
    let size = match path.metadata()? {
        file if file.is_file() => file.len(),
        _ => path.read_dir()?.map(|entry| sync_tree(&entry?.path())).sum::<io::Result<_>>()?,
    };
    File::open(path)?.sync_all().map(|()| size)
}

struct Target {
    given: PathBuf,
    /// With no links in it.
    place: PathBuf,
    folder: PathBuf,
    /// A trace can hold secrets, so its copy is open to nobody who cannot read the inputs.
    mode: u32,
}

impl Target {
    fn new(path: &Path, inputs: &[impl AsRef<Path>]) -> Result<Self, Error> {
        if path == Path::new("-") {
            return Err(refusal(path, "the output cannot go to a pipe. Name a file or folder"));
        }
        let place = path.canonicalize().or_else(|missing| {
            let path = std::path::absolute(path)?;
            let (folder, name) = path.parent().zip(path.file_name()).ok_or(missing)?;
            folder.canonicalize().map(|folder| folder.join(name))
        });
        let place = place.map_err(Error::writing(path))?;
        let identity = |found: &Metadata| (found.dev(), found.ino());
        let around = place.ancestors().filter_map(|path| path.metadata().ok());
        let around: Vec<_> = around.map(|found| identity(&found)).collect();
        let mut mode = 0o666;
        for input in inputs.iter().map(AsRef::as_ref) {
            let Ok(found) = metadata_of(input) else { continue };
            if around.contains(&identity(&found)) {
                let verb = if found.is_dir() { "is or lies in" } else { "is" };
                let cause = format!("this {verb} the input {}", input.display());
                return Err(refusal(
                    path,
                    &format!("{cause}, which is never changed. Name another"),
                ));
            }
            mode &= found.mode() | 0o600;
        }
        let folder = place.parent().unwrap_or(&place).to_owned();
        Ok(Self { given: path.to_owned(), place, folder, mode })
    }

    /// `search` is the bits that a folder needs beside those to read.
    fn builder(&self, search: u32) -> Builder<'static, 'static> {
        let mut builder = Builder::new();
        let mode = self.mode | (self.mode >> 2 & search);
        builder.prefix("tracemill-partial-").permissions(Permissions::from_mode(mode));
        builder
    }
}

fn metadata_of(input: &Path) -> io::Result<Metadata> {
    match input == Path::new("-") {
        true => File::from(io::stdin().as_fd().try_clone_to_owned()?).metadata(),
        false => input.metadata(),
    }
}

fn refusal(path: &Path, cause: &str) -> Error {
    Error::Refused(format!("-o {}: {cause}", path.display()))
}
