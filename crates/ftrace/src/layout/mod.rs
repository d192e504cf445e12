//! Where everything is in a trace.dat.
//!
//! Only a bad first header stops this. Whatever else is wrong becomes a fault, and the search for
//! the rest goes on.

mod header;
mod metadata;
mod options;
mod salvage;
mod section;
mod stats;
mod v6;
mod v7;

use std::ops::Range;

pub(crate) use header::is_page_size;
pub use header::{Header, MAGIC};
pub(crate) use metadata::FormatFile;
pub use options::Notes;
pub(crate) use options::selected_clock;
pub(crate) use section::Section;
pub(crate) use stats::BufferStats;
use tracemill_input::Input;
use tracemill_model::Fault;

use crate::OpenError;
use crate::compression::Compression;
use crate::page::PageFormat;
use crate::time::Corrections;
use crate::write::BufferInfo;

/// Linux supports 8,192.
pub(crate) const MAX_CPUS: u32 = 1 << 16;
pub(crate) const MAX_BUFFERS: usize = 4096;
/// Of all instances together.
pub(crate) const MAX_STREAMS: usize = 1 << 18;

pub(crate) struct Layout {
    pub header: Header,
    /// The size of the kernel's `long`, which need not be that of the recorder's.
    pub kernel_word: Option<u8>,
    /// The kernel's `header_page` and `header_event`.
    pub page_descriptions: [Vec<u8>; 2],
    pub formats: Vec<FormatFile>,
    pub kallsyms: Option<Section>,
    pub printk: Option<Section>,
    pub task_names: Option<Section>,
    pub btf: Option<Section>,
    pub notes: Notes,
    pub corrections: Corrections,
    pub buffers: Vec<Buffer>,
    pub faults: Vec<Fault>,
    /// How many of the first faults are known to have cost nothing.
    pub harmless_faults: usize,
}

/// The data of one instance.
#[derive(Default)]
pub(crate) struct Buffer {
    /// Empty for the top instance.
    pub name: String,
    pub clock: Option<String>,
    /// Its clock need not be the file's, and nothing is left that names it.
    pub is_clock_lost: bool,
    pub page_size: u32,
    pub compression: Option<Compression>,
    /// It is a latency tracer's text.
    pub is_text: bool,
    pub cpus: Vec<CpuRegion>,
}

pub(crate) struct CpuRegion {
    pub cpu: Option<u32>,
    pub range: Range<u64>,
    /// More was recorded than the range holds.
    pub is_unfinished: bool,
}

impl CpuRegion {
    fn new(cpu: Option<u32>, offset: u64, size: u64) -> Self {
        Self { cpu, range: offset..offset.saturating_add(size), is_unfinished: false }
    }
}

impl Layout {
    pub fn read(input: &Input) -> Result<Self, OpenError> {
        let (header, end) = Header::read(input)?;
        let mut layout = Self {
            header,
            kernel_word: None,
            page_descriptions: Default::default(),
            formats: Vec::new(),
            kallsyms: None,
            printk: None,
            task_names: None,
            btf: None,
            notes: Notes::default(),
            corrections: Corrections::default(),
            buffers: Vec::new(),
            faults: Vec::new(),
            harmless_faults: 0,
        };
        match header.version {
            6 => v6::read(&mut layout, input, end),
            _ => v7::read(&mut layout, input, end),
        }
        layout.separate_regions(input);
        Ok(layout)
    }

    pub fn page_format(&self, size: u32) -> PageFormat {
        let word = self.kernel_word.unwrap_or(self.header.word).into();
        PageFormat { order: self.header.order, word, size: size as usize }
    }

    /// Keeps the fault, if there is one.
    fn note<T>(&mut self, result: Result<T, Fault>) -> Option<T> {
        result.map_err(|fault| self.faults.push(fault)).ok()
    }

    fn add_buffer(&mut self, input: &Input, offset: u64, mut buffer: Buffer) -> Result<(), Fault> {
        let streams =
            self.buffers.iter().chain([&buffer]).map(|buffer| buffer.cpus.len()).sum::<usize>();
        if streams > MAX_STREAMS || self.buffers.len() >= MAX_BUFFERS {
            let cause =
                format!("there are more than {MAX_BUFFERS} instances or {MAX_STREAMS} CPU buffers");
            return Err(input.damaged(offset, cause));
        }
        buffer.is_clock_lost |= buffer.clock.as_deref() == Some(BufferInfo::LOST_CLOCK);
        self.buffers.push(buffer);
        Ok(())
    }

    /// Ends each region where the next begins, so that no event is read twice or for the wrong CPU.
    fn separate_regions(&mut self, input: &Input) {
        let regions = self.buffers.iter_mut().flat_map(|buffer| &mut buffer.cpus);
        let mut regions: Vec<_> = regions.filter(|region| !region.range.is_empty()).collect();
        regions.sort_by_key(|region| region.range.start);
        let mut next_start = u64::MAX;
        for region in regions.into_iter().rev() {
            if region.range.end > next_start {
                self.faults.push(input.damaged(next_start, "the data of two CPUs overlaps"));
                region.range.end = next_start;
            }
            next_start = region.range.start;
        }
    }
}
