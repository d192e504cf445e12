//! Writes tables as a folder of Parquet or Arrow files.

mod appender;
mod arrow;
mod parquet;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::num::NonZeroUsize;
use std::path::Path;

use appender::Appender;
pub use arrow::Arrow;
use arrow_schema::SchemaRef;
pub use parquet::Parquet;
use tracemill_tables::{Catalog, Error, Group, Part, Summary, Tabulation};

/// What DuckDB gives one thread.
const GROUP_ROWS: usize = 122_880;

/// A table's file.
pub trait TableFile: Send + Sized {
    const EXTENSION: &str;
    type Encoded: Send;

    /// The slow step, which needs no file.
    fn encode(catalog: &Catalog<'_>, group: Group) -> Result<Self::Encoded, Error>;
    fn create(file: Appender, schema: SchemaRef) -> Result<Self, Error>;
    /// Leaves the file closed.
    fn append(&mut self, encoded: Self::Encoded) -> Result<(), Error>;
    fn finish(self) -> Result<(), Error>;
}

/// Writes a file for each name that a selected event has, one of gaps, and one of spans if the
/// catalog has those. Returns how many files that makes, too.
pub fn write<'a, F: TableFile>(
    catalog: &'a Catalog<'a>,
    folder: &Path,
    threads: NonZeroUsize,
    progress: &(dyn Fn(u64) + Sync),
) -> Result<(Summary, u64), Error> {
    let stems: HashMap<_, _> = catalog.file_stems().collect();
    let (mut open, mut count) = (HashMap::new(), 0);
    let job = Tabulation {
        catalog,
        has_events: true,
        has_gaps: true,
        part: Part::whole(),
        group_rows: GROUP_ROWS,
        spill_folder: Some(folder),
        threads,
        progress,
    };
    let summary = job.run(
        |group| Ok((group.table(), group.is_last, F::encode(catalog, group)?)),
        |(table, is_last, encoded)| {
            let mut file = match open.entry(table) {
                Entry::Occupied(file) => file,
                Entry::Vacant(place) => {
                    count += 1;
                    let path = folder.join(format!("{}.{}", stems[&table], F::EXTENSION));
                    place.insert_entry(F::create(Appender::create(path)?, catalog.schema(table))?)
                }
            };
            file.get_mut().append(encoded)?;
            if is_last { file.remove().finish() } else { Ok(()) }
        },
    )?;
    Ok((summary, count))
}
