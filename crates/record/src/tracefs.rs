//! The kernel's tracing file system.

use std::fs::{self, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use rustix::buffer::spare_capacity;
use rustix::io::{Errno, retry_on_intr};
use tracemill_model::{EventName, printable};

use crate::Error;
use crate::error::{LOCKDOWN, is_locked_down};

const FIRST_READ: usize = 32 << 10;

/// The folder of one buffer: the top of tracefs, or an instance in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tracefs {
    root: PathBuf,
}

impl Tracefs {
    /// The top folder, which is known to be readable.
    pub fn find() -> Result<Self, Error> {
        let text = |path| fs::read_to_string(path).unwrap_or_default();
        let top = mount_point(&text("/proc/self/mounts")).map(Self::at);
        let failure = top.as_ref().and_then(|top| top.open("available_events").err());
        let cause = match (top, failure) {
            (Some(top), None) => return Ok(top),
            (_, Some(error)) if error.errno() != Some(Errno::NOENT) => return Err(error),
            // One that boots so makes no files in it.
            _ if is_locked_down() => format!("tracefs has no events. {LOCKDOWN}"),
            (Some(top), _) => format!(
                "{} has no events. The kernel lacks CONFIG_EVENT_TRACING or is in lockdown, or a \
                 container hides them",
                top.root.display()
            ),
            _ if text("/proc/filesystems").contains("\ttracefs\n") => {
                "tracefs is not mounted. As root: mount -t tracefs tracefs /sys/kernel/tracing"
                    .into()
            }
            _ => {
                "this kernel has no tracefs. Recording needs Linux, built with CONFIG_FTRACE".into()
            }
        };
        Err(Error::new(cause))
    }

    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root.join(file)
    }

    /// The instance need not exist. The empty name is that of the top buffer.
    pub fn instance(&self, name: &str) -> Result<Self, Error> {
        match name {
            "" => Ok(self.clone()),
            _ if name.contains(['/', '\n']) || name == "." || name == ".." => {
                Err(Error::new(format!("`{}` cannot be the name of a buffer", printable(name))))
            }
            _ => Ok(Self::at(self.path("instances").join(name))),
        }
    }

    /// An instance that exists.
    pub fn existing(&self, name: &str) -> Result<Self, Error> {
        Some(self.instance(name)?).filter(|instance| instance.root.is_dir()).ok_or_else(|| {
            let advice = "`trace-cmd list -B` shows those that exist";
            Error::new(format!("there is no buffer `{}`; {advice}", printable(name)))
        })
    }

    pub fn has(&self, file: &str) -> bool {
        self.path(file).exists()
    }

    pub fn open(&self, file: &str) -> Result<fs::File, Error> {
        let path = self.path(file);
        fs::File::open(&path).map_err(failed("read", &path))
    }

    pub fn read(&self, file: &str) -> Result<Vec<u8>, Error> {
        let path = self.path(file);
        // Some files give all that they have to the first read, and so it must be a large one.
        let read = || {
            let (mut file, mut bytes) = (fs::File::open(&path)?, Vec::with_capacity(FIRST_READ));
            if retry_on_intr(|| rustix::io::read(&file, spare_capacity(&mut bytes)))? > 0 {
                file.read_to_end(&mut bytes)?;
            }
            bytes.shrink_to_fit();
            Ok(bytes)
        };
        read().map_err(failed("read", &path))
    }

    pub fn text(&self, file: &str) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.read(file)?).into_owned())
    }

    /// Replaces what the file lists. With no text, it only clears the file.
    pub fn write(&self, file: &str, text: &str) -> Result<(), Error> {
        put(&self.path(file), OpenOptions::new().write(true).truncate(true), text)
    }

    /// Adds to what the file lists.
    pub fn append(&self, file: &str, text: &str) -> Result<(), Error> {
        put(&self.path(file), OpenOptions::new().append(true), text)
    }

    /// The names of the folders in `folder`, in the kernel's order.
    pub fn folders(&self, folder: &str) -> Result<Vec<String>, Error> {
        self.entries(folder, true)
    }

    pub fn files(&self, folder: &str) -> Result<Vec<String>, Error> {
        self.entries(folder, false)
    }

    fn entries(&self, folder: &str, are_folders: bool) -> Result<Vec<String>, Error> {
        let path = self.path(folder);
        let mut names = Vec::new();
        for entry in fs::read_dir(&path).map_err(failed("list", &path))? {
            let entry = entry.map_err(failed("list", &path))?;
            if entry.file_type().is_ok_and(|kind| kind.is_dir() == are_folders) {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        Ok(names)
    }

    /// All that the machine could have, in order.
    pub fn cpus(&self) -> Result<Vec<u32>, Error> {
        let names = self.folders("per_cpu")?;
        let mut cpus: Vec<_> =
            names.iter().filter_map(|name| name.strip_prefix("cpu")?.parse().ok()).collect();
        cpus.sort_unstable();
        Ok(cpus)
    }

    /// The words of a file such as `available_tracers`, without the brackets around the chosen one.
    pub fn choices(&self, file: &str) -> Result<Vec<String>, Error> {
        let text = self.text(file)?;
        Ok(text.split_whitespace().map(|word| word.trim_matches(['[', ']']).to_owned()).collect())
    }

    pub fn is_on(&self, file: &str) -> bool {
        self.read(file).is_ok_and(|text| text.starts_with(b"1"))
    }
}

/// The path of an event's `format`, `id`, `filter` or `trigger`.
pub fn event_file(event: &EventName, file: &str) -> String {
    format!("events/{}/{}/{file}", event.system, event.name)
}

pub(crate) fn failed(verb: &str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::system(format_args!("{verb} {}", path.display()), &error)
}

/// The kernel takes one word of a list for each call, and ends the last when the file is closed,
/// where an error would go unseen. So each word needs its newline.
fn put(path: &Path, options: &OpenOptions, text: &str) -> Result<(), Error> {
    let mut file = options.open(path).map_err(failed("write to", path))?;
    if text.is_empty() {
        return Ok(());
    }
    let failed = |error| {
        let first = printable(text.lines().next().unwrap_or_default());
        Error::system(format_args!("write `{first}` to {}", path.display()), &error)
    };
    let line = format!("{text}\n");
    let mut rest = line.as_bytes();
    while !rest.trim_ascii().is_empty() {
        match file.write(rest) {
            Ok(0) => return Err(failed(Errno::INVAL.into())),
            Ok(taken) => rest = rest.get(taken..).unwrap_or_default(),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(failed(error)),
        }
    }
    Ok(())
}

/// A mount of its own is better than the one that appears inside debugfs.
fn mount_point(mounts: &str) -> Option<PathBuf> {
    let found = mounts.lines().filter_map(|line| {
        let mut words = line.split(' ').skip(1);
        let path = PathBuf::from(words.next()?.replace("\\040", " "));
        match words.next()? {
            "tracefs" => Some((u8::from(path != Path::new("/sys/kernel/tracing")), path)),
            "debugfs" => Some((2, path.join("tracing"))),
            _ => None,
        }
    });
    // Without the right to look, it is still the place to name in the error.
    let is_there = |(rank, path): &(u8, PathBuf)| *rank < 2 || path.try_exists().unwrap_or(true);
    found.filter(is_there).min().map(|(_, path)| path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_mount_is_preferred() {
        let other = "none /a\\040b tracefs rw 0 0\nproc /proc proc rw 0 0\n";
        assert_eq!(mount_point(other), Some("/a b".into()));
        let both = format!("{other}tracefs /sys/kernel/tracing tracefs rw 0 0\n");
        assert_eq!(mount_point(&both), Some("/sys/kernel/tracing".into()));
        assert_eq!(mount_point("none /nowhere debugfs rw 0 0\n"), None);
    }

    #[test]
    fn a_name_cannot_lead_out_of_the_instances() {
        for name in ["..", "../events", "/", "."] {
            assert!(Tracefs::at("/t").instance(name).is_err(), "{name}");
        }
    }
}
