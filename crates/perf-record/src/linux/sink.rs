//! Writes records to a file that is always whole, or to a pipe.

use std::fs::File;
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use tracemill_perf::record;
use tracemill_perf::write::{Checkpoint, Destination, LiveFile, Outline, Writer};

use super::compress::Compressor;
use super::encoder;

pub(super) struct Batch {
    pub records: Vec<u8>,
    pub ends_round: bool,
}

pub(super) struct Sink<'a> {
    layout: Layout<'a>,
    compressor: Option<Compressor>,
    /// Of the records as they are stored.
    pub size: u64,
}

enum Layout<'a> {
    File(LiveFile<'a>, &'a File),
    Pipe(Writer<'a>),
}

impl<'a> Sink<'a> {
    /// When this returns, the description and the `first` records can be read, after any crash.
    pub fn new(
        destination: Destination<'a>,
        outline: Outline,
        compression: Option<u8>,
        first: Vec<u8>,
    ) -> io::Result<Self> {
        let page_size = rustix::param::page_size() as u64;
        let layout = match destination {
            Destination::File(file) => Layout::File(LiveFile::new(file, outline, page_size)?, file),
            pipe => Layout::Pipe(Writer::new(pipe, outline)?),
        };
        let compressor = compression.map(Compressor::new).transpose()?;
        let mut sink = Self { layout, compressor, size: 0 };
        let checkpoint = sink.write(Batch { records: first, ends_round: true })?;
        checkpoint.zip(sink.file()).map(|(it, file)| it.publish(file)).transpose()?;
        Ok(sink)
    }

    fn file(&self) -> Option<&'a File> {
        match self.layout {
            Layout::File(_, file) => Some(file),
            Layout::Pipe(_) => None,
        }
    }

    fn write(&mut self, Batch { records, ends_round }: Batch) -> io::Result<Option<Checkpoint>> {
        let mut bytes = match &mut self.compressor {
            Some(compressor) => compressor.pack(&records)?,
            None => records,
        };
        if ends_round {
            bytes.extend(encoder().into_record(record::FINISHED_ROUND, 0).unwrap_or_default());
        }
        self.size += bytes.len() as u64;
        match &mut self.layout {
            Layout::File(file, _) => {
                file.append(&bytes)?;
                ends_round.then(|| file.checkpoint()).transpose()
            }
            Layout::Pipe(pipe) => pipe.write_all(&bytes).and_then(|()| pipe.flush()).map(|()| None),
        }
    }

    /// Writes until the batches end or that fails, and syncs on another thread. Returns the size of
    /// the data.
    pub fn run(mut self, batches: Receiver<Batch>) -> io::Result<u64> {
        let (file, (checkpoints, due)) = (self.file(), mpsc::channel());
        let outcome = thread::scope(|scope| {
            let sync = || file.map_or(Ok(()), move |file| publish_all(due, file));
            let syncing = thread::Builder::new().name("sync".into()).spawn_scoped(scope, sync)?;
            let mut written = Ok(());
            for batch in batches {
                match self.write(batch).map(|due| due.map(|it| checkpoints.send(it))) {
                    Ok(None | Some(Ok(()))) => continue,
                    Ok(Some(Err(_))) => {}
                    Err(error) => written = Err(error),
                }
                break;
            }
            drop(checkpoints);
            written.and(syncing.join().unwrap_or(Err(io::ErrorKind::Other.into())))
        });
        match (self.layout, outcome) {
            (Layout::File(live, _), Ok(())) => live.finish()?,
            (Layout::File(mut live, file), Err(error)) => {
                // What did fit is shown to perf too, if the disk still takes that much.
                _ = live.checkpoint().and_then(|checkpoint| checkpoint.publish(file));
                return Err(error);
            }
            (Layout::Pipe(pipe), outcome) => outcome.and_then(|()| pipe.finish())?,
        }
        Ok(self.size)
    }
}

/// If the disk is slow, only the latest of those that wait is needed.
fn publish_all(due: Receiver<Checkpoint>, file: &File) -> io::Result<()> {
    due.iter().try_for_each(|next| due.try_iter().last().unwrap_or(next).publish(file))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use tracemill_model::{Block, FaultKind, GapCause, Source};
    use tracemill_perf::sample_bit::{CPU, TID, TIME};
    use tracemill_perf::{Attr, PerfData, Settings, attr_flag};

    use super::*;
    use crate::Plan;
    use crate::linux::records::{Origin, Records};
    use crate::linux::target::Target;
    use crate::linux::{ORDER, description};

    fn sink(destination: Destination<'_>, compression: Option<u8>) -> Sink<'_> {
        let attr = encoder().u32(Attr::SOFTWARE).u32(64).u64s(&[0, 1, TID | TIME | CPU, 0]);
        let attr = attr.u64s(&[attr_flag::SAMPLE_ID_ALL, 0, 0]).bytes;
        let attr = Attr { name: Some("mine".to_owned()), ..Attr::parse(&attr, ORDER, vec![1]) };
        let target = Target { online: vec![0], cpus: vec![0], threads: vec![None] };
        let plan = Plan { compression, ..Plan::default() };
        let outline = description::outline(&plan, &target, vec![attr]);
        Sink::new(destination, outline, compression, Vec::new()).unwrap()
    }

    /// Samples at 10 and 20, and between them a loss of 5, which is summed up with 2 more.
    fn batch() -> Batch {
        let sample = |time| encoder().u64s(&[0, time, 0]).into_record(record::SAMPLE, 1).unwrap();
        let mut records = Records::new(false);
        records.bytes.extend(sample(10));
        records.sum_of_losses(3, 0, 1);
        records.loss(5, Origin { time: 15, cpu: 0, id: 1 });
        records.sum_of_losses(4, 0, 1);
        records.bytes.extend(sample(20));
        Batch { records: records.bytes, ends_round: true }
    }

    /// The gaps, and the faults.
    fn read(path: &Path) -> (Vec<(GapCause, Option<u64>)>, Vec<FaultKind>) {
        let (trace, mut block) =
            (PerfData::open(path, Settings::default()).unwrap(), Block::default());
        assert!(!trace.cursor(0, 0).read(&mut block, 1 << 20));
        assert_eq!((&*trace.event_names()[0].name, trace.tally().unwrap().samples), ("mine", 2));
        let faults = trace.faults().into_iter().chain(block.faults).map(|fault| fault.kind);
        (block.gaps.iter().map(|gap| (gap.cause, gap.count)).collect(), faults.collect())
    }

    const LOSSES: [(GapCause, Option<u64>); 2] =
        [(GapCause::Dropped, Some(5)), (GapCause::Dropped, Some(2))];

    #[test]
    fn files_and_pipes_are_read_back_with_no_loss_counted_twice() {
        for (is_pipe, compression) in
            [(false, None), (false, Some(1)), (true, None), (true, Some(3))]
        {
            let mut file = tempfile::NamedTempFile::new().unwrap();
            let (sender, batches) = mpsc::channel();
            sender.send(batch()).unwrap();
            drop(sender);
            let destination = if is_pipe {
                Destination::Pipe(&mut file)
            } else {
                Destination::File(file.as_file())
            };
            sink(destination, compression).run(batches).unwrap();
            assert_eq!(read(file.path()), (LOSSES.to_vec(), vec![]));
        }
    }

    #[test]
    fn a_file_that_is_not_finished_has_what_was_written_and_says_so() {
        for compression in [None, Some(1)] {
            let file = tempfile::NamedTempFile::new().unwrap();
            sink(Destination::File(file.as_file()), compression).write(batch()).unwrap();
            let gaps = [&LOSSES[..], &[(GapCause::CutOff, None)]].concat();
            assert_eq!(read(file.path()), (gaps, vec![FaultKind::Unfinished]));
        }
    }
}
