//! The conditions that end a run at the moment that it waits for.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tracemill_model::{EventName, printable};

use crate::drain::Tally;
use crate::journal::Journal;
use crate::plan::Stop;
use crate::setup::Buffer;
use crate::stats::Stats;
use crate::tracefs::{Tracefs, event_file};
use crate::{Error, choice, host};

const RATE_WINDOW: Duration = Duration::from_secs(1);
const RATE_PERIOD: Duration = Duration::from_millis(50);
/// Without a condition, a trigger runs before its event is written.
const ALWAYS: &str = "common_pid >= 0";
/// The flags of hard and soft interrupts, and of NMIs.
const IN_INTERRUPT: u8 = 0x58;

/// Why a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Signal,
    /// The command ended, with this status.
    Command(u8),
    TasksEnded,
    Duration,
    Loss,
    Rate(u64),
    Event(EventName),
    Failure,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signal => write!(f, "a signal came"),
            Self::Command(0) => write!(f, "the command ended"),
            Self::Command(status) => write!(f, "the command ended with status {status}"),
            Self::TasksEnded => write!(f, "the traced processes ended"),
            Self::Duration => write!(f, "the time was up"),
            Self::Loss => write!(f, "events were lost"),
            Self::Rate(rate) => write!(f, "{rate} events came within a second"),
            Self::Event(event) => write!(f, "{event} happened"),
            Self::Failure => write!(f, "recording failed"),
        }
    }
}

pub(crate) struct Watch<'a> {
    stop: &'a Stop,
    buffer: Tracefs,
    events: Vec<EventName>,
    cpus: Vec<u32>,
    rate: Rate,
}

impl<'a> Watch<'a> {
    /// Sets the kernel's triggers, which fire whether or not tracing is on.
    ///
    /// A `stacktrace:1` counts down, which can be seen from here, and shows where the event came from.
    pub fn arm(stop: &'a Stop, buffer: &Buffer, journal: &mut Journal) -> Result<Self, Error> {
        for (event, filter) in &buffer.watched {
            let (file, filter) =
                (event_file(event, "trigger"), filter.as_deref().unwrap_or(ALWAYS));
            // An event with a filter is written after its triggers have run, so this would lose it.
            let is_written_first = *event == choice::marker() || buffer.events[event].is_none();
            let stops_at_once = stop.after.is_zero() && is_written_first;
            let condition = sparing_recorder(event, filter);
            // The trigger that is added last runs first.
            for action in ["traceoff", "stacktrace:1"].iter().skip(usize::from(!stops_at_once)) {
                match journal.add_trigger(
                    &buffer.folder,
                    &file,
                    &format!("{action} if {condition}"),
                ) {
                    Err(error) if error.is_rejection() => {
                        let filter = printable(filter);
                        let message =
                            format!("the kernel rejects the filter `{filter}` for {event}");
                        return Err(Error::new(message));
                    }
                    other => other?,
                }
            }
        }
        // An event between the two would have turned it off, unseen.
        buffer.folder.write("tracing_on", "1")?;
        let (events, cpus) = (buffer.watched.keys().cloned().collect(), buffer.folder.cpus()?);
        let rate = Rate::starting();
        Ok(Self { stop, buffer: buffer.folder.clone(), events, cpus, rate })
    }

    /// How often [`check`](Self::check) wants to be called, if at all.
    pub fn period(&self) -> Option<Duration> {
        let is_urgent = self.stop.on_loss || !self.events.is_empty();
        is_urgent.then_some(Duration::from_millis(10)).or(self.stop.on_rate.map(|_| RATE_PERIOD))
    }

    pub fn check(&mut self, tally: &Tally) -> Result<Option<Reason>, Error> {
        for event in &self.events {
            if self.buffer.text(&event_file(event, "trigger"))?.contains("stacktrace:count=0") {
                return Ok(Some(Reason::Event(event.clone())));
            }
        }
        let is_due = self.rate.0.back().is_none_or(|(time, _)| time.elapsed() >= RATE_PERIOD);
        if let Some(limit) = self.stop.on_rate.filter(|_| is_due) {
            let totals = self.cpus.iter().map(|&cpu| Ok(Stats::read(&self.buffer, cpu)?.total()));
            let total = totals.sum::<Result<u64, Error>>()?;
            let rate = self.rate.add(Instant::now(), total);
            if rate > limit {
                return Ok(Some(Reason::Rate(rate)));
            }
        }
        Ok((self.stop.on_loss && tally.has_loss.load(Relaxed)).then_some(Reason::Loss))
    }
}

pub(crate) fn is_never_in_interrupt(event: &EventName) -> bool {
    *event == choice::marker() || matches!(&*event.system, "syscalls" | "raw_syscalls")
}

/// Other events are recorded in the recorder's threads too, whose own work must not end the run.
fn sparing_recorder(event: &EventName, filter: &str) -> String {
    if is_never_in_interrupt(event) || !host::sees_kernel_pids() {
        return filter.to_owned();
    }
    let threads = host::threads_of(std::process::id());
    let others: Vec<_> = threads.iter().map(|tid| format!("common_pid != {tid}")).collect();
    format!("({filter}) && (common_flags & {IN_INTERRUPT} || ({}))", others.join(" && "))
}

/// Readings of a counter that reach back about one window.
pub struct Rate(VecDeque<(Instant, u64)>);

impl Rate {
    /// For a counter that is 0 now.
    pub fn starting() -> Self {
        Self([(Instant::now(), 0)].into())
    }

    /// Gives how many events the last window is known to hold. A short burst is not scaled up.
    pub fn add(&mut self, now: Instant, total: u64) -> u64 {
        while self.0.len() > 1 && self.0.front().is_some_and(|(time, _)| now - *time > RATE_WINDOW)
        {
            self.0.pop_front();
        }
        let (since, before) = self.0.front().copied().unwrap_or((now, total));
        self.0.push_back((now, total));
        let span = (now - since).max(RATE_WINDOW).as_nanos();
        let rate = u128::from(total.saturating_sub(before)) * RATE_WINDOW.as_nanos() / span;
        u64::try_from(rate).unwrap_or(u64::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_is_that_of_the_last_second() {
        let start = Instant::now();
        let mut rate = Rate([(start, 0)].into());
        let readings = [(100, 50), (900, 60), (1100, 70), (1950, 1000), (5950, 9000)];
        let rates = readings.map(|(ms, total)| rate.add(start + Duration::from_millis(ms), total));
        assert_eq!(rates, [50, 60, 20, 930, 2000]);
    }
}
