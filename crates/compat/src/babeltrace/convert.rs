//! Runs the conversion that the flags ask for.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::{ArgMatches, ColorChoice};
use jiff::tz::TimeZone;
use tracemill_ctf::OpenError;
use tracemill_engine::{Faults, Run, Scope};
use tracemill_model::{Fault, FaultKind};

use super::clock::BILLION;
use super::flags::{Flags, OutputFormat};
use super::line::{Layout, Lines};
use super::sequence::{Dummy, Sequence};
use super::style::{Palette, Style};
use super::traces::Traces;
use super::wall_clock::local_zone;
use super::warnings::Warnings;
use super::{metadata, output_file, trim};
use crate::Console;

#[derive(Debug, thiserror::Error)]
pub enum ConvertError {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Write(#[from] io::Error),
}

impl From<String> for ConvertError {
    fn from(cause: String) -> Self {
        Self::Usage(cause)
    }
}

/// Where warnings in babeltrace's own words go.
#[derive(Clone, Copy)]
pub struct StandardError<'a> {
    pub write: &'a (dyn Fn(&[u8]) + Sync),
    pub is_terminal: bool,
    /// It leads where the text goes. Warnings then travel with the text, to keep their place in it.
    pub is_output: bool,
}

/// `matches` are those that `flags` were made from.
pub fn convert(
    flags: &Flags,
    matches: &ArgMatches,
    console: &Console<'_>,
    standard_error: StandardError<'_>,
    out: &mut (dyn io::Write + Send),
) -> Result<Faults, ConvertError> {
    let paths = flags.paths(matches)?;
    if flags.output_format == OutputFormat::CtfMetadata {
        return write_metadata(flags, paths, console, out);
    }
    let shift =
        i128::from(flags.clock_offset) * i128::from(BILLION) + i128::from(flags.clock_offset_ns);
    let traces = Traces::open(paths, shift)?;
    let zone = if flags.clock_gmt { TimeZone::UTC } else { local_zone() };
    let windows = trim::windows(&traces, flags, &zone)?;
    let scope = Scope {
        from: windows.iter().map(|window| window.from).min().unwrap_or(0),
        to: windows.iter().map(|window| window.to).max().unwrap_or(u64::MAX),
        ..traces.timeline.everything()
    };
    let Console { threads, progress, start, .. } = *console;
    start(traces.timeline.streams().map(|stream| stream.size).sum());
    let run = Run { timeline: &traces.timeline, scope, threads, progress };
    let palette = Palette::from_environment(console.is_terminal && standard_error.is_terminal);
    let mut faults = if flags.output_format == OutputFormat::Dummy {
        run.feed(&mut Dummy)
    } else {
        let mut output = Output::open(flags, paths, console, out)?;
        let layout = Layout::new(flags, matches, output.style(flags.color, palette), zone);
        let warning_style = Style { palette, is_terminal: standard_error.is_terminal };
        let warnings = Warnings::new(&traces, &layout.wall_clock, warning_style);
        let is_output = standard_error.is_output && output.file.is_none();
        let standard_error = StandardError { is_output, ..standard_error };
        let mut sequence = Sequence::new(&windows, &layout, &warnings, standard_error);
        run.write(&mut sequence, &Lines::new(&traces, &layout, &warnings), output.writer())?
    };
    out.write_all(palette.reset.as_bytes())?;
    (standard_error.write)(palette.reset.as_bytes());
    // babeltrace succeeds on such a trace, and scripts count on that. An omitted fault may be worse.
    let are_all_known = faults.omitted == 0;
    let is_mild = |fault: &Fault| are_all_known && fault.kind == FaultKind::ClockStepsBack;
    for fault in faults.first.extract_if(.., is_mild) {
        (console.warn)(&fault.to_string());
    }
    Ok(faults)
}

fn write_metadata(
    flags: &Flags,
    paths: &[PathBuf],
    console: &Console<'_>,
    out: &mut (dyn io::Write + Send),
) -> Result<Faults, ConvertError> {
    let (mut text, fault) = metadata::read(paths)?;
    let mut output = Output::open(flags, paths, console, out)?;
    if output.is_terminal {
        text.make_printable(0, b"\n");
    }
    text.write_to(output.writer())?;
    let mut faults = Faults::default();
    faults.extend(fault);
    Ok(faults)
}

struct Output<'a> {
    file: Option<File>,
    standard: &'a mut (dyn io::Write + Send),
    is_terminal: bool,
}

impl<'a> Output<'a> {
    /// This empties the file of `-w`, so it comes after all that can refuse the run.
    fn open(
        flags: &Flags,
        paths: &[PathBuf],
        console: &Console<'_>,
        standard: &'a mut (dyn io::Write + Send),
    ) -> Result<Self, String> {
        let file =
            flags.output.as_ref().map(|path| output_file::create(path, paths)).transpose()?;
        let is_terminal = file.as_ref().map_or(console.is_terminal, File::is_terminal);
        Ok(Self { file, standard, is_terminal })
    }

    fn style(&self, colour: ColorChoice, palette: Palette) -> Style {
        let has_colour = match colour {
            ColorChoice::Auto => self.file.is_none(),
            choice => choice == ColorChoice::Always,
        };
        let palette = if has_colour { palette } else { Palette::default() };
        Style { palette, is_terminal: self.is_terminal }
    }

    fn writer(&mut self) -> &mut (dyn io::Write + Send) {
        match &mut self.file {
            Some(file) => file,
            None => self.standard,
        }
    }
}
