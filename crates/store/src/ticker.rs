//! A thread that does one thing again and again.

use std::io;
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Dropping it waits for the thread to end.
pub(crate) struct Ticker {
    /// Says whether to go on.
    bell: SyncSender<bool>,
    thread: Option<JoinHandle<()>>,
}

impl Ticker {
    pub fn start(
        name: &str,
        period: Duration,
        tick: impl Fn() + Send + 'static,
    ) -> io::Result<Self> {
        let (bell, rings) = sync_channel(1);
        let run = move || {
            let mut wait = period;
            while let Ok(true) | Err(RecvTimeoutError::Timeout) = rings.recv_timeout(wait) {
                let start = Instant::now();
                tick();
                wait = period.saturating_sub(start.elapsed());
            }
        };
        Ok(Self { bell, thread: Some(thread::Builder::new().name(name.to_owned()).spawn(run)?) })
    }

    /// What makes it tick at once.
    pub fn hurrier(&self) -> impl Fn() + Send + Sync + use<> {
        let bell = self.bell.clone();
        // If it fails, a tick is due anyway.
        move || _ = bell.try_send(true)
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        _ = self.bell.send(false);
        _ = self.thread.take().map(JoinHandle::join);
    }
}
