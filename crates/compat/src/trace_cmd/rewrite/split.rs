//! `trace-cmd split`.

use std::path::PathBuf;

use clap::{ArgAction, ArgGroup, ArgMatches, Args, value_parser};
use tracemill_rewrite::dat::{self, Limit, Split};
use tracemill_rewrite::{Error, Summary};

use super::{open, options};
use crate::Console;

#[derive(Args)]
#[command(group(ArgGroup::new("limit")))]
pub struct SplitFlags {
    /// The file to read
    #[arg(short, value_name = "FILE", default_value = "trace.dat")]
    input: PathBuf,
    /// The file to write; with -r, numbers follow its name [default: the input's name and .1]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// End a file after this many seconds
    #[arg(short, value_name = "N", group = "limit", value_parser = value_parser!(u64).range(1..))]
    seconds: Option<u64>,
    /// Or milliseconds
    #[arg(short, value_name = "N", group = "limit", value_parser = value_parser!(u64).range(1..))]
    milliseconds: Option<u64>,
    /// Or microseconds
    #[arg(short = 'u', value_name = "N", group = "limit", value_parser = value_parser!(u64).range(1..))]
    microseconds: Option<u64>,
    /// Or events
    #[arg(short, value_name = "N", group = "limit", value_parser = value_parser!(u64).range(1..))]
    events: Option<u64>,
    /// Or pages of each CPU
    #[arg(short, value_name = "N", group = "limit", value_parser = value_parser!(u64).range(1..))]
    pages: Option<u64>,
    /// Go on to further files, until the end
    #[arg(short)]
    repeats: bool,
    /// Count for each CPU by itself
    #[arg(short = 'c')]
    is_per_cpu: bool,
    /// Keep only this CPU
    #[arg(short = 'C', value_name = "CPU")]
    cpu: Option<u32>,
    /// Keep the top instance. Without this or -B, all are kept
    #[arg(long, action = ArgAction::Append, num_args = 0, default_missing_value = "")]
    top: Vec<String>,
    /// After --top: make it an instance of this name
    #[arg(short = 'b', value_name = "NAME")]
    new_name: Vec<String>,
    /// Keep this instance
    #[arg(short = 'B', value_name = "NAME")]
    instance: Vec<String>,
    /// After -B: make it the top instance
    #[arg(short = 't', action = ArgAction::Append, num_args = 0, default_missing_value = "")]
    promotes: Vec<String>,
    /// The first time to keep, in seconds as `report` shows them; 0 is the start
    #[arg(value_parser = nanoseconds)]
    start: Option<u64>,
    /// The last
    #[arg(value_parser = nanoseconds)]
    end: Option<u64>,
}

/// Through a double, as in trace-cmd, so that both cut at the same event.
#[expect(clippy::cast_possible_truncation)]
fn nanoseconds(text: &str) -> Result<u64, &'static str> {
    let seconds = text.parse().ok().filter(|seconds: &f64| seconds.is_finite() && *seconds >= 0.0);
    seconds.map(|seconds| (seconds * 1e9) as u64).ok_or("it must be seconds, such as 1234.5")
}

impl SplitFlags {
    pub fn run(&self, matches: &ArgMatches, console: &Console<'_>) -> Result<Summary, Error> {
        let from = self.start.unwrap_or(0);
        if self.end.is_some_and(|end| end < from) {
            return Err(Error::Refused("the end is before the start".to_owned()));
        }
        let time = |count: Option<u64>, unit| count.map(|it| Limit::Time(it.saturating_mul(unit)));
        let limits = [
            time(self.seconds, 1_000_000_000),
            time(self.milliseconds, 1_000_000),
            time(self.microseconds, 1000),
            self.events.map(Limit::Events),
            self.pages.map(Limit::Pages),
        ];
        let split = Split {
            from,
            to: self.end.filter(|end| *end > 0).unwrap_or(u64::MAX),
            limit: limits.into_iter().flatten().next(),
            is_per_cpu: self.is_per_cpu || self.pages.is_some(),
            cpu: self.cpu,
            instances: instances(matches).map_err(|cause| Error::Refused(cause.to_owned()))?,
            repeats: self.repeats,
        };
        let mut output = self.output.as_ref().unwrap_or(&self.input).clone();
        if output == self.input && !self.repeats {
            output.as_mut_os_string().push(".1");
        }
        dat::split(&open(&self.input)?, &split, &options(&output, console))
    }
}

/// The old and the new name of each. -b and -t change the one before them.
fn instances(matches: &ArgMatches) -> Result<Option<Vec<(String, String)>>, &'static str> {
    let mut flags = Vec::new();
    for id in ["top", "new_name", "instance", "promotes"] {
        let (indexes, values) = (matches.indices_of(id), matches.get_many::<String>(id));
        let given = indexes.into_iter().flatten().zip(values.into_iter().flatten());
        flags.extend(given.map(|(index, value)| (index, id, value.clone())));
    }
    flags.sort();
    let mut names: Vec<(String, String)> = Vec::new();
    for (_, id, value) in flags {
        match (id, names.last_mut()) {
            ("top" | "instance", _) => names.push((value.clone(), value)),
            ("new_name", Some((old, new))) if old.is_empty() => *new = value,
            ("promotes", Some((old, new))) if !old.is_empty() => new.clear(),
            _ => return Err("-b must follow --top, and -t must follow -B NAME"),
        }
    }
    for (index, (old, new)) in names.iter().enumerate() {
        if names[..index].iter().any(|earlier| earlier.0 == *old || earlier.1 == *new) {
            return Err("an instance is named twice, or two would get one name or be the top one");
        }
    }
    Ok(Some(names).filter(|names| !names.is_empty()))
}
