//! A recording with no kernel events, which needs no privilege.

use std::time::{Duration, Instant};

use tracemill_record::signals::Signals;
use tracemill_record::workload::Held;
use tracemill_record::{Companion, Error, Observer, Plan, Reason, Status, host};

use crate::Collector;

const PERIOD: Duration = Duration::from_millis(20);

/// Runs the plan's command until something stops the recording. An error means that it has not run.
pub fn record_alone(
    plan: &Plan,
    collector: &Collector,
    observer: Observer<'_>,
) -> Result<Reason, Error> {
    let held = Held::start_in(&plan.command, &collector.variables())?;
    let signals = Signals::catch()?;
    let _priority = host::Priority::raise();
    (observer.start)();
    let (mut command, start) = (held.release()?, Instant::now());
    collector.start();
    let mut met = None;
    let reason = loop {
        met = met.or_else(|| collector.reason().map(|reason| (reason, Instant::now())));
        let left = plan.stop.duration.map(|duration| duration.saturating_sub(start.elapsed()));
        match &met {
            Some((Reason::Failure, _)) => break Reason::Failure,
            Some((reason, time)) if time.elapsed() >= plan.stop.after => break reason.clone(),
            // Ctrl-C ends the command too, and is no failure of it.
            _ if signals.wants_stop() => break Reason::Signal,
            _ if left == Some(Duration::ZERO) => break Reason::Duration,
            _ => {}
        }
        if let Some(status) = command.try_wait() {
            break Reason::Command(status);
        }
        if signals.take_save() {
            collector.save();
        }
        (observer.status)(Status { elapsed: start.elapsed(), ..collector.status() });
        signals.wait(left.map_or(PERIOD, |left| left.min(PERIOD)));
    };
    collector.stop();
    (observer.stop)(&reason);
    command.terminate();
    signals.allow_death();
    Ok(reason)
}
