//! Puts the parts together for a folder of tables.

use std::io::Write;

use tracemill_engine::Faults;
use tracemill_model::printable;
use tracemill_output::count;
use tracemill_rewrite::NewFolder;
use tracemill_table_files::TableFile;
use tracemill_tables::Catalog;

use super::Job;
use crate::console::{Failure, Progress, failure, output};

pub fn catalog<'a>(job: &Job<'a>) -> Result<Catalog<'a>, Failure> {
    Catalog::new(job.selector, Some(job.request)).map_err(failure)
}

pub fn run<'a, F: TableFile>(job: &Job<'a>, catalog: &'a Catalog<'a>) -> Result<Faults, Failure> {
    let folder = NewFolder::create(job.output, job.inputs).map_err(failure)?;
    let (progress, name) = (Progress::before_output(), printable(job.output.display().to_string()));
    progress.start(job.selector.timeline.streams().map(|stream| stream.size).sum());
    let advance = |more| progress.advance(more);
    let (summary, files) =
        tracemill_table_files::write::<F>(catalog, folder.path(), job.threads, &advance)
            .map_err(|cause| failure(format!("{name}: cannot be written: {cause}")))?;
    folder.finish().map_err(failure)?;
    drop(progress);
    writeln!(
        output()?,
        "{name}: {}, {} and {}, in {}",
        count(summary.events, "event"),
        count(summary.gaps, "gap"),
        count(summary.spans, "span"),
        count(files, "table")
    )?;
    Ok(summary.faults)
}
