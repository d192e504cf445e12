//! `perf record`.

mod events;
mod flags;
mod values;

use std::io::{self, Write};
use std::path::Path;

use clap::ArgMatches;
pub use flags::Flags;
use rustix::fs::{FileType, fstat};
use tracemill_engine::Faults;
use tracemill_model::printable;
use tracemill_perf_record::{Output, Summary, record};

use super::Error;
use crate::Console;

pub(super) fn run(
    flags: &Flags,
    matches: &ArgMatches,
    console: &Console<'_>,
    out: &mut (dyn Write + Send),
) -> Result<Faults, Error> {
    let plan = flags.plan(matches)?;
    let is_piped =
        fstat(io::stdout()).is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_fifo());
    let path =
        flags.output.as_deref().unwrap_or(Path::new(if is_piped { "-" } else { "perf.data" }));
    let output = match path == Path::new("-") {
        true if console.is_terminal => {
            return Err("a recording is not for a terminal; name a file with -o".to_owned().into());
        }
        true => Output::Standard(out),
        false => Output::Path(path),
    };
    let warn = if flags.quiet { &|_: &str| {} } else { console.warn };
    let Summary { samples, lost, throttles, size, status } =
        record(&plan, output, warn).map_err(|error| error.to_string())?;
    if lost > 0 {
        (console.warn)(&format!(
            "the kernel dropped {lost} records, as a buffer was full; the recording shows where. \
             Try larger buffers with -m, or fewer samples"
        ));
    }
    if throttles > 0 {
        (console.warn)(&format!(
            "the kernel paused the sampling {throttles} times, as it was faster than \
             kernel.perf_event_max_sample_rate; the recording shows where"
        ));
    }
    if let Some(size) = size.filter(|_| !flags.quiet) {
        let (size, name) = (size as f64 / f64::from(1 << 20), printable(&*path.to_string_lossy()));
        let summary = format!("Captured and wrote {size:.3} MB {name} ({samples} samples)");
        // There is nowhere else to report that standard error fails.
        _ = writeln!(io::stderr(), "[ perf record: {summary} ]");
    }
    match status {
        None | Some(0) => Ok(Faults::default()),
        Some(status) => Err(Error::CommandFailed(status)),
    }
}
