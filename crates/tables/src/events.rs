//! The table of the events that have one name.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::builder::{BooleanBuilder, UInt32Builder, UInt64Builder};
use arrow_array::types::{Int32Type, UInt32Type};
use arrow_array::{ArrayRef, RecordBatch, StructArray};
use arrow_schema::{DataType, Field as Column, Fields, Schema, SchemaRef};
use tracemill_engine::Timeline;
use tracemill_model::{Context, Field, Message, Scratch, Stub, Text, TypeId};

use crate::Error;
use crate::cells::{Runs, Strings, numbers, signed, texts};
use crate::fields::FieldColumns;
use crate::rows::Row;
use crate::shape::{Names, arrays, list};
use crate::times::Times;

pub struct EventTable<'a> {
    timeline: &'a Timeline,
    pub schema: SchemaRef,
    /// About how many bytes a row takes as columns, whatever its values.
    pub width: usize,
    times: Times,
    own: FieldColumns<'a>,
    context: FieldColumns<'a>,
    /// By slot.
    contexts: Vec<&'a Context>,
    /// By slot, if the table has a column of them.
    messages: Vec<&'a dyn Message>,
}

impl<'a> EventTable<'a> {
    pub fn new(timeline: &'a Timeline, name: &str, types: &[TypeId]) -> Self {
        let (times, mut names) = (Times::of(timeline), Names::default());
        let contexts: Vec<_> = types.iter().map(|id| &timeline.event_type(*id).context).collect();
        let mut columns = vec![Column::new("seq", DataType::Int64, false)];
        columns.extend(times.describe("time"));
        columns.extend([
            Column::new("cpu", DataType::UInt32, true),
            Column::new("tid", DataType::Int32, true),
            Column::new("comm", DataType::Utf8, true),
            Column::new("stream", DataType::Utf8, false),
        ]);
        let stack = (contexts.iter().any(|context| context.stack.is_some()))
            .then(|| Column::new("stack", list(DataType::Struct(frame())), true));
        // Their fields are addresses and packed arguments, which mean nothing without the trace.
        let has_messages = stack.is_none() && name.starts_with("ftrace:");
        columns.extend(has_messages.then(|| Column::new("message", DataType::Utf8, false)));
        let described = types.iter().filter(|_| has_messages);
        let messages = described.map(|id| &*timeline.event_type(*id).message).collect();
        columns.iter().chain(&stack).for_each(|column| _ = names.claim(column.name()));
        let own = FieldColumns::new(timeline, types, |event_type| &event_type.fields);
        let context = FieldColumns::new(timeline, types, |event_type| {
            // The other common fields only repeat the table's name and `tid`.
            let is_news = |field: &&Field| !matches!(&*field.name, "common_type" | "common_pid");
            event_type.context.fields.iter().chain(event_type.common_fields.iter().filter(is_news))
        });
        columns.extend(own.describe(&mut names, "field_"));
        columns.extend(context.describe(&mut names, "context_"));
        columns.extend(stack);
        let width = 4 * columns.iter().map(|column| arrays(column.data_type())).sum::<usize>();
        let metadata = HashMap::from([("tracemill.event".to_owned(), name.to_owned())]);
        let schema = Arc::new(Schema::new_with_metadata(columns, metadata));
        Self { timeline, schema, width, times, own, context, contexts, messages }
    }

    pub fn batch(&self, rows: &[Row<'_>]) -> Result<RecordBatch, Error> {
        let (stream, rows) =
            (|row: &Row<'_>| self.timeline.stream(row.stream as usize), rows.iter());
        let mut arrays = vec![signed(rows.clone().map(|row| Some(row.seq)))];
        let times = rows.clone().map(|row| (Some(row.time), stream(row).clock.unit));
        arrays.extend(self.times.arrays(times));
        let cpu =
            |row: &Row<'_>| self.contexts[row.slot as usize].cpu(row.payload, stream(row).cpu);
        arrays.extend([
            numbers::<UInt32Type>(rows.clone().map(cpu)),
            tids(rows.clone().map(|row| row.tid)),
            texts(rows.clone().map(|row| row.comm))?,
            texts(rows.clone().map(|row| Some(&stream(row).name)))?,
        ]);
        if !self.messages.is_empty() {
            arrays.push(self.messages(rows.as_slice())?);
        }
        let payloads = rows.clone().map(|row| (row.slot as usize, row.payload));
        arrays.extend(self.own.arrays(payloads.clone())?);
        arrays.extend(self.context.arrays(payloads)?);
        if arrays.len() < self.schema.fields().len() {
            arrays.push(self.stacks(rows.as_slice())?);
        }
        Ok(RecordBatch::try_new(self.schema.clone(), arrays)?)
    }

    fn messages(&self, rows: &[Row<'_>]) -> Result<ArrayRef, Error> {
        let (mut scratch, mut text, mut all) =
            (Scratch::default(), Text::default(), Strings::new(rows.len()));
        for row in rows {
            text.clear();
            self.messages[row.slot as usize].write(row.payload, &mut scratch, &mut text);
            all.push(Some(text.as_bytes()));
        }
        all.into_text()
    }

    fn stacks(&self, rows: &[Row<'_>]) -> Result<ArrayRef, Error> {
        let [mut addresses, mut offsets] = [(); 2].map(|()| UInt64Builder::new());
        let [mut symbols, mut binaries, mut files, mut causes] = [0; 4].map(Strings::new);
        let (mut lines, mut are_inlined) = (UInt32Builder::new(), BooleanBuilder::new());
        let (mut runs, mut count) = (Runs::new(rows.len()), 0);
        for row in rows {
            let stack = self.contexts[row.slot as usize].stack.as_ref();
            stack.inspect(|stack| {
                stack.frames(row.payload, &mut |frame| {
                    addresses.append_value(frame.address);
                    symbols.push(frame.symbol.map(|(name, _)| name));
                    offsets.append_option(frame.symbol.filter(|_| !frame.is_inlined).unzip().1);
                    binaries.push(frame.binary);
                    files.push(frame.file);
                    lines.append_option(frame.line);
                    are_inlined.append_value(frame.is_inlined);
                    causes.push(frame.unresolved.map(str::as_bytes));
                    count += 1;
                });
            });
            runs.end(count, stack.is_some());
        }
        let members: Vec<ArrayRef> = vec![
            Arc::new(addresses.finish()),
            symbols.into_text()?,
            Arc::new(offsets.finish()),
            binaries.into_text()?,
            files.into_text()?,
            Arc::new(lines.finish()),
            Arc::new(are_inlined.finish()),
            causes.into_text()?,
        ];
        let element = Arc::new(Column::new_list_field(DataType::Struct(frame()), true));
        runs.into_list(&element, Arc::new(StructArray::try_new(frame(), members, None)?))
    }
}

pub fn tids(tids: impl ExactSizeIterator<Item = i32>) -> ArrayRef {
    numbers::<Int32Type>(tids.map(|tid| Some(tid).filter(|tid| *tid != Stub::NO_TID)))
}

fn frame() -> Fields {
    let members = [
        ("address", DataType::UInt64),
        ("symbol", DataType::Utf8),
        ("offset", DataType::UInt64),
        ("binary", DataType::Utf8),
        ("file", DataType::Utf8),
        ("line", DataType::UInt32),
        ("inlined", DataType::Boolean),
        ("unresolved", DataType::Utf8),
    ];
    members.into_iter().map(|(name, data_type)| Column::new(name, data_type, true)).collect()
}
