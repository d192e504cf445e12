//! Our own options, in which a file tells what it lacks. trace-cmd skips them.

use tracemill_input::Input;
use tracemill_model::{Fault, FaultKind, Omissions, printable, until_nul};

use crate::layout::Layout;
use crate::live::CUT_SHORT;
use crate::write::FileOption;

#[derive(Default)]
pub(crate) struct Remarks {
    /// With times as pages have them. Only our files have it.
    pub omissions: Option<Omissions>,
    /// The CPUs from this number on stand for data whose CPU is not known.
    pub first_unnamed: Option<u32>,
    /// As in `saved_cmdlines`, and better than those: events that are left out gave them.
    pub task_names: Vec<u8>,
    pub caveats: Vec<String>,
    pub why_cut_short: Option<String>,
    /// Those of the file that this one was made from, which no gap tells of.
    pub inherited: Vec<Fault>,
}

/// What [`Omissions`] call a stream. The top instance has an empty name, and text has no CPU.
pub fn stream_key(instance: &str, cpu: Option<u32>) -> String {
    cpu.map_or_else(|| format!("{instance}:text"), |cpu| format!("{instance}:cpu{cpu}"))
}

impl FileOption {
    /// Its times are those of the pages, before any correction.
    pub fn omissions(omissions: &Omissions) -> Self {
        Self::text(Self::OMISSIONS, &omissions.to_text())
    }

    pub fn inherited(fault: &Fault) -> Self {
        let kind = if fault.kind == FaultKind::Damaged { "damaged" } else { "cut_off" };
        Self::text(Self::INHERITED_FAULT, &format!("{kind} {} {}", fault.offset, fault.cause))
    }
}

impl Remarks {
    pub fn read(layout: &mut Layout, input: &Input) -> Self {
        let mut remarks = Self::default();
        for FileOption { id, data } in &layout.notes.options {
            if remarks.take(input, *id, until_nul(data)).is_none() {
                let cause = format!("option {id}, which tells what the file lacks, makes no sense");
                layout.faults.push(input.damaged(0, cause));
            }
        }
        remarks
    }

    fn take(&mut self, input: &Input, id: u16, data: &[u8]) -> Option<()> {
        let text = || str::from_utf8(data).ok();
        match id {
            FileOption::OMISSIONS => self.omissions = Some(Omissions::from_text(data)?),
            // The first name of a task counts.
            FileOption::TASK_NAMES => self.task_names = [data, &self.task_names].concat(),
            FileOption::CAVEAT => self.caveats.push(printable(data)),
            CUT_SHORT => self.why_cut_short = Some(printable(data)),
            FileOption::FIRST_UNNAMED_CPU => self.first_unnamed = Some(text()?.parse().ok()?),
            FileOption::INHERITED_FAULT => {
                let (kind, rest) = text()?.split_once(' ')?;
                let (offset, cause) = rest.split_once(' ')?;
                let kind = if kind == "damaged" { FaultKind::Damaged } else { FaultKind::CutOff };
                let cause = format!("its original had a fault at that offset: {cause}");
                self.inherited.push(input.fault(kind, offset.parse().ok()?, cause));
            }
            _ => {}
        }
        Some(())
    }
}
