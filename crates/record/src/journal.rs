//! Every change to tracefs, written down before it is made, so that it can be undone even by
//! another process.
//!
//! A run holds a lock on its journal. One that nobody holds is that of a killed run. Journals are
//! under `/run`, so they go at a reboot with the changes that they describe.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{env, io, process};

use rustix::io::Errno;

use crate::tracefs::{Tracefs, failed};
use crate::{Error, Warn, filter};

/// How to take one change back. Paths are from the top of tracefs.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Undo {
    Write(String, String),
    /// It may have been taken back already, which the kernel calls an error.
    Append(String, String),
    Remove(String),
}

/// Undoes its changes when dropped.
pub(crate) struct Journal {
    top: Tracefs,
    steps: Vec<Undo>,
    file: Option<(PathBuf, File)>,
    warn: Warn,
}

/// Where this user's journals are. No other user may write there, as root does what they say.
pub(crate) fn usual_folder() -> Option<PathBuf> {
    let is_root = rustix::process::geteuid().is_root();
    let base = if is_root { "/run".into() } else { env::var_os("XDG_RUNTIME_DIR")? };
    Some(Path::new(&base).join("tracemill"))
}

impl Journal {
    /// First undoes what killed runs have left.
    pub fn open(top: &Tracefs, folder: Option<&Path>, warn: Warn) -> Self {
        let mut journal = Self { top: top.clone(), steps: Vec::new(), file: None, warn };
        let file = folder.ok_or(io::Error::other("XDG_RUNTIME_DIR is not set"));
        match file.and_then(|folder| journal.enter(folder)) {
            Ok(file) => journal.file = Some(file),
            Err(error) => warn(&format!(
                "cannot keep a journal of changes in {}: {error}. If this run is killed, clean up \
                 with `trace-cmd reset`",
                folder.unwrap_or(Path::new("a runtime folder")).display()
            )),
        }
        journal
    }

    fn enter(&self, folder: &Path) -> io::Result<(PathBuf, File)> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // No other run may see the new journal before it is locked.
        let turn = File::open(folder)?;
        turn.lock()?;
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let Ok(file) = File::open(&path) else { continue };
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error),
                // Its run has ended since it was opened.
                Ok(()) if !path.exists() => {}
                Ok(()) => self.clean_up(path, file, boot.trim())?,
            }
        }
        let name = |count| format!("{}-{count}.{}", process::id(), boot.trim());
        let mut paths = (0..u32::MAX).map(|count| folder.join(name(count)));
        let path = paths.find(|path| !path.exists()).unwrap_or_default();
        let file = File::create_new(&path)?;
        file.lock()?;
        Ok((path, file))
    }

    fn clean_up(&self, path: PathBuf, file: File, boot: &str) -> io::Result<()> {
        let text = io::read_to_string(&file).unwrap_or_default();
        let is_of_this_boot = path.extension().unwrap_or_default() == boot;
        let steps: Vec<_> =
            text.lines().filter(|_| is_of_this_boot).filter_map(Undo::parse).collect();
        if !steps.is_empty() {
            (self.warn)("a recorder was killed; putting back what it had changed in the kernel");
        }
        drop(Self { top: self.top.clone(), steps, file: Some((path, file)), warn: self.warn });
        Ok(())
    }

    /// Makes an instance. What is set in it goes with it, and needs no entries.
    pub fn make(&mut self, instance: &Tracefs) -> Result<(), Error> {
        self.add(Undo::Remove(self.relative(instance, "")))?;
        fs::create_dir(instance.root()).map_err(failed("make", instance.root())).inspect_err(|_| {
            self.steps.pop();
        })
    }

    /// Makes one that is named after this process.
    pub fn make_private(&mut self) -> Result<Tracefs, Error> {
        let mut names = (process::id()..).map(|number| format!("instances/tracemill-{number}"));
        let name = names.find(|name| !self.top.has(name)).unwrap_or_default();
        let instance = Tracefs::at(self.top.path(&name));
        self.make(&instance).map(|()| instance)
    }

    /// Gives a file a value, unless it has it.
    pub fn set(&mut self, buffer: &Tracefs, file: &str, value: &str) -> Result<(), Error> {
        if writable(file, &buffer.text(file)?) == value {
            return Ok(());
        }
        self.save(buffer, file)?;
        buffer.write(file, value)
    }

    /// Notes a file's value, before the caller changes it.
    pub fn save(&mut self, buffer: &Tracefs, file: &str) -> Result<(), Error> {
        // A tracer's options may be those of all instances.
        let is_own = self.steps.contains(&Undo::Remove(self.relative(buffer, "")));
        if is_own && !file.starts_with("options/") {
            return Ok(());
        }
        match writable(file, &buffer.text(file)?) {
            // The CPUs' buffers differ.
            value if value == "X" && file == "buffer_size_kb" => {
                let mut files =
                    buffer.cpus()?.into_iter().map(|n| format!("per_cpu/cpu{n}/{file}"));
                files.try_for_each(|file| self.save(buffer, &file))
            }
            value => self.add(Undo::Write(self.relative(buffer, file), value)),
        }
    }

    pub fn add_trigger(&mut self, buffer: &Tracefs, file: &str, text: &str) -> Result<(), Error> {
        self.add(Undo::Append(self.relative(buffer, file), format!("!{text}")))?;
        buffer.append(file, text)
    }

    /// Lets the changes stand.
    pub fn forget(&mut self) {
        self.steps.clear();
    }

    fn relative(&self, buffer: &Tracefs, file: &str) -> String {
        let folder = buffer.root().strip_prefix(self.top.root()).unwrap_or(buffer.root());
        folder.join(file).to_string_lossy().into_owned()
    }

    fn add(&mut self, step: Undo) -> Result<(), Error> {
        if let Some((path, file)) = &mut self.file {
            file.write_all(step.line().as_bytes()).map_err(failed("write to", path))?;
        }
        self.steps.push(step);
        Ok(())
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        let mut busy = String::new();
        for step in self.steps.iter().rev() {
            match step.run(&self.top) {
                Err(error) if error.errno() != Some(Errno::NOENT) => {
                    if error.errno() == Some(Errno::BUSY) {
                        busy.insert_str(0, &step.line());
                    }
                    (self.warn)(&error.to_string());
                }
                _ => {}
            }
        }
        // The next run tries those again. The others would undo what is another's by then.
        if let Some((path, _)) = &self.file {
            _ = if busy.is_empty() { fs::remove_file(path) } else { fs::write(path, busy) };
        }
    }
}

impl Undo {
    fn line(&self) -> String {
        let words = match self {
            Self::Write(path, text) => ["write", path, text],
            Self::Append(path, text) => ["append", path, text],
            Self::Remove(path) => ["remove", path, ""],
        };
        format!("{}\n", serde_json::json!(words))
    }

    fn parse(line: &str) -> Option<Self> {
        let [verb, path, text]: [String; 3] = serde_json::from_str(line).ok()?;
        match &*verb {
            "write" => Some(Self::Write(path, text)),
            "append" => Some(Self::Append(path, text)),
            "remove" => Some(Self::Remove(path)),
            _ => None,
        }
    }

    fn run(&self, top: &Tracefs) -> Result<(), Error> {
        match self {
            Self::Write(path, text) => top.write(path, text),
            Self::Append(path, text) => top.append(path, text).or(Ok(())),
            Self::Remove(path) => {
                let path = top.path(path);
                fs::remove_dir(&path).map_err(failed("remove", &path))
            }
        }
    }
}

/// What to write to a file so that it reads as `text` again.
pub(crate) fn writable(file: &str, text: &str) -> String {
    let between = |open, close| Some(text.split_once(open)?.1.split_once(close)?.0.to_owned());
    let whole = || text.trim().to_owned();
    match file.rsplit('/').next().unwrap_or(file) {
        "trace_clock" => between("[", "]").unwrap_or_else(whole),
        // A buffer that has not been used is tiny, and says what it will grow to.
        "buffer_size_kb" => between("(expanded: ", ")").unwrap_or_else(whole),
        "filter" if text.trim() == "none" || text.contains("parse_error") => filter::NONE.into(),
        "set_event" => whole(),
        list if list.starts_with("set_") => {
            // Lines with a colon are probes, which clearing the list leaves alone.
            let is_entry = |line: &&str| !line.contains([':', '#']) && *line != "no pid";
            let words = text.lines().filter(is_entry).filter_map(|line| line.split(' ').next());
            words.collect::<Vec<_>>().join("\n")
        }
        _ => whole(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_put_back_in_the_form_that_the_kernel_takes() {
        for (file, text, expected) in [
            ("trace_clock", "local [mono] tai\n", "mono"),
            ("per_cpu/cpu1/buffer_size_kb", "7 (expanded: 1408)\n", "1408"),
            ("events/a/b/filter", "none\n", "0"),
            ("set_event", "a:b\na:c\n", "a:b\na:c"),
            ("set_ftrace_pid", "no pid\n", ""),
            ("set_ftrace_filter", "#### all functions enabled ####\n", ""),
            ("set_ftrace_filter", "f\ng [kvm]\nh:traceoff:unlimited\n", "f\ng"),
        ] {
            assert_eq!(writable(file, text), expected, "{file}");
        }
    }

    #[test]
    fn the_next_run_undoes_a_killed_one_and_leaves_a_live_one() {
        let (root, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let top = Tracefs::at(root.path());
        let open = || Journal::open(&top, Some(folder.path()), |_| {});
        fs::create_dir(top.path("instances")).unwrap();
        let [mut killed, mut live] = ["killed", "live"].map(|name| {
            fs::write(top.path(name), "old\n").unwrap();
            let mut journal = open();
            journal.make(&top.instance(name).unwrap()).unwrap();
            journal.set(&top, name, "newer").unwrap();
            journal
        });
        live.set(&top, "live", "newest").unwrap();
        let state = |name| (top.text(name).unwrap(), top.existing(name).is_ok());

        // A kill closes the file, perhaps in the middle of a line, and does nothing else.
        let (_, mut file) = killed.file.take().unwrap();
        file.write_all(b"[\"write\",\"li").unwrap();
        file.unlock().unwrap();
        killed.forget();
        drop(open());
        assert_eq!(state("killed"), ("old\n".into(), false));
        assert_eq!(state("live"), ("newest\n".into(), true));

        drop(live);
        assert_eq!(state("live"), ("old\n".into(), false));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
