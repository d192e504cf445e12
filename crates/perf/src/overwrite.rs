//! Finds the buffers that wrapped, in a recording of overwrite mode.
//!
//! The file does not say so. But the recorder saves all whole records that a buffer holds, and a
//! buffer is a power of two of pages, so one that wrapped gives just under such a size.

use std::collections::{BTreeMap, VecDeque};

use tracemill_model::{Gap, GapCause, Source};

use crate::record::{self, Record};
use crate::{Attrs, PerfData, SampleId, StoredSample};

pub(crate) const WRITE_BACKWARD: u64 = 1 << 27;
const SMALLEST_BUFFER: u64 = 4096;

/// What the recorder saved of one buffer in one round.
struct Dump {
    bytes: u64,
    largest_record: u64,
    first: u64,
    last: u64,
}

impl Dump {
    fn fills_its_buffer(&self) -> bool {
        self.bytes.next_power_of_two().max(SMALLEST_BUFFER) - self.bytes < self.largest_record
    }
}

/// The time that each wrapped buffer lacks, by when that begins.
pub(crate) fn gaps(trace: &PerfData) -> VecDeque<Gap> {
    let attrs = &trace.description().attrs;
    let (mut gaps, mut saved_until) = (Vec::new(), BTreeMap::new());
    let mut end_round = |dumps: BTreeMap<(i32, u64), Dump>| {
        for (buffer, dump) in dumps {
            let begin = saved_until.insert(buffer, dump.last);
            if dump.fills_its_buffer() && begin < Some(dump.first) {
                gaps.push(Gap {
                    cpu: buffer.0.try_into().ok(),
                    ..Gap::new(GapCause::Overwritten, begin, Some(dump.first))
                });
            }
        }
    };
    // A copy has other rounds, and these gaps in its note.
    let is_overwritten =
        attrs.iter().any(|attr| attr.is(WRITE_BACKWARD)) && trace.omissions().is_none();
    for mut feed in (0..).map_while(|file| trace.feed(file).filter(|_| is_overwritten)) {
        let mut dumps = BTreeMap::new();
        while let Some(run) = feed.next_run() {
            for (_, record) in run.iter().flat_map(|run| run.records()) {
                if record.kind == record::FINISHED_ROUND {
                    end_round(std::mem::take(&mut dumps));
                } else if let Some(SampleId { cpu, id, time, .. }) =
                    written_backward(attrs, &record)
                {
                    let (size, buffer) =
                        (record.bytes.len() as u64, (cpu, if cpu < 0 { id } else { 0 }));
                    let dump = dumps.entry(buffer).or_insert(Dump {
                        bytes: 0,
                        largest_record: 0,
                        first: time,
                        last: time,
                    });
                    (dump.bytes, dump.largest_record) =
                        (dump.bytes + size, dump.largest_record.max(size));
                    (dump.first, dump.last) = (dump.first.min(time), dump.last.max(time));
                }
            }
        }
        end_round(dumps);
    }
    gaps.sort_by_key(|gap| gap.begin);
    gaps.into()
}

fn written_backward(attrs: &Attrs, record: &Record<'_>) -> Option<SampleId> {
    let attr = Some(&attrs[attrs.index_of(record)?]).filter(|attr| attr.is(WRITE_BACKWARD))?;
    match record.kind {
        record::SAMPLE => StoredSample::parse(attr, record).map(|sample| sample.id),
        ..record::HEADER_ATTR => SampleId::parse(attr, record),
        _ => None,
    }
    .filter(|id| id.time != 0)
}
