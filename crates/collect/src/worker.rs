//! The thread that follows the rings. No writer can wake it, so it looks at them again and again.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{io, thread};

use tracemill_probe_buffer::ctf::{self, Stream, Summary, Trace};
use tracemill_probe_buffer::{Buffer, Identity, Item, Mode, Reader, snapshot, system};
use tracemill_record::{Error, Rate, Reason, Stop, Warn};

use crate::condition::Conditions;
use crate::output::Output;

const PERIOD: Duration = Duration::from_millis(1);
/// How long a few events may wait in a ring, if a condition could be met by them, and otherwise.
const PATIENCE: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(250)];

pub struct Shared {
    pub buffer: Buffer,
    /// The first condition that is met, or a failure.
    pub reason: OnceLock<Reason>,
    pub wants_stop: AtomicBool,
    pub wants_save: AtomicBool,
    pub events: AtomicU64,
    pub stored: AtomicU64,
}

impl Shared {
    pub fn new(buffer: Buffer) -> Self {
        let (reason, wants_stop, wants_save, events, stored) = Default::default();
        Self { buffer, reason, wants_stop, wants_save, events, stored }
    }
}

pub struct Worker {
    shared: Arc<Shared>,
    stop: Stop,
    conditions: Conditions,
    output: Output,
    say: Warn,
    warn: Warn,
    rings: Vec<Ring>,
    events: u64,
    rate: Rate,
    met: Option<Instant>,
    requests: u64,
    has_missed_events: bool,
}

struct Ring {
    reader: Reader,
    stream: Stream,
    thread: Identity,
}

impl Worker {
    pub fn new(
        shared: Arc<Shared>,
        stop: Stop,
        conditions: Conditions,
        output: Output,
        say: Warn,
        warn: Warn,
    ) -> Self {
        let (rings, events, met, requests, has_missed_events) = Default::default();
        let rate = Rate::starting();
        Self {
            shared,
            stop,
            conditions,
            output,
            say,
            warn,
            rings,
            events,
            rate,
            met,
            requests,
            has_missed_events,
        }
    }

    pub fn run(mut self) -> Result<Summary, Error> {
        let shared = self.shared.clone();
        let outcome = match shared.buffer.mode() {
            Mode::Discard => self.drain(&shared.buffer),
            Mode::Overwrite => self.watch(&shared.buffer),
        };
        self.conditions.warn_of_unused();
        outcome.map_err(|error| {
            _ = shared.reason.set(Reason::Failure);
            Error::new(format!("cannot write {}: {error}", self.output.path().display()))
        })
    }

    /// Moves all events to the disk as they come.
    fn drain(&mut self, buffer: &Buffer) -> io::Result<Summary> {
        self.output.take_name()?;
        let mark = self.output.path().join(ctf::UNFINISHED);
        std::fs::write(&mark, "")?;
        let mut trace = Trace::create(self.output.path(), buffer)?;
        let end = self.follow(buffer, |worker, ring| {
            let Ring { reader, stream, .. } = &mut worker.rings[ring];
            trace.append(buffer, reader, stream, |event, thread| {
                worker.conditions.see(event, thread)
            })?;
            reader.release(buffer);
            worker.events = trace.summary().events;
            worker.shared.events.store(worker.events, Relaxed);
            worker.shared.stored.store(trace.summary().bytes, Relaxed);
            Ok(())
        })?;
        for Ring { reader, stream, .. } in &mut self.rings {
            trace.end(buffer, reader, stream, end)?;
        }
        let summary = trace.finish(buffer, end)?;
        ctf::sync(self.output.path())?;
        std::fs::remove_file(mark).map(|()| summary)
    }

    /// Leaves the events where they are, and reads them only for the conditions.
    fn watch(&mut self, buffer: &Buffer) -> io::Result<Summary> {
        self.follow(buffer, |worker, ring| {
            let Ring { reader, thread, .. } = &mut worker.rings[ring];
            let had_missed_events = worker.has_missed_events;
            reader.read(buffer, |item| match item {
                Item::State(state) => *thread = state.thread,
                Item::Event(event) => {
                    worker.events += 1;
                    worker.conditions.see(&event, thread);
                }
                Item::Skipped(_) => worker.has_missed_events = true,
            });
            if worker.has_missed_events && !had_missed_events {
                (worker.warn)("events were overwritten before the stop conditions saw them; a larger --app-buffer gives more time");
            }
            Ok(())
        })?;
        let summary = snapshot::write(buffer, self.output.draft())?;
        ctf::sync(self.output.draft())?;
        self.output.take_name().map(|()| summary)
    }

    /// Has `read` take each copy of a ring, until it is time to stop. Returns that time.
    fn follow(
        &mut self,
        buffer: &Buffer,
        mut read: impl FnMut(&mut Self, usize) -> io::Result<()>,
    ) -> io::Result<u64> {
        let has_conditions = !self.conditions.is_empty() || self.stop.on_rate.is_some();
        let (is_draining, mut last_sweep) = (buffer.mode() == Mode::Discard, Instant::now());
        loop {
            let is_last = self.shared.wants_stop.load(Relaxed)
                || self.met.is_some_and(|met| met.elapsed() >= self.stop.after);
            if !is_draining {
                self.save_if_asked(buffer);
            }
            let (now, is_sweep) =
                (system::now(), last_sweep.elapsed() >= PATIENCE[usize::from(!has_conditions)]);
            let is_watching = has_conditions && self.met.is_none() && !is_last;
            for ring in (0..buffer.rings_used()).filter(|_| is_draining || is_watching) {
                if ring == self.rings.len() {
                    let (reader, stream) = (Reader::new(buffer, ring), Stream::new(ring));
                    self.rings.push(Ring { reader, stream, thread: Identity::default() });
                }
                let least = if is_sweep { 1 } else { buffer.ring_size() / 16 };
                if is_last || self.rings[ring].reader.backlog(buffer) >= least {
                    self.rings[ring].reader.copy(buffer);
                    read(self, ring)?;
                }
            }
            if is_last {
                return Ok(now);
            } else if is_sweep {
                last_sweep = Instant::now();
            }
            match self.met.is_none().then(|| self.reason(buffer, is_sweep)).flatten() {
                Some(reason) => {
                    self.met = Some(Instant::now());
                    _ = self.shared.reason.set(reason);
                }
                None if self
                    .rings
                    .iter()
                    .any(|it| it.reader.backlog(buffer) >= buffer.ring_size() / 16)
                    && (is_draining || is_watching) => {}
                None => thread::park_timeout(PERIOD),
            }
        }
    }

    fn reason(&mut self, buffer: &Buffer, is_sweep: bool) -> Option<Reason> {
        if let Some(event) = self.conditions.met() {
            return Some(Reason::Event(event.clone()));
        }
        if let Some(limit) = self.stop.on_rate.filter(|_| is_sweep) {
            let rate = self.rate.add(Instant::now(), self.events.saturating_add(buffer.dropped()));
            if rate > limit {
                return Some(Reason::Rate(rate));
            }
        }
        (self.stop.on_loss && buffer.dropped() > 0).then_some(Reason::Loss)
    }

    /// A snapshot that fails does not end the recording, as a later one may not.
    fn save_if_asked(&mut self, buffer: &Buffer) {
        let requests = buffer.requests();
        let was_requested = std::mem::replace(&mut self.requests, requests) != requests;
        if self.shared.wants_save.swap(false, Relaxed) || was_requested {
            let path = self.output.next_numbered();
            match snapshot::save(buffer, &path) {
                Ok(summary) => {
                    self.shared.events.fetch_add(summary.events, Relaxed);
                    self.shared.stored.fetch_add(summary.bytes, Relaxed);
                    (self.say)(&format!("Saved {}", path.display()));
                }
                Err(error) => (self.warn)(&format!("cannot write {}: {error}", path.display())),
            }
        }
    }
}
