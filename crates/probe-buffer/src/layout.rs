//! Where everything is in a buffer's file, in words. docs/probe-layout.md says the same for people.

use std::io;
use std::ops::Range;

use crate::{Mode, Settings};

pub const MAGIC: u64 = u64::from_ne_bytes(*b"TMILLBUF");
pub const VERSION: u64 = 1;

pub mod header {
    use std::ops::Range;

    pub const MAGIC: usize = 0;
    pub const VERSION: usize = 1;
    pub const MODE: usize = 2;
    pub const LEVEL: usize = 3;
    pub const RINGS: usize = 4;
    pub const RING_SIZE: usize = 5;
    pub const SUB_BUFFER_SIZE: usize = 6;
    pub const PID: usize = 7;
    pub const CREATED: usize = 8;
    pub const TO_EPOCH: usize = 9;
    pub const RINGS_USED: usize = 16;
    pub const NEXT_TO_REUSE: usize = 17;
    pub const DESCRIPTIONS_USED: usize = 18;
    pub const REQUESTS: usize = 19;
    pub const LAST_EXIT: usize = 20;
    pub const RINGLESS: usize = 24;
    pub const UNDESCRIBED: usize = 25;
    pub const FIRST_STRAY: usize = 26;
    pub const LAST_STRAY: usize = 27;
    pub const BOOT: Range<usize> = 32..40;
    pub const HOST: Range<usize> = 40..48;
    pub const KERNEL: Range<usize> = 48..56;
    pub const PROGRAM: Range<usize> = 56..64;
    pub const NAMESPACES: Range<usize> = 64..128;
    pub const GLOBS: Range<usize> = 128..SIZE;
    pub const SIZE: usize = 512;
}

/// What the writer changes lies 128 bytes from what others do, so that they share no cache line.
pub mod control {
    pub const HEAD: usize = 0;
    pub const DROPPED: usize = 1;
    pub const TAIL: usize = 16;
    pub const OWNER: usize = 17;
    pub const IMAGE: usize = 18;
    pub const SIZE: usize = 32;
}

pub const TYPE_INDEX: Range<usize> = header::SIZE..header::SIZE + (1 << 16);
pub const DESCRIPTIONS: Range<usize> = TYPE_INDEX.end..TYPE_INDEX.end + (1 << 18);

/// The largest page, in bytes.
const ALIGNMENT: u64 = 64 << 10;
const RING_SIZES: std::ops::RangeInclusive<u64> = 64 << 10..=1 << 30;
const SUB_BUFFER_SIZES: std::ops::RangeInclusive<u64> = 8 << 10..=256 << 10;
const FEWEST_SUB_BUFFERS: u64 = 8;
const MOST_RINGS: u64 = 1 << 15;
const DEFAULT_RINGS: u64 = 256;

/// Its sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub rings: u64,
    pub ring_size: u64,
    pub sub_buffer_size: u64,
}

impl Geometry {
    /// `free` is the room for the file. By default half is left to others, who may crash without it.
    pub fn choose(settings: &Settings, free: u64) -> io::Result<Self> {
        let refuse = |cause: String| Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        let memory = settings.memory.unwrap_or(free / 2);
        let usual = if settings.mode == Mode::Discard { 4 << 20 } else { 1 << 20 };
        let for_64_threads = 1 << (memory / 64).max(1).ilog2();
        let ring_size = settings.ring_size.unwrap_or(for_64_threads.min(usual));
        if ring_size > *RING_SIZES.end() {
            return refuse(format!(
                "a thread's buffer of {ring_size} bytes is over the limit of 1 GiB"
            ));
        }
        let ring_size = ring_size.max(*RING_SIZES.start()).next_power_of_two();
        let most = if settings.memory.is_some() { MOST_RINGS } else { DEFAULT_RINGS };
        let sub_buffer_size = (ring_size / FEWEST_SUB_BUFFERS).min(*SUB_BUFFER_SIZES.end());
        match (memory / ring_size).min(most) {
            0 if settings.memory.is_none() => Err(io::ErrorKind::StorageFull.into()),
            0 => refuse(format!(
                "a memory limit of {memory} bytes has no room for one thread's buffer of {ring_size}"
            )),
            rings => Ok(Self { rings, ring_size, sub_buffer_size }),
        }
    }

    pub fn is_sound(self) -> bool {
        (1..=MOST_RINGS).contains(&self.rings)
            && RING_SIZES.contains(&self.ring_size)
            && SUB_BUFFER_SIZES.contains(&self.sub_buffer_size)
            && self.ring_size.is_power_of_two()
            && self.sub_buffer_size.is_power_of_two()
            && self.ring_size / self.sub_buffer_size >= FEWEST_SUB_BUFFERS
    }

    /// In bytes. All before the first ring has its memory from the start.
    pub fn ring_offset(self, ring: u64) -> u64 {
        let controls_end = 8 * (DESCRIPTIONS.end as u64 + self.rings * control::SIZE as u64);
        controls_end.next_multiple_of(ALIGNMENT) + ring * self.ring_size
    }

    pub fn file_size(self) -> u64 {
        self.ring_offset(self.rings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_defaults_leave_half_of_a_small_file_system() {
        let chosen = |mode, ring_size, memory, free: u64| {
            let settings = Settings { mode, ring_size, memory, ..Settings::default() };
            let geometry = Geometry::choose(&settings, free << 20).ok()?;
            assert!(geometry.is_sound());
            Some((geometry.rings, geometry.ring_size >> 10))
        };
        assert_eq!(chosen(Mode::Overwrite, None, None, 8192), Some((256, 1024)));
        assert_eq!(chosen(Mode::Discard, None, None, 8192), Some((256, 4096)));
        assert_eq!(chosen(Mode::Discard, None, None, 64), Some((64, 512)));
        assert_eq!(chosen(Mode::Overwrite, Some(100_000), Some(1 << 30), 1), Some((8192, 128)));
        assert_eq!(chosen(Mode::Overwrite, None, None, 0), None);
        assert_eq!(chosen(Mode::Overwrite, Some(u64::MAX), None, 8192), None);
        assert_eq!(chosen(Mode::Overwrite, Some(2 << 20), Some(1 << 20), 8192), None);
    }
}
