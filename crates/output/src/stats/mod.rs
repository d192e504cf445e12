//! `stats`: a table of counts and rates, and what the record lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::{Map, Value as Json, json};
use tracemill_analysis::stats::{Key, Label, Row, Spell, Stats};
use tracemill_model::printable;

use crate::check::{extent, loss, rate, share};
use crate::json::put_time;
use crate::table::write_table;
use crate::words::count;

/// How values that are neither numbers nor strings are told apart and shown.
pub const SPELL: Spell = crate::json_value::write_value;

pub struct StatsView<'a> {
    pub stats: &'a Stats<'a>,
    /// How many rows to give: in all, or for each event if they are symbols.
    pub top: usize,
}

/// Rows whose weights can be compared.
struct Section<'a> {
    /// The event that was sampled.
    title: Option<&'a Label>,
    rows: Vec<&'a Row>,
}

fn text(label: &Label) -> String {
    match label {
        Label::Number(number) => number.to_string(),
        Label::Bits(bits) => format!("{bits:#x}"),
        Label::Named(_, text) | Label::Text(text) | Label::Other(text) => text.to_string(),
        Label::Unknown(None) => "?".to_owned(),
        Label::Unknown(Some(why)) => format!("? ({why})"),
    }
}

fn number(number: i128) -> Json {
    u64::try_from(number)
        .map(Json::from)
        .or(i64::try_from(number).map(Json::from))
        .unwrap_or_default()
}

impl StatsView<'_> {
    /// The column of the event, if the rows are weighed by period.
    fn sampled_column(&self) -> Option<usize> {
        let keys = &self.stats.keys;
        keys.iter()
            .position(|key| *key == Key::Event)
            .filter(|_| keys.iter().any(Key::is_of_samples))
    }

    fn sections(&self) -> Vec<Section<'_>> {
        let mut sections = BTreeMap::<_, Vec<_>>::new();
        for row in &self.stats.rows {
            sections
                .entry(self.sampled_column().map(|column| &row.labels[column]))
                .or_default()
                .push(row);
        }
        sections.into_iter().map(|(title, rows)| Section { title, rows }).collect()
    }

    fn row_to_json(&self, row: &Row) -> Json {
        let (mut by, mut numbers) = (Map::new(), Map::new());
        for (key, label) in self.stats.keys.iter().zip(&row.labels) {
            let value = match label {
                Label::Number(value) => number(*value),
                Label::Bits(bits) => json!(bits),
                Label::Named(value, name) => {
                    numbers.insert(key.name().to_owned(), number(*value));
                    json!(name)
                }
                Label::Text(text) => json!(text),
                Label::Other(text) => serde_json::from_str(text).unwrap_or_else(|_| json!(text)),
                Label::Unknown(_) => Json::Null,
            };
            by.insert(key.name().to_owned(), value);
        }
        let mut object = json!({ "by": by, "count": row.count, "rate": row.rate });
        if !numbers.is_empty() {
            object["numbers"] = numbers.into();
        }
        if self.sampled_column().is_some() {
            object["period"] = row.weight.into();
        }
        object
    }

    /// Writes one object, with a line for each row, as there may be very many.
    pub fn write_json(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        let Stats { survey, others, skipped, rows, .. } = self.stats;
        let sections = self.sections();
        let shown = || sections.iter().flat_map(|section| section.rows.iter().take(self.top));
        let lost = survey.loss();
        let mut head = json!({
            "events": survey.events(),
            "skipped": skipped,
            "others": others,
            "lost": lost.events,
            "gaps": lost.gaps,
            "uncounted_gaps": lost.uncounted,
            "rows_omitted": rows.len() - shown().count(),
        });
        put_time(&mut head, "begin", survey.span.map(|span| span.0), survey.unit);
        put_time(&mut head, "end", survey.span.map(|span| span.1), survey.unit);
        let head = format!("{head:#}");
        write!(out, "{},\n  \"rows\": [", head.trim_end_matches(['\n', '}']))?;
        for (index, row) in shown().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            write!(out, "{comma}\n    {}", crate::json::inert(self.row_to_json(row)))?;
        }
        writeln!(out, "\n  ]\n}}")
    }

    fn write_section(&self, f: &mut fmt::Formatter<'_>, section: &Section<'_>) -> fmt::Result {
        let sum = |rows: &[&Row], of: fn(&Row) -> u64| {
            rows.iter().map(|row| of(row)).fold(0, u64::saturating_add)
        };
        let (shown, rest) = section.rows.split_at(self.top.min(section.rows.len()));
        let is_sampled = section.title.is_some();
        let others = if is_sampled { 0 } else { self.stats.others };
        let whole = sum(&section.rows, |row| row.weight).saturating_add(others);
        if let Some(title) = section.title {
            writeln!(f, "{}", printable(text(title)))?;
        }
        let columns: Vec<_> =
            (0..self.stats.keys.len()).filter(|at| Some(*at) != self.sampled_column()).collect();
        let figures = |count: u64, weight: u64, per_second: Option<f64>| {
            let period = is_sampled.then(|| weight.to_string());
            let figures = [count.to_string(), per_second.map_or("-".to_owned(), rate)];
            [share(weight, whole)].into_iter().chain(period).chain(figures).collect::<Vec<_>>()
        };
        // A name that several numbers have does not say which row is which.
        let mut numbers = BTreeMap::<_, BTreeSet<_>>::new();
        for (column, label) in shown.iter().flat_map(|row| row.labels.iter().enumerate()) {
            if let Label::Named(number, name) = label {
                numbers.entry((column, name)).or_default().insert(number);
            }
        }
        let cell = |row: &Row, column: usize| match &row.labels[column] {
            Label::Named(number, name) if numbers[&(column, name)].len() > 1 => {
                format!("{name} ({number})")
            }
            label => text(label),
        };
        let titles = ["share"]
            .into_iter()
            .chain(is_sampled.then_some("period"))
            .chain(["count", "per second"]);
        let layout = "r".repeat(titles.clone().count()) + &"l".repeat(columns.len());
        let titles = titles.chain(columns.iter().map(|column| self.stats.keys[*column].name()));
        let mut table = vec![titles.map(str::to_uppercase).collect()];
        for row in shown {
            let labels = columns.iter().map(|column| cell(row, *column));
            table
                .push(figures(row.count, row.weight, row.rate).into_iter().chain(labels).collect());
        }
        write_table(f, &layout, &table)?;
        if !rest.is_empty() {
            let (rows, part) =
                (count(rest.len() as u64, "more row"), share(sum(rest, |row| row.weight), whole));
            writeln!(f, "and {rows} with {part}; --top 0 shows all")?;
        }
        writeln!(f)
    }
}

impl fmt::Display for StatsView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Stats { survey, keys, others, skipped, rows, .. } = self.stats;
        self.sections().iter().try_for_each(|section| self.write_section(f, section))?;
        writeln!(f, "{}.", extent(survey))?;
        if *skipped > 0 {
            let fields = keys.iter().filter(|key| matches!(key, Key::Field(_)));
            let fields = fields.map(|key| format!("`{}`", printable(key.name())));
            let needed: Vec<_> =
                fields.chain(self.sampled_column().map(|_| "stack".to_owned())).collect();
            writeln!(
                f,
                "Not in the table: {} with no {}.",
                count(*skipped, "event"),
                needed.join(" or ")
            )?;
        }
        if *others > 0 {
            let others = count(*others, "event");
            writeln!(
                f,
                "Not in the table: {others} whose values first came after {} others.",
                rows.len()
            )?;
        }
        let lacks_symbol =
            |row: &Row| row.labels.iter().any(|label| matches!(label, Label::Unknown(Some(_))));
        if rows.iter().any(lacks_symbol) {
            writeln!(
                f,
                "Some symbols are not known; --symfs and --kallsyms say where to find them."
            )?;
        }
        if survey.loss().gaps > 0 {
            writeln!(f, "The record is not whole: the counts lack {}.", loss(&survey.loss()))?;
            writeln!(
                f,
                "Rates are for the time that each CPU covers; `tracemill check` shows it."
            )?;
        }
        survey.filters().try_for_each(|flags| {
            writeln!(f, "This excerpt keeps only the events of `{}`.", printable(flags))
        })
    }
}
