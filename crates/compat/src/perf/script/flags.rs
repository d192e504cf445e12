//! The command line of `perf script`.

use std::fs;
use std::str::FromStr;

use clap::ArgAction;
use tracemill_engine::CpuList;
use tracemill_perf::record;

use crate::perf::input::{InputFlags, SymbolFlags};

#[derive(clap::Args, Debug)]
#[command(args_override_self = true, infer_long_args = true)]
#[command(after_help = "\
Examples:
  tracemill perf script -i perf.data | stackcollapse-perf.pl | flamegraph.pl > flames.svg
  tracemill perf script -F +pid,+srcline --ns --comms qemu --time 10%-20%")]
pub struct Flags {
    #[command(flatten)]
    pub(super) input: InputFlags,
    #[command(flatten)]
    pub(super) symbols: SymbolFlags,
    /// The columns: [hw:|sw:|trace:|raw:|break:]NAME,... or changes to them: +NAME,-NAME
    #[arg(short = 'F', long, value_name = "LIST", allow_hyphen_values = true)]
    pub(super) fields: Vec<String>,
    /// Describe the recording first
    #[arg(long)]
    pub(super) header: bool,
    /// Only describe the recording
    #[arg(long)]
    pub(super) header_only: bool,
    /// Show narrower columns for the task and the CPU
    #[arg(short = 'L', long = "Latency")]
    pub(super) narrow: bool,
    /// Show times with nine decimals
    #[arg(long)]
    pub(super) ns: bool,
    /// Show times since the first line
    #[arg(long, conflicts_with = "deltatime")]
    pub(super) reltime: bool,
    /// Show times since the line before
    #[arg(long)]
    pub(super) deltatime: bool,

    /// Keep these times: 'START,STOP ...' in seconds, or parts, such as 10%/2 or 0%-10%,30%-40%
    #[arg(long, value_name = "RANGES")]
    pub(super) time: Option<String>,
    /// Keep these CPUs, such as 0,2,8-15
    #[arg(short = 'C', long, value_name = "LIST")]
    pub(super) cpu: Option<CpuList>,
    /// Keep tasks with these names
    #[arg(short, long, value_name = "LIST")]
    pub(super) comms: Option<List<String>>,
    /// Keep these processes
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    pub(super) pid: Option<List<i32>>,
    /// Keep these threads
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    pub(super) tid: Option<List<i32>>,
    /// Keep samples in these binaries
    #[arg(long, value_name = "LIST")]
    pub(super) dsos: Option<List<String>>,
    /// Keep samples in these functions, or at these hexadecimal addresses
    #[arg(short = 'S', long = "symbols", value_name = "LIST")]
    pub(super) functions: Option<List<String>>,
    /// Let each address of --symbols stand for so many bytes
    #[arg(long, value_name = "N", default_value_t)]
    pub(super) addr_range: u64,

    /// Show no call chains
    #[arg(short = 'G', long)]
    pub(super) hide_call_graph: bool,
    /// Show at most so many frames of a call chain
    #[arg(long, value_name = "N", default_value_t = 127)]
    pub(super) max_stack: usize,
    /// End a call chain at these functions
    #[arg(long, value_name = "LIST")]
    pub(super) stop_bt: Option<List<String>>,
    /// Show inlined functions in call chains, even those that perf misses
    #[arg(long)]
    pub(super) inline: bool,
    /// Leave inlined functions out
    #[arg(long, overrides_with = "inline")]
    pub(super) no_inline: bool,
    /// Demangle names, which is the default
    #[arg(long)]
    demangle: bool,
    /// Show names as they are stored
    #[arg(long, overrides_with = "demangle")]
    pub(super) no_demangle: bool,
    /// Show source files with their folders
    #[arg(long)]
    pub(super) full_source_path: bool,
    /// Show the files of the kernel and its modules
    #[arg(long)]
    pub(super) show_kernel_path: bool,

    /// Also show forks, exits and changes of name
    #[arg(long)]
    show_task_events: bool,
    /// Also show mappings
    #[arg(long)]
    show_mmap_events: bool,
    /// Also show context switches
    #[arg(long)]
    show_switch_events: bool,
    /// Also show namespaces
    #[arg(long)]
    show_namespace_events: bool,
    /// Also show cgroups
    #[arg(long)]
    show_cgroup_events: bool,
    /// Also show where events were lost
    #[arg(long)]
    show_lost_events: bool,
    /// Also show BPF programs and their symbols
    #[arg(long)]
    show_bpf_events: bool,

    /// Do not warn of lost events or skipped hardware traces
    #[arg(short, long)]
    pub(super) quiet: bool,
    /// No effect: there is no log
    #[arg(short, long, action = ArgAction::Count)]
    verbose: u8,
    /// No effect
    #[arg(short, long)]
    all_cpus: bool,
    /// No effect: a deferred call chain is always joined to its sample
    #[arg(long)]
    merge_callchains: bool,

    /// The name of a script, and its arguments.
    #[arg(hide = true, trailing_var_arg = true)]
    pub(super) script_words: Vec<String>,
    #[command(flatten)]
    _lacking: Lacking,
}

impl Flags {
    /// Whether records of this type, which are not samples, get a line.
    pub(super) fn shows(&self, kind: u32) -> bool {
        match kind {
            record::COMM | record::FORK | record::EXIT => self.show_task_events,
            record::MMAP | record::MMAP2 => self.show_mmap_events,
            record::SWITCH | record::SWITCH_CPU_WIDE => self.show_switch_events,
            record::NAMESPACES => self.show_namespace_events,
            record::CGROUP => self.show_cgroup_events,
            record::LOST => self.show_lost_events,
            record::KSYMBOL | record::BPF_EVENT => self.show_bpf_events,
            _ => false,
        }
    }
}

/// Items with commas between them. `file://PATH` stands for the lines of that file.
#[derive(Clone, Debug)]
pub(super) struct List<T>(pub Vec<T>);

impl<T: FromStr<Err: ToString>> FromStr for List<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut items = Vec::new();
        for part in text.split(',') {
            let lines = match part.strip_prefix("file://") {
                Some(path) => fs::read_to_string(path).map_err(|why| format!("{path}: {why}"))?,
                None => part.to_owned(),
            };
            for line in lines.lines() {
                items.push(line.parse().map_err(|why: T::Err| why.to_string())?);
            }
        }
        Ok(Self(items))
    }
}

impl List<String> {
    pub fn has(&self, name: &[u8]) -> bool {
        self.0.iter().any(|item| item.as_bytes() == name)
    }
}

/// The flags of `perf script` that are known only to be refused by name.
#[derive(Debug)]
struct Lacking;

const LACKING: [(&str, Option<char>); 33] = [
    ("--dump-raw-trace", Some('D')),
    ("--dump-unsorted-raw-trace", None),
    ("--list", Some('l')),
    ("--list-dlfilters", None),
    ("--script", Some('s')),
    ("--gen-script", Some('g')),
    ("--dlfilter", None),
    ("--dlarg", None),
    ("--debug-mode", Some('d')),
    ("--insn-trace", None),
    ("--xed", None),
    ("--call-trace", None),
    ("--call-ret-trace", None),
    ("--graph-function", None),
    ("--show-info", Some('I')),
    ("--show-round-events", None),
    ("--show-text-poke-events", None),
    ("--per-event-dump", None),
    ("--max-blocks", None),
    ("--itrace", None),
    ("--demangle-kernel", None),
    ("--unwind-style", None),
    ("--addr2line", None),
    ("--guestmount", None),
    ("--guestvmlinux", None),
    ("--guestkallsyms", None),
    ("--guestmodules", None),
    ("--guest-code", None),
    ("--stitch-lbr", None),
    ("--no-merge-callchains", None),
    ("--switch-on", None),
    ("--switch-off", None),
    ("--show-on-off-events", None),
];

impl clap::Args for Lacking {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(LACKING.map(|(name, short)| {
            clap::Arg::new(name).long(&name[2..]).short(short).num_args(0..=1).hide(true)
        }))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Lacking {
    fn from_arg_matches(_: &clap::ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self)
    }

    fn update_from_arg_matches(&mut self, _: &clap::ArgMatches) -> Result<(), clap::Error> {
        Ok(())
    }
}
