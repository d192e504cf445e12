//! Every binary that a trace mentions, each once.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::kernel::KernelSymbols;
use crate::{Binary, Kallsyms, Kind, Origin, RecordedSymbols, Search, files};

/// Counts up from zero, in the order of [`Binaries::intern`].
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct BinaryId(pub u32);

pub struct Binaries {
    pub(crate) shared: Arc<Shared>,
    all: boxcar::Vec<Binary>,
    ids: Mutex<FxHashMap<Origin, BinaryId>>,
}

/// What the binaries of one trace have in common.
#[derive(Default)]
pub(crate) struct Shared {
    pub search: Search,
    pub recorded_kallsyms: Mutex<Option<Arc<Kallsyms>>>,
    pub recorded_symbols: Mutex<FxHashMap<Box<[u8]>, Arc<RecordedSymbols>>>,
    /// The one that modules and the vdso belong to: the one of which most is known.
    kernel: Mutex<Option<Origin>>,
    /// Each file is parsed once, however many kernels a trace mentions.
    kallsyms_files: Mutex<FxHashMap<PathBuf, Arc<Kallsyms>>>,
}

impl Shared {
    pub fn kernel(&self) -> Option<Origin> {
        self.kernel.lock().clone()
    }

    fn note_kernel(&self, origin: &Origin) {
        let known = |it: &Origin| match &it.kind {
            Kind::Kernel { reference } if !it.path.starts_with(b"[guest") => {
                Some((reference.is_some(), it.build_id.is_some()))
            }
            _ => None,
        };
        let mut kernel = self.kernel.lock();
        if known(origin) > kernel.as_ref().and_then(known) {
            *kernel = Some(origin.clone());
        }
    }

    /// `None` if it has no symbols, as when their addresses are hidden.
    pub fn read_kallsyms(&self, path: &Path) -> Option<Arc<Kallsyms>> {
        let mut parsed = self.kallsyms_files.lock();
        let parse = || Arc::new(files::read(path).map(Kallsyms::parse).unwrap_or_default());
        Some(parsed.entry(path.to_owned()).or_insert_with(parse).clone())
            .filter(|it| !it.is_empty())
    }
}

impl Binaries {
    pub fn new(search: Search) -> Self {
        let shared = Arc::new(Shared { search, ..Shared::default() });
        Self { shared, all: boxcar::Vec::new(), ids: Mutex::default() }
    }

    /// Reads nothing: a binary is loaded when it is first asked for a name.
    pub fn intern(&self, origin: Origin) -> BinaryId {
        *self.ids.lock().entry(origin).or_insert_with_key(|origin| {
            self.shared.note_kernel(origin);
            let index = self.all.push(Binary::new(origin.clone(), self.shared.clone()));
            BinaryId(u32::try_from(index).unwrap_or(u32::MAX))
        })
    }

    #[inline]
    pub fn get(&self, id: BinaryId) -> Option<&Binary> {
        self.all.get(id.0 as usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = (BinaryId, &Binary)> {
        self.all.iter().filter_map(|(index, it)| Some((BinaryId(index.try_into().ok()?), it)))
    }

    /// The text of `/proc/kallsyms` that the trace carries. Call this before the first look-up.
    pub fn set_recorded_kallsyms(&self, text: Vec<u8>) {
        *self.shared.recorded_kallsyms.lock() = Some(Arc::new(Kallsyms::parse(text)));
    }

    /// The symbols that the trace carries for a path. Call this before the first look-up.
    pub fn set_recorded_symbols(&self, path: &[u8], symbols: RecordedSymbols) {
        self.shared.recorded_symbols.lock().insert(path.into(), Arc::new(symbols));
    }

    /// A kernel's table, at the addresses of the recording; empty if there is none.
    pub fn kallsyms(&self, kernel: BinaryId) -> Kallsyms {
        let symbols = KernelSymbols::load(&self.shared, self.get(kernel).map(Binary::origin));
        symbols.shift.map(|shift| symbols.kallsyms.shifted(shift)).unwrap_or_default()
    }
}
