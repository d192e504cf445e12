//! Compresses pages.

use std::cell::RefCell;
use std::io::{self, ErrorKind};

use tracemill_ftrace::live::Pages;
use tracemill_ftrace::write::Metadata;
use zstd::bulk::Compressor;
use zstd::zstd_safe::CParameter;

use crate::Error;

/// Recording must keep up with a flood. With these, pages pack a sixth faster than at level 1 and
/// take a twentieth more room; lower levels take much more.
const LEVEL: i32 = -1;
const SHORTEST_MATCH: u32 = 7;

thread_local! {
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = const { RefCell::new(None) };
}

/// Whole sub-buffers of one lane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// One zstd frame.
    pub packed: Vec<u8>,
    /// When unpacked.
    pub size: u32,
    /// Of its last event, as the page has it.
    pub last_time: u64,
}

#[derive(Clone, Debug)]
pub struct Packer {
    buffers: Vec<Pages>,
}

impl Packer {
    pub fn new(metadata: &Metadata) -> Self {
        Self { buffers: Pages::of(metadata) }
    }

    /// `pages` should be no more than 256 KiB or one sub-buffer, as readers hold a chunk of each CPU.
    pub fn pack(&self, buffer: usize, pages: &[u8]) -> Result<Chunk, Error> {
        let format = self.format_of(buffer, pages.len())?;
        let failed =
            |error: io::Error| Error::new(error.kind(), format!("cannot compress: {error}"));
        let size = u32::try_from(pages.len()).map_err(|error| failed(io::Error::other(error)))?;
        Ok(Chunk {
            packed: compress(pages).map_err(failed)?,
            size,
            last_time: format.last_time(pages),
        })
    }

    /// Fails unless `size` bytes are whole sub-buffers of `buffer`.
    pub(crate) fn format_of(&self, buffer: usize, size: usize) -> Result<Pages, Error> {
        self.buffers.get(buffer).copied().filter(|pages| pages.are_whole(size)).ok_or_else(|| {
            let cause = format!("{size} bytes are not whole sub-buffers of a buffer {buffer}");
            Error::new(ErrorKind::InvalidInput, cause)
        })
    }
}

fn compress(pages: &[u8]) -> io::Result<Vec<u8>> {
    COMPRESSOR.with_borrow_mut(|kept| {
        let compressor = match kept {
            Some(compressor) => compressor,
            None => {
                let mut compressor = Compressor::new(LEVEL)?;
                compressor.set_parameter(CParameter::MinMatch(SHORTEST_MATCH))?;
                // Otherwise a flipped bit could become a plausible wrong value.
                compressor.include_checksum(true)?;
                kept.insert(compressor)
            }
        };
        compressor.compress(pages)
    })
}
