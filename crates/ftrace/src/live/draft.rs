//! Lays out the trace.dat that a recording's parts make.
//!
//! That is the head, whose last option already points to its own end; options with the tables of
//! CPUs; the sections that were learnt on the way; and the events. All but the chunks is made here.

use std::collections::BTreeMap;
use std::io;

use tracemill_model::{ByteOrder, Gap, GapCause, Omissions};

use super::messages::{About, Buffer, Journal, Plan, Run, Share};
use super::place::LAYOUT;
use super::{CUT_SHORT, Parts, Segment, segment};
use crate::feed::{CHUNK_COUNT_SIZE, CHUNK_HEADER_SIZE};
use crate::write::bytes::{Bytes, number};
use crate::write::head::{BUFFER, Head, OPTIONS, PlannedBuffer, section_header};
use crate::write::{Encoding, FileOption, Metadata, Packer};
use crate::{Compression, stream_key};

const SECTION_HEADER_SIZE: u64 = 16;

/// The start of the trace.dat, and what else must be known to go on with it.
pub fn head(metadata: &Metadata) -> io::Result<(Vec<u8>, About)> {
    let encoding = Encoding { version: 7, compression: Some(Compression::Zstd) };
    let Head { out, buffers, next_options, .. } = Head::new(metadata, encoding, true)?;
    let (head_size, mut bytes) = (out.len(), out.bytes);
    let pointer = tracemill_input::as_index(next_options);
    bytes[pointer..][..8].copy_from_slice(&number(metadata.order, 8, head_size)?);
    let added = buffers.len() - metadata.buffers.len();
    let buffer = |(index, PlannedBuffer { info, description, .. })| Buffer {
        name: info.name,
        clock: info.clock,
        page_size: info.page_size,
        description,
        is_recorded: index >= added,
    };
    let about = About {
        layout: LAYOUT,
        is_big_endian: metadata.order == ByteOrder::Big,
        cpu_count: metadata.cpu_count,
        head_size,
        buffers: buffers.into_iter().enumerate().map(buffer).collect(),
    };
    if !about.is_within_limits() || metadata.buffers.iter().any(|buffer| buffer.is_text) {
        let cause = "its buffers are too many, have no CPUs, or do not hold pages";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
    }
    Ok((bytes, about))
}

/// A whole section with the symbols, the printk formats or the task names.
pub fn packed_text(order: ByteOrder, id: u16, text: &[u8]) -> io::Result<Vec<u8>> {
    let [mut contents, mut sized, mut section] = [(); 3].map(|()| Bytes::new(order));
    contents.counted(if id == Journal::CMDLINES { 8 } else { 4 }, text)?;
    let mut packed = Vec::new();
    Packer::with_level(Compression::Zstd, 1)?.pack(&contents.bytes, &mut packed)?;
    sized.number(4, packed.len() as u64)?.number(4, contents.len())?.raw(&packed);
    section_header(&mut section, id, true, 0)?.counted(8, &sized.bytes)?;
    Ok(section.bytes)
}

pub struct Draft {
    pub plan: Plan,
    /// What the file has beside its head and its chunks, by offset. The rest is zeros.
    pub pieces: Vec<(u64, Vec<u8>)>,
}

/// What the log has of a lane.
#[derive(Default)]
struct Lane {
    /// With no offsets yet.
    runs: Vec<Run>,
    chunks: u64,
    /// The position after the last run.
    end: u64,
    /// Up to which its events are here or accounted for by a gap.
    last_time: Option<u64>,
    gaps: Vec<Gap>,
}

impl Lane {
    fn new(journal: &Journal, buffer: u32, lane: u32) -> Self {
        let end = journal.starts.get(&lane).copied().unwrap_or(0);
        let lacks = journal.lacks.get(&lane).map(|time| time.saturating_add(1));
        // Also for a lane that had nothing to drop, so that all cover the same time.
        let window = journal.window_begins.get(&buffer).copied();
        let gap = match window {
            Some(_) => Some(Gap::new(GapCause::Expired, None, window.max(lacks))),
            None => lacks.map(|_| Gap::new(GapCause::LeftOut, None, lacks)),
        };
        Self {
            end,
            last_time: window.max(lacks),
            gaps: gap.into_iter().collect(),
            ..Self::default()
        }
    }

    fn add(&mut self, order: ByteOrder, segment: &Segment, share: &Share) {
        let Share { lane, position, size, .. } = *share;
        match self.runs.last_mut() {
            _ if position < self.end => return,
            Some(run) if position == self.end => run.size += size,
            _ => self.runs.push(Run { lane, position, size, offset: 0 }),
        }
        if position > self.end {
            let end = first_time(order, segment, share).unwrap_or(share.last_time);
            let begin = self.last_time.map(|time| time.min(end));
            self.gaps.push(Gap::new(GapCause::Damaged, begin, Some(end)));
        }
        self.chunks += u64::from(share.chunks);
        (self.end, self.last_time) = (position + size, Some(share.last_time));
    }

    fn close(&mut self, journal: &Journal, lane: u32) {
        if journal.ends.get(&lane).is_some_and(|synced| *synced > self.end) {
            self.gaps.push(Gap::new(GapCause::Damaged, self.last_time, None));
        } else if journal.ending.as_deref() != Some("") {
            let drained = journal.drained.get(&lane).and_then(|time| time.checked_sub(1));
            self.gaps.push(Gap::new(GapCause::CutOff, self.last_time.max(drained), None));
        }
    }
}

fn first_time(order: ByteOrder, segment: &Segment, share: &Share) -> Option<u64> {
    let first = *segment.extents(share).first()?;
    let (chunk, mut time) = (segment::read(&segment.input, first.offset, first.size)?, Vec::new());
    let packed = chunk.get(tracemill_input::as_index(CHUNK_HEADER_SIZE)..)?;
    (Compression::Zstd.unpack_prefix(packed, 8, &mut time).ok()? == 8).then(|| order.read(&time))
}

/// A buffer, and each CPU that was recorded with the number of its lane.
type Lanes<'a> = (&'a Buffer, Vec<(u32, Lane)>);

fn lanes(Parts { about, journal, segments, .. }: &Parts) -> Vec<Lanes<'_>> {
    let cpu_count = about.cpu_count;
    let mut buffers: Vec<Lanes<'_>> = Vec::new();
    for (index, buffer) in (0..).zip(&about.buffers) {
        let numbers = (index * cpu_count..(index + 1) * cpu_count).filter(|_| buffer.is_recorded);
        buffers
            .push((buffer, numbers.map(|lane| (lane, Lane::new(journal, index, lane))).collect()));
    }
    for segment in segments {
        for share in &segment.shares {
            let (index, cpu) =
                ((share.lane / cpu_count) as usize, (share.lane % cpu_count) as usize);
            if let Some((_, lane)) = buffers.get_mut(index).and_then(|it| it.1.get_mut(cpu)) {
                lane.add(about.order(), segment, share);
            }
        }
    }
    let all = buffers.iter_mut().flat_map(|(_, lanes)| lanes);
    all.for_each(|(number, lane)| lane.close(journal, *number));
    buffers
}

impl Draft {
    pub fn new(parts: &Parts) -> io::Result<Self> {
        let (order, buffers) = (parts.about.order(), lanes(parts));
        let (notes, sections) = (notes(parts, &buffers)?, sections(parts)?);
        // The options come first and point to what follows, but their size does not depend on where.
        let lay_out = |options_size: u64| {
            let plan = Plan { size: parts.about.head_size + options_size, runs: Vec::new() };
            let (mut draft, mut options) = (Self { plan, pieces: Vec::new() }, Bytes::new(order));
            options.raw(&notes);
            for (id, section) in &sections {
                options.option(*id, &number(order, 8, draft.push(section.clone()))?)?;
            }
            for buffer in &buffers {
                options.option(BUFFER, &draft.push_buffer(order, buffer)?)?;
            }
            options.option(OPTIONS, &[0; 8])?;
            let mut section = Bytes::new(order);
            section_header(&mut section, OPTIONS, false, 0)?.counted(8, &options.bytes)?;
            io::Result::Ok((draft, section))
        };
        let (mut draft, options) = lay_out(lay_out(0)?.1.len())?;
        draft.pieces.push((parts.about.head_size, options.bytes));
        draft.pieces.sort_unstable_by_key(|(offset, _)| *offset);
        Ok(draft)
    }

    /// Returns their offset.
    fn push(&mut self, bytes: Vec<u8>) -> u64 {
        let offset = self.plan.size;
        self.plan.size += bytes.len() as u64;
        self.pieces.push((offset, bytes));
        offset
    }

    /// Returns the option that describes it.
    fn push_buffer(
        &mut self,
        order: ByteOrder,
        (buffer, lanes): &Lanes<'_>,
    ) -> io::Result<Vec<u8>> {
        let (start, [mut option, mut header]) =
            (self.plan.size, [(); 2].map(|()| Bytes::new(order)));
        self.plan.size += SECTION_HEADER_SIZE;
        option.number(8, start)?.name(&buffer.name).name(&buffer.clock);
        option.number(4, buffer.page_size.into())?.number(4, lanes.len() as u64)?;
        for (cpu, (_, lane)) in (0..).zip(lanes) {
            let (mut offset, mut size) = (0, 0);
            if !lane.runs.is_empty() {
                self.plan.size = self.plan.size.next_multiple_of(buffer.page_size.into());
                offset = self.push(number(order, 4, lane.chunks)?);
                size = CHUNK_COUNT_SIZE;
            }
            for run in &lane.runs {
                self.plan.runs.push(Run { offset: self.plan.size, ..*run });
                self.plan.size += run.size;
                size += run.size;
            }
            option.number(4, cpu)?.number(8, offset)?.number(8, size)?;
        }
        let size = self.plan.size - start - SECTION_HEADER_SIZE;
        section_header(&mut header, BUFFER, true, buffer.description)?.number(8, size)?;
        self.pieces.push((start, header.bytes));
        Ok(option.bytes)
    }
}

/// The options that point to nothing.
fn notes(Parts { about, journal, .. }: &Parts, buffers: &[Lanes<'_>]) -> io::Result<Vec<u8>> {
    let (mut options, mut omissions) = (Vec::new(), Omissions::default());
    for (buffer, lanes) in buffers {
        if !buffer.name.is_empty() && !journal.stats.is_empty() {
            options.push(FileOption::instance_stats(&buffer.name));
        }
        for (cpu, (number, lane)) in (0..).zip(lanes) {
            options.extend(journal.stats.get(number).map(|text| FileOption::cpu_stats(cpu, text)));
            let key = stream_key(&buffer.name, Some(cpu));
            lane.gaps.iter().for_each(|gap| omissions.add(&key, *gap));
        }
    }
    if !omissions.is_empty() {
        options.push(FileOption::omissions(&omissions));
    }
    let why = journal.ending.as_deref().unwrap_or("the recorder did not finish");
    options.extend((!why.is_empty()).then(|| FileOption::text(CUT_SHORT, why)));
    let mut out = Bytes::new(about.order());
    for added in &journal.options {
        out.number(2, added.id.into())?.counted(4, &added.data)?;
    }
    options.iter().try_for_each(|option| out.option(option.id, &option.data).map(drop))?;
    Ok(out.bytes)
}

fn sections(Parts { about, journal, .. }: &Parts) -> io::Result<BTreeMap<u16, Vec<u8>>> {
    let known = |id: u16| Some((id, journal.sections.get(&id.into())?.clone()));
    let mut sections: BTreeMap<_, _> =
        [Journal::KALLSYMS, Journal::PRINTK].into_iter().filter_map(known).collect();
    let line = |(pid, name): (&i32, &Vec<u8>)| [format!("{pid} ").as_bytes(), name, b"\n"].concat();
    let names: Vec<u8> = journal.task_names.iter().flat_map(line).collect();
    if !names.is_empty() {
        sections.insert(Journal::CMDLINES, packed_text(about.order(), Journal::CMDLINES, &names)?);
    }
    Ok(sections)
}
