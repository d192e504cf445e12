//! A habit of perf's: its first look-up in a module fails if the module's file is missing.
//!
//! So the first event of `kmem` whose caller is in such a module lacks the `(function+0x…)` that
//! its plugin puts first. The caller is in the line anyway.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use tracemill_model::IntField;
use tracemill_perf::{PerfData, Sample};
use tracemill_symbols::{BinaryId, Kind};

/// A call site that is forgotten costs only time.
const KNOWN_SITES: usize = 4096;

pub(super) struct FirstLookups<'a> {
    trace: &'a PerfData,
    root: &'a Path,
    /// For each attribute.
    call_sites: Vec<Option<IntField>>,
    known_sites: Box<[u64; KNOWN_SITES]>,
    /// By binary.
    are_loaded: Vec<bool>,
}

impl<'a> FirstLookups<'a> {
    /// `None` if the recording has no event that this matters to.
    pub fn new(trace: &'a PerfData, symfs: Option<&'a Path>) -> Option<Self> {
        let call_site = |index| {
            let format = trace.format(index).filter(|format| format.system == "kmem")?;
            format.int("call_site", trace.kernel().abi)
        };
        let call_sites: Vec<_> = (0..trace.description().attrs.len()).map(call_site).collect();
        call_sites.iter().any(Option::is_some).then(|| Self {
            trace,
            root: symfs.unwrap_or(Path::new("/")),
            call_sites,
            known_sites: Box::new([0; KNOWN_SITES]),
            are_loaded: Vec::new(),
        })
    }

    /// Whether perf would fail to find the caller of this sample.
    #[inline(always)]
    pub fn fails(&mut self, index: usize, sample: Sample<'_>, shows_chain: bool) -> bool {
        self.load(sample.ip().binary);
        let site = self.call_sites[index].and_then(|field| field.read(sample.data()));
        let fails = site.is_some_and(|site| {
            let slot = usize::try_from(site % KNOWN_SITES as u64).unwrap_or(0);
            std::mem::replace(&mut self.known_sites[slot], site) != site && self.fails_at(site)
        });
        if shows_chain {
            sample.frames().for_each(|frame| _ = self.load(frame.binary));
        }
        fails
    }

    /// Returns whether it is the first time.
    #[inline(always)]
    fn load(&mut self, binary: Option<BinaryId>) -> bool {
        let Some(index) = binary.map(|binary| binary.0 as usize) else { return false };
        if index >= self.are_loaded.len() {
            self.are_loaded.resize(index + 1, false);
        }
        !std::mem::replace(&mut self.are_loaded[index], true)
    }

    #[cold]
    fn fails_at(&mut self, site: u64) -> bool {
        let trace = self.trace;
        if trace.kernel().symbols.at_or_below(site).and_then(|symbol| symbol.module()).is_none() {
            return false;
        }
        let modules = trace.binaries().iter().filter_map(|(id, it)| match it.origin().kind {
            Kind::Module { start } if start <= site => Some((start, id, &it.origin().path)),
            _ => None,
        });
        modules.max().is_some_and(|(_, id, path)| {
            let path = OsStr::from_bytes(path.strip_prefix(b"/").unwrap_or(path));
            self.load(Some(id)) && !self.root.join(path).is_file()
        })
    }
}
