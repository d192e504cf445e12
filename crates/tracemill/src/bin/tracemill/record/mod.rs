//! Puts the parts together for `record` and `list`.

mod app;
mod flags;
mod list;
mod status;
pub mod trace_cmd;

use std::num::NonZeroUsize;
use std::path::Path;

use clap::Subcommand;
use flags::RecordFlags;
use list::ListFlags;
use status::{StatusLine, say};
use tracemill_analysis::check::Verdict;
use tracemill_engine::{Faults, Selection, Selector};
use tracemill_output::check::CheckView;
use tracemill_record::{Accounts, Destination, Observer, Outcome, Plan, Reason};
use tracemill_store::STORED;

use crate::console::{self, Failure, Progress, failure};
use crate::input::with_run;

/// The verdict is reached on the machine under study, so it takes no more CPUs than it needs.
const EVENTS_FOR_A_THREAD: u64 = 10_000_000;

#[derive(Subcommand)]
pub enum Command {
    /// Record the kernel's events or an application's, to a trace that can be read at any moment
    #[command(after_help = "\
Examples:
  tracemill record -e sched -- make -j8
  tracemill record -e 'kvmmmu/*' -e kvm:kvm_exit -f 'exit_reason == 48' --max-size 20G --stop-on-loss
  tracemill record --tracer function_graph --graph vfs_read --only-command -- cat /etc/passwd
  tracemill record -e block --snapshot --stop-when 'block_rq_error: error == -5' --after 1s
  tracemill record --app --snapshot --stop-when 'app:request_end: duration > 5000000' -- ./server

Exit status:
  that of the command, if it ended the run, and otherwise 0
  2  recording could not start, or was cut short")]
    Record(Box<RecordFlags>),
    /// List what the running kernel can record
    #[command(after_help = "\
Examples:
  tracemill list
  tracemill list --fields 'kvm:kvm_ex*'
  tracemill list --functions 'vfs_*'")]
    List(ListFlags),
}

pub fn run(command: &Command, threads: NonZeroUsize) -> Result<Faults, Failure> {
    match command {
        Command::Record(flags) => {
            let plan = flags.plan().map_err(failure)?;
            let (to, is_quiet) = (flags.destination(), flags.quiet);
            let command_status = match flags.app_alone().map_err(failure)? {
                Some(path) => app::alone(&flags.app, &plan, &path, is_quiet, threads)?,
                None if flags.app.is_given() => {
                    app::with_kernel(&flags.app, &plan, &to, is_quiet, threads)?
                }
                None => record(&plan, &to, is_quiet, threads)?.command_status,
            };
            match command_status {
                Some(status @ 1..) => Err(Failure::Status(status)),
                _ => Ok(Faults::default()),
            }
        }
        Command::List(flags) => list::run(flags).map(|()| Faults::default()),
    }
}

pub fn record(
    plan: &Plan,
    to: &Destination,
    is_quiet: bool,
    threads: NonZeroUsize,
) -> Result<Outcome, Failure> {
    let place = to.collector.clone().unwrap_or_else(|| to.path.display().to_string());
    let record =
        |observer: Observer<'_>| tracemill_record::record(plan, to, None, threads, observer);
    conclude(observe(plan, &place, is_quiet, record).map_err(failure)?, to, is_quiet, threads)
}

/// Tells the user how `record` goes.
fn observe<T>(
    plan: &Plan,
    place: &str,
    is_quiet: bool,
    record: impl FnOnce(Observer<'_>) -> T,
) -> T {
    let line = StatusLine::new(plan, is_quiet);
    let start = || {
        let save = format!(", and `kill -USR1 {}` saves", std::process::id());
        if !is_quiet && plan.command.is_empty() {
            say(&format!(
                "Recording to {place}; Ctrl-C stops{}",
                if plan.is_snapshot { &save } else { "" }
            ));
        }
    };
    let stop = |reason: &Reason| {
        line.clear();
        if !is_quiet && !matches!(reason, Reason::Signal | Reason::Command(0) | Reason::Failure) {
            say(&format!("Stopped, as {reason}"));
        }
    };
    let status = |status| line.show(status);
    record(Observer { warn: console::warn, start: &start, status: &status, stop: &stop })
}

/// Gives the file its encoding, and tells what it holds.
pub fn conclude(
    outcome: Outcome,
    to: &Destination,
    is_quiet: bool,
    threads: NonZeroUsize,
) -> Result<Outcome, Failure> {
    let Outcome { saved, status, failure: cut, accounts, .. } = &outcome;
    if let Some(remark) = saved.remark.as_ref().filter(|_| !is_quiet) {
        say(remark);
    }
    if let Some(path) = &saved.file {
        if let Some(encoding) = to.encoding.filter(|wish| *wish != STORED && cut.is_none()) {
            tracemill_rewrite::dat::reencode(path, encoding).map_err(failure)?;
        }
        if !is_quiet {
            let size = path.metadata().ok().filter(|_| cut.is_none()).map(|file| file.len());
            say(&format!("Saved {}: {}", path.display(), status::totals(status, size)));
            let more = usize::try_from(status.events / EVENTS_FOR_A_THREAD).unwrap_or(usize::MAX);
            let threads = threads.min(NonZeroUsize::MIN.saturating_add(more));
            say(&verdict(path, accounts.as_ref(), threads).unwrap_or_else(|cause| cause));
        }
    } else if !is_quiet {
        say(&format!("Sent: {}", status::totals(status, None)));
    }
    if is_quiet && status.lost > 0 {
        console::warn(&format!("{} events were lost; see `tracemill check`", status.lost));
    }
    cut.clone().map_or(Ok(outcome), |error| Err(failure(error)))
}

/// The events are read again only if the recorder cannot vouch for them. The recording is safe by
/// now, so Ctrl-C may cut this short.
fn verdict(
    path: &Path,
    accounts: Option<&Accounts>,
    threads: NonZeroUsize,
) -> Result<String, String> {
    let opened = tracemill_open::open(path, Default::default());
    let timeline = opened.map_err(|error| error.to_string())?.into_timeline();
    let selector = Selector::new(&timeline, &Selection::default()).map_err(|e| e.to_string())?;
    let vouched = accounts.and_then(|all| Verdict::of_accounts(&timeline, |stream| all.of(stream)));
    let verdict = vouched.unwrap_or_else(|| {
        with_run(&selector, threads, &Progress::before_output(), |run| {
            Verdict::of_run(&timeline, &selector, run)
        })
    });
    Ok(CheckView { verdict: &verdict, paths: &[path.to_owned()], has_colour: false }.summary())
}
