//! The file that `-w` names.

use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Empties the file, unless it belongs to a trace at or below `roots`.
pub(super) fn create(path: &Path, roots: &[PathBuf]) -> Result<File, String> {
    let existing = fs::metadata(path).ok().filter(Metadata::is_file);
    if existing
        .is_some_and(|existing| trace_files(roots).any(|file| is_same_file(&existing, &file)))
    {
        return Err(format!(
            "{} is among the files of a trace that is being read; write to a file outside the trace's folder",
            path.display()
        ));
    }
    File::create(path).map_err(|error| format!("{}: {error}", path.display()))
}

fn trace_files(roots: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    (roots.iter().flat_map(|root| tracemill_ctf::find(root)))
        .flat_map(|folder| [folder.join("index"), folder])
        .filter_map(|folder| fs::read_dir(folder).ok())
        .flat_map(|entries| entries.flatten().map(|entry| entry.path()))
}

pub(super) fn is_same_file(file: &Metadata, path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|other| (other.dev(), other.ino()) == (file.dev(), file.ino()))
}
