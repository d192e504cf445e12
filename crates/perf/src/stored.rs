//! A sample's parts, as its record has them.

use crate::record::{self, Record};
use crate::sample_bit::*;
use crate::{Attr, Bytes, attr_flag};

const TOTAL_TIME_ENABLED: u64 = 1 << 0;
const TOTAL_TIME_RUNNING: u64 = 1 << 1;
const READ_ID: u64 = 1 << 2;
const GROUP: u64 = 1 << 3;
const READ_LOST: u64 = 1 << 4;
const BRANCH_HW_INDEX: u64 = 1 << 17;
const BRANCH_COUNTERS: u64 = 1 << 19;
const ABI_SIMD: u64 = 1 << 2;

/// Where and when a record was written. What it does not say is -1, or 0 for a time or an id.
#[derive(Clone, Copy, Debug)]
pub struct SampleId {
    pub pid: i32,
    pub tid: i32,
    pub cpu: i32,
    pub time: u64,
    pub id: u64,
    pub stream_id: u64,
}

impl SampleId {
    pub(crate) const NONE: Self = Self { pid: -1, tid: -1, cpu: -1, time: 0, id: 0, stream_id: 0 };

    /// How many bytes it takes at the end of a record other than a sample.
    pub fn size(attr: &Attr) -> usize {
        let bits = attr.sample_type & (TID | TIME | ID | STREAM_ID | CPU | IDENTIFIER);
        8 * bits.count_ones() as usize * usize::from(attr.is(attr_flag::SAMPLE_ID_ALL))
    }

    /// From the end of a record other than a sample.
    pub fn parse(attr: &Attr, record: &Record<'_>) -> Option<Self> {
        let (mut id, mut body) = (Self::NONE, record.body());
        body.take(body.rest.len().checked_sub(Self::size(attr))? as u64)?;
        if !body.rest.is_empty() {
            id.read_task_and_time(attr, &mut body)?;
            id.read_source(attr, &mut body)?;
            id.id = body.u64().unwrap_or(id.id);
        }
        Some(id)
    }

    #[inline(always)]
    fn read_task_and_time(&mut self, attr: &Attr, body: &mut Bytes<'_>) -> Option<()> {
        if attr.has(TID) {
            (self.pid, self.tid) = (body.i32()?, body.i32()?);
        }
        optional(attr, TIME, body).map(|time| self.time = time)
    }

    #[inline(always)]
    fn read_source(&mut self, attr: &Attr, body: &mut Bytes<'_>) -> Option<()> {
        if attr.has(ID) {
            self.id = body.u64()?;
        }
        self.stream_id = optional(attr, STREAM_ID, body)?;
        if attr.has(CPU) {
            self.cpu = body.words(1)?.i32()?;
        }
        Some(())
    }
}

#[inline(always)]
fn optional(attr: &Attr, bits: u64, body: &mut Bytes<'_>) -> Option<u64> {
    if attr.has(bits) { body.u64() } else { Some(0) }
}

/// A part that the event does not sample is zero or empty.
#[derive(Clone, Copy, Debug)]
pub struct StoredSample<'a> {
    pub id: SampleId,
    pub misc: u16,
    pub ip: u64,
    pub address: u64,
    pub period: u64,
    pub callchain: Bytes<'a>,
    pub raw: &'a [u8],
    /// For [`StoredSample::counters`].
    pub(crate) read: Bytes<'a>,
    /// For [`StoredSample::tail`].
    pub(crate) tail: Bytes<'a>,
}

/// The parts after the raw data, which most samples do not have.
#[derive(Clone, Copy, Debug)]
pub struct Tail<'a> {
    /// Three numbers each: from, to, and flags.
    pub branches: Bytes<'a>,
    /// The ABI, and the registers of the event's mask.
    pub user_registers: (u64, Bytes<'a>),
    pub user_stack: &'a [u8],
    pub weight: u64,
    pub data_source: u64,
    pub transaction: u64,
    pub interrupt_registers: (u64, Bytes<'a>),
    pub physical_address: u64,
    pub cgroup: u64,
    pub data_page_size: u64,
    pub code_page_size: u64,
    /// Of hardware trace data, which is skipped.
    pub aux_size: u64,
}

impl<'a> StoredSample<'a> {
    /// `None` if the record is too short for what its event samples.
    #[inline(always)]
    pub fn parse(attr: &Attr, record: &Record<'a>) -> Option<Self> {
        let (mut id, mut body) = (SampleId::NONE, record.body());
        id.id = optional(attr, IDENTIFIER, &mut body)?;
        let ip = optional(attr, IP, &mut body)?;
        id.read_task_and_time(attr, &mut body)?;
        let address = optional(attr, ADDR, &mut body)?;
        id.read_source(attr, &mut body)?;
        let period = if attr.has(PERIOD) { body.u64()? } else { attr.sample_period };
        let read_size = if attr.has(READ) { read_size(attr, body)? } else { 0 };
        let read = body.words(read_size)?;
        let depth = optional(attr, CALLCHAIN, &mut body)?;
        let callchain = body.words(depth)?;
        let raw_size = if attr.has(RAW) { body.u32()? } else { 0 };
        let raw = body.take(raw_size.into())?;
        Some(Self { id, misc: record.misc, ip, address, period, callchain, raw, read, tail: body })
    }

    /// The time for which the counters were enabled, and for which they ran.
    pub fn counter_times(&self, attr: &Attr) -> [u64; 2] {
        let mut words = self.read.u64s().skip(1);
        [TOTAL_TIME_ENABLED, TOTAL_TIME_RUNNING]
            .map(|bit| (attr.read_format & bit != 0).then(|| words.next()).flatten().unwrap_or(0))
    }

    /// The id and the value of each counter that was read with the sample.
    pub fn counters(&self, attr: &Attr) -> impl Iterator<Item = (u64, u64)> + use<'a> {
        let (format, own_id, mut words) = (attr.read_format, self.id.id, self.read);
        let mut lone_value = words.u64().filter(|_| format & GROUP == 0);
        words.words((format & (TOTAL_TIME_ENABLED | TOTAL_TIME_RUNNING)).count_ones().into());
        std::iter::from_fn(move || {
            let value = lone_value.take().or_else(|| words.u64())?;
            let id = if format & READ_ID != 0 { words.u64()? } else { own_id };
            words.words((format & READ_LOST != 0).into())?;
            Some((id, value))
        })
    }

    /// Where `record`, which it was parsed from, has the value of each of its [`Self::counters`].
    pub(crate) fn counter_places(
        &self,
        attr: &Attr,
        record: &Record<'_>,
    ) -> impl Iterator<Item = usize> + use<> {
        let size = |bits: u64| 8 * (attr.read_format & bits).count_ones() as usize;
        let start = self.read.rest.as_ptr().addr() - record.bytes.as_ptr().addr();
        let head = size(GROUP | TOTAL_TIME_ENABLED | TOTAL_TIME_RUNNING);
        (start + if size(GROUP) > 0 { head } else { 0 }..).step_by(8 + size(READ_ID | READ_LOST))
    }

    /// Whether records seem to follow its last part, as they do if its size is too large.
    #[inline(always)]
    pub(crate) fn hides_records(&self, attr: &Attr) -> bool {
        !Self::has_tail(attr)
            && Record::first(self.tail.rest, self.tail.order)
                .is_some_and(|next| record::is_known(next.kind))
    }

    #[inline(always)]
    pub fn has_tail(attr: &Attr) -> bool {
        attr.has(!(2 * RAW - 1) & !IDENTIFIER)
    }

    pub fn tail(&self, attr: &Attr) -> Option<Tail<'a>> {
        let mut body = self.tail;
        let has_branch =
            |bit| u64::from(attr.has(BRANCH_STACK) && attr.branch_sample_type & bit != 0);
        let count = optional(attr, BRANCH_STACK, &mut body)?;
        body.words(has_branch(BRANCH_HW_INDEX))?;
        let branches = body.words(count.checked_mul(3)?)?;
        body.words(has_branch(BRANCH_COUNTERS) * count)?;
        let user_registers = registers(attr, REGS_USER, attr.user_registers, &mut body)?;
        let size = optional(attr, STACK_USER, &mut body)?;
        let mut stack = Bytes::new(body.take(size)?, body.order);
        let user_stack = stack.take(if size > 0 { body.u64()? } else { 0 })?;
        let mut word = |bits| optional(attr, bits, &mut body);
        let (weight, data_source, transaction) =
            (word(WEIGHT | WEIGHT_STRUCT)?, word(DATA_SRC)?, word(TRANSACTION)?);
        let interrupt_registers = registers(attr, REGS_INTR, attr.interrupt_registers, &mut body)?;
        let mut word = |bits| optional(attr, bits, &mut body);
        Some(Tail {
            branches,
            user_registers,
            user_stack,
            weight,
            data_source,
            transaction,
            interrupt_registers,
            physical_address: word(PHYS_ADDR)?,
            cgroup: word(CGROUP)?,
            data_page_size: word(DATA_PAGE_SIZE)?,
            code_page_size: word(CODE_PAGE_SIZE)?,
            aux_size: word(AUX)?,
        })
    }

    /// perf's own `offcpu-time` event has its true task, period and stack in its raw data.
    pub(crate) fn take_off_cpu_data(&mut self) -> Option<()> {
        let mut raw = Bytes::new(self.raw, self.tail.order);
        (self.id.pid, self.id.tid, self.period) = (raw.i32()?, raw.i32()?, raw.u64()?);
        let depth = raw.u64()?;
        self.callchain = raw.words(depth)?;
        self.ip = self.callchain.u64s().nth(1).unwrap_or(0);
        Some(())
    }
}

/// In numbers of eight bytes.
fn read_size(attr: &Attr, mut body: Bytes<'_>) -> Option<u64> {
    let count = |bits: u64| u64::from((attr.read_format & bits).count_ones());
    let members = if attr.read_format & GROUP != 0 { body.u64()? } else { 1 };
    members
        .checked_mul(1 + count(READ_ID | READ_LOST))?
        .checked_add(count(GROUP | TOTAL_TIME_ENABLED | TOTAL_TIME_RUNNING))
}

/// Vector registers are skipped.
fn registers<'a>(
    attr: &Attr,
    bit: u64,
    mask: u64,
    body: &mut Bytes<'a>,
) -> Option<(u64, Bytes<'a>)> {
    let abi = optional(attr, bit, body)?;
    let values = body.words(if abi == 0 { 0 } else { mask.count_ones().into() })?;
    if abi & ABI_SIMD != 0 {
        let mut size = || body.u64()?.checked_mul(body.u64()?);
        let (vectors, predicates) = (size()?, size()?);
        body.words(vectors.checked_add(predicates)?)?;
    }
    Some((abi & !ABI_SIMD, values))
}
