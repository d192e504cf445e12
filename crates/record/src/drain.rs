//! The threads that move pages from the kernel to the sink.

use std::io::PipeReader;
use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tracemill_ftrace::Inspector;
use tracemill_ftrace::write::Metadata;
use tracemill_model::Account;
use tracemill_store::{Lane, Sink, Update};

use crate::reader::{Pages, Pipe, Reader, Ring, Seen};
use crate::tracefs::Tracefs;
use crate::{Error, Status, describe};

/// How full a buffer is when its reader is woken. Less costs more wake-ups, and more leaves less
/// room for a burst.
pub(crate) const WAKING_PERCENT: &str = "20";
/// They compress several GB a second, which is more than a disk takes.
const MOST_THREADS: usize = 16;
/// How much of one CPU is taken before the next has its turn.
const BATCH: usize = 256 << 10;
/// How often every CPU is emptied, however little it has.
const SWEEP_PERIOD: Duration = Duration::from_millis(250);
const SWEEPS_FOR_EACH_REPORT: u32 = 4;
/// After so many, tasks are looked up again, as their ids may be those of others by then.
const SWEEPS_FOR_EACH_NAMING: u64 = 40;
/// Older kernels call a buffer readable at its first event.
const PAUSE: Duration = Duration::from_millis(2);

/// What the threads tell the one that runs the recording.
#[derive(Default)]
pub(crate) struct Tally {
    pub events: AtomicU64,
    /// By the kernel's counters, and so up to a second old.
    pub lost: AtomicU64,
    pub has_loss: AtomicBool,
    pub stops_on_loss: bool,
    pub new_tids: Mutex<Vec<i32>>,
    pub failure: Mutex<Option<Error>>,
}

impl Tally {
    /// Keeps the first failure.
    pub fn note(&self, result: Result<(), Error>) {
        if let Err(error) = result {
            self.failure.lock().get_or_insert(error);
        }
    }

    /// The window is held at once, as the pages that tell of a loss are those of a flood.
    fn note_loss(&self, has_loss: bool, sink: &dyn Sink) -> Result<(), Error> {
        if has_loss && !self.has_loss.swap(true, Relaxed) && self.stops_on_loss {
            sink.update(Update::Hold)?;
        }
        Ok(())
    }

    pub fn status(&self, sink: &dyn Sink) -> Status {
        let (events, lost) = (self.events.load(Relaxed), self.lost.load(Relaxed));
        Status { events, lost, stored: sink.counters().stored, ..Status::default() }
    }
}

/// Runs `job` on all drains at once.
pub(crate) fn on_all(
    drains: &mut [Drain],
    tally: &Tally,
    job: impl Fn(&mut Drain) -> Result<(), Error> + Sync,
) {
    let helpers = drains.len().saturating_sub(1);
    let waiting = Mutex::new(drains.iter_mut());
    let work = || std::iter::from_fn(|| waiting.lock().next()).for_each(|d| tally.note(job(d)));
    thread::scope(|scope| {
        // A thread that cannot be had leaves its share to the others.
        (0..helpers).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, work));
        work();
    });
}

struct Cpu {
    lane: Lane,
    reader: Reader<Pipe>,
    /// No more than this can have been in the buffer at one moment.
    capacity: usize,
    /// So few bytes in a round show that there is time for a pause.
    trickle: usize,
    /// What is left of its share of this round.
    allowance: usize,
    lost: u64,
}

/// Some CPUs, and what one thread needs to empty them.
#[derive(Default)]
pub(crate) struct Drain {
    cpus: Vec<Cpu>,
    pages: Pages,
    seen: Seen,
}

impl Drain {
    /// Deals all CPUs of all `buffers` out to a drain for each thread.
    pub fn open(
        buffers: &[(String, Tracefs)],
        metadata: &Metadata,
        is_snapshot: bool,
        threads: NonZeroUsize,
    ) -> Result<Vec<Self>, Error> {
        let word = describe::kernel_word(&metadata.header_page).size();
        let ids = describe::event_ids(metadata);
        let mut drains: Vec<_> =
            (0..threads.get().min(MOST_THREADS)).map(|_| Self::default()).collect();
        let mut turns = (0..drains.len()).cycle();
        for (buffer, ((_, folder), info)) in buffers.iter().zip(&metadata.buffers).enumerate() {
            for cpu in folder.cpus()? {
                let size = folder.text(&format!("per_cpu/cpu{cpu}/buffer_size_kb"))?;
                let kb = size.split_whitespace().next().and_then(|kb| kb.parse().ok());
                let page_size = info.page_size as usize;
                let size = kb.unwrap_or(0usize).saturating_mul(1024);
                let capacity = size.saturating_mul(2).saturating_add(4 * page_size + BATCH);
                let (lane, trickle) = (Lane { buffer, cpu }, (size / 16).min(2 * page_size));
                let inspector = Inspector::new(metadata.order, word, page_size, &ids);
                let reader = Reader::new(Pipe::open(folder, cpu, is_snapshot)?, inspector)?;
                let cpu = Cpu { lane, reader, capacity, trickle, allowance: 0, lost: 0 };
                drains[turns.next().unwrap_or(0)].cpus.push(cpu);
            }
        }
        drains.retain(|drain| !drain.cpus.is_empty());
        Ok(drains)
    }

    /// For each of its CPUs, what has been read, if nothing was amiss.
    pub fn accounts(&self) -> impl Iterator<Item = (Lane, Option<Account>)> {
        self.cpus
            .iter()
            .map(|cpu| (cpu.lane, cpu.reader.inspector.account().filter(|_| cpu.lost == 0)))
    }

    /// Keeps the buffers empty until the other end of `stop` is closed.
    pub fn follow(
        &mut self,
        stop: &PipeReader,
        sink: &dyn Sink,
        tally: &Tally,
    ) -> Result<(), Error> {
        for count in 0u64.. {
            let next_sweep = Instant::now() + SWEEP_PERIOD;
            if count % SWEEPS_FOR_EACH_NAMING == 0 {
                self.seen.forget_tasks();
            }
            self.sweep(count % u64::from(SWEEPS_FOR_EACH_REPORT) == 0, sink, tally)?;
            while let Some(time) = next_sweep.checked_duration_since(Instant::now()) {
                if !self.wait(stop, time) {
                    return Ok(());
                }
                if self.empty(sink, tally)?.0 <= self.cpus.iter().map(|cpu| cpu.trickle).sum() {
                    thread::sleep(PAUSE);
                }
            }
            if !self.wait(stop, Duration::ZERO) {
                break;
            }
        }
        Ok(())
    }

    /// Gives an allowance to the CPUs whose buffers are filling. False if it is time to stop.
    fn wait(&mut self, stop: &PipeReader, time: Duration) -> bool {
        let is_present = |cpu: &Cpu| !cpu.reader.ring.is_absent;
        let pipes = self.cpus.iter().filter(|cpu| is_present(cpu)).map(|cpu| &cpu.reader.ring);
        let mut polled: Vec<_> = pipes.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        polled.push(PollFd::new(stop, PollFlags::IN));
        // A signal only ends the wait early.
        _ = poll(&mut polled, Timespec::try_from(time).ok().as_ref());
        let ready: Vec<_> = polled.iter().map(|fd| !fd.revents().is_empty()).collect();
        for (cpu, is_ready) in self.cpus.iter_mut().filter(|cpu| is_present(cpu)).zip(&ready) {
            cpu.allowance = if *is_ready { BATCH } else { 0 };
        }
        ready.last() == Some(&false)
    }

    /// Empties every CPU. With `reports`, the sink learns their counters and how far they are read.
    fn sweep(&mut self, reports: bool, sink: &dyn Sink, tally: &Tally) -> Result<(), Error> {
        let mut times = Vec::new();
        for cpu in &mut self.cpus {
            cpu.allowance = cpu.capacity;
            times.push(if reports { cpu.report(sink, tally)? } else { None });
        }
        let emptied = self.empty(sink, tally)?.1;
        for ((cpu, time), is_empty) in self.cpus.iter().zip(times).zip(emptied) {
            if let Some(time) = time.filter(|_| is_empty) {
                sink.update(Update::Drained(cpu.lane, time))?;
            }
        }
        Ok(())
    }

    /// The last sweep, and the counters as it leaves them.
    pub fn finish(&mut self, sink: &dyn Sink, tally: &Tally) -> Result<(), Error> {
        let swept = self.sweep(true, sink, tally);
        // A sink that has failed still keeps them.
        let reports = self.cpus.iter_mut().map(|cpu| cpu.report(sink, tally).map(drop));
        reports.fold(swept, Result::and)
    }

    /// Reads the CPUs in turn until each is empty or has used its allowance. Gives the bytes read,
    /// and which CPUs were found empty.
    fn empty(&mut self, sink: &dyn Sink, tally: &Tally) -> Result<(usize, Vec<bool>), Error> {
        let Self { cpus, pages, seen } = self;
        let (mut total, mut emptied) = (0, vec![false; cpus.len()]);
        while cpus.iter().any(|cpu| cpu.allowance > 0) {
            for (cpu, is_empty) in cpus.iter_mut().zip(&mut emptied) {
                if cpu.allowance == 0 {
                    continue;
                }
                *is_empty = cpu.reader.read(pages, BATCH, seen)?;
                let bytes = pages.as_bytes();
                cpu.allowance =
                    if *is_empty { 0 } else { cpu.allowance.saturating_sub(bytes.len()) };
                if !bytes.is_empty() {
                    total += bytes.len();
                    tally.events.fetch_add(std::mem::take(&mut seen.events), Relaxed);
                    tally.note_loss(seen.has_loss, sink)?;
                    tally.new_tids.lock().append(&mut seen.new_tids);
                    sink.append(cpu.lane, bytes)?;
                }
            }
        }
        Ok((total, emptied))
    }
}

impl Cpu {
    /// Gives the clock's reading.
    fn report(&mut self, sink: &dyn Sink, tally: &Tally) -> Result<Option<u64>, Error> {
        let Some(stats) = self.reader.ring.stats()? else { return Ok(None) };
        let before = std::mem::replace(&mut self.lost, stats.lost());
        tally.lost.fetch_add(self.lost.saturating_sub(before), Relaxed);
        tally.note_loss(self.lost > 0, sink)?;
        sink.update(Update::Stats(self.lane, stats.text))?;
        Ok(stats.now)
    }
}
