//! The command line of `trace-cmd report`. What a flag applies to can depend on its position.

use std::path::PathBuf;

use clap::{ArgAction, ArgMatches};
use tracemill_engine::CpuList;

use super::plugins::PluginOptions;

#[derive(clap::Args, Debug)]
#[command(args_override_self = true, infer_long_args = true)]
pub struct ReportFlags {
    /// A trace to read [default: trace.dat]. Several are merged
    #[arg(short = 'i', value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// The same as -i
    #[arg(value_name = "FILE", conflicts_with = "inputs")]
    files: Vec<PathBuf>,

    /// Show only these events, as in 'sched_switch,irq/.*: common_pid != 0'
    #[arg(short = 'F', value_name = "FILTER")]
    filters: Vec<String>,
    /// Make the filters after this flag hide their events
    #[arg(short = 'v')]
    negate: bool,
    /// Show only these CPUs, as in 0,2,8-15
    #[arg(long, value_name = "LIST", value_parser = |text: &str| text.replace(':', ",").parse::<CpuList>())]
    pub(super) cpu: Vec<CpuList>,
    /// Show only the events of these tasks, and their wake-ups
    #[arg(long, value_name = "PIDS", value_delimiter = ',')]
    pub(super) pid: Vec<i32>,
    /// The same as --pid, by saved task name
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(super) comm: Vec<String>,
    /// Hide events in hard interrupts
    #[arg(short = 'I')]
    pub(super) no_hard_irqs: bool,
    /// Hide events in soft interrupts
    #[arg(short = 'S')]
    pub(super) no_soft_irqs: bool,

    /// Show every event as its raw fields
    #[arg(short = 'R')]
    pub(super) raw: bool,
    /// Show these events as their raw fields
    #[arg(short = 'r', value_name = "REGEX")]
    pub(super) raw_events: Vec<String>,
    /// Do not reword any event as trace-cmd's plugins do
    #[arg(short = 'N', visible_short_alias = 'L')]
    pub(super) no_plugins: bool,
    /// Do not reword these events
    #[arg(short = 'n', value_name = "REGEX")]
    pub(super) plain_events: Vec<String>,
    /// Set ftrace:{parent,indent,offset} or fgraph:{tailprint,depth,retval-skip,retval-dec,retval-hex}
    #[arg(short = 'O', value_name = "OPTION[=0|1]")]
    plugin_options: Vec<String>,
    /// Use the narrow latency layout
    #[arg(short = 'l')]
    pub(super) latency_layout: bool,
    /// Show how long each task waited after its wake-up
    #[arg(short = 'w')]
    pub(super) wakeups: bool,
    /// Add the symbols of this copy of /proc/kallsyms
    #[arg(long, value_name = "FILE")]
    pub(super) kallsyms: Option<PathBuf>,
    /// Take the kernel's types from this BTF file or folder (not in trace-cmd)
    #[arg(long, value_name = "PATH")]
    pub(super) btf: Option<PathBuf>,
    /// Print no warnings
    #[arg(short = 'q')]
    pub(super) quiet: bool,

    /// Show nanoseconds
    #[arg(short = 't')]
    pub(super) nanoseconds: bool,
    /// Show the time since the line before
    #[arg(long)]
    pub(super) ts_diff: bool,
    /// Count time from the start of the trace
    #[arg(long)]
    pub(super) align_ts: bool,
    /// Ignore the recorded time of day
    #[arg(long)]
    pub(super) nodate: bool,
    /// Show timestamps with no correction
    #[arg(long)]
    pub(super) raw_ts: bool,
    /// Add this to the times of the file before the flag
    #[arg(long, value_name = "NANOSECONDS", allow_negative_numbers = true)]
    ts_offset: Vec<i64>,
    /// The rate of the clock of the file before the flag
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u64).range(1..))]
    ts2secs: Vec<u64>,
    /// Warn where time goes backwards
    #[arg(long)]
    pub(super) ts_check: bool,

    /// Print the buffers' statistics
    #[arg(long)]
    pub(super) stat: bool,
    /// List the CPUs that have events
    #[arg(long)]
    pub(super) cpus: bool,
    /// The same as --cpus, with the time of each one's first event
    #[arg(long)]
    pub(super) first_event: bool,
    /// The same as --cpus, with the time of each one's last event
    #[arg(long)]
    pub(super) last_event: bool,
    /// Print the traced system's uname
    #[arg(long)]
    pub(super) uname: bool,
    /// Print the recorder's version
    #[arg(long = "version")]
    pub(super) recorder_version: bool,
    /// Print the file's byte order
    #[arg(short = 'e')]
    pub(super) byte_order: bool,
    /// Print the file's page size
    #[arg(short = 'p')]
    pub(super) page_size: bool,
    /// List the kernel's symbols
    #[arg(short = 'f')]
    pub(super) functions: bool,
    /// List the trace_printk formats
    #[arg(short = 'P')]
    pub(super) printk_formats: bool,
    /// List the events that the file describes
    #[arg(short = 'E')]
    pub(super) event_names: bool,
    /// Print all event formats
    #[arg(long)]
    pub(super) events: bool,
    /// Print the formats that match [SYSTEM:]REGEX
    #[arg(long, value_name = "REGEX")]
    pub(super) event: Option<String>,

    #[command(flatten)]
    _lacking: Lacking,
}

/// The flags of trace-cmd that are known only to be refused by name.
#[derive(clap::Args, Debug)]
struct Lacking {
    #[arg(id = "-H", short = 'H', hide = true)]
    hook: Option<String>,
    #[arg(id = "-G", short = 'G', hide = true)]
    global: bool,
    #[arg(id = "-T", short = 'T', long = "filter-test", hide = true)]
    filter_test: bool,
    #[arg(id = "--verbose", short = 'V', long = "verbose", hide = true, num_args = 0..=1, action = ArgAction::Append)]
    verbose: Vec<String>,
    #[arg(id = "--profile", long = "profile", hide = true)]
    profile: bool,
    #[arg(id = "--by-comm", long = "by-comm", hide = true)]
    by_comm: bool,
    #[arg(id = "--boundary", long = "boundary", hide = true)]
    boundary: bool,
    #[arg(id = "--debug", long = "debug", hide = true)]
    debug: bool,
    #[arg(id = "--check-events", long = "check-events", hide = true)]
    check_events: bool,
}

/// One input, with the flags that are its own.
#[derive(Default)]
pub(super) struct InputFlags {
    pub path: PathBuf,
    /// Each filter, and whether it hides.
    pub filters: Vec<(String, bool)>,
    pub offset: i64,
    pub ticks_per_second: Option<u64>,
}

impl ReportFlags {
    pub(super) fn plugin_options(&self) -> Result<PluginOptions, String> {
        let mut options = PluginOptions::default();
        self.plugin_options.iter().try_for_each(|option| options.set(option))?;
        Ok(options)
    }

    /// A flag belongs to the `-i` before it; if there is none, to all inputs.
    pub(super) fn inputs(&self, matches: &ArgMatches) -> Vec<InputFlags> {
        let positions = |id| matches.indices_of(id).into_iter().flatten();
        let mut paths = [&self.inputs[..], &self.files].concat();
        paths.extend(paths.is_empty().then(|| "trace.dat".into()));
        let negated_from = positions("negate").next().filter(|_| self.negate).unwrap_or(usize::MAX);
        let owner =
            |position| positions("inputs").filter(|input| *input < position).count().checked_sub(1);
        let input = |(index, path)| {
            let is_own = |position: &usize| owner(*position).is_none_or(|owner| owner == index);
            let filters =
                positions("filters").zip(&self.filters).filter(|(position, _)| is_own(position));
            let offsets = positions("ts_offset")
                .zip(&self.ts_offset)
                .filter(|(position, _)| is_own(position));
            // A rate after the first file is also the default for the others.
            let rates = positions("ts2secs")
                .zip(&self.ts2secs)
                .filter(|(position, _)| is_own(position) || owner(*position) == Some(0));
            InputFlags {
                path,
                filters: filters
                    .map(|(position, filter)| (filter.clone(), position > negated_from))
                    .collect(),
                offset: offsets.last().map_or(0, |(_, offset)| *offset),
                ticks_per_second: rates.last().map(|(_, rate)| *rate),
            }
        };
        paths.into_iter().enumerate().map(input).collect()
    }
}
