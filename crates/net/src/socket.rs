//! What both ends do with a connection.

use std::io::{self, ErrorKind};
use std::net::TcpStream;
use std::time::Duration;

use rustix::net::sockopt;

/// Has the kernel find out within two minutes that a silent peer is gone.
pub(crate) fn keep_alive(stream: &TcpStream) -> io::Result<()> {
    sockopt::set_socket_keepalive(stream, true)?;
    sockopt::set_tcp_keepidle(stream, Duration::from_secs(60))?;
    sockopt::set_tcp_keepintvl(stream, Duration::from_secs(10))?;
    Ok(sockopt::set_tcp_keepcnt(stream, 6)?)
}

/// The peer has broken the protocol or a limit.
pub(crate) fn invalid(cause: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause.into())
}

/// What became of a connection, as a clause.
pub(crate) fn explain(error: &io::Error) -> String {
    match error.kind() {
        _ if error.get_ref().is_some() => error.to_string(),
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
            "the other end closed the connection".to_owned()
        }
        ErrorKind::WouldBlock | ErrorKind::TimedOut => "the other end does not answer".to_owned(),
        _ => error.to_string(),
    }
}
