//! `formats`: which event formats are fully understood, and why not the rest.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value as Json, json};
use tracemill_model::EventName;
use tracemill_tracefmt::Understanding;

use crate::table::write_table;

pub struct FormatReport {
    pub name: EventName,
    pub understanding: Understanding,
}

impl FormatReport {
    fn status(&self) -> &'static str {
        match self.understanding {
            Understanding::Full => "full",
            Understanding::Partial(_) => "partial",
            Understanding::FieldsOnly(_) => "fields",
            Understanding::BytesOnly(_) => "bytes",
        }
    }

    /// Each cause's kind, and what it says.
    fn causes(&self) -> Vec<(&'static str, String)> {
        match &self.understanding {
            Understanding::Full => Vec::new(),
            Understanding::Partial(causes) => {
                causes.iter().map(|cause| (cause.kind(), cause.to_string())).collect()
            }
            Understanding::FieldsOnly(why) => vec![("no_print_format", why.clone())],
            Understanding::BytesOnly(why) => vec![("no_fields", why.clone())],
        }
    }
}

pub struct FormatsView<'a> {
    pub reports: &'a [FormatReport],
    /// Also lists the formats that are fully understood.
    pub lists_all: bool,
}

impl FormatsView<'_> {
    fn listed(&self) -> impl Iterator<Item = &FormatReport> {
        self.reports
            .iter()
            .filter(|report| self.lists_all || report.understanding != Understanding::Full)
    }

    fn full_count(&self) -> usize {
        self.reports.iter().filter(|report| report.understanding == Understanding::Full).count()
    }

    /// How many formats have each kind of cause.
    fn by_cause(&self) -> BTreeMap<&'static str, usize> {
        let mut counts = BTreeMap::new();
        for mut causes in self.reports.iter().map(FormatReport::causes) {
            causes.sort();
            causes.dedup_by_key(|(kind, _)| *kind);
            causes.iter().for_each(|(kind, _)| *counts.entry(*kind).or_default() += 1);
        }
        counts
    }

    pub fn to_json(&self) -> Json {
        let formats = self.listed().map(|report| {
            let causes = report.causes().into_iter().map(|(kind, message)| json!({ "kind": kind, "message": message }));
            json!({ "event": report.name.to_string(), "status": report.status(), "causes": causes.collect::<Json>() })
        });
        json!({
            "total": self.reports.len(),
            "full": self.full_count(),
            "by_cause": self.by_cause(),
            "formats": formats.collect::<Json>(),
        })
    }
}

impl fmt::Display for FormatsView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.listed().map(|report| {
            let causes = report.causes();
            let by_kind = causes.chunk_by(|a, b| a.0 == b.0).map(|same| match same.len() - 1 {
                0 => same[0].1.clone(),
                more => format!("{} (and {more} more)", same[0].1),
            });
            let why = by_kind.collect::<Vec<_>>().join("; ");
            vec![report.name.to_string(), report.status().to_owned(), why]
        });
        let rows: Vec<_> = rows.collect();
        write_table(f, "lll", &rows)?;
        let gap = if rows.is_empty() { "" } else { "\n" };
        writeln!(
            f,
            "{gap}{} of {} formats are fully understood",
            self.full_count(),
            self.reports.len()
        )?;
        let by_cause = self.by_cause();
        for (kind, count) in &by_cause {
            writeln!(f, "{count:>6}  {}", kind.replace('_', " "))?;
        }
        if by_cause.keys().any(|kind| kind.ends_with("without_btf")) {
            writeln!(
                f,
                "With --btf, a copy of the traced machine's /sys/kernel/btf can give missing names."
            )?;
        }
        Ok(())
    }
}
