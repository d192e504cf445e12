//! A CPU's buffer, the events that write to it, and the count of what they lost.
//!
//! The kernel tells of a loss with the next record that it can write to that buffer, which may be
//! never. But each event also has a count, which is read whenever the buffer has been full.

use std::collections::BTreeMap;
use std::io;

use rustix::io::Errno;
use rustix::param::page_size;
use tracemill_perf::record;
use tracemill_record::host::available_memory;

use super::events::Instance;
use super::records::{Origin, Records};
use super::refusal;
use super::ring::Ring;
use super::sys::Descriptor;
use crate::Error;

/// Of one buffer, and of all together, unless a size is asked for.
const USUAL_SIZE: usize = 2 << 20;
const USUAL_TOTAL: usize = 256 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub samples: u64,
    /// As far as records have told.
    pub lost: u64,
    pub throttles: u64,
}

pub(super) struct Buffer {
    pub ring: Ring,
    pub counts: Counts,
    cpu: u32,
    /// Each with the losses of it that have been summed up.
    instances: Vec<(Instance, u64)>,
    /// The tasks of the instances before this one have ended.
    watched: usize,
}

impl Buffer {
    /// One for each CPU. With no size given, they are as large as the limit of locked memory allows.
    pub fn map_all(instances: Vec<Instance>, size: Option<u64>) -> Result<Vec<Self>, Error> {
        let mut by_cpu = BTreeMap::<_, Vec<_>>::new();
        instances.into_iter().for_each(|it| by_cpu.entry(it.cpu).or_default().push((it, 0)));
        let owners: Vec<_> = by_cpu.values().map(|instances| &instances[0].0.descriptor).collect();
        let (may_shrink, mut size) = (size.is_none(), rounded_size(size, owners.len()));
        let rings = loop {
            match map_rings(&owners, size) {
                Ok(rings) => break rings,
                Err(_) if may_shrink && size > (64 << 10).max(page_size()) => size /= 2,
                Err(error) => return Err(refusal::of_buffers(&error, owners.len(), size)),
            }
        };
        let buffer = |((cpu, instances), ring): ((u32, Vec<(Instance, u64)>), Ring)| {
            for (instance, _) in &instances[1..] {
                instance.descriptor.share_buffer_of(&instances[0].0.descriptor).map_err(
                    |error| Error::new(format!("cannot share the buffer of CPU {cpu}: {error}")),
                )?;
            }
            Ok(Self { ring, counts: Counts::default(), cpu, instances, watched: 0 })
        };
        by_cpu.into_iter().zip(rings).map(buffer).collect()
    }

    pub fn instances(&self) -> impl Iterator<Item = &Instance> {
        self.instances.iter().map(|(instance, _)| instance)
    }

    /// What to poll: any event wakes for the whole buffer, until its task and that one's heirs have
    /// ended. `None` when all have.
    pub fn watched(&self) -> Option<&Descriptor> {
        self.instances.get(self.watched).map(|(instance, _)| &instance.descriptor)
    }

    pub fn watch_next(&mut self) {
        self.watched += 1;
    }

    /// Moves some records to `out`, and returns whether there were any.
    pub fn take(&mut self, out: &mut Vec<u8>) -> bool {
        self.ring.take(out, |record| match record.kind {
            record::SAMPLE => self.counts.samples += 1,
            record::LOST => self.counts.lost += record.body().u64s().nth(1).unwrap_or(0),
            record::THROTTLE => self.counts.throttles += 1,
            _ => {}
        })
    }

    /// Writes what the events have lost since the last call.
    pub fn sum_up_losses(&mut self, out: &mut Records) {
        self.ring.was_full = false;
        for (instance, summed) in &mut self.instances {
            if let Some(lost) = instance.descriptor.lost().filter(|lost| lost > summed) {
                out.sum_of_losses(lost - std::mem::replace(summed, lost), self.cpu, instance.id);
            }
        }
    }

    /// At the end, writes the loss that the kernel has not told of. `now` is by the recording's clock.
    pub fn tell_last_loss(&mut self, out: &mut Records, now: impl FnOnce() -> u64) {
        let summed = self.instances.iter().map(|(_, summed)| summed).sum::<u64>();
        if let untold @ 1.. = summed.saturating_sub(self.counts.lost) {
            out.loss(untold, Origin { time: now(), cpu: self.cpu, id: self.instances[0].0.id });
            self.counts.lost = summed;
        }
    }
}

fn rounded_size(asked: Option<u64>, count: usize) -> usize {
    let usual = USUAL_SIZE.min(USUAL_TOTAL / count.next_power_of_two()) as u64;
    let size = usize::try_from(asked.unwrap_or(usual)).unwrap_or(usize::MAX).max(page_size());
    size.checked_next_power_of_two().unwrap_or(1 << (usize::BITS - 1))
}

fn map_rings(owners: &[&Descriptor], size: usize) -> io::Result<Vec<Ring>> {
    // Root may lock any amount, and the kernel would kill other programs to find it.
    if available_memory().is_some_and(|free| size.saturating_mul(owners.len()) as u64 > free) {
        return Err(Errno::NOMEM.into());
    }
    owners.iter().map(|owner| Ring::map(owner, size)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_a_power_of_two_of_pages() {
        assert_eq!([4, 128, 384].map(|cpus| rounded_size(None, cpus) >> 10), [2048, 2048, 512]);
        assert_eq!([1, 3 << 20].map(|size| rounded_size(Some(size), 4)), [page_size(), 4 << 20]);
        assert!(rounded_size(Some(u64::MAX), 4).is_power_of_two());
    }
}
