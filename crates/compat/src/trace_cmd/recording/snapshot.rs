//! `trace-cmd snapshot`.

use std::fs::File;

use clap::Args;
use tracemill_record::Error;
use tracemill_record::tracefs::Tracefs;

#[derive(Args)]
pub struct SnapshotFlags {
    /// Take a snapshot
    #[arg(short = 's', group = "action")]
    takes: bool,
    /// Empty the snapshot
    #[arg(short = 'r', group = "action")]
    empties: bool,
    /// Free the snapshot's memory
    #[arg(short = 'f', group = "action")]
    frees: bool,
    /// Only of this CPU
    #[arg(short)]
    cpu: Option<u32>,
    /// Of this instance
    #[arg(short = 'B', value_name = "NAME", default_value = "", hide_default_value = true)]
    buffer: String,
}

impl SnapshotFlags {
    /// With no action, gives the kernel's text of the snapshot.
    pub fn run(&self) -> Result<Option<File>, Error> {
        let buffer = Tracefs::find()?.existing(&self.buffer)?;
        if !buffer.has("snapshot") {
            return Err(Error::new("this kernel is built without CONFIG_TRACER_SNAPSHOT"));
        }
        let file = self.cpu.map_or("snapshot".into(), |cpu| format!("per_cpu/cpu{cpu}/snapshot"));
        let orders = [(self.frees, "0"), (self.takes, "1"), (self.empties, "2")];
        match orders.iter().find(|(is_given, _)| *is_given) {
            // Opening it to replace its contents would empty it first.
            Some((_, order)) => buffer.append(&file, order).map(|()| None),
            None => buffer.open(&file).map(Some),
        }
    }
}
