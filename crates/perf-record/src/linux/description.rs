//! The feature sections that describe the machine and the recording.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::{env, fs};

use rustix::system::{sysinfo, uname};
use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};
use tracemill_perf::write::{Encoder, Outline, event_descriptions};
use tracemill_perf::{Attr, feature};

use super::target::{self, Target};
use super::{ORDER, compress, encoder};
use crate::{Clock, Plan};

pub(super) fn outline(plan: &Plan, target: &Target, attrs: Vec<Attr>) -> Outline {
    let (names, system) = (uname(), sysinfo());
    let text = |text: &CStr| encoder().string(&text.to_string_lossy());
    let present = target::cpus("present").unwrap_or_default();
    let cpus = present.iter().chain(&target.online).max().map_or(0, |last| last + 1);
    let memory = u128::from(system.totalram) * u128::from(system.mem_unit) / 1024;
    let words = env::args_os();
    let command_line = encoder().count(words.len());
    let command_line = words.fold(command_line, |out, word| out.string(&word.to_string_lossy()));
    let mut features = BTreeMap::from([
        (feature::HOSTNAME, text(names.nodename())),
        (feature::OSRELEASE, text(names.release())),
        (feature::VERSION, encoder().string(concat!("tracemill ", env!("CARGO_PKG_VERSION")))),
        (feature::ARCH, text(names.machine())),
        (feature::NRCPUS, encoder().u32(cpus).count(target.online.len())),
        (feature::TOTAL_MEM, encoder().u64s(&[memory.try_into().unwrap_or(u64::MAX)])),
        (feature::CMDLINE, command_line),
        (feature::EVENT_DESC, encoder().raw(&event_descriptions(&attrs, ORDER))),
    ]);
    features.extend(processor().map(|name| (feature::CPUDESC, encoder().string(&name))));
    features.extend(plan.compression.map(|level| (feature::COMPRESSED, compress::feature(level))));
    features.extend(plan.clock.into_iter().flat_map(clock_features));
    let features = features.into_iter().map(|(number, section)| (number, section.bytes)).collect();
    Outline { order: ORDER, attrs, features, build_ids: Vec::new() }
}

fn processor() -> Option<String> {
    let text = fs::read_to_string("/proc/cpuinfo").ok()?;
    let line = text.lines().find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}

/// The clock's resolution, and one moment by both it and the time of day.
fn clock_features(clock: Clock) -> [(u64, Encoder); 2] {
    let id = match clock {
        Clock::Realtime => ClockId::Realtime,
        Clock::Monotonic => ClockId::Monotonic,
        Clock::MonotonicRaw => ClockId::MonotonicRaw,
        Clock::Boottime => ClockId::Boottime,
        Clock::Tai => ClockId::Tai,
    };
    let nanoseconds = |time: Timespec| (time.tv_sec * 1_000_000_000 + time.tv_nsec).cast_unsigned();
    // Of a few readings, the quickest was not interrupted.
    let readings =
        [(); 5].map(|()| [id, ClockId::Realtime, id].map(clock_gettime).map(nanoseconds));
    let quickest = readings.into_iter().min_by_key(|[before, _, after]| after.abs_diff(*before));
    let [before, time_of_day, after] = quickest.unwrap_or_default();
    let moment = [time_of_day, before.midpoint(after)];
    [
        (feature::CLOCKID, encoder().u64s(&[nanoseconds(clock_getres(id))])),
        (feature::CLOCK_DATA, encoder().u32(1).u32(clock as u32).u64s(&moment)),
    ]
}
