//! Saves all that a buffer holds, while its writers go on.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use crate::ctf::{self, Stream, Summary, Trace};
use crate::{Buffer, Reader, system};

/// So many bytes of rings are copied before any is written, so that they end at nearly one time.
const BATCH_SIZE: u64 = 64 << 20;

/// Writes a CTF trace to a new folder.
pub fn save(buffer: &Buffer, folder: &Path) -> io::Result<Summary> {
    in_new_folder(folder, |draft| write(buffer, draft))
}

/// Has `fill` write to a private folder, which then gets the name `folder`, or is removed.
pub fn in_new_folder<T>(folder: &Path, fill: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let folder = folder.canonicalize().or_else(|_| std::path::absolute(folder))?;
    let is_empty = || folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    if folder.symlink_metadata().is_ok() && !is_empty() {
        let cause = "it exists, and a snapshot replaces nothing. Name a new folder or an empty one";
        return Err(io::Error::new(ErrorKind::AlreadyExists, cause));
    }
    let draft = folder.with_file_name(format!(".tracemill-partial-{:016x}", system::random()));
    DirBuilder::new().mode(0o700).create(&draft)?;
    let filled = fill(&draft).and_then(|filled| {
        ctf::sync(&draft)?;
        fs::rename(&draft, &folder).map(|()| filled)
    });
    let filled = filled.inspect_err(|_| _ = fs::remove_dir_all(&draft))?;
    fs::File::open(folder.with_file_name(""))?.sync_all().map(|()| filled)
}

/// The same, to a folder that is there and empty.
pub fn write(buffer: &Buffer, folder: &Path) -> io::Result<Summary> {
    let mut trace = Trace::create(folder, buffer)?;
    let time = system::now();
    let mut rings = (0..buffer.rings_used()).peekable();
    while rings.peek().is_some() {
        let (mut batch, mut size) = (Vec::new(), 0);
        while let Some(ring) = rings.next_if(|_| size < BATCH_SIZE) {
            let reader = Reader::new(buffer, ring);
            size += reader.backlog(buffer).min(buffer.ring_size());
            batch.push(reader);
        }
        batch.iter_mut().for_each(|reader| reader.copy(buffer));
        for mut reader in batch {
            let mut stream = Stream::new(reader.ring());
            trace.append(buffer, &mut reader, &mut stream, |_, _| {})?;
            trace.end(buffer, &reader, &mut stream, time)?;
        }
    }
    trace.finish(buffer, time)
}
