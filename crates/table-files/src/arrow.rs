//! Arrow's file format, also known as Feather. It is not compressed, so that readers can map it.

use std::io::BufWriter;

use arrow_array::RecordBatch;
use arrow_ipc::writer::FileWriter;
use arrow_schema::SchemaRef;
use tracemill_tables::{Catalog, Error, Group};

use crate::{Appender, TableFile};

const BATCH_ROWS: usize = 1 << 15;

pub struct Arrow(FileWriter<BufWriter<Appender>>);

impl TableFile for Arrow {
    const EXTENSION: &str = "arrow";
    type Encoded = Vec<RecordBatch>;

    fn encode(catalog: &Catalog<'_>, group: Group) -> Result<Self::Encoded, Error> {
        group.into_batches(catalog, BATCH_ROWS)
    }

    fn create(file: Appender, schema: SchemaRef) -> Result<Self, Error> {
        Ok(Self(FileWriter::try_new_buffered(file, &schema)?))
    }

    fn append(&mut self, batches: Self::Encoded) -> Result<(), Error> {
        batches.iter().try_for_each(|batch| self.0.write(batch))?;
        Ok(self.0.flush()?)
    }

    fn finish(mut self) -> Result<(), Error> {
        Ok(self.0.finish()?)
    }
}
