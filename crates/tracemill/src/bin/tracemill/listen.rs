//! Puts the parts together for `listen`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};
use std::time::Duration;

use clap::{ArgMatches, Args, Subcommand, ValueHint};
use tracemill_compat::trace_cmd::ListenFlags;
use tracemill_engine::Faults;
use tracemill_net::{Collector, Config, Host, Limits};
use tracemill_record::signals::Signals;

use crate::console::{self, Failure, failure};

/// Set for the process that `-D` starts.
const IS_DAEMON: &str = "TRACEMILL_IS_DAEMON";

#[derive(Subcommand)]
pub enum Command {
    /// Collect recordings over the network, from `record --to` and from `trace-cmd record -N`
    #[command(after_help = "\
Examples:
  tracemill listen --port 4000
  tracemill listen --port 4000 --bind 10.0.0.7 --dir /srv/traces

Each recording goes to NAME.ADDRESS:PORT.dat, which can be read while it grows. Ctrl-C finishes all files.
There is no authentication or encryption: whoever reaches the port can fill the disk.")]
    Listen {
        /// The port to listen on; 0 takes a free one
        #[arg(short, long)]
        port: u16,
        /// The folder for the recordings
        #[arg(short, long, value_name = "FOLDER", default_value = ".", value_hint = ValueHint::DirPath)]
        dir: PathBuf,
        /// How each file's name starts
        #[arg(short, long, value_name = "NAME", default_value = "trace")]
        output: PathBuf,
        #[command(flatten)]
        guards: Guards,
    },
}

#[derive(Args)]
pub struct Guards {
    /// Listen on this address, as in 10.0.0.7, or 0.0.0.0 for all. May be repeated [default: loopback]
    #[arg(long, value_name = "ADDRESS")]
    bind: Vec<IpAddr>,
    /// Turn clients away while there are this many
    #[arg(long, value_name = "N", default_value = "64")]
    max_clients: NonZeroUsize,
    /// End a recording that sends nothing for this long. `record --to` is never silent
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = humantime::parse_duration)]
    max_idle: Duration,
}

impl Guards {
    fn bind(&self, port: u16, folder: &Path, name: &Path) -> Result<Collector, Failure> {
        // The real trace-cmd takes a socket for each CPU.
        tracemill_record::host::raise_open_files();
        let limits = Limits { clients: self.max_clients.get(), idle: self.max_idle };
        let stem = if folder == Path::new(".") { name.to_owned() } else { folder.join(name) };
        Collector::bind(Config { addresses: self.bind.clone(), port, stem, limits })
            .map_err(failure)
    }
}

pub fn run(command: &Command, _threads: NonZeroUsize) -> Result<Faults, Failure> {
    let Command::Listen { port, dir, output, guards } = command;
    let signals = Signals::catch().map_err(failure)?;
    let collector = guards.bind(*port, dir, output)?;
    announce(&collector);
    serve(collector, &signals, &inform, &console::warn);
    Ok(Faults::default())
}

#[derive(Args)]
pub struct AsTraceCmd {
    #[command(flatten)]
    flags: ListenFlags,
    #[command(flatten)]
    guards: Guards,
}

impl AsTraceCmd {
    pub fn run(&self, matches: &ArgMatches) -> Result<Faults, Failure> {
        let Self { flags, guards } = self;
        ListenFlags::refuse_lacking(matches).map_err(failure)?;
        let failed = |error| failure(format!("cannot run in the background: {error}"));
        if flags.is_daemon && std::env::var_os(IS_DAEMON).is_none() {
            return start_daemon().map(|()| Faults::default()).map_err(failed);
        }
        let signals = Signals::catch().map_err(failure)?;
        let collector = guards.bind(flags.port, &flags.folder, &flags.name)?;
        let open = |path: &PathBuf| {
            let log = File::options().create(true).append(true).open(path);
            log.map_err(|error| failure(format!("{}: {error}", path.display())))
        };
        let log = flags.log.as_ref().map(open).transpose()?;
        let has_pid_file = flags.is_daemon
            && fs::write(ListenFlags::PID_FILE, format!("{}\n", process::id())).is_ok();
        announce(&collector);
        if flags.is_daemon {
            inform(&format!("running as process {}", process::id()));
            detach().map_err(failed)?;
        }
        let say = |line: &str, label: &str, otherwise: fn(&str)| match log.as_ref() {
            Some(mut log) => _ = log.write_all(format!("{label}{line}\n").as_bytes()),
            None => otherwise(line),
        };
        serve(collector, &signals, &|line| say(line, "", inform), &|line| {
            if flags.wants_warnings() {
                say(line, "warning: ", console::warn);
            }
        });
        if has_pid_file {
            _ = fs::remove_file(ListenFlags::PID_FILE);
        }
        Ok(Faults::default())
    }
}

fn serve(
    collector: Collector,
    signals: &Signals,
    inform: &(dyn Fn(&str) + Sync),
    warn: &(dyn Fn(&str) + Sync),
) {
    // The recordings are readable whether they are finished or not.
    signals.allow_death();
    let reencode = &|path: &Path, encoding| {
        tracemill_rewrite::dat::reencode(path, encoding).map_err(|error| error.to_string())
    };
    collector.serve(&Host { wants_stop: &|| signals.wants_stop(), inform, warn, reencode });
}

fn announce(collector: &Collector) {
    let addresses: Vec<_> = collector.addresses().iter().map(ToString::to_string).collect();
    inform(&format!("listening on {}", addresses.join(" and ")));
}

/// A closed standard output is no reason to stop collecting.
fn inform(line: &str) {
    _ = writeln!(io::stdout(), "{line}");
}

/// Runs the same command again, and returns once that listens.
fn start_daemon() -> io::Result<()> {
    let mut arguments = std::env::args_os();
    let mut daemon = process::Command::new(std::env::current_exe()?);
    daemon.arg0(arguments.next().unwrap_or_default()).args(arguments).env(IS_DAEMON, "1");
    let mut daemon = daemon.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let said = daemon.stdout.take().map(io::read_to_string).transpose()?.unwrap_or_default();
    if said.is_empty() {
        return Err(io::Error::other(format!("it ended with {}", daemon.wait()?)));
    }
    inform(said.trim_end());
    Ok(())
}

fn detach() -> io::Result<()> {
    rustix::process::setsid()?;
    let nowhere = File::options().write(true).open("/dev/null")?;
    rustix::stdio::dup2_stderr(&nowhere)?;
    Ok(rustix::stdio::dup2_stdout(&nowhere)?)
}
