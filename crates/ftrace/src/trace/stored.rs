//! A trace as its file has it, for those who write it again.

use std::collections::BTreeSet;
use std::path::PathBuf;

use tracemill_model::{Cursor, Fault, FaultKind, Source};

use super::TraceDat;
use crate::cursor::PageCursor;
use crate::write::{Encoding, Metadata, Pager};

impl TraceDat {
    /// All that is needed to write it again, but for the events. This loads every table.
    pub fn metadata(&self) -> Metadata {
        let (mut metadata, faults) =
            self.outline.load(&self.tables.input, self.catalog.files(), &self.notes);
        faults.into_iter().for_each(|fault| self.tables.note(Some(fault)));
        metadata.cpu_count = metadata.cpu_count.max(self.cpu_count());
        metadata
    }

    pub fn encoding(&self) -> Encoding {
        Encoding { version: self.header.version, compression: self.header.compression }
    }

    /// All that are read.
    pub fn files(&self) -> Vec<PathBuf> {
        let inputs = self.data.iter().map(|data| &data.input).chain([&self.tables.input]);
        inputs.map(|input| input.path().to_owned()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Gives the events that [`Source::cursor`] does, with times as the pages have them; and its
    /// gaps, but for [`Self::unmarked_losses`].
    pub fn stored_cursor(&self, stream: usize, from: u64) -> Box<dyn Cursor + '_> {
        let data = &self.data[stream];
        if data.is_text {
            return self.cursor(stream, from);
        }
        let cursor = Box::new(PageCursor::new(data, &self.catalog, from).uncorrected());
        match &self.remarks.omissions {
            Some(omissions) => omissions.cursor(&data.key, cursor),
            None => cursor,
        }
    }

    /// How many lost events only the buffer's statistics tell of.
    pub fn unmarked_losses(&self, stream: usize) -> u64 {
        self.data[stream].unmarked_losses
    }

    /// From a time as a stream's pages have it to the time that is shown.
    pub fn shown_time(&self, stream: usize) -> impl Fn(u64) -> u64 + Copy + '_ {
        let times = &self.data[stream].times;
        move |stored| times.apply(stored)
    }

    /// Makes pages like a stream's.
    pub fn pager(&self, stream: usize) -> Pager {
        Pager::new(self.data[stream].format)
    }

    /// Gives a latency tracer's text to `take`, and returns the first fault in it.
    pub fn stored_text<E>(
        &self,
        stream: usize,
        mut take: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<Option<Fault>, E> {
        let (mut feed, mut bytes, mut fault) = (self.data[stream].feed(), Vec::new(), None);
        while !feed.is_done() {
            let portion = feed.fill(&mut bytes, 0, 1 << 20);
            take(&bytes[..portion.len])?;
            fault = fault.or(portion.fault);
        }
        Ok(fault)
    }

    /// The file's own faults that may have cost something which no stream's gaps tell of.
    pub fn faults_beside_gaps(&self) -> BTreeSet<Fault> {
        let is_short = |data: &super::CpuData| {
            data.is_unfinished || (!data.range.is_empty() && data.range.end > data.input.size())
        };
        // Where one CPU is not known, the cut may have taken others whole.
        let is_cut_shown = self.data.iter().any(is_short)
            && self.streams.iter().all(|stream| stream.cpu.is_some());
        let is_told = |fault: &Fault| {
            matches!(fault.kind, FaultKind::CutOff | FaultKind::Unfinished) && is_cut_shown
        };
        let own = self.tables.faults().into_iter().skip(self.harmless_faults);
        own.filter(|fault| !is_told(fault)).collect()
    }
}
