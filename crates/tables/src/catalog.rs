//! Which tables a timeline has.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use arrow_schema::SchemaRef;
use tracemill_analysis::spans::Request;
use tracemill_engine::Selector;
use tracemill_model::TypeId;

use crate::events::EventTable;
use crate::gaps;
use crate::shape::Names;
use crate::spans::SpanTable;

/// In bytes. A file's name may have 255.
const LONGEST_STEM: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    /// By the order of their names.
    Events(usize),
    Gaps,
    Spans,
}

pub struct Catalog<'a> {
    pub selector: &'a Selector<'a>,
    entries: Vec<Entry<'a>>,
    /// For each type, its table and its slot there.
    pub(crate) places: Vec<(usize, u32)>,
    pub(crate) spans: Option<SpanTable<'a>>,
}

struct Entry<'a> {
    name: String,
    types: Vec<TypeId>,
    table: OnceLock<Box<EventTable<'a>>>,
}

impl<'a> Catalog<'a> {
    /// The error names the flag for spans that is wrong.
    pub fn new(selector: &'a Selector<'a>, spans: Option<&Request>) -> Result<Self, String> {
        let (timeline, mut by_name) = (selector.timeline, BTreeMap::<_, Vec<_>>::new());
        for id in timeline.type_ids() {
            by_name.entry(timeline.event_name(id).to_string()).or_default().push(id);
        }
        let mut places: Vec<_> = timeline.type_ids().map(|_| (0, 0)).collect();
        for (table, types) in by_name.values().enumerate() {
            (0..).zip(types).for_each(|(slot, id)| places[id.index()] = (table, slot));
        }
        let entry = |(name, types)| Entry { name, types, table: OnceLock::new() };
        let spans = spans.map(|request| SpanTable::new(selector, request)).transpose()?;
        Ok(Self { selector, entries: by_name.into_iter().map(entry).collect(), places, spans })
    }

    /// How many tables of events there may be.
    pub(crate) fn names(&self) -> usize {
        self.entries.len()
    }

    pub fn table_of(&self, id: TypeId) -> Table {
        Table::Events(self.places[id.index()].0)
    }

    pub fn name(&self, table: Table) -> &str {
        match table {
            Table::Events(index) => &self.entries[index].name,
            Table::Gaps => "gaps",
            Table::Spans => "spans",
        }
    }

    /// Each table with a name for its file that is safe anywhere, and is no other's.
    pub fn file_stems(&self) -> impl Iterator<Item = (Table, String)> {
        let (mut names, events) = (Names::default(), (0..self.names()).map(Table::Events));
        let tables = [Table::Gaps, Table::Spans].into_iter().chain(events);
        tables.map(move |table| (table, names.claim(&file_stem(self.name(table)))))
    }

    pub fn schema(&self, table: Table) -> SchemaRef {
        match (table, &self.spans) {
            (Table::Events(index), _) => self.events(index).schema.clone(),
            (Table::Spans, Some(spans)) => spans.schema.clone(),
            (Table::Spans, None) => arrow_schema::Schema::empty().into(),
            (Table::Gaps, _) => gaps::schema(self.selector.timeline),
        }
    }

    #[inline]
    pub(crate) fn events(&self, index: usize) -> &EventTable<'a> {
        let Entry { name, types, table } = &self.entries[index];
        table.get_or_init(|| Box::new(EventTable::new(self.selector.timeline, name, types)))
    }
}

/// Readers take a colon for the end of a URL's scheme, and skip files that start with `.` or `_`.
fn file_stem(name: &str) -> String {
    let safe = |character: char| match character {
        ':' | '.' => '.',
        _ if character == '-' || character.is_alphanumeric() => character,
        _ => '_',
    };
    let mut stem: String = name.chars().map(safe).collect();
    if !stem.starts_with(char::is_alphanumeric) {
        stem.insert_str(0, "event");
    }
    stem.truncate(stem.floor_char_boundary(LONGEST_STEM));
    stem
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_cannot_name_a_file_elsewhere() {
        assert_eq!(file_stem("sched:sched_switch"), "sched.sched_switch");
        assert_eq!(file_stem("cpu/event=0x3c/:u"), "cpu_event_0x3c_.u");
        assert_eq!([file_stem("../x"), file_stem("")], ["event.._x", "event"]);
        assert_eq!(file_stem(&"語".repeat(99)).len(), 198);
    }
}
