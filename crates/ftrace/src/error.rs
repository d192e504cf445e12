//! Why nothing of a trace can be read.

use std::io;
use std::path::{Path, PathBuf};

use tracemill_model::Fault;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{}: {source}", .path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{file}: at offset {offset}: {cause}. {advice}")]
    Refused { file: String, offset: u64, cause: String, advice: &'static str },
    #[error("{}: {cause}", .path.display())]
    Incomplete { path: PathBuf, cause: String },
}

impl OpenError {
    pub(crate) fn refused(fault: Fault, advice: &'static str) -> Self {
        Self::Refused { file: fault.file, offset: fault.offset, cause: fault.cause, advice }
    }
}

impl From<Fault> for OpenError {
    fn from(fault: Fault) -> Self {
        Self::refused(
            fault,
            "No event can be read; if this file is a copy, copy the original again",
        )
    }
}

impl OpenError {
    pub fn of_file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }
}
