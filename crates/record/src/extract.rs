//! Saves what buffers hold that something else has set up.

use std::num::NonZeroUsize;

use tracemill_store::Update;

use crate::describe::{self, describe};
use crate::drain::{self, Drain, Tally};
use crate::events::Catalog;
use crate::names::Names;
use crate::output::{Destination, Output};
use crate::run::{self, Outcome};
use crate::signals::Signals;
use crate::tracefs::Tracefs;
use crate::{Error, Warn, host, setup};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extraction {
    /// The top buffer has no name, and comes first.
    pub buffers: Vec<String>,
    /// Take the kernel's `snapshot` of each buffer, and leave the buffer itself alone.
    pub is_snapshot: bool,
    pub saves_date: bool,
}

/// Stops tracing into the buffers, and empties them.
pub fn extract(
    wish: &Extraction,
    to: &Destination,
    threads: NonZeroUsize,
    warn: Warn,
) -> Result<Outcome, Error> {
    let top = Tracefs::find()?;
    let buffers = wish.buffers.iter().map(|name| Ok((name.clone(), top.existing(name)?)));
    let buffers = buffers.collect::<Result<Vec<_>, Error>>()?;
    let Some((_, first)) = buffers.first() else {
        return Err(Error::new("there is no instance to extract; add -t for the top buffer"));
    };
    let locks = buffers.iter().map(|(_, folder)| setup::lock(folder, "a buffer has one reader"));
    let _locks = locks.collect::<Result<Vec<_>, _>>()?;
    for (_, folder) in buffers.iter().filter(|_| !wish.is_snapshot) {
        crate::settings::refuse_latency_tracer(folder.text("current_tracer")?.trim())?;
        folder.write("tracing_on", "0")?;
    }
    host::raise_open_files();
    // Events that are no longer enabled may be in the buffers.
    let mut metadata = describe(&top, &buffers, &Catalog::read(&top)?.events, warn)?;
    if wish.saves_date {
        metadata.options.push(describe::date(first, &metadata.buffers[0].clock)?);
    }
    let mut drains = Drain::open(&buffers, &metadata, wish.is_snapshot, threads)?;
    // From here on, what is read is gone from the kernel.
    let signals = Signals::catch()?;
    let output = Output::open(to, &metadata, warn)?;
    let (sink, tally) = (output.sink(), Tally::default());
    drain::on_all(&mut drains, &tally, |drain| drain.finish(sink, &tally));
    let names = Names::of_the_past(&top).learn(std::mem::take(&mut tally.new_tids.lock()), true);
    tally.note(sink.update(Update::TaskNames(names)).map_err(Error::from));
    let (status, failure) = (tally.status(sink), run::finish(sink, &tally));
    signals.allow_death();
    Ok(Outcome { saved: output.saved(), status, command_status: None, failure, accounts: None })
}
