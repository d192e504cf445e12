//! Reaches a collector, and finds out which kind it is.

use std::io::{self, ErrorKind, Read};
use std::net::{Shutdown, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use tracemill_ftrace::write::Metadata;

use super::{Options, extended, plain};
use crate::greeting;
use crate::message::{Message, PLAIN_LIMIT};
use crate::socket::{invalid, keep_alive};
use crate::terms::{EXTENSION, Terms};

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// For each step before the recording starts. The last has the collector write and sync the metadata.
const ANSWER_TIME: Duration = Duration::from_secs(60);

/// One thread sends and another receives. Both may block until `hang_up`.
pub(super) trait Link: Send + Sync {
    /// The name of the collector's file. Only one that acknowledges tells it.
    fn file(&self) -> Option<&str>;

    fn send(&self, message: &Message) -> io::Result<()>;

    /// The serial number of the next mark that is acknowledged.
    fn receive(&self) -> io::Result<u64>;

    /// Gives the collector so much time to finish its file, which it shows by closing its end.
    fn hang_up(&self, patience: Duration);
}

pub(super) fn open(
    address: &str,
    metadata: &Metadata,
    options: &Options,
) -> io::Result<Box<dyn Link>> {
    if metadata.buffers.is_empty() || metadata.buffers.iter().any(|buffer| buffer.is_text) {
        return Err(invalid("only ring buffers can be sent, and no latency tracer's text"));
    }
    let (max_size, keep) = (options.settings.max_size, options.settings.keep);
    let terms = Terms { uses_tcp: true, extension: EXTENSION, max_size, keep, ..Terms::default() };
    let addresses = resolve(address)?;
    let mut link = plain::Plain::default();
    // The real trace-cmd takes one instance on each connection.
    for (index, buffer) in metadata.buffers.iter().enumerate() {
        // It waits only five seconds for this.
        let head = plain::head(metadata, buffer, options.encoding)?;
        let mut control = connect(&addresses)?;
        greeting::as_client(&mut control)?;
        let (cpus, page_size) = (metadata.cpu_count, buffer.page_size);
        Message::Init { cpus, page_size, terms: terms.clone() }.write(&control)?;
        match Message::read(&control, PLAIN_LIMIT)? {
            Message::Accept(EXTENSION) if index == 0 => {
                drop(head);
                return Ok(Box::new(extended::Extended::start(
                    control,
                    metadata,
                    options.encoding,
                )?));
            }
            Message::Ports(_) if max_size.is_some() || keep.is_some() => {
                return Err(invalid(
                    "the real trace-cmd keeps no rolling window; collect with `tracemill listen`",
                ));
            }
            Message::Ports(ports) if ports.len() == cpus as usize => {
                link.add(control, &head, &ports)?
            }
            other => return Err(other.into_error()),
        }
    }
    Ok(Box::new(link))
}

fn resolve(address: &str) -> io::Result<Vec<SocketAddr>> {
    let found = match address.parse::<u16>() {
        Ok(port) => ("localhost", port).to_socket_addrs(),
        Err(_) => address.to_socket_addrs(),
    };
    let advised =
        |error| invalid(format!("{error}. Give HOST:PORT, as in lab7:4000 or [::1]:4000"));
    found.map(Iterator::collect).map_err(advised)
}

fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
    for address in addresses {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(address, CONNECT_TIME));
    }
    let stream = outcome.map_err(|error: io::Error| {
        let advice = "Start `tracemill listen` there, with --bind if it is another machine";
        io::Error::new(error.kind(), format!("{error}. {advice}"))
    })?;
    stream.set_nodelay(true)?;
    keep_alive(&stream)?;
    set_timeouts(&stream, Some(ANSWER_TIME))?;
    Ok(stream)
}

pub(super) fn set_timeouts(stream: &TcpStream, time: Option<Duration>) -> io::Result<()> {
    stream.set_read_timeout(time).and(stream.set_write_timeout(time))
}

/// Closes the connections once the other end has, or `patience` is over.
pub(super) fn close(streams: &[TcpStream], patience: Duration) {
    let start = Instant::now();
    for mut stream in streams {
        // A timeout of zero is refused, and then nothing is read.
        let waits = stream.set_read_timeout(Some(patience.saturating_sub(start.elapsed())));
        _ = waits.and_then(|()| stream.read(&mut [0]));
        _ = stream.shutdown(Shutdown::Both);
    }
}
