//! What the main thread does while tracing is on: it waits for a reason to stop, and meanwhile
//! learns names and symbols and reports the status.

use std::time::{Duration, Instant};
use std::{fs, io, thread};

use tracemill_ftrace::write::FileOption;
use tracemill_store::{Sink, Update};

use crate::drain::{self, Drain, Tally};
use crate::names::Names;
use crate::setup::Setup;
use crate::signals::Signals;
use crate::stop::{Reason, Watch};
use crate::tracefs::Tracefs;
use crate::workload::{Held, Running};
use crate::{Companion, Destination, Error, Observer, Plan, Status, describe, host};

const TICK: Duration = Duration::from_millis(100);
const COMPANION_PERIOD: Duration = Duration::from_millis(10);
/// How often to see whether tracing is still on.
const SWITCH_PERIOD: Duration = Duration::from_millis(500);
/// How often to see whether modules have brought new symbols.
const MODULES_PERIOD: Duration = Duration::from_secs(5);

pub(crate) struct Supervisor<'a> {
    plan: &'a Plan,
    observer: Observer<'a>,
    companion: Option<&'a dyn Companion>,
    signals: &'a Signals,
    sink: &'a dyn Sink,
    tally: &'a Tally,
    names: Names,
    /// Those whose symbols the recording has.
    modules: Vec<String>,
    /// How much may be stored after a stop condition.
    room_after: u64,
    /// The run may still end for another reason, within `--after`.
    pub has_met_condition: bool,
    command: Option<(u32, Running)>,
    start: Instant,
}

impl<'a> Supervisor<'a> {
    pub fn new(
        (plan, to): (&'a Plan, &Destination),
        (sink, tally): (&'a dyn Sink, &'a Tally),
        (observer, companion): (Observer<'a>, Option<&'a dyn Companion>),
        signals: &'a Signals,
        top: &Tracefs,
    ) -> Self {
        Self {
            plan,
            observer,
            companion,
            signals,
            sink,
            tally,
            names: Names::new(top),
            modules: loaded_modules(),
            room_after: to.settings.max_size.map_or(u64::MAX, |size| {
                size.saturating_sub(sink.counters().stored).max(size / 2) / 2
            }),
            has_met_condition: false,
            command: None,
            start: Instant::now(),
        }
    }

    /// Lasts as long as tracing is on. Once the command runs, a failure goes to the tally.
    pub fn trace(
        &mut self,
        setup: &mut Setup,
        drains: &mut [Drain],
        held: Option<Held>,
    ) -> Result<Reason, Error> {
        let (sink, tally) = (self.sink, self.tally);
        let no_thread = |error: io::Error| Error::system("start a thread", &error);
        let (stopped, stop) = io::pipe().map_err(no_thread)?;
        let (followed, idle) =
            drains.split_at_mut(if self.plan.is_snapshot { 0 } else { drains.len() });
        thread::scope(|scope| {
            // Leaving this scope in any way closes it, which ends the threads.
            let _stop = stop;
            for drain in followed {
                let follow = || tally.note(drain.follow(&stopped, sink, tally));
                let thread = thread::Builder::new().name("drain".into());
                thread.spawn_scoped(scope, follow).map_err(no_thread)?;
            }
            setup.hide_recorder(self.plan)?;
            if self.signals.wants_stop() {
                return Err(Error::new("a signal came before the recording had started"));
            }
            setup.switch(true)?;
            self.start = Instant::now();
            let mut watch = Watch::arm(&self.plan.stop, &setup.buffers[0], &mut setup.journal)?;
            (self.observer.start)();
            self.command =
                held.map(|held| Ok::<_, Error>((held.pid(), held.release()?))).transpose()?;
            self.companion.inspect(|companion| companion.start());
            let reason = self.wait(&mut watch, setup, idle);
            tally.note(setup.switch(false));
            self.companion.inspect(|companion| companion.stop());
            Ok(reason.unwrap_or_else(|error| {
                tally.note(Err(error));
                Reason::Failure
            }))
        })
    }

    /// Once tracing is off: saves what is left in the buffers, and the last names and symbols.
    pub fn conclude(mut self, reason: &Reason, drains: &mut [Drain], top: &Tracefs) -> Status {
        let (sink, tally, elapsed) = (self.sink, self.tally, self.start.elapsed());
        (self.observer.stop)(reason);
        self.command.iter_mut().for_each(|(_, command)| command.terminate());
        drain::on_all(drains, tally, |drain| drain.finish(sink, tally));
        tally.note(self.learn_names(true));
        tally.note(self.learn_symbols(top));
        Status { elapsed, ..self.status() }
    }

    fn wait(
        &mut self,
        watch: &mut Watch<'_>,
        setup: &Setup,
        idle: &mut [Drain],
    ) -> Result<Reason, Error> {
        let (stop, sink, tally) = (&self.plan.stop, self.sink, self.tally);
        let (mut next_tick, mut next_modules) = (self.start, self.start + MODULES_PERIOD);
        let (mut next_look, mut has_seen_pause) = (self.start, false);
        // Why, when, and how much had been stored by then.
        let mut met = None::<(Reason, Instant, u64)>;
        loop {
            if met.is_none()
                && let Some(reason) =
                    watch.check(tally)?.or_else(|| self.companion.and_then(Companion::reason))
            {
                self.has_met_condition = true;
                sink.update(Update::Hold)?;
                met = Some((reason, Instant::now(), sink.counters().packed));
                // What follows may overwrite a snapshot's buffers many times.
                if !stop.after.is_zero() {
                    drain::on_all(idle, tally, |drain| drain.finish(sink, tally));
                }
            }
            let mut pause =
                self.companion.map(|_| COMPANION_PERIOD).or(watch.period()).unwrap_or(TICK);
            if let Some((reason, time, packed)) = &met {
                pause = pause.min(stop.after.saturating_sub(time.elapsed()));
                if pause.is_zero() || *reason == Reason::Failure {
                    return Ok(reason.clone());
                } else if sink.counters().packed.saturating_sub(*packed) > self.room_after {
                    (self.observer.warn)(
                        "--after is cut short, to keep half of the window before it",
                    );
                    return Ok(reason.clone());
                }
            }
            if let Some(reason) = self.ordinary_end() {
                if let Some((condition, ..)) = met {
                    (self.observer.warn)(&format!("{condition}, and the run ends within --after"));
                }
                return Ok(reason);
            }
            let is_signalled = self.signals.take_save();
            self.companion.filter(|_| is_signalled).inspect(|companion| companion.save());
            if self.companion.is_some_and(Companion::take_save) || is_signalled {
                drain::on_all(idle, tally, |drain| drain.finish(sink, tally));
            }
            let now = Instant::now();
            if now >= next_tick {
                next_tick = now + TICK.mul_f32(0.9);
                self.learn_names(false)?;
                let (own, other) = (self.status(), self.companion.map(Companion::status));
                (self.observer.status)(other.map_or(own, |other| Status {
                    events: own.events + other.events,
                    lost: own.lost.saturating_add(other.lost),
                    stored: own.stored + other.stored,
                    ..own
                }));
            }
            if met.is_none() && now >= next_look && !has_seen_pause {
                next_look = now + SWITCH_PERIOD;
                // A stop condition turns it off too.
                if setup.is_paused() && watch.check(tally)?.is_none() {
                    has_seen_pause = true;
                    self.note_pause()?;
                }
            }
            if now >= next_modules {
                next_modules = now + MODULES_PERIOD;
                self.learn_symbols(&setup.top)?;
            }
            let left = stop.duration.map(|duration| duration.saturating_sub(self.start.elapsed()));
            self.signals.wait(left.map_or(pause, |left| left.min(pause)));
        }
    }

    fn ordinary_end(&mut self) -> Option<Reason> {
        let Plan { stop, buffers, .. } = self.plan;
        // Ctrl-C ends the command too, and is no failure of it.
        if self.signals.wants_stop() {
            return Some(Reason::Signal);
        }
        if self.tally.failure.lock().is_some() {
            return Some(Reason::Failure);
        }
        if let Some((pid, command)) = &mut self.command {
            // Its name can be had until it is waited for.
            self.names.look_up(pid.cast_signed());
            if let Some(status) = command.try_wait() {
                return Some(Reason::Command(status));
            }
        } else if buffers.iter().all(|buffer| have_ended(&buffer.tasks.pids)) {
            return Some(Reason::TasksEnded);
        }
        stop.duration.filter(|time| self.start.elapsed() >= *time).map(|_| Reason::Duration)
    }

    /// The kernel counts nothing that happens while tracing is off.
    fn note_pause(&self) -> Result<(), Error> {
        let caveat = format!(
            "Something turned tracing off, about {} s into the recording. What happened while it \
             was off is neither recorded nor counted.",
            self.start.elapsed().as_secs()
        );
        (self.observer.warn)(&caveat);
        Ok(self.sink.update(Update::Option(FileOption::text(FileOption::CAVEAT, &caveat)))?)
    }

    fn learn_names(&mut self, is_last: bool) -> Result<(), Error> {
        let tids = std::mem::take(&mut *self.tally.new_tids.lock());
        match self.names.learn(tids, is_last) {
            names if names.is_empty() => Ok(()),
            names => Ok(self.sink.update(Update::TaskNames(names))?),
        }
    }

    /// A module that goes leaves its symbols in the recording, unless another comes.
    fn learn_symbols(&mut self, top: &Tracefs) -> Result<(), Error> {
        let modules = loaded_modules();
        if modules.iter().any(|module| !self.modules.contains(module)) {
            self.modules = modules;
            self.sink.update(Update::Kallsyms(describe::kallsyms()))?;
            self.sink.update(Update::PrintkFormats(top.read("printk_formats")?))?;
        }
        Ok(())
    }

    fn status(&self) -> Status {
        Status { elapsed: self.start.elapsed(), ..self.tally.status(self.sink) }
    }
}

fn have_ended(pids: &[u32]) -> bool {
    !pids.is_empty() && !pids.iter().any(|&pid| host::is_alive(pid))
}

/// The name and the address of each.
fn loaded_modules() -> Vec<String> {
    let text = fs::read_to_string("/proc/modules").unwrap_or_default();
    let module = |line: &str| {
        let mut words = line.split(' ');
        Some(format!("{} {}", words.next()?, words.nth(4)?))
    };
    text.lines().filter_map(module).collect()
}
