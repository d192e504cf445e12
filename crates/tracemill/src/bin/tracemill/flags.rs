//! The command line. Help, manual pages and completions all come from here.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ColorChoice, CommandFactory, Parser, Subcommand, ValueEnum, ValueHint};
use tracemill_compat::{babeltrace, perf};
use tracemill_engine::{CpuList, Moment, Selection};
use tracemill_open::Moved;
use tracemill_symbols::Search;
use tracemill_tracefmt::Btf;

use crate::console::{Failure, failure};

/// Reads Linux traces: every event decoded, every gap shown
#[derive(Parser)]
#[command(
    name = "tracemill",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  tracemill info trace.dat
  tracemill print trace.dat --event 'kvm:*' --from +2s --to +2.1s
  tracemill trace-cmd report -t -i trace.dat

Exit status:
  0  all was read
  1  the trace is cut or damaged, and all that is readable was given
  2  nothing could be done: a bad flag, a trace that cannot be opened, or a failed write"
)]
pub struct Top {
    /// How many threads to use [default: one for each core]
    #[arg(short = 'j', long, value_name = "N", global = true, display_order = 100)]
    pub jobs: Option<NonZeroUsize>,
}

#[derive(Parser)]
#[command(name = "tracemill")]
pub struct Flags {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub top: Top,
}

impl Flags {
    /// What parses a command line with this first word. To describe all subcommands takes a tenth of
    /// the time that a recorder needs to start.
    pub fn command_for(word: &str) -> clap::Command {
        fn only<S: Subcommand>(word: &str) -> Option<clap::Command> {
            S::has_subcommand(word).then(|| S::augment_subcommands(Top::command()))
        }
        only::<crate::record::Command>(word)
            .or_else(|| only::<crate::check::Command>(word))
            .or_else(|| only::<crate::spans::Command>(word))
            .or_else(|| only::<crate::stats::Command>(word))
            .unwrap_or_else(Self::command)
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Say what is in a trace: its kernel, CPUs, events and losses
    #[command(after_help = "\
Examples:
  tracemill info trace.dat
  tracemill info --json trace.dat | jq .event_counts
  tracemill info --comm 'qemu*' trace.dat")]
    Info {
        /// Write one JSON object
        #[arg(long)]
        json: bool,
        /// Do not read the events to count them
        #[arg(long, conflicts_with = "SelectionFlags")]
        headers_only: bool,
        #[command(flatten)]
        input: TraceFlags,
    },
    /// Print a trace's events and gaps, in order of time
    #[command(after_help = "\
Examples:
  tracemill print trace.dat
  tracemill print trace.dat --event kvm_exit --where 'exit_reason == 48 && comm ~ \"qemu*\"'
  tracemill print trace.dat --cpu 0-3 --from -50ms
  tracemill print --intersect ~/lttng-traces/my-snapshot
  tracemill print trace.dat perf.data ~/lttng-traces/my-session
  tracemill print --format json trace.dat | jq 'select(.gap)'")]
    Print {
        /// How to write the events
        #[arg(long, value_enum, default_value = "text")]
        format: Format,
        /// When to colour text
        #[arg(long, alias = "colour", value_name = "WHEN", default_value = "auto")]
        color: ColorChoice,
        #[command(flatten)]
        input: TraceFlags,
    },
    #[command(flatten)]
    Check(crate::check::Command),
    #[command(flatten)]
    Spans(crate::spans::Command),
    #[command(flatten)]
    Stats(crate::stats::Command),
    #[command(flatten)]
    Export(crate::export::Command),
    #[command(flatten)]
    Rewrite(crate::rewrite::Command),
    #[command(flatten)]
    Record(crate::record::Command),
    #[command(flatten)]
    Listen(crate::listen::Command),
    /// Save the history of a program that uses tracemill-probe, while it runs or after it died
    Snapshot(crate::snapshot::Flags),
    /// Say which event formats are fully understood, and why not the rest
    #[command(after_help = "\
Examples:
  tracemill formats trace.dat
  tracemill formats /sys/kernel/tracing/events")]
    Formats {
        /// Traces, or tracefs `events` folders or copies of them
        #[arg(value_name = "PATH", required = true, value_hint = ValueHint::AnyPath)]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        btf: BtfFlag,
        /// Also list the formats that are fully understood
        #[arg(long)]
        all: bool,
        /// Write one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Stand in for trace-cmd. A link named `trace-cmd` leads here too
    #[command(subcommand)]
    TraceCmd(crate::trace_cmd::Command),
    /// Stand in for babeltrace2. Links named `babeltrace2` and `babeltrace` lead here too
    #[command(after_help = "\
Examples:
  tracemill babeltrace2 ~/lttng-traces/my-session
  tracemill babeltrace2 --stream-intersection --clock-seconds ~/lttng-traces/my-snapshot")]
    Babeltrace2(Box<babeltrace::Flags>),
    /// Stand in for perf. A link named `perf` leads here too
    #[command(subcommand)]
    Perf(perf::Command),
    /// Print a shell's completions
    #[command(after_help = "\
Example:
  tracemill completions bash > ~/.local/share/bash-completion/completions/tracemill")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write the manual pages
    #[command(after_help = "\
Example:
  tracemill manual ~/.local/share/man/man1")]
    Manual {
        /// The folder to write them to
        #[arg(value_hint = ValueHint::DirPath)]
        folder: PathBuf,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// A line for each event
    Text,
    /// JSON Lines, with typed fields
    Json,
}

#[derive(Args)]
pub struct BtfFlag {
    /// Take the traced kernel's types from this BTF file, or from a folder such as /sys/kernel/btf
    #[arg(id = "btf", long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub path: Option<PathBuf>,
}

impl BtfFlag {
    pub fn load(&self) -> Result<Option<Btf>, Failure> {
        self.path.as_deref().map(Btf::load).transpose().map_err(failure)
    }
}

#[derive(Args)]
pub struct TraceFlags {
    /// A trace.dat or perf.data, - for standard input, what a killed recorder left behind, or a folder of CTF traces. Several are merged by time
    #[arg(value_name = "TRACE", required = true, value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
    /// Move a trace in time, as in perf.data=-1.5ms; with no name, the last one
    #[arg(long = "offset", value_name = "[TRACE=]TIME", allow_hyphen_values = true)]
    pub offsets: Vec<Moved>,
    #[command(flatten)]
    pub btf: BtfFlag,
    #[command(flatten)]
    pub symbols: SymbolFlags,
    #[command(flatten)]
    pub selection: SelectionFlags,
}

#[derive(Args)]
pub struct SymbolFlags {
    /// Seek a perf.data's programs and libraries below this folder
    #[arg(long, value_name = "FOLDER", value_hint = ValueHint::DirPath)]
    symfs: Option<PathBuf>,
    /// Take a perf.data's kernel symbols from this copy of /proc/kallsyms
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    kallsyms: Option<PathBuf>,
}

impl SymbolFlags {
    pub fn to_search(&self) -> Result<Search, Failure> {
        for path in self.symfs.iter().chain(&self.kallsyms) {
            path.metadata().map_err(|error| failure(format!("{}: {error}", path.display())))?;
        }
        Ok(Search {
            symfs: self.symfs.clone(),
            kallsyms: self.kallsyms.clone(),
            ..Search::default()
        })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectionFlags {
    /// Events by a glob for SYSTEM:NAME, or for either part
    #[arg(short, long, value_name = "GLOB", value_delimiter = ',')]
    event: Vec<String>,
    /// CPUs, as in 0,2,8-15
    #[arg(long, value_name = "LIST")]
    cpu: Vec<CpuList>,
    /// Threads by id
    #[arg(long, value_delimiter = ',')]
    tid: Vec<i32>,
    /// Threads by a glob for their name at the time
    #[arg(long, value_name = "GLOB")]
    comm: Vec<String>,
    /// The earliest time: seconds as printed, +1.5s after the first event, or -200ms before the last
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    from: Option<Moment>,
    /// The latest time, written as for --from
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    to: Option<Moment>,
    /// A condition on fields, in the syntax of the kernel's event filters
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    /// Only the time in which every stream's record is whole at both ends
    #[arg(long)]
    intersect: bool,
}

impl SelectionFlags {
    pub fn to_selection(&self) -> Selection {
        let cpus = CpuList(self.cpu.iter().flat_map(|list| list.0.clone()).collect());
        Selection {
            events: self.event.clone(),
            cpus: Some(cpus).filter(|_| !self.cpu.is_empty()),
            tids: self.tid.clone(),
            comms: self.comm.clone(),
            from: self.from,
            to: self.to,
            conditions: self.conditions.clone(),
            intersects: self.intersect,
        }
    }
}
