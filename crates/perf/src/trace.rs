//! An open recording.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tracemill_input::Input;
use tracemill_model::{
    ByteOrder, Clock, Cursor, EventName, EventType, Fact, Fault, FaultKind, Gap, GapCause, IntType,
    Omissions, Source, Stream, TimeBase, TimeUnit, TypeId,
};
use tracemill_symbols::{Binaries, BinaryId, Kind, Origin, Search};
use tracemill_tracefmt::{Abi, Btf, Format, Kernel, PrintkFormats, Release, lazy};

use crate::catalog::Catalog;
use crate::cursor::RecordCursor;
use crate::machine::{KERNEL_NAME, Machine};
use crate::tracing_data::TracingData;
use crate::{
    Description, Feed, Layout, Location, OpenError, Sample, Subject, attr_flag, feature, record,
    sample_bit, simpleperf,
};

/// In a folder, this file has the description, and each thread of the recorder wrote one more.
const MAIN_FILE: &str = "data";
/// Reading one takes longer than loading symbols that may not be needed.
const LARGE_FILE: u64 = 32 << 20;
const DEFER_CALLCHAIN: u64 = 1 << 38;

#[derive(Clone, Default)]
pub struct Settings {
    pub search: Search,
    /// The kernel's types.
    pub btf: Option<Btf>,
    /// Gives a record as soon as the marks of the rounds allow, even if an earlier one then follows.
    pub orders_by_rounds_alone: bool,
    /// Leaves aside the symbols that simpleperf has saved in the recording.
    pub ignores_recorded_symbols: bool,
}

/// What a pass over all records has met.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub samples: u64,
    /// The other records, by type.
    pub records: BTreeMap<u32, u64>,
    pub hardware_trace_bytes: u64,
}

impl Tally {
    pub(crate) fn count(&mut self, kind: u32, count: u64) {
        if count > 0 {
            *self.records.entry(kind).or_default() += count;
        }
    }
}

pub struct PerfData {
    /// The first has the description.
    inputs: Vec<Input>,
    description: Description,
    binaries: Arc<Binaries>,
    streams: [Stream; 1],
    tally: Mutex<Option<Tally>>,
    pub(crate) settings: Settings,
    pub(crate) catalog: Catalog,
    /// Known once a cursor has met the kernel's mapping, which comes before any sample.
    pub(crate) kernel_binary: Arc<OnceLock<BinaryId>>,
    pub(crate) defers_stacks: bool,
    pub(crate) lacks_files: bool,
    omissions: Option<Omissions>,
}

impl PerfData {
    /// Opens a file, a pipe, `-` for standard input, or the folder that `perf record --threads` makes.
    pub fn open(path: &Path, settings: Settings) -> Result<Self, OpenError> {
        let file = if path.is_dir() { path.join(MAIN_FILE) } else { path.to_owned() };
        let input =
            Input::open(&file).map_err(|source| OpenError::Io { path: file.clone(), source })?;
        Self::new(input, &file, settings)
    }

    /// Whether `path` is a folder that `perf record` made.
    pub fn is_folder(path: &Path) -> bool {
        let file = path.join(MAIN_FILE);
        file.is_file() && Input::open(&file).is_ok_and(|input| crate::has_magic(&input))
    }

    /// `path` is the input's, beside which the files of the recorder's threads are sought.
    pub fn new(input: Input, path: &Path, settings: Settings) -> Result<Self, OpenError> {
        let mut description = Description::read(&input)?;
        let mut inputs = vec![input];
        // A recorder that was killed has not said that there are more files.
        let is_in_folder = description.features.contains_key(&feature::DIR_FORMAT)
            || description.header.is_unfinished
                && description.header.features.is_empty()
                && path.ends_with(MAIN_FILE);
        let mut lacks_files = false;
        if is_in_folder {
            let files = if path.is_file() { thread_files(path)? } else { BTreeMap::new() };
            let missing = (0..).find(|number| !files.contains_key(number)).unwrap_or(0);
            lacks_files = files.keys().any(|number| *number > missing)
                || files.is_empty() && !description.header.is_unfinished;
            let cause = format!(
                "the recorder's threads wrote files beside this one, and data.{missing} is not there"
            );
            description
                .faults
                .extend(lacks_files.then(|| inputs[0].fault(FaultKind::Unfinished, 0, cause)));
            inputs.extend(files.into_values());
        }
        let omissions = omissions(&mut description, &inputs[0]);
        let binaries = Arc::new(Binaries::new(settings.search.clone()));
        let tracing = description
            .features
            .get(&feature::TRACING_DATA)
            .map(|bytes| TracingData::parse(bytes))
            .unwrap_or_default();
        if !settings.ignores_recorded_symbols {
            add_recorded_symbols(&description, &tracing, &binaries);
        }
        let kernel_binary = Arc::new(OnceLock::new());
        let kernel =
            kernel(&description, &tracing, &binaries, &kernel_binary, settings.btf.clone());
        Ok(Self {
            streams: [stream(&description, &inputs, path, is_in_folder)],
            catalog: Catalog::new(&description, &tracing, kernel, &binaries),
            defers_stacks: description.attrs.iter().any(|attr| attr.is(DEFER_CALLCHAIN)),
            lacks_files,
            omissions,
            tally: Mutex::new(None),
            inputs,
            description,
            binaries,
            settings,
            kernel_binary,
        })
    }

    #[inline(always)]
    pub fn description(&self) -> &Description {
        &self.description
    }

    #[inline(always)]
    pub fn binaries(&self) -> &Binaries {
        &self.binaries
    }

    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// The records of one of the inputs.
    pub fn feed(&self, file: usize) -> Option<Feed<'_>> {
        let (input, header) = (self.inputs.get(file)?, &self.description.header);
        Some(Feed::new(
            input,
            header.order,
            if file == 0 { header.data.clone() } else { 0..input.size() },
        ))
    }

    /// One that has followed no record yet.
    pub(crate) fn machine(&self) -> Machine<'_> {
        Machine::new(&self.binaries, &self.description.build_ids, &self.kernel_binary)
    }

    pub fn kernel(&self) -> &Arc<Kernel> {
        &self.catalog.kernel
    }

    pub fn subject(&self, id: TypeId) -> Subject {
        self.catalog.subject(id)
    }

    pub fn layout(&self, id: TypeId) -> &Layout {
        self.catalog.layout(id)
    }

    /// The format of a tracepoint's [`Sample::data`], by its attribute's index.
    pub fn format(&self, attr_index: usize) -> Option<Format> {
        self.catalog.format(attr_index)
    }

    /// Gives `visit` up to `most` frames of a sample's user stack, innermost first, as far as perf would.
    pub fn unwind(&self, sample: Sample<'_>, most: usize, visit: &mut dyn FnMut(Location)) {
        if let Some(stack) = self.catalog.stacks.get(sample.attr_index()) {
            stack.unwind(sample, most, false, visit);
        }
    }

    /// `None` until the recording has been read to its end.
    pub fn tally(&self) -> Option<Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The recorder writes the kernel's mapping first, and the first round may take long to read.
    fn load_kernel_symbols(&self) -> Option<()> {
        self.description.attrs.iter().find(|attr| !attr.is(attr_flag::EXCLUDE_KERNEL))?;
        let mut machine =
            Machine::new(&self.binaries, &self.description.build_ids, &self.kernel_binary);
        for (_, record) in self.feed(0)?.next_run()?.ok()?.records() {
            machine.follow(&record);
        }
        self.binaries.get(*self.kernel_binary.get()?)?.symbol(0).err().map(drop)
    }

    pub(crate) fn keep_tally(&self, tally: Tally) {
        *self.tally.lock().unwrap_or_else(PoisonError::into_inner) = Some(tally);
    }
}

/// If the note is lost, anything may be missing.
fn omissions(description: &mut Description, input: &Input) -> Option<Omissions> {
    let text = description.features.get(&feature::OMISSIONS);
    let note = text.and_then(|text| Omissions::from_text(text));
    if note.is_some()
        || text.is_none() && !description.header.features.contains(&feature::OMISSIONS)
    {
        return note;
    }
    let cause = "the note of what this recording lacks cannot be read";
    let damage = text.map(|_| input.damaged(description.header.data.end, cause));
    description.faults.extend(damage);
    let mut unknown = Omissions::default();
    unknown.add("", Gap::new(GapCause::Damaged, None, None));
    Some(unknown)
}

fn thread_files(main: &Path) -> Result<BTreeMap<u32, Input>, OpenError> {
    let folder =
        main.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let blame = |path: &Path, source| OpenError::Io { path: path.to_owned(), source };
    let numbered =
        fs::read_dir(folder).map_err(|error| blame(folder, error))?.flatten().filter_map(|entry| {
            let number: u32 = entry.file_name().to_str()?.strip_prefix("data.")?.parse().ok()?;
            Some((number, entry.path())).filter(|(_, path)| path.is_file())
        });
    let open = |path: &Path| Input::open_for_each_read(path).map_err(|error| blame(path, error));
    numbered.map(|(number, path)| Ok((number, open(&path)?))).collect()
}

fn stream(description: &Description, inputs: &[Input], path: &Path, is_in_folder: bool) -> Stream {
    let attr = description.attrs.iter().find(|attr| attr.has(sample_bit::TIME));
    let clock = attr.map(|attr| match attr.clock_id {
        None => "perf".to_owned(),
        Some(0) => "realtime".to_owned(),
        Some(1) => "mono".to_owned(),
        Some(4) => "mono_raw".to_owned(),
        Some(7) => "boot".to_owned(),
        Some(11) => "tai".to_owned(),
        Some(other) => format!("clock {other}"),
    });
    let folder = path.parent().and_then(Path::file_name).filter(|_| is_in_folder);
    let data = &description.header.data;
    Stream {
        name: folder
            .map_or(inputs[0].file_name().into(), |name| name.to_string_lossy().into_owned()),
        instance: None,
        cpu: None,
        clock: Clock {
            unit: if clock.is_some() { TimeUnit::Nanoseconds } else { TimeUnit::Untimed },
            name: clock,
        },
        size: data.end.min(inputs[0].size()).saturating_sub(data.start)
            + inputs[1..].iter().map(Input::size).sum::<u64>(),
    }
}

fn add_recorded_symbols(description: &Description, tracing: &TracingData<'_>, binaries: &Binaries) {
    if let Some(text) =
        [&description.kallsyms[..], tracing.kallsyms].into_iter().find(|text| !text.is_empty())
    {
        binaries.set_recorded_kallsyms(text.to_vec());
    }
    for (path, symbols) in simpleperf::symbols(description) {
        binaries.set_recorded_symbols(&path, symbols);
    }
}

fn kernel(
    description: &Description,
    tracing: &TracingData<'_>,
    binaries: &Arc<Binaries>,
    kernel_binary: &Arc<OnceLock<BinaryId>>,
    btf: Option<Btf>,
) -> Kernel {
    let (binaries, kernel_binary, printk) =
        (binaries.clone(), kernel_binary.clone(), tracing.printk.to_vec());
    let unmapped =
        Origin { path: KERNEL_NAME.into(), build_id: None, kind: Kind::Kernel { reference: None } };
    Kernel {
        abi: tracing.abi.unwrap_or(Abi { order: description.header.order, word: IntType::U64 }),
        release: description.text(feature::OSRELEASE).as_deref().and_then(Release::parse),
        machine: description.text(feature::ARCH),
        symbols: lazy(move || {
            binaries
                .kallsyms(kernel_binary.get().copied().unwrap_or_else(|| binaries.intern(unmapped)))
        }),
        printk: lazy(move || PrintkFormats::parse(&printk)),
        btf: lazy(move || btf),
    }
}

impl Source for PerfData {
    fn preload(&self) {
        if self.inputs()[0].size() > LARGE_FILE {
            self.load_kernel_symbols();
        }
    }

    fn streams(&self) -> &[Stream] {
        &self.streams
    }

    /// What a sample means depends on all records before it, so reading always starts at the first.
    fn cursor(&self, _: usize, from: u64) -> Box<dyn Cursor + '_> {
        let cursor = Box::new(RecordCursor::new(self, if from == u64::MAX { 0 } else { from }));
        match &self.omissions {
            Some(omissions) => omissions.cursor("", cursor),
            None => cursor,
        }
    }

    fn omissions(&self) -> Option<&Omissions> {
        self.omissions.as_ref()
    }

    fn tells_of_gaps_late(&self) -> bool {
        true
    }

    fn event_names(&self) -> &[EventName] {
        &self.catalog.names
    }

    fn event_type(&self, id: TypeId) -> &EventType {
        self.catalog.event_type(id, &self.description)
    }

    fn is_side_band(&self, id: TypeId) -> bool {
        matches!(self.subject(id), Subject::SideBand(_))
    }

    fn function_range(&self, name: &str) -> Option<Range<u64>> {
        self.kernel().symbols.range_of(name)
    }

    fn string_at(&self, address: u64) -> Option<&[u8]> {
        self.kernel().printk.string(address)
    }

    fn time_base(&self) -> TimeBase {
        let kernel_clock = self.streams()[0].clock.name.clone();
        let text = |number| self.description.text(number).filter(|text| !text.is_empty());
        let reference = self.description.feature(feature::CLOCK_DATA).and_then(|mut section| {
            section.words(1)?;
            Some(i128::from(section.u64()?) - i128::from(section.u64()?))
        });
        TimeBase {
            to_epoch: if kernel_clock.as_deref() == Some("realtime") { Some(0) } else { reference },
            kernel_clock,
            host: text(feature::HOSTNAME),
            kernel: text(feature::OSRELEASE),
            ..TimeBase::default()
        }
    }

    fn facts(&self) -> Vec<Fact> {
        let (description, tally) = (&self.description, self.tally());
        let text = |key, value: &str| Fact::Text(key, Some(value.to_owned()));
        let feature =
            |key, number| Fact::Text(key, description.text(number).filter(|text| !text.is_empty()));
        let count = |key, counts: &dyn Fn(u32) -> bool| {
            let sum = |tally: &Tally| {
                tally
                    .records
                    .iter()
                    .filter(|(kind, _)| counts(**kind))
                    .map(|(_, count)| count)
                    .sum()
            };
            Fact::Number(key, tally.as_ref().map(sum))
        };
        let layout = match description.header.is_pipe {
            _ if self.inputs.len() > 1 => "folder",
            true => "pipe",
            false => "file",
        };
        let is_compressed = description.features.contains_key(&feature::COMPRESSED);
        vec![
            text("format", "perf.data"),
            text("layout", layout),
            text("compression", if is_compressed { "zstd" } else { "none" }),
            text(
                "byte_order",
                if description.header.order == ByteOrder::Big { "big" } else { "little" },
            ),
            feature("host", feature::HOSTNAME),
            feature("kernel", feature::OSRELEASE),
            feature("machine", feature::ARCH),
            Fact::Number(
                "cpus",
                description.feature(feature::NRCPUS).and_then(|mut cpus| cpus.u32()).map(u64::from),
            ),
            feature("recorder", feature::VERSION),
            Fact::Text("command", description.command_line().map(|words| words.join(" "))),
            count("side_band_records", &|kind| kind <= record::CALLCHAIN_DEFERRED),
            count("unknown_records", &|kind| {
                !record::is_known(kind) && !simpleperf::RECORDS.contains(&kind)
            }),
            Fact::Number(
                "hardware_trace_bytes",
                tally.as_ref().map(|tally| tally.hardware_trace_bytes),
            ),
        ]
    }

    fn faults(&self) -> Vec<Fault> {
        self.description.faults.clone()
    }
}
