//! A record's header, and the numbers of its types, as `perf_event.h` and perf's `event.h` have them.

use tracemill_model::ByteOrder;

use crate::Bytes;

pub const MMAP: u32 = 1;
pub const LOST: u32 = 2;
pub const COMM: u32 = 3;
pub const EXIT: u32 = 4;
pub const THROTTLE: u32 = 5;
pub const UNTHROTTLE: u32 = 6;
pub const FORK: u32 = 7;
pub const READ: u32 = 8;
pub const SAMPLE: u32 = 9;
pub const MMAP2: u32 = 10;
pub const AUX: u32 = 11;
pub const ITRACE_START: u32 = 12;
pub const LOST_SAMPLES: u32 = 13;
pub const SWITCH: u32 = 14;
pub const SWITCH_CPU_WIDE: u32 = 15;
pub const NAMESPACES: u32 = 16;
pub const KSYMBOL: u32 = 17;
pub const BPF_EVENT: u32 = 18;
pub const CGROUP: u32 = 19;
pub const TEXT_POKE: u32 = 20;
pub const AUX_OUTPUT_HW_ID: u32 = 21;
pub const CALLCHAIN_DEFERRED: u32 = 22;

/// The first of those that the recorder writes, not the kernel.
pub const HEADER_ATTR: u32 = 64;
pub const HEADER_EVENT_TYPE: u32 = 65;
pub const HEADER_TRACING_DATA: u32 = 66;
pub const HEADER_BUILD_ID: u32 = 67;
pub const FINISHED_ROUND: u32 = 68;
pub const ID_INDEX: u32 = 69;
pub const AUXTRACE: u32 = 71;
pub const EVENT_UPDATE: u32 = 78;
pub const HEADER_FEATURE: u32 = 80;
pub const COMPRESSED: u32 = 81;
pub const FINISHED_INIT: u32 = 82;
pub const COMPRESSED2: u32 = 83;
const LAST_OF_RECORDER: u32 = 86;

/// Bits of [`Record::misc`].
pub mod misc {
    pub const MODE: u16 = 7;
    pub const KERNEL: u16 = 1;
    pub const USER: u16 = 2;
    pub const HYPERVISOR: u16 = 3;
    pub const GUEST_KERNEL: u16 = 4;
    pub const GUEST_USER: u16 = 5;
    pub const MMAP_DATA: u16 = 1 << 13;
    pub const COMM_EXEC: u16 = 1 << 13;
    /// The recorder made up the fork of a task that was running, and lists its mappings itself.
    pub const FORK_EXEC: u16 = 1 << 13;
    pub const SWITCH_OUT: u16 = 1 << 13;
    pub const SWITCH_OUT_PREEMPT: u16 = 1 << 14;
    pub const MMAP_BUILD_ID: u16 = 1 << 14;
    pub const BUILD_ID_SIZE: u16 = 1 << 15;
    /// A filter dropped the samples, as it was told to.
    pub const LOST_SAMPLES_BPF: u16 = 1 << 15;
}

pub const HEADER_SIZE: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub kind: u32,
    pub misc: u16,
    /// With the header.
    pub bytes: &'a [u8],
    pub order: ByteOrder,
}

/// The type, the `misc` bits and the size.
#[inline(always)]
pub(crate) fn header(bytes: &[u8], order: ByteOrder) -> Option<(u32, u16, usize)> {
    let mut header = Bytes::new(bytes.first_chunk::<HEADER_SIZE>()?, order);
    Some((header.u32()?, header.u16()?, header.u16()?.into()))
}

pub(crate) fn is_known(kind: u32) -> bool {
    matches!(kind, MMAP..=CALLCHAIN_DEFERRED | HEADER_ATTR..=LAST_OF_RECORDER)
}

/// Each record says where the next is, so a walk waits for every line that is not at hand.
#[inline(always)]
pub(crate) fn prefetch_followers(bytes: &[u8], at: usize) {
    prefetch_index::prefetch_index(bytes, at + 768);
    prefetch_index::prefetch_index(bytes, at + 832);
}

impl<'a> Record<'a> {
    /// The record that `bytes` start with, if it is whole.
    #[inline(always)]
    pub fn first(bytes: &'a [u8], order: ByteOrder) -> Option<Self> {
        let (kind, misc, size) = header(bytes, order)?;
        Some(Self { kind, misc, bytes: bytes.get(..size).filter(|_| size >= HEADER_SIZE)?, order })
    }

    /// Each with its offset in `bytes`, up to the first that is not whole.
    #[inline(always)]
    pub fn all(bytes: &'a [u8], order: ByteOrder) -> impl Iterator<Item = (usize, Self)> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let (offset, record) = (next, Self::first(bytes.get(next..)?, order)?);
            next += record.bytes.len();
            Some((offset, record))
        })
    }

    /// What follows the header.
    #[inline(always)]
    pub fn body(&self) -> Bytes<'a> {
        Bytes::new(self.bytes.get(HEADER_SIZE..).unwrap_or_default(), self.order)
    }
}

/// An `MMAP` or `MMAP2` record.
#[derive(Clone, Copy, Debug)]
pub struct Mmap<'a> {
    pub pid: i32,
    pub tid: i32,
    pub start: u64,
    pub len: u64,
    pub file_offset: u64,
    pub build_id: Option<&'a [u8]>,
    pub is_executable: bool,
    pub is_huge: bool,
    pub path: &'a [u8],
}

impl<'a> Mmap<'a> {
    pub fn parse(record: &Record<'a>) -> Option<Self> {
        const PROT_EXEC: u32 = 4;
        const MAP_HUGETLB: u32 = 0x40000;
        let mut body = record.body();
        let (pid, tid, start, len, file_offset) =
            (body.i32()?, body.i32()?, body.u64()?, body.u64()?, body.u64()?);
        let (mut build_id, mut is_executable, mut is_huge) =
            (None, record.misc & misc::MMAP_DATA == 0, false);
        if record.kind == MMAP2 {
            let identity = body.take(24)?;
            build_id = identity[4..]
                .get(..identity[0].into())
                .filter(|_| record.misc & misc::MMAP_BUILD_ID != 0);
            (is_executable, is_huge) =
                (body.u32()? & PROT_EXEC != 0, body.u32()? & MAP_HUGETLB != 0);
        }
        Some(Self {
            pid,
            tid,
            start,
            len,
            file_offset,
            build_id,
            is_executable,
            is_huge,
            path: body.terminated()?,
        })
    }
}
