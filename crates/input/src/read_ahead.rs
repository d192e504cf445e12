//! Lets idle threads read what a sequential reader will ask for next.
//!
//! Copying from the page cache is a third of the work of a cursor that cannot be shared otherwise.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tracemill_model::Fault;

use crate::Input;

const MOST_PIECES: u64 = 8;

/// Idle threads take its lock all the time, so it has its lines of the cache to itself.
#[derive(Default)]
#[repr(align(128))]
pub struct ReadAhead(Mutex<State>);

#[derive(Default)]
struct State {
    /// The reader's next piece, if it goes on as it has.
    next: u64,
    size: usize,
    /// The first piece that no thread has taken on.
    unclaimed: u64,
    ready: BTreeMap<u64, Vec<u8>>,
    spare: Vec<Vec<u8>>,
}

impl ReadAhead {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// As [`Input::read_at`]. All calls must be for the same input.
    pub fn read_at(&self, input: &Input, offset: u64, buffer: &mut [u8]) -> Result<usize, Fault> {
        let mut state = self.state();
        let next = offset.saturating_add(buffer.len() as u64);
        let is_foreseen = (state.next, state.size) == (offset, buffer.len());
        (state.next, state.size) = (next, buffer.len());
        state.unclaimed = if is_foreseen { state.unclaimed.max(next) } else { next };
        let piece = state.ready.remove(&offset).filter(|piece| piece.len() == buffer.len());
        state.ready.retain(|start, _| is_foreseen && *start >= next);
        drop(state);
        let Some(piece) = piece else { return input.read_at(offset, buffer) };
        buffer.copy_from_slice(&piece);
        self.state().spare.push(piece);
        Ok(buffer.len())
    }

    /// Reads one piece. Returns whether there was one to read.
    pub fn work(&self, input: &Input) -> bool {
        let mut state = self.state();
        let (offset, size) = (state.unclaimed, state.size as u64);
        if offset - state.next >= MOST_PIECES * size || offset.saturating_add(size) > input.size() {
            return false;
        }
        state.unclaimed += size;
        let mut piece = state.spare.pop().unwrap_or_default();
        piece.resize(state.size, 0);
        drop(state);
        if input.read_at(offset, &mut piece) == Ok(piece.len()) {
            self.state().ready.insert(offset, piece);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_files_bytes_whatever_was_foreseen() {
        let (input, ahead) = (Input::from_bytes("file", (0..200).collect()), ReadAhead::default());
        let mut pieces = 0;
        for (offset, size) in [(0, 4), (4, 4), (8, 4), (12, 6), (18, 6), (3, 6), (9, 6), (194, 6)] {
            let mut buffer = vec![0; size.into()];
            assert_eq!(ahead.read_at(&input, offset.into(), &mut buffer), Ok(size.into()));
            assert_eq!(buffer, Vec::from_iter(offset..offset + size));
            pieces +=
                std::iter::repeat_with(|| ahead.work(&input)).take_while(|worked| *worked).count();
        }
        assert_eq!(pieces, 8 + 1 + 1 + 8 + 1 + 8 + 1);
    }
}
