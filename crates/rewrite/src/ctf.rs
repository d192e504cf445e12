//! Writes CTF traces again.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracemill_ctf::CtfTrace;
use tracemill_ctf::copy::{Plan, StreamCopy, Task, TraceCopy};
use tracemill_engine::{Event, Sieve, TaskName};
use tracemill_model::{Block, Fault, FaultKind, Gap, GapCause, Omissions, Source, Stub, TypeId};

use crate::{Error, Excerpt, NewFolder, Options, Summary};

struct Copier<'a> {
    excerpt: &'a Excerpt<'a>,
    progress: &'a dyn Fn(u64),
    sieve: Sieve<'a>,
    /// The timeline's numbers for the first stream and the first type of the trace at hand.
    first_stream: usize,
    first_type: u32,
    bridges: u64,
    summary: Summary,
}

pub(crate) fn write<'a>(
    traces: &[Arc<CtfTrace>],
    inputs: &[PathBuf],
    excerpt: &'a Excerpt<'a>,
    options: &Options<'a>,
) -> Result<Summary, Error> {
    options.refuse_file_version("CTF traces keep their version")?;
    if options.compression.is_some_and(|it| it != crate::Compression::None) {
        let cause = "--compression does not apply to CTF, which has none that its readers take. \
            Leave it out, and pack the folder with tar";
        return Err(Error::Refused(cause.to_owned()));
    }
    let folders = traces.iter().flat_map(|trace| trace.folders());
    let mut read = Vec::from_iter(inputs.iter().chain(folders).map(PathBuf::as_path));
    for trace in traces {
        read.extend((0..trace.streams().len()).map(|stream| trace.identity(stream).first_file));
    }
    let output = NewFolder::create(options.output, &read)?;
    let mut copier = Copier {
        excerpt,
        progress: options.progress,
        sieve: Sieve::new(&excerpt.selector),
        first_stream: 0,
        first_type: 0,
        bridges: 0,
        summary: Summary::default(),
    };
    (options.start)(excerpt.selector.timeline.streams().map(|stream| stream.size).sum());
    for trace in traces {
        let lacks_files = trace.faults().iter().any(|fault| costs_streams(fault, traces));
        let folder = output.path().join(place(&trace.folders()[0], inputs));
        copier.copy(trace, &folder, lacks_files).map_err(Error::writing(options.output))?;
    }
    let Copier { mut summary, bridges, .. } = copier;
    if bridges > 0 {
        summary.events += bridges;
        summary.warnings.push(format!(
            "{bridges} of the events were not selected, but must stay: this trace's timestamps \
            are short, and those of later events would be wrong without them"
        ));
    }
    summary.faults = summary.faults.with_those_of(excerpt.selector.timeline);
    Ok(Summary { bytes: output.finish()?, ..summary })
}

/// Where a trace lies below the input that it was found in. Several inputs get a folder each.
fn place(folder: &Path, inputs: &[PathBuf]) -> PathBuf {
    let below = |input: &PathBuf| {
        let name = input.file_name().filter(|_| inputs.len() > 1).unwrap_or_default();
        Some(Path::new(name).join(folder.strip_prefix(input).ok()?))
    };
    // An input can also be the metadata.
    let own_name = folder.file_name().filter(|_| inputs.len() > 1).unwrap_or_default();
    inputs.iter().find_map(below).unwrap_or_else(|| own_name.into())
}

/// Whether there may be streams that no trace has, and that so have no gaps of their own.
fn costs_streams(fault: &Fault, traces: &[Arc<CtfTrace>]) -> bool {
    let mut folders = traces.iter().flat_map(|trace| trace.folders());
    fault.kind != FaultKind::Metadata
        || !folders.any(|folder| Path::new(&fault.file).parent() == Some(folder))
}

impl Copier<'_> {
    fn copy(&mut self, trace: &CtfTrace, folder: &Path, lacks_files: bool) -> io::Result<()> {
        let (excerpt, copy) = (self.excerpt, TraceCopy::create(trace, folder)?);
        let plan = Plan {
            seek: excerpt.selector.scope(None).from,
            times: (excerpt.from, excerpt.to),
            is_everything: excerpt.is_everything(),
            has_gap: &|cpu, gap| excerpt.has_gap(cpu, gap),
            splits: 0.into(),
        };
        let mut omissions = excerpt.omissions(trace);
        let mut streams = Vec::new();
        for (index, stream) in trace.streams().iter().enumerate() {
            let stream_copy =
                StreamCopy::create(&copy, index, &plan, !excerpt.has_cpu(stream.cpu))?;
            let key = stream_copy.key();
            let earlier = trace.omissions().into_iter().flat_map(|earlier| earlier.gaps(&key));
            for gap in earlier.filter(|gap| excerpt.has_gap(stream.cpu, gap)) {
                self.summary.keep_gap(&mut omissions, &key, *gap);
            }
            streams.push(stream_copy);
        }
        self.merge(trace, &mut streams, &mut omissions)?;
        for (stream_copy, stream) in streams.into_iter().zip(trace.streams()) {
            let copied = stream_copy.finish()?;
            self.bridges += copied.bridges;
            for (key, gaps) in copied.files {
                for gap in gaps.into_iter().chain(excerpt.left_out(stream.cpu)) {
                    self.summary.keep_gap(&mut omissions, &key, gap);
                }
            }
        }
        if lacks_files {
            let (key, gap) =
                (copy.add_empty_stream("unreadable")?, Gap::new(GapCause::Damaged, None, None));
            self.summary.keep_gap(&mut omissions, &key, gap);
        }
        self.first_stream += trace.streams().len();
        self.first_type += u32::try_from(trace.event_names().len()).map_err(io::Error::other)?;
        copy.finish(&omissions)
    }

    /// An event's task can depend on earlier events of any stream, so all are read in order of time.
    fn merge(
        &mut self,
        trace: &CtfTrace,
        streams: &mut [StreamCopy<'_>],
        omissions: &mut Omissions,
    ) -> io::Result<()> {
        let (excerpt, mut heads, mut stubs) = (self.excerpt, BinaryHeap::new(), Vec::new());
        for (index, stream) in streams.iter_mut().enumerate() {
            stubs.push(self.next_stub(stream)?);
            heads.extend(stubs[index].map(|stub| Reverse((stub.time, index))));
        }
        let mut cpus_left_out = BTreeSet::new();
        while let Some(Reverse((_, index))) = heads.pop()
            && let Some(stub) = stubs[index]
        {
            let (stream, cpu) = (&mut streams[index], trace.streams()[index].cpu);
            if let Some(gap) = stream.block.gap(&stub) {
                self.sieve.admit_gap(self.first_stream + index, gap);
                match gap.cause {
                    _ if !excerpt.has_gap(cpu, gap) => {}
                    GapCause::Dropped | GapCause::Overwritten => self.summary.count_gap(gap),
                    _ => self.summary.keep_gap(omissions, &stream.key(), *gap),
                }
            } else if stub.time > excerpt.to {
                continue;
            } else {
                let payload = stub.payload(&stream.block.bytes);
                let own_cpu = || trace.event_type(stub.type_id).context.cpu(payload, cpu);
                if cpu.is_none() && !excerpt.has_cpu(own_cpu()) {
                    cpus_left_out.insert((index, own_cpu()));
                }
                let (is_kept, task) = self.judge(index, &stub, payload);
                stream.take(is_kept, task)?;
            }
            stubs[index] = self.next_stub(stream)?;
            heads.extend(stubs[index].map(|stub| Reverse((stub.time, index))));
        }
        for (index, cpu) in cpus_left_out {
            let gap = Gap { cpu, ..Gap::new(GapCause::LeftOut, None, None) };
            omissions.add(&streams[index].key(), gap);
        }
        Ok(())
    }

    fn next_stub(&mut self, stream: &mut StreamCopy<'_>) -> io::Result<Option<Stub>> {
        stream.next_stub(|block: &mut Block| {
            self.summary.faults.extend(block.faults.drain(..));
            (self.progress)(block.stored_size);
        })
    }

    fn judge(&mut self, stream: usize, stub: &Stub, payload: &[u8]) -> (bool, Task) {
        let (stream, type_id) =
            (self.first_stream + stream, TypeId(self.first_type + stub.type_id.0));
        let mut event = Event { time: stub.time, stream, type_id, tid: stub.tid, payload };
        let name = self.sieve.admit(&mut event);
        self.summary.events += u64::from(name.is_some());
        let text = name.and_then(TaskName::get).unwrap_or_default();
        (name.is_some(), Task::new(event.tid, text))
    }
}
