//! Takes the metadata out of a file.

use tracemill_input::Input;
use tracemill_model::Fault;

use super::{BufferInfo, Encoding, EventSystem, FileOption, Metadata};
use crate::layout::{Buffer, FormatFile, Layout, Section, selected_clock};
use crate::{Header, Notes, OpenError};

/// The part of a file's metadata that reading its events does not keep at hand.
pub(crate) struct Outline {
    partial: Metadata,
    /// The symbols, the printk formats and the task names, each with the size of its length.
    texts: [(Option<Section>, usize); 3],
    btf: Option<Section>,
}

impl Encoding {
    /// That of a file, which need not have any events.
    pub fn read(input: &Input) -> Result<Self, OpenError> {
        let Header { version, compression, .. } = Header::read(input)?.0;
        Ok(Self { version, compression })
    }
}

impl Metadata {
    /// Reads that of a file, which need not have any events. What a fault has taken is empty.
    pub fn read(input: &Input) -> Result<(Self, Vec<Fault>), OpenError> {
        let layout = Layout::read(input)?;
        let outline = Outline::new(&layout, &layout.buffers);
        let (metadata, faults) = outline.load(input, &layout.formats, &layout.notes);
        Ok((metadata, [layout.faults, faults].concat()))
    }
}

impl Outline {
    pub fn new<'a>(layout: &Layout, buffers: impl IntoIterator<Item = &'a Buffer>) -> Self {
        let (header, notes) = (layout.header, &layout.notes);
        let cpu_count = notes.cpu_count.unwrap_or(0);
        let mut partial = Metadata::new(header.order, header.word, header.page_size, cpu_count);
        [partial.header_page, partial.header_event] = layout.page_descriptions.clone();
        for buffer in buffers {
            let highest = buffer.cpus.iter().filter_map(|region| region.cpu).max();
            partial.cpu_count = partial.cpu_count.max(highest.map_or(0, |cpu| cpu + 1));
            let clock = match buffer.clock.as_ref().or(notes.clock.as_ref()) {
                _ if buffer.is_clock_lost => BufferInfo::LOST_CLOCK.to_owned(),
                clock => clock.cloned().unwrap_or_default(),
            };
            let Buffer { ref name, page_size, is_text, .. } = *buffer;
            if !partial.buffers.iter().any(|known| known.name == *name) {
                partial.buffers.push(BufferInfo { name: name.clone(), clock, page_size, is_text });
            }
        }
        partial.buffers.sort_by_key(|buffer| !buffer.name.is_empty());
        let texts = [(layout.kallsyms, 4), (layout.printk, 4), (layout.task_names, 8)];
        Self { partial, texts, btf: layout.btf }
    }

    pub fn limit_cpus(&mut self, count: u32) {
        self.partial.cpu_count = self.partial.cpu_count.min(count);
    }

    pub fn load(
        &self,
        input: &Input,
        formats: &[FormatFile],
        notes: &Notes,
    ) -> (Metadata, Vec<Fault>) {
        let (mut metadata, mut faults) = (self.partial.clone(), Vec::new());
        // A part of a text is of use, but not a part of the types.
        let btf = self.btf.map(|section| section.load(input));
        let btf =
            btf.map(|(bytes, fault)| (if fault.is_none() { bytes } else { Vec::new() }, fault));
        let mut keep = |loaded: Option<(Vec<u8>, Option<Fault>)>| {
            let (bytes, fault) = loaded.unwrap_or_default();
            faults.extend(fault);
            bytes
        };
        [metadata.kallsyms, metadata.printk_formats, metadata.cmdlines] =
            self.texts.map(|(section, prefix)| keep(section.map(|it| it.load_text(input, prefix))));
        metadata.btf = keep(btf);
        for (index, files) in formats.chunk_by(|a, b| a.system == b.system).enumerate() {
            let (name, formats) =
                (&files[0].system, files.iter().map(|it| it.text.clone()).collect());
            if index == 0 && name == "ftrace" {
                metadata.ftrace_formats = formats;
            } else {
                metadata.systems.push(EventSystem { name: name.clone(), formats });
            }
        }
        let is_derived = |option: &FileOption| match option.id {
            FileOption::CPUCOUNT => option.data.len() == 4,
            FileOption::TRACECLOCK => selected_clock(&option.data).is_none(),
            // These tell where things are.
            id => matches!(id, 3 | 16..=23),
        };
        metadata.options = notes.options.iter().filter(|it| !is_derived(it)).cloned().collect();
        (metadata, faults)
    }
}
