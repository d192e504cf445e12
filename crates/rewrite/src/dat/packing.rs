//! Compresses pages on other threads, and writes them in order.

use std::fs::File;
use std::io;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{Builder, Scope};

use tracemill_ftrace::Compression;
use tracemill_ftrace::write::{Packer, Writer};

/// One thread makes the pages, and cannot keep more than these busy.
const MOST_WORKERS: usize = 8;

/// Each packed chunk, and the size of its pages.
type Chunks = Vec<(Vec<u8>, u64)>;

struct Worker {
    /// Pages, and the size of a chunk.
    jobs: Sender<(Vec<u8>, usize)>,
    results: Receiver<io::Result<Chunks>>,
}

pub(super) struct Packing<'a> {
    writer: Writer<&'a File>,
    /// They take turns. With none, the writer packs by itself.
    workers: Vec<Worker>,
    sent: usize,
    written: usize,
}

impl<'a> Packing<'a> {
    pub fn new<'scope>(
        scope: &'scope Scope<'scope, '_>,
        writer: Writer<&'a File>,
        compression: Option<Compression>,
        threads: usize,
    ) -> io::Result<Self> {
        let mut workers = Vec::new();
        for compression in (0..threads.min(MOST_WORKERS)).filter_map(|_| compression) {
            let mut packer = Packer::new(compression)?;
            let ((jobs, to_do), (done, results)) = (channel::<(Vec<u8>, usize)>(), channel());
            let work = move || {
                for (pages, chunk_size) in to_do {
                    let chunks = pages.chunks(chunk_size).map(|chunk| {
                        let mut packed = Vec::new();
                        packer.pack(chunk, &mut packed).map(|()| (packed, chunk.len() as u64))
                    });
                    // Nobody listens after a failure to write.
                    _ = done.send(chunks.collect());
                }
            };
            // If the system refuses a thread, the others do its share.
            if threads > 1 && Builder::new().spawn_scoped(scope, work).is_ok() {
                workers.push(Worker { jobs, results });
            }
        }
        Ok(Self { writer, workers, sent: 0, written: 0 })
    }

    /// How many bytes to give at once.
    pub fn portion(&self) -> usize {
        self.writer.chunk_size().max(1 << 20)
    }

    pub fn pages(&mut self, pages: Vec<u8>) -> io::Result<()> {
        let Some(turn) = self.sent.checked_rem(self.workers.len()) else {
            return self.writer.pages(&pages);
        };
        let job = (pages, self.writer.chunk_size());
        self.workers[turn].jobs.send(job).map_err(io::Error::other)?;
        self.sent += 1;
        self.write_until(self.sent.saturating_sub(2 * self.workers.len()))
    }

    /// Waits until all pages are written.
    pub fn writer(&mut self) -> io::Result<&mut Writer<&'a File>> {
        self.write_until(self.sent)?;
        Ok(&mut self.writer)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.write_until(self.sent)?;
        self.writer.finish().map(drop)
    }

    fn write_until(&mut self, count: usize) -> io::Result<()> {
        while self.written < count {
            let results = &self.workers[self.written % self.workers.len()].results;
            for (packed, size) in results.recv().map_err(io::Error::other)?? {
                self.writer.chunk(&packed, size)?;
            }
            self.written += 1;
        }
        Ok(())
    }
}
