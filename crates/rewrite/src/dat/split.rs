//! Cuts a trace into pieces that follow one another.
//!
//! Each stream is read twice, side by side: a scout counts what belongs to the next piece, in order
//! of time, and a copier then takes that many items. So each event is in exactly one piece.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::path::PathBuf;

use tracemill_ftrace::TraceDat;
use tracemill_ftrace::write::{FileOption, Pager};
use tracemill_model::{Gap, Source};

use super::draft::{Draft, Lane};
use super::items::{Item, Items};
use super::left_out;
use crate::{Error, NewFile, Options, Summary};

/// All scouts' blocks together hold about this much, and so do the copiers'.
const WINDOW_BUDGET: usize = 8 << 20;

pub struct Split {
    /// The first time that is kept, as it is shown.
    pub from: u64,
    pub to: u64,
    /// Holds for each instance by itself.
    pub limit: Option<Limit>,
    /// The limit holds for each CPU by itself.
    pub is_per_cpu: bool,
    pub cpu: Option<u32>,
    /// The old and the new name of each instance that is kept, if not all are. The top one's is empty.
    pub instances: Option<Vec<(String, String)>>,
    /// Goes on after the first piece. Each gets its number after the output's name.
    pub repeats: bool,
}

#[derive(Clone, Copy)]
pub enum Limit {
    /// After the piece's start.
    Time(u64),
    Events(u64),
    Pages(u64),
}

struct Stream<'a> {
    scout: Items<'a>,
    copier: Items<'a>,
    /// The gaps of earlier pieces that may reach into this one.
    open_gaps: Vec<Gap>,
    /// How many items the piece takes.
    share: u64,
    /// The first and the last time that the piece covers.
    times: (u64, u64),
}

/// Streams that share a limit.
struct Group {
    streams: Vec<usize>,
    /// Of the last event in any piece so far.
    last_time: Option<u64>,
}

pub fn split(trace: &TraceDat, split: &Split, options: &Options<'_>) -> Result<Summary, Error> {
    if trace.is_text() {
        return Err(Error::Refused("a latency tracer's text cannot be split".to_owned()));
    }
    let mut draft = draft(trace, split, options)?;
    let block_size = (WINDOW_BUDGET / draft.slots.len().max(1)).clamp(4 << 10, 256 << 10);
    let mut streams: Vec<Option<Stream<'_>>> = trace.streams().iter().map(|_| None).collect();
    let (mut groups, mut size) = (Vec::new(), 0);
    for slots in draft.slots.chunk_by(|a, b| a.buffer == b.buffer && !split.is_per_cpu) {
        let is_kept = |stream: &usize| {
            split.cpu.zip(trace.streams()[*stream].cpu).is_none_or(|(wanted, cpu)| wanted == cpu)
        };
        let kept: Vec<_> = slots.iter().map(|slot| slot.stream).filter(is_kept).collect();
        for &stream in &kept {
            let items =
                |progress| Items::new(trace, stream, split.from, split.to, block_size, progress);
            let (scout, copier) = (items(&|_| {}), items(options.progress));
            streams[stream] =
                Some(Stream { scout, copier, open_gaps: Vec::new(), share: 0, times: (0, 0) });
            size += trace.streams()[stream].size;
        }
        groups.push(Group { streams: kept, last_time: None });
    }
    (options.start)(size);

    let (inputs, mut total, mut files) = (trace.files(), Summary::default(), Vec::new());
    for number in 1.. {
        let mut path = options.output.as_os_str().to_owned();
        path.push(if split.repeats { format!(".{number:04}") } else { String::new() });
        let path = PathBuf::from(path);
        let file = NewFile::create(&path, &inputs)?;
        let (mut gaps, mut has_more) = (3 * draft.slots.len(), false);
        for group in &mut groups {
            has_more |= group.scout(trace, split, &mut streams, &mut gaps);
        }
        let fill = |index: usize, lane: &mut Lane<'_>| match &mut streams[index] {
            Some(stream) => stream.copy(trace.shown_time(index), split, lane),
            None => {
                lane.leave_out(left_out(None, None));
                Ok(())
            }
        };
        let written = draft.write(file.file(), draft.room_for(gaps), fill);
        let too_small = |_| io::Error::other("its gaps take more room than they ever should");
        let piece = written.and_then(|it| it.map_err(too_small)).map_err(Error::writing(&path))?;
        total = Summary {
            events: total.events + piece.events,
            losses: total.losses + piece.losses,
            ..piece
        };
        files.push(file.close()?);
        if !(split.repeats && has_more) {
            break;
        }
    }
    total.bytes = files.into_iter().map(|file| file.publish()).sum::<Result<_, _>>()?;
    streams.into_iter().flatten().for_each(|it| total.faults.extend(it.copier.faults.first));
    Ok(total)
}

fn draft<'a>(
    trace: &'a TraceDat,
    split: &Split,
    options: &Options<'_>,
) -> Result<Draft<'a>, Error> {
    let mut draft = Draft::new(trace, split.instances.as_deref(), options)?;
    draft.omissions.filters = trace.omissions().map(|it| it.filters.clone()).unwrap_or_default();
    let Some(instances) = &split.instances else { return Ok(draft) };
    let moves_top = instances.iter().any(|(old, new)| old.is_empty() != new.is_empty());
    if moves_top && draft.metadata.option(FileOption::TIME_SHIFT).is_some() {
        let cause =
            "a guest's times are corrected only in its top instance, so that must stay the top one";
        return Err(Error::Refused(cause.to_owned()));
    }
    let is_kept = |stream| draft.slots.iter().any(|slot| slot.stream == stream);
    if !(0..trace.streams().len()).all(is_kept) {
        let flag = |(old, _): &(String, _)| {
            if old.is_empty() { "--top".to_owned() } else { format!("-B {old}") }
        };
        draft.omissions.filters.push(instances.iter().map(flag).collect::<Vec<_>>().join(" "));
    }
    Ok(draft)
}

impl Group {
    /// Gives each stream its share of the next piece, and adds to `gaps` how many that may have.
    /// Returns whether events are left.
    fn scout(
        &mut self,
        trace: &TraceDat,
        split: &Split,
        streams: &mut [Option<Stream<'_>>],
        gaps: &mut usize,
    ) -> bool {
        let mut heads = BinaryHeap::new();
        for &index in &self.streams {
            let Some(stream) = &mut streams[index] else { continue };
            (stream.share, *gaps) = (0, *gaps + stream.open_gaps.len());
            heads.extend(stream.scout.peek().map(|(time, is_gap)| Reverse((time, index, is_gap))));
        }
        let is_first = self.last_time.is_none();
        let mut meter = Meter {
            limit: split.limit,
            start: Some(split.from).filter(|from| is_first && *from > 0),
            pager: self.streams.first().map(|stream| trace.pager(*stream)),
            used: 0,
        };
        let (mut first_time, mut has_more) = (None, false);
        while let Some(Reverse((time, index, is_gap))) = heads.pop()
            && time <= split.to
            && let Some(stream) = &mut streams[index]
            && let Some(item) = stream.scout.look()
        {
            if time >= split.from {
                if !meter.admits(time, item) && first_time.is_some() {
                    has_more = true;
                    break;
                }
                if !is_gap {
                    (first_time, self.last_time) = (first_time.or(Some(time)), Some(time));
                }
            }
            stream.scout.next();
            (stream.share, *gaps) = (stream.share + 1, *gaps + usize::from(is_gap));
            heads.extend(stream.scout.peek().map(|(time, is_gap)| Reverse((time, index, is_gap))));
        }
        let from = first_time.or(self.last_time).filter(|_| !is_first).unwrap_or(split.from);
        let to = self.last_time.filter(|_| has_more).unwrap_or(split.to);
        for index in &self.streams {
            streams[*index].iter_mut().for_each(|stream| stream.times = (from, to));
        }
        has_more
    }
}

/// Measures a piece against its limit.
struct Meter {
    limit: Option<Limit>,
    start: Option<u64>,
    pager: Option<Pager>,
    /// Events or pages.
    used: u64,
}

impl Meter {
    /// Every gap is admitted.
    fn admits(&mut self, shown: u64, item: Item<'_>) -> bool {
        let Item::Event { time, payload } = item else {
            self.pager.iter_mut().for_each(Pager::end_page);
            return true;
        };
        match (self.limit, &mut self.pager) {
            (Some(Limit::Time(length)), _) => {
                shown <= self.start.get_or_insert(shown).saturating_add(length)
            }
            (Some(Limit::Events(most)), _) => {
                self.used += 1;
                self.used <= most
            }
            (Some(Limit::Pages(most)), Some(pager)) => {
                if pager.needs_page(time, payload.len()) {
                    self.used += 1;
                    pager.take();
                }
                pager.event(time, payload);
                self.used <= most
            }
            _ => true,
        }
    }
}

impl Stream<'_> {
    fn copy(
        &mut self,
        shown: impl Fn(u64) -> u64 + Copy,
        split: &Split,
        lane: &mut Lane<'_>,
    ) -> io::Result<()> {
        let (from, to) = self.times;
        if from > 0 {
            lane.leave_out(left_out(None, Some(from)));
        }
        lane.leave_out(left_out(Some(to), None));
        let reaches = |gap: &Gap, time| gap.end.is_none_or(|end| shown(end) >= time);
        let touches = |gap: &Gap| reaches(gap, from) && gap.begin.map(shown) <= Some(to);
        self.open_gaps.iter().filter(|gap| touches(gap)).try_for_each(|gap| lane.gap(*gap))?;
        self.open_gaps.retain(|gap| reaches(gap, to));
        for _ in 0..self.share {
            match self.copier.next() {
                Some(Item::Event { time, payload }) if shown(time) >= split.from => {
                    lane.event(time, payload)?
                }
                Some(Item::Gap(gap)) => {
                    if touches(&gap) {
                        lane.gap(gap)?;
                    }
                    self.open_gaps.extend(Some(gap).filter(|gap| reaches(gap, to)));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
