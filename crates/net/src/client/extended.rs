//! The link to another tracemill: everything goes over the control connection.

use std::io;
use std::net::TcpStream;
use std::time::Duration;

use tracemill_ftrace::write::{Encoding, Metadata};
use tracemill_model::printable;
use tracemill_store::STORED;

use super::link::{Link, close, set_timeouts};
use crate::message::{Message, PLAIN_LIMIT};

pub(super) struct Extended {
    control: TcpStream,
    file: String,
}

impl Extended {
    /// Returns once the collector has stored the metadata.
    pub fn start(
        control: TcpStream,
        metadata: &Metadata,
        encoding: Option<Encoding>,
    ) -> io::Result<Self> {
        // The head lacks the instances, but it fails for those that its encoding cannot hold.
        let head = metadata.head(encoding.unwrap_or(STORED))?;
        let mut buffers = metadata.buffers.iter().cloned().map(Message::Buffer);
        let sent = buffers
            .try_for_each(|buffer| buffer.write(&control))
            .and_then(|()| Message::write_metadata(&head, &control));
        // A refusal explains more than the failed write that it causes.
        let file = match (Message::read(&control, PLAIN_LIMIT), sent) {
            (Ok(Message::Ready(file)), Ok(())) => printable(file),
            (Ok(other), _) => return Err(other.into_error()),
            (Err(error), _) => return Err(error),
        };
        set_timeouts(&control, None)?;
        Ok(Self { control, file })
    }
}

impl Link for Extended {
    fn file(&self) -> Option<&str> {
        Some(&self.file)
    }

    fn send(&self, message: &Message) -> io::Result<()> {
        message.write(&self.control)
    }

    fn receive(&self) -> io::Result<u64> {
        match Message::read(&self.control, PLAIN_LIMIT)? {
            Message::Durable(serial) => Ok(serial),
            other => Err(other.into_error()),
        }
    }

    fn hang_up(&self, patience: Duration) {
        close(std::slice::from_ref(&self.control), patience);
    }
}
