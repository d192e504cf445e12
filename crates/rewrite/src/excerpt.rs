//! Which part of a trace is written, and how the output tells of the rest.

use tracemill_engine::{CpuList, Selection, Selector, Timeline};
use tracemill_model::{Gap, GapCause, Omissions, Source};

use crate::Error;

pub struct Excerpt<'a> {
    pub selector: Selector<'a>,
    /// The first time that is kept.
    pub from: u64,
    /// The last.
    pub to: u64,
    cpus: Option<CpuList>,
    /// The flags that select by type, task or field.
    filter: Option<String>,
}

impl<'a> Excerpt<'a> {
    pub fn new(timeline: &'a Timeline, selection: &Selection) -> Result<Self, Error> {
        let selector = Selector::new(timeline, selection)?;
        let (from, to) = selector.times();
        if to < from {
            let cause = "--intersect keeps nothing, as no selected time is common to all streams. \
                `tracemill check` shows what each covers";
            return Err(Error::Refused(cause.to_owned()));
        }
        if selector.lacks_cpus() {
            let cause = "--cpu: the trace does not say where any event ran. \
                perf records that with --sample-cpu";
            return Err(Error::Refused(cause.to_owned()));
        }
        Ok(Self {
            selector,
            from,
            to,
            cpus: selection.cpus.clone(),
            filter: selection.filter_flags(),
        })
    }

    pub fn is_everything(&self) -> bool {
        !self.narrows() && !self.filters()
    }

    /// Whether times or CPUs are left out.
    pub fn narrows(&self) -> bool {
        (self.from, self.to) != (0, u64::MAX) || self.cpus.is_some()
    }

    /// Whether events are selected by more than their time and CPU.
    pub fn filters(&self) -> bool {
        self.filter.is_some()
    }

    /// One that is not known may be any of those that are selected.
    pub fn has_cpu(&self, cpu: Option<u32>) -> bool {
        self.cpus.as_ref().zip(cpu).is_none_or(|(cpus, cpu)| cpus.contains(cpu.into()))
    }

    /// Whether a gap of the input touches what is kept. `cpu` is its stream's.
    pub fn has_gap(&self, cpu: Option<u32>, gap: &Gap) -> bool {
        self.has_cpu(gap.cpu.or(cpu))
            && gap.begin.is_none_or(|begin| begin <= self.to)
            && gap.end.is_none_or(|end| end >= self.from)
    }

    /// The output's note, with no gaps yet.
    pub fn omissions(&self, source: &dyn Source) -> Omissions {
        let mut omissions = Omissions::default();
        let earlier = source.omissions().into_iter().flat_map(|earlier| &earlier.filters);
        omissions.filters = earlier.chain(&self.filter).cloned().collect();
        omissions
    }

    /// The gaps for what a stream of this CPU loses by the selection.
    pub fn left_out(&self, cpu: Option<u32>) -> Vec<Gap> {
        let gap = |begin, end| Gap::new(GapCause::LeftOut, begin, end);
        if !self.has_cpu(cpu) {
            return vec![gap(None, None)];
        }
        let before = (self.from > 0).then(|| gap(None, Some(self.from)));
        before.into_iter().chain((self.to < u64::MAX).then(|| gap(Some(self.to), None))).collect()
    }
}
