//! Opens the inputs and runs the report.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use clap::ArgMatches;
use tracemill_engine::{Faults, Run, Timeline};
use tracemill_ftrace::{OpenError, Settings, Timing, TraceDat, is_time_clock};
use tracemill_model::{Source, Text, TimeUnit, TypeId};
use tracemill_tracefmt::{Btf, BtfError};

use super::filter::Filter;
use super::flags::{InputFlags, ReportFlags};
use super::line::{Lines, TimeLayout};
use super::messages::{Wording, Wordings};
use super::posix_regex::compile_whole;
use super::sequence::Sequence;
use crate::Console;
use crate::lacking::first_lacking;

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Btf(#[from] BtfError),
    #[error(transparent)]
    Write(#[from] io::Error),
}

impl From<String> for ReportError {
    fn from(cause: String) -> Self {
        Self::Usage(cause)
    }
}

pub(super) struct Report<'a> {
    pub flags: &'a ReportFlags,
    pub console: &'a Console<'a>,
    pub files: Vec<File>,
    pub timeline: Timeline,
    pub wordings: Wordings,
    /// What is taken from all times.
    pub origin: u64,
    pub is_text: bool,
}

pub(super) struct File {
    pub path: PathBuf,
    pub trace: Arc<TraceDat>,
    pub filters: Vec<Filter>,
}

/// `matches` are those that `flags` were made from.
pub fn report(
    flags: &ReportFlags,
    matches: &ArgMatches,
    console: &Console<'_>,
    out: &mut (dyn io::Write + Send),
) -> Result<Faults, ReportError> {
    if let Some(flag) = first_lacking(matches) {
        return Err(format!("{flag} is a flag of trace-cmd that tracemill does not have; --help lists those that it has").into());
    }
    Report::open(flags, flags.inputs(matches), console)?.write(out)
}

impl<'a> Report<'a> {
    fn open(
        flags: &'a ReportFlags,
        inputs: Vec<InputFlags>,
        console: &'a Console<'a>,
    ) -> Result<Self, ReportError> {
        let patterns = |patterns: &[String]| {
            patterns.iter().map(|pattern| compile_whole(pattern)).collect::<Result<_, _>>()
        };
        let wordings = Wordings {
            default: match (flags.raw, flags.no_plugins) {
                (true, _) => Wording::RawFields,
                (_, true) => Wording::PrintFormat,
                _ => Wording::Plugins,
            },
            raw_events: patterns(&flags.raw_events)?,
            plain_events: patterns(&flags.plain_events)?,
            options: flags.plugin_options()?,
        };
        if flags.wakeups && inputs.len() > 1 {
            return Err("-w takes one input only".to_owned().into());
        }
        let read = |path: &PathBuf| fs::read(path).map_err(OpenError::of_file(path));
        let mut settings = Settings {
            btf: flags.btf.as_deref().map(Btf::load).transpose()?,
            kallsyms: flags.kallsyms.as_ref().map(read).transpose()?.unwrap_or_default(),
            timing: Timing::default(),
        };
        let mut files = Vec::new();
        for InputFlags { path, filters, offset, ticks_per_second } in inputs {
            settings.timing =
                Timing { raw: flags.raw_ts, ignore_date: flags.nodate, offset, ticks_per_second };
            let trace = Arc::new(TraceDat::open(&path, &settings)?);
            let filters = filters
                .iter()
                .map(|(text, hides)| Filter::parse(text, *hides, trace.event_names()));
            let filters = filters.chain(task_filter(flags, &trace)).collect::<Result<_, _>>()?;
            files.push(File { path, trace, filters });
        }
        let timeline =
            Timeline::new(files.iter().map(|file| file.trace.clone() as Arc<dyn Source>).collect());
        let starts = (0..timeline.streams().len()).filter_map(|stream| timeline.first_time(stream));
        Ok(Self {
            origin: flags.align_ts.then(|| starts.min()).flatten().unwrap_or(0),
            timeline,
            is_text: files.iter().all(|file| file.trace.is_text()),
            flags,
            console,
            files,
            wordings,
        })
    }

    fn write(&self, out: &mut (dyn io::Write + Send)) -> Result<Faults, ReportError> {
        if let Some(text) = self.description()? {
            self.write_text(text, out)?;
            return Ok(Faults::default().with_those_of(&self.timeline));
        }
        let mut head = Text::default();
        (0..self.files.len()).for_each(|file| self.write_cpu_count(file, &mut head));
        self.write_text(head, out)?;

        let Console { threads, progress, start, .. } = *self.console;
        start(self.timeline.streams().map(|stream| stream.size).sum());
        let run =
            Run { timeline: &self.timeline, scope: self.timeline.everything(), threads, progress };
        let mut sequence = Sequence::new(self);
        let faults = run.write(&mut sequence, &Lines::new(self), out)?;

        let mut tail = Text::default();
        sequence.wakeups.write_summary(&mut tail);
        tail.put_prefix(b"\n", self.is_text.into());
        self.write_text(tail, out)?;
        if sequence.unshown_gaps > 0 {
            self.warn(&format!(
                "this text has no line for {} of the places where events were lost; `tracemill print` shows them",
                sequence.unshown_gaps
            ));
        }
        Ok(faults)
    }

    fn write_text(&self, mut text: Text, out: &mut dyn io::Write) -> io::Result<()> {
        if self.console.is_terminal {
            text.make_printable(0, b"\n");
        }
        text.write_to(out)
    }

    pub(super) fn warn(&self, message: &str) {
        if !self.flags.quiet {
            (self.console.warn)(message);
        }
    }

    pub(super) fn trace_of(&self, id: TypeId) -> (&TraceDat, TypeId) {
        let (file, id) = self.timeline.origin(id);
        (&self.files[file].trace, id)
    }

    pub(super) fn write_cpu_count(&self, file: usize, out: &mut Text) {
        // The instances of a file are not known yet when trace-cmd prints this.
        let prefix = if self.files.len() > 1 {
            self.prefix_among(&self.files[..file], file, None)
        } else {
            String::new()
        };
        writeln!(out, "{prefix}cpus={}", self.files[file].trace.cpu_count());
    }

    /// What starts the lines of a file, or of one of its instances.
    pub(super) fn prefix(&self, file: usize, instance: Option<&str>) -> String {
        self.prefix_among(&self.files, file, instance)
    }

    fn prefix_among(&self, with_instances: &[File], file: usize, instance: Option<&str>) -> String {
        let file_name = |file: &File| match file.path.file_name().filter(|_| self.files.len() > 1) {
            Some(name) => name.to_string_lossy().into_owned(),
            None => String::new(),
        };
        let instances =
            with_instances.iter().flat_map(|file| file.trace.instances()).map(String::len);
        let width =
            instances.chain(self.files.iter().map(|file| file_name(file).len())).max().unwrap_or(0);
        match instance.map_or_else(|| file_name(&self.files[file]), str::to_owned) {
            _ if width == 0 => String::new(),
            name if name.is_empty() => " ".repeat(width + 2),
            name => format!("{}{name}: ", " ".repeat(width.saturating_sub(name.len()))),
        }
    }

    pub(super) fn time_layout(&self, stream: usize) -> TimeLayout {
        let clock = &self.timeline.stream(stream).clock;
        let shows_seconds = match clock.name.as_deref() {
            None => true,
            _ if self.flags.raw_ts => false,
            // trace-cmd takes these two the other way round.
            Some("uptime") => true,
            Some("boot") => false,
            Some(name) => is_time_clock(name) || clock.unit == TimeUnit::Nanoseconds,
        };
        match (shows_seconds, self.flags.nanoseconds) {
            (false, _) => TimeLayout::Count,
            (_, true) => TimeLayout::Nanoseconds,
            _ => TimeLayout::Microseconds,
        }
    }
}

/// The filter for `--pid` and `--comm`, if either is given.
fn task_filter(flags: &ReportFlags, trace: &TraceDat) -> Option<Result<Filter, String>> {
    let mut pids = flags.pid.clone();
    for comm in &flags.comm {
        let before = pids.len();
        pids.extend(
            trace
                .cmdlines()
                .iter()
                .filter(|(_, name)| **name == *comm.as_bytes())
                .map(|(pid, _)| pid),
        );
        if pids.len() == before {
            return Some(Err(format!(
                "--comm {comm}: the trace has saved no task of that name; try `tracemill print --comm`"
            )));
        }
    }
    (!pids.is_empty()).then(|| Filter::of_tasks(&pids, trace.event_names()))
}
