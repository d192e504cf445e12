//! The output's metadata, the place of each stream in it, and the writing of it all.

use std::fs::File;
use std::io::{self, Seek};
use std::num::NonZeroUsize;

use tracemill_ftrace::write::{BufferInfo, Encoding, FileOption, Metadata, Pager, Writer};
use tracemill_ftrace::{Compression as Algorithm, TraceDat, stream_key};
use tracemill_model::{FaultKind, Gap, GapCause, Omissions, Source};

use super::left_out;
use super::packing::Packing;
use crate::{Compression, Error, Options, Summary};

/// More than a gap's line in the note takes, without its stream's name.
const GAP_SIZE: usize = 128;

pub(super) struct Draft<'a> {
    trace: &'a TraceDat,
    pub metadata: Metadata,
    /// With no gaps yet.
    pub omissions: Omissions,
    encoding: Encoding,
    threads: NonZeroUsize,
    /// In the order of the file.
    pub slots: Vec<Slot>,
    keeps_statistics: bool,
    warnings: Vec<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Slot {
    pub buffer: usize,
    /// `None` for text.
    cpu: Option<u32>,
    pub stream: usize,
}

/// Where one stream's events and gaps go. Times are those of its pages.
pub(super) struct Lane<'a> {
    pager: Pager,
    out: &'a mut dyn FnMut(Vec<u8>) -> io::Result<()>,
    portion: usize,
    key: String,
    shown: &'a dyn Fn(u64) -> u64,
    omissions: &'a mut Omissions,
    pub summary: &'a mut Summary,
}

impl<'a> Draft<'a> {
    /// `instances` has the old and the new name of each one that is kept; the top one's is empty.
    pub fn new(
        trace: &'a TraceDat,
        instances: Option<&[(String, String)]>,
        options: &Options<'_>,
    ) -> Result<Self, Error> {
        let mut metadata = trace.metadata();
        let all = metadata.buffers.iter().map(|it| (it.name.clone(), it.name.clone()));
        let mut names = instances.map_or_else(|| all.collect(), <[_]>::to_vec);
        names.sort_by_key(|(_, new)| !new.is_empty());
        // These go by the instances' names.
        let keeps_statistics = names.iter().all(|(old, new)| old == new);
        metadata.options.retain(|option| match option.id {
            FileOption::CPUSTAT | FileOption::TRACECLOCK => keeps_statistics,
            id => id != FileOption::OMISSIONS && id != FileOption::FIRST_UNNAMED_CPU,
        });
        metadata
            .options
            .extend(trace.faults_beside_gaps().iter().take(100).map(FileOption::inherited));

        let (mut slots, machine_cpus) = (Vec::new(), metadata.cpu_count);
        let old_buffers = std::mem::take(&mut metadata.buffers);
        for (buffer, (old, new)) in names.into_iter().enumerate() {
            let Some(info) = old_buffers.iter().find(|info| info.name == old) else {
                let known: Vec<_> = trace.instances().iter().map(|it| format!("{it:?}")).collect();
                let known = format!("Beside the top one, it has [{}]", known.join(", "));
                return Err(Error::Refused(format!("the trace has no instance {old:?}. {known}")));
            };
            let (mut unnamed, mut seen) = (machine_cpus.., std::collections::BTreeSet::new());
            for (stream, about) in trace.streams().iter().enumerate() {
                if about.instance.as_deref().unwrap_or_default() == old {
                    // Only in a damaged file do two instances have one name.
                    let named = about.cpu.filter(|cpu| seen.insert(*cpu));
                    let cpu = if info.is_text { None } else { named.or_else(|| unnamed.next()) };
                    slots.push(Slot { buffer, cpu, stream });
                }
            }
            metadata.cpu_count = metadata.cpu_count.max(unnamed.start);
            metadata.buffers.push(BufferInfo { name: new, ..info.clone() });
        }
        slots.sort();
        let mut warnings = Vec::new();
        if metadata.cpu_count > machine_cpus {
            let first = FileOption::text(FileOption::FIRST_UNNAMED_CPU, &machine_cpus.to_string());
            metadata.options.push(first);
            warnings.push(format!(
                "the CPU of some events is not known. trace-cmd shows them on made-up CPUs, from \
                {machine_cpus} on"
            ));
        }
        Ok(Self {
            trace,
            encoding: encoding(trace, &metadata, options)?,
            metadata,
            omissions: Omissions::default(),
            threads: options.threads,
            slots,
            keeps_statistics,
            warnings,
        })
    }

    /// The size of a note that has at most so many gaps.
    pub fn room_for(&self, gaps: usize) -> usize {
        // A byte of a name may be spelt with three.
        let name = self.metadata.buffers.iter().map(|buffer| 3 * buffer.name.len()).max();
        FileOption::omissions(&self.omissions).data.len() + gaps * (GAP_SIZE + name.unwrap_or(0))
    }

    /// Has `fill` give each stream's part. The note of omissions stands before the events, in `room`
    /// bytes; if it turns out to need more, the file is of no use, and the error says how many.
    pub fn write(
        &mut self,
        mut file: &File,
        room: usize,
        fill: impl FnMut(usize, &mut Lane<'_>) -> io::Result<()>,
    ) -> io::Result<Result<Summary, usize>> {
        file.set_len(0)?;
        file.rewind()?;
        self.metadata.options.push(FileOption { id: FileOption::OMISSIONS, data: vec![0; room] });
        let writer = Writer::new(file, &self.metadata, self.encoding);
        self.metadata.options.pop();
        std::thread::scope(|scope| {
            let mut packing =
                Packing::new(scope, writer?, self.encoding.compression, self.threads.get())?;
            let (note, summary) = self.write_streams(&mut packing, fill)?;
            if !packing.writer()?.amend(&note)? {
                return Ok(Err(note.data.len()));
            }
            packing.finish().map(|()| Ok(summary))
        })
    }

    fn write_streams(
        &self,
        packing: &mut Packing<'_>,
        mut fill: impl FnMut(usize, &mut Lane<'_>) -> io::Result<()>,
    ) -> io::Result<(FileOption, Summary)> {
        let (trace, mut omissions) = (self.trace, self.omissions.clone());
        let mut summary = Summary { warnings: self.warnings.clone(), ..Summary::default() };
        for slots in self.slots.chunk_by(|a, b| a.buffer == b.buffer) {
            packing.writer()?.buffer(slots[0].buffer)?;
            for &Slot { buffer, cpu, stream } in slots {
                let key = stream_key(&self.metadata.buffers[buffer].name, cpu);
                let Some(cpu) = cpu else {
                    self.copy_text(stream, packing.writer()?, &key, &mut omissions, &mut summary)?;
                    continue;
                };
                packing.writer()?.cpu(cpu)?;
                let mut lane = Lane {
                    pager: trace.pager(stream),
                    portion: packing.portion(),
                    out: &mut |pages| packing.pages(pages),
                    key,
                    shown: &trace.shown_time(stream),
                    omissions: &mut omissions,
                    summary: &mut summary,
                };
                match trace.unmarked_losses(stream) {
                    0 => {}
                    _ if self.keeps_statistics => lane.summary.losses += 1,
                    count => lane.gap(Gap {
                        count: Some(count),
                        ..Gap::new(GapCause::Dropped, None, None)
                    })?,
                }
                fill(stream, &mut lane)?;
                lane.pager.end_page();
                (lane.out)(lane.pager.take())?;
            }
        }
        summary.faults.extend(trace.faults());
        Ok((FileOption::omissions(&omissions), summary))
    }

    /// The lines' numbers are their times.
    fn copy_text(
        &self,
        stream: usize,
        writer: &mut Writer<&File>,
        key: &str,
        omissions: &mut Omissions,
        summary: &mut Summary,
    ) -> io::Result<()> {
        let (mut lines, mut is_in_line) = (0, false);
        let fault = self.trace.stored_text(stream, |text| {
            lines += text.iter().filter(|byte| **byte == b'\n').count() as u64;
            is_in_line = text.last().map_or(is_in_line, |last| *last != b'\n');
            writer.pages(text)
        })?;
        lines += u64::from(is_in_line);
        summary.events += lines;
        let found = fault.as_ref().map(|fault| match fault.kind {
            FaultKind::Damaged => Gap::new(GapCause::Damaged, None, None),
            _ => Gap::new(GapCause::CutOff, Some(lines), None),
        });
        let earlier = self.trace.omissions().into_iter().flat_map(|it| it.gaps(key)).copied();
        for gap in earlier.chain(found) {
            summary.count_gap(&gap);
            omissions.add(key, gap);
        }
        summary.faults.extend(fault);
        Ok(())
    }
}

/// What is not asked for is as in the input, if the rest allows that.
fn encoding(
    trace: &TraceDat,
    metadata: &Metadata,
    options: &Options<'_>,
) -> Result<Encoding, Error> {
    let (old, buffers) = (trace.encoding(), &metadata.buffers);
    let compression = match options.compression {
        None => old.compression.filter(|_| options.file_version != Some(6)),
        Some(Compression::None) => None,
        Some(Compression::Zlib) => Some(Algorithm::Zlib),
        Some(Compression::Zstd) => Some(Algorithm::Zstd),
    };
    let obstacle = if compression.is_some() {
        Some("compression")
    } else if buffers.iter().any(|buffer| buffer.page_size != buffers[0].page_size) {
        Some("instances whose sub-buffers differ in size")
    } else {
        let is_alone = |buffer: &BufferInfo| buffers.len() == 1 && buffer.name.is_empty();
        let is_mixed = buffers.iter().any(|buffer| buffer.is_text && !is_alone(buffer));
        is_mixed.then_some("instances beside a latency tracer's text")
    };
    match (options.file_version, obstacle) {
        (Some(6), Some(obstacle)) => Err(Error::Refused(format!(
            "--file-version 6: that version cannot have {obstacle}. Use version 7"
        ))),
        (Some(version), _) => Ok(Encoding { version, compression }),
        (None, Some(_)) => Ok(Encoding { version: 7, compression }),
        (None, None) => Ok(Encoding { compression, ..old }),
    }
}

impl Lane<'_> {
    #[inline]
    pub fn event(&mut self, time: u64, payload: &[u8]) -> io::Result<()> {
        self.summary.events += 1;
        self.pager.event(time, payload);
        self.pass_on()
    }

    pub fn gap(&mut self, gap: Gap) -> io::Result<()> {
        self.summary.count_gap(&gap);
        if !self.pager.gap(&gap) {
            self.omissions.add(&self.key, gap);
        }
        self.pass_on()
    }

    /// This one has times as they are shown, and at most one of them.
    pub fn leave_out(&mut self, gap: Gap) {
        let stored = match (gap.begin, gap.end) {
            (_, Some(from)) => match first_time(|time| (self.shown)(time) >= from) {
                Some(0) => return,
                end => left_out(None, end),
            },
            (Some(to), None) => match first_time(|time| (self.shown)(time) > to) {
                None => return,
                Some(after) => left_out(after.checked_sub(1), None),
            },
            (None, None) => gap,
        };
        self.omissions.add(&self.key, stored);
    }

    #[inline]
    fn pass_on(&mut self) -> io::Result<()> {
        if self.pager.ready() < self.portion { Ok(()) } else { (self.out)(self.pager.take()) }
    }
}

/// The first for which `is_late` holds, as it does for all after it.
fn first_time(is_late: impl Fn(u64) -> bool) -> Option<u64> {
    let (mut early, mut late) = (0, u64::MAX);
    while early < late {
        let middle = early.midpoint(late);
        if is_late(middle) { late = middle } else { early = middle + 1 }
    }
    Some(late).filter(|late| is_late(*late))
}
