//! Where to find what a trace does not hold.

use std::path::{Path, PathBuf};

use tracemill_open::{Settings, open_all};
use tracemill_symbols::Search;
use tracemill_tracefmt::Btf;

use crate::{Error, Trace};

/// Opens traces with the help of other files, as the flags of the same names do.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenOptions {
    btf: Option<PathBuf>,
    symfs: Option<PathBuf>,
    kallsyms: Option<PathBuf>,
}

impl OpenOptions {
    /// Those of [`Trace::open`].
    pub fn new() -> Self {
        Self::default()
    }

    /// The traced kernel's types, as a BTF file or a folder of them.
    pub fn btf(self, path: impl AsRef<Path>) -> Self {
        Self { btf: Some(path.as_ref().into()), ..self }
    }

    /// A folder that stands for `/` of the traced machine, where a perf.data's programs are sought.
    pub fn symfs(self, path: impl AsRef<Path>) -> Self {
        Self { symfs: Some(path.as_ref().into()), ..self }
    }

    /// The traced kernel's symbols, for a perf.data.
    pub fn kallsyms(self, path: impl AsRef<Path>) -> Self {
        Self { kallsyms: Some(path.as_ref().into()), ..self }
    }

    /// As [`Trace::open`].
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Trace, Error> {
        self.open_all([path])
    }

    /// As [`Trace::open_all`].
    pub fn open_all(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Trace, Error> {
        let paths: Vec<_> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        if paths.is_empty() {
            return Err(Error::new("no trace is named: the list of paths is empty"));
        }
        let Self { btf, symfs, kallsyms } = self.clone();
        for path in symfs.iter().chain(&kallsyms) {
            path.metadata().map_err(|cause| Error::new(format!("{}: {cause}", path.display())))?;
        }
        let settings = Settings {
            btf: btf.as_deref().map(Btf::load).transpose().map_err(Error::new)?,
            search: Search { symfs, kallsyms, ..Search::default() },
        };
        Ok(Trace { timeline: open_all(&paths, &[], &settings).map_err(Error::new)?, paths })
    }
}
