//! LTTng's index files, `index/NAME.idx`, which list the packets of a stream file.

use std::path::{Path, PathBuf};

use tracemill_input::{Input, as_index};
use tracemill_model::ByteOrder;
use walkdir::WalkDir;

use crate::stream::StreamFile;

const MAGIC: u64 = 0xc1f1_dcc1;
const HEADER_SIZE: usize = 16;
/// The offset, two sizes, two times, a count of discarded events, and the stream class.
const LEAST_ENTRY_SIZE: usize = 56;

/// What seeking needs to know of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub offset: u64,
    pub next_offset: u64,
    pub content_bits: u64,
    pub begin: u64,
}

/// The stream files whose indexes list a packet.
pub(crate) fn files_with_packets(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(folder.join("index")).min_depth(1).max_depth(1);
    entries.into_iter().flatten().filter_map(|entry| {
        let (path, size) = (entry.path(), as_index(entry.metadata().ok()?.len()));
        (size > HEADER_SIZE && path.extension()? == "idx").then_some(folder.join(path.file_stem()?))
    })
}

/// The entries as far as they follow each other without a hole, within the file, and in order of time.
pub(crate) fn read(file: &StreamFile) -> Option<Vec<Entry>> {
    let mut name = file.path.file_name()?.to_owned();
    name.push(".idx");
    let path = Some(file.path.parent()?.join("index").join(name)).filter(|path| path.is_file())?;
    let index = Input::open(&path).ok()?;
    // A packet with the fields that an entry repeats is no smaller than the entry.
    let mut bytes = vec![0; as_index(index.size().min(file.input.size().saturating_mul(2)))];
    let len = index.read_at(0, &mut bytes).ok()?;
    let (header, body) = bytes[..len].split_at_checked(HEADER_SIZE)?;
    let [magic, major, _, entry_size] =
        [0, 4, 8, 12].map(|at| ByteOrder::Big.read(&header[at..at + 4]));
    if (magic, major) != (MAGIC, 1) || as_index(entry_size) < LEAST_ENTRY_SIZE {
        return None;
    }
    let (mut end, mut time) = (0, 0);
    let entries = body.chunks_exact(as_index(entry_size)).map_while(|entry| {
        let [offset, total_bits, content_bits, begin] =
            [0, 8, 16, 24].map(|at| ByteOrder::Big.read(&entry[at..at + 8]));
        let next_offset = offset.checked_add(total_bits / 8)?;
        let is_sound =
            offset == end && (end + 1..=file.input.size()).contains(&next_offset) && begin >= time;
        (end, time) = (next_offset, begin);
        is_sound.then_some(Entry { offset, next_offset, content_bits, begin })
    });
    Some(entries.collect())
}
