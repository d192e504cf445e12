//! From the ring buffer's timestamps to the times that are shown.

use std::sync::Arc;

use tracemill_input::Reader;
use tracemill_model::{Fault, TimeBase, TimeUnit};

use crate::Notes;

/// How a reader may overrule what the file says about time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    /// Applies no correction at all.
    pub raw: bool,
    /// Leaves out the offset to the time of day.
    pub ignore_date: bool,
    /// Nanoseconds to add.
    pub offset: i64,
    /// The clock's rate.
    pub ticks_per_second: Option<u64>,
}

/// What the file's options say about time.
#[derive(Default)]
pub(crate) struct Corrections {
    pub date: Option<i64>,
    pub offset: i64,
    /// The multiplier and shift that make nanoseconds of the time-stamp counter.
    pub tsc_to_nanoseconds: Option<(u32, u32)>,
    /// For each CPU of a guest, how its clock relates to the host's.
    pub host_shifts: Vec<Arc<HostShift>>,
    pub trace_id: Option<u64>,
    pub host_trace_id: Option<u64>,
}

impl Corrections {
    /// `clock` is that of all streams, if they have one.
    pub fn time_base(&self, clock: Option<&str>, notes: &Notes) -> TimeBase {
        let is_as_read = self.tsc_to_nanoseconds.is_none() && self.host_trace_id.is_none();
        TimeBase {
            kernel_clock: clock.filter(|_| is_as_read).map(str::to_owned),
            // The offset that a user asked for is meant to move the trace beside others.
            added: self.date.unwrap_or(0).into(),
            to_epoch: self.date.map(|_| 0),
            host: notes.uname_part(1).map(str::to_owned),
            kernel: notes.uname_part(2).map(str::to_owned),
            clock_id: None,
            trace_id: self.trace_id,
            follows: self.host_trace_id,
        }
    }
}

/// The corrections of one stream, in the order in which they apply.
#[derive(Clone, Default)]
pub(crate) struct TimeMap {
    host_shift: Option<Arc<HostShift>>,
    rate: Option<Rate>,
    offset: i64,
}

#[derive(Clone, Copy)]
enum Rate {
    PerSecond(u64),
    Scaled { multiplier: u32, shift: u32 },
}

impl TimeMap {
    pub const IDENTITY: &Self = &Self { host_shift: None, rate: None, offset: 0 };

    /// `host_cpu` is the stream's CPU if the host's corrections are for its buffer.
    pub fn new(file: &Corrections, timing: Timing, host_cpu: Option<u32>) -> Self {
        if timing.raw {
            return Self::default();
        }
        let scaled =
            file.tsc_to_nanoseconds.map(|(multiplier, shift)| Rate::Scaled { multiplier, shift });
        let date = if timing.ignore_date { 0 } else { file.date.unwrap_or(0) };
        Self {
            host_shift: host_cpu.and_then(|cpu| file.host_shifts.get(cpu as usize).cloned()),
            rate: timing.ticks_per_second.map(Rate::PerSecond).or(scaled),
            offset: date.wrapping_add(file.offset).wrapping_add(timing.offset),
        }
    }

    pub fn is_identity(&self) -> bool {
        self.host_shift.is_none() && self.rate.is_none() && self.offset == 0
    }

    /// The unit of what a clock gives, if it tells time or if it only counts.
    pub fn unit(&self, tells_time: bool) -> TimeUnit {
        if tells_time || self.rate.is_some() { TimeUnit::Nanoseconds } else { TimeUnit::Ticks }
    }

    pub fn apply(&self, raw: u64) -> u64 {
        let ticks = self.host_shift.as_ref().map_or(raw, |shift| shift.apply(raw));
        let time = match self.rate {
            None => ticks,
            Some(Rate::PerSecond(rate)) => {
                saturate(u128::from(ticks) * 1_000_000_000 / u128::from(rate.max(1)))
            }
            Some(Rate::Scaled { multiplier, shift }) => {
                scale(ticks, multiplier.into(), shift.into())
            }
        };
        time.saturating_add_signed(self.offset)
    }
}

/// Whether the trace clock of this name counts nanoseconds.
pub fn is_time_clock(name: &str) -> bool {
    matches!(name, "local" | "global" | "perf" | "mono" | "mono_raw" | "boot" | "tai")
}

fn saturate(wide: u128) -> u64 {
    u64::try_from(wide).unwrap_or(u64::MAX)
}

fn scale(value: u64, multiplier: u64, shift: u64) -> u64 {
    saturate((u128::from(value) * u128::from(multiplier)) >> shift.min(127))
}

/// Measurements of a guest CPU's clock against its host's.
pub(crate) struct HostShift {
    /// By time, with no two at the same.
    samples: Vec<Sample>,
    interpolates: bool,
}

#[derive(Clone, Copy, Default)]
struct Sample {
    time: u64,
    offset: i64,
    scaling: u64,
    fraction_bits: u64,
}

impl HostShift {
    /// Parses the `TIME_SHIFT` option after its peer's id, which `reader` holds and nothing more.
    pub fn parse_all(reader: &mut Reader<'_>) -> Result<Vec<Arc<Self>>, Fault> {
        const INTERPOLATE: u32 = 1;
        let (flags, cpu_count) = (reader.u32()?, reader.u32()?);
        let mut cpus = Vec::new();
        for _ in 0..cpu_count {
            let count = reader.u32()?;
            let mut column = || (0..count).map(|_| reader.number(8)).collect::<Result<Vec<_>, _>>();
            let (times, offsets, scalings) = (column()?, column()?, column()?);
            let samples =
                times.into_iter().zip(offsets).zip(scalings).map(|((time, offset), scaling)| {
                    Sample { time, offset: offset.cast_signed(), scaling, fraction_bits: 0 }
                });
            cpus.push(samples.collect::<Vec<_>>());
        }
        // Later releases append these.
        if reader.position < reader.input.size() {
            for sample in cpus.iter_mut().flatten() {
                sample.fraction_bits = reader.number(8)?;
            }
        }
        let finish = |mut samples: Vec<Sample>| {
            samples.sort_by_key(|sample| sample.time);
            samples.dedup_by_key(|sample| sample.time);
            Arc::new(Self { samples, interpolates: flags & INTERPOLATE != 0 })
        };
        Ok(cpus.into_iter().map(finish).collect())
    }

    fn apply(&self, time: u64) -> u64 {
        let (before, after) = match &self.samples[..] {
            [] => return time,
            [only] => return time.saturating_add_signed(only.offset),
            all => {
                let next =
                    all.partition_point(|sample| sample.time <= time).clamp(1, all.len() - 1);
                (all[next - 1], all[next])
            }
        };
        let mut offset = i128::from(before.offset);
        if self.interpolates {
            let span = i128::from(after.time - before.time);
            let drift = i128::from(after.offset) - offset;
            let elapsed = i128::from(time) - i128::from(before.time);
            offset = offset
                .saturating_add(elapsed.saturating_mul(drift).saturating_add(span / 2) / span);
        }
        let scaled = scale(time, before.scaling, before.fraction_bits);
        saturate(offset.saturating_add(scaled.into()).max(0).cast_unsigned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guest_time_is_interpolated_between_samples_and_beyond() {
        let sample = |time, offset| Sample { time, offset, scaling: 1, fraction_bits: 0 };
        let samples = vec![sample(1000, 50), sample(2000, 150), sample(3000, 150)];
        let mut shift = HostShift { samples, interpolates: true };
        assert_eq!(
            [900, 1000, 1505, 2500, 9000].map(|time| shift.apply(time)),
            [941, 1050, 1606, 2650, 9150]
        );
        shift.interpolates = false;
        assert_eq!([900, 1999, 2000].map(|time| shift.apply(time)), [950, 2049, 2150]);
    }

    #[test]
    fn the_rate_applies_before_the_offsets() {
        let file = Corrections {
            date: Some(1000),
            offset: -1,
            tsc_to_nanoseconds: Some((3, 1)),
            ..Corrections::default()
        };
        let time = |timing| TimeMap::new(&file, timing, None).apply(1 << 62);
        assert_eq!(time(Timing::default()), (3 << 61) + 999);
        assert_eq!(
            time(Timing { ignore_date: true, offset: 5, ..Timing::default() }),
            (3 << 61) + 4
        );
        assert_eq!(
            time(Timing { ticks_per_second: Some(2_000_000_000), ..Timing::default() }),
            (1 << 61) + 999
        );
        assert_eq!(time(Timing { raw: true, ..Timing::default() }), 1 << 62);
    }
}
