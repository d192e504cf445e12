//! Consecutive rows of one table, on their way to becoming columns.

use arrow_array::RecordBatch;

use crate::gaps::{self, GapRow};
use crate::spans::SpanRows;
use crate::spill::{self, Piece};
use crate::{Catalog, Error, Table, rows};

pub struct Group {
    pub(crate) rows: Rows,
    /// No more of its table follows. Only such a group may be empty.
    pub is_last: bool,
}

pub(crate) enum Rows {
    /// The table, its first rows if those are on disk, and the others.
    Events(usize, Vec<Piece>, Vec<u8>),
    Gaps(Vec<GapRow>),
    Spans(SpanRows),
}

impl Group {
    pub fn table(&self) -> Table {
        match self.rows {
            Rows::Events(table, ..) => Table::Events(table),
            Rows::Gaps(_) => Table::Gaps,
            Rows::Spans(_) => Table::Spans,
        }
    }

    /// Gives the rows to `take`, at most `most` at a time.
    pub fn batches(
        self,
        catalog: &Catalog<'_>,
        most: usize,
        mut take: impl FnMut(RecordBatch) -> Result<(), Error>,
    ) -> Result<(), Error> {
        match (self.rows, &catalog.spans) {
            (Rows::Events(table, pieces, rest), _) => {
                let bytes = if pieces.is_empty() { rest } else { spill::join(&pieces, &rest)? };
                let mut left = &bytes[..];
                let rows = std::iter::from_fn(|| rows::pop(&mut left));
                in_chunks(rows, most, |rows| take(catalog.events(table).batch(rows)?))
            }
            (Rows::Gaps(rows), _) => (rows.chunks(most))
                .try_for_each(|rows| take(gaps::batch(catalog.selector.timeline, rows)?)),
            (Rows::Spans(rows), Some(table)) => {
                in_chunks(rows.iter(), most, |rows| take(table.batch(rows)?))
            }
            (Rows::Spans(_), None) => Ok(()),
        }
    }

    pub fn into_batches(
        self,
        catalog: &Catalog<'_>,
        most: usize,
    ) -> Result<Vec<RecordBatch>, Error> {
        let mut batches = Vec::new();
        let keep = |batch| {
            batches.push(batch);
            Ok(())
        };
        self.batches(catalog, most, keep).map(|()| batches)
    }
}

fn in_chunks<T>(
    mut rows: impl Iterator<Item = T>,
    most: usize,
    mut take: impl FnMut(&[T]) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut chunk = Vec::with_capacity(most.min(4096));
    loop {
        chunk.clear();
        chunk.extend(rows.by_ref().take(most));
        if chunk.is_empty() {
            return Ok(());
        }
        take(&chunk)?;
    }
}
