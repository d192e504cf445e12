//! Loss is data: what a trace lacks, and what is wrong with its file.

use std::fmt;

/// A stretch of one stream whose events are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    pub cause: GapCause,
    /// The last time known to be recorded before the gap; `None` if it reaches back to the start.
    pub begin: Option<u64>,
    /// The first time known to be recorded after the gap; `None` if it reaches to the end.
    pub end: Option<u64>,
    /// How many events are missing, if the trace says.
    pub count: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapCause {
    /// The buffer was full, or the recorder did not empty it in time.
    Dropped,
    /// The buffer wrapped before the stream's first event.
    Overwritten,
    /// The file ends early.
    CutOff,
    /// The file's bytes make no sense.
    Damaged,
}

impl GapCause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Dropped => "dropped",
            Self::Overwritten => "overwritten",
            Self::CutOff => "cut_off",
            Self::Damaged => "damaged",
        }
    }
}

/// Something wrong with a file, past which reading went on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    pub file: String,
    pub offset: u64,
    pub kind: FaultKind,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    CutOff,
    Damaged,
    /// The recorder died before it joined its files.
    Unfinished,
    /// Events are there, but the description of their type is not.
    Undescribed,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let advice = match self.kind {
            FaultKind::CutOff => {
                "All that is left was read; if this file is a copy, copy the original again"
            }
            FaultKind::Damaged => {
                "The rest was read; if this file is a copy, compare it with the original"
            }
            FaultKind::Unfinished => {
                "All that reached the disk was read; keep these files together"
            }
            FaultKind::Undescribed => {
                "Such events are shown as bytes; to decode them, record with the event enabled by name, \
                or with the `block` events in place of the `blk` tracer"
            }
        };
        write!(f, "{}: at offset {}: {}. {advice}", self.file, self.offset, self.cause)
    }
}
