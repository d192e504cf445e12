//! The folder that a recording goes to. It takes its name only when there is something to put there.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tracemill_probe_buffer::ctf;
use tracemill_record::Error;

pub struct Output {
    /// As the user wrote it, unless that is a link.
    path: PathBuf,
    draft: TempDir,
    /// Tells other recorders that the folder is being written.
    _lock: File,
    numbered: u64,
    /// The `.old` folder that had to make way. It is removed with this.
    displaced: Option<TempDir>,
}

impl Output {
    pub fn prepare(given: &Path) -> Result<Self, Error> {
        let refusal = |cause: &str| Error::new(format!("-o {}: {cause}", given.display()));
        let path: PathBuf = given.components().collect();
        let path = if path.is_symlink() { path.canonicalize().unwrap_or(path) } else { path };
        if path == Path::new("-") || path.file_name().is_none() {
            return Err(refusal("the recording is a folder of its own. Name a new one"));
        }
        let old = path.with_added_extension("old");
        for taken in [&path, &old].into_iter().take(1 + usize::from(is_recording(&path))) {
            if !is_free(taken) && !is_recording(taken) {
                let taken = taken.display();
                return Err(refusal(&format!(
                    "{taken} exists, and is no such recording. Name a new folder"
                )));
            }
        }
        if is_locked(&path) {
            return Err(refusal(
                "another tracemill is writing this recording. Stop it, or choose another name",
            ));
        }
        let prepare = || {
            let draft = beside(&path)?;
            let lock = File::open(draft.path())?;
            // Where the file system has no locks, recording must still work.
            _ = lock.try_lock();
            Ok(Self { path: path.clone(), draft, _lock: lock, numbered: 0, displaced: None })
        };
        prepare()
            .map_err(|error: io::Error| refusal(&format!("cannot create it: {}", error.kind())))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn draft(&self) -> &Path {
        self.draft.path()
    }

    /// An earlier recording of that name gets `.old` added.
    pub fn take_name(&mut self) -> io::Result<()> {
        if is_recording(&self.path) && !is_locked(&self.path) {
            let old = self.path.with_added_extension("old");
            if is_recording(&old) {
                fs::rename(&old, self.displaced.insert(beside(&old)?).path())?;
            }
            fs::rename(&self.path, old)?;
        }
        fs::rename(self.draft.path(), &self.path)?;
        self.draft.disable_cleanup(true);
        File::open(folder_of(&self.path))?.sync_all()
    }

    /// A free name for a snapshot that is taken on the way.
    pub fn next_numbered(&mut self) -> PathBuf {
        loop {
            self.numbered += 1;
            let path = self.path.with_added_extension(self.numbered.to_string());
            if path.symlink_metadata().is_err() {
                return path;
            }
        }
    }
}

fn folder_of(path: &Path) -> PathBuf {
    Path::new(".").join(path).with_file_name("")
}

fn beside(path: &Path) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".tracemill-partial-").permissions(PermissionsExt::from_mode(0o700));
    builder.tempdir_in(folder_of(path))
}

fn is_free(path: &Path) -> bool {
    path.symlink_metadata().is_err() || path.read_dir().is_ok_and(|mut it| it.next().is_none())
}

fn is_locked(path: &Path) -> bool {
    path.is_dir()
        && File::open(path).is_ok_and(|it| matches!(it.try_lock(), Err(TryLockError::WouldBlock)))
}

/// Whether a folder has a trace of this tracer, and nothing else that could be lost with it.
fn is_recording(path: &Path) -> bool {
    let is_ours = |entry: io::Result<fs::DirEntry>| {
        entry.is_ok_and(|entry| entry.file_name().to_str().is_some_and(ctf::is_own_file))
    };
    !path.is_symlink()
        && path.read_dir().is_ok_and(|mut entries| entries.all(is_ours))
        && fs::read_to_string(path.join("metadata")).is_ok_and(|text| text.contains(ctf::TRACER))
}
