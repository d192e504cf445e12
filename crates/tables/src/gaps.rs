//! The table of gaps.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::types::{UInt32Type, UInt64Type};
use arrow_schema::{DataType, Field as Column, Schema, SchemaRef};
use tracemill_engine::Timeline;
use tracemill_model::Gap;

use crate::Error;
use crate::cells::{numbers, signed, texts};
use crate::times::Times;

pub struct GapRow {
    /// That of the next event.
    pub seq: u64,
    pub stream: usize,
    pub gap: Gap,
}

pub fn schema(timeline: &Timeline) -> SchemaRef {
    let mut columns = vec![Column::new("seq", DataType::Int64, false)];
    columns.extend(["begin", "end"].into_iter().flat_map(|it| Times::of(timeline).describe(it)));
    columns.extend([
        Column::new("cause", DataType::Utf8, false),
        Column::new("count", DataType::UInt64, true),
        Column::new("packets", DataType::UInt64, true),
        Column::new("cpu", DataType::UInt32, true),
        Column::new("stream", DataType::Utf8, false),
    ]);
    Arc::new(Schema::new(columns))
}

pub fn batch(timeline: &Timeline, rows: &[GapRow]) -> Result<RecordBatch, Error> {
    let gaps = rows.iter().map(|row| (&row.gap, timeline.stream(row.stream)));
    let (times, mut arrays) =
        (Times::of(timeline), vec![signed(rows.iter().map(|it| Some(it.seq)))]);
    arrays.extend(times.arrays(gaps.clone().map(|(gap, stream)| (gap.begin, stream.clock.unit))));
    arrays.extend(times.arrays(gaps.clone().map(|(gap, stream)| (gap.end, stream.clock.unit))));
    arrays.extend([
        texts(gaps.clone().map(|(gap, _)| Some(gap.cause.name())))?,
        numbers::<UInt64Type>(gaps.clone().map(|(gap, _)| gap.count)),
        numbers::<UInt64Type>(gaps.clone().map(|(gap, _)| gap.packets)),
        numbers::<UInt32Type>(gaps.clone().map(|(gap, stream)| gap.cpu.or(stream.cpu))),
        texts(gaps.map(|(_, stream)| Some(&stream.name)))?,
    ]);
    Ok(RecordBatch::try_new(schema(timeline), arrays)?)
}
