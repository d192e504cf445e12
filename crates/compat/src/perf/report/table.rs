//! One table of a profile, as text.

use std::cmp::Ordering;
use std::io;

use tracemill_model::Text;

use super::Plan;
use super::flags::SortKey;
use super::profile::{Profile, Row, Table, Value};

/// That of an address in hex.
const ADDRESS_WIDTH: usize = 16;
/// A thread's number, and the colon after it.
const ID_WIDTH: usize = 8;

type Entry<'p, 'a> = (&'p Vec<Value<'a>>, &'p Row<'a>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Column {
    Share {
        is_inclusive: bool,
        is_latency: bool,
    },
    Samples,
    Period,
    /// With its place among the sort keys.
    Key(usize, SortKey),
    /// perf fills this in only for branches.
    InstructionsPerCycle,
}

pub(super) struct Printer<'p, 'a> {
    pub plan: &'p Plan<'a>,
    pub profile: &'p Profile<'a>,
    pub table: &'p Table<'a>,
    pub is_terminal: bool,
}

impl<'p, 'a> Printer<'p, 'a> {
    pub fn write(&self, out: &mut dyn io::Write) -> io::Result<()> {
        let (flags, mut line) = (self.plan.flags, Text::default());
        let mut entries: Vec<_> = self.table.rows.iter().collect();
        entries.sort_unstable_by(|left, right| self.compare(*left, *right));
        let columns: Vec<_> =
            self.columns().map(|column| (column, self.width(column, &entries))).collect();
        if !flags.quiet {
            self.write_headings(&columns, &mut line);
            line.write_to(out)?;
        }
        let separator = flags.field_separator.as_deref();
        for entry in entries.into_iter().filter(|(_, row)| self.is_above_limit(row)) {
            line.clear();
            for (place, (column, width)) in columns.iter().enumerate() {
                line.extend(
                    separator.map_or("  ", |it| if place > 0 { it } else { "" }).as_bytes(),
                );
                let start = line.as_bytes().len();
                self.write_cell(*column, entry, &mut line);
                let is_padded = matches!(
                    column,
                    Column::Key(_, SortKey::Thread | SortKey::Process)
                        | Column::Key(_, SortKey::Comm | SortKey::Binary)
                        | Column::InstructionsPerCycle
                );
                if is_padded || place + 1 < columns.len() {
                    line.align_left(start, *width);
                }
            }
            line.push(b'\n');
            line.write_to(out)?;
        }
        out.write_all(b"\n\n")
    }

    fn columns(&self) -> impl Iterator<Item = Column> {
        let plan = self.plan;
        let has_latency = self.profile.parallelism.matters();
        let share = |is_inclusive, is_latency| Column::Share { is_inclusive, is_latency };
        let figures = [
            (plan.has_children, share(true, false)),
            (plan.has_children && has_latency, share(true, true)),
            (true, share(false, false)),
            (has_latency, share(false, true)),
            (plan.flags.show_nr_samples, Column::Samples),
            (plan.flags.show_total_period, Column::Period),
        ];
        let hides_all = plan.keys.iter().all(|key| plan.only_value(*key).is_some());
        let shows_all = hides_all && !plan.has_idle_column;
        let keys = plan.keys.iter().enumerate().map(move |(place, key)| {
            (shows_all || plan.only_value(*key).is_none(), Column::Key(place, *key))
        });
        let all = figures.into_iter().chain(keys);
        all.chain([(plan.has_idle_column, Column::InstructionsPerCycle)])
            .filter_map(|(is_shown, column)| is_shown.then_some(column))
    }

    fn heading(&self, column: Column) -> &'static str {
        match column {
            Column::Share { is_latency: true, .. } => "Latency",
            Column::Share { is_inclusive: true, .. } => "Children",
            Column::Share { .. } if self.plan.has_children => "Self",
            Column::Share { .. } => "Overhead",
            Column::Samples => "Samples",
            Column::Period => "Period",
            Column::Key(_, SortKey::Thread) => "    Pid:Command",
            Column::Key(_, SortKey::Process) => "   Tgid:Command",
            Column::Key(_, SortKey::Comm) => "Command",
            Column::Key(_, SortKey::Binary) => "Shared Object",
            Column::Key(_, SortKey::Symbol) => "Symbol",
            Column::Key(_, SortKey::Cpu) => "CPU",
            Column::Key(_, SortKey::SourceLine) => "Source:Line",
            Column::Key(_, SortKey::Trace) => "Trace output",
            Column::InstructionsPerCycle => "IPC   [IPC Coverage]",
        }
    }

    /// The rows below the limit count too.
    fn width(&self, column: Column, entries: &[Entry<'p, 'a>]) -> usize {
        let (flags, mut cell) = (self.plan.flags, Text::default());
        let events = self.table.totals.iter().filter(|total| total.samples > 0).count();
        let width_of = |entry @ (_, row): Entry<'p, 'a>| {
            cell.clear();
            self.write_cell(column, entry, &mut cell);
            let (len, is_resolved) = (cell.as_bytes().len(), row.spot.symbol.is_some());
            let name_len = || self.task_name(row.tid).len();
            match column {
                Column::Key(_, SortKey::Comm) => len.max(name_len()),
                Column::Key(_, SortKey::Thread) => ID_WIDTH + name_len(),
                Column::Key(_, SortKey::Binary)
                    if !is_resolved && flags.field_separator.is_none() && flags.dsos.is_none() =>
                {
                    len.max(ADDRESS_WIDTH)
                }
                Column::Key(_, SortKey::Symbol) if !is_resolved => ADDRESS_WIDTH + 6,
                Column::Key(_, SortKey::Symbol) => {
                    row.spot.inlined.map_or(len, |name| "[.] ".len() + name.len())
                }
                _ => len,
            }
        };
        let widest = match column {
            Column::Share { .. } => 8 * events,
            Column::Key(_, SortKey::Cpu) => 0,
            Column::Samples | Column::Period => 12 * events,
            _ => entries.iter().copied().map(width_of).max().unwrap_or(0),
        };
        widest.max(self.heading(column).len())
    }

    fn write_headings(&self, columns: &[(Column, usize)], out: &mut Text) {
        let separator = self.plan.flags.field_separator.as_deref();
        let heading = |&(column, width): &(Column, usize)| {
            let heading = self.heading(column);
            let padding = " ".repeat(width.saturating_sub(heading.len()));
            match column {
                Column::Key(..) | Column::InstructionsPerCycle => heading.to_owned() + &padding,
                _ => padding + heading,
            }
        };
        let headings: Vec<_> = columns.iter().map(heading).collect();
        writeln!(out, "# {}", headings.join(separator.unwrap_or("  ")));
        if separator.is_none() {
            let dots: Vec<_> = columns.iter().map(|(_, width)| ".".repeat(*width)).collect();
            writeln!(out, "# {}\n#", dots.join("  "));
        }
    }

    fn write_cell(&self, column: Column, (values, row): Entry<'p, 'a>, out: &mut Text) {
        let separator = self.plan.flags.field_separator.as_deref();
        if let Column::Key(place, key) = column {
            let start = out.as_bytes().len();
            self.write_value(key, values[place], row, out);
            if let Some(separator) = separator.and_then(|text| text.bytes().next()) {
                let cell = out.split_off(start).into_iter();
                cell.for_each(|byte| out.push(if byte == separator { b'.' } else { byte }));
            }
            if self.is_terminal {
                out.make_printable(start, b"\\x0a");
            }
            return;
        }
        let [share_width, count_width] = if separator.is_some() { [1, 1] } else { [6, 11] };
        for (sums, total) in row.sums.iter().zip(&self.table.totals) {
            match column {
                Column::InstructionsPerCycle => return out.extend(b"-      -"),
                _ if total.samples == 0 => {}
                Column::Share { is_inclusive, is_latency } => {
                    let part = if is_inclusive { sums.inclusive } else { sums.own };
                    let [part, whole] =
                        [part, total.own].map(|it| if is_latency { it.latency } else { it.period });
                    write!(out, " {:share_width$.2}%", share(part, whole));
                }
                Column::Samples => write!(out, " {:count_width$}", sums.samples),
                _ => write!(out, " {:count_width$}", sums.own.period),
            }
        }
    }

    fn write_value(&self, key: SortKey, value: Value<'_>, row: &Row<'_>, out: &mut Text) {
        match value {
            Value::Number(cpu) if key == SortKey::Cpu => {
                write!(out, "{}{:03}", if cpu < 0 { "-" } else { "" }, cpu.unsigned_abs());
            }
            Value::Number(id) => {
                write!(out, "{id:7}:");
                out.extend(self.task_name(id));
            }
            Value::Text(text) => out.extend(self.profile.texts.get(text)),
            Value::Unknown => out.extend(b"[unknown]"),
            Value::Address(0) => write!(out, "[{}] {:016}", char::from(row.spot.level()), 0),
            Value::Address(at) => write!(out, "[{}] {at:#018x}", char::from(row.spot.level())),
            Value::Function { inlined, .. } => {
                out.extend(&[b'[', row.spot.level(), b']', b' ']);
                out.extend(function_name(row));
                out.extend(if inlined.is_some() { b" (inlined)" } else { b"" });
            }
        }
    }

    fn task_name(&self, tid: i32) -> &[u8] {
        self.profile.names.get(&tid).map_or(&[], |name| self.profile.texts.get(*name))
    }

    #[expect(clippy::cast_possible_truncation, reason = "perf compares in single precision")]
    fn is_above_limit(&self, row: &Row<'_>) -> bool {
        let leader = row.sums.iter().zip(&self.table.totals).next();
        let share =
            leader.map_or(0.0, |(sums, total)| share(sums.inclusive.period, total.own.period));
        share as f32 >= self.plan.flags.percent_limit
    }

    /// The largest first, and then by the keys. What is unknown comes last.
    fn compare(&self, left: Entry<'p, 'a>, right: Entry<'p, 'a>) -> Ordering {
        let figures = |(_, row): Entry<'p, 'a>| {
            let inclusive = row.sums.first().map(|sums| sums.inclusive);
            inclusive.into_iter().chain(row.sums.iter().map(|sums| sums.own))
        };
        let text = |id| self.profile.texts.get(id);
        let names = |(values, row): Entry<'p, 'a>| {
            values.iter().map(move |value| match *value {
                Value::Number(number) => (false, number, &[][..]),
                Value::Text(id) => (false, 0, text(id)),
                Value::Function { .. } => (false, 0, function_name(row)),
                Value::Address(_) | Value::Unknown => (true, 0, &[][..]),
            })
        };
        let places = |(values, _): Entry<'p, 'a>| {
            values.iter().filter_map(move |value| match *value {
                Value::Function { binary, start, .. } => {
                    Some((binary.map(text), start.cast_signed()))
                }
                Value::Address(address) => Some((None, address.cast_signed())),
                _ => None,
            })
        };
        (figures(right).cmp(figures(left)))
            .then_with(|| names(left).cmp(names(right)))
            .then_with(|| places(left).cmp(places(right)))
    }
}

fn function_name<'a>(row: &Row<'a>) -> &'a [u8] {
    row.spot.inlined.or(row.spot.symbol.map(|symbol| symbol.name)).unwrap_or_default()
}

fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { 100.0 * part as f64 / whole as f64 }
}
