//! What this process may do, and what it can see.

use std::fs;
use std::os::unix::fs::MetadataExt;

use rustix::process::{
    Resource, Rlimit, getpriority_process, getrlimit, setpriority_process, setrlimit,
};

pub use crate::error::{LOCKDOWN, is_locked_down};

/// Takes all the open files that the hard limit allows. A command that is already held keeps its own.
pub fn raise_open_files() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // If this is too few, the call that finds out says so.
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// While this lasts, its thread and those that it starts go before others, if they may.
pub struct Priority(Option<i32>);

impl Priority {
    pub fn raise() -> Self {
        let usual = getpriority_process(None).ok();
        Self(usual.filter(|_| setpriority_process(None, -20).is_ok()))
    }
}

impl Drop for Priority {
    fn drop(&mut self) {
        _ = self.0.map(|usual| setpriority_process(None, usual));
    }
}

/// Whether the pids that this process sees are the kernel's own, as they are outside containers.
pub fn sees_kernel_pids() -> bool {
    const FIRST_NAMESPACE: u64 = 0xefff_fffc;
    fs::metadata("/proc/self/ns/pid").map_or(true, |namespace| namespace.ino() == FIRST_NAMESPACE)
}

/// The threads of a process. There are none if it has ended.
pub fn threads_of(pid: u32) -> Vec<u32> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// A process that has ended but is not yet waited for is not.
pub fn is_alive(pid: u32) -> bool {
    let state = status(&format!("/proc/{pid}/status"), "State:");
    pid == 0 || state.is_some_and(|state| state != "Z" || threads_of(pid).len() > 1)
}

/// The first word after `key` in a file such as `/proc/meminfo`.
pub fn status(path: &str, key: &str) -> Option<String> {
    let text = String::from_utf8_lossy(&fs::read(path).ok()?).into_owned();
    let rest = text.lines().find_map(|line| line.strip_prefix(key))?;
    rest.split_whitespace().next().map(str::to_owned)
}

/// In bytes.
pub fn available_memory() -> Option<u64> {
    status("/proc/meminfo", "MemAvailable:")?.parse::<u64>().ok()?.checked_mul(1024)
}
