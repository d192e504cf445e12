//! One file of the log: records, each with a chunk of one lane, and once it is full an index.
//!
//! The index only saves time. Records describe themselves, so a torn or damaged one costs no other.

use std::sync::OnceLock;

use tracemill_input::{Input, as_index};
use tracemill_model::ByteOrder;

use super::messages::{Index, Share, Table, checksum, framed, unframed};

pub const RECORD_HEADER_SIZE: u64 = 36;
const RECORD_MAGIC: &[u8; 4] = b"\xf7tmc";
const INDEX_MAGIC: &[u8; 4] = b"\xf7tmi";
const TRAILER_SIZE: u64 = 12;
/// A chunk has up to 16 sub-buffers of 32 MiB.
const MAX_CHUNK_SIZE: u64 = 1 << 30;
const MAX_FRAME_SIZE: u64 = 64 << 20;

/// Where a chunk is, in its lane and in its segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Extent {
    pub lane: u32,
    pub position: u64,
    pub offset: u64,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Record {
    pub extent: Extent,
    /// Of the chunk's last event.
    pub last_time: u64,
}

impl Record {
    /// What goes before `chunk`, which is as a trace.dat has it.
    pub fn header(&self, chunk: &[u8]) -> Vec<u8> {
        let Extent { lane, position, size, .. } = self.extent;
        let mut header = [
            &RECORD_MAGIC[..],
            &lane.to_le_bytes(),
            &position.to_le_bytes(),
            &self.last_time.to_le_bytes(),
            &size.to_le_bytes()[..4],
            &checksum(&[chunk]),
        ]
        .concat();
        header.extend(checksum(&[&header]));
        header
    }

    /// Also returns the checksum that its chunk should have.
    fn at(input: &Input, start: u64) -> Option<(Self, [u8; 4])> {
        let header = read(input, start, RECORD_HEADER_SIZE)?;
        let (fields, sum) = header.split_last_chunk()?;
        let number = |at: usize, len: usize| ByteOrder::Little.read(&fields[at..at + len]);
        let (lane, position, size) = (number(4, 4).try_into().ok()?, number(8, 8), number(24, 4));
        let is_sound = fields.starts_with(RECORD_MAGIC)
            && checksum(&[fields]) == *sum
            && (1..=MAX_CHUNK_SIZE).contains(&size)
            && position.checked_add(size).is_some();
        let extent = Extent { lane, position, offset: start + RECORD_HEADER_SIZE, size };
        is_sound.then_some((Self { extent, last_time: number(16, 8) }, *fields.last_chunk()?))
    }
}

/// What ends a segment whose `records` take `size` bytes. Sorts them.
pub fn index(records: &mut [Record], size: u64) -> Vec<u8> {
    records.sort_unstable();
    let (mut bytes, mut index) = (Vec::new(), Index::default());
    for (share, records) in shares(records) {
        let (offsets, sizes) = records.iter().map(|it| (it.extent.offset, it.extent.size)).unzip();
        let table = framed(&Table { offsets, sizes });
        let (table_offset, table_size) = (size + bytes.len() as u64, table.len() as u64);
        index.shares.push(Share { table_offset, table_size, ..share });
        bytes.extend(table);
    }
    let start = size + bytes.len() as u64;
    [&bytes[..], &framed(&index), &start.to_le_bytes(), INDEX_MAGIC].concat()
}

fn shares(sorted: &[Record]) -> impl Iterator<Item = (Share, &[Record])> {
    let follow = |Record { extent: one, .. }: &Record, Record { extent: next, .. }: &Record| {
        one.lane == next.lane && one.position + one.size == next.position
    };
    sorted.chunk_by(follow).map(|records| {
        let Extent { lane, position, .. } = records[0].extent;
        let share = Share {
            lane,
            position,
            size: records.iter().map(|record| record.extent.size).sum(),
            chunks: records.len().try_into().unwrap_or(u32::MAX),
            last_time: records[records.len() - 1].last_time,
            ..Share::default()
        };
        (share, records)
    })
}

pub struct Segment {
    pub number: u64,
    pub input: Input,
    /// How much of it is known to be durable. The rest may be torn.
    pub synced_size: u64,
    pub(super) shares: Vec<Share>,
    /// Sorted, and found only if the index is missing or damaged.
    records: OnceLock<Vec<Record>>,
}

impl Segment {
    pub(super) fn new(number: u64, input: Input, synced_size: u64) -> Self {
        let records = OnceLock::new();
        let mut segment = Self { number, input, synced_size, shares: Vec::new(), records };
        let scanned = || shares(segment.records()).map(|(share, _)| share).collect();
        segment.shares = segment.indexed_shares().unwrap_or_else(scanned);
        segment
    }

    fn indexed_shares(&self) -> Option<Vec<Share>> {
        // An index may reach the disk before what it describes.
        let size = Some(self.input.size()).filter(|size| *size <= self.synced_size)?;
        let end = size.checked_sub(TRAILER_SIZE)?;
        let trailer = read(&self.input, end, TRAILER_SIZE)?;
        let start = ByteOrder::Little.read(trailer.strip_suffix(INDEX_MAGIC)?);
        let Index { shares } = self.message(start, end.checked_sub(start)?)?;
        let total = shares.iter().try_fold(0, |total, share| {
            share.position.checked_add(share.size).and(share.size.checked_add(total))
        });
        (total? <= start).then_some(shares)
    }

    fn message<M: prost::Message + Default>(&self, offset: u64, size: u64) -> Option<M> {
        unframed(&read(&self.input, offset, Some(size).filter(|size| *size <= MAX_FRAME_SIZE)?)?)
    }

    fn records(&self) -> &[Record] {
        self.records.get_or_init(|| {
            let (input, mut records, mut next) = (&self.input, Vec::new(), Some(0));
            while let Some(start) = next {
                let Some((record, sum)) = Record::at(input, start) else {
                    next = input.find(RECORD_MAGIC, start + 1, input.size());
                    continue;
                };
                let Extent { offset, size, .. } = record.extent;
                let is_whole = offset + size <= self.synced_size.min(input.size())
                    || read(input, offset, size).is_some_and(|chunk| checksum(&[&chunk]) == sum);
                records.extend(is_whole.then_some(record));
                next = Some(offset + size);
            }
            records.sort_unstable();
            records
        })
    }

    /// In order of position.
    pub(super) fn extents(&self, share: &Share) -> Vec<Extent> {
        self.tabled_extents(share).unwrap_or_else(|| {
            let records = self.records();
            let index_of = |position| {
                let key = (share.lane, position);
                records.partition_point(|it| (it.extent.lane, it.extent.position) < key)
            };
            let own = &records[index_of(share.position)..index_of(share.position + share.size)];
            own.iter().map(|record| record.extent).collect()
        })
    }

    fn tabled_extents(&self, share: &Share) -> Option<Vec<Extent>> {
        let Table { offsets, sizes } = self.message(share.table_offset, share.table_size)?;
        let mut end = share.position;
        let extents = offsets.into_iter().zip(sizes).map(|(offset, size)| {
            let position = end;
            end = end.checked_add(size)?;
            let is_inside = offset >= RECORD_HEADER_SIZE
                && size <= MAX_CHUNK_SIZE
                && offset.checked_add(size)? <= share.table_offset;
            is_inside.then_some(Extent { lane: share.lane, position, offset, size })
        });
        let extents: Option<Vec<_>> = extents.collect();
        extents.filter(|_| end == share.position + share.size)
    }

    /// In order of offset.
    pub fn all_extents(&self) -> Vec<Extent> {
        let mut extents: Vec<_> = self.shares.iter().flat_map(|it| self.extents(it)).collect();
        extents.sort_unstable_by_key(|extent| extent.offset);
        extents
    }
}

/// All of these bytes, or nothing.
pub(super) fn read(input: &Input, offset: u64, size: u64) -> Option<Vec<u8>> {
    offset.checked_add(size).filter(|end| *end <= input.size())?;
    let mut bytes = vec![0; as_index(size)];
    (input.read_at(offset, &mut bytes).ok()? == bytes.len()).then_some(bytes)
}
