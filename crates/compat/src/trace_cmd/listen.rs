//! The command line of `trace-cmd listen`.

use std::path::PathBuf;

use clap::ArgMatches;

use crate::lacking::first_lacking;

const LEVELS: [&str; 7] = ["none", "critical", "error", "warning", "info", "debug", "all"];

#[derive(clap::Args, Debug)]
#[command(args_override_self = true)]
pub struct ListenFlags {
    /// The port to listen on
    #[arg(short, long)]
    pub port: u16,
    /// The folder for the clients' files
    #[arg(short = 'd', value_name = "DIR", default_value = ".")]
    pub folder: PathBuf,
    /// How each file's name starts. The client's address and port follow
    #[arg(short = 'o', value_name = "FILE", default_value = "trace")]
    pub name: PathBuf,
    /// Write messages to this file
    #[arg(short = 'l', value_name = "FILE")]
    pub log: Option<PathBuf>,
    /// Run in the background
    #[arg(short = 'D')]
    pub is_daemon: bool,
    /// With a level below `warning`, or below 3, give no warnings
    #[arg(long, value_name = "LEVEL", num_args = 0..=1, require_equals = true, default_missing_value = "info", value_parser = level)]
    verbose: Option<usize>,

    #[arg(id = "-V", short = 'V', hide = true)]
    vsock: bool,
    #[arg(id = "--debug", long = "debug", hide = true)]
    debug: bool,
}

impl ListenFlags {
    /// Where a daemon leaves its process id.
    pub const PID_FILE: &str = "/var/run/trace-cmd-net.pid";

    pub fn refuse_lacking(matches: &ArgMatches) -> Result<(), String> {
        first_lacking(matches).map_or(Ok(()), |flag| {
            Err(format!(
                "tracemill does not have trace-cmd's {flag}; use the real trace-cmd for it"
            ))
        })
    }

    pub fn wants_warnings(&self) -> bool {
        self.verbose.is_none_or(|level| LEVELS[..=level].contains(&"warning"))
    }
}

fn level(text: &str) -> Result<usize, String> {
    let named = || LEVELS.iter().position(|name| !text.is_empty() && name.starts_with(text));
    let level = text.parse().ok().map(|number: usize| number.min(LEVELS.len() - 1)).or_else(named);
    level.ok_or_else(|| format!("give a number, or one of {}", LEVELS.join(", ")))
}
