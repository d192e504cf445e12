//! The formats that are one file, to be looked at.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use tracemill_analysis::check::Verdict;
use tracemill_analysis::profile::Profiles;
use tracemill_analysis::spans::{Plan, Request};
use tracemill_engine::{Faults, Run};
use tracemill_model::TimeUnit;
use tracemill_output::{Flame, Page, perfetto};
use tracemill_rewrite::NewFile;

use super::Job;
use crate::console::{self, Failure, Progress, failure};
use crate::input::with_run;

/// A file that appears when it is whole, or standard output.
struct Output<'a> {
    path: &'a Path,
    new: Option<NewFile>,
}

impl<'a> Output<'a> {
    fn create(job: &Job<'a>) -> Result<Self, Failure> {
        let new = (job.output != Path::new("-")).then(|| NewFile::create(job.output, job.inputs));
        Ok(Self { path: job.output, new: new.transpose().map_err(failure)? })
    }

    fn write<T>(
        self,
        write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<T>,
    ) -> Result<T, Failure> {
        let write = |file: &File| {
            let mut out = BufWriter::new(file);
            write(&mut out).and_then(|result| out.flush().map(|()| result))
        };
        let Some(new) = self.new else { return Ok(write(&console::output()?)?) };
        let blame = |cause| failure(format!("cannot write {}: {cause}", self.path.display()));
        let result = write(new.file()).map_err(blame)?;
        new.finish().map_err(failure)?;
        Ok(result)
    }
}

fn read<T>(job: &Job<'_>, take: impl FnOnce(Run<'_>) -> T) -> T {
    with_run(job.selector, job.threads, &Progress::before_output(), take)
}

pub fn perfetto<'a>(job: &Job<'a>, plan: &'a Plan<'a>) -> Result<Faults, Failure> {
    let output = Output::create(job)?;
    if output.new.is_none() && io::stdout().is_terminal() {
        return Err(failure("a Perfetto trace is not text. Name a file with -o, or use a pipe"));
    }
    let has = |unit| job.selector.timeline.streams().any(|stream| stream.clock.unit == unit);
    if has(TimeUnit::Ticks) {
        console::warn(
            "Perfetto shows each tick of the trace's clock as a nanosecond, so its durations are not times",
        );
    } else if has(TimeUnit::Untimed) {
        console::warn("events with no timestamps are all at the time 0");
    }
    output.write(|out| read(job, |run| perfetto::write(plan, run, out)))
}

pub fn html<'a>(job: &Job<'a>, plan: &'a Plan<'a>) -> Result<Faults, Failure> {
    let output = Output::create(job)?;
    let verdict = read(job, |run| Verdict::of_run(plan.timeline, job.selector, run));
    let page = Page { plan, selection: job.selection, paths: job.inputs, verdict: &verdict };
    output.write(|out| page.write(&|take| read(job, take), out))?;
    Ok(verdict.faults)
}

/// `write` is one of [`Flame`]'s.
pub fn flame<'a>(
    job: &Job<'a>,
    plan: &'a Plan<'a>,
    write: impl FnOnce(&Flame<'_>, &mut dyn Write) -> io::Result<()>,
) -> Result<Faults, Failure> {
    let is_chosen = *job.request != Request::default();
    let output = Output::create(job)?;
    let stacks = (!is_chosen).then(|| read(job, |run| Profiles::of_stacks(job.selector, run)));
    let (profiles, chooser) = match stacks.filter(|stacks| !stacks.all.is_empty()) {
        Some(stacks) => (stacks, "--event"),
        None => (
            read(job, |run| Profiles::of_spans(plan, &run, |kind| is_chosen || kind.nests())),
            "--kind",
        ),
    };
    let Some((profile, others)) = profiles.all.split_first() else {
        profiles.faults.first.iter().take(1).for_each(|fault| console::warn(&fault.to_string()));
        return Err(failure(if is_chosen {
            "no such span is complete in the trace, or selected. `tracemill spans` says why"
        } else {
            "no samples, stack events or call graphs are in the trace, or selected. Record them with `perf record -g`, trace-cmd's -T or its -p function_graph; or draw spans, with --kind or with --begin and --end"
        }));
    };
    if !others.is_empty() {
        let others: Vec<_> = others.iter().take(10).map(|other| &*other.name).collect();
        console::warn(&format!(
            "these are the stacks of {}. {chooser} chooses others: {}",
            profile.name,
            others.join(", ")
        ));
    }
    let flame = Flame { profiles: &profiles, profile };
    flame.shortfall().iter().for_each(|shortfall| console::warn(shortfall));
    output.write(|out| write(&flame, out))?;
    Ok(profiles.faults)
}
