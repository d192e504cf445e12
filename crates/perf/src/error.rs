//! Why nothing of a recording can be read.

use std::io;
use std::path::PathBuf;

use tracemill_model::Fault;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{}: {source}", .path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{}: at offset {}: {}. {advice}", .fault.file, .fault.offset, .fault.cause)]
    Refused { fault: Fault, advice: &'static str },
}

impl From<Fault> for OpenError {
    fn from(fault: Fault) -> Self {
        Self::Refused {
            fault,
            advice: "No sample can be read; if this file is a copy, copy the original again",
        }
    }
}
