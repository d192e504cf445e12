//! The flags of `perf record`, and the plan that they make.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, ValueHint, value_parser};
use tracemill_engine::CpuList;
use tracemill_perf_record::{CallGraph, Clock, Event, Plan, Rate, Source, Tasks};

use super::{events, values};
use crate::lacking::hidden_flags;

const LACKING: &str = "--latency --exclude-perf r--realtime --no-buffering --tail-synthesize \
    --overwrite --strict-freq --mmap-flush s--stat --phys-data --data-page-size --code-page-size \
    --sample-mem-info --sample-identifier P--period n--no-samples G--cgroup D--delay --kcore u--uid \
    b--branch-any --branch-filter W--weight --transaction --per-thread I--intr-regs --user-regs \
    --running-time S--snapshot --aux-sample --proc-map-timeout --namespaces --all-cgroups \
    --kernel-callchains --user-callchains --vmlinux --timestamp-filename --timestamp-boundary \
    --switch-output --switch-output-event --switch-max-files --dry-run --aio --affinity --max-size \
    --num-thread-synthesize --pfm-events --control --synth --debuginfod --threads --off-cpu \
    --setup-filter --off-cpu-thresh --data-mmap --no-buildid-mmap --group";

/// clap cannot take an optional value only where it is joined to its letter, so `-z19` is three flags.
const DIGITS: [&str; 10] = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];

fn digit_flags() -> [Arg; 10] {
    DIGITS.map(|digit| {
        let flag = Arg::new(digit).short(digit.chars().next()).requires("compression_level");
        flag.num_args(0).default_missing_value(digit).action(ArgAction::Append).hide(true)
    })
}

#[derive(clap::Args, Debug)]
#[command(args_override_self = true, args = hidden_flags(LACKING), args = digit_flags())]
#[command(after_help = "\
Examples:
  tracemill perf record -g -- make
  tracemill perf record -a -F 99 --call-graph dwarf -z -- sleep 30
  tracemill perf record -a -k mono -e 'kvm:kvm_exit' --filter 'exit_reason == 48'
  tracemill perf record -p 4711 -e 'syscalls:sys_enter_*' -o - | perf script")]
pub struct Flags {
    /// Events: cpu-clock, cycles:u, r1a8, 'sched:sched_wak*' [default: cycles, or else cpu-clock]
    #[arg(short, long, value_name = "LIST", value_parser = events::parse_list)]
    event: Vec<EventList>,
    /// Keep only those of the tracepoints of the last -e that meet a condition
    #[arg(long, value_name = "CONDITION")]
    filter: Vec<String>,
    /// Record all tasks, as is done with no command
    #[arg(short, long, conflicts_with_all = ["pid", "tid"])]
    all_cpus: bool,
    /// Record only these CPUs, and all tasks on them unless some are named: 0,2,8-15
    #[arg(short = 'C', long, value_name = "LIST")]
    cpu: Option<CpuList>,
    /// Record these processes, with all their threads
    #[arg(short, long, value_name = "LIST", value_delimiter = ',')]
    pid: Vec<u32>,
    /// Record these threads
    #[arg(short, long, value_name = "LIST", value_delimiter = ',')]
    tid: Vec<u32>,
    /// Leave out the threads and processes that are started
    #[arg(short = 'i', long)]
    no_inherit: bool,
    /// Samples a second, or `max` [default: 4000, but each hit of a tracepoint]
    #[arg(short = 'F', long, value_name = "HZ", value_parser = values::frequency)]
    freq: Option<u64>,
    /// Take a sample for every N events
    #[arg(short, long, value_name = "N", conflicts_with = "freq")]
    #[arg(value_parser = value_parser!(u64).range(1..1 << 63))]
    count: Option<u64>,
    /// Record call chains, by frame pointers
    #[arg(short = 'g')]
    frame_pointers: bool,
    /// Record call chains: fp[,DEPTH], or dwarf[,BYTES] for a copy of the stack [default: 8192 bytes]
    #[arg(long, value_name = "MODE", value_parser = values::call_graph)]
    call_graph: Option<CallGraph>,
    /// The size of each CPU's buffer, in pages or with a unit: 16M [default: 2M, or what is allowed]
    #[arg(short, long, value_name = "SIZE", value_parser = values::buffer_size)]
    mmap_pages: Option<u64>,
    /// The clock: monotonic, monotonic_raw, boottime, realtime or tai [default: perf's own]
    #[arg(short = 'k', long, value_name = "CLOCK", value_parser = values::clock)]
    clockid: Option<Clock>,
    /// Compress with zstd, at level 1 or as in -z3
    #[arg(short = 'z', long, value_name = "LEVEL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "1")]
    compression_level: Option<u8>,
    /// Where to write; `-` is standard output [default: perf.data, unless standard output is a pipe]
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub(super) output: Option<PathBuf>,
    /// Record the address of the data, as of a page fault
    #[arg(short, long)]
    data: bool,
    /// Record context switches
    #[arg(long)]
    switch_events: bool,
    /// Give all events the modifier `u`
    #[arg(long, conflicts_with = "all_kernel")]
    all_user: bool,
    /// Give all events the modifier `k`
    #[arg(long)]
    all_kernel: bool,
    /// Leave out build-ids
    #[arg(short = 'B', long)]
    no_buildid: bool,
    /// Say nothing, unless samples are lost
    #[arg(short, long)]
    pub(super) quiet: bool,
    /// No effect: samples always have their time and CPU, and mappings their build-ids
    #[arg(short = 'T', long = "timestamp", action = ArgAction::Count)]
    #[arg(visible_aliases = ["sample-cpu", "buildid-mmap", "buildid-all"])]
    always: u8,
    /// No effect: tracepoints always have their data
    #[arg(short = 'R', long)]
    raw_samples: bool,
    /// No effect: binaries are never copied, nor BPF programs recorded
    #[arg(short = 'N', long = "no-buildid-cache", visible_alias = "no-bpf-event")]
    never: bool,
    /// No effect
    #[arg(short, long, action = ArgAction::Count)]
    verbose: u8,
    /// To perf, `-j` is `--branch-filter`.
    #[arg(short, long, hide = true, value_parser = |_: &str| Err::<NonZeroUsize, _>(NO_BRANCHES))]
    jobs: Option<NonZeroUsize>,
    /// The command to record, or to record as long as
    #[arg(trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

const NO_BRANCHES: &str =
    "tracemill does not have perf's --branch-filter; use the real perf for it";

/// The events of one `-e`. Under this name, clap takes them for one value.
type EventList = Vec<Event>;

impl Flags {
    pub(super) fn plan(&self, matches: &ArgMatches) -> Result<Plan, String> {
        let tasks = if !self.pid.is_empty() || !self.tid.is_empty() {
            Tasks::Existing { processes: self.pid.clone(), threads: self.tid.clone() }
        } else if self.all_cpus || self.cpu.is_some() || self.command.is_empty() {
            Tasks::All
        } else {
            Tasks::Command
        };
        Ok(Plan {
            events: self.events(matches)?,
            tasks,
            cpus: self.cpu.clone(),
            command: self.command.clone(),
            inherits: !self.no_inherit && (self.tid.is_empty() || !self.pid.is_empty()),
            call_graph: self
                .call_graph
                .or(self.frame_pointers.then_some(CallGraph::FramePointers(0))),
            clock: self.clockid,
            buffer_size: self.mmap_pages,
            compression: self.compression(matches)?,
            has_build_ids: !self.no_buildid,
            has_data_addresses: self.data,
            has_switches: self.switch_events,
        })
    }

    fn events(&self, matches: &ArgMatches) -> Result<Vec<Event>, String> {
        let (mut lists, places) =
            (self.event.clone(), |id| matches.indices_of(id).into_iter().flatten());
        for (place, filter) in places("filter").zip(&self.filter) {
            let before = places("event").filter(|event| *event < place).count();
            let list = before.checked_sub(1).and_then(|last| lists.get_mut(last));
            let list = list.filter(|list| list.iter().all(|it| it.source == Source::Tracepoints));
            for event in list.ok_or("--filter must follow an -e that names only tracepoints")? {
                let both =
                    event.filter.as_ref().map(|earlier| format!("({earlier}) && ({filter})"));
                event.filter = both.or(Some(filter.clone()));
            }
        }
        let mut events = if lists.is_empty() { vec![events::usual()] } else { lists.concat() };
        for Event { rate, modifiers, .. } in &mut events {
            *rate = rate.or(self.count.map(Rate::Period)).or(self.freq.map(Rate::Frequency));
            if self.all_user || self.all_kernel {
                (modifiers.user, modifiers.kernel) = (self.all_user, self.all_kernel);
            }
        }
        Ok(events)
    }

    fn compression(&self, matches: &ArgMatches) -> Result<Option<u8>, String> {
        let places =
            |digit| matches.indices_of(digit).into_iter().flatten().map(move |at| (at, digit));
        let mut digits: Vec<_> = DIGITS.into_iter().flat_map(places).collect();
        digits.sort_unstable();
        let joined: String = digits.into_iter().map(|(_, digit)| digit).collect();
        let level = if joined.is_empty() {
            self.compression_level
        } else {
            joined.parse().ok().or(Some(u8::MAX))
        };
        match level {
            None | Some(0) => Ok(None),
            Some(1..=22) => Ok(level),
            Some(_) => Err("the level of compression must be from 1 to 22".to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    fn plan(line: &str) -> Result<Plan, String> {
        let command = Flags::augment_args(Command::new("record").no_binary_name(true));
        let matches = command.try_get_matches_from(line.split_whitespace());
        let matches = matches.map_err(|error| error.to_string())?;
        Flags::from_arg_matches(&matches).unwrap().plan(&matches)
    }

    #[test]
    fn a_level_is_joined_to_its_flag_and_the_command_keeps_its_own() {
        let lines = ["ls -z3", "-z ls -1", "-gz19 ls", "-z11", "--compression-level=4", "-z0"];
        let levels = lines.map(|line| plan(line).unwrap().compression);
        assert_eq!(levels, [None, Some(1), Some(19), Some(11), Some(4), None]);
        assert_eq!(plan("-z ls -1").unwrap().command, ["ls", "-1"]);
        assert!(["-z23", "-z300", "-3"].iter().all(|line| plan(line).is_err()));
    }

    #[test]
    fn a_filter_is_for_the_list_before_it() {
        let events = plan("-e a:a -e b:b,c:* --filter x --filter y -e cs").unwrap().events;
        let filters: Vec<_> = events.iter().map(|event| event.filter.as_deref()).collect();
        assert_eq!(filters, [None, Some("(x) && (y)"), Some("(x) && (y)"), None]);
        assert!(["--filter x -e a:a", "-e cs --filter x"].iter().all(|line| plan(line).is_err()));
    }

    #[test]
    fn the_target_is_as_perf_chooses_it() {
        let tasks = ["ls", "", "-a ls", "-C 1 ls"].map(|line| plan(line).unwrap().tasks);
        assert_eq!(tasks, [Tasks::Command, Tasks::All, Tasks::All, Tasks::All]);
        let existing = Tasks::Existing { processes: vec![1, 2], threads: vec![] };
        assert_eq!(plan("-p 1,2 sleep 1").unwrap().tasks, existing);
        let inherits = ["ls", "-p 1", "-t 1", "-i ls"].map(|line| plan(line).unwrap().inherits);
        assert_eq!(inherits, [true, true, false, false]);
    }

    #[test]
    fn values_are_spelt_as_for_perf() {
        let line = "-g --call-graph dwarf,100 -m 3M -k CLOCK_MONOTONIC -F max -e cs/period=2/,cs";
        let Plan { call_graph, buffer_size, clock, events, .. } = plan(line).unwrap();
        assert_eq!(call_graph, Some(CallGraph::UserStack(104)));
        assert_eq!((buffer_size, clock), (Some(3 << 20), Some(Clock::Monotonic)));
        let rates = [Rate::Period(2), Rate::Frequency(u64::MAX)];
        assert!(events.iter().map(|event| event.rate).eq(rates.map(Some)));
        for line in ["-m 0", "-m 1KK", "-F 0", "-c 0", "-F 1 -c 1", "--call-graph dwarf,65529"] {
            assert!(plan(line).is_err(), "{line}");
        }
    }
}
