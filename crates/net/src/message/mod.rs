//! The messages of the control connection.
//!
//! Each starts with its whole size, its kind, and the size of its fixed part. A body fills the rest.
//! Numbers are big-endian. A later version may add to a fixed part, and what is not known is skipped.

use std::io::{self, ErrorKind, Read, Write};

use tracemill_ftrace::write::{BufferInfo, FileOption};
use tracemill_store::{Chunk, Ending, Lane, Update};

use crate::socket::invalid;
use crate::terms::Terms;

const HEADER_SIZE: usize = 12;
/// The real trace-cmd takes no larger message.
pub(crate) const PLAIN_LIMIT: usize = 8192;
pub(crate) const EXTENDED_LIMIT: usize = 8 << 20;
/// Of the metadata, and of an unpacked table. The largest real ones have about 20 MiB.
pub(crate) const MAX_TABLE_SIZE: u64 = 64 << 20;
/// Of a sub-buffer, so that a chunk fits a message even if it does not shrink.
pub(crate) const MAX_PAGE_SIZE: u32 = 4 << 20;

const CLOSE: u32 = 0;
const TINIT: u32 = 1;
const RINIT: u32 = 2;
const SEND_DATA: u32 = 3;
const FIN_DATA: u32 = 4;

// The extension's, far from any that trace-cmd will come to use.
const ACCEPT: u32 = 0x544d_0000;
const READY: u32 = ACCEPT + 1;
const REFUSE: u32 = ACCEPT + 2;
const MARK: u32 = ACCEPT + 3;
const DURABLE: u32 = ACCEPT + 4;
const END: u32 = ACCEPT + 5;
const CHUNK: u32 = ACCEPT + 6;
const DRAINED: u32 = ACCEPT + 7;
const STATS: u32 = ACCEPT + 8;
const TASK_NAMES: u32 = ACCEPT + 9;
const PRINTK: u32 = ACCEPT + 10;
const KALLSYMS: u32 = ACCEPT + 11;
const OPTION: u32 = ACCEPT + 12;
const BUFFER: u32 = ACCEPT + 13;
const LACKS: u32 = ACCEPT + 14;
const HOLD: u32 = ACCEPT + 15;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Message {
    /// The client's first.
    Init {
        cpus: u32,
        page_size: u32,
        terms: Terms,
    },
    /// Answers `Init` with a port for each CPU.
    Ports(Vec<u16>),
    /// A piece of the start of a trace.dat.
    Metadata(Vec<u8>),
    MetadataEnd,
    /// All pages have been sent to the ports.
    Close,
    /// Answers `Init` with the extension's version.
    Accept(u32),
    /// One for each instance, before the metadata.
    Buffer(BufferInfo),
    /// Answers `MetadataEnd` with the file's name.
    Ready(String),
    /// Why the collector takes no more.
    Refuse(String),
    Chunk(Lane, Chunk),
    Update(Update),
    /// Asks for `Durable` with the same serial number.
    Mark(u64),
    /// The last mark.
    End(u64, Ending),
    /// All that came before this mark is on the collector's disk.
    Durable(u64),
}

impl Message {
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        let mut frame = Frame(vec![0; HEADER_SIZE], 0);
        let kind = self.encode(&mut frame)?;
        let Frame(mut bytes, fixed) = frame;
        if bytes.len() > if kind < ACCEPT { PLAIN_LIMIT } else { EXTENDED_LIMIT } {
            return Err(invalid(format!("{} bytes are too many for a message", bytes.len())));
        }
        let header = [narrow(bytes.len())?, kind, narrow(fixed)?].map(u32::to_be_bytes);
        bytes[..HEADER_SIZE].copy_from_slice(header.as_flattened());
        out.write_all(&bytes)
    }

    pub fn write_metadata(head: &[u8], mut out: impl Write) -> io::Result<()> {
        for piece in head.chunks(PLAIN_LIMIT - HEADER_SIZE) {
            Self::Metadata(piece.to_vec()).write(&mut out)?;
        }
        Self::MetadataEnd.write(out)
    }

    fn encode(&self, frame: &mut Frame) -> io::Result<u32> {
        Ok(match self {
            Self::Init { cpus, page_size, terms } => {
                let options = terms.to_options();
                frame.u32(*cpus).u32(*page_size).u32(narrow(options.len())?).words(&options, TINIT)
            }
            Self::Ports(ports) => frame.u32(narrow(ports.len())?).words(ports, RINIT),
            Self::Metadata(piece) => frame.body(piece, SEND_DATA),
            Self::MetadataEnd => FIN_DATA,
            Self::Close => CLOSE,
            Self::Accept(version) => frame.u32(*version).body([], ACCEPT),
            Self::Buffer(buffer) => {
                frame.u32(buffer.page_size).words(&[&buffer.name, &buffer.clock], BUFFER)
            }
            Self::Ready(file) => frame.body(file, READY),
            Self::Refuse(cause) => frame.body(cause, REFUSE),
            Self::Mark(serial) => frame.u64(*serial).body([], MARK),
            Self::Durable(serial) => frame.u64(*serial).body([], DURABLE),
            Self::End(serial, Ending::Whole) => frame.u64(*serial).u32(0).body([], END),
            Self::End(serial, Ending::CutShort(why)) => frame.u64(*serial).u32(1).body(why, END),
            Self::Chunk(lane, Chunk { packed, size, last_time }) => {
                frame.lane(*lane)?.u32(*size).u64(*last_time).body(packed, CHUNK)
            }
            Self::Update(update) => encode_update(update, frame)?,
        })
    }

    /// Memory is taken as the bytes arrive, and not on the header's word.
    pub fn read(mut input: impl Read, limit: usize) -> io::Result<Self> {
        let mut header = [[0; 4]; 3];
        input.read_exact(header.as_flattened_mut())?;
        let [size, kind, fixed] = header.map(u32::from_be_bytes);
        let (size, fixed) = (size as usize, fixed as usize);
        if size > limit {
            return Err(invalid(format!("a message of {size} bytes is over the limit of {limit}")));
        }
        let rest = size.checked_sub(HEADER_SIZE).filter(|rest| *rest >= fixed);
        let rest = rest.ok_or_else(|| invalid("a message is smaller than its header says"))?;
        let mut take = |len: usize| {
            let mut bytes = Vec::with_capacity(len.min(1 << 17));
            let is_whole = input.by_ref().take(len as u64).read_to_end(&mut bytes)? == len;
            if is_whole { Ok(bytes) } else { Err(io::Error::from(ErrorKind::UnexpectedEof)) }
        };
        let (fields, body) = (take(fixed)?, take(rest - fixed)?);
        Self::decode(kind, &mut Fields(&fields), body)
            .ok_or_else(|| invalid(format!("a message of kind {kind:#x} makes no sense")))
    }

    fn decode(kind: u32, fields: &mut Fields<'_>, body: Vec<u8>) -> Option<Self> {
        let text = || String::from_utf8_lossy(&body).into_owned();
        Some(match kind {
            TINIT => Self::Init {
                cpus: fields.u32()?,
                page_size: fields.u32()?,
                terms: Terms::from_options(&words(&text(), fields.u32()?)?),
            },
            RINIT => {
                let text = text();
                let ports = words(&text, fields.u32()?)?.into_iter().map(|port| port.parse().ok());
                Self::Ports(ports.collect::<Option<_>>()?)
            }
            SEND_DATA => Self::Metadata(body),
            FIN_DATA => Self::MetadataEnd,
            CLOSE => Self::Close,
            ACCEPT => Self::Accept(fields.u32()?),
            BUFFER => {
                let text = text();
                let [name, clock] = words(&text, 2)?[..] else { return None };
                let (name, clock) = (name.to_owned(), clock.to_owned());
                Self::Buffer(BufferInfo { name, clock, page_size: fields.u32()?, is_text: false })
            }
            READY => Self::Ready(text()),
            REFUSE => Self::Refuse(text()),
            MARK => Self::Mark(fields.u64()?),
            DURABLE => Self::Durable(fields.u64()?),
            END => match (fields.u64()?, fields.u32()?) {
                (serial, 0) => Self::End(serial, Ending::Whole),
                (serial, _) => Self::End(serial, Ending::CutShort(text())),
            },
            CHUNK => Self::Chunk(
                fields.lane()?,
                Chunk { size: fields.u32()?, last_time: fields.u64()?, packed: body },
            ),
            DRAINED => Self::Update(Update::Drained(fields.lane()?, fields.u64()?)),
            LACKS => Self::Update(Update::Lacks(fields.lane()?, fields.u64()?)),
            HOLD => Self::Update(Update::Hold),
            STATS => Self::Update(Update::Stats(fields.lane()?, text())),
            TASK_NAMES => Self::Update(Update::TaskNames(task_names(&body)?)),
            PRINTK => Self::Update(Update::PrintkFormats(unpack(&body)?)),
            KALLSYMS => Self::Update(Update::Kallsyms(unpack(&body)?)),
            OPTION => {
                let id = fields.u32()?.try_into().ok()?;
                Self::Update(Update::Option(FileOption { id, data: body }))
            }
            _ => return None,
        })
    }

    /// The error for one that is sound but has no place here.
    pub fn into_error(self) -> io::Error {
        match self {
            Self::Refuse(cause) => invalid(tracemill_model::printable(cause)),
            _ => invalid("a message came out of order"),
        }
    }
}

fn encode_update(update: &Update, frame: &mut Frame) -> io::Result<u32> {
    let pack = |table| zstd::bulk::compress(table, 1);
    Ok(match update {
        Update::Drained(lane, time) => frame.lane(*lane)?.u64(*time).body([], DRAINED),
        Update::Lacks(lane, time) => frame.lane(*lane)?.u64(*time).body([], LACKS),
        Update::Hold => HOLD,
        Update::Stats(lane, text) => frame.lane(*lane)?.body(text, STATS),
        Update::TaskNames(names) => {
            for (pid, name) in names {
                let name = tracemill_model::until_nul(name);
                frame.0.extend(pid.to_be_bytes().iter().chain(name).chain(&[0]));
            }
            TASK_NAMES
        }
        Update::PrintkFormats(table) => frame.body(pack(table)?, PRINTK),
        Update::Kallsyms(table) => frame.body(pack(table)?, KALLSYMS),
        Update::Option(option) => frame.u32(option.id.into()).body(&option.data, OPTION),
    })
}

fn narrow(number: usize) -> io::Result<u32> {
    number.try_into().map_err(io::Error::other)
}

/// The first `count` strings, each of which ends with a NUL.
fn words(text: &str, count: u32) -> Option<Vec<&str>> {
    let mut words = text.split_inclusive('\0');
    (0..count).map(|_| words.next()?.strip_suffix('\0')).collect()
}

fn task_names(mut body: &[u8]) -> Option<Vec<(i32, Vec<u8>)>> {
    let mut names = Vec::new();
    while !body.is_empty() {
        let (pid, rest) = body.split_first_chunk()?;
        let name = tracemill_model::until_nul(rest);
        names.push((i32::from_be_bytes(*pid), name.to_vec()));
        body = rest.get(name.len() + 1..)?;
    }
    Some(names)
}

fn unpack(packed: &[u8]) -> Option<Vec<u8>> {
    let mut table = Vec::new();
    let mut decoder = zstd::Decoder::with_buffer(packed).ok()?.take(MAX_TABLE_SIZE + 1);
    decoder.read_to_end(&mut table).ok()?;
    (decoder.limit() > 0).then_some(table)
}

/// A message's bytes so far, and how many of them are its fixed part.
struct Frame(Vec<u8>, usize);

impl Frame {
    fn fixed(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend(bytes);
        self.1 += bytes.len();
        self
    }

    fn u32(&mut self, number: u32) -> &mut Self {
        self.fixed(&number.to_be_bytes())
    }

    fn u64(&mut self, number: u64) -> &mut Self {
        self.fixed(&number.to_be_bytes())
    }

    fn lane(&mut self, lane: Lane) -> io::Result<&mut Self> {
        Ok(self.u32(narrow(lane.buffer)?).u32(lane.cpu))
    }

    /// Ends a message of this `kind`.
    fn body(&mut self, bytes: impl AsRef<[u8]>, kind: u32) -> u32 {
        self.0.extend_from_slice(bytes.as_ref());
        kind
    }

    fn words(&mut self, words: &[impl ToString], kind: u32) -> u32 {
        self.body(words.iter().map(|word| word.to_string() + "\0").collect::<String>(), kind)
    }
}

/// What is left of a fixed part.
struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        self.take().map(u32::from_be_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.take().map(u64::from_be_bytes)
    }

    fn lane(&mut self) -> Option<Lane> {
        Some(Lane { buffer: self.u32()? as usize, cpu: self.u32()? })
    }
}

#[cfg(test)]
mod tests;
