//! All that a verdict has to say, in the order in which it matters.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use tracemill_analysis::check::{Flood, Losses, Task, Tracer, is_overflow};
use tracemill_model::{GapCause, Shortfall};

use super::CheckView;
use super::advice::Advice;
use super::wording::{Places, duration, loss, rate, share};
use crate::words::{count, time};

/// Of one finding's table.
const MOST_ROWS: usize = 20;
/// If it has more.
const FEWER_ROWS: usize = 10;

#[derive(Default)]
pub(crate) struct Finding {
    /// As JSON has it.
    pub kind: &'static str,
    pub title: &'static str,
    pub message: String,
    pub layout: &'static str,
    pub rows: Vec<Vec<String>>,
    /// How many rows are left out.
    pub unlisted: u64,
    pub advice: Vec<Advice>,
}

impl Finding {
    fn new(kind: &'static str, title: &'static str, message: String) -> Self {
        Self { kind, title, message, ..Self::default() }
    }

    /// `rows` are the first of `total`.
    fn with_table(
        mut self,
        (layout, titles): (&'static str, &[&str]),
        rows: impl Iterator<Item = Vec<String>>,
        total: u64,
    ) -> Self {
        let shown = if total <= MOST_ROWS as u64 { MOST_ROWS } else { FEWER_ROWS };
        let rows: Vec<_> = rows.take(shown).collect();
        self.unlisted = total.saturating_sub(rows.len() as u64);
        let titles =
            (!titles.is_empty()).then(|| titles.iter().map(|title| title.to_uppercase()).collect());
        Self { layout, rows: titles.into_iter().chain(rows).collect(), ..self }
    }

    fn with_advice(mut self, advice: impl IntoIterator<Item = Advice>) -> Self {
        self.advice.extend(advice);
        self
    }
}

impl CheckView<'_> {
    pub(crate) fn findings(&self) -> Vec<Finding> {
        let survey = &self.verdict.survey;
        let places = &Places::new(survey);

        let last_overflow = survey.losses.iter().rposition(|losses| is_overflow(losses.cause));
        let mut findings = Vec::new();
        for (index, losses) in survey.losses.iter().enumerate() {
            let buffers = (Some(index) == last_overflow).then(|| self.buffer_advice(places));
            findings.push(self.gaps(losses, places).with_advice(buffers.into_iter().flatten()));
        }
        findings.extend(self.faults());
        findings.extend(self.clock_steps(places));
        findings.extend(survey.filters().map(|flags| {
            Finding::new(
                "filtered",
                "Filtered",
                format!("this excerpt keeps only the events of `{flags}`."),
            )
            .with_advice([("The others are in the trace that it was made from.".to_owned(), None)])
        }));
        findings.extend(self.window());
        findings.extend(self.verdict.floods.iter().map(|flood| self.flood(flood)));
        findings.extend(self.undecoded());
        findings.extend(self.caveats(places));
        findings
    }

    fn gaps(&self, losses: &Losses, places: &Places<'_>) -> Finding {
        let survey = &self.verdict.survey;
        let (title, why) = match losses.cause {
            GapCause::Dropped => ("Dropped", "the buffer was full"),
            GapCause::Overwritten if losses.total.packets > 0 => {
                ("Overwritten", "the buffer wrapped around, or files are not here")
            }
            GapCause::Overwritten => ("Overwritten", "the buffer wrapped around"),
            GapCause::CutOff => ("Cut off", "the recording ends early"),
            GapCause::Damaged => ("Damaged", "the file's bytes make no sense there"),
            GapCause::Throttled => ("Throttled", "samples came too fast for the kernel"),
            GapCause::LeftOut => ("Left out", "the trace is an excerpt"),
            GapCause::Expired => ("Expired", "the recorder's rolling window moved on"),
        };
        let rows = losses.gaps.iter().map(|(stream, gap)| {
            let at = |bound: Option<u64>, open: &str| match bound {
                Some(bound) => time(bound, survey.unit_of(*stream)),
                None if gap.begin.or(gap.end).is_none() => "?".to_owned(),
                None => open.to_owned(),
            };
            let lost = match (gap.count, gap.packets) {
                (Some(events), _) => events.to_string(),
                (None, packets) => {
                    packets.map_or("?".to_owned(), |packets| count(packets, "packet"))
                }
            };
            vec![
                places.name(*stream, gap.cpu),
                at(gap.begin, "the start"),
                at(gap.end, "the end"),
                lost,
            ]
        });
        let message = loss(&losses.total);
        let told = (losses.cause == GapCause::CutOff).then(|| self.why_cut_short(losses)).flatten();
        let why = told.unwrap_or(why);
        Finding::new(losses.cause.name(), title, format!("{message}, as {why}."))
            .with_table(("lrrr", &["stream", "from", "to", "lost"]), rows, losses.total.gaps)
            .with_advice(self.gap_advice(losses.cause))
    }

    /// What ended the recording, if all that are cut off tell the same.
    fn why_cut_short(&self, losses: &Losses) -> Option<&str> {
        let timeline = self.verdict.survey.timeline;
        let mut whys = losses.streams.iter().map(|it| timeline.source_of(*it).why_cut_short());
        whys.next()?.filter(|first| whys.all(|why| why == Some(first)))
    }

    fn faults(&self) -> Option<Finding> {
        let faults = &self.verdict.faults;
        let total = faults.first.len() as u64 + faults.omitted;
        let rows = faults.first.iter().map(|fault| {
            vec![format!("{}: at offset {}: {}", fault.file, fault.offset, fault.cause)]
        });
        let kinds: BTreeSet<_> = faults.first.iter().map(|fault| fault.kind).collect();
        (total > 0).then(|| {
            Finding::new("faults", "Files", format!("{} met in reading.", count(total, "fault")))
                .with_table(("l", &[]), rows, total)
                .with_advice(kinds.iter().map(|kind| (format!("{}.", kind.advice()), None)))
                .with_advice(self.recovery_advice())
        })
    }

    fn clock_steps(&self, places: &Places<'_>) -> Option<Finding> {
        let survey = &self.verdict.survey;
        let mut lanes: Vec<_> = survey.lanes.iter().filter(|lane| lane.steps.count > 0).collect();
        lanes.sort_by_key(|lane| Reverse(lane.steps.largest.0 - lane.steps.largest.1));
        let remedy = match Tracer::of(survey.timeline.source_of(lanes.first()?.stream)) {
            Tracer::TraceCmd => Some("trace-cmd record -C mono …"),
            Tracer::Perf => Some("perf record -k mono …"),
            _ => None,
        };
        let rows = lanes.iter().map(|lane| {
            let ((from, to), unit) = (lane.steps.largest, survey.unit_of(lane.stream));
            let place = places.name(lane.stream, lane.cpu);
            vec![place, lane.steps.count.to_string(), duration(from - to, unit), time(from, unit)]
        });
        let steps = count(lanes.iter().map(|lane| lane.steps.count).sum(), "place");
        let advice =
            "Do not trust durations across those places. Record with a clock that only rises.";
        let finding =
            Finding::new("clock_steps_back", "Clock", format!("time steps back in {steps}."))
                .with_table(
                    ("lrrr", &["stream", "steps", "largest", "at"]),
                    rows,
                    lanes.len() as u64,
                );
        Some(finding.with_advice([(advice.to_owned(), remedy.map(str::to_owned))]))
    }

    pub(super) fn window(&self) -> Option<Finding> {
        let (survey, places) = (&self.verdict.survey, Places::new(&self.verdict.survey));
        let ((first, last), window, unit) = (survey.span?, survey.window(), survey.unit);
        let finding = |message| Finding::new("uneven", "Common time", message);
        if !survey.is_on_one_axis() {
            let message = "none can be told, as the streams' clocks are of different kinds.";
            let advice = ("To see each stream's clock:".to_owned(), Some(self.command("info", "")));
            return Some(finding(message.to_owned()).with_advice([advice]));
        }
        let late = window.begin.filter(|begin| begin.time > first).map(|begin| (begin, "begins"));
        let early = window.end.filter(|end| end.time < last).map(|end| (end, "ends"));
        let bounds = late.into_iter().chain(early).map(|(bound, verb)| {
            format!("{} {verb} at {}", places.name(bound.stream, bound.cpu), time(bound.time, unit))
        });
        let blank = survey.lanes.iter().rfind(|lane| lane.window.lost.is_some());
        let lost =
            blank.map(|lane| format!("{} is whole at no time", places.name(lane.stream, lane.cpu)));
        let why = bounds.chain(lost).reduce(|one, other| format!("{one}, and that of {other}"))?;
        Some(match survey.common().map(|(begin, end)| (begin.max(first), end.min(last))) {
            Some((begin, end)) if begin <= end => {
                let (length, part) =
                    (duration(end - begin, unit), share(end - begin, last - first));
                // Only `check` knows that one trace covers less than another.
                let flags = match survey.timeline.placements() {
                    [] => "--intersect".to_owned(),
                    _ => format!("--from {} --to {}", time(begin, unit), time(end, unit)),
                };
                let advice =
                    "Outside it a task may seem to end what it never began, so keep to it:";
                let command = self.command("print", &flags);
                finding(format!(
                    "all streams cover {length}, which is {part} of the trace. The record of {why}."
                ))
                .with_advice([(advice.to_owned(), Some(command))])
            }
            _ => finding(format!("there is none. The record of {why}.")).with_advice([(
                "Look at streams that cover one time, with --cpu or one trace at a time."
                    .to_owned(),
                None,
            )]),
        })
    }

    fn flood(&self, flood: &Flood<'_>) -> Finding {
        let at = |moment| time(moment, self.verdict.survey.unit);
        let message = format!(
            "at {} the rate rose from {} to {} events a second. It lasted {}, in which {} were recorded.",
            at(flood.begin),
            rate(flood.usual_rate),
            rate(flood.rate),
            duration(flood.end - flood.begin, self.verdict.survey.unit),
            count(flood.events, "event"),
        );
        let task = |task: &Task| {
            let comm = String::from_utf8_lossy(task.comm.get().unwrap_or(b"<...>"));
            let others = task.threads - 1;
            let others =
                if others > 0 { format!(" and {others} more of that name") } else { String::new() };
            (format!("{comm}-{}{others}", task.tid), task.events)
        };
        let types = flood.types.iter().map(|(name, events)| ("event", (name.to_string(), *events)));
        let rows = types.chain(flood.tasks.iter().map(|each| ("task", task(each))));
        let rows = rows.filter(|(_, (_, events))| *events >= flood.events / 100);
        let rows = rows
            .map(|(kind, (name, events))| vec![kind.to_owned(), share(events, flood.events), name]);
        let before = self.command("print", &format!("--to {}", at(flood.begin.saturating_sub(1))));
        Finding::new("flood", "Flood", message).with_table(("lrl", &[]), rows, 0).with_advice([(
            "To select the time before it, in any command:".to_owned(),
            Some(before),
        )])
    }

    fn undecoded(&self) -> Option<Finding> {
        let undecoded = &self.verdict.undecoded;
        let has = |is_of: fn(&Shortfall) -> bool| undecoded.iter().any(|all| is_of(&all.shortfall));
        let rows = undecoded.iter().map(|all| {
            vec![
                all.events.to_string(),
                all.name.to_string(),
                super::json::cause(&all.shortfall).to_owned(),
            ]
        });
        let advice = [
            has(|why| *why == Shortfall::NoFormat).then(|| {
                let text = "Events with no format are shown as bytes. Enable them by name, and let the recorder finish.";
                (text.to_owned(), None)
            }),
            has(|why| matches!(why, Shortfall::NoBtf(_))).then(|| {
                let text = "A copy of the traced machine's /sys/kernel/btf can give the missing names:";
                (text.to_owned(), Some(self.command("print", "--btf FOLDER")))
            }),
            has(|why| matches!(why, Shortfall::Other(_))).then(|| {
                let text = "What only the running kernel knew is shown as <raw:…>. No field is lost:";
                (text.to_owned(), Some(self.command("print", "--format json")))
            }),
        ];
        let events = undecoded.iter().map(|all| all.events).reduce(u64::saturating_add)?;
        let message =
            format!("{} may not be shown as the kernel would print them.", count(events, "event"));
        let finding = Finding::new("undecoded", "Not fully decoded", message);
        let finding =
            finding.with_table(("rll", &["count", "event", "why"]), rows, undecoded.len() as u64);
        Some(finding.with_advice(advice.into_iter().flatten()))
    }

    fn caveats(&self, places: &Places<'_>) -> Vec<Finding> {
        let survey = &self.verdict.survey;
        let mut caveats: Vec<_> =
            survey.timeline.sources().iter().flat_map(|source| source.caveats()).collect();
        let short = survey.lanes.iter().map(|lane| (survey.unaccounted(lane), lane));
        let short: Vec<_> = short.filter(|(events, _)| *events > 0).collect();
        if let Some((_, lane)) = short.iter().max_by_key(|(events, _)| *events) {
            let events = short.iter().map(|(events, _)| *events).fold(0, u64::saturating_add);
            caveats.push(format!(
                "The kernel's counters tell of {} more than the file has, most of all on {}. \
                It may be a part of a recording, or something else has read the buffers.",
                count(events, "event"),
                places.name(lane.stream, lane.cpu),
            ));
        }
        caveats.sort();
        caveats.dedup();
        caveats.into_iter().map(|caveat| Finding::new("caveat", "Note", caveat)).collect()
    }
}
