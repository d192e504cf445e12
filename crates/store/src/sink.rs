//! What a recorder writes to: a store on this machine, or a collector on another.

use tracemill_ftrace::write::FileOption;

use crate::Error;

/// One CPU of one buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane {
    /// An index into the metadata's buffers.
    pub buffer: usize,
    /// Less than the metadata's count of CPUs.
    pub cpu: u32,
}

/// What is learnt while recording.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Update {
    /// Pids and names, which are added to those known. A pid's last name wins.
    TaskNames(Vec<(i32, Vec<u8>)>),
    /// The text of the lane's `stats` file, which replaces the one before.
    Stats(Lane, String),
    /// All of the lane's events before this reading of its clock have been appended. If the
    /// recording is cut short, this tells an idle CPU from one whose events are missing.
    Drained(Lane, u64),
    /// The lane's events up to this reading of its clock went to another recording.
    Lacks(Lane, u64),
    /// The whole of `printk_formats`, which replaces the one before.
    PrintkFormats(Vec<u8>),
    /// The whole of `kallsyms`, which replaces the one before.
    Kallsyms(Vec<u8>),
    /// One more option for the file.
    Option(FileOption),
    /// The awaited moment has come. The newer half of the rolling window is never dropped, even if
    /// the recording then outgrows its limit. Only the first counts.
    Hold,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Bytes of pages that have been appended.
    pub appended: u64,
    /// Bytes that the recording takes now.
    pub stored: u64,
    /// Bytes that all pages so far have taken, with those that the rolling window has dropped.
    pub packed: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Tracing was stopped, and every buffer was emptied.
    Whole,
    /// Events may be missing at the end. The text says why, as in "the connection broke".
    CutShort(String),
}

/// Any thread may call these, but one lane's pages must come in order.
pub trait Sink: Send + Sync {
    /// Takes whole sub-buffers, full or not. They are durable within about half a second.
    ///
    /// After an error, such as a full disk, nothing more is taken: stop tracing, and finish.
    fn append(&self, lane: Lane, pages: &[u8]) -> Result<(), Error>;

    /// Is cheap for what has not changed.
    fn update(&self, update: Update) -> Result<(), Error>;

    /// Returns once everything that was appended or updated before the call is durable.
    fn sync(&self) -> Result<(), Error>;

    fn counters(&self) -> Counters;

    /// Makes a trace.dat of the recording. If that fails, the recording still opens by its name.
    fn finish(&self, ending: Ending) -> Result<(), Error>;
}
