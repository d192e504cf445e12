//! What `-o` names.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use rustix::fs::{FileType, fstat, stat};
use tracemill_perf::PerfData;
use tracemill_perf::write::Destination;

use crate::perf::Error;

/// Refuses an output that is a file of the input, by any name, or is in its folder.
pub(super) fn refuse_input(output: &Path, input: &Path, trace: &PerfData) -> Result<(), String> {
    let is_standard = |path: &Path| path == Path::new("-");
    let written = if is_standard(output) { fstat(io::stdout()) } else { stat(output) };
    let written = written.ok().filter(|it| FileType::from_raw_mode(it.st_mode).is_file());
    let mut read = trace.inputs().iter().flat_map(|file| match is_standard(input) {
        true => fstat(io::stdin()),
        false => stat(file.name()),
    });
    if written
        .is_some_and(|it| read.any(|file| (file.st_dev, file.st_ino) == (it.st_dev, it.st_ino)))
    {
        return Err("the output would replace the input; name another file with -o".to_owned());
    }
    let folder = folder_of(output).canonicalize().ok().filter(|_| !is_standard(output));
    if folder.is_some() && folder == input.canonicalize().ok() {
        return Err("the output would be in the input's folder; write it outside".to_owned());
    }
    Ok(())
}

/// A file appears only when `fill` has succeeded. Anything else gets the layout of a pipe.
pub(super) fn write<T>(
    path: &Path,
    standard_output: &mut dyn io::Write,
    fill: impl FnOnce(Destination<'_>) -> io::Result<T>,
) -> Result<T, Error> {
    if path == Path::new("-") {
        return Ok(fill(Destination::Pipe(standard_output))?);
    }
    let outcome = if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        let pipe = File::options().write(true).open(path);
        pipe.and_then(|mut pipe| fill(Destination::Pipe(&mut pipe)))
    } else {
        // A link stays, and what it points to is replaced.
        replace(path.canonicalize().as_deref().unwrap_or(path), fill)
    };
    outcome.map_err(|error| format!("{}: {error}", path.display()).into())
}

fn replace<T>(path: &Path, fill: impl FnOnce(Destination<'_>) -> io::Result<T>) -> io::Result<T> {
    let file = tempfile::Builder::new().prefix(".tracemill-").tempfile_in(folder_of(path));
    // The temporary name would only confuse.
    let file = file.map_err(|error| io::Error::from(error.kind()))?;
    let outcome = fill(Destination::File(file.as_file()))?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(outcome)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
