//! What to record, and what came of it.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use tracemill_engine::CpuList;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Not empty.
    pub events: Vec<Event>,
    pub tasks: Tasks,
    /// All that are online, if none are given.
    pub cpus: Option<CpuList>,
    /// The recording lasts as long as it does, whichever tasks are recorded.
    pub command: Vec<OsString>,
    /// Whether the threads and processes that the tasks start are recorded too.
    pub inherits: bool,
    pub call_graph: Option<CallGraph>,
    pub clock: Option<Clock>,
    /// Of each CPU's buffer, in bytes. It is rounded up to a power of two of pages.
    pub buffer_size: Option<u64>,
    /// zstd's level.
    pub compression: Option<u8>,
    pub has_build_ids: bool,
    pub has_data_addresses: bool,
    pub has_switches: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Tasks {
    #[default]
    All,
    Command,
    Existing {
        processes: Vec<u32>,
        threads: Vec<u32>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Event {
    /// For tracepoints, `system:name` with globs.
    pub name: String,
    pub source: Source,
    pub modifiers: Modifiers,
    /// By default each hit of a tracepoint is a sample, and the others have 4,000 a second.
    pub rate: Option<Rate>,
    pub filter: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Source {
    /// The processor's cycles, or else a timer.
    #[default]
    BestClock,
    /// As `perf_event_attr` has them.
    Numbered {
        kind: u32,
        config: u64,
    },
    Tracepoints,
}

/// Where none of `user`, `kernel` and `hypervisor` is set, all count. So with `host` and `guest`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    pub user: bool,
    pub kernel: bool,
    pub hypervisor: bool,
    pub host: bool,
    pub guest: bool,
    pub skips_idle: bool,
    pub is_pinned: bool,
    pub is_exclusive: bool,
    /// Up to 3.
    pub precision: u8,
    /// Whether a lower precision will do.
    pub may_be_less_precise: bool,
}

impl Modifiers {
    pub fn names_a_level(&self) -> bool {
        self.user || self.kernel || self.hypervisor
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// Samples a second. `u64::MAX` is as many as the kernel allows.
    Frequency(u64),
    /// Events for each sample.
    Period(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallGraph {
    /// The kernel follows frame pointers, to this depth or, with 0, as far as it will.
    FramePointers(u16),
    /// The user's registers and this many bytes of stack are saved, to be unwound later.
    UserStack(u16),
}

/// With the numbers that Linux has for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Realtime = 0,
    Monotonic = 1,
    MonotonicRaw = 4,
    Boottime = 7,
    Tai = 11,
}

pub enum Output<'a> {
    /// What is not a regular file gets the layout of a pipe.
    Path(&'a Path),
    /// The command's own output then goes to standard error.
    Standard(&'a mut dyn Write),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    pub samples: u64,
    pub lost: u64,
    /// How often the kernel held an event back for giving too many samples.
    pub throttles: u64,
    /// Of the data, in bytes. `None` if the reader of a pipe went away.
    pub size: Option<u64>,
    /// The command's, as a shell gives it, unless the recorder ended the command.
    pub status: Option<u8>,
}
