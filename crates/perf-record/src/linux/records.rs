//! Records of the kernel's kinds that the recorder makes up.

use tracemill_perf::record::{self, misc};
use tracemill_perf::write::Encoder;
use tracemill_symbols::BuildId;

use super::encoder;

/// Where and when a record was written. One with no time is read before those that have one.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    pub time: u64,
    pub cpu: u32,
    /// Of the event, or 0 for the first.
    pub id: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Mapping<'a> {
    pub start: u64,
    pub len: u64,
    pub file_offset: u64,
    pub device: [u32; 2],
    pub inode: u64,
    /// As `mmap` takes them.
    pub protection: u32,
    pub flags: u32,
    pub path: &'a [u8],
}

impl Mapping<'_> {
    pub const EXECUTABLE: u32 = 4;

    pub fn is_code(&self) -> bool {
        self.protection & Self::EXECUTABLE != 0
    }
}

/// Whole records, one after another.
pub(super) struct Records {
    pub bytes: Vec<u8>,
    /// As [`Template::has_ids`](super::attr::Template::has_ids).
    has_ids: bool,
}

impl Records {
    pub fn new(has_ids: bool) -> Self {
        Self { bytes: Vec::new(), has_ids }
    }

    fn push(&mut self, kind: u32, misc: u16, body: Encoder, origin: Origin) {
        let body = body.aligned().u32(0).u32(0).u64s(&[origin.time]).u32(origin.cpu).u32(0);
        let body = if self.has_ids { body.u64s(&[origin.id]) } else { body };
        self.bytes.extend(body.into_record(kind, misc).unwrap_or_default());
    }

    pub fn name(&mut self, pid: u32, tid: u32, name: &[u8]) {
        let body = encoder().u32(pid).u32(tid).raw(&name[..name.len().min(15)]).raw(&[0]);
        self.push(record::COMM, 0, body, Origin::default());
    }

    /// Of a task that was running already, so that it has none of its parent's mappings.
    pub fn fork(&mut self, pid: u32, tid: u32, parent: u32) {
        let body = encoder().u32(pid).u32(parent).u32(tid).u32(parent).u64s(&[0]);
        self.push(record::FORK, misc::FORK_EXEC, body, Origin::default());
    }

    /// With no `pid`, it is the kernel's.
    pub fn mapping(&mut self, pid: Option<u32>, mapping: &Mapping<'_>, build_id: Option<BuildId>) {
        let Mapping { start, len, file_offset, device, inode, protection, flags, path } = *mapping;
        let body = encoder().u32(pid.unwrap_or(u32::MAX)).u32(pid.unwrap_or(0));
        let body = body.u64s(&[start, len, file_offset]);
        let body = match build_id.as_ref().map(BuildId::as_bytes) {
            Some(id) => body.padded(&[id.len().to_le_bytes()[0]], 4).padded(id, 20),
            None => body.u32(device[0]).u32(device[1]).u64s(&[inode, 0]),
        };
        let bits = pid.map_or(misc::KERNEL, |_| misc::USER)
            | build_id.map_or(0, |_| misc::MMAP_BUILD_ID)
            | if mapping.is_code() { 0 } else { misc::MMAP_DATA };
        let body = body.u32(protection).u32(flags).raw(path).raw(&[0]);
        self.push(record::MMAP2, bits, body, Origin::default());
    }

    /// As the kernel would have told of a loss, had it written to that buffer again.
    pub fn loss(&mut self, count: u64, origin: Origin) {
        self.push(record::LOST, 0, encoder().u64s(&[origin.id, count]), origin);
    }

    /// Adds to an event's sum of lost records. Readers know by its lack of a time that it counts the
    /// same ones as the records of [`loss`](Self::loss).
    pub fn sum_of_losses(&mut self, count: u64, cpu: u32, id: u64) {
        self.push(record::LOST_SAMPLES, 0, encoder().u64s(&[count]), Origin { time: 0, cpu, id });
    }
}
