//! The socket on which the real trace-cmd sends one CPU's pages.

use std::io::{self, ErrorKind, Read};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use rustix::net::sockopt;

use super::peer::is_transient;

/// Those of the real listener, which firewalls may be open for.
const USUAL_PORTS: Range<u16> = 1500..6000;
/// What does not fit while the collector is busy is lost.
const UDP_BUFFER: usize = 4 << 20;

/// Ports are taken in turn, as what is left of a killed recorder may go on sending to its own.
static TURN: AtomicU16 = AtomicU16::new(0);

pub(super) enum Port {
    Datagrams(UdpSocket),
    Awaited(TcpListener),
    Connected(TcpStream),
}

pub(super) enum Arrival {
    Bytes(usize),
    Nothing,
    End,
}

impl Port {
    /// Also returns its number.
    pub fn open(mut address: SocketAddr, uses_tcp: bool) -> io::Result<(Self, u16)> {
        let next = || {
            USUAL_PORTS.start + TURN.fetch_add(1, Relaxed) % (USUAL_PORTS.end - USUAL_PORTS.start)
        };
        for port in USUAL_PORTS.map(|_| next()) {
            address.set_port(port);
            match Self::bind(address, uses_tcp) {
                Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                outcome => return outcome,
            }
        }
        address.set_port(0);
        Self::bind(address, uses_tcp)
    }

    fn bind(address: SocketAddr, uses_tcp: bool) -> io::Result<(Self, u16)> {
        if uses_tcp {
            let listener = TcpListener::bind(address)?;
            listener.set_nonblocking(true)?;
            let port = listener.local_addr()?.port();
            return Ok((Self::Awaited(listener), port));
        }
        let socket = UdpSocket::bind(address)?;
        socket.set_nonblocking(true)?;
        sockopt::set_socket_recv_buffer_size(&socket, UDP_BUFFER)?;
        // Root may go past `net.core.rmem_max`.
        #[cfg(target_os = "linux")]
        let _ = sockopt::set_socket_recv_buffer_size_force(&socket, UDP_BUFFER);
        let port = socket.local_addr()?.port();
        Ok((Self::Datagrams(socket), port))
    }

    /// Never blocks, and takes nothing from another host than `client`.
    pub fn receive(&mut self, client: IpAddr, buffer: &mut [u8]) -> io::Result<Arrival> {
        let is_client = |sender: SocketAddr| sender.ip().to_canonical() == client;
        let outcome = match self {
            Self::Datagrams(socket) => socket.recv_from(buffer).map(|(len, sender)| {
                if is_client(sender) && len > 0 { Arrival::Bytes(len) } else { Arrival::Nothing }
            }),
            Self::Awaited(listener) => listener.accept().and_then(|(stream, sender)| {
                if is_client(sender) {
                    stream.set_nonblocking(true)?;
                    *self = Self::Connected(stream);
                }
                Ok(Arrival::Nothing)
            }),
            Self::Connected(stream) => stream
                .read(buffer)
                .map(|len| if len == 0 { Arrival::End } else { Arrival::Bytes(len) }),
        };
        outcome
            .or_else(|error| if is_transient(&error) { Ok(Arrival::Nothing) } else { Err(error) })
    }
}

impl AsFd for Port {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Datagrams(socket) => socket.as_fd(),
            Self::Awaited(listener) => listener.as_fd(),
            Self::Connected(stream) => stream.as_fd(),
        }
    }
}
