//! The part of a file that comes before its events.

use std::io;

use super::bytes::{Bytes, number};
use super::{BufferInfo, FileOption, Metadata, Packer, invalid};
use crate::layout::selected_clock;
use crate::{Compression, MAGIC};

// A section's id is that of the option that points to it.
pub(crate) const OPTIONS: u16 = 0;
pub(crate) const BUFFER: u16 = 3;
const STRINGS: u16 = 15;
const HEADER_INFO: u16 = 16;
pub(crate) const BUFFER_TEXT: u16 = 22;
const BTF_FILE: u16 = 23;

/// Of the sections from `HEADER_INFO` on.
const DESCRIPTIONS: [&str; 6] =
    ["headers", "ftrace events", "events format", "kallsyms", "printk", "command lines"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    /// 6 or 7.
    pub version: u8,
    /// Needs version 7.
    pub compression: Option<Compression>,
}

pub(crate) struct Head {
    pub out: Bytes,
    /// The top one first, whether the metadata has it or not.
    pub buffers: Vec<PlannedBuffer>,
    /// For each option of the metadata: its id, and the offset and size of its data.
    pub options: Vec<(u16, u64, usize)>,
    /// Version 6: the clock follows each table of CPUs.
    pub names_its_clock: bool,
    /// Version 7: where the offset of the next section of options goes.
    pub next_options: u64,
}

#[derive(Clone)]
pub(crate) struct PlannedBuffer {
    pub info: BufferInfo,
    /// Version 6: where its offset goes.
    pub pointer: Option<u64>,
    /// Version 7: where its description is among the strings.
    pub description: u64,
}

impl Metadata {
    /// A file with no events, as a recorder sends it to a listener. It ends with the options.
    pub fn head(&self, encoding: Encoding) -> io::Result<Vec<u8>> {
        Ok(Head::new(self, encoding, false)?.out.bytes)
    }

    /// The clock that the options name, or else that of the first buffer.
    pub fn clock(&self) -> Option<String> {
        let first = self.buffers.first().map(|it| &it.clock).filter(|clock| !clock.is_empty());
        let option = self.option(FileOption::TRACECLOCK);
        option.and_then(selected_clock).or_else(|| first.cloned())
    }

    /// The data of the last option with this id.
    pub fn option(&self, id: u16) -> Option<&[u8]> {
        self.options.iter().rfind(|option| option.id == id).map(|option| &*option.data)
    }

    /// What both versions store alike, in the order of the sections' ids.
    fn parts(&self, page_size: u32) -> io::Result<[Bytes; 6]> {
        let mut parts = [(); 6].map(|()| Bytes::new(self.order));
        let [headers, ftrace, systems, kallsyms, printk, cmdlines] = &mut parts;
        // Without one, trace-cmd would take the pages for those of Linux 2.6.29.
        let usual = usual_header_page(self.word, page_size);
        let page = if self.header_page.is_empty() { usual.as_bytes() } else { &self.header_page };
        headers.name("header_page").counted(8, page)?;
        headers.name("header_event").counted(8, &self.header_event)?;
        let list = |out: &mut Bytes, formats: &[Vec<u8>]| {
            out.number(4, formats.len() as u64)?;
            formats.iter().try_for_each(|format| out.counted(8, format).map(drop))
        };
        list(ftrace, &self.ftrace_formats)?;
        systems.number(4, self.systems.len() as u64)?;
        for system in &self.systems {
            list(systems.name(&system.name), &system.formats)?;
        }
        kallsyms.counted(4, &self.kallsyms)?;
        printk.counted(4, &self.printk_formats)?;
        cmdlines.counted(8, &self.cmdlines)?;
        Ok(parts)
    }

    /// Every file has the top instance, and its sub-buffers have the size in the first header.
    fn planned_buffers(&self) -> io::Result<Vec<PlannedBuffer>> {
        let mut buffers = self.buffers.clone();
        if buffers.first().is_none_or(|first| !first.name.is_empty()) {
            // trace-cmd fails on compressed sub-buffers that are larger than the top instance's.
            let page_size = buffers.iter().map(|it| it.page_size).max().unwrap_or(self.page_size);
            buffers.insert(0, BufferInfo { page_size, ..BufferInfo::default() });
        }
        if buffers[1..].iter().any(|buffer| buffer.name.is_empty()) {
            return Err(invalid("only the first instance may be the top one"));
        }
        if let Some(odd) = buffers.iter().find(|buffer| !buffer.page_size.is_power_of_two()) {
            return Err(invalid(format!("a page size of {} is no power of two", odd.page_size)));
        }
        let clock = self.clock().unwrap_or_default();
        let plan = |mut info: BufferInfo| {
            if info.clock.is_empty() {
                info.clock.clone_from(&clock);
            }
            PlannedBuffer { info, pointer: None, description: 0 }
        };
        Ok(buffers.into_iter().map(plan).collect())
    }
}

fn usual_header_page(word: u8, page_size: u32) -> String {
    let start = 8 + u32::from(word);
    format!(
        "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\
        \tfield: local_t commit;\toffset:8;\tsize:{word};\tsigned:1;\n\
        \tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n\
        \tfield: char data;\toffset:{start};\tsize:{};\tsigned:0;\n",
        page_size.saturating_sub(start)
    )
}

impl Head {
    pub fn new(metadata: &Metadata, encoding: Encoding, has_events: bool) -> io::Result<Self> {
        let buffers = metadata.planned_buffers()?;
        let page_size = buffers[0].info.page_size;
        let mut out = Bytes::new(metadata.order);
        let is_big = metadata.order == tracemill_model::ByteOrder::Big;
        out.raw(MAGIC).name(&encoding.version.to_string()).raw(&[is_big.into(), metadata.word]);
        out.number(4, page_size.into())?;
        let mut head =
            Self { out, buffers, options: Vec::new(), names_its_clock: false, next_options: 0 };
        let parts = metadata.parts(page_size)?;
        match (encoding.version, encoding.compression) {
            (6, None) => head.version_6(metadata, parts, has_events)?,
            (6, Some(_)) => return Err(invalid("version 6 of trace.dat has no compression")),
            (7, compression) => head.version_7(metadata, parts, compression, has_events)?,
            (other, _) => return Err(invalid(format!("trace.dat has no version {other}"))),
        }
        Ok(head)
    }

    fn add_options(&mut self, metadata: &Metadata) -> io::Result<()> {
        self.names_its_clock = metadata.option(FileOption::TRACECLOCK).is_some();
        if !self.names_its_clock && metadata.buffers.iter().any(|it| !it.clock.is_empty()) {
            let clock = metadata.clock().map_or("\0".to_owned(), |clock| format!("[{clock}]\0"));
            self.out.option(FileOption::TRACECLOCK, clock.as_bytes())?;
            self.names_its_clock = true;
        }
        for FileOption { id, data } in &metadata.options {
            if matches!(*id, OPTIONS | BUFFER | HEADER_INFO..=BTF_FILE) {
                return Err(invalid(format!("option {id} tells where things are in another file")));
            }
            self.options.push((*id, self.out.option(*id, data)?, data.len()));
        }
        Ok(())
    }

    fn version_6(
        &mut self,
        metadata: &Metadata,
        parts: [Bytes; 6],
        has_events: bool,
    ) -> io::Result<()> {
        let top = &self.buffers[0].info;
        let differs = |it: &PlannedBuffer| it.info.page_size != top.page_size;
        if self.buffers.iter().any(differs) {
            return Err(invalid(
                "version 6 cannot hold instances whose sub-buffers differ in size",
            ));
        }
        if self.buffers.len() > 1 && self.buffers.iter().any(|buffer| buffer.info.is_text) {
            return Err(invalid("version 6 cannot hold instances beside a latency tracer's text"));
        }
        parts.iter().for_each(|part| _ = self.out.raw(&part.bytes));
        self.out.number(4, metadata.cpu_count.into())?.name("options  ");
        self.add_options(metadata)?;
        if !metadata.btf.is_empty() {
            self.out.option(FileOption::BTF, &metadata.btf)?;
        }
        for buffer in self.buffers[1..].iter_mut().filter(|_| has_events) {
            let mut option = Bytes::new(metadata.order);
            option.number(8, 0)?.name(&buffer.info.name);
            buffer.pointer = Some(self.out.option(BUFFER, &option.bytes)?);
        }
        self.out.number(2, OPTIONS.into()).map(drop)
    }

    fn version_7(
        &mut self,
        metadata: &Metadata,
        parts: [Bytes; 6],
        compression: Option<Compression>,
        has_events: bool,
    ) -> io::Result<()> {
        let library = match compression {
            None => "",
            Some(Compression::Zlib) => "1.3",
            Some(Compression::Zstd) => zstd::zstd_safe::version_string(),
        };
        self.out.name(compression.map_or("none", Compression::name)).name(library);
        let first_options = self.out.bytes.len();
        self.out.number(8, 0)?;

        // Symbols are most of it, and a recorder packs them before it can start.
        let mut packer = compression.map(|it| Packer::with_level(it, -1)).transpose()?;
        let mut strings = Bytes::new(metadata.order);
        let mut describe = |text: &str| strings.name(text).len() - text.len() as u64 - 1;
        // The later sections of options count on this being the first.
        let (options, of_strings) = (describe("options"), describe("strings"));
        let mut offsets = Vec::new();
        for ((id, part), text) in (HEADER_INFO..).zip(parts).zip(DESCRIPTIONS) {
            offsets.push((id, self.section(id, describe(text), &part.bytes, packer.as_mut())?));
        }
        // Readers find this one by stepping through the sections. An option that pointed to it would
        // be copied as it is by releases that do not know it.
        if !metadata.btf.is_empty() {
            self.section(BTF_FILE, describe("BTF"), &metadata.btf, packer.as_mut())?;
        }
        for PlannedBuffer { info, description, .. } in
            self.buffers.iter_mut().filter(|_| has_events)
        {
            let kind = if info.is_text { "latency" } else { "flyrecord" };
            *description = describe(&format!("buffer {kind} {}", info.name));
        }
        self.section(STRINGS, of_strings, &strings.bytes, packer.as_mut())?;

        let start = self.section(OPTIONS, options, &[], None)?;
        let contents = self.out.bytes.len();
        let number = |size, value| number(metadata.order, size, value);
        self.add_options(metadata)?;
        self.out.option(FileOption::CPUCOUNT, &number(4, metadata.cpu_count.into())?)?;
        for (id, offset) in offsets {
            self.out.option(id, &number(8, offset)?)?;
        }
        self.next_options = self.out.option(OPTIONS, &[0; 8])?;
        let size = self.out.len() - contents as u64;
        self.out.bytes[contents - 8..contents].copy_from_slice(&number(8, size)?);
        self.out.bytes[first_options..][..8].copy_from_slice(&number(8, start)?);
        Ok(())
    }

    /// Returns the section's offset.
    fn section(
        &mut self,
        id: u16,
        description: u64,
        contents: &[u8],
        packer: Option<&mut Packer>,
    ) -> io::Result<u64> {
        let start = self.out.len();
        section_header(&mut self.out, id, packer.is_some(), description)?;
        if let Some(packer) = packer {
            let mut packed = Vec::new();
            packer.pack(contents, &mut packed)?;
            self.out.number(8, 8 + packed.len() as u64)?.number(4, packed.len() as u64)?;
            self.out.number(4, contents.len() as u64)?.raw(&packed);
        } else {
            self.out.counted(8, contents)?;
        }
        Ok(start)
    }
}

/// All of it but the size.
pub(crate) fn section_header(
    out: &mut Bytes,
    id: u16,
    is_packed: bool,
    description: u64,
) -> io::Result<&mut Bytes> {
    out.number(2, id.into())?.number(2, is_packed.into())?.number(4, description)
}
