//! The numbers of the feature sections, which describe the machine and the recording.

pub const TRACING_DATA: u64 = 1;
pub const BUILD_ID: u64 = 2;
pub const HOSTNAME: u64 = 3;
pub const OSRELEASE: u64 = 4;
pub const VERSION: u64 = 5;
pub const ARCH: u64 = 6;
pub const NRCPUS: u64 = 7;
pub const CPUDESC: u64 = 8;
pub const TOTAL_MEM: u64 = 10;
pub const CMDLINE: u64 = 11;
pub const EVENT_DESC: u64 = 12;
pub const BRANCH_STACK: u64 = 15;
pub const GROUP_DESC: u64 = 17;
pub const AUXTRACE: u64 = 18;
pub const SAMPLE_TIME: u64 = 21;
pub const CLOCKID: u64 = 23;
pub const DIR_FORMAT: u64 = 24;
pub const COMPRESSED: u64 = 27;
pub const CLOCK_DATA: u64 = 29;
/// tracemill's own, which other readers pass over: what a recording that was written again lacks.
pub const OMISSIONS: u64 = 244;
