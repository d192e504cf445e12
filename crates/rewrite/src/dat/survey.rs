//! A first pass over all streams in order, which finds the selected events and their tasks' names.
//!
//! Its verdicts, a bit for each event in the selected time, wait in a file beside the output.

use std::collections::hash_map::{Entry, HashMap};
use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::os::unix::fs::FileExt;
use std::path::Path;

use tracemill_engine::{Item, PerTask, Queue, Run, Sequencer, Sieve, Sifted, TaskName};
use tracemill_ftrace::TraceDat;
use tracemill_ftrace::write::FileOption;
use tracemill_model::{Role, Source};

use crate::{Excerpt, Options};

const BLOCK_SIZE: usize = 2048;

pub(super) struct Survey {
    verdicts: Option<Spool>,
    /// As in `saved_cmdlines`.
    names: Vec<u8>,
}

struct Spool {
    file: File,
    size: u64,
    streams: Vec<Bits>,
}

#[derive(Clone, Default)]
struct Bits {
    /// Of the full blocks.
    offsets: Vec<u64>,
    last_block: Vec<u8>,
    count: u64,
}

struct Surveyor<'a> {
    times: RangeInclusive<u64>,
    sieve: Sieve<'a>,
    spool: Option<Spool>,
    /// Each task's name, and whether the selected events tell its name from now on.
    names: PerTask<(TaskName, bool)>,
    tids: Vec<i32>,
    outcome: io::Result<()>,
}

impl Survey {
    /// Without it, an event is selected by its time, and has the name that it has in the input.
    pub fn is_needed(trace: &TraceDat, excerpt: &Excerpt<'_>) -> bool {
        let has_all_cpus = trace.streams().iter().all(|stream| excerpt.has_cpu(stream.cpu));
        excerpt.filters() || excerpt.from > 0 || !has_all_cpus
    }

    pub fn new<'a>(
        trace: &TraceDat,
        excerpt: &'a Excerpt<'a>,
        options: &Options<'_>,
    ) -> io::Result<Self> {
        let spool = || {
            let output = std::path::absolute(options.output)?;
            let file = tempfile::tempfile_in(output.parent().unwrap_or(Path::new("/")))?;
            io::Result::Ok(Spool {
                file,
                size: 0,
                streams: vec![Bits::default(); trace.streams().len()],
            })
        };
        let selector = &excerpt.selector;
        let mut surveyor = Surveyor {
            times: excerpt.from..=excerpt.to,
            sieve: Sieve::new(selector),
            spool: excerpt.filters().then(spool).transpose()?,
            names: PerTask::from_iter([]),
            tids: Vec::new(),
            outcome: Ok(()),
        };
        let (timeline, scope) = (selector.timeline, selector.scope(None));
        // The copy meets the same faults.
        Run { timeline, scope, threads: options.threads, progress: options.progress }
            .feed(&mut surveyor);
        surveyor.outcome?;

        let mut saved = HashMap::new();
        for (tid, name) in trace.saved_task_names() {
            if let Entry::Vacant(entry) = saved.entry(*tid) {
                entry.insert(&**name);
            }
        }
        let mut names = Vec::new();
        for tid in surveyor.tids {
            let name = surveyor.names.get(tid).and_then(|(name, _)| name.get());
            if let Some(name) =
                name.filter(|name| saved.get(&tid) != Some(name) && !name.contains(&b'\n'))
            {
                names.extend([format!("{tid} ").as_bytes(), name, b"\n"].concat());
            }
        }
        Ok(Self { verdicts: surveyor.spool, names })
    }

    /// Stands in for the events that named the tasks, and are left out.
    pub fn task_names(&self) -> Option<FileOption> {
        (!self.names.is_empty())
            .then(|| FileOption { id: FileOption::TASK_NAMES, data: self.names.clone() })
    }

    /// `None` if all in the selected time are selected.
    pub fn verdicts(&self, stream: usize) -> Option<Verdicts<'_>> {
        let Spool { file, streams, .. } = self.verdicts.as_ref()?;
        Some(Verdicts { file, bits: &streams[stream], block: Vec::new(), blocks: 0, given: 0 })
    }
}

impl Sequencer for Surveyor<'_> {
    type Note = ();

    fn take(&mut self, item: Item<'_>, _: &mut Queue<()>) {
        let mut event = match item {
            Item::Event(event) => event,
            Item::Gap { stream, gap } => {
                self.sieve.admit_gap(stream, gap);
                return;
            }
        };
        let Sifted { comm: &name, is_selected, role } = self.sieve.sift(&mut event);
        if let Some(spool) = &mut self.spool
            && self.times.contains(&event.time)
            && let Err(failure) = spool.push(event.stream, is_selected)
        {
            self.outcome = Err(failure);
        }
        if !is_selected || event.tid <= 0 {
            return;
        }
        let is_naming = matches!(role, Role::NamesTasks(_));
        match self.names.get(event.tid) {
            Some((_, true)) => {}
            Some(&(earlier, _)) if is_naming => self.names.set(event.tid, (earlier, true)),
            Some((earlier, _)) if *earlier == name => {}
            Some(_) => self.names.set(event.tid, (name, false)),
            None => {
                self.tids.push(event.tid);
                self.names.set(event.tid, (name, is_naming));
            }
        }
    }
}

impl Spool {
    fn push(&mut self, stream: usize, bit: bool) -> io::Result<()> {
        let bits = &mut self.streams[stream];
        if bits.count.is_multiple_of(8) {
            if bits.last_block.len() == BLOCK_SIZE {
                self.file.write_all_at(&bits.last_block, self.size)?;
                bits.offsets.push(self.size);
                bits.last_block.clear();
                self.size += BLOCK_SIZE as u64;
            }
            bits.last_block.push(0);
        }
        if let Some(byte) = bits.last_block.last_mut() {
            *byte |= u8::from(bit) << (bits.count % 8);
        }
        bits.count += 1;
        Ok(())
    }
}

pub(super) struct Verdicts<'a> {
    file: &'a File,
    bits: &'a Bits,
    block: Vec<u8>,
    /// How many have been loaded.
    blocks: usize,
    /// Of the block's bits.
    given: usize,
}

impl Verdicts<'_> {
    /// False past the last.
    pub fn next(&mut self) -> io::Result<bool> {
        if self.given == 8 * self.block.len() {
            self.block.resize(BLOCK_SIZE, 0);
            match self.bits.offsets.get(self.blocks) {
                Some(offset) => self.file.read_exact_at(&mut self.block, *offset)?,
                None if self.blocks == self.bits.offsets.len() && self.bits.count > 0 => {
                    self.block.clone_from(&self.bits.last_block);
                }
                None => self.block.fill(0),
            }
            (self.blocks, self.given) = (self.blocks + 1, 0);
        }
        let bit = self.block[self.given / 8] >> (self.given % 8) & 1;
        self.given += 1;
        Ok(bit == 1)
    }
}
