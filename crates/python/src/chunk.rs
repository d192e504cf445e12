//! Entries that cross to the interpreter together, each with a payload.

use std::collections::VecDeque;
use std::mem::take;
use std::ops::Range;

use pyo3::prelude::*;

use crate::task::{Outlet, Task};

const CHUNK_ENTRIES: usize = 4096;
const CHUNK_BYTES: usize = 512 << 10;

pub struct Chunk<T> {
    entries: VecDeque<(T, Range<usize>)>,
    payloads: Vec<u8>,
}

impl<T> Default for Chunk<T> {
    fn default() -> Self {
        Self { entries: Default::default(), payloads: Vec::new() }
    }
}

impl<T: Send + 'static> Chunk<T> {
    /// Sends the chunk if that fills it. Returns whether anybody still listens.
    #[inline]
    pub fn push(&mut self, entry: T, payload: &[u8], outlet: &Outlet<Self>) -> bool {
        let start = self.payloads.len();
        self.payloads.extend_from_slice(payload);
        self.entries.push_back((entry, start..self.payloads.len()));
        self.entries.len() < CHUNK_ENTRIES && self.payloads.len() < CHUNK_BYTES
            || outlet.send(take(self))
    }

    /// Takes the task's next chunk if this one is used up.
    #[inline]
    pub fn pop(&mut self, py: Python<'_>, task: &mut Task<Self>) -> PyResult<Option<(T, &[u8])>> {
        loop {
            if let Some((entry, range)) = self.entries.pop_front() {
                return Ok(Some((entry, &self.payloads[range])));
            }
            let Some(next) = task.next(py)? else { return Ok(None) };
            *self = next;
        }
    }
}
