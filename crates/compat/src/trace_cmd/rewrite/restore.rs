//! `trace-cmd restore`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use tracemill_engine::Selection;
use tracemill_ftrace::write::{Encoding, Metadata};
use tracemill_ftrace::{Settings, TraceDat};
use tracemill_input::Input;
use tracemill_rewrite::{Error, NewFile, Summary, dat};

use super::{options, unopened};
use crate::Console;

const TRACING_FOLDERS: [&str; 2] = ["/sys/kernel/tracing", "/sys/kernel/debug/tracing"];

#[derive(Args)]
pub struct RestoreFlags {
    /// Only save this kernel's metadata, for a later restore with -i
    #[arg(short = 'c', conflicts_with = "input")]
    creates_header: bool,
    /// Take the metadata from this file, not from this kernel
    #[arg(short, value_name = "FILE")]
    input: Option<PathBuf>,
    /// The file to write [default: trace.dat; with -c, trace-partial.dat]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Take the formats from this copy of tracefs
    #[arg(short, value_name = "FOLDER", conflicts_with = "input")]
    tracing: Option<PathBuf>,
    /// Take the symbols from this copy of /proc/kallsyms
    #[arg(short, value_name = "FILE", conflicts_with = "input")]
    kallsyms: Option<PathBuf>,
    /// Each CPU's pages. Names that end in .cpuN may come in any order
    #[arg(value_name = "CPU-FILE", required_unless_present = "creates_header")]
    cpu_files: Vec<PathBuf>,
}

impl RestoreFlags {
    pub fn run(&self, console: &Console<'_>) -> Result<Summary, Error> {
        let usual = if self.creates_header { "trace-partial.dat" } else { "trace.dat" };
        let output = self.output.as_deref().unwrap_or(usual.as_ref());
        let header = match &self.input {
            Some(path) => Input::open(path)
                .map_err(tracemill_ftrace::OpenError::of_file(path))
                .map_err(unopened)?,
            None if self.cpu_files.is_empty() => return self.save_header(output),
            None => Input::from_bytes("this kernel's metadata", self.header(output)?),
        };
        let trace = TraceDat::from_cpu_files(header, &self.cpu_files, &Settings::default());
        dat::convert(trace.map_err(unopened)?, &Selection::default(), &options(output, console))
    }

    fn save_header(&self, output: &Path) -> Result<Summary, Error> {
        let header = self.header(output)?;
        let file = NewFile::create(output, &Vec::from_iter(&self.kallsyms))?;
        file.file().write_all(&header).map_err(Error::writing(output))?;
        Ok(Summary { bytes: file.finish()?, ..Summary::default() })
    }

    fn header(&self, output: &Path) -> Result<Vec<u8>, Error> {
        let folders = TRACING_FOLDERS.map(Path::new);
        let mounted = folders.into_iter().find(|folder| folder.join("events").exists());
        let tracing = self.tracing.as_deref().or(mounted).ok_or_else(|| {
            Error::Refused(format!(
                "{} is not mounted, or only root may read it. Run this as root on the traced machine, \
                or name a copy of that folder with -t, or a saved header with -i",
                TRACING_FOLDERS[0]
            ))
        })?;
        let kallsyms = self.kallsyms.as_deref().unwrap_or("/proc/kallsyms".as_ref());
        let metadata = Metadata::of_kernel(tracing, kallsyms).map_err(unopened)?;
        metadata.head(Encoding { version: 6, compression: None }).map_err(Error::writing(output))
    }
}
