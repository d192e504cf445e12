//! The file that a recording goes to. It gets its name once it can be read, and an earlier one is kept.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

/// A new file under a temporary name, which goes when this is dropped.
pub(super) struct Staged {
    name: TempPath,
    path: PathBuf,
}

/// When this is dropped, all is as it was before, unless it is kept.
pub(super) struct Placed {
    /// Renames that undo it, the last first.
    undo: Vec<[PathBuf; 2]>,
    /// Where the new file goes back to, and where the one before the earlier one waits.
    _temporary: [TempPath; 2],
}

/// Only its owner can read it, as samples hold addresses and pieces of stacks.
fn temporary_beside(path: &Path) -> io::Result<(File, TempPath)> {
    // Unlike the library's own, this error does not name the temporary file.
    let create = |name: &Path| File::options().write(true).create_new(true).mode(0o600).open(name);
    Ok(Builder::new().prefix(".tracemill-").make_in(path.with_file_name(""), create)?.into_parts())
}

impl Staged {
    /// A link stays, and what it points to is replaced.
    pub fn create(path: &Path) -> io::Result<(File, Self)> {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let (file, name) = temporary_beside(&path)?;
        Ok((file, Self { name, path }))
    }

    pub fn place(self) -> io::Result<Placed> {
        let (Self { name, path }, (_, oldest)) = (&self, temporary_beside(&self.path)?);
        let (old, mut moves) = (path.with_added_extension("old"), Vec::new());
        if path.metadata().is_ok_and(|earlier| earlier.len() > 0) {
            moves.extend(old.is_file().then(|| [old.clone(), oldest.to_path_buf()]));
            moves.push([path.clone(), old]);
        }
        moves.push([name.to_path_buf(), path.clone()]);
        let mut placed = Placed { undo: Vec::new(), _temporary: [self.name, oldest] };
        for [from, to] in moves {
            fs::rename(&from, &to)?;
            placed.undo.push([to, from]);
        }
        // This fails for a folder that can be written to but not read.
        _ = File::open(self.path.with_file_name("")).and_then(|folder| folder.sync_all());
        Ok(placed)
    }
}

impl Placed {
    pub fn keep(mut self) {
        self.undo.clear();
    }
}

impl Drop for Placed {
    fn drop(&mut self) {
        _ = self.undo.iter().rev().try_for_each(|[from, to]| fs::rename(from, to));
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn the_earlier_file_is_kept_and_a_failed_start_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let place = |text: &str| {
            let (mut file, staged) = Staged::create(&folder.path().join("perf.data")).unwrap();
            file.write_all(text.as_bytes()).unwrap();
            staged.place().unwrap()
        };
        let files = || {
            let entries = fs::read_dir(&folder).unwrap().map(Result::unwrap);
            let describe = |it: fs::DirEntry| {
                format!("{}={}", it.file_name().display(), fs::read_to_string(it.path()).unwrap())
            };
            let mut files: Vec<_> = entries.map(describe).collect();
            files.sort();
            files
        };
        drop(place("0"));
        assert!(files().is_empty());
        ["1", "2", "3"].into_iter().for_each(|text| place(text).keep());
        assert_eq!(files(), ["perf.data.old=2", "perf.data=3"]);
        drop(place("4"));
        assert_eq!(files(), ["perf.data.old=2", "perf.data=3"]);
    }
}
