//! The table by name, the reasons for what is unpaired, histograms, and the slowest spans.

use std::fmt;

use tracemill_analysis::spans::{Found, Kind, Plan, Row, Summary};
use tracemill_model::{Scratch, Text, printable};

use super::wording::{self, duration, row_name, span_cpus, span_task, span_times};
use crate::table::write_table;

const BAR_WIDTH: u128 = 40;

pub struct Report<'a> {
    pub plan: &'a Plan<'a>,
    pub summary: &'a Summary,
    pub has_histograms: bool,
}

fn cells<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(str::to_owned).into()
}

fn heading(kind: Kind) -> &'static str {
    match kind {
        Kind::Custom => "NAME",
        Kind::Scope => "SCOPE",
        Kind::Marker => "MARKER",
        Kind::Function => "FUNCTION",
        Kind::Syscall => "SYSCALL",
        Kind::Kvm => "KVM EXIT",
        Kind::Block => "BLOCK I/O",
        Kind::Wakeup => "WAKE-UP",
        Kind::Irq => "INTERRUPT",
        Kind::Softirq => "SOFTIRQ",
    }
}

fn figures(row: &Row) -> Vec<String> {
    let all = &row.durations;
    let length = |length: Option<u64>| match length.filter(|_| all.count > 0) {
        Some(length) => duration(length, row.unit),
        None => "-".to_owned(),
    };
    vec![
        row_name(row),
        all.count.to_string(),
        length(Some(all.total)),
        match (row.lacks_self_time, row.self_time) {
            (true, 0) => "-".to_owned(),
            (true, least) => format!(">{}", length(Some(least))),
            (false, time) => length(Some(time)),
        },
        length(all.percentile(50)),
        length(all.percentile(99)),
        length(Some(all.max)),
        row.unpaired.to_string(),
    ]
}

impl Report<'_> {
    fn write_figures(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for rows in self.summary.rows.chunk_by(|a, b| a.kind == b.kind) {
            let first = heading(rows[0].kind);
            lines.extend((!lines.is_empty()).then(Vec::new));
            lines.push(cells([first, "COUNT", "TOTAL", "SELF", "P50", "P99", "MAX", "UNPAIRED"]));
            lines.extend(rows.iter().map(figures));
        }
        write_table(f, "lrrrrrrr", &lines)
    }

    fn write_reasons(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = vec![Vec::new(), cells(["UNPAIRED", "REASON"])];
        for (status, unpaired) in &self.summary.unpaired {
            lines.push(cells([
                &unpaired.count.to_string(),
                status.name(),
                wording::reason(*status),
            ]));
            if let Some(loss) = &unpaired.loss {
                let example =
                    format!("first, {}", wording::describe_loss(loss, self.plan.timeline));
                lines.push(cells(["", "", &example]));
            }
        }
        write_table(f, "rll", &lines)
    }

    fn write_histogram(row: &Row, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = row.durations.by_magnitude();
        let first = counts.iter().position(|count| *count > 0).unwrap_or(0);
        let last = counts.iter().rposition(|count| *count > 0).unwrap_or(0);
        let most = counts.into_iter().fold(1, u64::max);
        let least = |digits: usize| u64::try_from((1u128 << digits) >> 1).unwrap_or(u64::MAX);
        let line = |digits: usize| {
            let [from, below] = [digits, digits + 1].map(|it| duration(least(it), row.unit));
            let bar = (u128::from(counts[digits]) * BAR_WIDTH).div_ceil(most.into());
            vec![from, below, counts[digits].to_string(), (0..bar).map(|_| '#').collect()]
        };
        let kind = if row.kind == Kind::Custom { "" } else { &format!("{} ", row.kind.name()) };
        writeln!(f, "\n{kind}{}", row_name(row))?;
        let head = cells(["     FROM", "    BELOW", "     COUNT"]);
        write_table(
            f,
            "rrrl",
            &[head].into_iter().chain((first..=last).map(line)).collect::<Vec<_>>(),
        )
    }

    fn slow_span(&self, found: Found<'_>) -> Option<Vec<String>> {
        let (span, mut name) = (found.span, Text::default());
        self.plan.write_name(found, &mut Scratch::default(), &mut name);
        Some(vec![
            duration(span.duration?, self.plan.unit(span)),
            span.kind.name().to_owned(),
            printable(name.as_bytes()),
            span_task(span),
            span_cpus(span),
            span_times(span, self.plan.timeline)?,
        ])
    }

    fn write_slowest(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = vec![Vec::new(), cells(["SLOWEST", "KIND", "NAME", "TASK", "CPU", "TIME"])];
        lines.extend(self.summary.slowest.iter().filter_map(|kept| self.slow_span(kept.get())));
        write_table(f, "rlllrl", &lines)
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_figures(f)?;
        if !self.summary.unpaired.is_empty() {
            self.write_reasons(f)?;
        }
        for row in
            self.summary.rows.iter().filter(|row| self.has_histograms && row.durations.count > 0)
        {
            Self::write_histogram(row, f)?;
        }
        if !self.summary.slowest.is_empty() {
            self.write_slowest(f)?;
        }
        Ok(())
    }
}
