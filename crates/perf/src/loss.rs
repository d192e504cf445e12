//! Makes gaps of the records that tell of loss.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tracemill_model::{Gap, GapCause};

use crate::SampleId;
use crate::record::{self, Record, misc};

/// Linux supports 8,192.
const MOST_CPUS: usize = 1 << 16;

#[derive(Default)]
pub(crate) struct Losses {
    /// The time of each CPU's last sample, or 0. The first is for samples that name no CPU.
    last_times: Vec<u64>,
    /// The same for each event's id, for a recording that names no CPUs: each has a buffer of its own.
    last_times_by_id: FxHashMap<u64, u64>,
    /// By the id of the event, and of its copy for one task.
    throttled: BTreeMap<(u64, u64), Gap>,
    /// As the kernel told along the way, and as the recorder summed up at the end.
    told: u64,
    summed_up: u64,
}

impl Losses {
    #[inline(always)]
    pub fn note_sample(&mut self, id: &SampleId) {
        match usize::try_from(id.cpu) {
            Ok(cpu) if let Some(time) = self.last_times.get_mut(cpu) => *time = id.time,
            Ok(cpu) if cpu < MOST_CPUS => {
                self.last_times.resize(cpu, 0);
                self.last_times.push(id.time);
            }
            _ if id.id != 0 && self.last_times_by_id.len() < MOST_CPUS => {
                _ = self.last_times_by_id.insert(id.id, id.time)
            }
            _ => {}
        }
    }

    pub fn gap_of(&mut self, record: &Record<'_>, id: &SampleId) -> Option<Gap> {
        let (mut body, time) = (record.body(), Some(id.time).filter(|time| *time != 0));
        let cpu = u32::try_from(id.cpu).ok();
        let before =
            cpu.map_or(self.last_times_by_id.get(&id.id), |cpu| self.last_times.get(cpu as usize));
        let dropped = Gap {
            cpu,
            ..Gap::new(GapCause::Dropped, before.copied().filter(|time| *time != 0), time)
        };
        match record.kind {
            record::LOST => {
                let count = body.u64s().nth(1)?;
                self.told = self.told.saturating_add(count);
                Some(Gap { count: Some(count), ..dropped })
            }
            record::LOST_SAMPLES if record.misc & misc::LOST_SAMPLES_BPF != 0 => None,
            record::LOST_SAMPLES if time.is_none() => {
                self.summed_up = self.summed_up.saturating_add(body.u64()?);
                None
            }
            record::LOST_SAMPLES => Some(Gap { count: body.u64(), ..dropped }),
            record::THROTTLE => {
                let gap = Gap { cpu, ..Gap::new(GapCause::Throttled, body.u64(), None) };
                // A task's event can be throttled again with no word of its release.
                let unreleased = self.throttled.insert((body.u64()?, body.u64()?), gap);
                unreleased.map(|before| Gap { end: gap.begin, ..before })
            }
            record::UNTHROTTLE => {
                let end = body.u64();
                Some(Gap { end, ..self.throttled.remove(&(body.u64()?, body.u64()?))? })
            }
            _ => None,
        }
    }

    /// The kernel tells of a loss only when it can write again, so the recorder's sum may be larger.
    pub fn last_gaps(&mut self) -> impl Iterator<Item = Gap> + use<> {
        let untold = self.summed_up.checked_sub(self.told).filter(|count| *count > 0);
        let untold = untold
            .map(|count| Gap { count: Some(count), ..Gap::new(GapCause::Dropped, None, None) });
        std::mem::take(&mut self.throttled).into_values().chain(untold)
    }
}
