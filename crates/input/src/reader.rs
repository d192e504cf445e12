//! Reads the numbers and strings of a header, one after another.

use tracemill_model::{ByteOrder, Fault};

use crate::{Input, as_index};

const READ_AHEAD: usize = 4096;
/// No name in a header is longer than a path.
const LONGEST_NAME: usize = 4096;

pub struct Reader<'a> {
    pub input: &'a Input,
    pub order: ByteOrder,
    pub position: u64,
    /// What is being read, for messages.
    pub subject: &'static str,
    window: Vec<u8>,
    window_start: u64,
}

impl<'a> Reader<'a> {
    pub fn new(input: &'a Input, order: ByteOrder, position: u64, subject: &'static str) -> Self {
        Self { input, order, position, subject, window: Vec::new(), window_start: 0 }
    }

    /// The next `len` bytes, or as many as the file has.
    pub fn peek(&mut self, len: usize) -> Result<&[u8], Fault> {
        let len = len.min(as_index(self.input.size().saturating_sub(self.position)));
        let mut start = self.position.checked_sub(self.window_start).map_or(usize::MAX, as_index);
        if start.saturating_add(len) > self.window.len() {
            self.window.resize(len.max(READ_AHEAD), 0);
            let filled = self.input.read_at(self.position, &mut self.window);
            self.window.truncate(*filled.as_ref().unwrap_or(&0));
            (self.window_start, start) = (self.position, 0);
            filled?;
        }
        Ok(&self.window[start..self.window.len().min(start + len)])
    }

    /// The next `len` bytes. More than `limit` is damage.
    pub fn bytes(&mut self, len: u64, limit: u64) -> Result<&[u8], Fault> {
        let (start, subject) = (self.position, self.subject);
        if len > limit {
            let cause = format!("a size of {len} bytes in {subject} is over the limit of {limit}");
            return Err(self.input.damaged(start, cause));
        }
        if self.peek(as_index(len))?.len() as u64 != len {
            return Err(self.input.cut_off(subject));
        }
        self.position += len;
        Ok(&self.window[as_index(start - self.window_start)..][..as_index(len)])
    }

    pub fn skip(&mut self, len: u64) -> Result<(), Fault> {
        let end = self.position.checked_add(len).filter(|end| *end <= self.input.size());
        self.position = end.ok_or_else(|| self.input.cut_off(self.subject))?;
        Ok(())
    }

    /// An unsigned number of `size` bytes.
    pub fn number(&mut self, size: u64) -> Result<u64, Fault> {
        let order = self.order;
        Ok(order.read(self.bytes(size, 8)?))
    }

    pub fn u32(&mut self) -> Result<u32, Fault> {
        let order = self.order;
        Ok(order.u32(self.bytes(4, 4)?.first_chunk().copied().unwrap_or_default()))
    }

    /// A string that ends with a NUL.
    pub fn name(&mut self) -> Result<String, Fault> {
        let ahead = self.peek(LONGEST_NAME + 1)?;
        let len = memchr::memchr(0, ahead).unwrap_or(ahead.len());
        let bytes = self.bytes(len as u64 + 1, LONGEST_NAME as u64 + 1)?;
        Ok(String::from_utf8_lossy(&bytes[..len]).into_owned())
    }
}
