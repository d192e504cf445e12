//! The bytes of a trace file, read by offset from any thread.
//!
//! Files are not mapped: one that is cut while mapped raises SIGBUS, and mapped pages count as
//! resident memory.

mod reader;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use positioned_io::ReadAt;
pub use reader::Reader;
use tracemill_model::{Fault, FaultKind};

pub struct Input {
    name: String,
    path: PathBuf,
    data: Box<dyn ReadAt + Send + Sync>,
    len: u64,
    failure: OnceLock<Fault>,
}

impl Input {
    /// `-` is standard input. A pipe is copied to a temporary file, as a trace is not read in order.
    pub fn open(path: &Path) -> io::Result<Self> {
        let (name, mut file) = if path == Path::new("-") {
            ("stdin".to_owned(), io::stdin().as_fd().try_clone_to_owned()?.into())
        } else {
            (path.display().to_string(), File::open(path)?)
        };
        match file.seek(SeekFrom::End(0)) {
            Ok(len) => Ok(Self { path: path.to_owned(), ..Self::from_reader(&name, len, file) }),
            Err(_) => Self::spool(name, path, file),
        }
    }

    /// For one of so many files that they cannot all be open at once.
    pub fn open_for_each_read(path: &Path) -> io::Result<Self> {
        struct Closed(PathBuf);

        impl ReadAt for Closed {
            fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<usize> {
                File::open(&self.0)?.read_at(position, buffer)
            }
        }

        Ok(Self { data: Box::new(Closed(std::path::absolute(path)?)), ..Self::open(path)? })
    }

    fn spool(name: String, path: &Path, mut pipe: impl Read) -> io::Result<Self> {
        let mut file = tempfile::tempfile()?;
        let len = io::copy(&mut pipe, &mut file)?;
        Ok(Self { path: path.to_owned(), ..Self::from_reader(&name, len, file) })
    }

    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Self {
        Self::from_reader(name, bytes.len() as u64, bytes)
    }

    /// For bytes that are put together as they are read.
    pub fn from_reader(name: &str, len: u64, reader: impl ReadAt + Send + Sync + 'static) -> Self {
        let (data, failure) = (Box::new(reader), OnceLock::new());
        Self { name: name.to_owned(), path: name.into(), len, data, failure }
    }

    /// The path, as it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same, where it is not UTF-8.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The last part of the path.
    pub fn file_name(&self) -> &str {
        Path::new(&self.name).file_name().and_then(|name| name.to_str()).unwrap_or(&self.name)
    }

    pub fn size(&self) -> u64 {
        self.len
    }

    /// Fills as much of `buffer` as the file has bytes for, and returns how much that is.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize, Fault> {
        let mut filled = 0;
        while filled < buffer.len() && offset.saturating_add(filled as u64) < self.len {
            let position = offset + filled as u64;
            match self.data.read_at(position, &mut buffer[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => {
                    let fault = self.damaged(position, format!("cannot read: {error}"));
                    self.failure.get_or_init(|| fault.clone());
                    return Err(fault);
                }
            }
        }
        Ok(filled)
    }

    /// The first read that has failed. What then looked like damage may be sound.
    pub fn read_failure(&self) -> Option<&Fault> {
        self.failure.get()
    }

    /// The offset of the first `needle` that lies wholly in `start..end`.
    pub fn find(&self, needle: &[u8], mut start: u64, end: u64) -> Option<u64> {
        let mut window = vec![0; 1 << 14];
        loop {
            let want = as_index(end.checked_sub(start)?).min(window.len());
            let len = self.read_at(start, &mut window[..want]).ok()?;
            if let Some(index) = memchr::memmem::find(&window[..len], needle) {
                return Some(start + index as u64);
            }
            start += (len == window.len()).then(|| len + 1 - needle.len())? as u64;
        }
    }

    pub fn fault(&self, kind: FaultKind, offset: u64, cause: impl Into<String>) -> Fault {
        Fault { file: self.name.clone(), offset, kind, cause: cause.into() }
    }

    pub fn damaged(&self, offset: u64, cause: impl Into<String>) -> Fault {
        self.fault(FaultKind::Damaged, offset, cause)
    }

    /// The file ends before `what` does.
    pub fn cut_off(&self, what: &str) -> Fault {
        self.fault(FaultKind::CutOff, self.len, format!("the file ends before the end of {what}"))
    }
}

/// A size as an index. One that no buffer can have stays one that no buffer can have.
pub fn as_index(size: u64) -> usize {
    usize::try_from(size).unwrap_or(usize::MAX)
}

/// `len` bytes from `at` on, with whatever they held before.
#[inline]
pub fn room(bytes: &mut Vec<u8>, at: usize, len: usize) -> &mut [u8] {
    if bytes.len() < at + len {
        bytes.reserve_exact(at + len - bytes.len());
        bytes.resize(at + len, 0);
    }
    &mut bytes[at..at + len]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_needle_that_straddles_two_windows() {
        for position in (1 << 14) - 4..(1 << 14) + 2 {
            let mut bytes = vec![0; 40_000];
            bytes[position..position + 3].copy_from_slice(b"abc");
            let (input, position) = (Input::from_bytes("f", bytes), position as u64);
            assert_eq!(input.find(b"abc", 0, u64::MAX), Some(position));
            assert_eq!(input.find(b"abc", 0, position + 2), None);
            assert_eq!(input.find(b"abc", position + 1, u64::MAX), None);
        }
    }
}
