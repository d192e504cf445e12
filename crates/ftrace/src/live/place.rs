//! What a recording's files are called, and how its name leads to them.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use tracemill_input::Input;

use crate::OpenError;

pub const ABOUT: &str = "about";
pub const HEAD: &str = "head";
pub const JOURNAL: &str = "journal";
pub const PLAN: &str = "plan";
pub const RESERVE: &str = "reserve";

pub(super) const LAYOUT: u32 = 1;
pub(super) const NEWER: &str = "Read it with the tracemill that recorded it, or a later one";
const SIGNPOST: &str = "tracemill recording, layout ";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// Where the signpost is, and the trace.dat will be.
    pub name: PathBuf,
    pub folder: PathBuf,
    id: u32,
}

impl Place {
    pub fn new(name: &Path, id: u32) -> Self {
        let folder = name.with_added_extension(format!("parts-{id:08x}"));
        Self { name: name.to_owned(), folder, id }
    }

    /// `None` unless `path` is a signpost or a folder of parts.
    pub fn of(path: &Path) -> Result<Option<Self>, OpenError> {
        let Some(path) = fs::canonicalize(path).ok().filter(|_| path != Path::new("-")) else {
            return Ok(None);
        };
        if path.is_dir() {
            let id = id_of_folder(&path).filter(|_| path.join(HEAD).exists());
            return Ok(id.map(|id| Self { name: path.with_extension(""), folder: path, id }));
        }
        let Some(id) = id_at(&path)? else { return Ok(None) };
        let usual = Self::new(&path, id);
        if usual.folder.is_dir() {
            return Ok(Some(usual));
        }
        // Either may have been renamed.
        let siblings = path.parent().and_then(|parent| fs::read_dir(parent).ok());
        let mut siblings = siblings.into_iter().flatten().flatten().map(|entry| entry.path());
        match siblings.find(|sibling| id_of_folder(sibling) == Some(id)) {
            Some(folder) => Ok(Some(Self { folder, ..usual })),
            None => {
                let cause = format!(
                    "this recording is not finished, and the folder with its events is not beside \
                    it. Bring {} here from where it was recorded",
                    usual.folder.file_name().unwrap_or_default().display()
                );
                Err(OpenError::Incomplete { path, cause })
            }
        }
    }

    pub fn signpost(&self) -> String {
        let id = self.id;
        format!(
            "{SIGNPOST}{LAYOUT}\nid {id:08x}\n\n\
            This recording is running, or was not finished. Its events are in the folder beside it\n\
            whose name ends in .parts-{id:08x}. tracemill reads it as it is, and\n\
            `tracemill recover` makes one trace.dat of it, which trace-cmd reads too.\n"
        )
    }

    /// Whether the name holds this recording's signpost.
    pub fn has_signpost(&self) -> bool {
        id_at(&self.name).is_ok_and(|id| id == Some(self.id))
    }

    /// Whether a process is recording or finishing it.
    pub fn is_locked(&self) -> bool {
        let head = File::open(self.folder.join(HEAD));
        head.is_ok_and(|head| matches!(head.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn segment(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{number:08}.log"))
    }

    /// In rising order, with none passed over that was made while they were listed.
    pub(super) fn segment_numbers(&self) -> io::Result<Vec<u64>> {
        let list = || -> io::Result<Vec<u64>> {
            let mut numbers = Vec::new();
            for entry in fs::read_dir(&self.folder)? {
                let path = entry?.path();
                let number = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
                numbers.extend(number.filter(|number| self.segment(*number) == path));
            }
            numbers.sort_unstable();
            Ok(numbers)
        };
        let last = list()?.pop();
        Ok(list()?.into_iter().filter(|number| Some(*number) <= last).collect())
    }
}

fn id_of_folder(folder: &Path) -> Option<u32> {
    let digits = folder.extension().and_then(OsStr::to_str)?.strip_prefix("parts-")?;
    u32::from_str_radix(digits, 16).ok()
}

fn id_at(path: &Path) -> Result<Option<u32>, OpenError> {
    // Opening a pipe would wait for it, and use it up.
    let input = path.is_file().then(|| Input::open(path).ok()).flatten();
    input.map_or(Ok(None), |input| id_on_signpost(&input))
}

pub(super) fn id_on_signpost(input: &Input) -> Result<Option<u32>, OpenError> {
    let mut start = [0; 64];
    let len = input.read_at(0, &mut start).unwrap_or(0);
    let Some(rest) = start[..len].strip_prefix(SIGNPOST.as_bytes()) else { return Ok(None) };
    let rest = String::from_utf8_lossy(rest);
    let mut lines = rest.lines();
    let refuse = |cause: String, advice| {
        OpenError::refused(input.damaged(SIGNPOST.len() as u64, cause), advice)
    };
    let layout = lines.next().unwrap_or_default();
    if layout.parse() != Ok(LAYOUT) {
        return Err(refuse(format!("its layout is {layout:?}, and only {LAYOUT} is known"), NEWER));
    }
    let id = lines.next().and_then(|line| u32::from_str_radix(line.strip_prefix("id ")?, 16).ok());
    let advice = "Pass the folder beside it whose name has `.parts-` in it";
    id.map(Some).ok_or_else(|| refuse("the recording's id is missing".to_owned(), advice))
}
