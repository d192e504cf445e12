//! The payload that the cursor makes of a record: its layout, and how it is written.
//!
//! It starts with a head that all have, in little-endian. Then come the [`Slot`]s of its event, then
//! a tracepoint's data or another record's own bytes, and last the lists that the slots point to.

use tracemill_model::ByteOrder;

use crate::machine::{Machine, Task};
use crate::record::misc;
use crate::sample_bit as bit;
use crate::stored::Tail;
use crate::{Attr, Bytes, Location, SampleId, StoredSample};

pub(crate) const COMM: usize = 0;
pub(crate) const PID: usize = 16;
pub(crate) const TID: usize = 20;
pub(crate) const CPU: usize = 24;
pub(crate) const MISC: usize = 28;
/// 1 if the task has a name, and 2 if that is long and ends the payload.
pub(crate) const IS_NAMED: usize = 30;
pub(crate) const HAS_EXITED: usize = 31;
pub(crate) const PERIOD: usize = 32;
pub(crate) const IP: usize = 40;
/// Of the attribute that the record belongs to.
pub(crate) const ATTR_INDEX: usize = 64;
pub(crate) const DATA_END: usize = 68;
const HEAD_SIZE: usize = 72;
/// Data of up to this size, which most tracepoints have, is copied with no call.
const STRIDE: usize = 80;
/// From, to, and flags.
pub(crate) const BRANCH_SIZE: usize = 2 * Location::SIZE + 8;
/// Start, end, shift, and binary.
pub(crate) const MAPPING_SIZE: usize = 32;

/// A number at or above this is no address, but says where those after it are.
const CONTEXT_MAX: u64 = 4095u64.wrapping_neg();
const CONTEXT_HYPERVISOR: u64 = 32u64.wrapping_neg();
const CONTEXT_KERNEL: u64 = 128u64.wrapping_neg();
const CONTEXT_USER: u64 = 512u64.wrapping_neg();
/// A cookie follows, and the addresses come in a later record.
pub(crate) const CONTEXT_USER_DEFERRED: u64 = 640u64.wrapping_neg();
const CONTEXT_GUEST_KERNEL: u64 = 2176u64.wrapping_neg();
const CONTEXT_GUEST_USER: u64 = 2560u64.wrapping_neg();

/// A part that only some events sample: a number, or the extent of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// A [`Location`], which starts with the number.
    Address,
    Id,
    StreamId,
    TimeEnabled,
    TimeRunning,
    /// With `WEIGHT_STRUCT`, three numbers of 32, 16 and 16 bits, from the lowest up.
    Weight,
    DataSource,
    Transaction,
    PhysicalAddress,
    Cgroup,
    DataPageSize,
    CodePageSize,
    UserAbi,
    InterruptAbi,
    UserRegisters,
    InterruptRegisters,
    UserStack,
    Frames,
    Branches,
    /// The process's executable mappings, for unwinding.
    Mappings,
}

const SLOTS: [(Slot, u64); 20] = [
    (Slot::Address, bit::ADDR),
    (Slot::Id, bit::READ),
    (Slot::StreamId, bit::STREAM_ID),
    (Slot::TimeEnabled, bit::READ),
    (Slot::TimeRunning, bit::READ),
    (Slot::Weight, bit::WEIGHT | bit::WEIGHT_STRUCT),
    (Slot::DataSource, bit::DATA_SRC),
    (Slot::Transaction, bit::TRANSACTION),
    (Slot::PhysicalAddress, bit::PHYS_ADDR),
    (Slot::Cgroup, bit::CGROUP),
    (Slot::DataPageSize, bit::DATA_PAGE_SIZE),
    (Slot::CodePageSize, bit::CODE_PAGE_SIZE),
    (Slot::UserAbi, bit::REGS_USER),
    (Slot::InterruptAbi, bit::REGS_INTR),
    (Slot::UserRegisters, bit::REGS_USER),
    (Slot::InterruptRegisters, bit::REGS_INTR),
    (Slot::UserStack, bit::STACK_USER),
    (Slot::Frames, bit::CALLCHAIN),
    (Slot::Branches, bit::BRANCH_STACK),
    (Slot::Mappings, bit::STACK_USER),
];

#[derive(Clone, Debug)]
pub struct Layout {
    /// Zero for a slot that the event does not have.
    offsets: [usize; SLOTS.len()],
    /// Where the tracepoint's data starts, or the record.
    pub(crate) data: usize,
}

impl Layout {
    pub(crate) fn new(sample_type: u64) -> Self {
        let mut layout = Self { offsets: [0; SLOTS.len()], data: HEAD_SIZE };
        for (slot, _) in SLOTS.into_iter().filter(|(_, bits)| sample_type & bits != 0) {
            layout.offsets[slot as usize] = layout.data;
            layout.data += if slot == Slot::Address { Location::SIZE } else { 8 };
        }
        layout
    }

    /// Whether the head and the data are all that it has.
    #[inline(always)]
    pub(crate) fn is_bare(&self) -> bool {
        self.data == HEAD_SIZE
    }

    #[inline(always)]
    pub(crate) fn offset(&self, slot: Slot) -> Option<usize> {
        Some(self.offsets[slot as usize]).filter(|offset| *offset != 0)
    }
}

/// Adds one payload to a block's bytes.
pub(crate) struct Writer<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
    layout: &'a Layout,
}

pub(crate) struct Head<'a> {
    pub task: Task,
    pub id: &'a SampleId,
    pub misc: u16,
    pub period: u64,
    pub ip: Location,
    pub attr_index: usize,
}

impl<'a> Writer<'a> {
    #[inline(always)]
    pub fn new(out: &'a mut Vec<u8>, layout: &'a Layout, head: &Head<'_>, data: &[u8]) -> Self {
        Self::with_prefix(out, layout, head, data, data.len())
    }

    /// The data is the first `len` of `bytes`, which is quick if they are few and more follow them.
    #[inline(always)]
    pub fn with_prefix(
        out: &'a mut Vec<u8>,
        layout: &'a Layout,
        head: &Head<'_>,
        bytes: &[u8],
        len: usize,
    ) -> Self {
        // Whole words, as bytes that are stored one by one and then copied stall the processor.
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let narrow = |number: usize| u32::try_from(number).unwrap_or(u32::MAX);
        let (Head { task, id, .. }, [address, place, binary]) = (head, head.ip.to_words());
        let naming = u32::from(task.is_named) + u32::from(task.long_name.is_some());
        let marks = u32::from(head.misc) | naming << 16 | u32::from(task.has_exited) << 24;
        let words: [u64; (HEAD_SIZE - PID) / 8] = [
            pair(id.pid.cast_unsigned(), id.tid.cast_unsigned()),
            pair(id.cpu.cast_unsigned(), marks),
            head.period,
            address,
            place,
            binary,
            pair(narrow(head.attr_index), narrow(layout.data + len)),
        ];
        let start = out.len();
        out.extend_from_slice(&task.name);
        out.extend_from_slice(words.map(u64::to_le_bytes).as_flattened());
        match layout.data - HEAD_SIZE {
            0 => {}
            8 => out.extend_from_slice(&[0; 8]),
            _ => out.resize(start + layout.data, 0),
        }
        match bytes.first_chunk::<STRIDE>() {
            Some(stride) if len <= STRIDE => out.extend_from_slice(stride),
            _ => out.extend_from_slice(bytes.get(..len).unwrap_or(bytes)),
        }
        out.truncate(start + layout.data + len);
        Self { out, start, layout }
    }

    fn put(&mut self, slot: Slot, bytes: &[u8]) {
        if let Some(offset) = self.layout.offset(slot) {
            self.out[self.start + offset..][..bytes.len()].copy_from_slice(bytes);
        }
    }

    #[inline(always)]
    fn list(&mut self, slot: Slot, fill: impl FnOnce(&mut Vec<u8>)) {
        if self.layout.offset(slot).is_some() {
            let at = self.out.len();
            fill(self.out);
            self.put(
                slot,
                &((at - self.start) as u64 | ((self.out.len() - at) as u64) << 32).to_le_bytes(),
            );
        }
    }

    /// For a sample that has no other slot.
    #[inline(always)]
    pub fn complete_with_chain(mut self, sample: &StoredSample<'_>, machine: &mut Machine<'_>) {
        let nothing = Bytes::new(&[], sample.callchain.order);
        self.list(Slot::Frames, |out| write_frames(sample, None, nothing, machine, out));
    }

    /// `attr` is the one that says what `sample` holds. `deferred` are the addresses that came later.
    pub fn complete(
        mut self,
        attr: &Attr,
        sample: &StoredSample<'_>,
        tail: Option<&Tail<'_>>,
        deferred: Bytes<'_>,
        machine: &mut Machine<'_>,
    ) {
        let pid = sample.id.pid;
        let calls = tail.filter(|_| attr.branches_are_calls()).map(|tail| tail.branches);
        self.list(Slot::Frames, |out| write_frames(sample, calls, deferred, machine, out));
        if attr.has(bit::ADDR) {
            self.put(Slot::Address, &machine.locate_anywhere(pid, sample.address).to_bytes());
        }
        let [enabled, running] = sample.counter_times(attr);
        let numbers = [
            (Slot::Id, sample.id.id),
            (Slot::StreamId, sample.id.stream_id),
            (Slot::TimeEnabled, enabled),
            (Slot::TimeRunning, running),
        ];
        numbers.into_iter().for_each(|(slot, number)| self.put(slot, &number.to_le_bytes()));
        let Some(tail) = tail else { return };
        for (slot, number) in [
            (Slot::Weight, tail.weight),
            (Slot::DataSource, tail.data_source),
            (Slot::Transaction, tail.transaction),
            (Slot::PhysicalAddress, tail.physical_address),
            (Slot::Cgroup, tail.cgroup),
            (Slot::DataPageSize, tail.data_page_size),
            (Slot::CodePageSize, tail.code_page_size),
            (Slot::UserAbi, tail.user_registers.0),
            (Slot::InterruptAbi, tail.interrupt_registers.0),
        ] {
            self.put(slot, &number.to_le_bytes());
        }
        for (slot, (_, values)) in [
            (Slot::UserRegisters, tail.user_registers),
            (Slot::InterruptRegisters, tail.interrupt_registers),
        ] {
            self.list(slot, |out| out.extend(values.u64s().flat_map(u64::to_le_bytes)));
        }
        self.list(Slot::UserStack, |out| out.extend_from_slice(tail.user_stack));
        self.list(Slot::Branches, |out| {
            let mut words = tail.branches;
            while let (Some(from), Some(to), Some(flags)) = (words.u64(), words.u64(), words.u64())
            {
                out.extend(
                    [from, to]
                        .into_iter()
                        .flat_map(|address| machine.locate_anywhere(pid, address).to_bytes()),
                );
                out.extend(branch_flags(flags, words.order).to_le_bytes());
            }
        });
        self.list(Slot::Mappings, |out| {
            for mapping in machine.code_of(pid).take_while(|_| !tail.user_stack.is_empty()) {
                let words = [mapping.start, mapping.end, mapping.shift, mapping.binary.0.into()];
                out.extend_from_slice(words.map(u64::to_le_bytes).as_flattened());
            }
        });
    }
}

#[inline(always)]
fn write_frames(
    sample: &StoredSample<'_>,
    calls: Option<Bytes<'_>>,
    deferred: Bytes<'_>,
    machine: &mut Machine<'_>,
    out: &mut Vec<u8>,
) {
    let (mut mode, mut chain) = (misc::USER, sample.callchain);
    let pid = sample.id.pid;
    while let Some(word) = chain.u64() {
        mode = match word {
            ..CONTEXT_MAX => {
                out.extend_from_slice(&machine.locate(pid, mode, word).to_bytes());
                continue;
            }
            CONTEXT_USER if let Some(calls) = calls => {
                let first = Some(sample.ip).filter(|ip| *ip != 0).or(calls.u64s().nth(1));
                let addresses = first.into_iter().chain(calls.u64s().step_by(3));
                return out.extend(
                    addresses
                        .flat_map(|address| machine.locate(pid, misc::USER, address).to_bytes()),
                );
            }
            CONTEXT_USER_DEFERRED => {
                chain = deferred;
                if chain.u64s().any(|word| word == CONTEXT_USER_DEFERRED) {
                    return;
                }
                misc::USER
            }
            CONTEXT_USER => misc::USER,
            CONTEXT_KERNEL => misc::KERNEL,
            CONTEXT_HYPERVISOR => misc::HYPERVISOR,
            CONTEXT_GUEST_KERNEL => misc::GUEST_KERNEL,
            CONTEXT_GUEST_USER => misc::GUEST_USER,
            _ => 0,
        };
    }
}

/// A big-endian machine lays out bit-fields from the top down.
fn branch_flags(stored: u64, order: ByteOrder) -> u64 {
    const WIDTHS: [u32; 9] = [1, 1, 1, 1, 16, 4, 2, 4, 3];
    if order == ByteOrder::Little {
        return stored;
    }
    let place =
        |(flags, at): (u64, u32), width| (flags | (stored << at) >> (64 - width) << at, at + width);
    WIDTHS.into_iter().fold((0, 0), place).0
}
