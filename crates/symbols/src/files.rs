//! Reads files whose paths come from a trace, and so may name anything.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

/// The most that is read of a text file, or unpacked of a whole ELF file.
const LARGEST_FILE: u64 = 1 << 30;
/// In KiB. `xz -9` needs 65 MiB.
const LARGEST_XZ_MEMORY: u32 = 128 << 10;

pub(crate) fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Opens a regular file, and returns its length too.
pub(crate) fn open(path: &Path) -> Option<(File, u64)> {
    // Merely opening a device can have effects, so look first; and again after, as it may change.
    if !path.is_file() {
        return None;
    }
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    let metadata = file.metadata().ok()?;
    metadata.is_file().then_some((file, metadata.len()))
}

/// Reads to the end, whatever length is reported: files in `/proc` claim to be empty.
pub(crate) fn read(path: &Path) -> Option<Vec<u8>> {
    let (file, len) = open(path).filter(|(_, len)| *len <= LARGEST_FILE)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(usize::try_from(len).ok()? + 1).ok()?;
    file.take(LARGEST_FILE).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Memory grows with what really arrives, not with what a header promises.
pub(crate) fn read_at_most(reader: impl Read, most: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(most).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Unpacks xz, gzip or zstd.
pub(crate) fn unpack(packed: &[u8]) -> Option<Vec<u8>> {
    let reader: Box<dyn Read> = match packed {
        [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            Box::new(lzma_rust2::XzReader::new_mem_limit(packed, false, LARGEST_XZ_MEMORY))
        }
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::GzDecoder::new(packed)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(packed).ok()?),
        _ => return None,
    };
    read_at_most(reader, LARGEST_FILE)
}
