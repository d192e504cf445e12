//! What a local file needs, to take over in the middle of a recording.

use std::collections::BTreeMap;
use std::mem;

use tracemill_ftrace::write::{FileOption, Metadata};
use tracemill_store::{Error, Lane, Sink, Store, Update};

use super::Options;
use super::backlog::Backlog;
use crate::message::Message;

/// The sum of all updates so far, whether the collector has them or not.
pub(super) struct Knowledge {
    metadata: Metadata,
    task_names: BTreeMap<i32, Vec<u8>>,
    stats: BTreeMap<Lane, String>,
    is_held: bool,
}

impl Knowledge {
    pub fn new(metadata: Metadata) -> Self {
        Self { metadata, task_names: BTreeMap::new(), stats: BTreeMap::new(), is_held: false }
    }

    /// Says whether the update is worth sending.
    pub fn learn(&mut self, update: &Update) -> bool {
        let replace =
            |old: &mut Vec<u8>, new: &Vec<u8>| (old != new).then(|| old.clone_from(new)).is_some();
        match update {
            Update::Kallsyms(table) => return replace(&mut self.metadata.kallsyms, table),
            Update::PrintkFormats(table) => {
                return replace(&mut self.metadata.printk_formats, table);
            }
            Update::Option(option) => self.metadata.options.push(option.clone()),
            Update::TaskNames(names) => self.task_names.extend(names.iter().cloned()),
            Update::Stats(lane, text) => _ = self.stats.insert(*lane, text.clone()),
            Update::Hold => self.is_held = true,
            Update::Drained(..) | Update::Lacks(..) => {}
        }
        true
    }

    /// `destination` has the pages that the backlog has forgotten.
    pub fn create_store(
        &mut self,
        options: &Options,
        backlog: &Backlog,
        destination: &str,
    ) -> Result<Store, Error> {
        if !backlog.forgotten.is_empty() {
            let note = format!(
                "This file continues a recording whose earlier events went to {destination}."
            );
            self.metadata.options.push(FileOption::text(FileOption::CAVEAT, &note));
        }
        Store::create(&options.fallback, &self.metadata, options.settings)
    }

    pub fn fill(&mut self, store: &Store, backlog: Backlog) -> Result<(), Error> {
        if self.is_held {
            store.update(Update::Hold)?;
        }
        for (lane, time) in &backlog.forgotten {
            store.update(Update::Lacks(*lane, *time))?;
        }
        store.update(Update::TaskNames(mem::take(&mut self.task_names).into_iter().collect()))?;
        for message in backlog.into_messages() {
            match &*message {
                Message::Chunk(lane, chunk) => store.append_chunk(*lane, chunk)?,
                Message::Update(time @ (Update::Drained(..) | Update::Lacks(..))) => {
                    store.update(time.clone())?;
                }
                _ => {}
            }
        }
        let mut stats = mem::take(&mut self.stats).into_iter();
        stats.try_for_each(|(lane, text)| store.update(Update::Stats(lane, text)))
    }
}
