//! The table of spans.

use std::sync::Arc;

use arrow_array::types::{UInt32Type, UInt64Type};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field as Column, Fields, Schema, SchemaRef};
use tracemill_analysis::spans::{Found, Mark, Plan, Request, Span};
use tracemill_engine::Selector;
use tracemill_model::{Scratch, Text, TypeId};

use crate::Error;
use crate::cells::{Strings, numbers, record, signed, texts};
use crate::events::tids;
use crate::fields::FieldColumns;
use crate::shape::Names;
use crate::times::Times;

#[derive(Default)]
pub struct SpanRows {
    /// Each with where its begin's payload starts, where its end's does, and where that ends.
    spans: Vec<(Span, [usize; 3])>,
    payloads: Vec<u8>,
}

impl SpanRows {
    #[inline]
    pub fn push(&mut self, Found { span, payloads: [begin, end], .. }: Found<'_>) {
        let start = self.payloads.len();
        self.payloads.extend_from_slice(begin);
        self.payloads.extend_from_slice(end);
        self.spans.push((span.clone(), [start, start + begin.len(), self.payloads.len()]));
    }

    pub fn size(&self) -> usize {
        size_of_val(&*self.spans) + self.payloads.len()
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Found<'_>> {
        self.spans.iter().map(|(span, [start, middle, end])| {
            Found::new(span, [&self.payloads[*start..*middle], &self.payloads[*middle..*end]])
        })
    }
}

pub struct SpanTable<'a> {
    pub plan: Plan<'a>,
    pub schema: SchemaRef,
    /// The built-in kinds have hundreds of types of event, so only a user's own have these.
    sides: Vec<Side<'a>>,
}

/// The fields of the begins, or of the ends.
struct Side<'a> {
    is_end: bool,
    types: Vec<TypeId>,
    columns: FieldColumns<'a>,
    members: Fields,
}

impl<'a> SpanTable<'a> {
    pub fn new(selector: &'a Selector<'a>, request: &Request) -> Result<Self, String> {
        let (plan, timeline) = (Plan::new(selector, request)?, selector.timeline);
        let mut sides = Vec::new();
        if let Request::Custom(custom) = request {
            for (is_end, globs) in [(false, &custom.begin), (true, &custom.end)] {
                let are_named = selector.types_named(globs)?;
                let types: Vec<_> =
                    timeline.type_ids().filter(|id| are_named[id.index()]).collect();
                let columns = FieldColumns::new(timeline, &types, |event_type| &event_type.fields);
                let members = columns.describe(&mut Names::default(), "").into();
                sides.push(Side { is_end, types, columns, members });
            }
        }
        sides.retain(|side| !side.members.is_empty());
        let (times, column) = (Times::of(timeline), |name, kind| Column::new(name, kind, true));
        let mut columns = vec![
            column("name", DataType::Utf8),
            column("kind", DataType::Utf8),
            column("status", DataType::Utf8),
            column("tid", DataType::Int32),
            column("comm", DataType::Utf8),
        ];
        let timed = ["begin", "end", "duration", "self_time"];
        columns.extend(timed.into_iter().flat_map(|name| times.describe(name)));
        columns.extend([
            column("begin_cpu", DataType::UInt32),
            column("end_cpu", DataType::UInt32),
            column("depth", DataType::Int64),
            column("gap", DataType::Struct(loss_members(times))),
        ]);
        columns.extend(sides.iter().map(|side| {
            let name = if side.is_end { "end_fields" } else { "begin_fields" };
            column(name, DataType::Struct(side.members.clone()))
        }));
        Ok(Self { plan, schema: Arc::new(Schema::new(columns)), sides })
    }

    pub fn batch(&self, rows: &[Found<'_>]) -> Result<RecordBatch, Error> {
        let (plan, spans) = (&self.plan, rows.iter().map(|found| found.span));
        let (scratch, text) = (&mut Scratch::default(), &mut Text::default());
        let names = Strings::written(rows.iter(), |found, out| {
            text.clear();
            plan.write_name(*found, scratch, text).map(|()| out.extend_from_slice(text.as_bytes()))
        });
        let mut arrays = vec![
            names.into_text()?,
            texts(spans.clone().map(|span| Some(span.kind.name())))?,
            texts(spans.clone().map(|span| Some(span.status.name())))?,
            tids(spans.clone().map(|span| span.tid)),
            texts(spans.clone().map(|span| span.comm.get()))?,
        ];
        let times = Times::of(plan.timeline);
        for is_end in [false, true] {
            arrays.extend(times.arrays(spans.clone().map(|span| {
                let unit = plan.timeline.stream(span.stream()).clock.unit;
                (mark(span, is_end).map(|mark| mark.time), unit)
            })));
        }
        arrays.extend(times.arrays(spans.clone().map(|span| (span.duration, plan.unit(span)))));
        arrays.extend(times.arrays(spans.clone().map(|span| (span.self_time, plan.unit(span)))));
        arrays.extend([false, true].map(|is_end| {
            numbers::<UInt32Type>(spans.clone().map(|span| mark(span, is_end)?.cpu))
        }));
        arrays.extend([signed(spans.map(|span| Some(span.depth))), self.losses(rows)?]);
        for side in &self.sides {
            arrays.push(side.array(rows)?);
        }
        Ok(RecordBatch::try_new(self.schema.clone(), arrays)?)
    }

    fn losses(&self, rows: &[Found<'_>]) -> Result<ArrayRef, Error> {
        let (timeline, losses) =
            (self.plan.timeline, rows.iter().map(|it| it.span.loss.as_deref()));
        let times = Times::of(timeline);
        let mut arrays = vec![
            texts(losses.clone().map(|loss| Some(loss?.cause.name())))?,
            numbers::<UInt64Type>(losses.clone().map(|loss| loss?.cause.count())),
        ];
        for is_end in [false, true] {
            arrays.extend(times.arrays(losses.clone().map(|loss| {
                let time = loss.and_then(|loss| if is_end { loss.end } else { loss.begin });
                (time, timeline.stream(loss.map_or(0, |loss| loss.stream)).clock.unit)
            })));
        }
        arrays.extend([
            numbers::<UInt32Type>(losses.clone().map(|loss| loss?.cpu)),
            texts(losses.clone().map(|loss| Some(&timeline.stream(loss?.stream).name)))?,
        ]);
        record(&loss_members(times), arrays, losses.map(|loss| loss.is_some()))
    }
}

impl Side<'_> {
    fn array(&self, rows: &[Found<'_>]) -> Result<ArrayRef, Error> {
        let slot = |found: &Found<'_>| {
            self.types.binary_search(&mark(found.span, self.is_end)?.type_id).ok()
        };
        let payloads = (rows.iter()).map(|found| {
            (slot(found).unwrap_or(usize::MAX), found.payloads[usize::from(self.is_end)])
        });
        let are_there = rows.iter().map(|found| slot(found).is_some());
        record(&self.members, self.columns.arrays(payloads)?, are_there)
    }
}

fn mark(span: &Span, is_end: bool) -> Option<&Mark> {
    if is_end { span.end.as_ref() } else { span.begin.as_ref() }
}

fn loss_members(times: Times) -> Fields {
    let column = |(name, data_type)| Column::new(name, data_type, true);
    ([("cause", DataType::Utf8), ("count", DataType::UInt64)].map(column).into_iter())
        .chain(times.describe("begin"))
        .chain(times.describe("end"))
        .chain([("cpu", DataType::UInt32), ("stream", DataType::Utf8)].map(column))
        .collect()
}
