//! One recording, from the first check to the finished file.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::thread;
use std::time::Duration;

use tracemill_ftrace::write::Metadata;
use tracemill_model::{Account, Stream};
use tracemill_store::{Ending, Lane, Sink};

use crate::describe::{self, describe};
use crate::drain::{self, Drain, Tally};
use crate::events::Catalog;
use crate::output::{Destination, Output, Saved};
use crate::plan::Plan;
use crate::setup::Setup;
use crate::signals::Signals;
use crate::stop::Reason;
use crate::supervisor::Supervisor;
use crate::tracefs::Tracefs;
use crate::workload::Held;
use crate::{Companion, Error, Warn, host};

#[derive(Clone, Copy)]
pub struct Observer<'a> {
    pub warn: Warn,
    /// Is called when tracing is on, before the command starts.
    pub start: &'a dyn Fn(),
    /// Is called about ten times a second.
    pub status: &'a dyn Fn(Status),
    /// Is called when tracing is off, before the last events are saved.
    pub stop: &'a dyn Fn(&Reason),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Status {
    pub elapsed: Duration,
    pub events: u64,
    pub lost: u64,
    /// In bytes.
    pub stored: u64,
}

/// The end of a run that has left a recording.
#[derive(Debug)]
pub struct Outcome {
    pub saved: Saved,
    pub status: Status,
    /// If the command ended by itself.
    pub command_status: Option<u8>,
    /// What cut the recording short, or kept it from being finished.
    pub failure: Option<Error>,
    /// If the file has all that was read, and the run has met with nothing that needs explaining.
    pub accounts: Option<Accounts>,
}

/// By the buffer's name and the CPU.
#[derive(Debug)]
pub struct Accounts(BTreeMap<(String, u32), Account>);

impl Accounts {
    fn of_all(drains: &[Drain], setup: &Setup) -> Option<Self> {
        let named = |(Lane { buffer, cpu }, account): (Lane, Option<_>)| {
            Some(((setup.buffers[buffer].name.clone(), cpu), account?))
        };
        drains.iter().flat_map(Drain::accounts).map(named).collect::<Option<_>>().map(Self)
    }

    pub fn of(&self, stream: &Stream) -> Option<Account> {
        self.0.get(&(stream.instance.clone().unwrap_or_default(), stream.cpu?)).copied()
    }
}

/// An error means that nothing was recorded, and that the command has not run.
pub fn record(
    plan: &Plan,
    to: &Destination,
    companion: Option<&dyn Companion>,
    threads: NonZeroUsize,
    observer: Observer<'_>,
) -> Result<Outcome, Error> {
    let mut tracers = plan.buffers.iter().filter_map(|buffer| buffer.tracer.as_deref());
    tracers.try_for_each(crate::settings::refuse_latency_tracer)?;
    let (top, warn) = (Tracefs::find()?, observer.warn);
    let held = match companion {
        Some(companion) => Some(Held::start_in(&plan.command, &companion.variables())?),
        None => Held::if_any(&plan.command)?,
    };
    let signals = Signals::catch()?;
    host::raise_open_files();
    let mut setup = Setup::new(&top, plan, held.as_ref().map(Held::pid), warn)?;
    let (metadata, mut drains) = prepare(&mut setup, plan, threads, warn)?;
    // All threads that start from here on have a part in keeping up with a flood.
    let priority = host::Priority::raise();
    let output = Output::open(to, &metadata, warn)?;
    drop(metadata);
    let stored = output.sink().counters().stored;
    if to.collector.is_none() && to.settings.max_size.is_some_and(|size| stored > size / 2) {
        warn(&format!(
            "formats and symbols alone take {} KiB, so the recording will outgrow its limit",
            stored.div_ceil(1024)
        ));
    }

    let sink = output.sink();
    let tally = Tally { stops_on_loss: plan.stop.on_loss, ..Tally::default() };
    let mut supervisor =
        Supervisor::new((plan, to), (sink, &tally), (observer, companion), &signals, &top);
    let reason = match supervisor.trace(&mut setup, &mut drains, held) {
        Ok(reason) => reason,
        Err(error) => {
            output.discard(warn);
            return Err(error);
        }
    };
    drop(priority);
    let has_met_condition = supervisor.has_met_condition;
    let status = supervisor.conclude(&reason, &mut drains, &top);
    let accounts = Accounts::of_all(&drains, &setup);

    // An instance that is open cannot be removed.
    drop(drains);
    if plan.keeps_setup {
        setup.journal.forget();
    }
    let is_safe = sink.sync().is_ok();
    let failure = thread::scope(|scope| {
        // The kernel takes its time to let go, and the file need not wait for that.
        let finisher = thread::Builder::new().spawn_scoped(scope, || finish(sink, &tally));
        drop(setup);
        if is_safe {
            signals.allow_death();
        }
        finisher.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(|| finish(sink, &tally))
    });
    signals.allow_death();
    let command_status = if let Reason::Command(status) = reason { Some(status) } else { None };
    let is_plain = failure.is_none() && to.collector.is_none() && !has_met_condition;
    let accounts = accounts.filter(|_| is_plain);
    Ok(Outcome { saved: output.saved(), status, command_status, failure, accounts })
}

fn prepare(
    setup: &mut Setup,
    plan: &Plan,
    threads: NonZeroUsize,
    warn: Warn,
) -> Result<(Metadata, Vec<Drain>), Error> {
    let buffers: Vec<_> =
        setup.buffers.iter().map(|buffer| (buffer.name.clone(), buffer.folder.clone())).collect();
    let mut events: Vec<_> = match plan.saves_all_formats {
        true => Catalog::read(&setup.top)?.events,
        false => setup.buffers.iter().flat_map(|buffer| buffer.events.keys().cloned()).collect(),
    };
    events.sort();
    events.dedup();
    let mut metadata = describe(&setup.top, &buffers, &events, warn)?;
    if plan.saves_date {
        metadata.options.push(describe::date(&buffers[0].1, &metadata.buffers[0].clock)?);
    }
    for (_, folder) in buffers.iter().filter(|(_, folder)| folder.has("buffer_percent")) {
        setup.journal.set(folder, "buffer_percent", drain::WAKING_PERCENT)?;
    }
    let drains = Drain::open(&buffers, &metadata, false, threads)?;
    Ok((metadata, drains))
}

/// Gives the first failure, and that of finishing.
pub(crate) fn finish(sink: &dyn Sink, tally: &Tally) -> Option<Error> {
    let failure = tally.failure.lock().clone();
    let ending = failure.as_ref().map_or(Ending::Whole, |e| Ending::CutShort(e.to_string()));
    match (failure, sink.finish(ending).err().map(Error::from)) {
        (Some(first), Some(last)) if first.to_string() != last.to_string() => {
            Some(Error::new(format!("{first}. Then: {last}")))
        }
        (first, last) => first.or(last),
    }
}
