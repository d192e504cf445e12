//! The link to the real `trace-cmd listen`: bare pages, on a connection for each CPU.
//!
//! They always go by TCP, which every listener takes. UDP would lose them unseen.

use std::io::{self, ErrorKind, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::net::sockopt;
use tracemill_ftrace::write::{BufferInfo, Encoding, FileOption, Metadata};

use super::link::{Link, close, set_timeouts};
use crate::message::{Message, PLAIN_LIMIT};

/// Small, so that what the sockets of all CPUs hold is still in the backlog, too.
const SEND_BUFFER: usize = 256 << 10;
const PORT_TIME: Duration = Duration::from_secs(10);
const CLOSE_TIME: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Plain {
    /// One for each buffer.
    controls: Vec<TcpStream>,
    /// For each buffer, one for each CPU.
    lanes: Vec<Vec<TcpStream>>,
}

/// The start of a file that has `buffer` as its top instance.
pub(super) fn head(
    metadata: &Metadata,
    buffer: &BufferInfo,
    encoding: Option<Encoding>,
) -> io::Result<Vec<u8>> {
    let mut metadata = metadata.clone();
    metadata.buffers = vec![BufferInfo { name: String::new(), ..buffer.clone() }];
    if !buffer.clock.is_empty() {
        metadata.options.retain(|option| option.id != FileOption::TRACECLOCK);
    }
    metadata.options.push(crate::unacknowledged());
    metadata.head(encoding.unwrap_or(Encoding { version: 7, compression: None }))
}

impl Plain {
    pub fn add(&mut self, control: TcpStream, head: &[u8], ports: &[u16]) -> io::Result<()> {
        Message::write_metadata(head, &control)?;
        set_timeouts(&control, None)?;
        let host = control.peer_addr()?;
        self.lanes.push(ports.iter().map(|port| connect(host, *port)).collect::<Result<_, _>>()?);
        self.controls.push(control);
        Ok(())
    }
}

/// The listener announces a port before it listens on it.
fn connect(mut address: SocketAddr, port: u16) -> io::Result<TcpStream> {
    address.set_port(port);
    let start = Instant::now();
    loop {
        match TcpStream::connect_timeout(&address, PORT_TIME) {
            Ok(stream) => {
                sockopt::set_socket_send_buffer_size(&stream, SEND_BUFFER)?;
                return Ok(stream);
            }
            Err(error)
                if error.kind() == ErrorKind::ConnectionRefused && start.elapsed() < PORT_TIME =>
            {
                thread::sleep(Duration::from_millis(20));
            }
            Err(error) => {
                let advice = "The real trace-cmd needs a port for each CPU, from 1500 on";
                return Err(io::Error::new(
                    error.kind(),
                    format!("port {port}: {error}. {advice}"),
                ));
            }
        }
    }
}

impl Link for Plain {
    fn file(&self) -> Option<&str> {
        None
    }

    fn send(&self, message: &Message) -> io::Result<()> {
        match message {
            Message::Chunk(lane, chunk) => {
                let pages = zstd::bulk::decompress(&chunk.packed, chunk.size as usize)?;
                (&self.lanes[lane.buffer][lane.cpu as usize]).write_all(&pages)
            }
            // A second after `Close`, the listener drops what it has not read. But it closes each
            // connection once it has written all that came on it.
            Message::End(..) => {
                let mut streams = self.lanes.iter().flatten();
                streams.clone().try_for_each(|stream| stream.shutdown(Shutdown::Write))?;
                streams.try_for_each(|mut stream| io::copy(&mut stream, &mut io::sink()).map(drop))
            }
            _ => Ok(()),
        }
    }

    /// The listener says nothing until it goes.
    fn receive(&self) -> io::Result<u64> {
        let mut polled: Vec<_> =
            self.controls.iter().map(|control| PollFd::new(control, PollFlags::IN)).collect();
        retry_on_intr(|| poll(&mut polled, None))?;
        let index = polled.iter().position(|it| !it.revents().is_empty()).unwrap_or(0);
        Err(Message::read(&self.controls[index], PLAIN_LIMIT)?.into_error())
    }

    /// Without `Close`, the listener would delete all pages that it has.
    fn hang_up(&self, patience: Duration) {
        self.lanes.iter().flatten().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
        for control in &self.controls {
            let is_bounded = control.set_write_timeout(Some(CLOSE_TIME));
            _ = is_bounded.and_then(|()| Message::Close.write(control));
        }
        close(&self.controls, patience);
    }
}
