//! An open trace.

use std::fmt;
use std::ops::ControlFlow;
use std::path::Path;

use tracemill_engine::{self as engine, Faults, Selector, Sieve, Timeline};
use tracemill_tracefmt::Btf;

use crate::open::{Settings, open};
use crate::{Event, Gap, Item, Query};

/// Why a trace cannot be opened, or a query makes no sense for it. The text says what to do.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<dyn std::error::Error + Send + Sync>);

fn error(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error(Box::new(cause))
}

/// A place where a file is cut or damaged, and past which reading went on.
#[derive(Clone, Debug)]
pub struct Fault(tracemill_model::Fault);

impl Fault {
    /// The file's path.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// In bytes from the start of the file.
    pub fn offset(&self) -> u64 {
        self.0.offset
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An open trace. It can be read many times, also from several threads at once.
pub struct Trace(Timeline);

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace").field("streams", &self.0.streams().len()).finish_non_exhaustive()
    }
}

impl Trace {
    /// Opens a trace.dat or a perf.data, which are recognised by their content, or all CTF traces in a folder and below.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_as(path.as_ref(), Settings::default())
    }

    /// The same, with the traced kernel's types from a BTF file or a folder of them.
    pub fn open_with_btf(path: impl AsRef<Path>, btf: impl AsRef<Path>) -> Result<Self, Error> {
        let btf = Some(Btf::load(btf.as_ref()).map_err(error)?);
        Self::open_as(path.as_ref(), Settings { btf, ..Settings::default() })
    }

    fn open_as(path: &Path, settings: Settings) -> Result<Self, Error> {
        Ok(Self(open(path, settings).map_err(Error)?.into_timeline()))
    }

    /// Gives the selected events and all gaps among them to `visit`, in order of time, until it
    /// breaks. Returns what was wrong with the part that was read, up to 100 faults.
    pub fn read(
        &self,
        query: &Query,
        mut visit: impl FnMut(Item<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Fault>, Error> {
        let timeline = &self.0;
        let selector = Selector::new(timeline, &query.0).map_err(error)?;
        let mut sieve = Sieve::new(&selector);
        let Faults { first, .. } = engine::visit(timeline, &selector.scope(None), |item| {
            let item = match item {
                engine::Item::Event(mut event) => sieve
                    .admit(&mut event)
                    .0
                    .map(|comm| Item::Event(Event { timeline, event, comm })),
                engine::Item::Gap { stream, gap } => sieve
                    .admit_gap(stream, gap)
                    .then(|| Item::Gap(Gap { stream: timeline.stream(stream), gap })),
            };
            item.is_none_or(|item| visit(item).is_continue())
        });
        Ok(first.into_iter().map(Fault).collect())
    }
}
