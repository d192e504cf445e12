//! What is asked of a rewriting, and what comes of it.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use tracemill_engine::{Faults, SelectionError};
use tracemill_model::{Gap, GapCause, Omissions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Zstd,
    Zlib,
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub output: &'a Path,
    /// `None` keeps the input's.
    pub compression: Option<Compression>,
    /// Of a trace.dat. `None` keeps the input's.
    pub file_version: Option<u8>,
    pub threads: NonZeroUsize,
    /// Is told once how many bytes there are to read.
    pub start: &'a (dyn Fn(u64) + Sync),
    /// Is told of each further count of bytes that has been read.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

impl Options<'_> {
    pub(crate) fn refuse_file_version(&self, reason: &str) -> Result<(), Error> {
        let cause = format!("--file-version applies only to a trace.dat: {reason}. Leave it out");
        self.file_version.map_or(Ok(()), |_| Err(Error::Refused(cause)))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Open(tracemill_open::Error),
    #[error(transparent)]
    Selection(#[from] SelectionError),
    /// Says why, and what to do.
    #[error("{0}")]
    Refused(String),
    #[error("{}: cannot be written: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
}

impl Error {
    /// For `map_err`.
    pub fn writing(path: &Path) -> impl Fn(io::Error) -> Self + Copy {
        move |cause| Self::Write { path: path.to_owned(), cause }
    }
}

/// What was written.
#[derive(Debug, Default)]
pub struct Summary {
    pub events: u64,
    pub bytes: u64,
    /// The gaps that were kept, other than those of what was left out on purpose.
    pub losses: u64,
    /// What the user should know of the output, a sentence each.
    pub warnings: Vec<String>,
    /// Those of the input.
    pub faults: Faults,
}

impl Summary {
    pub fn count_gap(&mut self, gap: &Gap) {
        self.losses += u64::from(gap.cause != GapCause::LeftOut);
    }

    /// For a gap that the format cannot hold.
    pub fn keep_gap(&mut self, omissions: &mut Omissions, stream: &str, gap: Gap) {
        self.count_gap(&gap);
        omissions.add(stream, gap);
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = |count| if count == 1 { "" } else { "s" };
        write!(f, "{} event{} in {} bytes", self.events, plural(self.events), self.bytes)?;
        match self.losses {
            0 => Ok(()),
            gaps => write!(f, ", with {gaps} gap{}; see `tracemill check`", plural(gaps)),
        }
    }
}
