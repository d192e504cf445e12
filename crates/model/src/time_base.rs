//! What a trace says of its clock, by which its times can be set beside another's.

/// Whatever the trace does not say is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TimeBase {
    /// The clock of the kernel that all its streams read, by ftrace's name for it.
    pub kernel_clock: Option<String>,
    /// What was added to the clock's readings to make the trace's times.
    pub added: i128,
    /// What to add to the trace's times for nanoseconds since 1970.
    pub to_epoch: Option<i128>,
    pub host: Option<String>,
    pub kernel: Option<String>,
    /// Is the same wherever that very clock was read. LTTng takes the id of the boot.
    pub clock_id: Option<String>,
    /// The recorder's id for the trace.
    pub trace_id: Option<u64>,
    /// For a guest, the id of its host's trace, onto whose clock its times were moved.
    pub follows: Option<u64>,
}
