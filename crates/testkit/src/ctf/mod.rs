//! A recording of a made-up system, and the CTF folders that it can be saved as.

mod events;
mod folder;
mod metadata;
mod packets;
mod workload;
pub mod zephyr;

use std::rc::Rc;

pub use events::{Event, task_name};
pub use packets::Packet;
pub use workload::Workload;

/// What happens in one CPU's buffer.
#[derive(Clone, Debug)]
pub enum Record {
    /// `tid` is written only if the recording has contexts.
    Event { time: u64, tid: i32, event: Event },
    /// Ends a packet, after whose last event this many found no room until the next one's time.
    Discarded(u64),
    /// Ends a packet, after which this many were overwritten.
    Missing(u64),
    /// Ends a packet.
    Flush,
}

impl Event {
    pub fn at(self, time: u64, tid: i32) -> Record {
        Record::Event { time, tid, event: self }
    }
}

/// A CPU's records are made anew for each file, so that they need not fit in memory.
type Records = Rc<dyn Fn() -> Box<dyn Iterator<Item = Record>>>;

#[derive(Clone)]
pub struct Channel {
    pub name: String,
    /// Whether the metadata describes `sched_switch` for it.
    pub has_switches: bool,
    cpus: Vec<Records>,
}

impl Channel {
    pub fn new(name: &str, cpus: impl IntoIterator<Item = Vec<Record>>) -> Self {
        let cpus: Vec<_> = cpus.into_iter().collect();
        let is_switch = |record| matches!(record, &Record::Event { event: Event::Switch(_), .. });
        let has_switches = cpus.iter().flatten().any(is_switch);
        let records =
            |cpu: Vec<Record>| -> Records { Rc::new(move || Box::new(cpu.clone().into_iter())) };
        Self { name: name.to_owned(), has_switches, cpus: cpus.into_iter().map(records).collect() }
    }
}

/// LTTng's two kinds of event header. Each has a long form, for a large id or step in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    /// An id of 5 bits and a time of 27.
    Compact,
    /// An id of 16 bits and a time of 32.
    Large,
}

/// How a recording is stored.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub is_big_endian: bool,
    pub header: Header,
    /// In bytes. A packet that is not full is padded with zeros.
    pub packet_size: usize,
    /// Whether each event has a `tid` and a `procname`.
    pub has_contexts: bool,
    pub has_index: bool,
    /// Splits each stream, as `--tracefile-size` does.
    pub packets_per_file: Option<usize>,
}

impl Shape {
    /// Small packets, so that a few events fill many.
    pub const SMALL: Self = Self {
        is_big_endian: false,
        header: Header::Compact,
        packet_size: 256,
        has_contexts: false,
        has_index: true,
        packets_per_file: None,
    };

    /// Appends the lowest `size` bytes of `value`.
    fn put(self, value: u64, size: usize, out: &mut Vec<u8>) {
        match self.is_big_endian {
            true => out.extend(&value.to_be_bytes()[8 - size..]),
            false => out.extend(&value.to_le_bytes()[..size]),
        }
    }
}

/// One trace, as LTTng's kernel tracer writes it.
#[derive(Clone)]
pub struct Recording {
    pub channels: Vec<Channel>,
    pub shape: Shape,
    /// Each byte of the UUID.
    pub uuid: u8,
    /// The time at which the clock was 0.
    pub offset: u64,
}

impl Recording {
    /// Its one channel is called `chan`.
    pub fn new(cpus: impl IntoIterator<Item = Vec<Record>>) -> Self {
        Self::of_channels(vec![Channel::new("chan", cpus)])
    }

    pub fn of_channels(channels: Vec<Channel>) -> Self {
        Self { channels, shape: Shape::SMALL, uuid: 0x11, offset: 0 }
    }

    pub fn shaped(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }
}
