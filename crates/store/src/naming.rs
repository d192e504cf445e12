//! Gives a new recording its name, without losing what had that name before.

use std::fs::{self, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tracemill_ftrace::live::{HEAD, Place, is_unfinished};

use crate::Error;
use crate::disk::{Change, Disk, Handle};

/// In the folder of parts, the `.old` file that is to go once the new recording has events.
pub(crate) const DISPLACED: &str = "displaced";

/// What to do if the name is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existing {
    /// Adds `.old` to that file's name, as trace-cmd does.
    #[default]
    KeepAsOld,
    /// Fails with [`ErrorKind::AlreadyExists`].
    Refuse,
}

/// Follows links, so that the parts lie on the disk that the name stands for.
pub(crate) fn choose_place(path: &Path, existing: Existing) -> Result<Place, Error> {
    let refuse = |kind, cause: &str| Err(Error::about(path, kind, cause));
    if existing == Existing::Refuse && path.symlink_metadata().is_ok() {
        return refuse(ErrorKind::AlreadyExists, "it exists already. Choose another name");
    }
    let is_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
    let is_other = path == Path::new("-") || is_folder || (path.exists() && !path.is_file());
    let Some(name) = path.file_name().filter(|_| !is_other) else {
        let cause = "a recording needs a plain file, not a folder, a pipe or a device. Name a file";
        return refuse(ErrorKind::InvalidInput, cause);
    };
    if Place::of(path).is_ok_and(|place| place.is_some_and(|place| place.is_locked())) {
        let cause = "another tracemill is writing this recording. Stop it, or choose another name";
        return refuse(ErrorKind::ResourceBusy, cause);
    }
    let in_folder = |_| Ok(Path::new(".").join(path).with_file_name("").canonicalize()?.join(name));
    let name = fs::canonicalize(path).or_else(in_folder).map_err(Error::of("create", path))?;
    Ok(Place::new(&name, fastrand::u32(..)))
}

/// The head, which is locked for as long as it is open.
pub(crate) fn lock(place: &Place) -> Result<Handle, Error> {
    let head = Handle::open(&place.folder.join(HEAD))?;
    // A reader takes the lock for an instant, to see if it is free.
    for _ in 0..50 {
        // Where the file system has no locks, recording must still work.
        if !matches!(head.file.try_lock(), Err(TryLockError::WouldBlock)) {
            return Ok(head);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    let cause = "another tracemill is recording or finishing it. Stop that one or wait for it";
    Err(Error::about(&place.name, ErrorKind::ResourceBusy, cause))
}

/// What was done to take the name, so that it can be undone.
#[derive(Default)]
pub(crate) struct Taking {
    renames: Vec<(PathBuf, PathBuf)>,
    has_name: bool,
}

impl Taking {
    pub fn take(&mut self, disk: &Disk, place: &Place, existing: Existing) -> Result<(), Error> {
        let (name, signpost) = (&place.name, place.folder.join("signpost"));
        disk.create_with(&signpost, place.signpost().as_bytes())?;
        disk.sync_name(&signpost)?;
        if existing == Existing::KeepAsOld && name.symlink_metadata().is_ok() {
            let old = old_name(name);
            if old.symlink_metadata().is_ok() {
                self.rename(disk, &old, &place.folder.join(DISPLACED))?;
            }
            self.rename(disk, name, &old)?;
        }
        disk.sync_name(name)?;
        // Of two recorders that start at once, one fails here.
        disk.create(name)?;
        self.has_name = true;
        disk.apply(Change::Rename(&signpost, name))?;
        disk.sync_name(name)
    }

    fn rename(&mut self, disk: &Disk, from: &Path, to: &Path) -> Result<(), Error> {
        disk.apply(Change::Rename(from, to))?;
        self.renames.push((from.to_owned(), to.to_owned()));
        Ok(())
    }

    /// Removes the recording, and puts back what was there.
    pub fn undo(&self, disk: &Disk, place: &Place) -> Result<(), Error> {
        if self.has_name {
            disk.remove(&place.name)?;
        }
        for (from, to) in self.renames.iter().rev() {
            if to.symlink_metadata().is_ok() && from.symlink_metadata().is_err() {
                disk.apply(Change::Rename(to, from))?;
            }
        }
        disk.remove_folder(&place.folder)
    }
}

/// A recording that has ended with no events is not worth an earlier one.
pub(crate) fn keep_displaced(disk: &Disk, place: &Place) -> Result<(), Error> {
    let (displaced, is_there) =
        (place.folder.join(DISPLACED), |path: &Path| path.symlink_metadata().is_ok());
    let mut names = (2_u64..).map(|number| place.name.with_added_extension(format!("old{number}")));
    match is_there(&displaced).then(|| names.find(|name| !is_there(name))).flatten() {
        Some(name) => disk.apply(Change::Rename(&displaced, &name)),
        None => Ok(()),
    }
}

/// An earlier `.old` file makes way, unless it is a recording that nobody has finished.
fn old_name(name: &Path) -> PathBuf {
    let mut old = name.with_added_extension("old");
    for number in 2_u64.. {
        if !old.is_dir() && !is_unfinished(&old) {
            break;
        }
        old = name.with_added_extension(format!("old{number}"));
    }
    old
}
