//! Gathers each lane's pages into chunks, and keeps what is said of a lane behind its pages.

use std::io::ErrorKind;

use parking_lot::{Mutex, MutexGuard};
use tracemill_ftrace::write::Metadata;
use tracemill_store::{Error, Gatherer, Lane, MOST_WAITING, Packer, USUAL_CHUNK, Update};

use super::relay::Relay;
use crate::message::Message;

pub(super) struct Batches {
    /// For each buffer, one for each CPU.
    lanes: Vec<Vec<Mutex<Batch>>>,
    chunk_size: usize,
    packer: Packer,
}

struct Batch {
    lane: Lane,
    page_size: usize,
    pages: Gatherer,
    stats: Option<String>,
    drained: Option<u64>,
}

impl Batches {
    pub fn new(metadata: &Metadata) -> Self {
        let count = metadata.buffers.len() as u64 * u64::from(metadata.cpu_count);
        let batch = |lane: Lane| {
            let page_size = metadata.buffers[lane.buffer].page_size.max(1) as usize;
            let pages = Gatherer::default();
            Mutex::new(Batch { lane, page_size, pages, stats: None, drained: None })
        };
        let cpus =
            |buffer| (0..metadata.cpu_count).map(|cpu| batch(Lane { buffer, cpu })).collect();
        Self {
            lanes: (0..metadata.buffers.len()).map(cpus).collect(),
            chunk_size: tracemill_input::as_index((MOST_WAITING / count.max(1)).min(USUAL_CHUNK)),
            packer: Packer::new(metadata),
        }
    }

    fn lock(&self, lane: Lane) -> Result<MutexGuard<'_, Batch>, Error> {
        let batch = self.lanes.get(lane.buffer).and_then(|cpus| cpus.get(lane.cpu as usize));
        let unknown = || Error::new(ErrorKind::InvalidInput, format!("there is no {lane:?}"));
        batch.map(Mutex::lock).ok_or_else(unknown)
    }

    pub fn append(&self, lane: Lane, pages: &[u8], relay: &Relay) -> Result<(), Error> {
        let mut batch = self.lock(lane)?;
        if !pages.len().is_multiple_of(batch.page_size) {
            let cause = format!("{} bytes are not whole sub-buffers", pages.len());
            return Err(Error::new(ErrorKind::InvalidInput, cause));
        }
        let sizes = (batch.page_size, self.chunk_size);
        batch.pages.add(pages, sizes, |chunk| self.send(lane, chunk, relay))
    }

    pub fn set_stats(&self, lane: Lane, text: String) -> Result<(), Error> {
        self.lock(lane).map(|mut batch| batch.stats = Some(text))
    }

    pub fn set_drained(&self, lane: Lane, time: u64) -> Result<(), Error> {
        self.lock(lane).map(|mut batch| batch.drained = Some(time))
    }

    pub fn flush(&self, relay: &Relay) -> Result<(), Error> {
        for mut batch in self.lanes.iter().flatten().map(Mutex::lock) {
            let lane = batch.lane;
            batch.pages.flush(|pages| self.send(lane, pages, relay))?;
            let stats = batch.stats.take().map(|text| Update::Stats(lane, text));
            let drained = batch.drained.take().map(|time| Update::Drained(lane, time));
            for update in stats.into_iter().chain(drained) {
                relay.submit(Message::Update(update))?;
            }
        }
        Ok(())
    }

    fn send(&self, lane: Lane, pages: &[u8], relay: &Relay) -> Result<(), Error> {
        let mut chunk = self.packer.pack(lane.buffer, pages).map_err(|error| relay.fail(error))?;
        // It may be held for long.
        chunk.packed.shrink_to_fit();
        relay.submit(Message::Chunk(lane, chunk))
    }
}
