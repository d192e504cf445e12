//! A recording of any size, for benchmarks.

use super::{Body, Event, Record, Sample};

/// How many samples the recorder takes from one CPU's buffer at a time.
const DUMP: u64 = 2000;

/// Each CPU runs one task, which hits a tracepoint every microsecond.
#[derive(Clone, Copy)]
pub struct Workload {
    pub cpus: u32,
    pub events_per_cpu: u64,
    pub marks_rounds: bool,
}

impl Workload {
    pub fn events(self) -> Vec<Event> {
        vec![Event::tick()]
    }

    pub fn records(self) -> impl Iterator<Item = Record> {
        let pid = |cpu: u32| 1000 + cpu.cast_signed();
        let names =
            (0..self.cpus).map(move |cpu| Body::Comm(format!("worker/{cpu}")).at(0, pid(cpu)));
        let dump = move |first: u64, cpu: u32| {
            (first..self.events_per_cpu.min(first + DUMP)).map(move |serial| {
                let sample = Sample::tick(
                    0,
                    (serial % 1_000_000).try_into().unwrap(),
                    "a text of some length",
                );
                Body::Sample(sample)
                    .at(1_000_000_000 + 1000 * serial + u64::from(cpu) * 37 % 1000, pid(cpu))
                    .on(cpu)
            })
        };
        names.chain((0..self.events_per_cpu.div_ceil(DUMP)).flat_map(move |round| {
            (0..self.cpus)
                .flat_map(move |cpu| dump(round * DUMP, cpu))
                .chain(self.marks_rounds.then_some(Record::ROUND))
        }))
    }
}
