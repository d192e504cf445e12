//! What a recording says about itself, as Protocol Buffers in frames with a checksum.
//!
//! A lane is one CPU of one buffer, and its number is `buffer * cpu_count + cpu`. A position counts
//! the bytes of a lane's chunks since the recording began. Times are as the pages have them.

use std::collections::BTreeMap;
use std::io;

use prost::Message;
use tracemill_model::ByteOrder;

use crate::write::FileOption;
use crate::write::head::{BUFFER, OPTIONS};

/// What never changes.
#[derive(Clone, PartialEq, Message)]
pub struct About {
    #[prost(uint32, tag = "1")]
    pub layout: u32,
    #[prost(bool, tag = "2")]
    pub is_big_endian: bool,
    #[prost(uint32, tag = "3")]
    pub cpu_count: u32,
    /// The size of the head before finishing adds to it.
    #[prost(uint64, tag = "4")]
    pub head_size: u64,
    /// The top one first.
    #[prost(message, repeated, tag = "5")]
    pub buffers: Vec<Buffer>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Buffer {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub clock: String,
    #[prost(uint32, tag = "3")]
    pub page_size: u32,
    /// Where its section's description is among the head's strings.
    #[prost(uint64, tag = "4")]
    pub description: u64,
    /// A top buffer may be there only because every trace.dat has one.
    #[prost(bool, tag = "5")]
    pub is_recorded: bool,
}

impl About {
    pub fn order(&self) -> ByteOrder {
        if self.is_big_endian { ByteOrder::Big } else { ByteOrder::Little }
    }

    pub fn lane_count(&self) -> usize {
        self.buffers.len().saturating_mul(self.cpu_count as usize)
    }
}

/// What is learnt while recording. Each frame of the file holds changes, which are merged.
#[derive(Clone, PartialEq, Message)]
pub struct Journal {
    /// The log is durable up to `synced_size` bytes of this segment.
    #[prost(uint64, optional, tag = "1")]
    pub synced_segment: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    pub synced_size: Option<u64>,
    /// By lane, the position up to which it is durable.
    #[prost(btree_map = "uint32, uint64", tag = "3")]
    pub ends: BTreeMap<u32, u64>,
    /// By lane, the time before which all its events are durable.
    #[prost(btree_map = "uint32, uint64", tag = "4")]
    pub drained: BTreeMap<u32, u64>,
    /// The segments before this one have expired.
    #[prost(uint64, optional, tag = "5")]
    pub first_segment: Option<u64>,
    /// By lane, the position up to which it has expired.
    #[prost(btree_map = "uint32, uint64", tag = "6")]
    pub starts: BTreeMap<u32, u64>,
    /// By buffer, the time from which no event has expired on any CPU.
    #[prost(btree_map = "uint32, uint64", tag = "7")]
    pub window_begins: BTreeMap<u32, u64>,
    /// By lane, the time up to which its events went to another recording.
    #[prost(btree_map = "uint32, uint64", tag = "8")]
    pub lacks: BTreeMap<u32, u64>,
    /// By lane, the text of its `stats` file.
    #[prost(btree_map = "uint32, string", tag = "9")]
    pub stats: BTreeMap<u32, String>,
    #[prost(btree_map = "int32, bytes", tag = "10")]
    pub task_names: BTreeMap<i32, Vec<u8>>,
    /// By id, whole trace.dat sections that replace the head's.
    #[prost(btree_map = "uint32, bytes", tag = "11")]
    pub sections: BTreeMap<u32, Vec<u8>>,
    /// More trace.dat options, each an id and its data.
    #[prost(message, repeated, tag = "12")]
    pub options: Vec<AddedOption>,
    /// Set once recording has ended: to why it was cut short, or to nothing if it is whole.
    #[prost(string, optional, tag = "13")]
    pub ending: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct AddedOption {
    #[prost(uint32, tag = "1")]
    pub id: u32,
    #[prost(bytes, tag = "2")]
    pub data: Vec<u8>,
}

impl Journal {
    pub const KALLSYMS: u16 = 19;
    pub const PRINTK: u16 = 20;
    pub(super) const CMDLINES: u16 = 21;

    /// Merges the frames at the start of `bytes`, up to the first that is torn.
    pub fn replay(&mut self, mut bytes: &[u8]) {
        while let Some((payload, rest)) = split_frame(bytes)
            && self.merge(payload).is_ok()
        {
            bytes = rest;
        }
    }

    pub fn add_option(&mut self, FileOption { id, data }: FileOption) -> io::Result<()> {
        if matches!(id, OPTIONS | BUFFER | 16..=23) {
            let cause = format!("option {id} tells where things are in another file");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        self.options.push(AddedOption { id: id.into(), data });
        Ok(())
    }
}

/// Where the chunks go in the trace.dat.
#[derive(Clone, PartialEq, Message)]
pub struct Plan {
    #[prost(uint64, tag = "1")]
    pub size: u64,
    /// In order of lane and position. A lane has several only if some of it is lost.
    #[prost(message, repeated, tag = "2")]
    pub runs: Vec<Run>,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Run {
    #[prost(uint32, tag = "1")]
    pub lane: u32,
    #[prost(uint64, tag = "2")]
    pub position: u64,
    #[prost(uint64, tag = "3")]
    pub size: u64,
    #[prost(uint64, tag = "4")]
    pub offset: u64,
}

impl Plan {
    /// Where `size` bytes from `position` on go, if they all have a place.
    pub fn offset_of(&self, lane: u32, position: u64, size: u64) -> Option<u64> {
        let after = self.runs.partition_point(|run| (run.lane, run.position) <= (lane, position));
        let run = self.runs[..after].last().filter(|run| run.lane == lane)?;
        let skipped = position.checked_sub(run.position)?;
        let offset = run.offset.checked_add(skipped)?;
        (skipped.checked_add(size)? <= run.size && offset.checked_add(size)? <= self.size)
            .then_some(offset)
    }
}

/// The end of a full segment.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Index {
    #[prost(message, repeated, tag = "1")]
    pub shares: Vec<Share>,
}

/// Chunks of one lane in one segment, which follow one another in the lane.
#[derive(Clone, Copy, PartialEq, Message)]
pub(super) struct Share {
    #[prost(uint32, tag = "1")]
    pub lane: u32,
    #[prost(uint64, tag = "2")]
    pub position: u64,
    #[prost(uint64, tag = "3")]
    pub size: u64,
    #[prost(uint32, tag = "4")]
    pub chunks: u32,
    #[prost(uint64, tag = "5")]
    pub last_time: u64,
    #[prost(uint64, tag = "6")]
    pub table_offset: u64,
    #[prost(uint64, tag = "7")]
    pub table_size: u64,
}

/// Where a share's chunks are in their segment.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Table {
    #[prost(uint64, repeated, tag = "1")]
    pub offsets: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    pub sizes: Vec<u64>,
}

pub(super) fn checksum(parts: &[&[u8]]) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    parts.iter().for_each(|part| crc.update(part));
    crc.sum().to_le_bytes()
}

pub fn framed(message: &impl Message) -> Vec<u8> {
    let payload = message.encode_to_vec();
    let size = (payload.len() as u64).to_le_bytes();
    [&size[..], &checksum(&[&size, &payload]), &payload].concat()
}

pub(super) fn unframed<M: Message + Default>(bytes: &[u8]) -> Option<M> {
    M::decode(split_frame(bytes)?.0).ok()
}

fn split_frame(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (size, rest) = bytes.split_first_chunk()?;
    let (sum, rest) = rest.split_first_chunk()?;
    let (payload, rest) = rest.split_at_checked(u64::from_le_bytes(*size).try_into().ok()?)?;
    (checksum(&[size, payload]) == *sum).then_some((payload, rest))
}
