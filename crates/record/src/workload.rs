//! The command to record. Its process exists, so that it can be traced, before its program runs.

use std::ffi::{CString, OsStr, OsString, c_char};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, ptr};

use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::Error;

/// A process that waits to run the command. If this is dropped, or the recorder dies, it never does.
pub struct Held {
    pid: Pid,
    program: PathBuf,
    go: PipeWriter,
    /// Gives the errno of `exec`, or its end.
    failure: PipeReader,
}

impl Held {
    /// Call this first: the command gets the limits and the ignored signals of this moment.
    pub fn start(command: &[OsString]) -> Result<Self, Error> {
        Self::start_in(command, &[])
    }

    /// With these variables in its environment.
    pub fn start_in(
        command: &[OsString],
        variables: &[(OsString, OsString)],
    ) -> Result<Self, Error> {
        Self::start_with(command, variables, false)
    }

    pub fn if_any(command: &[OsString]) -> Result<Option<Self>, Error> {
        (!command.is_empty()).then(|| Self::start(command)).transpose()
    }

    /// For a recorder whose standard output is the recording: the command's goes to standard error.
    pub fn start_off_stdout(command: &[OsString]) -> Result<Self, Error> {
        Self::start_with(command, &[], true)
    }

    fn start_with(
        command: &[OsString],
        variables: &[(OsString, OsString)],
        is_off_stdout: bool,
    ) -> Result<Self, Error> {
        let name = command.first().ok_or_else(|| Error::new("the command is empty"))?;
        let program = find_program(name).map_err(|error| cannot_run(Path::new(name), &error))?;
        let fork = || {
            let path = CString::new(program.as_os_str().as_bytes())?;
            let words = command.iter().map(|word| CString::new(word.as_bytes()));
            let words = words.collect::<Result<Vec<_>, _>>()?;
            let kept = env::vars_os().filter(|(name, _)| variables.iter().all(|it| it.0 != *name));
            let environment = (kept.chain(variables.iter().cloned()))
                .map(|(name, value)| CString::new([name.as_bytes(), value.as_bytes()].join(&b'=')));
            let environment = environment.collect::<Result<Vec<_>, _>>()?;
            let ((wait, go), (failure, report)) = (io::pipe()?, io::pipe()?);
            let pid =
                fork_held(&path, [&words, &environment], is_off_stdout, (&wait, &go), &report)?;
            Ok(Self { pid, program: program.clone(), go, failure })
        };
        fork().map_err(|error| cannot_run(&program, &error))
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw_nonzero().get().cast_unsigned()
    }

    /// Returns once the program has replaced the process.
    pub fn release(mut self) -> Result<Running, Error> {
        let mut errno = Vec::new();
        // If a signal has ended it already, waiting for it tells.
        _ = self.go.write_all(&[1]);
        _ = self.failure.read_to_end(&mut errno);
        match errno.first_chunk().copied().map(i32::from_ne_bytes) {
            Some(errno) => Err(cannot_run(&self.program, &io::Error::from_raw_os_error(errno))),
            None => Ok(Running { pid: self.pid, status: None }),
        }
    }
}

pub struct Running {
    pid: Pid,
    status: Option<u8>,
}

impl Running {
    /// Its exit status as a shell gives it, if it has ended.
    pub fn try_wait(&mut self) -> Option<u8> {
        self.reap(WaitOptions::NOHANG)
    }

    pub fn wait(&mut self) -> Option<u8> {
        self.reap(WaitOptions::empty())
    }

    /// Asks it to end, if it has not, and does not wait.
    pub fn terminate(&mut self) {
        if self.try_wait().is_none() {
            _ = kill_process(self.pid, Signal::TERM);
        }
    }

    fn reap(&mut self, options: WaitOptions) -> Option<u8> {
        if self.status.is_none() {
            let (_, status) = waitpid(Some(self.pid), options).ok()??;
            let code = status.exit_status().or(status.terminating_signal().map(|n| 128 + n));
            self.status = code.and_then(|code| u8::try_from(code).ok());
        }
        self.status
    }
}

fn cannot_run(program: &Path, error: &io::Error) -> Error {
    Error::new(format!("cannot run `{}`: {error}", program.display()))
}

/// Looks as `execvp` does, but before anything is set up.
fn find_program(name: &OsStr) -> io::Result<PathBuf> {
    let check = |path: PathBuf| {
        access(&path, Access::EXEC_OK)?;
        if path.is_dir() { Err(Errno::ISDIR.into()) } else { Ok(path) }
    };
    if name.as_bytes().contains(&b'/') {
        return check(name.into());
    }
    let folders = env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
    // An empty entry is the current folder.
    let mut places = env::split_paths(&folders).map(|folder| Path::new(".").join(folder));
    let found = places.find_map(|folder| check(folder.join(name)).ok());
    found.ok_or_else(|| io::Error::other("no folder in PATH has such a program"))
}

/// `std::process` cannot do this: its `spawn` returns only after the `exec`.
#[expect(unsafe_code, reason = "fork has no safe form")]
fn fork_held(
    path: &CString,
    words_and_environment: [&[CString]; 2],
    is_off_stdout: bool,
    (wait, go): (&PipeReader, &PipeWriter),
    report: &PipeWriter,
) -> io::Result<Pid> {
    let [arguments, environment]: [Vec<*const c_char>; 2] = words_and_environment
        .map(|words| words.iter().map(|word| word.as_ptr()).chain([ptr::null()]).collect());
    // SAFETY: the child allocates nothing, takes no lock and never returns. Each list ends with a
    // null pointer, and its strings live until the `exec`. With a slash in the path, `execvpe` does
    // not search; it only adds the shell for a script with no `#!`.
    let pid = unsafe {
        let pid = libc::fork();
        if pid == 0 {
            libc::close(go.as_raw_fd());
            // Rust's runtime ignores it, and `exec` would pass that on.
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            if is_off_stdout {
                libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO);
            }
            if rustix::io::retry_on_intr(|| rustix::io::read(wait, &mut [0])) == Ok(1) {
                libc::execvpe(path.as_ptr(), arguments.as_ptr(), environment.as_ptr());
                let errno = io::Error::last_os_error().raw_os_error().unwrap_or(libc::ENOEXEC);
                _ = rustix::io::write(report, &errno.to_ne_bytes());
            }
            libc::_exit(127);
        }
        pid
    };
    Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn hold(words: &[&str]) -> Result<Held, Error> {
        Held::start(&words.iter().map(OsString::from).collect::<Vec<_>>())
    }

    /// One test, as a held process keeps the pipes of any other that is being started.
    #[test]
    fn a_command_runs_only_when_released() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("made").display().to_string();
        let held = hold(&["touch", &file]).unwrap();
        let mut dropped = Running { pid: held.pid, status: None };
        drop(held);
        assert_eq!((dropped.wait(), Path::new(&file).exists()), (Some(127), false));

        let status = |script| hold(&["sh", "-c", script]).unwrap().release().unwrap().wait();
        assert_eq!([status("exit 7"), status("kill -PIPE $$")], [Some(7), Some(141)]);

        assert!(hold(&["no-such-program"]).is_err_and(|e| e.to_string().contains("PATH")));
        fs::write(&file, "#!/no/such/shell\n").unwrap();
        assert!(hold(&[&file]).is_err_and(|e| e.to_string().contains("Permission denied")));
        fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
        assert!(hold(&[&file]).unwrap().release().is_err_and(|e| e.to_string().contains("made")));
    }
}
