//! The memory that the kernel writes a CPU's records to: a page of control, and then a ring.
//!
//! The kernel owns the bytes from the head to the tail, and the reader those from the tail to the
//! head. Each side publishes its own position with release ordering and takes the other's with
//! acquire, so that neither touches a byte before the other is done with it.

#![expect(unsafe_code, reason = "the memory is shared with the kernel")]

use std::mem::offset_of;
use std::os::fd::AsFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{io, ptr, slice};

use perf_event_open_sys::bindings::perf_event_mmap_page;
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::param::page_size;
use tracemill_perf::record::Record;

use super::ORDER;

const HEAD: usize = offset_of!(perf_event_mmap_page, data_head);
const TAIL: usize = offset_of!(perf_event_mmap_page, data_tail);
const LARGEST_RECORD: usize = 1 << 16;
/// The kernel gets room back after each piece of this size.
const PIECE_SIZE: usize = 4 * LARGEST_RECORD;

pub(super) struct Ring {
    start: *mut u8,
    /// Without the first page. A power of two.
    size: usize,
    tail: u64,
    /// Is set when it was so full that a record may not have fitted.
    pub was_full: bool,
}

// SAFETY: the mapping is this value's alone, and belongs to no thread.
unsafe impl Send for Ring {}

impl Ring {
    /// `size` must be a power of two of pages.
    pub fn map(event: impl AsFd, size: usize) -> io::Result<Self> {
        let len = size.checked_add(page_size()).filter(|_| size.is_power_of_two());
        let len = len.ok_or(io::ErrorKind::InvalidInput)?;
        // If the tail can be written, the kernel drops new records rather than overwrite old ones.
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel picks the place, so no memory that is in use is replaced.
        let start = unsafe { mmap(ptr::null_mut(), len, access, MapFlags::SHARED, event, 0) }?;
        Ok(Self { start: start.cast(), size, tail: 0, was_full: false })
    }

    fn position(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: both positions are aligned words of the first page, which lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.start.add(offset).cast()) }
    }

    /// The end of all that the kernel has written.
    pub fn head(&self) -> u64 {
        self.position(HEAD).load(Acquire)
    }

    /// Whether all up to an earlier [`head`](Self::head) has been taken.
    pub fn has_reached(&self, head: u64) -> bool {
        self.distance_to(head).is_none_or(|distance| distance == 0)
    }

    /// `None` if the tail has passed it.
    fn distance_to(&self, head: u64) -> Option<usize> {
        usize::try_from(head.wrapping_sub(self.tail)).ok().filter(|distance| *distance <= self.size)
    }

    /// Moves some whole records to `out`, showing each to `visit`. Returns whether there were any.
    pub fn take(&mut self, out: &mut Vec<u8>, mut visit: impl FnMut(&Record<'_>)) -> bool {
        let len = self.distance_to(self.head()).unwrap_or(0).min(PIECE_SIZE);
        let at = usize::try_from(self.tail % self.size as u64).unwrap_or(0);
        let (before, first_len) = (out.len(), len.min(self.size - at));
        for (at, len) in [(at, first_len), (0, len - first_len)] {
            // SAFETY: the range is in the ring, between the tail and the head that was acquired. The
            // kernel does not write there until the tail has moved, which is after the copy.
            let bytes = unsafe { slice::from_raw_parts(self.start.add(page_size() + at), len) };
            out.extend_from_slice(bytes);
        }
        let records = Record::all(&out[before..], ORDER).inspect(|(_, record)| visit(record));
        let taken = records.map(|(_, record)| record.bytes.len()).sum::<usize>();
        out.truncate(before + taken);
        let tail = self.tail.wrapping_add(taken as u64);
        self.position(TAIL).store(tail, Release);
        let used = self.distance_to(self.head());
        self.was_full |= used.is_none_or(|used| used + LARGEST_RECORD > self.size);
        self.tail = tail;
        taken > 0
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing borrows from it any more.
        _ = unsafe { munmap(self.start.cast(), page_size() + self.size) };
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use proptest::prelude::*;

    use super::*;
    use crate::linux::encoder;

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(30))]

        /// A file stands in for the kernel.
        #[test]
        fn records_come_whole_and_in_order(
            bursts in prop::collection::vec(prop::collection::vec(0..8000usize, 0..30), 1..6),
        ) {
            let (file, size) = (tempfile::tempfile().unwrap(), 2 * PIECE_SIZE);
            file.set_len((page_size() + size) as u64).unwrap();
            let mut ring = Ring::map(&file, size).unwrap();
            let (mut written, mut read, mut visited) = (Vec::new(), Vec::new(), 0);
            for burst in bursts {
                for words in burst {
                    let body = encoder().u64s(&vec![written.len() as u64; words]);
                    let record = body.into_record(9, 0).unwrap();
                    if written.len() + record.len() - read.len() >= size {
                        ring.was_full = false;
                        prop_assert!(ring.take(&mut read, |it| visited += it.bytes.len()));
                        prop_assert!(ring.was_full);
                    }
                    let at = written.len() % size;
                    let (first, second) = record.split_at(record.len().min(size - at));
                    file.write_all_at(first, (page_size() + at) as u64).unwrap();
                    file.write_all_at(second, page_size() as u64).unwrap();
                    written.extend(record);
                    ring.position(HEAD).store(written.len() as u64, Release);
                }
                while ring.take(&mut read, |record| visited += record.bytes.len()) {}
                prop_assert!(ring.has_reached(ring.head()));
                prop_assert_eq!(ring.position(TAIL).load(Acquire), written.len() as u64);
            }
            prop_assert!(read == written && visited == written.len());
        }
    }
}
