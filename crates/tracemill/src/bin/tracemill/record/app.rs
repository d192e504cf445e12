//! Puts the parts together for `record --app`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use tracemill_collect::{Collected, Collector, record_alone};
use tracemill_probe_buffer::{Level, Selection, Settings};
use tracemill_record::events::Catalog;
use tracemill_record::tracefs::Tracefs;
use tracemill_record::{Destination, Plan, Reason, Status};

use super::flags::size;
use super::status::{say, totals};
use crate::console::{self, Failure, failure};

const APP: &str = "Applications that use tracemill-probe";

#[derive(Args)]
pub struct AppFlags {
    /// Record the events of the command and its children, as CTF. Globs go between commas, and
    /// one that starts with ! leaves events out. This alone needs no root
    #[arg(long, value_name = "GLOB", num_args = 0..=1, default_missing_value = "*", help_heading = APP,
        requires = "command", conflicts_with_all = ["max_size", "keep"])]
    app: Vec<String>,
    /// Only events up to this level: error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", requires = "app", help_heading = APP)]
    app_level: Option<Level>,
    /// The buffer for each thread [default: 4M, or 1M with --snapshot]
    #[arg(long, value_name = "SIZE", value_parser = size, requires = "app", help_heading = APP)]
    app_buffer: Option<u64>,
    /// The most that all threads' buffers take together [default: enough for 256]
    #[arg(long, value_name = "SIZE", value_parser = size, requires = "app", help_heading = APP)]
    app_memory: Option<u64>,
}

impl AppFlags {
    pub fn is_given(&self) -> bool {
        !self.app.is_empty()
    }

    fn settings(&self, ring_size: Option<u64>) -> Settings {
        let selection =
            Selection { globs: self.app.join(","), level: self.app_level.unwrap_or(Level::Trace) };
        let (ring_size, memory) = (self.app_buffer.or(ring_size), self.app_memory);
        Settings { selection, ring_size, memory, ..Settings::default() }
    }
}

/// Returns the command's status, if its end was the recording's.
pub fn alone(
    flags: &AppFlags,
    plan: &Plan,
    path: &Path,
    is_quiet: bool,
    threads: NonZeroUsize,
) -> Result<Option<u8>, Failure> {
    let collector = collector(plan, flags.settings(plan.buffers[0].size), path, is_quiet)?;
    let place = path.display().to_string();
    let reason =
        super::observe(plan, &place, is_quiet, |observer| record_alone(plan, &collector, observer));
    let status =
        if let Reason::Command(status) = reason.map_err(failure)? { Some(status) } else { None };
    conclude(collector, path, status.is_some(), is_quiet, threads).map(|()| status)
}

/// The application's events go to a folder beside the kernel's file.
pub fn with_kernel(
    flags: &AppFlags,
    plan: &Plan,
    to: &Destination,
    is_quiet: bool,
    threads: NonZeroUsize,
) -> Result<Option<u8>, Failure> {
    if plan.buffers[0].clock.as_ref().is_some_and(|clock| clock != "mono") {
        return Err(failure(
            "--app: applications read the clock mono, so with another --clock the two traces would not merge",
        ));
    }
    let catalog = Tracefs::find().and_then(|top| Catalog::read(&top)).map_err(failure)?;
    let (mut of_kernel, mut of_app) = (plan.clone(), plan.clone());
    (of_kernel.stop.on_events, of_app.stop.on_events) =
        plan.stop.on_events.iter().cloned().partition(|choice| {
            choice.is_marker() || catalog.find(&choice.pattern).is_ok_and(|found| !found.is_empty())
        });
    let path: PathBuf = match to.path.extension().is_some_and(|it| it == "dat") {
        true => to.path.with_extension("ctf"),
        false => to.path.with_added_extension("ctf"),
    };
    let collector = collector(&of_app, flags.settings(None), &path, is_quiet)?;
    let place = to.path.display().to_string();
    let outcome = super::observe(plan, &place, is_quiet, |observer| {
        tracemill_record::record(&of_kernel, to, Some(&collector), threads, observer)
    });
    let outcome = outcome.map_err(failure)?;
    let status = outcome.command_status;
    let of_kernel = super::conclude(outcome, to, is_quiet, threads);
    match (of_kernel, conclude(collector, &path, status.is_some(), is_quiet, threads)) {
        (Err(first), Err(Failure::Other(second))) => {
            console::warn(&second);
            Err(first)
        }
        (of_kernel, of_app) => of_kernel.and(of_app).map(|()| status),
    }
}

fn collector(
    plan: &Plan,
    settings: Settings,
    path: &Path,
    is_quiet: bool,
) -> Result<Collector, Failure> {
    Collector::new(plan, settings, path, if is_quiet { |_| {} } else { say }, console::warn)
        .map_err(failure)
}

fn conclude(
    collector: Collector,
    path: &Path,
    has_command_ended: bool,
    is_quiet: bool,
    threads: NonZeroUsize,
) -> Result<(), Failure> {
    if let Some(pid) = collector.survivors().first().filter(|_| has_command_ended) {
        console::warn(&format!(
            "the recording has ended with the command, but its process {pid} still runs"
        ));
    }
    let Collected { summary, remarks } = collector.finish().map_err(failure)?;
    if !is_quiet {
        let status = Status { events: summary.events, lost: summary.lost(), ..Status::default() };
        say(&format!("Saved {}: {}", path.display(), totals(&status, Some(summary.bytes))));
        say(&super::verdict(path, None, threads).unwrap_or_else(|cause| cause));
    }
    remarks.iter().for_each(|remark| console::warn(remark));
    Ok(())
}
