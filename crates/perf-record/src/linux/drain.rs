//! Empties the buffers until the recording ends.
//!
//! Readers sort by rounds: nothing after a round's end may be earlier than the latest record of the
//! round before. That holds as long as each round has a whole pass over all buffers, and ends with one.

use std::cell::LazyCell;
use std::mem;
use std::sync::mpsc::{SendError, SyncSender};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::param::page_size;
use tracemill_record::signals::Signals;

use super::attr::{self, Template};
use super::buffer::Buffer;
use super::records::Records;
use super::ring::Ring;
use super::sink::Batch;
use super::sys::Descriptor;

/// A round ends after this time, however quiet the CPUs are, and goes to the disk.
const ROUND_TIME: Duration = Duration::from_millis(250);
/// Or with this many bytes, as readers hold two rounds in memory.
const ROUND_SIZE: usize = 16 << 20;
const BATCH_SIZE: usize = 512 << 10;

pub(super) struct Drain<'a> {
    buffers: &'a mut [Buffer],
    template: Template<'a>,
    sink: SyncSender<Batch>,
    records: Records,
    /// What the round has had in earlier batches.
    sent: usize,
    /// A round is known to be whole only when the next has ended, so an empty one follows the last.
    was_round_empty: bool,
}

impl<'a> Drain<'a> {
    pub fn new(buffers: &'a mut [Buffer], template: Template<'a>, sink: SyncSender<Batch>) -> Self {
        let records = Records::new(template.has_ids);
        Self { buffers, template, sink, records, sent: 0, was_round_empty: true }
    }

    /// Goes on until `is_over`, the tasks have all ended, or the sink takes no more.
    pub fn run(
        mut self,
        signals: &Signals,
        mut is_over: impl FnMut() -> bool,
        mut after_round: impl FnMut(),
    ) {
        let mut deadline = Instant::now() + ROUND_TIME;
        while !is_over() && self.buffers.iter().any(|buffer| buffer.watched().is_some()) {
            self.wait(signals, deadline);
            let mut outcome = self.pass();
            if Instant::now() >= deadline || self.sent >= ROUND_SIZE {
                let full = self.buffers.iter_mut().filter(|buffer| buffer.ring.was_full);
                full.for_each(|buffer| buffer.sum_up_losses(&mut self.records));
                outcome = outcome.and_then(|()| self.end_round());
                deadline = Instant::now() + ROUND_TIME;
                after_round();
            }
            if outcome.is_err() {
                break;
            }
        }
        // The sink reports its own failure.
        _ = self.finish();
    }

    /// Until a buffer is half full, a task ends or a signal comes.
    fn wait(&mut self, signals: &Signals, deadline: Instant) {
        let watched = self.buffers.iter().filter_map(Buffer::watched);
        let mut polled: Vec<_> = watched.map(|event| PollFd::new(event, PollFlags::IN)).collect();
        polled.push(PollFd::new(signals, PollFlags::IN));
        let time = Timespec::try_from(deadline.saturating_duration_since(Instant::now()));
        _ = poll(&mut polled, Some(&time.unwrap_or_default()));
        let mut results: Vec<_> = polled.iter().map(PollFd::revents).collect();
        if results.pop().is_some_and(|result| !result.is_empty()) {
            signals.wait(Duration::ZERO);
        }
        let watching = self.buffers.iter_mut().filter(|buffer| buffer.watched().is_some());
        for (buffer, result) in watching.zip(results) {
            if result.intersects(PollFlags::HUP | PollFlags::ERR) {
                buffer.watch_next();
            }
        }
    }

    /// Takes what each buffer has when its turn comes, so that a busy one cannot starve the others.
    fn pass(&mut self) -> Result<(), SendError<Batch>> {
        for index in 0..self.buffers.len() {
            let head = self.buffers[index].ring.head();
            while !self.buffers[index].ring.has_reached(head)
                && self.buffers[index].take(&mut self.records.bytes)
            {
                if self.records.bytes.len() >= BATCH_SIZE {
                    self.send(false)?;
                }
            }
        }
        Ok(())
    }

    fn send(&mut self, ends_round: bool) -> Result<(), SendError<Batch>> {
        self.sent += self.records.bytes.len();
        self.sink.send(Batch { records: mem::take(&mut self.records.bytes), ends_round })
    }

    /// If there is nothing to say, it still finds out whether the sink has failed.
    fn end_round(&mut self) -> Result<(), SendError<Batch>> {
        let is_empty = self.sent + self.records.bytes.len() == 0;
        let was_empty = mem::replace(&mut self.was_round_empty, is_empty);
        self.send(!(is_empty && was_empty)).inspect(|()| self.sent = 0)
    }

    fn finish(mut self) -> Result<(), SendError<Batch>> {
        for instance in self.buffers.iter().flat_map(Buffer::instances) {
            // This fails only for an event that can write no more.
            _ = instance.descriptor.set_enabled(false);
        }
        self.pass()?;
        let now = LazyCell::new(|| now(self.template).unwrap_or(0));
        for buffer in self.buffers.iter_mut() {
            buffer.sum_up_losses(&mut self.records);
            buffer.tell_last_loss(&mut self.records, || *now);
        }
        self.send(true)
    }
}

/// No system call tells the time by perf's own clock, but the record of a change of name has it.
fn now(template: Template<'_>) -> Option<u64> {
    let mut attr = template.attr(&attr::dummy(), true);
    attr.sample_type = tracemill_perf::sample_bit::TIME;
    attr.set_disabled(0);
    attr.set_enable_on_exec(0);
    attr.set_inherit(0);
    let event = Descriptor::open(&attr, Some(0), None).ok()?;
    let (mut ring, mut records) = (Ring::map(&event, page_size()).ok()?, Vec::new());
    rustix::thread::set_name(&rustix::thread::name().ok()?).ok()?;
    ring.take(&mut records, |_| {});
    records.last_chunk().copied().map(u64::from_ne_bytes)
}
