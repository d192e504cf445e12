//! The flags of `perf report`.

use std::fs;

use crate::lacking::hidden_flags;
use crate::perf::input::{InputFlags, SymbolFlags};

const LACKING: &str = "v--verbose D--dump-raw-trace --tasks --mmaps --ignore-vmlinux m--modules \
    T--threads --pretty --tui --gtk F--fields --show-cpu-utilization --showcpuutilization p--parent \
    x--exclude-other G--inverted --ignore-callees --symbol-filter w--column-widths \
    U--hide-unresolved C--cpu --parallelism I--show-info --source --asm-raw M--disassembler-style \
    --prefix --prefix-strip --group --group-sort-idx b--branch-stack --branch-history --objdump \
    --addr2line --addr2line-style --unwind-style --demangle-kernel --mem-mode --samples --itrace \
    --full-source-path --show-ref-call-graph --stitch-lbr --socket-filter --raw-trace H--hierarchy \
    --stdio-color --time --percent-type --ns --time-quantum --total-cycles --disable-order \
    --skip-empty --no-skip-empty --latency";

#[derive(clap::Args, Debug)]
#[command(args_override_self = true, args = hidden_flags(LACKING))]
pub struct Flags {
    #[command(flatten)]
    pub(super) input: InputFlags,
    #[command(flatten)]
    pub(super) search: SymbolFlags,
    /// No effect: the profile is always text
    #[arg(long)]
    stdio: bool,
    /// What makes a row: comm, pid, tid, tgid, dso, symbol, cpu, srcline, trace [default: comm,dso,symbol]
    #[arg(short, long, value_name = "KEYS")]
    pub(super) sort: Option<String>,
    /// Add a column with the number of samples
    #[arg(short = 'n', long)]
    pub(super) show_nr_samples: bool,
    /// Add a column with the sum of their periods
    #[arg(long)]
    pub(super) show_total_period: bool,
    /// Count a sample for each caller too [default: in a file with call chains]
    #[arg(long, overrides_with = "no_children")]
    pub(super) children: bool,
    /// Count a sample only where it was taken
    #[arg(long)]
    pub(super) no_children: bool,
    /// Only `none`: call graphs are not shown
    #[arg(short = 'g', long, value_name = "none", num_args = 0..=1, default_missing_value = "graph")]
    pub(super) call_graph: Option<String>,
    /// The most frames of a call chain that count
    #[arg(long, value_name = "COUNT", default_value_t = 127)]
    pub(super) max_stack: usize,
    /// Count inlined functions among the callers [default]
    #[arg(long, overrides_with = "no_inline")]
    inline: bool,
    /// Do not count inlined functions among the callers
    #[arg(long)]
    pub(super) no_inline: bool,
    /// Demangle symbols [default]
    #[arg(long, overrides_with = "no_demangle")]
    demangle: bool,
    /// Leave symbols mangled
    #[arg(long)]
    pub(super) no_demangle: bool,
    /// Give each event of a group its own table
    #[arg(long)]
    pub(super) no_group: bool,
    /// Count samples, although they have branch stacks
    #[arg(long)]
    pub(super) no_branch_stack: bool,
    /// Leave out the rows below this share
    #[arg(long, value_name = "PERCENT", default_value_t = 0.0)]
    pub(super) percent_limit: f32,
    /// Whether shares are of all samples, or of those that the filters keep
    #[arg(long, value_parser = ["absolute", "relative"], default_value = "absolute")]
    pub(super) percentage: String,
    /// Put this between the columns
    #[arg(short = 't', long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(super) field_separator: Option<String>,
    /// Only the rows
    #[arg(short, long)]
    pub(super) quiet: bool,
    /// Only samples of tasks with these names
    #[arg(short, long, value_name = "NAMES", value_parser = Names::parse)]
    pub(super) comms: Option<Names>,
    /// Only samples in these binaries
    #[arg(short, long, value_name = "NAMES", value_parser = Names::parse)]
    pub(super) dsos: Option<Names>,
    /// Only samples in these functions
    #[arg(short = 'S', long, value_name = "NAMES", value_parser = Names::parse)]
    pub(super) symbols: Option<Names>,
    /// Only samples of these processes
    #[arg(long, value_name = "PIDS", value_delimiter = ',')]
    pub(super) pid: Vec<i32>,
    /// Only samples of these threads
    #[arg(long, value_name = "TIDS", value_delimiter = ',')]
    pub(super) tid: Vec<i32>,
    /// Count the records of each type instead
    #[arg(long)]
    pub(super) stats: bool,
    /// Describe the recording first
    #[arg(long)]
    pub(super) header: bool,
    /// Only describe the recording
    #[arg(long)]
    pub(super) header_only: bool,
}

/// Sorted, and without repeats.
#[derive(Clone, Debug)]
pub(super) struct Names(Vec<String>);

impl Names {
    /// Between commas. `file://PATH` stands for the lines of that file.
    fn parse(list: &str) -> Result<Self, String> {
        let mut names = Vec::new();
        for name in list.split(',') {
            match name.strip_prefix("file://") {
                Some(path) => {
                    let text = fs::read_to_string(path).map_err(|why| format!("{path}: {why}"))?;
                    names.extend(text.lines().map(str::to_owned));
                }
                None => names.push(name.to_owned()),
            }
        }
        names.sort();
        names.dedup();
        Ok(Self(names))
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.0.binary_search_by(|listed| listed.as_bytes().cmp(name)).is_ok()
    }

    pub fn only(&self) -> Option<&str> {
        self.0.first().filter(|_| self.0.len() == 1).map(String::as_str)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SortKey {
    Thread,
    Process,
    Comm,
    Binary,
    Symbol,
    Cpu,
    SourceLine,
    Trace,
}

impl SortKey {
    /// As in perf, the start of a name is enough, and the first that fits is taken.
    const NAMES: [(&str, Self); 9] = [
        ("pid", Self::Thread),
        ("tgid", Self::Process),
        ("comm", Self::Comm),
        ("dso", Self::Binary),
        ("symbol", Self::Symbol),
        ("cpu", Self::Cpu),
        ("srcline", Self::SourceLine),
        ("trace", Self::Trace),
        ("tid", Self::Thread),
    ];

    /// With a `+` at its start, `list` adds to `default`.
    pub fn parse_list(list: &str, default: &str) -> Result<Vec<Self>, String> {
        let (start, list) = list.strip_prefix('+').map_or(("", list), |rest| (default, rest));
        let words = start.split(',').chain(list.split([',', ' ']));
        let mut keys = Vec::new();
        for (place, word) in words.filter(|word| !word.is_empty()).enumerate() {
            let lower = word.to_lowercase();
            match Self::NAMES.into_iter().find(|(name, _)| name.starts_with(&lower)) {
                Some((_, key)) if keys.contains(&key) => {}
                Some((_, key)) => keys.push(key),
                None if place == 0 && lower == "overhead" => {}
                None => {
                    let known = Self::NAMES.map(|(name, _)| name).join(", ");
                    return Err(format!("tracemill has no sort key `{word}`; it has {known}"));
                }
            }
        }
        Ok(keys)
    }
}
