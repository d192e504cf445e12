//! An open trace.

use std::fmt;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::thread;

use tracemill_analysis::{check, spans};
use tracemill_engine::{self as engine, Run, Selector, Sieve, Timeline};

use crate::{Error, Event, Fault, Gap, Item, OpenOptions, Pairing, Query, Span, Verdict};

/// An open trace. It can be read many times, also from several threads at once.
pub struct Trace {
    pub(crate) timeline: Timeline,
    pub(crate) paths: Vec<PathBuf>,
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace").field("paths", &self.paths).finish_non_exhaustive()
    }
}

impl Trace {
    /// Opens a trace.dat or a perf.data, which are recognised by their content, or all CTF traces in
    /// a folder and below. [`OpenOptions`] adds symbols and the kernel's types.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_all([path])
    }

    /// Opens several traces, of any formats, and merges them by time.
    pub fn open_all(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, Error> {
        OpenOptions::new().open_all(paths)
    }

    /// Gives the selected events and all gaps among them to `visit`, in order of time, until it
    /// breaks. Returns what was wrong with the part that was read, up to 100 faults.
    pub fn read(
        &self,
        query: &Query,
        mut visit: impl FnMut(Item<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Fault>, Error> {
        let timeline = &self.timeline;
        let selector = Selector::new(timeline, &query.0).map_err(Error::refusal)?;
        let mut sieve = Sieve::new(&selector);
        let is_needed = |event: engine::Event<'_>| selector.is_needed(event);
        let faults = engine::visit(timeline, &selector.scope(Some(&is_needed)), |item| {
            let item = match item {
                engine::Item::Event(mut event) => sieve
                    .admit(&mut event)
                    .map(|&comm| Item::Event(Event { timeline, event, comm })),
                engine::Item::Gap { stream, gap } => sieve
                    .admit_gap(stream, gap)
                    .then(|| Item::Gap(Gap { stream: timeline.stream(stream), gap })),
            };
            item.is_none_or(|item| visit(item).is_continue())
        });
        Ok(faults.first.into_iter().map(Fault).collect())
    }

    /// Pairs begins with ends, and gives each span to `visit` until it breaks: a complete one when it
    /// ends, and those still open last. Returns faults as [`Trace::read`] does.
    ///
    /// The query's times act as the trace's start and end. Its other conditions keep a span if they
    /// select its begin or its end. A span that lies wholly in a gap leaves no sign: see [`Trace::check`].
    pub fn spans(
        &self,
        query: &Query,
        pairing: &Pairing,
        mut visit: impl FnMut(Span<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Fault>, Error> {
        let selector = Selector::new(&self.timeline, &query.0).map_err(Error::refusal)?;
        let plan = pairing.to_request().and_then(|request| spans::Plan::new(&selector, &request));
        let plan = plan.map_err(Error::refusal)?;
        let faults = spans::visit(&plan, |found| visit(Span::new(&plan, found)).is_continue());
        Ok(faults.first.into_iter().map(Fault).collect())
    }

    /// Reads the selected time and CPUs on all cores, and says whether their record is whole.
    pub fn check(&self, query: &Query) -> Result<Verdict, Error> {
        let timeline = &self.timeline;
        let selector = Selector::new(timeline, &query.0).map_err(Error::refusal)?;
        let threads = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        let run = Run { timeline, scope: selector.scope(None), threads, progress: &|_| {} };
        Ok(Verdict::new(&check::Verdict::of_run(timeline, &selector, run), &self.paths))
    }
}
