//! Reads the payload of a sample, or of another record.

use tracemill_model::{ByteOrder, until_nul};
use tracemill_symbols::BinaryId;

use crate::payload::{self, BRANCH_SIZE};
use crate::record::misc;
use crate::{Bytes, Layout, Slot};

/// An address, and what was mapped there at the time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location {
    pub address: u64,
    /// What the binary knows the address by.
    pub place: u64,
    pub binary: Option<BinaryId>,
    /// As in [`misc::MODE`].
    pub mode: u16,
    /// If not, and there is a binary, that is the kernel, whose symbols go on past its mapping.
    pub is_mapped: bool,
}

impl Location {
    pub(crate) const SIZE: usize = 24;

    #[inline(always)]
    pub(crate) fn to_words(self) -> [u64; 3] {
        let binary = self.binary.map_or(u32::MAX, |binary| binary.0);
        let last = u64::from(binary) | u64::from(self.mode) << 32 | u64::from(self.is_mapped) << 48;
        [self.address, self.place, last]
    }

    #[inline(always)]
    pub(crate) fn to_bytes(self) -> [u8; Self::SIZE] {
        let mut bytes = [0; Self::SIZE];
        bytes.copy_from_slice(self.to_words().map(u64::to_le_bytes).as_flattened());
        bytes
    }

    #[inline(always)]
    fn read(bytes: &mut Bytes<'_>) -> Option<Self> {
        let mut bytes = bytes.words(3)?;
        Some(Self {
            address: bytes.u64()?,
            place: bytes.u64()?,
            binary: Some(BinaryId(bytes.u32()?)).filter(|binary| binary.0 != u32::MAX),
            mode: bytes.u16()?,
            is_mapped: bytes.u16()? != 0,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Branch {
    pub from: Location,
    pub to: Location,
    /// The bit-fields of `perf_branch_entry`, as a little-endian machine lays them out.
    pub flags: u64,
}

/// What an event does not sample is -1 for a task or CPU, and otherwise zero or empty.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub layout: &'a Layout,
    pub payload: &'a [u8],
}

impl<'a> Sample<'a> {
    #[inline(always)]
    fn at(&self, offset: usize) -> Bytes<'a> {
        Bytes::new(self.payload.get(offset..).unwrap_or_default(), ByteOrder::Little)
    }

    /// The task's name at the time. For a record that is about a task, it is that task's.
    #[inline(always)]
    pub fn comm(&self) -> Option<&'a [u8]> {
        match self.payload.get(payload::IS_NAMED)? {
            0 => None,
            1 => self.at(payload::COMM).take(16).map(until_nul),
            _ => {
                let (len, rest) = self.payload.split_last()?;
                rest.get(rest.len().checked_sub((*len).into())?..)
            }
        }
    }

    /// The same with NULs after it, if it is as short as the kernel's names are.
    #[inline(always)]
    pub fn padded_comm(&self) -> Option<&'a [u8; 16]> {
        let is_short = self.payload.get(payload::IS_NAMED) == Some(&1);
        self.payload.get(payload::COMM..)?.first_chunk().filter(|_| is_short)
    }

    /// Whether that task's exit was recorded before.
    #[inline(always)]
    pub fn has_exited(&self) -> bool {
        self.payload.get(payload::HAS_EXITED) == Some(&1)
    }

    #[inline(always)]
    pub fn pid(&self) -> i32 {
        self.at(payload::PID).i32().unwrap_or(-1)
    }

    #[inline(always)]
    pub fn tid(&self) -> i32 {
        self.at(payload::TID).i32().unwrap_or(-1)
    }

    #[inline(always)]
    pub fn cpu(&self) -> i32 {
        self.at(payload::CPU).i32().unwrap_or(-1)
    }

    #[inline(always)]
    pub fn misc(&self) -> u16 {
        self.at(payload::MISC).u16().unwrap_or(0)
    }

    pub fn is_of_guest(&self) -> bool {
        matches!(self.misc() & misc::MODE, misc::GUEST_KERNEL | misc::GUEST_USER)
    }

    /// With a counter that was read, how far it has moved since its last sample.
    #[inline(always)]
    pub fn period(&self) -> u64 {
        self.at(payload::PERIOD).u64().unwrap_or(0)
    }

    #[inline(always)]
    pub fn ip(&self) -> Location {
        Location::read(&mut self.at(payload::IP)).unwrap_or_default()
    }

    /// The index of the attribute that it belongs to.
    pub fn attr_index(&self) -> usize {
        self.at(payload::ATTR_INDEX).u32().unwrap_or(0) as usize
    }

    /// A sample's raw data, or all of another record, in the file's byte order.
    #[inline(always)]
    pub fn data(&self) -> &'a [u8] {
        let end = self.at(payload::DATA_END).u32().unwrap_or(0);
        self.payload.get(self.layout.data..end as usize).unwrap_or_default()
    }

    #[inline(always)]
    pub fn number(&self, slot: Slot) -> Option<u64> {
        self.at(self.layout.offset(slot)?).u64()
    }

    pub fn address(&self) -> Option<Location> {
        Location::read(&mut self.at(self.layout.offset(Slot::Address)?))
    }

    /// The bytes of a list. Registers are numbers of eight bytes, in the order of their mask's bits.
    #[inline(always)]
    pub fn list(&self, slot: Slot) -> Bytes<'a> {
        let extent = self.number(slot).unwrap_or(0);
        let mut rest = self.at(usize::try_from(extent & 0xffff_ffff).unwrap_or(0));
        Bytes::new(rest.take(extent >> 32).unwrap_or_default(), ByteOrder::Little)
    }

    /// The call chain that was recorded, innermost first. [`crate::PerfData::unwind`] gives the rest.
    #[inline(always)]
    pub fn frames(&self) -> impl Iterator<Item = Location> + use<'a> {
        let mut list = self.list(Slot::Frames);
        std::iter::from_fn(move || Location::read(&mut list))
    }

    /// The latest first.
    pub fn branches(&self) -> impl Iterator<Item = Branch> + use<'a> {
        self.list(Slot::Branches).rest.chunks_exact(BRANCH_SIZE).filter_map(|bytes| {
            let bytes = &mut Bytes::new(bytes, ByteOrder::Little);
            Some(Branch {
                from: Location::read(bytes)?,
                to: Location::read(bytes)?,
                flags: bytes.u64()?,
            })
        })
    }
}
