//! The numbers of the feature sections, which describe the machine and the recording.

pub const TRACING_DATA: u64 = 1;
pub const BUILD_ID: u64 = 2;
pub const HOSTNAME: u64 = 3;
pub const OSRELEASE: u64 = 4;
pub const VERSION: u64 = 5;
pub const ARCH: u64 = 6;
pub const NRCPUS: u64 = 7;
pub const CMDLINE: u64 = 11;
pub const EVENT_DESC: u64 = 12;
pub const BRANCH_STACK: u64 = 15;
pub const GROUP_DESC: u64 = 17;
pub const AUXTRACE: u64 = 18;
pub const DIR_FORMAT: u64 = 24;
pub const COMPRESSED: u64 = 27;
