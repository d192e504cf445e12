//! The collector's end: a thread and a store for each client.

mod extended;
mod peer;
mod plain;
mod ports;
mod session;

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tracemill_ftrace::write::Encoding;

use crate::{folder_of, greeting, temporary_beside};

/// How often a thread that waits looks whether it should stop.
const GLANCE: Duration = Duration::from_millis(100);

pub struct Config {
    /// With none, the collector listens on loopback.
    pub addresses: Vec<IpAddr>,
    /// With 0 it takes a free one.
    pub port: u16,
    /// A client's address and port, and `.dat`, are added to this.
    pub stem: PathBuf,
    pub limits: Limits,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub clients: usize,
    /// How long a client may send nothing at all.
    pub idle: Duration,
}

/// What a collector needs of the program that runs it.
pub struct Host<'a> {
    /// Once it says so, all recordings are finished as they are.
    pub wants_stop: &'a (dyn Fn() -> bool + Sync),
    pub inform: &'a (dyn Fn(&str) + Sync),
    pub warn: &'a (dyn Fn(&str) + Sync),
    /// Rewrites a finished file for a client that asked for another version or compression.
    pub reencode: &'a (dyn Fn(&Path, Encoding) -> Result<(), String> + Sync),
}

pub struct Collector {
    listeners: Vec<TcpListener>,
    addresses: Vec<SocketAddr>,
    config: Config,
}

impl Collector {
    pub fn bind(config: Config) -> io::Result<Self> {
        temporary_beside(&config.stem).map_err(|error| {
            let folder = folder_of(&config.stem).display();
            let cause = format!("cannot store recordings in {folder}: {}", error.kind());
            io::Error::new(error.kind(), cause)
        })?;
        let mut collector = Self { listeners: Vec::new(), addresses: Vec::new(), config };
        for address in collector.config.addresses.clone() {
            collector.listen_on(address)?;
        }
        if collector.listeners.is_empty() {
            collector.listen_on(Ipv4Addr::LOCALHOST.into())?;
            // `localhost` may be either, and not every machine has this one.
            _ = collector.listen_on(Ipv6Addr::LOCALHOST.into());
        }
        Ok(collector)
    }

    fn listen_on(&mut self, address: IpAddr) -> io::Result<()> {
        let address = SocketAddr::new(address, self.config.port);
        let listener = TcpListener::bind(address).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))
        })?;
        listener.set_nonblocking(true)?;
        let bound = listener.local_addr()?;
        self.config.port = bound.port();
        self.addresses.push(bound);
        self.listeners.push(listener);
        Ok(())
    }

    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Returns once it has been told to stop, and all files are finished.
    pub fn serve(self, host: &Host<'_>) {
        let (config, clients) = (&self.config, &AtomicUsize::new(0));
        thread::scope(|scope| {
            let listeners = self.listeners;
            while !(host.wants_stop)() {
                for (stream, address) in accept(&listeners, host) {
                    if clients.load(Relaxed) >= config.limits.clients {
                        _ = (&stream).write_all(greeting::BUSY);
                        (host.warn)(&format!(
                            "{address}: turned away, as --max-clients is reached"
                        ));
                        continue;
                    }
                    clients.fetch_add(1, Relaxed);
                    let session = thread::Builder::new().spawn_scoped(scope, move || {
                        session::serve(&stream, address, config, host);
                        // Before the stream closes, so that the client may come again at once.
                        clients.fetch_sub(1, Relaxed);
                    });
                    if let Err(error) = session {
                        clients.fetch_sub(1, Relaxed);
                        (host.warn)(&format!("{address}: cannot start a thread: {error}"));
                    }
                }
            }
        });
    }
}

/// The clients that come within a glance.
fn accept(listeners: &[TcpListener], host: &Host<'_>) -> Vec<(TcpStream, SocketAddr)> {
    glance_at(&mut listeners.iter().map(|it| PollFd::new(it, PollFlags::IN)).collect::<Vec<_>>());
    let accept = |listener: &TcpListener| match listener.accept() {
        Ok((stream, address)) => {
            Some((stream, SocketAddr::new(address.ip().to_canonical(), address.port())))
        }
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
        // Too many files are open, say. That must not end the recordings that run.
        Err(error) => {
            (host.warn)(&format!("cannot accept a client: {error}"));
            thread::sleep(10 * GLANCE);
            None
        }
    };
    listeners.iter().filter_map(accept).collect()
}

/// Returns after a glance, a signal, or as soon as one of the sockets is ready.
fn glance_at(sockets: &mut [PollFd<'_>]) {
    _ = poll(sockets, Some(&Timespec { tv_sec: 0, tv_nsec: GLANCE.subsec_nanos().into() }));
}
