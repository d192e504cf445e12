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
    /// How many whole packets, if it says that instead.
    pub packets: Option<u64>,
    /// The CPU that lacks them, in a stream of several.
    pub cpu: Option<u32>,
}

impl Gap {
    /// One whose size is not known.
    pub fn new(cause: GapCause, begin: Option<u64>, end: Option<u64>) -> Self {
        Self { cause, begin, end, count: None, packets: None, cpu: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapCause {
    /// The buffer was full, or the recorder did not empty it in time.
    Dropped,
    /// The buffer wrapped before the recorder came to it.
    Overwritten,
    /// The file ends early.
    CutOff,
    /// The file's bytes make no sense.
    Damaged,
    /// The kernel stopped sampling for a while, as samples came too fast.
    Throttled,
    /// The trace is an excerpt, and this time or CPU was not selected.
    LeftOut,
    /// The recorder deleted this time to keep its rolling window.
    Expired,
}

impl GapCause {
    pub(crate) const ALL: [Self; 7] = [
        Self::Dropped,
        Self::Overwritten,
        Self::CutOff,
        Self::Damaged,
        Self::Throttled,
        Self::LeftOut,
        Self::Expired,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Dropped => "dropped",
            Self::Overwritten => "overwritten",
            Self::CutOff => "cut_off",
            Self::Damaged => "damaged",
            Self::Throttled => "throttled",
            Self::LeftOut => "left_out",
            Self::Expired => "expired",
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
    /// An event has an id that the metadata lacks, so that its size is not known.
    UnknownId,
    ClockStepsBack,
    /// The description of the events is cut or wrong.
    Metadata,
    /// A file or folder of the trace cannot be opened.
    Unreadable,
    /// A stream may not belong to its metadata, but could be read with it. Nothing is missing.
    Mismatched,
    /// Text follows the last record. Nothing is missing.
    StrayText,
}

impl FaultKind {
    /// Whether the trace is whole all the same.
    pub fn is_harmless(self) -> bool {
        matches!(self, Self::Mismatched | Self::StrayText)
    }

    /// What was done about it, and what the user can do.
    pub fn advice(self) -> &'static str {
        match self {
            Self::CutOff => {
                "All that is left was read; if this file is a copy, copy the original again"
            }
            Self::Damaged => {
                "The rest was read; if this file is a copy, compare it with the original"
            }
            Self::Unfinished => {
                "All that reached the disk was read; keep the recording's files together"
            }
            Self::Undescribed => {
                "Such events are shown as bytes; to decode them, record with the event enabled by name, \
                or with the `block` events in place of the `blk` tracer"
            }
            Self::UnknownId => {
                "The rest of its packet was skipped; check that the metadata is whole, and is from this recording"
            }
            Self::ClockStepsBack => {
                "Events are given in the order of their file; do not trust durations across this place"
            }
            Self::Unreadable => "The other files were read; check this one's permissions",
            Self::Mismatched => {
                "It was read all the same; check that it and the metadata are from one recording"
            }
            Self::StrayText => {
                "All records were read; keep the recorder's messages out of its output"
            }
            Self::Metadata => {
                "All that it still describes was read; copy it again, or have the tracer write it again"
            }
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let advice = self.kind.advice();
        write!(f, "{}: at offset {}: {}. {advice}", self.file, self.offset, self.cause)
    }
}
