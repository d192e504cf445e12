//! Standard output, messages, the progress bar and the exit status.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use tracemill_compat::Console;
use tracemill_engine::Faults;
use tracemill_model::printable;

const SHOWN_FAULTS: usize = 10;
/// Shorter work shows no bar.
const PATIENCE: Duration = Duration::from_millis(500);

pub enum Failure {
    /// Standard output took no more.
    Write(io::Error),
    Other(String),
    /// The output has said all, and only the exit status is left to give.
    Status(u8),
}

pub fn failure(cause: impl ToString) -> Failure {
    Failure::Other(cause.to_string())
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Write(error)
    }
}

/// Standard output with no line buffer, as it is written in large pieces.
pub fn output() -> io::Result<File> {
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

/// Runs a stand-in for another tool, with a progress bar beside its output.
pub fn with_console<T>(threads: NonZeroUsize, run: impl FnOnce(&Console<'_>) -> T) -> T {
    let progress = Progress::beside_output();
    run(&Console {
        threads,
        is_terminal: io::stdout().is_terminal(),
        warn: &warn,
        start: &|total| progress.start(total),
        progress: &|more| progress.advance(more),
    })
}

pub fn warn(message: &str) {
    say("warning", AnsiColor::Yellow.on_default(), message);
}

fn say(label: &str, style: Style, message: &str) {
    // There is nowhere else to report that standard error fails.
    _ = writeln!(anstream::stderr(), "tracemill: {style}{label}:{style:#} {}", printable(message));
}

pub fn conclude(outcome: Result<Faults, Failure>) -> ExitCode {
    let error = |message: &str| say("error", AnsiColor::Red.on_default().bold(), message);
    match outcome {
        Ok(mut faults) => {
            let doubts: Vec<_> =
                faults.first.extract_if(.., |fault| fault.kind.is_harmless()).collect();
            doubts.iter().take(SHOWN_FAULTS).for_each(|doubt| warn(&doubt.to_string()));
            faults.first.iter().take(SHOWN_FAULTS).for_each(|fault| error(&fault.to_string()));
            if let more @ 1.. =
                faults.first.len().saturating_sub(SHOWN_FAULTS) as u64 + faults.omitted
            {
                error(&format!("and {more} more faults"));
            }
            return u8::from(!faults.first.is_empty()).into();
        }
        Err(Failure::Write(cause)) if cause.kind() == io::ErrorKind::BrokenPipe => {
            return ExitCode::SUCCESS;
        }
        Err(Failure::Write(cause)) => error(&format!("cannot write the output: {cause}")),
        Err(Failure::Other(message)) => error(&message),
        Err(Failure::Status(status)) => return status.into(),
    }
    2.into()
}

/// A bar on standard error, if that is a terminal and the work is long. It goes when dropped.
pub struct Progress {
    bar: ProgressBar,
    may_show: bool,
}

impl Progress {
    /// For work that writes only at its end.
    pub fn before_output() -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {eta} left");
        let bar = ProgressBar::hidden()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Self {
            bar: bar.with_finish(ProgressFinish::AndClear),
            may_show: io::stderr().is_terminal(),
        }
    }

    /// A bar would garble lines that go to the terminal, which show progress by themselves.
    pub fn beside_output() -> Self {
        let progress = Self::before_output();
        Self { may_show: progress.may_show && !io::stdout().is_terminal(), ..progress }
    }

    pub fn start(&self, total: u64) {
        self.bar.set_length(total);
    }

    pub fn advance(&self, more: u64) {
        if self.may_show {
            if self.bar.is_hidden() && self.bar.elapsed() > PATIENCE {
                self.bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            self.bar.inc(more);
        }
    }
}
