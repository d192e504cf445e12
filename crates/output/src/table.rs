//! Columns of text.

use std::fmt;

use tracemill_model::printable;

/// A longer cell does not widen its column.
const WIDEST: usize = 100;

/// `layout` has a letter for each column: `l` aligns it left, and `r` right.
pub(crate) fn write_table(
    f: &mut fmt::Formatter<'_>,
    layout: &str,
    rows: &[Vec<String>],
) -> fmt::Result {
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(printable).collect()).collect();
    let width = |column| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell: &String| cell.chars().count())
            .max()
    };
    let widths: Vec<_> =
        (0..layout.len()).map(|column| width(column).unwrap_or(0).min(WIDEST)).collect();
    for row in &rows {
        let cells =
            row.iter().zip(&widths).zip(layout.chars()).map(|((cell, width), side)| match side {
                'r' => format!("{cell:>width$}"),
                _ => format!("{cell:width$}"),
            });
        writeln!(f, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}
