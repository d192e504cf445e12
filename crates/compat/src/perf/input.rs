//! The flags that say which recording to read, and where its symbols are.

use std::io;
use std::path::{Path, PathBuf};

use clap::ValueHint;
use rustix::fs::{FileType, fstat};
use tracemill_perf::{OpenError, PerfData, Settings};
use tracemill_symbols::Search;

#[derive(clap::Args, Debug)]
pub(super) struct InputFlags {
    /// The recording, or `-` [default: standard input if that is a pipe, else perf.data]
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    input: Option<PathBuf>,
    /// No effect: a recording is read whoever owns it
    #[arg(short, long)]
    force: bool,
}

#[derive(clap::Args, Debug)]
pub(super) struct SymbolFlags {
    /// Look for binaries under this folder
    #[arg(long, value_name = "FOLDER", value_hint = ValueHint::DirPath)]
    symfs: Option<PathBuf>,
    /// A copy of the recorded kernel's /proc/kallsyms
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    kallsyms: Option<PathBuf>,
    /// The recorded kernel's image
    #[arg(short = 'k', long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    vmlinux: Option<PathBuf>,
}

impl InputFlags {
    pub fn path(&self) -> &Path {
        let is_piped =
            || fstat(io::stdin()).is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_fifo());
        let default = || Path::new(if is_piped() { "-" } else { "perf.data" });
        self.input.as_deref().unwrap_or_else(default)
    }

    /// Records then come in perf's order, and have the symbols that perf would find.
    pub fn open(&self, search: Search) -> Result<PerfData, OpenError> {
        let settings = Settings {
            search,
            btf: None,
            orders_by_rounds_alone: true,
            ignores_recorded_symbols: true,
        };
        PerfData::open(self.path(), settings)
    }
}

impl SymbolFlags {
    /// Refuses a path that does not exist.
    pub fn to_search(&self) -> Result<Search, String> {
        let checked = |flag: &str, path: &Option<PathBuf>| match path {
            Some(path) if let Err(cause) = path.metadata() => {
                Err(format!("{flag} {}: {cause}", path.display()))
            }
            _ => Ok(path.clone()),
        };
        Ok(Search {
            symfs: checked("--symfs", &self.symfs)?,
            kallsyms: checked("--kallsyms", &self.kallsyms)?,
            vmlinux: checked("--vmlinux", &self.vmlinux)?,
            ..Search::default()
        })
    }
}
