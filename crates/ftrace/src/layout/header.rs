//! The first bytes of the file.

use tracemill_input::{Input, Reader};
use tracemill_model::{ByteOrder, Fault};

use crate::OpenError;
use crate::compression::Compression;

pub const MAGIC: &[u8] = b"\x17\x08\x44tracing";

/// The kernel allows 128 pages in a sub-buffer, and pages have up to 256 KiB.
const PAGE_SIZES: std::ops::RangeInclusive<u32> = 256..=32 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub version: u8,
    pub order: ByteOrder,
    /// The size of the recorder's `long`.
    pub word: u8,
    pub page_size: u32,
    pub(crate) compression: Option<Compression>,
}

impl Header {
    /// Also returns where the part that differs between versions begins.
    pub(crate) fn read(input: &Input) -> Result<(Self, u64), OpenError> {
        const NEWER: &str =
            "Try a later tracemill, or `trace-cmd convert --file-version 7 --compression zstd`";
        let mut reader = Reader::new(input, ByteOrder::Little, 0, "its header");
        let start = reader.peek(MAGIC.len())?;
        if start.is_empty() || !MAGIC.starts_with(start) {
            let cause = if start.is_empty() {
                "the file is empty"
            } else {
                "it does not start as a trace.dat does"
            };
            let advice =
                "Pass a file that trace-cmd recorded; if it is in an archive, unpack it first";
            return Err(OpenError::refused(input.damaged(0, cause), advice));
        }
        reader.skip(MAGIC.len() as u64)?;
        let version = match reader.name()?.as_str() {
            "6" => 6,
            "7" => 7,
            other => {
                let cause =
                    format!("the file's version is {other:.16?}, and only 6 and 7 are known");
                return Err(OpenError::refused(input.damaged(MAGIC.len() as u64, cause), NEWER));
            }
        };
        let invalid = |offset, what: &str| Err(input.damaged(offset, what).into());
        reader.order = match reader.number(1)? {
            0 => ByteOrder::Little,
            1 => ByteOrder::Big,
            _ => return invalid(reader.position - 1, "the byte order must be 0 or 1"),
        };
        let word = match reader.number(1)? {
            4 => 4,
            8 => 8,
            _ => return invalid(reader.position - 1, "the size of a long must be 4 or 8"),
        };
        let page_size = read_page_size(&mut reader)?;
        let mut compression = None;
        if version == 7 {
            let offset = reader.position;
            compression = match reader.name()?.as_str() {
                "none" => None,
                "zlib" => Some(Compression::Zlib),
                "zstd" => Some(Compression::Zstd),
                other => {
                    let cause = format!(
                        "it is compressed with {other:.16?}, and only zlib and zstd are known"
                    );
                    return Err(OpenError::refused(input.damaged(offset, cause), NEWER));
                }
            };
            let _library_version = reader.name()?;
        }
        Ok((Self { version, order: reader.order, word, page_size, compression }, reader.position))
    }
}

pub(crate) fn is_page_size(size: u32) -> bool {
    size.is_power_of_two() && PAGE_SIZES.contains(&size)
}

pub(super) fn read_page_size(reader: &mut Reader<'_>) -> Result<u32, Fault> {
    let size = reader.u32()?;
    if is_page_size(size) {
        return Ok(size);
    }
    let (least, most) = PAGE_SIZES.into_inner();
    let cause =
        format!("the page size is {size}, and must be a power of two from {least} to {most}");
    Err(reader.input.damaged(reader.position - 4, cause))
}
