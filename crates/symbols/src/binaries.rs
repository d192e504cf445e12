//! Every binary that a trace mentions, each once.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::{Binary, Kallsyms, Origin, RecordedSymbols, Search};

/// Counts up from zero, in the order of [`Binaries::intern`].
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct BinaryId(pub u32);

pub struct Binaries {
    shared: Arc<Shared>,
    all: boxcar::Vec<Binary>,
    ids: Mutex<FxHashMap<Origin, BinaryId>>,
}

pub(crate) struct Shared {
    search: Search,
    kallsyms: OnceLock<Kallsyms>,
}

impl Shared {
    pub(crate) fn kallsyms(&self) -> &Kallsyms {
        self.kallsyms.get_or_init(|| {
            let path = self.search.kallsyms.as_ref().filter(|path| path.is_file());
            Kallsyms::parse(path.and_then(|path| std::fs::read(path).ok()).unwrap_or_default())
        })
    }
}

impl Binaries {
    pub fn new(search: Search) -> Self {
        let shared = Arc::new(Shared { search, kallsyms: OnceLock::new() });
        Self { shared, all: boxcar::Vec::new(), ids: Mutex::default() }
    }

    /// Reads nothing: a binary is loaded when it is first asked for a name.
    pub fn intern(&self, origin: Origin) -> BinaryId {
        *self.ids.lock().entry(origin).or_insert_with_key(|origin| {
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
        let _ = self.shared.kallsyms.set(Kallsyms::parse(text));
    }

    /// The symbols that the trace carries for a path. Call this before the first look-up.
    pub fn set_recorded_symbols(&self, _path: &[u8], _symbols: RecordedSymbols) {}

    /// A kernel's table, at the addresses of the recording; empty if there is none.
    pub fn kallsyms(&self, _kernel: BinaryId) -> Kallsyms {
        self.shared.kallsyms().share()
    }
}
