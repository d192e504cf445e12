//! The recorder's end.
//!
//! Pages gather in their lane's `batch`, wait in the `backlog` until the collector has them safe,
//! and travel over a `link`. If that fails, the `relay` turns the backlog and all that follows to a
//! local store.

mod backlog;
mod batch;
mod extended;
mod fallback;
mod link;
mod plain;
mod relay;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use batch::Batches;
use parking_lot::Mutex;
use relay::Relay;
use tracemill_ftrace::write::{Encoding, Metadata};
use tracemill_store::{Counters, Ending, Error, Lane, Settings, Sink, Update};

use crate::message::Message;
use crate::socket::explain;

/// How often waiting pages are sent and a mark is set, which also shows that both ends are alive.
const TICK: Duration = Duration::from_millis(400);
/// So many fit a message.
const NAMES_AT_ONCE: usize = 4096;

pub struct Options {
    /// Where the recording goes on if the link fails. Until then nothing is created.
    pub fallback: PathBuf,
    /// The collector keeps to their rolling window, too.
    pub settings: Settings,
    /// Of the collector's file. By default tracemill compresses it, and the real trace-cmd, which
    /// would fail at that past 4 GiB, does not.
    pub encoding: Option<Encoding>,
    pub warn: Box<dyn Fn(&str) + Send + Sync>,
}

/// When a link is given up.
#[derive(Clone, Copy)]
pub struct Tolerance {
    /// The longest wait for an acknowledgement. Half of it is that for the finished file.
    pub delay: Duration,
    /// The most bytes that are held for the collector.
    pub backlog: usize,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { delay: Duration::from_secs(10), backlog: 64 << 20 }
    }
}

pub struct Client {
    shared: Arc<Shared>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    appended: AtomicU64,
}

struct Shared {
    batches: Batches,
    relay: Relay,
}

impl Client {
    /// `address` is `HOST:PORT`, or a port on this machine.
    pub fn connect(address: &str, metadata: &Metadata, options: Options) -> Result<Self, Error> {
        Self::connect_with(address, metadata, options, Tolerance::default())
    }

    pub fn connect_with(
        address: &str,
        metadata: &Metadata,
        options: Options,
        tolerance: Tolerance,
    ) -> Result<Self, Error> {
        let failed = |error: std::io::Error| {
            Error::new(error.kind(), format!("cannot record to {address}: {}", explain(&error)))
        };
        let link = link::open(address, metadata, &options).map_err(failed)?;
        warn_of_unusable_fallback(&options);
        let relay = Relay::new(address, link, metadata.clone(), options, tolerance);
        let client = Self {
            shared: Arc::new(Shared { batches: Batches::new(metadata), relay }),
            threads: Mutex::default(),
            appended: AtomicU64::new(0),
        };
        let jobs: [fn(&Shared); 3] =
            [Shared::tick, |shared| shared.relay.send(), |shared| shared.relay.watch()];
        for job in jobs {
            let shared = Arc::clone(&client.shared);
            let thread = thread::Builder::new().spawn(move || job(&shared)).map_err(failed)?;
            client.threads.lock().push(thread);
        }
        Ok(client)
    }

    /// The file that the recording went on in, if the link failed.
    pub fn local_file(&self) -> Option<&Path> {
        self.shared.relay.local_file()
    }

    /// Where the recording is, for the user.
    pub fn summary(&self) -> String {
        self.shared.relay.summary()
    }

    fn stop_threads(&self) {
        self.shared.relay.close();
        self.threads.lock().drain(..).for_each(|thread| _ = thread.join());
    }
}

impl Shared {
    fn tick(&self) {
        // The relay keeps an error for the recorder's next call.
        while self.relay.rest(TICK) {
            _ = self.batches.flush(&self.relay).and_then(|()| self.relay.mark(Message::Mark));
        }
    }
}

impl Sink for Client {
    fn append(&self, lane: Lane, pages: &[u8]) -> Result<(), Error> {
        self.shared.relay.check()?;
        self.shared.batches.append(lane, pages, &self.shared.relay)?;
        self.appended.fetch_add(pages.len() as u64, Relaxed);
        Ok(())
    }

    fn update(&self, update: Update) -> Result<(), Error> {
        let Shared { batches, relay } = &*self.shared;
        relay.check()?;
        match update {
            Update::Stats(lane, text) => batches.set_stats(lane, text),
            Update::Drained(lane, time) => batches.set_drained(lane, time),
            Update::TaskNames(names) => names.chunks(NAMES_AT_ONCE).try_for_each(|some| {
                relay.submit(Message::Update(Update::TaskNames(some.to_vec())))
            }),
            other => relay.submit(Message::Update(other)),
        }
    }

    fn sync(&self) -> Result<(), Error> {
        let Shared { batches, relay } = &*self.shared;
        batches.flush(relay)?;
        relay.wait_for(relay.mark(Message::Mark)?)?;
        relay.store().map_or(Ok(()), Sink::sync)
    }

    fn counters(&self) -> Counters {
        let local = self.shared.relay.store().map(Sink::counters).unwrap_or_default();
        let (appended, sent) = (self.appended.load(Relaxed), self.shared.relay.bytes_sent());
        Counters { appended, stored: local.stored + sent, packed: local.packed + sent }
    }

    fn finish(&self, ending: Ending) -> Result<(), Error> {
        let Shared { batches, relay } = &*self.shared;
        let delivered = batches.flush(relay).and_then(|()| {
            relay.wait_for(relay.mark(|serial| Message::End(serial, ending.clone()))?)
        });
        self.stop_threads();
        match (relay.store(), delivered) {
            (Some(store), Ok(())) => store.finish(ending),
            (Some(store), Err(error)) => {
                _ = store.finish(Ending::CutShort(error.message.clone()));
                Err(error)
            }
            (None, delivered) => delivered,
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.stop_threads();
    }
}

/// A machine with no disk may well record to another, so this is no error.
fn warn_of_unusable_fallback(options: &Options) {
    if let Err(error) = crate::temporary_beside(&options.fallback) {
        (options.warn)(&format!(
            "if the link fails, the recording cannot go on in {}: {}. Name another file with -o",
            options.fallback.display(),
            error.kind()
        ));
    }
}
