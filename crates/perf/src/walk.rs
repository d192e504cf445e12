//! Passes over a whole recording, on one thread.

use tracemill_input::Input;
use tracemill_model::{Block, Fault, Source, Stub};

use crate::{PerfData, Run, Sample};

const BLOCK_SIZE: usize = 256 << 10;

impl PerfData {
    /// Gives `visit` the runs and faults of all inputs, and `progress` the bytes that each took.
    pub fn for_each_run<E>(
        &self,
        progress: &dyn Fn(u64),
        mut visit: impl FnMut(&Input, Result<Run<'_>, Fault>) -> Result<(), E>,
    ) -> Result<(), E> {
        for (input, mut feed) in self.inputs().iter().zip((0..).map_while(|file| self.feed(file))) {
            let mut position = feed.position();
            while let Some(run) = feed.next_run() {
                visit(input, run)?;
                progress(feed.position().saturating_sub(position));
                position = feed.position();
            }
        }
        Ok(())
    }

    /// Gives `visit` the samples and the kernel's other records, in order of time.
    pub fn for_each_event(
        &self,
        progress: &dyn Fn(u64),
        fault: &mut dyn FnMut(Fault),
        mut visit: impl FnMut(&Stub, Sample<'_>),
    ) {
        let (mut block, mut cursor, mut has_more) = (Block::default(), self.cursor(0, 0), true);
        while has_more {
            block.clear();
            has_more = cursor.read(&mut block, BLOCK_SIZE);
            for stub in block.stubs.iter().filter(|stub| !stub.is_gap()) {
                let layout = self.layout(stub.type_id);
                visit(stub, Sample { layout, payload: stub.payload(&block.bytes) });
            }
            block.faults.drain(..).for_each(&mut *fault);
            progress(block.stored_size);
        }
    }
}
