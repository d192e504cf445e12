//! An open trace.dat.

mod stored;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use tracemill_input::Input;
use tracemill_model::{
    self as model, ByteOrder, Clock, Cursor, EventName, EventType, Fact, Fault, FaultKind, IntType,
    Omissions, Source, Stream, Text, TimeBase, TimeUnit, TypeId,
};
use tracemill_symbols::Kallsyms;
use tracemill_tracefmt::{
    Abi, Btf, ContextColumn, Format, Host, Kernel, PrintkFormats, Release, lazy,
};

use crate::catalog::Catalog;
use crate::compression::Compression;
use crate::cursor::PageCursor;
use crate::feed::Feed;
use crate::layout::{Buffer, CpuRegion, Layout, Section};
use crate::live;
use crate::page::PageFormat;
use crate::remarks::{Remarks, stream_key};
use crate::text_cursor::TextCursor;
use crate::time::{TimeMap, is_time_clock};
use crate::unfinished::{self, Found};
use crate::write::Outline;
use crate::{Header, Notes, OpenError, Timing};

#[derive(Clone, Default)]
pub struct Settings {
    /// The kernel's types, instead of those in the trace or on this machine.
    pub btf: Option<Btf>,
    /// More symbols, as `/proc/kallsyms` lists them.
    pub kallsyms: Vec<u8>,
    pub timing: Timing,
}

pub struct TraceDat {
    header: Header,
    notes: Notes,
    time_base: TimeBase,
    catalog: Catalog,
    context: ContextColumn,
    task_names: Vec<(i32, Box<[u8]>)>,
    /// How many of the first of those are from our own option.
    added_names: usize,
    instances: Vec<String>,
    streams: Vec<Stream>,
    data: Vec<CpuData>,
    tables: Arc<Tables>,
    kallsyms: Option<Section>,
    outline: Outline,
    remarks: Remarks,
    /// Those of `remarks`, with the times that are shown.
    omissions: Omissions,
    harmless_faults: usize,
}

/// Where one stream is, and how to read it.
pub(crate) struct CpuData {
    pub input: Arc<Input>,
    pub range: Range<u64>,
    pub format: PageFormat,
    pub compression: Option<Compression>,
    pub times: TimeMap,
    pub is_text: bool,
    /// What the file's omissions call it.
    pub key: String,
    /// An empty page tells that its time was recorded.
    pub has_time_marks: bool,
    pub is_unfinished: bool,
    pub unmarked_losses: u64,
    pub counters: model::Buffer,
}

impl CpuData {
    pub fn feed(&self) -> Feed<'_> {
        Feed::new(&self.input, self.format, self.compression, self.range.clone())
    }
}

/// Where a stream is in its file.
pub struct Placement {
    pub offset: u64,
    pub is_compressed: bool,
    pub page_size: u64,
}

/// Loads the tables that only some events need, and keeps what is wrong with the file.
struct Tables {
    input: Arc<Input>,
    faults: Mutex<Vec<Fault>>,
}

impl Tables {
    fn note(&self, fault: Option<Fault>) {
        self.faults.lock().unwrap_or_else(PoisonError::into_inner).extend(fault);
    }

    fn faults(&self) -> Vec<Fault> {
        self.faults.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn text(&self, section: Option<Section>, prefix: usize) -> Vec<u8> {
        let (text, fault) =
            section.map(|section| section.load_text(&self.input, prefix)).unwrap_or_default();
        self.note(fault);
        text
    }

    fn btf(&self, section: Section) -> Option<Btf> {
        let (bytes, fault) = section.load(&self.input);
        let btf = Btf::from_bytes(self.input.name(), bytes).ok();
        let invalid = || self.input.damaged(section.offset, "the kernel's types are not valid BTF");
        self.note(fault.or_else(|| btf.is_none().then(invalid)));
        btf
    }
}

impl TraceDat {
    /// Opens a file, a pipe, `-` for standard input, or what a killed recorder left behind.
    pub fn open(path: &Path, settings: &Settings) -> Result<Self, OpenError> {
        let Some((input, fault)) = live::open(path)? else {
            return Self::new(unfinished::find(path, None)?, settings);
        };
        Self::from_input(input, settings).inspect(|trace| trace.tables.note(fault))
    }

    pub fn from_input(input: Input, settings: &Settings) -> Result<Self, OpenError> {
        live::refuse_signpost(&input)?;
        Self::new(Found { layout: Layout::read(&input)?, input, cpu_files: Vec::new() }, settings)
    }

    /// Takes the metadata from `header`, and the events from these files and no others.
    pub fn from_cpu_files(
        header: Input,
        files: &[PathBuf],
        settings: &Settings,
    ) -> Result<Self, OpenError> {
        Self::new(unfinished::join(header, files)?, settings)
    }

    pub(crate) fn new(
        Found { input, mut layout, cpu_files }: Found,
        settings: &Settings,
    ) -> Result<Self, OpenError> {
        let input = Arc::new(input);
        let mut buffers: Vec<_> =
            layout.buffers.drain(..).map(|buffer| (input.clone(), buffer)).collect();
        if let Some(first) = cpu_files.first() {
            let cause =
                "the recorder did not finish, so the events that it had not yet saved are missing";
            layout.faults =
                vec![first.input.fault(FaultKind::Unfinished, first.input.size(), cause)];
            layout.harmless_faults = 0;
            buffers.clear();
        } else if buffers.is_empty() && layout.formats.is_empty() && !layout.faults.is_empty() {
            return Err(layout.faults.swap_remove(0).into());
        } else if buffers.is_empty() && layout.faults.is_empty() {
            let cause =
                "the file is a header with no events after it, and no .cpu files lie beside it";
            layout.faults.push(input.fault(FaultKind::CutOff, input.size(), cause));
        }
        // A quiet CPU proves nothing, but all of an instance have one size.
        let mut page_sizes = BTreeMap::new();
        for file in &cpu_files {
            let size = page_sizes.entry(file.instance.clone()).or_insert(0);
            *size = file.page_size(&layout).max(*size);
        }
        for file in cpu_files {
            let region =
                CpuRegion { cpu: Some(file.cpu), range: 0..file.input.size(), is_unfinished: true };
            let page_size = page_sizes[&file.instance];
            let buffer =
                Buffer { name: file.instance, page_size, cpus: vec![region], ..Buffer::default() };
            buffers.push((Arc::new(file.input), buffer));
        }
        // The top instance comes first when times are equal.
        buffers.sort_by_key(|(_, buffer)| !buffer.name.is_empty());
        let mut instances: Vec<_> = buffers.iter().map(|(_, buffer)| buffer.name.clone()).collect();
        instances.retain(|name| !name.is_empty());
        instances.dedup();
        let remarks = Remarks::read(&mut layout, &input);
        let mut outline = Outline::new(&layout, buffers.iter().map(|(_, buffer)| buffer));
        if let Some(count) = remarks.first_unnamed {
            layout.notes.cpu_count = layout.notes.cpu_count.min(Some(count));
            outline.limit_cpus(count);
        }
        let (streams, data) = streams(&layout, &remarks, buffers, settings.timing);
        let mut omissions = remarks.omissions.clone().unwrap_or_default();
        for data in data.iter().filter(|data| !data.is_text) {
            omissions.map_times(&data.key, |time| data.times.apply(time));
        }
        let time_base = layout.corrections.time_base(shared_clock(&streams), &layout.notes);

        let tables =
            Arc::new(Tables { input, faults: Mutex::new(std::mem::take(&mut layout.faults)) });
        let kernel = Arc::new(kernel(&layout, &tables, settings.clone()));
        let mut task_names = parse_task_names(&remarks.task_names);
        let added_names = task_names.len();
        task_names.extend(parse_task_names(&tables.text(layout.task_names, 8)));
        Ok(Self {
            time_base,
            header: layout.header,
            context: ContextColumn::as_kernel(&kernel),
            catalog: Catalog::new(layout.formats, kernel),
            task_names,
            added_names,
            notes: layout.notes,
            kallsyms: layout.kallsyms,
            outline,
            remarks,
            omissions,
            harmless_faults: layout.harmless_faults,
            instances,
            streams,
            data,
            tables,
        })
    }

    pub fn header(&self) -> Header {
        self.header
    }

    pub fn notes(&self) -> &Notes {
        &self.notes
    }

    /// The task names that trace-cmd finds in the file.
    pub fn cmdlines(&self) -> &[(i32, Box<[u8]>)] {
        &self.task_names[self.added_names..]
    }

    pub fn kernel(&self) -> &Arc<Kernel> {
        &self.catalog.kernel
    }

    /// The names of the instances other than the top one, also of those with no events.
    pub fn instances(&self) -> &[String] {
        &self.instances
    }

    /// How many CPUs the machine had, or at least how many the trace shows.
    pub fn cpu_count(&self) -> u32 {
        let highest = self.streams.iter().filter_map(|stream| stream.cpu).max();
        highest.map_or(0, |cpu| cpu + 1).max(self.notes.cpu_count.unwrap_or(0))
    }

    /// The text of each format that the file holds.
    pub fn format_files(&self) -> impl Iterator<Item = (TypeId, &[u8])> {
        let files = self.catalog.files();
        TypeId::all(files.len()).zip(files.iter().map(|file| &*file.text))
    }

    /// `None` for the type of events that have no format.
    pub fn format(&self, id: TypeId) -> Option<Format> {
        self.catalog.format(id)
    }

    pub fn kallsyms_text(&self) -> Vec<u8> {
        self.tables.text(self.kallsyms, 4)
    }

    /// Whether this is a latency tracer's text, whose lines are given as events.
    pub fn is_text(&self) -> bool {
        self.data.iter().any(|data| data.is_text)
    }

    pub fn placement(&self, stream: usize) -> Placement {
        let data = &self.data[stream];
        Placement {
            offset: data.range.start,
            is_compressed: data.compression.is_some(),
            page_size: data.format.size as u64,
        }
    }

    /// The size of a stream when unpacked, which takes unpacking it.
    pub fn unpacked_size(&self, stream: usize) -> u64 {
        let data = &self.data[stream];
        if data.compression.is_none() {
            return self.streams[stream].size;
        }
        self.pages(stream).map(|pages| pages.len() as u64).sum()
    }

    /// What can be read of a stream's pages, unpacked, some at a time.
    pub fn pages(&self, stream: usize) -> impl Iterator<Item = Vec<u8>> {
        let mut feed = self.data[stream].feed();
        std::iter::from_fn(move || {
            let mut bytes = Vec::new();
            let len = (!feed.is_done()).then(|| feed.fill(&mut bytes, 0, 1 << 20).len)?;
            bytes.truncate(len);
            Some(bytes)
        })
    }
}

fn streams(
    layout: &Layout,
    remarks: &Remarks,
    buffers: Vec<(Arc<Input>, Buffer)>,
    timing: Timing,
) -> (Vec<Stream>, Vec<CpuData>) {
    let (stats, mut streams) = (layout.notes.buffer_stats(), Vec::new());
    for (input, mut buffer) in buffers {
        let instance = Some(buffer.name).filter(|name| !name.is_empty());
        let stats =
            stats.iter().find(|stats| stats.name == instance.as_deref().unwrap_or_default());
        let clock =
            buffer.clock.or_else(|| layout.notes.clock.clone()).filter(|_| !buffer.is_clock_lost);
        // The default is `local`. trace-cmd may name the wrong clock, which the counters then show.
        let tells_time = match stats.and_then(|stats| stats.tells_time) {
            Some(false) => false,
            shown if buffer.is_clock_lost => shown.is_some(),
            _ => clock.as_deref().is_none_or(is_time_clock),
        };
        buffer.cpus.sort_by_key(|region| region.cpu.unwrap_or(u32::MAX));
        for (index, CpuRegion { cpu, range, is_unfinished }) in buffer.cpus.into_iter().enumerate()
        {
            let key = stream_key(instance.as_deref().unwrap_or_default(), cpu);
            let cpu = cpu.filter(|cpu| remarks.first_unnamed.is_none_or(|first| *cpu < first));
            let omissions = remarks.omissions.as_ref();
            let has_gaps = omissions.is_some_and(|omissions| !omissions.gaps(&key).is_empty());
            let counted = stats.zip(cpu).and_then(|(stats, cpu)| stats.of(cpu));
            let unmarked_losses = counted.map_or(0, |counted| counted.unmarked_losses);
            if range.is_empty() && !is_unfinished && unmarked_losses == 0 && !has_gaps {
                continue;
            }
            let times =
                TimeMap::new(&layout.corrections, timing, cpu.filter(|_| instance.is_none()));
            let (part, clock) = match cpu {
                _ if buffer.is_text => (
                    "text".to_owned(),
                    Clock { name: Some("line".to_owned()), unit: TimeUnit::Ticks },
                ),
                _ => {
                    let part = cpu.map_or(format!("part{index}"), |cpu| format!("cpu{cpu}"));
                    (part, Clock { unit: times.unit(tells_time), name: clock.clone() })
                }
            };
            let name = [Some(input.file_name()), instance.as_deref(), Some(&part)];
            let stream = Stream {
                name: name.into_iter().flatten().collect::<Vec<_>>().join(":"),
                instance: instance.clone(),
                cpu,
                clock,
                size: range.end.min(input.size()).saturating_sub(range.start),
            };
            let data = CpuData {
                input: input.clone(),
                range,
                format: layout.page_format(buffer.page_size),
                compression: buffer.compression,
                times,
                is_text: buffer.is_text,
                key,
                has_time_marks: omissions.is_some(),
                is_unfinished,
                unmarked_losses,
                counters: model::Buffer {
                    delivered: counted.map(|counted| counted.read.saturating_add(counted.left)),
                    overwritten: counted.map(|counted| counted.overrun),
                    ..model::Buffer::default()
                },
            };
            streams.push((stream, data));
        }
    }
    streams.into_iter().unzip()
}

/// The kernel's default is `local`.
fn shared_clock(streams: &[Stream]) -> Option<&str> {
    let clock = &streams.first()?.clock;
    let name = clock.name.as_deref().unwrap_or("local");
    let is_true = name != "line" && is_time_clock(name) == (clock.unit == TimeUnit::Nanoseconds);
    (is_true && streams.iter().all(|stream| stream.clock == *clock)).then_some(name)
}

fn kernel(layout: &Layout, tables: &Arc<Tables>, given: Settings) -> Kernel {
    let word = if layout.kernel_word.unwrap_or(layout.header.word) == 4 {
        IntType::U32
    } else {
        IntType::U64
    };
    let release = layout.notes.uname_part(2).map(str::to_owned);
    let (kallsyms, printk, btf) = (layout.kallsyms, layout.printk, layout.btf);
    let [for_symbols, for_printk, for_btf] = [(); 3].map(|()| tables.clone());
    Kernel {
        abi: Abi { order: layout.header.order, word },
        release: release.as_deref().and_then(Release::parse),
        machine: layout.notes.uname_part(3).map(str::to_owned),
        symbols: lazy(move || {
            let mut text = for_symbols.text(kallsyms, 4);
            text.extend(given.kallsyms);
            Kallsyms::parse(text)
        }),
        printk: lazy(move || PrintkFormats::parse(&for_printk.text(printk, 4))),
        btf: lazy(move || {
            let of_host = || Host::default().btf_for(&release?, || for_btf.text(kallsyms, 4));
            given.btf.or_else(|| for_btf.btf(btf?)).or_else(of_host)
        }),
    }
}

/// Lines of a pid and a name.
fn parse_task_names(text: &[u8]) -> Vec<(i32, Box<[u8]>)> {
    let names = text.split(|byte| *byte == b'\n').filter_map(|line| {
        let (pid, name) = line.split_at(memchr::memchr(b' ', line)?);
        Some((str::from_utf8(pid).ok()?.parse().ok()?, name[1..].into()))
    });
    names.collect()
}

impl Source for TraceDat {
    fn streams(&self) -> &[Stream] {
        &self.streams
    }

    fn cursor(&self, stream: usize, from: u64) -> Box<dyn Cursor + '_> {
        let cursor: Box<dyn Cursor> = match &self.data[stream] {
            data if data.is_text => Box::new(TextCursor::new(data.feed(), self.catalog.text_line)),
            data => Box::new(PageCursor::new(data, &self.catalog, from)),
        };
        self.omissions.cursor(&self.data[stream].key, cursor)
    }

    fn omissions(&self) -> Option<&Omissions> {
        Some(&self.omissions).filter(|omissions| !omissions.is_empty())
    }

    fn buffer(&self, stream: usize) -> model::Buffer {
        self.data[stream].counters
    }

    fn caveats(&self) -> Vec<String> {
        if !self.remarks.caveats.is_empty() {
            return self.remarks.caveats.clone();
        }
        let is_ended = self.data.iter().any(|data| !data.is_unfinished && !data.is_text);
        let caveat = "The file lacks the kernel's buffer statistics, so only its pages tell of loss. \
            If it came over a network, loss on the way cannot be known.";
        Vec::from_iter((is_ended && self.notes.cpu_stats.is_empty()).then(|| caveat.to_owned()))
    }

    fn why_cut_short(&self) -> Option<&str> {
        self.remarks.why_cut_short.as_deref()
    }

    fn event_names(&self) -> &[EventName] {
        &self.catalog.names
    }

    fn event_type(&self, id: TypeId) -> &EventType {
        self.catalog.event_type(id)
    }

    fn saved_task_names(&self) -> &[(i32, Box<[u8]>)] {
        &self.task_names
    }

    fn write_context(&self, payload: &[u8], out: &mut Text) {
        self.context.write(payload, &mut out.room());
    }

    fn function_range(&self, name: &str) -> Option<Range<u64>> {
        self.kernel().symbols.range_of(name)
    }

    fn string_at(&self, address: u64) -> Option<&[u8]> {
        self.kernel().printk.string(address)
    }

    fn time_base(&self) -> TimeBase {
        self.time_base.clone()
    }

    fn facts(&self) -> Vec<Fact> {
        let text = |key, value: &str| Fact::Text(key, Some(value.to_owned()));
        let uname = |key, index| Fact::Text(key, self.notes.uname_part(index).map(str::to_owned));
        let page_size =
            self.data.first().map_or(self.header.page_size.into(), |data| data.format.size as u64);
        let facts = [
            text("format", "trace.dat"),
            Fact::Number("version", Some(self.header.version.into())),
            text("compression", self.header.compression.map_or("none", Compression::name)),
            text("byte_order", if self.header.order == ByteOrder::Big { "big" } else { "little" }),
            Fact::Number("word_size", Some(self.kernel().abi.word.size().into())),
            Fact::Number("page_size", Some(page_size)),
            uname("host", 1),
            uname("kernel", 2),
            uname("machine", 3),
            Fact::Number("cpus", Some(self.cpu_count().into())),
            Fact::Text("recorder", self.notes.recorder_version.clone()),
            Fact::Number("event_formats", Some(self.catalog.files().len() as u64)),
        ];
        facts.into_iter().chain(self.why_cut_short().map(|why| text("cut_short", why))).collect()
    }

    fn faults(&self) -> Vec<Fault> {
        [self.tables.faults(), self.remarks.inherited.clone()].concat()
    }
}
