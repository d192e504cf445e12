//! `check`: the verdict, a bar for each CPU, and each finding with what to do about it.

mod advice;
mod bars;
mod findings;
mod json;
mod wording;

use std::fmt;
use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use findings::Finding;
use tracemill_analysis::check::Verdict;
use tracemill_engine::Tie;
use tracemill_model::{Shortfall, printable};
pub(crate) use wording::{Places, extent, loss, rate, share};

use crate::table::write_table;
use crate::words::count;

pub struct CheckView<'a> {
    pub verdict: &'a Verdict<'a>,
    /// The traces, as they were named on the command line.
    pub paths: &'a [PathBuf],
    pub has_colour: bool,
}

impl CheckView<'_> {
    /// A few lines, for the end of a recording.
    pub fn summary(&self) -> String {
        let mut lines = vec![self.headline(), format!("{}.", extent(&self.verdict.survey))];
        let findings = self.findings();
        for finding in findings.iter().filter(|finding| matches!(finding.kind, "flood" | "caveat"))
        {
            lines.push(format!("{}: {}", finding.title, printable(&finding.message)));
        }
        if !self.verdict.is_whole() || !self.verdict.floods.is_empty() {
            lines.push(format!("For the details and what to do: {}", self.command("check", "")));
        }
        lines.join("\n")
    }

    fn style(&self, style: Style) -> Style {
        if self.has_colour { style.bold() } else { Style::new() }
    }

    pub(crate) fn headline(&self) -> String {
        let Verdict { survey, faults, undecoded, .. } = self.verdict;
        if self.verdict.is_whole() {
            let style = self.style(AnsiColor::Green.on_default());
            let but = if self.window().is_some() {
                ", but its streams cover different times"
            } else {
                ""
            };
            return format!("{style}Whole:{style:#} the record shows no loss and no damage{but}.");
        }
        let mut flaws = Vec::new();
        let lost = survey.loss();
        if lost.gaps > 0 {
            let part = share(lost.events, lost.events.saturating_add(survey.events()));
            let part = if lost.uncounted == 0 && survey.has_all_events() {
                format!(" ({part} of all)")
            } else {
                String::new()
            };
            flaws.push(format!("it lacks {}{part}", loss(&lost)));
        }
        let harmful = faults.first.iter().filter(|fault| !fault.kind.is_harmless()).count() as u64;
        if let faults @ 1.. = harmful + faults.omitted {
            flaws.push(format!("its files have {}", count(faults, "fault")));
        }
        if survey.lanes.iter().any(|lane| lane.steps.count > 0) {
            flaws.push("its clock steps back".to_owned());
        }
        if undecoded.iter().any(|events| events.shortfall == Shortfall::NoFormat) {
            flaws.push("some events have no format".to_owned());
        }
        flaws.extend(survey.filters().next().map(|_| "it keeps only selected events".to_owned()));
        let style = self.style(AnsiColor::Red.on_default());
        format!("{style}Not whole:{style:#} {}.", flaws.join("; "))
    }

    /// One that can be pasted into a shell.
    fn command(&self, name: &str, flags: &str) -> String {
        let paths: Vec<_> =
            self.paths.iter().map(|path| wording::quoted(&path.to_string_lossy())).collect();
        let placements = self.verdict.survey.timeline.placements();
        let is_moved = placements.iter().any(|placement| placement.tie == Tie::Offset);
        let offsets = if is_moved { " --offset …" } else { "" };
        format!("tracemill {name} {}{offsets} {flags}", paths.join(" ")).trim_end().to_owned()
    }

    fn write_finding(&self, f: &mut fmt::Formatter<'_>, finding: &Finding) -> fmt::Result {
        let style = self.style(Style::new());
        let mut sentences =
            finding.message.split_inclusive(". ").map(|text| printable(text.trim_end()));
        writeln!(
            f,
            "\n{style}{}:{style:#} {}",
            finding.title,
            sentences.next().unwrap_or_default()
        )?;
        sentences.try_for_each(|sentence| writeln!(f, "  {sentence}"))?;
        let table = fmt::from_fn(|f| write_table(f, finding.layout, &finding.rows)).to_string();
        table.lines().try_for_each(|line| writeln!(f, "    {line}"))?;
        if finding.unlisted > 0 {
            writeln!(f, "    and {} more; see --json", finding.unlisted)?;
        }
        for (advice, command) in &finding.advice {
            let mut sentences = advice.split_inclusive(". ").map(str::trim_end);
            sentences.try_for_each(|sentence| writeln!(f, "  {}", printable(sentence)))?;
            command.iter().try_for_each(|command| writeln!(f, "    $ {}", printable(command)))?;
        }
        Ok(())
    }
}

impl fmt::Display for CheckView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}.", self.headline(), extent(&self.verdict.survey))?;
        bars::write(f, self.verdict)?;
        self.findings().iter().try_for_each(|finding| self.write_finding(f, finding))
    }
}
