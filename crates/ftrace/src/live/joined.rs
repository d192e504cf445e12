//! The bytes of the trace.dat that a recording will become, read from its parts.

use std::io;
use std::sync::{Mutex, PoisonError};

use positioned_io::ReadAt;
use tracemill_input::{Input, as_index};

use super::messages::Share;
use super::{Draft, Extent, Parts, Segment};

struct Joined {
    head: Input,
    /// How much of the head counts.
    head_size: u64,
    /// The head has all that the segments have given up.
    is_being_finished: bool,
    segments: Vec<Segment>,
    /// In order. Between them, the head shows through.
    stretches: Vec<Stretch>,
    /// For each lane, the stretch that was last read and its chunks.
    at_hand: Vec<Mutex<(usize, Vec<Extent>)>>,
}

struct Stretch {
    offset: u64,
    size: u64,
    contents: Contents,
}

enum Contents {
    Bytes(Vec<u8>),
    Share { segment: usize, share: Share },
}

pub(super) fn input(name: &str, mut parts: Parts) -> io::Result<Input> {
    let is_being_finished = parts.plan.is_some();
    let Draft { plan, pieces } = match parts.plan.take() {
        Some(plan) => Draft { plan, pieces: Vec::new() },
        None => Draft::new(&parts)?,
    };
    let Parts { about, segments, head, .. } = parts;
    let piece = |(offset, bytes): (u64, Vec<u8>)| Stretch {
        offset,
        size: bytes.len() as u64,
        contents: Contents::Bytes(bytes),
    };
    let mut stretches: Vec<_> = pieces.into_iter().map(piece).collect();
    for (segment, shares) in segments.iter().map(|segment| &segment.shares).enumerate() {
        stretches.extend(shares.iter().filter_map(|&share| {
            let offset = plan.offset_of(share.lane, share.position, share.size)?;
            Some(Stretch { offset, size: share.size, contents: Contents::Share { segment, share } })
        }));
    }
    stretches.sort_by_key(|stretch| stretch.offset);
    let (head_size, size) = match is_being_finished {
        true => (head.size(), head.size()),
        false => (about.head_size, plan.size),
    };
    let at_hand = (0..about.lane_count()).map(|_| Mutex::new((usize::MAX, Vec::new()))).collect();
    let joined = Joined { head, head_size, is_being_finished, segments, stretches, at_hand };
    Ok(Input::from_reader(name, size, joined))
}

impl ReadAt for Joined {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let next = self.stretches.partition_point(|stretch| stretch.offset <= offset);
        let last = self.stretches[..next].last();
        let Some(stretch) = last.filter(|stretch| offset - stretch.offset < stretch.size) else {
            let end = self.stretches.get(next).map_or(u64::MAX, |next| next.offset);
            return self.read_head(offset, up_to(buffer, end - offset));
        };
        let skipped = offset - stretch.offset;
        let buffer = up_to(buffer, stretch.size - skipped);
        match &stretch.contents {
            Contents::Bytes(bytes) => bytes.read_at(skipped, buffer),
            Contents::Share { segment, share } => {
                let (segment, position) = (&self.segments[*segment], share.position + skipped);
                let (found, size) = self.find(next - 1, segment, share, position);
                let buffer = up_to(buffer, size);
                match found.map(|at| segment.input.read_at(at, buffer)) {
                    Some(Ok(len @ 1..)) => Ok(len),
                    _ if self.is_being_finished => self.read_head(offset, buffer),
                    Some(Err(fault)) => Err(io::Error::other(fault.cause)),
                    _ => Err(io::Error::other(format!(
                        "{} has lost these events; if the recording is being finished on a full \
                        disk, read it again",
                        segment.input.name()
                    ))),
                }
            }
        }
    }
}

impl Joined {
    /// Where in the segment `position` is, if anywhere, and for how many bytes that holds.
    fn find(
        &self,
        stretch: usize,
        segment: &Segment,
        share: &Share,
        position: u64,
    ) -> (Option<u64>, u64) {
        let Some(at_hand) = self.at_hand.get(share.lane as usize) else { return (None, u64::MAX) };
        let mut at_hand = at_hand.lock().unwrap_or_else(PoisonError::into_inner);
        if at_hand.0 != stretch {
            *at_hand = (stretch, segment.extents(share));
        }
        let extents = &at_hand.1;
        match extents.get(extents.partition_point(|it| it.position + it.size <= position)) {
            Some(next) if next.position > position => (None, next.position - position),
            Some(it) => {
                (Some(it.offset + (position - it.position)), it.position + it.size - position)
            }
            None => (None, u64::MAX),
        }
    }

    fn read_head(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        if offset >= self.head_size {
            buffer.fill(0);
            return Ok(buffer.len());
        }
        let read = self.head.read_at(offset, up_to(buffer, self.head_size - offset));
        read.map_err(|fault| io::Error::other(fault.cause))
    }
}

fn up_to(buffer: &mut [u8], size: u64) -> &mut [u8] {
    let len = buffer.len().min(as_index(size));
    &mut buffer[..len]
}
