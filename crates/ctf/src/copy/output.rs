//! A file that is written bit by bit. It is not kept open, as there may be thousands.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use tracemill_input::as_index;

use crate::program::BitField;

const BUFFER_SIZE: usize = 64 << 10;

pub(super) struct Output {
    pub path: PathBuf,
    /// What follows the `written` bytes.
    buffer: Vec<u8>,
    written: u64,
    /// The offset of the packet, which alignments count from.
    origin: u64,
    /// In bits from there.
    pub position: u64,
}

impl Output {
    /// The file is made when there is something to write.
    pub fn new(path: PathBuf) -> Self {
        Self { path, buffer: Vec::new(), written: 0, origin: 0, position: 0 }
    }

    /// Starts at the next whole byte.
    pub fn begin_packet(&mut self) {
        (self.origin, self.position) = (self.written + self.buffer.len() as u64, 0);
    }

    /// Adds zeros up to a position, and returns where the one before is in the buffer, in bits.
    fn advance_to(&mut self, position: u64) -> usize {
        let before = 8 * self.origin + std::mem::replace(&mut self.position, position);
        self.buffer.resize(as_index(self.origin + position.div_ceil(8) - self.written), 0);
        as_index(before - 8 * self.written)
    }

    pub fn align(&mut self, mask: u64) {
        self.advance_to((self.position + mask) & !mask);
    }

    /// The position must be a whole byte's. Of the last byte, only the first `bits` may count.
    pub fn put_bytes(&mut self, bytes: &[u8], bits: u64) {
        self.buffer.extend_from_slice(bytes);
        self.position += bits;
    }

    pub fn put(&mut self, field: BitField, value: u64) {
        let at = self.advance_to(self.position + field.bits as u64);
        field.write(&mut self.buffer, at, value);
    }

    /// Copies a field of any size from the bit `at` of `data`.
    pub fn copy(&mut self, field: BitField, data: &[u8], at: usize) {
        for start in (0..field.bits).step_by(64) {
            let bits = (field.bits - start).min(64);
            let piece = BitField { bits, is_reversed: false, is_signed: false, ..field };
            self.put(piece, piece.read(data, at + start));
        }
    }

    /// Lets `change` alter the first `len` bytes of the packet, wherever they are by now.
    pub fn amend(&mut self, len: usize, change: impl FnOnce(&mut [u8])) -> io::Result<()> {
        if let Some(at) = self.origin.checked_sub(self.written) {
            change(&mut self.buffer[as_index(at)..][..len]);
            return Ok(());
        }
        self.flush()?;
        let (file, mut bytes) = (self.open()?, vec![0; len]);
        file.read_exact_at(&mut bytes, self.origin)?;
        change(&mut bytes);
        file.write_all_at(&bytes, self.origin)
    }

    pub fn make_room(&mut self) -> io::Result<()> {
        if self.buffer.len() < BUFFER_SIZE {
            return Ok(());
        }
        // More bits may go into the last byte.
        let last = self.buffer.pop();
        self.flush()?;
        self.buffer.extend(last);
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if !self.buffer.is_empty() {
            self.open()?.write_all_at(&self.buffer, self.written)?;
            self.written += self.buffer.len() as u64;
            self.buffer.clear();
        }
        Ok(())
    }

    fn open(&self) -> io::Result<File> {
        File::options().read(true).write(true).create(true).truncate(false).open(&self.path)
    }
}
