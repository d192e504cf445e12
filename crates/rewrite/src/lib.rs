//! Writes a trace again in its own format: mended, smaller, or packed in another way.
//!
//! Recovering is converting with all selected: both copy what can be read. What the copy lacks, and
//! its format cannot tell of, goes into a note of [`tracemill_model::Omissions`].

mod ctf;
pub mod dat;
mod excerpt;
mod job;
mod perf;
mod staging;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracemill_engine::{Selection, Timeline};
use tracemill_model::Source;
use tracemill_open::{Opened, Settings};
use tracemill_perf::PerfData;

pub use excerpt::Excerpt;
pub use job::{Compression, Error, Options, Summary};
pub use staging::{NewFile, NewFolder};

/// Several inputs are the files that one recorder left, or folders with CTF traces.
pub fn recover(inputs: &[PathBuf], options: &Options<'_>) -> Result<Summary, Error> {
    let open =
        |input: &PathBuf| tracemill_open::open(input, Settings::default()).map_err(Error::Open);
    let is_ctf = |input: &PathBuf| !tracemill_ctf::find(input).is_empty();
    let opened = match inputs {
        [only] => open(only)?,
        _ if inputs.iter().all(is_ctf) => {
            let traces = tracemill_ctf::open(inputs, &Default::default());
            Opened::Ctf(traces.map_err(|refusal| Error::Open(refusal.into()))?)
        }
        _ => match inputs.iter().find_map(|input| PerfData::open(input, Default::default()).ok()) {
            Some(trace) => Opened::Perf(of_all(trace, inputs)?.into()),
            None => Opened::Ftrace(dat::open_remains(inputs)?.into()),
        },
    };
    write(opened, inputs, &Selection::default(), options)
}

pub fn convert(
    input: &Path,
    settings: Settings,
    selection: &Selection,
    options: &Options<'_>,
) -> Result<Summary, Error> {
    let opened = tracemill_open::open(input, settings).map_err(Error::Open)?;
    write(opened, &[input.to_owned()], selection, options)
}

/// The recording, if each of `inputs` is one of its files.
fn of_all(trace: PerfData, inputs: &[PathBuf]) -> Result<PerfData, Error> {
    let files = trace.inputs().iter().map(|input| Path::new(input.name()).canonicalize().ok());
    let files: Vec<_> = files.collect();
    match inputs.iter().find(|input| !files.contains(&input.canonicalize().ok())) {
        None => Ok(trace),
        Some(other) => Err(Error::Refused(format!(
            "{}: this is no part of the recording {}. Recover each trace by itself",
            other.display(),
            trace.inputs()[0].name()
        ))),
    }
}

fn write(
    opened: Opened,
    inputs: &[PathBuf],
    selection: &Selection,
    options: &Options<'_>,
) -> Result<Summary, Error> {
    match opened {
        Opened::Ftrace(trace) => dat::convert(*trace, selection, options),
        Opened::Perf(trace) => {
            let trace = Arc::<PerfData>::from(trace);
            let timeline = Timeline::new(vec![trace.clone()]);
            perf::write(&trace, inputs, &Excerpt::new(&timeline, selection)?, options)
        }
        Opened::Ctf(traces) => {
            let traces: Vec<_> = traces.into_iter().map(Arc::new).collect();
            let sources = traces.iter().map(|trace| trace.clone() as Arc<dyn Source>);
            let timeline = Timeline::new(sources.collect());
            ctf::write(&traces, inputs, &Excerpt::new(&timeline, selection)?, options)
        }
    }
}
