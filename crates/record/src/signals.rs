//! The signals that steer a recording.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGXFSZ};

use crate::{Error, host};

/// `timeout` and `sudo` deliver one request twice.
const ECHO: Duration = Duration::from_millis(300);

/// SIGINT, SIGTERM, SIGHUP and SIGQUIT ask to stop. The second kills as soon as that is
/// [allowed](Self::allow_death), and the third at once.
///
/// Its descriptor is readable when a signal has come, also that of a child's end.
pub struct Signals {
    state: Arc<State>,
    wake: PipeReader,
}

#[derive(Default)]
struct State {
    requests: AtomicU8,
    wants_save: AtomicBool,
    may_die: AtomicBool,
}

impl Signals {
    /// Starts a thread, which lasts as long as the process.
    pub fn catch() -> Result<Self, Error> {
        Self::start().map_err(|error| Error::system("catch signals", &error))
    }

    fn start() -> io::Result<Self> {
        // Catching SIGXFSZ turns a file size limit into an error of the write.
        let mut numbers = vec![SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGCHLD, SIGXFSZ];
        numbers.extend(Some(SIGHUP).filter(|_| !is_under_nohup()));
        let caught = signal_hook::iterator::Signals::new(numbers)?;
        let (wake, waker) = io::pipe()?;
        rustix::io::ioctl_fionbio(&wake, true)?;
        rustix::io::ioctl_fionbio(&waker, true)?;
        let state = Arc::new(State::default());
        let shared = state.clone();
        thread::Builder::new().name("signals".into()).spawn(move || shared.serve(caught, waker))?;
        Ok(Self { state, wake })
    }

    pub fn wants_stop(&self) -> bool {
        self.state.requests.load(SeqCst) > 0
    }

    /// Whether SIGUSR1 has come since the last call.
    pub fn take_save(&self) -> bool {
        self.state.wants_save.swap(false, SeqCst)
    }

    /// Nothing is left that an early end could harm, so from now on the second request kills.
    pub fn allow_death(&self) {
        self.state.may_die.store(true, SeqCst);
        if self.state.requests.load(SeqCst) > 1 {
            _ = signal_hook::low_level::emulate_default_handler(SIGINT);
        }
    }

    /// Sleeps until a signal comes or the time is up, and makes the descriptor unreadable again.
    pub fn wait(&self, time: Duration) {
        let time = Timespec::try_from(time).ok();
        if poll(&mut [PollFd::new(&self.wake, PollFlags::IN)], time.as_ref()) == Ok(1) {
            _ = rustix::io::read(&self.wake, &mut [0; 256]);
        }
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.wake.as_fd()
    }
}

impl State {
    fn serve(&self, mut caught: signal_hook::iterator::Signals, mut waker: PipeWriter) {
        let mut last_request = None::<Instant>;
        for signal in &mut caught {
            match signal {
                SIGUSR1 => self.wants_save.store(true, SeqCst),
                SIGCHLD | SIGXFSZ => {}
                // A terminal that closes is nobody's impatience.
                SIGHUP => _ = self.requests.fetch_max(1, SeqCst),
                _ if last_request.is_some_and(|last| last.elapsed() < ECHO) => {}
                _ => {
                    last_request = Some(Instant::now());
                    let patience = if self.may_die.load(SeqCst) { 1 } else { 2 };
                    if self.requests.fetch_add(1, SeqCst) >= patience {
                        _ = signal_hook::low_level::emulate_default_handler(signal);
                    }
                }
            }
            // A full pipe is readable already.
            _ = waker.write(&[0]);
        }
    }
}

fn is_under_nohup() -> bool {
    let ignored = host::status("/proc/self/status", "SigIgn:");
    let ignored = ignored.and_then(|mask| u128::from_str_radix(&mask, 16).ok());
    ignored.is_some_and(|mask| mask >> (SIGHUP - 1) & 1 == 1)
}
