//! The columns for the fields of several event types, which need not have the same.

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field as Column};
use rustc_hash::FxHashMap;
use tracemill_engine::Timeline;
use tracemill_model::{EventType, Field, FieldKind, Source, TypeId, until_nul};

use crate::Error;
use crate::cells::{Cell, array, texts};
use crate::shape::{Names, common, data_type};

/// A type's *slot* is its place among those that the columns were made for.
pub struct FieldColumns<'a> {
    columns: Vec<FieldColumn<'a>>,
    /// By slot.
    sources: Vec<&'a dyn Source>,
}

struct FieldColumn<'a> {
    name: &'a str,
    data_type: DataType,
    /// By slot.
    kinds: Vec<Option<&'a FieldKind>>,
}

impl<'a> FieldColumns<'a> {
    /// Fields of one name share a column, if one type holds the values of all.
    pub fn new<I: IntoIterator<Item = &'a Field>>(
        timeline: &'a Timeline,
        types: &[TypeId],
        fields_of: impl Fn(&'a EventType) -> I,
    ) -> Self {
        let mut columns = Vec::<FieldColumn<'a>>::new();
        let mut by_name = FxHashMap::<&str, Vec<usize>>::default();
        for (slot, id) in types.iter().enumerate() {
            for Field { name, kind } in fields_of(timeline.event_type(*id)) {
                let (own, namesakes) = (data_type(kind), by_name.entry(name).or_default());
                let shared = namesakes.iter().find_map(|index| {
                    let column = Some(&columns[*index]).filter(|it| it.kinds[slot].is_none())?;
                    Some((*index, common(&column.data_type, &own)?))
                });
                let (index, data_type) = shared.unwrap_or_else(|| {
                    namesakes.push(columns.len());
                    let kinds = vec![None; types.len()];
                    columns.push(FieldColumn { name, data_type: DataType::Null, kinds });
                    (columns.len() - 1, own)
                });
                (columns[index].data_type, columns[index].kinds[slot]) = (data_type, Some(kind));
            }
        }
        let source = |id: &TypeId| &*timeline.sources()[timeline.origin(*id).0];
        Self { columns, sources: types.iter().map(source).collect() }
    }

    /// A name that `names` already has gets the prefix.
    pub fn describe(&self, names: &mut Names, prefix: &str) -> Vec<Column> {
        let wanted = |column: &FieldColumn<'_>| match names.has(column.name) {
            true => format!("{prefix}{}", column.name),
            false => column.name.to_owned(),
        };
        let wanted: Vec<_> = self.columns.iter().map(wanted).collect();
        (self.columns.iter().zip(wanted))
            .map(|(column, name)| Column::new(names.claim(&name), column.data_type.clone(), true))
            .collect()
    }

    /// Each row is a slot and a payload.
    pub fn arrays<'p>(
        &self,
        rows: impl ExactSizeIterator<Item = (usize, &'p [u8])> + Clone,
    ) -> Result<Vec<ArrayRef>, Error> {
        // A slot past the last is a row that has no event.
        let are_all_there = rows.clone().all(|(slot, _)| slot < self.sources.len());
        let payloads = || rows.clone().map(|(_, payload)| payload);
        let arrays = self.columns.iter().map(|column| {
            // The usual columns get loops that decide nothing for each row.
            match column.only_kind().filter(|_| are_all_there) {
                Some(&(FieldKind::Int(field) | FieldKind::Styled(field, _))) => {
                    let cell = move |payload| field.read(payload).map_or(Cell::Null, Cell::Int);
                    array(&column.data_type, payloads().map(cell))
                }
                Some(&FieldKind::Text(extent)) => {
                    texts(payloads().map(move |payload| extent.read(payload).map(until_nul)))
                }
                _ => {
                    let cell = |(slot, payload)| match column.kinds.get(slot) {
                        Some(&Some(kind)) => Cell::of(kind, payload, self.sources[slot]),
                        _ => Cell::Null,
                    };
                    array(&column.data_type, rows.clone().map(cell))
                }
            }
        });
        arrays.collect()
    }
}

impl FieldColumn<'_> {
    /// If every type has the field, and in one place.
    fn only_kind(&self) -> Option<&FieldKind> {
        let (first, others) = self.kinds.split_first()?;
        first.filter(|_| others.iter().all(|other| other == first))
    }
}
