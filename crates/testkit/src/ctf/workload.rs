//! Recordings of any size, for benchmarks and for tests of limits.

use std::rc::Rc;

use super::{Channel, Event, Record, Recording, Records, Shape};

/// A mix of system calls, context switches and ticks, about a microsecond apart on each CPU.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub cpus: u32,
    pub events_per_cpu: u64,
}

impl Workload {
    /// The time of the first event.
    pub const START: u64 = 100_000_000_000;

    /// Its packets have 4 KiB.
    pub fn recording(self) -> Recording {
        let records = |cpu| -> Records {
            Rc::new(move || Box::new((0..self.events_per_cpu).map(move |index| record(cpu, index))))
        };
        let cpus = (0..self.cpus).map(records).collect();
        Recording::of_channels(vec![Channel { name: "chan".to_owned(), has_switches: true, cpus }])
            .shaped(Shape { packet_size: 4096, ..Shape::SMALL })
    }
}

/// Each round of eight events is one task's turn.
fn record(cpu: u32, index: u64) -> Record {
    let product = (index ^ u64::from(cpu) << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let noise = (product ^ product >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 48;
    let task = |round: u64| (1000 + cpu * 4 + u32::try_from(round % 4).unwrap()).cast_signed();
    let round = index / 8;
    let event = match index % 8 {
        0 | 3 => Event::ReadEntry { fd: u32::try_from(noise % 16).unwrap(), count: noise },
        1 | 5 => Event::ReadExit(noise.cast_signed() - 4096),
        7 => Event::Switch([task(round), task(round + 1)]),
        _ => Event::Tick { serial: index, label: "x".repeat(usize::try_from(noise % 40).unwrap()) },
    };
    event.at(Workload::START + index * 1000 + noise % 1000, task(round))
}
