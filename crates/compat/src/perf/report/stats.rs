//! `--stats`: how many records there are of each type, and for each event.

use tracemill_model::{Stub, Text};
use tracemill_perf::record::{self, Record, misc};
use tracemill_perf::{PerfData, Sample, Subject, feature};

use crate::perf::names::event_names;

const OF_KERNEL: &str = "MMAP LOST COMM EXIT THROTTLE UNTHROTTLE FORK READ SAMPLE MMAP2 AUX \
    ITRACE_START LOST_SAMPLES SWITCH SWITCH_CPU_WIDE NAMESPACES KSYMBOL BPF_EVENT CGROUP TEXT_POKE \
    AUX_OUTPUT_HW_ID CALLCHAIN_DEFERRED";
const OF_RECORDER: &str = "ATTR EVENT_TYPE TRACING_DATA BUILD_ID FINISHED_ROUND ID_INDEX \
    AUXTRACE_INFO AUXTRACE AUXTRACE_ERROR THREAD_MAP CPU_MAP STAT_CONFIG STAT STAT_ROUND \
    EVENT_UPDATE TIME_CONV FEATURE COMPRESSED FINISHED_INIT COMPRESSED2 BPF_METADATA SCHEDSTAT_CPU \
    SCHEDSTAT_DOMAIN";

#[derive(Clone, Copy, Default)]
struct Counts {
    samples: u64,
    lost: u64,
    /// By a filter, on purpose.
    dropped: u64,
}

pub(super) struct Stats<'a> {
    trace: &'a PerfData,
    events: Vec<Counts>,
}

impl<'a> Stats<'a> {
    pub fn new(trace: &'a PerfData) -> Self {
        Self { trace, events: vec![Counts::default(); trace.description().attrs.len()] }
    }

    pub fn add(&mut self, stub: &Stub, sample: Sample<'_>) {
        let Some(counts) = self.events.get_mut(sample.attr_index()) else { return };
        match self.trace.subject(stub.type_id) {
            Subject::Samples(_) => counts.samples += 1,
            Subject::SideBand(record::LOST_SAMPLES) => {
                let record = Record::first(sample.data(), self.trace.description().header.order);
                let is_on_purpose = sample.misc() & misc::LOST_SAMPLES_BPF != 0;
                let sum = if is_on_purpose { &mut counts.dropped } else { &mut counts.lost };
                *sum = sum.saturating_add(record.and_then(|it| it.body().u64()).unwrap_or(0));
            }
            Subject::SideBand(_) => {}
        }
    }

    pub fn lost_samples(&self) -> u64 {
        self.events.iter().fold(0, |sum, counts| sum.saturating_add(counts.lost))
    }

    /// The recording must have been read to its end.
    pub fn write(&self, out: &mut Text) {
        let (description, mut tally) =
            (self.trace.description(), self.trace.tally().unwrap_or_default());
        tally.records.insert(record::SAMPLE, tally.samples);
        let types = (record::MMAP..).zip(OF_KERNEL.split_whitespace());
        let types = types.chain((record::HEADER_ATTR..).zip(OF_RECORDER.split_whitespace()));
        let counts = types.filter_map(|(kind, name)| Some((name, *tally.records.get(&kind)?)));
        let counts: Vec<_> = counts.filter(|(_, count)| *count > 0).collect();
        let total: u64 = counts.iter().map(|(_, count)| count).sum();
        out.extend(b"\nAggregated stats:");
        if description.features.contains_key(&feature::AUXTRACE) {
            out.extend(
                b" (excludes AUX area (e.g. instruction trace) decoded / synthesized events)",
            );
        }
        writeln!(out, "\n{:>20} events: {total:10}", "TOTAL");
        for (name, count) in counts {
            let share = 100.0 * count as f64 / total as f64;
            writeln!(out, "{name:>20} events: {count:10}  ({share:4.1}%)");
        }
        for (event, Counts { samples, lost, dropped }) in
            event_names(self.trace).into_iter().zip(&self.events)
        {
            let counts =
                [("SAMPLE", samples), ("LOST_SAMPLES", lost), ("LOST_SAMPLES (BPF)", dropped)];
            let mut counts = counts.into_iter().filter(|(_, count)| **count > 0).peekable();
            if counts.peek().is_some() {
                writeln!(out, "{event} stats:");
            }
            counts.for_each(|(name, count)| writeln!(out, "{name:>20} events: {count:10}"));
        }
    }
}
