//! Numbers and texts in a file's byte order.

use std::io;

use tracemill_model::ByteOrder;

use super::invalid;

pub(crate) struct Bytes {
    order: ByteOrder,
    pub bytes: Vec<u8>,
}

impl Bytes {
    pub fn new(order: ByteOrder) -> Self {
        Self { order, bytes: Vec::new() }
    }

    pub fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    /// Fails if `value` needs more than `size` bytes.
    pub fn number(&mut self, size: usize, value: u64) -> io::Result<&mut Self> {
        if size < 8 && value >> (8 * size) != 0 {
            return Err(invalid(format!("{value} is too large for trace.dat's {size} bytes")));
        }
        Ok(match self.order {
            ByteOrder::Little => self.raw(&value.to_le_bytes()[..size]),
            ByteOrder::Big => self.raw(&value.to_be_bytes()[8 - size..]),
        })
    }

    pub fn name(&mut self, name: &str) -> &mut Self {
        self.raw(tracemill_model::until_nul(name.as_bytes())).raw(b"\0")
    }

    /// `bytes` after their length, which takes `size` bytes.
    pub fn counted(&mut self, size: usize, bytes: &[u8]) -> io::Result<&mut Self> {
        Ok(self.number(size, bytes.len() as u64)?.raw(bytes))
    }

    /// Returns where the data starts.
    pub fn option(&mut self, id: u16, data: &[u8]) -> io::Result<u64> {
        Ok(self.number(2, id.into())?.counted(4, data)?.len() - data.len() as u64)
    }
}

pub(crate) fn number(order: ByteOrder, size: usize, value: u64) -> io::Result<Vec<u8>> {
    let mut out = Bytes::new(order);
    out.number(size, value)?;
    Ok(out.bytes)
}
