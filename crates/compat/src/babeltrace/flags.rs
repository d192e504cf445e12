//! The command line of `babeltrace2`.

use std::path::PathBuf;

use clap::{ArgAction, ArgMatches, ColorChoice, ValueEnum, ValueHint};

use super::bound::Bound;
use crate::lacking::first_lacking;

/// The flags that may stand before a command's name.
const GENERAL: [&str; 4] = ["verbose", "debug", "log_level", "jobs"];
const LACKING_COMMANDS: [&str; 4] = ["run", "query", "list-plugins", "help"];

#[derive(clap::Args, Debug)]
#[command(args_override_self = true)]
pub struct Flags {
    /// Folders to search for CTF traces. The word `convert` may come first
    #[arg(value_name = "PATH", value_hint = ValueHint::DirPath)]
    words: Vec<PathBuf>,
    /// The format of the input
    #[arg(short, long, value_name = "FORMAT")]
    input_format: Option<InputFormat>,
    /// What to write
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub(super) output_format: OutputFormat,
    /// Write to this file
    #[arg(short = 'w', long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub(super) output: Option<PathBuf>,

    /// Keep only the time that all streams of a trace cover
    #[arg(long)]
    pub(super) stream_intersection: bool,
    /// The earliest time: [-]SECONDS[.NANO], HH:MM[:SS[.NANO]], or YYYY-MM-DD [HH:MM[:SS[.NANO]]]
    #[arg(short, long, value_name = "TIME", allow_hyphen_values = true)]
    begin: Option<Bound>,
    /// The latest time, written as for --begin
    #[arg(short, long, value_name = "TIME", allow_hyphen_values = true)]
    end: Option<Bound>,
    /// --begin and --end in one
    #[arg(long, value_name = "BEGIN,END", allow_hyphen_values = true)]
    #[arg(value_parser = Bound::pair, conflicts_with_all = ["begin", "end"])]
    timerange: Option<[Bound; 2]>,

    /// Show times in the clock's cycles
    #[arg(long)]
    pub(super) clock_cycles: bool,
    /// Show times in seconds since the clock's origin
    #[arg(long)]
    pub(super) clock_seconds: bool,
    /// Show the date too
    #[arg(long)]
    pub(super) clock_date: bool,
    /// Show and read times in UTC
    #[arg(long)]
    pub(super) clock_gmt: bool,
    /// Add this to all times
    #[arg(long, value_name = "SECONDS", default_value_t, allow_negative_numbers = true)]
    pub(super) clock_offset: i64,
    /// Add this to all times
    #[arg(long, value_name = "NANOSECONDS", default_value_t, allow_negative_numbers = true)]
    pub(super) clock_offset_ns: i64,
    /// No effect: traces are merged whatever their clocks
    #[arg(long)]
    clock_force_correlate: bool,
    /// Do not show the time since the line before
    #[arg(long)]
    pub(super) no_delta: bool,

    /// Show only these names [default: payload,context]
    #[arg(short, long, value_name = "LIST", value_delimiter = ',')]
    names: Vec<Names>,
    /// Show only these columns [default: trace:hostname,trace:procname,trace:vpid]
    #[arg(short, long, value_name = "LIST", value_delimiter = ',')]
    fields: Vec<Column>,
    /// When to colour the text. Away from a terminal, also set BABELTRACE_TERM_COLOR=always
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub(super) color: ColorChoice,

    /// No effect: there is no log
    #[arg(short, long)]
    verbose: bool,
    /// No effect
    #[arg(short, long)]
    debug: bool,
    /// No effect
    #[arg(short, long, value_name = "LEVEL")]
    log_level: Option<String>,

    #[command(flatten)]
    _lacking: Lacking,
}

/// The flags of babeltrace2 that are known only to be refused by name.
#[derive(clap::Args, Debug)]
struct Lacking {
    #[arg(id = "--component", short = 'c', long = "component", hide = true)]
    component: Option<String>,
    #[arg(id = "--params", short = 'p', long = "params", hide = true)]
    params: Option<String>,
    #[arg(id = "--connect", short = 'x', long = "connect", hide = true)]
    connect: Option<String>,
    #[arg(id = "--base-params", long = "base-params", hide = true)]
    base_params: Option<String>,
    #[arg(id = "--reset-base-params", short = 'r', long = "reset-base-params", hide = true)]
    reset_base_params: bool,
    #[arg(id = "--allowed-mip-versions", short = 'm', long = "allowed-mip-versions", hide = true)]
    allowed_mip_versions: Option<String>,
    #[arg(id = "--retry-duration", long = "retry-duration", hide = true)]
    retry_duration: Option<String>,
    #[arg(id = "--run-args", long = "run-args", hide = true)]
    run_args: bool,
    #[arg(id = "--run-args-0", long = "run-args-0", hide = true)]
    run_args_0: bool,
    #[arg(id = "--debug-info", long = "debug-info", hide = true)]
    debug_info: bool,
    #[arg(id = "--debug-info-dir", long = "debug-info-dir", hide = true)]
    debug_info_dir: Option<String>,
    #[arg(id = "--debug-info-full-path", long = "debug-info-full-path", hide = true)]
    debug_info_full_path: bool,
    #[arg(id = "--debug-info-target-prefix", long = "debug-info-target-prefix", hide = true)]
    debug_info_target_prefix: Option<String>,
    #[arg(id = "--plugin-path", long = "plugin-path", hide = true)]
    plugin_path: Option<String>,
    #[arg(id = "--omit-home-plugin-path", long = "omit-home-plugin-path", hide = true)]
    omit_home_plugin_path: bool,
    #[arg(id = "--omit-system-plugin-path", long = "omit-system-plugin-path", hide = true)]
    omit_system_plugin_path: bool,
    #[arg(id = "--version", short = 'V', long = "version", hide = true, action = ArgAction::SetTrue)]
    version: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum InputFormat {
    Ctf,
    #[value(hide = true)]
    LttngLive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum OutputFormat {
    Text,
    Dummy,
    CtfMetadata,
    #[value(hide = true)]
    Ctf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Names {
    #[value(alias = "args", alias = "arg")]
    Payload,
    #[value(alias = "ctx")]
    Context,
    Scope,
    Header,
    All,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Column {
    Trace,
    #[value(name = "trace:hostname")]
    Hostname,
    #[value(name = "trace:domain")]
    Domain,
    #[value(name = "trace:procname")]
    Procname,
    #[value(name = "trace:vpid")]
    Vpid,
    Loglevel,
    Emf,
    /// No trace has one
    #[value(hide = true)]
    Callsite,
    All,
}

impl Flags {
    /// The paths to read, or why this command line is refused.
    pub(super) fn paths(&self, matches: &ArgMatches) -> Result<&[PathBuf], String> {
        let paths = match self.command(matches) {
            Some("convert") => &self.words[1..],
            Some(command) if LACKING_COMMANDS.contains(&command) => {
                return Err(format!(
                    "of babeltrace2's commands, tracemill has only `convert`; use the real babeltrace2 for `{command}`"
                ));
            }
            _ => &self.words,
        };
        if let Some(flag) = first_lacking(matches).or(self.lacking_format()) {
            return Err(format!(
                "{flag} is a flag of babeltrace2 that tracemill does not have; --help lists those that it has"
            ));
        }
        if let Some(url) = paths.iter().filter_map(|path| path.to_str()).find(is_live_url) {
            return Err(format!(
                "{url}: tracemill cannot read live sessions; use the real babeltrace2"
            ));
        }
        if paths.is_empty() {
            return Err("no trace is named; give the folder of a CTF trace, or one above it".into());
        }
        Ok(paths)
    }

    /// The first word, if it stands where a command can.
    fn command(&self, matches: &ArgMatches) -> Option<&str> {
        let position = matches.index_of("words")?;
        let mut ids = matches.ids().map(clap::Id::as_str).filter(|id| !GENERAL.contains(id));
        let follows_flag = ids.any(|id| matches.index_of(id).is_some_and(|index| index < position));
        self.words.first().filter(|_| !follows_flag)?.to_str()
    }

    fn lacking_format(&self) -> Option<&'static str> {
        match (self.input_format, self.output_format) {
            (Some(InputFormat::LttngLive), _) => Some("--input-format=lttng-live"),
            (_, OutputFormat::Ctf) => Some("--output-format=ctf"),
            _ => None,
        }
    }

    pub(super) fn bounds(&self) -> [Option<Bound>; 2] {
        self.timerange.map_or([self.begin, self.end], |both| both.map(Some))
    }

    pub(super) fn names(&self, matches: &ArgMatches) -> Vec<Names> {
        chosen(matches, "names", &self.names, Names::All, &[Names::Payload, Names::Context])
    }

    pub(super) fn columns(&self, matches: &ArgMatches) -> Vec<Column> {
        let usual = [Column::Hostname, Column::Procname, Column::Vpid];
        chosen(matches, "fields", &self.fields, Column::All, &usual)
    }
}

fn is_live_url(path: &&str) -> bool {
    ["net://", "net4://", "net6://"].iter().any(|scheme| path.starts_with(scheme))
}

/// Lists add up, except that `all` counts only in the last one.
fn chosen<T>(matches: &ArgMatches, id: &str, given: &[T], all: T, usual: &[T]) -> Vec<T>
where
    T: ValueEnum + PartialEq + Send + Sync + 'static,
{
    let last_list = matches.get_occurrences::<T>(id).and_then(|mut lists| lists.next_back());
    match last_list.map(|mut list| list.any(|item| *item == all)) {
        None => usual,
        Some(true) => T::value_variants(),
        Some(false) => given,
    }
    .to_vec()
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    fn parse(line: &str) -> (Flags, ArgMatches) {
        let command = Flags::augment_args(Command::new("babeltrace2").no_binary_name(true));
        let matches = command.try_get_matches_from(line.split_whitespace()).unwrap();
        (Flags::from_arg_matches(&matches).unwrap(), matches)
    }

    fn paths(line: &str) -> Result<Vec<PathBuf>, String> {
        let (flags, matches) = parse(line);
        flags.paths(&matches).map(<[_]>::to_vec)
    }

    #[test]
    fn a_command_can_follow_only_general_flags() {
        assert_eq!(paths("-v convert --no-delta a"), Ok(vec!["a".into()]));
        assert_eq!(paths("--no-delta run"), Ok(vec!["run".into()]));
        assert_eq!(paths("convert convert"), Ok(vec!["convert".into()]));
    }

    #[test]
    fn refusals_name_what_is_lacking() {
        for (line, name) in [
            ("run -c a:b -x a:b", "`run`"),
            ("-c sink.text.details a", "--component"),
            ("-o ctf a", "--output-format=ctf"),
            ("-i lttng-live a", "lttng-live"),
            ("--debug-info a", "--debug-info"),
        ] {
            assert!(paths(line).unwrap_err().contains(name), "{line}");
        }
    }

    #[test]
    fn a_later_list_takes_back_all_but_not_single_names() {
        let names = |line| {
            let (flags, matches) = parse(line);
            [Names::Payload, Names::Scope].map(|name| flags.names(&matches).contains(&name))
        };
        assert_eq!(names("a"), [true, false]);
        assert_eq!(names("-n none -n all"), [true, true]);
        assert_eq!(names("-n all -n scope"), [false, true]);
        assert_eq!(names("-n args -n none"), [true, false]);
    }
}
