//! Everything in a trace.dat but its events.

use tracemill_model::ByteOrder;

/// Each text is the contents of the kernel's file of that name. Any of them may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metadata {
    pub order: ByteOrder,
    /// The size of the recorder's `long`. The kernel's follows from `header_page`.
    pub word: u8,
    pub page_size: u32,
    /// How many CPUs the machine has, with or without events.
    pub cpu_count: u32,
    pub header_page: Vec<u8>,
    pub header_event: Vec<u8>,
    /// The `format` files of the system `ftrace`.
    pub ftrace_formats: Vec<Vec<u8>>,
    /// All other systems.
    pub systems: Vec<EventSystem>,
    pub kallsyms: Vec<u8>,
    pub printk_formats: Vec<u8>,
    /// As in `saved_cmdlines`: lines of a pid and a name.
    pub cmdlines: Vec<u8>,
    /// The kernel's types.
    pub btf: Vec<u8>,
    /// The writer adds the count of CPUs, where things are, and unless it is here the clock.
    pub options: Vec<FileOption>,
    /// The top instance, if it is there, comes first.
    pub buffers: Vec<BufferInfo>,
}

impl Metadata {
    /// With no formats, options or buffers.
    pub fn new(order: ByteOrder, word: u8, page_size: u32, cpu_count: u32) -> Self {
        Self {
            order,
            word,
            page_size,
            cpu_count,
            header_page: Vec::new(),
            header_event: Vec::new(),
            ftrace_formats: Vec::new(),
            systems: Vec::new(),
            kallsyms: Vec::new(),
            printk_formats: Vec::new(),
            cmdlines: Vec::new(),
            btf: Vec::new(),
            options: Vec::new(),
            buffers: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventSystem {
    pub name: String,
    /// The `format` file of each event.
    pub formats: Vec<Vec<u8>>,
}

/// One instance's ring buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BufferInfo {
    /// Empty for the top instance.
    pub name: String,
    /// A name from `trace_clock`, such as `local`. Empty if it is not known.
    pub clock: String,
    /// The size of a sub-buffer.
    pub page_size: u32,
    /// It holds a latency tracer's text, not pages.
    pub is_text: bool,
}

impl BufferInfo {
    /// Stands for a clock that need not be the file's, and whose name is lost.
    pub const LOST_CLOCK: &str = "unknown";
}

/// An option that means the same in both versions. Readers skip those that they do not know.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileOption {
    pub id: u16,
    pub data: Vec<u8>,
}

impl FileOption {
    pub const DATE: u16 = 1;
    pub const CPUSTAT: u16 = 2;
    pub const TRACECLOCK: u16 = 4;
    pub const UNAME: u16 = 5;
    pub const OFFSET: u16 = 7;
    pub const CPUCOUNT: u16 = 8;
    pub const VERSION: u16 = 9;
    pub const TRACEID: u16 = 11;
    pub const TIME_SHIFT: u16 = 12;
    pub const TSC2NSEC: u16 = 14;
    // Ours, which trace-cmd skips. docs/trace-cmd-rewrite.md describes them.
    pub const OMISSIONS: u16 = 0x544f;
    /// A sentence on why the file may lack more than it shows.
    pub const CAVEAT: u16 = 0x544e;
    pub const TASK_NAMES: u16 = 0x5454;
    pub const FIRST_UNNAMED_CPU: u16 = 0x5455;
    pub const INHERITED_FAULT: u16 = 0x5446;
    /// [`Metadata::btf`] in version 6, which has no sections.
    pub(crate) const BTF: u16 = 0x5442;

    pub fn text(id: u16, text: &str) -> Self {
        Self { id, data: [text.as_bytes(), b"\0"].concat() }
    }

    pub fn uname(system: &str, host: &str, release: &str, machine: &str) -> Self {
        Self::text(Self::UNAME, &format!("{system} {host} {release} {machine}"))
    }

    /// The recorder's name and version.
    pub fn version(recorder: &str) -> Self {
        Self::text(Self::VERSION, recorder)
    }

    /// What to add to the clock's reading to get the time of day.
    pub fn date(microseconds: i64) -> Self {
        Self::text(Self::DATE, &format!("{microseconds:#x}"))
    }

    /// The text of a CPU's `stats` file. Those of the top instance come first.
    pub fn cpu_stats(cpu: u32, stats: &str) -> Self {
        Self::text(Self::CPUSTAT, &format!("CPU: {cpu}\n{stats}"))
    }

    /// Goes before the [`cpu_stats`](Self::cpu_stats) of any other instance.
    pub fn instance_stats(name: &str) -> Self {
        Self::text(Self::CPUSTAT, &format!("\nBuffer: {name}\n\n"))
    }
}
