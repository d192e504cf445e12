//! A recording's parts as they were at one moment, whatever its writer does meanwhile.
//!
//! The order of reading is what makes that so. The writer tells the journal of data after writing
//! it, and of expired segments before deleting them; finishing writes the plan before it frees
//! anything, and moves the head before it deletes the rest. An open file outlives its name.

use std::path::Path;
use std::{fs, io};

use tracemill_input::Input;

use super::messages::{About, Journal, Plan, unframed};
use super::place::{LAYOUT, NEWER};
use super::{ABOUT, HEAD, JOURNAL, PLAN, Place, Segment, is_missing};
use crate::OpenError;
use crate::layout::{MAX_BUFFERS, MAX_CPUS, MAX_STREAMS};

/// Any more are opened for each read, as a process may have only 1,024 files open.
const MOST_OPEN_SEGMENTS: usize = 400;

pub struct Parts {
    pub about: About,
    pub journal: Journal,
    /// In the order in which they were written.
    pub segments: Vec<Segment>,
    /// If there is one, the head holds whatever the segments no longer do.
    pub plan: Option<Plan>,
    pub(super) head: Input,
}

impl Parts {
    pub fn open(place: &Place) -> Result<Self, OpenError> {
        let part = |name| place.folder.join(name);
        let about = about(&part(ABOUT))?;
        let mut journal = journal(&part(JOURNAL))?;
        let mut inputs = Vec::new();
        for number in place.segment_numbers().map_err(OpenError::of_file(&place.folder))? {
            let (path, is_kept_open) = (place.segment(number), inputs.len() < MOST_OPEN_SEGMENTS);
            let input = if is_kept_open { Input::open } else { Input::open_for_each_read }(&path);
            inputs.extend(if_there(&path, input)?.map(|input| (number, input)));
        }
        let Journal { first_segment, starts, window_begins, .. } = self::journal(&part(JOURNAL))?;
        journal = Journal { first_segment, starts, window_begins, ..journal };
        inputs.retain(|(number, _)| *number >= journal.first_segment());
        let segment = |(number, input)| {
            let synced_size = match journal.synced_segment {
                Some(synced) if number < synced => u64::MAX,
                Some(synced) if number == synced => journal.synced_size(),
                _ => 0,
            };
            Segment::new(number, input, synced_size)
        };
        let segments = inputs.into_iter().map(segment).collect();
        let plan = if_there(&part(PLAN), fs::read(part(PLAN)))?;
        let plan = plan.map(|bytes| unframed(&bytes).ok_or_else(|| damaged(&part(PLAN))));
        let head = Input::open(&part(HEAD)).map_err(OpenError::of_file(&part(HEAD)))?;
        if head.size() < about.head_size {
            return Err(head.cut_off("the metadata").into());
        }
        Ok(Self { about, journal, segments, plan: plan.transpose()?, head })
    }
}

fn if_there<T>(path: &Path, result: io::Result<T>) -> Result<Option<T>, OpenError> {
    match result {
        Err(error) if is_missing(&error) => Ok(None),
        other => other.map(Some).map_err(OpenError::of_file(path)),
    }
}

fn about(path: &Path) -> Result<About, OpenError> {
    let bytes = fs::read(path).map_err(OpenError::of_file(path))?;
    let about: About = unframed(&bytes).ok_or_else(|| damaged(path))?;
    if about.layout != LAYOUT {
        let cause = format!("its layout is {}, and only {LAYOUT} is known", about.layout);
        return Err(OpenError::Incomplete {
            path: path.into(),
            cause: format!("{cause}. {NEWER}"),
        });
    }
    about.is_within_limits().then_some(about).ok_or_else(|| damaged(path))
}

impl About {
    pub(super) fn is_within_limits(&self) -> bool {
        (1..=MAX_CPUS).contains(&self.cpu_count)
            && self.buffers.len() <= MAX_BUFFERS
            && self.lane_count() <= MAX_STREAMS
            && self.buffers.iter().all(|it| crate::layout::is_page_size(it.page_size))
    }
}

fn journal(path: &Path) -> Result<Journal, OpenError> {
    let mut journal = Journal::default();
    journal.replay(&if_there(path, fs::read(path))?.unwrap_or_default());
    Ok(journal)
}

fn damaged(path: &Path) -> OpenError {
    let cause = "this part of the recording is damaged, and no event can be read without it. \
        If it is a copy, copy the original again";
    OpenError::Incomplete { path: path.to_owned(), cause: cause.to_owned() }
}
