//! Which samples the flags keep.

use tracemill_perf::{Sample, sample_bit};

use super::columns::is_dummy;
use super::time_ranges::{self, Ranges};
use super::{Script, places};

/// The feature section with the times of the first sample and the last.
const SAMPLE_TIME: u64 = 21;

pub(super) struct Selection<'a> {
    script: &'a Script<'a>,
    times: Option<Ranges>,
    /// The items of `--symbols` that can be read as addresses.
    addresses: Vec<u64>,
    keeps_all: bool,
}

impl<'a> Selection<'a> {
    pub fn new(script: &'a Script<'a>) -> Result<Self, String> {
        let (flags, description) = (script.flags, script.trace.description());
        let attrs = description.attrs.iter();
        if flags.cpu.is_some()
            && !attrs.filter(|it| !is_dummy(it)).any(|it| it.has(sample_bit::CPU))
        {
            return Err("--cpu: the samples do not name their CPU; record with --sample-cpu".into());
        }
        let span = description.feature(SAMPLE_TIME).and_then(|mut it| Some([it.u64()?, it.u64()?]));
        let times = flags.time.as_ref().map(|text| time_ranges::parse(text, span, flags.reltime));
        let address = |item: &String| u64::from_str_radix(item.trim_start_matches("0x"), 16).ok();
        let names = [&flags.comms, &flags.dsos, &flags.functions];
        Ok(Self {
            script,
            keeps_all: times.is_none()
                && flags.cpu.is_none()
                && flags.pid.is_none()
                && flags.tid.is_none()
                && names.iter().all(|list| list.is_none()),
            times: times.transpose()?,
            addresses: flags
                .functions
                .iter()
                .flat_map(|list| &list.0)
                .filter_map(address)
                .collect(),
        })
    }

    #[inline(always)]
    pub fn keeps(&self, sample: Sample<'_>, time: u64) -> bool {
        !sample.is_of_guest() && (self.keeps_all || self.passes_flags(sample, time))
    }

    /// The only test that other records are put to.
    pub fn keeps_cpu(&self, cpu: i32) -> bool {
        let cpus = self.script.flags.cpu.as_ref();
        cpus.zip(u64::try_from(cpu).ok()).is_none_or(|(cpus, cpu)| cpus.contains(cpu))
    }

    #[inline(never)]
    fn passes_flags(&self, sample: Sample<'_>, time: u64) -> bool {
        let flags = self.script.flags;
        let is_in_time = |ranges: &Ranges| time == 0 || ranges.iter().any(|it| it.contains(&time));
        self.times.as_ref().is_none_or(is_in_time)
            && self.keeps_cpu(sample.cpu())
            && flags.pid.as_ref().is_none_or(|list| list.0.contains(&sample.pid()))
            && flags.tid.as_ref().is_none_or(|list| list.0.contains(&sample.tid()))
            && flags.comms.as_ref().is_none_or(|list| match self.script.comm(sample) {
                Some(comm) => list.has(comm),
                None => list.0.iter().any(|item| {
                    item.strip_prefix(':').is_some_and(|tid| tid.parse() == Ok(sample.tid()))
                }),
            })
            && (flags.dsos.is_none() && flags.functions.is_none() || self.keeps_place(sample))
    }

    fn keeps_place(&self, sample: Sample<'_>) -> bool {
        let Script { flags, places, .. } = self.script;
        let ip = places::as_known(sample.ip(), self.script.has_forgotten_mappings(sample));
        let Some(binary) = places.binary(ip) else { return false };
        let is_at = |address: &u64| ip.address.wrapping_sub(*address) < flags.addr_range.max(1);
        flags.dsos.as_ref().is_none_or(|list| {
            list.has(&places::short_name(binary)) || list.has(places.long_name(binary))
        }) && flags.functions.as_ref().is_none_or(|list| {
            self.addresses.iter().any(is_at)
                || binary.symbol(ip.place).is_ok_and(|symbol| {
                    list.has(symbol.name)
                        || self.addresses.contains(&ip.address.wrapping_sub(symbol.offset))
                })
        })
    }
}
