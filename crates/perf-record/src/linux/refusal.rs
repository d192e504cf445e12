//! Why the kernel would not open an event or map a buffer, and what to do about it.

use std::io;

use perf_event_open_sys::bindings::perf_event_attr;
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use rustix::thread::{CapabilitySet, capabilities};
use tracemill_perf::Attr;
use tracemill_record::host::{LOCKDOWN, is_locked_down};

use super::kernel_setting;
use crate::Error;

/// What decides whether this process may record.
#[derive(Clone, Copy, Default)]
pub(super) struct Rights {
    pub paranoia: i32,
    pub is_capable: bool,
    is_locked_down: bool,
}

impl Rights {
    pub fn own() -> Self {
        let enough = CapabilitySet::PERFMON | CapabilitySet::SYS_ADMIN;
        Self {
            paranoia: kernel_setting("perf_event_paranoid").unwrap_or(-1),
            is_capable: capabilities(None).is_ok_and(|sets| sets.effective.intersects(enough)),
            is_locked_down: is_locked_down(),
        }
    }
}

/// A call of `perf_event_open` that failed.
pub(super) struct Refusal {
    pub attr: perf_event_attr,
    pub thread: Option<u32>,
    pub error: io::Error,
}

impl Refusal {
    pub fn errno(&self) -> Option<Errno> {
        Errno::from_io_error(&self.error)
    }

    /// `files` is how many descriptors the recording takes.
    pub fn explain(&self, name: &str, rights: Rights, files: usize) -> Error {
        let advice = self.advice(rights, files).map(|advice| format!(". {advice}"));
        Error::new(format!("cannot open {name}: {}{}", self.error, advice.unwrap_or_default()))
    }

    fn advice(&self, rights: Rights, files: usize) -> Option<String> {
        let attr = &self.attr;
        let is_hardware = !matches!(attr.type_, Attr::SOFTWARE | Attr::TRACEPOINT);
        let text = match self.errno()? {
            Errno::ACCESS | Errno::PERM => return Some(self.lacking_right(rights)),
            Errno::MFILE => {
                return Some(format!(
                    "This takes {files} open files, one for each event, CPU and thread, and the \
                     limit is {}. Raise it with `ulimit -n`, or record fewer",
                    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
                ));
            }
            Errno::NFILE => "The whole system has too many open files. Raise fs.file-max",
            Errno::NOSYS => "This kernel or sandbox has no perf events (CONFIG_PERF_EVENTS)",
            Errno::NOMEM => "The kernel has no memory for it. Record fewer events or CPUs",
            Errno::SRCH => "The task has ended",
            Errno::BUSY => "Another program has the processor's counters to itself",
            Errno::OVERFLOW => "Ask for fewer frames, or raise kernel.perf_event_max_stack",
            Errno::OPNOTSUPP | Errno::INVAL if attr.precise_ip() > 0 => {
                "The processor may not sample it so precisely. Try fewer `p`s, or `P`"
            }
            Errno::INVAL if is_hardware && !matches!(attr.clockid, 0 | 1 | 4) => {
                "Hardware events need -k monotonic or monotonic_raw"
            }
            Errno::NOENT | Errno::NODEV | Errno::OPNOTSUPP | Errno::INVAL if is_hardware => {
                "The processor cannot sample it, or a virtual machine hides its counters. \
                 `-e cpu-clock` needs none"
            }
            Errno::NOENT | Errno::INVAL => "This kernel lacks the event, or one of its settings",
            Errno::NODEV => "A CPU has just gone offline. Try again",
            _ => return None,
        };
        Some(text.to_owned())
    }

    fn lacking_right(&self, rights: Rights) -> String {
        let is_tracepoint = self.attr.type_ == Attr::TRACEPOINT;
        let (subject, highest) = match self.thread {
            _ if is_tracepoint => ("tracepoints", -1),
            None => ("all tasks", 0),
            Some(_) if self.attr.exclude_kernel() == 0 => ("the kernel", 1),
            Some(_) => ("one's own tasks", 2),
        };
        if !rights.is_capable && rights.paranoia > highest {
            return format!(
                "kernel.perf_event_paranoid is {}, and recording {subject} needs {highest} or less. \
                 Run as root or with CAP_PERFMON, or: sysctl kernel.perf_event_paranoid={highest}",
                rights.paranoia
            );
        }
        let text = match self.errno() {
            _ if rights.is_locked_down => LOCKDOWN,
            Some(Errno::ACCESS) if !rights.is_capable && self.thread.is_some() => {
                "The task may be another user's. Run as that user, as root or with CAP_PERFMON"
            }
            Some(Errno::PERM) if is_tracepoint => {
                "Some tracepoints cannot be sampled even by root, such as irq_work_exit; if this \
                 is none of those, a container withholds perf_event_open"
            }
            _ => "A container or a security module withholds perf_event_open. Allow it CAP_PERFMON",
        };
        text.to_owned()
    }
}

/// For `count` buffers of `size` bytes.
pub(super) fn of_buffers(error: &io::Error, count: usize, size: usize) -> Error {
    let advice = match Errno::from_io_error(error) {
        Some(Errno::PERM) => format!(
            ". They are locked in memory, and the limit is kernel.perf_event_mlock_kb ({} KiB for \
             each CPU) and then `ulimit -l`. Raise either, or ask for smaller ones with -m",
            kernel_setting::<u64>("perf_event_mlock_kb").unwrap_or(0)
        ),
        Some(Errno::NOMEM) => ". There is no memory for them. Ask for smaller ones with -m".into(),
        _ => String::new(),
    };
    Error::new(format!("cannot map {count} buffers of {} KiB: {error}{advice}", size >> 10))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(errno: Errno, kind: u32, thread: Option<u32>, rights: Rights) -> String {
        let attr = perf_event_attr { type_: kind, ..Default::default() };
        Refusal { attr, thread, error: errno.into() }.explain("it", rights, 640).to_string()
    }

    #[test]
    fn a_denial_names_what_is_in_the_way() {
        let user = |paranoia| Rights { paranoia, ..Rights::default() };
        let root = Rights { is_capable: true, ..user(3) };
        for (errno, kind, thread, rights, expected) in [
            (Errno::ACCESS, 1, None, user(2), "perf_event_paranoid=0"),
            (Errno::ACCESS, 1, Some(1), user(2), "perf_event_paranoid=1"),
            (Errno::PERM, 2, Some(1), user(0), "perf_event_paranoid=-1"),
            (Errno::ACCESS, 1, Some(1), user(1), "another user's"),
            (Errno::PERM, 1, None, root, "container"),
            (Errno::PERM, 1, None, Rights { is_locked_down: true, ..root }, "lockdown"),
        ] {
            let message = message(errno, kind, thread, rights);
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn other_failures_are_not_blamed_on_rights() {
        let message = |errno, kind| message(errno, kind, None, Rights::default());
        assert!(message(Errno::MFILE, 2).contains("takes 640 open files"));
        assert!(message(Errno::NOENT, 0).contains("cpu-clock"));
        assert!(message(Errno::NOENT, 1).contains("kernel lacks the event"));
        assert_eq!(message(Errno::IO, 1), "cannot open it: Input/output error (os error 5)");
    }
}
