//! A recording of a made-up kernel, and the trace.dat files that it can be saved as.

mod events;
mod file;
mod pages;
mod shape;
mod workload;

use std::io::Cursor;
use std::rc::Rc;

pub use events::{Event, FUNCTIONS, function_address};
pub use shape::{Compression, Shape};
pub use workload::Workload;

/// What happens in one CPU's buffer.
#[derive(Clone, Debug)]
pub enum Record {
    Event {
        time: u64,
        tid: i32,
        event: Event,
    },
    /// Starts a page that says that events were lost before it: this many, if it says.
    Lost(Option<u64>),
    /// Starts a page.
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
pub struct Instance {
    /// Empty for the top instance.
    pub name: String,
    pub clock: String,
    cpus: Vec<Records>,
    /// A latency tracer's text, instead of CPUs.
    pub text: Option<String>,
}

impl Instance {
    pub fn new(name: &str, cpus: impl IntoIterator<Item = Vec<Record>>) -> Self {
        let records =
            |cpu: Vec<Record>| -> Records { Rc::new(move || Box::new(cpu.clone().into_iter())) };
        Self {
            name: name.to_owned(),
            clock: "local".to_owned(),
            cpus: cpus.into_iter().map(records).collect(),
            text: None,
        }
    }
}

#[derive(Clone)]
pub struct Recording {
    /// The top one first.
    pub instances: Vec<Instance>,
    pub task_names: Vec<(i32, String)>,
    /// Each option's id and contents.
    pub options: Vec<(u16, Vec<u8>)>,
}

impl Recording {
    /// The tasks 1, 2 and 3 are called `one`, `two` and `three`.
    pub fn new(cpus: impl IntoIterator<Item = Vec<Record>>) -> Self {
        Self {
            instances: vec![Instance::new("", cpus)],
            task_names: (1..).zip(["one", "two", "three"].map(str::to_owned)).collect(),
            options: Vec::new(),
        }
    }

    pub fn with_text_option(mut self, id: u16, text: &str) -> Self {
        self.options.push((id, [text.as_bytes(), b"\0"].concat()));
        self
    }

    pub fn to_bytes(&self, shape: Shape) -> Vec<u8> {
        let mut file = Cursor::new(Vec::new());
        self.write(shape, &mut file).unwrap();
        file.into_inner()
    }
}
