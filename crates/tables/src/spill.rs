//! Keeps rows on disk, when too many tables are waiting to have enough.
//!
//! To write thousands of small groups instead would be slow, and make files that are slow to read.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

/// A file has no name, and so is gone when its last piece has been read.
const FILE_SIZE: u64 = 1 << 30;

pub struct Spill<'a> {
    folder: &'a Path,
    file: Option<Arc<File>>,
    end: u64,
}

pub struct Piece {
    file: Arc<File>,
    offset: u64,
    len: usize,
}

impl<'a> Spill<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self { folder, file: None, end: 0 }
    }

    pub fn put(&mut self, bytes: &[u8]) -> io::Result<Piece> {
        let (file, offset) = match self.file.take().filter(|_| self.end < FILE_SIZE) {
            Some(file) => (file, self.end),
            None => (Arc::new(tempfile::tempfile_in(self.folder)?), 0),
        };
        file.write_all_at(bytes, offset)?;
        (self.file, self.end) = (Some(file.clone()), offset + bytes.len() as u64);
        Ok(Piece { file, offset, len: bytes.len() })
    }
}

/// The pieces' bytes, and then `rest`.
pub fn join(pieces: &[Piece], rest: &[u8]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(pieces.iter().map(|it| it.len).sum::<usize>() + rest.len());
    for Piece { file, offset, len } in pieces {
        let start = bytes.len();
        bytes.resize(start + len, 0);
        file.read_exact_at(&mut bytes[start..], *offset)?;
    }
    bytes.extend_from_slice(rest);
    Ok(bytes)
}
