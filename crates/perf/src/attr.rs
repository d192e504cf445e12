//! `perf_event_attr`: what was counted, and what each of its samples holds.

use rustc_hash::FxHashMap;
use tracemill_model::ByteOrder;

use crate::Bytes;
use crate::record::{self, Record};

/// Bits of [`Attr::sample_type`].
pub mod sample_bit {
    pub const IP: u64 = 1 << 0;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const ID: u64 = 1 << 6;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const WEIGHT: u64 = 1 << 14;
    pub const DATA_SRC: u64 = 1 << 15;
    pub const IDENTIFIER: u64 = 1 << 16;
    pub const TRANSACTION: u64 = 1 << 17;
    pub const REGS_INTR: u64 = 1 << 18;
    pub const PHYS_ADDR: u64 = 1 << 19;
    pub const AUX: u64 = 1 << 20;
    pub const CGROUP: u64 = 1 << 21;
    pub const DATA_PAGE_SIZE: u64 = 1 << 22;
    pub const CODE_PAGE_SIZE: u64 = 1 << 23;
    pub const WEIGHT_STRUCT: u64 = 1 << 24;
}

/// Bits of [`Attr::flags`].
pub mod attr_flag {
    pub const INHERIT: u64 = 1 << 1;
    pub const EXCLUDE_USER: u64 = 1 << 4;
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    pub const EXCLUDE_HV: u64 = 1 << 6;
    pub const FREQ: u64 = 1 << 10;
    pub const PRECISE_IP: u64 = 3 << 15;
    pub const SAMPLE_ID_ALL: u64 = 1 << 18;
    pub const EXCLUDE_HOST: u64 = 1 << 19;
    pub const EXCLUDE_GUEST: u64 = 1 << 20;
    pub const USE_CLOCKID: u64 = 1 << 25;
}

use sample_bit::{ADDR, CPU, ID, IDENTIFIER, IP, STREAM_ID, TID, TIME};

/// That of Linux 2.6.31.
pub(crate) const LEAST_SIZE: u64 = 64;
/// Of events in one recording. Linux has some 3,000 tracepoints.
pub(crate) const MOST_ATTRS: usize = 1 << 16;

#[derive(Clone, Debug)]
pub struct Attr {
    /// The structure as it is stored, in the file's byte order.
    pub bytes: Vec<u8>,
    pub kind: u32,
    pub config: u64,
    /// Or the frequency, with [`attr_flag::FREQ`].
    pub sample_period: u64,
    pub sample_type: u64,
    pub read_format: u64,
    /// The bit-fields, as a little-endian machine lays them out.
    pub flags: u64,
    pub branch_sample_type: u64,
    pub user_registers: u64,
    pub interrupt_registers: u64,
    pub clock_id: Option<i32>,
    /// One for each CPU or thread that it was opened on.
    pub ids: Vec<u64>,
    /// What the recorder called it, if the file says.
    pub name: Option<String>,
}

impl Attr {
    pub const SOFTWARE: u32 = 1;
    pub const TRACEPOINT: u32 = 2;

    /// What an older structure lacks is zero.
    pub fn parse(bytes: &[u8], order: ByteOrder, ids: Vec<u64>) -> Self {
        let at = |offset| Bytes::new(bytes.get(offset..).unwrap_or_default(), order);
        let word = |offset| at(offset).u64().unwrap_or(0);
        let flags = match order {
            ByteOrder::Little => word(40),
            ByteOrder::Big => {
                word(40).reverse_bits() & !attr_flag::PRECISE_IP | (word(40) >> 47 & 3) << 15
            }
        };
        Self {
            bytes: bytes.to_vec(),
            kind: at(0).u32().unwrap_or(0),
            config: word(8),
            sample_period: word(16),
            sample_type: word(24),
            read_format: word(32),
            flags,
            branch_sample_type: word(72),
            user_registers: word(80),
            interrupt_registers: word(96),
            clock_id: at(92).i32().filter(|_| flags & attr_flag::USE_CLOCKID != 0),
            ids,
            name: None,
        }
    }

    /// Whether its samples have any of these [`sample_bit`]s.
    #[inline(always)]
    pub fn has(&self, bits: u64) -> bool {
        self.sample_type & bits != 0
    }

    /// Whether any of these [`attr_flag`]s is set.
    #[inline(always)]
    pub fn is(&self, flags: u64) -> bool {
        self.flags & flags != 0
    }

    /// Whether the branch stack holds the calls that are open, in place of the last branches.
    pub fn branches_are_calls(&self) -> bool {
        self.has(sample_bit::BRANCH_STACK) && self.branch_sample_type & 1 << 11 != 0
    }

    /// Where a number is, in bytes: from the start of a sample, and from the end of any other record.
    fn places(&self, bit: u64) -> Option<[usize; 2]> {
        let (before, after) = match bit {
            IDENTIFIER => (0, 0),
            ID => (IDENTIFIER | IP | TID | TIME | ADDR, STREAM_ID | CPU | IDENTIFIER),
            _ => (IDENTIFIER | IP | TID, ID | STREAM_ID | CPU | IDENTIFIER),
        };
        self.has(bit).then(|| {
            [before, after].map(|bits| 8 + 8 * (self.sample_type & bits).count_ones() as usize)
        })
    }
}

/// A recording's events, and the way from a record to its own.
#[derive(Debug, Default)]
pub struct Attrs {
    list: Vec<Attr>,
    by_id: FxHashMap<u64, usize>,
    id_places: Option<[usize; 2]>,
    time_places: Vec<Option<[usize; 2]>>,
    /// Whether all have their time in one place, so that finding it takes no look-up.
    share_time_places: bool,
    time_offset: Option<usize>,
    has_ids_on_all: bool,
}

impl std::ops::Deref for Attrs {
    type Target = [Attr];

    fn deref(&self) -> &[Attr] {
        &self.list
    }
}

impl Attrs {
    pub(crate) fn new(list: Vec<Attr>) -> Self {
        let ids = list
            .iter()
            .enumerate()
            .flat_map(|(index, attr)| attr.ids.iter().map(move |id| (*id, index)));
        let time_places: Vec<_> = list.iter().map(|attr| attr.places(TIME)).collect();
        let mut time_offsets =
            time_places.iter().map(|places| places.map(|[in_sample, _]| in_sample));
        let first_offset = time_offsets.next().flatten();
        Self {
            time_offset: first_offset.filter(|_| time_offsets.all(|other| other == first_offset)),
            by_id: ids.collect(),
            id_places: list.first().and_then(|attr| attr.places(IDENTIFIER).or(attr.places(ID))),
            share_time_places: time_places.windows(2).all(|two| two[0] == two[1]),
            time_places,
            has_ids_on_all: list.first().is_some_and(|attr| attr.is(attr_flag::SAMPLE_ID_ALL)),
            list,
        }
    }

    /// Whether records other than samples end with their task, time and CPU.
    pub fn has_ids_on_all(&self) -> bool {
        self.has_ids_on_all
    }

    /// Where a sample has its id.
    pub(crate) fn id_offset(&self) -> Option<usize> {
        self.id_places.map(|[in_sample, _]| in_sample)
    }

    /// Where a sample has its time, if that is the same for all events.
    pub(crate) fn time_offset(&self) -> Option<usize> {
        self.time_offset
    }

    #[inline(always)]
    pub fn index_of_id(&self, id: u64) -> Option<usize> {
        if id == 0 || self.list.len() == 1 { Some(0) } else { self.by_id.get(&id).copied() }
    }

    /// The event that one of the kernel's records belongs to.
    #[inline(always)]
    pub fn index_of(&self, record: &Record<'_>) -> Option<usize> {
        match self.id_places {
            Some(places) if self.list.len() > 1 && self.has_ids(record) => {
                self.index_of_id(word(record, places)?)
            }
            _ => Some(0),
        }
    }

    #[inline(always)]
    fn has_ids(&self, record: &Record<'_>) -> bool {
        record.kind == record::SAMPLE || self.has_ids_on_all
    }

    /// Of one of the kernel's records. Those that the recorder made up have none.
    #[inline(always)]
    pub fn time_of(&self, record: &Record<'_>) -> Option<u64> {
        let index = if self.share_time_places { 0 } else { self.index_of(record)? };
        let places = self.time_places.get(index)?.filter(|_| self.has_ids(record))?;
        word(record, places).filter(|time| !matches!(*time, 0 | u64::MAX))
    }
}

#[inline(always)]
fn word(record: &Record<'_>, [from_start, from_end]: [usize; 2]) -> Option<u64> {
    let offset = if record.kind == record::SAMPLE {
        from_start
    } else {
        record.bytes.len().checked_sub(from_end)?
    };
    Bytes::new(record.bytes.get(offset..)?, record.order).u64()
}
