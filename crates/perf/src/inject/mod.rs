//! Writes a recording again, with build-ids.
//!
//! It is read before anything is written, to learn what is mapped and hit. So build-ids come before
//! all samples, and no record has to change its place.

mod hits;
mod identify;
pub(crate) mod outline;

use std::io::{self, Write};
use std::ops::Range;

use tracemill_input::{Input, as_index};
use tracemill_model::Fault;
use tracemill_symbols::BuildId;

use self::hits::Hits;
use self::identify::Identities;
use crate::machine::Machine;
use crate::record::{self, HEADER_SIZE, Record, misc};
use crate::write::{Destination, Encoder, Writer};
use crate::{PerfData, Run, simpleperf};

const COPY_SIZE: u64 = 1 << 20;

/// Where build-ids are put.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// In a file's table, or in a pipe's records for them.
    Table,
    /// In the records of the mappings.
    Mappings,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Injection {
    /// `None` adds no build-ids.
    pub placement: Option<Placement>,
    /// Only for what samples refer to. With [`Placement::Mappings`], programs' other mappings go.
    pub is_for_hits: bool,
}

/// Is told what a rewriting meets on its way.
pub struct Observer<'a> {
    /// How many more bytes were read, of [`Injection::passes`] times the recording's size.
    pub progress: &'a dyn Fn(u64),
    /// Bytes that could not be read, and are left out.
    pub fault: &'a mut dyn FnMut(Fault),
}

struct Copier<'a, 'w> {
    writer: Writer<'w>,
    /// With [`Placement::Mappings`].
    mappings: Option<(Machine<'a>, &'a Identities, Option<&'a Hits>)>,
    /// Each thread of a recorder has rounds of its own, which say nothing of the others' records.
    keeps_rounds: bool,
}

impl Injection {
    pub fn passes(self) -> u64 {
        2 + u64::from(self.is_for_hits)
    }

    /// Returns the numbers of the feature sections that were too large for a pipe.
    pub fn run(
        self,
        trace: &PerfData,
        destination: Destination<'_>,
        observer: &mut Observer<'_>,
    ) -> io::Result<Vec<u64>> {
        let hits = self.is_for_hits.then(|| Hits::find(trace, observer.progress));
        let mut identities = Identities::recorded(trace, observer.progress);
        if self.placement.is_some() {
            identities.look_up(trace, hits.as_ref());
        }
        let table = identities.table(trace, self.placement == Some(Placement::Table));
        let mut copier = Copier {
            writer: Writer::new(destination, outline::of(trace, table))?,
            mappings: (self.placement == Some(Placement::Mappings))
                .then(|| (trace.machine(), &identities, hits.as_ref())),
            keeps_rounds: trace.inputs().len() == 1,
        };
        trace.for_each_run(observer.progress, |input, run| match run {
            Ok(run) => copier.copy(input, &run),
            Err(fault) => {
                (observer.fault)(fault);
                Ok(())
            }
        })?;
        let left_out = std::mem::take(&mut copier.writer.left_out);
        copier.writer.finish().map(|()| left_out)
    }
}

impl Copier<'_, '_> {
    fn copy(&mut self, input: &Input, run: &Run<'_>) -> io::Result<()> {
        for (_, record) in run.records() {
            match record.kind {
                record::FINISHED_ROUND if !self.keeps_rounds => {}
                record::MMAP | record::MMAP2 => self.copy_mapping(&record)?,
                _ => copy_record(input, run, &record, &mut self.writer)?,
            }
        }
        Ok(())
    }

    fn copy_mapping(&mut self, record: &Record<'_>) -> io::Result<()> {
        let mut rewritten = None;
        if let Some((machine, identities, hits)) = &mut self.mappings
            && let Some(start) = machine.start_of(record)
        {
            // The kernel's mappings also place the symbols in tracepoints' fields.
            if start.mode == misc::USER && hits.is_some_and(|hits| !hits.has_mapping(start)) {
                return Ok(());
            }
            let id = start.binary.and_then(|binary| identities.of(binary));
            rewritten = id.and_then(|id| with_build_id(record, id));
        }
        self.writer.write_all(rewritten.as_deref().unwrap_or(record.bytes))
    }
}

/// With the data that follows it in its run.
pub(crate) fn copy_record(
    input: &Input,
    run: &Run<'_>,
    record: &Record<'_>,
    writer: &mut Writer<'_>,
) -> io::Result<()> {
    match record.kind {
        // The writer has described the recording.
        record::HEADER_ATTR..=record::HEADER_BUILD_ID | record::HEADER_FEATURE => Ok(()),
        // The feed tells of the cut.
        _ if run.trailer.end > input.size() => Ok(()),
        record::AUXTRACE => {
            writer.begin_hardware_trace(record)?;
            copy_bytes(input, run.trailer.clone(), writer)
        }
        kind if simpleperf::RECORDS.contains(&kind) => {
            copy_bytes(input, run.offset..run.trailer.end, writer)
        }
        // Old recorders did not pad their own records, which perf now refuses.
        kind if !record.bytes.len().is_multiple_of(8) && record::is_known(kind) => {
            let body = Encoder::new(record.order).raw(record.body().rest).aligned();
            writer.write_all(body.into_record(kind, record.misc).as_deref().unwrap_or(record.bytes))
        }
        _ => writer.write_all(record.bytes),
    }
}

fn copy_bytes(input: &Input, mut range: Range<u64>, writer: &mut Writer<'_>) -> io::Result<()> {
    let mut buffer = Vec::new();
    while !range.is_empty() {
        buffer.resize(as_index(COPY_SIZE.min(range.end - range.start)), 0);
        if input.read_at(range.start, &mut buffer) != Ok(buffer.len()) {
            let cause = format!("{} cannot be read at offset {}", input.name(), range.start);
            return Err(io::Error::other(cause));
        }
        writer.write_all(&buffer)?;
        range.start += buffer.len() as u64;
    }
    Ok(())
}

/// The `MMAP2` record that has `id` in place of a device and an inode. `None` if it has one already.
fn with_build_id(record: &Record<'_>, id: BuildId) -> Option<Vec<u8>> {
    const PROT_READ: u32 = 1;
    const PROT_EXEC: u32 = 4;
    if record::Mmap::parse(record)?.build_id.and_then(BuildId::new).is_some() {
        return None;
    }
    let (task_and_range, rest) = record.bytes.get(HEADER_SIZE..)?.split_at_checked(32)?;
    let body = Encoder::new(record.order).raw(task_and_range);
    let body = body.padded(&[id.as_bytes().len().try_into().ok()?], 4).padded(id.as_bytes(), 20);
    let body = match record.kind {
        record::MMAP2 => body.raw(rest.get(24..)?),
        _ if record.misc & misc::MMAP_DATA != 0 => body.u32(PROT_READ).u32(0).raw(rest),
        _ => body.u32(PROT_READ | PROT_EXEC).u32(0).raw(rest),
    };
    body.into_record(record::MMAP2, record.misc | misc::MMAP_BUILD_ID)
}
