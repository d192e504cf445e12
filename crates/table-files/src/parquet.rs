//! Parquet, with a row group for each group.

use std::io::{self, Write};

use arrow_schema::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnPath;
use tracemill_tables::{Catalog, Error, Group};

use crate::{Appender, TableFile};

/// So many rows stay in the second-level cache while one column after another is taken from them.
const BATCH_ROWS: usize = 2048;

pub struct Parquet(SerializedFileWriter<Appender>);

fn writer<W: Write + Send>(
    out: W,
    schema: SchemaRef,
) -> Result<(SerializedFileWriter<W>, ArrowRowGroupWriterFactory), Error> {
    // An index of pages would stay in memory until the file ends. The least and the greatest of
    // other values than integers are slow to find, and seldom let a reader skip a group.
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true);
    // Times, counters and addresses mostly differ little from the row before, and seldom repeat.
    for column in schema.fields().iter().filter(|column| column.data_type().is_integer()) {
        let path = ColumnPath::new(vec![column.name().clone()]);
        properties = properties
            .set_column_statistics_enabled(path.clone(), EnabledStatistics::Chunk)
            .set_column_dictionary_enabled(path.clone(), false)
            .set_column_encoding(path, Encoding::DELTA_BINARY_PACKED);
    }
    Ok(ArrowWriter::try_new(out, schema, Some(properties.build()))?.into_serialized_writer()?)
}

impl TableFile for Parquet {
    const EXTENSION: &str = "parquet";
    /// Is empty if there are no rows.
    type Encoded = Vec<ArrowColumnChunk>;

    fn encode(catalog: &Catalog<'_>, group: Group) -> Result<Self::Encoded, Error> {
        let (schema, mut columns) = (catalog.schema(group.table()), Vec::new());
        group.batches(catalog, BATCH_ROWS, |batch| {
            if columns.is_empty() {
                columns = writer(io::sink(), schema.clone())?.1.create_column_writers(0)?;
            }
            let mut columns = columns.iter_mut();
            for (field, array) in schema.fields().iter().zip(batch.columns()) {
                for (leaf, column) in compute_leaves(field, array)?.iter().zip(&mut columns) {
                    column.write(leaf)?;
                }
            }
            Ok(())
        })?;
        Ok(columns.into_iter().map(|column| column.close()).collect::<Result<_, _>>()?)
    }

    fn create(file: Appender, schema: SchemaRef) -> Result<Self, Error> {
        Ok(Self(writer(file, schema)?.0))
    }

    fn append(&mut self, chunks: Self::Encoded) -> Result<(), Error> {
        if !chunks.is_empty() {
            let mut group = self.0.next_row_group()?;
            chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
            group.close()?;
        }
        Ok(self.0.flush()?)
    }

    fn finish(self) -> Result<(), Error> {
        self.0.close()?;
        Ok(())
    }
}
