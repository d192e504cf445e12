//! One client, from its greeting to its finished file.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;

use parking_lot::Mutex;
use tracemill_ftrace::write::{BufferInfo, Encoding, Metadata};
use tracemill_input::Input;
use tracemill_model::{FaultKind, printable};
use tracemill_store::{Ending, Existing, STORED, Settings, Sink, Store};

use super::peer::Peer;
use super::{Config, Host, extended, plain};
use crate::message::{MAX_PAGE_SIZE, MAX_TABLE_SIZE, Message, PLAIN_LIMIT};
use crate::socket::{explain, invalid};
use crate::terms::Terms;
use crate::{greeting, temporary_beside};

/// CPUs times instances. Linux supports 8,192 CPUs.
const MAX_LANES: u64 = 16384;
const MAX_BUFFERS: usize = 256;

/// Metadata takes tens of megabytes, so it waits on disk, and one client's is in memory at a time.
static METADATA_IN_MEMORY: Mutex<()> = Mutex::new(());

pub(super) struct Session<'a> {
    pub address: SocketAddr,
    pub cpus: u32,
    pub terms: Terms,
    pub config: &'a Config,
    pub host: &'a Host<'a>,
}

/// A client's metadata, as it came.
pub(super) struct Head {
    bytes: File,
    buffers: Vec<BufferInfo>,
}

pub(super) struct Recording {
    pub store: Store,
    pub path: PathBuf,
    pub buffers: Vec<BufferInfo>,
    encoding: Encoding,
}

pub(super) fn serve(stream: &TcpStream, address: SocketAddr, config: &Config, host: &Host<'_>) {
    let serve = || {
        let mut peer = Peer::new(stream, config.limits.idle, host)?;
        greeting::as_collector(&mut peer)?;
        let session = match Message::read(&mut peer, PLAIN_LIMIT)? {
            Message::Init { cpus, terms, .. } => Session { address, cpus, terms, config, host },
            _ => return Err(invalid("its first message does not start a recording")),
        };
        match session.terms.extension {
            0 => plain::serve(&session, peer),
            _ => extended::serve(&session, peer),
        }
    };
    if let Err(error) = serve() {
        (host.warn)(&format!("{address}: nothing was recorded: {}", explain(&error)));
    }
}

impl Session<'_> {
    pub fn receive_head(&self, peer: &mut Peer<'_>) -> io::Result<Head> {
        let mut bytes = temporary_beside(&self.config.stem)?;
        let (mut size, mut buffers) = (0, Vec::new());
        loop {
            match Message::read(&mut *peer, PLAIN_LIMIT)? {
                Message::Buffer(buffer) if self.terms.extension > 0 => buffers.push(buffer),
                Message::Metadata(piece) => {
                    size += piece.len() as u64;
                    bytes.write_all(&piece)?;
                }
                Message::MetadataEnd => break,
                _ => return Err(invalid("its metadata is interrupted by another message")),
            }
            if size > MAX_TABLE_SIZE || buffers.len() > MAX_BUFFERS {
                return Err(invalid(format!(
                    "the metadata has more than {MAX_TABLE_SIZE} bytes or {MAX_BUFFERS} instances"
                )));
            }
        }
        peer.end_setup();
        Ok(Head { bytes, buffers })
    }

    pub fn begin(&self, head: Head) -> io::Result<Recording> {
        let _turn = METADATA_IN_MEMORY.lock();
        let (metadata, encoding) = self.read_metadata(head)?;
        let (store, path) = self.create_store(&metadata)?;
        let (address, cpus) = (self.address, self.cpus);
        let recorder = match self.terms {
            Terms { extension: 1.., .. } => "tracemill",
            Terms { uses_tcp: true, .. } => "trace-cmd by TCP",
            _ => "trace-cmd by UDP",
        };
        let file = path.display();
        (self.host.inform)(&format!("{address}: storing {cpus} CPUs from {recorder} in {file}"));
        Ok(Recording { store, path, buffers: metadata.buffers, encoding })
    }

    fn read_metadata(&self, mut head: Head) -> io::Result<(Metadata, Encoding)> {
        let mut bytes = Vec::new();
        head.bytes.rewind().and_then(|()| head.bytes.read_to_end(&mut bytes))?;
        let input = Input::from_bytes("the metadata", bytes);
        let unreadable = |cause: String| invalid(printable(cause));
        let encoding = Encoding::read(&input).map_err(|error| unreadable(error.to_string()))?;
        let (mut metadata, faults) =
            Metadata::read(&input).map_err(|error| unreadable(error.to_string()))?;
        // trace-cmd leaves the sections' descriptions to its listener. A real cut takes more.
        let lacks_only_strings =
            encoding.version == 7 && matches!(&faults[..], [it] if it.kind == FaultKind::CutOff);
        if let Some(fault) = faults.first().filter(|_| !lacks_only_strings) {
            // Pages are worth keeping all the same.
            (self.host.warn)(&format!(
                "{}: the metadata is damaged at offset {}: {}",
                self.address,
                fault.offset,
                printable(&fault.cause)
            ));
        }
        metadata.cpu_count = self.cpus;
        metadata.buffers = head.buffers;
        if self.terms.extension == 0 {
            let (clock, page_size) = (metadata.clock().unwrap_or_default(), metadata.page_size);
            metadata.buffers.push(BufferInfo { clock, page_size, ..BufferInfo::default() });
            metadata.options.push(crate::unacknowledged());
        }
        let lanes = metadata.buffers.len() as u64 * u64::from(self.cpus);
        if !(1..=MAX_LANES).contains(&lanes) {
            return Err(invalid(format!("{lanes} CPU buffers are not between 1 and {MAX_LANES}")));
        }
        let is_sound = |size: &u32| size.is_power_of_two() && (256..=MAX_PAGE_SIZE).contains(size);
        match metadata.buffers.iter().map(|buffer| buffer.page_size).find(|size| !is_sound(size)) {
            None => Ok((metadata, encoding)),
            Some(size) => Err(invalid(format!(
                "a sub-buffer has {size} bytes, and not a power of two from 256 to {MAX_PAGE_SIZE}"
            ))),
        }
    }

    /// Nothing that the client says goes into the name, and no file is replaced.
    fn create_store(&self, metadata: &Metadata) -> io::Result<(Store, PathBuf)> {
        let Terms { max_size, keep, .. } = self.terms;
        let (host, port) = (self.address.ip(), self.address.port());
        let mut repeat = 0;
        loop {
            let mut path = self.config.stem.clone().into_os_string();
            path.push(match repeat {
                0 => format!(".{host}:{port}.dat"),
                _ => format!(".{host}:{port}.{repeat}.dat"),
            });
            let settings = Settings { max_size, keep, existing: Existing::Refuse };
            match Store::create(path.as_ref(), metadata, settings) {
                Ok(store) => return Ok((store, path.into())),
                Err(error) if error.kind == ErrorKind::AlreadyExists && repeat < 1000 => {
                    repeat += 1
                }
                Err(error) => return Err(io::Error::other(error)),
            }
        }
    }

    pub fn finish(&self, recording: Recording, ending: io::Result<Ending>) {
        let Recording { store, path, encoding, .. } = recording;
        let (address, file) = (self.address, path.display());
        let ending = ending.unwrap_or_else(|error| Ending::CutShort(explain(&error)));
        if let Ending::CutShort(cause) = &ending {
            (self.host.warn)(&format!("{address}: {file} is cut short: {}", printable(cause)));
        }
        let finished = store.finish(ending).map_err(|error| error.message).and_then(|()| {
            if encoding == STORED { Ok(()) } else { (self.host.reencode)(&path, encoding) }
        });
        match finished {
            Ok(()) => (self.host.inform)(&format!("{address}: finished {file}")),
            Err(error) => (self.host.warn)(&format!("{address}: {error}")),
        }
    }
}
