//! Hands each message to the collector, or else to a local store: never to neither.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{io, mem};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tracemill_ftrace::write::Metadata;
use tracemill_store::{Error, Sink, Store};

use super::backlog::Backlog;
use super::fallback::Knowledge;
use super::link::Link;
use super::{Options, Tolerance};
use crate::message::Message;
use crate::socket::{explain, invalid};

/// How often a thread that waits looks whether the link is overdue.
const GLANCE: Duration = Duration::from_millis(100);

pub(super) struct Relay {
    address: String,
    link: Box<dyn Link>,
    options: Options,
    tolerance: Tolerance,
    state: Mutex<State>,
    /// There is more to send, or no more need to.
    has_work: Condvar,
    /// A mark has passed, or none will.
    has_passed: Condvar,
    store: OnceLock<Store>,
    failure: OnceLock<Error>,
    bytes_sent: AtomicU64,
}

struct State {
    is_linked: bool,
    /// `End` has passed, and the link is still to be closed.
    is_delivered: bool,
    is_closed: bool,
    backlog: Backlog,
    last_mark: u64,
    /// The serial number of `End`. Nothing is sent after it.
    end: Option<u64>,
    knowledge: Knowledge,
}

impl Relay {
    pub fn new(
        address: &str,
        link: Box<dyn Link>,
        metadata: Metadata,
        options: Options,
        tolerance: Tolerance,
    ) -> Self {
        let state = State {
            is_linked: true,
            is_delivered: false,
            is_closed: false,
            backlog: Backlog::default(),
            last_mark: 0,
            end: None,
            knowledge: Knowledge::new(metadata),
        };
        Self {
            address: address.to_owned(),
            link,
            options,
            tolerance,
            state: Mutex::new(state),
            has_work: Condvar::new(),
            has_passed: Condvar::new(),
            store: OnceLock::new(),
            failure: OnceLock::new(),
            bytes_sent: AtomicU64::new(0),
        }
    }

    /// Takes a chunk or an update. Waits while the backlog is full, as a store waits for its disk.
    pub fn submit(&self, message: Message) -> Result<(), Error> {
        let mut state = self.state.lock();
        self.wait_until(&mut state, |backlog| backlog.bytes <= self.tolerance.backlog)?;
        if state.is_linked {
            if !matches!(&message, Message::Update(update) if !state.knowledge.learn(update)) {
                self.push(&mut state, message);
            }
            // Only a mark frees room, and the next tick's may wait behind this thread.
            if state.backlog.unmarked_bytes > self.tolerance.backlog / 8 {
                self.push_mark(&mut state, Message::Mark);
            }
            return Ok(());
        }
        drop(state);
        let stored = match (self.store(), message) {
            (Some(store), Message::Chunk(lane, chunk)) => store.append_chunk(lane, &chunk),
            (Some(store), Message::Update(update)) => store.update(update),
            _ => Err(Error::new(io::ErrorKind::NotConnected, "the recording has ended")),
        };
        stored.map_err(|error| self.fail(error))
    }

    /// Sends a `Mark` or the `End`, and returns its serial number.
    pub fn mark(&self, mark: impl FnOnce(u64) -> Message) -> Result<u64, Error> {
        let mut state = self.state.lock();
        self.wait_until(&mut state, |_| true)?;
        self.push_mark(&mut state, mark);
        Ok(state.last_mark)
    }

    fn push_mark(&self, state: &mut State, mark: impl FnOnce(u64) -> Message) {
        if state.is_linked && state.end.is_none() {
            state.last_mark += 1;
            let message = mark(state.last_mark);
            state.end = matches!(message, Message::End(..)).then_some(state.last_mark);
            self.push(state, message);
            state.backlog.unmarked_bytes = 0;
        }
    }

    /// Returns once all before that mark is with the collector or the local store.
    pub fn wait_for(&self, serial: u64) -> Result<(), Error> {
        self.wait_until(&mut self.state.lock(), |backlog| backlog.passed_mark >= serial)
    }

    fn push(&self, state: &mut State, message: Message) {
        state.backlog.push(message);
        self.has_work.notify_one();
    }

    /// Gives the link up if it is overdue, which also ends the wait.
    fn wait_until(
        &self,
        state: &mut MutexGuard<'_, State>,
        is_ready: impl Fn(&Backlog) -> bool,
    ) -> Result<(), Error> {
        let Tolerance { delay, backlog } = self.tolerance;
        while state.is_linked {
            state.backlog.trim(backlog);
            // With no room, the kernel's buffers are filling up.
            if state.backlog.bytes > backlog && state.backlog.delay() > delay / 2 {
                self.fall_back(state, "the link or the collector is too slow");
            } else if state.backlog.delay() > delay {
                self.fall_back(state, &format!("it has fallen more than {delay:?} behind"));
            } else if is_ready(&state.backlog) {
                break;
            } else {
                self.has_passed.wait_for(state, GLANCE);
            }
        }
        self.check()
    }

    /// A thread's whole job.
    pub fn send(&self) {
        let next = || {
            let mut state = self.state.lock();
            while state.is_linked {
                match state.backlog.next_to_send() {
                    None => self.has_work.wait(&mut state),
                    message => return message,
                }
            }
            None
        };
        let sent = std::iter::from_fn(next).try_for_each(|message| {
            self.link.send(&message)?;
            match *message {
                Message::Chunk(_, ref chunk) => {
                    self.bytes_sent.fetch_add(chunk.packed.len() as u64, Relaxed);
                }
                Message::Mark(serial) | Message::End(serial, _) if self.link.file().is_none() => {
                    self.pass(serial)?;
                }
                _ => {}
            }
            Ok(())
        });
        if let Err(error) = sent {
            // The collector may have said why it closed the connection, which `watch` is reading.
            let mut state = self.state.lock();
            self.has_work.wait_while_for(&mut state, |state| state.is_linked, GLANCE);
            self.fall_back(&mut state, &explain(&error));
        }
    }

    /// A thread's whole job.
    pub fn watch(&self) {
        loop {
            if let Err(error) = self.link.receive().and_then(|serial| self.pass(serial)) {
                return self.fall_back(&mut self.state.lock(), &explain(&error));
            }
        }
    }

    fn pass(&self, serial: u64) -> io::Result<()> {
        let mut state = self.state.lock();
        if !state.backlog.pass(serial) {
            return Err(invalid("it acknowledged what was not sent"));
        }
        if self.link.file().is_some() {
            state.backlog.trim(0);
        }
        if state.end == Some(serial) {
            (state.is_linked, state.is_delivered) = (false, true);
            self.has_work.notify_all();
        }
        self.has_passed.notify_all();
        Ok(())
    }

    fn unlink(&self, state: &mut State) {
        if mem::take(&mut state.is_linked) {
            self.link.hang_up(Duration::ZERO);
        }
        self.has_work.notify_all();
        self.has_passed.notify_all();
    }

    fn fall_back(&self, state: &mut State, cause: &str) {
        if !state.is_linked {
            return;
        }
        self.unlink(state);
        let lost = format!("gave up the collector at {}: {cause}", self.address);
        let (backlog, knowledge) = (mem::take(&mut state.backlog), &mut state.knowledge);
        let store = knowledge.create_store(&self.options, &backlog, &self.destination());
        match store.and_then(|store| knowledge.fill(self.store.get_or_init(|| store), backlog)) {
            Ok(()) => (self.options.warn)(&format!(
                "{lost}. The recording goes on in {}",
                self.options.fallback.display()
            )),
            Err(error) => {
                _ = self.fail(Error::new(error.kind, format!("{lost}, and then {error}")))
            }
        }
    }

    /// Lets this much time go by. Says whether the recording still runs.
    pub fn rest(&self, time: Duration) -> bool {
        let mut state = self.state.lock();
        self.has_passed.wait_while_for(&mut state, |state| !state.is_closed, time);
        !state.is_closed
    }

    /// Ends the threads' jobs.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        self.unlink(&mut state);
        if mem::take(&mut state.is_delivered) {
            self.link.hang_up(self.tolerance.delay / 2);
        }
    }

    /// Keeps the first error, after which nothing more is taken, and returns it.
    pub fn fail(&self, error: Error) -> Error {
        self.failure.get_or_init(|| error).clone()
    }

    pub fn check(&self) -> Result<(), Error> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub fn store(&self) -> Option<&Store> {
        self.store.get()
    }

    pub fn local_file(&self) -> Option<&Path> {
        self.store().map(|_| &*self.options.fallback)
    }

    pub fn bytes_sent(&self) -> u64 {
        self.bytes_sent.load(Relaxed)
    }

    fn destination(&self) -> String {
        let name = self.link.file().map_or("`trace-cmd listen`", |file| file);
        format!("{name} at {}", self.address)
    }

    pub fn summary(&self) -> String {
        let there = self.destination();
        match (self.local_file(), self.failure.get(), self.link.file()) {
            (Some(here), ..) => format!(
                "The recording begins in {there} and goes on in {}. The two may overlap.",
                here.display()
            ),
            (None, Some(_), _) => format!("Only the start of the recording went to {there}."),
            (None, None, Some(_)) => format!("The collector has stored all of it, as {there}."),
            (None, None, None) => format!(
                "All was sent to {there}, which acknowledges nothing: loss on the way cannot be known."
            ),
        }
    }
}
