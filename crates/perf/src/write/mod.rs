//! Writes perf.data, as a file or as a pipe's stream.
//!
//! Both hold the same records. A file has its description in a header and in feature sections, and
//! a pipe in records before all others.

mod encode;
mod file;
pub(crate) mod live;
mod pipe;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};

pub use encode::{Encoder, event_descriptions};
pub use live::{Checkpoint, Disk, LiveFile};
use tracemill_model::ByteOrder;

use crate::record::{self, Record};
use crate::{Attr, RecordedBuildId};

const BUFFER_SIZE: usize = 256 << 10;

pub enum Destination<'a> {
    /// Must be empty.
    File(&'a File),
    Pipe(&'a mut dyn Write),
}

/// All that describes a recording, whichever layout it is to have.
pub struct Outline {
    pub order: ByteOrder,
    pub attrs: Vec<Attr>,
    /// By number, with the tracing data. The writer makes those of build-ids and hardware trace.
    pub features: BTreeMap<u64, Vec<u8>>,
    pub build_ids: Vec<RecordedBuildId>,
}

/// Takes the bytes of whole records through [`Write`].
pub struct Writer<'a> {
    out: BufWriter<Destination<'a>>,
    /// A pipe has had it all at the start. For a file, features and build-ids can still be added.
    pub outline: Outline,
    position: u64,
    data_start: u64,
    /// The offset and the size of each record that hardware trace data follows.
    hardware_trace: Vec<[u64; 2]>,
    /// The feature sections that were too large for a pipe.
    pub left_out: Vec<u64>,
}

impl<'a> Writer<'a> {
    /// Until [`Writer::finish`], a file reads as that of a recorder that was killed.
    pub fn new(destination: Destination<'a>, outline: Outline) -> io::Result<Self> {
        let mut left_out = Vec::new();
        let start = match destination {
            Destination::File(_) => file::start(&outline, 0, 0, &[]),
            Destination::Pipe(_) => pipe::start(&outline, &mut left_out)?,
        };
        let mut out = BufWriter::with_capacity(BUFFER_SIZE, destination);
        out.write_all(&start)?;
        let position = start.len() as u64;
        let hardware_trace = Vec::new();
        Ok(Self { out, outline, position, data_start: position, hardware_trace, left_out })
    }

    /// The hardware trace data that the record announces must be written next.
    pub fn begin_hardware_trace(&mut self, record: &Record<'_>) -> io::Result<()> {
        if let Destination::File(_) = self.out.get_ref() {
            self.hardware_trace.push([self.position, record.bytes.len() as u64]);
        }
        self.write_all(record.bytes)
    }

    pub fn finish(mut self) -> io::Result<()> {
        let Destination::File(file) = *self.out.get_ref() else { return self.out.flush() };
        // Data of size 0 would say that the recorder was killed.
        if self.position == self.data_start {
            let round = Encoder::new(self.outline.order).into_record(record::FINISHED_ROUND, 0);
            self.write_all(&round.unwrap_or_default())?;
        }
        self.out.flush()?;
        file::finish(file, self.outline, self.data_start..self.position, &self.hardware_trace)
    }
}

impl Write for Writer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).inspect(|len| self.position += *len as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl Write for Destination<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.write(bytes),
            Self::Pipe(pipe) => pipe.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::File(file) => file.flush(),
            Self::Pipe(pipe) => pipe.flush(),
        }
    }
}
