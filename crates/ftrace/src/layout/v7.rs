//! Version 7: sections, which a chain of options points to.
//!
//! The options that say where the events are come after the events, so a cut file has lost them.
//! But sections also follow one another, each with its size. Both ways are taken, and each makes up
//! for damage to the other.

use std::collections::{BTreeMap, BTreeSet};

use tracemill_input::{Input, Reader};
use tracemill_model::Fault;

use super::header::read_page_size;
use super::options::{BUFFER, DONE};
use super::section::MAX_SECTION_SIZE;
use super::{Buffer, CpuRegion, Layout, MAX_CPUS, Section, salvage};

// A section's id is that of the option that points to it.
const OPTIONS: u64 = 0;
const STRINGS: u64 = 15;
const HEADER_INFO: u64 = 16;
const FTRACE_EVENTS: u64 = 17;
const EVENT_FORMATS: u64 = 18;
const KALLSYMS: u64 = 19;
const PRINTK: u64 = 20;
const CMDLINES: u64 = 21;
const BUFFER_TEXT: u64 = 22;
const BTF_FILE: u64 = 23;

const COMPRESSED: u64 = 1;
/// Each instance has two.
const MAX_SECTIONS: usize = 1 << 14;

struct Search<'a> {
    layout: &'a mut Layout,
    input: &'a Input,
    /// For each id, the offsets of the sections that have it, as far as they follow one another.
    walked: BTreeMap<u64, Vec<u64>>,
    /// For each id of metadata, where an option says it is.
    pointed_to: BTreeMap<u64, u64>,
    /// The sections of options and of events that have been dealt with.
    done: BTreeSet<u64>,
}

struct SectionHeader {
    id: u64,
    description: u64,
    contents: Section,
}

pub(super) fn read(layout: &mut Layout, input: &Input, start: u64) {
    let first_options = Reader::new(input, layout.header.order, start, "its header").number(8);
    let Some(first_options) = layout.note(first_options) else { return };
    let mut search = Search {
        layout,
        input,
        walked: BTreeMap::new(),
        pointed_to: BTreeMap::new(),
        done: BTreeSet::new(),
    };
    search.walk(start + 8);
    let of_walk = search.layout.faults.len();
    search.follow_options(first_options);
    for offset in search.walked(OPTIONS) {
        search.follow_options(offset);
    }
    search.read_metadata();
    let described = search.layout.buffers.len();
    search.salvage_buffers();
    // If the options lead to everything, a cut has taken only the sections' descriptions.
    if layout.faults.len() == of_walk && described > 0 && described == layout.buffers.len() {
        layout.harmless_faults = of_walk;
    }
}

impl Search<'_> {
    fn header_at(&self, offset: u64, subject: &'static str) -> Result<SectionHeader, Fault> {
        let order = self.layout.header.order;
        let mut reader = Reader::new(self.input, order, offset, subject);
        let (id, flags) = (reader.number(2)?, reader.number(2)?);
        let (description, size) = (reader.number(4)?, reader.number(8)?);
        let compression = self.layout.header.compression.filter(|_| flags & COMPRESSED != 0);
        let contents = Section { offset: reader.position, size, order, compression, subject };
        Ok(SectionHeader { id, description, contents })
    }

    fn walked(&self, id: u64) -> Vec<u64> {
        self.walked.get(&id).cloned().unwrap_or_default()
    }

    /// Steps from section to section. The format lets a writer leave room between them, so
    /// nonsense only ends the walk; a cut is a fault.
    fn walk(&mut self, mut offset: u64) {
        let mut needs_strings = false;
        for _ in 0..MAX_SECTIONS {
            if offset == self.input.size() && !needs_strings {
                return;
            }
            let header = self.header_at(offset, "its last section");
            let Some(SectionHeader { id, description, contents }) = self.layout.note(header) else {
                return;
            };
            let is_known = matches!(id, OPTIONS | BUFFER | STRINGS..=BTF_FILE);
            if id > 64 || (id == OPTIONS && contents.size == 0) {
                return;
            }
            needs_strings = id != STRINGS
                && (needs_strings || description != 0)
                && !self.walked.contains_key(&STRINGS);
            self.walked.entry(id).or_default().push(offset);
            offset = contents.offset.saturating_add(contents.size);
            if offset > self.input.size() {
                return self
                    .layout
                    .faults
                    .extend(is_known.then(|| self.input.cut_off("its last section")));
            }
        }
    }

    fn follow_options(&mut self, mut offset: u64) {
        while offset != 0 && self.done.len() < MAX_SECTIONS && self.done.insert(offset) {
            let next = self.read_options(offset);
            offset = self.layout.note(next).unwrap_or(0);
        }
    }

    /// Returns the offset of the next section of options, or 0.
    fn read_options(&mut self, offset: u64) -> Result<u64, Fault> {
        let (input, header) = (self.input, self.header_at(offset, "the options")?);
        if header.id != OPTIONS {
            return Err(input.damaged(offset, "there should be a section of options here"));
        }
        header.contents.parse(input, |reader| {
            loop {
                let (id, size) = (reader.number(2)?, reader.number(4)?);
                let start = reader.position;
                match id {
                    DONE => return reader.number(8),
                    HEADER_INFO..=CMDLINES | BTF_FILE => {
                        _ = self.pointed_to.insert(id, reader.number(8)?)
                    }
                    BUFFER | BUFFER_TEXT => self.read_buffer(reader, id == BUFFER_TEXT)?,
                    _ => self.layout.apply_option(
                        input,
                        offset,
                        id,
                        reader.bytes(size, MAX_SECTION_SIZE)?,
                    ),
                }
                reader.position = start + size;
            }
        })
    }

    fn read_buffer(&mut self, reader: &mut Reader<'_>, is_text: bool) -> Result<(), Fault> {
        let (offset, name, clock) = (reader.number(8)?, reader.name()?, reader.name()?);
        let mut buffer = Buffer {
            name,
            clock: Some(clock).filter(|clock| !clock.is_empty()),
            is_text,
            ..Buffer::default()
        };
        let header = self
            .header_at(offset, "the events")
            .ok()
            .filter(|header| matches!(header.id, BUFFER | BUFFER_TEXT));
        let Some(SectionHeader { contents, .. }) = header else {
            return Err(reader
                .input
                .damaged(0, format!("an option points to offset {offset}, where no events are")));
        };
        buffer.compression = contents.compression;
        if is_text {
            buffer.page_size = self.layout.header.page_size;
            buffer.cpus.push(CpuRegion::new(None, contents.offset, contents.size));
        } else {
            buffer.page_size = read_page_size(reader)?;
            for _ in 0..reader.u32()? {
                let (cpu, offset, size) = (reader.u32()?, reader.number(8)?, reader.number(8)?);
                if cpu >= MAX_CPUS || (size > 0 && offset < contents.offset) {
                    let cause = format!(
                        "CPU {cpu} is over the limit of {MAX_CPUS}, or its data is outside its section"
                    );
                    return Err(reader.input.damaged(reader.position - 20, cause));
                }
                buffer.cpus.push(CpuRegion::new(Some(cpu), offset, size));
            }
            salvage::mend_table(self.layout, self.input, contents, &mut buffer);
        }
        self.done.insert(offset);
        self.layout.add_buffer(reader.input, 0, buffer)
    }

    fn find(&mut self, id: u64, subject: &'static str) -> Option<Section> {
        let pointed_to = self.pointed_to.get(&id).copied();
        for offset in pointed_to.into_iter().chain(self.walked(id).first().copied()) {
            match self.header_at(offset, subject) {
                Ok(header) if header.id == id => return Some(header.contents),
                Ok(_) => self
                    .layout
                    .faults
                    .push(self.input.damaged(offset, format!("{subject} should be here"))),
                Err(fault) => self.layout.faults.push(fault),
            }
        }
        None
    }

    fn read_metadata(&mut self) {
        type Parse = fn(&mut Layout, &mut Reader<'_>) -> Result<(), Fault>;
        let parsed_now: [(_, _, Parse); 3] = [
            (HEADER_INFO, "the description of pages", Layout::read_page_description),
            (FTRACE_EVENTS, "the tracers' formats", Layout::read_ftrace_formats),
            (EVENT_FORMATS, "the event formats", Layout::read_event_formats),
        ];
        for (id, subject, parse) in parsed_now {
            if let Some(section) = self.find(id, subject) {
                let parsed = section.parse(self.input, |reader| match id {
                    HEADER_INFO => parse(self.layout, reader),
                    _ => self.layout.read_formats(reader, parse),
                });
                self.layout.note(parsed);
            }
        }
        self.layout.kallsyms = self.find(KALLSYMS, "the symbol table");
        self.layout.printk = self.find(PRINTK, "the printk formats");
        self.layout.task_names = self.find(CMDLINES, "the task names");
        self.layout.btf = self.find(BTF_FILE, "the kernel's types");
    }

    /// Makes what it can of the sections of events that no option describes.
    fn salvage_buffers(&mut self) {
        let stats = self.layout.notes.buffer_stats();
        let sections = self.walked(BUFFER);
        for (index, &offset) in
            sections.iter().enumerate().filter(|(_, offset)| !self.done.contains(offset))
        {
            let Ok(SectionHeader { mut contents, .. }) = self.header_at(offset, "the events")
            else {
                continue;
            };
            // The size is written last.
            if contents.size == 0 && !self.walked.values().flatten().any(|other| *other > offset) {
                contents.size = u64::MAX - contents.offset;
            }
            if self.layout.faults.is_empty() {
                let cause = "no option describes the events that start here";
                self.layout.faults.push(self.input.damaged(offset, cause));
            }
            let buffer =
                salvage::buffer(self.layout, self.input, contents, index, stats.get(index));
            let added = self.layout.add_buffer(self.input, offset, buffer);
            self.layout.note(added);
        }
        // The counters tell of instances that the cut has taken whole.
        if !self.layout.faults.is_empty() {
            for lost in stats.iter().skip(sections.len().max(self.layout.buffers.len())) {
                let added = self.layout.add_buffer(
                    self.input,
                    self.input.size(),
                    salvage::lost_buffer(self.layout, lost),
                );
                self.layout.note(added);
            }
        }
    }
}
