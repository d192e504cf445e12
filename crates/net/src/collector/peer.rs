//! A client's control connection, on which no wait is endless.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use super::{GLANCE, Host};
use crate::socket::keep_alive;

/// Wherever the protocol gives a client no reason to be silent.
const PATIENCE: Duration = Duration::from_secs(60);
/// For all that comes before the first page, however steadily it trickles.
const SETUP_TIME: Duration = Duration::from_secs(300);

pub(super) struct Peer<'a> {
    pub stream: &'a TcpStream,
    pub patience: Duration,
    host: &'a Host<'a>,
    setting_up_since: Option<Instant>,
}

impl<'a> Peer<'a> {
    pub fn new(stream: &'a TcpStream, idle: Duration, host: &'a Host<'a>) -> io::Result<Self> {
        let patience = PATIENCE.min(idle);
        stream.set_nonblocking(false)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(GLANCE))?;
        stream.set_write_timeout(Some(Duration::from_secs(10)))?;
        keep_alive(stream)?;
        Ok(Self { stream, patience, host, setting_up_since: Some(Instant::now()) })
    }

    pub fn end_setup(&mut self) {
        self.setting_up_since = None;
    }

    /// Fails if the wait that began at `since` has to end.
    pub fn may_wait(&self, since: Instant, limit: Duration) -> io::Result<()> {
        let cause = if (self.host.wants_stop)() {
            "the collector was stopped".to_owned()
        } else if since.elapsed() > limit {
            format!("the recorder sent nothing for {limit:?}")
        } else if self.setting_up_since.is_some_and(|start| start.elapsed() > SETUP_TIME) {
            format!("the recorder took more than {SETUP_TIME:?} to start")
        } else {
            return Ok(());
        };
        Err(io::Error::other(cause))
    }
}

/// Whether a socket only has nothing to give now.
pub(super) fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

impl Read for Peer<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let since = Instant::now();
        loop {
            self.may_wait(since, self.patience)?;
            match self.stream.read(buffer) {
                Err(error) if is_transient(&error) => {}
                outcome => return outcome,
            }
        }
    }
}

impl Write for Peer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
