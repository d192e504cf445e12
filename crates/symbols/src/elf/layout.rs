//! Offsets in a file to the addresses that its symbols and debug information use, and back.

use object::elf;

/// Linkers write a handful, and each look-up scans them.
const MOST_SEGMENTS: usize = 256;

#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub kind: elf::ProgramType,
    pub is_code: bool,
    pub offset: u64,
    pub address: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub alignment: u64,
}

pub(crate) struct Layout {
    loaded: Vec<Segment>,
}

impl Layout {
    pub fn new(segments: &[Segment]) -> Self {
        let loaded = segments.iter().filter(|it| it.kind == elf::PT_LOAD);
        let mut loaded: Vec<_> = loaded.take(MOST_SEGMENTS).copied().collect();
        if loaded.iter().any(|it| it.is_code && it.file_size < it.memory_size / 2) {
            restore_offsets(&mut loaded);
        }
        Self { loaded }
    }

    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let segment =
            self.loaded.iter().find(|it| offset.wrapping_sub(it.offset) < it.file_size)?;
        Some(offset.wrapping_sub(segment.offset).wrapping_add(segment.address))
    }

    pub fn offset_of(&self, address: u64) -> Option<u64> {
        let segment = self.segment_at(address)?;
        Some(address.wrapping_sub(segment.address).wrapping_add(segment.offset))
    }

    pub fn segment_at(&self, address: u64) -> Option<&Segment> {
        let size = |segment: &Segment| segment.memory_size.max(segment.file_size);
        self.loaded.iter().find(|it| address.wrapping_sub(it.address) < size(it))
    }
}

/// `objcopy --only-keep-debug` empties the segments and loses their offsets. A linker puts each
/// at the first offset after the one before that agrees with its address, modulo its alignment.
fn restore_offsets(segments: &mut [Segment]) {
    let mut end = 0u64;
    for segment in segments {
        let padding = segment.address.wrapping_sub(end) % segment.alignment.max(1);
        segment.offset = end.wrapping_add(padding);
        segment.file_size = segment.memory_size;
        end = segment.offset.wrapping_add(segment.file_size);
    }
}
