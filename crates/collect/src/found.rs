//! Finds the buffers of programs that run, or have run.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, iter};

use tracemill_probe_buffer::{Buffer, folder, system, variables};
use tracemill_record::{Error, Warn, host};

/// This user's, the oldest first.
pub fn all(warn: Warn) -> Result<Vec<Buffer>, Error> {
    let place = folder::path();
    let paths = folder::list(&place, |owner| owner == system::user());
    let paths = paths.map_err(|error| Error::new(format!("{}: {error}", place.display())))?;
    let opened = paths.iter().map(|path| at(path).inspect_err(|error| warn(&error.to_string())));
    let mut buffers: Vec<_> = opened.flatten().collect();
    buffers.sort_by_key(|buffer| buffer.origin().created);
    Ok(buffers)
}

pub fn at(path: &Path) -> Result<Buffer, Error> {
    Buffer::open(path).map_err(|error| Error::new(format!("{}: {error}", path.display())))
}

/// Those that a process or its descendants write to, or wrote to before they died.
pub fn of_process(pid: u32) -> Result<Vec<Buffer>, Error> {
    let is_of_tree =
        |process| iter::successors(Some(process), parent).take(4096).any(|it| it == pid);
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes = processes.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut buffers: Vec<_> = processes.filter(|it| is_of_tree(*it)).flat_map(mapped_by).collect();
    let is_readable = |owner| system::user() == owner || system::user() == 0;
    let lying = folder::list(&folder::path(), is_readable).unwrap_or_default();
    let was_there = |it: &Buffer| it.origin().pid == pid || it.processes().any(|it| it == pid);
    buffers.extend(lying.iter().filter_map(|path| Buffer::open(path).ok()).filter(was_there));
    if !buffers.is_empty() {
        return Ok(buffers);
    }
    Err(Error::new(match host::is_alive(pid) {
        true => format!(
            "process {pid} and its children have no buffer that this user can read. \
            Start the program with {}=1",
            variables::EVENTS
        ),
        false => format!(
            "there is no process {pid}, nor a buffer of one. `tracemill snapshot --list` shows those there are"
        ),
    }))
}

/// Keeps one of each, the oldest first.
pub fn distinct(mut buffers: Vec<Buffer>) -> Vec<Buffer> {
    let identity = |buffer: &Buffer| (buffer.origin().created, buffer.origin().pid);
    buffers.sort_by_key(identity);
    buffers.dedup_by_key(|buffer| identity(buffer));
    buffers
}

fn parent(pid: &u32) -> Option<u32> {
    host::status(&format!("/proc/{pid}/status"), "PPid:")?.parse().ok().filter(|pid| *pid != 0)
}

/// Through the process's own root, so that one in a container is found too.
fn mapped_by(pid: u32) -> Vec<Buffer> {
    let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    let shared_file = |line: &[u8]| {
        let is_shared = line.split(|byte| *byte == b' ').nth(1) == Some(b"rw-s");
        let path = &line[line.iter().position(|byte| *byte == b'/').filter(|_| is_shared)? + 1..];
        let inside = PathBuf::from(format!("/proc/{pid}/root")).join(OsStr::from_bytes(path));
        // To open a device can have effects.
        Buffer::open(Some(&inside).filter(|path| path.is_file())?).ok()
    };
    maps.split(|byte| *byte == b'\n').filter_map(shared_file).collect()
}
