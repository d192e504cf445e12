//! Recordings of any size, for benchmarks and for tests of limits.

use std::rc::Rc;

use super::{Event, FUNCTIONS, Record, Recording, Records};

/// A mix of calls, context switches and ticks, about a microsecond apart on each CPU.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub cpus: u32,
    pub events_per_cpu: u64,
}

impl Workload {
    /// The time of the first event.
    pub const START: u64 = 100_000_000_000;

    pub fn recording(self) -> Recording {
        let mut recording = Recording::new([]);
        let records = |cpu| -> Records {
            Rc::new(move || Box::new((0..self.events_per_cpu).map(move |index| record(cpu, index))))
        };
        recording.instances[0].cpus = (0..self.cpus).map(records).collect();
        recording
    }
}

/// Each round of eight events is one task's turn.
fn record(cpu: u32, index: u64) -> Record {
    let noise = |index: u64| {
        let product = (index ^ u64::from(cpu) << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        usize::try_from((product ^ product >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 48)
            .unwrap()
    };
    let time = |index| Workload::START + index * 1000 + noise(index) as u64 % 1000;
    let task = |round: u64| {
        let tid = 1000 + cpu * 4 + u32::try_from(round % 4).unwrap();
        (tid.cast_signed(), format!("worker/{tid}"))
    };
    let (round, first) = (index / 8, index / 8 * 8);
    let function = |depth| noise(first + depth) % FUNCTIONS.len();
    let exit = |depth| Event::Exit {
        function: function(depth),
        depth,
        called: time(first + depth),
        returned: time(index),
    };
    let event = match index % 8 {
        depth @ (0 | 1) => Event::Entry { function: function(depth), depth },
        3 => exit(1),
        5 => exit(0),
        7 => Event::Switch([task(round), task(round + 1)]),
        _ => Event::Tick {
            serial: index,
            state: (noise(index) % 2 == 0).into(),
            label: "x".repeat(noise(index) % 40),
        },
    };
    event.at(time(index), task(round).0)
}
