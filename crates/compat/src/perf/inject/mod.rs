//! `perf inject`.

mod output;

use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{ArgAction, ValueHint};
use tracemill_engine::Faults;
use tracemill_model::Source;
use tracemill_perf::inject::{Injection, Observer, Placement};
use tracemill_perf::{PerfData, Settings};

use super::Error;
use crate::Console;
use crate::lacking::hidden_flags;

const LACKING: &str = "s--sched-stat --jit k--vmlinux --ignore-vmlinux --kallsyms --itrace --strip \
    --known-build-ids --vm-time-correlation --guest-data --guestmount --unwind-style \
    --convert-callchain --aslr";

#[derive(clap::Args, Debug)]
#[command(args_override_self = true, args = hidden_flags(LACKING))]
pub struct Flags {
    /// Add the build-ids of the binaries that samples refer to
    #[arg(short, long)]
    build_ids: bool,
    /// Add the build-ids of all binaries that are mapped
    #[arg(long)]
    buildid_all: bool,
    /// Drop the mappings that no sample refers to, and put build-ids in the others
    #[arg(short = 'B', long)]
    mmap2_buildids: bool,
    /// Put build-ids in all mappings
    #[arg(long)]
    mmap2_buildid_all: bool,
    /// The recording; `-` is standard input
    #[arg(short, long, value_name = "FILE", default_value = "-", value_hint = ValueHint::AnyPath)]
    input: PathBuf,
    /// Where to write; `-` is standard output, in the layout of a pipe
    #[arg(short, long, value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    output: PathBuf,
    /// No effect: a recording is read whoever owns it
    #[arg(short, long)]
    force: bool,
    /// No effect
    #[arg(short, long, action = ArgAction::Count)]
    verbose: u8,
    /// To perf, `-j` is `--jit`. It has no number then, which tells it from tracemill's own.
    #[arg(short, long, hide = true, num_args = 0..=1, default_missing_value = "4294967295")]
    jobs: Option<NonZeroUsize>,
}

impl Flags {
    /// Of several flags, perf obeys the first in this order.
    fn injection(&self) -> Injection {
        let choices = [
            (self.buildid_all, Placement::Table, false),
            (self.build_ids, Placement::Table, true),
            (self.mmap2_buildid_all, Placement::Mappings, false),
            (self.mmap2_buildids, Placement::Mappings, true),
        ];
        let chosen = choices.into_iter().find(|(is_given, ..)| *is_given);
        chosen.map_or_else(Injection::default, |(_, placement, is_for_hits)| Injection {
            placement: Some(placement),
            is_for_hits,
        })
    }
}

pub(super) fn run(
    flags: &Flags,
    console: &Console<'_>,
    out: &mut (dyn io::Write + Send),
) -> Result<Faults, Error> {
    if flags.jobs.is_some_and(|jobs| jobs.get() == u32::MAX as usize) {
        let cause = "tracemill does not have perf's --jit; use the real perf for it";
        return Err(Error::Usage(cause.to_owned()));
    }
    if flags.input == Path::new("-") && io::stdin().is_terminal() {
        return Err("name a recording with -i, or pipe one in".to_owned().into());
    }
    if flags.output == Path::new("-") && console.is_terminal {
        return Err("a recording is not for a terminal; name a file with -o".to_owned().into());
    }
    let trace = PerfData::open(&flags.input, Settings::default())?;
    output::refuse_input(&flags.output, &flags.input, &trace)?;
    let (injection, mut faults) = (flags.injection(), Faults::default());
    (console.start)(injection.passes() * trace.streams().iter().map(|it| it.size).sum::<u64>());
    faults.extend(trace.faults());
    let observer =
        &mut Observer { progress: console.progress, fault: &mut |fault| faults.extend([fault]) };
    let left_out = output::write(&flags.output, out, |destination| {
        injection.run(&trace, destination, observer)
    })?;
    for number in left_out {
        (console.warn)(&format!(
            "feature section {number} is too large for a pipe, and is left out; -o FILE keeps it"
        ));
    }
    if faults.first.iter().any(|fault| !fault.kind.is_harmless()) {
        (console.warn)("the input is not whole; the output has every record that could be read");
    }
    Ok(faults)
}
