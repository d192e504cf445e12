//! Events and records, and their bytes.

use super::Shape;

/// Bits of [`Event::sample_type`].
pub mod bit {
    pub const IP: u64 = 1;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const RAW: u64 = 1 << 10;
    pub const IDENTIFIER: u64 = 1 << 16;
    /// What every event here samples.
    pub const USUAL: u64 = IDENTIFIER | IP | TID | TIME | CPU | PERIOD;
}

/// The event at index `n` has the id `n + 100`.
#[derive(Clone, Debug, Default)]
pub struct Event {
    pub name: String,
    pub kind: u32,
    pub config: u64,
    /// Beyond [`bit::USUAL`].
    pub sample_type: u64,
    pub read_format: u64,
    /// The numbers of its one-bit flags, beyond `sample_id_all`.
    pub flags: Vec<u32>,
    pub branch_sample_type: u64,
    pub user_registers: u64,
    /// The text of a tracepoint's format file.
    pub format: Option<String>,
}

impl Event {
    pub fn clock(sample_type: u64) -> Self {
        Self { name: "cpu-clock".to_owned(), kind: 1, sample_type, ..Self::default() }
    }

    /// `test:tick`, with a number and a text. See [`Sample::tick`].
    pub fn tick() -> Self {
        let format = "name: tick\nID: 7\nformat:\n\
            \tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\
            \tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n\
            \tfield:int serial;\toffset:8;\tsize:4;\tsigned:1;\n\
            \tfield:__data_loc char[] text;\toffset:12;\tsize:4;\tsigned:0;\n\n\
            print fmt: \"#%d %s\", REC->serial, __get_str(text)\n";
        let format = Some(format.to_owned());
        Self {
            name: "test:tick".to_owned(),
            kind: 2,
            config: 7,
            sample_type: bit::RAW,
            format,
            ..Self::default()
        }
    }

    pub(super) fn attr(&self, shape: Shape) -> Vec<u8> {
        let mut out = Out::new(shape);
        let flag = |number: &u32| 1 << if shape.is_big_endian { 63 - number } else { *number };
        out.u32(self.kind).u32(shape.attr_size);
        out.words(&[self.config, 1000, self.sample_type | bit::USUAL, self.read_format]);
        out.words(&[self.flags.iter().chain(&[18]).map(flag).sum(), 0, 0, 0]);
        out.words(&[self.branch_sample_type, self.user_registers]);
        out.bytes.resize(shape.attr_size as usize, 0);
        out.bytes
    }
}

#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub event: usize,
    pub ip: u64,
    pub address: u64,
    pub period: u64,
    pub read: Vec<u64>,
    pub callchain: Vec<u64>,
    pub tick: Option<(i32, String)>,
    /// All that follows the raw data.
    pub tail: Vec<u64>,
}

impl Sample {
    pub fn at(ip: u64) -> Self {
        Self { ip, period: 1000, ..Self::default() }
    }

    pub fn tick(event: usize, serial: i32, text: &str) -> Self {
        Self { event, period: 1, tick: Some((serial, text.to_owned())), ..Self::at(u64::MAX << 31) }
    }
}

#[derive(Clone, Debug)]
pub enum Body {
    Sample(Sample),
    Comm(String),
    /// With the parent's pid and tid.
    Fork(i32, i32),
    Exit,
    /// In the kernel if the pid is -1.
    Mmap {
        start: u64,
        len: u64,
        offset: u64,
        path: String,
    },
    /// Any record that consists of words, by its type.
    Words(u32, Vec<u64>),
    Round,
}

#[derive(Clone, Debug)]
pub struct Record {
    pub time: u64,
    pub cpu: u32,
    pub pid: i32,
    pub tid: i32,
    pub body: Body,
}

impl Body {
    /// On CPU 0, in a process's first thread.
    pub fn at(self, time: u64, pid: i32) -> Record {
        Record { time, cpu: 0, pid, tid: pid, body: self }
    }
}

impl Record {
    pub const ROUND: Self = Self { time: 0, cpu: 0, pid: 0, tid: 0, body: Body::Round };

    pub fn on(self, cpu: u32) -> Self {
        Self { cpu, ..self }
    }

    pub(super) fn bytes(&self, events: &[Event], shape: Shape) -> Vec<u8> {
        let (mut out, [pid, tid]) = (Out::new(shape), [self.pid, self.tid].map(i32::cast_unsigned));
        let (kind, out) = match &self.body {
            Body::Sample(sample) => {
                self.write_sample(sample, events[sample.event].sample_type, &mut out);
                return out.record(9, if sample.ip >> 63 == 1 { 1 } else { 2 });
            }
            Body::Round => (68, &mut out),
            Body::Comm(name) => (3, out.u32(pid).u32(tid).text(name)),
            Body::Fork(parent, thread) => (
                7,
                out.u32(pid)
                    .u32(parent.cast_unsigned())
                    .u32(tid)
                    .u32(thread.cast_unsigned())
                    .words(&[self.time]),
            ),
            Body::Exit => (4, out.u32(pid).u32(pid).u32(tid).u32(tid).words(&[self.time])),
            Body::Mmap { start, len, offset, path } => {
                (1, out.u32(pid).u32(tid).words(&[*start, *len, *offset]).text(path))
            }
            Body::Words(kind, words) => (*kind, out.words(words)),
        };
        if kind < 64 {
            out.u32(pid).u32(tid).words(&[self.time]).u32(self.cpu).u32(0).words(&[100]);
        }
        out.record(
            kind,
            if kind != 1 {
                0
            } else if self.pid == -1 {
                1
            } else {
                2
            },
        )
    }

    fn write_sample(&self, sample: &Sample, sample_type: u64, out: &mut Out) {
        out.words(&[sample.event as u64 + 100, sample.ip]);
        out.u32(self.pid.cast_unsigned()).u32(self.tid.cast_unsigned()).words(&[self.time]);
        if sample_type & bit::ADDR != 0 {
            out.words(&[sample.address]);
        }
        out.u32(self.cpu).u32(0).words(&[sample.period]).words(&sample.read);
        if sample_type & bit::CALLCHAIN != 0 {
            out.words(&[sample.callchain.len() as u64]).words(&sample.callchain);
        }
        if let Some((serial, text)) = &sample.tick {
            let len = u32::try_from(text.len()).unwrap() + 1;
            out.u32((20 + len).next_multiple_of(8) - 4)
                .number(7, 2)
                .number(0, 2)
                .u32(self.tid.cast_unsigned());
            out.u32(serial.cast_unsigned()).u32(len << 16 | 16).text(text);
        }
        out.words(&sample.tail);
    }
}

/// Bytes in a shape's order.
pub(super) struct Out {
    pub bytes: Vec<u8>,
    shape: Shape,
}

impl Out {
    pub fn new(shape: Shape) -> Self {
        Self { bytes: Vec::new(), shape }
    }

    pub fn number(&mut self, value: u64, size: usize) -> &mut Self {
        match self.shape.is_big_endian {
            true => self.put(&value.to_be_bytes()[8 - size..]),
            false => self.put(&value.to_le_bytes()[..size]),
        }
    }

    pub fn u32(&mut self, value: u32) -> &mut Self {
        self.number(value.into(), 4)
    }

    pub fn words(&mut self, words: &[u64]) -> &mut Self {
        words.iter().fold(self, |out, word| out.number(*word, 8))
    }

    pub fn put(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend(bytes);
        self
    }

    /// With a NUL, and more up to a whole word.
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.put(text.as_bytes()).put(&[0]).pad()
    }

    pub fn pad(&mut self) -> &mut Self {
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        self
    }

    /// What it holds, after a record's header.
    pub fn record(&self, kind: u32, misc: u16) -> Vec<u8> {
        let (mut out, size) = (Self::new(self.shape), u16::try_from(8 + self.bytes.len()).unwrap());
        out.u32(kind).number(misc.into(), 2).number(size.into(), 2).put(&self.bytes);
        out.bytes
    }
}
