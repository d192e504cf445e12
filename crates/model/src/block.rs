//! The result of scanning a stretch of one stream.

use crate::{Fault, Gap, TypeId};

/// Where an event is and what the merge needs to know about it. The payload stays bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stub {
    pub time: u64,
    /// Start of the payload in [`Block::bytes`], or for a gap its index in [`Block::gaps`].
    pub offset: u32,
    pub len: u32,
    pub type_id: TypeId,
    /// The task that was running, or [`Stub::NO_TID`].
    pub tid: i32,
}

impl Stub {
    pub const NO_TID: i32 = i32::MIN;

    pub fn is_gap(&self) -> bool {
        self.type_id == TypeId::GAP
    }

    #[inline]
    pub fn payload<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        let start = self.offset as usize;
        bytes.get(start..start + self.len as usize).unwrap_or_default()
    }
}

/// Consecutive events and gaps of one stream. Blocks are reused, so that scanning does not allocate.
#[derive(Debug, Default)]
pub struct Block {
    /// The payloads. Bytes that no stub points to mean nothing.
    pub bytes: Vec<u8>,
    pub stubs: Vec<Stub>,
    pub gaps: Vec<Gap>,
    pub faults: Vec<Fault>,
    /// How much of [`crate::Stream::size`] this block accounts for.
    pub stored_size: u64,
}

impl Block {
    /// Forgets the contents. `bytes` keeps its length, so that the next read need not zero it.
    pub fn clear(&mut self) {
        self.stubs.clear();
        self.gaps.clear();
        self.faults.clear();
        self.stored_size = 0;
    }

    /// Adds a gap, which takes its place in the merged order at `time`.
    pub fn push_gap(&mut self, time: u64, gap: Gap) {
        let offset = u32::try_from(self.gaps.len()).unwrap_or(u32::MAX);
        self.stubs.push(Stub { time, offset, len: 0, type_id: TypeId::GAP, tid: Stub::NO_TID });
        self.gaps.push(gap);
    }

    pub fn gap(&self, stub: &Stub) -> Option<&Gap> {
        self.gaps.get(stub.offset as usize).filter(|_| stub.is_gap())
    }
}
