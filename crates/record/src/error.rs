//! Why recording failed, and what to do about it.

use std::fmt::Display;
use std::{fs, io};

use rustix::io::Errno;
use rustix::process::{Resource, geteuid, getrlimit};

/// What to tell one whom the kernel refuses while it [is locked down](is_locked_down).
pub const LOCKDOWN: &str = "The kernel is in lockdown for confidentiality, which forbids tracing \
    even to root. Boot with lockdown=integrity, or without Secure Boot";

/// A message for the user.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    errno: Option<Errno>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), errno: None }
    }

    /// `action` goes after "cannot". The advice is for files of tracefs.
    pub fn system(action: impl Display, error: &io::Error) -> Self {
        let errno = Errno::from_io_error(error);
        let advice = errno.and_then(advice).map(|advice| format!(". {advice}"));
        Self { message: format!("cannot {action}: {error}{}", advice.unwrap_or_default()), errno }
    }

    pub fn errno(&self) -> Option<Errno> {
        self.errno
    }

    /// The kernel did not accept what was written, rather than the writer.
    pub fn is_rejection(&self) -> bool {
        self.errno == Some(Errno::INVAL)
    }
}

impl From<tracemill_store::Error> for Error {
    fn from(error: tracemill_store::Error) -> Self {
        Self::new(error.message)
    }
}

fn advice(errno: Errno) -> Option<String> {
    let text = match errno {
        Errno::PERM | Errno::ACCESS if is_locked_down() => LOCKDOWN,
        Errno::PERM | Errno::ACCESS if geteuid().is_root() => {
            "This is root, so a container, a security module or the kernel's lockdown withholds \
             it. Tracing needs CAP_DAC_OVERRIDE and a writable tracefs"
        }
        Errno::PERM | Errno::ACCESS => {
            "Run as root, or join a group that may use tracefs (its mount options are gid and mode)"
        }
        Errno::ROFS => "Mount tracefs for writing, or record outside the container",
        Errno::MFILE => {
            let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
            return Some(format!(
                "The limit is {limit}, and recording takes a few for each CPU. Raise it with \
                 `ulimit -n`"
            ));
        }
        Errno::NFILE => "The whole system has too many open files. Raise fs.file-max",
        Errno::NOMEM => "The kernel has no memory for the buffers. Ask for smaller ones with -b",
        Errno::BUSY => "Another program has that buffer open. `fuser` on its trace_pipe names it",
        _ => return None,
    };
    Some(text.to_owned())
}

/// Whether the kernel refuses all tracing.
pub fn is_locked_down() -> bool {
    // Where securityfs is not mounted, the command line may still tell.
    let has = |path, text| fs::read_to_string(path).is_ok_and(|all| all.contains(text));
    has("/sys/kernel/security/lockdown", "[confidentiality]")
        || has("/proc/cmdline", "lockdown=confidentiality")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_errno_has_its_own_advice() {
        let message = |errno: Errno| Error::system("open x", &errno.into()).to_string();
        assert!(message(Errno::MFILE).contains("ulimit -n"));
        assert!(message(Errno::NOMEM).contains("smaller ones with -b"));
        assert!(message(Errno::ACCESS).contains("root"));
        assert_eq!(message(Errno::IO), "cannot open x: Input/output error (os error 5)");
    }
}
