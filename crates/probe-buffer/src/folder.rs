//! The folder in which buffers lie, and how many of dead programs stay there.

use std::cmp::Reverse;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::{Buffer, system, variables};

/// Of programs that exited, and again of those that crashed, which the former cannot push out.
const KEPT: usize = 8;

pub fn path() -> PathBuf {
    env::var_os(variables::FOLDER).filter(|it| !it.is_empty()).unwrap_or("/dev/shm".into()).into()
}

/// Nobody can take the name beforehand.
pub(crate) fn new_name() -> String {
    format!("tracemill-{}-{:012x}.probe", std::process::id(), system::random() >> 16)
}

/// The buffers' files in `folder` whose owner `is_wanted`.
pub fn list(folder: &Path, is_wanted: impl Fn(u32) -> bool) -> io::Result<Vec<PathBuf>> {
    let is_buffer = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        name.to_str().is_some_and(|it| it.starts_with("tracemill-") && it.ends_with(".probe"))
            && entry.metadata().is_ok_and(|status| status.is_file() && is_wanted(status.uid()))
    };
    Ok(fs::read_dir(folder)?.flatten().filter(is_buffer).map(|entry| entry.path()).collect())
}

/// Removes this user's buffers that no process uses, but for those that were last written to.
pub fn prune(folder: &Path) {
    let paths = list(folder, |owner| owner == system::user()).unwrap_or_default();
    if paths.len() <= KEPT {
        return;
    }
    let buffers = paths.iter().filter_map(|path| Buffer::open(path).ok());
    let mut dead: Vec<_> = buffers.filter(|buffer| !buffer.is_in_use()).collect();
    dead.sort_by_cached_key(|buffer| Reverse(buffer.last_time()));
    for has_exited in [true, false] {
        for buffer in dead.iter().filter(|buffer| buffer.has_exited() == has_exited).skip(KEPT) {
            _ = fs::remove_file(buffer.path());
        }
    }
}
