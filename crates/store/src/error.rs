//! Why a recording cannot go on.

use std::io::{self, ErrorKind};
use std::path::Path;

use tracemill_ftrace::OpenError;

/// A message for the user, which names the file, the cause and what to do.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn is_disk_full(&self) -> bool {
        matches!(self.kind, ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
    }

    pub(crate) fn about(path: &Path, kind: ErrorKind, cause: impl std::fmt::Display) -> Self {
        Self::new(kind, format!("{}: {cause}", path.display()))
    }

    /// `verb` is what could not be done with `path`.
    pub(crate) fn of(verb: &str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| {
            let advice = match error.kind() {
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                    ". Free some space, or choose another disk"
                }
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
                    ". Choose a folder that you may write to"
                }
                ErrorKind::FileTooLarge => {
                    ". Raise `ulimit -f`, or choose a file system that allows larger files"
                }
                _ => "",
            };
            Self::about(path, error.kind(), format_args!("cannot {verb} it: {error}{advice}"))
        }
    }

    pub(crate) fn followed_by(self, more: impl std::fmt::Display) -> Self {
        Self { message: format!("{}. {more}", self.message), ..self }
    }
}

impl From<OpenError> for Error {
    fn from(error: OpenError) -> Self {
        let kind = match &error {
            OpenError::Io { source, .. } => source.kind(),
            _ => ErrorKind::InvalidData,
        };
        Self::new(kind, error.to_string())
    }
}
