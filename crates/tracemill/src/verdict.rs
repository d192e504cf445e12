//! Whether a record is whole.

use std::fmt;
use std::path::PathBuf;

use tracemill_analysis::check;
use tracemill_output::check::CheckView;

use crate::time::time;
use crate::{Fault, Time};

/// What `tracemill check` finds. It displays as that command's report.
#[derive(Clone, Debug)]
pub struct Verdict {
    is_whole: bool,
    events: u64,
    gaps: u64,
    lost: Option<u64>,
    common: Option<(Time, Time)>,
    faults: Vec<Fault>,
    report: String,
}

impl Verdict {
    pub(crate) fn new(verdict: &check::Verdict<'_>, paths: &[PathBuf]) -> Self {
        let (survey, loss) = (&verdict.survey, verdict.survey.loss());
        let time = |reading| time(reading, survey.unit);
        Self {
            is_whole: verdict.is_whole(),
            events: survey.events(),
            gaps: loss.gaps,
            lost: (loss.uncounted == 0).then_some(loss.events),
            common: survey.common().and_then(|(begin, end)| time(begin).zip(time(end))),
            faults: verdict.faults.first.iter().cloned().map(Fault).collect(),
            report: CheckView { verdict, paths, has_colour: false }.to_string(),
        }
    }

    /// Whether the record shows no loss and no damage.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// How many events were selected.
    pub fn events(&self) -> u64 {
        self.events
    }

    /// How many gaps there are. [`Trace::read`](crate::Trace::read) gives each.
    pub fn gaps(&self) -> u64 {
        self.gaps
    }

    /// How many events are missing; `None` if some gap does not say.
    pub fn lost(&self) -> Option<u64> {
        self.lost
    }

    /// The first and the last time that all streams cover, if there is any.
    pub fn common(&self) -> Option<(Time, Time)> {
        self.common
    }

    /// Where the files are cut or damaged, up to 100 places.
    pub fn faults(&self) -> &[Fault] {
        &self.faults
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.report.trim_end())
    }
}
