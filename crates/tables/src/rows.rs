//! Events as bytes, which can wait in memory or in a file until their table has enough.

use tracemill_engine::{Event, TaskName};

const HEAD: usize = 33;

pub struct Row<'a> {
    pub seq: u64,
    pub time: u64,
    pub stream: u32,
    /// Which of its table's types it has.
    pub slot: u32,
    pub tid: i32,
    pub comm: Option<&'a [u8]>,
    pub payload: &'a [u8],
}

#[inline(always)]
#[expect(clippy::cast_possible_truncation, reason = "streams and payloads are counted in 32 bits")]
pub fn push(seq: u64, event: Event<'_>, slot: u32, comm: &TaskName, out: &mut Vec<u8>) {
    // Whole words, as bytes that are stored one by one and then copied stall the processor.
    let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
    let tail = pair(event.tid.cast_unsigned(), event.payload.len() as u32);
    out.reserve(HEAD + 32 + event.payload.len());
    for word in [seq, event.time, pair(event.stream as u32, slot), tail] {
        out.extend_from_slice(&word.to_le_bytes());
    }
    out.push(comm.padded().map_or(0, |(_, len)| len as u8 + 1));
    if let Some((name, len)) = comm.padded() {
        // A copy of fixed size is quicker than one of the name's.
        out.extend_from_slice(name);
        out.truncate(out.len() - name.len() + len);
    }
    out.extend_from_slice(event.payload);
    // The processor cannot foresee where each of thousands of tables goes on.
    prefetch_index::prefetch_index(out.spare_capacity_mut(), 64);
    prefetch_index::prefetch_index(out.spare_capacity_mut(), 128);
}

/// Takes the first row off `bytes`.
#[inline(always)]
pub fn pop<'a>(bytes: &mut &'a [u8]) -> Option<Row<'a>> {
    // Each row says where the next is, and all come from another core.
    prefetch_index::prefetch_index(*bytes, 1024);
    let head: &[u8; HEAD] = bytes.split_off(..HEAD)?.first_chunk()?;
    let long = |at: usize| head[at..].first_chunk().copied().map(u64::from_le_bytes);
    let word = |at: usize| head[at..].first_chunk().copied().map(u32::from_le_bytes);
    Some(Row {
        seq: long(0)?,
        time: long(8)?,
        stream: word(16)?,
        slot: word(20)?,
        tid: word(24)?.cast_signed(),
        comm: head[HEAD - 1].checked_sub(1).and_then(|len| bytes.split_off(..usize::from(len))),
        payload: bytes.split_off(..word(28)? as usize)?,
    })
}
