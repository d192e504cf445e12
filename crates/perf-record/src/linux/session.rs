//! A recording from its start to its end.

use std::fs::File;
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use tracemill_perf::write::{Destination, Outline};
use tracemill_perf::{attr_flag, feature};
use tracemill_record::host::raise_open_files;
use tracemill_record::signals::Signals;
use tracemill_record::tracefs::Tracefs;
use tracemill_record::workload::{Held, Running};

use super::attr::{self, Abilities, Template, USER_REGISTERS};
use super::buffer::Buffer;
use super::drain::Drain;
use super::existing::Existing;
use super::output::Staged;
use super::records::Records;
use super::sink::Sink;
use super::target::Target;
use super::tracepoints::Tracepoints;
use super::{description, events};
use crate::{CallGraph, Error, Output, Plan, Source, Summary, Tasks, Warn};

/// This many batches, each under 1 MiB, can wait while the disk or the pipe stalls.
const MOST_BATCHES: usize = 64;

/// All that the kernel has agreed to. Only an event that tracks tasks may be enabled.
struct Prepared<'a> {
    template: Template<'a>,
    target: Target,
    buffers: Vec<Buffer>,
}

/// Records until the command or the tasks end, or a signal asks to stop.
pub fn record(plan: &Plan, output: Output<'_>, warn: Warn<'_>) -> Result<Summary, Error> {
    let (name, path) = match output {
        Output::Path(path) => (path.display().to_string(), Some(path)),
        Output::Standard(_) => ("the output".to_owned(), None),
    };
    let cannot_write = |error: io::Error| Error::new(format!("cannot write {name}: {error}"));
    let hold = if path.is_some() { Held::start } else { Held::start_off_stdout };
    let held = (!plan.command.is_empty()).then(|| hold(&plan.command)).transpose()?;
    let (mut special, regular, mut staged);
    (special, staged) = (None, None);
    let destination = match output {
        Output::Standard(out) => Destination::Pipe(out),
        Output::Path(path) if path.metadata().is_ok_and(|existing| !existing.is_file()) => {
            let opened = File::options().write(true).open(path).map_err(cannot_write)?;
            Destination::Pipe(special.insert(opened))
        }
        Output::Path(path) => {
            regular = Staged::create(path).map_err(cannot_write)?;
            staged = Some(regular.1);
            Destination::File(&regular.0)
        }
    };
    let signals = Signals::catch()?;
    let (prepared, outline, first) = prepare(plan, held.as_ref().map(Held::pid), warn)?;
    let Prepared { template, mut target, mut buffers } = prepared;
    let sink = Sink::new(destination, outline, plan.compression, first).map_err(cannot_write)?;
    if signals.wants_stop() {
        return Err(Error::new("interrupted before the recording began"));
    }
    let placed = staged.map(Staged::place).transpose().map_err(cannot_write)?;
    if plan.tasks != Tasks::Command {
        enable(&buffers, false)?;
    }
    let mut command = held.map(Held::release).transpose()?;
    let is_file = placed.map(|placed| placed.keep()).is_some();

    let written = thread::scope(|scope| {
        let (sender, batches) = mpsc::sync_channel(MOST_BATCHES);
        let drain = Drain::new(&mut buffers, template, sender);
        let is_over =
            || signals.wants_stop() || command.as_mut().and_then(Running::try_wait).is_some();
        let thread = thread::Builder::new().name("drain".into());
        thread.spawn_scoped(scope, || drain.run(&signals, is_over, || target.check_cpus(warn)))?;
        sink.run(batches)
    });
    let is_cut_short = written.is_err() || plan.tasks != Tasks::Command;
    let status = command.and_then(|command| end(command, is_cut_short, &signals));
    let size = match written {
        Ok(size) => Some(size),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => None,
        Err(error) if is_file => {
            let error = cannot_write(error);
            return Err(Error::new(format!("{error}. It holds the recording up to there")));
        }
        Err(error) => return Err(cannot_write(error)),
    };
    let counts = || buffers.iter().map(|buffer| buffer.counts);
    Ok(Summary {
        samples: counts().map(|counts| counts.samples).sum(),
        lost: counts().map(|counts| counts.lost).sum(),
        throttles: counts().map(|counts| counts.throttles).sum(),
        size,
        status,
    })
}

/// Also returns the recording's description and its first records. `command` is a pid.
fn prepare<'a>(
    plan: &'a Plan,
    command: Option<u32>,
    warn: Warn<'_>,
) -> Result<(Prepared<'a>, Outline, Vec<u8>), Error> {
    if matches!(plan.call_graph, Some(CallGraph::UserStack(_))) && USER_REGISTERS.is_none() {
        return Err(Error::new("tracemill cannot save this processor's registers; use -g"));
    }
    raise_open_files();
    let (mut events, mut tracing_data) = (plan.events.clone(), None);
    if events.iter().any(|event| event.source == Source::Tracepoints) {
        let mut tracepoints = Tracepoints::new(Tracefs::find()?);
        events = tracepoints.resolve(&events)?;
        tracing_data = Some((feature::TRACING_DATA, tracepoints.tracing_data(warn)));
    }
    // Tasks that exist are tracked from before they are listed, and on more CPUs than are sampled.
    let has_tracker = plan.tasks != Tasks::Command || plan.cpus.is_some();
    let tracker = if has_tracker { events.len() } else { 0 };
    events.extend(has_tracker.then(attr::dummy));
    let template = Template::new(plan, Abilities::of_running_kernel(), events.len() > 1);
    let target = Target::find(plan, command)?;
    // What is read below needs descriptors too, and would be left out in silence without them.
    let spare: io::Result<Vec<_>> = (0..4).map(|_| io::pipe()).collect();
    let (attrs, instances) = events::open(events, template, &target, tracker, warn)?;
    drop(spare);
    let buffers = Buffer::map_all(instances, plan.buffer_size)?;

    let records = Records::new(template.has_ids);
    let mut existing = Existing::new(records, plan.has_build_ids, template.has_data_mappings());
    if attrs.iter().any(|attr| !attr.is(attr_flag::EXCLUDE_KERNEL)) {
        existing.add_kernel(warn);
    }
    match (&plan.tasks, command) {
        // It has this name for the moment between its first sample and the kernel's record of it.
        (Tasks::Command, Some(pid)) => existing.records.name(pid, pid, b"perf-exec"),
        (Tasks::All, _) => {
            enable(&buffers, true)?;
            existing.add_all_processes();
        }
        _ => {
            enable(&buffers, true)?;
            existing.add_processes_of(target.threads.iter().flatten().copied());
        }
    }
    let mut outline = description::outline(plan, &target, attrs);
    outline.features.extend(tracing_data);
    Ok((Prepared { template, target, buffers }, outline, existing.records.bytes))
}

/// Either the event that tracks tasks, or the others.
fn enable(buffers: &[Buffer], tracks: bool) -> Result<(), Error> {
    let mut instances = buffers.iter().flat_map(Buffer::instances).filter(|it| it.tracks == tracks);
    let outcome = instances.try_for_each(|instance| instance.descriptor.set_enabled(true));
    outcome.map_err(|error| Error::new(format!("cannot enable the events: {error}")))
}

/// Waits for the command, until a further signal. If the recording `is_cut_short` or was stopped,
/// one that still runs is asked to end, and its status means nothing.
fn end(mut command: Running, is_cut_short: bool, signals: &Signals) -> Option<u8> {
    let is_stopped = signals.wants_stop();
    let is_ended = command.try_wait().is_none() && (is_stopped || is_cut_short);
    if is_ended {
        command.terminate();
    }
    signals.allow_death();
    while command.try_wait().is_none() {
        signals.wait(Duration::from_secs(1));
    }
    command.try_wait().filter(|_| !is_stopped && !is_ended)
}
